//! Keeps a handler's panic or slowness from reaching its caller.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use crate::catalog::Entry;
use crate::tool::glue::{Failure, Handled};
use crate::tool::{BoxFuture, Context, Error, ErrorKind};

pub(super) enum Ending {
    /// The handler returned.
    Handled(Handled),
    /// It did not, and this is why.
    Stopped(Error),
}

/// Most calls finish at their first poll, so only those that do not pay for a timer.
#[inline]
pub(super) async fn run(entry: &Entry, text: &str, ctx: &Context, started: Instant) -> Ending {
    let mut running = None;
    let mut poll = |cx: &mut std::task::Context<'_>| {
        let step = || running.get_or_insert_with(|| start(entry, text, ctx)).as_mut().poll(cx);
        match catch_unwind(AssertUnwindSafe(step)) {
            Ok(step) => step.map(Ending::Handled),
            Err(panic) => Poll::Ready(Ending::Stopped(panicked(&*panic))),
        }
    };
    match poll_fn(|cx| Poll::Ready(poll(cx))).await {
        Poll::Ready(ending) => ending,
        Poll::Pending => Box::pin(wait(&mut poll, ctx, entry.timeout, started)).await,
    }
}

/// The handler, after any state that is made on first use.
#[inline]
fn start<'a>(entry: &'a Entry, text: &'a str, ctx: &'a Context) -> BoxFuture<'a, Handled> {
    let states = &ctx.environment().states;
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

async fn wait(
    poll: &mut (dyn FnMut(&mut std::task::Context<'_>) -> Poll<Ending> + Send),
    ctx: &Context,
    limit: Duration,
    started: Instant,
) -> Ending {
    // Tells a handler on another thread, also when this future is simply dropped.
    let mut abandoned = CancelOnDrop(Some(ctx));
    let mut timeout = pin!(tokio::time::sleep(limit.saturating_sub(started.elapsed())));
    let mut cancelled = pin!(ctx.cancelled());
    poll_fn(|cx| {
        if let Poll::Ready(ending) = poll(cx) {
            abandoned.0 = None;
            Poll::Ready(ending)
        } else if cancelled.as_mut().poll(cx).is_ready() {
            Poll::Ready(Ending::Stopped(Error::of(
                ErrorKind::Cancelled,
                "the call was cancelled while it ran",
            )))
        } else {
            let message = || format!("the tool did not finish within {}", humantime::format_duration(limit));
            timeout.as_mut().poll(cx).map(|()| Ending::Stopped(Error::of(ErrorKind::Timeout, message())))
        }
    })
    .await
}

struct CancelOnDrop<'a>(Option<&'a Context>);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(ctx) = self.0 {
            ctx.cancel();
        }
    }
}

/// The panic's text is for the host: it was not written for a model, and may hold anything.
#[cold]
pub(super) fn panicked(panic: &(dyn Any + Send)) -> Error {
    let text =
        panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    Error::of(ErrorKind::Panic, "the tool crashed").caused_by(text.unwrap_or("a panic with no message"))
}
