//! The lock file: a record of what a rack offers and allows, and what a change from it means.
//!
//! The engine says what a lock records of a rack. This folder reads and writes the file, and sorts each difference
//! between two records into widening, breaking or mere drift, so that CI can fail on the first two. It goes by what a
//! session can do and see, and a change that cannot be shown to be harmless widens.

mod accepted;
mod change;
mod comparison;
mod diff;
mod file;
mod hooks;
mod layout;
mod parameters;
mod rules;
mod scripts;
mod sources;
mod tool;
mod tools;
mod toolsets;
mod types;
mod verdicts;
mod writings;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use self::accepted::Accepted;
pub use self::change::Change;
use self::comparison::Comparison;
pub use self::diff::{Diff, DiffFormat};
pub(super) use self::file::{Saved, is_replaceable};
use self::scripts::Scripts;
use crate::engine::ext::inspect::{Inspection, LOCK_FILE, Lock, LockedScripts};
use crate::{BuildError, Code, Diagnostic, Impact};

/// Why [`Check::lock`](super::Check::lock) wrote nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LockError {
    /// The tools or the configuration have errors, or the lock file that is there must be kept.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// No configuration folder was given.
    #[error("there is no folder to write {LOCK_FILE} in: give the rack one, with `.config_dir(..)`")]
    NoFolder,
    /// A mounted server could not be asked for its tools.
    #[error(
        "cannot record the tools of `{name}` (to lock without it, give it `enabled: false`): the server {reason}"
    )]
    #[non_exhaustive]
    Server {
        /// The server's name.
        name: String,
        /// What went wrong, with the end of its stderr.
        reason: String,
    },
    /// The file could not be written.
    #[error("cannot write {}: {source}", path.display())]
    #[non_exhaustive]
    Write {
        /// The lock file.
        path: PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
}

/// What a saved lock is to the rack that is compared with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Baseline {
    /// The rack's own lock.
    Own,
    /// The rack's own lock, which must be up to date.
    Locked,
    /// An earlier lock, from which the rack is expected to drift.
    Base,
}

/// A rack, with what a lock would record of it now.
pub(super) struct Current<'a> {
    rack: &'a Inspection<'a>,
    lock: Lock,
    scripts: Scripts,
    are_toolsets_sound: bool,
    /// The lines whose values could not be read. Such a value counts as unset, which is no change that anyone made.
    unread: HashSet<(Arc<str>, u32)>,
}

impl<'a> Current<'a> {
    /// `diagnostics` hold all that is wrong in `rack`.
    pub(super) fn new(rack: &'a Inspection<'a>, diagnostics: &[Diagnostic]) -> Self {
        let mut lock = rack.lock();
        let scripts = scripts::find(rack);
        lock.scripts
            .extend(scripts.iter().filter_map(|(name, script)| Some((name.clone(), script.digest.clone()?))));
        let is_about_names = |found: &Diagnostic| {
            matches!(found.code(), Code::UnknownTool | Code::UnknownToolset | Code::Cycle)
        };
        let invalid = diagnostics.iter().filter(|found| {
            [Code::InvalidValue, Code::InvalidSettings].contains(&found.code()) && found.is_error()
        });
        Self {
            rack,
            lock,
            scripts,
            are_toolsets_sound: !rack.toolsets_yaml().is_damaged("")
                && !diagnostics.iter().any(|found| found.is_error() && is_about_names(found)),
            unread: invalid.map(|found| (found.file().into(), found.line())).collect(),
        }
    }

    pub(super) fn diff(&self, saved: &mut Saved, accepted: &Accepted) -> Diff {
        Diff::new(self.changes(saved, Baseline::Base), accepted)
    }

    pub(super) fn write(self, path: &Path) -> Result<(), LockError> {
        file::write(self.lock, path).map_err(|source| LockError::Write { path: path.to_owned(), source })
    }
}

/// Adds each difference from the `baselines` to `diagnostics`, which hold all else that is wrong.
/// A difference from several is reported for the first. It returns the scripts as they were when compared.
pub(super) fn compare(
    rack: &Inspection<'_>,
    baselines: &mut [(Baseline, Saved)],
    accepted: &Accepted,
    diagnostics: &mut Vec<Diagnostic>,
) -> LockedScripts {
    // A change is quoted, and a report must not repeat a credential. The check fails for that credential anyway.
    let has_secret = diagnostics.iter().any(|found| found.code() == Code::LiteralSecret);
    if baselines.is_empty() || !rack.is_whole() || has_secret {
        return LockedScripts::new();
    }
    let current = Current::new(rack, diagnostics);
    let has_base = baselines.iter().any(|(baseline, _)| *baseline == Baseline::Base);
    let mut reported = HashSet::new();
    for (baseline, saved) in baselines {
        let mut changes = current.changes(saved, *baseline);
        if has_base {
            accepted.mark(&mut changes);
        }
        for change in &changes {
            let found = baseline.diagnose(change, &saved.name, &accepted.name);
            diagnostics.extend(found.filter(|_| reported.insert((change.id.clone(), change.impact))));
        }
    }
    current.scripts.into_values().map(|script| (script.path, script.digest)).collect()
}

impl Baseline {
    fn diagnose(self, change: &Change, file: &str, accepted_file: &str) -> Option<Diagnostic> {
        let Change { id, origin, message, .. } = change;
        let impact = if change.accepted.is_some() { Impact::Drift } else { change.impact };
        let (code, harm) = match (impact, self) {
            (Impact::Breaking, _) => (Code::LockBreaking, "this can break a caller"),
            (Impact::Widening, _) => (Code::LockWidening, "this widens what a model can do"),
            (Impact::Drift, Self::Base) => return None,
            (Impact::Drift, _) => {
                let report = if self == Self::Locked { Diagnostic::error } else { Diagnostic::warning };
                let help = format!("run the `lock` command to update {file}");
                return Some(report(Code::LockDrift, origin.clone(), message, help).about(id));
            }
        };
        let help = match self {
            Self::Base => {
                format!("{harm}: undo it, or accept it with the line `{id} REASON` in {accepted_file}")
            }
            Self::Own | Self::Locked => format!("{harm}: undo it, or accept it with the `lock` command"),
        };
        Some(Diagnostic::error(code, origin.clone(), message, help).about(id))
    }
}
