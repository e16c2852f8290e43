//! Turns a replacement, or the hunks of a patch, into edits of one text, or says why they do not fit it.

use std::fmt::Write;
use std::ops::Range;

use super::MAX_BYTES;
use super::diff::difference;
use super::error::Refusal;
use super::excerpt::{Excerpts, clip, line_at, line_feeds, line_start, next_line};
use super::guard::number_of;
use super::v4a::Hunk;
use crate::tool::Vars;
use crate::tools::file::matcher::{Edit, Forgiven, Match, Matcher, nearest, unix};

const LISTED_MATCHES: usize = 20;
const NEAREST_LINES: usize = 12;
/// Shorter new text is in many files by chance, and does not suggest that the edit was made.
const TELLING_LENGTH: usize = 16;

pub(super) struct Locator<'a> {
    text: &'a str,
    matcher: Matcher<'a>,
    vars: &'a Vars,
    pub(super) forgiven: Forgiven,
}

impl<'a> Locator<'a> {
    pub(super) fn new(text: &'a str, vars: &'a Vars) -> Self {
        Self { text, matcher: Matcher::new(text), vars, forgiven: Forgiven::default() }
    }

    pub(super) fn replace(&mut self, old: &str, new: &str, all: bool) -> Result<Vec<Edit>, Refusal> {
        // Line ends are the file's to choose, unless they are all that the edit is about.
        let is_literal = unix(old) == unix(new);
        let mut found = self.matcher.find(old, |range| !is_literal || self.text[range.clone()] == *old);
        if found.is_empty() {
            return Err(self.no_match("old_string".to_owned(), old, new));
        }
        if found.len() > 1 && !all {
            let advice = "add neighbouring lines to old_string to single one out, or set replace_all";
            return Err(self.ambiguous("old_string".to_owned(), &starts(&found), advice));
        }
        found.dedup_by(|next, kept| next.range.start < kept.range.end);
        if found.len().saturating_mul(new.len()) > MAX_BYTES {
            return Err(Refusal::TooLarge);
        }
        let edit = |found: &Match| match is_literal {
            true => Edit { range: found.range.clone(), text: new.to_owned() },
            false => self.matcher.replace(found, old, new, &mut self.forgiven),
        };
        Ok(found.iter().map(edit).collect())
    }

    /// The text has to be empty or end in a line end, as every line of a hunk does.
    pub(super) fn hunks(&mut self, hunks: &[Hunk]) -> Result<Vec<Edit>, Refusal> {
        let (mut edits, mut previous) = (Vec::new(), 0);
        for (index, hunk) in hunks.iter().enumerate() {
            let what = format!("hunk {}", index + 1);
            let whole = if hunk.old.is_empty() {
                let at = self.insertion_point(hunk, what)?;
                Edit {
                    range: at..at,
                    text: hunk.new.replace('\n', self.matcher.line_end_at(at.saturating_sub(1))),
                }
            } else {
                let found = self.place(hunk, previous, what)?;
                self.matcher.replace(&found, &hunk.old, &hunk.new, &mut self.forgiven)
            };
            // Without its context, which the next hunk may share.
            let Edit { range, text } = difference(&self.text[whole.range.clone()], &whole.text);
            let range = whole.range.start + range.start..whole.range.start + range.end;
            previous = whole.range.start + 1;
            edits.extend((!range.is_empty() || !text.is_empty()).then_some(Edit { range, text }));
        }
        edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
        match edits.array_windows().find(|[a, b]| b.range.start < a.range.end) {
            Some([_, second]) => Err(Refusal::Overlap(line_at(self.text, second.range.start))),
            None => Ok(edits),
        }
    }

    /// Of several matches, a hint picks the first one below it. Failing that, those above the `previous`
    /// hunk are out. One must be left.
    fn place(&self, hunk: &Hunk, previous: usize, what: String) -> Result<Match, Refusal> {
        let anchors = self.anchors(&hunk.hints);
        let fits = |range: &Range<usize>| {
            self.matcher.starts_line(range.start)
                && (!hunk.ends_file || range.end == self.text.len())
                && anchors.first().is_none_or(|anchor| range.end > *anchor)
        };
        let mut found = self.matcher.find(&hunk.old, fits);
        if !anchors.is_empty() {
            found.dedup_by_key(|found| anchors.partition_point(|anchor| *anchor < found.range.end));
        }
        if found.last().is_some_and(|last| last.range.start >= previous) {
            found.retain(|found| found.range.start >= previous);
        }
        match &found[..] {
            [only] => Ok(only.clone()),
            [] => {
                let below =
                    hunk.hints.last().filter(|_| !anchors.is_empty()).map(|hint| format!(" below `{hint}`"));
                let limit = if hunk.ends_file { " at its end".to_owned() } else { below.unwrap_or_default() };
                Err(self.no_match(what + &limit, &hunk.old, &hunk.new))
            }
            _ => Err(self.ambiguous(
                what,
                &starts(&found),
                "add lines of context, or name a line above it after `@@`",
            )),
        }
    }

