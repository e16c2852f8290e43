//! Keeps a lock file short enough to review.
//!
//! A file has each description and schema once, and only a digest of those that come with this crate. A lock in memory
//! has them all, so nothing that compares two locks has to know where a file keeps them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Lock, LockedTool, Malformed};
use crate::engine::catalog::MAX_VIEW_DEPTH;
use crate::engine::config::policy::Impact;
use crate::engine::schema::{bare_schema, sorted_schema};
use crate::sys::ids::digest;

/// The part of the running program that comes with this crate.
#[derive(Default)]
pub(in crate::engine) struct Stock {
    /// Each such tool's description, as it is before any YAML.
    pub(in crate::engine) descriptions: BTreeMap<String, String>,
    /// Whether the program has nothing else.
    pub(in crate::engine) is_all: bool,
}

/// Makes two digests, joined by a dash: one of what the tool takes and gives, and one that has its words too.
fn digests(description: &str, tool: &LockedTool) -> String {
    let meaning = json!([bare_schema(&tool.input_schema), tool.output_schema.as_ref().map(bare_schema)]);
    let words = json!([description, tool.input_schema, tool.output_schema]);
    format!("{:.12}-{:.6}", digest(meaning.to_string()), digest(words.to_string()))
}

impl Lock {
    /// Leaves out what [`reread`](Self::reread) and [`complete`](Self::complete) put back.
    pub(crate) fn abridged(mut self) -> Self {
        self.code.take_if(|_| self.stock.is_all);
        for (name, tool) in &mut self.tools {
            // An application's lock stands in for its program, and so has all of that program's tools in full.
            if let Some(compiled) = self.code.as_mut().and_then(|code| code.tools.get_mut(name)) {
                if compiled.description == tool.description {
                    compiled.description.clear();
                }
            } else if let Some(description) = self.stock.descriptions.get(name) {
                tool.digest = Some(digests(description, tool));
                tool.drop_definition(description);
            } else if tool.from.is_some() {
                tool.drop_definition("");
                tool.settings = None;
                tool.action = None;
                tool.source.clear();
            }
        }
        for (name, listed) in self.mounted.values().flat_map(|listing| &listing.tools) {
            if let Some(tool) = self.tools.get_mut(name)
                && tool.input_schema == sorted_schema(listed.input_schema.clone())
                && tool.output_schema == listed.output_schema.clone().map(sorted_schema)
            {
                tool.drop_definition(&listed.description);
            }
        }
        self
    }

    /// Puts back what a file has elsewhere.
    pub(super) fn restore(&mut self) -> Result<(), Malformed> {
        for (name, listed) in self.mounted.values().flat_map(|listing| &listing.tools) {
            if let Some(tool) = self.tools.get_mut(name).filter(|tool| tool.is_abridged_in_place()) {
                let output_schema = listed.output_schema.clone().map(sorted_schema);
                tool.define(&listed.description, sorted_schema(listed.input_schema.clone()), output_schema);
            }
        }
        for (name, compiled) in self.code.iter_mut().flat_map(|code| &mut code.tools) {
            if let Some(tool) = self.tools.get(name).filter(|_| compiled.description.is_empty()) {
                compiled.description.clone_from(&tool.description);
            }
        }
        if let Some((name, _)) = self.tools.iter().find(|(_, tool)| tool.is_abridged_in_place()) {
            return Err(Malformed::at(["tools", name], "missing field `input_schema`".into()));
        }
        self.restore_views();
        Ok(())
    }

    /// Gives the tools that a file has only a digest of the definitions that they have in `current`, which the
    /// running program has made. A digest stays where it differs.
    ///
    /// What version 1 did not record is taken to be as it is in `current`, apart from the scripts.
    pub(crate) fn complete(&mut self, current: &Self) {
        for (name, tool) in self.tools.iter_mut().filter(|(_, tool)| tool.digest.is_some()) {
            if let Some((description, now)) =
                current.stock.descriptions.get(name).zip(current.tools.get(name))
            {
                tool.define(description, now.input_schema.clone(), now.output_schema.clone());
                tool.digest.take_if(|recorded| *recorded == digests(description, now));
            }
        }
        self.restore_views();
        if self.version == 1 {
            self.migrate(current);
        }
    }

