//! A child of this process that the standard library did not start.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::{Pid, PidfdFlags, WaitOptions, pidfd_open, waitpid};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::vfork;

/// How often a child is looked at where the kernel cannot tell of its end, as before Linux 5.3.
const CHECK_INTERVAL: Duration = Duration::from_millis(5);

/// A running program. Dropping it does not end it.
pub(crate) struct Child {
    pub(crate) id: u32,
    /// The id by which the session's commands know the program.
    pub(crate) id_inside: u32,
    process: Pid,
    status: Option<ExitStatus>,
}

impl Child {
    pub(super) fn new(process: Pid, inside: Pid) -> Self {
        let number = |process: Pid| process.as_raw_pid().unsigned_abs();
        Self { id: number(process), id_inside: number(inside), process, status: None }
    }

    /// Waits for the program to end. Nothing is lost if the future is dropped part way.
    #[expect(unsafe_code, reason = "Tokio has no safe way to wait on a process that it did not start")]
    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = self.try_wait()? {
                return Ok(status);
            }
            match pidfd_open(self.process, PidfdFlags::empty()) {
                Ok(handle) => {
                    // SAFETY: the descriptor is owned, so it stays open and the same until it is dropped.
                    let handle = unsafe { AsyncFd::register(handle) }?;
                    handle.ready(Interest::READABLE).await.map(drop)?;
                }
                Err(_) => tokio::time::sleep(CHECK_INTERVAL).await,
            }
        }
    }

    fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        if self.status.is_none() {
            let ended = waitpid(Some(self.process), WaitOptions::NOHANG)?;
            self.status = ended.map(|(_, status)| ExitStatus::from_raw(status.as_raw()));
        }
        Ok(self.status)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if matches!(self.try_wait(), Ok(None)) {
            // Nothing else would collect it, and a pid namespace cannot end until its processes are collected.
            let process = self.process;
            std::thread::Builder::new().spawn(move || vfork::reap(process)).ok();
        }
    }
}
