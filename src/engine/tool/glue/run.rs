//! Where a handler's code and its future are kept while it runs.

use std::pin::Pin;

use super::{Failure, Input};
use crate::engine::tool::{Context, Error, ErrorKind, Output};

/// The largest future that stays inside the match. The match is as large as its largest arm, so a
/// bigger one would slow the calls of every other tool.
const INLINE_BYTES: usize = 256;

/// Whether the future that `_handler` returns should be boxed.
pub const fn is_large<'a, F>(_handler: &impl Fn(&'a Input<'a>) -> F) -> bool {
    size_of::<F>() > INLINE_BYTES
}

/// The answer of [`is_large`], as a type: a branch on a value would leave the large future in place.
#[derive(Debug)]
pub struct Size<const LARGE: bool>;

/// Makes a future small enough for the match.
pub trait Fit<F: Future> {
    /// The future, or a box that holds it.
    type Small: Future<Output = F::Output>;

    /// Boxes `future` if it is large.
    fn fit(future: F) -> Self::Small;
}

impl<F: Future> Fit<F> for Size<false> {
    type Small = F;

    #[inline(always)]
    fn fit(future: F) -> F {
        future
    }
}

impl<F: Future> Fit<F> for Size<true> {
    type Small = Pin<Box<F>>;

    fn fit(future: F) -> Pin<Box<F>> {
        Box::pin(future)
    }
}

/// A plain function with its arguments. It is boxed so that the task's code is compiled only once.
type Job = Box<dyn FnOnce(&Context) -> Result<Output, Failure> + Send>;

/// Runs a plain function on the blocking pool, or in place where there is no runtime.
pub async fn blocking(ctx: &Context, job: Job) -> Result<Output, Failure> {
    let Ok(runtime) = tokio::runtime::Handle::try_current() else { return job(ctx) };
    let ctx = ctx.clone();
    let guards = ctx.call_state().enter_thread();
    let span = tracing::Span::current();
    let work = move || {
        let _until_it_ends = guards;
        span.in_scope(|| job(&ctx))
    };
    runtime.spawn_blocking(work).await.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Err(Failure::Refused(Error::of(ErrorKind::Cancelled, "the host is shutting down"))),
    })
}
