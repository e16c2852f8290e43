//! Tells one state of a file from the next.

use std::fs::Metadata;
use std::path::Path;
use std::time::SystemTime;

use crate::sys::stamp::Identity;

/// A file with its size and time of writing. Unlike a [`Stamp`](crate::sys::stamp::Stamp), this is the same
/// after a rename or a `chmod`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct FileState {
    pub(super) identity: Identity,
    size: u64,
    pub(super) modified: Option<SystemTime>,
}

impl FileState {
    pub(super) fn of(file: &Metadata) -> Self {
        Self { identity: Identity::of_metadata(file), size: file.len(), modified: file.modified().ok() }
    }

    /// The version of the regular file at `path`, if there is one.
    pub(super) fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().filter(Metadata::is_file).map(|file| Self::of(&file))
    }
}
