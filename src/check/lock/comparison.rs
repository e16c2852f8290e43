//! One comparison of a rack with a saved lock. Each part of the lock adds its own method to it.

use super::{Impact, Saved};
use crate::engine::ext::inspect::{Inspection, Lock, Origin};
use crate::engine::ext::source::Section;
use crate::sys::json::pointer::step;
use crate::sys::text::name::nearest;

/// The top-level keys of `tools.yaml` that a lock depends on, beside the sections of the kinds of source.
const KEYS: [&str; 7] = ["defaults", "tools", "hooks", "commands", "workspace", "network", "secrets"];

pub(super) struct Change {
    pub(super) impact: Impact,
    pub(super) origin: Origin,
    /// The message never quotes a tool's command, request or settings, since a report often ends up in a
    /// public log.
    pub(super) message: String,
}

pub(super) struct Comparison<'a> {
    pub(super) rack: &'a Inspection<'a>,
    pub(super) saved: &'a Saved,
    pub(super) old: &'a Lock,
    pub(super) new: &'a Lock,
    pub(super) changes: Vec<Change>,
    /// The top-level keys of `tools.yaml` that are misspelt, or hold the wrong sort of value.
    unread: Vec<&'a str>,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(rack: &'a Inspection<'a>, saved: &'a Saved, new: &'a Lock) -> Self {
        let yaml = rack.tools_yaml();
        let unread = yaml.keys("").filter(|key| yaml.is_dropped(&format!("/{}", step(key))));
        let meant =
            |written| nearest(written, KEYS.into_iter().chain(Section::all().map(|section| section.key)));
        let mut unread: Vec<_> = unread.filter_map(meant).collect();
        unread.sort_unstable();
        unread.dedup();
        Self { rack, saved, old: &saved.lock, new, changes: Vec::new(), unread }
    }

    pub(super) fn report(&mut self, impact: Impact, origin: Origin, message: String) {
        self.changes.push(Change { impact, origin, message });
    }

    /// Whether a mistake, which has been reported, keeps `tool` from being what it was meant to be.
    pub(super) fn is_broken(&self, tool: &str) -> bool {
        let yaml = self.rack.tools_yaml();
        yaml.is_damaged(&format!("/tools/{}", step(tool)))
            || self.rack.left_out(tool) == Some("")
            || self.is_section_broken("defaults")
            || self.unread.contains(&"tools")
    }

    /// Whether a mistake, which has been reported, keeps a top-level `key` of `tools.yaml` from being read whole.
    pub(super) fn is_section_broken(&self, key: &str) -> bool {
        self.rack.tools_yaml().is_damaged(&format!("/{key}")) || self.unread.contains(&key)
    }
}
