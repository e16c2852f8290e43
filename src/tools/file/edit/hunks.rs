//! Finds the place of each hunk of a patch.

use std::collections::BTreeMap;

use super::candidates::{Anchors, Candidates};
use super::diff::difference;
use super::error::Refusal;
use super::excerpt::{clip, line_at, next_line};
use super::locate::{Locator, starts};
use super::v4a::{Hunk, Sides};
use crate::tools::file::matcher::{Edit, Match, Reading};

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

/// The search for the place of one hunk.
struct Search<'a, 't, 'h> {
    candidates: &'a Candidates<'a, 't, 'h>,
    anchors: &'a Anchors<'h>,
    /// The earliest byte at which a match may end, by the hints and `*** End of File`.
    min_end: usize,
}

impl<'h> Search<'_, '_, 'h> {
    /// The first match below each hint among those that start before `limit`, under the first reading that has any.
    fn find(&self, old: &'h str, readings: &[Reading], limit: usize) -> Vec<Match> {
        let under = |reading: &Reading| {
            let all = self.candidates.matches(old, *reading);
            let late = &all[all.partition_point(|found| found.range.end < self.min_end)..];
            self.anchors.first_below_each(&late[..late.partition_point(|found| found.range.start < limit)])
        };
        readings.iter().map(under).find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// Returns the matches of a hunk, and which version of it matched. The space that starts a line of
    /// context is either its mark or part of its indentation, and only the file can tell which.
    fn read(&self, hunk: &'h Hunk) -> (Vec<Match>, &'h Sides) {
        let marked = self.find(&hunk.marked.old, &Reading::ALL, usize::MAX);
        if !marked.first().is_some_and(Match::is_exact) && hunk.unmarked != hunk.marked {
            let unmarked = self.find(&hunk.unmarked.old, &Reading::ALL, usize::MAX);
            if unmarked.first().is_some_and(|found| found.is_exact() || hunk.looks_unmarked()) {
                return (unmarked, &hunk.unmarked);
            }
        }
        (marked, &hunk.marked)
    }
}

impl Locator<'_> {
    /// The text has to be empty or end in a line end, as every line of a hunk does.
    pub(super) fn hunks(&mut self, hunks: &[Hunk]) -> Result<Vec<Edit>, Refusal> {
        let sides = hunks.iter().flat_map(|hunk| [&*hunk.marked.old, &*hunk.unmarked.old]);
        self.matcher.expect(sides.chain(hunks.iter().flat_map(|hunk| hunk.hints.iter().copied())));
        let candidates = Candidates::new(self.text, &self.matcher);
        let mut edits = Vec::new();
        let mut progress = HunkProgress::default();
        for (index, hunk) in hunks.iter().enumerate() {
            let what = format!("hunk {}", index + 1);
            let anchors = candidates.anchors(&hunk.hints);
            for hint in &anchors.missing {
                self.notes
                    .push(format!("Note: `@@ {}` of {what} was not found, and was ignored.", clip(hint, 0)));
            }
            let whole = if hunk.marked.old.is_empty() {
                let at = self.insertion_point(hunk, &anchors, what)?;
                let line_end = self.matcher.line_end_at(at.saturating_sub(1));
                Edit { range: at..at, text: hunk.marked.new.replace('\n', line_end) }
            } else {
                let (found, Sides { old, new }) = self.place(hunk, &candidates, &anchors, &progress, what)?;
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
        candidates: &Candidates<'_, '_, 'h>,
        anchors: &Anchors<'h>,
        progress: &HunkProgress,
        what: String,
    ) -> Result<(Match, &'h Sides), Refusal> {
        let below_hints = anchors.lines.first().map_or(0, |anchor| anchor + 1);
        let min_end = if hunk.ends_file { self.text.len() } else { below_hints };
        let search = Search { candidates, anchors, min_end };
        let (mut found, sides) = search.read(hunk);
        progress.narrow(&mut found);
        // An exact match further down must not win over a loose one that the hint points to.
        if let [only] = &found[..]
            && only.is_exact()
            && !anchors.lines.is_empty()
            && !candidates.is_in_block(anchors, only)
        {
            let mut nearer =
                search.find(&sides.old, &[Reading::Loose, Reading::LooseWithDoubleDash], only.range.start);
            if !matches!(&nearer[..], [only] if candidates.is_in_block(anchors, only)) {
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
}
