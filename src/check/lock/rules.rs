//! Compares the rules that are no one tool's with their records.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

use super::Comparison;
use super::Impact::{self, Drift, Widening};
use crate::engine::ext::inspect::Names;
use crate::engine::ext::source::widens;
use crate::sys::json::pointer::step;
use crate::sys::text::show::{excerpt, list};

/// How an item of a list has changed.
#[derive(Clone, Copy)]
enum Item<'a> {
    Added(&'a str),
    Dropped(&'a str),
}

impl Comparison<'_> {
    pub(super) fn rules(&mut self) {
        let old = &self.old.rules;
        let new = &self.new.rules;
        let is_added = |item: Item<'_>| matches!(item, Item::Added(_));
        self.list(["commands", "allow"], &old.commands.allow, &new.commands.allow, is_added);
        self.list(["commands", "deny"], &old.commands.deny, &new.commands.deny, |item| !is_added(item));
        let is_freed =
            |item: Item<'_>| matches!(item, Item::Dropped(rule) if !new.commands.deny.contains(rule));
        self.list(["commands", "ask"], &old.commands.ask, &new.commands.ask, is_freed);
        self.list(["network", "allow_hosts"], &old.network.allow_hosts, &new.network.allow_hosts, is_added);
        self.list(["secrets", "add"], &old.secrets.add, &new.secrets.add, |item| !is_added(item));
        self.list(["secrets", "ignore"], &old.secrets.ignore, &new.secrets.ignore, is_added);
        self.list(["workspace", "readable"], &old.workspace.readable, &new.workspace.readable, is_added);
        self.list(["workspace", "writable"], &old.workspace.writable, &new.workspace.writable, |item| {
            matches!(item, Item::Added(folder) if !old.workspace.writable.iter().any(|outer| is_within(folder, outer)))
        });

        let [before, now] = [old, new].map(|rules| rules.workspace.sandbox);
        if before != now {
            let [was, is] =
                [before, now].map(|sandbox| serde_json::json!(sandbox).to_string().replace('"', ""));
            let message = format!("`workspace.sandbox` was {was}, and is now {is}");
            self.rule(widens(now > before), ["workspace", "sandbox"], message);
        }

        let [before, now] = [old, new].map(|rules| rules.workspace.network);
        if before != now {
            let message = format!("`workspace.network` was {before}, and is now {now}");
            self.rule(widens(now), ["workspace", "network"], message);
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

    pub(super) fn rule(&mut self, impact: Impact, [section, key]: [&str; 2], message: String) {
        if !self.is_section_broken(section) {
            let written = self.rack.tools_yaml().find(&format!("/{section}/{}", step(key)));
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
