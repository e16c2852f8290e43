//! Lays out the JSON of a lock file, so that it is short and a small change alters few lines.
//!
//! A value that fits stays on one line. Any other has a line for each of its entries. Where a line breaks depends
//! only on the entries beside it, so a new entry never moves the others.

use serde_json::Value;

/// How many bytes a value may take on one line, with its key and its indentation.
const WIDTH: usize = 250;

/// The top-level mappings have a line for each entry, however short they are.
const SPREAD_LEVELS: usize = 2;

pub(super) fn text(lock: &Value) -> String {
    let mut text = String::new();
    write(lock, 0, &mut text);
    text + "\n"
}

fn write(value: &Value, level: usize, text: &mut String) {
    let start = text.len();
    let line_start = text.rfind('\n').map_or(0, |at| at + 1);
    let is_spread = level < SPREAD_LEVELS && value.as_object().is_some_and(|keys| !keys.is_empty());
    if !is_spread && write_inline(value, text, line_start + WIDTH) {
        return;
    }
    text.truncate(start);
    let next_line = |text: &mut String, level| {
        text.push('\n');
        text.push_str(&"  ".repeat(level));
    };
    match value {
        Value::Object(keys) => {
            for (index, (key, inner)) in keys.iter().enumerate() {
                text.push(if index == 0 { '{' } else { ',' });
                next_line(text, level + 1);
                write_key(key, text);
                write(inner, level + 1, text);
            }
            next_line(text, level);
            text.push('}');
        }
        Value::Array(items) => {
            text.push('[');
            for group in items.chunk_by(have_one_initial) {
                let size: usize = group.iter().filter_map(Value::as_str).map(|name| name.len() + 4).sum();
                for (index, item) in group.iter().enumerate() {
                    if index == 0 || size > WIDTH {
                        next_line(text, level + 1)
                    } else {
                        text.push(' ')
                    }
                    write(item, level + 1, text);
                    text.push(',');
                }
            }
            text.pop();
            next_line(text, level);
            text.push(']');
        }
        single => text.push_str(&single.to_string()),
    }
}

/// Names in a long list share a line if they start alike.
fn have_one_initial(one: &Value, other: &Value) -> bool {
    let initial = |value: &Value| value.as_str().filter(|name| !name.contains(' '))?.chars().next();
    initial(one).is_some() && initial(one) == initial(other)
}

fn write_key(key: &str, text: &mut String) {
    text.push_str(&Value::from(key).to_string());
    text.push_str(": ");
}

/// Writes `value` on the current line, and tells whether `text` has stayed within `limit` bytes. What cannot be
/// broken always fits.
fn write_inline(value: &Value, text: &mut String, limit: usize) -> bool {
    match value {
        Value::Object(keys) if !keys.is_empty() => {
            for (index, (key, inner)) in keys.iter().enumerate() {
                text.push_str(if index == 0 { "{ " } else { ", " });
                write_key(key, text);
                if !write_inline(inner, text, limit) || text.len() > limit {
                    return false;
                }
            }
            text.push_str(" }");
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                text.push_str(if index == 0 { "[" } else { ", " });
                if !write_inline(item, text, limit) || text.len() > limit {
                    return false;
                }
            }
            text.push(']');
        }
        single => text.push_str(&single.to_string()),
    }
    true
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<i64>().prop_map(Value::from),
            "[ab\"\n é]{0,40}".prop_map(Value::from)
        ];
        leaf.prop_recursive(4, 200, 12, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..12).prop_map(Value::from),
                prop::collection::btree_map("[a-c\"]{0,9}", inner, 0..6).prop_map(|keys| json!(keys)),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_text_reads_back_as_the_value(value in values()) {
            prop_assert_eq!(serde_json::from_str::<Value>(&text(&value)).unwrap(), value);
        }
    }
}
