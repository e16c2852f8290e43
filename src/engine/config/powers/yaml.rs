//! The powers of a `tools.yaml` or a `toolsets.yaml`.
//!
//! A policy key has its rule in its row of the table, and a source's key gets its rule from its kind. Any other key
//! that is not listed here counts whenever it changes, so a new key of the format is safe until someone says which of
//! its changes are harmless.

use std::path::{Component, Path};

use super::{Digests, Power, Powers};
use crate::engine::config::canonical::flow;
use crate::engine::config::node::{Kind, Node};
use crate::engine::config::policy::{TrustRule, trust_rule};
use crate::engine::config::sources::{self, holds_sources};
use crate::engine::config::{ConfigFile, step, yaml};
use crate::engine::ext::source::ToolKeys;
use crate::engine::tool::secrets::names_credential;
use crate::sys::ids::digest;

/// Keys of `model` that change nothing that a model may do.
const HARMLESS_IN_MODEL: &[&str] =
    &["context_window", "dialect", "max_output_tokens", "name", "retries", "timeout"];

impl Powers {
    /// The powers of the text of `file`. In a text that is not valid YAML, every change counts.
    pub(in crate::engine) fn of_yaml(text: &str, file: ConfigFile) -> Self {
        let mut problems = Vec::new();
        let parsed = yaml::parse(text, &file.name().into(), &mut problems);
        let mut powers = Self::default();
        match parsed {
            Ok(None) => {}
            Ok(Some(root)) if problems.is_empty() && root.entries().is_some() => {
                powers.walk(&root, &mut Vec::new())
            }
            _ => return Self::opaque(digest(text)),
        }
        // To move a command from `ask` to `deny` is tighter.
        if let Some(Power::Forbids(denied)) = powers.items.get("/commands/deny").cloned() {
            let asked = powers.items.entry("/commands/ask".into()).or_insert(Power::Forbids(Digests::new()));
            if let Power::Forbids(asked) = asked {
                asked.extend(denied);
            }
        }
        powers
    }

