//! The variables that a session's commands have exported, kept from one command to the next.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Mutex;

use super::declarations;
use crate::Context;
use crate::sys::process::Wiring;
use crate::tool::lock;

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

/// The same for all of them together.
const MAX_TOTAL: usize = 500_000;

/// Only the differences from the session's variables, so that a reload still reaches the rest.
/// `None` is a variable that was unset.
#[derive(Default)]
pub(in crate::tools) struct Exports(Mutex<BTreeMap<OsString, Option<OsString>>>);

impl Exports {
    /// The environment of a program that starts in `folder`.
    pub(in crate::tools) fn variables(&self, folder: &Path, wiring: Wiring, ctx: &Context) -> Variables {
        let of_session = ctx.vars().for_program(&ctx.binding().required);
        let terminal = ("TERM", if wiring == Wiring::Terminal { "xterm" } else { "dumb" });
        let ours =
            UNATTENDED.into_iter().chain([terminal]).map(|(name, value)| (name.as_ref(), value.as_ref()));
        let all = of_session.into_iter().chain(ours).chain([(OsStr::new("PWD"), folder.as_os_str())]);
        let mut variables: Variables = all.map(|(name, value)| (name.into(), value.into())).collect();
        for (name, value) in lock(&self.0).iter() {
            match value {
                Some(value) => variables.insert(name.clone(), value.clone()),
                None => variables.remove(name),
            };
        }
        variables
    }

    /// Takes up what a shell that began with `before` printed for `export -p`. Gives the names of
    /// the variables that are too large to keep.
    pub(in crate::tools) fn update(&self, before: &Variables, listing: &[u8]) -> Vec<String> {
        let after: Variables = declarations::exported(listing).collect();
        let is_kept = |name: &&OsString| {
            name.to_str().is_some_and(|name| {
                crate::config::variables::is_name(name)
                    && !NOT_KEPT.contains(&name)
                    && !name.to_ascii_lowercase().trim_start_matches('_').starts_with("toolrack_run")
            })
        };
        let (mut kept, mut too_large) = (lock(&self.0), Vec::new());
        kept.extend(
            before
                .keys()
                .filter(|name| !after.contains_key(*name))
                .filter(is_kept)
                .map(|name| (name.clone(), None)),
        );

        let size = |name: &OsString, value: &OsString| name.len() + value.len();
        let mut total: usize =
            kept.iter().filter_map(|(name, value)| Some(size(name, value.as_ref()?))).sum();
        for (name, value) in
            after.iter().filter(|(name, value)| before.get(*name) != Some(value) && is_kept(name))
        {
            if size(name, value) > MAX_VARIABLE.min(MAX_TOTAL.saturating_sub(total)) {
                too_large.push(name.to_string_lossy().into_owned());
            } else {
                total += size(name, value);
                kept.insert(name.clone(), Some(value.clone()));
            }
        }
        too_large
    }
}
