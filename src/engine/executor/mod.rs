//! Runs a session's calls, so that each gets exactly one outcome whatever its handler does.
//!
//! [`Executor::run_call`] is the way of every call, from every interface. It finds the tool and checks the arguments.
//! `admission` then waits for the call's turn, the hooks, the verdict and the tool's limits. `guard` runs the
//! handler, and `output` makes the result fit for a model. A call that has nothing to wait for skips `admission`,
//! which keeps it within a few hundred nanoseconds.

mod admission;
mod approval;
mod approver;
mod batch;
mod briefing;
mod guard;
mod hook_program;
mod hooks;
mod limits;
pub(in crate::engine) mod meta_tools;
mod observe;
mod output;
mod pending;
mod preview;
mod repeats;
mod scheduler;
mod served_call;
mod shape;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use self::admission::{Admission, CallPermits, Halt};
pub(in crate::engine) use self::approval::Approvals;
pub(in crate::engine) use self::approver::AnyApprover;
pub use self::approver::{Answer, ApprovalRequest, Approver};
pub use self::batch::Batch;
use self::batch::Deferral;
pub(in crate::engine) use self::batch::{BatchOptions, DEFAULT_MAX_BATCH_OUTPUT, Report};
pub(in crate::engine) use self::briefing::briefing;
pub(in crate::engine) use self::hooks::DEFAULT_TIMEOUT as DEFAULT_HOOK_TIMEOUT;
pub use self::hooks::{Hook, Intercept};
use self::limits::Limits;
pub(in crate::engine) use self::observe::Audit;
use self::observe::CallReporter;
pub(in crate::engine) use self::output::render;
pub use self::pending::{PendingBatch, ResumeError};
pub use self::preview::Preview;
use self::repeats::Repeats;
use self::scheduler::Claim;
pub(in crate::engine) use self::scheduler::Scheduler;
pub(crate) use self::served_call::{CallResult, ServedCall};
use crate::engine::args::Prepared;
use crate::engine::catalog::{Entry, Offer};
use crate::engine::store::resumed::Resumed;
use crate::engine::tool::{
    Binding, Context, Error, ErrorKind, MetaTool, Outcome, Ran, Repair, Result, SessionState, Status,
};
use crate::sys::interception;
use crate::sys::sync::BoxFuture;

const DEFAULT_MAX_PARALLEL: usize = 16;

/// How deep tools may call each other. A tool that calls itself would otherwise exhaust the stack.
const MAX_NESTING: usize = 16;

/// What the sessions of one rack share.
#[derive(Default)]
pub(in crate::engine) struct Shared {
    limits: Limits,
    resumed: Resumed,
    serials: AtomicU64,
}

/// What holds for a session's calls, from one load of its rack.
pub(in crate::engine) struct SessionSnapshot {
    pub(in crate::engine) generation: u64,
    pub(in crate::engine) offer: Arc<Offer>,
    pub(in crate::engine) hooks: Arc<[Hook]>,
}

/// Runs the calls of one session.
pub(in crate::engine) struct Executor {
    shared: Arc<Shared>,
    session_state: Arc<SessionState>,
    scheduler: Arc<Scheduler>,
    pub(in crate::engine) approvals: Approvals,
    pub(in crate::engine) audit: Option<Audit>,
    repeats: Repeats,
    /// The calls that run to their end even if they are cancelled.
    pub(in crate::engine) finishing: TaskTracker,
}

struct Request<'a> {
    id: &'a str,
    name: &'a str,
    arguments: &'a str,
    parent: Option<&'a Context>,
    deferral: Option<&'a Deferral<'a>>,
    /// What cancels this call and no other.
    cancel: Option<&'a CancellationToken>,
    /// Why it cannot run, if its batch already knows.
    refusal: Option<Error>,
    /// Whether the call is in no batch. A batch may still shorten a result, so it adds the final marks itself.
    is_alone: bool,
}

fn not_started() -> Error {
    Error::of(ErrorKind::Cancelled, "the call was cancelled before it started")
}

impl Executor {
    pub(in crate::engine) fn new(
        shared: Arc<Shared>,
        offer: &Offer,
        approvals: Approvals,
        audit: Option<Audit>,
        finishing: TaskTracker,
    ) -> Arc<Self> {
        let scheduler =
            Scheduler::new(offer.catalog.config.tools.defaults.max_parallel.unwrap_or(DEFAULT_MAX_PARALLEL));
        let session_state = Arc::clone(&offer.session_state);
        Arc::new(Self {
            shared,
            session_state,
            scheduler,
            approvals,
            audit,
            repeats: Repeats::default(),
            finishing,
        })
    }

