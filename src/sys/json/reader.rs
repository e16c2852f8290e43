//! Checks JSON text token by token, and tells where each value is.
//!
//! serde_json gives a value's place only as a `RawValue`, which it reads twice, and it passes over blanks one by one.
//! This takes the same texts as it does.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::value::RawValue;

use super::object;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The text stops being JSON at this byte.
    NotJson(usize),
    TooDeep,
}

type Result<T> = std::result::Result<T, Fault>;

/// A string with its quotes, as it was written.
#[derive(Clone, Copy)]
pub(crate) struct Quoted<'t> {
    pub(crate) written: &'t str,
    pub(crate) has_escapes: bool,
}

impl<'t> Quoted<'t> {
    pub(crate) fn text(self) -> Cow<'t, str> {
        if !self.has_escapes {
            return self.written[1..self.written.len() - 1].into();
        }
        serde_json::from_str::<&RawValue>(self.written).ok().and_then(object::text).unwrap_or_default().into()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Reader<'t> {
    text: &'t str,
    at: usize,
}

/// Finds the one value that `text` is, without the blanks around it.
pub(crate) fn whole(text: &str) -> Result<Range<usize>> {
    let mut reader = Reader::new(text, 0);
    let span = reader.value()?;
    reader.end().map(|()| span)
}

// The small steps are always inlined, since a build for size would make a call of each.
impl<'t> Reader<'t> {
    /// Starts at the byte `at` of `text`.
    pub(crate) fn new(text: &'t str, at: usize) -> Self {
        Self { text, at }
    }

    /// Passes over blanks, and gives the place after them.
    pub(crate) fn place(&mut self) -> usize {
        self.peek();
        self.at
    }

    /// Fails unless only blanks are left.
    pub(crate) fn end(&mut self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(self.unexpected()))
    }

    /// Reads one value of any depth, and gives where it is.
    pub(crate) fn value(&mut self) -> Result<Range<usize>> {
        let start = self.place();
        self.skip_within(usize::MAX).map(|()| start..self.at)
    }

    /// Reads one value, in which at most `max_depth` objects and arrays lie inside each other.
    pub(crate) fn skip_within(&mut self, max_depth: usize) -> Result<()> {
        // A copy stays in registers.
        let mut reader = *self;
        // The mark that closes the innermost open value, and those of the values around that.
        let (mut closing, mut outer) = (None, Vec::new());
        loop {
            let mut count = 1;
            match reader.peek() {
                Some(b'"') => _ = reader.pass_string()?,
                Some(opening @ (b'{' | b'[')) => {
                    outer.extend(closing.replace(if opening == b'{' { b'}' } else { b']' }));
                    if outer.len() >= max_depth {
                        return Err(Fault::TooDeep);
                    }
                    count = 0;
                }
                _ => reader.at += word_length(reader.rest()).map_err(|at| Fault::NotJson(reader.at + at))?,
            }
            loop {
                let Some(mark) = closing else {
                    *self = reader;
                    return Ok(());
                };
                if reader.has_next(mark, count)? {
                    break;
                }
                (closing, count) = (outer.pop(), 1);
            }
            if closing == Some(b'}') {
                reader.pass_string()?;
                reader.expect(b':')?;
            }
        }
    }

    /// Goes to the next member or item of a value that ends with `closing`, or past its end if it has no more.
    /// `count` is how many have been read. With none, [`peek`](Self::peek) has to have found the value's start.
    #[inline(always)]
    pub(crate) fn has_next(&mut self, closing: u8, count: usize) -> Result<bool> {
        self.at += usize::from(count == 0);
        match self.peek() {
            Some(byte) if byte == closing => {
                self.at += 1;
                Ok(false)
            }
            _ if count == 0 => Ok(true),
            _ => self.expect(b',').map(|()| true),
        }
    }

    /// Reads a key and its colon.
    pub(crate) fn key(&mut self) -> Result<Quoted<'t>> {
        let key = self.string()?;
        self.expect(b':').map(|()| key)
    }

    pub(crate) fn string(&mut self) -> Result<Quoted<'t>> {
        let start = self.place();
        let has_escapes = self.pass_string()?;
        Ok(Quoted { written: &self.text[start..self.at], has_escapes })
    }

    /// Reads a string, and tells whether it has an escape.
    #[inline(always)]
    fn pass_string(&mut self) -> Result<bool> {
        self.expect(b'"')?;
        let mut has_escapes = false;
        loop {
            self.at += plain_length(self.rest());
            self.at += match self.rest() {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                &[b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => 6,
                _ => return Err(self.unexpected()),
            };
            has_escapes = true;
        }
        self.at += 1;
        Ok(has_escapes)
    }

    /// Reads a number, `true`, `false` or `null`.
    pub(crate) fn word(&mut self) -> Result<&'t str> {
        let start = self.at;
        self.at += word_length(self.rest()).map_err(|at| Fault::NotJson(start + at))?;
        Ok(&self.text[start..self.at])
    }

    /// Passes over blanks, and gives the byte after them.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                byte if byte > b' ' => return Some(byte),
                b'\n' => {
                    self.at += 1;
                    self.at += indentation(self.rest());
                }
                b' ' | b'\t' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.peek() != Some(byte) {
            return Err(self.unexpected());
        }
        self.at += 1;
        Ok(())
    }

    #[inline(always)]
    fn rest(&self) -> &'t [u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline(always)]
    fn unexpected(&self) -> Fault {
        Fault::NotJson(self.at)
    }
}

