//! Decides which paths of a call need approval.
//!
//! A tool's `assess` and its handler both go through this. The handler confirms that it reaches the same
//! verdict, and then uses only the real paths that this second judgement was about.

use std::path::{Path, PathBuf};

use super::words::quote;
use crate::sys::workspace::{Judged, Workspace, judge_read};
use crate::{Context, Verdict};

/// Where reading `path` leads, and whether that needs approval.
pub(super) fn reading(path: &str, ctx: &Context) -> (PathBuf, Verdict) {
    let mut concerns = Concerns::default();
    (concerns.note("read", judge_read(&ctx.resolve(path))), concerns.verdict())
}

/// A path that a call changes.
pub(super) struct Place {
    /// As the model wrote it, quoted for display.
    pub(super) shown: String,
    pub(super) real: PathBuf,
    /// The same, unless the path ends in a link that was followed: then that link.
    pub(super) entry: PathBuf,
    /// Reading it needs approval.
    pub(super) is_confidential: bool,
}

/// How a call uses a path.
#[derive(Clone, Copy)]
pub(super) struct Usage {
    /// It changes what a link at the end of the path leads to, rather than the link.
    pub(super) follows: bool,
    /// It shows the contents, or gives them another name.
    pub(super) reveals: bool,
}

/// Judges the paths that one call changes.
pub(super) struct Judge<'a> {
    ctx: &'a Context,
    workspace: Workspace,
    concerns: Concerns,
}

impl<'a> Judge<'a> {
    pub(super) fn new(ctx: &'a Context) -> Self {
        Self { ctx, workspace: Workspace::of(ctx), concerns: Concerns::default() }
    }

    pub(super) fn place(&mut self, given: &str, usage: Usage) -> Place {
        let path = self.ctx.resolve(given);
        let (as_entry, as_read) = (self.workspace.judge_entry(&path), judge_read(&path));
        let (entry, is_confidential) = (as_entry.real.clone(), as_read.concern.is_some());
        let judged = if usage.follows { self.workspace.judge_write(&path) } else { as_entry };
        let real = self.concerns.note("change", judged);
        // By its real name too, since a link may have been moved between the two judgements.
        let by_real_name = judge_read(&real);
        let is_confidential = is_confidential || by_real_name.concern.is_some();
        if usage.reveals {
            self.concerns.note("read", if as_read.concern.is_some() { as_read } else { by_real_name });
        }
        Place { shown: quote(Path::new(given)), real, entry, is_confidential }
    }

    pub(super) fn verdict(self) -> Verdict {
        self.concerns.verdict()
    }
}

/// Each thing that needs approval: in words for the reason, and for the rule.
#[derive(Default)]
pub(in crate::tools) struct Concerns(Vec<(String, String)>);

impl Concerns {
    pub(in crate::tools) fn note(&mut self, verb: &str, Judged { real, concern }: Judged) -> PathBuf {
        let words = concern
            .map(|concern| (format!("{} {concern}", quote(&real)), format!("{verb} {}", quote(&real))));
        self.0.extend(words.filter(|words| !self.0.contains(words)));
        real
    }

    pub(in crate::tools) fn verdict(self) -> Verdict {
        if self.0.is_empty() {
            return Verdict::allow();
        }
        let (reasons, rules): (Vec<_>, Vec<_>) = self.0.into_iter().unzip();
        Verdict::ask(reasons.join("; ")).with_rule(format!("calls that {}", rules.join(" and ")))
    }
}