    /// Runs one call, outside any batch.
    #[inline]
    pub(in crate::engine) fn call<'a>(
        self: &'a Arc<Self>,
        snapshot: &'a Arc<SessionSnapshot>,
        name: &'a str,
        arguments: &'a str,
        parent: Option<&'a Context>,
    ) -> impl Future<Output = Outcome> {
        let id = parent.map_or("", Context::call_id);
        self.run_call(
            snapshot,
            Request {
                id,
                name,
                arguments,
                parent,
                deferral: None,
                cancel: None,
                refusal: None,
                is_alone: true,
            },
        )
    }

    /// Takes the call's place in the order before it first waits for anything.
    ///
    /// A future is copied whole into the one that awaits it, and that was most of a quick call's
    /// time. So the usual way is this one function, and what is rare is boxed.
    #[inline]
    async fn run_call(
        self: &Arc<Self>,
        snapshot: &Arc<SessionSnapshot>,
        mut request: Request<'_>,
    ) -> Outcome {
        let entry = snapshot.offer.offered.get(request.name);
        if let Some(stand_in) =
            entry.filter(|tool| tool.entry.tool.meta == Some(MetaTool::ToolCall) && request.refusal.is_none())
        {
            return self.forward(snapshot, &stand_in.entry, request).await;
        }
        let span = observe::span(request.name, request.id);
        let (ctx, mut reporter) =
            self.make_context(entry.map(|tool| &tool.binding), &snapshot.offer, &request);

        let mut outcome =
            match self.prepare(entry.map(|tool| &tool.entry), &mut request, &snapshot.offer, &ctx) {
                Err(error) => halted(error.into(), Vec::new(), &ctx, &snapshot.offer),
                Ok((entry, prepared)) => 'run: {
                    let inner = request.parent.map(|parent| self.inner_scheduler(parent));
                    let mut permits = CallPermits::new(
                        inner.as_ref().unwrap_or(&self.scheduler).enter(Claim::of_tool(entry)),
                    );
                    let prepared = match prepared {
                        Some(prepared) => prepared,
                        None => {
                            match Box::pin(prepare_aside(entry, request.arguments, &snapshot.offer)).await {
                                Ok(prepared) => prepared,
                                Err(error) => {
                                    break 'run halted(error.into(), Vec::new(), &ctx, &snapshot.offer);
                                }
                            }
                        }
                    };
                    if reporter.is_none() && span.is_disabled() && permits.is_clear(entry, snapshot) {
                        let mut outcome =
                            guard::run(entry, &prepared.text, &ctx, &mut permits.call_state).await;
                        finalize_output(&mut outcome, entry, prepared.repairs, &ctx, &snapshot.offer);
                        outcome
                    } else {
                        let admission = Admission {
                            executor: self,
                            snapshot,
                            entry,
                            ctx: &ctx,
                            deferral: request.deferral,
                        };
                        Box::pin(
                            self.run_admitted(admission, prepared, permits, &mut reporter)
                                .instrument(span.clone()),
                        )
                        .await
                    }
                }
            };
        if let Some(reporter) = &mut reporter {
            reporter.finished(&outcome);
        }
        observe::record(&span, &outcome);
        self.repeats.note(request.arguments, &mut outcome);
        if let Some(parent) =
            request.parent.filter(|parent| parent.call_state().is_program.load(Ordering::Relaxed))
        {
            output::hand_to_program(&mut outcome, parent);
        }
        if request.is_alone {
            output::seal(&mut outcome);
        }
        outcome
    }

    /// Runs the call that `request` stands for, and answers under the name that the model used.
    fn forward<'a>(
        self: &'a Arc<Self>,
        snapshot: &'a Arc<SessionSnapshot>,
        stand_in: &'a Entry,
        request: Request<'a>,
    ) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            let forwarded = meta_tools::forwarded(stand_in, request.arguments, &snapshot.offer);
            let request = match &forwarded {
                Ok((name, arguments)) => Request { name, arguments, ..request },
                Err(error) => Request { refusal: Some(error.clone()), ..request },
            };
            Outcome { tool: Arc::clone(&stand_in.tool.name), ..self.run_call(snapshot, request).await }
        })
    }

    /// Makes the call's context, and its reporter if there is a listener or an audit log.
    #[inline]
    fn make_context(
        &self,
        binding: Option<&Arc<Binding>>,
        offer: &Offer,
        request: &Request<'_>,
    ) -> (Context, Option<Box<CallReporter>>) {
        let mut ctx =
            Context::new(binding.map_or_else(|| self.unbound(offer, request.name), Arc::clone), request.id);
        let is_reported = self.audit.is_some() || self.session_state.listener.is_some();
        if is_reported {
            ctx.serial = self.shared.serials.fetch_add(1, Ordering::Relaxed) + 1;
        }
        if let Some(parent) = request.parent {
            ctx = ctx.under(parent);
        } else if let Some(cancel) = request.cancel {
            ctx = ctx.cancelled_by(cancel);
        }
        let reporter = is_reported.then(|| CallReporter::new(&ctx, self.audit.as_ref()));
        (ctx, reporter)
    }

    /// Stands in for the binding of a tool that is not offered, so that its refusal is reported,
    /// masked and limited like any other.
    #[cold]
    fn unbound(&self, offer: &Offer, name: &str) -> Arc<Binding> {
        Arc::new(Binding::bare(Arc::clone(&self.session_state), Arc::clone(&offer.vars), name))
    }

    #[inline]
    fn prepare<'a, 'r>(
        &self,
        entry: Option<&'a Arc<Entry>>,
        request: &mut Request<'r>,
        offer: &Offer,
        ctx: &Context,
    ) -> Result<(&'a Arc<Entry>, Option<Prepared<'r>>)> {
        let entry =
            request.refusal.take().map_or_else(|| self.resolve_tool(entry, request.name, offer, ctx), Err)?;
        Ok((entry, entry.prepare_if_quick(request.arguments, &offer.vars)?))
    }

    /// Runs a call that has to wait, or to be approved, hooked, reported or kept from cancellation.
    async fn run_admitted(
        &self,
        admission: Admission<'_>,
        mut prepared: Prepared<'_>,
        mut permits: CallPermits,
        reporter: &mut Option<Box<CallReporter>>,
    ) -> Outcome {
        let Admission { snapshot, entry, ctx, .. } = admission;
        let admitted = if permits.is_clear(entry, snapshot) {
            Ok(())
        } else {
            admission.admit(&mut prepared, &mut permits).await
        };
        let report = |()| match reporter {
            Some(reporter) => reporter.started(&prepared.text, entry.policy.read_only).map_err(Halt::from),
            None => Ok(()),
        };
        if let Err(halt) = admitted.and_then(report) {
            return halted(halt, prepared.repairs, ctx, &snapshot.offer);
        }
        if !entry.policy.finish_on_cancel {
            return run_handler(entry, prepared, ctx, snapshot, permits).await;
        }

        // The call gets a task of its own and keeps its session open, so that dropping the caller cannot stop it.
        let prepared = Prepared { text: prepared.text.into_owned().into(), repairs: prepared.repairs };
        let name = Arc::clone(&entry.tool.name);
        let entry = Arc::clone(entry);
        let snapshot = Arc::clone(snapshot);
        let reporter = reporter.take();
        let ctx = ctx.shielded();
        let session = ctx.host();
        let task = async move {
            let _open = session;
            let outcome = run_handler(&entry, prepared, &ctx, &snapshot, permits).await;
            if let Some(mut reporter) = reporter {
                reporter.finished(&outcome);
            }
            outcome
        };
        let joined = self.finishing.spawn(interception::inherited(task.in_current_span())).await;
        joined.unwrap_or_else(|cause| Outcome::failed(name, Ran::Unknown, Error::internal(cause)))
    }

    /// Gives the tool, unless it is not offered, or the call is cancelled or nested too deep.
    #[inline]
    fn resolve_tool<'a>(
        &self,
        entry: Option<&'a Arc<Entry>>,
        name: &str,
        offer: &Offer,
        ctx: &Context,
    ) -> Result<&'a Arc<Entry>> {
        match ctx.call_state_if_made().filter(|call_state| call_state.parent.is_some()) {
            Some(call_state) if call_state.lineage().count() > MAX_NESTING + 1 => {
                Err(Error::of(ErrorKind::TooLarge, "tools are calling each other more than 16 levels deep"))
            }
            // An inner call goes by its parent alone, which may be one that outlasts a cancellation.
            Some(call_state) if call_state.cancel.is_cancelled() => Err(not_started()),
            None if self.session_state.is_cancelled() => Err(not_started()),
            _ => entry.ok_or_else(|| offer.refusal(name)),
        }
    }

    /// Does `work` for a session that the running call `parent` has opened. That session orders its
    /// calls apart from its siblings', and can cancel them as `parent` can.
    pub(in crate::engine) async fn branched<F: Future>(
        &self,
        parent: &Context,
        work: impl FnOnce(Context) -> F,
    ) -> F::Output {
        let branch = parent.branch(self.scheduler.clone());
        let stop = self.session_state.cancellation();
        let mut working = std::pin::pin!(work(branch.clone()));
        tokio::select! {
            biased;
            () = stop.cancelled() => branch.cancellation().cancel(),
            done = &mut working => return done,
        }
        working.await
    }

    /// The scheduler that orders the inner calls of `parent`, apart from all other calls.
    fn inner_scheduler(&self, parent: &Context) -> Arc<Scheduler> {
        Arc::clone(parent.call_state().inner.get_or_init(|| Scheduler::new(self.scheduler.max_parallel)))
    }
}

