//! Code, or programs, that see a call before it runs or its result after.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::guard::caught_async;
use super::{SessionSnapshot, output};
use crate::engine::config::keys::HookEntry;
use crate::engine::config::programs::Programs;
use crate::engine::config::{Config, duration, variables};
use crate::engine::store::trust::ensure_unchanged;
use crate::engine::tool::{Context, Error, ErrorKind, Outcome, Output, Result, Sink, Status};
use crate::sys::process::{Exit, Job, Process, Stream};
use crate::sys::program;
use crate::sys::sync::BoxFuture;
use crate::sys::text::name::matches;
use crate::sys::text::show::{excerpt, list};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The most that a hook's program may print.
const MAX_REPLY: usize = 128 << 20;

/// What a [`Hook`] decides.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Intercept {
    /// Nothing changes.
    Pass,
    /// The call does not run, or its result is withheld. The model is told this reason.
    Refuse(String),
    /// These are the call's arguments, to be validated and approved; or this is its result's text.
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
    pub(crate) name: String,
    /// Patterns; none means every tool.
    pub(crate) tools: Vec<String>,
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

    /// Those of `tools.yaml`.
    pub(crate) fn declared(config: &Config) -> impl Iterator<Item = Self> {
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

    fn sees(&self, tool: &str) -> bool {
        self.tools.is_empty() || self.tools.iter().any(|pattern| matches(pattern, tool))
    }

    pub(super) fn reviews(&self, tool: &str) -> bool {
        self.after.is_some() && self.sees(tool)
    }

    pub(super) async fn see_call(&self, arguments: &str, ctx: &Context) -> Intercept {
        let Some(hook) = self.before.as_ref().filter(|_| self.sees(ctx.tool_name())) else {
            return Intercept::Pass;
        };
        let running = async { hook(arguments.into(), ctx.clone()).await };
        self.guarded(running, ctx).await.unwrap_or_else(|failure| Intercept::Refuse(failure.to_string()))
    }

    async fn see_result(
        &self,
        arguments: &str,
        outcome: &Outcome,
        ctx: &Context,
    ) -> Result<Intercept, Failure> {
        let Some(hook) = self.after.as_ref().filter(|_| self.sees(ctx.tool_name())) else {
            return Ok(Intercept::Pass);
        };
        // The partial output of a call that was cancelled has to pass the hook too.
        self.guarded(async { hook(arguments.into(), outcome.clone(), ctx.shielded()).await }, ctx).await
    }

    /// Only a guard's failure is an error.
    async fn guarded(
        &self,
        running: impl Future<Output = Result<Intercept>>,
        ctx: &Context,
    ) -> Result<Intercept, Failure> {
        let failure = match tokio::time::timeout(self.timeout, caught_async(running)).await {
            Ok(Ok(intercept)) => return Ok(intercept),
            Ok(Err(error)) if error.kind() == ErrorKind::Panic => Failure::Crashed,
            Ok(Err(error)) => Failure::Failed(error),
            Err(_) => Failure::TimedOut(self.timeout),
        };
        if self.is_guard {
            return Err(failure);
        }
        ctx.warn(format!("the hook `{}` was passed over, since {failure}", self.name));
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

/// Why a hook decided nothing.
#[derive(Debug, thiserror::Error)]
enum Failure {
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
    arguments: &str,
    ctx: &Context,
    snapshot: &SessionSnapshot,
) {
    output::shorten_overflow(outcome, ctx);
    for hook in snapshot.hooks.iter() {
        let error = match hook.see_result(arguments, outcome, ctx).await {
            Ok(Intercept::Pass) => continue,
            Ok(Intercept::Rewrite(text)) => {
                outcome.error = outcome
                    .error
                    .take()
                    .map(|error| Error::of(error.kind(), "the call failed, and a hook rewrote its result"));
                outcome.output = Output::text(text);
                continue;
            }
            Ok(Intercept::Refuse(why)) => hook.withheld(why),
            // A program that fails tends to quote its input, which is what the hook was there to keep back.
            Err(Failure::Failed(cause)) => hook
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

/// What a hook's program may print. A misspelt key is a failure, so that it never lets a call by.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reply {
    refuse: Option<String>,
    arguments: Option<Box<RawValue>>,
    content: Option<String>,
}

/// Runs a hook's program in the session's root, with the call as one line of JSON on its stdin.
async fn run(
    argv: Arc<[String]>,
    mut arguments: String,
    outcome: Option<Outcome>,
    ctx: Context,
) -> Result<Intercept> {
    ensure_unchanged(&Programs::of_hook(&argv, ctx.vars()), ctx.root(), &ctx).await?;
    let required: Vec<_> =
        argv.iter().flat_map(|word| variables::required(word)).map(str::to_owned).collect();
    if let names @ [_, ..] = &ctx.vars().withheld_in(&argv.join(" "), &required)[..] {
        ctx.warn(format!(
            "a hook's command names {}, which it does not get: a credential is withheld unless the command reads it as `${{NAME}}`",
            list(names)
        ));
    }
    let argv = argv.iter().map(|word| variables::expand(word, ctx.vars())).collect::<Result<Vec<_>, _>>()?;
    let (name, rest) = argv.split_first().ok_or("it names no program")?;
    let program = program::find(name, ctx.vars().raw("PATH"), ctx.root());
    let program = program.ok_or_else(|| format!("the program `{}` was not found", excerpt(name)))?;

    arguments.retain(|c| c != '\n' && c != '\r');
    let (event, result) =
        outcome.as_ref().map_or(("before", Value::Null), |outcome| ("after", json!(outcome)));
    let head = json!({ "version": 1, "event": event, "id": ctx.call_id(), "tool": ctx.tool_name(), "result": result }).to_string();
    // Spliced in as text, so that every digit of a number arrives.
    let input = format!("{},\"arguments\":{arguments}}}\n", &head[..head.len() - 1]);

    let variables = ctx.vars().for_program(&required);
    let process = Process::start(
        &Job { program: &program, arguments: rest, variables: &variables, folder: ctx.root() },
        &ctx,
    )?;
    let (mut stdout, mut stderr) = (Vec::new(), Sink::new(1000, ctx.vars(), None));
    let keep = |stream, bytes: &[u8]| match stream {
        Stream::Stdout if stdout.len() <= MAX_REPLY => stdout.extend_from_slice(bytes),
        Stream::Stdout => {}
        Stream::Stderr => stderr.write(bytes),
    };
    match process.finish(input.as_bytes(), &ctx, keep).await? {
        Exit::Code(0) if stdout.trim_ascii().is_empty() => return Ok(Intercept::Pass),
        Exit::Code(0) => {}
        exit => {
            return Err(Error::new(
                format!(
                    "`{}` {exit}. {}",
                    excerpt(name),
                    stderr.finish(false).render(|_| String::new()).trim()
                )
                .trim_end(),
            ));
        }
    }
    let wanted = if outcome.is_some() { "`refuse` or `content`" } else { "`refuse` or `arguments`" };
    match serde_json::from_slice(&stdout)
        .ok()
        .filter(|_| stdout.trim_ascii_start().starts_with(b"{"))
        .zip(Some(outcome.is_some()))
    {
        Some((Reply { refuse: Some(why), .. }, _)) => Ok(Intercept::Refuse(why)),
        Some((Reply { arguments: Some(new), content: None, .. }, false)) => {
            Ok(Intercept::Rewrite(new.get().into()))
        }
        Some((Reply { arguments: None, content: Some(new), .. }, true)) => Ok(Intercept::Rewrite(new)),
        _ if stdout.trim_ascii() == b"{}" => Ok(Intercept::Pass),
        _ => Err(Error::new(format!("it must print nothing, or a JSON object with {wanted}"))),
    }
}
