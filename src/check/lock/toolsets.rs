//! Compares the toolsets, and `default`, with their records.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Comparison;
use super::change::{Finding, Subject, was_and_is};
use super::comparison::BY_DEFAULT;
use crate::Impact::{self, Breaking, Drift, Widening};
use crate::engine::ext::inspect::{Lock, LockedToolset, Origin};
use crate::engine::ext::source::Section;
use crate::sys::json::pointer::step;
use crate::sys::text::show::{excerpt, list};

type Members<'a> = BTreeSet<&'a String>;

/// One thing that has happened to a toolset: what it means, the part, both values, and words that follow the name.
type Found = (Impact, &'static str, [Value; 2], String);

impl<'a> Comparison<'a> {
    pub(super) fn toolsets(&mut self) {
        let Self { old, new, .. } = *self;
        // An entry of a section is a toolset, which a mistake there would seem to remove.
        let are_sections_sound = !Section::all().any(|section| self.is_section_broken(section.key));
        for (name, before) in old.toolsets.iter().filter(|(name, _)| !new.toolsets.contains_key(*name)) {
            if !before.tools.iter().any(|tool| self.is_broken(tool)) && are_sections_sound {
                let found = (Breaking, "", [true.into(), Value::Null], "has been removed".to_owned());
                self.report_toolset(name, self.saved.at(&["toolsets", name]), vec![found]);
            }
        }
        for (name, now) in new.toolsets.iter().filter(|(name, now)| old.toolsets.get(*name) != Some(now)) {
            let (found, first) = match old.toolsets.get(name) {
                Some(before) => {
                    (self.toolset(before, now), now.tools.symmetric_difference(&before.tools).next())
                }
                None => (self.new_toolset(now), now.tools.first()),
            };
            let written = self.rack.toolsets_yaml().find(&format!("/toolsets/{}", step(name)));
            self.report_toolset(name, written.unwrap_or_else(|| self.home_of(first)), found);
        }
        self.default();
    }

    fn report_toolset(&mut self, name: &str, origin: Origin, found: Vec<Found>) {
        let mut toolsets = vec![name.to_owned()];
        if self.new.default.as_ref().map_or(name == "all", |names| names.contains(name)) {
            toolsets.insert(0, BY_DEFAULT.to_owned());
        }
        for (impact, part, values, how) in found {
            let message = format!("the toolset `{}` {how}", excerpt(name));
            let finding = Finding { impact, origin: origin.clone(), part, values, message };
            self.report(Subject::Named("toolset", name), toolsets.clone(), finding);
        }
    }

    fn new_toolset(&self, now: &'a LockedToolset) -> Vec<Found> {
        let held: Vec<_> =
            now.tools.iter().filter(|tool| self.stays(tool) && self.is_callable(tool)).collect();
        let values = [Value::Null, json!([held, now.requires, now.ways])];
        match held[..] {
            _ if now.tools.iter().any(|tool| self.is_broken(tool)) => Vec::new(),
            // A new tool is reported with the toolsets that it joins.
            [] if now.tools.iter().any(|tool| !self.stays(tool)) => Vec::new(),
            [] => vec![(Drift, "", values, "is new".to_owned())],
            _ => vec![(Widening, "", values, format!("is new, and holds {}", list(&held)))],
        }
    }

    fn toolset(&self, old: &'a LockedToolset, new: &'a LockedToolset) -> Vec<Found> {
        let members = [old, new].map(|toolset| toolset.tools.iter().collect::<Members<'_>>());
        let mut found = self.members(&members[0] - &members[1], &members[1] - &members[0]);

        let requires = [old, new].map(|toolset| json!(toolset.requires));
        for (_, what) in new.requires.added(&old.requires) {
            found.push((Breaking, "requires", requires.clone(), format!("now requires {what}")));
        }
        for (_, what) in old.requires.added(&new.requires) {
            found.push((Widening, "requires", requires.clone(), format!("no longer requires {what}")));
        }

        // While an included toolset has requirements, another way to the same tools can go round them.
        let ways = [old, new].map(|toolset| json!(toolset.ways));
        if let Some(before) = old.ways.as_ref().filter(|_| old.ways != new.ways) {
            let named = new.ways.as_ref().map_or(&new.tools, |now| &now.named);
            let is_round = named.iter().any(|tool| old.tools.contains(tool) && !before.named.contains(tool))
                || new.ways.as_ref().is_some_and(|now| !now.includes.is_subset(&before.includes));
            if is_round {
                let how = "may now offer tools without what a toolset that it included requires";
                found.push((Widening, "includes", ways.clone(), how.to_owned()));
            }
        }
        if found.is_empty() && old.ways != new.ways {
            found.push((Drift, "includes", ways, "reaches the same tools in another way".to_owned()));
        }
        found
    }

    fn default(&mut self) {
        let Self { old, new, .. } = *self;
        let names = [old, new].map(|lock| json!(lock.default));
        let mut lost = Members::new();
        let mut gained = Members::new();
        for audience in [Audience::Agent, Audience::Program, Audience::Client] {
            // While `default` names the same toolsets, whatever they gain or lose has been reported of them.
            let [before, now] = [old, new].map(|lock| audience.gets_builtins(lock, new));
            if old.default == new.default && before == now {
                continue;
            }
            let [before, now] = [(old, before), (new, now)].map(|(lock, gets_builtins)| {
                let mut members = default_members(lock);
                members.retain(|tool| gets_builtins || !new.is_builtin(tool));
                members
            });
            lost.extend(&before - &now);
            gained.extend(&now - &before);
        }
        let mut found = self.members(lost, gained);
        if old.default != new.default && !found.iter().any(|(impact, ..)| *impact == Widening) {
            // A session that names none of the toolsets with requirements is not held to them.
            let is_conditional = |name| {
                old.toolsets.get(name).is_some_and(|toolset: &LockedToolset| {
                    toolset.ways.is_some() || toolset.requires != Default::default()
                })
            };
            let has_more = new
                .default
                .as_ref()
                .is_none_or(|now| old.default.as_ref().is_none_or(|before| !now.is_subset(before)));
            if has_more && old.default.iter().flatten().any(is_conditional) {
                found.push((
                    Widening,
                    "names",
                    names.clone(),
                    format!("{}, which may require less", was_and_is(&names)),
                ));
            } else if found.is_empty() {
                found.push((Drift, "names", names.clone(), was_and_is(&names)));
            }
        }
        let origin =
            self.rack.toolsets_yaml().find("/default").unwrap_or_else(|| self.saved.at(&["default"]));
        for (impact, part, values, how) in found {
            let finding =
                Finding { impact, origin: origin.clone(), part, values, message: format!("`default` {how}") };
            self.report(Subject::Key("default"), vec![BY_DEFAULT.to_owned()], finding);
        }
    }

    /// A tool that is new, or gone altogether, is reported once, and not for each of its toolsets.
    fn members(&self, lost: Members<'a>, gained: Members<'a>) -> Vec<Found> {
        let lost: Vec<_> = lost.into_iter().filter(|tool| self.stays(tool)).collect();
        let gained = gained.into_iter().filter(|tool| self.stays(tool));
        let (callable, idle): (Vec<_>, Vec<_>) = gained.partition(|tool| self.is_callable(tool));
        let groups = [
            (Breaking, "lost", lost, ""),
            (Widening, "gained", callable, ""),
            (Drift, "gained", idle, ", which cannot be called"),
        ];
        let groups = groups.into_iter().filter(|(_, _, tools, _)| !tools.is_empty());
        groups
            .map(|(impact, verb, tools, remark)| {
                (impact, verb, [Value::Null, json!(tools)], format!("has {verb} {}{remark}", list(&tools)))
            })
            .collect()
    }

    fn stays(&self, tool: &str) -> bool {
        self.old.tools.contains_key(tool) && self.new.tools.contains_key(tool) && !self.is_broken(tool)
    }

    fn is_callable(&self, tool: &str) -> bool {
        self.new.tools.get(tool).is_some_and(|tool| tool.is_callable())
    }

    /// Finds where a tool is given its home, which is all that defines a toolset with no entry.
    fn home_of(&self, tool: Option<&String>) -> Origin {
        let Some(tool) = tool.and_then(|tool| self.rack.tool(tool)) else {
            return self.saved.at(&["toolsets"]);
        };
        let written = self.rack.tools_yaml().find(&format!("/tools/{}/toolset", step(tool.name)));
        written.unwrap_or_else(|| tool.origin.clone())
    }
}

/// Whom a session that names no toolset is for. With no `default`, that decides whether it gets the built-in tools.
#[derive(Clone, Copy)]
enum Audience {
    Agent,
    /// A program that drives the command line.
    Program,
    /// A client of `serve`.
    Client,
}

impl Audience {
    /// `current` knows the running program's tools, which a saved `lock` may not.
    fn gets_builtins(self, lock: &Lock, current: &Lock) -> bool {
        lock.default.is_some()
            || match self {
                Self::Agent => true,
                Self::Program => lock.tools.keys().all(|name| current.is_in_program(name)),
                Self::Client => false,
            }
    }
}

/// The tools of a session that names no toolset, at the most.
pub(super) fn default_members(lock: &Lock) -> Members<'_> {
    let is_chosen = |name: &String| lock.default.as_ref().map_or(name == "all", |names| names.contains(name));
    lock.toolsets.iter().filter(|(name, _)| is_chosen(name)).flat_map(|(_, toolset)| &toolset.tools).collect()
}
