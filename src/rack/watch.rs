//! Reloads a rack when its files change.
//!
//! It looks at the few files by their paths, ten times a second. Unlike the system's notifications,
//! that also works through a swapped link, a replaced folder and a network mount.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::Rack;
use super::recipe::Loaded;
use crate::catalog::BuildError;
use crate::config::{Code, Diagnostic};
use crate::tool::Origin;

const INTERVAL: Duration = Duration::from_millis(100);

/// How long the files must be left alone before they are read, so that a save is read whole.
const QUIET: Duration = Duration::from_millis(200);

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
    pub fn watch(&self, mut report: impl FnMut(Result<(), BuildError>) + Send + 'static) -> Watcher {
        let (stop, stopped) = mpsc::channel();
        let rack = self.clone();
        let mut seen = rack.loaded().stamps.clone();
        std::thread::spawn(move || {
            let mut changed_at = None;
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let stamps = rack.0.recipe.stamps();
                if stamps != seen {
                    (seen, changed_at) = (stamps, Some(Instant::now()));
                } else if changed_at.take_if(|changed_at| changed_at.elapsed() >= QUIET).is_some() {
                    report(rack.swap(nothing_vanished));
                }
            }
        });
        Watcher { _stop_when_dropped: stop }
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