    fn walk<'a>(&mut self, node: &'a Node, path: &mut Vec<&'a str>) {
        match path[..] {
            [key] if key.starts_with("x-") || ["$schema", "version"].contains(&key) => return,
            [_] if node.is_null() && node.text() == Some("") => return,
            ["workspace", "writable"] if matches!(node.kind, Kind::List(_)) => return self.writable(node),
            _ => {}
        }
        let Some(entries) = node.entries().filter(|entries| !entries.is_empty() || path.len() <= 2) else {
            return self.leaf(node, path);
        };
        match path[..] {
            ["tools", _] if !ToolKeys::all().any(|kind| entries.contains_key(kind.key)) => {}
            [first, _] if holds_sources(first) => self.add(pointer(path), Power::Definition, None),
            ["toolsets", _] => self.add(pointer(path), Power::Toolset, None),
            _ => {}
        }
        for (key, (_, inner)) in entries {
            path.push(key);
            self.walk(inner, path);
            path.pop();
        }
    }

    fn leaf(&mut self, node: &Node, path: &[&str]) {
        let mut key = pointer(path);
        let power = match *path {
            ["defaults", "max_batch_output" | "max_parallel" | "token_budget"]
            | ["hooks", _, "timeout"]
            | ["toolsets", _, "defer" | "description" | "max_tokens" | "requires_bin"] => return,
            ["model", last] if HARMLESS_IN_MODEL.contains(&last) => return,
            ["tools", _, "parameters" | "input_schema", .., "description" | "title" | "examples"]
                if node.entries().is_none() =>
            {
                return;
            }
            ["tools", _, "parameters" | "input_schema", ref inner @ ..] => constraint(inner, node),
            ["hooks", _, "tools"] => items(node).map(Power::Covers),
            ["hooks", _, "guard"] => switch(node, 0, 1),
            ["toolsets", _, "tools"] | ["default"] => items(node).map(Power::Within),
            ["toolsets", _, "includes" | "requires_env"]
            | ["commands", "allow"]
            | ["network", "allow_hosts"]
            | ["workspace", "readable"]
            | ["secrets", "ignore"] => items(node).map(Power::Allows),
            ["toolsets", _, "exclude"] | ["commands", "ask" | "deny"] | ["secrets", "add"] => {
                items(node).map(Power::Forbids)
            }
            ["workspace", "sandbox"] => level(node, &[("read-only", -2), ("workspace", -1), ("off", 1)]),
            ["workspace", "network"] => switch(node, 0, -1),
            _ => {
                let rule = match *path {
                    ["defaults", ref inner @ ..] => trust_rule(inner),
                    [first, _, ref inner @ ..] if holds_sources(first) => sources::trust_rule(first, inner),
                    _ => None,
                };
                match rule {
                    Some(TrustRule::Harmless) => return,
                    Some(TrustRule::AnyChange | TrustRule::Inside(_)) | None => None,
                    Some(TrustRule::Constraint) => constraint(&path[path.len() - 1..], node),
                    Some(TrustRule::FewerItems) => items(node).map(Power::Forbids),
                    Some(TrustRule::OnlyItems) => items(node).map(Power::Only),
                    Some(TrustRule::Levels(levels)) => level(node, levels),
                    Some(TrustRule::Switch { on, off }) => switch(node, on, off),
                    Some(TrustRule::Ceiling) => node.text().and_then(ceiling),
                    Some(TrustRule::MoreItems) => items(node).map(Power::Allows),
                    Some(TrustRule::Rate) => {
                        // Only rates of one period are compared. Stored records have the period as it was written, in the key.
                        let rate = node.text().and_then(|text| text.split_once('/'));
                        key.extend(rate.map(|(_, period)| format!(" per {}", step(period.trim()))));
                        rate.and_then(|(calls, _)| ceiling(calls.trim()))
                    }
                }
            }
        };
        let written = flow(node);
        let power = power.unwrap_or_else(|| Power::Fixed(digest(&written)));
        let is_literal_secret =
            path.last().is_some_and(|last| names_credential(last)) && !written.contains("${");
        self.add(key, power, (!is_literal_secret).then_some(written));
    }

    /// Folders inside the root only narrow what is writable, and the others add to it.
    fn writable(&mut self, node: &Node) {
        let Kind::List(folders) = &node.kind else { return };
        let is_inside = |folder: &&Node| {
            let mut parts = Path::new(folder.text().unwrap_or("/")).components();
            parts.all(|part| {
                matches!(part, Component::CurDir | Component::Normal(_)) && part.as_os_str() != "~"
            })
        };
        let is_root = |folder: &&Node| Path::new(folder.text().unwrap_or_default()) == Path::new(".");
        let (inside, outside): (Vec<_>, Vec<_>) = folders.iter().partition(is_inside);
        let digests = |folders: Vec<&Node>| folders.into_iter().map(|folder| digest(flow(folder))).collect();
        // The whole root is what an absent list means, and a list has to hide that of the layers below.
        let narrowed =
            if inside.iter().any(is_root) { Power::Level(0) } else { Power::Only(digests(inside)) };
        self.add("/workspace/writable".into(), narrowed, Some(flow(node)));
        self.add(
            "/workspace/writable (outside the root)".into(),
            Power::Allows(digests(outside)),
            Some(flow(node)),
        );
    }
}

fn pointer(path: &[&str]) -> String {
    path.iter().flat_map(|key| ["/".to_owned(), step(key)]).collect()
}

fn ceiling(number: &str) -> Option<Power> {
    number.parse().ok().map(Power::Ceiling)
}

/// A keyword of a parameter's schema, at the end of `path`.
fn constraint(path: &[&str], node: &Node) -> Option<Power> {
    // Under these a tighter constraint can let more through, or the keys are those of a value.
    if path.iter().any(|key| ["not", "if", "default", "const", "$defs", "definitions"].contains(key)) {
        return None;
    }
    match *path.last()? {
        "maximum" | "exclusiveMaximum" | "maxLength" | "maxItems" => ceiling(node.text()?),
        "minimum" | "exclusiveMinimum" | "minLength" | "minItems" => {
            node.text()?.parse().ok().map(Power::Floor)
        }
        "pattern" | "format" if !node.is_null() => Some(Power::Forbids([digest(node.text()?)].into())),
        "enum" => items(node).map(Power::Only),
        "required" => items(node).map(Power::Forbids),
        "optional" | "allow_dash" => switch(node, 1, 0),
        _ => None,
    }
}

fn items(node: &Node) -> Option<Digests> {
    let Kind::List(items) = &node.kind else { return None };
    Some(items.iter().map(|item| digest(flow(item))).collect())
}

fn level(node: &Node, levels: &[(&str, i8)]) -> Option<Power> {
    let text = node.text()?;
    levels.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|(_, level)| Power::Level(*level))
}

fn switch(node: &Node, on: i8, off: i8) -> Option<Power> {
    level(node, &[("true", on), ("yes", on), ("on", on), ("false", off), ("no", off), ("off", off)])
}
