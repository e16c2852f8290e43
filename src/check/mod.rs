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
pub(crate) mod testing;

use std::path::{Path, PathBuf};

use self::lock::{Accepted, Baseline, Current, Saved};
pub use self::lock::{Change, Diff, DiffFormat, LockError};
pub use self::report::{Report, ReportFormat};
pub use self::testing::{TestError, TestFormat, TestReport, Tests};
use crate::engine::ext::inspect::{Inspection, Inspector, LockedScripts, Records};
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
        let inspector = Inspector::new(self);
        Check { locked: inspector.is_locked(), inspector, against: None, tools_from_lock: false }
    }

    /// Sets whether the rack is built, and reloaded, only while its tools and its configuration are as
    /// `tools.lock.json` says. Any difference, or the lack of that file, is then an error.
    pub fn locked(self, locked: bool) -> Self {
        self.lock_check(locked.then_some(match_lock))
    }
}

impl Check {
    /// Sets whether any difference from the lock file, or the lack of one, is an error.
    pub fn locked(mut self, locked: bool) -> Self {
        self.locked = locked;
        self
    }

    /// Also reports what breaks a caller of this lock file, or widens it. It is usually the base
    /// branch's, so a harmless difference from it is not reported, and neither is one that `tools.accepted` lists.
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
    pub async fn lock(self) -> Result<PathBuf, LockError> {
        Ok(self.lock_and_diff().await?.0)
    }

    /// Lists what differs between that lock file and the rack. No server is started: the rack's own lock file
    /// speaks for them.
    ///
    /// # Errors
    /// If the configuration or `tools.accepted` has an error, or a lock file cannot be read.
    pub async fn diff(mut self, lock_file: impl AsRef<Path>) -> Result<Diff, BuildError> {
        let own =
            Saved::read(self.inspector.lock_path().as_deref(), self.tools_from_lock).map_err(refusal)?;
        if let Some(own) = own.filter(|_| self.tools_from_lock) {
            own.stand_in(&mut self.inspector).map_err(refusal)?;
        }
        if self.locked {
            match_lock(&self.inspector)?;
        }
        let mut old = Saved::required(lock_file.as_ref()).map_err(refusal)?;
        let project = self.inspector.project_alone().unwrap_or_else(|| self.inspector.clone());
        let (rack, mut diagnostics) = read(&project, || self.inspector.records())?;
        let accepted = Accepted::read(self.inspector.lock_path().as_deref(), &mut diagnostics);
        without_errors(diagnostics)?;
        Ok(Current::new(&rack, &[]).diff(&mut old, &accepted))
    }

