//! Notices when an edit leaves JSON, YAML or TOML that does not parse.

use std::collections::HashSet;
use std::path::Path;

use granit_parser::{Event, ScalarStyle};

use super::document::Document;
use super::excerpt::line_at;

/// The name prefixes of the `.json` files, and of their folders, that may hold comments.
const LENIENT_JSON: [&str; 6] =
    ["tsconfig", "jsconfig", ".eslintrc", "devcontainer", ".devcontainer", ".vscode"];

/// The line and cause of a text's first error.
type Parser = fn(&str) -> Option<(usize, String)>;

/// Says what is wrong with `after`. If `before` did not parse either, the file is taken for a dialect or a
/// template.
pub(super) fn breakage(path: &Path, before: Option<&[u8]>, after: &[u8]) -> Option<String> {
    let (language, parsers): (_, &[Parser]) = match path.extension()?.to_ascii_lowercase().to_str()? {
        "json" => ("JSON", &[json]),
        // Keys are checked separately, so that a key that was repeated all along hides no new syntax error.
        "yaml" | "yml" => ("YAML", &[yaml, yaml_with_unique_keys]),
        "toml" => ("TOML", &[toml]),
        _ => return None,
    };
    let before = before.and_then(|bytes| Document::decode(bytes).ok());
    let before = before.as_ref().map(|old| &*old.text).filter(|old| !old.trim().is_empty());
    let text = Document::decode(after).ok()?.text;
    let is_lenient = |name: &str| LENIENT_JSON.iter().any(|start| name.starts_with(start));
    let mut names = path.iter().rev().take(2).filter_map(|name| name.to_str());
    if before.is_none() && (after.is_empty() || language == "JSON" && names.any(is_lenient)) {
        return None;
    }
    let state = if before.is_some() { "no longer" } else { "not" };
    let new_error = |parse: &Parser| parse(&text).filter(|_| before.and_then(parse).is_none());
    let (line, cause) = parsers.iter().find_map(new_error)?;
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
    // Each open mapping has its keys and whether a key comes next. An open sequence has `None`.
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
