//! Views of a text in which forgivable differences are gone, with the way back to the text itself.

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};

use memchr::memmem;

use super::index::Index;

/// Private-use characters that stand for the undecodable bytes 0x80 to 0xFF. They match U+FFFD.
pub(crate) const STRAY_BYTES: RangeInclusive<char> = '\u{10FF80}'..='\u{10FFFF}';

/// What an em dash is read as. People type it as `-` and as `--`, but those two must stay different.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Dash {
    Single,
    Double,
}

pub(super) fn is_blank(character: char) -> bool {
    matches!(
        character,
        ' ' | '\t' | '\u{A0}' | '\u{2000}'..='\u{200A}' | '\u{202F}' | '\u{205F}' | '\u{3000}'
    )
}

pub(super) fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Returns `text` with LF for each CRLF.
pub(crate) fn unix(text: &str) -> Cow<'_, str> {
    if text.contains("\r\n") { text.replace("\r\n", "\n").into() } else { text.into() }
}

/// The first character of `text`, or its first run of blanks, and the plain form of that.
pub(super) fn first_unit(text: &str, dash: Dash) -> Option<(&str, &str)> {
    let first = text.chars().next()?;
    let unit = &text[..first.len_utf8()];
    Some(match first {
        _ if is_blank(first) => (&text[..text.len() - text.trim_start_matches(is_blank).len()], " "),
        '\r' if text.starts_with("\r\n") => (&text[..2], "\n"),
        '\u{2018}'..='\u{201B}' => (unit, "'"),
        '\u{201C}'..='\u{201F}' => (unit, "\""),
        '—' if dash == Dash::Double => (unit, "--"),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => (unit, "-"),
        '…' => (unit, "..."),
        _ if STRAY_BYTES.contains(&first) => (unit, "\u{FFFD}"),
        _ => (unit, unit),
    })
}

pub(super) struct Folded<'a> {
    pub(super) text: Cow<'a, str>,
    /// Each place where the folded text and the source differ in length: its range here, and its end in the
    /// source.
    shifts: Vec<(Range<usize>, usize)>,
    pub(super) index: Index,
}

impl<'a> Folded<'a> {
    pub(super) fn line_ends(source: &'a str) -> Self {
        let crlfs = memmem::find_iter(source.as_bytes(), b"\r\n").enumerate();
        let shifts = Vec::from_iter(crlfs.map(|(earlier, at)| (at - earlier..at - earlier + 1, at + 2)));
        Self {
            text: if shifts.is_empty() { source.into() } else { unix(source) },
            shifts,
            index: Index::default(),
        }
    }

    /// Folds `source` to plain typography, with no blanks at either end of a line and one space for any other
    /// run.
    pub(super) fn loosely(source: &str, dash: Dash) -> Self {
        let mut text = String::with_capacity(source.len());
        let mut shifts = Vec::new();
        let mut rest = source;
        loop {
            let ordinary;
            (ordinary, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_graphic).count());
            text.push_str(ordinary);
            let Some((unit, mut plain)) = first_unit(rest, dash) else { break };
            rest = &rest[unit.len()..];
            let ends_line = matches!(rest.as_bytes(), [] | [b'\n', ..] | [b'\r', b'\n', ..]);
            if plain == " " && (ends_line || text.is_empty() || text.ends_with('\n')) {
                plain = "";
            }
            // An ellipsis is as long as three dots, yet no match may end inside it.
            if plain.len() != unit.len() || unit == "…" {
                shifts.push((text.len()..text.len() + plain.len(), source.len() - rest.len()));
            }
            text.push_str(plain);
        }
        Self { text: text.into(), shifts, index: Index::default() }
    }

    /// Where each occurrence of `needle` starts and ends in the source, as [`Self::source`] gives it.
    pub(super) fn find(&self, needle: &str) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let known = self.index.starts(needle);
        let searched = known.is_none().then(|| occurrences(self.text.as_bytes(), needle.as_bytes()));
        known
            .into_iter()
            .flatten()
            .chain(searched.into_iter().flatten())
            .filter_map(|at| self.source(at).zip(self.source(at + needle.len())))
    }

    /// Returns the first and last place in the source that `at` stands for, or `None` inside a folded
    /// character.
    fn source(&self, at: usize) -> Option<Range<usize>> {
        let passed = self.shifts.partition_point(|(here, _)| here.start < at);
        let first = match self.shifts[..passed].last() {
            Some((here, end)) => end + at.checked_sub(here.end)?,
            None => at,
        };
        let dropped = self.shifts.get(passed).filter(|(here, _)| here.end == at);
        Some(first..dropped.map_or(first, |(_, end)| *end))
    }
}

/// Finds every start of `needle`, overlapping ones too. After a match it goes on by Knuth-Morris-Pratt, since
/// searching afresh from the next byte is quadratic on repetitive text.
pub(super) fn occurrences(text: &[u8], needle: &[u8]) -> impl Iterator<Item = usize> {
    let advance = move |borders: &[usize], mut matched: usize, byte: u8| {
        while matched > 0 && needle.get(matched) != Some(&byte) {
            matched = borders[matched - 1];
        }
        matched + usize::from(needle[matched] == byte)
    };
    let mut borders = vec![0; needle.len()];
    for index in 1..needle.len() {
        borders[index] = advance(&borders, borders[index - 1], needle[index]);
    }
    let finder = memmem::Finder::new(needle);
    let mut at = 0;
    let mut matched = 0;
    std::iter::from_fn(move || {
        matched = matched.min(*borders.last()?);
        while matched < needle.len() {
            if matched == 0 {
                at += finder.find(&text[at..])? + needle.len();
                matched = needle.len();
            } else {
                matched = advance(&borders, matched, *text.get(at)?);
                at += 1;
            }
        }
        Some(at - needle.len())
    })
}
