//! Records the rules that are no one tool's.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::engine::catalog::Catalog;
use crate::engine::config::duration;
use crate::engine::config::keys::{self, HookEntry, Sandbox};
use crate::engine::config::variables::{all_as_written, as_written};
use crate::engine::executor;
use crate::engine::ext::inspect::lock::{Commands, Hook, Names, Network, Rules, Secrets, Workspace};
use crate::engine::ext::source::{Section, Time, compact};

/// Each part names every key of its YAML, so that a new one cannot be forgotten here.
pub(super) fn record(catalog: &Catalog) -> Rules {
    let file = &catalog.config.tools;
    let keys::Commands { allow, ask, deny } = file.commands.clone().unwrap_or_default();
    let keys::Workspace { writable, readable, sandbox, network } = file.workspace.clone().unwrap_or_default();
    let keys::Network { allow_hosts } = file.network.clone().unwrap_or_default();
    let keys::Secrets { add, ignore } = &file.secrets;
    let keys::Defaults { policy: _, max_parallel, max_batch_output, token_budget } = file.defaults;
    let labels = ["max_parallel", "max_batch_output", "token_budget"];
    let limits = labels.into_iter().zip([max_parallel, max_batch_output, token_budget]);
    let sections = Section::all().filter_map(|section| {
        let entries = file.sections.iter().filter(|entry| entry.section.key == section.key);
        let records =
            entries.map(|entry| (entry.name.clone(), compact(all_as_written(entry.source.record()))));
        let records: BTreeMap<_, _> = records.collect();
        (!records.is_empty()).then(|| (section.key.to_owned(), records))
    });
    let mut model = compact(all_as_written(json!(file.model)));
    model.retain(|key, _| ["api_key", "base_url", "headers", "provider"].contains(&key.as_str()));
    model.values_mut().for_each(serde_json::Value::sort_all_objects);
    Rules {
        model,
        commands: Commands { allow: names(&allow), ask: names(&ask), deny: names(&deny) },
        workspace: Workspace {
            writable: names(&writable.unwrap_or_else(|| vec![".".into()])),
            readable: names(&readable.unwrap_or_default()),
            sandbox: sandbox.unwrap_or(Sandbox::Workspace),
            network: network.unwrap_or(true),
        },
        network: Network { allow_hosts: names(&allow_hosts) },
        secrets: Secrets { add: names(add), ignore: names(ignore) },
        sections: sections.collect(),
        hooks: hooks(catalog),
        defaults: limits.filter_map(|(key, limit)| Some((key.to_owned(), limit?))).collect(),
    }
}

/// The order of two hooks is recorded only if it matters, so that to move any other changes nothing.
fn hooks(catalog: &Catalog) -> BTreeMap<String, Hook> {
    let mut earlier = Vec::<(&String, &HookEntry, BTreeSet<&str>)>::new();
    let mut records = BTreeMap::new();
    for ((name, entry), runnable) in
        catalog.config.tools.hooks.iter().zip(executor::Hook::declared(&catalog.config))
    {
        let seen: BTreeSet<_> =
            catalog.tools().filter(|tool| runnable.sees(tool)).map(|tool| tool.name()).collect();
        let shares_step = |other: &HookEntry| {
            entry.before.is_some() && other.before.is_some() || entry.after.is_some() && other.after.is_some()
        };
        let follows =
            earlier.iter().filter(|(_, other, tools)| shares_step(other) && !tools.is_disjoint(&seen));
        records.insert(name.clone(), hook(entry, follows.map(|(name, ..)| (*name).clone()).collect()));
        earlier.push((name, entry, seen));
    }
    records
}

fn hook(HookEntry { before, after, tools, timeout, guard }: &HookEntry, follows: Names) -> Hook {
    let written = |argv: &Vec<String>| argv.iter().map(|word| as_written(word)).collect();
    Hook {
        before: before.as_ref().map(written),
        after: after.as_ref().map(written),
        tools: tools.as_deref().map(names),
        guard: guard.unwrap_or(true),
        timeout: timeout.as_deref().and_then(duration).map(Time),
        follows,
    }
}

fn names(list: &[String]) -> Names {
    list.iter().cloned().collect()
}
