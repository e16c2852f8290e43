//! Reloads a rack when its files change.
//!
//! It looks at the few files by their paths, ten times a second. Unlike the system's notifications,
//! that also works through a swapped link, a replaced folder and a network mount.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::Rack;
use super::checkout::Checkout;
use super::inputs::Loaded;
use super::trust::Author;
use crate::engine::catalog::BuildError;
use crate::engine::config::{Code, Diagnostic};
use crate::engine::tool::Origin;
use crate::sys::stamp::Stamp;

const INTERVAL: Duration = Duration::from_millis(100);

/// How long the files must be left alone before they are read, so that a save is read whole.
const QUIET: Duration = Duration::from_millis(200);

/// How long git may go on writing other files, before the change is taken for its work.
const WAIT_FOR_GIT: Duration = Duration::from_secs(5);

/// Watches for as long as it is kept.
#[derive(Debug)]
#[must_use = "watching ends when this is dropped"]
pub struct Watcher {
    _stop_when_dropped: mpsc::Sender<()>,
}

impl Rack {
    /// Reloads the rack whenever a file of its configuration is saved, and tells `report` how that
    /// went, on a thread of its own.
    ///
    /// A save with an error keeps the last good configuration. So does a file that has become
    /// empty or absent, which is more often an accident than not: [`reload`](Self::reload) applies it.
    /// So does a change that a model's command could have made, until it is given [`trust`](Self::trust).
    pub fn watch(&self, mut report: impl FnMut(Result<(), BuildError>) + Send + 'static) -> Watcher {
        let (stop, stopped) = mpsc::channel();
        let rack = self.clone();
        let mut saves = Saves::new(&rack);
        let watching = rack.0.trust.watching();
        let mut secrets = rack.loaded().catalog.config.secret_files.stamps();
        std::thread::spawn(move || {
            let _watching = watching;
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // This needs no reload, but a session that was refreshed without the file lacks its tools.
                if rack.loaded().catalog.config.secret_files.has_new_text(&mut secrets) {
                    (rack.0.on_change)();
                }
                let Some(author) = saves.poll(&rack) else { continue };
                let reloaded = rack.swap(author, nothing_vanished);
                saves.note_reload(&rack, reloaded.as_ref().err());
                report(reloaded);
            }
        });
        Watcher { _stop_when_dropped: stop }
    }
}

/// Finds out when a rack's files have been saved, and by whom.
struct Saves {
    files: Vec<Option<Stamp>>,
    /// The documents of the sections' entries, and the scripts that trust in a found folder covers.
    scripts: BTreeMap<PathBuf, Option<Stamp>>,
    /// While the last reload has failed, the stamp of the records: a person may accept what it refused.
    records: Option<Option<Stamp>>,
    /// How git stood in the found folder before the files began to change.
    checkout: Checkout,
    changed_at: Option<Instant>,
    /// Who saved the files. This stays unknown once git has brought a change, until that is accepted or gone.
    author: Author,
}

impl Saves {
    fn new(rack: &Rack) -> Self {
        let loaded = rack.loaded();
        let mut saves = Self {
            files: loaded.stamps.clone(),
            scripts: BTreeMap::new(),
            records: None,
            checkout: loaded.checkout.clone(),
            changed_at: None,
            author: Author::User,
        };
        saves.note_reload(rack, None);
        // Git may have brought a script since the rack was loaded, and its stamp would not show that.
        if rack.0.inputs.checkout().has_brought_files(&loaded.checkout) {
            saves.changed_at = Some(Instant::now());
        }
        saves
    }

    /// Who has saved the files, if they have changed and have since been left alone.
    fn poll(&mut self, rack: &Rack) -> Option<Author> {
        // Git's notes come first. If the files are then unchanged, none of those notes is about a change.
        let checkout = rack.0.inputs.checkout();
        if self.has_changed(rack) {
            self.changed_at = Some(Instant::now());
            return None;
        }
        if let Some(changed_at) = self.changed_at {
            let wait = if checkout.is_busy { WAIT_FOR_GIT } else { QUIET };
            if changed_at.elapsed() < wait {
                return None;
            } else if checkout.has_brought_files(&self.checkout) {
                self.author = Author::Unknown;
            }
        }
        self.checkout = checkout;
        self.changed_at.take().map(|_| self.author)
    }

    fn has_changed(&mut self, rack: &Rack) -> bool {
        let files = rack.0.inputs.stamps();
        let mut has_changed = files != self.files;
        self.files = files;
        let records = self.records.iter_mut().filter_map(|seen| Some((rack.0.trust.file()?, seen)));
        for (path, seen) in self.scripts.iter_mut().map(|(path, seen)| (path.clone(), seen)).chain(records) {
            let stamp = Stamp::of(&path);
            has_changed |= std::mem::replace(seen, stamp) != stamp;
        }
        has_changed
    }

    fn note_reload(&mut self, rack: &Rack, error: Option<&BuildError>) {
        if let Some(error) = error {
            // The mistake may be in a document that no good configuration has named yet.
            for diagnostic in
                if let BuildError::Config { diagnostics } = error { &diagnostics[..] } else { &[] }
            {
                let path = PathBuf::from(&*diagnostic.origin.file);
                self.scripts.entry(path).or_insert_with_key(|path| Stamp::of(path));
            }
            self.records.get_or_insert_with(|| rack.0.trust.file().and_then(|file| Stamp::of(&file)));
            return;
        }
        self.records = None;
        self.author = Author::User;
        let config = &rack.loaded().catalog.config;
        let known = std::mem::replace(&mut self.scripts, config.documents.iter().cloned().collect());
        let Some(folder) = rack.0.inputs.found() else { return };
        for path in config.scripts.iter().map(|script| folder.path.join(script)) {
            let stamp = known.get(&path).copied().unwrap_or_else(|| Stamp::of(&path));
            self.scripts.entry(path).or_insert(stamp);
        }
    }
}

fn nothing_vanished(old: &Loaded, new: &Loaded) -> Result<(), BuildError> {
    let gone = old.catalog.config.texts.keys().filter(|file| !new.catalog.config.texts.contains_key(*file));
    let diagnostics: Vec<_> = gone
        .map(|file| {
            let origin = Origin { file: file.clone(), line: 1, column: 1 };
            let help = "restore it, or reload explicitly if that was meant";
            Diagnostic::error(Code::Vanished, origin, "the file has become empty or absent", help)
        })
        .collect();
    if diagnostics.is_empty() { Ok(()) } else { Err(BuildError::Config { diagnostics }) }
}
