//! Runs a handler, and keeps its panic or slowness from reaching the caller.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use crate::engine::catalog::Entry;
use crate::engine::tool::glue::{Failure, Handled};
use crate::engine::tool::{CallState, Context, Error, ErrorKind, Outcome, Ran, Result, Status};
use crate::sys::sync::BoxFuture;

/// How long a handler that has been told to stop may take to tidy up, before it is dropped.
const GRACE: Duration = Duration::from_millis(500);

/// What a handler returned, or its panic.
type HandlerResult = Result<Handled>;

/// Runs the handler. Most calls finish at their first poll, and need no timer. The state of a call that has to
/// wait is put in `waited`.
#[inline]
pub(super) async fn run(
    entry: &Entry,
    text: &str,
    ctx: &Context,
    waited: &mut Option<Arc<CallState>>,
) -> Outcome {
    let started = Instant::now();
    let mut running = None;
    let mut poll = |cx: &mut std::task::Context<'_>| {
        let step = || running.get_or_insert_with(|| start(entry, text, ctx)).as_mut().poll(cx);
        catch_unwind(AssertUnwindSafe(step))
            .map_or_else(|panic| Poll::Ready(Err(panicked(&*panic))), |step| step.map(Ok))
    };
    let mut outcome = match poll_fn(|cx| Poll::Ready(poll(cx))).await {
        Poll::Ready(result)
            if !ctx.call_state_if_made().is_some_and(|call_state| call_state.has_noticed()) =>
        {
            outcome(entry, result)
        }
        Poll::Ready(result) => interrupted(entry, ctx, cancelled(), Some(result)),
        Poll::Pending => {
            *waited = Some(Arc::clone(ctx.call_state()));
            Box::pin(wait(&mut poll, entry, ctx, started.elapsed())).await
        }
    };
    outcome.duration = started.elapsed();
    outcome
}

#[inline]
fn outcome(entry: &Entry, result: HandlerResult) -> Outcome {
    let name = Arc::clone(&entry.tool.name);
    match result {
        Ok(Ok(output)) => Outcome::ok(name, output),
        Ok(Err(Failure::Failed(error))) => Outcome::failed(name, Ran::Yes, error),
        Ok(Err(Failure::Lost(error))) => Outcome::failed(name, Ran::Unknown, error),
        Ok(Err(failure)) => Outcome::failed(name, Ran::No, failure.into_error()),
        Err(panic) => Outcome::failed(name, Ran::Unknown, panic),
    }
}

/// Starts the handler, once the lazy states that it takes have been made.
#[inline]
fn start<'a>(entry: &'a Entry, text: &'a str, ctx: &'a Context) -> BoxFuture<'a, Handled> {
    let states = &ctx.session_state().states;
    if !entry.tool.states.iter().any(|(id, _)| states.is_unmade(*id)) {
        return entry.tool.start(text, ctx);
    }
    Box::pin(async move {
        for (id, _) in &entry.tool.states {
            states.make(*id).await.map_err(Failure::Refused)?;
        }
        entry.tool.start(text, ctx).await
    })
}

/// Waits for a handler until it ends, is cancelled or has used up its time, of which it has `spent` some.
async fn wait(
    poll: &mut (dyn FnMut(&mut std::task::Context<'_>) -> Poll<HandlerResult> + Send),
    entry: &Entry,
    ctx: &Context,
    spent: Duration,
) -> Outcome {
    let call_state = ctx.call_state();
    // The guard cancels a handler on another thread, also when this future is simply dropped.
    let abandoned = call_state.cancel.clone().drop_guard();
    let timeout = call_state.timeout.get().map_or(entry.policy.timeout, |own| entry.policy.timeout.min(*own));
    // A handler that always has more to do uses up the task's budget, and without one a timer never fires.
    let expired = tokio::task::coop::unconstrained(call_state.worked_for(timeout.saturating_sub(spent)));
    let mut handler = pin!(poll_fn(poll));
    let (error, ended) = tokio::select! {
        biased;
        () = call_state.cancel.cancelled() => (cancelled(), None),
        result = &mut handler => {
            if !call_state.has_noticed() {
                abandoned.disarm();
                return outcome(entry, result);
            }
            // The cancellation came while it was being polled, so it was the first to hear.
            (cancelled(), Some(result))
        }
        () = expired => {
            let message = format!("the tool did not finish within {}", humantime::format_duration(timeout));
            (Error::of(ErrorKind::Timeout, message), None)
        }
    };
    drop(abandoned);

    let late = match ended {
        None => tokio::time::timeout(GRACE, handler).await.ok(),
        ended => ended,
    };
    interrupted(entry, ctx, error, late)
}

fn cancelled() -> Error {
    Error::of(ErrorKind::Cancelled, "the call was cancelled while it ran")
}

/// The outcome of a call that was told to stop, given how its handler then ended, if it did.
#[cold]
fn interrupted(entry: &Entry, ctx: &Context, error: Error, late: Option<HandlerResult>) -> Outcome {
    let late = late.map(|result| outcome(entry, result));
    // A handler that never heard of the cancellation has not stopped early: what it gave is true.
    let is_whole = !ctx.call_state().has_noticed();
    let status = if error.kind() == ErrorKind::Timeout { Status::Timeout } else { Status::Cancelled };
    match late {
        Some(late) if is_whole && status == Status::Cancelled => late,
        late => {
            let ran = late
                .as_ref()
                .filter(|late| is_whole || late.ran == Ran::No)
                .map_or(Ran::Unknown, |late| late.ran);
            if let Some(late) = late.filter(Outcome::is_ok) {
                ctx.output().push(late.content());
            }
            Outcome { status, ..Outcome::failed(Arc::clone(&entry.tool.name), ran, error) }
        }
    }
}

/// Runs a function of a tool's or a host's, and turns its panic into an error.
pub(super) fn caught<T>(function: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(function)).map_err(|panic| panicked(&*panic))?
}

/// Awaits a future of a host's, and turns its panic into an error.
pub(super) async fn caught_async<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    futures_util::FutureExt::catch_unwind(AssertUnwindSafe(future))
        .await
        .map_err(|panic| panicked(&*panic))?
}

/// The panic's text is for the host: it was not written for a model, and may hold anything.
#[cold]
fn panicked(panic: &(dyn Any + Send)) -> Error {
    let text =
        panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    Error::of(ErrorKind::Panic, "the tool crashed").caused_by(text.unwrap_or("a panic with no message"))
}
