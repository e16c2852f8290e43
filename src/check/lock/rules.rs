//! The rules that are no one tool's: for commands, the workspace, the network, secrets, servers and
//! hooks, and the limits of a session.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};

use super::Comparison;
use super::Impact::{self, Breaking, Drift, Widening};
use super::model::Names;
use super::policy::is_default;
use super::server::Server;
use crate::engine::config::keys::{self, Sandbox, ToolsFile};
use crate::engine::config::policy::widens;
use crate::engine::config::{duration, step};
use crate::engine::tool::units::Time;
use crate::sys::text::show::{excerpt, list};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rules {
    commands: Commands,
    workspace: Workspace,
    network: Network,
    /// Left out while it is empty. A release that does not know this key refuses `secrets:` in the configuration
    /// too, so it cannot write the file again without it, and the version of the format stays.
    #[serde(default, skip_serializing_if = "is_default")]
    secrets: Secrets,
    mcp_servers: BTreeMap<String, Server>,
    hooks: BTreeMap<String, Hook>,
    /// Those keys of `defaults` that are about a session, if they are set.
    defaults: BTreeMap<String, usize>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Hook {
    before: Option<Vec<String>>,
    after: Option<Vec<String>>,
    tools: Option<Names>,
    guard: bool,
    timeout: Option<Time>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Commands {
    allow: Names,
    ask: Names,
    deny: Names,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Workspace {
    writable: Names,
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    readable: Names,
    sandbox: Sandbox,
    network: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Network {
    allow_hosts: Names,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Secrets {
    add: Names,
    ignore: Names,
}

impl Rules {
    pub(super) fn mounts(&self, server: &str) -> bool {
        self.mcp_servers.contains_key(server)
    }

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
        let servers = file.mcp_servers.iter().map(|(name, server)| (name.clone(), Server::of(server)));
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
            mcp_servers: servers.collect(),
        }
    }
}

impl Hook {
    /// Whether it runs what `old` did, on the same tools, and is no readier to let a call pass.
    fn guards_as(&self, old: &Self) -> bool {
        let Self { before, after, tools, guard, timeout: _ } = self;
        (before, after, tools) == (&old.before, &old.after, &old.tools) && *guard >= old.guard
    }
}

/// How an item of a list has changed.
#[derive(Clone, Copy)]
enum Item<'a> {
    Added(&'a str),
    Dropped(&'a str),
}

impl Comparison<'_> {
    pub(super) fn rules(&mut self) {
        let (old, new) = (&self.old.rules, &self.new.rules);
        let is_added = |item: Item<'_>| matches!(item, Item::Added(_));
        self.list(["commands", "allow"], &old.commands.allow, &new.commands.allow, is_added);
        self.list(["commands", "deny"], &old.commands.deny, &new.commands.deny, |item| !is_added(item));
        self.list(
            ["commands", "ask"],
            &old.commands.ask,
            &new.commands.ask,
            |item| matches!(item, Item::Dropped(rule) if !new.commands.deny.contains(rule)),
        );
        self.list(["network", "allow_hosts"], &old.network.allow_hosts, &new.network.allow_hosts, is_added);
        self.list(["secrets", "add"], &old.secrets.add, &new.secrets.add, |item| !is_added(item));
        self.list(["secrets", "ignore"], &old.secrets.ignore, &new.secrets.ignore, is_added);
        self.list(["workspace", "readable"], &old.workspace.readable, &new.workspace.readable, is_added);
        self.list(["workspace", "writable"], &old.workspace.writable, &new.workspace.writable, |item| {
            matches!(item, Item::Added(folder) if !old.workspace.writable.iter().any(|outer| is_within(folder, outer)))
        });

        let (before, now) = (old.workspace.sandbox, new.workspace.sandbox);
        if before != now {
            let [was, is] =
                [before, now].map(|sandbox| serde_json::json!(sandbox).to_string().replace('"', ""));
            let message = format!("`workspace.sandbox` was {was}, and is now {is}");
            self.rule(widens(now > before), ["workspace", "sandbox"], message);
        }

        let (before, now) = (old.workspace.network, new.workspace.network);
        if before != now {
            self.rule(
                widens(now),
                ["workspace", "network"],
                format!("`workspace.network` was {before}, and is now {now}"),
            );
        }

        for (name, server) in &new.mcp_servers {
            let changes = old.mcp_servers.get(name).map(|before| server.changes(before));
            let subject = format!("the server `{}`", excerpt(name));
            if changes.is_none() {
                self.rule(Widening, ["mcp_servers", name], format!("{subject} is new"));
            }
            for (key, impact) in changes.into_iter().flatten() {
                self.rule(impact, ["mcp_servers", name], format!("`{key}` of {subject} has changed"));
            }
        }
        for name in old.mcp_servers.keys().filter(|name| !new.mcp_servers.contains_key(*name)) {
            self.rule(
                Breaking,
                ["mcp_servers", name],
                format!("the server `{}` has been removed", excerpt(name)),
            );
        }

        // A hook runs a program and can rewrite a call, so to add one widens as much as to drop one.
        for name in old.hooks.keys().chain(new.hooks.keys()).collect::<BTreeSet<_>>() {
            let (impact, how) = match (old.hooks.get(name), new.hooks.get(name)) {
                (before, now) if before == now => continue,
                (Some(before), Some(now)) => (widens(!now.guards_as(before)), "has changed"),
                (None, _) => (Widening, "is new"),
                (_, None) => (Widening, "has been removed"),
            };
            self.rule(impact, ["hooks", name], format!("the hook `{}` {how}", excerpt(name)));
        }
        let limits: BTreeSet<_> = old.defaults.keys().chain(new.defaults.keys()).collect();
        for key in limits.into_iter().filter(|key| old.defaults.get(*key) != new.defaults.get(*key)) {
            self.rule(Drift, ["defaults", key], format!("`defaults.{}` has changed", excerpt(key)));
        }
    }

    fn list(&mut self, keys: [&str; 2], old: &Names, new: &Names, is_looser: impl Fn(Item<'_>) -> bool) {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for text in old.symmetric_difference(new) {
            let (verb, item) = if new.contains(text) {
                ("gained", Item::Added(text))
            } else {
                ("lost", Item::Dropped(text))
            };
            groups.entry((verb, is_looser(item))).or_default().push(text);
        }
        for ((verb, is_looser), items) in groups {
            self.rule(widens(is_looser), keys, format!("`{}` has {verb} {}", keys.join("."), list(items)));
        }
    }

    fn rule(&mut self, impact: Impact, [section, key]: [&str; 2], message: String) {
        if !self.is_section_broken(section) {
            let written = self.catalog.config.tools_yaml.find(&format!("/{section}/{}", step(key)));
            self.report(impact, written.unwrap_or_else(|| self.saved.at(&["rules", section, key])), message);
        }
    }
}

/// Whether `folder` is `outer` or below it, as far as their spelling can tell.
fn is_within(folder: &str, outer: &str) -> bool {
    fn steps(path: &str) -> impl Iterator<Item = Component<'_>> {
        Path::new(path).components().filter(|step| *step != Component::CurDir)
    }
    let is_plain =
        |step| matches!(step, Component::Normal(name) if !name.to_string_lossy().contains(['~', '$']));
    let mut rest = steps(folder);
    steps(outer).all(|step| rest.next() == Some(step)) && rest.all(is_plain)
}
