//! A tool's own limits, which hold across all sessions of a rack, and across reloads.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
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
                "the tool takes {limit} at a time, and stayed busy for {}",
                humantime::format_duration(entry.policy.max_wait)
            ))),
        }
    }

    /// Waits until `rate_limit` lets another call start. A wait that would be too long fails at once.
    pub(super) async fn pace(&self, entry: &Entry) -> Result<()> {
        for (tool, rate) in entry.limits().filter_map(|tool| Some((tool.name, tool.rate_limit?))) {
            self.take_start(tool, rate, entry).await?;
        }
        Ok(())
    }

    async fn take_start(&self, tool: Name, Rate { calls, period }: Rate, entry: &Entry) -> Result<()> {
        let arrived = Instant::now();
        let starts = Arc::clone(lock(&self.started).entry(tool).or_default());
        let too_fast =
            || overloaded(format!("the tool takes {calls} every {}", humantime::format_duration(period)));
        let mut starts = timeout(entry.policy.max_wait, starts.lock()).await.map_err(|_| too_fast())?;
        if let Some(oldest) = starts.len().checked_sub(calls) {
            let wait = period.saturating_sub(starts[oldest].elapsed());
            if wait > entry.policy.max_wait.saturating_sub(arrived.elapsed()) {
                return Err(too_fast());
            }
            sleep(wait).await;
            starts.drain(..=oldest);
        }
        starts.push_back(Instant::now());
        Ok(())
    }
}
