//! The `file` toolset. This file is the tools' interface; the modules below do the work.

mod error;
mod locate;
mod read;
pub(crate) mod search;
mod sniff;
mod text;
mod words;

use std::path::Path;

use crate::{Context, Result, tool};
use locate::Location;
use read::Position;
use search::{OutputMode, Target};

/// Read a text file as `number|text` lines. A bracketed last line gives the total and how to continue.
#[tool(read_only)]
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
    let request = read::Request { start, limit, max_output: ctx.max_output() };
    Ok(read::read(&locate(path, ctx), &request, &|| ctx.is_cancelled())?)
}

/// Search inside files, or find files by name. A bracketed last line gives the total and how to continue.
#[tool(read_only)]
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
    let request = search::Request {
        pattern,
        target,
        file_glob: file_glob.as_deref(),
        include_ignored,
        output_mode,
        context,
        offset,
        limit,
        max_output: ctx.max_output(),
    };
    Ok(search::search(&locate(path, ctx), &request, &|| ctx.is_cancelled())?)
}

fn locate<'a>(path: &'a str, ctx: &Context) -> Location<'a> {
    Location { given: Path::new(path), resolved: ctx.resolve(path) }
}
