//! What the command line, the server and the runner of jobs need of a rack, beyond what any host does.

use std::path::Path;
use std::sync::Arc;

use tokio::sync::watch;

use super::{Catalog, Folder};
use crate::engine::catalog::BuildError;
use crate::engine::config::Diagnostic;
use crate::engine::rack::{Author, Rack, RackBuilder};
use crate::engine::store::StoreError;
use crate::engine::store::trust::Trust;
use crate::engine::tool::{Result, State};
use crate::sys::sync::lock;

impl Rack {
    /// The rack's tools and toolsets as they were last loaded, with no server started.
    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&self.loaded().catalog)
    }

    pub(crate) fn data_dir(&self) -> Option<&Path> {
        self.0.data_dir.as_deref()
    }

    /// The folders of the configuration, the lowest layer first.
    pub(crate) fn folders(&self) -> &[Folder] {
        &self.0.inputs.folders
    }

    /// The value of type `T` that the rack gives to every session.
    pub(crate) fn state<T: Send + Sync + 'static>(&self) -> Result<State<T>> {
        self.0.states.get()
    }

    /// A receiver that wakes whenever a session that is refreshed might be offered something else.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.0.changes.subscribe()
    }

    pub(crate) fn has_failed_to_reload(&self) -> bool {
        lock(&self.0.reload_error).is_some()
    }

    /// Reloads, if a file of the configuration has changed since it was read.
    pub(crate) fn catch_up(&self) -> Result<(), BuildError> {
        let loaded = self.loaded();
        if self.0.inputs.stamps() == loaded.stamps && loaded.catalog.config.has_current_documents() {
            Ok(())
        } else {
            self.swap(Author::Unknown, |_, _| Ok(()))
        }
    }
}

impl RackBuilder {
    /// The folders of the configuration, the lowest layer first.
    pub(crate) fn folders(&mut self) -> &mut Vec<Folder> {
        &mut self.inputs.folders
    }

    /// The data folder, if one has been set.
    pub(crate) fn given_data_dir(&self) -> Option<&Path> {
        self.data_dir.as_deref()
    }

    /// Leaves out the compiled tools, and the files that they embed.
    pub(crate) fn without_packs(mut self) -> Self {
        self.inputs.packs.clear();
        self
    }

    /// Takes the compiled tools of `other`, and the files that they embed.
    pub(crate) fn with_packs_of(mut self, other: Self) -> Self {
        self.inputs.packs = other.inputs.packs;
        self
    }

    /// Does what [`build`](Self::build) does, for a caller that cannot await.
    pub(crate) fn build_blocking(self) -> Result<Rack, BuildError> {
        self.build_now()
    }

    /// The tools and toolsets, as far as the configuration allows. Its mistakes are not reported.
    pub(crate) fn catalog(&self) -> Result<Catalog, BuildError> {
        Ok(self.inputs.read()?.0)
    }

    /// Trusts `folder` for sessions whose `root` is another folder.
    pub(crate) fn trust_from(&self, folder: &Path, root: &Path) -> Result<Vec<String>, BuildError> {
        self.inputs.trust(folder, root, &self.clone().take_vars(), &Trust::new(self.data_dir.as_deref()))
    }

    /// Fails if the records in `data_dir` show a file or a program that nobody has accepted.
    pub(crate) fn ensure_accepted(&self, data_dir: Option<&Path>) -> Result<(), BuildError> {
        self.inputs.ensure_accepted(&self.clone().take_vars(), &Trust::new(data_dir))
    }

    /// Lets the rack be built from files that nobody has accepted, in which case it starts nothing.
    ///
    /// It gives `None` if all is accepted, and otherwise the objections to the files that have changed.
    pub(crate) fn allow_unaccepted(
        &mut self,
        data_dir: Option<&Path>,
    ) -> Result<Option<Vec<Diagnostic>>, BuildError> {
        let given = self.clone().take_vars();
        let inputs = &mut self.inputs;
        let objections = inputs.objections(&given, &Trust::new(data_dir))?;
        inputs.is_inert |= !objections.is_empty();
        if let Some((found, below)) = inputs.folders.split_last_mut()
            && found.needs_trust(&inputs.packs, below)
        {
            found.trusted = true;
            inputs.is_inert = true;
        }
        Ok(inputs.is_inert.then_some(objections))
    }
}

impl Folder {
    /// Whether the records in `data_dir` trust the folder at the real path `path`.
    pub(crate) fn is_trusted(path: &Path, data_dir: Option<&Path>) -> Result<bool, StoreError> {
        Trust::new(data_dir).is_trusted(path)
    }

    /// Takes the folder at the real path `path` out of those records.
    pub(crate) fn distrust(path: &Path, data_dir: &Path) -> Result<(), StoreError> {
        Trust::new(Some(data_dir)).set(path, None)
    }
}
