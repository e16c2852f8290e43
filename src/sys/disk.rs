//! How much of a disk is used, and how much is free.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub(crate) const MIB: u64 = 1 << 20;

/// What the smallest file or folder is taken to cost, so that a great many of them count too.
const LEAST_ENTRY: u64 = 4096;

/// The bytes that `path` takes on its disk, with all that is in it. No link is followed.
pub(crate) fn space_taken(path: &Path) -> u64 {
    let mut total = 0;
    let mut pending = vec![path.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        total += (found.blocks() * 512).max(LEAST_ENTRY);
        if found.is_dir() {
            pending.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
    total
}

/// The size of a disk, and what any user may still take of it, in bytes.
#[cfg(feature = "terminal")]
pub(crate) struct Space {
    pub(crate) total: u64,
    pub(crate) free: u64,
}

#[cfg(feature = "terminal")]
impl Space {
    /// Looks at the disk that holds `path`.
    pub(crate) fn at(path: &Path) -> Option<Self> {
        let disk = rustix::fs::statvfs(path).ok()?;
        let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
        Some(Self { total: bytes(disk.f_blocks), free: bytes(disk.f_bavail) })
    }
}

/// Removes the folder `path`, even if it holds read-only folders, as Go's cache of modules does.
#[cfg(feature = "terminal")]
pub(crate) fn remove_tree(path: &Path) -> std::io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    let mut pending = vec![path.to_owned()];
    while let Some(folder) = pending.pop() {
        // A folder that is someone else's makes the removal fail, which gives the cause.
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o700)).ok();
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        pending.extend(folders.map(|entry| entry.path()));
    }
    fs::remove_dir_all(path)
}
