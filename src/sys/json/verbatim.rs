//! Carries JSON through a `Value`, which would round its long numbers.
//!
//! Such JSON stands in the `Value` as `{"KEY": "its text"}`, and whoever writes the `Value` out puts the text in that
//! object's place. The key is random and is never sent, so no model, tool or client can have other text replaced.

use std::sync::OnceLock;

use serde_json::Value;

use super::number::{is_padded, is_rounded};
use super::scan;
use crate::sys::ids::unguessable;

/// It is made for the first stand-in, so that until then no text is searched.
static KEY: OnceLock<String> = OnceLock::new();

/// What a quote is in a stand-in's text, since to escape and unescape each one would cost more than the rest. JSON
/// can have this character only inside a string, where it has another spelling.
const QUOTE: u8 = 0x7f;

/// What stands for `json` until it is [`restored`].
pub(crate) fn stand_in(json: &str) -> Value {
    let text = match memchr::memchr(QUOTE, json.as_bytes()) {
        Some(_) => json.replace(char::from(QUOTE), r"\u007f"),
        None => json.to_owned(),
    };
    Value::from_iter([(KEY.get_or_init(unguessable).clone(), replaced(text, b'"', QUOTE))])
}

/// Puts one ASCII character for another, in place and eight bytes at a time.
fn replaced(text: String, old: u8, new: u8) -> String {
    const ONES: u64 = u64::MAX / 0xFF;
    const LOW_BITS: u64 = ONES * 0x7F;
    let mut bytes = text.into_bytes();
    let (words, rest) = bytes.as_chunks_mut();
    for eight in words {
        let word = u64::from_ne_bytes(*eight);
        let others = word ^ (ONES * u64::from(old));
        // This has a 1 in each byte that was `old`.
        let found = !(((others & LOW_BITS) + LOW_BITS) | others | LOW_BITS) >> 7;
        *eight = (word ^ (found * u64::from(old ^ new))).to_ne_bytes();
    }
    rest.iter_mut().filter(|byte| **byte == old).for_each(|byte| *byte = new);
    String::from_utf8(bytes).unwrap_or_default()
}

/// Whether `value` stands for other JSON, and so is no object of a model's.
#[cfg(feature = "http")]
pub(crate) fn is_stand_in(value: &Value) -> bool {
    KEY.get().is_some_and(|key| value.get(key).is_some())
}

/// Parses `json`, with a stand-in for each number that would be rounded. Only this module may write the value out.
pub(crate) fn parse(json: &str) -> serde_json::Result<Value> {
    if !scan::has_rounded_number(json) {
        return serde_json::from_str(json);
    }
    parse_keeping(json, is_rounded)
}

/// Does what [`parse`] does, and also keeps the zeros at the end of a fraction.
pub(crate) fn parse_with_zeros(json: &str) -> serde_json::Result<Value> {
    let bytes = json.as_bytes();
    let ends_in_zero = |point: usize| {
        bytes[point + 1..].iter().take_while(|byte| byte.is_ascii_digit()).last() == Some(&b'0')
    };
    if !memchr::memchr_iter(b'.', bytes).any(ends_in_zero) {
        return parse(json);
    }
    parse_keeping(json, |piece| is_padded(piece) || is_rounded(piece))
}

fn parse_keeping(json: &str, is_kept: impl Fn(&str) -> bool) -> serde_json::Result<Value> {
    let kept = |piece: &str| if is_kept(piece) { stand_in(piece).to_string() } else { piece.to_owned() };
    serde_json::from_str(&scan::pieces(json).map(kept).collect::<String>())
}

/// The compact JSON of `value`, with no stand-in left.
pub(crate) fn to_string(value: &Value) -> String {
    let json = value.to_string();
    restored(&json).unwrap_or(json)
}

/// Does the same for a message of any type.
#[cfg(any(feature = "mount", feature = "serve"))]
pub(crate) fn to_vec(message: &impl serde::Serialize) -> serde_json::Result<Vec<u8>> {
    serde_json::to_string(message).map(|json| restored(&json).unwrap_or(json).into_bytes())
}

/// Gives `json`, which is whole and compact, with each stand-in replaced; `None` if it has none.
pub(crate) fn restored(json: &str) -> Option<String> {
    let opening = format!("{{\"{}\":", KEY.get()?);
    let finder = memchr::memmem::Finder::new(&opening);
    let mut next = Some(finder.find(json.as_bytes())?);
    let (mut whole, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(at) = next {
        whole += &rest[..at];
        rest = &rest[at + opening.len()..];
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        whole += &replaced(strings.next()?.ok()?, QUOTE, b'"');
        rest = rest[strings.byte_offset()..].strip_prefix('}')?;
        next = finder.find(rest.as_bytes());
    }
    Some(whole + rest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_json_comes_back_from_its_stand_in(text in "[\"\\\\\u{7f}\n a-cé¢ÿ#~{}]{0,24}") {
            let inner = json!({ &text: [&text, 1] });
            let written = to_string(&json!([&text, stand_in(&inner.to_string())]));
            prop_assert_eq!(serde_json::from_str::<Value>(&written).unwrap(), json!([text, inner]));
        }
    }
}
