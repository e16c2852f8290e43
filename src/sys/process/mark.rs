//! Finds the processes that have left their group, as `timeout`, `setsid` and daemons do, by a
//! variable that they have inherited. That takes Linux's `/proc`: elsewhere none is found.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rustix::process::{Pid, Signal, getpgid, kill_process};

use crate::tool::name::unguessable;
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
}

impl Mark {
    fn bearers(&self) -> Vec<Pid> {
        if self.is_extinct.load(Ordering::Relaxed) {
            return Vec::new();
        }
        let is_this = |variable: &[u8]| {
            let value = variable.strip_prefix(self.name.as_bytes()).and_then(|rest| rest.strip_prefix(b"="));
            value.is_some_and(|value| self.value.as_ref().is_none_or(|wanted| wanted.as_bytes() == value))
        };
        let bearer = |entry: std::fs::DirEntry| {
            let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            std::fs::read(entry.path().join("environ"))
                .ok()?
                .split(|&byte| byte == 0)
                .any(is_this)
                .then_some(id)
        };
        let bearers: Vec<_> =
            std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(bearer).collect();
        self.is_extinct.store(bearers.is_empty(), Ordering::Relaxed);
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
        !self.bearers().is_empty()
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
        Self { all: Arc::new(Mark { name, value: None, is_extinct: false.into() }), count: 0.into() }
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
        Mark { name: self.all.name.clone(), value: Some(number.to_string()), is_extinct: false.into() }
    }
}
