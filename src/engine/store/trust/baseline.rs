//! What the protected files held when a command began.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::FileKind;
use super::contents::Contents;
use super::records::{Change, Records};
use crate::engine::config::powers::Powers;
use crate::engine::store::grants::Grant;
use crate::sys::stamp::Identity;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Baseline {
    pub(super) root: PathBuf,
    pub(super) files: Vec<WatchedFile>,
    /// `None` unless the command can write the data folder.
    pub(super) data: Option<DataFiles>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct WatchedFile {
    pub(super) path: PathBuf,
    pub(super) kind: FileKind,
    pub(super) before: Arc<Powers>,
    /// The file that the kernel keeps the command from changing. That ends when another takes its place.
    pub(super) read_only: Option<Identity>,
}

/// The files of the data folder that allow something.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct DataFiles {
    pub(super) records: Arc<Records>,
    /// The [`Grant::digest`] of each stored grant.
    pub(super) grants: Arc<Vec<String>>,
}

impl DataFiles {
    pub(super) fn allows(&self, grant: &Grant) -> bool {
        self.grants.contains(&grant.digest())
    }
}

impl WatchedFile {
    /// The file's powers now, if they differ from those before and the command may be why.
    pub(super) fn changed(&self, contents: &mut Contents) -> Option<Arc<Powers>> {
        let now = contents.read(self.kind, &self.path);
        (now != self.before && !self.is_still_read_only()).then_some(now)
    }

    fn is_still_read_only(&self) -> bool {
        self.read_only.is_some() && Identity::of(&self.path) == self.read_only
    }

    /// What a command that `began` then is measured against: the powers before it, or those accepted since.
    pub(super) fn accepted<'a>(&'a self, began: u64, records: &'a Records) -> &'a Powers {
        let since = records.accepted.get(&self.path).filter(|acceptance| acceptance.at > began);
        since.map_or(&self.before, |acceptance| &acceptance.powers)
    }
}

impl Baseline {
    /// Adds to `records` what a command that `began` from here may have changed so far.
    pub(super) fn note_changes(&self, began: u64, contents: &mut Contents, records: &mut Records) {
        for file in &self.files {
            let now = contents.read(file.kind, &file.path);
            let before = file.accepted(began, records);
            if *now == *before || file.is_still_read_only() {
                continue;
            }
            let widenings = now.widenings(before, &Powers::default());
            // Whether YAML allows more depends on the layers below it, which only a rack that loads it knows.
            if widenings.is_empty() && !matches!(file.kind, FileKind::Tools | FileKind::Toolsets) {
                continue;
            }
            let root = self.root.clone();
            let first = Change { kind: file.kind, root, before: before.clone(), keys: Default::default() };
            let change = records.changes.entry(file.path.clone()).or_insert(first);
            change.kind = file.kind;
            if file.kind == FileKind::Dotenv {
                change.keys.extend(widenings.into_iter().map(|widening| widening.key));
            }
        }
    }
}
