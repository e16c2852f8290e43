//! Compares each tool with its record.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Comparison;
use super::Impact::{self, Breaking, Drift, Widening};
use super::model::LockedTool;
use super::policy::can_write;
use super::schema::{self, Narrowing};
use crate::engine::catalog::Entry;
use crate::engine::config::declared::Http;
use crate::engine::config::policy::widens;
use crate::engine::config::{Document, step};
use crate::engine::tool::Origin;
use crate::sys::text::show::{excerpt, list};

impl Comparison<'_> {
    pub(super) fn tools(&mut self) {
        let (catalog, old, new) = (self.catalog, self.old, self.new);
        for name in old.tools.keys().filter(|name| !new.tools.contains_key(*name)) {
            let how = match catalog.left_out.get(name.as_str()) {
                _ if self.is_broken(name) => continue,
                Some(_) => "is no longer compiled in",
                None if old.code.tools.contains_key(name) => {
                    "is not in this program (for another program's tools, use `--tools-from-lock`)"
                }
                None => "has been removed",
            };
            self.report(
                Breaking,
                self.saved.at(&["tools", name]),
                format!("the tool `{}` {how}", excerpt(name)),
            );
        }

        let mut holders = BTreeMap::<&str, Vec<&str>>::new();
        for (name, toolset) in &new.toolsets {
            for tool in toolset.tools.iter().filter(|tool| !old.tools.contains_key(*tool)) {
                holders.entry(tool).or_default().push(name);
            }
        }
        for (name, now) in &new.tools {
            let Some(entry) = catalog.entries.get(name.as_str()).filter(|_| !self.is_broken(name)) else {
                continue;
            };
            let places = Places { yaml: &catalog.config.tools_yaml, entry };
            match old.tools.get(name) {
                Some(before) if before == now => {}
                Some(before) => self.tool(&places, before, now),
                None if can_write(&now.policy) => {
                    let joined = list(holders.remove(name.as_str()).into_iter().flatten());
                    let message = format!("the new tool `{name}` is not read-only, and joins {joined}");
                    self.report(Widening, entry.tool.origin.clone(), message);
                }
                None => self.report(Drift, entry.tool.origin.clone(), format!("the tool `{name}` is new")),
            }
        }
    }

    fn tool(&mut self, places: &Places<'_>, old: &LockedTool, new: &LockedTool) {
        let name = &places.entry.tool.name;
        for (key, impact, values) in new.policy.changes(&old.policy) {
            let [old, new] = values.map(|value| match value {
                Value::String(text) => text,
                Value::Null => "unset".to_owned(),
                other => other.to_string(),
            });
            self.report(impact, places.of(key), format!("`{key}` of `{name}` was {old}, and is now {new}"));
        }
        let requirements = new.requires.added(&old.requires);
        for (key, what) in &requirements {
            self.report(Breaking, places.of(key), format!("`{name}` now requires {what}"));
        }
        if requirements.is_empty() && old.requires != new.requires {
            let key = if old.requires.env == new.requires.env { "requires_bin" } else { "requires_env" };
            self.report(Drift, places.of(key), format!("`{name}` requires less than it did"));
        }
        for pointer in old.allow_dash.symmetric_difference(&new.allow_dash) {
            let is_allowed = new.allow_dash.contains(pointer);
            let parameter =
                excerpt(&pointer.replace("/properties/", ".").replace("/items", "[]").replacen('/', "", 1));
            let message = format!(
                "`{parameter}` of `{name}` may {} start with a dash",
                if is_allowed { "now" } else { "no longer" }
            );
            let is_there = new.input_schema["properties"].pointer(pointer).is_some();
            let impact = if !is_allowed && is_there { Breaking } else { widens(is_allowed) };
            self.report(impact, places.nearest(&format!("parameters{pointer}/allow_dash")), message);
        }
        if old.input_schema != new.input_schema {
            let narrowings = schema::narrowings(&old.input_schema, &new.input_schema);
            if narrowings.is_empty() {
                let message =
                    format!("the parameters of `{name}` have changed, and still take all that they did");
                self.report(Drift, places.in_schema(""), message);
            }
            for Narrowing { place, how } in narrowings {
                let message = match place.name.as_str() {
                    "" => format!("the schema of `{name}` {how}"),
                    parameter => format!("the parameter `{}` of `{name}` {how}", excerpt(parameter)),
                };
                self.report(Breaking, places.in_schema(&place.pointer), message);
            }
        }
        for (pointer, _, impact) in plain_parts(old, new).into_iter().filter(|(_, differs, _)| *differs) {
            let key = pointer.replace('/', ".");
            self.report(impact, places.of(pointer), format!("`{key}` of `{name}` has changed"));
        }
    }
}

/// The parts for which any change means the same: where each is in YAML, and whether it differs.
fn plain_parts(old: &LockedTool, new: &LockedTool) -> Vec<(&'static str, bool, Impact)> {
    // Naming every field makes a new one a compile error here, rather than a change that passes.
    let LockedTool {
        description,
        toolset,
        output_schema,
        settings,
        command,
        env,
        cwd,
        http,
        input_schema: _,
        policy: _,
        requires: _,
        allow_dash: _,
    } = new;
    let mut parts = vec![
        ("description", old.description != *description, Drift),
        ("toolset", old.toolset != *toolset, Drift),
        ("output_schema", old.output_schema != *output_schema, Drift),
        ("settings", old.settings != *settings, Drift),
        ("command", old.command != *command, Widening),
        ("env", old.env != *env, Widening),
        ("cwd", old.cwd != *cwd, Widening),
        ("http", old.http.is_some() != http.is_some(), Widening),
    ];
    if let (Some(old), Some(Http { method, url, query, headers, body, pick, max_reply, retries })) =
        (&old.http, http)
    {
        parts.extend([
            ("http/method", old.method != *method, Widening),
            ("http/url", old.url != *url, Widening),
            ("http/query", old.query != *query, Widening),
            ("http/headers", old.headers != *headers, Widening),
            ("http/body", old.body != *body, Widening),
            ("http/pick", old.pick != *pick, Drift),
            ("http/max_reply", old.max_reply != *max_reply, Drift),
            ("http/retries", old.retries != *retries, Drift),
        ]);
    }
    parts
}

/// Where the parts of one tool were written.
struct Places<'a> {
    yaml: &'a Document,
    entry: &'a Entry,
}

impl Places<'_> {
    fn pointer(&self, inner: &str) -> String {
        format!("/tools/{}/{inner}", step(&self.entry.tool.name))
    }

    /// The tool's own `key`, or that of `defaults`, or else the tool.
    fn of(&self, key: &str) -> Origin {
        let written =
            self.yaml.find(&self.pointer(key)).or_else(|| self.yaml.find(&format!("/defaults/{key}")));
        written.unwrap_or_else(|| self.nearest(key))
    }

    fn nearest(&self, inner: &str) -> Origin {
        if self.entry.is_declared {
            self.yaml.key(&self.pointer(inner))
        } else {
            self.entry.tool.origin.clone()
        }
    }

    fn in_schema(&self, pointer: &str) -> Origin {
        self.nearest(&match self.yaml.find(&self.pointer("input_schema")) {
            Some(_) => format!("input_schema{pointer}"),
            None => format!("parameters{}", pointer.strip_prefix("/properties").unwrap_or_default()),
        })
    }
}
