//! Orders a session's calls by what they touch, so that the result is what running them one by
//! one would give.
//!
//! Each call takes a ticket on arrival, declares its claim, and waits for the earlier tickets that
//! conflict with it. A call only ever waits for an earlier one, so there is no deadlock.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;

use tokio::sync::Semaphore;

use crate::engine::catalog::Entry;
use crate::engine::tool::{Context, Effects, Result};
use crate::sys::path;
use crate::sys::sync::lock;

/// What a call touches.
pub(super) enum Claim {
    /// The claim is not known yet, so it may be anything.
    Undeclared,
    /// The call may touch anything.
    Alone,
    /// It writes nothing, and may read anything.
    ReadsAll,
    /// The call touches nothing that another call could.
    Nothing,
    /// Each path, with whether it is written.
    Paths(Vec<(PathBuf, bool)>),
}

impl Claim {
    /// The claim of a tool's calls, as far as it is known without their arguments.
    #[inline]
    pub(super) fn of_tool(entry: &Entry) -> Self {
        match entry.tool.effects {
            Some(_) => Self::Undeclared,
            None if entry.policy.parallel => Self::Nothing,
            None if entry.policy.read_only => Self::ReadsAll,
            None => Self::Alone,
        }
    }

    pub(super) fn of_call(entry: &Entry, arguments: &str, ctx: &Context) -> Result<Self> {
        let Some(effects) = &entry.tool.effects else { return Ok(Self::of_tool(entry)) };
        let Effects { alone, reads, writes } = super::guard::caught(|| effects(arguments, ctx))?;
        if alone {
            return Ok(if entry.policy.read_only { Self::ReadsAll } else { Self::Alone });
        }
        let paths = reads.iter().map(|path| (path, false)).chain(writes.iter().map(|path| (path, true)));
        let each = |(path, is_written)| {
            path::identities(&ctx.resolve(path)).into_iter().map(move |name| (name, is_written))
        };
        Ok(Self::Paths(paths.flat_map(each).collect()))
    }

    #[inline]
    fn may_write(&self) -> bool {
        self.is_barrier()
            || matches!(self, Self::Paths(paths) if paths.iter().any(|(_, is_written)| *is_written))
    }

    fn is_barrier(&self) -> bool {
        matches!(self, Self::Undeclared | Self::Alone)
    }

    /// Whether a call with this claim has to wait for an `earlier` one. One that is undeclared
    /// waits only to work out its paths, which a call that runs alone may change by moving folder.
    fn waits_for(&self, earlier: &Self) -> bool {
        let overlap = |one: &PathBuf, other: &PathBuf| {
            let [one, other] = [one, other].map(|path| path.as_os_str().as_encoded_bytes());
            let (short, long) = if one.len() < other.len() { (one, other) } else { (other, one) };
            long.strip_prefix(short).is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || short == b"/")
        };
        match (self, earlier) {
            (Self::Alone, _) => true,
            (_, earlier) if earlier.is_barrier() => true,
            (Self::ReadsAll, Self::Paths(paths)) | (Self::Paths(paths), Self::ReadsAll) => {
                paths.iter().any(|(_, is_written)| *is_written)
            }
            (Self::Paths(own), Self::Paths(theirs)) => own.iter().any(|(one, writes)| {
                theirs.iter().any(|(other, wrote)| (*writes || *wrote) && overlap(one, other))
            }),
            _ => false,
        }
    }
}

/// Why a call stopped waiting without getting its turn.
pub(super) enum Blocked {
    /// An earlier call of its batch waits for an approval that was put off.
    ByPending,
    /// An earlier call is over, but its thread could not be stopped and has not ended.
    ByAbandoned,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TicketState {
    Active,
    /// The call waits for an approval, and holds its place until the end of this batch.
    Deferred(u64),
    /// The call is over, but its thread still runs.
    Abandoned,
}

struct Waiter {
    number: u64,
    claim: Claim,
    state: TicketState,
    /// The batch that it has waited for, if that can be put off.
    batch: Option<u64>,
    waiting: Vec<Waker>,
}

#[derive(Default)]
struct Queue {
    /// The calls that hold a ticket, in order of arrival.
    waiters: VecDeque<Waiter>,
    issued: u64,
    /// How many of the waiters may write, or may turn out to. With none, a reader looks at no other.
    writers: usize,
}

pub(in crate::engine) struct Scheduler {
    queue: Mutex<Queue>,
    pub(super) max_parallel: usize,
    slots: Semaphore,
    /// Counts the slots that were waited for and got, which shows that the queue moves.
    handed_over: AtomicU64,
}

/// A call's place in the order, given up when this is dropped.
pub(super) struct Ticket {
    scheduler: Arc<Scheduler>,
    number: u64,
    has_slot: bool,
    /// Whether the queue was empty on arrival, so that there can be nothing to wait for.
    is_first: bool,
}

impl Scheduler {
    pub(super) fn new(max_parallel: usize) -> Arc<Self> {
        let slots = Semaphore::new(max_parallel);
        Arc::new(Self { queue: Mutex::default(), max_parallel, slots, handed_over: AtomicU64::new(0) })
    }

