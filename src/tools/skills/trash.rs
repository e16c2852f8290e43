//! Keeps deleted skills and removed files, so that they can be brought back.
//!
//! Each root has its own hidden trash folder, so that deleting is one rename on one disk. An entry is a
//! folder with a record, and with the deleted item under its old path, so that a credential file is still
//! known by its name. The record is written first and removed last, and an entry counts only while it has
//! both parts.

use std::fs;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::error::{SkillError, failed};
use super::library::Skill;
use super::roots::downward;
use crate::sys::disk::{MIB, space_taken};
use crate::sys::folder::Folder;
use crate::sys::ids::unguessable;
use crate::sys::relocate::{relocate, remove_empty, remove_file};
use crate::sys::transaction;
use crate::sys::version::Version;
use crate::tools::file::quote;

pub(super) const FOLDER: &str = ".deleted";
const RECORD: &str = "record.json";

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    version: Version<1>,
    pub(super) name: String,
    /// The skill's folder, relative to its root.
    pub(super) folder: PathBuf,
    /// The removed file, relative to the skill's folder. `None` means that the whole skill was deleted.
    pub(super) file: Option<PathBuf>,
}

pub(super) struct Entry {
    pub(super) root: PathBuf,
    /// The name of the entry's folder, which sorts by time.
    pub(super) id: String,
    pub(super) record: Record,
}

impl Entry {
    fn folder(&self) -> PathBuf {
        self.root.join(FOLDER).join(&self.id)
    }

    fn kept(&self) -> PathBuf {
        self.folder().join("kept").join(self.record.file.as_ref().unwrap_or(&self.record.folder))
    }

    /// Moves the deleted item to the link-free `path`, unless something is there.
    pub(super) fn restore(&self, path: &Path) -> Result<(), SkillError> {
        relocate(&self.kept(), path).map_err(failed("restore", path))?;
        self.clear();
        Ok(())
    }

    /// Removes the entry. A failure is harmless, since an entry without its item does not count.
    fn clear(&self) {
        let _ = remove_file(&self.folder().join(RECORD));
        remove_empty(&self.kept(), &self.root);
    }
}

/// Moves what is at `real` to the trash. That is the skill, or its `file`. A trash that holds `most_mib`
/// already takes nothing, and is not emptied to make room, since what it holds may be the only copy.
pub(super) fn put(skill: &Skill, file: Option<&Path>, real: &Path, most_mib: u64) -> Result<(), SkillError> {
    let bin = skill.root.join(FOLDER);
    let taken = space_taken(&bin) / MIB;
    if taken >= most_mib {
        return Err(SkillError::BinFull { path: quote(&bin), taken, most: most_mib });
    }
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    let name = skill.name.clone();
    let folder = skill.relative.clone();
    let record = Record { version: Version, name, folder, file: file.map(Path::to_owned) };
    let entry = Entry { root: skill.root.clone(), id: format!("{now:020}-{}", unguessable()), record };
    let save = || transaction::create(&entry.folder().join(RECORD), &serde_json::to_vec(&entry.record)?);
    save().map_err(failed("keep what is deleted in", &bin))?;
    relocate(real, &entry.kept()).map_err(failed("remove", real)).inspect_err(|_| entry.clear())
}

/// Returns what can be restored in `root`, and how many more entries have a record that is damaged or of a
/// newer version. Such entries are left as they are.
pub(super) fn entries(root: &Path) -> (Vec<Entry>, usize) {
    let mut entries = Vec::new();
    let mut unread = 0;
    for folder in fs::read_dir(root.join(FOLDER)).into_iter().flatten().flatten() {
        let id = folder.file_name().to_string_lossy().into_owned();
        match record(&folder.path().join(RECORD)) {
            Some(record) => entries.push(Entry { root: root.to_owned(), id, record }),
            None => unread += usize::from(folder.path().join("kept").exists()),
        }
    }
    entries.retain(|entry| entry.kept().symlink_metadata().is_ok());
    (entries, unread)
}

/// Reads a record. A trash folder may have come with a project, so its paths are checked like a model's.
fn record(path: &Path) -> Option<Record> {
    let file = Folder::open_path(path).ok()?;
    let record: Record = serde_json::from_reader(BufReader::new(file.take(1 << 16))).ok()?;
    let is_sound = |path: &PathBuf| downward(path).is_some_and(|path| path.file_name().is_some());
    (is_sound(&record.folder) && record.file.iter().all(is_sound)).then_some(record)
}
