//! Keeps what a person has accepted apart from what a model's command may have changed.
//!
//! Two things are on record. A folder that was merely found is trusted for the [`Powers`] that its files had.
//! And any protected file that changed while a confined command could write it is a [`Change`], which does
//! not count until a person accepts it or the file is put back.
//!
//! Changes are found by comparing with the baseline of each command that is running, in this process or in
//! another, or that was running when its process was killed. Everything that relies on a protected file asks
//! [`Trust::records`] first, which makes that comparison, so no change is missed for being recent.

mod baseline;
mod commands;
mod contents;
mod journal;
mod programs;
mod records;
mod state;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub(in crate::engine) use self::commands::{CommandId, Report};
pub(in crate::engine) use self::contents::FileKind;
pub(in crate::engine) use self::programs::ensure_unchanged;
use self::records::Acceptance;
pub(in crate::engine) use self::records::{Change, Records, Trusted, TrustedFile};
use self::state::{State, now};
use super::StoreError;
use super::grants::{self, Grant};
use crate::engine::config::powers::Powers;
use crate::sys::sync::lock;

/// One rack's view of the records. It is cheap to clone, and is among the rack's states.
///
/// With no data folder, the records last only as long as the rack.
#[derive(Clone)]
pub(in crate::engine) struct Trust(Arc<Mutex<State>>);

impl Trust {
    pub(in crate::engine) fn new(data_dir: Option<&Path>) -> Self {
        Self(Arc::new(Mutex::new(State::new(data_dir))))
    }

    /// The records, with all that running commands have changed so far.
    pub(in crate::engine) fn records(&self) -> Result<Arc<Records>, StoreError> {
        Ok(lock(&self.0).settle(None)?.records)
    }

    /// Whether the real path `folder` has been trusted, whatever it holds now.
    pub(in crate::engine) fn is_trusted(&self, folder: &Path) -> Result<bool, StoreError> {
        Ok(self.records()?.folders.contains_key(folder))
    }

    /// The file of the records, which changes whenever a person accepts something.
    pub(in crate::engine) fn file(&self) -> Option<PathBuf> {
        lock(&self.0).file()
    }

    /// The powers of the file at the absolute `path`, as it is now.
    pub(in crate::engine) fn powers(&self, kind: FileKind, path: &Path) -> Arc<Powers> {
        lock(&self.0).contents.read(kind, path)
    }

    /// The file at the absolute `path` as it would be trusted now. It is not read if it is still `known`.
    pub(in crate::engine) fn current(
        &self,
        kind: FileKind,
        path: &Path,
        known: Option<&TrustedFile>,
    ) -> TrustedFile {
        let contents = &mut lock(&self.0).contents;
        if let Some(TrustedFile { powers, stamp: Some(stamp) }) = known {
            contents.assume(path, *stamp, powers);
        }
        let powers = Powers::clone(&contents.read(kind, path));
        TrustedFile { powers, stamp: contents.stamp(path).filter(|_| kind == FileKind::Program) }
    }

    /// Trusts the real path `folder` for these `contents`, or with none stops trusting it.
    pub(in crate::engine) fn set(&self, folder: &Path, contents: Option<&Trusted>) -> Result<(), StoreError> {
        self.edit(&|records, _| {
            records.folders.remove(folder);
            records.folders.extend(contents.map(|contents| (folder.to_owned(), Some(contents.clone()))));
        })
    }

    /// Lets the changes to these files count, each with the powers that it was shown with.
    pub(in crate::engine) fn accept(&self, files: &[(PathBuf, Arc<Powers>)]) -> Result<(), StoreError> {
        let at = now();
        self.edit(&|records, is_command_running| {
            for (path, powers) in files {
                records.changes.remove(path);
                let acceptance = Acceptance { at, powers: Powers::clone(powers) };
                records.accepted.extend(is_command_running.then(|| (path.clone(), acceptance)));
            }
        })
    }

    /// Drops the changes to these files, which have turned out to allow nothing more. While a command runs
    /// they stay, since its baseline may be one of those changes.
    pub(in crate::engine) fn forget(&self, paths: &[&PathBuf]) {
        if paths.is_empty() {
            return;
        }
        let forgotten = self.edit(&|records, is_command_running| {
            records.changes.retain(|path, _| is_command_running || !paths.contains(&path));
        });
        // One that stays on record is only found harmless again.
        drop(forgotten);
    }

    /// Fails while a command of another process can write the data folder. That process would undo an
    /// acceptance, since it cannot tell it from its command's work.
    pub(in crate::engine) fn ensure_can_accept(&self) -> Result<(), StoreError> {
        let mut state = lock(&self.0);
        let is_exposed = state.settle(None)?.foreign.iter().any(|command| command.baseline.data.is_some());
        state.file().filter(|_| is_exposed).map_or(Ok(()), |path| Err(StoreError::Busy { path }))
    }

    fn edit(&self, edit: state::Edit<'_>) -> Result<(), StoreError> {
        lock(&self.0).settle(Some(edit))?.unsaved.map_or(Ok(()), Err)
    }

    /// Has the stored grants allow nothing from now on.
    pub(in crate::engine) fn ignore_grants(&self) {
        lock(&self.0).ignores_grants = true;
    }

    /// The stored grants, less any that appeared while a command could write them.
    pub(in crate::engine) fn grants(&self) -> Result<Vec<Grant>, StoreError> {
        let mut state = lock(&self.0);
        if state.ignores_grants {
            return Ok(Vec::new());
        }
        let foreign = state.settle(None)?.foreign;
        let mut all = state.data_dir.as_deref().map_or(Ok(Vec::new()), grants::all)?;
        let baselines = state.baselines().chain(foreign.iter().map(|command| &command.baseline));
        for data in baselines.filter_map(|baseline| baseline.data.as_ref()) {
            all.retain(|grant| data.allows(grant));
        }
        Ok(all)
    }

    /// Stores a grant that a person has given. `None` means that there is no data folder.
    pub(in crate::engine) fn add_grant(&self, grant: Grant) -> Option<Result<(), StoreError>> {
        let mut state = lock(&self.0);
        let data_dir = state.data_dir.clone()?;
        state.revise_data(|data| Arc::make_mut(&mut data.grants).push(grant.digest()));
        Some(grants::add(&data_dir, grant))
    }
}
