//! Asks `ps` for the use of each process group. It tells nothing of threads or of shared pages.

use std::process::Command;

use super::{Members, SharedPages, Usage};

/// Gives the use of each of `commands`.
pub(crate) fn measure(commands: &[Members], _shared_pages: SharedPages) -> Vec<Usage> {
    let listed = Command::new("/bin/ps").args(["-A", "-o", "pgid=", "-o", "rss="]).output();
    let listed = listed.map(|output| output.stdout).unwrap_or_default();
    let mut usages = vec![Usage::default(); commands.len()];
    for line in String::from_utf8_lossy(&listed).lines() {
        let Some((group, kib)) = line.trim().split_once(' ') else { continue };
        let owns = |command: &Members| command.leader.is_some_and(|id| Ok(id.as_raw_pid()) == group.parse());
        if let Some(position) = commands.iter().position(owns) {
            usages[position].tasks += 1;
            usages[position].memory += kib.trim().parse::<u64>().unwrap_or(0) << 10;
        }
    }
    usages
}
