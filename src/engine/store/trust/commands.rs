//! The start and the end of a confined command. While nothing changes, each costs one `stat` for each
//! protected file and one small write.

use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::baseline::{Baseline, DataFiles, WatchedFile};
use super::journal::Journal;
use super::state::{Command, State, now};
use super::{FileKind, Trust};
use crate::engine::config::powers::{Powers, Widening};
use crate::engine::store::{StoreError, grants};
use crate::sys::stamp::Identity;
use crate::sys::sync::lock;

/// How many journals wait for a next command. Each holds a descriptor.
const MAX_IDLE: usize = 8;

#[derive(Debug, Clone, Copy)]
pub(in crate::engine) struct CommandId(u64);

/// What a command may have done so far.
#[derive(Default)]
pub(in crate::engine) struct Report {
    /// Each changed file that does not count yet, with how it differs.
    pub(in crate::engine) files: Vec<(PathBuf, FileKind, Vec<Widening>)>,
    /// Whether a grant or a record of trust has been taken back since the last report.
    pub(in crate::engine) was_undone: bool,
    /// Why the changes are not on record, if they are not.
    pub(in crate::engine) unsaved: Option<StoreError>,
}

impl Trust {
    /// The files that trust covers in `root` and in the folders below it. A server that watches such a folder
    /// has to be able to tell a command's change there from a person's.
    pub(in crate::engine) fn trusted_files_under(&self, root: &Path) -> Vec<(PathBuf, FileKind)> {
        // Records that cannot be read trust nothing.
        let records = lock(&self.0).stored().unwrap_or_default();
        let from_root = records.folders.range::<Path, _>((Bound::Included(root), Bound::Unbounded));
        let folders = from_root.take_while(|(folder, _)| folder.starts_with(root));
        let files = folders.flat_map(|(folder, contents)| {
            let names = contents.iter().flat_map(|contents| contents.keys());
            names.map(|name| (folder.join(name), FileKind::in_folder(name)))
        });
        files.collect()
    }

    /// Takes the baseline of a command that is about to start in `root`. Each file comes with whether the
    /// kernel protects it.
    ///
    /// The error says why other processes cannot learn of the command. This rack watches it all the same.
    pub(in crate::engine) fn begin<'a>(
        &self,
        root: &Path,
        files: impl Iterator<Item = (&'a Path, FileKind, bool)>,
        can_write_data: bool,
    ) -> (CommandId, Option<StoreError>) {
        let state = &mut *lock(&self.0);
        let began = now();
        let watch = |(path, kind, is_read_only): (&Path, FileKind, bool)| WatchedFile {
            path: path.to_owned(),
            kind,
            before: state.contents.read(kind, path),
            read_only: is_read_only.then(|| Identity::of(path)).flatten(),
        };
        let files = files.map(watch).collect();
        let mut baseline =
            Baseline { root: root.to_owned(), files, data: can_write_data.then(|| state.data()) };

        let same = state.idle.iter().position(|(earlier, _)| *earlier == baseline);
        let mut journal = same.and_then(|index| state.idle.swap_remove(index).1);
        journal.take_if(|journal| journal.resume(began).is_err());
        if same.is_none() {
            // The difference may be another command's work, which must not pass for the way things were.
            drop(state.settle(None));
            baseline.data = can_write_data.then(|| state.data());
        }
        let mut failure = None;
        if let Some(data_dir) = state.data_dir.as_deref().filter(|_| journal.is_none()) {
            match Journal::create(data_dir, &baseline, began) {
                Ok(made) => journal = Some(made),
                Err(source) => failure = Some(StoreError::Io { path: data_dir.to_owned(), source }),
            }
        }
        state.count += 1;
        state.running.insert(state.count, Command { began, baseline, journal, was_undone: false });
        (CommandId(state.count), failure)
    }

    /// Puts what the command has changed so far on record.
    pub(in crate::engine) fn report(&self, id: CommandId) -> Report {
        lock(&self.0).report(id)
    }

    /// Puts the last changes on record, for a command whose processes have all ended.
    pub(in crate::engine) fn end(&self, id: CommandId) -> Report {
        let mut state = lock(&self.0);
        let has_changed = state.has_changed(id);
        let report = if has_changed { state.report(id) } else { Report::default() };
        let Some(Command { baseline, mut journal, .. }) = state.running.remove(&id.0) else { return report };
        // A journal that is dropped as it stands tells whoever comes next to look for the changes.
        journal.take_if(|journal| report.unsaved.is_some() || journal.mark_idle().is_err());
        if has_changed {
            drop(state);
            self.forget_restored(&baseline);
        } else {
            if state.idle.len() == MAX_IDLE {
                state.idle.remove(0);
            }
            state.idle.push((baseline, journal));
            if state.running.is_empty() {
                state.contents.forget_unused();
            }
        }
        report
    }

    /// Drops the changes that a command has taken back.
    fn forget_restored(&self, baseline: &Baseline) {
        let Ok(records) = self.records() else { return };
        let is_restored = |file: &&WatchedFile| {
            let change = records.changes.get(&file.path);
            change.is_some_and(|change| change.before == *self.powers(file.kind, &file.path))
        };
        self.forget(&baseline.files.iter().filter(is_restored).map(|file| &file.path).collect::<Vec<_>>());
    }
}

impl State {
    /// What the data folder allows now. A file that cannot be read allows nothing.
    fn data(&mut self) -> DataFiles {
        let data_dir = self.data_dir.clone().unwrap_or_default();
        let digests = || Ok(grants::all(&data_dir)?.iter().map(grants::Grant::digest).collect());
        let grants = self.grants.get(&data_dir.join(grants::FILE), digests).unwrap_or_default();
        DataFiles { records: self.stored().unwrap_or_default(), grants }
    }

    fn has_changed(&mut self, id: CommandId) -> bool {
        let can_write_data = self.running.get(&id.0).is_some_and(|command| command.baseline.data.is_some());
        let is_damaged = can_write_data && self.stored().is_err();
        let data = can_write_data.then(|| self.data());
        let Some(Command { baseline, was_undone, .. }) = self.running.get(&id.0) else { return false };
        *was_undone
            || is_damaged
            || data != baseline.data
            || baseline.files.iter().any(|file| file.changed(&mut self.contents).is_some())
    }

    fn report(&mut self, id: CommandId) -> Report {
        if !self.has_changed(id) {
            return Report::default();
        }
        let (records, unsaved) = match self.settle(None) {
            Ok(settled) => (settled.records, settled.unsaved),
            Err(error) => {
                for command in self.running.values() {
                    command.baseline.note_changes(command.began, &mut self.contents, &mut self.unsaved);
                }
                (Arc::new(self.unsaved.clone()), Some(error))
            }
        };
        let Some(command) = self.running.get_mut(&id.0) else { return Report::default() };
        let changed = command.baseline.files.iter().filter_map(|file| {
            let now = file.changed(&mut self.contents)?;
            let widenings = records.changes.get(&file.path)?.widenings(&now, &Powers::default());
            Some((file.path.clone(), file.kind, widenings))
        });
        Report { files: changed.collect(), was_undone: std::mem::take(&mut command.was_undone), unsaved }
    }
}
