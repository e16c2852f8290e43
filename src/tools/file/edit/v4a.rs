//! Parses a patch in the V4A format.

use super::request::{Action, Operation};
use crate::tools::file::matcher::depth;

const HEADERS: &str =
    "`*** Update File: PATH`, `*** Add File: PATH`, `*** Delete File: PATH` or `*** Move File: OLD -> NEW`";

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum PatchError {
    #[error("the patch names no file; start each file's part with {HEADERS}")]
    Empty,
    #[error(
        "line {0} of the patch belongs to no file that takes lines; start each file's part with {HEADERS}"
    )]
    Stray(usize),
    #[error("line {0} of the patch is not a header that can stand there; use {HEADERS}")]
    Header(usize),
    #[error("line {0} of the patch lacks its `+`; start every line of an added file with one")]
    Unmarked(usize),
    #[error(
        "the update at line {0} of the patch changes nothing; mark lines to remove with `-` and lines to add with `+`"
    )]
    NoChange(usize),
    #[error(
        "the patch seems to be cut off: what line {0} opens is never closed; send all of it, down to `*** End Patch`"
    )]
    CutOff(usize),
    #[error(
        "line {0} of the patch starts a unified diff, which is not V4A; in place of the `---` and `+++` lines, start each file's part with {HEADERS}"
    )]
    Unified(usize),
}

/// Lines before and after a change. Each ends in a line feed.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Sides {
    pub(super) old: String,
    pub(super) new: String,
}

impl Sides {
    fn push(&mut self, gap: &str, line: &str, marks: &[char]) {
        let text = line.strip_prefix(marks).unwrap_or(line);
        for (side, other_mark) in [(&mut self.old, '+'), (&mut self.new, '-')] {
            side.push_str(gap);
            if !line.starts_with(other_mark) {
                side.extend([text, "\n"]);
            }
        }
    }
}

/// One change to a file.
#[derive(Debug, Default, PartialEq)]
pub(in crate::tools) struct Hunk<'a> {
    /// Lines that come before the change, outermost first.
    pub(super) hints: Vec<&'a str>,
    /// The hunk with the first space of each context line read as the line's mark.
    pub(super) marked: Sides,
    /// The hunk with that space read as indentation.
    pub(super) unmarked: Sides,
    pub(super) ends_file: bool,
    /// The hunk's `@@` line has the line numbers of a unified diff.
    pub(super) is_numbered: bool,
    has_line_without_mark: bool,
}

impl Hunk<'_> {
    fn is_empty(&self) -> bool {
        self.marked == Sides::default()
    }

    /// Whether the context lines seem to have no marks at all. A mark would make their indentation odd.
    pub(super) fn looks_unmarked(&self) -> bool {
        self.has_line_without_mark && self.unmarked.old.lines().filter_map(depth).all(|depth| depth % 2 == 0)
    }
}

/// A line of the patch, and its number.
type Line<'a> = (usize, &'a str);

pub(super) fn parse(patch: &str) -> Result<Vec<Operation<'_>>, PatchError> {
    let patch = patch.trim_start_matches('\u{FEFF}');
    let lines = Vec::from_iter((1..).zip(patch.lines()));
    let lines = unwrapped(&lines)?;
    let is_unified =
        |[a, b, c]: &&[Line; 3]| a.1.starts_with("--- ") && b.1.starts_with("+++ ") && c.1.starts_with("@@");
    if let Some([(number, _), ..]) = lines.array_windows().find(is_unified) {
        return Err(PatchError::Unified(*number));
    }
    let mut bounds = lines.iter().filter_map(|(number, line)| Some((*number, header(line)?.0)));
    if let Some((number, "Begin Patch")) = bounds.rfind(|(_, kind)| kind.ends_with("Patch")) {
        return Err(PatchError::CutOff(number));
    }
    let mut operations = Vec::new();
    for part in lines.chunk_by(|_, (_, next)| header(next).is_none()) {
        let Some((&(number, first), body)) = part.split_first() else { continue };
        let end = body.iter().rposition(|(_, line)| !line.is_empty()).map_or(0, |last| last + 1);
        let body = &body[..end];
        let operation = |path, action| Operation { path, action, move_to: None };
        match header(first) {
            None => expect_blank(part)?,
            Some(("Begin Patch" | "End Patch", _)) => expect_blank(body)?,
            Some(("Add File", path)) => operations.push(operation(path, Action::Add(added(body)?))),
            Some(("Delete File", path)) => {
                // Some models list the lines that go.
                expect_blank(body.iter().filter(|(_, line)| !line.starts_with('-')))?;
                operations.push(operation(path, Action::Delete));
            }
            Some(("Move File", paths)) => {
                let (from, to) = paths.split_once(" -> ").ok_or(PatchError::Header(number))?;
                let moved = operation(from.trim(), Action::Update(hunks(body)?));
                operations.push(Operation { move_to: Some(to.trim()), ..moved });
            }
            Some((_, path)) => {
                let move_to =
                    body.first().and_then(|(_, line)| line.strip_prefix("*** Move to:")).map(str::trim);
                let hunks = hunks(&body[usize::from(move_to.is_some())..])?;
                if move_to.is_none() && hunks.iter().all(|hunk| hunk.marked.old == hunk.marked.new) {
                    return Err(PatchError::NoChange(number));
                }
                operations.push(Operation { path, action: Action::Update(hunks), move_to });
            }
        }
    }
    if operations.is_empty() { Err(PatchError::Empty) } else { Ok(operations) }
}

