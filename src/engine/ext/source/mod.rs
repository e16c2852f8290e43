//! How `tools.yaml` gives tools that need no code, such as commands, requests and other servers' tools.
//!
//! The engine names no kind of source. A kind is one folder of `src/sources/`, which implements [`Source`] for the
//! type of its YAML entries and exports a [`SourceKind`] that says where those entries stand. One line of
//! `SOURCE_KINDS`, in `lib.rs`, hands the kind to the engine. The schema of the file, the merging of layers, trust,
//! the catalog and the lock all follow from that list.

mod flaw;
mod generated;
mod kind;
mod listing;
mod pool;
mod server;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use self::flaw::Flaw;
pub(crate) use self::generated::{Generated, Returned};
pub(in crate::engine) use self::kind::compact;
pub(crate) use self::kind::{Form, Section, SourceKind, ToolKeys};
pub(crate) use self::listing::{Listed, Listing, Need, local_name, name_with_digest};
pub(in crate::engine) use self::pool::{Hold, Pool};
pub(crate) use self::server::{
    Connecting, Connection, Precheck, Server, ServerPolicy, ServerState, SharedConnection, Start, Unavailable,
};
pub(crate) use crate::engine::catalog::MAX_TOOLS;
pub(crate) use crate::engine::config::documents::Documents;
pub(crate) use crate::engine::config::policy::{Impact, TrustRule, widens};
pub(crate) use crate::engine::config::programs::Programs;
use crate::engine::config::sources::Sections;
pub(crate) use crate::engine::tool::glue::{Failure, Handled};
pub(crate) use crate::engine::tool::units::Time;
use crate::engine::tool::{Origin, Vars};
use crate::sys::sync::BoxFuture;
use crate::{Context, Result, Tool, Verdict};

/// One entry of `tools.yaml` that gives tools: a declared tool, or an entry of a kind's own section.
///
/// The type that implements this is what the entry is read as, so its doc comments are what an editor shows.
pub(crate) trait Source: Send + Sync {
    /// Reads the files that an entry of a section is described by, before anything else is asked of it. An error
    /// stops the load.
    fn read(&mut self, _documents: &mut Documents<'_>) -> Result<(), Flaw> {
        Ok(())
    }

    /// Makes the entry's tools, and reports its mistakes to `loading`.
    ///
    /// A declared tool gives one tool, named as the entry is. An entry of a section gives any number, named by
    /// [`local_name`], and is their toolset. This runs at every start, so it must be cheap and connect to nothing.
    fn tools(&self, loading: &mut Loading<'_>) -> Vec<Tool>;

    /// Returns what the lock file records of the entry: a mapping with sorted contents, and no variable put in.
    /// A key whose value is null, `false`, `[]` or `{}` is left out of the file.
    ///
    /// Two keys are judged for every kind alike: `disabled` for an entry of a section that has `enabled: false`, and
    /// `allow_dash` for the pointers of a tool's parameters that have it.
    fn record(&self) -> Value;

    /// Judges the change of one `key` of the record, where an absent key has the value null. The keys inside the
    /// mapping that declares a tool are compared one by one, as in `http/url`.
    fn impact(&self, _key: &str, _old: &Value, _new: &Value) -> Impact {
        Impact::Widening
    }

    /// Says which edits of the value at `path`, inside an entry, need new trust. Without a rule, a policy key has
    /// its usual one, and every edit of another key needs trust.
    fn trust_rule(_path: &[&str]) -> Option<TrustRule>
    where
        Self: Sized,
    {
        None
    }

    /// Finds the mistakes in the parameters of an entry of `tools` that has no kind, or two, and so gives no tool.
    fn signature_flaws(_entry: &Value) -> Vec<Flaw>
    where
        Self: Sized,
    {
        Vec::new()
    }

    /// Finds the probable mistakes that only `check` has the time to look for, in the entry that is called `name`.
    fn lints(&self, _name: &str) -> Vec<Flaw> {
        Vec::new()
    }

    /// Says why the entry that is called `name` does not give `tool`, if it is one that the entry could give.
    fn why_left_out(&self, _name: &str, _tool: &str) -> Option<String> {
        None
    }

    /// Says what a declared tool does, as in "sends `DELETE`", if that plainly changes something.
    fn plain_write(&self) -> Option<&'static str> {
        None
    }

