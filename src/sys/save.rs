//! Writes files so that a crash, or another process, never leaves half of one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

/// Makes a folder, and those above it, for the user alone.
pub(crate) fn private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Options to open a file with, which make a new one for the user alone.
pub(crate) fn private_file() -> fs::OpenOptions {
    let mut options = File::options();
    options.write(true).mode(0o600);
    options
}

/// Keeps other writers of `path` waiting until the result is dropped.
pub(crate) fn lock(path: &Path) -> io::Result<File> {
    let lock = File::create(path.with_added_extension("lock"))?;
    lock.lock()?;
    Ok(lock)
}

/// Gives `path` these contents in one step. A link is followed, and the file's mode is kept.
pub(crate) fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let draft = path.with_added_extension(format!("{}.tmp", std::process::id()));
    let mut file = File::create_new(&draft)?;
    let written = (|| {
        if let Ok(old) = path.metadata() {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(contents)?;
        file.sync_all()?;
        fs::rename(&draft, &path)
    })();
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// Does `work` while others who call this for `folder` wait. It takes no file to do so.
#[cfg(any(feature = "agent", feature = "skills"))]
pub(crate) fn alone_in<T>(folder: &Path, work: impl FnOnce() -> T) -> io::Result<T> {
    let lock = File::open(folder)?;
    lock.lock()?;
    let result = work();
    // Closing would not do while a child that another thread has just forked shares the handle.
    lock.unlock().map(|()| result)
}
