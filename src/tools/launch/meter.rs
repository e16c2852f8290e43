//! Kills a command that passes its [`Limits`].
//!
//! While a tool has commands running in a session, one thread measures them a few times a second. A command
//! only puts itself on a list, so a short one pays next to nothing.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::limits::Limits;
use crate::Context;
use crate::sys::disk::{MIB, Space};
use crate::sys::process::usage::{Members, SharedPages, Usage, measure};
use crate::sys::sync::lock;
use crate::sys::text::show::excerpt;

const INTERVAL: Duration = Duration::from_millis(200);

/// On a machine with a great many processes, the pause grows to so many times the work, up to a second.
const PAUSE_PER_WORK: u32 = 20;
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);

/// How much of a disk's reserve may go while a command runs, so that it can still tidy up there.
const DISK_ALLOWANCE: u64 = 16 * MIB;

/// One command's place on the meter. The command is measured until this is dropped.
pub(super) struct Metered {
    limits: Limits,
    tool: String,
    command: String,
    /// Why the command was killed, until the model has been told.
    note: Mutex<Option<String>>,
}

impl Metered {
    pub(super) fn new(command: &str, limits: Limits, ctx: &Context) -> Arc<Self> {
        let tool = ctx.tool_name().to_owned();
        Arc::new(Self { limits, tool, command: excerpt(command), note: Mutex::default() })
    }

    /// Begins to measure the `members` of the command, which has just started in `folder`.
    pub(super) fn begin(self: &Arc<Self>, members: Members, folder: &Path, ctx: &Context) -> io::Result<()> {
        let meter = ctx.local::<Meter>();
        let mut state = lock(&meter.0);
        if !state.is_running {
            let meter = Arc::clone(&meter);
            std::thread::Builder::new().name("meter".into()).spawn(move || meter.run())?;
            state.is_running = true;
        }
        let disks = written_folders(folder, ctx).map(|folder| Disk { folder, free: None, lost: 0 }).collect();
        state.started.push(Command { metered: Arc::downgrade(self), members, disks, traffic: None });
        Ok(())
    }

    pub(super) fn take_note(&self) -> Option<String> {
        lock(&self.note).take()
    }
}

/// A folder on each disk that a command is likely to write to.
fn written_folders(folder: &Path, ctx: &Context) -> impl Iterator<Item = PathBuf> {
    let named = ["TMPDIR", "XDG_CACHE_HOME", "HOME"].into_iter().filter_map(|name| ctx.var(name));
    let named = named.map(PathBuf::from);
    let writable = ctx.access().writable.iter().flatten().map(|folder| ctx.root().join(folder));
    let usual = [folder, ctx.root(), Path::new("/tmp"), Path::new("/dev/shm")].map(Path::to_owned);
    usual.into_iter().chain(writable).chain(named)
}

/// The meter of one tool in one session.
#[derive(Default)]
struct Meter(Mutex<MeterState>);

#[derive(Default)]
struct MeterState {
    /// The commands that the thread has not taken up yet.
    started: Vec<Command>,
    is_running: bool,
}

impl Meter {
    /// Measures the commands until none is left.
    fn run(&self) {
        let mut commands = Vec::new();
        let mut pause = INTERVAL;
        loop {
            std::thread::sleep(pause);
            let mut state = lock(&self.0);
            commands.append(&mut state.started);
            commands.retain(|command| command.metered.strong_count() > 0);
            state.is_running = !commands.is_empty();
            if !state.is_running {
                return;
            }
            drop(state);
            let began = Instant::now();
            enforce(&mut commands);
            pause = (began.elapsed() * PAUSE_PER_WORK).clamp(INTERVAL, LONGEST_INTERVAL);
        }
    }
}

fn enforce(commands: &mut [Command]) {
    let members: Vec<_> = commands.iter().map(|command| command.members.clone()).collect();
    let usages = measure(&members, SharedPages::ForEach);
    for (command, usage) in commands.iter_mut().zip(&usages) {
        command.check_disks(usage);
    }

    if let Some((command, total, most)) = excess(commands, &usages, |usage| usage.tasks, |it| it.processes) {
        let why = format!("had {total} processes and threads, and the limit is {most}");
        return command.kill(&format!("this tool's running commands {why}"), "raise `limits.processes`");
    }
    let excess_memory = |usages: &[Usage]| excess(commands, usages, |usage| usage.memory, Limits::memory);
    let confirm = |_| excess_memory(&measure(&members, SharedPages::Once));
    if let Some((command, total, most)) = excess_memory(&usages).and_then(confirm) {
        let why = format!("used {} MiB of memory, and the limit is {} MiB", total.div_ceil(MIB), most / MIB);
        command.kill(&format!("this tool's running commands {why}"), "raise `limits.memory_mib`");
    }
}

/// If the commands together use too much of something, gives the one that uses most, the total and the limit.
fn excess<'a>(
    commands: &'a [Command],
    usages: &[Usage],
    used: fn(&Usage) -> u64,
    limit: fn(&Limits) -> u64,
) -> Option<(&'a Command, u64, u64)> {
    let (largest, _) = commands.iter().zip(usages).max_by_key(|(_, usage)| used(usage))?;
    let most = limit(&largest.metered.upgrade()?.limits);
    let total = usages.iter().map(used).sum();
    (total > most).then_some((largest, total, most))
}

struct Command {
    metered: Weak<Metered>,
    members: Members,
    disks: Vec<Disk>,
    /// The command's [`Usage::traffic`] when it was last measured.
    traffic: Option<u64>,
}

struct Disk {
    folder: PathBuf,
    /// The free bytes at the last look.
    free: Option<u64>,
    /// How many bytes of the reserve have gone while the command was busy.
    lost: u64,
}

impl Command {
    /// The system does not say who has taken space. A command that reads and writes nothing has not.
    fn check_disks(&mut self, usage: &Usage) {
        let Some(metered) = self.metered.upgrade() else { return };
        let is_busy = usage.tasks > 0 && (usage.traffic.is_none() || usage.traffic != self.traffic);
        self.traffic = usage.traffic;
        let shortage = self.disks.iter_mut().find_map(|disk| disk.shortage(&metered.limits, is_busy));
        if let Some(why) = shortage {
            self.kill(&why, "free some space, or lower `limits.free_disk_mib`");
        }
    }

    fn kill(&self, why: &str, fix: &str) {
        let Some(metered) = self.metered.upgrade() else { return };
        let Metered { tool, command, note, .. } = &*metered;
        // The note comes first, so that whoever sees the command end finds it.
        lock(note).get_or_insert_with(|| {
            format!("`{command}` was killed, since {why}; the user can {fix} in the `settings:` of `{tool}`")
        });
        self.members.kill();
    }
}

impl Disk {
    /// Looks at the disk again, and says why the command has to end, if it has to.
    fn shortage(&mut self, limits: &Limits, is_busy: bool) -> Option<String> {
        let space = Space::at(&self.folder)?;
        let reserve = limits.reserve(&space);
        let before = self.free.replace(space.free)?.min(reserve);
        let now = space.free.min(reserve);
        if !is_busy && now <= before {
            return None;
        }
        self.lost = (self.lost + before).saturating_sub(now);
        (is_busy && self.lost > DISK_ALLOWANCE.min(reserve / 4)).then(|| {
            let folder = self.folder.display();
            let (free, least) = (space.free / MIB, reserve / MIB);
            format!(
                "the disk of {folder} was filling up: {free} MiB are free, and {least} MiB have to stay so"
            )
        })
    }
}