/// The length of the number, `true`, `false` or `null` that `bytes` start with, or else the place of the mistake.
fn word_length(bytes: &[u8]) -> std::result::Result<usize, usize> {
    match bytes {
        [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => return Ok(4),
        [b'f', b'a', b'l', b's', b'e', ..] => return Ok(5),
        _ => {}
    }
    let after_digits = |at: usize| match bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count() {
        0 => Err(at),
        count => Ok(at + count),
    };
    let mut at = usize::from(bytes.first() == Some(&b'-'));
    at = if bytes.get(at) == Some(&b'0') { at + 1 } else { after_digits(at)? };
    if bytes.get(at) == Some(&b'.') {
        at = after_digits(at + 1)?;
    }
    match bytes[at..] {
        [b'e' | b'E', b'+' | b'-', ..] => after_digits(at + 2),
        [b'e' | b'E', ..] => after_digits(at + 1),
        _ => Ok(at),
    }
}

/// How many spaces `bytes` start with, but for any among the last seven. They are much of an indented document.
#[inline(always)]
fn indentation(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    while let Some((eight, after)) = rest.split_first_chunk() {
        let others = u64::from_le_bytes(*eight) ^ u64::from_le_bytes([b' '; 8]);
        if others != 0 {
            return bytes.len() - rest.len() + others.trailing_zeros() as usize / 8;
        }
        rest = after;
    }
    bytes.len() - rest.len()
}

/// How many bytes come before the first quote, backslash or control character. It looks at eight at a time.
#[inline(always)]
fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xFF;
    // The lowest bit of this is in the first byte of `word` that is below `bound`.
    let below = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word & (ONES << 7);
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let mut rest = bytes;
    while let Some((eight, after)) = rest.split_first_chunk() {
        let word = u64::from_le_bytes(*eight);
        let found = below(word, b' ') | equal(word, b'"') | equal(word, b'\\');
        if found != 0 {
            return bytes.len() - rest.len() + found.trailing_zeros() as usize / 8;
        }
        rest = after;
    }
    bytes.len() - rest.len() + rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PIECES: &str =
        r#"[\[\]{},:" \n\t\\0-1aé.e-]|"a":|"long enough é"|\n {0,20}|null|1e5|\[1,\{"a":\[\]\}\]|\{\}"#;

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 20_000, ..crate::seeded() })]

        #[test]
        fn a_value_is_found_exactly_where_serde_finds_one(
            text in proptest::string::string_regex(&format!("({PIECES}){{0,5}}")).unwrap(),
            around in prop::sample::select(vec![("", ""), ("[[", "],2]"), ("{\"a\":", "}"), ("[{", "}]")]),
        ) {
            let text = format!("{}{text}{}", around.0, around.1);
            let expected = serde_json::from_str::<&RawValue>(&text).ok().map(RawValue::get);
            prop_assert_eq!(whole(&text).ok().map(|span| &text[span]), expected);
        }
    }

    #[test]
    fn depth_is_limited_only_where_that_is_asked_for() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert_eq!(whole(&nested(100_000)), Ok(0..200_000));
        assert_eq!(Reader::new(&nested(3), 0).skip_within(3), Ok(()));
        assert_eq!(Reader::new(&nested(4), 0).skip_within(3), Err(Fault::TooDeep));
    }
}
