//! Builds a replacement in which whatever the edit leaves alone keeps the text's own bytes.

use std::hash::Hash;
use std::time::{Duration, Instant};

use memchr::{memchr, memchr_iter, memmem, memrchr};
use similar::{Algorithm, DiffOp, DiffTag};

use super::Forgiven;
use super::fold::{Dash, first_unit, is_blank, is_word};
use super::indent::{Indenter, Levels, split};

/// After this long a diff settles for a correct answer that is not the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);
/// How many bytes away a line end may be and still decide the style of a new one.
const NEIGHBOURHOOD: usize = 4096;
/// How many old lines to each side a new line is compared with, to find the one that it is a version of.
const REACH: usize = 8;

/// The steps from `old` to `new`.
pub(crate) fn changes<T: Eq + Hash>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + DIFF_TIMEOUT))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum LineEnds {
    Lf,
    Crlf,
    Mixed,
}

impl LineEnds {
    pub(crate) fn of(text: &str) -> Self {
        match memmem::find_iter(text.as_bytes(), b"\r\n").count() {
            0 => Self::Lf,
            crlfs if crlfs == memchr_iter(b'\n', text.as_bytes()).count() => Self::Crlf,
            _ => Self::Mixed,
        }
    }

    pub(super) fn near(self, text: &str, at: usize) -> &'static str {
        let bytes = text.as_bytes();
        let from = at.saturating_sub(NEIGHBOURHOOD);
        let is_crlf = self == Self::Crlf
            || self == Self::Mixed && {
                let next = memchr(b'\n', &bytes[at..bytes.len().min(at + NEIGHBOURHOOD)]).map(|gap| at + gap);
                let feed = next.or_else(|| Some(from + memrchr(b'\n', &bytes[from..at])?));
                feed.is_some_and(|feed| bytes[..feed].ends_with(b"\r"))
            };
        if is_crlf { "\r\n" } else { "\n" }
    }
}

/// Matched text, with what has to be known of its surroundings.
pub(super) struct Passage<'a> {
    pub(super) text: &'a str,
    pub(super) starts_line: bool,
    pub(super) ends_line: bool,
    /// The line end for a new line that has no old line to copy.
    pub(super) line_end: &'static str,
    pub(super) loose: Option<Dash>,
}

impl Passage<'_> {
    /// Builds the replacement. `old` has as many lines as the passage, and both `old` and `new` use LF.
    pub(super) fn rewrite(&self, old: &str, new: &str, forgiven: &mut Forgiven) -> String {
        let found = self.lines();
        let old_lines = Vec::from_iter(old.split('\n'));
        let new_lines = Vec::from_iter(new.split('\n'));
        let levels = self.loose.and_then(|_| Levels::between(old, self.text, self.starts_line));
        let mut loose = self.loose.zip(levels.map(|levels| Indenter::new(levels, old)));
        if loose.is_some() {
            for (index, (old, (found, _))) in old_lines.iter().zip(&found).enumerate() {
                note_differences(old, found, index > 0 || self.starts_line, forgiven);
            }
        }
        // Blanks that ended a line of the text must not land in the middle of one. So where the passage stops
        // before its line does, the last new line ends as the last old one did.
        let last = old_lines.len() - 1;
        let runs_on = |index: usize| index + 1 == new_lines.len() && !self.ends_line;
        let trail_of = |index: usize, like: usize| {
            let like = if runs_on(index) { last } else { like };
            let (_, body, trail) = split(new_lines[index]);
            if trail == split(old_lines[like]).2 && !body.is_empty() { split(found[like].0).2 } else { trail }
        };
        let mut out = String::new();
        for change in changes(&old_lines, &new_lines) {
            let (tag, from, to) = change.as_tag_tuple();
            for (step, index) in to.enumerate() {
                let line = new_lines[index];
                let beside = (from.start + step).min(from.end.saturating_sub(1));
                // The same goes for indentation, where the passage starts after its line does.
                let joins_another_line =
                    runs_on(index) && beside != last || index == 0 && !self.starts_line && beside != 0;
                match &mut loose {
                    None => out.push_str(line),
                    Some((_, indenter)) if tag == DiffTag::Equal && !joins_another_line => {
                        if beside > 0 || indenter.levels.covers_first_line {
                            indenter.keep(line, found[beside].0);
                        }
                        out.push_str(found[beside].0);
                    }
                    Some((dash, indenter)) => {
                        let (indent, body, trail) = split(line);
                        if index == 0 && !indenter.levels.covers_first_line {
                            let is_kept = indent == split(old_lines[0]).0 || self.starts_line;
                            out.push_str(if is_kept { split(found[0].0).0 } else { indent });
                        } else if !body.is_empty() || index + 1 == new_lines.len() && !indent.is_empty() {
                            out.push_str(&indenter.indent(line));
                        }
                        let near = from.start.max(beside.saturating_sub(REACH))..from.end.min(beside + REACH);
                        match near.max_by_key(|&at| (shared_ends(split(old_lines[at]).1, body), at == beside))
                        {
                            Some(at) => {
                                out += &merge(split(old_lines[at]).1, split(found[at].0).1, body, *dash);
                                out += trail_of(index, at);
                            }
                            None => out.extend([body, trail]),
                        }
                    }
                }
                if index + 1 < new_lines.len() {
                    out.push_str(found[beside].1);
                }
            }
        }
        out
    }

    /// Returns each line with its end. The last line, which has none in the passage, gets the line end that
    /// follows.
    fn lines(&self) -> Vec<(&str, &'static str)> {
        let mut lines = self.text.split('\n');
        let last = lines.next_back().unwrap_or_default();
        let ended = lines.map(|line| line.strip_suffix('\r').map_or((line, "\n"), |line| (line, "\r\n")));
        ended.chain([(last, self.line_end)]).collect()
    }
}

