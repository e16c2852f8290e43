//! Writes JSON as YAML that a person can read and edit.

use std::fmt::Write as _;

use serde_json::Value;

/// A longer value is spread over several lines.
const WIDTH: usize = 100;

/// Returns `value` as lines that are indented by `depth` blanks. It is a list or a mapping that is not empty.
pub(super) fn block(value: &Value, depth: usize) -> Vec<String> {
    let indent = " ".repeat(depth);
    let mut lines = Vec::new();
    match value {
        Value::Array(items) => {
            for item in items {
                match one_line(item, depth + 2) {
                    Some(line) => lines.push(format!("{indent}- {line}")),
                    None => lines.extend(list_item(item, depth)),
                }
            }
        }
        Value::Object(entries) => {
            for (key, inner) in entries {
                let key = scalar(key);
                match one_line(inner, depth + key.len() + 2) {
                    Some(line) => lines.push(format!("{indent}{key}: {line}")),
                    None => {
                        lines.push(format!("{indent}{key}:"));
                        lines.extend(block(inner, depth + 2));
                    }
                }
            }
        }
        _ => {}
    }
    lines
}

/// Returns the lines of `item` as an item of a list whose dashes are indented by `depth` blanks.
pub(super) fn list_item(item: &Value, depth: usize) -> Vec<String> {
    let mut lines = block(item, depth + 2);
    if let Some(first) = lines.first_mut() {
        first.replace_range(depth..=depth, "-");
    }
    lines
}

/// Returns `value` on one line, unless it can be spread over several and is too long to start at `column`.
fn one_line(value: &Value, column: usize) -> Option<String> {
    let line = flow(value);
    let can_spread = line.len() > 2 && (value.is_array() || value.is_object());
    (!can_spread || column + line.len() <= WIDTH).then_some(line)
}

fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(entries) if !entries.is_empty() => {
            let pairs: Vec<_> =
                entries.iter().map(|(key, inner)| format!("{}: {}", scalar(key), flow(inner))).collect();
            format!("{{ {} }}", pairs.join(", "))
        }
        other => other.to_string(),
    }
}

/// Leaves `text` bare where no reader could take it for anything else.
fn scalar(text: &str) -> String {
    let has_other_reading = ["null", "true", "false", "yes", "no", "on", "off"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word));
    let is_bare = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_./- ".contains(c))
        && !text.ends_with(' ');
    if is_bare && !has_other_reading { text.to_owned() } else { json(&text.into()) }
}

/// Returns `value` as JSON that is YAML too, which takes fewer characters as they are.
pub(super) fn json(value: &Value) -> String {
    let mut text = String::new();
    for c in value.to_string().chars() {
        if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') {
            let _ = write!(text, "\\u{:04x}", u32::from(c));
        } else {
            text.push(c);
        }
    }
    text
}
