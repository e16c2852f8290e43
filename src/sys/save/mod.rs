//! Writes files so that a crash, or another process, never leaves half of one.
//!
//! On macOS the standard library's `sync_all` and `sync_data` ask for `F_FULLFSYNC`, so they reach the medium
//! there too.

pub(super) mod attributes;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// Makes a folder, and those above it, for the user alone. What is then synced in it survives a power cut.
pub(crate) fn private_folder(path: &Path) -> io::Result<()> {
    let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
    let missing = Vec::from_iter(path.ancestors().take_while(is_missing));
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    missing.into_iter().try_for_each(sync_name)
}

/// Makes one folder for the user alone, and fails if anything has its name, as it may in a shared folder.
#[cfg(feature = "files")]
pub(crate) fn new_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().mode(0o700).create(path)?;
    sync_name(path)
}

/// Gets the names in `folder` onto the disk. Syncing a file does not do that for a new or changed name.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    sync_opened(File::open(Path::new(".").join(folder)))
}

/// Like [`sync_folder`], for the folder that holds `path`.
pub(crate) fn sync_name(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), sync_folder)
}

pub(super) fn sync_opened(folder: io::Result<File>) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match folder.and_then(|folder| folder.sync_all()) {
        // These three errors come from a folder that can never be synced.
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => Ok(()),
        synced => synced,
    }
}

/// The error for a change that is made, but whose sync has failed with `cause`.
pub(super) fn unconfirmed(cause: &io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("it is written, but may not survive a power cut: {cause}"))
}

/// Options to open a file with, which make a new one for the user alone.
pub(crate) fn private_file() -> fs::OpenOptions {
    let mut options = File::options();
    options.write(true).mode(0o600);
    options
}

fn lock_file(path: &Path) -> io::Result<File> {
    private_file().create(true).truncate(false).open(path.with_added_extension("lock"))
}

/// Keeps other writers of `path` waiting until the result is dropped.
pub(crate) fn lock(path: &Path) -> io::Result<File> {
    let lock = lock_file(path)?;
    lock.lock()?;
    Ok(lock)
}

/// Like [`lock`], but returns `None` if another writer still has the lock when `gives_up` returns true.
#[cfg(feature = "memory")]
pub(crate) fn lock_unless(path: &Path, gives_up: impl Fn() -> bool) -> io::Result<Option<File>> {
    let lock = lock_file(path)?;
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(Some(lock)),
            Err(fs::TryLockError::Error(error)) => return Err(error),
            Err(fs::TryLockError::WouldBlock) if gives_up() => return Ok(None),
            Err(fs::TryLockError::WouldBlock) => std::thread::sleep(std::time::Duration::from_millis(2)),
        }
    }
}

/// Gives `path` these contents in one step. A link is followed, and the file's attributes are kept.
pub(crate) fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    Draft::write(path, contents, File::options().write(true))?.commit()
}

/// Whether a write has to be on the disk before its caller goes on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Durability {
    /// The write survives a power cut, as whatever guards against doing something twice must.
    Synced,
    /// The write survives the end of the process, and reaches the disk when the system gets to it.
    Buffered,
}

/// Adds `record` to a private file. If only a part fits, that is taken back, or it would spoil the next.
pub(crate) fn append(path: &Path, record: &[u8], durability: Durability) -> io::Result<()> {
    let mut file = private_file().create(true).append(true).open(path)?;
    // Only the lock says that no other writer's record would be cut off too.
    let end = file.lock().and_then(|()| file.metadata()).map(|found| found.len());
    let written = file.write_all(record);
    if let (Err(_), Ok(end)) = (&written, &end) {
        // A pipe or a device cannot be cut.
        file.set_len(*end).ok();
    }
    // The first writer syncs the name whatever its record is, since later ones cannot tell that it is new.
    let is_new = end.is_ok_and(|end| end == 0) && file.metadata()?.is_file();
    let named = if is_new { sync_name(&super::path::real_path(&std::path::absolute(path)?)) } else { Ok(()) };
    file.unlock().ok();
    written.and(named)?;
    if durability == Durability::Synced && file.metadata()?.is_file() {
        file.sync_data()?;
    }
    Ok(())
}

