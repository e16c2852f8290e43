//! Compares JSON with the part of it that a test expects.

use serde_json::{Number, Value};

use crate::sys::json::number::is_rounded;
use crate::sys::json::pointer::step;
use crate::sys::json::scan::{has_rounded_number, pieces};

/// The first place at which a value differs from what is expected.
#[derive(Debug, PartialEq)]
pub(super) struct Difference<'a> {
    pub(super) pointer: String,
    pub(super) expected: &'a Value,
    /// `None` if the value has no such key.
    pub(super) actual: Option<&'a Value>,
}

/// Reads JSON in which a number that a `Value` would round keeps its digits, as text.
pub(super) fn parse(text: &str) -> Option<Value> {
    if !has_rounded_number(text) {
        return serde_json::from_str(text).ok();
    }
    let quoted = |piece: &str| if is_rounded(piece) { format!("\"{piece}\"") } else { piece.to_owned() };
    serde_json::from_str(&pieces(text).map(quoted).collect::<String>()).ok()
}

/// Finds where `expected` is no part of `actual`. An object may have more keys, and an array has just as many items.
pub(super) fn difference<'a>(expected: &'a Value, actual: &'a Value) -> Option<Difference<'a>> {
    let under = |step: String, inner: Difference<'a>| Difference {
        pointer: format!("/{step}{}", inner.pointer),
        ..inner
    };
    match (expected, actual) {
        (Value::Object(wanted), Value::Object(found)) => wanted.iter().find_map(|(key, expected)| {
            let inner = match found.get(key) {
                Some(actual) => difference(expected, actual)?,
                None => Difference { pointer: String::new(), expected, actual: None },
            };
            Some(under(step(key), inner))
        }),
        (Value::Array(wanted), Value::Array(found)) if wanted.len() == found.len() => {
            let mut pairs = wanted.iter().zip(found).enumerate();
            pairs.find_map(|(index, (expected, actual))| {
                Some(under(index.to_string(), difference(expected, actual)?))
            })
        }
        (Value::Number(wanted), Value::Number(found)) if is_same_number(wanted, found) => None,
        _ if expected == actual => None,
        _ => Some(Difference { pointer: String::new(), expected, actual: Some(actual) }),
    }
}

/// `1.0` is `1`. Two integers are never compared as floats, which would round them.
fn is_same_number(one: &Number, other: &Number) -> bool {
    (one.is_f64() || other.is_f64()) && one.as_f64() == other.as_f64()
}

/// Visits every string in `value`, but not its keys.
pub(super) fn each_text(value: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, visit)),
        Value::Object(entries) => entries.values_mut().for_each(|entry| each_text(entry, visit)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn place(expected: &Value, actual: &str) -> Option<String> {
        difference(expected, &parse(actual).unwrap()).map(|found| found.pointer)
    }

    #[test]
    fn an_object_may_have_more_keys_and_an_array_no_more_items() {
        let actual = r#"{"a": [{"b": 1.0, "c": null}], "d": "1"}"#;
        assert_eq!(place(&json!({ "a": [{ "b": 1, "c": null }] }), actual), None);
        assert_eq!(place(&json!({ "a": [] }), actual).unwrap(), "/a");
        assert_eq!(place(&json!({ "a": [{ "x": null }] }), actual).unwrap(), "/a/0/x");
        assert_eq!(place(&json!({ "d": 1 }), actual).unwrap(), "/d");
    }

    #[test]
    fn long_integers_are_compared_by_every_digit() {
        assert_eq!(place(&json!(9_007_199_254_740_992_u64), "9007199254740993").unwrap(), "");
        assert_eq!(place(&json!(["123456789012345678901234"]), "[123456789012345678901234]"), None);
        assert!(place(&json!(["123456789012345678901235"]), "[123456789012345678901234]").is_some());
    }
}
