//! What `check` may see of a rack that is not built: its tools, its files, and what a lock would record of it.
//!
//! An [`Inspector`] reads the configuration as a rack would, but goes on past errors and starts nothing. It gives an
//! [`Inspection`] to look at, and a [`Lock`], which is plain data. So `check` judges a rack without knowing how the
//! engine holds one.

pub(in crate::engine) mod abridge;
mod catalog;
pub(in crate::engine) mod lock;
mod records;
mod survey;
mod view;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use self::lock::{Hook as LockedHook, Lock, LockedTool, LockedToolset, Malformed, Names};
pub(crate) use self::records::{LOCK_FILE, Records};
pub(crate) use self::view::{InspectedTool, Inspection};
pub(crate) use crate::engine::args::LockedRule;
pub(crate) use crate::engine::config::Document;
use crate::engine::rack::RackInputs;
use crate::engine::store::trust::Trust;
pub(crate) use crate::engine::tool::Origin;
use crate::engine::tool::Vars;
use crate::{BuildError, Diagnostic, RackBuilder};

/// The tools and the folders of a rack, ready to be read any number of times.
#[derive(Clone)]
pub(crate) struct Inspector {
    inputs: RackInputs,
    vars: Arc<Vars>,
    data_dir: Option<PathBuf>,
}

impl Inspector {
    pub(crate) fn new(mut builder: RackBuilder) -> Self {
        Self { vars: builder.take_vars(), inputs: builder.inputs, data_dir: builder.data_dir }
    }

    /// Makes an inspector that reads `inputs` as a check does, with no variable.
    pub(in crate::engine) fn of(inputs: &RackInputs) -> Self {
        Self { inputs: inputs.clone(), vars: Arc::default(), data_dir: None }
    }

    /// Whether the rack is to load only while it is as its lock file says.
    pub(crate) fn is_locked(&self) -> bool {
        self.inputs.lock_check.is_some()
    }

    /// Reads the configuration, with all that is wrong in it. `records` stands for the lock file, and is only called
    /// if a server is mounted.
    pub(crate) fn read(
        &self,
        records: impl FnOnce() -> Result<Option<Records>, Diagnostic>,
    ) -> Result<(Inspection<'_>, Vec<Diagnostic>), BuildError> {
        let (catalog, diagnostics) = self.inputs.read_with(records)?;
        Ok((Inspection { inspector: self, catalog }, diagnostics))
    }

    /// Reads what the folders' lock file records of the servers' tools.
    pub(crate) fn records(&self) -> Result<Option<Records>, Diagnostic> {
        Records::read(&self.inputs.folders)
    }

    /// Returns the path of the lock file, if there is a folder for one.
    pub(crate) fn lock_path(&self) -> Option<PathBuf> {
        self.inputs.folders.last().map(|folder| folder.file(LOCK_FILE))
    }

    /// Leaves out the user's own folder, if that lies under a project's that was found. A lock records only the
    /// project, since it is shared with people who have other settings.
    pub(crate) fn project_alone(&self) -> Option<Self> {
        let first =
            self.inputs.folders.iter().position(|folder| folder.was_found).filter(|first| *first > 0)?;
        let mut project = self.clone();
        project.inputs.folders.drain(..first);
        Some(project)
    }

    /// Replaces the tools that were given in code by stand-ins for those that `lock` records. A configuration
    /// applies to these just as it did to the program that was locked. A lock of the built-in tools alone has no
    /// stand-ins, and goes by the running program's.
    ///
    /// `file` names the lock in messages, and `locate` finds keys in it.
    pub(crate) fn stand_in(
        &mut self,
        lock: &Lock,
        file: &str,
        locate: impl Fn(&[&str]) -> Origin,
    ) -> Result<(), Malformed> {
        match &lock.code {
            Some(code) => self.inputs.packs = code.packs(lock, file, locate)?,
            None => self.inputs.packs.retain(|pack| pack.is_builtin),
        }
        self.inputs.tools.clear();
        Ok(())
    }

    /// Fails if a file or a server's program may not be used until a person accepts it.
    pub(crate) fn ensure_accepted(&self) -> Result<(), BuildError> {
        self.inputs.ensure_accepted(&self.vars, &Trust::new(self.data_dir.as_deref()))
    }

    /// Returns a builder of these tools and folders, whose sessions start no server.
    pub(crate) fn into_inert_builder(self) -> RackBuilder {
        let mut builder = RackBuilder::default();
        builder.inputs = RackInputs { is_inert: true, lock_check: None, ..self.inputs };
        builder
    }
}

/// The digest that a lock file has of each script, by its absolute path. A script that is absent has none.
pub(crate) type LockedScripts = HashMap<PathBuf, Option<String>>;

/// Fails with an error for each way in which a rack differs from its lock file.
pub(crate) type LockCheck = fn(&Inspector) -> Result<LockedScripts, BuildError>;

impl RackBuilder {
    /// Sets the check that each load has to pass.
    pub(crate) fn lock_check(mut self, check: Option<LockCheck>) -> Self {
        self.inputs.lock_check = check;
        self
    }
}

impl Diagnostic {
    /// Marks the diagnostic as being about the change `id`.
    pub(crate) fn about(self, id: &str) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    pub(crate) fn is_at(&self, origin: &Origin) -> bool {
        self.origin == *origin
    }
}
