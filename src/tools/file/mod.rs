//! The `file` toolset: reading, searching and editing files.
//!
//! This file is the tools' interface. Each path is judged twice ([`access`]), once for the verdict and again
//! by the handler, and only the real path of the second judgement is opened. So a link that moves in between
//! cannot lead elsewhere. Reading and searching stream their files, so memory follows the page and not the
//! file.

mod access;
pub(crate) mod edit;
mod error;
mod locate;
mod lookalike;
mod masked;
mod matcher;
mod read;
mod search;
mod seen;
mod text;
#[cfg(feature = "http")]
pub(crate) mod upload;
#[cfg(feature = "media")]
pub(super) mod whole;
mod words;

use serde::Deserialize;

#[cfg(feature = "skills")]
pub(super) use self::{
    access::{Concerns, judge_skill_read},
    error::reason,
    words::{count, quote},
};
use crate::{Context, Effects, Result, Verdict, tool};
use access::ReadTarget;
use edit::request::{Mode, Operation, PatchArguments};
use locate::Location;
use read::Position;
use search::{OutputMode, Target};

/// Read a text file as `number|text` lines. A bracketed last line gives the total and how to continue.
#[tool(read_only, assess = assess_read)]
pub(crate) fn read_file(
    /// Absolute, or relative to the current folder.
    #[arg(reads)]
    path: &str,
    /// First line to show.
    #[arg(default = 1, min = 1)]
    offset: u64,
    /// Most lines to show.
    #[arg(default = 500, min = 1, max = 2000)]
    limit: u64,
    /// Character of the first line to start at, to continue a very long line.
    #[arg(default = 1, min = 1)]
    column: u64,
    ctx: &Context,
) -> Result<String> {
    let start = Position { line: offset, column };
    reading(path, ctx, |file, max_output| {
        let request = read::Request { start, limit, max_output, cancelled: &|| ctx.is_cancelled() };
        Ok(read::read(file, &request, ctx)?)
    })
}

/// Search inside files, or find files by name. A bracketed last line gives the total and how to continue.
#[tool(read_only, assess = assess_read)]
#[expect(clippy::too_many_arguments, reason = "each is a parameter of the tool")]
pub(crate) fn search_files(
    /// For content, a one-line regex; `(?i)` ignores case. For files, a glob like `*.rs` or part of a name.
    pattern: &str,
    /// Whether to match the content of files or their names.
    #[arg(default = Target::Content)]
    target: Target,
    /// Folder or file to search.
    #[arg(reads, default = ".")]
    path: &str,
    /// Only files that match this glob, such as `*.{js,ts}`. A leading `!` excludes.
    file_glob: Option<String>,
    /// Most results to show.
    #[arg(default = 50, min = 1)]
    limit: u64,
    /// Results to skip.
    #[arg(default = 0)]
    offset: u64,
    /// For content: show the matching lines, only the files, or a count for each file.
    #[arg(default = OutputMode::Content)]
    output_mode: OutputMode,
    /// Lines to show before and after each matching line.
    #[arg(default = 0, max = 100)]
    context: usize,
    /// Also search hidden files and those excluded by .gitignore or .ignore.
    #[arg(default = false)]
    include_ignored: bool,
    ctx: &Context,
) -> Result<String> {
    reading(path, ctx, |root, max_output| {
        let request = search::Request {
            pattern,
            target,
            file_glob: file_glob.as_deref(),
            include_ignored,
            output_mode,
            context,
            offset,
            limit,
            max_output,
            cancelled: &|| ctx.is_cancelled(),
        };
        Ok(search::search(root, &request, ctx)?)
    })
}

/// Hermes Agent's callers may send this.
const NO_PROFILES: [(&str, &str); 1] = [("cross_profile", "there are no profiles here")];

/// Create a file and its folders, or replace all of a file. To change part of one, use patch.
#[tool(assess = assess_write, finish_on_cancel, unsupported = NO_PROFILES)]
pub(crate) fn write_file(
    /// Absolute, or relative to the current folder.
    #[arg(writes)]
    path: &str,
    /// The whole text, without line numbers.
    content: &str,
    ctx: &Context,
) -> Result<String> {
    edit::run(Operation::write(path, content), ctx)
}

/// Edit files and get a diff. Replace one passage, or apply a patch to several files, all or nothing.
#[tool(assess = assess_patch, effects = patch_effects, finish_on_cancel, unsupported = NO_PROFILES)]
pub(crate) fn patch(
    /// The file to edit.
    path: Option<String>,
    /// Text copied from the file, without line numbers. It must occur once, unless replace_all is set.
    old_string: Option<String>,
    /// Its replacement; empty to delete it.
    new_string: Option<String>,
    /// Replace every occurrence.
    #[arg(default = false)]
    replace_all: bool,
    /// `replace` takes path, old_string and new_string; `patch` takes only patch.
    #[arg(default = Mode::Replace)]
    mode: Mode,
    /// V4A text. Under `*** Update File: PATH`, each hunk is a line `@@` or `@@ a line above the change`,
    /// then lines starting with a space (context), `-` or `+`. Also `*** Add File: PATH` with `+` lines,
    /// `*** Delete File: PATH` and `*** Move File: OLD -> NEW`.
    patch: Option<String>,
    ctx: &Context,
) -> Result<String> {
    let mode = Some(mode);
    let replace_all = Some(replace_all);
    edit::run(PatchArguments { mode, path, old_string, new_string, replace_all, patch }.operations(), ctx)
}

/// The one argument that the other tools are judged by.
#[derive(Deserialize)]
struct PathArgument {
    path: Option<String>,
}

fn assess_read(PathArgument { path }: PathArgument, ctx: &Context) -> Verdict {
    ReadTarget::of(path.as_deref().unwrap_or("."), ctx).verdict()
}

fn assess_write(PathArgument { path }: PathArgument, ctx: &Context) -> Verdict {
    edit::assess(Operation::write(&path.unwrap_or_default(), ""), ctx)
}

fn assess_patch(arguments: PatchArguments, ctx: &Context) -> Verdict {
    edit::assess(arguments.operations(), ctx)
}

fn patch_effects(arguments: PatchArguments, _: &Context) -> Effects {
    edit::effects(arguments.operations())
}

/// Lets `show` make a result from `path`, within the given number of bytes. This fails if the path now needs
/// an approval that the call did not get.
fn reading(
    path: &str,
    ctx: &Context,
    show: impl FnOnce(&Location, usize) -> Result<String>,
) -> Result<String> {
    let reading = ReadTarget::of(path, ctx);
    ctx.ensure_approved(&reading.verdict())?;
    let note = reading.note.unwrap_or_default();
    let location = Location::new(path, reading.resolved, reading.judged.real, ctx);
    let mut result = show(&location, ctx.max_output().saturating_sub(note.len()))?;
    // The footer stays the last line.
    result.insert_str(result.rfind('\n').map_or(0, |at| at + 1), &note);
    Ok(result)
}
