//! What a call needs only once it streams, waits or calls another tool.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Context, ShapedCall, Sink, Verdict};
use crate::engine::executor::Scheduler;
use crate::sys::sync::lock;

/// The permits that a handler's thread holds for as long as it runs, even after its call has timed out.
pub(in crate::engine) type ThreadGuards = Mutex<Vec<Box<dyn Send>>>;

pub(in crate::engine) struct CallState {
    /// The name of the tool whose handler runs.
    pub(in crate::engine) tool: Arc<str>,
    pub(in crate::engine) serial: u64,
    pub(in crate::engine) parent: Option<Arc<CallState>>,
    pub(in crate::engine) cancel: CancellationToken,
    pub(super) sink: Arc<Mutex<Sink>>,
    /// This is set before the handler starts, if the tool has a `result`.
    pub(in crate::engine) shaped: OnceLock<Box<ShapedCall>>,
    /// Whether a hook has to let the result by before a model may read any of it.
    is_reviewed: AtomicBool,
    /// The scheduler that orders this call's inner calls.
    pub(in crate::engine) inner: OnceLock<Arc<Scheduler>>,
    /// The guards of the thread which runs the handler, while there is one.
    thread: OnceLock<Weak<ThreadGuards>>,
    /// Whether the handler has learnt that it is cancelled, so that its return may be an early one.
    noticed: AtomicBool,
    pauses: Mutex<Pauses>,
    /// What the tool's `assess` last said, unless that was to allow the call.
    pub(in crate::engine) assessed: Mutex<Option<Verdict>>,
    /// A timeout below the tool's, which the handler sets before it first waits.
    pub(in crate::engine) timeout: OnceLock<Duration>,
    /// Whether a program reads its inner calls' results, which then come whole and unmarked.
    pub(in crate::engine) is_program: AtomicBool,
    /// Whether an inner call's result was data from outside, so that its own result has to be marked.
    pub(in crate::engine) is_tainted: AtomicBool,
}

#[derive(Default)]
struct Pauses {
    /// How many pauses are going on, and since when the clock has been stopped.
    open: Option<(usize, Instant)>,
    past: Duration,
}

impl CallState {
    pub(super) fn new(ctx: &Context, cancel: CancellationToken, parent: Option<Arc<Self>>) -> Arc<Self> {
        let call_state = Arc::new(Self {
            tool: Arc::clone(&ctx.binding().handler),
            serial: ctx.serial,
            parent,
            cancel,
            sink: Arc::new(Mutex::new(Sink::of(ctx))),
            shaped: OnceLock::new(),
            is_reviewed: AtomicBool::new(false),
            inner: OnceLock::new(),
            thread: OnceLock::new(),
            noticed: AtomicBool::new(false),
            pauses: Mutex::default(),
            assessed: Mutex::default(),
            timeout: OnceLock::new(),
            is_program: AtomicBool::new(false),
            is_tainted: AtomicBool::new(false),
        });
        if call_state.is_for_program() {
            lock(&call_state.sink).hold_whole();
        }
        call_state
    }

    /// Whether a program reads this call's result, in place of a model.
    pub(in crate::engine) fn is_for_program(&self) -> bool {
        self.parent.as_ref().is_some_and(|parent| parent.is_program.load(Ordering::Relaxed))
    }

    /// Keeps this call's result from being cut to size and saved before the hooks have seen it.
    pub(in crate::engine) fn hold_for_review(&self) {
        self.is_reviewed.store(true, Ordering::Relaxed);
        lock(&self.sink).hold_whole();
    }

    /// Whether the handler may save a text for a model to read, which no hook and no `result` would then see.
    pub(in crate::engine) fn may_save(&self) -> bool {
        !self.is_reviewed.load(Ordering::Relaxed) && self.shaped.get().is_none()
    }

    /// Puts `bytes` before the text of the outcome, as if the handler had streamed them.
    pub(in crate::engine) fn write_output(&self, bytes: &[u8]) {
        lock(&self.sink).write(bytes);
    }

    /// This call, its parent, and so on up.
    pub(in crate::engine) fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |call| call.parent.as_deref())
    }

    pub(super) fn notice(&self, is_cancelled: bool) -> bool {
        self.noticed.fetch_or(is_cancelled, Ordering::Relaxed);
        is_cancelled
    }

    pub(in crate::engine) fn has_noticed(&self) -> bool {
        self.noticed.load(Ordering::Relaxed)
    }

    /// Takes the call's sink, if the tool has streamed into it or it `is_needed` anyway. What the tool writes later
    /// is lost.
    pub(in crate::engine) fn take_sink(&self, is_needed: impl FnOnce() -> bool) -> Option<Sink> {
        let mut sink = lock(&self.sink);
        (!sink.is_empty() || is_needed()).then(|| std::mem::take(&mut *sink))
    }

    /// Says that the handler runs on a thread, for as long as the result is kept.
    pub(super) fn enter_thread(&self) -> Arc<ThreadGuards> {
        let guards = Arc::default();
        self.thread.get_or_init(|| Arc::downgrade(&guards));
        guards
    }

    pub(in crate::engine) fn running_thread(&self) -> Option<Arc<ThreadGuards>> {
        self.thread.get()?.upgrade()
    }

    /// Awaits a person, with the timeouts of this call and of those above it stopped.
    pub(in crate::engine) async fn off_the_clock<T>(&self, waiting: impl Future<Output = T>) -> T {
        struct Resume<'a>(&'a CallState);

        impl Drop for Resume<'_> {
            fn drop(&mut self) {
                for mut pauses in self.0.lineage().map(|call| lock(&call.pauses)) {
                    match pauses.open.take() {
                        Some((count @ 2.., since)) => pauses.open = Some((count - 1, since)),
                        last => pauses.past += last.map(|(_, since)| since.elapsed()).unwrap_or_default(),
                    }
                }
            }
        }

        for call in self.lineage() {
            lock(&call.pauses).open.get_or_insert((0, Instant::now())).0 += 1;
        }
        let _resume = Resume(self);
        waiting.await
    }

    /// Waits until the clock has run for `time` more.
    pub(in crate::engine) async fn worked_for(&self, time: Duration) {
        let since = Instant::now();
        let paused_before = self.paused();
        let used = || since.elapsed().saturating_sub(self.paused().saturating_sub(paused_before));
        while let Some(left) = time.checked_sub(used()).filter(|left| !left.is_zero()) {
            tokio::time::sleep(left).await;
        }
    }

    /// How long the clock has been stopped in all.
    fn paused(&self) -> Duration {
        let pauses = lock(&self.pauses);
        pauses.past + pauses.open.map(|(_, since)| since.elapsed()).unwrap_or_default()
    }
}
