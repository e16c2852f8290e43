//! Turns a replacement into edits of one text, and says why a replacement or a hunk does not fit it.

use std::fmt::Write;

use super::MAX_BYTES;
use super::error::Refusal;
use super::excerpt::{clip, line_feeds};
use super::guard::number_of;
use crate::engine::ext::Vars;
use crate::tools::file::masked::Masked;
use crate::tools::file::matcher::{Edit, Forgiven, Match, Matcher, nearest, unix};

const LISTED_MATCHES: usize = 20;
const NEAREST_LINES: usize = 12;
/// New text that is shorter than this is in many files by chance, so it does not suggest that the edit was
/// made.
const MIN_DISTINCTIVE: usize = 16;

pub(super) struct Locator<'a> {
    pub(super) text: &'a str,
    pub(super) matcher: Matcher<'a>,
    vars: &'a Vars,
    pub(super) forgiven: Forgiven,
    /// Lines for the result.
    pub(super) notes: Vec<String>,
}

impl<'a> Locator<'a> {
    pub(super) fn new(text: &'a str, vars: &'a Vars) -> Self {
        Self { text, matcher: Matcher::new(text), vars, forgiven: Forgiven::default(), notes: Vec::new() }
    }

    pub(super) fn replace(&mut self, old: &str, new: &str, all: bool) -> Result<Vec<Edit>, Refusal> {
        // The file decides the line ends, unless the edit changes nothing else.
        let is_literal = unix(old) == unix(new);
        let mut found =
            if is_literal { self.matcher.find_verbatim(old) } else { self.matcher.find(old, |_| true) };
        if found.is_empty() {
            let edit = if is_literal { None } else { self.replace_unended(old, new) };
            let edit = edit.ok_or_else(|| self.no_match("old_string".to_owned(), old, new))?;
            return Ok(vec![edit]);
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

    /// Replaces a last line that was quoted with a line end which the file lacks.
    fn replace_unended(&mut self, old: &str, new: &str) -> Option<Edit> {
        let old = unix(old);
        let new = unix(new);
        let old = old.strip_suffix('\n').filter(|_| !self.text.ends_with('\n'))?;
        let found = self.matcher.find(old, |range| range.end == self.text.len()).pop()?;
        self.notes.push("Note: the last line had no final newline, and none was added.".to_owned());
        Some(self.matcher.replace(&found, old, new.strip_suffix('\n').unwrap_or(&new), &mut self.forgiven))
    }

    pub(super) fn ambiguous(&self, what: String, starts: &[usize], advice: &'static str) -> Refusal {
        let mut line = 1;
        let mut counted = 0;
        let mut numbers = Vec::new();
        for &start in starts.iter().take(LISTED_MATCHES) {
            line += line_feeds(&self.text.as_bytes()[counted..start]);
            counted = start;
            numbers.push(line.to_string());
        }
        let lines = numbers.join(", ") + if starts.len() > LISTED_MATCHES { " and on" } else { "" };
        Refusal::Ambiguous { what, count: starts.len(), lines, advice }
    }

    pub(super) fn no_match(&self, what: String, old: &str, new: &str) -> Refusal {
        let mut advice = String::new();
        if number_of(old).is_some() {
            advice.push_str("leave out read_file's `number|` prefixes; ");
        } else if new.trim().len() >= MIN_DISTINCTIVE && self.text.contains(new) {
            advice.push_str("the new text is there, so the edit may have been made already; ");
        }
        // The masked text is compared, so that the choice of lines says nothing about a secret.
        let shown = Masked::of(self.text, self.vars).get(0..self.text.len());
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

pub(super) fn starts(found: &[Match]) -> Vec<usize> {
    found.iter().map(|found| found.range.start).collect()
}
