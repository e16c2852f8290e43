//! A program that is talked to for a long time, and may outlast the session that started it.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};

use super::{Exit, Group, Job, alongside};
use crate::sys::resource::SessionResource;

/// A running program that no one session owns. Dropping it kills its group.
pub(crate) struct Resident {
    group: Arc<Group>,
    child: Child,
}

impl Resident {
    pub(crate) fn start(job: &Job<'_>) -> io::Result<(Self, (ChildStdin, ChildStdout, ChildStderr))> {
        let mut child = job.spawn_piped()?;
        let group = Group::unowned(child.id(), None);
        match (child.stdin.take(), child.stdout.take(), child.stderr.take()) {
            (Some(stdin), Some(stdout), Some(stderr)) => Ok((Self { group, child }, (stdin, stdout, stderr))),
            _ => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    /// Returns a handle by which the program can be ended from elsewhere.
    pub(crate) fn handle(&self) -> Weak<dyn SessionResource> {
        Arc::downgrade(&self.group) as Weak<dyn SessionResource>
    }

    /// Waits for the program to end. Nothing is lost if the future is dropped part way.
    pub(crate) async fn wait(&mut self) -> io::Result<Exit> {
        self.child.wait().await.map(Exit::from)
    }

    /// Asks the program's whole group to end, and kills it after `grace`.
    pub(crate) async fn stop(mut self, grace: Duration) {
        alongside(self.group.stop(grace), async { self.child.wait().await.map(drop) }).await.ok();
    }
}
