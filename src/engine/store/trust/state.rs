//! Brings the records up to date with the commands that are running.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::baseline::{Baseline, DataFiles};
use super::contents::Contents;
use super::journal::{self, ForeignCommand, Journal};
use super::records::{FILE, Records};
use crate::engine::ext::inspect::LockedScripts;
use crate::engine::store::{StoreError, grants};
use crate::sys::save;
use crate::sys::stamp::Stamp;

/// A change to the records. It is told whether any command is running.
pub(super) type Edit<'a> = &'a dyn Fn(&mut Records, bool);

#[derive(Default)]
pub(super) struct State {
    pub(super) data_dir: Option<PathBuf>,
    pub(super) contents: Contents,
    /// This rack's commands, oldest first.
    pub(super) running: BTreeMap<u64, Command>,
    /// The baselines of ended commands, each with its journal, for the next commands to use.
    pub(super) idle: Vec<(Baseline, Option<Journal>)>,
    /// The real paths of the rack's folders that were found and are trusted.
    pub(super) found: Vec<PathBuf>,
    /// The scripts of a rack that is held to its lock file.
    pub(super) locked_scripts: Arc<LockedScripts>,
    /// How many watchers take up a person's edits.
    pub(super) watchers: usize,
    stored: Cached<Records>,
    /// The records of a rack that has no data folder.
    in_memory: Arc<Records>,
    /// The changes that could not be written.
    pub(super) unsaved: Records,
    pub(super) grants: Cached<Vec<String>>,
    /// Whether the stored grants allow nothing.
    pub(super) ignores_grants: bool,
    pub(super) count: u64,
}

pub(super) struct Command {
    /// The time, in microseconds since 1970.
    pub(super) began: u64,
    pub(super) baseline: Baseline,
    pub(super) journal: Option<Journal>,
    /// Whether something in the data folder has been undone since it was last asked.
    pub(super) was_undone: bool,
}

/// The records at one moment.
pub(super) struct Settled {
    pub(super) records: Arc<Records>,
    /// The commands of other processes that are running.
    pub(super) foreign: Vec<ForeignCommand>,
    /// Why the records could not be written, if they had to be.
    pub(super) unsaved: Option<StoreError>,
}

/// What a file held when it had this stamp.
#[derive(Default)]
pub(super) struct Cached<T>(Option<(Option<Stamp>, Arc<T>)>);

impl<T> Cached<T> {
    pub(super) fn get(
        &mut self,
        path: &Path,
        read: impl FnOnce() -> Result<T, StoreError>,
    ) -> Result<Arc<T>, StoreError> {
        let stamp = Stamp::of(path);
        if let Some((_, value)) = self.0.as_ref().filter(|(known, _)| *known == stamp) {
            return Ok(Arc::clone(value));
        }
        let is_settled = stamp.is_none_or(|stamp| stamp.is_settled());
        let value = Arc::new(read()?);
        self.0 = is_settled.then(|| (stamp, Arc::clone(&value)));
        Ok(value)
    }
}

/// The time in microseconds since 1970, which is never zero.
pub(super) fn now() -> u64 {
    let since = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    u64::try_from(since.as_micros()).unwrap_or(u64::MAX).max(1)
}

impl State {
    pub(super) fn new(data_dir: Option<&Path>) -> Self {
        Self { data_dir: data_dir.map(Path::to_owned), ..Self::default() }
    }

    pub(super) fn file(&self) -> Option<PathBuf> {
        self.data_dir.as_ref().map(|data_dir| data_dir.join(FILE))
    }

    pub(super) fn baselines(&self) -> impl Iterator<Item = &Baseline> {
        self.running.values().map(|command| &command.baseline)
    }

    /// The records as their file has them.
    pub(super) fn stored(&mut self) -> Result<Arc<Records>, StoreError> {
        let Some(path) = self.file() else { return Ok(Arc::clone(&self.in_memory)) };
        self.stored.get(&path, || Records::read(&path))
    }

    /// Notes what every running or killed command has changed, makes the `edit`, and writes the result if
    /// that is new.
    pub(super) fn settle(&mut self, edit: Option<Edit<'_>>) -> Result<Settled, StoreError> {
        // A command's changes are written before its journal says that it has ended, so journals come first.
        let mut foreign = self.foreign()?;
        let is_quiet = self.running.is_empty() && foreign.is_empty() && self.unsaved == Records::default();
        if is_quiet && edit.is_none() {
            return Ok(Settled { records: self.stored()?, foreign, unsaved: None });
        }
        let (mut records, is_new) = self.next(&foreign, edit)?;
        let mut unsaved = self.undo_grants(&foreign).err();
        if is_new {
            let written = self.write(&foreign, edit).map(|written| records = written);
            self.unsaved = Records::default();
            if let Err(error) = written {
                self.unsaved.changes = records.changes.clone();
                unsaved = Some(error);
            }
        }
        let records = Arc::new(records);
        if is_new && unsaved.is_none() {
            self.revise_data(|data| data.records = Arc::clone(&records));
        }
        for killed in foreign.extract_if(.., |command| !command.is_alive).filter(|_| unsaved.is_none()) {
            // One that stays is only compared again.
            std::fs::remove_file(killed.path).ok();
        }
        Ok(Settled { records, foreign, unsaved })
    }

