//! Finds the processes that have left their command's group, as `timeout`, `setsid` and daemons do.
//!
//! Each command gets a number of its own as its limit on file locks. Linux has long ignored that limit, every
//! child inherits it, and unlike a variable it survives `env -i`.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::process::{Pid, Resource, Rlimit, Signal, getpgid, getrlimit, kill_process, setrlimit};

use super::watchdog;
use crate::sys::ids::random;

/// A mark is the eleven digits of this process's prefix, and then eight for the command.
const PREFIXES: std::ops::Range<u64> = 10_000_000_000..90_000_000_000;
const COMMANDS: u64 = 100_000_000;

/// How often a search goes on among the processes that were started during it.
const MAX_ROUNDS: usize = 64;

/// A limit can only be lowered, so a toolrack that another has started takes a prefix below the other's. There
/// is none if someone has set a real limit.
static PREFIX: LazyLock<Option<u64>> = LazyLock::new(|| {
    let inherited = getrlimit(Resource::Locks).maximum.unwrap_or(u64::MAX) / COMMANDS;
    let choices = PREFIXES.end.min(inherited).checked_sub(PREFIXES.start)?;
    Some(PREFIXES.start + random().checked_rem(choices)?)
});

/// The number that all the processes of one command have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Mark(u64);

impl Mark {
    pub(super) fn new() -> Option<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let prefix = (*PREFIX)?;
        watchdog::watch_marks(prefix);
        Some(Self(prefix * COMMANDS + COUNT.fetch_add(1, Ordering::Relaxed) % COMMANDS))
    }

    /// Marks the calling process. It only makes a system call.
    pub(super) fn apply(self) {
        // This fails inside another toolrack's sandbox, which then ends the process with its own command.
        setrlimit(Resource::Locks, Rlimit { current: Some(self.0), maximum: Some(self.0) }).ok();
    }

    /// Reads the limit of the process `id`, which is a mark only if a command's equals it.
    #[expect(unsafe_code, reason = "rustix cannot read another process's limit without setting it")]
    pub(super) fn on(id: i32) -> Self {
        let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the call only writes to `limit`, and leaves it as it is on failure.
        unsafe { libc::prlimit64(id, libc::RLIMIT_LOCKS, std::ptr::null(), &raw mut limit) };
        Self(limit.rlim_max)
    }

    fn is_on(self, id: i32) -> bool {
        let is_running =
            |stat: String| stat.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with('Z'));
        Self::on(id) == self && std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(is_running)
    }

    /// Returns the living processes that have this mark. Once there are none, there never will be.
    pub(super) fn processes(self, leader: Pid) -> Vec<Pid> {
        let mut last = last_id();
        let mut ids: Vec<i32> = if last == Some(leader.as_raw_pid()) {
            // No process has been started since the command was, as is usual for a short one.
            vec![leader.as_raw_pid()]
        } else {
            all_ids().collect()
        };
        for _ in 0..MAX_ROUNDS {
            ids.retain(|&id| self.is_on(id));
            // A daemon may have forked and exited while the others were looked at.
            let before = std::mem::replace(&mut last, last_id());
            match before.zip(last) {
                Some((before, now)) if ids.is_empty() && now > before => ids.extend(before + 1..=now),
                _ => return ids.into_iter().filter_map(Pid::from_raw).collect(),
            }
        }
        Vec::new()
    }

    /// Sends TERM to the marked processes outside the leader's group. Its members have had one, and many
    /// programs skip their cleanup on a second.
    pub(super) fn terminate_outside(self, leader: Pid) {
        for id in self.processes(leader).into_iter().filter(|&id| getpgid(Some(id)) != Ok(leader)) {
            kill_process(id, Signal::TERM).ok();
        }
    }

    pub(super) fn kill(self, leader: Pid) {
        let mut killed = Vec::new();
        for _ in 0..MAX_ROUNDS {
            let known = killed.len();
            for id in self.processes(leader) {
                if !killed.contains(&id) && kill_process(id, Signal::KILL).is_ok() {
                    killed.push(id);
                }
            }
            if killed.len() == known {
                return;
            }
        }
    }
}

/// The ids of all the machine's processes.
pub(super) fn all_ids() -> impl Iterator<Item = i32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The id that the kernel gave out last.
fn last_id() -> Option<i32> {
    std::fs::read_to_string("/proc/sys/kernel/ns_last_pid").ok()?.trim().parse().ok()
}
