//! Finds the place of each hunk of a patch.

use std::collections::BTreeMap;
use std::ops::Range;

use super::diff::difference;
use super::error::Refusal;
use super::excerpt::{clip, line_at, line_start, next_line};
use super::locate::{Locator, starts};
use super::v4a::{Hunk, Sides};
use crate::tools::file::matcher::{Edit, Match, depth};

/// What the hunks so far say of where the next one is.
#[derive(Default)]
struct HunkProgress {
    /// The byte just past the start of the last hunk.
    previous: usize,
    /// The start and end of each part that has been changed.
    changed: BTreeMap<usize, usize>,
}

impl HunkProgress {
    /// Drops matches in changed lines, then those above the last hunk, unless that would leave none.
    fn narrow(&self, found: &mut Vec<Match>) {
        let is_intact = |Match { range, .. }: &Match| {
            self.changed.range(..range.end).next_back().is_none_or(|(_, end)| *end <= range.start)
        };
        if found.iter().any(is_intact) {
            found.retain(is_intact);
        }
        if found.last().is_some_and(|last| last.range.start >= self.previous) {
            found.retain(|found| found.range.start >= self.previous);
        }
    }
}

/// Where the hints of a hunk lead.
struct Anchors<'a> {
    /// Where the lines that the hints name start.
    lines: Vec<usize>,
    /// The hints that lead nowhere.
    missing: Vec<&'a str>,
}

impl Anchors<'_> {
    /// How many of the lines are above the end of a match.
    fn above(&self, found: &Match) -> usize {
        self.lines.partition_point(|line| *line < found.range.end)
    }

    fn keep_first_below_each(&self, found: &mut Vec<Match>) {
        if !self.lines.is_empty() {
            found.dedup_by_key(|found| self.above(found));
        }
    }
}

