//! Finds a passage in a text, and works out what to put in its place. This module knows nothing of files.
//!
//! A passage matches exactly, with CRLF and LF counting as the same. Only if it matches nowhere are
//! whitespace, indentation and typography forgiven, and nothing else ever is. The time taken is linear in the
//! text.

mod fold;
mod indent;
mod index;
mod nearest;
mod nesting;
mod rewrite;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;
use std::fmt;
use std::ops::Range;

use fold::{Dash, Folded, is_blank, occurrences};
pub(crate) use fold::{STRAY_BYTES, unix};
pub(crate) use indent::depth;
use index::Index;
pub(crate) use nearest::nearest;
use nesting::Nesting;
pub(crate) use rewrite::{LineEnds, changes};

/// New text for a range of bytes.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Edit {
    pub(crate) range: Range<usize>,
    pub(crate) text: String,
}

/// Applies `edits`, which are in order and do not overlap, to `text`.
pub(crate) fn apply(text: &str, edits: &[Edit]) -> String {
    let mut out = String::with_capacity(text.len());
    let mut done = 0;
    for edit in edits {
        out.extend([&text[done..edit.range.start], &edit.text]);
        done = edit.range.end;
    }
    out + &text[done..]
}

/// The ways in which matched text differs from what was asked for.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Forgiven {
    whitespace: bool,
    indentation: bool,
    typography: bool,
}

impl Forgiven {
    pub(crate) fn any(self) -> bool {
        self != Self::default()
    }
}

impl fmt::Display for Forgiven {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = [
            (self.whitespace, "whitespace"),
            (self.indentation, "indentation"),
            (self.typography, "typography"),
        ];
        f.write_str(&Vec::from_iter(all.iter().filter(|kind| kind.0).map(|kind| kind.1)).join(" and "))
    }
}

/// A place where a passage occurs.
#[derive(Debug, Clone)]
pub(crate) struct Match {
    pub(crate) range: Range<usize>,
    /// How dashes were read, unless the match is exact.
    loose: Option<Dash>,
}

impl Match {
    pub(crate) fn is_exact(&self) -> bool {
        self.loose.is_none()
    }
}

/// How much a search forgives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Reading {
    Exact,
    Loose,
    /// Like `Loose`, with an em dash read as `--`.
    LooseWithDoubleDash,
}

impl Reading {
    /// In the order in which they are tried. The first that gives a match counts.
    pub(crate) const ALL: [Self; 3] = [Self::Exact, Self::Loose, Self::LooseWithDoubleDash];
}

/// A text, prepared for any number of searches.
pub(crate) struct Matcher<'a> {
    text: &'a str,
    line_ends: LineEnds,
    exact: Folded<'a>,
    loose: [OnceCell<Folded<'a>>; 2],
    has_em_dash: OnceCell<bool>,
    /// The passages that each view of the text is indexed for.
    expected: Vec<String>,
}

