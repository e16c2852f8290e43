//! The model sent these calls: how do they all finish safely? It knows no tool by name.
//!
//! One call goes: is it offered, decode its arguments, `admission`, `guard`, `output`.

mod admission;
mod approval;
mod approver;
mod batch;
mod guard;
mod hooks;
mod limits;
mod observe;
mod output;
mod pending;
mod preview;
mod repeats;
mod scheduler;
pub(crate) mod services;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio_util::task::TaskTracker;
use tracing::Instrument;

use self::admission::{Admission, Halt, Holds};
pub(crate) use self::approval::Approvals;
pub(crate) use self::approver::AnyApprover;
pub use self::approver::{Answer, ApprovalRequest, Approver};
pub use self::batch::Batch;
use self::batch::Deferral;
pub(crate) use self::batch::Setting;
pub use self::hooks::{Hook, Intercept};
use self::limits::Limits;
pub(crate) use self::observe::Audit;
use self::observe::Witness;
pub(crate) use self::output::render;
pub use self::pending::{PendingBatch, ResumeError};
pub use self::preview::Preview;
use self::repeats::Repeats;
use self::scheduler::{Claim, Scheduler};
use crate::catalog::{Entry, Offer};
use crate::store::resumed::Resumed;
use crate::tool::{
    Binding, Context, DEFAULT_MAX_OUTPUT, Environment, Error, ErrorKind, Outcome, Ran, Result, Service,
    Status,
};

const DEFAULT_MAX_PARALLEL: usize = 16;

/// How deep tools may call each other. A tool that calls itself would otherwise exhaust the stack.
const MAX_NESTING: usize = 16;

/// What the sessions of one rack share.
#[derive(Default)]
pub(crate) struct Shared {
    limits: Limits,
    resumed: Resumed,
    serials: AtomicU64,
}

/// What holds for a session's calls, from one load of its rack.
pub(crate) struct Policy {
    pub(crate) generation: u64,
    pub(crate) offer: Arc<Offer>,
    pub(crate) hooks: Arc<[Hook]>,
}

/// Runs the calls of one session.
pub(crate) struct Executor {
    shared: Arc<Shared>,
    environment: Arc<Environment>,
    scheduler: Arc<Scheduler>,
    pub(crate) approvals: Approvals,
    pub(crate) audit: Option<Audit>,
    repeats: Repeats,
    /// The calls that run to their end whatever happens.
    pub(crate) finishing: TaskTracker,
}

struct Request<'a> {
    id: &'a str,
    name: &'a str,
    arguments: &'a str,
    parent: Option<&'a Context>,
    deferral: Option<&'a Deferral<'a>>,
    /// Why it cannot run, if its batch already knows.
    refusal: Option<Error>,
}

fn not_started() -> Error {
    Error::of(ErrorKind::Cancelled, "the call was cancelled before it started")
}

impl Executor {
    pub(crate) fn new(
        shared: Arc<Shared>,
        offer: &Offer,
        approvals: Approvals,
        audit: Option<Audit>,
        finishing: TaskTracker,
    ) -> Arc<Self> {
        let scheduler =
            Scheduler::new(offer.catalog.config.tools.defaults.max_parallel.unwrap_or(DEFAULT_MAX_PARALLEL));
        let environment = Arc::clone(&offer.environment);
        Arc::new(Self {
            shared,
            environment,
            scheduler,
            approvals,
            audit,
            repeats: Repeats::default(),
            finishing,
        })
    }

    /// One call, outside any batch.
    #[inline]
    pub(crate) async fn call(
        self: &Arc<Self>,
        policy: &Arc<Policy>,
        name: &str,
        arguments: &str,
        parent: Option<&Context>,
    ) -> Outcome {
        let request = Request {
            id: parent.map_or("", Context::call_id),
            name,
            arguments,
            parent,
            deferral: None,
            refusal: None,
        };
        let mut outcome = self.attempt(policy, request).await;
        output::seal(&mut outcome);
        outcome
    }

