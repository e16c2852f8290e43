//! Keeps a conversation or a job to one user at a time, by a lock that ends with its process.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::sqlite::io_error;
use crate::StoreError;
use crate::sys::ids::percent_encoded;
use crate::sys::save;

/// A locked file, which is removed when this is dropped. Files come and go only under the lock of their
/// folder, so that nobody locks one that has just lost its name.
pub(super) struct FileLock {
    folder: PathBuf,
    path: PathBuf,
    _file: File,
}

impl FileLock {
    /// Locks the file for `id` in `folder`, or gives `None` if someone else has it.
    pub(super) fn take(folder: PathBuf, id: &str) -> Result<Option<Self>, StoreError> {
        let path = folder.join(percent_encoded(id, percent_encoding::NON_ALPHANUMERIC));
        let take = || {
            sweep(&folder);
            try_lock(save::private_file().create(true).open(&path)?)
        };
        let taken = save::private_folder(&folder).and_then(|()| save::alone_in(&folder, take)?);
        Ok(taken.map_err(io_error(&folder))?.map(|file| Self { folder, path, _file: file }))
    }
}

/// Gives `file` back locked, or `None` if someone else has the lock.
pub(super) fn try_lock(file: File) -> io::Result<Option<File>> {
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Removes the files of processes that were killed.
fn sweep(folder: &Path) {
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if File::open(&path).is_ok_and(|file| file.try_lock().is_ok()) {
            fs::remove_file(path).ok();
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // If this fails, the next sweep removes the file.
        save::alone_in(&self.folder, || fs::remove_file(&self.path)).ok();
    }
}
