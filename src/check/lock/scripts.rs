//! Records and compares the scripts that hooks, tools and servers run, by their digests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Comparison;
use super::change::{Finding, Subject};
use crate::Impact::{Drift, Widening};
use crate::engine::ext::inspect::Inspection;
use crate::sys::program::script::digest;
use crate::sys::text::show::{excerpt, list};

/// The folders that a package manager or a compiler fills, differently on each machine.
const INSTALLED: [&str; 4] = [".venv", "node_modules", "target", "venv"];

/// The project's scripts, by their names in the lock.
pub(super) type Scripts = BTreeMap<String, Script>;

pub(super) struct Script {
    pub(super) path: PathBuf,
    /// There is none if the file is absent, or is no text.
    pub(super) digest: Option<String>,
    /// The pointers to the entries that run it.
    users: Vec<String>,
}

/// Finds every script of the project that the configuration names, and reads each once.
pub(super) fn find(rack: &Inspection<'_>) -> Scripts {
    let here = std::env::current_dir().unwrap_or_default();
    let mut scripts = Scripts::new();
    for (pointer, programs) in rack.programs() {
        for path in programs.iter() {
            let Some(name) = name_in_lock(path, rack, &here) else { continue };
            let script = scripts.entry(name).or_insert_with(|| Script {
                path: here.join(path),
                digest: digest(path),
                users: Vec::new(),
            });
            script.users.push(pointer.clone());
        }
    }
    scripts
}

/// Names a file in a way that is the same on any machine. A file that is no part of the project has no name.
fn name_in_lock(path: &Path, rack: &Inspection<'_>, here: &Path) -> Option<String> {
    let folders: Vec<_> = rack.folders().collect();
    let configured = folders.iter().rev().zip(0..).find_map(|(folder, below)| {
        // The last folder is the lock's own. Each `^` is one layer further down.
        Some((format!("${{config.dir}}{}/", "^".repeat(below)), path.strip_prefix(folder).ok()?))
    });
    let (start, rest) =
        configured.unwrap_or_else(|| (String::new(), path.strip_prefix(here).unwrap_or(path)));
    let is_installed =
        rest.components().any(|step| INSTALLED.iter().any(|folder| step.as_os_str() == *folder));
    let rest = rest.to_string_lossy();
    // A shell may source a file of variables, which holds secrets and differs from one machine to the next.
    let holds_variables =
        rest.split('/').next_back().is_some_and(|name| name.starts_with(".env") || name.ends_with(".env"));
    (!rest.starts_with('/') && !is_installed && !holds_variables).then(|| format!("{start}{rest}"))
}

impl Comparison<'_> {
    pub(super) fn scripts(&mut self, scripts: &Scripts) {
        let [old, new] = [self.old, self.new].map(|lock| &lock.scripts);
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let users = scripts.get(name).map(|script| &script.users[..]).unwrap_or_default();
            let (impact, how) = match [old, new].map(|digests| digests.get(name)) {
                [before, now] if before == now => continue,
                _ if self.old.version == 1 => {
                    (Drift, "is not recorded, since the lock file is of version 1".to_owned())
                }
                _ if users.is_empty() && ["hooks", "tools"].iter().any(|key| self.is_section_broken(key)) => {
                    continue;
                }
                _ if users.is_empty() => (Drift, "is no longer run".to_owned()),
                [Some(before), Some(now)] => {
                    (Widening, format!("has changed: its SHA-256 was {before:.8}…, and is now {now:.8}…"))
                }
                [None, _] => (Widening, "is new".to_owned()),
                [_, None] => {
                    (Widening, "is not found from the current folder, or is no longer text".to_owned())
                }
            };
            let entries: Vec<_> = users.iter().filter_map(|pointer| pointer[1..].split_once('/')).collect();
            let names: BTreeSet<_> = entries.iter().filter_map(|(_, rest)| rest.split('/').next()).collect();
            let are_tools = entries.iter().all(|(section, _)| *section == "tools");
            let toolsets: BTreeSet<_> =
                names.iter().filter(|_| are_tools).flat_map(|tool| self.holders_with_views(tool)).collect();
            let whose = if names.is_empty() { String::new() } else { format!(" of {}", list(&names)) };
            let finding = Finding {
                impact,
                origin: users.first().map_or_else(
                    || self.saved.at(&["scripts", name]),
                    |pointer| self.rack.tools_yaml().key(pointer),
                ),
                part: "",
                values: [old, new]
                    .map(|digests| digests.get(name).map_or(Value::Null, |digest| json!(digest))),
                message: format!("the script `{}`{whose} {how}", excerpt(name)),
            };
            self.report(
                Subject::Named("script", name),
                toolsets.into_iter().map(str::to_owned).collect(),
                finding,
            );
        }
    }
}
