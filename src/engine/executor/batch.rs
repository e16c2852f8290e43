//! Runs many calls at once, and gives each its one outcome.

use std::future::poll_fn;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Poll;

use futures_util::stream::{FuturesUnordered, StreamExt};
use serde_json::Value;

use super::approver::{Answer, ApprovalRequest};
use super::pending::{CallProgress, PendingBatch, ResumeError, StoredCall};
use super::scheduler::Ticket;
use super::{Executor, Request, SessionSnapshot, not_started, output};
use crate::engine::tool::{Call, Context, Error, ErrorKind, MAX_CALLS, Outcome, Ran, Sink, Status};
use crate::engine::wire::{self, Format};

pub(in crate::engine) const DEFAULT_MAX_BATCH_OUTPUT: usize = 200_000;

/// How many calls of a batch are in the scheduler at a time, for each call that may run. A call is
/// compared with the earlier ones there, so this keeps the work linear in the size of the batch.
const QUEUED_PER_SLOT: usize = 4;

/// One outcome for each call that was given, in the same order.
#[derive(Debug, Clone)]
#[must_use = "a failed call is reported in its outcome"]
pub struct Batch {
    outcomes: Vec<Outcome>,
    pending: Option<PendingBatch>,
}

impl Batch {
    /// The batch of `calls` that a crash cut short. It runs nothing.
    ///
    /// `finished` holds what [`Session::run_reporting`](crate::Session::run_reporting) had reported.
    /// Every other call is answered as interrupted.
    pub fn interrupted(
        calls: impl IntoIterator<Item = Call>,
        finished: impl IntoIterator<Item = (usize, Outcome)>,
    ) -> Self {
        const WHY: &str = "the call was interrupted, and has not been run again. It may have done all, \
                           some or none of its work: find out before you repeat it";
        let mut finished: std::collections::HashMap<_, _> = finished.into_iter().collect();
        let answer = |(position, Call { id, name, form, .. })| {
            let lost = || Outcome::failed(name.into(), Ran::Unknown, Error::of(ErrorKind::Interrupted, WHY));
            Outcome { id, form, ..finished.remove(&position).unwrap_or_else(lost) }
        };
        Self { outcomes: calls.into_iter().enumerate().map(answer).collect(), pending: None }
    }

    /// The outcomes, in the order of the calls.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    /// The outcomes, owned.
    pub fn into_outcomes(self) -> Vec<Outcome> {
        self.outcomes
    }

    /// The messages to append to the conversation, after the model's own.
    ///
    /// A `Value` cannot hold an integer wider than 64 bits. So in [`Format::Mcp`] such an integer is exact in a
    /// result's text, and a float in its `structuredContent`. A serialized [`Outcome`] has it exact in both.
    pub fn messages(&self, format: Format) -> Vec<Value> {
        wire::messages(format, &self.outcomes)
    }

    /// The batch to store and resume, if an approver put off an answer.
    pub fn pending(&self) -> Option<&PendingBatch> {
        self.pending.as_ref()
    }
}

/// What lets one call of a batch wait for an approval.
pub(super) struct Deferral<'a> {
    pub(super) batch: u64,
    /// What was asked and answered before the batch was resumed.
    pub(super) given: Option<(&'a ApprovalRequest, &'a Answer)>,
    pub(super) asked: &'a OnceLock<Box<ApprovalRequest>>,
    /// The places of the batch's pending calls, held until its end so that nothing overtakes them.
    pub(super) parked: &'a Mutex<Vec<Ticket>>,
}

/// A call that has yet to run.
struct QueuedCall {
    call: Call,
    request: Option<Box<ApprovalRequest>>,
    answer: Option<Answer>,
    asked: OnceLock<Box<ApprovalRequest>>,
}

/// What a batch needs of the session that runs it.
#[derive(Clone, Copy)]
pub(in crate::engine) struct BatchOptions<'a> {
    /// Gives the policy that holds now.
    pub(in crate::engine) snapshot: &'a (dyn Fn() -> Arc<SessionSnapshot> + Sync),
    pub(in crate::engine) parent: Option<&'a Context>,
    /// Whether the caller can hand back a pending batch.
    pub(in crate::engine) can_wait: bool,
    pub(in crate::engine) report: Option<Report<'a>>,
}

/// Hears of each outcome as it comes, with the position of its call.
pub(in crate::engine) type Report<'a> = &'a (dyn Fn(usize, &Outcome) + Sync);

impl Executor {
    pub(in crate::engine) async fn run(
        self: &Arc<Self>,
        calls: Vec<Call>,
        options: BatchOptions<'_>,
    ) -> Batch {
        let queue = calls
            .into_iter()
            .map(|call| Ok(QueuedCall { call, request: None, answer: None, asked: OnceLock::new() }))
            .collect();
        self.run_queue(queue, options).await
    }

    pub(in crate::engine) async fn resume(
        self: &Arc<Self>,
        pending: PendingBatch,
        options: BatchOptions<'_>,
    ) -> Result<Batch, ResumeError> {
        if pending.scope != self.session_state.scope {
            return Err(ResumeError::OtherScope);
        }
        if !self.shared.resumed.claim(self.approvals.data_dir.as_deref(), &pending.id)? {
            return Err(ResumeError::AlreadyResumed);
        }
        // Under another root the same arguments mean other files, so only a refusal still stands.
        let is_same_root = pending.root == self.session_state.root.to_string_lossy();
        let stands = |answer: &Answer| is_same_root || matches!(answer, Answer::No(_));
        let queued = |StoredCall { id, name, form, state }| match state {
            CallProgress::Finished(finished) => Err(Box::new(Outcome { id, form, ..*finished })),
            CallProgress::Waiting { arguments, request, answer } => Ok(QueuedCall {
                call: Call::with_id(id, name, arguments).with_form(form),
                request,
                answer: answer.filter(stands),
                asked: OnceLock::new(),
            }),
        };
        Ok(self.run_queue(pending.calls.into_iter().map(queued).collect(), options).await)
    }