    /// Where a hunk of added lines alone goes: below its hint, or else at the end.
    fn insertion_point(&self, hunk: &Hunk, what: String) -> Result<usize, Refusal> {
        let Some(hint) = hunk.hints.last().filter(|_| !hunk.ends_file) else { return Ok(self.text.len()) };
        match &self.anchors(&hunk.hints)[..] {
            [] => Err(Refusal::NoAnchor((*hint).to_owned())),
            [only] => Ok(next_line(self.text, *only)),
            several => {
                Err(self.ambiguous(format!("the `@@` line of {what}"), several, "add lines of context"))
            }
        }
    }

    /// The starts of the lines that the hints lead to. A hint that is no line of the text is a remark.
    fn anchors(&self, hints: &[&str]) -> Vec<usize> {
        let mut anchors: Vec<usize> = Vec::new();
        for hint in hints {
            let holding =
                self.matcher.find(hint, |range| anchors.first().is_none_or(|outer| range.start > *outer));
            let mut lines: Vec<Range<usize>> = Vec::new();
            for Range { start, .. } in holding.into_iter().map(|found| found.range) {
                if lines.last().is_none_or(|line| line.end <= start) {
                    lines.push(line_start(self.text, start)..next_line(self.text, start));
                }
            }
            let is_whole = |line: &Range<usize>| self.text[line.clone()].trim() == *hint;
            if lines.iter().any(is_whole) {
                lines.retain(is_whole);
            }
            if !anchors.is_empty() {
                lines.dedup_by_key(|line| anchors.partition_point(|outer| *outer <= line.start));
            }
            if !lines.is_empty() {
                anchors = lines.into_iter().map(|line| line.start).collect();
            }
        }
        anchors
    }

    fn ambiguous(&self, what: String, starts: &[usize], advice: &'static str) -> Refusal {
        let (mut line, mut counted, mut numbers) = (1, 0, Vec::new());
        for &start in starts.iter().take(LISTED_MATCHES) {
            (line, counted) = (line + line_feeds(&self.text.as_bytes()[counted..start]), start);
            numbers.push(line.to_string());
        }
        let lines = numbers.join(", ") + if starts.len() > LISTED_MATCHES { " and on" } else { "" };
        Refusal::Ambiguous { what, count: starts.len(), lines, advice }
    }

    fn no_match(&self, what: String, old: &str, new: &str) -> Refusal {
        let mut advice = String::new();
        if number_of(old).is_some() {
            advice.push_str("leave out read_file's `number|` prefixes; ");
        } else if new.trim().len() >= TELLING_LENGTH && self.text.contains(new) {
            advice.push_str("the new text is there, so the edit may have been made already; ");
        }
        // Compared as it is shown, so that the choice of lines says nothing about a secret.
        let shown = Excerpts::of(self.text, self.vars).get(0..self.text.len());
        let Some(near) = nearest(&shown, old) else {
            return Refusal::NoMatch { what, advice: advice + "nothing in it is close, so read it again" };
        };
        let (differing, focus) = near.difference.unwrap_or((near.first_line, 0));
        advice.push_str("copy the text exactly from the nearest lines");
        if near.difference.is_some() {
            let _ = write!(advice, ", which differ at line {}", differing + 1);
        }
        advice.push(':');
        let first = near.first_line.saturating_sub(1).max(differing.saturating_sub(NEAREST_LINES / 2));
        let end = (near.first_line + old.lines().count() + 1).min(first + NEAREST_LINES);
        for (index, line) in shown.lines().enumerate().take(end).skip(first) {
            let _ =
                write!(advice, "\n{}|{}", index + 1, clip(line, if index == differing { focus } else { 0 }));
        }
        Refusal::NoMatch { what, advice }
    }
}

fn starts(found: &[Match]) -> Vec<usize> {
    found.iter().map(|found| found.range.start).collect()
}
