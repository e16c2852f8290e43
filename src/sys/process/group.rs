//! A program and all that it has started.

use std::io;
use std::pin::pin;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::time::{sleep, timeout};

use super::Exit;
use super::mark::Mark;
use super::watchdog::WatchedGroup;
use crate::sys::resource::{Owner, SessionResource};
use crate::sys::sync::lock;

/// How long a cancelled group has between TERM and KILL.
const GRACE: Duration = Duration::from_millis(300);

/// How often a group that outlives its program is checked. The number of an empty group can be given to an
/// unrelated process, so it has to be forgotten soon.
pub(super) const LEFTOVER_CHECK: Duration = Duration::from_millis(250);

/// How often a group is checked when its end is expected.
pub(super) const SOON: Duration = Duration::from_millis(10);

/// A process group, with the processes that have left it but have its mark. They are killed when this is
/// dropped, when its session closes, and when this process ends.
pub(crate) struct Group {
    /// This is `None` once the group is known to be empty, or has been killed.
    leader: Mutex<Option<WatchedGroup>>,
    /// The mark and the first process that had it. This is `None` once no process has the mark.
    mark: Mutex<Option<(Mark, Pid)>>,
}

impl Group {
    pub(super) fn led_by(id: Option<u32>, mark: Option<Mark>, owner: &impl Owner) -> Arc<Self> {
        let group = Self::unowned(id, mark);
        owner.end_with_session(&group);
        group
    }

    /// Makes a group that is not ended when a session closes.
    pub(super) fn unowned(id: Option<u32>, mark: Option<Mark>) -> Arc<Self> {
        let leader = id.and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let mark = Mutex::new(mark.zip(leader));
        Arc::new(Self { leader: Mutex::new(leader.map(WatchedGroup::new)), mark })
    }

    fn has_members(&self) -> bool {
        let mut leader = lock(&self.leader);
        leader.take_if(|leader| test_kill_process_group(leader.0).is_err());
        leader.is_some()
    }

    fn has_marked_processes(&self) -> bool {
        let mut mark = lock(&self.mark);
        mark.take_if(|(mark, leader)| mark.processes(*leader).is_empty());
        mark.is_some()
    }

    pub(super) async fn emptied(&self, interval: Duration) {
        while self.is_alive() {
            sleep(interval).await;
        }
    }

    /// Asks every process to end, and kills those left after `grace`. The leader has to be awaited meanwhile.
    pub(crate) async fn stop(&self, grace: Duration) {
        self.terminate();
        if timeout(grace, self.emptied(SOON)).await.is_err() {
            self.end();
        }
    }

    /// Waits for the leader, and stops the group if the call is cancelled first.
    pub(super) async fn wait(
        &self,
        leader: impl Future<Output = io::Result<ExitStatus>>,
        owner: &impl Owner,
    ) -> io::Result<Exit> {
        let mut leader = pin!(leader);
        tokio::select! {
            biased;
            status = &mut leader => return Ok(match Exit::from(status?) {
                // Closing the session kills without a warning, which is no fault of the program's.
                Exit::Signal(_) if owner.is_cancelled() => Exit::Cancelled,
                exit => exit,
            }),
            () = owner.cancelled() => {}
        }
        super::alongside(self.stop(GRACE), async { leader.await.map(drop) }).await?;
        Ok(Exit::Cancelled)
    }
}

impl SessionResource for Group {
    fn is_alive(&self) -> bool {
        self.has_members() || self.has_marked_processes()
    }

    fn terminate(&self) {
        if let Some(leader) = &*lock(&self.leader) {
            // This fails only if nobody is left whom a signal could reach.
            kill_process_group(leader.0, Signal::TERM).ok();
        }
        if let Some((mark, leader)) = *lock(&self.mark) {
            mark.terminate_outside(leader);
        }
    }

    fn end(&self) {
        if let Some(leader) = lock(&self.leader).take() {
            kill_process_group(leader.0, Signal::KILL).ok();
        }
        if let Some((mark, leader)) = lock(&self.mark).take() {
            mark.kill(leader);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.end();
    }
}
