//! The options of a [`Tool`]: those of `#[tool(..)]`, as methods.

pub(in crate::engine) mod units;

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::units::{Rate, Time};
use super::declaration::parse;
use super::glue::probe::probe;
use super::{Approval, Context, Effects, EnvNeed, Finding, Result, Tool, Verdict};

/// What a tool's code says of its policy, before any YAML is applied. Only the merging of layers, and whatever
/// explains or records that, should read it.
#[derive(Clone)]
pub(in crate::engine) struct Unresolved {
    pub(in crate::engine) description: Arc<str>,
    /// Its home toolset.
    pub(in crate::engine) toolset: Arc<str>,
    pub(in crate::engine) requires_env: Vec<EnvNeed>,
    pub(in crate::engine) requires_bin: Vec<String>,
    pub(in crate::engine) options: Options,
}

/// The options that code may leave unsaid. The lock stores those that are set, under these names and in this order.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(in crate::engine) struct Options {
    pub(in crate::engine) approval: Option<Approval>,
    pub(in crate::engine) read_only: bool,
    pub(in crate::engine) parallel: bool,
    pub(in crate::engine) timeout: Option<Time>,
    pub(in crate::engine) max_output: Option<usize>,
    pub(in crate::engine) max_concurrency: Option<usize>,
    pub(in crate::engine) rate_limit: Option<Rate>,
    pub(in crate::engine) finish_on_cancel: bool,
    pub(in crate::engine) defer: bool,
    pub(in crate::engine) untrusted: bool,
    pub(in crate::engine) stateful: bool,
    pub(in crate::engine) title: Option<String>,
    pub(in crate::engine) idempotent: Option<bool>,
    pub(in crate::engine) destructive: Option<bool>,
}

impl Tool {
    /// Sets its home toolset.
    pub fn toolset(mut self, name: impl AsRef<str>) -> Self {
        self.unresolved.toolset = name.as_ref().into();
        self
    }

    /// Withholds it unless all these variables are set and not blank.
    pub fn requires_env(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.unresolved.requires_env.extend(names.into_iter().map(|name| EnvNeed(vec![name.into()])));
        self
    }

    /// Withholds it unless all these programs are on the `PATH`.
    pub fn requires_bin(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.unresolved.requires_bin.extend(names.into_iter().map(Into::into));
        self
    }

    /// Withholds it, with the error as the reason, from a session in which `check` fails.
    pub fn check(mut self, check: impl Fn(&Context) -> Result<()> + Send + Sync + 'static) -> Self {
        self.check = Some(Arc::new(check));
        self
    }

    /// Limits how long one call may run.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.unresolved.options.timeout = Some(Time(limit));
        self
    }

    /// Limits how many bytes of a result the model gets.
    pub fn max_output(mut self, bytes: usize) -> Self {
        self.unresolved.options.max_output = Some(bytes);
        self
    }

    /// Sets whether its calls need approval.
    pub fn approval(mut self, approval: Approval) -> Self {
        self.unresolved.options.approval = Some(approval);
        self
    }

    /// Judges each call by its arguments, read as an `A`. The stricter of this verdict and the
    /// tool's `approval` holds. If `A` has a field that the schema does not take, every call is refused.
    pub fn assess<A: DeserializeOwned>(
        mut self,
        assess: impl Fn(A, &Context) -> Verdict + Send + Sync + 'static,
    ) -> Self {
        self.guard_inputs.set_type("assess", probe::<A>);
        self.assess = Some(Arc::new(move |text, ctx| Ok(assess(parse(text)?, ctx))));
        self
    }

    /// Adds its own findings to a check of the configuration.
    pub fn lint(mut self, lint: impl Fn(&Context) -> Vec<Finding> + Send + Sync + 'static) -> Self {
        self.lint = Some(Arc::new(lint));
        self
    }

    /// Gives text for the start of a conversation, which [`Session::briefing`](crate::Session::briefing)
    /// gathers. An empty one is left out.
    pub fn brief(mut self, brief: impl Fn(&Context) -> Result<String> + Send + Sync + 'static) -> Self {
        self.brief = Some(Arc::new(brief));
        self
    }

    /// Declares that it calls other tools, so that `toolrack call` starts the mounted servers for it.
    pub fn calls_tools(mut self) -> Self {
        self.calls_tools = true;
        self
    }

    /// Names keys that its schema does not take, though callers may send them, each with the reason
    /// that such a call is refused with. One that is `null`, `false` or `""` counts as left out.
    pub fn unsupported(
        mut self,
        keys: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.unsupported.extend(keys.into_iter().map(|(key, reason)| (key.into(), reason.into())));
        self
    }

    /// Declares that it changes nothing.
    pub fn read_only(mut self) -> Self {
        self.unresolved.options.read_only = true;
        self
    }

    /// Declares that what it changes is of no concern to other calls.
    pub fn parallel(mut self) -> Self {
        self.unresolved.options.parallel = true;
        self
    }

    /// Limits how many of its calls run at once, across all sessions. Zero counts as one.
    pub fn max_concurrency(mut self, calls: usize) -> Self {
        self.unresolved.options.max_concurrency = Some(calls.max(1));
        self
    }

    /// Limits how many of its calls start in any `period`, across all sessions. Zero counts as one.
    pub fn rate_limit(mut self, calls: usize, period: Duration) -> Self {
        self.unresolved.options.rate_limit = Some(Rate { calls: calls.max(1), period });
        self
    }

    /// Lets a call that has started run to its end, or its timeout, even if it is cancelled.
    pub fn finish_on_cancel(mut self) -> Self {
        self.unresolved.options.finish_on_cancel = true;
        self
    }

    /// Leaves it out of the definitions, for a model to find by searching.
    pub fn defer(mut self) -> Self {
        self.unresolved.options.defer = true;
        self
    }

    /// Has its results marked as data from outside, which a model should not obey.
    pub fn untrusted(mut self) -> Self {
        self.unresolved.options.untrusted = true;
        self
    }

    /// Declares that it keeps something for its caller between calls, as a shell does. A server
    /// withholds it from clients that it cannot tell apart.
    pub fn stateful(mut self) -> Self {
        self.unresolved.options.stateful = true;
        self
    }

    /// Gives it a name for people to read, which an MCP client may show.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.unresolved.options.title = Some(title.into());
        self
    }

    /// Tells an MCP client whether to repeat a call has no further effect.
    pub fn idempotent(mut self, is_idempotent: bool) -> Self {
        self.unresolved.options.idempotent = Some(is_idempotent);
        self
    }

    /// Tells an MCP client whether a call may change or remove what is there, and not only add to it.
    pub fn destructive(mut self, is_destructive: bool) -> Self {
        self.unresolved.options.destructive = Some(is_destructive);
        self
    }

    /// Works out what each call touches from its arguments, read as an `A`.
    pub fn effects<A: DeserializeOwned>(
        mut self,
        effects: impl Fn(A, &Context) -> Effects + Send + Sync + 'static,
    ) -> Self {
        self.guard_inputs.set_type("effects", probe::<A>);
        self.effects = Some(Arc::new(move |text, ctx| Ok(effects(parse(text)?, ctx))));
        self
    }
}
