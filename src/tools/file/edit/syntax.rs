//! Notices when an edit leaves JSON, YAML or TOML that does not parse.

use std::collections::HashSet;
use std::path::Path;

use granit_parser::{Event, ScalarStyle};

use super::document::Document;
use super::excerpt::line_at;

/// The starts of names of `.json` files, and of their folders, whose readers take comments.
const LENIENT_JSON: [&str; 6] =
    ["tsconfig", "jsconfig", ".eslintrc", "devcontainer", ".devcontainer", ".vscode"];

/// The line and cause of a text's first error.
type Parser = fn(&str) -> Option<(usize, String)>;

/// What is wrong with `after`, unless `before` did not parse either: that is a dialect or a template.
pub(super) fn breakage(path: &Path, before: Option<&[u8]>, after: &[u8]) -> Option<String> {
    let (language, parsers): (_, &[Parser]) = match path.extension()?.to_ascii_lowercase().to_str()? {
        "json" => ("JSON", &[json]),
        // Apart, so that a key that was repeated all along hides no new error of syntax.
        "yaml" | "yml" => ("YAML", &[yaml, yaml_with_unique_keys]),
        "toml" => ("TOML", &[toml]),
        _ => return None,
    };
    parsers.iter().find_map(|parse| breakage_by(*parse, language, path, before, after))
}

fn breakage_by(
    parse: Parser,
    language: &str,
    path: &Path,
    before: Option<&[u8]>,
    after: &[u8],
) -> Option<String> {
    let (line, cause) = parse(&Document::decode(after).ok()?.text)?;
    let before =
        before.and_then(|bytes| Document::decode(bytes).ok()).filter(|old| !old.text.trim().is_empty());
    let is_lenient = |name: &str| LENIENT_JSON.iter().any(|start| name.starts_with(start));
    let state = match before {
        Some(before) => parse(&before.text).is_none().then_some("no longer")?,
        None if after.is_empty() => return None,
        None if language == "JSON"
            && path.iter().rev().take(2).filter_map(|name| name.to_str()).any(is_lenient) =>
        {
            return None;
        }
        None => "not",
    };
    Some(format!("is {state} valid {language}: line {line}: {cause}"))
}

fn json(text: &str) -> Option<(usize, String)> {
    let error = serde_json::from_str::<serde::de::IgnoredAny>(text).err()?;
    let message = error.to_string();
    Some((error.line(), message.split(" at line ").next().unwrap_or(&message).to_owned()))
}

fn yaml(text: &str) -> Option<(usize, String)> {
    let mut parser = granit_parser::Parser::new_from_str(text);
    let error = std::iter::from_fn(|| parser.next_event()).find_map(Result::err)?;
    Some((error.marker().line(), error.info().to_string()))
}

fn yaml_with_unique_keys(text: &str) -> Option<(usize, String)> {
    let mut parser = granit_parser::Parser::new_from_str(text);
    // For each open mapping, its keys and whether a key comes next. A sequence has neither.
    let mut open: Vec<Option<(HashSet<_>, bool)>> = Vec::new();
    while let Some(next) = parser.next_event() {
        let (event, span) = match next {
            Ok(next) => next,
            Err(error) => return Some((error.marker().line(), error.info().to_string())),
        };
        let opened = match event {
            Event::MappingStart { .. } => Some(Some((HashSet::new(), true))),
            Event::SequenceStart { .. } => Some(None),
            Event::Scalar { .. } | Event::Alias { .. } => None,
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                open.pop();
                continue;
            }
            _ => continue,
        };
        if let Some(Some((keys, is_key))) = open.last_mut()
            && std::mem::replace(is_key, !*is_key)
            && let Event::Scalar { value, style, .. } = event
            // Most readers take several merge keys.
            && value != "<<"
        {
            // `1` and `"1"` are different keys.
            let is_typed = matches!(style, ScalarStyle::Plain { .. })
                && (value.parse::<f64>().is_ok() || ["true", "false", "null", "~"].contains(&&*value));
            if !keys.insert((value, is_typed)) {
                return Some((span.start.line(), "duplicate key".to_owned()));
            }
        }
        open.extend(opened);
    }
    None
}

fn toml(text: &str) -> Option<(usize, String)> {
    let error = toml::de::DeTable::parse(text).err()?;
    Some((line_at(text, error.span().map_or(0, |span| span.start)), error.message().to_owned()))
}
