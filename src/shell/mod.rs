//! Decides which shell commands need approval.

use std::path::Path;

use crate::sys::workspace::Workspace;
use crate::tool::{Commands, Verdict};

/// The most bytes in a command. Linux takes no longer argument than 128 KiB.
pub(crate) const MAX_BYTES: usize = 120_000;

/// Whether bash may run `command` in `folder`.
pub(crate) fn judge(_command: &str, _folder: &Path, _workspace: &Workspace, _rules: &Commands) -> Verdict {
    Verdict::ask("every command needs approval")
}

/// What `code` means, if it is how the last program in `command` answers a question, and no failure.
pub(crate) fn exit_meaning(_command: &str, _code: i32) -> Option<&'static str> {
    None
}
