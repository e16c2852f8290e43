//! The `.env` files of a session's project. A command can print their values, whether or not they are
//! configuration and whoever wrote them, so those are masked.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::engine::config::Config;
use crate::engine::config::dotenv::Dotenv;
use crate::engine::tool::{SessionState, Vars};
use crate::sys::path::is_dotenv;
use crate::sys::repository::Repository;
use crate::sys::stamp::Stamp;
use crate::sys::sync::lock;

/// The usual files in the root. They are looked at for every call, since a search would cost too much.
const USUAL: [&str; 5] = [".env", ".env.local", ".env.development", ".env.production", ".envrc"];

/// Folders that hold other people's code, or what was built.
const SKIPPED: [&str; 7] = ["node_modules", "target", "vendor", "venv", "dist", "build", "__pycache__"];

/// How far a search goes: in levels of folders, and in entries in all.
const MAX_DEPTH: usize = 3;
const MAX_ENTRIES: usize = 2000;

/// How long a search of the folders around the root is relied on.
const SEARCH_INTERVAL: Duration = Duration::from_secs(1);

/// The files that exist, each as it is now.
pub(super) type Stamps = Vec<(PathBuf, Stamp)>;

/// The root's usual files, and those that the session's last search has found around it.
pub(super) fn stamps(session_state: &SessionState) -> Stamps {
    let in_root = USUAL.map(|name| session_state.root.join(name));
    let around =
        lock(&session_state.dotenv_files).iter().flat_map(|(_, files)| files.clone()).collect::<Vec<_>>();
    in_root.into_iter().chain(around).filter_map(|path| Stamp::of(&path).map(|stamp| (path, stamp))).collect()
}

/// Searches around the root, unless that has just been done. It is left to the first use of a session, so that
/// to open one costs no search.
pub(super) fn search(session_state: &SessionState) {
    let mut found = lock(&session_state.dotenv_files);
    if found.as_ref().is_none_or(|(time, _)| time.elapsed() > SEARCH_INTERVAL) {
        *found = Some((Instant::now(), around(&session_state.root)));
    }
}

/// The other files in `root`, above it in its repository, and below those. The nearest are looked at first.
fn around(root: &Path) -> Vec<PathBuf> {
    let top = Repository::containing(root).map_or_else(|| root.to_owned(), |repository| repository.work_tree);
    let on_the_way = root.ancestors().take_while(|folder| folder.starts_with(&top));
    let mut pending: VecDeque<_> = on_the_way.map(|folder| (folder.to_owned(), 0)).collect();
    let mut files = Vec::new();
    let mut budget = MAX_ENTRIES;
    while budget > 0
        && let Some((folder, depth)) = pending.pop_front()
    {
        for entry in folder.read_dir().into_iter().flatten().flatten().take(budget) {
            budget -= 1;
            let name = entry.file_name().to_string_lossy().to_ascii_lowercase();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_skipped =
                    name.starts_with('.') || SKIPPED.contains(&&*name) || root.starts_with(entry.path());
                pending.extend((depth < MAX_DEPTH && !is_skipped).then(|| (entry.path(), depth + 1)));
            } else if is_dotenv(&name) && !(folder == root && USUAL.contains(&&*name)) {
                files.push(entry.path());
            }
        }
    }
    files
}

/// The values of the files that were last asked about.
#[derive(Default)]
pub(super) struct DotenvValues(Mutex<Option<(Stamps, Arc<Vars>)>>);

impl DotenvValues {
    /// The values to mask. The files are read again only once one of them has changed.
    pub(super) fn of(&self, stamps: &Stamps, config: &Config) -> Option<Arc<Vars>> {
        if stamps.is_empty() {
            return None;
        }
        let mut known = lock(&self.0);
        known.take_if(|(read_at, _)| read_at != stamps);
        let (_, values) = known.get_or_insert_with(|| {
            let mut files = Dotenv::default();
            for (path, _) in stamps {
                files.add_foreign(path);
            }
            // The root is usually a configuration folder too, whose values need not be searched for twice.
            let masked: BTreeSet<_> = config.dotenv.values().collect();
            let mut values = Vars::default();
            for (name, value) in files.values().filter(|line| !masked.contains(line)) {
                values.note_unread(name.clone(), value.clone());
            }
            (stamps.clone(), Arc::new(values))
        });
        Some(Arc::clone(values))
    }
}
