//! The limit on open descriptors, which the command line raises for itself and not for its children.
//!
//! The usual soft limit of 1,024 protects programs that use `select`, which cannot watch a higher number. So
//! a child gets the limit that this process was started with.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::process::Command;

/// The limit that this process was started with, if it has been raised since.
static INHERITED: OnceLock<Rlimit> = OnceLock::new();

/// Raises the soft limit as far as the system allows. It has to be called before any child is started.
#[cfg(all(feature = "cli", any(feature = "agent-cli", feature = "serve")))]
pub(crate) fn raise_limit() {
    /// macOS refuses more than `OPEN_MAX`, whatever the hard limit is.
    const MOST: u64 = if cfg!(target_os = "macos") { 10_240 } else { 1 << 20 };

    let inherited = getrlimit(Resource::Nofile);
    let wanted = inherited.maximum.map_or(MOST, |hard| hard.min(MOST));
    let is_lower = inherited.current.is_some_and(|soft| soft < wanted);
    if is_lower && setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..inherited }).is_ok() {
        INHERITED.get_or_init(|| inherited);
    }
}

/// Gives the calling child the inherited limit. It only makes system calls.
pub(super) fn restore_limit() -> std::io::Result<()> {
    let Some(inherited) = INHERITED.get() else { return Ok(()) };
    // An operator may have changed the hard limit of the running process.
    let maximum = getrlimit(Resource::Nofile).maximum;
    let current = inherited.current.map(|soft| soft.min(maximum.unwrap_or(soft)));
    Ok(setrlimit(Resource::Nofile, Rlimit { current, maximum })?)
}

/// Has `command` start with the inherited limit. That costs a `fork`, so it is done only if it is needed.
#[expect(unsafe_code, reason = "only code between fork and exec can limit a child and not its parent")]
pub(super) fn restore_limit_for(command: &mut Command) {
    if INHERITED.get().is_some() {
        // SAFETY: the function only makes system calls. It neither allocates nor takes a lock.
        unsafe { command.pre_exec(restore_limit) };
    }
}
