//! Keeps deleted skills and removed files, so that they can be brought back.
//!
//! Each shelf has its own hidden bin, which makes deleting one rename on one disk. An entry is a folder
//! with a record, and with the thing under its old path, so that a credential file is still known by its
//! name. The record is written first and removed last: an entry counts while it has both.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::error::{SkillError, failed};
use super::library::Skill;
use super::shelves::downward;
use crate::sys::folder::Folder;
use crate::sys::ids::unguessable;
use crate::sys::relocate::{relocate, remove_empty, remove_file};
use crate::sys::transaction::{Change, commit};
use crate::sys::version::Version;

pub(super) const FOLDER: &str = ".deleted";
const RECORD: &str = "record.json";

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    version: Version<1>,
    pub(super) name: String,
    /// The skill's, from the shelf.
    pub(super) folder: PathBuf,
    /// From the skill's folder, unless all of that was deleted.
    pub(super) file: Option<PathBuf>,
}

pub(super) struct Entry {
    pub(super) shelf: PathBuf,
    /// Its folder's name, which sorts by time.
    pub(super) id: String,
    pub(super) record: Record,
}

impl Entry {
    fn folder(&self) -> PathBuf {
        self.shelf.join(FOLDER).join(&self.id)
    }

    fn kept(&self) -> PathBuf {
        self.folder().join("kept").join(self.record.file.as_ref().unwrap_or(&self.record.folder))
    }

    /// Moves the thing to the link-free `path`, unless something is there.
    pub(super) fn restore(&self, path: &Path) -> Result<(), SkillError> {
        relocate(&self.kept(), path).map_err(failed("restore", path))?;
        self.clear();
        Ok(())
    }

    /// What cannot be removed is harmless, since an entry without its thing does not count.
    fn clear(&self) {
        let _ = remove_file(&self.folder().join(RECORD));
        remove_empty(&self.kept(), &self.shelf);
    }
}

/// Moves what is at `real` to the bin: the skill, or its `file`.
pub(super) fn put(skill: &Skill, file: Option<&Path>, real: &Path) -> Result<(), SkillError> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    let (name, folder) = (skill.name.clone(), skill.relative.clone());
    let record = Record { version: Version, name, folder, file: file.map(Path::to_owned) };
    let entry = Entry { shelf: skill.shelf.clone(), id: format!("{now:020}-{}", unguessable()), record };
    let save = || -> io::Result<()> {
        let (path, contents) = (entry.folder().join(RECORD), serde_json::to_vec(&entry.record)?);
        let change = Change { path: &path, expected: None, contents: Some(&contents), like: None };
        commit(&[change]).map(drop).map_err(|failure| failure.cause)
    };
    save().map_err(failed("keep what is deleted in", &skill.shelf.join(FOLDER)))?;
    relocate(real, &entry.kept()).map_err(failed("remove", real)).inspect_err(|_| entry.clear())
}

/// What can be brought back on this shelf, and how many entries more have a record that is damaged or
/// of a newer version. Those are left as they are.
pub(super) fn entries(shelf: &Path) -> (Vec<Entry>, usize) {
    let (mut entries, mut unread) = (Vec::new(), 0);
    for folder in fs::read_dir(shelf.join(FOLDER)).into_iter().flatten().flatten() {
        let id = folder.file_name().to_string_lossy().into_owned();
        match record(&folder.path().join(RECORD)) {
            Some(record) => entries.push(Entry { shelf: shelf.to_owned(), id, record }),
            None => unread += usize::from(folder.path().join("kept").exists()),
        }
    }
    entries.retain(|entry| entry.kept().symlink_metadata().is_ok());
    (entries, unread)
}

/// A bin may have come with a project, so its paths are checked like a model's.
fn record(path: &Path) -> Option<Record> {
    let (folder, name) = Folder::holding(path).ok()?;
    let record: Record =
        serde_json::from_reader(io::BufReader::new(folder.open(name).ok()?.take(1 << 16))).ok()?;
    let is_sound = |path: &PathBuf| downward(path).is_some_and(|path| path.file_name().is_some());
    (is_sound(&record.folder) && record.file.iter().all(is_sound)).then_some(record)
}
