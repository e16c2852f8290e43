//! Finds a `pattern` that looks as if it bound a whole value, while JSON Schema lets it match any part.

use serde_json::Value;

use crate::Code;
use crate::engine::ext::source::Flaw;

/// Returns the flaw in the `pattern` of one schema. Its pointer starts from that schema.
pub(super) fn unanchored(schema: &Value) -> Option<Flaw> {
    let pattern = schema["pattern"].as_str()?;
    let alternatives = alternatives(pattern);
    // In `^a|b$`, each anchor binds only one alternative.
    let is_split = pattern.ends_with('$')
        && alternatives.first().is_some_and(|first| first.starts_with('^') && !first.ends_with('$'));
    let is_loose = is_split || alternatives.into_iter().any(is_open);
    is_loose.then(|| {
        let message = "the `pattern` may match a part of the value, so any text can stand around that part";
        let help = "write `^(…)$` around it, with `.*` where any text is meant";
        Flaw::warning(Code::InvalidSchema, "/pattern", message, help)
    })
}

/// A pattern such as `^https://` plainly asks for a prefix, so with one anchor only a class at the other end counts.
fn is_open(pattern: &str) -> bool {
    let inner = pattern.trim_start_matches("(?:").trim_start_matches('(').trim_end_matches(')');
    let is_start_bound = inner.starts_with('^') || inner.starts_with(".*");
    let is_end_bound = inner.ends_with('$') && !inner.ends_with("\\$") || inner.ends_with(".*");
    match (is_start_bound, is_end_bound) {
        (true, true) => false,
        (true, false) => {
            inner.ends_with(['+', '*', '}', ']']) || inner.ends_with("\\d") || inner.ends_with("\\w")
        }
        (false, true) => inner.starts_with('[') || inner.starts_with("\\d") || inner.starts_with("\\w"),
        (false, false) => true,
    }
}

/// Splits `pattern` at each `|` that is in no group or class.
fn alternatives(pattern: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut start = 0;
    let mut depth = 0_usize;
    let mut is_in_class = false;
    let mut characters = pattern.char_indices();
    while let Some((index, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '[' | ']' => is_in_class = character == '[',
            _ if is_in_class => {}
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '|' if depth == 0 => {
                found.push(&pattern[start..index]);
                start = index + 1;
            }
            _ => {}
        }
    }
    found.push(&pattern[start..]);
    found
}
