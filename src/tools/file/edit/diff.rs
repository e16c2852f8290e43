//! Shows edits as a short unified diff. Only the lines around them are compared.

use std::ops::Range;

use similar::{DiffOp, DiffTag};

use super::excerpt::{clip, line_feeds, line_start, next_line};
use crate::engine::ext::Vars;
use crate::tools::file::masked::Masked;
use crate::tools::file::matcher::{Edit, changes};

const CONTEXT: usize = 2;
const MAX_LINES: usize = 60;
/// The most lines shown of one run of removed or added lines.
const MAX_RUN: usize = 24;

pub(super) fn render(text: &str, edits: &[Edit], vars: &Vars) -> Vec<String> {
    let masked = Masked::of(text, vars);
    let shown = &edits[..edits.len().min(MAX_LINES)];
    let mut lines = Vec::new();
    let mut counted = 0;
    // These are the line numbers in the old and the new text at the byte `counted`.
    let mut numbers = (1, 1);
    for group in shown.chunk_by(|a, b| with_context(text, a).end >= with_context(text, b).start) {
        let (Some(first), Some(last)) = (group.first(), group.last()) else { continue };
        let span = with_context(text, first).start..with_context(text, last).end;
        let old = masked.get(span.clone());
        let mut new = String::new();
        let mut done = span.start;
        for edit in group {
            new += &masked.get(done..edit.range.start);
            new += &Masked::of(&edit.text, vars).get(0..edit.text.len());
            done = edit.range.end;
        }
        new += &masked.get(done..span.end);

        let skipped = line_feeds(&text.as_bytes()[counted..span.start]);
        let [old, new] = [&old, &new].map(|side| Vec::from_iter(side.split_inclusive('\n')));
        numbers = (numbers.0 + skipped, numbers.1 + skipped);
        for hunk in similar::group_diff_ops(changes(&old, &new), CONTEXT).iter().take(MAX_LINES) {
            push_hunk(&mut lines, hunk, &old, &new, numbers);
        }
        counted = span.end;
        numbers = (numbers.0 + old.len(), numbers.1 + new.len());
    }
    if lines.len() > MAX_LINES || shown.len() < edits.len() {
        lines.truncate(MAX_LINES);
        lines.push("[the diff is cut here; read_file shows the rest]".to_owned());
    }
    lines
}

/// Returns one edit of whole lines that turns `old` into `new`, without their common first and last lines.
pub(super) fn difference(old: &str, new: &str) -> Edit {
    let same = |(a, b): (&str, &str)| (a == b).then_some(a.len());
    let head: usize = old.split_inclusive('\n').zip(new.split_inclusive('\n')).map_while(same).sum();
    let [old_rest, new_rest] = [old, new].map(|text| text[head..].split_inclusive('\n').rev());
    let tail: usize = old_rest.zip(new_rest).map_while(same).sum();
    Edit { range: head..old.len() - tail, text: new[head..new.len() - tail].to_owned() }
}

/// The lines that an edit touches, and their context.
fn with_context(text: &str, edit: &Edit) -> Range<usize> {
    let own = line_start(text, edit.range.start)..next_line(text, edit.range.end);
    (0..CONTEXT)
        .fold(own, |lines, _| line_start(text, lines.start.saturating_sub(1))..next_line(text, lines.end))
}

/// Appends one hunk. `numbers` are the line numbers at which `old` and `new` start.
fn push_hunk(lines: &mut Vec<String>, hunk: &[DiffOp], old: &[&str], new: &[&str], numbers: (usize, usize)) {
    let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { return };
    let extent = |number: usize, start: usize, end: usize| {
        format!("{},{}", number + start - usize::from(start == end), end - start)
    };
    let removed = extent(numbers.0, first.old_range().start, last.old_range().end);
    let added = extent(numbers.1, first.new_range().start, last.new_range().end);
    lines.push(format!("@@ -{removed} +{added} @@"));
    for (tag, from, to) in hunk.iter().map(DiffOp::as_tag_tuple) {
        if tag == DiffTag::Equal {
            push_run(lines, ' ', &old[from], &[]);
        } else {
            push_run(lines, '-', &old[from.clone()], &new[to.clone()]);
            push_run(lines, '+', &new[to], &old[from]);
        }
    }
}

/// Appends lines after `mark`. A long line is clipped to where it first differs from its counterpart in
/// `others`.
fn push_run(lines: &mut Vec<String>, mark: char, run: &[&str], others: &[&str]) {
    for (index, line) in run.iter().enumerate().take(MAX_RUN) {
        let other = others.get(index).copied().unwrap_or_default();
        let focus = line.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
        lines.push(format!("{mark}{}", clip(line, focus)));
        if !line.ends_with('\n') && other.ends_with('\n') {
            lines.push("\\ No newline at end of file".to_owned());
        }
    }
    if run.len() > MAX_RUN {
        lines.push(format!("[{} more `{mark}` lines]", run.len() - MAX_RUN));
    }
}
