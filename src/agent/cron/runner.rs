//! Claims the jobs that are due, and runs a few at a time.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio_util::sync::CancellationToken;

use super::executor::JobExecutor;
use super::jobs::{Job, Jobs};
use super::{Clock, JobRun};
use crate::agent::{Agent, AgentBuilder};
use crate::sys::sync::lock;
use crate::{Rack, Session, SessionBuilder, StoreError};

/// How often a runner that stays up looks for jobs.
const POLL_EVERY: Duration = Duration::from_secs(1);

/// Every so many seconds a runner records that it is alive, and frees the jobs of runners that have died.
const REPORT_EVERY: i64 = 30;

type RackForJob = dyn Fn(&Job) -> crate::Result<Rack> + Send + Sync;
type Customize = dyn Fn(SessionBuilder, Option<&str>) -> SessionBuilder + Send + Sync;

/// Runs the jobs of every scope in a rack's data folder. Any number of runners can share that folder:
/// no job fires twice.
///
/// A job's session has its scope and its root, at most the tools of the session that made it, and
/// nobody to ask. Clones are stopped together.
#[derive(Clone)]
#[must_use = "a runner does nothing until it ticks or runs"]
pub struct Runner {
    rack: Rack,
    /// Gives the rack that a job runs on, which is `rack` by default.
    pub(super) rack_for_job: Arc<RackForJob>,
    session: Arc<Customize>,
    agent: Arc<dyn Fn(&Session) -> AgentBuilder + Send + Sync>,
    listener: Arc<dyn Fn(&JobRun) + Send + Sync>,
    concurrency: usize,
    timeout: Duration,
    stop: CancellationToken,
}

/// Why a [`Runner`] has stopped. A job that fails is a [`JobRun`], not one of these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CronError {
    /// The rack has nowhere to keep jobs.
    #[error("there is nowhere to keep jobs: give the rack a `data_dir`")]
    NoDataFolder,
    /// The jobs could not be read, or a run could not be recorded.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Runner {
    /// A runner with the tools, the configuration and the [`Clock`] of `rack`.
    pub fn new(rack: Rack) -> Self {
        Self {
            rack: rack.clone(),
            rack_for_job: Arc::new(move |_| Ok(rack.clone())),
            session: Arc::new(|session, _| session),
            agent: Arc::new(Agent::builder),
            listener: Arc::new(|_| {}),
            concurrency: 4,
            timeout: Duration::from_secs(3600),
            stop: CancellationToken::new(),
        }
    }

    /// Gives each job's session what the job's scope needs: its state and secrets are not stored.
    pub fn session(
        self,
        customize: impl Fn(SessionBuilder, Option<&str>) -> SessionBuilder + Send + Sync + 'static,
    ) -> Self {
        Self { session: Arc::new(customize), ..self }
    }

    /// Starts the agent of a job that is a prompt, with limits or instructions of your own.
    pub fn agent(self, start: impl Fn(&Session) -> AgentBuilder + Send + Sync + 'static) -> Self {
        Self { agent: Arc::new(start), ..self }
    }

    /// Hears of each of its own runs once that is recorded. This is the place to deliver the output.
    pub fn on_run(self, listen: impl Fn(&JobRun) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listen), ..self }
    }

    /// Limits how many jobs run at once. The default is 4, and zero counts as one.
    pub fn concurrency(self, jobs: usize) -> Self {
        Self { concurrency: jobs.max(1), ..self }
    }

    /// Limits how long one run may take. The default is an hour.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: limit, ..self }
    }

    /// Runs the jobs that are due now, and says how many those were.
    ///
    /// # Errors
    /// If the store cannot be used. The runs under way are cancelled first.
    pub async fn tick(&self) -> Result<usize, CronError> {
        self.work(false).await
    }

    /// Runs the jobs as they fall due, until it is [stopped](Self::stop).
    ///
    /// # Errors
    /// As for [`tick`](Self::tick).
    pub async fn run(&self) -> Result<(), CronError> {
        self.work(true).await.map(drop)
    }

    /// Stops it for good. The runs under way are cancelled, and recorded as that.
    pub fn stop(&self) {
        self.stop.cancel();
    }

    async fn work(&self, stays_up: bool) -> Result<usize, CronError> {
        let jobs = Jobs::create(self.rack.data_dir().ok_or(CronError::NoDataFolder)?)?;
        let claimant = jobs.claimant()?;
        let jobs = &Mutex::new(jobs);
        let clock = &Clock::given(self.rack.state());
        let stop = &self.stop.child_token();
        let executor = JobExecutor { jobs, clock, timeout: self.timeout, stop, agent: &*self.agent };
        let start = clock.now();
        let mut reported = None;
        let mut claim = |has_room: bool| {
            let jobs = lock(jobs);
            let now = clock.now();
            if reported.is_none_or(|then: i64| !(0..REPORT_EVERY).contains(&(now - then))) {
                jobs.note_runner(now).and_then(|()| jobs.recover())?;
                reported = Some(now);
            }
            // A tick takes only the jobs that were due at its start, so that it comes to an end.
            let by = if stays_up { now } else { start };
            if has_room { jobs.claim_due(&claimant, by, now) } else { Ok(None) }
        };

        let mut running = FuturesUnordered::new();
        let mut count = 0;
        let mut failure = None;
        loop {
            let claimed =
                if stop.is_cancelled() { Ok(None) } else { claim(running.len() < self.concurrency) };
            let ended = match claimed {
                Err(error) => Err(error),
                Ok(Some(claim)) => {
                    let session = self.session_for(&claim.job);
                    running.push(executor.execute(claim, session));
                    continue;
                }
                Ok(None) if running.is_empty() && (!stays_up || stop.is_cancelled()) => break,
                Ok(None) => tokio::select! {
                    Some(ended) = running.next() => ended,
                    () = stop.cancelled(), if running.is_empty() => continue,
                    () = tokio::time::sleep(POLL_EVERY) => continue,
                },
            };
            match ended {
                Ok(run) => {
                    count += 1;
                    (self.listener)(&run);
                }
                Err(error) => {
                    failure.get_or_insert(error);
                    stop.cancel();
                }
            }
            // Jobs that never wait would keep a signal from being heard.
            tokio::task::yield_now().await;
        }
        failure.map_or(Ok(count), |error| Err(error.into()))
    }

    fn session_for(&self, job: &Job) -> crate::Result<SessionBuilder> {
        let rack = (self.rack_for_job)(job)?;
        let session = (self.session)(rack.session(), job.scope.as_deref());
        Ok(if let Some(scope) = &job.scope { session.scope(scope) } else { session })
    }
}

impl std::fmt::Debug for Runner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Runner").field("concurrency", &self.concurrency).finish_non_exhaustive()
    }
}
