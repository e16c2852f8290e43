//! Runs the jobs that sessions have scheduled. Start at [`Runner`].
//!
//! The jobs are in a SQLite file, and there is no daemon that owns them. Any number of runners can share the
//! file, since each job is claimed in a transaction before it runs. A job keeps the rights of the session
//! that made it, and can never have more.

pub(crate) mod executor;
pub(crate) mod jobs;
#[cfg(feature = "agent-cli")]
pub(crate) mod racks;
mod runner;

use std::sync::Arc;
use std::time::SystemTime;

use self::jobs::Time;
pub use self::jobs::{JobRun, RunStatus};
pub use self::runner::{CronError, Runner};

/// What time it is, for making jobs and for running them. Give one to the rack as state, and a test
/// can move time on without waiting.
#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> SystemTime + Send + Sync>);

impl Clock {
    /// A clock that asks `now`.
    pub fn new(now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self(Arc::new(now))
    }

    /// The clock that was given as `state`, or else the system's.
    pub(crate) fn given(state: crate::Result<crate::State<Self>>) -> Self {
        state.map_or_else(|_| Self::new(SystemTime::now), |clock| Self::clone(&clock))
    }

    pub(crate) fn now(&self) -> Time {
        jiff::Timestamp::try_from((self.0)()).map_or(0, jiff::Timestamp::as_second)
    }
}

impl std::fmt::Debug for Clock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Clock").finish_non_exhaustive()
    }
}
