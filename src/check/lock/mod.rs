//! The lock file: a record of what a rack offers and allows, and what a change from it means.
//!
//! The engine says what a lock records of a rack. This folder reads and writes the file, and sorts each difference
//! between two records into breaking, widening or mere drift, so that CI can fail on the first two.

mod comparison;
mod file;
mod rules;
mod sources;
mod tools;
mod toolsets;

use std::collections::HashSet;
use std::path::PathBuf;

use self::comparison::{Change, Comparison};
pub(super) use self::file::{Saved, is_replaceable, write};
use crate::engine::ext::inspect::{Inspection, LOCK_FILE};
use crate::engine::ext::source::Impact;
use crate::{BuildError, Code, Diagnostic};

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

/// Adds each difference from the `baselines` to `diagnostics`, which hold all else that is wrong.
/// A difference from several is reported for the first.
pub(super) fn compare(
    rack: &Inspection<'_>,
    baselines: &[(Baseline, Saved)],
    diagnostics: &mut Vec<Diagnostic>,
) {
    let has = |codes: &[Code]| diagnostics.iter().any(|found| codes.contains(&found.code()));
    if baselines.is_empty() || !rack.is_whole() {
        return;
    }
    let are_toolsets_sound =
        !rack.toolsets_yaml().is_damaged("") && !has(&[Code::UnknownTool, Code::UnknownToolset, Code::Cycle]);
    // A change of the rules is quoted, and a report must not repeat a credential.
    let are_rules_quotable = !has(&[Code::LiteralSecret]);
    // A value that could not be read counts as unset, which is no change that anyone made.
    let invalid = diagnostics.iter().filter(|found| found.code() == Code::InvalidValue);
    let unread: HashSet<_> = invalid.map(|found| (found.file().into(), found.line())).collect();
    let new = rack.lock();
    let mut reported = HashSet::new();
    for (baseline, saved) in baselines {
        let mut comparison = Comparison::new(rack, saved, &new);
        comparison.tools();
        comparison.code();
        if *baseline != Baseline::Base {
            comparison.unrecorded_servers();
        }
        if are_rules_quotable {
            comparison.rules();
            comparison.sections();
        }
        if are_toolsets_sound {
            comparison.toolsets();
        }
        let mut changes = comparison.changes;
        changes.retain(|change| !unread.contains(&(change.origin.file.clone(), change.origin.line)));
        changes.retain(|change| reported.insert((change.impact, change.message.clone())));
        diagnostics.extend(changes.into_iter().filter_map(|change| baseline.diagnose(change, &saved.name)));
    }
}

impl Baseline {
    fn diagnose(self, Change { impact, origin, message }: Change, file: &str) -> Option<Diagnostic> {
        let (code, harm) = match (impact, self) {
            (Impact::Breaking, _) => (Code::LockBreaking, "this can break a caller"),
            (Impact::Widening, _) => (Code::LockWidening, "this widens what a model can do"),
            (Impact::Drift, Self::Base) => return None,
            (Impact::Drift, _) => {
                let report = if self == Self::Locked { Diagnostic::error } else { Diagnostic::warning };
                let help = format!("run the `lock` command to update {file}");
                return Some(report(Code::LockDrift, origin, message, help));
            }
        };
        let help = match self {
            Self::Base => {
                format!("{harm}: undo it, or have it reviewed and merged, so that {file} has it too")
            }
            Self::Own | Self::Locked => format!("{harm}: undo it, or accept it with the `lock` command"),
        };
        Some(Diagnostic::error(code, origin, message, help))
    }
}
