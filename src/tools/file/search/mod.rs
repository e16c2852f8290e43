//! Searches a tree by content or by name.
//!
//! A parallel walk counts every match and remembers only which files the page falls in. Lines are then
//! taken from those files alone. That gives true totals and a stable order in memory bounded by the page.

mod lines;
mod pattern;
mod report;
mod scan;
mod tally;
#[cfg(test)]
mod tests;
mod walk;

use std::path::{Component, Path, PathBuf};

use grep_regex::RegexMatcher;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::FileError;
use super::locate::Location;
use super::text::Cancelled;
use super::words::quote;
use crate::Context;
use crate::tools::workspace::Workspace;
use pattern::NameFilter;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Target {
    Content,
    Files,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OutputMode {
    Content,
    FilesOnly,
    Count,
}

#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) pattern: &'a str,
    pub(super) target: Target,
    pub(super) file_glob: Option<&'a str>,
    pub(super) include_ignored: bool,
    pub(super) output_mode: OutputMode,
    pub(super) context: usize,
    /// How many results to skip. A result is a matching line where lines are shown, and otherwise a file.
    pub(super) offset: u64,
    pub(super) limit: u64,
    /// The most bytes in the result, footer included.
    pub(super) max_output: usize,
    pub(super) cancelled: Cancelled<'a>,
}

pub(super) fn search(root: &Location, request: &Request, ctx: &Context) -> Result<String, FileError> {
    let search = Search::new(root, request, Workspace::of(ctx))?;
    // No page holds more results than bytes, so a huge limit need not cost memory.
    let wanted = request.offset.saturating_add(request.limit.min(request.max_output.max(1) as u64));
    let (mut totals, hits) = walk::tally(&search, wanted).finish();
    if (request.cancelled)() {
        return Err(FileError::Cancelled);
    }
    if totals.results > 0 && request.offset >= totals.results {
        let found = report::found(&search, &totals);
        return Err(FileError::PastLastResult { offset: request.offset, found, last: totals.results - 1 });
    }
    let room = request.max_output.saturating_sub(report::footer_room(&search, &totals));
    let page = match &search.matcher {
        Some(matcher) if request.output_mode == OutputMode::Content => {
            lines::page(&search, matcher, &hits, room, ctx.vars(), &mut totals.unreadable)
        }
        _ => report::file_page(&search, &hits, room),
    };
    if (request.cancelled)() {
        return Err(FileError::Cancelled);
    }
    let footer = report::footer(&search, &totals, &page);
    Ok(page.text + &footer)
}

/// A request that has been checked and compiled.
struct Search<'a> {
    request: &'a Request<'a>,
    workspace: Workspace,
    /// `None` when only names are searched.
    matcher: Option<RegexMatcher>,
    filters: Vec<NameFilter>,
    root: PathBuf,
    /// Where the root leads, if there is a link or `..` in it.
    real_root: Option<PathBuf>,
    /// The root if it is a folder, else the folder that holds it.
    folder: PathBuf,
    /// `folder` as the model wrote it, so that the paths in a result work in the next call.
    folder_as_shown: PathBuf,
    /// The current folder, in which shown paths start, unless it is the session's root.
    moved_to: Option<String>,
}

impl<'a> Search<'a> {
    fn new(location: &Location, request: &'a Request, workspace: Workspace) -> Result<Self, FileError> {
        let (matcher, mut filters) = match request.target {
            Target::Content => (Some(pattern::regex(request.pattern)?), Vec::new()),
            Target::Files => (None, vec![NameFilter::glob_or_word("pattern", request.pattern)?]),
        };
        if let Some(glob) = request.file_glob.filter(|glob| !glob.is_empty()) {
            filters.push(NameFilter::glob("file_glob", glob)?);
        }
        let mut folder: PathBuf = location.resolved.components().collect();
        let mut folder_as_shown: PathBuf =
            location.given.components().filter(|part| *part != Component::CurDir).collect();
        let root = folder.clone();
        // A root that cannot be read is a failed call, not a search that found nothing.
        if location.inspect()?.is_dir() {
            std::fs::read_dir(&folder).map_err(|error| location.failed(error))?;
        } else {
            location.open()?;
            folder.pop();
            folder_as_shown.pop();
        }
        // A look-alike is shown under its true name.
        if !folder.ends_with(&folder_as_shown) && !folder_as_shown.starts_with("~") {
            let above = folder.components().count().saturating_sub(folder_as_shown.components().count());
            folder_as_shown = folder.components().skip(above).collect();
        }
        let moved_to = location.moved_to.clone();
        let real_root = (location.real != root).then(|| location.real.clone());
        Ok(Self { request, workspace, matcher, filters, root, real_root, folder, folder_as_shown, moved_to })
    }

    fn lists_counts(&self) -> bool {
        self.matcher.is_some() && self.request.output_mode == OutputMode::Count
    }

    /// Whether a file holds credentials, by the name that the walk found it under or by its real name.
    fn holds_credentials(&self, path: &Path) -> bool {
        let real = || Some(self.real_root.as_ref()?.join(path.strip_prefix(&self.root).ok()?));
        self.workspace.holds_credentials(path)
            || real().is_some_and(|real| self.workspace.holds_credentials(&real))
    }

    fn accepts(&self, path: &Path) -> bool {
        self.filters.iter().all(|filter| filter.accepts(&self.folder, &self.folder_as_shown, path))
    }

    /// Formats a path for a result. A path that would read as a numbered line, a gap or a footer gets `./` in
    /// front.
    fn show(&self, path: &Path) -> String {
        let shown = quote(&self.folder_as_shown.join(path.strip_prefix(&self.folder).unwrap_or(path)));
        let after_digits = shown.trim_start_matches(|character: char| character.is_ascii_digit());
        if after_digits.starts_with([':', '-']) || shown.starts_with('[') {
            format!("./{shown}")
        } else {
            shown
        }
    }

    fn describe(&self, path: &Path, problem: &str) -> String {
        format!("{} ({problem})", self.show(path))
    }
}
