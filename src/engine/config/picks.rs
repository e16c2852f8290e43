//! What each entry picks and omits of a result, as one file after another leaves it.
//!
//! A path of `omit` starts after `pick`. A later file may change that `pick`, and the merged tree no longer says
//! what the path was written for. So this much of each earlier tree is kept.

use std::collections::BTreeMap;

use super::node::{Kind, Node};
use super::sources::holds_sources;
use super::step;
use crate::engine::ext::source::ToolKeys;

#[derive(Clone, Default, PartialEq)]
pub(in crate::engine) struct Picks {
    /// The `pick` under the key of a declared tool's kind, which that kind applies before `result` does.
    pub(in crate::engine) of_source: Option<String>,
    pub(in crate::engine) pick: Option<String>,
    pub(in crate::engine) omit: Vec<String>,
}

impl Picks {
    pub(super) fn of(entry: &Node) -> Self {
        let find = |outer: &str, inner: &str| Some(&entry.entries()?.get(outer)?.1.entries()?.get(inner)?.1);
        let text = |node: &Node| node.text().map(str::to_owned);
        let omit = match find("result", "omit") {
            Some(Node { kind: Kind::List(items), .. }) => items.iter().filter_map(text).collect(),
            _ => Vec::new(),
        };
        Self {
            of_source: ToolKeys::all().find_map(|kind| find(kind.key, "pick")).and_then(text),
            pick: find("result", "pick").and_then(text),
            omit,
        }
    }

    /// Reads every entry of `root` that picks or omits something, by its pointer.
    pub(super) fn of_all(root: &Node) -> BTreeMap<String, Self> {
        let mut all = BTreeMap::new();
        for (section, (_, node)) in root.entries().into_iter().flatten() {
            if section == "defaults" {
                all.insert("/defaults".to_owned(), Self::of(node));
            }
            for (name, (_, entry)) in node.entries().filter(|_| holds_sources(section)).into_iter().flatten()
            {
                let picks = Some(Self::of(entry)).filter(|picks| *picks != Self::default());
                all.extend(picks.map(|picks| (format!("/{section}/{}", step(name)), picks)));
            }
        }
        all
    }
}
