//! A system on which nothing is confined, and asking for it fails.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::ExitStatus;

use super::{Layout, Prepare, Support};
use crate::sys::process::Job;

const WHY: &str = "there is a sandbox on Linux only";

pub(crate) fn write_support() -> Support {
    Support::None(WHY)
}

pub(crate) fn network_obstacle() -> Option<&'static str> {
    Some(WHY)
}

pub(crate) struct Confiner;

impl Confiner {
    pub(crate) fn new() -> io::Result<Self> {
        Err(io::Error::other(WHY))
    }

    pub(crate) fn has_namespaces(&self) -> bool {
        false
    }

    pub(crate) fn has_ended(&self) -> bool {
        false
    }

    pub(crate) fn end(&self) {}

    pub(crate) fn overlay(&mut self, _folder: &Path, _store: &Path) -> io::Result<()> {
        Err(io::Error::other(WHY))
    }

    pub(crate) fn sandbox(&self, _layout: Layout, _is_offline: bool) -> io::Result<Sandbox> {
        Err(io::Error::other(WHY))
    }
}

pub(crate) struct Sandbox;

impl Sandbox {
    pub(crate) fn with_all_files(is_offline: bool) -> io::Result<Self> {
        if is_offline { Err(io::Error::other(WHY)) } else { Ok(Self) }
    }

    #[expect(unsafe_code, reason = "only code between fork and exec can prepare a child and not its parent")]
    pub(crate) fn start(&self, job: &Job<'_>, streams: [OwnedFd; 3], prepare: Prepare) -> io::Result<Child> {
        let [stdin, stdout, stderr] = streams;
        let mut command = job.command();
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        // SAFETY: `prepare` only makes system calls.
        unsafe { command.pre_exec(prepare) };
        let child = command.spawn()?;
        let id = child.id().unwrap_or_default();
        Ok(Child { id, id_inside: id, child })
    }
}

pub(crate) struct Child {
    pub(crate) id: u32,
    pub(crate) id_inside: u32,
    child: tokio::process::Child,
}

impl Child {
    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }
}
