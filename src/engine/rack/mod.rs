//! The rack: all the tools of an application.
//!
//! A rack keeps what it was built from, so that it can read its configuration again. Each good reading replaces the
//! last one whole, and calls under way keep the reading that they began with. A reading is used only once trust has
//! accepted it, since a model's command could have written the files.

mod builder;
mod checkout;
mod dotenv;
mod inputs;
mod lock;
mod trust;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

pub use self::builder::RackBuilder;
pub(in crate::engine) use self::dotenv::with_dotenv;
pub(in crate::engine) use self::inputs::{Loaded, RackInputs};
pub(in crate::engine) use self::trust::Author;
pub use self::watch::Watcher;
use crate::engine::catalog::{Availability, BuildError, Offer, Selection};
use crate::engine::config::Diagnostic;
use crate::engine::executor::Shared;
use crate::engine::session::SessionBuilder;
use crate::engine::store::StoreError;
use crate::engine::store::grants::{self, Grant};
use crate::engine::store::outputs::Outputs;
use crate::engine::store::trust::Trust;
use crate::engine::tool::{SessionState, States, Vars};
use crate::sys::sync::lock;

/// All the tools of an application. Build one, and open a [`Session`](crate::Session) on it for
/// each conversation. It is cheap to clone.
#[derive(Clone)]
pub struct Rack(pub(in crate::engine) Arc<Inner>);

pub(in crate::engine) struct Inner {
    pub(in crate::engine) inputs: RackInputs,
    /// The variables that were given, over the process's.
    vars: Arc<Vars>,
    pub(in crate::engine) states: States,
    pub(in crate::engine) trust: Trust,
    pub(in crate::engine) data_dir: Option<PathBuf>,
    pub(in crate::engine) outputs: Arc<Outputs>,
    pub(in crate::engine) shared: Arc<Shared>,
    loaded: Mutex<Arc<Loaded>>,
    /// Raises `generation` and touches `changes`. A connection holds this, and must not keep the rack alive.
    pub(in crate::engine) on_change: Arc<dyn Fn() + Send + Sync>,
    /// Rises after each reload and each change in a mounted server, for a call to read with no lock.
    generation: Arc<AtomicU64>,
    /// Held through a reload, so that an older reading never replaces a newer one.
    reloading: Mutex<()>,
    /// Why the last reload failed, if it did.
    pub(in crate::engine) reload_error: Mutex<Option<String>>,
    /// Touched whenever a session that is refreshed might be offered something else.
    pub(in crate::engine) changes: tokio::sync::watch::Sender<()>,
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

    /// The name of every tool, offered or not, sorted. The tool layer's own three are left out, and
    /// so are those of mounted servers, unless the lock file records them.
    pub fn tool_names(&self) -> Vec<String> {
        let loaded = self.loaded();
        let tools = loaded.catalog.tools().filter(|entry| !entry.is_meta() && !entry.is_placeholder());
        tools.map(|entry| entry.name().to_owned()).collect()
    }

    /// The home toolset of `tool`, if there is such a tool.
    pub fn toolset_of(&self, tool: &str) -> Option<String> {
        self.loaded().catalog.entries.get(tool).map(|entry| entry.policy.toolset.to_string())
    }

