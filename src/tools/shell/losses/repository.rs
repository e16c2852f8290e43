//! Asks git which files it has a copy of.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::sys::path::os_string;
use crate::sys::process::Exit;
use crate::tools::shell::Inspect;

/// The most programs that are started for one verdict.
const MAX_RUNS: usize = 48;

/// After this many questions about single paths, a repository is asked about all of its files at once.
const MAX_NARROW_QUESTIONS: usize = 4;

/// The most paths that one question names.
const MAX_PATHSPECS: usize = 64;

/// Why a program gave no answer.
#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum InspectError {
    #[error("`{0}` is not on the PATH")]
    Missing(&'static str),
    #[error("`{0}` {1}")]
    Failed(&'static str, Exit),
    #[error("`{0}` could not be run: {1}")]
    NotRun(&'static str, Rc<io::Error>),
    #[error("a folder cannot be read: {0}")]
    Unreadable(Rc<io::Error>),
    #[error("there is too much to look through")]
    TooMuch,
}

pub(super) type Inspected<T> = Result<T, InspectError>;

/// How a file that git knows of compares with git's copies.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct FileStatus {
    /// The file may differ from the index.
    pub(super) is_modified: bool,
    /// The index holds contents that the last commit does not.
    pub(super) is_staged: bool,
}

/// The files that git knows of, by their real paths.
pub(super) type Tracked = BTreeMap<PathBuf, FileStatus>;

#[derive(Default)]
struct Known {
    tracked: Tracked,
    /// The files and folders that have been asked about.
    covered: Vec<PathBuf>,
    questions: usize,
}

/// Runs git for one verdict, and keeps its answers.
pub(super) struct Git<'a> {
    inspect: &'a Inspect<'a>,
    repositories: HashMap<PathBuf, Known>,
    runs: usize,
    /// A program that has run out of time once is not waited for again.
    broken: Option<InspectError>,
}

/// The top of the working tree that `folder` is in.
pub(in crate::tools::shell) fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|top| top.join(".git").exists())
}

impl<'a> Git<'a> {
    pub(super) fn new(inspect: &'a Inspect<'a>) -> Self {
        Self { inspect, repositories: HashMap::new(), runs: 0, broken: None }
    }

    /// What `program` prints, if it succeeds.
    pub(super) fn output_of(
        &mut self,
        program: &'static str,
        args: &[OsString],
        folder: &Path,
    ) -> Inspected<Vec<u8>> {
        if let Some(why) = &self.broken {
            return Err(why.clone());
        }
        self.runs += 1;
        if self.runs > MAX_RUNS {
            return Err(InspectError::TooMuch);
        }
        match (self.inspect)(program, args, folder) {
            Ok((Exit::Code(0), output)) => Ok(output),
            Ok((exit, _)) => Err(InspectError::Failed(program, exit)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Err(InspectError::Missing(program)),
            Err(cause) => Err(self.broken.insert(InspectError::NotRun(program, cause.into())).clone()),
        }
    }

    /// Runs git with the blank-separated `words`, and then the `operands`.
    pub(super) fn run(&mut self, folder: &Path, words: &str, operands: &[OsString]) -> Inspected<Vec<u8>> {
        let words = ["--no-optional-locks", "-c", "core.fsmonitor=false"].into_iter().chain(words.split(' '));
        let args: Vec<_> = words.map(OsString::from).chain(operands.iter().cloned()).collect();
        self.output_of("git", &args, folder)
    }

    /// The files that match `pathspecs`, which git reads from `folder` in the working tree at `top`.
    pub(super) fn statuses(
        &mut self,
        top: &Path,
        folder: &Path,
        pathspecs: &[OsString],
    ) -> Inspected<Tracked> {
        let mut tracked = Tracked::new();
        for record in records(&self.run(folder, "ls-files -z -v --full-name --", pathspecs)?) {
            if let [tag, b' ', name @ ..] = record {
                // Any other tag marks a file that git has been told not to look at, or one in conflict.
                let status = FileStatus { is_modified: *tag != b'H', is_staged: false };
                tracked.insert(path_in(top, name), status);
            }
        }
        let status = "status -z --porcelain --no-renames --untracked-files=no --ignore-submodules=none --";
        for record in records(&self.run(folder, status, pathspecs)?) {
            if let [index, file, b' ', name @ ..] = record {
                let status = tracked.entry(path_in(top, name)).or_default();
                status.is_modified |= *file != b' ' || *index == b'D';
                status.is_staged |= !matches!(index, b' ' | b'D');
            }
        }
        Ok(tracked)
    }

    /// Asks about all of `paths` at once, so that the questions about each are answered from memory.
    pub(super) fn load(&mut self, top: &Path, paths: &[&Path]) -> Inspected<&Tracked> {
        let known = self.repositories.entry(top.to_owned()).or_default();
        let is_covered = |path: &&Path| known.covered.iter().any(|covered| path.starts_with(covered));
        let mut wanted: Vec<_> = paths.iter().copied().filter(|path| !is_covered(path)).collect();
        if wanted.len() > MAX_PATHSPECS || !wanted.is_empty() && known.questions >= MAX_NARROW_QUESTIONS {
            wanted = vec![top];
        }
        if !wanted.is_empty() {
            let pathspecs: Vec<_> = wanted.iter().map(|path| literal(top, path)).collect();
            let found = self.statuses(top, top, &pathspecs)?;
            let known = self.repositories.entry(top.to_owned()).or_default();
            known.tracked.extend(found);
            known.covered.extend(wanted.into_iter().map(Path::to_owned));
            known.questions += 1;
        }
        Ok(&self.repositories[top].tracked)
    }

    /// Returns the status of `file`, or `None` if git does not track it.
    pub(super) fn status(&mut self, top: &Path, file: &Path) -> Inspected<Option<FileStatus>> {
        Ok(self.load(top, &[file])?.get(file).copied())
    }

    pub(super) fn tracks_any_in(&mut self, top: &Path, folder: &Path) -> Inspected<bool> {
        let tracked = self.load(top, &[folder])?;
        let mut later = tracked.range::<Path, _>((Bound::Included(folder), Bound::Unbounded));
        Ok(later.next().is_some_and(|(path, _)| path.starts_with(folder)))
    }

    pub(super) fn ignores(&mut self, top: &Path, path: &Path) -> Inspected<bool> {
        // This command takes a path, and refuses the mark that makes a pathspec literal.
        match self.run(top, "check-ignore -q --", &[path.into()]) {
            Err(InspectError::Failed(_, Exit::Code(1))) => Ok(false),
            answer => answer.map(|_| true),
        }
    }

    /// Whether `rev-list` finds any commit for the blank-separated `revisions`.
    pub(super) fn has_commits(&mut self, folder: &Path, revisions: &str) -> Inspected<bool> {
        Ok(!self.run(folder, &format!("rev-list -n1 {revisions}"), &[])?.is_empty())
    }
}

/// A pathspec for exactly `path`, whatever characters it has.
fn literal(top: &Path, path: &Path) -> OsString {
    let mut pathspec = OsString::from(":(literal)");
    pathspec.push(path.strip_prefix(top).ok().filter(|rest| *rest != "").unwrap_or(Path::new(".")));
    pathspec
}

/// The parts of an output that each end with a zero byte.
pub(super) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

pub(super) fn path_in(folder: &Path, name: &[u8]) -> PathBuf {
    folder.join(os_string(name.to_owned())).components().collect()
}
