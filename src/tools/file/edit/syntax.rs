//! Notices when an edit leaves JSON, YAML or TOML that does not parse.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use granit_parser::{Event, ScalarStyle};

use super::diff::difference;
use super::document::Document;
use super::excerpt::line_at;

/// The name prefixes of the `.json` files, and of their folders, that may hold comments.
const LENIENT_JSON: [&str; 6] =
    ["tsconfig", "jsconfig", ".eslintrc", "devcontainer", ".devcontainer", ".vscode"];

/// The line and cause of a text's first error.
type Parser = fn(&str) -> Option<(usize, String)>;

/// The TOML parser holds every token and the whole tree, which takes from twenty to some hundreds of times the text.
const MAX_TOML: usize = 2 << 20;

pub(super) enum Finding {
    /// What is wrong, in words that follow the file's name.
    Broken(String),
    /// No error was found in a file that is too large to be parsed whole.
    Unchecked,
}

/// Says what is wrong with `after`. If `before` did not parse either, the file is taken for a dialect or a
/// template.
pub(super) fn check(path: &Path, before: Option<&[u8]>, after: &[u8]) -> Option<Finding> {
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
    let broken =
        |(line, cause)| Finding::Broken(format!("is {state} valid {language}: line {line}: {cause}"));
    if language == "TOML" && text.len().max(before.map_or(0, str::len)) > MAX_TOML {
        return Some(
            before.and_then(|before| toml_near_change(before, &text)).map_or(Finding::Unchecked, broken),
        );
    }
    let new_error = |parse: &Parser| parse(&text).filter(|_| before.and_then(parse).is_none());
    parsers.iter().find_map(new_error).map(broken)
}

/// Parses only the tables that an edit changed or, if those are too large, the lines. Such a part says something
/// only if it parsed alone before.
fn toml_near_change(before: &str, after: &str) -> Option<(usize, String)> {
    let lines = difference(before, after).range;
    let start = before[..lines.start].rfind("\n[").map_or(0, |feed| feed + 1);
    let end = before[lines.end..].find("\n[").map_or(before.len(), |feed| lines.end + feed + 1);
    let parts = [start..end, lines].map(|part| {
        let new_end = after.len() - (before.len() - part.end);
        (part.start, &before[part.clone()], &after[part.start..new_end])
    });
    let is_telling =
        |old: &str, new: &str| !old.is_empty() && old.len().max(new.len()) <= MAX_TOML && toml(old).is_none();
    let (start, _, new) = parts.into_iter().find(|(_, old, new)| is_telling(old, new))?;
    toml(new).map(|(line, cause)| (line_at(after, start) + line - 1, cause))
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
    // A file may have millions of keys, so only their hashes are kept.
    let hasher = RandomState::new();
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
            if !keys.insert(hasher.hash_one((value, is_typed))) {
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
