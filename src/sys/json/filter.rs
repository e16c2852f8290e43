//! Copies a part of a JSON text, in one pass and with no tree.
//!
//! Every token is copied as it was written, so a number keeps its digits. The whole text is checked, also the parts
//! that are left out. serde_json could do neither without reading each kept value twice.

use super::paths::Selection;
use super::pointer;
use super::reader::{Fault, Reader};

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

impl From<Fault> for FilterError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::NotJson(at) => Self::NotJson(at),
            Fault::TooDeep => Self::TooDeep,
        }
    }
}

type Result<T> = std::result::Result<T, FilterError>;

/// Gives the `selection` of the value that the keys and indexes in `pick` lead to, with no blanks.
///
/// Of a key that an object has twice, `pick` takes the last value, and a selection applies to each.
pub(crate) fn filter(text: &str, pick: &[String], selection: Selection<'_>) -> Result<String> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    // A page of memory costs nothing until it is written, so room for the whole spares every copy.
    let mut copier = Copier { json: Reader::new(text, 0), depth: 0, out: String::with_capacity(text.len()) };
    let picked = copier.pick(pick, selection)?;
    copier.json.end()?;
    copier.out.shrink_to_fit();
    picked.map(|()| copier.out)
}

struct Copier<'t> {
    json: Reader<'t>,
    depth: usize,
    out: String,
}

impl Copier<'_> {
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
        let mut visit = |copier: &mut Self, is_wanted: bool| {
            if !is_wanted {
                return copier.skip();
            }
            copier.out.clear();
            copier.pick(rest, selection).map(|inner| picked = inner)
        };
        match self.json.peek() {
            Some(b'{') => self.each(b'}', |copier, _| {
                let is_wanted = copier.json.key()?.text() == **step;
                visit(copier, is_wanted)
            })?,
            Some(b'[') => {
                let wanted = pointer::index(step);
                self.each(b']', |copier, index| visit(copier, wanted == Some(index)))?;
            }
            _ => self.skip()?,
        }
        Ok(picked)
    }

    /// Reads one value, and writes its `selection`.
    fn copy(&mut self, selection: Selection<'_>) -> Result<()> {
        match self.json.peek() {
            Some(b'{') => {
                self.out.push('{');
                self.each(b'}', |copier, _| copier.copy_member(selection))?;
                self.out.push('}');
            }
            Some(b'[') => {
                self.out.push('[');
                self.each(b']', |copier, index| {
                    if index > 0 {
                        copier.out.push(',');
                    }
                    copier.copy(selection)
                })?;
                self.out.push(']');
            }
            // An item keeps its place, so that the others keep their indexes.
            _ if !selection.takes_scalars() => {
                self.skip()?;
                self.out.push_str("null");
            }
            Some(b'"') => {
                let string = self.json.string()?;
                let is_withheld = string.has_escapes
                    && !selection.is_everything()
                    && selection.is_evaded_by(&string.text());
                self.out.push_str(if is_withheld { WITHHELD } else { string.written });
            }
            _ => {
                let word = self.json.word()?;
                self.out.push_str(word);
            }
        }
        Ok(())
    }

    fn copy_member(&mut self, selection: Selection<'_>) -> Result<()> {
        let key = self.json.key()?;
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
        Ok(self.json.skip_within(MAX_DEPTH - self.depth)?)
    }

    /// Reads the object or the array that starts here, and has `read` read each member or item.
    fn each(&mut self, closing: u8, mut read: impl FnMut(&mut Self, usize) -> Result<()>) -> Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(FilterError::TooDeep);
        }
        self.depth += 1;
        let mut index = 0;
        while self.json.has_next(closing, index)? {
            read(self, index)?;
            index += 1;
        }
        self.depth -= 1;
        Ok(())
    }

    /// Whether the next value is a string, a number or a boolean.
    fn is_at_scalar(&mut self) -> bool {
        !matches!(self.json.peek(), Some(b'{' | b'[' | b'n'))
    }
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