impl Locator<'_> {
    /// The text has to be empty or end in a line end, as every line of a hunk does.
    pub(super) fn hunks(&mut self, hunks: &[Hunk]) -> Result<Vec<Edit>, Refusal> {
        let mut edits = Vec::new();
        let mut progress = HunkProgress::default();
        for (index, hunk) in hunks.iter().enumerate() {
            let what = format!("hunk {}", index + 1);
            let anchors = self.anchors(&hunk.hints);
            for hint in &anchors.missing {
                self.notes
                    .push(format!("Note: `@@ {}` of {what} was not found, and was ignored.", clip(hint, 0)));
            }
            let whole = if hunk.marked.old.is_empty() {
                let at = self.insertion_point(hunk, &anchors, what)?;
                let line_end = self.matcher.line_end_at(at.saturating_sub(1));
                Edit { range: at..at, text: hunk.marked.new.replace('\n', line_end) }
            } else {
                let (found, Sides { old, new }) = self.place(hunk, &anchors, &progress, what)?;
                self.matcher.replace(&found, old, new, &mut self.forgiven)
            };
            // The edit is reduced to the changed lines, since the next hunk may share the context.
            let Edit { range, text } = difference(&self.text[whole.range.clone()], &whole.text);
            let range = whole.range.start + range.start..whole.range.start + range.end;
            progress.previous = whole.range.start + 1;
            // Text that is put at the start of a line changes that line too.
            let end = range.end + usize::from(!text.is_empty() && !text.ends_with('\n'));
            progress.changed.extend((range.start < end).then_some((range.start, end)));
            edits.extend((!range.is_empty() || !text.is_empty()).then_some(Edit { range, text }));
        }
        edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
        match edits.array_windows().find(|[a, b]| b.range.start < a.range.end) {
            Some([_, second]) => Err(Refusal::Overlap(line_at(self.text, second.range.start))),
            None => Ok(edits),
        }
    }

    /// Finds the one match of a hunk. Of several matches, a hint picks the first one below it, and earlier
    /// hunks rule others out.
    fn place<'h>(
        &self,
        hunk: &'h Hunk,
        anchors: &Anchors,
        progress: &HunkProgress,
        what: String,
    ) -> Result<(Match, &'h Sides), Refusal> {
        let fits = |range: &Range<usize>| {
            self.matcher.starts_line(range.start)
                && (!hunk.ends_file || range.end == self.text.len())
                && anchors.lines.first().is_none_or(|anchor| range.end > *anchor)
        };
        let (mut found, sides) = self.read(hunk, fits);
        anchors.keep_first_below_each(&mut found);
        progress.narrow(&mut found);
        // An exact match further down must not win over a loose one that the hint points to.
        if let [only] = &found[..]
            && only.is_exact()
            && !anchors.lines.is_empty()
            && !self.is_in_block(anchors, only)
        {
            let mut nearer =
                self.matcher.find_loosely(&sides.old, |range| fits(range) && range.start < only.range.start);
            anchors.keep_first_below_each(&mut nearer);
            if !matches!(&nearer[..], [only] if self.is_in_block(anchors, only)) {
                nearer.append(&mut found);
                progress.narrow(&mut nearer);
            }
            found = nearer;
        }
        match &found[..] {
            [only] => Ok((only.clone(), sides)),
            [] => {
                let below = hunk.hints.iter().rfind(|hint| !anchors.missing.contains(hint));
                let below = below.map(|hint| format!(" below `{hint}`"));
                let limit = if hunk.ends_file { " at its end".to_owned() } else { below.unwrap_or_default() };
                Err(self.no_match(what + &limit, &sides.old, &sides.new))
            }
            _ => {
                let advice = match anchors.missing[..] {
                    [] => "add lines of context, or name a line above it after `@@`",
                    _ => "its `@@` line was not found, so correct that or add lines of context",
                };
                Err(self.ambiguous(what, &starts(&found), advice))
            }
        }
    }

    /// Returns the matches of a hunk, and which version of it matched. The space that starts a line of
    /// context is either its mark or part of its indentation, and only the file can tell which.
    fn read<'h>(&self, hunk: &'h Hunk, fits: impl Fn(&Range<usize>) -> bool) -> (Vec<Match>, &'h Sides) {
        let marked = self.matcher.find(&hunk.marked.old, &fits);
        if !marked.first().is_some_and(Match::is_exact) && hunk.unmarked != hunk.marked {
            let unmarked = self.matcher.find(&hunk.unmarked.old, &fits);
            if unmarked.first().is_some_and(|found| found.is_exact() || hunk.looks_unmarked()) {
                return (unmarked, &hunk.unmarked);
            }
        }
        (marked, &hunk.marked)
    }

    /// Whether every line from the nearest anchor down to the start of a match is deeper than that anchor.
    fn is_in_block(&self, anchors: &Anchors, found: &Match) -> bool {
        let Some(&anchor) = anchors.lines[..anchors.above(found)].last() else { return false };
        let mut depths =
            self.text[anchor..next_line(self.text, found.range.start.max(anchor))].lines().filter_map(depth);
        depths.next().is_some_and(|head| depths.all(|depth| depth > head))
    }

    /// Where a hunk of added lines alone goes: below its hint, or else at the end.
    fn insertion_point(&self, hunk: &Hunk, anchors: &Anchors, what: String) -> Result<usize, Refusal> {
        if hunk.is_numbered && !hunk.ends_file && !self.text.is_empty() {
            return Err(Refusal::OnlyNumbers(what));
        }
        let Some(hint) = hunk.hints.last().filter(|_| !hunk.ends_file) else { return Ok(self.text.len()) };
        match &anchors.lines[..] {
            _ if anchors.missing.contains(hint) => Err(Refusal::NoAnchor((*hint).to_owned())),
            [only] => Ok(next_line(self.text, *only)),
            several => {
                Err(self.ambiguous(format!("the `@@` line of {what}"), several, "add lines of context"))
            }
        }
    }

    /// Finds the lines that `hints` name. Each hint is looked for below the one before it.
    fn anchors<'h>(&self, hints: &[&'h str]) -> Anchors<'h> {
        let mut anchors = Vec::<usize>::new();
        let mut missing = Vec::new();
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
            if lines.is_empty() {
                missing.push(*hint);
            } else {
                anchors = lines.into_iter().map(|line| line.start).collect();
            }
        }
        Anchors { lines: anchors, missing }
    }
}
