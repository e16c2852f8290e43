//! Compares the toolsets, and `default`, with their records.

use std::collections::BTreeSet;

use super::Impact::{Breaking, Drift, Widening};
use super::policy::can_write;
use super::{Comparison, Lock};
use crate::engine::config::step;
use crate::engine::tool::Origin;
use crate::sys::text::show::{excerpt, list};

type Members<'a> = BTreeSet<&'a String>;

impl<'a> Comparison<'a> {
    pub(super) fn toolsets(&mut self) {
        let (old, new, yaml) = (self.old, self.new, &self.catalog.config.toolsets_yaml);
        for (name, before) in old.toolsets.iter().filter(|(name, _)| !new.toolsets.contains_key(*name)) {
            if !before.tools.iter().any(|tool| self.is_broken(tool)) && !self.is_section_broken("mcp_servers")
            {
                let message = format!("the toolset `{}` has been removed", excerpt(name));
                self.report(Breaking, self.saved.at(&["toolsets", name]), message);
            }
        }
        for (name, now) in new.toolsets.iter().filter(|(name, now)| old.toolsets.get(*name) != Some(now)) {
            let (subject, pointer) =
                (format!("the toolset `{}`", excerpt(name)), format!("/toolsets/{}", step(name)));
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
                self.report(
                    Breaking,
                    yaml.key(&format!("{pointer}/{key}")),
                    format!("{subject} now requires {what}"),
                );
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
        let (before, now) = (&self.old.tools, &self.new.tools);
        let stays =
            |tool: &&String| before.contains_key(*tool) && now.contains_key(*tool) && !self.is_broken(tool);
        let lost: Vec<_> = old.difference(new).copied().filter(stays).collect();
        let (writing, harmless): (Vec<_>, Vec<_>) = (new.difference(old).copied().filter(stays))
            .partition(|tool| now.get(*tool).is_some_and(|tool| can_write(&tool.policy)));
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

    /// Where a tool is given its home, which is all that defines a toolset with no entry.
    fn home_of(&self, tool: Option<&String>) -> Origin {
        let Some(entry) = tool.and_then(|tool| self.catalog.entries.get(tool.as_str())) else {
            return self.saved.at(&["toolsets"]);
        };
        let written =
            self.catalog.config.tools_yaml.find(&format!("/tools/{}/toolset", step(&entry.tool.name)));
        written.unwrap_or_else(|| entry.tool.origin.clone())
    }
}

fn by_default(lock: &Lock) -> Members<'_> {
    lock.default
        .iter()
        .filter_map(|name| lock.toolsets.get(name))
        .flat_map(|toolset| &toolset.tools)
        .collect()
}
