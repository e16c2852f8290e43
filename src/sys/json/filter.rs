//! Copies a part of a JSON text, in one pass and with no tree.
//!
//! Every token is copied as it was written, so a number keeps its digits. The whole text is checked, also the parts
//! that are left out. serde_json could do neither without reading each kept value twice.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::paths::Selection;
use super::{object, pointer};

/// How many objects and arrays may lie around a value.
pub(crate) const MAX_DEPTH: usize = 128;

/// What stands for a string that holds an omitted key in JSON of its own.
const WITHHELD: &str = "\"[withheld]\"";

/// Why nothing can be shown of a text. No variant holds any of that text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FilterError {
    /// The text stops being JSON at this byte.
    NotJson(usize),
    TooDeep,
    NothingPicked,
    /// Fields are asked of a string, a number or a boolean.
    NoFields,
}

type Result<T> = std::result::Result<T, FilterError>;

/// Gives the `selection` of the value that the keys and indexes in `pick` lead to, with no blanks.
///
/// Of a key that an object has twice, `pick` takes the last value, and a selection applies to each.
pub(crate) fn filter(text: &str, pick: &[String], selection: Selection<'_>) -> Result<String> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    // A page of memory costs nothing until it is written, so room for the whole spares every copy.
    let mut reader = Reader { text, at: 0, depth: 0, out: String::with_capacity(text.len()) };
    let picked = reader.pick(pick, selection)?;
    if reader.peek().is_some() {
        return Err(reader.unexpected());
    }
    reader.out.shrink_to_fit();
    picked.map(|()| reader.out)
}

struct Reader<'t> {
    text: &'t str,
    at: usize,
    depth: usize,
    out: String,
}

/// A string with its quotes, as it was written.
#[derive(Clone, Copy)]
struct Quoted<'t> {
    written: &'t str,
    has_escapes: bool,
}

impl<'t> Quoted<'t> {
    fn text(self) -> Cow<'t, str> {
        if !self.has_escapes {
            return self.written[1..self.written.len() - 1].into();
        }
        serde_json::from_str::<&RawValue>(self.written).ok().and_then(object::text).unwrap_or_default().into()
    }
}

impl<'t> Reader<'t> {
    /// Reads one value, and writes what `steps` lead to in it. The inner error waits until the whole text is read,
    /// since a later duplicate of a key may undo it.
    fn pick(&mut self, steps: &[String], selection: Selection<'_>) -> Result<Result<()>> {
        let Some((step, rest)) = steps.split_first() else {
            if self.is_at_scalar() && !selection.takes_scalars() {
                return self.skip().map(|()| Err(FilterError::NoFields));
            }
            return self.copy(selection).map(Ok);
        };
        let mut picked = Err(FilterError::NothingPicked);
        let mut visit = |reader: &mut Self, is_wanted: bool| {
            if !is_wanted {
                return reader.skip();
            }
            reader.out.clear();
            reader.pick(rest, selection).map(|inner| picked = inner)
        };
        match self.peek() {
            Some(b'{') => self.each(b'}', |reader, _| {
                let is_wanted = reader.key()?.text() == **step;
                visit(reader, is_wanted)
            })?,
            Some(b'[') => {
                let wanted = pointer::index(step);
                self.each(b']', |reader, index| visit(reader, wanted == Some(index)))?;
            }
            _ => self.skip()?,
        }
        Ok(picked)
    }

    /// Reads one value, and writes its `selection`.
    fn copy(&mut self, selection: Selection<'_>) -> Result<()> {
        match self.peek() {
            Some(b'{') => {
                self.out.push('{');
                self.each(b'}', |reader, _| reader.copy_member(selection))?;
                self.out.push('}');
            }
            Some(b'[') => {
                self.out.push('[');
                self.each(b']', |reader, index| {
                    if index > 0 {
                        reader.out.push(',');
                    }
                    reader.copy(selection)
                })?;
                self.out.push(']');
            }
            // An item keeps its place, so that the others keep their indexes.
            _ if !selection.takes_scalars() => {
                self.skip()?;
                self.out.push_str("null");
            }
            Some(b'"') => {
                let string = self.string()?;
                let is_withheld = string.has_escapes
                    && !selection.is_everything()
                    && selection.is_evaded_by(&string.text());
                self.out.push_str(if is_withheld { WITHHELD } else { string.written });
            }
            _ => {
                let word = self.word()?;
                self.out.push_str(word);
            }
        }
        Ok(())
    }

    fn copy_member(&mut self, selection: Selection<'_>) -> Result<()> {
        let key = self.key()?;
        let inner = if selection.is_everything() { Some(selection) } else { selection.member(&key.text()) };
        let Some(inner) = inner.filter(|inner| inner.takes_scalars() || !self.is_at_scalar()) else {
            return self.skip();
        };
        if !self.out.ends_with('{') {
            self.out.push(',');
        }
        self.out.push_str(key.written);
        self.out.push(':');
        self.copy(inner)
    }

