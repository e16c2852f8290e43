//! Parses a patch in the V4A format.

use super::request::{Action, Operation};

const HEADERS: &str =
    "`*** Update File: PATH`, `*** Add File: PATH`, `*** Delete File: PATH` or `*** Move File: OLD -> NEW`";

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Malformed {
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
    Idle(usize),
}

/// One change to a file. Each line of `old` and `new` ends in a line feed.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Hunk<'a> {
    /// Lines that come before the change, outermost first.
    pub(super) hints: Vec<&'a str>,
    pub(super) old: String,
    pub(super) new: String,
    pub(super) ends_file: bool,
}

impl Hunk<'_> {
    fn is_empty(&self) -> bool {
        self.old.is_empty() && self.new.is_empty()
    }
}

/// A line of the patch, and its number.
type Line<'a> = (usize, &'a str);

pub(super) fn parse(patch: &str) -> Result<Vec<Operation<'_>>, Malformed> {
    let patch = patch.trim_start_matches('\u{FEFF}');
    let mut lines = Vec::from_iter((1..).zip(patch.lines()));
    lines.retain({
        let (fenced, last) = (patch.trim_start().starts_with("```"), patch.trim_end().lines().count());
        let first = lines.iter().find(|(_, line)| !line.trim().is_empty()).map(|line| line.0);
        move |(number, line)| {
            !(fenced && line.starts_with("```") && (Some(*number) == first || *number == last))
        }
    });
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
                let (from, to) = paths.split_once(" -> ").ok_or(Malformed::Header(number))?;
                let moved = operation(from.trim(), Action::Update(hunks(body)?));
                operations.push(Operation { move_to: Some(to.trim()), ..moved });
            }
            Some((_, path)) => {
                let move_to =
                    body.first().and_then(|(_, line)| line.strip_prefix("*** Move to:")).map(str::trim);
                let hunks = hunks(&body[usize::from(move_to.is_some())..])?;
                if move_to.is_none() && hunks.iter().all(|hunk| hunk.old == hunk.new) {
                    return Err(Malformed::Idle(number));
                }
                operations.push(Operation { path, action: Action::Update(hunks), move_to });
            }
        }
    }
    if operations.is_empty() { Err(Malformed::Empty) } else { Ok(operations) }
}

/// The kind of a line that starts a part of the patch, and what follows its colon.
fn header(line: &str) -> Option<(&'static str, &str)> {
    let rest = line.strip_prefix("***")?;
    let (kind, value) = rest.split_once(':').unwrap_or((rest.trim_end_matches([' ', '*']), ""));
    let kinds = ["Begin Patch", "End Patch", "Add File", "Delete File", "Move File", "Update File"];
    Some((kinds.into_iter().find(|known| known.eq_ignore_ascii_case(kind.trim()))?, value.trim()))
}

fn expect_blank<'a>(lines: impl IntoIterator<Item = &'a Line<'a>>) -> Result<(), Malformed> {
    let filled = lines.into_iter().find(|(_, line)| !line.trim().is_empty());
    filled.map_or(Ok(()), |(number, _)| Err(Malformed::Stray(*number)))
}

fn added(body: &[Line]) -> Result<String, Malformed> {
    let mut text = String::new();
    for &(number, line) in body {
        match line.strip_prefix('+') {
            Some(line) => text.extend([line, "\n"]),
            None if line.is_empty() => text.push('\n'),
            None if line.starts_with("\\ No newline") => drop(text.pop()),
            None if matches!(line.trim_end(), "@@" | "*** End of File") => {}
            None => return Err(Malformed::Unmarked(number)),
        }
    }
    Ok(text)
}

fn hunks<'a>(body: &[Line<'a>]) -> Result<Vec<Hunk<'a>>, Malformed> {
    let (mut hunks, mut hunk) = (Vec::new(), Hunk::default());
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
            hunk.hints.extend(Some(hint_in(hint)).filter(|hint| !hint.is_empty()));
        } else if line.trim_end() == "*** End of File" {
            hunks.push(Hunk { ends_file: true, ..std::mem::take(&mut hunk) });
        } else if line.starts_with("*** ") {
            return Err(Malformed::Header(number));
        } else if !line.starts_with("\\ No newline") {
            let text = line.strip_prefix([' ', '-', '+']).unwrap_or(line);
            for (side, other_mark) in [(&mut hunk.old, '+'), (&mut hunk.new, '-')] {
                side.push_str(&gap);
                if !line.starts_with(other_mark) {
                    side.extend([text, "\n"]);
                }
            }
        }
    }
    hunks.push(hunk);
    hunks.retain(|hunk| !hunk.is_empty());
    Ok(hunks)
}

/// The hint in what follows `@@`: without a closing `@@`, or the line numbers of a unified diff.
fn hint_in(text: &str) -> &str {
    let is_numbers =
        |text: &str| text.contains('+') && text.chars().all(|mark| "0123456789+-, ".contains(mark));
    match text.split_once("@@") {
        Some((numbers, hint)) if is_numbers(numbers) => hint.trim(),
        _ => text.trim_end().trim_end_matches("@@").trim(),
    }
}
