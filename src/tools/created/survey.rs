//! Lists a workspace again and again, and gives the differences.
//!
//! Only a folder whose time has changed is read again, so a listing after the first costs one `stat` for each
//! folder. Git's folders and build folders are left out.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::generated::BuildFolder;
use super::version::FileState;
use crate::sys::stamp::Identity;

// The folders nearest the root are listed until one of these limits is reached.
const MAX_FOLDERS: usize = 5_000;
const MAX_ENTRIES: usize = 50_000;

/// Two changes this close together may leave a folder with the same time, on the coarsest filesystems.
const TIME_GRAIN: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Survey(HashMap<PathBuf, Listing>);

#[derive(Default)]
struct Listing {
    /// The folder's state when it was read. It is `None` if a later change could go unnoticed.
    version: Option<FileState>,
    files: HashMap<OsString, Identity>,
    folders: Vec<OsString>,
}

/// A regular file that the last listing did not have at this path.
pub(super) struct Found {
    pub(super) path: PathBuf,
    pub(super) version: FileState,
    /// Whether it is certain that nothing had this name at the last listing.
    pub(super) is_new: bool,
}

#[derive(Default)]
pub(super) struct Changes {
    pub(super) found: Vec<Found>,
    /// The files whose names are gone.
    pub(super) vanished: Vec<(PathBuf, Identity)>,
}

impl Survey {
    pub(super) fn refresh(&mut self, root: &Path) -> Changes {
        let mut earlier = std::mem::take(&mut self.0);
        let mut changes = Changes::default();
        let mut room = MAX_ENTRIES;
        // Each folder is paired with whether it is certain to be new.
        let mut pending = VecDeque::from([(root.to_owned(), false)]);
        while let Some((folder, is_new)) = pending.pop_front().filter(|_| self.0.len() < MAX_FOLDERS) {
            let Ok(version) = folder.symlink_metadata().map(|found| FileState::of(&found)) else { continue };
            let old = earlier.remove(&folder);
            let is_comparable = is_new || old.is_some();
            let old = old.unwrap_or_default();
            let mut new_folders = Vec::new();
            let listing = if old.version == Some(version) {
                old
            } else {
                let Some((listing, files)) = read(&folder, version, room) else { continue };
                new_folders
                    .extend(listing.folders.iter().map(|name| old.folders.binary_search(name).is_err()));
                for (name, version) in files {
                    let known = old.files.get(&name);
                    if known != Some(&version.identity) {
                        let is_new = is_comparable && known.is_none();
                        changes.found.push(Found { path: folder.join(name), version, is_new });
                    }
                }
                changes.add_vanished(&folder, old, Some(&listing));
                listing
            };
            room = room.saturating_sub(listing.files.len() + listing.folders.len());
            for (at, name) in listing.folders.iter().enumerate() {
                pending.push_back((folder.join(name), is_comparable && new_folders.get(at) == Some(&true)));
            }
            self.0.insert(folder, listing);
        }
        for (folder, old) in earlier {
            changes.add_vanished(&folder, old, None);
        }
        changes
    }
}

impl Changes {
    fn add_vanished(&mut self, folder: &Path, old: Listing, new: Option<&Listing>) {
        let gone =
            old.files.into_iter().filter(|(name, _)| new.is_none_or(|new| !new.files.contains_key(name)));
        self.vanished.extend(gone.map(|(name, identity)| (folder.join(name), identity)));
    }
}

/// Reads a folder that has at most `room` entries.
fn read(folder: &Path, version: FileState, room: usize) -> Option<(Listing, Vec<(OsString, FileState)>)> {
    let is_settled = version.modified.is_some_and(|time| time + TIME_GRAIN < SystemTime::now());
    let entries: Vec<_> = folder.read_dir().ok()?.take(room + 1).collect::<Result<_, _>>().ok()?;
    if entries.len() > room {
        return None;
    }
    let mut listing = Listing { version: is_settled.then_some(version), ..Listing::default() };
    let mut files = Vec::new();
    for entry in entries {
        let Ok(kind) = entry.file_type() else { continue };
        let name = entry.file_name();
        if kind.is_dir() && name != ".git" && BuildFolder::at(&entry.path()).is_none() {
            listing.folders.push(name);
        } else if kind.is_file()
            && let Ok(file) = entry.metadata()
        {
            let version = FileState::of(&file);
            listing.files.insert(name.clone(), version.identity);
            files.push((name, version));
        }
    }
    listing.folders.sort();
    Some((listing, files))
}
