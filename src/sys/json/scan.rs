//! Looks into JSON text where a parser would refuse it, or lose something.
//!
//! serde_json gives no tokens, so this module has a small tokenizer that takes any text.

use super::number::{is_rounded, may_round};

/// Splits `text` into strings with their quotes, punctuation, bare words, blanks and comments.
pub(crate) fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    let ends_word = |c: char| matches!(c, '{' | '}' | '[' | ']' | ',' | ':' | '"' | '/') || c.is_whitespace();
    std::iter::from_fn(move || {
        let length = match text.chars().next()? {
            '"' => Some(string_length(text)),
            '/' if text.starts_with("//") => text.find('\n'),
            '/' if text.starts_with("/*") => text[2..].find("*/").map(|end| end + 4),
            mark if ends_word(mark) => Some(mark.len_utf8()),
            _ => text.find(ends_word),
        };
        let piece;
        (piece, text) = text.split_at(length.unwrap_or(text.len()));
        Some(piece)
    })
}

/// `json` with no blanks between its tokens, and so on one line.
pub(crate) fn compact(json: &str) -> String {
    pieces(json).filter(|piece| !piece.trim().is_empty()).collect()
}

/// The length of the string that `text` starts with, quotes included. An unclosed string takes all the text.
fn string_length(text: &str) -> usize {
    let mut is_escaped = false;
    let closes = |byte| {
        let was_escaped = is_escaped;
        is_escaped = !was_escaped && byte == b'\\';
        !was_escaped && byte == b'"'
    };
    text.bytes().skip(1).position(closes).map_or(text.len(), |end| end + 2)
}

/// The keys of the outermost object, each with the first token of its value.
#[cfg(feature = "mount")]
pub(crate) fn members(text: &str) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    let mut depth = 0_isize;
    let mut before = ["", ""];
    for token in pieces(text).filter(|piece| !piece.trim_start().is_empty()) {
        if let (1, [key, ":"]) = (depth, before) {
            found.push((key.trim_matches('"'), token));
        }
        depth += isize::from(matches!(token, "{" | "[")) - isize::from(matches!(token, "}" | "]"));
        before = [before[1], token];
    }
    found
}

/// Whether `json` has a number that a `Value` would round.
pub(crate) fn has_rounded_number(json: &str) -> bool {
    may_round(json.as_bytes()) && pieces(json).any(is_rounded)
}

/// `text` with U+FFFD for each escape that is half a surrogate pair, as left by cutting UTF-16.
#[cfg(any(feature = "browser", feature = "mount", feature = "serve"))]
pub(crate) fn mend_surrogates(mut text: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(text.len());
    while let Some(at) = memchr::memchr(b'\\', text.as_bytes()) {
        mended += &text[..at];
        text = &text[at..];
        let (length, is_lone) = match unit(text) {
            Some(0xD800..=0xDBFF) if matches!(unit(&text[6..]), Some(0xDC00..=0xDFFF)) => (12, false),
            Some(unit) => (6, (0xD800..=0xDFFF).contains(&unit)),
            None => (if text.starts_with(r"\\") { 2 } else { 1 }, false),
        };
        mended += if is_lone { "\u{fffd}" } else { &text[..length] };
        text = &text[length..];
    }
    mended + text
}
