//! Changes files, for `write_file` and `patch`.
//!
//! A call's operations are judged, worked out in memory ([`plan`]), and only then written, all or none. So a
//! patch that fails in its last hunk has changed nothing.

mod candidates;
mod diff;
mod document;
mod editor;
mod error;
mod excerpt;
mod guard;
mod hunks;
mod locate;
#[cfg(feature = "skills")]
pub(in crate::tools) mod managed;
mod plan;
mod replaced;
pub(crate) mod request;
mod slot;
mod syntax;
mod v4a;

use super::access::{EditTarget, Judge, PathUse};
use super::error::FileError;
use super::locate::Location;
use crate::{Context, Effects, Error, Result, Verdict};
use editor::Editor;
#[cfg(any(fuzzing, test))]
pub(crate) use editor::fuzz;
use error::{ArgumentError, EditError, Refusal};
use request::{Action, Operation};

/// The largest file that is edited. An edit holds a few copies of the file in memory.
const MAX_BYTES: usize = 64 << 20;
/// The most paths in one patch. Each holds its file and its folder open until all are saved, and a process may
/// have as few as 256 descriptors.
const MAX_PATHS: usize = 100;

/// What a call asks for. An invalid request touches nothing, and the handler refuses it.
type Request<'a> = std::result::Result<Vec<Operation<'a>>, ArgumentError>;

pub(super) fn assess(request: Request, ctx: &Context) -> Verdict {
    judge(&request.unwrap_or_default(), ctx).1
}

pub(super) fn effects(request: Request) -> Effects {
    request.iter().flatten().flat_map(Operation::paths).fold(Effects::none(), Effects::writes)
}

pub(super) fn run(request: Request, ctx: &Context) -> Result<String> {
    let operations = request.map_err(|error| Error::invalid_arguments(error.to_string()))?;
    let (targets, verdict) = judge(&operations, ctx);
    ctx.ensure_approved(&verdict)?;
    let all = Vec::from_iter(targets.iter().flat_map(|(target, to)| [target].into_iter().chain(to)));
    let mut result = Editor::transact(&all, ctx, |editor| {
        for (operation, (target, destination)) in operations.iter().zip(&targets) {
            let refused = |refusal| explain(refusal, operation.path, target, ctx);
            editor.perform(&operation.action, target).map_err(refused)?;
            if let Some(to) = destination {
                let (content, is_stale) = editor.take(target).map_err(refused)?;
                let refused = |refusal| EditError::Refused { path: to.shown.clone(), refusal };
                editor.put(to, content).map_err(refused)?.is_stale = is_stale;
                editor.report.push(format!("Moved {} to {}.", target.shown, to.shown));
            }
        }
        Ok(())
    })?;
    let moved = super::locate::moved_to(ctx).map(|folder| {
        format!("paths here are from the root; those of a call start in the current folder, {folder}.")
    });
    for note in all.iter().filter_map(|target| target.note.as_ref()).chain(&moved) {
        result += &format!("\nNote: {note}");
    }
    Ok(result)
}

/// The place and the destination of each operation, and the verdict on them all.
fn judge(operations: &[Operation], ctx: &Context) -> (Vec<(EditTarget, Option<EditTarget>)>, Verdict) {
    const NAME: PathUse = PathUse { follows: false, reveals: false };
    let mut judge = Judge::new(ctx);
    let targets = Vec::from_iter(operations.iter().map(|Operation { path, action, move_to }| {
        let usage = match action {
            Action::Write(_) => PathUse { follows: true, reveals: false },
            Action::Replace { .. } | Action::Update(_) => {
                PathUse { follows: move_to.is_none(), reveals: true }
            }
            Action::Add(_) | Action::Delete => NAME,
        };
        (judge.target(path, usage), move_to.map(|to| judge.target(to, NAME)))
    }));
    (targets, judge.concerns.verdict())
}

/// A missing file is explained as `read_file` would, with the names that are near.
fn explain(refusal: Refusal, given: &str, target: &EditTarget, ctx: &Context) -> EditError {
    let missing = matches!(refusal, Refusal::Absent)
        .then(|| Location::new(given, ctx.resolve(given), target.real.clone(), ctx).inspect());
    match missing {
        Some(Err(error @ (FileError::Missing { .. } | FileError::DanglingLink { .. }))) => {
            EditError::NotFound(error)
        }
        _ => EditError::Refused { path: target.shown.clone(), refusal },
    }
}