impl<'a> Matcher<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let exact = Folded::line_ends(text);
        Self {
            text,
            line_ends: LineEnds::of(text),
            exact,
            loose: Default::default(),
            has_em_dash: OnceCell::new(),
            expected: Vec::new(),
        }
    }

    /// Names the passages that will be searched for, so that one pass over the text finds them all.
    pub(crate) fn expect<'p>(&mut self, passages: impl Iterator<Item = &'p str>) {
        self.expected = passages.map(|passage| unix(passage).into_owned()).collect();
        self.exact.index = Index::new(&self.exact.text, self.expected.iter().cloned());
    }

    /// The matches of `old` whose range `accepts` takes, in order, overlapping ones included.
    pub(crate) fn find(&self, old: &str, accepts: impl Fn(&Range<usize>) -> bool) -> Vec<Match> {
        let mut readings = Reading::ALL.into_iter().map(|reading| self.find_as(old, reading, &accepts));
        readings.find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// The matches that have even the line ends of `old`.
    pub(crate) fn find_verbatim(&self, old: &str) -> Vec<Match> {
        let starts = Vec::from_iter(occurrences(self.text.as_bytes(), old.as_bytes()));
        self.find_as(old, Reading::Exact, |range| {
            range.len() == old.len() && starts.binary_search(&range.start).is_ok()
        })
    }

    /// Like [`Self::find`], under one reading.
    pub(crate) fn find_as(
        &self,
        old: &str,
        reading: Reading,
        accepts: impl Fn(&Range<usize>) -> bool,
    ) -> Vec<Match> {
        let old = &*unix(old);
        let has_em_dash = || old.contains('—') || *self.has_em_dash.get_or_init(|| self.text.contains('—'));
        let dash = match reading {
            Reading::Exact => {
                let ranges = self.exact.find(old).map(|(start, end)| start.end..end.start);
                return ranges.filter(accepts).map(|range| Match { range, loose: None }).collect();
            }
            _ if old.trim().is_empty() => return Vec::new(),
            Reading::Loose => Dash::Single,
            Reading::LooseWithDoubleDash if has_em_dash() => Dash::Double,
            Reading::LooseWithDoubleDash => return Vec::new(),
        };
        let text = self.loose[dash as usize].get_or_init(|| {
            let mut text = Folded::loosely(self.text, dash);
            let expected =
                self.expected.iter().map(|passage| Folded::loosely(passage, dash).text.into_owned());
            text.index = Index::new(&text.text, expected);
            text
        });
        let wanted = Folded::loosely(old, dash);
        let mut nesting = Nesting::new(old, self.text);
        let ranges = text.find(&wanted.text).filter_map(|(start, end)| self.loose_range(old, start, end));
        let alike = ranges.filter(|range| nesting.is_alike(range.clone(), self.starts_line(range.start)));
        alike.filter(accepts).map(|range| Match { range, loose: Some(dash) }).collect()
    }

    /// The edit that turns the match of `old` into `new`, in the text's own style.
    pub(crate) fn replace(&self, found: &Match, old: &str, new: &str, forgiven: &mut Forgiven) -> Edit {
        let widened = self.with_whole_indentation(found, old, new);
        let found = widened.as_ref().unwrap_or(found);
        let range = found.range.clone();
        let passage = rewrite::Passage {
            text: &self.text[range.clone()],
            starts_line: self.starts_line(range.start),
            ends_line: self.ends_line(range.end),
            line_end: self.line_end_at(range.end),
            loose: found.loose,
        };
        let text = match (found.loose, self.line_ends) {
            (None, LineEnds::Lf) => unix(new).into_owned(),
            _ => passage.rewrite(&unix(old), &unix(new), forgiven),
        };
        Edit { range, text }
    }

    /// Replaces the whole text with `new`. The lines that stay keep their line ends.
    pub(crate) fn replace_whole(&self, new: &str) -> String {
        let whole = Match { range: 0..self.text.len(), loose: None };
        self.replace(&whole, self.text, new, &mut Forgiven::default()).text
    }

    pub(crate) fn starts_line(&self, at: usize) -> bool {
        at == 0 || self.text.as_bytes()[at - 1] == b'\n'
    }

    fn ends_line(&self, at: usize) -> bool {
        matches!(self.text.as_bytes()[at..], [] | [b'\n', ..] | [b'\r', b'\n', ..])
    }

    /// What a line that is added at `at` should end in.
    pub(crate) fn line_end_at(&self, at: usize) -> &'static str {
        self.line_ends.near(self.text, at)
    }

    /// Widens a match of one line to the line's whole indentation. A line that is quoted with too little
    /// indentation matches exactly by chance, and the lines added or removed with it would be left at the
    /// wrong depth.
    fn with_whole_indentation(&self, found: &Match, old: &str, new: &str) -> Option<Match> {
        let is_one_line = || old.lines().skip(1).all(str::is_empty) && !old.trim().is_empty();
        let moves_lines = || old.contains('\n') || new.contains('\n');
        if !(found.is_exact() && old.starts_with(is_blank) && is_one_line() && moves_lines()) {
            return None;
        }
        let start = self.text[..found.range.start].trim_end_matches(is_blank).len();
        (start < found.range.start && self.starts_line(start))
            .then_some(Match { range: start..found.range.end, loose: Some(Dash::Single) })
    }

    /// Returns the range of a loose match. A match is rejected if it starts or ends inside a word: `3` is not
    /// `3.5`. `start` and `end` each span the blanks that folding dropped there.
    fn loose_range(&self, old: &str, start: Range<usize>, end: Range<usize>) -> Option<Range<usize>> {
        let inner = &self.text[start.end..end.start];
        let blanks_from = self.text[..start.end].trim_end_matches(is_blank).len();
        let blanks_to = self.text.len() - self.text[end.start..].trim_start_matches(is_blank).len();
        let opens_line = self.starts_line(blanks_from);
        let closes_line = self.ends_line(blanks_to);

        let starts_apart = opens_line || blanks_from < start.end || inner.starts_with(['\r', '\n']);
        let ends_apart = closes_line || blanks_to > end.start || inner.ends_with('\n');
        if !(starts_apart && ends_apart) {
            return None;
        }
        let takes_blanks = old.starts_with(is_blank) || opens_line && !old.starts_with('\n');
        let from = if takes_blanks { blanks_from } else { start.end };
        let to = if old.ends_with(is_blank) { blanks_to } else { end.start };
        Some(from..to)
    }
}
