//! One comparison of a rack with a saved lock. Each part of the lock adds its own method to it.

use std::collections::{BTreeMap, BTreeSet};

use super::change::{Change, Finding, Subject, merged};
use super::toolsets::default_members;
use super::types::SharedTypes;
use super::{Baseline, Current, Saved};
use crate::engine::ext::inspect::{Inspection, Lock};
use crate::engine::ext::source::Section;
use crate::sys::json::pointer::step;
use crate::sys::text::name::nearest;

/// The top-level keys of `tools.yaml` that a lock depends on, beside the sections of the kinds of source.
const KEYS: [&str; 8] =
    ["defaults", "tools", "hooks", "commands", "workspace", "network", "secrets", "model"];

/// Stands among toolsets for a session that names none. No toolset can have this name.
pub(super) const BY_DEFAULT: &str = "(default)";

pub(super) struct Comparison<'a> {
    pub(super) rack: &'a Inspection<'a>,
    pub(super) saved: &'a Saved,
    pub(super) old: &'a Lock,
    pub(super) new: &'a Lock,
    /// The types of generated tools, by the entry that gives those.
    pub(super) types: BTreeMap<&'a str, SharedTypes<'a>>,
    changes: Vec<Change>,
    /// The toolsets through which each tool is reached, or was if it is gone.
    holders: BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// The views that run each tool's handler.
    views: BTreeMap<&'a str, Vec<&'a str>>,
    /// The top-level keys of `tools.yaml` that are misspelt, or hold the wrong sort of value.
    unread: Vec<&'a str>,
}

impl Current<'_> {
    /// Lists every difference from `saved`.
    pub(super) fn changes(&self, saved: &mut Saved, baseline: Baseline) -> Vec<Change> {
        saved.lock.complete(&self.lock);
        let mut comparison = Comparison::new(self.rack, saved, &self.lock);
        comparison.tools();
        comparison.code();
        comparison.rules();
        comparison.hooks();
        comparison.sections();
        comparison.scripts(&self.scripts);
        if baseline != Baseline::Base {
            comparison.unrecorded_servers();
        }
        if self.are_toolsets_sound {
            comparison.toolsets();
        }
        let mut changes = comparison.changes;
        changes.retain(|change| !self.unread.contains(&(change.origin.file.clone(), change.origin.line)));
        merged(changes)
    }
}

impl<'a> Comparison<'a> {
    fn new(rack: &'a Inspection<'a>, saved: &'a Saved, new: &'a Lock) -> Self {
        let yaml = rack.tools_yaml();
        let unread = yaml.keys("").filter(|key| yaml.is_dropped(&format!("/{}", step(key))));
        let meant =
            |written| nearest(written, KEYS.into_iter().chain(Section::all().map(|section| section.key)));
        let mut unread: Vec<_> = unread.filter_map(meant).collect();
        unread.sort_unstable();
        unread.dedup();
        let old = &saved.lock;
        let mut holders = holders(old);
        holders.retain(|tool, _| !new.tools.contains_key(*tool));
        holders.extend(self::holders(new));
        let mut views = BTreeMap::<_, Vec<_>>::new();
        for (view, handler) in new.tools.keys().filter_map(|name| Some((name, new.sources(name).last()?))) {
            views.entry(handler).or_default().push(view.as_str());
        }
        Self {
            rack,
            saved,
            old,
            new,
            types: SharedTypes::of_all([old, new]),
            changes: Vec::new(),
            holders,
            views,
            unread,
        }
    }

    pub(super) fn holders(&self, tool: &str) -> impl Iterator<Item = &'a str> {
        self.holders.get(tool).into_iter().flatten().copied()
    }

    /// Lists the toolsets that hold `tool` or a view of it.
    pub(super) fn holders_with_views<'s>(&'s self, tool: &'s str) -> impl Iterator<Item = &'s str> {
        let views = self.views.get(tool).into_iter().flatten().copied();
        let of_views = views.flat_map(|view| self.holders(view));
        of_views.chain(self.holders(tool)).map(|toolset| -> &'s str { toolset })
    }

    /// Records a change of a tool.
    pub(super) fn report_tool(&mut self, tool: &str, finding: Finding<'_>) {
        let toolsets = self.holders(tool).map(str::to_owned).collect();
        self.report(Subject::Tool(tool), toolsets, finding);
    }

    pub(super) fn report(&mut self, subject: Subject<'_>, toolsets: Vec<String>, finding: Finding<'_>) {
        self.changes.push(Change::new(subject, toolsets, finding));
    }

    /// Whether a mistake, which has been reported, keeps `tool` from being what it was meant to be.
    pub(super) fn is_broken(&self, tool: &str) -> bool {
        let yaml = self.rack.tools_yaml();
        yaml.is_damaged(&format!("/tools/{}", step(tool)))
            || self.rack.left_out(tool) == Some("")
            || tool
                .split_once("__")
                .and_then(|(entry, _)| self.rack.section_pointer(entry))
                .is_some_and(|at| yaml.is_damaged(&at))
            || self.is_section_broken("defaults")
            || self.unread.contains(&"tools")
    }

    /// Whether a mistake, which has been reported, keeps a top-level `key` of `tools.yaml` from being read whole.
    pub(super) fn is_section_broken(&self, key: &str) -> bool {
        self.rack.tools_yaml().is_damaged(&format!("/{key}")) || self.unread.contains(&key)
    }
}

/// Finds the toolsets that hold each tool.
fn holders(lock: &Lock) -> BTreeMap<&str, BTreeSet<&str>> {
    let mut holders = BTreeMap::<_, BTreeSet<_>>::new();
    let named = lock
        .toolsets
        .iter()
        .flat_map(|(name, toolset)| toolset.tools.iter().map(move |tool| (name.as_str(), tool)));
    for (toolset, tool) in named.chain(default_members(lock).into_iter().map(|tool| (BY_DEFAULT, tool))) {
        holders.entry(tool.as_str()).or_default().insert(toolset);
    }
    holders
}
