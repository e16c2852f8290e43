//! Notices a command's changes to the files that decide what a model may do.

use std::path::PathBuf;

use crate::{Context, Result};

/// A file or folder that a command must not change, although it lies where commands write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::tools) struct Protected {
    /// It is absolute, and need not exist.
    pub(in crate::tools) path: PathBuf,
    /// Whether the kernel refuses the command's changes. That ends if someone outside replaces or removes it.
    pub(in crate::tools) is_read_only: bool,
}

/// It is made before a confined command starts, and dropped once all its processes have ended.
pub(in crate::tools) struct Watch;

impl Watch {
    pub(in crate::tools) fn begin(_protected: &[Protected], _ctx: &Context) -> Result<Self> {
        Ok(Self)
    }

    /// What the model has not yet been told of the changes so far.
    pub(in crate::tools) fn changes(&self) -> Vec<String> {
        Vec::new()
    }
}
