//! A session: the tools of one conversation.
//!
//! A session joins an offer from the catalog to an executor, and is the only part of the engine that a host calls
//! for each reply. `views` keeps that offer current across reloads, while the definitions that a model has been
//! shown stay as they were.

mod builder;
mod kept;
mod servers;
mod views;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use serde::Serialize;
use serde_json::Value;

pub use self::builder::SessionBuilder;
pub use self::kept::KeptState;
use self::views::Views;
use crate::engine::catalog::{Availability, Explanation, Offer, SessionError};
use crate::engine::executor::{
    self, Batch, BatchOptions, Executor, PendingBatch, Preview, Report, ResumeError, SessionSnapshot,
};
use crate::engine::schema::Dialect;
use crate::engine::tool::{Call, Context, Definition, Outcome, Ran, SessionState};
use crate::engine::wire::{Format, Notice, ReplyError};
use crate::sys::sync::{BoxFuture, lock};

/// The tools of one conversation, with its own state, variables and folders. It is cheap to clone.
///
/// Calls need a Tokio runtime that has its timer enabled.
#[derive(Clone)]
pub struct Session {
    pub(in crate::engine) inner: Arc<OpenSession>,
    /// The running call that this handle was got from. Calls through it are inner calls of that.
    under: Option<Arc<Context>>,
}

/// What the handles of one session share.
pub(in crate::engine) struct OpenSession {
    pub(in crate::engine) views: Views,
    pub(in crate::engine) session_state: Arc<SessionState>,
    pub(in crate::engine) executor: Arc<Executor>,
    /// A refresh puts a new cell here, so that a text still being gathered goes into the old one.
    briefing: Mutex<Arc<OnceLock<String>>>,
}

impl Session {
    /// The session that a running tool belongs to; `None` in a [`Context::test`].
    ///
    /// Calls through it, or through a child of it, are inner calls of the running one.
    pub fn of(ctx: &Context) -> Option<Self> {
        Some(Self { inner: ctx.host()?, under: Some(Arc::new(ctx.clone())) })
    }

    /// Starts a session that has this one's variables, state and current folder, and at most its tools.
    pub fn child(&self) -> SessionBuilder {
        let mut builder = SessionBuilder::new(self.inner.views.inputs.rack.clone(), Some(self.clone()));
        builder.selection.is_child = true;
        builder
    }

    /// Whose session this is, if the host said.
    pub fn scope(&self) -> Option<&str> {
        self.inner.session_state.scope.as_deref()
    }

    /// Its fixed root folder.
    pub fn root(&self) -> &Path {
        &self.inner.session_state.root
    }

    /// The folder that relative paths start from. It is the root until a tool moves it.
    pub fn current_dir(&self) -> PathBuf {
        self.inner.session_state.current_dir()
    }

    /// The rack's data folder, if it was given one.
    pub fn data_dir(&self) -> Option<&Path> {
        self.inner.session_state.data_dir.as_deref()
    }