/// The lines inside any code fence and here-document around the whole.
fn unwrapped<'a, 'b>(mut lines: &'b [Line<'a>]) -> Result<&'b [Line<'a>], PatchError> {
    let is_filled = |(_, line): &Line| !line.trim().is_empty();
    while let Some((first, last)) = lines.iter().position(is_filled).zip(lines.iter().rposition(is_filled)) {
        let (number, opening) = lines[first];
        let (_, closing) = lines[last];
        let command = opening.trim_start().trim_start_matches("apply_patch").trim_start();
        let is_closed = match command.strip_prefix("<<") {
            Some(word) => closing.trim_end() == word.trim_matches([' ', '-', '\'', '"']),
            None if opening.starts_with("```") => closing.starts_with("```"),
            None => break,
        };
        lines = match header(closing) {
            _ if is_closed && first < last => &lines[first + 1..last],
            Some(("End Patch", _)) => &lines[first + 1..],
            _ => return Err(PatchError::CutOff(number)),
        };
    }
    Ok(lines)
}

/// The kind of a line that starts a part of the patch, and what follows its colon.
fn header(line: &str) -> Option<(&'static str, &str)> {
    let rest = line.strip_prefix("***")?;
    let (kind, value) = rest.split_once(':').unwrap_or((rest.trim_end_matches([' ', '*']), ""));
    let kinds = ["Begin Patch", "End Patch", "Add File", "Delete File", "Move File", "Update File"];
    Some((kinds.into_iter().find(|known| known.eq_ignore_ascii_case(kind.trim()))?, value.trim()))
}

fn expect_blank<'a>(lines: impl IntoIterator<Item = &'a Line<'a>>) -> Result<(), PatchError> {
    let filled = lines.into_iter().find(|(_, line)| !line.trim().is_empty());
    filled.map_or(Ok(()), |(number, _)| Err(PatchError::Stray(*number)))
}

fn added(body: &[Line]) -> Result<String, PatchError> {
    let mut text = String::new();
    for &(number, line) in body {
        match line.strip_prefix('+') {
            Some(line) => text.extend([line, "\n"]),
            None if line.is_empty() => text.push('\n'),
            None if line.starts_with("\\ No newline") => drop(text.pop()),
            None if matches!(line.trim_end(), "@@" | "*** End of File") => {}
            None => return Err(PatchError::Unmarked(number)),
        }
    }
    Ok(text)
}

fn hunks<'a>(body: &[Line<'a>]) -> Result<Vec<Hunk<'a>>, PatchError> {
    let mut hunks = Vec::new();
    let mut hunk = Hunk::default();
    // Empty lines are context only between other lines. At either end of a hunk they are layout.
    let mut empty_lines = 0;
    for &(number, line) in body {
        if line.is_empty() {
            empty_lines += usize::from(!hunk.is_empty());
            continue;
        }
        let gap = "\n".repeat(std::mem::take(&mut empty_lines));
        if let Some(hint) = line.strip_prefix("@@") {
            hunks.extend((!hunk.is_empty()).then(|| std::mem::take(&mut hunk)));
            let (is_numbered, hint) = hint_in(hint);
            hunk.is_numbered |= is_numbered;
            hunk.hints.extend(Some(hint).filter(|hint| !hint.is_empty()));
        } else if line.trim_end() == "*** End of File" {
            hunks.push(Hunk { ends_file: true, ..std::mem::take(&mut hunk) });
        } else if line.starts_with("*** ") {
            return Err(PatchError::Header(number));
        } else if !line.starts_with("\\ No newline") {
            hunk.marked.push(&gap, line, &[' ', '-', '+']);
            hunk.unmarked.push(&gap, line, &['-', '+']);
            hunk.has_line_without_mark |= !line.starts_with([' ', '-', '+']);
        }
    }
    hunks.push(hunk);
    hunks.retain(|hunk| !hunk.is_empty());
    Ok(hunks)
}

/// Whether what follows `@@` has the line numbers of a unified diff, and its hint without a closing `@@`.
fn hint_in(text: &str) -> (bool, &str) {
    let is_numbers =
        |text: &str| text.contains('+') && text.chars().all(|mark| "0123456789+-, ".contains(mark));
    match text.split_once("@@") {
        Some((numbers, hint)) if is_numbers(numbers) => (true, hint.trim()),
        _ => (false, text.trim_end().trim_end_matches("@@").trim()),
    }
}
