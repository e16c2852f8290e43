//! Changes several files, all or none.
//!
//! Every new content is first written and synced beside its file. Only renames are left then, and each
//! keeps what it replaces until the last has succeeded.

use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::folder::{Folder, Status};
use crate::tool::ids::unguessable;

pub(crate) struct Change<'a> {
    /// Absolute, and free of links but for one that is itself replaced or removed.
    pub(crate) path: &'a Path,
    /// What the change was planned on. If something else is there by now, the transaction fails.
    pub(crate) expected: Option<Status>,
    /// `None` removes the file.
    pub(crate) contents: Option<&'a [u8]>,
    /// The file whose mode and owner the new one takes.
    pub(crate) like: Option<Status>,
}

pub(crate) struct Failure {
    /// Which change failed.
    pub(crate) index: usize,
    pub(crate) cause: io::Error,
    /// The files that stay changed, each with where its old contents are, if it had any.
    pub(crate) unrestored: Vec<(PathBuf, Option<PathBuf>)>,
}

/// Makes the changes, and gives for each the metadata of the file that it wrote.
pub(crate) fn commit(changes: &[Change]) -> Result<Vec<Option<Metadata>>, Failure> {
    let mut transaction = Transaction::default();
    let outcome = transaction.run(changes).map_err(|(index, cause)| {
        let unrestored = transaction.steps.iter_mut().rev().filter_map(|step| step.undo().err()).collect();
        Failure { index, cause, unrestored }
    });
    let written = transaction.steps.into_iter().map(Step::finish).collect();
    if outcome.is_err() {
        for (parent, name) in transaction.new_folders.iter().rev() {
            // One that someone else has put a file in is theirs now.
            let _ = parent.remove_folder(name);
        }
    }
    outcome.map(|()| written)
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
        for (index, step) in self.steps.iter_mut().enumerate() {
            step.apply(index + 1 == changes.len()).map_err(|cause| (index, cause))?;
        }
        Ok(())
    }

    fn stage(&mut self, change: &'a Change) -> io::Result<()> {
        let (folder, name) = Folder::walk(change.path, |parent, name| self.enter_or_create(parent, name))?;
        let mut step =
            Step { change, folder, name, draft: None, backup: None, written: None, applied: false };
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
        parent.enter(name)
    }
}

struct Step<'a> {
    change: &'a Change<'a>,
    folder: Folder,
    name: &'a OsStr,
    /// The temporary names that exist, of the new contents and of the old.
    draft: Option<OsString>,
    backup: Option<OsString>,
    written: Option<Metadata>,
    /// Whether `name` no longer holds what it did.
    applied: bool,
}

impl Step<'_> {
    fn write_draft(&mut self, contents: &[u8]) -> io::Result<()> {
        let draft = temporary_name();
        let mut file = self.folder.create(&draft, self.change.like.is_some())?;
        self.draft = Some(draft);
        file.write_all(contents)?;
        if let Some(like) = &self.change.like {
            like.apply_to(&file)?;
        }
        file.sync_all()?;
        self.written = Some(file.metadata()?);
        Ok(())
    }

    fn apply(&mut self, is_last: bool) -> io::Result<()> {
        let exists = match (self.folder.status(self.name)?, &self.change.expected) {
            (None, None) => false,
            (Some(found), Some(expected)) if found.is_same(expected) => true,
            (Some(_), None) => return Err(ErrorKind::AlreadyExists.into()),
            _ => return Err(io::Error::other("something else changed it during this call")),
        };
        // Nothing can fail after the last rename, so that one needs no way back.
        if exists && !(is_last && self.draft.is_some()) {
            let backup = temporary_name();
            // A second name leaves the file in place for readers. Not every file system has those.
            if self.draft.is_none() || self.folder.link(self.name, &backup).is_err() {
                self.folder.rename(self.name, &backup)?;
                self.applied = true;
            }
            self.backup = Some(backup);
        }
        if let Some(draft) = &self.draft {
            let rename = if exists { Folder::rename } else { Folder::rename_to_new };
            rename(&self.folder, draft, self.name)?;
            (self.draft, self.applied) = (None, true);
        }
        Ok(())
    }

    /// A backup that cannot be put back is left on disk, and named in the error.
    fn undo(&mut self) -> Result<(), (PathBuf, Option<PathBuf>)> {
        if !self.applied {
            return Ok(());
        }
        let (path, backup) = (self.change.path, self.backup.take());
        match &backup {
            Some(backup) => self.folder.rename(backup, self.name),
            None => self.folder.remove(self.name),
        }
        .map_err(|_| (path.to_owned(), backup.map(|name| path.with_file_name(name))))
    }

    fn finish(self) -> Option<Metadata> {
        for name in self.draft.iter().chain(&self.backup) {
            let _ = self.folder.remove(name);
        }
        self.written
    }
}

/// Not made from the file's own name, which may already be as long as a name can be.
fn temporary_name() -> OsString {
    format!(".toolrack-{}.tmp", unguessable()).into()
}
