//! Finds the processes that have left their group, as `timeout`, `setsid` and daemons do, by a
//! variable that they have inherited. That takes Linux's `/proc`: elsewhere none is found.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering};

use rustix::process::{Pid, Signal, getpgid, kill_process};

use crate::tool::ids::unguessable;
use crate::tool::{Context, Owned};

/// How often the bearers of a mark are killed, since one may fork while they are being listed.
const KILL_ROUNDS: usize = 4;

/// A variable in the environment of some processes.
pub(crate) struct Mark {
    pub(super) name: String,
    /// With none, any value counts.
    pub(super) value: Option<String>,
    /// A mark that nobody bears cannot be inherited any more, so it is not looked for again.
    is_extinct: AtomicBool,
    /// The id of one who bore it when last looked for, or zero.
    witness: AtomicI32,
}

impl Mark {
    fn new(name: String, value: Option<String>) -> Self {
        Self { name, value, is_extinct: false.into(), witness: 0.into() }
    }

    fn is_borne_by(&self, id: i32) -> bool {
        let is_this = |variable: &[u8]| {
            let value = variable.strip_prefix(self.name.as_bytes()).and_then(|rest| rest.strip_prefix(b"="));
            value.is_some_and(|value| self.value.as_ref().is_none_or(|wanted| wanted.as_bytes() == value))
        };
        std::fs::read(format!("/proc/{id}/environ"))
            .is_ok_and(|all| all.split(|&byte| byte == 0).any(is_this))
    }

    fn bearers(&self) -> Vec<Pid> {
        if self.is_extinct.load(Ordering::Relaxed) {
            return Vec::new();
        }
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let bearers: Vec<_> = ids.filter(|&id| self.is_borne_by(id)).filter_map(Pid::from_raw).collect();
        self.is_extinct.store(bearers.is_empty(), Ordering::Relaxed);
        self.witness.store(Pid::as_raw(bearers.first().copied()), Ordering::Relaxed);
        bearers
    }

    /// Spares the members of `group`, since many programs take a second TERM as leave to skip tidying up.
    pub(super) fn terminate_outside(&self, group: Option<Pid>) {
        for id in self.bearers().into_iter().filter(|&id| getpgid(Some(id)).ok() != group) {
            kill_process(id, Signal::TERM).ok();
        }
    }
}

impl Owned for Mark {
    fn is_alive(&self) -> bool {
        self.is_borne_by(self.witness.load(Ordering::Relaxed)) || !self.bearers().is_empty()
    }

    fn terminate(&self) {
        self.terminate_outside(None);
    }

    fn end(&self) {
        for _ in 0..KILL_ROUNDS {
            self.bearers().into_iter().for_each(|id| _ = kill_process(id, Signal::KILL));
        }
    }
}

/// All the commands of one session. Closing that ends whatever they have left running.
pub(crate) struct Brood {
    all: Arc<Mark>,
    count: AtomicU64,
}

impl Default for Brood {
    fn default() -> Self {
        // The name is the session's own, so that a toolrack inside another bears both marks.
        let name = format!("TOOLRACK_RUN_{}", unguessable());
        Self { all: Arc::new(Mark::new(name, None)), count: 0.into() }
    }
}

impl Brood {
    /// The mark for one more command.
    pub(crate) fn mark(&self, ctx: &Context) -> Mark {
        let number = self.count.fetch_add(1, Ordering::Relaxed);
        self.all.is_extinct.store(false, Ordering::Relaxed);
        if number == 0 {
            ctx.environment().own(&self.all);
        }
        Mark::new(self.all.name.clone(), Some(number.to_string()))
    }
}
