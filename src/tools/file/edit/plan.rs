//! The files of one call as they are on disk, and as they are to become. Only `commit` writes.

use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use indexmap::IndexMap;
use indexmap::map::Entry;

use super::error::{EditError, Refusal};
use super::{MAX_BYTES, syntax};
use crate::sys::folder::{Folder, Kind, Status};
use crate::sys::transaction::{self, Change, Failure};
use crate::tools::file::access::Place;
use crate::tools::file::seen::{Seen, Version};
use crate::tools::file::words::quote;

/// What a name holds at this point of the plan.
#[derive(Default)]
pub(super) enum Content {
    #[default]
    Nothing,
    /// A link, or a file too large to load. It can only be deleted.
    Opaque {
        is_link: bool,
    },
    File(File),
}

pub(super) struct File {
    pub(super) bytes: Rc<Vec<u8>>,
    /// The file on disk that this is a version of, under whatever name.
    origin: Option<(Status, Rc<Vec<u8>>)>,
}

impl File {
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        Self { bytes: Rc::new(bytes), origin: None }
    }
}

pub(super) struct Slot {
    shown: String,
    on_disk: Option<Status>,
    pub(super) content: Content,
    /// The session has seen another version of it.
    pub(super) is_stale: bool,
}

impl Slot {
    /// `None` if nothing has the name.
    pub(super) fn file(&mut self) -> Result<Option<&mut File>, Refusal> {
        match &mut self.content {
            Content::Nothing => Ok(None),
            Content::Opaque { is_link: true } => Err(Refusal::Link),
            Content::Opaque { is_link: false } => Err(Refusal::TooLarge),
            Content::File(file) => Ok(Some(file)),
        }
    }

    fn change<'a>(&'a self, path: &'a Path) -> Option<Change<'a>> {
        let (contents, like) = match &self.content {
            Content::File(File { bytes, origin }) => {
                let is_as_on_disk = |(status, old): &(Status, _)| {
                    self.on_disk.is_some_and(|on_disk| on_disk.is_same(status)) && old == bytes
                };
                if origin.as_ref().is_some_and(is_as_on_disk) {
                    return None;
                }
                (Some(&bytes[..]), origin.as_ref().map(|(status, _)| *status))
            }
            Content::Nothing if self.on_disk.is_some() => (None, None),
            Content::Nothing | Content::Opaque { .. } => return None,
        };
        Some(Change { path, expected: self.on_disk, contents, like })
    }

    fn warnings(&self, path: &Path) -> Vec<String> {
        let Content::File(File { bytes, origin }) = &self.content else { return Vec::new() };
        let (shown, before) = (&self.shown, origin.as_ref().map(|(_, bytes)| &bytes[..]));
        let broken = syntax::breakage(path, before, bytes);
        let was_linked = origin.as_ref().is_some_and(|(status, _)| status.has_other_names());
        let warnings = [
            broken.map(|problem| format!("WARNING: {shown} was saved, but {problem}")),
            self.is_stale.then(|| {
                format!("Note: {shown} had changed since this session last read it; read it again.")
            }),
            was_linked.then(|| format!("Note: {shown} had other hard links, which keep the old contents.")),
        ];
        warnings.into_iter().flatten().collect()
    }
}

pub(super) struct Plan<'a> {
    seen: &'a Seen,
    /// By real path, so that two spellings of one file are one slot.
    slots: IndexMap<PathBuf, Slot>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(seen: &'a Seen) -> Self {
        Self { seen, slots: IndexMap::new() }
    }

    pub(super) fn slot(&mut self, place: &Place) -> Result<&mut Slot, Refusal> {
        // A link that an earlier operation has removed leads nowhere any more.
        let real = if self.slots.contains_key(&place.entry) { &place.entry } else { &place.real };
        Ok(match self.slots.entry(real.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(load(real, &place.shown, self.seen)?),
        })
    }

    /// Writes everything or nothing, and gives what the model should be warned of.
    pub(super) fn commit(self) -> Result<Vec<String>, EditError> {
        let (slots, changes): (Vec<&Slot>, Vec<Change>) =
            self.slots.iter().filter_map(|(path, slot)| Some((slot, slot.change(path)?))).unzip();
        let warnings =
            slots.iter().zip(&changes).flat_map(|(slot, change)| slot.warnings(change.path)).collect();
        let written =
            transaction::commit(&changes).map_err(|failure| explain(&slots[failure.index].shown, failure))?;
        for ((slot, change), metadata) in slots.iter().zip(&changes).zip(written) {
            match metadata.zip(change.contents) {
                // A patch shows only its own lines, so the other change has still not been seen.
                Some(_) if slot.is_stale => self.seen.record(change.path, Version::Outdated),
                Some((metadata, contents)) => self.seen.record(change.path, Version::of(&metadata, contents)),
                None => self.seen.forget(change.path),
            }
        }
        Ok(warnings)
    }
}

fn load(real: &Path, shown: &str, seen: &Seen) -> Result<Slot, Refusal> {
    let slot = |on_disk, content, is_stale| Ok(Slot { shown: shown.to_owned(), on_disk, content, is_stale });
    let (folder, name) = match Folder::holding(real) {
        Err(error) if error.kind() == ErrorKind::NotFound => return slot(None, Content::Nothing, false),
        found => found.map_err(Refusal::Unreadable)?,
    };
    let Some(status) = folder.status(name).map_err(Refusal::Unreadable)? else {
        return slot(None, Content::Nothing, false);
    };
    let file = match status.kind() {
        Kind::File => folder.open(name).map_err(Refusal::Unreadable)?,
        Kind::Link => return slot(Some(status), Content::Opaque { is_link: true }, false),
        Kind::Folder => return Err(Refusal::Folder),
        Kind::Special => return Err(Refusal::Special),
    };
    let metadata = file.metadata().map_err(Refusal::Unreadable)?;
    if metadata.permissions().readonly() || !folder.may_write(name) {
        return Err(Refusal::ReadOnly);
    }
    let limit = MAX_BYTES as u64;
    if metadata.len() > limit {
        let is_stale = seen.is_stale(real, Version::of(&metadata, &[]));
        return slot(Some(status), Content::Opaque { is_link: false }, is_stale);
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    // A file that grows past the limit meanwhile is not the one planned on, which fails the commit.
    file.take(limit).read_to_end(&mut bytes).map_err(Refusal::Unreadable)?;
    let (is_stale, bytes) = (seen.is_stale(real, Version::of(&metadata, &bytes)), Rc::new(bytes));
    slot(Some(status), Content::File(File { origin: Some((status, Rc::clone(&bytes))), bytes }), is_stale)
}

fn explain(shown: &str, Failure { cause, unrestored, .. }: Failure) -> EditError {
    let (path, refusal) = (shown.to_owned(), Refusal::Unwritable(cause));
    if unrestored.is_empty() {
        return EditError::Refused { path, refusal };
    }
    let describe = |(path, backup): &(PathBuf, Option<PathBuf>)| match backup {
        Some(backup) => format!("{} (its old contents are in {})", quote(path), quote(backup)),
        None => format!("{} (a new file)", quote(path)),
    };
    EditError::Partial {
        path,
        refusal,
        unrestored: Vec::from_iter(unrestored.iter().map(describe)).join(", "),
    }
}