    /// The name of every toolset, sorted.
    pub fn toolset_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.loaded().catalog.toolset_names().map(str::to_owned).collect();
        names.sort();
        names
    }

    /// The tools that `toolset` holds, offered or not, sorted; if there is such a toolset.
    pub fn tools_in(&self, toolset: &str) -> Option<Vec<String>> {
        Some(self.loaded().catalog.tools_in(toolset)?.into_iter().map(str::to_owned).collect())
    }

    /// Every tool, sorted by name, and whether a session that adds nothing would be offered it.
    ///
    /// This starts no mounted server, so it is a session that says how those stand.
    pub fn availability(&self) -> Vec<Availability> {
        let root = std::env::current_dir().unwrap_or_default();
        let states = self.0.states.clone();
        let data_dir = self.0.data_dir.clone();
        let session_state = Arc::new(SessionState { states, data_dir, root, ..SessionState::default() });
        let Loaded { catalog, vars, .. } = &*self.loaded();
        let vars = Vars::default().over(Arc::clone(vars));
        Offer::new(Arc::clone(catalog), &Selection::default(), &session_state, vars, &[]).availability
    }

    /// The rules that have been allowed for good, in every scope.
    ///
    /// # Errors
    /// If the data folder's file of them cannot be read.
    pub fn grants(&self) -> Result<Vec<Grant>, StoreError> {
        self.0.data_dir.as_deref().map_or(Ok(Vec::new()), grants::all)
    }

    /// Removes a grant, from the next call on, and says whether there was one with that id.
    ///
    /// # Errors
    /// If the data folder's file of them cannot be changed.
    pub fn revoke(&self, id: &str) -> Result<bool, StoreError> {
        self.0.data_dir.as_deref().map_or(Ok(false), |data_dir| grants::revoke(data_dir, id))
    }

    /// Accepts what the models' commands have changed among the protected files of a session whose root is
    /// `folder`: the configuration, the programs that it names, and git's hooks and settings. It also trusts
    /// `folder` for what it holds now, its skills too, as the `trust` command does.
    ///
    /// It gives a line for each thing that is accepted. Call it on a person's word, and then
    /// [`reload`](Self::reload). With no data folder, nothing of this outlasts the rack.
    ///
    /// # Errors
    /// If `folder` cannot be opened, or the data folder's records cannot be changed.
    pub fn trust(&self, folder: impl AsRef<Path>) -> Result<Vec<String>, BuildError> {
        self.0.inputs.trust(folder.as_ref(), folder.as_ref(), &self.0.vars, &self.0.trust)
    }

    /// What is probably a mistake in the configuration, but did not keep it from loading.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.loaded().warnings.clone()
    }

    /// Reads the configuration again, and swaps it in at once.
    ///
    /// Calls under way finish as they began. In open sessions, a withdrawn tool, a changed policy
    /// and a changed variable count from the next call; a new tool waits for
    /// [`Session::refresh`](crate::Session::refresh).
    ///
    /// # Errors
    /// If the configuration has an error, or a change that needs [`trust`](Self::trust). The last good one then stays.
    pub async fn reload(&self) -> Result<(), BuildError> {
        let rack = self.clone();
        let reloading = tokio::task::spawn_blocking(move || rack.swap(Author::Unknown, |_, _| Ok(())));
        match reloading.await.map_err(tokio::task::JoinError::try_into_panic) {
            Ok(result) => result,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            Err(Err(_shutting_down)) => self.swap(Author::Unknown, |_, _| Ok(())),
        }
    }

    /// Loads the configuration, and takes it if `accept` does, given the old one and the new.
    pub(in crate::engine) fn swap(
        &self,
        author: Author,
        accept: impl FnOnce(&Loaded, &Loaded) -> Result<(), BuildError>,
    ) -> Result<(), BuildError> {
        let _alone = lock(&self.0.reloading);
        let old = self.loaded();
        let new = self.0.inputs.load(&self.0.vars, &self.0.trust, author);
        let new = new.and_then(|new| accept(&old, &new).map(|()| new));
        *lock(&self.0.reload_error) = new.as_ref().err().map(ToString::to_string);
        *lock(&self.0.loaded) = Arc::new(new?);
        (self.0.on_change)();
        Ok(())
    }

    pub(in crate::engine) fn loaded(&self) -> Arc<Loaded> {
        Arc::clone(&lock(&self.0.loaded))
    }

    #[inline]
    pub(in crate::engine) fn generation(&self) -> u64 {
        self.0.generation.load(Ordering::Acquire)
    }
}

impl std::fmt::Debug for Rack {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rack").field("tools", &self.tool_names()).finish_non_exhaustive()
    }
}
