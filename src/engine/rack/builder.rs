//! Builds a rack.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::trust::Author;
use super::{Inner, Rack, RackInputs};
use crate::engine::catalog::BuildError;
use crate::engine::config::Folder;
use crate::engine::executor::Hook;
use crate::engine::store::outputs::Outputs;
use crate::engine::store::trust::Trust;
use crate::engine::tool::{Pack, Result, States, Tool, Vars};

/// Gathers the tools, the configuration and the state of a [`Rack`].
#[derive(Default, Clone)]
#[must_use = "a builder does nothing until it is built"]
pub struct RackBuilder {
    pub(in crate::engine) inputs: RackInputs,
    pub(in crate::engine) data_dir: Option<PathBuf>,
    states: States,
    vars: Vars,
    ignore_process_env: bool,
}

impl RackBuilder {
    /// Adds the tools of a registry, with or without a prefix.
    pub fn tools(mut self, registry: impl Into<Pack>) -> Self {
        self.inputs.packs.push(registry.into());
        self
    }

    /// Adds a tool that was made at run time.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.inputs.tools.push(tool);
        self
    }

    /// Lays the `tools.yaml`, `toolsets.yaml` and `.env` of this folder over what is there so far.
    /// Any of them may be absent, but the folder may not.
    pub fn config_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.inputs.folders.push(Folder { path: folder.into(), trusted: true, was_found: false });
        self
    }

    /// Sets where long outputs, grants and the like are kept. Without one, nothing is written to disk.
    pub fn data_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        self.data_dir = Some(std::path::absolute(&folder).unwrap_or(folder));
        self
    }

    /// Adds a hook. Hooks run in the order that they are added, and before those of `tools.yaml`.
    pub fn hook(mut self, hook: Hook) -> Self {
        self.inputs.hooks.push(hook);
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

    /// Does what [`Rack::trust`] does, for a rack that cannot be built until that is done.
    ///
    /// # Errors
    /// If `folder` cannot be opened, or the data folder's records cannot be changed.
    pub fn trust(&self, folder: impl AsRef<Path>) -> Result<Vec<String>, BuildError> {
        self.trust_from(folder.as_ref(), folder.as_ref())
    }

    /// Reads the configuration, checks it and the tools, and builds the rack.
    ///
    /// # Errors
    /// If the configuration has an error or a change that needs [`trust`](Self::trust), a name is used
    /// twice or is illegal, or a schema is invalid.
    pub async fn build(self) -> Result<Rack, BuildError> {
        self.build_now()
    }

    pub(in crate::engine) fn build_now(mut self) -> Result<Rack, BuildError> {
        let vars = self.take_vars();
        let trust = Trust::new(self.data_dir.as_deref());
        // Clones of a builder must not share connections, which each report to one rack.
        self.inputs.pool = Arc::default();
        let loaded = Mutex::new(Arc::new(self.inputs.load(&vars, &trust, Author::Unknown)?));
        self.states.insert(trust.clone());
        let generation = Arc::new(AtomicU64::new(0));
        let changes = tokio::sync::watch::Sender::new(());
        let counter = Arc::clone(&generation);
        let signal = changes.clone();
        let on_change = Arc::new(move || {
            counter.fetch_add(1, Ordering::Release);
            signal.send_replace(());
        });
        Ok(Rack(Arc::new(Inner {
            inputs: self.inputs,
            vars,
            states: self.states,
            trust,
            outputs: Outputs::new(self.data_dir.as_deref()),
            data_dir: self.data_dir,
            shared: Arc::default(),
            loaded,
            on_change,
            generation,
            reloading: Mutex::new(()),
            reload_error: Mutex::default(),
            changes,
        })))
    }

    /// The variables that were given, over the process's.
    pub(in crate::engine) fn take_vars(&mut self) -> Arc<Vars> {
        let process = if self.ignore_process_env { Vars::default() } else { Vars::of_process() };
        Arc::new(std::mem::take(&mut self.vars).over(Arc::new(process)))
    }
}

impl std::fmt::Debug for RackBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RackBuilder").finish_non_exhaustive()
    }
}
