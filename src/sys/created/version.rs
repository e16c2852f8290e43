//! Tells one file from another, and one state of a file from the next.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// The kernel stamps files by a clock that lags behind the one that a program reads.
const CLOCK_LAG: Duration = Duration::from_millis(20);

/// A file under any name. The birth time tells it from a later file that is given the same inode.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    pub(super) inode: u64,
    device: u64,
    /// Some filesystems keep none.
    birth: Option<SystemTime>,
}

impl Identity {
    pub(super) fn was_born_before(self, time: SystemTime) -> bool {
        self.birth.is_some_and(|birth| birth + CLOCK_LAG < time)
    }

    pub(super) fn was_born_within(self, start: SystemTime, end: SystemTime) -> bool {
        !self.was_born_before(start) && self.birth.is_some_and(|birth| birth <= end)
    }
}

/// A file with what it holds. Unlike a [`Stamp`](crate::sys::stamp::Stamp), it outlasts a rename and a `chmod`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Version {
    pub(super) identity: Identity,
    size: u64,
    pub(super) modified: Option<SystemTime>,
}

impl Version {
    pub(super) fn of(file: &Metadata) -> Self {
        Self {
            identity: Identity { inode: file.ino(), device: file.dev(), birth: file.created().ok() },
            size: file.len(),
            modified: file.modified().ok(),
        }
    }

    /// The version of the regular file at `path`, if there is one.
    pub(super) fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().filter(Metadata::is_file).map(|file| Self::of(&file))
    }
}
