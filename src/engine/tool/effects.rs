//! What a call touches, which decides what it may run beside.

use std::path::PathBuf;

/// What one call reads and writes. A tool's `effects` function returns it.
///
/// ```
/// use toolrack::Effects;
///
/// let copy = Effects::none().reads("notes.md").writes("backup/notes.md");
/// assert_ne!(copy, Effects::unknown());
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Effects {
    pub(in crate::engine) alone: bool,
    pub(in crate::engine) reads: Vec<PathBuf>,
    pub(in crate::engine) writes: Vec<PathBuf>,
}

impl Effects {
    /// The call may do anything, so nothing runs beside it.
    pub fn unknown() -> Self {
        Self { alone: true, ..Self::none() }
    }

    /// The call touches nothing that another call could, but for the paths added to this.
    pub fn none() -> Self {
        Self { alone: false, reads: Vec::new(), writes: Vec::new() }
    }

    /// The call reads `path`, or anything below it.
    #[must_use]
    pub fn reads(mut self, path: impl Into<PathBuf>) -> Self {
        self.reads.push(path.into());
        self
    }

    /// The call changes `path`, or anything below it.
    #[must_use]
    pub fn writes(mut self, path: impl Into<PathBuf>) -> Self {
        self.writes.push(path.into());
        self
    }
}
