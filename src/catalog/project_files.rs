//! The `.env` files of a session's project. A command can print their values, whether or not they are
//! configuration and whoever wrote them, so those are masked.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::config::Config;
use crate::config::dotenv::Dotenv;
use crate::sys::stamp::Stamp;
use crate::tool::{Environment, Vars, lock};

/// The files in which projects keep their own credentials. To try these costs less than to list a folder.
const NAMES: [&str; 9] = [
    ".env",
    ".env.local",
    ".env.development",
    ".env.development.local",
    ".env.production",
    ".env.production.local",
    ".env.staging",
    ".env.test",
    ".envrc",
];

/// Below the top of a project only the first of those are tried, since there may be many folders.
const USUAL_NAMES: usize = 2;

/// The folders in which a repository keeps several projects.
const GROUPS: [&str; 6] = ["apps", "packages", "services", "projects", "infra", "deploy"];

/// How many entries of one folder are looked at.
const MAX_ENTRIES: usize = 200;

/// How long a search of the folders around the root is relied on.
const SEARCH_INTERVAL: Duration = Duration::from_secs(1);

/// The files that exist, each as it is now.
pub(super) type Stamps = Vec<(PathBuf, Stamp)>;

/// The root's own files, and those that the session's last search has found around it.
pub(super) fn stamps(environment: &Environment) -> Stamps {
    let in_root = NAMES.map(|name| environment.root.join(name));
    let around =
        lock(&environment.dotenv_files).iter().flat_map(|(_, files)| files.clone()).collect::<Vec<_>>();
    in_root.into_iter().chain(around).filter_map(|path| Stamp::of(&path).map(|stamp| (path, stamp))).collect()
}

/// Searches around the root, unless that has just been done. It is left to the first call, so that to list the
/// tools costs no search.
pub(super) fn search(environment: &Environment) {
    let mut found = lock(&environment.dotenv_files);
    if found.as_ref().is_none_or(|(time, _)| time.elapsed() > SEARCH_INTERVAL) {
        *found = Some((Instant::now(), around(&environment.root)));
    }
}

/// The files above `root` in its repository, and those in the folders where projects usually are.
fn around(root: &Path) -> Vec<PathBuf> {
    let top = root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(root);
    let above = root.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    let mut files: BTreeSet<_> = above.flat_map(|folder| NAMES.map(|name| folder.join(name))).collect();
    let parents: BTreeSet<_> =
        [root, top].map(Path::to_owned).into_iter().chain(GROUPS.map(|name| top.join(name))).collect();
    for entries in parents.iter().filter_map(|parent| parent.read_dir().ok()) {
        let folders = entries
            .flatten()
            .take(MAX_ENTRIES)
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        for folder in folders.map(|entry| entry.path()).filter(|folder| folder != root) {
            files.extend(NAMES[..USUAL_NAMES].iter().map(|name| folder.join(name)));
        }
    }
    files.into_iter().filter(|file| file.is_file()).collect()
}

/// The values of the files that were last asked about.
#[derive(Default)]
pub(super) struct Values(Mutex<Option<(Stamps, Arc<Vars>)>>);

impl Values {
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
