//! Compares the toolsets, and `default`, with their records.

use std::collections::BTreeSet;

use super::Comparison;
use super::Impact::{Breaking, Drift, Widening};
use crate::engine::ext::inspect::{Lock, Origin};
use crate::engine::ext::source::Section;
use crate::sys::json::pointer::step;
use crate::sys::text::show::{excerpt, list};

type Members<'a> = BTreeSet<&'a String>;

impl<'a> Comparison<'a> {
    pub(super) fn toolsets(&mut self) {
        let Self { rack, old, new, .. } = *self;
        let yaml = rack.toolsets_yaml();
        // An entry of a section is a toolset, which a mistake there would seem to remove.
        let are_sections_sound = !Section::all().any(|section| self.is_section_broken(section.key));
        for (name, before) in old.toolsets.iter().filter(|(name, _)| !new.toolsets.contains_key(*name)) {
            if !before.tools.iter().any(|tool| self.is_broken(tool)) && are_sections_sound {
                let message = format!("the toolset `{}` has been removed", excerpt(name));
                self.report(Breaking, self.saved.at(&["toolsets", name]), message);
            }
        }
        for (name, now) in new.toolsets.iter().filter(|(name, now)| old.toolsets.get(*name) != Some(now)) {
            let subject = format!("the toolset `{}`", excerpt(name));
            let pointer = format!("/toolsets/{}", step(name));
            let written = yaml.find(&pointer);
            let Some(before) = old.toolsets.get(name) else {
                if !now.tools.iter().any(|tool| self.is_broken(tool)) {
                    let origin = written.unwrap_or_else(|| self.home_of(now.tools.first()));
                    self.report(Drift, origin, format!("{subject} is new"));
                }
                continue;
            };
            self.members(&subject, written, &before.tools.iter().collect(), &now.tools.iter().collect());

            let requirements = now.requires.added(&before.requires);
            for (key, what) in &requirements {
                let message = format!("{subject} now requires {what}");
                self.report(Breaking, yaml.key(&format!("{pointer}/{key}")), message);
            }
            if requirements.is_empty() && before.requires != now.requires {
                let origin =
                    yaml.find(&pointer).unwrap_or_else(|| self.saved.at(&["toolsets", name, "requires"]));
                self.report(Drift, origin, format!("{subject} requires less than it did"));
            }
        }

        // While it names the same toolsets, whatever it gains or loses has been reported of them.
        if old.default != new.default {
            let origin = yaml.find("/default").unwrap_or_else(|| self.saved.at(&["default"]));
            let reported = self.changes.len();
            self.members("`default`", Some(origin.clone()), &by_default(old), &by_default(new));
            if self.changes.len() == reported {
                self.report(Drift, origin, "`default` names other toolsets".to_owned());
            }
        }
    }

    /// A tool that is new, or gone altogether, is reported once, and not for each of its toolsets.
    fn members(&mut self, subject: &str, written: Option<Origin>, old: &Members<'a>, new: &Members<'a>) {
        let before = &self.old.tools;
        let now = &self.new.tools;
        let stays =
            |tool: &&String| before.contains_key(*tool) && now.contains_key(*tool) && !self.is_broken(tool);
        let lost: Vec<_> = old.difference(new).copied().filter(stays).collect();
        let (writing, harmless): (Vec<_>, Vec<_>) = (new.difference(old).copied().filter(stays))
            .partition(|tool| now.get(*tool).is_some_and(|tool| tool.can_write()));
        for (impact, tools, verb, remark) in [
            (Breaking, lost, "has lost", ""),
            (Widening, writing, "has gained", ", which can write"),
            (Drift, harmless, "has gained", ""),
        ] {
            if let Some(&first) = tools.first() {
                let origin = written.clone().unwrap_or_else(|| self.home_of(Some(first)));
                self.report(impact, origin, format!("{subject} {verb} {}{remark}", list(&tools)));
            }
        }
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

fn by_default(lock: &Lock) -> Members<'_> {
    let toolsets = lock.default.iter().filter_map(|name| lock.toolsets.get(name));
    toolsets.flat_map(|toolset| &toolset.tools).collect()
}
