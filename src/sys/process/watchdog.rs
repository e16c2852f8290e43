//! Ends what this process has started, even if it is killed and can do nothing itself.
//!
//! The watchdog is one small shell. It is told of each process group over a pipe, and kills the groups that
//! are still listed when the pipe closes, which the kernel does however this process ends.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use rustix::process::Pid;

use super::SYSTEM_PATH;
use crate::sys::sync::lock;

/// A marked process may start another while they are being listed, so that is done again until none is left.
const SCRIPT: &str = r#"
while read -r order id; do
    case $order in
        add) eval "group_$id=$id" ;;
        remove) unset "group_$id" ;;
        marks) marks=$id ;;
    esac
done
set | while IFS="='" read -r name rest; do
    case $name in group_*) kill -s KILL -- "-${name#group_}" ;; esac
done
for round in ${marks:+1 2 3 4 5 6 7 8}; do
    found=$(grep -ls "^Max file locks  *$marks[0-9]\{8\} " /proc/[0-9]*/limits)
    [ "$found" ] || break
    for file in $found; do
        file=${file#/proc/}
        kill -s KILL "${file%/limits}"
    done
done
"#;

struct Watchdog {
    shell: Option<Child>,
    /// The lines that a new shell has to be told, if someone has killed this one.
    registered: BTreeSet<String>,
}

static WATCHDOG: Mutex<Watchdog> = Mutex::new(Watchdog { shell: None, registered: BTreeSet::new() });

impl Watchdog {
    fn add(&mut self, line: String) {
        let needs_shell = self.registered.insert(line.clone()) && self.tell(&line).is_err();
        if needs_shell && let Err(cause) = self.restart() {
            tracing::warn!("programs may outlive this process if it is killed: cannot run /bin/sh: {cause}");
        }
    }

    fn tell(&mut self, lines: &str) -> io::Result<()> {
        let pipe = self.shell.as_mut().and_then(|shell| shell.stdin.as_mut());
        pipe.ok_or(io::ErrorKind::BrokenPipe)?.write_all(lines.as_bytes())
    }

    fn restart(&mut self) -> io::Result<()> {
        if let Some(mut dead) = self.shell.take() {
            dead.wait().ok();
        }
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT, "toolrack-keeper"]).env_clear().env("PATH", SYSTEM_PATH).current_dir("/");
        // In a group of its own, it is spared by a signal that is sent to the host's.
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        self.shell = Some(command.spawn()?);
        self.tell(&self.registered.iter().map(String::as_str).collect::<String>())
    }
}

/// The leader of a process group that the watchdog kills, unless this has been dropped.
pub(super) struct WatchedGroup(pub(super) Pid);

impl WatchedGroup {
    pub(super) fn new(leader: Pid) -> Self {
        lock(&WATCHDOG).add(format!("add {}\n", leader.as_raw_pid()));
        Self(leader)
    }
}

impl Drop for WatchedGroup {
    fn drop(&mut self) {
        let id = self.0.as_raw_pid();
        let mut watchdog = lock(&WATCHDOG);
        watchdog.registered.remove(&format!("add {id}\n"));
        // A watchdog that cannot be told is dead, and the next one starts without this group.
        watchdog.tell(&format!("remove {id}\n")).ok();
    }
}

/// Makes the watchdog kill every process whose mark starts with the digits of `prefix`.
#[cfg(all(target_os = "linux", feature = "terminal"))]
pub(super) fn watch_marks(prefix: u64) {
    lock(&WATCHDOG).add(format!("marks {prefix}\n"));
}
