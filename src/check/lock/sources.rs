//! Compares what the kinds of source record. The differences are found here, and each kind judges its own.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::Comparison;
use super::Impact::{self, Breaking, Drift, Widening};
use crate::engine::ext::source::{Section, Source};
use crate::sys::json::pointer::step;
use crate::sys::text::show::excerpt;

/// Lists each key that differs between two records, with its old and new values. An absent key is null.
pub(super) fn differences<'a>(
    old: &'a Map<String, Value>,
    new: &'a Map<String, Value>,
) -> Vec<(&'a str, [&'a Value; 2])> {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let values =
        |key: &'a String| (key.as_str(), [old, new].map(|record| record.get(key).unwrap_or(&Value::Null)));
    keys.into_iter().map(values).filter(|(_, [old, new])| old != new).collect()
}

/// Asks `source` what a change means. A change that no source vouches for widens.
pub(super) fn impact(source: Option<&dyn Source>, key: &str, [old, new]: [&Value; 2]) -> Impact {
    source.map_or(Widening, |source| source.impact(key, old, new))
}

impl Comparison<'_> {
    /// Compares the entries of every kind's own section.
    pub(super) fn sections(&mut self) {
        for &Section { key: section, noun, .. } in Section::all() {
            let [old, new] = [self.old, self.new].map(|lock| lock.rules.sections.get(section));
            for name in old.iter().chain(&new).flat_map(|records| records.keys()).collect::<BTreeSet<_>>() {
                let subject = format!("the {noun} `{}`", excerpt(name));
                let place = [section, name];
                match [old, new].map(|records| records?.get(name)) {
                    [None, _] => self.rule(Widening, place, format!("{subject} is new")),
                    [_, None] => self.rule(Breaking, place, format!("{subject} has been removed")),
                    [Some(old), Some(new)] => {
                        for (key, values) in differences(old, new) {
                            let (key, impact) = match key {
                                "disabled" => {
                                    ("enabled", if values[1] == true { Breaking } else { Widening })
                                }
                                _ => (key, impact(self.rack.source(section, name), key, values)),
                            };
                            self.rule(impact, place, format!("`{key}` of {subject} has changed"));
                        }
                    }
                }
            }
        }
    }

    /// Reports each server that the lock knows, but not its tools, all of which would be withheld.
    pub(super) fn unrecorded_servers(&mut self) {
        for (section, records) in &self.old.rules.sections {
            for name in records.keys().filter(|name| !self.old.mounted.contains_key(*name)) {
                let server = self.rack.source(section, name).and_then(Source::server);
                if server.is_some_and(|server| server.policy().is_enabled) {
                    let origin = self.rack.tools_yaml().key(&format!("/{section}/{}", step(name)));
                    self.report(Drift, origin, format!("the tools of the server `{name}` are not recorded"));
                }
            }
        }
    }
}
