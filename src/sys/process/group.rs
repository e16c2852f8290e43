//! A program and all that it has started.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::process::Child;
use tokio::time::{sleep, timeout};

use super::Exit;
use super::mark::Mark;
use crate::tool::{Context, Owned, lock};

/// How long a cancelled group has between TERM and KILL.
const GRACE: Duration = Duration::from_millis(300);

/// How often a group that outlives its program is looked at. The number of one that has emptied
/// can be given to a stranger, so it has to be forgotten soon.
const LEFTOVER_CHECK: Duration = Duration::from_millis(250);

/// A process group, and those who have left it but bear its mark. Dropping it kills them, and so
/// does closing its session.
pub(crate) struct Group {
    /// Until the group is known to be empty, or has been killed.
    leader: Mutex<Option<Pid>>,
    mark: Mutex<Option<Mark>>,
}

impl Group {
    pub(super) fn led_by(child: &Child, mark: Option<Mark>, ctx: &Context) -> Arc<Self> {
        let group = Self::unowned(child, mark);
        ctx.environment().own(&group);
        group
    }

    /// One that no session's closing ends.
    pub(super) fn unowned(child: &Child, mark: Option<Mark>) -> Arc<Self> {
        let leader = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Arc::new(Self { leader: Mutex::new(leader), mark: Mutex::new(mark) })
    }

    /// Whether anyone is left in the group itself, which is cheap to learn.
    pub(super) fn has_members(&self) -> bool {
        let mut leader = lock(&self.leader);
        *leader = leader.filter(|&leader| test_kill_process_group(leader).is_ok());
        leader.is_some()
    }

    pub(super) async fn emptied(&self) {
        while self.is_alive() {
            sleep(LEFTOVER_CHECK).await;
        }
    }

    /// Lets those who have left the group live until the session closes.
    #[cfg(feature = "terminal")]
    pub(crate) fn spare_strays(&self) {
        lock(&self.mark).take();
    }

    /// Asks everyone to end, and after `grace` makes them. The leader has to be awaited meanwhile.
    pub(crate) async fn stop(&self, grace: Duration) {
        self.terminate();
        let gone = async {
            while self.is_alive() {
                sleep(Duration::from_millis(10)).await;
            }
        };
        if timeout(grace, gone).await.is_err() {
            self.end();
        }
    }

    /// Waits for the leader, and stops the group if the call is cancelled first.
    pub(super) async fn wait(&self, leader: &mut Child, ctx: &Context) -> io::Result<Exit> {
        tokio::select! {
            biased;
            status = leader.wait() => return Ok(match Exit::from(status?) {
                // Closing the session kills without a warning, which is no fault of the program's.
                Exit::Signal(_) if ctx.is_cancelled() => Exit::Cancelled,
                exit => exit,
            }),
            () = ctx.cancelled() => {}
        }
        super::alongside(self.stop(GRACE), async { leader.wait().await.map(drop) }).await?;
        Ok(Exit::Cancelled)
    }
}

impl Owned for Group {
    fn is_alive(&self) -> bool {
        self.has_members() || lock(&self.mark).as_ref().is_some_and(Mark::is_alive)
    }

    fn terminate(&self) {
        let leader = *lock(&self.leader);
        if let Some(leader) = leader {
            // This fails only if nobody is left whom a signal could reach.
            kill_process_group(leader, Signal::TERM).ok();
        }
        lock(&self.mark).iter().for_each(|mark| mark.terminate_outside(leader));
    }

    fn end(&self) {
        if let Some(leader) = lock(&self.leader).take() {
            kill_process_group(leader, Signal::KILL).ok();
        }
        lock(&self.mark).take().iter().for_each(Mark::end);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.end();
    }
}