    /// Each item of `queue` is a call to run, or the outcome that it already has.
    async fn run_queue(
        self: &Arc<Self>,
        queue: Vec<Result<QueuedCall, Box<Outcome>>>,
        options: BatchOptions<'_>,
    ) -> Batch {
        let batch = self.shared.serials.fetch_add(1, Ordering::Relaxed);
        let parked = Mutex::default();
        // The token is taken now, so that a cancellation ends the whole batch, even if it is cleared before a call's turn.
        let cancellation = self.session_state.cancellation();
        let run = async |position: usize, queued: &QueuedCall| {
            let refusal = if queue.len() > MAX_CALLS {
                Some(Error::of(
                    ErrorKind::TooLarge,
                    format!(
                        "the batch has {} calls and the limit is 1,000, so none was run: send fewer",
                        queue.len()
                    ),
                ))
            } else if queued.call.refused {
                Some(Error::of(
                    ErrorKind::CutOff,
                    "the model or a content filter refused the reply, so this call was not run: do not repeat it, \
                     but take another way or tell the user",
                ))
            } else if queued.call.cut_off {
                Some(Error::of(
                    ErrorKind::CutOff,
                    "the reply was cut off before its end, so this call was not run: send it again",
                ))
            } else {
                cancellation.is_cancelled().then(not_started)
            };
            let given = queued.request.as_deref().zip(queued.answer.as_ref());
            let deferral =
                options.can_wait.then_some(Deferral { batch, given, asked: &queued.asked, parked: &parked });
            let Call { id, name, arguments, form, .. } = &queued.call;
            let request = Request {
                id: id.as_str(),
                name,
                arguments,
                parent: options.parent,
                deferral: deferral.as_ref(),
                cancel: None,
                refusal,
                is_alone: false,
            };
            let outcome = self.run_call(&(options.snapshot)(), request).await;
            let outcome = Outcome { id: id.clone(), form: form.clone(), ..outcome };
            if let Some(report) = options.report {
                let mut early = outcome.clone();
                output::seal(&mut early);
                report(position, &early);
            }
            (position, outcome)
        };

        let mut outcomes: Vec<Option<Outcome>> = vec![None; queue.len()];
        let mut under_way = FuturesUnordered::new();
        for (position, queued) in
            queue.iter().enumerate().filter_map(|(position, queued)| Some((position, queued.as_ref().ok()?)))
        {
            if under_way.len() >= QUEUED_PER_SLOT * self.scheduler.max_parallel.max(16)
                && let Some((position, outcome)) = under_way.next().await
            {
                outcomes[position] = Some(outcome);
            }
            // The call is polled once here, so that it takes its place in the order before the next one does.
            let mut call = Box::pin(run(position, queued));
            match poll_fn(|cx| Poll::Ready(call.as_mut().poll(cx))).await {
                Poll::Ready((_, outcome)) => outcomes[position] = Some(outcome),
                Poll::Pending => under_way.push(call),
            }
        }
        while let Some((position, outcome)) = under_way.next().await {
            outcomes[position] = Some(outcome);
        }
        drop(under_way);

        let offer = &(options.snapshot)().offer;
        let budget = offer.catalog.config.tools.defaults.max_batch_output.unwrap_or(DEFAULT_MAX_BATCH_OUTPUT);
        let budget = budget.saturating_sub(
            queue.iter().filter_map(|queued| queued.as_ref().err()).map(|done| done.content().len()).sum(),
        );
        let mut fresh: Vec<_> = outcomes.iter_mut().flatten().collect();
        output::fit_into_budget(&mut fresh, budget, offer, |limit| {
            Sink::new(limit, &offer.vars, self.session_state.archive.clone())
        });
        fresh.into_iter().for_each(output::seal);

        let is_pending = outcomes.iter().flatten().any(|outcome| outcome.status == Status::Pending);
        let mut all = Vec::with_capacity(queue.len());
        let mut items = Vec::new();
        for (queued, outcome) in queue.into_iter().zip(outcomes) {
            let (outcome, waiting) = match (queued, outcome) {
                (Ok(queued), Some(outcome)) if outcome.status == Status::Pending => {
                    let (request, answer) = queued
                        .asked
                        .into_inner()
                        .map_or((queued.request, queued.answer), |asked| (Some(asked), None));
                    (outcome, Some(StoredCall::waiting(queued.call, request, answer)))
                }
                (Err(outcome), _) => (*outcome, None),
                (Ok(queued), outcome) => (
                    outcome
                        .unwrap_or_else(|| Outcome::failed(queued.call.name.into(), Ran::No, not_started())),
                    None,
                ),
            };
            items.extend(is_pending.then(|| waiting.unwrap_or_else(|| StoredCall::finished(&outcome))));
            all.push(outcome);
        }
        Batch { outcomes: all, pending: is_pending.then(|| PendingBatch::new(&self.session_state, items)) }
    }
}
