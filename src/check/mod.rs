//! Validates a rack's tools and configuration, without starting anything or needing any secret.

mod keywords;
mod lints;
mod lock;
mod render;
mod report;
mod secrets;

use std::path::PathBuf;
use std::sync::Arc;

pub use self::lock::LockError;
use self::lock::{Baseline, Lock, Saved};
pub use self::report::{Report, ReportFormat};
use crate::engine::catalog::Catalog;
use crate::engine::rack::{RackInputs, with_dotenv};
use crate::engine::store::trust::Trust;
use crate::engine::tool::Vars;
use crate::sources::mcp::Records;
use crate::{BuildError, Diagnostic, RackBuilder};

/// A check of a rack, as `toolrack check` makes it. [`RackBuilder::check`] starts one.
///
/// If the last configuration folder has a `tools.lock.json`, the rack is compared with it.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), toolrack::BuildError> {
/// let report = toolrack::Rack::builder().tools(toolrack::Builtins).check().run().await?;
/// assert!(report.is_clean(), "{report}");
/// # Ok(()) }
/// ```
#[must_use = "a check does nothing until it is run"]
pub struct Check {
    /// Once a check has run with `tools_from_lock`, this holds the lock file's tools.
    pub(crate) inputs: RackInputs,
    /// For the servers that locking starts.
    vars: Arc<Vars>,
    /// Whether their programs may run.
    trust: Trust,
    surroundings: lints::Surroundings,
    locked: bool,
    against: Option<PathBuf>,
    tools_from_lock: bool,
}

impl RackBuilder {
    /// Starts a check of these tools and this configuration. It needs no state and no variable.
    pub fn check(mut self) -> Check {
        let vars = self.take_vars();
        Check {
            trust: Trust::new(self.data_dir.as_deref()),
            surroundings: lints::Surroundings::new(self.data_dir, &vars),
            vars,
            inputs: self.inputs,
            locked: false,
            against: None,
            tools_from_lock: false,
        }
    }
}

impl Check {
    /// Sets whether any difference from the lock file, or the lack of one, is an error.
    pub fn locked(mut self, locked: bool) -> Self {
        self.locked = locked;
        self
    }

    /// Also reports what breaks a caller of this lock file, or widens it. It is usually the base
    /// branch's, so a harmless difference from it is not reported.
    pub fn against(mut self, lock_file: impl Into<PathBuf>) -> Self {
        self.against = Some(lock_file.into());
        self
    }

    /// Sets whether the tools that the lock file records take the place of all that were given in
    /// code. Their `lint` functions are not in it.
    pub fn tools_from_lock(mut self, from_lock: bool) -> Self {
        self.tools_from_lock = from_lock;
        self
    }

    /// Finds every problem.
    ///
    /// # Errors
    /// If the tools that were given in code cannot be in one rack. What is wrong in a file is in
    /// the report.
    pub async fn run(mut self) -> Result<Report, BuildError> {
        self.report()
    }

    /// Writes `tools.lock.json` in the last configuration folder, in one step, and gives its path.
    /// That accepts every difference from the file that was there. Mounted servers are started, to
    /// record their tools.
    ///
    /// # Errors
    /// If the configuration has an error, a server fails, the file is in a newer format, or it cannot be written.
    pub async fn lock(mut self) -> Result<PathBuf, LockError> {
        self.inputs.ensure_accepted(&self.vars, &self.trust)?;
        let path = self.lock_path().ok_or(LockError::NoFolder)?;
        let refusal = |diagnostics| LockError::Build(BuildError::Config { diagnostics });
        let saved = match Saved::read(Some(&path), self.tools_from_lock) {
            Ok(saved) => saved.filter(|_| self.tools_from_lock),
            Err(problem) if !self.tools_from_lock && lock::is_replaceable(&problem) => None,
            Err(problem) => return Err(refusal(vec![problem])),
        };
        self.stand_in(saved.as_ref()).map_err(|problem| refusal(vec![problem]))?;
        let project = self.project();
        let sound = |records: Option<Records>| {
            let (catalog, mut diagnostics) = self.examine(&project, || Ok(records))?;
            Diagnostic::sort(&mut diagnostics);
            if diagnostics.iter().any(Diagnostic::is_error) { Err(refusal(diagnostics)) } else { Ok(catalog) }
        };
        let mut catalog = sound(None)?;
        if !catalog.config.tools.mcp_servers.is_empty() {
            let old = Records::read(&project.folders).ok().flatten().unwrap_or_default();
            // The user's own `.env` is no part of the lock, but may hold the key that a server needs.
            let vars = with_dotenv(&self.vars, &self.inputs.read_with(|| Ok(None))?.0);
            catalog = sound(Some(lock::survey(&catalog, vars, old, self.tools_from_lock).await?))?;
        }
        match Lock::of(&project, &catalog).write(&path) {
            Ok(()) => Ok(path),
            Err(source) => Err(LockError::Write { path, source }),
        }
    }

