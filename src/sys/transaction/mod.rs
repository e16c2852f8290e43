//! Changes several files, all or none.
//!
//! Every new content is first written and synced beside its file. Only renames are left then, and each
//! keeps what it replaces until the last has succeeded. The folders are synced before success is reported.
//!
//! A caller [locks](lock_all) the files from reading them until the commit, so editors take turns. A new file
//! cannot be locked, and other programs take no lock, so each rename also checks what it replaces.

mod locked;
mod rewrite;
mod step;

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub(crate) use locked::{LockedFile, LockedFiles, lock_all};
use step::Step;

use super::folder::{Folder, Status};
use crate::sys::ids::unguessable;

pub(crate) struct Change<'a> {
    /// An absolute path. It is free of links, unless a link is itself replaced or removed.
    pub(crate) path: &'a Path,
    /// What the change was planned on. If something else is there by now, the transaction fails.
    pub(crate) expected: Option<Status>,
    /// `None` removes the file.
    pub(crate) contents: Option<&'a [u8]>,
    /// The file whose owner, permissions and attributes the new one takes. It is the one at `path`, or one
    /// that the same transaction removes.
    pub(crate) like: Option<&'a LockedFile>,
}

pub(crate) struct Failure {
    /// Which change failed.
    pub(crate) index: usize,
    pub(crate) cause: io::Error,
    pub(crate) disk_state: DiskState,
}

/// What a failure has left on disk.
pub(crate) enum DiskState {
    Unchanged,
    /// These files stay changed, each with where its old contents are, if it had any.
    Partial(Vec<(PathBuf, Option<PathBuf>)>),
    /// Every change is made, but the disk has not confirmed it.
    Unsynced,
}

/// The cause of a failure that planning the change again may get past.
#[derive(Debug, thiserror::Error)]
#[error("another program is changing it; try again when that has finished")]
struct Conflict;

fn conflict() -> io::Error {
    io::Error::other(Conflict)
}

pub(crate) fn is_conflict(cause: &io::Error) -> bool {
    cause.get_ref().is_some_and(|inner| inner.is::<Conflict>())
}

/// Makes a file and its folders at the link-free `path`, in one step. It replaces nothing.
#[cfg(any(feature = "media", feature = "skills"))]
pub(crate) fn create(path: &Path, contents: &[u8]) -> io::Result<()> {
    let change = Change { path, expected: None, contents: Some(contents), like: None };
    commit(&[change]).map(drop).map_err(|failure| failure.cause)
}

/// Makes the changes, and returns for each the metadata of the file that it wrote.
pub(crate) fn commit(changes: &[Change]) -> Result<Vec<Option<Metadata>>, Failure> {
    let mut transaction = Transaction::default();
    if let Err((index, cause)) = transaction.run(changes) {
        return Err(Failure { index, cause, disk_state: transaction.undo() });
    }
    let synced = transaction.sync();
    let written = transaction.steps.into_iter().map(Step::finish).collect();
    let unsynced = |(index, cause)| Failure { index, cause, disk_state: DiskState::Unsynced };
    synced.map(|()| written).map_err(unsynced)
}

#[derive(Default)]
struct Transaction<'a> {
    steps: Vec<Step<'a>>,
    new_folders: Vec<(Folder, OsString)>,
}

impl<'a> Transaction<'a> {
    fn run(&mut self, changes: &'a [Change]) -> Result<(), (usize, io::Error)> {
        for (index, change) in changes.iter().enumerate() {
            self.stage(change).map_err(|cause| (index, cause))?;
        }
        // Others can see a rename at once, so a conflict is better found before the first.
        for (index, step) in self.steps.iter().enumerate().skip(1) {
            step.check().map_err(|cause| (index, cause))?;
        }
        let has_rewrites = self.steps.iter().any(|step| step.rewrite.is_some());
        for (index, step) in self.steps.iter_mut().enumerate() {
            step.rename(index + 1 == changes.len() && !has_rewrites).map_err(|cause| (index, cause))?;
        }
        // Rewrites in place come last, since a moved file is checked under its old name too.
        for (index, step) in self.steps.iter_mut().enumerate() {
            step.rewrite().map_err(|cause| (index, cause))?;
        }
        Ok(())
    }

    fn stage(&mut self, change: &'a Change) -> io::Result<()> {
        let (folder, name) = Folder::walk(change.path, |parent, name| self.enter_or_create(parent, name))?;
        let mut step = Step::new(change, folder, name);
        let staged = change.contents.map_or(Ok(()), |contents| step.write_draft(contents));
        self.steps.push(step);
        staged
    }

    fn enter_or_create(&mut self, parent: &Folder, name: &OsStr) -> io::Result<Folder> {
        match parent.enter(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            entered => return entered,
        }
        let record = (parent.try_clone()?, name.to_owned());
        match parent.create_folder(name) {
            Ok(()) => self.new_folders.push(record),
            // A call that writes beside this one was quicker.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
        parent.sync()?;
        parent.enter(name)
    }

    fn sync(&self) -> Result<(), (usize, io::Error)> {
        let mut synced = HashSet::new();
        for (index, step) in self.steps.iter().enumerate() {
            if synced.insert(step.change.path.parent()) {
                step.folder.sync().map_err(|cause| (index, super::save::unconfirmed(&cause)))?;
            }
        }
        Ok(())
    }

    fn undo(mut self) -> DiskState {
        let unrestored = Vec::from_iter(self.steps.iter_mut().rev().filter_map(|step| step.undo().err()));
        for step in self.steps {
            step.finish();
        }
        for (parent, name) in self.new_folders.iter().rev() {
            // A folder that someone else has put a file in is left to them.
            let _ = parent.remove_folder(name);
        }
        if unrestored.is_empty() { DiskState::Unchanged } else { DiskState::Partial(unrestored) }
    }
}

/// Returns a random name. It is not made from the file's own, which may already be as long as a name can be.
fn temporary_name() -> OsString {
    format!(".toolrack-{}.tmp", unguessable()).into()
}