fn note_differences(old: &str, found: &str, starts_line: bool, forgiven: &mut Forgiven) {
    let old = split(old);
    let found = split(found);
    let is_indented = starts_line && !old.1.is_empty();
    *if is_indented { &mut forgiven.indentation } else { &mut forgiven.whitespace } |= old.0 != found.0;
    let gaps = |body| str::split(body, |character| !is_blank(character)).filter(|gap| !gap.is_empty());
    let marks = |body| str::chars(body).filter(|&character| !is_blank(character));
    forgiven.whitespace |= old.2 != found.2 || !gaps(old.1).eq(gaps(found.1));
    forgiven.typography |= !marks(old.1).eq(marks(found.1));
}

/// How many bytes two lines have in common at their starts and ends.
fn shared_ends(a: &str, b: &str) -> usize {
    let is_same = |(a, b): &(u8, u8)| a == b;
    a.bytes().zip(b.bytes()).take_while(is_same).count()
        + a.bytes().rev().zip(b.bytes().rev()).take_while(is_same).count()
}

/// Returns `new`, with each part that it shares with `old` spelt as in `found`. `found` folds to the same as
/// `old`.
fn merge(old: &str, found: &str, new: &str, dash: Dash) -> String {
    if old == found {
        return new.to_owned();
    }
    let in_old = offsets(old, dash);
    let in_found = offsets(found, dash);
    let place = |at: usize| {
        let folded = in_old[in_old.binary_search_by_key(&at, |pair| pair.0).ok()?].1;
        Some(in_found[in_found.binary_search_by_key(&folded, |pair| pair.1).ok()?].0)
    };
    let old_tokens = tokens(old);
    let new_tokens = tokens(new);
    let mut out = String::new();
    let mut at = 0;
    for change in changes(&old_tokens, &new_tokens) {
        let (tag, from, to) = change.as_tag_tuple();
        let end = at + old_tokens[from].iter().map(|token| token.len()).sum::<usize>();
        match place(at).zip(place(end)).filter(|_| tag == DiffTag::Equal) {
            Some((start, end)) => out.push_str(&found[start..end]),
            None => out.extend(new_tokens[to].iter().copied()),
        }
        at = end;
    }
    out
}

/// Each boundary between units, as an offset into `line` and into its folded form.
fn offsets(line: &str, dash: Dash) -> Vec<(usize, usize)> {
    let next = |&(at, folded): &(usize, usize)| {
        first_unit(&line[at..], dash).map(|(unit, plain)| (at + unit.len(), folded + plain.len()))
    };
    std::iter::successors(Some((0, 0)), next).collect()
}

/// Splits a line into words, runs of blanks, and single other characters.
fn tokens(mut line: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = line.chars().next() {
        let class = [is_word, is_blank].into_iter().find(|class| class(first));
        let rest = class.map_or(&line[first.len_utf8()..], |class| line.trim_start_matches(class));
        tokens.push(&line[..line.len() - rest.len()]);
        line = rest;
    }
    tokens
}
