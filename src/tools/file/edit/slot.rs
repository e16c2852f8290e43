//! What one path holds on disk, and what the plan has made of it so far.

use std::io::Read;
use std::path::Path;
use std::rc::Rc;

use super::error::Refusal;
use super::{MAX_BYTES, syntax};
use crate::sys::folder::{Folder, Kind};
use crate::sys::transaction::{Change, LockedFile};
use crate::tools::file::access::EditTarget;
use crate::tools::file::seen::{FileVersion, Knowledge, Seen};

/// What a name holds at this point of the plan.
#[derive(Default)]
pub(super) enum Content {
    #[default]
    Nothing,
    /// A link, which can only be deleted.
    Link,
    /// A file too large to load, which can only be deleted.
    Large(Rc<Origin>),
    File(File),
}

pub(super) struct File {
    pub(super) bytes: Rc<Vec<u8>>,
    /// The file on disk that these bytes come from, which may have another name.
    pub(super) origin: Option<Rc<Origin>>,
    /// The session has read or written all of this version.
    pub(super) is_known: bool,
}

impl File {
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        Self { bytes: Rc::new(bytes), origin: None, is_known: true }
    }
}

/// A file as the call has found it.
pub(super) struct Origin {
    pub(super) locked: Rc<LockedFile>,
    /// `None` if the file is too large to load.
    pub(super) bytes: Option<Rc<Vec<u8>>>,
    pub(super) shown: String,
    /// Whether reading the file needs approval, as reading a copy of it then must.
    pub(super) is_confidential: bool,
}

#[derive(Default)]
pub(super) struct Slot {
    pub(super) shown: String,
    pub(super) on_disk: Option<Rc<LockedFile>>,
    pub(super) content: Content,
    /// The session has seen another version of the file.
    pub(super) is_stale: bool,
}

impl Slot {
    pub(super) fn load(
        locked: Option<Rc<LockedFile>>,
        target: &EditTarget,
        seen: &Seen,
    ) -> Result<Self, Refusal> {
        let mut slot = Self { shown: target.shown.clone(), on_disk: locked.clone(), ..Self::default() };
        let Some(locked) = locked else { return Ok(slot) };
        match locked.status.kind() {
            Kind::File => {}
            Kind::Link => return Ok(Self { content: Content::Link, ..slot }),
            Kind::Folder => return Err(Refusal::Folder),
            Kind::Special => return Err(Refusal::Special),
        }
        let file = locked.file().map_err(Refusal::Unreadable)?;
        let metadata = file.metadata().map_err(Refusal::Unreadable)?;
        let (folder, name) = Folder::holding(&locked.path).map_err(Refusal::Unreadable)?;
        if metadata.permissions().readonly() || !folder.may_write(name) {
            return Err(Refusal::ReadOnly);
        }
        let limit = MAX_BYTES as u64;
        let bytes = if metadata.len() <= limit {
            let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
            // A file that grows past the limit meanwhile no longer matches the plan, which fails the commit.
            file.take(limit).read_to_end(&mut bytes).map_err(Refusal::Unreadable)?;
            Some(Rc::new(bytes))
        } else {
            None
        };
        let version = FileVersion::of(&metadata, bytes.as_deref().map_or(&[], Vec::as_slice));
        let knowledge = seen.knowledge(&locked.path, version);
        let shown = target.shown.clone();
        let origin =
            Rc::new(Origin { locked, bytes: bytes.clone(), shown, is_confidential: target.is_confidential });
        slot.is_stale = knowledge == Knowledge::Stale;
        slot.content = match bytes {
            Some(bytes) => {
                let is_known = knowledge == Knowledge::Whole || bytes.is_empty();
                Content::File(File { bytes, origin: Some(origin), is_known })
            }
            None => Content::Large(origin),
        };
        Ok(slot)
    }

    /// Returns the planned file, or `None` if nothing has the name.
    pub(super) fn file(&mut self) -> Result<Option<&mut File>, Refusal> {
        match &mut self.content {
            Content::Nothing => Ok(None),
            Content::Link => Err(Refusal::Link),
            Content::Large(_) => Err(Refusal::TooLarge),
            Content::File(file) => Ok(Some(file)),
        }
    }

    /// Returns what to write, or `None` if the disk already has what is planned.
    pub(super) fn change<'a>(&'a self, path: &'a Path) -> Option<Change<'a>> {
        let expected = self.on_disk.as_ref().map(|locked| locked.status);
        match &self.content {
            Content::File(File { bytes, origin, .. }) => {
                let is_as_on_disk =
                    |origin: &Rc<Origin>| origin.locked.path == path && origin.bytes.as_ref() == Some(bytes);
                let like = origin.as_ref().map(|origin| &*origin.locked);
                let change = Change { path, expected, contents: Some(bytes), like };
                (!origin.as_ref().is_some_and(is_as_on_disk)).then_some(change)
            }
            Content::Nothing => expected.map(|_| Change { path, expected, contents: None, like: None }),
            Content::Link | Content::Large(_) => None,
        }
    }

    pub(super) fn warnings(&self, path: &Path) -> Vec<String> {
        let Content::File(File { bytes, origin, .. }) = &self.content else { return Vec::new() };
        let shown = &self.shown;
        let before = origin.as_ref().and_then(|origin| origin.bytes.as_deref());
        let finding = syntax::check(path, before.map(Vec::as_slice), bytes);
        let was_linked = origin.as_ref().is_some_and(|origin| origin.locked.status.has_other_names());
        let warnings = [
            finding.map(|finding| match finding {
                syntax::Finding::Broken(problem) => format!("WARNING: {shown} was saved, but {problem}"),
                syntax::Finding::Unchecked => {
                    format!("Note: {shown} is too large for a full check of its syntax.")
                }
            }),
            self.is_stale.then(|| {
                format!("Note: {shown} had changed since this session last read it; read it again.")
            }),
            was_linked.then(|| format!("Note: {shown} had other hard links, which keep the old contents.")),
        ];
        warnings.into_iter().flatten().collect()
    }
}
