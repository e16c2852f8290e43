//! Follows JSON through a stream of text, so that a mask never breaks it.
//!
//! JSON reaches a result in many ways: as a tool's value, as a program's output, as lines of a log with other
//! words before it. So nothing is parsed. Each `{` or `[` is taken for the start of a document until a byte
//! shows that it is none.

use std::ops::Range;

use super::Strength;

/// How many bytes after a match can decide how it is masked.
pub(super) const LOOKAHEAD: usize = 128;

/// Where in JSON's grammar the text has got to.
#[derive(Clone, Copy, Default)]
pub(super) struct Syntax {
    state: State,
    depth: usize,
    /// A bit for each open bracket, the innermost lowest, which is set for an object.
    objects: u128,
    /// Whether the current string is a key.
    is_key: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    /// Outside any document.
    #[default]
    Prose,
    BeforeValue,
    BeforeKey,
    BeforeColon,
    AfterValue,
    InString,
    AfterBackslash,
    /// The scan is in a `\u` escape, with this many digits to come.
    InEscape(u8),
    InInteger,
    InFraction,
    BeforeExponent,
    InExponent,
    /// The scan is in `true`, `false` or `null`, with these bytes to come.
    InLiteral(&'static [u8]),
}

/// What a mask replaces, and how.
pub(super) struct Replacement {
    pub(super) range: Range<usize>,
    /// Whether it stands for a whole value of JSON, and so has to be a string.
    pub(super) needs_quotes: bool,
}

impl Syntax {
    /// Makes a scanner for a text that is known to be one value, which may be a bare number or string.
    pub(super) fn of_value() -> Self {
        Self { state: State::BeforeValue, ..Self::default() }
    }

    pub(super) fn advance(&mut self, mut bytes: &[u8]) {
        loop {
            let skipped = match self.state {
                State::Prose => bytes.iter().position(|byte| matches!(byte, b'{' | b'[')),
                State::InString => bytes.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' ')),
                _ => Some(0),
            };
            let Some((&byte, rest)) = skipped.and_then(|skipped| bytes[skipped..].split_first()) else {
                return;
            };
            if !self.step(byte) {
                *self = Self::default();
                self.step(byte);
            }
            bytes = rest;
        }
    }

    /// Takes in one byte, and says whether JSON allows it here.
    fn step(&mut self, byte: u8) -> bool {
        use State::*;
        let is_in_object = self.objects & 1 == 1;
        self.state = match (self.state, byte) {
            (Prose | BeforeValue, b'{' | b'[') => {
                self.depth += 1;
                self.objects = self.objects << 1 | u128::from(byte == b'{');
                if byte == b'{' { BeforeKey } else { BeforeValue }
            }
            (Prose, _) => Prose,
            (InString, b'"') if self.is_key => BeforeColon,
            (InString, b'"') => self.after_value(),
            (InString, b'\\') => AfterBackslash,
            (InString, b' '..) => InString,
            (AfterBackslash, b'u') => InEscape(4),
            (AfterBackslash, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => InString,
            (InEscape(1), _) if byte.is_ascii_hexdigit() => InString,
            (InEscape(left), _) if byte.is_ascii_hexdigit() => InEscape(left - 1),
            (InLiteral([last]), _) if byte == *last => self.after_value(),
            (InLiteral([next, rest @ ..]), _) if byte == *next => InLiteral(rest),
            (InInteger | InFraction | InExponent, b'0'..=b'9') => self.state,
            (InInteger, b'.') => InFraction,
            (InInteger | InFraction, b'e' | b'E') => BeforeExponent,
            (BeforeExponent, b'0'..=b'9' | b'+' | b'-') => InExponent,
            (InInteger | InFraction | InExponent, _) => {
                self.state = self.after_value();
                return self.step(byte);
            }
            (BeforeValue | BeforeKey | BeforeColon | AfterValue, b' ' | b'\t' | b'\n' | b'\r') => self.state,
            (BeforeValue | BeforeKey, b'"') => {
                self.is_key = self.state == BeforeKey;
                InString
            }
            (BeforeValue, b'-' | b'0'..=b'9') => InInteger,
            (BeforeValue, b't') => InLiteral(b"rue"),
            (BeforeValue, b'f') => InLiteral(b"alse"),
            (BeforeValue, b'n') => InLiteral(b"ull"),
            (BeforeColon, b':') => BeforeValue,
            (AfterValue, b',') if is_in_object => BeforeKey,
            (AfterValue, b',') => BeforeValue,
            (AfterValue | BeforeKey, b'}') if is_in_object => self.close(),
            (AfterValue | BeforeValue, b']') if !is_in_object && self.depth > 0 => self.close(),
            _ => return false,
        };
        true
    }

    fn after_value(&self) -> State {
        if self.depth == 0 { State::Prose } else { State::AfterValue }
    }

    fn close(&mut self) -> State {
        self.depth -= 1;
        self.objects >>= 1;
        self.after_value()
    }

    fn is_in_string(&self) -> bool {
        self.state == State::InString || self.is_in_escape()
    }

    fn is_in_escape(&self) -> bool {
        matches!(self.state, State::AfterBackslash | State::InEscape(_))
    }

    /// How to mask the secret at `range`, which starts where this has got to. `None` leaves it, since it is
    /// a key or a number that only happens to read like a secret.
    pub(super) fn replacement(
        self,
        text: &[u8],
        range: Range<usize>,
        strength: Strength,
    ) -> Option<Replacement> {
        let is_strong = strength == Strength::Strong;
        if !self.goes_on_through(text, &range) {
            return Some(Replacement { range, needs_quotes: false });
        }
        if self.is_in_string() {
            let range = self.whole_characters(text, range);
            return (!range.is_empty() && (is_strong || !self.is_key))
                .then_some(Replacement { range, needs_quotes: false });
        }
        let secret = &text[range.clone()];
        let is_numeric = |byte: &u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
        let is_number = secret.iter().all(is_numeric);
        let is_value = self.state == State::BeforeValue
            && !(is_number && text.get(range.end).is_some_and(is_numeric))
            && serde_json::from_slice::<serde::de::IgnoredAny>(secret).is_ok();
        match secret {
            [b'"' | b'{' | b'[', ..] if is_value => Some(Replacement { range, needs_quotes: true }),
            _ if is_strong && (is_value || !is_number) => Some(Replacement { range, needs_quotes: is_value }),
            _ => None,
        }
    }

    /// Whether the text is still JSON after `range`, up to the next sign that only JSON would have there.
    fn goes_on_through(mut self, text: &[u8], range: &Range<usize>) -> bool {
        let end = range.end + LOOKAHEAD;
        for (at, &byte) in text.iter().enumerate().take(end).skip(range.start) {
            let is_past = at >= range.end;
            if self.state == State::Prose {
                return is_past;
            }
            if !self.step(byte) {
                return false;
            }
            if is_past && !self.is_in_string() && b",:]}".contains(&byte) {
                return true;
            }
        }
        end <= text.len() || self.depth == 0
    }

    /// `range`, moved so that it neither splits an escape nor takes the closing quote of its string.
    fn whole_characters(mut self, text: &[u8], range: Range<usize>) -> Range<usize> {
        let mut start = range.start;
        while self.is_in_escape() && start < text.len() {
            self.step(text[start]);
            start += 1;
        }
        let mut end = start;
        while (end < range.end || self.is_in_escape()) && end < text.len() {
            if !self.step(text[end]) || !self.is_in_string() {
                break;
            }
            end += 1;
        }
        start..end
    }
}
