//! A tool's own limits, which hold across all sessions of a rack, and across reloads.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use crate::engine::catalog::{Entry, Name};
use crate::engine::tool::units::Rate;
use crate::engine::tool::{Error, ErrorKind, Result};
use crate::sys::sync::lock;

/// When a tool's latest calls started, oldest first. Its lock is also the queue of those waiting.
type Starts = Arc<tokio::sync::Mutex<VecDeque<Instant>>>;

#[derive(Default)]
pub(in crate::engine) struct Limits {
    /// Each tool's semaphore, with the limit that it was made for.
    running: Mutex<HashMap<Name, (usize, Arc<Semaphore>)>>,
    started: Mutex<HashMap<Name, Starts>>,
}

pub(super) fn overloaded(why: impl std::fmt::Display) -> Error {
    Error::of(ErrorKind::Overloaded, format!("the call was not run: {why}")).retryable()
}

fn count_of_calls(count: usize) -> String {
    format!("{count} call{}", if count == 1 { "" } else { "s" })
}

/// The refusal of a call that `rate` would let start only after `wait`.
fn too_fast(Rate { calls, period }: Rate, wait: Duration) -> Error {
    let wait = Duration::from_secs(wait.as_secs().saturating_add(u64::from(wait.subsec_nanos() > 0)));
    let [period, wait] = [period, wait].map(humantime::format_duration);
    overloaded(format!("the tool takes {} every {period}; try again in {wait}", count_of_calls(calls)))
}

impl Limits {
    /// Waits for room under `max_concurrency`, which is taken until the result is dropped. A view's call needs room
    /// under that of its source too.
    pub(super) async fn admit(&self, entry: &Entry) -> Result<Vec<OwnedSemaphorePermit>> {
        let mut permits = Vec::new();
        for (tool, limit) in entry.limits().filter_map(|tool| Some((tool.name, tool.max_concurrency?))) {
            permits.push(self.take_room(tool, limit, entry).await?);
        }
        Ok(permits)
    }

    async fn take_room(&self, tool: Name, limit: usize, entry: &Entry) -> Result<OwnedSemaphorePermit> {
        let semaphore = {
            let mut running = lock(&self.running);
            let fresh = || (limit, Arc::new(Semaphore::new(limit.min(Semaphore::MAX_PERMITS))));
            let known = running.entry(tool).or_insert_with(fresh);
            if known.0 != limit {
                *known = fresh();
            }
            Arc::clone(&known.1)
        };
        match timeout(entry.policy.max_wait, semaphore.acquire_owned()).await {
            Ok(Ok(permit)) => Ok(permit),
            _ => Err(overloaded(format!(
                "the tool takes {} at a time, and stayed busy for {}",
                count_of_calls(limit),
                humantime::format_duration(entry.policy.max_wait)
            ))),
        }
    }

    /// Waits until `rate_limit` lets another call start. A wait that would be too long fails at once.
    pub(super) async fn pace(&self, entry: &Entry) -> Result<()> {
        let arrived = Instant::now();
        let time_left = || entry.policy.max_wait.saturating_sub(arrived.elapsed());
        let mut turns = Vec::new();
        for (tool, rate) in entry.limits().filter_map(|tool| Some((tool.name, tool.rate_limit?))) {
            turns.push((self.turn_to_start(tool, rate, time_left).await?, rate.calls));
        }
        // Only now does the call count, so that one which a view's source refuses uses up nothing.
        for (mut starts, calls) in turns {
            starts.push_back(Instant::now());
            let outdated = starts.len().saturating_sub(calls);
            starts.drain(..outdated);
        }
        Ok(())
    }

    async fn turn_to_start(
        &self,
        tool: Name,
        rate: Rate,
        time_left: impl Fn() -> Duration,
    ) -> Result<OwnedMutexGuard<VecDeque<Instant>>> {
        let queue = Arc::clone(lock(&self.started).entry(tool).or_default());
        let starts =
            timeout(time_left(), queue.lock_owned()).await.map_err(|_| too_fast(rate, rate.period))?;
        if let Some(oldest) = starts.len().checked_sub(rate.calls) {
            let wait = rate.period.saturating_sub(starts[oldest].elapsed());
            if wait > time_left() {
                return Err(too_fast(rate, wait));
            }
            sleep(wait).await;
        }
        Ok(starts)
    }
}
