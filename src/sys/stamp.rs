//! Tells that a file has changed, without reading it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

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
        Some(Self {
            file: (file.dev(), file.ino()),
            size: file.size(),
            changed: (file.ctime(), file.ctime_nsec()),
        })
    }

    /// Whether a later change is sure to give another stamp. One within the same tick of the disk's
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    file: (u64, u64),
    /// A disk gives the number of a removed file to the next one.
    created: Option<SystemTime>,
}

impl Identity {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self { file: (file.dev(), file.ino()), created: file.created().ok() })
    }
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
