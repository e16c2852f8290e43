//! The variables that a session's commands have exported, kept from one command to the next.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Mutex;

use super::{Confinement, declarations};
use crate::Context;
use crate::engine::ext::variables::is_name;
use crate::sys::process::Wiring;
use crate::sys::sync::lock;
use crate::sys::text::show::list;

/// A program's whole environment.
pub(in crate::tools) type Variables = BTreeMap<OsString, OsString>;

/// Nobody is there to turn a page, close an editor or type a password, and output that is held
/// back would be lost to a timeout.
const UNATTENDED: [(&str, &str); 5] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("PYTHONUNBUFFERED", "1"),
];

/// What bash sets anew each time, and what would make the next shell run more than its command.
const NOT_KEPT: [&str; 6] = ["_", "PWD", "SHLVL", "BASH_ENV", "SHELLOPTS", "BASHOPTS"];

/// Linux starts no program with a longer variable, so keeping one would break every later command.
const MAX_VARIABLE: usize = 100_000;

/// The limit on all variables together, for the same reason.
const MAX_TOTAL: usize = 500_000;

/// The differences from the session's variables, so that a reload still reaches the other variables. `None`
/// is a variable that was unset.
type Changes = BTreeMap<OsString, Option<OsString>>;

#[derive(Default)]
pub(in crate::tools) struct Exports {
    /// What every command has exported.
    all: Mutex<Changes>,
    /// What the commands outside the sandbox have exported. They see no other exports, since a variable such
    /// as `PATH` or `LD_PRELOAD` would let an unapproved command choose what an approved one runs.
    approved: Mutex<Changes>,
}

impl Exports {
    /// The environment of a program that starts in `folder`.
    pub(in crate::tools) fn variables(
        &self,
        folder: &Path,
        wiring: Wiring,
        confinement: &Confinement,
        ctx: &Context,
    ) -> Variables {
        let terminal = if wiring == Wiring::Terminal { "xterm" } else { "dumb" };
        let ours = [("TERM".into(), terminal.into()), ("PWD".into(), folder.into())];
        let exported = if confinement.is_outside { &self.approved } else { &self.all };
        layered([&ours[..], &confinement.plan.variables].concat(), &lock(exported), ctx)
    }

    /// Returns the variables of the next confined command, without those that depend on its terminal, folder
    /// or sandbox.
    pub(in crate::tools) fn seen_by_commands(&self, ctx: &Context) -> Variables {
        layered(Vec::new(), &lock(&self.all), ctx)
    }

    /// Says what a command outside the sandbox lacks of the exported variables.
    pub(super) fn note(&self, confinement: &Confinement) -> Option<String> {
        if !confinement.is_outside {
            return None;
        }
        let all = lock(&self.all);
        let approved = lock(&self.approved);
        let lacking =
            all.iter().filter(|(name, value)| *name != "OLDPWD" && approved.get(*name) != Some(value));
        let names: Vec<_> = lacking.map(|(name, _)| name.to_string_lossy()).collect();
        (!names.is_empty()).then(|| {
            format!("what was exported inside the sandbox does not count outside it: {}", list(names))
        })
    }

    /// Records the `export -p` listing of a shell that began with `before`. Returns the names of the
    /// variables that are too large to keep.
    pub(in crate::tools) fn update(
        &self,
        before: &Variables,
        listing: &[u8],
        confinement: &Confinement,
    ) -> Vec<String> {
        let after: Variables = declarations::exported(listing).collect();
        if confinement.is_outside {
            record(&mut lock(&self.approved), before, &after);
        }
        record(&mut lock(&self.all), before, &after)
    }
}

/// Returns the session's variables, overridden by `ours`, and those overridden by what is `exported`.
fn layered(ours: Vec<(OsString, OsString)>, exported: &Changes, ctx: &Context) -> Variables {
    let of_session = ctx.program_env().into_iter();
    let unattended = UNATTENDED.map(|(name, value)| (OsStr::new(name), OsStr::new(value)));
    let owned = of_session.chain(unattended).map(|(name, value)| (name.into(), value.into()));
    let mut variables: Variables = owned.chain(ours).collect();
    for (name, value) in exported {
        match value {
            Some(value) => variables.insert(name.clone(), value.clone()),
            None => variables.remove(name),
        };
    }
    variables
}

fn record(kept: &mut Changes, before: &Variables, after: &Variables) -> Vec<String> {
    let is_kept = |name: &&OsString| {
        let name = name.to_str().unwrap_or_default();
        is_name(name) && !NOT_KEPT.contains(&name) && !name.starts_with("__toolrack_run")
    };
    let unset = before.keys().filter(|name| !after.contains_key(*name)).filter(is_kept);
    kept.extend(unset.map(|name| (name.clone(), None)));

    let size = |name: &OsString, value: &OsString| name.len() + value.len();
    let mut total: usize = kept.iter().filter_map(|(name, value)| Some(size(name, value.as_ref()?))).sum();
    let mut too_large = Vec::new();
    let changed = after.iter().filter(|(name, value)| before.get(*name) != Some(value));
    for (name, value) in changed.filter(|(name, _)| is_kept(name)) {
        if size(name, value) > MAX_VARIABLE.min(MAX_TOTAL.saturating_sub(total)) {
            too_large.push(name.to_string_lossy().into_owned());
        } else {
            total += size(name, value);
            kept.insert(name.clone(), Some(value.clone()));
        }
    }
    too_large
}
