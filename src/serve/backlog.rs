//! Bounds what one client on stdio can make the server hold.
//!
//! A request starts only while there is room for it and its client reads the answers. Until then it waits here,
//! as text. Reading goes on meanwhile, since a cancellation or an answer that would make room may come behind
//! it. Only when this queue is full too does the client have to wait.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rmcp::model::RequestId;
use tokio::sync::Notify;
use tokio::time::Instant;

/// The most bytes of requests under way. Each counts as 64 KiB at least, so there are at most 1,024.
const MAX_RUNNING: usize = 64 << 20;
const LEAST_RUNNING: usize = 64 << 10;

/// The most bytes that wait for the client to read them, and what a message's task is taken to cost.
const MAX_UNSENT: usize = 8 << 20;
const UNSENT_OVERHEAD: usize = 1 << 10;

/// The most bytes of requests that wait, and what a request's place in the queue is taken to cost.
const MAX_WAITING: usize = 8 << 20;
const WAITING_OVERHEAD: usize = 64;

/// How long a client that reads is kept waiting for room in the queue. After that its further requests are
/// refused, so that what it has sent behind them gets through.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) const OVERLOADED: &str = "the request was not run, since 8 MiB of requests are waiting already: send it again once some are answered";

#[derive(Default)]
pub(super) struct Backlog {
    running: Arc<Gauge>,
    unsent: Arc<Gauge>,
    waiting: VecDeque<(RequestId, Box<[u8]>)>,
    waiting_bytes: usize,
    /// This is set from when the queue is full until it is half empty.
    paused_until: Option<Instant>,
}

/// A count of the bytes that are held for one purpose.
#[derive(Default)]
pub(super) struct Gauge {
    bytes: AtomicUsize,
    fallen: Notify,
}

/// Counts on its gauge until it is dropped.
pub(super) struct Held(Arc<Gauge>, usize);

impl Gauge {
    fn hold(self: &Arc<Self>, bytes: usize) -> Held {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        Held(Arc::clone(self), bytes)
    }

    fn is_below(&self, limit: usize) -> bool {
        self.bytes.load(Ordering::Relaxed) < limit
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.bytes.fetch_sub(self.1, Ordering::Relaxed);
        self.0.fallen.notify_one();
    }
}

impl Backlog {
    /// Counts a request of this `length` as under way.
    pub(super) fn running(&self, length: usize) -> Held {
        self.running.hold(length.max(LEAST_RUNNING))
    }

    /// Counts a message of this `length` as not yet taken by the client.
    pub(super) fn unsent(&self, length: usize) -> Held {
        self.unsent.hold(length + UNSENT_OVERHEAD)
    }

    fn has_room(&self) -> bool {
        self.running.is_below(MAX_RUNNING) && self.unsent.is_below(MAX_UNSENT)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Whether a request that has just been read may start.
    pub(super) fn may_start(&self) -> bool {
        self.is_empty() && self.has_room()
    }

    /// Puts a request last in the queue, and says whether it had a place.
    pub(super) fn defer(&mut self, id: RequestId, text: &[u8]) -> bool {
        if self.waiting_bytes >= MAX_WAITING {
            return false;
        }
        self.waiting_bytes += text.len() + WAITING_OVERHEAD;
        self.waiting.push_back((id, text.into()));
        if self.waiting_bytes >= MAX_WAITING {
            self.paused_until.get_or_insert_with(|| Instant::now() + PATIENCE);
        }
        true
    }

    /// Gives the text of the first request in the queue, if it may start now.
    pub(super) fn next(&mut self) -> Option<Box<[u8]>> {
        if self.has_room() { self.remove(0) } else { None }
    }

    /// Forgets the request `id`, if it waits.
    pub(super) fn cancel(&mut self, id: &RequestId) {
        if let Some(position) = self.waiting.iter().position(|(waiting, _)| waiting == id) {
            self.remove(position);
        }
    }

    fn remove(&mut self, position: usize) -> Option<Box<[u8]>> {
        let (_, text) = self.waiting.remove(position)?;
        self.waiting_bytes -= text.len() + WAITING_OVERHEAD;
        if self.waiting_bytes < MAX_WAITING / 2 {
            self.paused_until = None;
        }
        Some(text)
    }

    /// Whether the client's next line should be read now.
    pub(super) fn wants_input(&mut self) -> bool {
        let Some(until) = &mut self.paused_until else { return true };
        // Time in which the client does not read is no sign that the calls are stuck.
        if !self.unsent.is_below(MAX_UNSENT) {
            *until = Instant::now() + PATIENCE;
        }
        *until <= Instant::now()
    }

    /// Waits until `next` or `wants_input` may have a new answer.
    pub(super) fn changed(&self) -> impl Future<Output = ()> + use<> {
        let gauges = [&self.running, &self.unsent].map(Arc::clone);
        let pause = self.paused_until.map(|until| until.saturating_duration_since(Instant::now()));
        let pause = pause.filter(|pause| !pause.is_zero()).unwrap_or(PATIENCE);
        async move {
            tokio::select! {
                () = gauges[0].fallen.notified() => {}
                () = gauges[1].fallen.notified() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }
}
