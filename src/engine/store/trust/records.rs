//! `trusted.json`: what a person has accepted, and what commands have changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::FileKind;
use crate::engine::config::powers::{Powers, Widening};
use crate::engine::store::StoreError;
use crate::engine::store::versioned::{self, Versioned};
use crate::sys::path::follow;
use crate::sys::save;
use crate::sys::stamp::Stamp;

pub(super) const FILE: &str = "trusted.json";

const VERSION: u32 = 2;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::engine) struct Records {
    /// The found folders that are trusted, by their real paths. One that version 1 trusted has no
    /// contents until it is next seen.
    pub(in crate::engine) folders: BTreeMap<PathBuf, Option<Trusted>>,
    /// The protected files that a command may have changed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(in crate::engine) changes: BTreeMap<PathBuf, Change>,
    /// The changes that were accepted while a command was running, which must not be laid to it again.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) accepted: BTreeMap<PathBuf, Acceptance>,
}

/// The files of a folder as they were trusted, by their paths from it.
pub(in crate::engine) type Trusted = BTreeMap<PathBuf, TrustedFile>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::engine) struct TrustedFile {
    pub(in crate::engine) powers: Powers,
    /// While a program has this stamp, it need not be read at every start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) stamp: Option<Stamp>,
}

/// A file that a command may have changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::engine) struct Change {
    pub(in crate::engine) kind: FileKind,
    /// The root of the command's session, which is where `trust` accepts the change.
    pub(in crate::engine) root: PathBuf,
    pub(super) before: Powers,
    /// Of a `.env`, the keys that the command may have set. The user's own values are not held against it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) keys: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Acceptance {
    /// The time, in microseconds since 1970.
    pub(super) at: u64,
    pub(super) powers: Powers,
}

impl Change {
    /// How the file's powers `now` go beyond those that it had, over the layers `below`.
    pub(in crate::engine) fn widenings(&self, now: &Powers, below: &Powers) -> Vec<Widening> {
        let mut found = now.widenings(&self.before, below);
        if self.kind == FileKind::Dotenv {
            found.retain(|widening| widening.key.is_empty() || self.keys.contains(&widening.key));
        }
        found
    }
}

impl Records {
    /// The changes to the absolute `path`, under whatever names they were seen.
    pub(in crate::engine) fn changes_to<'a>(
        &'a self,
        path: &'a Path,
    ) -> impl Iterator<Item = (&'a PathBuf, &'a Change)> {
        let real = std::cell::LazyCell::new(|| follow(path).0);
        self.changes.iter().filter(move |(known, _)| *known == path || follow(known).0 == *real)
    }

    /// Takes back whatever these records allow beyond `before`, and says whether there was any such thing.
    ///
    /// A folder's contents are put back only if `can_restore`. Otherwise it is no longer trusted.
    pub(super) fn restrict_to(&mut self, before: &Self, can_restore: bool) -> bool {
        let folders = self.folders.clone();
        let accepted = self.accepted.len();
        self.folders.retain(|folder, contents| match before.folders.get(folder) {
            Some(earlier) if can_restore => {
                contents.clone_from(earlier);
                true
            }
            earlier => earlier == Some(contents),
        });
        self.accepted.retain(|path, acceptance| before.accepted.get(path) == Some(acceptance));
        // Another process may have noted such a change rightly, but what the file held cannot be believed.
        for (path, change) in &mut self.changes {
            if before.changes.get(path) != Some(change) {
                change.before = Powers::unknown();
                change.kind = before.changes.get(path).map_or(change.kind, |earlier| earlier.kind);
            }
        }
        let count = self.changes.len();
        for (path, change) in &before.changes {
            self.changes.entry(path.clone()).or_insert_with(|| change.clone());
        }
        self.folders != folders || self.accepted.len() != accepted || self.changes.len() != count
    }

    pub(super) fn read(path: &Path) -> Result<Self, StoreError> {
        #[derive(Deserialize)]
        struct Version1 {
            folders: Vec<PathBuf>,
        }

        let bytes = match read_file(path) {
            Err(error) if is_absent(&error) => return Ok(Self::default()),
            read => read.map_err(|source| StoreError::Io { path: path.into(), source })?,
        };
        if versioned::version(path, &bytes, VERSION)? == VERSION {
            return versioned::parse(path, &bytes);
        }
        let Version1 { folders } = versioned::parse(path, &bytes)?;
        Ok(Self { folders: folders.into_iter().map(|folder| (folder, None)).collect(), ..Self::default() })
    }

    pub(super) fn write(&self, path: &Path) -> Result<(), StoreError> {
        let text = serde_json::to_string(&Versioned { version: VERSION, contents: self });
        let written =
            text.map_err(io::Error::from).and_then(|text| save::replace(path, (text + "\n").as_bytes()));
        written.map_err(|source| StoreError::Io { path: path.into(), source })
    }
}

/// Refuses a FIFO, which a command may have put there and which would never end.
fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let is_file = path.metadata()?.is_file();
    if is_file { std::fs::read(path) } else { Err(io::Error::other("it is not a regular file")) }
}

pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
