//! What a lock records of the rules that are no one tool's: for commands, the workspace, the network, secrets,
//! the sources' sections and hooks, and the limits of a session.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::lock::{Names, into_map};
use super::policy::is_default;
use crate::engine::config::duration;
use crate::engine::config::keys::{self, Sandbox, ToolsFile};
use crate::engine::ext::source::Section;
use crate::engine::tool::units::Time;

#[derive(Serialize, Deserialize)]
pub(crate) struct Rules {
    pub(crate) commands: Commands,
    pub(crate) workspace: Workspace,
    pub(crate) network: Network,
    /// This is left out while it is empty. A release that does not know this key refuses `secrets:` in the configuration
    /// too, so it cannot write the file again without it, and the version of the format stays.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) secrets: Secrets,
    /// The record of each entry, by its section and its name. [`Lock::reread`](super::Lock::reread) refuses an
    /// unknown section.
    #[serde(flatten)]
    pub(crate) sections: IndexMap<String, BTreeMap<String, Map<String, Value>>>,
    pub(crate) hooks: BTreeMap<String, Hook>,
    /// The keys of `defaults` that are about a session, if they are set.
    pub(crate) defaults: BTreeMap<String, usize>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hook {
    pub(crate) before: Option<Vec<String>>,
    pub(crate) after: Option<Vec<String>>,
    pub(crate) tools: Option<Names>,
    pub(crate) guard: bool,
    pub(crate) timeout: Option<Time>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Commands {
    pub(crate) allow: Names,
    pub(crate) ask: Names,
    pub(crate) deny: Names,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Workspace {
    pub(crate) writable: Names,
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub(crate) readable: Names,
    pub(crate) sandbox: Sandbox,
    pub(crate) network: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Network {
    pub(crate) allow_hosts: Names,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Secrets {
    pub(crate) add: Names,
    pub(crate) ignore: Names,
}

impl Rules {
    /// Each part names every key of its YAML, so that a new one cannot be forgotten here.
    pub(super) fn of(file: &ToolsFile) -> Self {
        let names = |list: &[String]| list.iter().cloned().collect::<Names>();
        let commands = file.commands.as_ref().map(|keys::Commands { allow, ask, deny }| Commands {
            allow: names(allow),
            ask: names(ask),
            deny: names(deny),
        });
        let unset = keys::Workspace::default();
        let keys::Workspace { writable, readable, sandbox, network: is_online } =
            file.workspace.as_ref().unwrap_or(&unset);
        let network = file
            .network
            .as_ref()
            .map(|keys::Network { allow_hosts }| Network { allow_hosts: names(allow_hosts) });
        let keys::Secrets { add, ignore } = &file.secrets;
        let sections = Section::all().filter_map(|section| {
            let entries = file.sections.iter().filter(|entry| entry.section.key == section.key);
            let records: BTreeMap<_, _> =
                entries.map(|entry| (entry.name.clone(), into_map(entry.source.record()))).collect();
            (section.is_always_locked || !records.is_empty()).then(|| (section.key.to_owned(), records))
        });
        let hooks =
            file.hooks.iter().map(|(name, keys::HookEntry { before, after, tools, timeout, guard })| {
                let hook = Hook {
                    before: before.clone(),
                    after: after.clone(),
                    tools: tools.as_deref().map(names),
                    guard: guard.unwrap_or(true),
                    timeout: timeout.as_deref().and_then(duration).map(Time),
                };
                (name.clone(), hook)
            });
        let keys::Defaults { policy: _, max_parallel, max_batch_output, token_budget } = &file.defaults;
        let limits = [
            ("max_parallel", max_parallel),
            ("max_batch_output", max_batch_output),
            ("token_budget", token_budget),
        ];
        Self {
            hooks: hooks.collect(),
            defaults: limits
                .into_iter()
                .filter_map(|(key, limit)| Some((key.to_owned(), (*limit)?)))
                .collect(),
            commands: commands.unwrap_or_default(),
            workspace: Workspace {
                writable: writable.as_deref().map_or_else(|| Names::from([".".into()]), names),
                readable: readable.as_deref().map(names).unwrap_or_default(),
                sandbox: sandbox.unwrap_or(Sandbox::Workspace),
                network: is_online.unwrap_or(true),
            },
            network: network.unwrap_or_default(),
            secrets: Secrets { add: names(add), ignore: names(ignore) },
            sections: sections.collect(),
        }
    }
}

impl Hook {
    /// Whether the hook runs what `old` did, on the same tools, and is no readier to let a call pass.
    pub(crate) fn guards_as(&self, old: &Self) -> bool {
        let Self { before, after, tools, guard, timeout: _ } = self;
        (before, after, tools) == (&old.before, &old.after, &old.tools) && *guard >= old.guard
    }
}