    /// Does what [`lock`](Self::lock) does, and also gives the differences from the file that it has replaced, if
    /// there was one that could be read.
    pub(crate) async fn lock_and_diff(mut self) -> Result<(PathBuf, Option<Diff>), LockError> {
        self.inspector.ensure_accepted()?;
        let path = self.inspector.lock_path().ok_or(LockError::NoFolder)?;
        let mut old = match Saved::read(Some(&path), self.tools_from_lock || self.locked) {
            Err(problem) if !self.tools_from_lock && !self.locked && lock::is_replaceable(&problem) => None,
            read => read.map_err(refusal)?,
        };
        if let Some(old) = old.as_ref().filter(|_| self.tools_from_lock) {
            old.stand_in(&mut self.inspector).map_err(refusal)?;
        }
        let project = self.inspector.project_alone().unwrap_or_else(|| self.inspector.clone());
        let sound = |records: Option<Records>| {
            let (rack, diagnostics) = examine(&project, || Ok(records))?;
            without_errors(diagnostics).map(|()| rack)
        };
        let mut rack = sound(None)?;
        if rack.has_servers() {
            let (whole, _) = self.inspector.read(|| Ok(None))?;
            let surveyed = rack.survey(&whole, self.tools_from_lock).await;
            rack =
                sound(Some(surveyed.map_err(|(name, down)| LockError::Server { name, reason: down.why })?))?;
        }
        if self.locked {
            // The file stays as it is, and the servers have been asked whether they still agree with it.
            let mut baselines = Vec::from_iter(old.map(|old| (Baseline::Locked, old)));
            let mut differences = Vec::new();
            lock::compare(&rack, &mut baselines, &Accepted::default(), &mut differences);
            return Ok(without_errors(differences).map(|()| (path, None))?);
        }
        let current = Current::new(&rack, &[]);
        let diff = old.as_mut().map(|old| current.diff(old, &Accepted::default()));
        current.write(&path)?;
        Ok((path, diff))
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
        let accepted = Accepted::read(self.inspector.lock_path().as_deref(), &mut diagnostics);
        for (baseline, saved) in base.into_iter().chain([own]) {
            match saved {
                Ok(saved) => baselines.extend(saved.map(|saved| (baseline, saved))),
                Err(problem) => diagnostics.push(problem),
            }
        }
        if let Some(project) = self.inspector.project_alone().filter(|_| !baselines.is_empty()) {
            let (rack, mut found) = examine(&project, records)?;
            lock::compare(&rack, &mut baselines, &accepted, &mut found);
            diagnostics.extend(found);
        } else {
            lock::compare(&rack, &mut baselines, &accepted, &mut diagnostics);
        }
        let mut texts = rack.texts();
        testing::find_mistakes(&rack, &mut diagnostics, &mut texts);
        texts.extend(baselines.into_iter().map(|(_, saved)| (saved.name, Some(saved.text))));
        texts.insert(accepted.name, accepted.text);
        Ok(Report::new(diagnostics, texts))
    }
}

/// Reads a rack, with every problem that is not a difference from a lock file.
fn examine(
    inspector: &Inspector,
    records: impl FnOnce() -> Result<Option<Records>, Diagnostic>,
) -> Result<(Inspection<'_>, Vec<Diagnostic>), BuildError> {
    let (rack, mut diagnostics) = read(inspector, records)?;
    lints::all(&rack, &mut diagnostics);
    Ok((rack, diagnostics))
}

/// Reads a rack, with the problems that keep it from being compared with a lock file.
fn read(
    inspector: &Inspector,
    records: impl FnOnce() -> Result<Option<Records>, Diagnostic>,
) -> Result<(Inspection<'_>, Vec<Diagnostic>), BuildError> {
    let (rack, mut diagnostics) = inspector.read(records)?;
    secrets::find(rack.tools_yaml(), &mut diagnostics);
    Ok((rack, diagnostics))
}

/// Fails with an error for each way in which a rack differs from its own lock file.
fn match_lock(inspector: &Inspector) -> Result<LockedScripts, BuildError> {
    let saved = Saved::read(inspector.lock_path().as_deref(), true).map_err(refusal)?;
    let mut baselines = Vec::from_iter(saved.map(|saved| (Baseline::Locked, saved)));
    let project = inspector.project_alone();
    let (rack, mut diagnostics) = read(project.as_ref().unwrap_or(inspector), || inspector.records())?;
    let scripts = lock::compare(&rack, &mut baselines, &Accepted::default(), &mut diagnostics);
    diagnostics.retain(Diagnostic::is_error);
    without_errors(diagnostics).map(|()| scripts)
}

fn refusal(problem: Diagnostic) -> BuildError {
    BuildError::Config { diagnostics: vec![problem] }
}

fn without_errors(mut diagnostics: Vec<Diagnostic>) -> Result<(), BuildError> {
    Diagnostic::sort(&mut diagnostics);
    if diagnostics.iter().any(Diagnostic::is_error) {
        Err(BuildError::Config { diagnostics })
    } else {
        Ok(())
    }
}

impl std::fmt::Debug for Check {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Check").finish_non_exhaustive()
    }
}
