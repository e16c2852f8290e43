//! Notices when an edit leaves JSON, YAML or TOML that does not parse.

use std::path::Path;

use super::document::Document;
use super::excerpt::line_at;

/// The starts of names of `.json` files, and of their folders, whose readers take comments.
const LENIENT_JSON: [&str; 6] =
    ["tsconfig", "jsconfig", ".eslintrc", "devcontainer", ".devcontainer", ".vscode"];

/// The line and cause of a text's first error.
type Parser = fn(&str) -> Option<(usize, String)>;

/// What is wrong with `after`, unless `before` did not parse either: that is a dialect or a template.
pub(super) fn breakage(path: &Path, before: Option<&[u8]>, after: &[u8]) -> Option<String> {
    let (language, parse): (_, Parser) = match path.extension()?.to_ascii_lowercase().to_str()? {
        "json" => ("JSON", json),
        "yaml" | "yml" => ("YAML", yaml),
        "toml" => ("TOML", toml),
        _ => return None,
    };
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

fn toml(text: &str) -> Option<(usize, String)> {
    let error = toml::de::DeTable::parse(text).err()?;
    Some((line_at(text, error.span().map_or(0, |span| span.start)), error.message().to_owned()))
}
