//! A session: the tools of one conversation.

mod batch;
mod builder;
mod views;

use std::any::Any;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

pub use self::batch::Batch;
pub use self::builder::SessionBuilder;
use self::views::Views;
use crate::catalog::{Availability, Explanation, SessionError};
use crate::executor::{self, Executor, Preview};
use crate::schema::Dialect;
use crate::tool::{
    BoxFuture, Call, Context, Definition, Environment, Error, ErrorKind, Host, MAX_CALLS, Outcome, Ran,
};
use crate::wire::{self, Format, Notice, ReplyError};

/// The tools of one conversation, with its own state, variables and folders. It is cheap to clone.
///
/// Calls need a Tokio runtime that has its timer enabled.
#[derive(Clone)]
pub struct Session(Arc<Inner>);

struct Inner {
    views: Views,
    environment: Arc<Environment>,
    executor: Executor,
}

impl Session {
    /// The session that a running tool belongs to; `None` in a [`Context::test`].
    pub fn of(ctx: &Context) -> Option<Self> {
        (ctx.host()? as Arc<dyn Any + Send + Sync>).downcast().ok().map(Self)
    }

    /// Starts a session that has this one's variables and state, and at most its tools.
    pub fn child(&self) -> SessionBuilder {
        SessionBuilder::new(self.0.views.terms.rack.clone(), Some(self.clone()))
    }

    /// The offered tools, sorted by name, in no provider's format.
    ///
    /// They are fixed until [`refresh`](Self::refresh), since providers cache and sign the list.
    pub fn tools(&self) -> Vec<Definition> {
        self.0.views.pinned().offer.entries(false).map(|entry| entry.definition().clone()).collect()
    }

    /// The offered tools, with those that lack only a variable, a program or their own check.
    pub fn tools_and_unavailable(&self) -> Vec<Definition> {
        self.0.views.pinned().offer.entries(true).map(|entry| entry.definition().clone()).collect()
    }

    /// Every tool of the rack, sorted by name, and why it is not offered if it is not.
    pub fn availability(&self) -> Vec<Availability> {
        self.0.views.current().offer.availability.clone()
    }

    /// Why `tool` is or is not offered, with the files and lines that decide; `None` if the rack has
    /// no such tool.
    pub fn explain(&self, tool: &str) -> Option<Explanation> {
        self.0.views.current().offer.explain(&self.0.views.terms.selection, tool)
    }

    /// Takes up the rack's current tools and checks their requirements again, and says whether the
    /// definitions have changed.
    ///
    /// Without this, a reload can withdraw a tool or change its policy, but adds no tool.
    ///
    /// # Errors
    /// If the session could not be opened now. It then stays as it was.
    pub async fn refresh(&self) -> Result<bool, SessionError> {
        let before = self.tools();
        self.0.views.refresh()?;
        Ok(self.tools() != before)
    }

    /// The array for a request's `tools` field, in the `plain` dialect.
    pub fn definitions(&self, format: Format) -> Vec<Value> {
        self.definitions_in(format, Dialect::Plain).0
    }

    /// The array for a request's `tools` field, with a notice for whatever the provider or the
    /// dialect cannot take.
    pub fn definitions_in(&self, format: Format, dialect: Dialect) -> (Vec<Value>, Vec<Notice>) {
        wire::definitions(format, dialect, &self.tools())
    }

    /// Runs the calls in a model's reply, and gives the messages to append after it.
    ///
    /// `reply` is an assistant message or a whole API response: a value of any SDK's type, or its
    /// JSON as a string. Only a whole response shows that the token limit cut it off.
    ///
    /// # Errors
    /// If `reply` is not a reply in this format. A call that fails is a message, not an error.
    pub fn respond<'a, R: Serialize + ?Sized>(
        &'a self,
        format: Format,
        reply: &R,
    ) -> impl Future<Output = Result<Vec<Value>, ReplyError>> + Send + use<'a, R> {
        let calls = format.calls(reply);
        async move { Ok(self.run(calls?).await.messages(format)) }
    }

    /// Runs one call, from its arguments as JSON text.
    #[inline]
    pub async fn call(&self, name: &str, arguments: &str) -> Outcome {
        self.0.call("", name, arguments, None).await
    }

    /// Runs calls, at most 1,000. Each gets exactly one outcome, whatever happens to the others.
    pub async fn run(&self, calls: impl IntoIterator<Item = Call>) -> Batch {
        let calls: Vec<_> = calls.into_iter().collect();
        let count = calls.len();
        let mut outcomes = Vec::with_capacity(count);
        for call in calls {
            let outcome = if count > MAX_CALLS {
                let message = format!(
                    "the batch has {count} calls and the limit is 1,000, so none was run: send fewer"
                );
                refused(&call.name, Error::of(ErrorKind::TooLarge, message))
            } else if call.cut_off {
                let message = "the reply was cut off before its end, so this call was not run: send it again";
                refused(&call.name, Error::of(ErrorKind::CutOff, message))
            } else {
                self.0.call(call.id(), &call.name, &call.arguments, None).await
            };
            outcomes.push(Outcome { id: call.id, ..outcome });
        }
        Batch(outcomes)
    }

    /// Checks a call's arguments and finds its verdict, and runs nothing.
    ///
    /// # Errors
    /// The outcome that the call would get, if it would be refused before any verdict.
    pub async fn preview(&self, name: &str, arguments: &str) -> Result<Preview, Outcome> {
        let previewed = self.0.views.current().offer.judged(name).and_then(|tool| {
            executor::preview(&tool.entry, arguments, &Context::new(Arc::clone(&tool.binding), ""))
        });
        previewed.map_err(|error| refused(name, error))
    }

    /// Cancels what is running, here and in child sessions, and refuses later calls. Dropping the
    /// last clone does the same.
    pub async fn close(&self) {
        self.0.environment.close();
    }
}

#[cold]
fn refused(name: &str, error: Error) -> Outcome {
    Outcome::failed(name.into(), Ran::No, error)
}

impl Inner {
    #[inline]
    async fn call(&self, id: &str, name: &str, arguments: &str, parent: Option<&Context>) -> Outcome {
        let later = self.views.later();
        let offer = &later.as_deref().unwrap_or(&self.views.first).offer;
        let Some(offered) = offer.offered.get(name) else { return refused(name, offer.refusal(name)) };
        if self.is_closed() || parent.is_some_and(Context::is_cancelled) {
            return refused(
                name,
                Error::of(ErrorKind::Cancelled, "the call was cancelled before it started"),
            );
        }
        let mut ctx = Context::new(Arc::clone(&offered.binding), id);
        if let Some(parent) = parent {
            ctx = ctx.under(parent);
        }
        self.executor.run(offered, arguments, &ctx).await
    }

    #[inline]
    fn is_closed(&self) -> bool {
        self.environment.is_closed()
            || self.views.terms.parent.as_ref().is_some_and(|parent| parent.0.is_closed())
    }
}

impl Host for Inner {
    fn call_inner<'a>(
        self: Arc<Self>,
        parent: &'a Context,
        name: &'a str,
        arguments: &'a str,
    ) -> BoxFuture<'a, Outcome> {
        Box::pin(async move { self.call(parent.call_id(), name, arguments, Some(parent)).await })
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.environment.close();
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Session").field("scope", &self.0.environment.scope).finish_non_exhaustive()
    }
}