/// Checks long arguments on a thread that serves no other call.
async fn prepare_aside(entry: &Arc<Entry>, arguments: &str, offer: &Offer) -> Result<Prepared<'static>> {
    let vars = Arc::clone(&offer.vars);
    let entry = Arc::clone(entry);
    let arguments = arguments.to_owned();
    let prepare = move || {
        let Prepared { text, repairs } = entry.prepare(&arguments, &vars)?;
        Ok(Prepared { text: text.into_owned().into(), repairs })
    };
    let Ok(runtime) = tokio::runtime::Handle::try_current() else { return prepare() };
    let unchecked = |error| Err(Error::internal(format!("the arguments could not be checked: {error}")));
    runtime.spawn_blocking(prepare).await.unwrap_or_else(unchecked)
}

/// The outcome of a call that never started.
#[cold]
fn halted(halt: Halt, repairs: Vec<Repair>, ctx: &Context, offer: &Offer) -> Outcome {
    let tool = Arc::clone(&ctx.binding().tool);
    let mut outcome = match halt {
        Halt::Refused(error) => Outcome::failed(tool, Ran::No, error),
        Halt::Pending(why) => {
            let error = Error::of(ErrorKind::Pending, format!("the call has not run yet, since {why}"));
            Outcome { status: Status::Pending, ..Outcome::failed(tool, Ran::No, error) }
        }
    };
    outcome.repairs = repairs;
    output::drain(&mut outcome, ctx, offer);
    outcome
}

