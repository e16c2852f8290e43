//! Compares each tool with its record.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::Comparison;
use super::Impact::{Breaking, Drift, Widening};
use super::sources::{differences, impact};
use crate::engine::ext::inspect::{Document, InspectedTool, LockedTool, Names, Origin};
use crate::engine::ext::source::{ToolKeys, widens};
use crate::engine::ext::{Narrowing, narrowings};
use crate::sys::json::pointer::step;
use crate::sys::text::show::{excerpt, list};

impl Comparison<'_> {
    /// Reports the changes in code that YAML hides. They alter nothing now, but a stand-in would be out of date.
    pub(super) fn code(&mut self) {
        let Self { old, new, .. } = *self;
        for (name, compiled) in &new.code.tools {
            if old.code.tools.get(name) != Some(compiled)
                && old.tools.get(name) == new.tools.get(name)
                && let Some(tool) = self.rack.tool(name)
            {
                let message = format!("what the code says of `{name}` has changed");
                self.report(Drift, tool.origin.clone(), message);
            }
        }
        // A tool that has come or gone is reported as that.
        let stays = |(name, _): &(&String, _)| old.tools.contains_key(*name) == new.tools.contains_key(*name);
        if !old.code.left_out.iter().filter(stays).eq(new.code.left_out.iter().filter(stays)) {
            let message = "the tools that are not compiled in have changed".to_owned();
            self.report(Drift, self.saved.at(&["code", "left_out"]), message);
        }
        if old.code.embedded != new.code.embedded {
            let message = "the YAML that is embedded in the program has changed".to_owned();
            self.report(Drift, self.saved.at(&["code", "embedded"]), message);
        }
    }

    pub(super) fn tools(&mut self) {
        let Self { rack, old, new, .. } = *self;
        for name in old.tools.keys().filter(|name| !new.tools.contains_key(*name)) {
            let how = match rack.left_out(name) {
                _ if self.is_broken(name) => continue,
                Some(_) => "is no longer compiled in",
                None if old.code.tools.contains_key(name) => {
                    "is not in this program (for another program's tools, use `--tools-from-lock`)"
                }
                None => "has been removed",
            };
            let message = format!("the tool `{}` {how}", excerpt(name));
            self.report(Breaking, self.saved.at(&["tools", name]), message);
        }

        let mut holders = BTreeMap::<&str, Vec<&str>>::new();
        for (name, toolset) in &new.toolsets {
            for tool in toolset.tools.iter().filter(|tool| !old.tools.contains_key(*tool)) {
                holders.entry(tool).or_default().push(name);
            }
        }
        for (name, now) in &new.tools {
            let Some(tool) = rack.tool(name).filter(|_| !self.is_broken(name)) else { continue };
            let origins = ToolOrigins { yaml: rack.tools_yaml(), tool: &tool };
            match old.tools.get(name) {
                Some(before) if before == now => {}
                Some(before) => self.tool(&origins, before, now),
                None if now.can_write() => {
                    let joined = list(holders.remove(name.as_str()).into_iter().flatten());
                    let message = format!("the new tool `{name}` is not read-only, and joins {joined}");
                    self.report(Widening, tool.origin.clone(), message);
                }
                None => self.report(Drift, tool.origin.clone(), format!("the tool `{name}` is new")),
            }
        }
    }

    fn tool(&mut self, origins: &ToolOrigins<'_>, old: &LockedTool, new: &LockedTool) {
        let name = origins.tool.name;
        for (key, impact, values) in new.policy_changes(old) {
            let [old, new] = values.map(|value| match value {
                Value::String(text) => text,
                Value::Null => "unset".to_owned(),
                other => other.to_string(),
            });
            self.report(impact, origins.of(key), format!("`{key}` of `{name}` was {old}, and is now {new}"));
        }
        if old.from != new.from {
            self.report(Widening, origins.of("from"), format!("`from` of `{name}` has changed"));
        }
        let requirements = new.requires.added(&old.requires);
        for (key, what) in &requirements {
            self.report(Breaking, origins.of(key), format!("`{name}` now requires {what}"));
        }
        if requirements.is_empty() && old.requires != new.requires {
            let key = if old.requires.env == new.requires.env { "requires_bin" } else { "requires_env" };
            self.report(Drift, origins.of(key), format!("`{name}` requires less than it did"));
        }
        if old.input_schema != new.input_schema {
            let narrowings = narrowings(&old.input_schema, &new.input_schema);
            if narrowings.is_empty() {
                let message =
                    format!("the parameters of `{name}` have changed, and still take all that they did");
                self.report(Drift, origins.in_schema(""), message);
            }
            for Narrowing { place, how } in narrowings {
                let message = match place.name.as_str() {
                    "" => format!("the schema of `{name}` {how}"),
                    parameter => format!("the parameter `{}` of `{name}` {how}", excerpt(parameter)),
                };
                self.report(Breaking, origins.in_schema(&place.pointer), message);
            }
        }
        for key in new.harmless_changes(old) {
            self.report(Drift, origins.of(key), format!("`{key}` of `{name}` has changed"));
        }
        self.declaration(origins, old, new);
    }

    /// Compares what a declared tool's kind records of it.
    fn declaration(&mut self, origins: &ToolOrigins<'_>, old: &LockedTool, new: &LockedTool) {
        let mut changes = Vec::new();
        for (key, values) in differences(&old.source, &new.source) {
            match values {
                _ if key == "allow_dash" => self.dashes(origins, values, new),
                [Value::Object(old), Value::Object(new)] if ToolKeys::all().any(|kind| kind.key == key) => {
                    let inside = differences(old, new).into_iter();
                    changes.extend(inside.map(|(inner, values)| (format!("{key}/{inner}"), values)));
                }
                _ => changes.push((key.to_owned(), values)),
            }
        }
        for (key, values) in changes {
            let message = format!("`{}` of `{}` has changed", key.replace('/', "."), origins.tool.name);
            self.report(impact(origins.tool.declaration, &key, values), origins.of(&key), message);
        }
    }

    /// Compares the lists of the parameters that may start with a dash.
    fn dashes(&mut self, origins: &ToolOrigins<'_>, lists: [&Value; 2], new: &LockedTool) {
        let name = origins.tool.name;
        let [before, now] = lists.map(|list| Names::deserialize(list).unwrap_or_default());
        for pointer in before.symmetric_difference(&now) {
            let is_allowed = now.contains(pointer);
            let parameter =
                excerpt(&pointer.replace("/properties/", ".").replace("/items", "[]").replacen('/', "", 1));
            let when = if is_allowed { "now" } else { "no longer" };
            let message = format!("`{parameter}` of `{name}` may {when} start with a dash");
            let is_there = new.input_schema["properties"].pointer(pointer).is_some();
            let impact = if !is_allowed && is_there { Breaking } else { widens(is_allowed) };
            self.report(impact, origins.nearest(&format!("parameters{pointer}/allow_dash")), message);
        }
    }
}

/// Where the parts of one tool were written.
struct ToolOrigins<'a> {
    yaml: &'a Document,
    tool: &'a InspectedTool<'a>,
}

impl ToolOrigins<'_> {
    fn pointer(&self, inner: &str) -> String {
        format!("/tools/{}/{inner}", step(self.tool.name))
    }

    /// Finds the tool's own `key`, or else the same key of `defaults`, or else the tool.
    fn of(&self, key: &str) -> Origin {
        let written =
            self.yaml.find(&self.pointer(key)).or_else(|| self.yaml.find(&format!("/defaults/{key}")));
        written.unwrap_or_else(|| self.nearest(key))
    }

    fn nearest(&self, inner: &str) -> Origin {
        if self.tool.declaration.is_some() {
            self.yaml.key(&self.pointer(inner))
        } else {
            self.tool.origin.clone()
        }
    }

    fn in_schema(&self, pointer: &str) -> Origin {
        self.nearest(&match self.yaml.find(&self.pointer("input_schema")) {
            Some(_) => format!("input_schema{pointer}"),
            None => format!("parameters{}", pointer.strip_prefix("/properties").unwrap_or_default()),
        })
    }
}
