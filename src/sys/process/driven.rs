//! A program that reads commands on descriptor 3 and answers on descriptor 4, as Chromium does.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::process::Stdio;
use std::sync::Arc;

use rustix::io::fcntl_dupfd_cloexec;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;

use super::{Group, Job};
use crate::sys::resource::Owner;

const DESCRIPTORS: [i32; 2] = [3, 4];

pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Starts `job` for the session of `owner`, with its stderr in `log`. Nobody else holds our end of the
/// stream, so the program sees it close however this process ends.
#[expect(unsafe_code, reason = "only code between fork and exec can choose the numbers of descriptors")]
pub(crate) fn start<O: Owner>(
    job: &Job<'_>,
    log: File,
    owner: &O,
) -> io::Result<(Arc<Group>, impl AsyncRead + AsyncWrite + Send + use<O>)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let ours = UnixStream::from_std(ours)?;
    // The copy is above both numbers, since copying a descriptor onto itself would leave it to close on exec.
    let theirs = fcntl_dupfd_cloexec(theirs, DESCRIPTORS[1] + 1)?;

    let mut command = job.command();
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).process_group(0);
    let in_child = move || {
        for number in DESCRIPTORS {
            // SAFETY: `theirs` is open, and the child has no more use for what had this number.
            if unsafe { libc::dup2(theirs.as_raw_fd(), number) } < 0 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(())
    };
    // SAFETY: the closure only makes system calls. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(in_child) };
    let mut child = command.spawn()?;

    let group = Group::led_by(child.id(), None, owner);
    let watched = Arc::downgrade(&group);
    tokio::spawn(async move {
        child.wait().await.ok();
        // The program's helpers are of no use without it, and the group's number could be given to another
        // process.
        if let Some(group) = watched.upgrade() {
            crate::sys::resource::SessionResource::end(&*group);
        }
    });
    Ok((group, ours))
}
