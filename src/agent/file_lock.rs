//! Keeps something to one user at a time, by a lock that ends with its process.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::StoreError;
use crate::agent::sqlite::refusal;
use crate::sys::ids::percent_encoded;
use crate::sys::save;

/// A locked file, which is removed when this is dropped. Files come and go only under the lock of their
/// folder, so that nobody locks one that has just lost its name.
pub(super) struct Hold {
    folder: PathBuf,
    path: PathBuf,
    _file: File,
}

impl Hold {
    /// `None` if someone else holds `id`.
    pub(super) fn take(folder: PathBuf, id: &str) -> Result<Option<Self>, StoreError> {
        let path = folder.join(percent_encoded(id, percent_encoding::NON_ALPHANUMERIC));
        let take = || -> io::Result<_> {
            sweep(&folder);
            let file = save::private_file().create(true).open(&path)?;
            match file.try_lock() {
                Ok(()) => Ok(Some(file)),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        let taken = save::private_folder(&folder).and_then(|()| save::alone_in(&folder, take)?);
        Ok(taken.map_err(refusal(&folder))?.map(|file| Self { folder, path, _file: file }))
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

impl Drop for Hold {
    fn drop(&mut self) {
        // If this fails, the next sweep removes it.
        save::alone_in(&self.folder, || fs::remove_file(&self.path)).ok();
    }
}