    #[inline]
    pub(super) fn enter(self: &Arc<Self>, claim: Claim) -> Ticket {
        let mut queue = lock(&self.queue);
        queue.issued += 1;
        let number = queue.issued;
        let is_first = queue.waiters.is_empty();
        queue.writers += usize::from(claim.may_write());
        queue.waiters.push_back(Waiter {
            number,
            claim,
            state: TicketState::Active,
            batch: None,
            waiting: Vec::new(),
        });
        Ticket { scheduler: Arc::clone(self), number, has_slot: false, is_first }
    }
}

impl Queue {
    #[inline]
    fn position(&self, number: u64) -> usize {
        self.waiters.partition_point(|waiter| waiter.number < number)
    }
}

impl Ticket {
    fn change(&self, change: impl FnOnce(&mut Waiter)) {
        let mut queue = lock(&self.scheduler.queue);
        let position = queue.position(self.number);
        queue.writers -= usize::from(queue.waiters[position].claim.may_write());
        change(&mut queue.waiters[position]);
        queue.writers += usize::from(queue.waiters[position].claim.may_write());
        let waiting = std::mem::take(&mut queue.waiters[position].waiting);
        drop(queue);
        waiting.into_iter().for_each(Waker::wake);
    }

    pub(super) fn declare(&self, claim: Claim) {
        self.change(|waiter| waiter.claim = claim);
    }

    /// Holds the place for a call of `batch` that will not run now.
    pub(super) fn park(&self, batch: u64) {
        self.change(|waiter| waiter.state = TicketState::Deferred(batch));
        // Others of the batch may be waiting for another batch's call that now waits for this one.
        let waiting: Vec<_> = lock(&self.scheduler.queue)
            .waiters
            .iter_mut()
            .flat_map(|waiter| std::mem::take(&mut waiter.waiting))
            .collect();
        waiting.into_iter().for_each(Waker::wake);
    }

    pub(super) fn abandon(&self) {
        self.change(|waiter| waiter.state = TicketState::Abandoned);
    }

    #[inline]
    pub(super) fn is_first(&self) -> bool {
        self.is_first
    }

    /// Waits until no earlier call conflicts, but only for `patience` on one that is abandoned.
    pub(super) async fn turn(&self, batch: Option<u64>, patience: Duration) -> Result<(), Blocked> {
        let mut deadline = None;
        poll_fn(|cx| {
            let mut queue = lock(&self.scheduler.queue);
            let own = queue.position(self.number);
            queue.waiters[own].batch = batch;
            if queue.writers == 0 {
                return Poll::Ready(Ok(()));
            }
            // A call waits for the nearest conflict, so that the end of a call wakes few others.
            let Some(nearest) = (0..own)
                .rev()
                .find(|&earlier| queue.waiters[own].claim.waits_for(&queue.waiters[earlier].claim))
            else {
                return Poll::Ready(Ok(()));
            };
            // Another batch's call behind a deferred one may wait for it, and so for the end of this very batch.
            let is_deferred =
                |waiter: &Waiter| batch.is_some_and(|batch| waiter.state == TicketState::Deferred(batch));
            let is_of_another_batch = queue.waiters[nearest].batch != batch;
            if is_deferred(&queue.waiters[nearest])
                || is_of_another_batch && queue.waiters.range(..nearest).any(is_deferred)
            {
                return Poll::Ready(Err(Blocked::ByPending));
            }
            let blocker = &mut queue.waiters[nearest];
            if !blocker.waiting.iter().any(|waker| waker.will_wake(cx.waker())) {
                blocker.waiting.push(cx.waker().clone());
            }
            if blocker.state != TicketState::Abandoned {
                return Poll::Pending;
            }
            let deadline = deadline.get_or_insert_with(|| Box::pin(tokio::time::sleep(patience)));
            deadline.as_mut().poll(cx).map(|()| Err(Blocked::ByAbandoned))
        })
        .await
    }

    #[inline]
    pub(super) fn try_slot(&mut self) -> bool {
        self.has_slot = self.scheduler.slots.try_acquire().map(tokio::sync::SemaphorePermit::forget).is_ok();
        self.has_slot
    }

    /// Waits for one of the `max_parallel` slots, until `patience` passes with none coming free.
    pub(super) async fn slot(&mut self, patience: Duration) -> bool {
        let Scheduler { slots, handed_over, .. } = &*self.scheduler;
        let mut acquiring = std::pin::pin!(slots.acquire());
        loop {
            let before = handed_over.load(Ordering::Relaxed);
            if let Ok(permit) = tokio::time::timeout(patience, acquiring.as_mut()).await {
                handed_over.fetch_add(1, Ordering::Relaxed);
                self.has_slot = permit.map(tokio::sync::SemaphorePermit::forget).is_ok();
                return self.has_slot;
            } else if handed_over.load(Ordering::Relaxed) == before {
                return false;
            }
        }
    }
}

impl Drop for Ticket {
    #[inline]
    fn drop(&mut self) {
        if self.has_slot {
            self.scheduler.slots.add_permits(1);
        }
        let mut queue = lock(&self.scheduler.queue);
        let position = queue.position(self.number);
        let waiter = queue.waiters.remove(position);
        queue.writers -= usize::from(waiter.as_ref().is_some_and(|waiter| waiter.claim.may_write()));
        drop(queue);
        waiter.into_iter().flat_map(|waiter| waiter.waiting).for_each(Waker::wake);
    }
}
