//! Compares what the kinds of source record. The differences are found here, and each kind judges its own.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Comparison;
use super::change::{Finding, Subject, differences, shown, was_and_is};
use crate::Impact::{self, Breaking, Drift, Widening};
use crate::engine::ext::source::{Section, Source, widens};
use crate::sys::json::pointer::step;
use crate::sys::text::show::excerpt;

/// Asks `source` what a change means. A change that no source vouches for widens.
pub(super) fn impact(source: Option<&dyn Source>, key: &str, [old, new]: [&Value; 2]) -> Impact {
    source.map_or(Widening, |source| source.impact(key, old, new))
}

impl Comparison<'_> {
    /// Compares the entries of every kind's own section.
    pub(super) fn sections(&mut self) {
        for section in Section::all() {
            let [old, new] = [self.old, self.new].map(|lock| lock.rules.sections.get(section.key));
            for name in old.iter().chain(&new).flat_map(|records| records.keys()).collect::<BTreeSet<_>>() {
                self.entry(
                    section,
                    name,
                    [old, new].map(|records| json!(records.and_then(|all| all.get(name)))),
                );
            }
        }
    }

    fn entry(&mut self, section: &Section, name: &str, records: [Value; 2]) {
        let Some(origin) = self.origin_of_rule([section.key, name]) else { return };
        let subject = format!("the {} `{}`", section.noun, excerpt(name));
        let mut changes = Vec::new();
        for (path, values) in differences(records.each_ref()) {
            let (impact, message) = match path[..] {
                [] if values[0].is_null() => (Widening, format!("{subject} is new: {}", shown(values[1]))),
                [] => (Breaking, format!("{subject} has been removed")),
                ["disabled"] if values[1] == true => (Breaking, format!("{subject} is now disabled")),
                ["disabled"] => (Widening, format!("{subject} is now enabled")),
                [key, ..] => {
                    let how = was_and_is(&values.map(Value::clone));
                    let message = format!("`{}` of {subject} {how}", excerpt(&path.join(".")));
                    (impact(self.rack.source(section.key, name), key, values), message)
                }
            };
            changes.push((impact, path.join("/"), values.map(Value::clone), message));
        }

        let instructions = [self.old, self.new]
            .map(|lock| json!(lock.mounted.get(name).and_then(|listing| listing.instructions.as_ref())));
        if instructions[0] != instructions[1] && !records[1].is_null() {
            let message = format!("what {subject} tells a model {}", was_and_is(&instructions));
            changes.push((
                widens(!instructions[1].is_null()),
                "instructions".to_owned(),
                instructions,
                message,
            ));
        }

        let members = self.new.toolsets.get(name).into_iter().flat_map(|toolset| &toolset.tools);
        let toolsets: BTreeSet<_> = members.flat_map(|tool| self.holders(tool)).map(str::to_owned).collect();
        for (impact, part, values, message) in changes {
            let finding = Finding { impact, origin: origin.clone(), part: &part, values, message };
            self.report(Subject::Named(section.noun, name), toolsets.iter().cloned().collect(), finding);
        }
    }

    /// Reports each server that the lock knows, but not its tools, all of which would be withheld.
    pub(super) fn unrecorded_servers(&mut self) {
        for (section, records) in &self.old.rules.sections {
            for name in records.keys().filter(|name| !self.old.mounted.contains_key(*name)) {
                let server = self.rack.source(section, name).and_then(Source::server);
                if server.is_some_and(|server| server.policy().is_enabled) {
                    let finding = Finding {
                        impact: Drift,
                        origin: self.rack.tools_yaml().key(&format!("/{section}/{}", step(name))),
                        part: "tools",
                        values: Default::default(),
                        message: format!("the tools of the server `{name}` are not recorded"),
                    };
                    self.report(Subject::Named("server", name), Vec::new(), finding);
                }
            }
        }
    }
}