    /// Whether its tools act only through the HTTP client, so that a test may run even one that writes.
    fn only_sends_requests(&self) -> bool {
        false
    }

    /// Returns the files that the entry would run, if it starts a program. A model may not change them unnoticed.
    fn programs(&self, _vars: &Vars) -> Option<Programs> {
        None
    }

    /// Returns the server to connect to, if the entry's tools are known only once a session has done so.
    fn server(&self) -> Option<&dyn Server> {
        None
    }
}

/// What a [`Source`] is given while it makes its tools.
pub(crate) struct Loading<'a> {
    /// The entry's name.
    pub(crate) name: &'a str,
    /// The description of a declared tool. It is empty for an entry of a section.
    pub(crate) description: &'a str,
    /// Whether a value of the entry was wrong, and has been reported and left out.
    pub(crate) is_damaged: bool,
    /// The entry's mistakes, with pointers that start from the entry. An error among them stops the load.
    pub(crate) flaws: Vec<Flaw>,
    pub(in crate::engine) origin: Origin,
    pub(in crate::engine) sections: &'a Sections,
    pub(in crate::engine) pool: &'a Pool,
}

impl Loading<'_> {
    /// Makes a tool that is defined at this entry. `run` gets arguments that `schema` has accepted, as JSON text.
    pub(crate) fn tool(
        &self,
        name: &str,
        description: &str,
        schema: Arc<Value>,
        run: impl for<'a> Fn(&'a str, &'a Context) -> BoxFuture<'a, Handled> + Send + Sync + 'static,
    ) -> Tool {
        Tool::from_text(name, description, schema, self.origin.clone(), move |input| {
            run(input.text, input.ctx)
        })
    }

    /// Reads the entry `name` of a top-level `section`, for a declared tool that refers to it.
    #[cfg_attr(not(test), allow(dead_code, reason = "no kind has both a section and declared tools yet"))]
    pub(crate) fn entry<T: DeserializeOwned>(&self, section: &str, name: &str) -> Option<T> {
        T::deserialize(&self.sections.get(section, name)?.yaml).ok()
    }

    /// Returns the rack's value for `key`, such as a pool of connections, and makes it if there is none.
    ///
    /// The value lives for as long as some tool holds it. So it survives a reload that gives the same key, and is
    /// dropped after one that does not.
    pub(crate) fn share<K, V>(&self, key: K, make: impl FnOnce() -> V) -> Arc<V>
    where
        K: PartialEq + Send + 'static,
        V: Send + Sync + 'static,
    {
        self.pool.share(key, |_| true, make)
    }
}

impl Tool {
    /// Sets how to judge a call by the text of its arguments.
    pub(crate) fn assessing(
        mut self,
        assess: impl Fn(&str, &Context) -> Result<Verdict> + Send + Sync + 'static,
    ) -> Self {
        self.assess = Some(Arc::new(assess));
        self
    }

    /// Sets how to say exactly what a call would run, for whoever approves it.
    pub(crate) fn describing(
        mut self,
        describe: impl Fn(&str, &Context) -> Result<String> + Send + Sync + 'static,
    ) -> Self {
        self.action = Some(Arc::new(describe));
        self
    }
}

/// Makes the tool `it` from one entry of `tools`. It also returns the entry's mistakes, and then its lints.
#[cfg(test)]
pub(crate) fn declare_alone(entry: &Value) -> (Option<Tool>, Vec<Flaw>, Vec<Flaw>) {
    let declaration: crate::engine::config::sources::Declaration =
        serde_json::from_value(entry.clone()).unwrap();
    let mut loading = Loading {
        name: "it",
        description: "Do it.",
        is_damaged: false,
        flaws: Vec::new(),
        origin: Origin::caller(),
        sections: &Sections::default(),
        pool: &Pool::default(),
    };
    let tool = declaration.tool(&mut loading);
    (tool, loading.flaws, declaration.source().map(|source| source.lints("it")).unwrap_or_default())
}

/// The variables that `tool` requires, in order.
#[cfg(test)]
pub(crate) fn required_variables(tool: Tool) -> Vec<String> {
    tool.unresolved.requires_env.into_iter().flat_map(|need| need.0).collect()
}