/// Makes what a handler gave fit for a model.
#[inline]
fn finalize_output(outcome: &mut Outcome, entry: &Entry, repairs: Vec<Repair>, ctx: &Context, offer: &Offer) {
    let is_tainted =
        ctx.call_state_if_made().is_some_and(|call_state| call_state.is_tainted.load(Ordering::Relaxed));
    // A model may have sent a null to clear something. A built-in tool that can do so takes the null itself.
    outcome.tells_dropped =
        !repairs.is_empty() && !entry.policy.read_only && !entry.is_builtin && outcome.ran != Ran::No;
    outcome.repairs = repairs;
    outcome.is_untrusted = entry.policy.untrusted && outcome.ran != Ran::No || is_tainted;
    output::drain(outcome, ctx, offer);
}

/// Runs the handler, shapes its result, and shows that to the hooks.
async fn run_handler(
    entry: &Entry,
    prepared: Prepared<'_>,
    ctx: &Context,
    snapshot: &SessionSnapshot,
    mut permits: CallPermits,
) -> Outcome {
    let is_reviewed = snapshot.hooks.iter().any(|hook| hook.reviews(entry));
    if is_reviewed {
        ctx.call_state().hold_for_review();
    }
    shape::prepare(entry, ctx);
    let mut outcome = guard::run(entry, &prepared.text, ctx, &mut permits.call_state).await;
    if let Some(call) = ctx.shaped() {
        outcome = Box::pin(shape::apply(outcome, call, ctx)).await;
    }
    finalize_output(&mut outcome, entry, prepared.repairs, ctx, &snapshot.offer);
    if is_reviewed {
        Box::pin(hooks::review(&mut outcome, entry, &prepared.text, ctx, snapshot)).await;
    }
    outcome
}
