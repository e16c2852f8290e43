//! Keeps other editors off a file from the moment it is read until it has been replaced.
//!
//! The lock is on the file itself, so it leaves nothing in the project, ends with its process, and is the
//! same for every user and data folder. An editor that gets the lock of a file which has been replaced
//! meanwhile starts over with the new one.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::sys::folder::{Folder, Kind, Status, Unlocking};

/// A lock that is held for this long, on a file that nobody replaces, is taken for another program's.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_micros(300);

/// What a link-free path named at the moment when its lock was taken.
pub(crate) struct LockedFile {
    pub(crate) path: PathBuf,
    pub(crate) status: Status,
    /// Only a regular file is opened. Keeping it open also keeps a newer file from getting its number.
    file: Option<Unlocking>,
    /// Another program keeps the lock, so only the check before the rename guards the edit.
    pub(super) is_contested: bool,
}

/// What each path names, or `None` where it names nothing.
pub(crate) type LockedFiles = BTreeMap<PathBuf, io::Result<Option<Rc<LockedFile>>>>;

/// Locks all of `paths`. Every editor takes them in the same order, so no two wait for each other.
pub(crate) fn lock_all<'a>(paths: impl IntoIterator<Item = &'a Path>) -> LockedFiles {
    let mut locked_files = LockedFiles::new();
    for path in BTreeSet::from_iter(paths) {
        let is_locked_already = |status: &Status| {
            locked_files.values().flatten().flatten().any(|locked| locked.status.is_same_file(status))
        };
        let locked = LockedFile::take(path, is_locked_already);
        locked_files.insert(path.to_owned(), locked.map(|locked| locked.map(Rc::new)));
    }
    locked_files
}

impl LockedFile {
    /// Locks one path. `is_locked_already` tells whether the caller has the lock under another of the file's
    /// names.
    pub(crate) fn take(path: &Path, is_locked_already: impl Fn(&Status) -> bool) -> io::Result<Option<Self>> {
        let (folder, name) = match Folder::holding(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            found => found?,
        };
        loop {
            let Some(status) = folder.status(name)? else { return Ok(None) };
            let mut locked = Self { path: path.to_owned(), status, file: None, is_contested: false };
            if !matches!(status.kind(), Kind::File) {
                return Ok(Some(locked));
            }
            let file = match folder.open(name) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                opened => &mut locked.file.insert(Unlocking(opened?)).0,
            };
            if !is_locked_already(&status) {
                locked.is_contested = !wait_for_lock(file, &folder, name)?;
            }
            locked.status = Status::of(file)?;
            if matches!(locked.status.kind(), Kind::File) && is_at(&locked.status, &folder, name)? {
                return Ok(Some(locked));
            }
        }
    }

    /// The open file, if this is a regular one.
    pub(crate) fn file(&self) -> io::Result<&File> {
        Ok(&self.file.as_ref().ok_or(ErrorKind::InvalidInput)?.0)
    }
}

/// Gives false if someone else keeps the lock, or if the file has lost its name during the wait.
fn wait_for_lock(file: &mut File, folder: &Folder, name: &OsStr) -> io::Result<bool> {
    let deadline = Instant::now() + LOCK_TIMEOUT;
    let mut is_reopened = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::WouldBlock) => {
                if Instant::now() > deadline || !is_at(&Status::of(file)?, folder, name)? {
                    return Ok(false);
                }
                std::thread::sleep(PAUSE);
            }
            // NFS locks only a file that is open for writing. A disk with no locks at all is still edited.
            Err(TryLockError::Error(_)) => match folder.open_to_write(name) {
                Ok(writable) if !is_reopened => {
                    *file = writable;
                    is_reopened = true;
                }
                _ => return Ok(true),
            },
        }
    }
}

fn is_at(status: &Status, folder: &Folder, name: &OsStr) -> io::Result<bool> {
    Ok(folder.status(name)?.is_some_and(|found| found.is_same_file(status)))
}