    fn foreign(&self) -> Result<Vec<ForeignCommand>, StoreError> {
        let Some(data_dir) = &self.data_dir else { return Ok(Vec::new()) };
        let running = self.running.values().map(|command| &command.journal);
        let own: Vec<_> = running.chain(self.idle.iter().map(|(_, journal)| journal)).flatten().collect();
        journal::foreign(data_dir, |path| own.iter().any(|journal| journal.path == path))
    }

    /// What the records should be, and whether their file says something else.
    fn next(
        &mut self,
        foreign: &[ForeignCommand],
        edit: Option<Edit<'_>>,
    ) -> Result<(Records, bool), StoreError> {
        let stored = self.stored();
        let before = self.baselines().find_map(|baseline| baseline.data.as_ref());
        let (mut records, stored) = match (stored, before) {
            (Ok(stored), _) => (Records::clone(&stored), Some(stored)),
            // A command of ours can write the file, so it may be what spoilt it.
            (Err(_), Some(before)) => (Records::clone(&before.records), None),
            (Err(error), None) => return Err(error),
        };
        for command in foreign {
            // A command could have left such a journal itself, so it can take trust away but not give it.
            let Some(data) = &command.baseline.data else { continue };
            records.restrict_to(&data.records, command.is_alive);
        }
        for command in self.running.values_mut() {
            let Some(data) = &command.baseline.data else { continue };
            command.was_undone |= records.restrict_to(&data.records, true) || stored.is_none();
        }
        for (path, change) in &self.unsaved.changes {
            records.changes.entry(path.clone()).or_insert_with(|| change.clone());
        }

        let own = self.running.values().map(|command| (command.began, &command.baseline));
        let mut commands: Vec<_> =
            own.chain(foreign.iter().map(|command| (command.began, &command.baseline))).collect();
        // The oldest baseline is the one that no other command can have changed.
        commands.sort_by_key(|(began, _)| *began);
        for (began, baseline) in commands {
            baseline.note_changes(began, &mut self.contents, &mut records);
        }
        let is_command_running = !self.running.is_empty() || foreign.iter().any(|command| command.is_alive);
        if let Some(edit) = edit {
            edit(&mut records, is_command_running);
        }
        if !is_command_running {
            records.accepted.clear();
            records.changes.retain(|path, change| change.root.exists() || path.exists());
        }
        let is_new = stored.is_none_or(|stored| *stored != records) || self.unsaved != Records::default();
        Ok((records, is_new))
    }

    /// Works the records out again with other processes kept out, and writes them.
    fn write(&mut self, foreign: &[ForeignCommand], edit: Option<Edit<'_>>) -> Result<Records, StoreError> {
        let Some(path) = self.file() else {
            self.in_memory = Arc::new(self.next(foreign, edit)?.0);
            return Ok(Records::clone(&self.in_memory));
        };
        let failed = |source| StoreError::Io { path: path.clone(), source };
        path.parent().map_or(Ok(()), save::private_folder).map_err(failed)?;
        let _alone = save::lock(&path).map_err(failed)?;
        let (records, _) = self.next(foreign, edit)?;
        records.write(&path)?;
        Ok(records)
    }

    /// Removes the grants that have appeared while a command could write them.
    fn undo_grants(&mut self, foreign: &[ForeignCommand]) -> Result<(), StoreError> {
        let baselines = self.baselines().chain(foreign.iter().map(|command| &command.baseline));
        let before: Vec<_> = baselines.filter_map(|baseline| baseline.data.as_ref()).collect();
        let Some(data_dir) = self.data_dir.as_deref().filter(|_| !before.is_empty()) else { return Ok(()) };
        let is_known = |grant: &grants::Grant| before.iter().all(|data| data.allows(grant));
        if grants::all(data_dir)?.iter().all(is_known) {
            return Ok(());
        }
        grants::retain(data_dir, is_known)?;
        for command in self.running.values_mut() {
            command.was_undone |= command.baseline.data.is_some();
        }
        Ok(())
    }

    /// Tells the running commands' baselines of this rack's own change to the data folder.
    pub(super) fn revise_data(&mut self, revise: impl Fn(&mut DataFiles)) {
        let Some(data_dir) = &self.data_dir else { return };
        for command in self.running.values_mut() {
            let Some(data) = &mut command.baseline.data else { continue };
            revise(data);
            // If this fails the old journal stays, which allows less.
            let Ok(journal) = Journal::create(data_dir, &command.baseline, command.began) else { continue };
            if let Some(mut old) = command.journal.replace(journal) {
                old.mark_idle().ok();
            }
        }
    }
}
