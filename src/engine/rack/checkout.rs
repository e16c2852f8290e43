//! Tells the files that git has brought from those that a person has saved.
//!
//! Git writes a work tree's files first, and then notes what it did: in the log of `HEAD`, or in a file such as
//! `MERGE_HEAD` if it stopped half way. So git brought a change if such a note follows it closely.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::sys::repository::Repository;
use crate::sys::stamp::Stamp;

const LOG: &str = "logs/HEAD";

/// What a merge, a rebase and their like leave when they have not moved `HEAD`. The last is where a
/// repository in the reftable format has its log.
const MARKS: [&str; 6] =
    ["MERGE_HEAD", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "reftable"];

/// The most of the log that is read. More than this cannot be a person's commits.
const MAX_NEW_BYTES: u64 = 1 << 20;

/// How git's notes on one work tree stand at one moment.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Checkout {
    git_dir: Option<PathBuf>,
    log_bytes: u64,
    /// `HEAD` itself stands in for a log that is turned off.
    marks: Vec<Option<Stamp>>,
    /// Whether git is writing the work tree or its index.
    pub(super) is_busy: bool,
}

impl Checkout {
    /// Reads the state of the repository that holds `folder`.
    pub(super) fn of(folder: &Path) -> Self {
        let repository = folder.canonicalize().ok().and_then(|real| Repository::containing(&real));
        let Some(Repository { git_dir, .. }) = repository else { return Self::default() };
        let log = git_dir.join(LOG).metadata().ok();
        let without_log = ["HEAD", "ORIG_HEAD"].into_iter().filter(|_| log.is_none());
        Self {
            log_bytes: log.as_ref().map_or(0, std::fs::Metadata::len),
            marks: MARKS.into_iter().chain(without_log).map(|name| Stamp::of(&git_dir.join(name))).collect(),
            is_busy: git_dir.join("index.lock").exists(),
            git_dir: Some(git_dir),
        }
    }

    /// Whether git may have written files of the work tree since `earlier`.
    pub(super) fn has_brought_files(&self, earlier: &Self) -> bool {
        let Some(git_dir) = &self.git_dir else { return false };
        let is_new =
            |(index, mark): (usize, &Option<Stamp>)| mark.is_some() && earlier.marks.get(index) != Some(mark);
        self.is_busy
            || self.git_dir != earlier.git_dir
            || self.marks.iter().enumerate().any(is_new)
            || self.log_bytes != earlier.log_bytes && !only_commits(&git_dir.join(LOG), earlier.log_bytes)
    }
}

/// Whether each entry of `log` after byte `start` is a commit or a new branch, which leave the files alone.
fn only_commits(log: &Path, start: u64) -> bool {
    let mut added = String::new();
    let read = File::open(log).and_then(|mut file| {
        file.seek(SeekFrom::Start(start))?;
        file.take(MAX_NEW_BYTES).read_to_string(&mut added)
    });
    let leaves_files = |entry: &str| {
        let (who, what) = entry.split_once('\t').unwrap_or((entry, ""));
        let mut commits = who.split(' ');
        ["commit:", "commit (amend):", "commit (initial):"].iter().any(|word| what.starts_with(word))
            || what.starts_with("checkout:") && commits.next() == commits.next()
    };
    read.is_ok_and(|bytes| bytes > 0 && (bytes as u64) < MAX_NEW_BYTES) && added.lines().all(leaves_files)
}
