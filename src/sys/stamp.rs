//! Tells files apart, and tells that a file has changed, without reading it.
#![cfg_attr(not(feature = "terminal"), allow(dead_code, reason = "commands use more of this than the rest"))]

use std::fs::{DirEntry, Metadata};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// The kernel stamps files by a clock that lags behind the one that a program reads.
const CLOCK_LAG: Duration = Duration::from_millis(20);

/// A tool that renames a file into its place does so sooner than this after writing it.
const RENAME_DELAY: Duration = Duration::from_millis(50);

/// What the system knows of the file that a path leads to, through any links. A save in place, a
/// save by rename and a swapped link all change it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    file: (u64, u64),
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        let changed = (file.ctime(), file.ctime_nsec());
        Some(Self { file: (file.dev(), file.ino()), size: file.size(), changed })
    }

    /// Whether a later change is sure to give another stamp. A change within the same tick of the disk's
    /// clock may not.
    pub(crate) fn is_settled(&self) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let tick = Duration::from_millis(if nanoseconds == 0 { 2000 } else { 20 });
        let changed =
            Duration::from_secs(seconds.unsigned_abs()) + Duration::from_nanos(nanoseconds.unsigned_abs());
        SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now.abs_diff(changed) > tick)
    }
}

/// Which file a path leads to. A save in place keeps it, and a save by rename does not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Identity {
    file: (u64, u64),
    /// The time of birth tells this file from a later one that is given the same inode. Some file systems
    /// keep none.
    created: Option<SystemTime>,
}

impl Identity {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().map(|file| Self::of_metadata(&file))
    }

    pub(crate) fn of_metadata(file: &Metadata) -> Self {
        Self { file: (file.dev(), file.ino()), created: file.created().ok() }
    }

    pub(crate) fn inode(self) -> u64 {
        self.file.1
    }

    pub(crate) fn was_born_before(self, time: SystemTime) -> bool {
        self.created.is_some_and(|birth| birth + CLOCK_LAG < time)
    }

    pub(crate) fn was_born_within(self, start: SystemTime, end: SystemTime) -> bool {
        !self.was_born_before(start) && self.created.is_some_and(|birth| birth <= end)
    }
}

/// Returns the inode number of `entry` without a system call.
pub(crate) fn inode_of(entry: &DirEntry) -> u64 {
    entry.ino()
}

/// Whether the times of `file` show that it was written elsewhere, and later moved into `folder`.
pub(crate) fn looks_moved_in(file: &Metadata, folder: &Metadata) -> bool {
    let by_times = || {
        let changed = SystemTime::UNIX_EPOCH
            + Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
        let born = file.created().ok()?;
        let written = file.modified().ok()?.max(born);
        // A rename sets the folder's time too, which a `chmod` or a `chown` does not.
        let was_renamed =
            written + RENAME_DELAY < changed && changed <= folder.modified().ok()? + RENAME_DELAY / 10;
        Some(was_renamed || born < folder.created().ok()?)
    };
    file.is_file() && file.nlink() == 1 && by_times() == Some(true)
}

/// Whether anyone may run the file.
pub(crate) fn is_executable(file: &Metadata) -> bool {
    file.mode() & 0o111 != 0
}

/// Whether a regular file has a hard link.
pub(crate) fn has_other_names(file: &Metadata) -> bool {
    file.is_file() && file.nlink() > 1
}

/// Whether a file that is open has lost its last name.
pub(crate) fn is_unlinked(file: &Metadata) -> bool {
    file.nlink() == 0
}