/// A file's next contents, on the disk beside it. Dropping it leaves the file as it was.
///
/// A file has one name for its draft, and the writer holds a lock on the draft. So writers take
/// turns, and a draft that nobody holds is a dead process's, which the next writer clears away.
pub(crate) struct Draft {
    file: File,
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    /// Writes a draft for `target`. `options` give the mode of a file that is new.
    pub(crate) fn write(target: &Path, contents: &[u8], options: &mut fs::OpenOptions) -> io::Result<Self> {
        let (target, _) = super::path::follow(&std::path::absolute(target)?);
        let path = target.with_added_extension("toolrack-draft");
        let old = target.is_file().then(|| File::open(&target)).transpose()?;
        if old.is_some() {
            options.mode(0o600);
        }
        let mut draft = Self { file: claim(&path, options.create_new(true))?, path, target };
        draft.file.write_all(contents)?;
        if let Some(old) = old {
            // Only root may give a file away. These files are toolrack's own, so one that it cannot give
            // back to its owner is still better replaced in one step than rewritten in place.
            attributes::copy(&old, &draft.file).ok();
        }
        draft.file.sync_all()?;
        Ok(draft)
    }

    /// Puts the draft in the file's place, to stay there through a power cut.
    pub(crate) fn commit(self) -> io::Result<()> {
        fs::rename(&self.path, &self.target)?;
        sync_name(&self.target).map_err(|cause| unconfirmed(&cause))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if is_at(&self.file, &self.path) {
            fs::remove_file(&self.path).ok();
        }
        // Closing would not do while a child that another thread has just forked shares the handle.
        self.file.unlock().ok();
    }
}

/// Makes the file `path` and locks it, once any other writer of that file has finished or died.
fn claim(path: &Path, options: &fs::OpenOptions) -> io::Result<File> {
    loop {
        let (opened, is_own) = match options.open(path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            Err(_) if path.symlink_metadata().is_ok_and(|found| !found.is_file()) => {
                return Err(io::Error::other(format!("{} is in the way: remove it", path.display())));
            }
            Err(_) => (File::open(path), false),
            made => (made, true),
        };
        let file = match opened {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            file => file?,
        };
        match file.lock() {
            // A disk without locks can still be written to, by one writer at a time.
            Err(error) if error.kind() != io::ErrorKind::Unsupported => return Err(error),
            _ if !is_at(&file, path) => {}
            _ if is_own => return Ok(file),
            _ => fs::remove_file(path)?,
        }
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    let identity = |found: io::Result<fs::Metadata>| found.ok().map(|found| (found.dev(), found.ino()));
    identity(file.metadata()).is_some_and(|own| Some(own) == identity(path.symlink_metadata()))
}

/// Does `work` while other callers for `folder` wait. The lock is on the folder itself, so no file is made.
#[cfg(any(feature = "agent", feature = "skills"))]
pub(crate) fn alone_in<T>(folder: &Path, work: impl FnOnce() -> T) -> io::Result<T> {
    let lock = File::open(folder)?;
    lock.lock()?;
    let result = work();
    // Closing would not do while a child that another thread has just forked shares the handle.
    lock.unlock().map(|()| result)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_that_share_a_process_id_take_turns_and_clear_a_dead_ones_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("notes");
        fs::write(folder.path().join("notes.toolrack-draft"), "half").unwrap();
        std::thread::scope(|threads| {
            for byte in 0..4 {
                threads.spawn(move || {
                    for _ in 0..10 {
                        replace(path, &[byte; 5000]).unwrap();
                        let read = fs::read(path).unwrap();
                        assert_eq!(read, [read[0]; 5000]);
                    }
                });
            }
        });
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
