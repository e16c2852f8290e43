//! Code, or programs, that see a call before it runs or its result after.

use std::sync::Arc;
use std::time::Duration;

use super::guard::caught_async;
use super::hook_program::run;
use super::{SessionSnapshot, output};
use crate::engine::catalog::{Entry, Name};
use crate::engine::config::keys::HookEntry;
use crate::engine::config::{Config, duration};
use crate::engine::tool::{Context, Definition, Error, ErrorKind, Outcome, Output, Result, Status};
use crate::sys::sync::BoxFuture;
use crate::sys::text::name::matches;

pub(in crate::engine) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// What a [`Hook`] decides.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Intercept {
    /// Nothing changes.
    Pass,
    /// The call does not run, or its result is withheld. The model is told this reason.
    Refuse(String),
    /// These are the call's arguments, to be validated and approved; or this is its result's text, which is
    /// its structured value too if it is a JSON object or array.
    Rewrite(String),
}

type Before = Arc<dyn Fn(String, Context) -> BoxFuture<'static, Result<Intercept>> + Send + Sync>;
type After = Arc<dyn Fn(String, Outcome, Context) -> BoxFuture<'static, Result<Intercept>> + Send + Sync>;

/// Code that sees calls before they are approved, or results before a model does.
///
/// A hook is a guard: if it fails, panics or passes its timeout, it refuses.
///
/// ```
/// use toolrack::{Hook, Intercept, Rack};
///
/// let no_secrets = Hook::before("no-secrets", async |arguments, _ctx| {
///     Ok(if arguments.contains(".env") { Intercept::Refuse("that file is private".into()) } else { Intercept::Pass })
/// });
/// let rack = Rack::builder().tools(toolrack::Builtins).hook(no_secrets.only(["*_file*"]));
/// ```
#[derive(Clone)]
#[must_use = "a hook does nothing until it is given to a rack"]
pub struct Hook {
    pub(in crate::engine) name: String,
    /// The patterns of the tools that it sees. With none, it sees every tool.
    pub(in crate::engine) tools: Vec<String>,
    timeout: Duration,
    is_guard: bool,
    before: Option<Before>,
    after: Option<After>,
}

impl Hook {
    fn named(name: String) -> Self {
        Self { name, tools: Vec::new(), timeout: DEFAULT_TIMEOUT, is_guard: true, before: None, after: None }
    }

