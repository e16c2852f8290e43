//! The files of one call as they are on disk, and as they are to become. Only `commit` writes.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::error::{EditError, Refusal};
use super::replaced;
use super::slot::{Content, Origin, Slot};
use crate::Context;
use crate::sys::transaction::{self, Change, DiskState, Failure, LockedFiles};
use crate::tools::created::Created;
use crate::tools::file::access::EditTarget;
use crate::tools::file::seen::{FileVersion, Seen};
use crate::tools::file::words::quote;

pub(super) struct EditPlan<'a> {
    ctx: &'a Context,
    seen: Arc<Seen>,
    /// The files that no operation has needed yet. Other editors wait for all of them until the plan is dropped.
    locked_files: LockedFiles,
    /// The key is the real path, so that two spellings of one file share a slot.
    slots: IndexMap<PathBuf, Slot>,
    /// The files that the plan overwrites or deletes, although the session has not seen all of them. A copy of
    /// each is saved before anything is written.
    pub(super) unseen: Vec<Rc<Origin>>,
}

impl<'a> EditPlan<'a> {
    /// Waits for the lock of each of `targets`. The plan can then be asked only for these.
    pub(super) fn new<'p>(targets: impl IntoIterator<Item = &'p EditTarget>, ctx: &'a Context) -> Self {
        let locked_files = transaction::lock_all(targets.into_iter().map(|target| &*target.real));
        Self { ctx, seen: ctx.shared(), locked_files, slots: IndexMap::new(), unseen: Vec::new() }
    }

    pub(super) fn slot(&mut self, target: &EditTarget) -> Result<&mut Slot, Refusal> {
        // A link that an earlier operation has removed leads nowhere any more.
        let real = if self.slots.contains_key(&target.entry) { &target.entry } else { &target.real };
        Ok(match self.slots.entry(real.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let locked =
                    self.locked_files.remove(real).unwrap_or(Ok(None)).map_err(Refusal::Unreadable)?;
                new.insert(Slot::load(locked, target, &self.seen)?)
            }
        })
    }

    /// Writes everything or nothing. Returns `report`, between any warnings and the places of saved copies.
    pub(super) fn commit(self, report: Vec<String>) -> Result<String, EditError> {
        let (slots, changes): (Vec<&Slot>, Vec<Change>) =
            self.slots.iter().filter_map(|(path, slot)| Some((slot, slot.change(path)?))).unzip();
        let warnings =
            slots.iter().zip(&changes).flat_map(|(slot, change)| slot.warnings(change.path)).collect();
        let copies = self.unseen.iter().map(|origin| self.save(origin)).collect::<Result<_, _>>()?;
        let created = self.ctx.shared::<Created>();
        let is_own = |change: &Change| match change.like {
            Some(old) => created.is_own(&old.path),
            None => change.expected.is_none() || created.is_own(change.path),
        };
        let were_own = Vec::from_iter(changes.iter().map(is_own));
        let written =
            transaction::commit(&changes).map_err(|failure| explain(&slots[failure.index].shown, failure))?;
        for ((slot, change), metadata) in slots.iter().zip(&changes).zip(written) {
            self.remember(slot, change.path, metadata);
        }
        for (change, was_own) in changes.iter().zip(were_own).filter(|(change, _)| change.contents.is_some())
        {
            if was_own {
                created.note(change.path);
            } else if change.like.is_some_and(|old| old.path != change.path) {
                created.note_moved(change.path);
            }
        }
        // The remarks stand at the two ends, which no limit on output cuts.
        Ok([warnings, report, copies].concat().join("\n"))
    }

    fn save(&self, origin: &Origin) -> Result<String, EditError> {
        let shown = &origin.shown;
        let copy = replaced::keep(origin, self.ctx)
            .map_err(|cause| EditError::Refused { path: shown.clone(), refusal: Refusal::Unsaved(cause) })?;
        let copy = quote(&copy);
        Ok(format!("This session had not seen all of {shown}, so its old contents are saved in {copy}"))
    }

    fn remember(&self, slot: &Slot, path: &Path, written: Option<Metadata>) {
        match (&slot.content, written) {
            // A patch shows only its own lines, so the other change has still not been seen.
            (Content::File(_), Some(_)) if slot.is_stale => {
                self.seen.record(path, FileVersion::Outdated, false)
            }
            (Content::File(file), Some(metadata)) => {
                self.seen.record(path, FileVersion::of(&metadata, &file.bytes), file.is_known);
            }
            _ => self.seen.forget(path),
        }
    }
}

fn explain(shown: &str, Failure { cause, disk_state, .. }: Failure) -> EditError {
    let path = shown.to_owned();
    let describe = |(path, backup): &(PathBuf, Option<PathBuf>)| match backup {
        Some(backup) => format!("{} (its old contents are in {})", quote(path), quote(backup)),
        None => format!("{} (a new file)", quote(path)),
    };
    match disk_state {
        DiskState::Unchanged => EditError::Refused { path, refusal: Refusal::Unwritable(cause) },
        DiskState::Unsynced => EditError::Unsynced { path, cause },
        DiskState::Partial(unrestored) => {
            let unrestored = Vec::from_iter(unrestored.iter().map(describe)).join(", ");
            EditError::Partial { path, refusal: Refusal::Unwritable(cause), unrestored }
        }
    }
}
