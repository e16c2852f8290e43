//! Changes a file in place, which is the only way to keep an owner or an attribute that the process may
//! not give to a new file.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;

use super::{LockedFile, conflict, temporary_name};
use crate::sys::folder::{Folder, Status};

pub(super) struct Rewrite<'a> {
    locked: &'a LockedFile,
    file: File,
    old: Vec<u8>,
    new: &'a [u8],
    has_begun: bool,
}

impl<'a> Rewrite<'a> {
    pub(super) fn prepare(locked: &'a LockedFile, new: &'a [u8]) -> io::Result<Self> {
        if locked.status.has_other_names() {
            return Err(io::Error::other(
                "a new file cannot be given its owner or attributes, and writing in place would change its \
                 other hard links too",
            ));
        }
        if locked.is_contested {
            return Err(conflict());
        }
        let (folder, name) = Folder::holding(&locked.path)?;
        let mut rewrite =
            Self { locked, file: folder.open_to_write(name)?, old: Vec::new(), new, has_begun: false };
        rewrite.check()?;
        rewrite.file.read_to_end(&mut rewrite.old)?;
        Ok(rewrite)
    }

    fn check(&self) -> io::Result<()> {
        if Status::of(&self.file)?.is_same(&self.locked.status) { Ok(()) } else { Err(conflict()) }
    }

    /// Writes the new contents, once the old are on disk under the name that `backup` is given in `folder`.
    pub(super) fn apply(&mut self, folder: &Folder, backup: &mut Option<OsString>) -> io::Result<Metadata> {
        if self.old != self.new {
            let name = temporary_name();
            let mut copy = folder.create(&name, true)?;
            *backup = Some(name);
            copy.write_all(&self.old)?;
            copy.sync_all()?;
            folder.sync()?;
            self.check()?;
            self.has_begun = true;
            self.write(self.new)?;
        }
        self.file.metadata()
    }

    pub(super) fn undo(&self) -> io::Result<()> {
        if self.has_begun { self.write(&self.old) } else { Ok(()) }
    }

    fn write(&self, contents: &[u8]) -> io::Result<()> {
        self.file.write_all_at(contents, 0)?;
        self.file.set_len(contents.len() as u64)?;
        self.file.sync_all()
    }
}
