//! Validates a rack's tools and configuration, without starting anything or needing any secret.
//!
//! A load already reports the errors that are cheap to find. This folder adds the lints that would slow every start,
//! and the comparison with a lock file, so that CI can prove what a configuration allows. It sees a rack only through
//! `engine::ext::inspect`, and names no kind of source.

mod keywords;
mod lints;
mod lock;
mod names;
mod patterns;
mod render;
mod report;
mod sarif;
mod secrets;

use std::path::PathBuf;

pub use self::lock::LockError;
use self::lock::{Baseline, Saved};
pub use self::report::{Report, ReportFormat};
use crate::engine::ext::inspect::{Inspection, Inspector, Records};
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
    inspector: Inspector,
    locked: bool,
    against: Option<PathBuf>,
    tools_from_lock: bool,
}

impl RackBuilder {
    /// Starts a check of these tools and this configuration. It needs no state and no variable.
    pub fn check(self) -> Check {
        Check { inspector: Inspector::new(self), locked: false, against: None, tools_from_lock: false }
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
        self.inspector.ensure_accepted()?;
        let path = self.inspector.lock_path().ok_or(LockError::NoFolder)?;
        let refusal = |diagnostics| LockError::Build(BuildError::Config { diagnostics });
        let prepared = match Saved::read(Some(&path), self.tools_from_lock) {
            Ok(Some(saved)) if self.tools_from_lock => saved.stand_in(&mut self.inspector),
            Err(problem) if self.tools_from_lock || !lock::is_replaceable(&problem) => Err(problem),
            _ => Ok(()),
        };
        prepared.map_err(|problem| refusal(vec![problem]))?;
        let project = self.inspector.project_alone().unwrap_or_else(|| self.inspector.clone());
        let sound = |records: Option<Records>| {
            let (rack, mut diagnostics) = examine(&project, || Ok(records))?;
            Diagnostic::sort(&mut diagnostics);
            if diagnostics.iter().any(Diagnostic::is_error) { Err(refusal(diagnostics)) } else { Ok(rack) }
        };
        let mut rack = sound(None)?;
        if rack.has_servers() {
            let (whole, _) = self.inspector.read(|| Ok(None))?;
            let surveyed = rack.survey(&whole, self.tools_from_lock).await;
            rack =
                sound(Some(surveyed.map_err(|(name, down)| LockError::Server { name, reason: down.why })?))?;
        }
        match lock::write(&rack.lock(), &path) {
            Ok(()) => Ok(path),
            Err(source) => Err(LockError::Write { path, source }),
        }
    }

    /// Returns a builder of the tools that were checked, whose sessions start no server.
    #[cfg(feature = "cli")]
    pub(crate) fn into_inert_builder(self) -> RackBuilder {
        self.inspector.into_inert_builder()
    }

    pub(crate) fn report(&mut self) -> Result<Report, BuildError> {
        let own = Saved::read(self.inspector.lock_path().as_deref(), self.locked || self.tools_from_lock);
        let prepared = match &own {
            Ok(Some(saved)) if self.tools_from_lock => saved.stand_in(&mut self.inspector),
            Err(problem) if self.tools_from_lock => Err(problem.clone()),
            _ => Ok(()),
        };
        if let Err(problem) = prepared {
            // With no tools to go by, every name in the configuration would be an error too.
            return Ok(Report::new(vec![problem], Default::default()));
        }
        // What is wrong with the rack's own lock is reported below, in more detail.
        let is_damaged = own.is_err();
        let records = || if is_damaged { Ok(None) } else { self.inspector.records() };
        let (rack, mut diagnostics) = examine(&self.inspector, records)?;

        let own = (if self.locked { Baseline::Locked } else { Baseline::Own }, own);
        let base = self.against.as_deref().map(|path| (Baseline::Base, Saved::read(Some(path), true)));
        let mut baselines = Vec::new();
        for (baseline, saved) in [own].into_iter().chain(base) {
            match saved {
                Ok(saved) => baselines.extend(saved.map(|saved| (baseline, saved))),
                Err(problem) => diagnostics.push(problem),
            }
        }
        if let Some(project) = self.inspector.project_alone().filter(|_| !baselines.is_empty()) {
            let (rack, mut found) = examine(&project, records)?;
            lock::compare(&rack, &baselines, &mut found);
            found.retain(|problem| !diagnostics.contains(problem));
            diagnostics.extend(found);
        } else {
            lock::compare(&rack, &baselines, &mut diagnostics);
        }
        let mut texts = rack.texts();
        texts.extend(baselines.into_iter().map(|(_, saved)| (saved.name, Some(saved.text))));
        Ok(Report::new(diagnostics, texts))
    }
}

/// Reads a rack, with every problem that is not a difference from a lock file.
fn examine(
    inspector: &Inspector,
    records: impl FnOnce() -> Result<Option<Records>, Diagnostic>,
) -> Result<(Inspection<'_>, Vec<Diagnostic>), BuildError> {
    let (rack, mut diagnostics) = inspector.read(records)?;
    lints::all(&rack, &mut diagnostics);
    secrets::find(rack.tools_yaml(), &mut diagnostics);
    Ok((rack, diagnostics))
}

impl std::fmt::Debug for Check {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Check").finish_non_exhaustive()
    }
}
