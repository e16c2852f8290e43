//! One comparison of a rack with a saved lock. Each part of the lock adds its own method to it.

use super::{Impact, Lock, Saved};
use crate::engine::catalog::Catalog;
use crate::engine::config::step;
use crate::engine::tool::Origin;
use crate::sys::text::name::nearest;

/// The top-level keys of `tools.yaml` that a lock depends on.
const SECTIONS: &[&str] =
    &["defaults", "tools", "hooks", "commands", "workspace", "network", "secrets", "mcp_servers"];

pub(super) struct Change {
    pub(super) impact: Impact,
    pub(super) origin: Origin,
    /// It never quotes a tool's command, request or settings, since a report often ends up in a
    /// public log.
    pub(super) message: String,
}

pub(super) struct Comparison<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) saved: &'a Saved,
    pub(super) old: &'a Lock,
    pub(super) new: &'a Lock,
    pub(super) changes: Vec<Change>,
    /// The top-level keys of `tools.yaml` that are misspelt, or hold the wrong sort of value.
    unread: Vec<&'a str>,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(catalog: &'a Catalog, saved: &'a Saved, new: &'a Lock) -> Self {
        let yaml = &catalog.config.tools_yaml;
        let unread = yaml.keys("").filter(|key| yaml.is_dropped(&format!("/{}", step(key))));
        let meant = |written| nearest(written, SECTIONS.iter().copied());
        let mut unread: Vec<_> = unread.filter_map(meant).collect();
        unread.sort_unstable();
        unread.dedup();
        Self { catalog, saved, old: &saved.lock, new, changes: Vec::new(), unread }
    }

    pub(super) fn report(&mut self, impact: Impact, origin: Origin, message: String) {
        self.changes.push(Change { impact, origin, message });
    }

    /// Whether a mistake, which has been reported, keeps `tool` from being what it was meant to be.
    pub(super) fn is_broken(&self, tool: &str) -> bool {
        let yaml = &self.catalog.config.tools_yaml;
        yaml.is_damaged(&format!("/tools/{}", step(tool)))
            || self.catalog.left_out.get(tool).is_some_and(|tool| tool.cfg.is_empty())
            || self.is_section_broken("defaults")
            || self.unread.contains(&"tools")
    }

    /// The same for a top-level key of `tools.yaml`.
    pub(super) fn is_section_broken(&self, key: &str) -> bool {
        self.catalog.config.tools_yaml.is_damaged(&format!("/{key}")) || self.unread.contains(&key)
    }
}