    fn migrate(&mut self, current: &Self) {
        self.default.take_if(|names| current.default.is_none() && names.iter().eq(["all"]));
        self.rules.model.clone_from(&current.rules.model);
        for (name, hook) in &mut self.rules.hooks {
            hook.follows = current.rules.hooks.get(name).map(|now| now.follows.clone()).unwrap_or_default();
        }
        for (name, toolset) in &mut self.toolsets {
            toolset.ways = current.toolsets.get(name).and_then(|now| now.ways.clone());
        }
        for (name, compiled) in self.code.iter_mut().flat_map(|code| &mut code.tools) {
            compiled.builtin = current.is_builtin(name);
        }
    }

    fn restore_views(&mut self) {
        let abridged =
            self.tools.iter().filter(|(_, tool)| tool.from.is_some() && tool.input_schema.is_null());
        let restored: Vec<_> = abridged
            .filter_map(|(name, _)| {
                let handler = self.tools.get(self.sources(name).last()?)?;
                let schemas = (handler.input_schema.clone(), handler.output_schema.clone());
                let action = (handler.action.clone(), handler.source.clone());
                Some((name.clone(), schemas, handler.settings.clone(), action))
            })
            .collect();
        for (name, (input_schema, output_schema), settings, (action, source)) in restored {
            if let Some(view) = self.tools.get_mut(&name) {
                view.define("", input_schema, output_schema);
                view.settings = settings;
                view.action = action;
                view.source = source;
            }
        }
    }

    /// Lists the tools that the view `name` is made from, its own source first.
    pub(crate) fn sources(&self, name: &str) -> impl Iterator<Item = &str> {
        let source_of = |name: &str| self.tools.get(name)?.from.as_deref();
        // A file that was edited by hand may have a cycle.
        std::iter::successors(source_of(name), move |name| source_of(name)).take(MAX_VIEW_DEPTH)
    }

    /// Whether the running program has the tool `name` without any configuration.
    pub(crate) fn is_in_program(&self, name: &str) -> bool {
        self.stock.descriptions.contains_key(name)
            || self.code.as_ref().is_some_and(|code| code.tools.contains_key(name))
    }

    /// Whether `name` is one of the running program's built-in tools.
    pub(crate) fn is_builtin(&self, name: &str) -> bool {
        self.code.as_ref().and_then(|code| code.tools.get(name)).is_some_and(|compiled| compiled.builtin)
    }

    /// Says what it means that this crate's own definition of `name` is not the one that `old` has a digest of.
    pub(crate) fn stock_change(&self, name: &str, old: &LockedTool) -> Option<(Impact, [Value; 2])> {
        let before = old.digest.as_deref()?;
        let now = self.stock.descriptions.get(name).zip(self.tools.get(name));
        let now = now.map(|(description, tool)| digests(description, tool)).unwrap_or_default();
        let means_the_same = before.split('-').next() == now.split('-').next();
        Some((if means_the_same { Impact::Drift } else { Impact::Widening }, [before.into(), now.into()]))
    }
}

impl LockedTool {
    /// Whether the record has no schema, and neither a digest nor a source stands for one.
    fn is_abridged_in_place(&self) -> bool {
        self.input_schema.is_null() && self.digest.is_none() && self.from.is_none()
    }

    /// Leaves out the schemas, and the description too if it is `usual`.
    fn drop_definition(&mut self, usual: &str) {
        if self.description == usual {
            self.description.clear();
        }
        self.input_schema = Value::Null;
        self.output_schema = None;
    }

    fn define(&mut self, usual: &str, input_schema: Value, output_schema: Option<Value>) {
        if self.description.is_empty() {
            usual.clone_into(&mut self.description);
        }
        self.input_schema = input_schema;
        self.output_schema = output_schema;
    }
}
