//! Measures what the processes of running commands use.
//!
//! The kernel's own limits do not serve: many ordinary programs reserve far more addresses than they use, the
//! limit on processes counts all of a user's and spares root, and control groups are seldom delegated.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod system;

use std::sync::{Arc, Weak};

use rustix::process::Pid;

pub(crate) use self::system::measure;
use super::Group;
use super::mark::Mark;
use crate::sys::resource::SessionResource;

/// The processes of one command. Holding this does not keep them alive.
#[derive(Clone)]
pub(crate) struct Members {
    leader: Option<Pid>,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has marks"))]
    mark: Option<Mark>,
    group: Weak<Group>,
}

impl Members {
    pub(super) fn new(leader: u32, mark: Option<Mark>, group: &Arc<Group>) -> Self {
        Self { leader: Pid::from_raw(leader.cast_signed()), mark, group: Arc::downgrade(group) }
    }

    pub(crate) fn kill(&self) {
        if let Some(group) = self.group.upgrade() {
            group.end();
        }
    }
}

/// What the processes of one command use, at one moment.
#[derive(Clone, Default)]
pub(crate) struct Usage {
    /// The bytes of memory that no file backs, swapped ones too.
    pub(crate) memory: u64,
    /// The processes, each counted once for each of its threads.
    pub(crate) tasks: u64,
    /// A number that changes when they read or write. It is `None` if the system does not tell.
    pub(crate) traffic: Option<u64>,
}

/// How a page that several processes share is counted, as after a `fork`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SharedPages {
    /// This is quick, and never gives too little.
    ForEach,
    /// This is exact, and takes time for each page.
    Once,
}

/// The bytes of memory that the machine has, or that the container is allowed if that is less.
#[expect(unsafe_code, reason = "no safe interface gives the size of memory on every system")]
pub(crate) fn total_memory() -> u64 {
    // SAFETY: the call takes and gives only numbers.
    let figure = |name| u64::try_from(unsafe { libc::sysconf(name) }).unwrap_or(u64::MAX);
    let machine = figure(libc::_SC_PHYS_PAGES).saturating_mul(figure(libc::_SC_PAGESIZE));
    let allowed = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]
        .into_iter()
        .filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok());
    allowed.fold(machine, u64::min)
}