    pub(crate) fn preview(&self, offer: &Offer, name: &str, arguments: &str) -> Result<Preview> {
        let tool = offer.judged(name)?;
        if tool.entry.tool.service == Some(Service::Forward) {
            let (name, arguments) = services::forwarded(&tool.entry, arguments)?;
            return self.preview(offer, &name, &arguments);
        }
        Preview::of(&tool.entry, arguments, &self.approvals, &Context::new(tool.binding, "")).map_err(
            |mut error| {
                error.mask(&offer.vars);
                error
            },
        )
    }

    /// Takes the call's place in the order before it first waits for anything.
    #[inline]
    async fn attempt(self: &Arc<Self>, policy: &Arc<Policy>, mut request: Request<'_>) -> Outcome {
        let (called_as, forwarded);
        let mut tool = policy.offer.offered.get(request.name);
        called_as = tool.map(|tool| &tool.entry).filter(|entry| entry.tool.service == Some(Service::Forward));
        if let Some(stand_in) = called_as {
            forwarded = services::forwarded(stand_in, request.arguments);
            match &forwarded {
                Ok((name, arguments)) => {
                    (request.name, request.arguments, tool) =
                        (name, arguments, policy.offer.offered.get(&**name))
                }
                Err(error) => request.refusal = request.refusal.or_else(|| Some(error.clone())),
            }
        }

        let binding =
            tool.map_or_else(|| self.unbound(&policy.offer, request.name), |tool| Arc::clone(&tool.binding));
        let mut ctx = Context::new(binding, request.id);
        let is_witnessed = self.audit.is_some() || self.environment.listener.is_some();
        if is_witnessed {
            ctx.serial = self.shared.serials.fetch_add(1, Ordering::Relaxed) + 1;
        }
        if let Some(parent) = request.parent {
            ctx = ctx.under(parent);
        }
        let witness = is_witnessed.then(|| Witness::new(&ctx, self.audit.as_ref()));

        let (span, arguments) = (observe::span(request.name, request.id), request.arguments);
        let running = self.run_one(policy, tool.map(|tool| &tool.entry), request, &ctx, witness);
        let mut outcome =
            if span.is_disabled() { running.await } else { Box::pin(traced(running, span)).await };
        self.repeats.note(arguments, &mut outcome);
        if let Some(stand_in) = called_as {
            outcome.tool = Arc::clone(&stand_in.tool.name);
        }
        outcome
    }

    /// Stands in for the binding of a tool that is not offered, so that its refusal is reported,
    /// masked and limited like any other.
    #[cold]
    fn unbound(&self, offer: &Offer, name: &str) -> Arc<Binding> {
        let (environment, vars) = (Arc::clone(&self.environment), Arc::clone(&offer.vars));
        Arc::new(Binding {
            environment,
            vars,
            required: Arc::default(),
            tool: name.into(),
            settings: None,
            max_output: DEFAULT_MAX_OUTPUT,
        })
    }

