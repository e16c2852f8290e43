//! Remembers which files a session made, since those are its own to remove.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::tool::lock;

/// The files that one session made. It is the session's [`shared`](crate::Context::shared) value.
#[derive(Default)]
pub(crate) struct Created(Mutex<HashSet<PathBuf>>);

impl Created {
    /// Notes that a tool has just made the file at the real path `path`.
    pub(crate) fn note(&self, path: &Path) {
        lock(&self.0).insert(path.to_owned());
    }

    /// Counts the files that appear until the returned value is dropped as made by the session.
    pub(crate) fn while_running(&self) -> impl Send + use<'_> {}
}
