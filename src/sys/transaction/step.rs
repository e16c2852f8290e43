//! One file's part in a transaction: its draft, its rename, and the way back.

use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use super::rewrite::Rewrite;
use super::{Change, LockedFile, conflict, temporary_name};
use crate::sys::folder::{Folder, Kind, Status};
use crate::sys::save::attributes;

pub(super) struct Step<'a> {
    pub(super) change: &'a Change<'a>,
    pub(super) folder: Folder,
    name: &'a OsStr,
    /// The temporary names that exist: of the new file, of the old one, and of a rewritten one's contents.
    draft: Option<OsString>,
    backup: Option<OsString>,
    rewritten_backup: Option<OsString>,
    pub(super) rewrite: Option<Rewrite<'a>>,
    written: Option<Metadata>,
    /// Whether `name` no longer stands for the file that it did.
    is_renamed: bool,
    /// The file that this step has put under `name`.
    placed: Option<Status>,
}

impl<'a> Step<'a> {
    pub(super) fn new(change: &'a Change, folder: Folder, name: &'a OsStr) -> Self {
        Self {
            change,
            folder,
            name,
            draft: None,
            backup: None,
            rewritten_backup: None,
            rewrite: None,
            written: None,
            is_renamed: false,
            placed: None,
        }
    }

    pub(super) fn write_draft(&mut self, contents: &'a [u8]) -> io::Result<()> {
        let draft = temporary_name();
        let mut file = self.folder.create(&draft, self.change.like.is_some())?;
        self.draft = Some(draft.clone());
        file.write_all(contents)?;
        if let Some(like) = self.change.like
            && attributes::copy(like.file()?, &file).is_err()
        {
            self.folder.remove(&draft)?;
            self.draft = None;
            return self.keep_the_file(like, contents);
        }
        file.sync_all()?;
        self.written = Some(file.metadata()?);
        Ok(())
    }

    /// Stages the change on the old file itself. If that moves, a second name for it stands in for the draft.
    fn keep_the_file(&mut self, like: &'a LockedFile, contents: &'a [u8]) -> io::Result<()> {
        self.rewrite = Some(Rewrite::prepare(like, contents)?);
        if like.path != self.change.path {
            let (source, name) = Folder::holding(&like.path)?;
            let draft = temporary_name();
            source.link(name, &self.folder, &draft).map_err(|cause| {
                let message = format!("it cannot keep its owner and attributes there: {cause}");
                io::Error::new(cause.kind(), message)
            })?;
            self.draft = Some(draft);
        }
        Ok(())
    }

    /// Fails unless the name stands for what the change was planned on.
    pub(super) fn check(&self) -> io::Result<()> {
        match (self.folder.status(self.name)?, &self.change.expected) {
            (None, None) => Ok(()),
            (Some(found), Some(expected)) if found.is_same(expected) => Ok(()),
            (Some(found), None) if matches!(found.kind(), Kind::Folder) => {
                Err(ErrorKind::AlreadyExists.into())
            }
            _ => Err(conflict()),
        }
    }

    pub(super) fn rename(&mut self, is_last: bool) -> io::Result<()> {
        let _alone = self.folder.lock_briefly();
        self.check()?;
        if self.rewrite.is_some() && self.draft.is_none() {
            return Ok(());
        }
        let exists = self.change.expected.is_some();
        // Nothing can fail after the last rename, so that one needs no way back.
        if exists && !(is_last && self.draft.is_some()) {
            let backup = temporary_name();
            // A hard link leaves the file in place for readers, but not every file system has hard links.
            if self.draft.is_none() || self.folder.link(self.name, &self.folder, &backup).is_err() {
                self.folder.rename(self.name, &backup)?;
                self.is_renamed = true;
            }
            self.backup = Some(backup);
        }
        if let Some(draft) = &self.draft {
            let status = self.folder.status(draft)?;
            let renamed = match exists {
                true => self.folder.rename(draft, self.name),
                false => self.folder.move_to_new(draft, &self.folder, self.name),
            };
            renamed
                .map_err(|cause| if cause.kind() == ErrorKind::AlreadyExists { conflict() } else { cause })?;
            self.draft = None;
            self.is_renamed = true;
            self.placed = status;
        }
        Ok(())
    }

    pub(super) fn rewrite(&mut self) -> io::Result<()> {
        if let Some(rewrite) = &mut self.rewrite {
            self.written = Some(rewrite.apply(&self.folder, &mut self.rewritten_backup)?);
        }
        Ok(())
    }

    /// A backup that cannot be put back is left on disk, and named in the error.
    pub(super) fn undo(&mut self) -> Result<(), (PathBuf, Option<PathBuf>)> {
        let path = self.change.path;
        let unrestored =
            |backup: Option<OsString>| (path.to_owned(), backup.map(|name| path.with_file_name(name)));
        if self.rewrite.as_ref().is_some_and(|rewrite| rewrite.undo().is_err()) {
            return Err(unrestored(self.rewritten_backup.take()));
        }
        if !self.is_renamed {
            return Ok(());
        }
        let backup = self.backup.take();
        self.put_back(backup.as_deref()).map_err(|_| unrestored(backup))
    }

    /// Restores the old file. An edit that someone else has made since the rename stays, and makes this fail.
    fn put_back(&self, backup: Option<&OsStr>) -> io::Result<()> {
        let _alone = self.folder.lock_briefly();
        let is_untouched = match (self.folder.status(self.name)?, &self.placed) {
            (Some(found), Some(placed)) if self.rewrite.is_some() => found.is_same_file(placed),
            (Some(found), Some(placed)) => found.is_same(placed),
            (found, placed) => found.is_none() && placed.is_none(),
        };
        match backup {
            _ if !is_untouched => Err(conflict()),
            Some(backup) => self.folder.rename(backup, self.name),
            None => self.folder.remove(self.name),
        }
    }

    pub(super) fn finish(self) -> Option<Metadata> {
        for name in [&self.draft, &self.backup, &self.rewritten_backup].into_iter().flatten() {
            let _ = self.folder.remove(name);
        }
        self.written
    }
}
