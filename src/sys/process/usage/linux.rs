//! Reads the use of each process from `/proc`.

use rustix::process::Pid;

use super::{Members, SharedPages, Usage};
use crate::sys::process::mark::{self, Mark};

/// Gives the use of each of `commands`, from one pass over the machine's processes.
pub(crate) fn measure(commands: &[Members], shared_pages: SharedPages) -> Vec<Usage> {
    let mut usages = vec![Usage::default(); commands.len()];
    for id in mark::all_ids() {
        let mark = Some(Mark::on(id));
        // A process that has changed its mark is still known by its Unix session, and the other way round.
        let session = Pid::from_raw(id).and_then(session_of);
        let owns = |command: &Members| command.mark == mark || session.is_some() && command.leader == session;
        if let Some(position) = commands.iter().position(owns) {
            add(id, shared_pages, &mut usages[position]);
        }
    }
    usages
}

/// The kernel's own threads have the session 0, which is no id.
#[expect(unsafe_code, reason = "rustix takes every session for a valid id")]
fn session_of(process: Pid) -> Option<Pid> {
    // SAFETY: the call takes and gives only numbers.
    Pid::from_raw(unsafe { libc::getsid(process.as_raw_pid()) }.max(0))
}

fn add(id: i32, shared_pages: SharedPages, usage: &mut Usage) {
    // A process's name is in its status, and may be any bytes.
    let read = |file: &str| {
        std::fs::read(format!("/proc/{id}/{file}")).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    let Ok(status) = read("status") else { return };
    usage.tasks += sum(&status, &["Threads"]).unwrap_or(1);
    let exact = || sum(&read("smaps_rollup").ok()?, &["Pss_Anon", "Pss_Shmem", "SwapPss"]);
    let exact = (shared_pages == SharedPages::Once).then(exact).flatten();
    usage.memory += exact.or_else(|| sum(&status, &["RssAnon", "RssShmem", "VmSwap"])).unwrap_or(0) << 10;
    if let Some(traffic) = read("io").ok().and_then(|io| sum(&io, &["rchar", "wchar", "write_bytes"])) {
        usage.traffic = Some(usage.traffic.unwrap_or(0).wrapping_add(traffic));
    }
}

/// Adds up the lines of the form `KEY: NUMBER` for all of `keys`. It gives `None` if one is missing.
fn sum(text: &str, keys: &[&str]) -> Option<u64> {
    let figure = |key: &&str| {
        let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
        value.split_whitespace().next()?.parse::<u64>().ok()
    };
    keys.iter().map(figure).sum()
}