    #[inline]
    async fn run_one(
        self: &Arc<Self>,
        policy: &Arc<Policy>,
        entry: Option<&Arc<Entry>>,
        request: Request<'_>,
        ctx: &Context,
        mut witness: Option<Box<Witness>>,
    ) -> Outcome {
        let Request { name, arguments, parent, deferral, refusal, .. } = request;
        let (entry, mut prepared) = match refusal
            .map_or_else(|| self.screen(entry, name, &policy.offer, ctx), Err)
            .and_then(|entry| Ok((entry, entry.contract().prepare(arguments, entry.unknown_arguments)?)))
        {
            Ok(ready) => ready,
            Err(error) => return halted(error.into(), Vec::new(), ctx, &policy.offer, witness),
        };

        let inner = parent.map(|parent| self.under(parent));
        let mut holds =
            Holds::new(inner.as_ref().unwrap_or(&self.scheduler).enter(Claim::of_tool(&entry.tool)));
        if !holds.is_clear(entry, policy) {
            let admission = Admission { executor: self, policy, entry, ctx, deferral };
            if let Err(halt) = Box::pin(admission.admit(&mut prepared, &mut holds)).await {
                return halted(halt, prepared.repairs, ctx, &policy.offer, witness);
            }
        }
        if let Some(Err(error)) = witness.as_mut().map(|witness| witness.started(&prepared.text)) {
            return halted(error.into(), prepared.repairs, ctx, &policy.offer, witness);
        }

        if !entry.tool.finish_on_cancel {
            return finish(entry, &prepared.text, prepared.repairs, ctx, policy, holds, witness).await;
        }
        // On a task of its own, with its session kept open, so that dropping the caller cannot stop it.
        let (entry, text, ctx, policy) =
            (Arc::clone(entry), prepared.text.into_owned(), ctx.shielded(), Arc::clone(policy));
        let (name, session) = (Arc::clone(&entry.tool.name), ctx.host());
        let task = async move {
            let _open = session;
            finish(&entry, &text, prepared.repairs, &ctx, &policy, holds, witness).await
        };
        let joined = self.finishing.spawn(task.in_current_span()).await;
        joined.unwrap_or_else(|cause| Outcome::failed(name, Ran::Unknown, Error::internal(cause)))
    }

    /// The tool, unless the call must not even be looked at.
    #[inline]
    fn screen<'a>(
        &self,
        entry: Option<&'a Arc<Entry>>,
        name: &str,
        offer: &Offer,
        ctx: &Context,
    ) -> Result<&'a Arc<Entry>> {
        match ctx.live_if_made().filter(|live| live.parent.is_some()) {
            Some(live) if live.lineage().count() > MAX_NESTING + 1 => {
                Err(Error::of(ErrorKind::TooLarge, "tools are calling each other more than 16 levels deep"))
            }
            // An inner call goes by its parent alone, which may be one that outlasts a cancellation.
            Some(live) if live.cancel.is_cancelled() => Err(not_started()),
            None if self.environment.is_cancelled() => Err(not_started()),
            _ => entry.ok_or_else(|| offer.refusal(name)),
        }
    }

    /// What orders the inner calls of `parent`, apart from all others.
    fn under(&self, parent: &Context) -> Arc<Scheduler> {
        let fresh = || Scheduler::new(self.scheduler.max_parallel);
        Arc::clone(parent.live().inner.get_or_init(|| fresh())).downcast().unwrap_or_else(|_| fresh())
    }
}

async fn traced(running: impl Future<Output = Outcome>, span: tracing::Span) -> Outcome {
    let outcome = running.instrument(span.clone()).await;
    if let Some(error) = outcome.error() {
        span.record("otel.status_code", "ERROR")
            .record("error.type", serde_json::json!(error.kind()).as_str());
    }
    outcome
}

/// The outcome of a call that never started.
#[cold]
fn halted(
    halt: Halt,
    repairs: Vec<crate::tool::Repair>,
    ctx: &Context,
    offer: &Offer,
    witness: Option<Box<Witness>>,
) -> Outcome {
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
    witness.into_iter().for_each(|mut witness| witness.finished(&outcome));
    outcome
}

/// Runs the handler, and makes what it gave fit for a model.
#[inline]
async fn finish(
    entry: &Entry,
    text: &str,
    repairs: Vec<crate::tool::Repair>,
    ctx: &Context,
    policy: &Policy,
    mut holds: Holds,
    witness: Option<Box<Witness>>,
) -> Outcome {
    let mut outcome = guard::run(entry, text, ctx, &mut holds.live).await;
    (outcome.repairs, outcome.is_untrusted) = (repairs, entry.tool.untrusted && outcome.ran != Ran::No);
    output::drain(&mut outcome, ctx, &policy.offer);
    if !policy.hooks.is_empty() {
        Box::pin(hooks::review(&mut outcome, text, ctx, policy)).await;
    }
    witness.into_iter().for_each(|mut witness| witness.finished(&outcome));
    outcome
}
