//! Decides which paths of a call need approval.
//!
//! A tool's `assess` and its handler both use this module. The handler confirms that it reaches the same
//! verdict, and then uses only the real paths that this second judgement was about.

use std::path::{Path, PathBuf};

use super::locate::from_root;
use super::lookalike::{self, spelt_out};
use super::words::quote;
use crate::engine::ext::scope;
use crate::sys::path::real_path;
use crate::tools::workspace::{Concern, Judged, Workspace};
use crate::{Context, Verdict};

/// A path that a call reads.
pub(super) struct ReadTarget {
    /// The path made absolute, or else the only existing path that looks like it.
    pub(super) resolved: PathBuf,
    pub(super) judged: Judged,
    /// A line for the result which says that a look-alike was read.
    pub(super) note: Option<String>,
}

impl ReadTarget {
    pub(super) fn of(given: &str, ctx: &Context) -> Self {
        let asked = ctx.resolve(given);
        let look_alike = lookalike::find(&asked);
        let note = look_alike.as_ref().map(|look_alike| {
            let name = spelt_out(from_root(look_alike, ctx));
            format!("[nothing has that exact name, so this is the only one that looks the same: {name}]\n")
        });
        let resolved = look_alike.unwrap_or(asked);
        Self { judged: judge_read(&resolved, ctx), resolved, note }
    }

    pub(super) fn verdict(&self) -> Verdict {
        let mut concerns = Concerns::default();
        concerns.note("read", self.judged.clone());
        concerns.verdict()
    }
}

/// Judges the reading of the absolute `path`. A server's client may read its own files in the data folder.
fn judge_read(path: &Path, ctx: &Context) -> Judged {
    let judged = Workspace::of(ctx).judge_read(path);
    let is_own = |data_dir: &Path| {
        let folders = scope::own_folders(data_dir, ctx.scope());
        folders.iter().any(|folder| judged.real.starts_with(real_path(folder)))
    };
    if judged.concern != Some(Concern::Withheld) || !ctx.data_dir().is_some_and(is_own) {
        return judged;
    }
    let by_name = crate::tools::workspace::judge_read(path);
    // If a link has moved between the two judgements, the refusal stands.
    if by_name.real == judged.real { by_name } else { judged }
}

/// Like [`judge_read`], for a file of a skill. Skills are offered to a server's clients wherever they lie.
#[cfg(feature = "skills")]
pub(in crate::tools) fn judge_skill_read(path: &Path, ctx: &Context) -> Judged {
    let Judged { real, concern } = judge_read(path, ctx);
    Judged { real, concern: concern.filter(|concern| *concern != Concern::NotServed) }
}

/// A path that a call changes.
pub(super) struct EditTarget {
    /// The path as the model wrote it, or from the root if the current folder has moved. It is quoted for
    /// display.
    pub(super) shown: String,
    pub(super) real: PathBuf,
    /// Equal to `real`, unless the path ends in a link that was followed. Then this is the link.
    pub(super) entry: PathBuf,
    /// Whether reading the file needs approval.
    pub(super) is_confidential: bool,
    /// A note for the result about a name that looks the same.
    pub(super) note: Option<String>,
}

/// How a call uses a path.
#[derive(Clone, Copy)]
pub(super) struct PathUse {
    /// The call changes what a link at the end of the path leads to, rather than the link.
    pub(super) follows: bool,
    /// The call shows the file's contents, or gives them another name.
    pub(super) reveals: bool,
}

/// Judges the paths that one call changes.
pub(super) struct Judge<'a> {
    ctx: &'a Context,
    workspace: Workspace,
    pub(super) concerns: Concerns,
}

impl<'a> Judge<'a> {
    pub(super) fn new(ctx: &'a Context) -> Self {
        Self { ctx, workspace: Workspace::of(ctx), concerns: Concerns::default() }
    }

    pub(super) fn target(&mut self, given: &str, usage: PathUse) -> EditTarget {
        let mut path = self.ctx.resolve(given);
        // Text that is quoted from a file shows which file is meant. A whole new text does not.
        let note = lookalike::find(&path).map(|look_alike| {
            let name = spelt_out(from_root(&look_alike, self.ctx));
            if usage.reveals {
                path = look_alike;
                format!("nothing has that exact name, so this used the only one that looks the same, {name}.")
            } else {
                format!("another file has a name that looks the same, {name}.")
            }
        });
        let as_entry = self.workspace.judge_entry(&path);
        let as_read = self.workspace.judge_read(&path);
        let entry = as_entry.real.clone();
        let judged = if usage.follows { self.workspace.judge_write(&path) } else { as_entry };
        let real = self.concerns.note("change", judged);
        // The real name is judged too, since a link may have been moved between the two judgements.
        let by_real_name = self.workspace.judge_read(&real);
        let is_confidential = as_read.concern.is_some() || by_real_name.concern.is_some();
        if usage.reveals {
            self.concerns.note("read", if as_read.concern.is_some() { as_read } else { by_real_name });
        }
        let is_moved = self.ctx.current_dir() != self.ctx.root();
        let shown = quote(if is_moved { from_root(&entry, self.ctx) } else { Path::new(given) });
        EditTarget { shown, real, entry, is_confidential, note }
    }
}

/// The objections to the paths of one call.
#[derive(Default)]
pub(in crate::tools) struct Concerns {
    /// Each use that needs approval, worded once for the reason and once for a grant's rule.
    questions: Vec<(String, String)>,
    /// The reason against the first use that no approval allows.
    refusal: Option<String>,
}

impl Concerns {
    pub(in crate::tools) fn note(&mut self, verb: &str, Judged { real, concern }: Judged) -> PathBuf {
        let Some(concern) = concern else { return real };
        let reason = format!("{} {concern}", quote(&real));
        if concern.is_refusal() {
            self.refusal.get_or_insert(reason);
            return real;
        }
        let question = (reason, format!("{verb} {}", quote(&real)));
        if !self.questions.contains(&question) {
            self.questions.push(question);
        }
        real
    }

    pub(in crate::tools) fn verdict(self) -> Verdict {
        if let Some(reason) = self.refusal {
            return Verdict::deny(reason);
        }
        if self.questions.is_empty() {
            return Verdict::allow();
        }
        let (reasons, rules): (Vec<_>, Vec<_>) = self.questions.into_iter().unzip();
        Verdict::ask(reasons.join("; ")).with_rule(format!("calls that {}", rules.join(" and ")))
    }
}
