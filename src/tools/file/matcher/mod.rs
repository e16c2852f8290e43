//! Finds a passage in a text, and works out what to put in its place. This module knows nothing of files.
//!
//! A passage matches exactly, with CRLF and LF counting as the same. Only if it matches nowhere are
//! whitespace, indentation and typography forgiven, and nothing else ever is. The time taken is linear in the
//! text.

mod fold;
mod indent;
mod nearest;
mod rewrite;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;
use std::fmt;
use std::ops::Range;

use fold::{Dash, Folded, is_blank};
pub(crate) use fold::{STRAY_BYTES, unix};
pub(crate) use indent::depth;
pub(crate) use nearest::nearest;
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

/// A text, prepared for any number of searches.
pub(crate) struct Matcher<'a> {
    text: &'a str,
    line_ends: LineEnds,
    exact: Folded<'a>,
    loose: [OnceCell<Folded<'a>>; 2],
}

impl<'a> Matcher<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let exact = Folded::line_ends(text);
        Self { text, line_ends: LineEnds::of(text), exact, loose: Default::default() }
    }

    /// The matches of `old` whose range `accepts` takes, in order, overlapping ones included.
    pub(crate) fn find(&self, old: &str, accepts: impl Fn(&Range<usize>) -> bool) -> Vec<Match> {
        let old_lf = unix(old);
        let ranges = self.exact.find(&old_lf).map(|(start, end)| start.end..end.start);
        let exact = Vec::from_iter(ranges.filter(&accepts).map(|range| Match { range, loose: None }));
        if exact.is_empty() { self.find_loosely(old, accepts) } else { exact }
    }

    /// Like [`Self::find`], but forgiving even if there is an exact match.
    pub(crate) fn find_loosely(&self, old: &str, accepts: impl Fn(&Range<usize>) -> bool) -> Vec<Match> {
        let old = &*unix(old);
        let mut found = Vec::new();
        for dash in [Dash::Single, Dash::Double] {
            let is_repeat = || dash == Dash::Double && !old.contains('—') && !self.text.contains('—');
            if !found.is_empty() || old.trim().is_empty() || is_repeat() {
                break;
            }
            let text = self.loose[dash as usize].get_or_init(|| Folded::loosely(self.text, dash));
            let wanted = Folded::loosely(old, dash);
            let ranges = text.find(&wanted.text).filter_map(|(start, end)| self.loose_range(old, start, end));
            found.extend(ranges.filter(&accepts).map(|range| Match { range, loose: Some(dash) }));
        }
        found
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

    /// Returns the range of a loose match. A match is rejected if it changes how lines nest, or if it starts
    /// or ends inside a word: `3` is not `3.5`. `start` and `end` each span the blanks that folding dropped
    /// there.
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
        indent::Levels::between(old, &self.text[from..to], self.starts_line(from)).map(|_| from..to)
    }
}