    /// This session's `T`, made on first use: what a host shares with its tools, which have it from
    /// [`Context::shared`].
    pub fn shared<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        self.inner.session_state.locals.shared()
    }

    /// The offered tools, sorted by name, in no provider's format.
    ///
    /// They are fixed until [`refresh`](Self::refresh), since providers cache and sign the list.
    pub fn tools(&self) -> Vec<Definition> {
        self.inner.views.pinned().definitions(false)
    }

    /// What the offered tools [have to tell](crate::Tool::brief) the model, for the system prompt; it may
    /// be empty. It is gathered on first use and then stays, since providers cache the prompt, until a
    /// [`refresh`](Self::refresh) changes the definitions.
    pub fn briefing(&self) -> String {
        let kept = Arc::clone(&lock(&self.inner.briefing));
        kept.get_or_init(|| self.briefing_beyond("")).clone()
    }

    /// What they would tell it now, less each tool's text that `known` holds already. Given the system
    /// prompt, this is what to add to a summary of the conversation.
    pub fn briefing_beyond(&self, known: &str) -> String {
        executor::briefing(&self.inner.views.current().offer, known)
    }

    /// Every tool of the rack, sorted by name, and why it is not offered if it is not.
    pub fn availability(&self) -> Vec<Availability> {
        self.inner.views.current().offer.availability.clone()
    }

    /// Why `tool` is or is not offered, with the files and lines that decide; `None` if the rack has
    /// no such tool.
    pub fn explain(&self, tool: &str) -> Option<Explanation> {
        self.inner.views.current().offer.explain(&self.inner.views.inputs.selection, tool)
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
        self.inner.views.refresh().await?;
        let has_changed = self.tools() != before;
        if has_changed {
            *lock(&self.inner.briefing) = Arc::default();
        }
        Ok(has_changed)
    }

    /// The array for a request's `tools` field, in the `plain` dialect.
    pub fn definitions(&self, format: Format) -> Vec<Value> {
        self.definitions_in(format, Dialect::Plain).0
    }

    /// The array for a request's `tools` field, with a notice for whatever the provider or the
    /// dialect cannot take.
    pub fn definitions_in(&self, format: Format, dialect: Dialect) -> (Vec<Value>, Vec<Notice>) {
        format.definitions(dialect, &self.tools())
    }

    /// Runs the calls in a model's reply, and gives the messages to append after it.
    ///
    /// `reply` is an assistant message or a whole API response: a value of any SDK's type, or its
    /// JSON as a string. Only a whole response shows that the token limit cut it off.
    ///
    /// # Errors
    /// If `reply` is not a reply in this format. A call that fails is a message, not an error, unless its tool
    /// marked the failure as fatal: [`ReplyError::Fatal`] then holds the messages.
    pub fn respond<'a, R: Serialize + ?Sized>(
        &'a self,
        format: Format,
        reply: &R,
    ) -> impl Future<Output = Result<Vec<Value>, ReplyError>> + Send + use<'a, R> {
        let calls = format.calls(reply);
        async move {
            let batch = self.batch(calls?, false, None).await;
            let messages = batch.messages(format);
            for outcome in batch.outcomes() {
                if let Some(error) = outcome.error().filter(|error| error.is_fatal()) {
                    let tool = outcome.tool().to_owned();
                    return Err(ReplyError::Fatal { tool, message: error.message().to_owned(), messages });
                }
            }
            Ok(messages)
        }
    }

    /// Runs one call, from its arguments as JSON text. Concurrent calls are ordered as a batch's are.
    #[inline]
    pub async fn call(&self, name: &str, arguments: &str) -> Outcome {
        let OpenSession { views, executor, .. } = &*self.inner;
        if self.under.is_some() {
            return self.inner_call(name, arguments).await;
        }
        executor.call(views.later().as_ref().unwrap_or(&views.first), name, arguments, None).await
    }

    #[cold]
    fn inner_call<'a>(&'a self, name: &'a str, arguments: &'a str) -> BoxFuture<'a, Outcome> {
        let OpenSession { views, executor, .. } = &*self.inner;
        Box::pin(self.with_parent(move |parent| async move {
            executor.call(&views.current(), name, arguments, parent.as_ref()).await
        }))
    }

    /// Does `work`, which is given the running call that this handle was got from, if there is one.
    async fn with_parent<F: Future>(&self, work: impl FnOnce(Option<Context>) -> F) -> F::Output {
        match self.under.as_deref() {
            Some(parent) if !std::ptr::eq(parent.session_state(), &*self.inner.session_state) => {
                Box::pin(self.inner.executor.branched(parent, |branch| work(Some(branch)))).await
            }
            parent => work(parent.cloned()).await,
        }
    }

    /// Runs calls, at most 1,000, together where their effects allow. Each gets exactly one outcome,
    /// whatever happens to the others.
    pub fn run<C: IntoIterator<Item = Call>>(
        &self,
        calls: C,
    ) -> impl Future<Output = Batch> + Send + use<'_, C> {
        self.batch(calls.into_iter().collect(), self.under.is_none(), None)
    }

    /// Like [`run`](Self::run), and hands each outcome to `report` as soon as it is there, with the
    /// position of its call. A host that stores those can rebuild a [`Batch::interrupted`].
    ///
    /// An approval cannot be put off here, and the batch may yet shorten a reported result.
    pub fn run_reporting<'a, C: IntoIterator<Item = Call>, R: Fn(usize, &Outcome) + Send + Sync + 'a>(
        &'a self,
        calls: C,
        report: R,
    ) -> impl Future<Output = Batch> + Send + use<'a, C, R> {
        let calls = calls.into_iter().collect();
        async move { self.batch(calls, false, Some(&report)).await }
    }

    async fn batch(&self, calls: Vec<Call>, can_wait: bool, report: Option<Report<'_>>) -> Batch {
        let OpenSession { views, executor, .. } = &*self.inner;
        let running = self.with_parent(|parent| async move {
            executor
                .run(
                    calls,
                    BatchOptions { snapshot: &|| views.current(), parent: parent.as_ref(), can_wait, report },
                )
                .await
        });
        running.await
    }

    /// Goes on with a batch whose approvals were put off, and gives the outcomes of all its calls.
    ///
    /// A call that had finished is not run again. The others go by the policy that holds now, and
    /// an approval counts only if its call would still do exactly what was shown.
    ///
    /// # Errors
    /// If the batch is from another scope, or has been resumed before: by this rack, or by any that
    /// shares its data folder.
    pub async fn resume(&self, pending: PendingBatch) -> Result<Batch, ResumeError> {
        let OpenSession { views, executor, .. } = &*self.inner;
        let resuming = self.with_parent(|parent| async move {
            let options = BatchOptions {
                snapshot: &|| views.current(),
                parent: parent.as_ref(),
                can_wait: true,
                report: None,
            };
            executor.resume(pending, options).await
        });
        resuming.await
    }

    /// Checks a call's arguments, shows them to the `before` hooks, and finds its verdict. The tool does not run,
    /// and nobody is asked.
    ///
    /// # Errors
    /// The outcome that the call would get, if it would be refused before any verdict.
    pub async fn preview(&self, name: &str, arguments: &str) -> Result<Preview, Outcome> {
        let previewed = self.inner.executor.preview(&self.inner.views.current(), name, arguments).await;
        previewed.map_err(|error| Outcome::failed(name.into(), Ran::No, error))
    }

    /// Cancels the calls that are running or waiting, here and in child sessions. Later ones are
    /// cancelled too, until [`clear_cancel`](Self::clear_cancel).
    pub fn cancel(&self) {
        self.inner.session_state.cancel(false);
    }

    /// Waits until the session is cancelled or closed, or the call that it was got from is.
    pub async fn cancelled(&self) {
        let own = self.inner.session_state.cancellation();
        match &self.under {
            Some(call) => _ = own.run_until_cancelled(call.cancelled()).await,
            None => own.cancelled().await,
        }
    }

    /// Lets calls run again after a [`cancel`](Self::cancel), as for a conversation's next turn.
    pub fn clear_cancel(&self) {
        self.inner.session_state.clear_cancellation();
    }

    /// Cancels for good, waits for the calls that finish whatever happens, and ends the session's
    /// processes. Dropping the last clone does the same, without the waiting.
    pub async fn close(&self) {
        let OpenSession { session_state, executor, .. } = &*self.inner;
        session_state.cancel(true);
        // A tool that closes its own session would wait for itself.
        if self.under.is_none() {
            executor.finishing.close();
            executor.finishing.wait().await;
        }
        session_state.wind_down().await;
    }
}

impl OpenSession {
    /// Runs another tool on behalf of `parent`.
    pub(in crate::engine) fn call_inner<'a>(
        self: Arc<Self>,
        parent: &'a Context,
        name: &'a str,
        arguments: &'a str,
    ) -> BoxFuture<'a, Outcome> {
        Box::pin(
            async move { self.executor.call(&self.views.current(), name, arguments, Some(parent)).await },
        )
    }

    /// What the session is offered now, with the configuration and the variables that decide it.
    pub(in crate::engine) fn offer(&self) -> Arc<Offer> {
        self.views.current().offer.clone()
    }

    /// The offer and the hooks that a call would meet now.
    pub(in crate::engine) fn snapshot(&self) -> Arc<SessionSnapshot> {
        self.views.current()
    }
}

impl Drop for OpenSession {
    fn drop(&mut self) {
        self.session_state.close();
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Session").field("scope", &self.inner.session_state.scope).finish_non_exhaustive()
    }
}