    pub(crate) fn report(&mut self) -> Result<Report, BuildError> {
        let own = Saved::read(self.lock_path().as_deref(), self.locked || self.tools_from_lock);
        if self.tools_from_lock
            && let Err(problem) =
                own.as_ref().map_err(Clone::clone).and_then(|own| self.stand_in(own.as_ref()))
        {
            // With no tools to go by, every name in the configuration would be an error too.
            return Ok(Report::new(vec![problem], Default::default()));
        }
        // What is wrong with the rack's own lock is reported below, in more detail.
        let is_damaged = own.is_err();
        let records = || if is_damaged { Ok(None) } else { Records::read(&self.inputs.folders) };
        let (catalog, mut diagnostics) = self.examine(&self.inputs, records)?;

        let own = (if self.locked { Baseline::Locked } else { Baseline::Own }, own);
        let base = self.against.as_deref().map(|path| (Baseline::Base, Saved::read(Some(path), true)));
        let mut baselines = Vec::new();
        for (baseline, saved) in [own].into_iter().chain(base) {
            match saved {
                Ok(saved) => baselines.extend(saved.map(|saved| (baseline, saved))),
                Err(problem) => diagnostics.push(problem),
            }
        }
        let project = self.project();
        if project.folders.len() == self.inputs.folders.len() || baselines.is_empty() {
            lock::compare(&self.inputs, &catalog, &baselines, &mut diagnostics);
        } else {
            let (catalog, mut found) = self.examine(&project, records)?;
            lock::compare(&project, &catalog, &baselines, &mut found);
            found.retain(|problem| !diagnostics.contains(problem));
            diagnostics.extend(found);
        }
        let mut texts = catalog.config.texts.clone();
        texts.extend(baselines.into_iter().map(|(_, saved)| (saved.name, Some(saved.text))));
        Ok(Report::new(diagnostics, texts))
    }

    /// What a lock records: the recipe without the user's own folder, if that lies under a project's that was
    /// found. A lock is shared with people who have other settings.
    fn project(&self) -> RackInputs {
        let mut project = self.inputs.clone();
        project.folders.drain(..project.folders.iter().position(|folder| folder.was_found).unwrap_or(0));
        project
    }

    fn lock_path(&self) -> Option<PathBuf> {
        self.inputs.folders.last().map(|folder| folder.file(lock::FILE))
    }

    fn stand_in(&mut self, saved: Option<&Saved>) -> Result<(), Diagnostic> {
        if let Some(saved) = saved {
            (self.inputs.packs, self.inputs.tools) = (saved.packs()?, Vec::new());
        }
        Ok(())
    }

    /// Every problem that is not a difference from a lock file.
    fn examine(
        &self,
        inputs: &RackInputs,
        records: impl FnOnce() -> Result<Option<Records>, Diagnostic>,
    ) -> Result<(Catalog, Vec<Diagnostic>), BuildError> {
        let (catalog, mut diagnostics) = inputs.read_with(records)?;
        lints::all(&catalog, &self.surroundings, &mut diagnostics);
        secrets::find(&catalog.config, &mut diagnostics);
        Ok((catalog, diagnostics))
    }
}

impl std::fmt::Debug for Check {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Check").finish_non_exhaustive()
    }
}
