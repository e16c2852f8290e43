//! Counts the requests, streams or sessions that are open, and refuses those over a limit.

use http::StatusCode;
use tokio_util::task::TaskTracker;

use super::access::Refusal;

pub(super) struct Limiter {
    permits: TaskTracker,
    limit: usize,
}

/// Counts against a [`Limiter`] until it is dropped.
pub(super) type Permit = tokio_util::task::task_tracker::TaskTrackerToken;

impl Limiter {
    pub(super) fn new(limit: usize) -> Self {
        Self { permits: TaskTracker::new(), limit }
    }

    /// Gives a permit, or else a refusal with `status` and the message `if_full`.
    pub(super) fn enter(&self, status: StatusCode, if_full: &'static str) -> Result<Permit, Refusal> {
        // The permit is counted before the checks, so that `close` waits for everyone who has passed them.
        let permit = self.permits.token();
        if self.is_closed() {
            return Err(Refusal::stopping());
        }
        if self.count() > self.limit { Err(Refusal::retryable(status, if_full)) } else { Ok(permit) }
    }

    pub(super) fn count(&self) -> usize {
        self.permits.len()
    }

    pub(super) fn is_closed(&self) -> bool {
        self.permits.is_closed()
    }

    /// Gives no more permits, and waits until all that were given have been dropped.
    pub(super) async fn close(&self) {
        self.permits.close();
        self.permits.wait().await;
    }
}