    /// Sees each call's valid arguments, as JSON text. The context names the tool.
    pub fn before<F>(
        name: impl Into<String>,
        hook: impl Fn(String, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Intercept>> + Send + 'static,
    {
        Self {
            before: Some(Arc::new(move |arguments, ctx| Box::pin(hook(arguments, ctx)))),
            ..Self::named(name.into())
        }
    }

    /// Sees the arguments and the outcome of each call that started, masked but not yet cut.
    pub fn after<F>(
        name: impl Into<String>,
        hook: impl Fn(String, Outcome, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Intercept>> + Send + 'static,
    {
        let after: After = Arc::new(move |arguments, outcome, ctx| Box::pin(hook(arguments, outcome, ctx)));
        Self { after: Some(after), ..Self::named(name.into()) }
    }

    /// Limits it to these tools. `*` stands for any text, and a name that matches none is an error.
    pub fn only(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.tools.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Sets how long it may run. The default is 30 seconds.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = limit;
        self
    }

    /// Sets whether its own failure refuses the call. If not, that is only a warning.
    pub fn guard(mut self, is_guard: bool) -> Self {
        self.is_guard = is_guard;
        self
    }

    /// The hooks that `tools.yaml` declares.
    pub(in crate::engine) fn declared(config: &Config) -> impl Iterator<Item = Self> {
        config.tools.hooks.iter().map(|(name, HookEntry { before, after, tools, timeout, guard })| {
            let before = before.clone().map(Arc::<[_]>::from).map(|argv| -> Before {
                Arc::new(move |arguments, ctx| Box::pin(run(Arc::clone(&argv), arguments, None, ctx)))
            });
            let after = after.clone().map(Arc::<[_]>::from).map(|argv| -> After {
                Arc::new(move |arguments, outcome, ctx| {
                    Box::pin(run(Arc::clone(&argv), arguments, Some(outcome), ctx))
                })
            });
            let timeout = timeout.as_deref().and_then(duration).unwrap_or(DEFAULT_TIMEOUT);
            Self {
                name: name.clone(),
                tools: tools.clone().unwrap_or_default(),
                timeout,
                is_guard: *guard != Some(false),
                before,
                after,
            }
        })
    }

    /// A hook on a tool sees the calls of its views too.
    pub(in crate::engine) fn sees(&self, tool: &Entry) -> bool {
        let is_named = |name: &Name| self.tools.iter().any(|pattern| matches(pattern, name));
        self.tools.is_empty() || tool.names().any(is_named)
    }

    pub(in crate::engine) fn reviews(&self, tool: &Entry) -> bool {
        self.after.is_some() && self.sees(tool)
    }

    pub(super) async fn see_call(&self, tool: &Entry, arguments: &str, ctx: &Context) -> Intercept {
        let Some(hook) = self.before.as_ref().filter(|_| self.sees(tool)) else {
            return Intercept::Pass;
        };
        let running = async { hook(arguments.into(), ctx.clone()).await };
        self.guarded(running, ctx).await.unwrap_or_else(|failure| Intercept::Refuse(failure.to_string()))
    }

    async fn see_result(
        &self,
        tool: &Entry,
        arguments: &str,
        outcome: &Outcome,
        ctx: &Context,
    ) -> Result<Intercept, HookError> {
        let Some(hook) = self.after.as_ref().filter(|_| self.sees(tool)) else {
            return Ok(Intercept::Pass);
        };
        let outcome = Outcome { tool: Arc::clone(tool.handler()), ..outcome.clone() };
        // The partial output of a call that was cancelled has to pass the hook too.
        self.guarded(async { hook(arguments.into(), outcome, ctx.shielded()).await }, ctx).await
    }

    /// Awaits the hook within its timeout. Its failure is an error if it is a guard, and otherwise a warning.
    async fn guarded(
        &self,
        running: impl Future<Output = Result<Intercept>>,
        ctx: &Context,
    ) -> Result<Intercept, HookError> {
        let failure = match tokio::time::timeout(self.timeout, caught_async(running)).await {
            Ok(Ok(intercept)) => return Ok(intercept),
            Ok(Err(error)) if error.kind() == ErrorKind::Panic => HookError::Crashed,
            Ok(Err(error)) => HookError::Failed(error),
            Err(_) => HookError::TimedOut(self.timeout),
        };
        if self.is_guard {
            return Err(failure);
        }
        ctx.tell_operator(format!("the hook `{}` was passed over, since {failure}", self.name));
        Ok(Intercept::Pass)
    }

    /// The error that stands for a result which this hook has withheld.
    fn withheld(&self, why: impl std::fmt::Display) -> Error {
        Error::of(
            ErrorKind::Denied,
            format!("the tool ran, but the hook `{}` withheld its result: {why}", self.name),
        )
    }
}

impl SessionSnapshot {
    /// What a model is shown of the offered tools; with `lacking`, also of those that only lack a requirement.
    ///
    /// A tool whose result a hook may rewrite has no output schema, since an MCP client refuses a result that does not
    /// keep to one.
    pub(in crate::engine) fn definitions(&self, lacking: bool) -> Vec<Definition> {
        let mut definitions = self.offer.definitions(lacking);
        for definition in &mut definitions {
            let entry = self.offer.catalog.entries.get(definition.name());
            if entry.is_some_and(|entry| self.hooks.iter().any(|hook| hook.reviews(entry))) {
                definition.output_schema = None;
            }
        }
        definitions
    }
}

/// Why a hook decided nothing.
#[derive(Debug, thiserror::Error)]
enum HookError {
    #[error("it crashed")]
    Crashed,
    #[error("it failed: {0}")]
    Failed(Error),
    #[error("it did not finish within {}", humantime::format_duration(*.0))]
    TimedOut(Duration),
}

impl std::fmt::Debug for Hook {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Hook").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Shows a result, which is masked and was held whole, to the hooks, and then cuts it. What one replaces is gone
/// whole: its value and media too.
pub(super) async fn review(
    outcome: &mut Outcome,
    tool: &Entry,
    arguments: &str,
    ctx: &Context,
    snapshot: &SessionSnapshot,
) {
    output::shorten_overflow(outcome, ctx);
    for hook in snapshot.hooks.iter() {
        let error = match hook.see_result(tool, arguments, outcome, ctx).await {
            Ok(Intercept::Pass) => continue,
            Ok(Intercept::Rewrite(text)) => {
                outcome.error = outcome
                    .error
                    .take()
                    .map(|error| Error::of(error.kind(), "the call failed, and a hook rewrote its result"));
                outcome.output = if outcome.is_ok() { rewritten(text, ctx) } else { Output::text(text) };
                continue;
            }
            Ok(Intercept::Refuse(why)) => hook.withheld(why),
            // A program that fails tends to quote its input, which is what the hook was there to keep back.
            Err(HookError::Failed(cause)) => hook
                .withheld("it failed, and the operator is told why")
                .caused_by(format!("the hook `{}` failed: {cause}", hook.name)),
            Err(failure) => hook.withheld(failure),
        };
        let withheld = Outcome::failed(Arc::clone(&outcome.tool), outcome.ran, error);
        outcome.status = Status::Denied;
        outcome.output = withheld.output;
        outcome.error = withheld.error;
        outcome.cut = None;
    }
    output::cut_reviewed(outcome, ctx, &snapshot.offer);
}

/// The output that a hook's `text` stands for. A value is masked here, since the cut that follows masks only text.
fn rewritten(text: String, ctx: &Context) -> Output {
    let json = serde_json::from_str::<&serde_json::value::RawValue>(&text).ok();
    let value =
        json.filter(|json| json.get().starts_with(['{', '['])).and_then(|json| Output::json(json).ok());
    let Some(mut output) = value else { return Output::text(text) };
    output.replace_text(text);
    output.mask_value(ctx.vars());
    output
}
