//! The rack: all the tools of an application.

use std::sync::Arc;

use crate::catalog::{Availability, BuildError, Catalog, Offer, Selection};
use crate::session::SessionBuilder;
use crate::tool::{Environment, Pack, Result, States, Tool, Vars};

/// All the tools of an application. Build one, and open a [`Session`](crate::Session) on it for
/// each conversation. It is cheap to clone.
#[derive(Clone)]
pub struct Rack(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) vars: Arc<Vars>,
    pub(crate) states: States,
}

/// Gathers the tools and the state of a [`Rack`].
#[derive(Default)]
#[must_use = "a builder does nothing until it is built"]
pub struct RackBuilder {
    packs: Vec<Pack>,
    tools: Vec<Tool>,
    states: States,
    vars: Vars,
    ignore_process_env: bool,
}

impl Rack {
    /// Starts an empty rack.
    pub fn builder() -> RackBuilder {
        RackBuilder::default()
    }

    /// Starts a session.
    pub fn session(&self) -> SessionBuilder {
        SessionBuilder::new(self.clone(), None)
    }

    /// The name of every tool, offered or not, sorted.
    pub fn tool_names(&self) -> Vec<String> {
        self.0.catalog.entries.keys().map(ToString::to_string).collect()
    }

    /// The home toolset of `tool`, if there is such a tool.
    pub fn toolset_of(&self, tool: &str) -> Option<String> {
        self.0.catalog.entries.get(tool).map(|entry| entry.tool.toolset.to_string())
    }

    /// Every tool, sorted by name, and whether a session that adds nothing would be offered it.
    pub fn availability(&self) -> Vec<Availability> {
        let environment = Arc::new(Environment {
            vars: Arc::clone(&self.0.vars),
            states: self.0.states.clone(),
            root: std::env::current_dir().unwrap_or_default(),
            ..Environment::default()
        });
        Offer::new(Arc::clone(&self.0.catalog), &Selection::default(), &environment, None).availability
    }
}

impl RackBuilder {
    /// Adds the tools of a registry, with or without a prefix.
    pub fn tools(mut self, registry: impl Into<Pack>) -> Self {
        self.packs.push(registry.into());
        self
    }

    /// Adds a tool that was made at run time.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.tools.push(tool);
        self
    }

    /// Gives every session's tools this [`State<T>`](crate::State).
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.states.insert(value);
        self
    }

    /// Gives a [`State<T>`](crate::State) that is made when a call first needs it, so that listing
    /// tools needs no database. If `make` fails, so does that call, and the next one tries again.
    pub fn lazy_state<T, F>(mut self, make: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        T: Send + Sync + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.states.insert_lazy(make);
        self
    }

    /// Sets a variable for this rack alone.
    pub fn var(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.vars.set(name.into(), value.into());
        self
    }

    /// Sets a variable that is a credential, for this rack alone.
    pub fn secret(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.vars.set_secret(name.into(), value.into());
        self
    }

    /// Sets whether the rack sees the process's variables, as they are when it is built. By
    /// default it does.
    pub fn inherit_env(mut self, inherit: bool) -> Self {
        self.ignore_process_env = !inherit;
        self
    }

    /// Checks the tools, and builds the rack.
    ///
    /// # Errors
    /// If a name is used twice or is illegal, or a schema is invalid.
    pub async fn build(self) -> Result<Rack, BuildError> {
        let catalog = Arc::new(Catalog::new(&self.packs, &self.tools)?);
        let process = if self.ignore_process_env { Vars::default() } else { Vars::of_process() };
        let vars = Arc::new(self.vars.over(Arc::new(process)));
        Ok(Rack(Arc::new(Inner { catalog, vars, states: self.states })))
    }
}

impl std::fmt::Debug for Rack {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rack").field("tools", &self.tool_names()).finish_non_exhaustive()
    }
}

impl std::fmt::Debug for RackBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RackBuilder").finish_non_exhaustive()
    }
}
