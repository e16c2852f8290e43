//! Compares the rules that are no one tool's with their records.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

use serde_json::{Value, json};

use super::Comparison;
use super::change::{Finding, Subject, differences, was_and_is};
use crate::Impact::{self, Drift, Widening};
use crate::engine::ext::inspect::{Names, Origin};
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

        let sandboxes = [old, new].map(|rules| rules.workspace.sandbox);
        self.value(
            widens(sandboxes[1] > sandboxes[0]),
            ["workspace", "sandbox"],
            sandboxes.map(|one| json!(one)),
        );
        let networks = [old, new].map(|rules| json!(rules.workspace.network));
        self.value(widens(new.workspace.network), ["workspace", "network"], networks);

        for key in old.defaults.keys().chain(new.defaults.keys()).collect::<BTreeSet<_>>() {
            let shows_more = key == "max_batch_output" && new.batch_output() > old.batch_output();
            let impact = if shows_more { Widening } else { Drift };
            self.value(impact, ["defaults", key], [old, new].map(|rules| json!(rules.defaults.get(key))));
        }
        // Some tools hand what they are given to the model, so another address gets it by the same call.
        let models = [old, new].map(|rules| Value::Object(rules.model.clone()));
        for (path, values) in differences(models.each_ref()) {
            self.value(Widening, ["model", &path.join(".")], values.map(Value::clone));
        }
    }

    fn value(&mut self, impact: Impact, keys: [&str; 2], values: [Value; 2]) {
        if values[0] != values[1] {
            let message = format!("`{}` {}", excerpt(&keys.join(".")), was_and_is(&values));
            self.rule(keys, impact, values, message);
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
            let message = format!("`{}` has {verb} {}", keys.join("."), list(&items));
            let values = [old, new].map(|side| {
                items.iter().filter(|item| side.contains(**item)).map(|item| json!(item)).collect()
            });
            self.rule(keys, widens(is_looser), values, message);
        }
    }

    fn rule(&mut self, keys: [&str; 2], impact: Impact, values: [Value; 2], message: String) {
        if let Some(origin) = self.origin_of_rule(keys) {
            let finding = Finding { impact, origin, part: "", values, message };
            self.report(Subject::Key(&keys.join(".")), Vec::new(), finding);
        }
    }

    /// Finds where a key of a top-level section is written, or else recorded. There is no place if the section has a
    /// mistake, since what could not be read is no change that anyone made.
    pub(super) fn origin_of_rule(&self, [section, key]: [&str; 2]) -> Option<Origin> {
        let written = self.rack.tools_yaml().find(&format!("/{section}/{}", step(key)));
        let origin = written.unwrap_or_else(|| self.saved.at(&["rules", section, key]));
        (!self.is_section_broken(section)).then_some(origin)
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