    /// Reads one value, and writes nothing.
    fn skip(&mut self) -> Result<()> {
        match self.peek() {
            Some(b'{') => self.each(b'}', |reader, _| reader.key().and_then(|_| reader.skip())),
            Some(b'[') => self.each(b']', |reader, _| reader.skip()),
            Some(b'"') => self.string().map(drop),
            _ => self.word().map(drop),
        }
    }

    /// Reads the object or the array that starts here, and has `read` read each member or item.
    fn each(&mut self, closing: u8, mut read: impl FnMut(&mut Self, usize) -> Result<()>) -> Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(FilterError::TooDeep);
        }
        self.depth += 1;
        self.at += 1;
        let mut index = 0;
        while self.peek() != Some(closing) {
            if index > 0 {
                self.expect(b',')?;
            }
            read(self, index)?;
            index += 1;
        }
        self.depth -= 1;
        self.at += 1;
        Ok(())
    }

    /// Reads a key and its colon.
    fn key(&mut self) -> Result<Quoted<'t>> {
        let key = self.string()?;
        self.expect(b':').map(|()| key)
    }

    fn string(&mut self) -> Result<Quoted<'t>> {
        self.expect(b'"')?;
        let start = self.at - 1;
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
        Ok(Quoted { written: &self.text[start..self.at], has_escapes })
    }

    /// Reads a number, `true`, `false` or `null`.
    fn word(&mut self) -> Result<&'t str> {
        let start = self.at;
        match self.rest() {
            [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => self.at += 4,
            [b'f', b'a', b'l', b's', b'e', ..] => self.at += 5,
            _ => self.number()?,
        }
        Ok(&self.text[start..self.at])
    }

    fn number(&mut self) -> Result<()> {
        self.accept(b'-');
        if !self.accept(b'0') {
            self.digits()?;
        }
        if self.accept(b'.') {
            self.digits()?;
        }
        if self.accept(b'e') || self.accept(b'E') {
            self.at += usize::from(matches!(self.rest(), [b'+' | b'-', ..]));
            self.digits()?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Result<()> {
        let count = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(self.unexpected()) } else { Ok(()) }
    }

    /// Whether the next value is a string, a number or a boolean.
    fn is_at_scalar(&mut self) -> bool {
        !matches!(self.peek(), Some(b'{' | b'[' | b'n'))
    }

    /// Passes over blanks, and gives the byte after them.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.peek() != Some(byte) {
            return Err(self.unexpected());
        }
        self.at += 1;
        Ok(())
    }

    /// Passes over `byte` if it is the very next one, and says whether it was.
    #[inline]
    fn accept(&mut self, byte: u8) -> bool {
        let is_next = self.text.as_bytes().get(self.at) == Some(&byte);
        self.at += usize::from(is_next);
        is_next
    }

    #[inline]
    fn rest(&self) -> &'t [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn unexpected(&self) -> FilterError {
        FilterError::NotJson(self.at)
    }
}

/// How many bytes come before the first quote, backslash or control character. It looks at eight at a time.
#[inline]
fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xFF;
    // The lowest bit of this is in the first byte of `word` that is below `bound`.
    let below = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word & (ONES << 7);
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let mut length = 0;
    while let Some(eight) = bytes[length..].first_chunk() {
        let word = u64::from_le_bytes(*eight);
        let found = below(word, b' ') | equal(word, b'"') | equal(word, b'\\');
        if found != 0 {
            return length + found.trailing_zeros() as usize / 8;
        }
        length += 8;
    }
    length + bytes[length..].iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde::de::IgnoredAny;

    use super::*;

    const PIECES: &str =
        r#"[\[\]{},:" \n\t\\/u0-1aé.eE+-]|"a":|"long enough é"|\\u00e9|true|null|fals|-0|1e5|\[1\]|\{\}"#;

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 20_000, ..crate::seeded() })]

        #[test]
        fn a_text_is_taken_exactly_if_serde_takes_it_for_json(
            text in proptest::string::string_regex(&format!("({PIECES}){{0,5}}")).unwrap(),
            around in prop::sample::select(vec![("", ""), ("[", "]"), ("{\"a\":", "}"), ("\"", " and so on\"")]),
        ) {
            let text = format!("{}{text}{}", around.0, around.1);
            let is_json = serde_json::from_str::<IgnoredAny>(&text).is_ok();
            let copied = filter(&text, &[], Selection::default()).ok();
            prop_assert_eq!(copied, is_json.then(|| crate::sys::json::scan::compact(&text)));
            let skipped = filter(&text, &["absent".into()], Selection::default());
            prop_assert_eq!(skipped == Err(FilterError::NothingPicked), is_json);
        }
    }
}
