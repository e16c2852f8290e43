//! Works out what each toolset holds.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::{Catalog, Entry, LeftOut, Name, Suggestions, UNKNOWN_TOOL_HELP, is_mounted, placeholder};
use crate::engine::config::keys::ToolsetEntry;
use crate::engine::config::policy::verify::{self, TOOLSET_NAME_HELP, is_toolset_name};
use crate::engine::config::{Code, Config, Diagnostic, step};
use crate::engine::tool::{EnvNeed, MetaTool};
use crate::sys::text::name::matches;
use crate::sys::text::show::excerpt;

/// Each toolset that a file defines can hold every tool, so their number bounds the work.
const MAX_DEFINED: usize = 1000;

#[derive(Default)]
pub(in crate::engine) struct Toolset {
    /// Every tool that it holds, compiled in or not.
    pub(in crate::engine) members: BTreeSet<Name>,
    /// The tools that it would hold too if they had no view. To disable or exclude the toolset covers them.
    pub(super) passed_over: BTreeSet<Name>,
    /// The tools that it names itself, rather than through `includes`.
    pub(in crate::engine) own: BTreeSet<Name>,
    pub(in crate::engine) includes: Vec<Name>,
    pub(in crate::engine) requires_env: Vec<EnvNeed>,
    pub(in crate::engine) requires_bin: Vec<String>,
}

impl Toolset {
    /// The tools that are meant where the toolset is disabled or excluded.
    pub(super) fn covered(&self) -> impl Iterator<Item = &Name> {
        self.members.iter().chain(&self.passed_over)
    }
}

impl Catalog {
    /// Whether to disable or exclude `toolset` withholds `tool`.
    pub(super) fn covers(&self, toolset: &str, tool: &str) -> bool {
        self.toolsets
            .get(toolset)
            .is_some_and(|one| one.members.contains(tool) || one.passed_over.contains(tool))
    }
}

/// Resolves every toolset, each after those that it depends on.
pub(super) fn resolve(
    config: &Config,
    entries: &BTreeMap<Name, Entry>,
    left_out: &BTreeMap<Name, LeftOut>,
    viewed: &BTreeSet<Name>,
    diagnostics: &mut Vec<Diagnostic>,
) -> IndexMap<Name, Toolset> {
    let mut homes: BTreeMap<_, _> =
        left_out.iter().map(|(name, tool)| (name.clone(), tool.toolset.clone())).collect();
    let mut aside = Vec::new();
    for (name, entry) in entries {
        aside.extend(entry.tool.meta.map(|_| name.clone()));
        // The others come with the tools that need them, whichever toolsets those are in.
        if matches!(entry.tool.meta, None | Some(MetaTool::ReadOutput)) {
            homes.insert(name.clone(), entry.policy.toolset.clone());
        }
    }
    let all = homes.keys().filter(|tool| !aside.contains(tool)).cloned().collect();
    let mut at_home = BTreeMap::<Name, BTreeSet<Name>>::from([("all".into(), all)]);
    for (tool, home) in &homes {
        at_home.entry(home.clone()).or_default().insert(tool.clone());
    }
    let servers = config.tools.sections.iter().map(|entry| entry.name.as_str());
    for name in config.toolsets_yaml.keys("/toolsets").chain(servers) {
        at_home.entry(name.into()).or_default();
    }
    let count = config.toolsets.toolsets.len();
    if count > MAX_DEFINED {
        let message = format!("there are {count} toolsets in all layers, and the limit is 1,000");
        let help = "define fewer; a tool's own `toolset` makes one with no definition";
        let origin = config.toolsets_yaml.last_key("/toolsets");
        diagnostics.push(Diagnostic::error(Code::TooLarge, origin, message, help));
        return IndexMap::new();
    }
    let done = IndexMap::new();
    let suggestions = Suggestions::new();
    let mut resolver = Resolver { config, homes, aside, viewed, at_home, done, suggestions, diagnostics };
    for name in resolver.in_order() {
        let toolset = resolver.toolset(&name);
        resolver.done.insert(name, toolset);
    }
    for (index, name) in config.toolsets.default.iter().flatten().enumerate() {
        resolver.expect_toolset(name, &format!("/default/{index}"));
    }
    resolver.done
}

struct Resolver<'a> {
    config: &'a Config,
    homes: BTreeMap<Name, Name>,
    /// The tools that only their exact names mean.
    aside: Vec<Name>,
    /// The tools that have a view. Only their exact names bring them into a toolset.
    viewed: &'a BTreeSet<Name>,
    /// Every toolset's name, with the tools that are at home in it.
    at_home: BTreeMap<Name, BTreeSet<Name>>,
    done: IndexMap<Name, Toolset>,
    suggestions: Suggestions,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl<'a> Resolver<'a> {
    fn entry(&self, name: &str) -> Option<&'a ToolsetEntry> {
        self.config.toolsets.toolsets.get(name).filter(|_| name != "all")
    }

    fn report(&mut self, code: Code, pointer: &str, message: String, help: impl Into<String>) {
        self.diagnostics.push(Diagnostic::error(code, self.config.toolsets_yaml.at(pointer), message, help));
    }

    /// The toolsets that `name` includes or excludes, with the pointer of each mention. An excluded
    /// name that is also a tool's means the tool.
    fn dependencies(&self, name: &str) -> Vec<(Name, String)> {
        let Some(entry) = self.entry(name) else { return Vec::new() };
        let includes = entry.includes.iter().enumerate().map(|(index, other)| ("includes", index, other));
        let excluded =
            entry.exclude.iter().enumerate().filter(|(_, other)| !self.homes.contains_key(other.as_str()));
        let all = includes.chain(excluded.map(|(index, other)| ("exclude", index, other)));
        let known = all.filter(|(.., other)| self.at_home.contains_key(other.as_str()));
        let own = format!("/toolsets/{}", step(name));
        known.map(|(key, index, other)| (other.as_str().into(), format!("{own}/{key}/{index}"))).collect()
    }

    /// Orders the toolsets depth first, on a stack of its own so that no chain is too long. A cycle is reported
    /// where it closes, and cut there.
    fn in_order(&mut self) -> Vec<Name> {
        let mut order = indexmap::IndexSet::new();
        let mut path = IndexMap::<Name, Vec<(Name, String)>>::new();
        for start in self.at_home.keys().cloned().collect::<Vec<_>>() {
            path.insert(start.clone(), self.dependencies(&start));
            while let Some((_, pending)) = path.last_mut() {
                match pending.pop() {
                    None => order.extend(path.pop().map(|(name, _)| name)),
                    Some((next, _)) if order.contains(&next) => {}
                    Some((next, pointer)) => match path.get_index_of(&next) {
                        None => drop(path.insert(next.clone(), self.dependencies(&next))),
                        Some(first) => {
                            let circle = path.keys().skip(first).take(20).chain([&next]);
                            let circle: Vec<_> = circle.map(|name| excerpt(name)).collect();
                            let message =
                                format!("toolsets depend on each other in a cycle: {}", circle.join(" -> "));
                            self.report(Code::Cycle, &pointer, message, "remove one of these mentions");
                        }
                    },
                }
            }
        }
        order.into_iter().collect()
    }

    fn toolset(&mut self, name: &Name) -> Toolset {
        let yaml = &self.config.toolsets_yaml;
        let pointer = format!("/toolsets/{}", step(name));
        if let Some(origin) = yaml.find(&pointer).filter(|_| !is_toolset_name(name)) {
            let message = format!("`{}` cannot name a toolset", excerpt(name));
            self.diagnostics.push(Diagnostic::error(Code::InvalidName, origin, message, TOOLSET_NAME_HELP));
        }
        let mut meant = self.at_home.get(name).cloned().unwrap_or_default();
        let Some(entry) = self.entry(name) else {
            let (own, passed_over) = self.without_viewed(meant, &[]);
            return Toolset { members: own.clone(), own, passed_over, ..Toolset::default() };
        };
        let reported = self.diagnostics.len();
        let flaws = verify::requirements(&entry.requires_env, "/requires_env");
        self.diagnostics.extend(flaws.into_iter().map(|flaw| yaml.place(&pointer, flaw)));

        if let Some(patterns) = &entry.tools {
            meant.clear();
            for (index, pattern) in patterns.iter().enumerate() {
                meant.extend(self.expect_tools(pattern, &format!("{pointer}/tools/{index}"), false));
            }
        }
        let named = entry.tools.as_deref().unwrap_or_default();
        let (own, mut passed_over) = self.without_viewed(meant, named);
        let mut members = own.clone();
        for (index, other) in entry.includes.iter().enumerate() {
            self.expect_toolset(other, &format!("{pointer}/includes/{index}"));
            if let Some(included) = self.done.get(other.as_str()) {
                members.extend(included.members.iter().cloned());
                passed_over.extend(included.passed_over.iter().cloned());
            }
        }
        let is_waiting =
            |name: &String| is_mounted(self.config, name) || self.config.tools.sections.is_server(name);
        let waits_for_server =
            entry.tools.iter().flatten().chain(&entry.includes).chain([&name.to_string()]).any(is_waiting);
        let is_judged = !waits_for_server && !self.config.is_partial && !yaml.is_damaged(&pointer);

        let before = members.clone();
        let file = yaml.key(&pointer).file;
        for (index, pattern) in entry.exclude.iter().enumerate() {
            let pointer = format!("{pointer}/exclude/{index}");
            let known = self.diagnostics.len();
            let excluded = self.expect_tools(pattern, &pointer, true);
            if yaml.at(&pointer).file != file {
                // An earlier file wrote it, for tools that may have gone since.
                self.diagnostics.truncate(known);
                self.warn_of_named(name, named, &excluded, &pointer);
            } else if is_judged && !excluded.is_empty() && !excluded.iter().any(|tool| before.contains(tool))
            {
                let message =
                    format!("`{name}` does not hold `{}`, so excluding it changes nothing", excerpt(pattern));
                let help = "remove it; to withhold a tool everywhere, give it `enabled: false`";
                self.diagnostics.push(Diagnostic::warning(Code::NoEffect, yaml.at(&pointer), message, help));
            }
            for tool in &excluded {
                members.remove(tool);
                passed_over.remove(tool);
            }
        }
        if is_judged && members.is_empty() && self.diagnostics.len() == reported {
            let others = self.at_home.keys().filter(|known| *known != name);
            let help = self.suggestions.help(name, others, "give it `tools` or `includes`");
            let message = format!("the toolset `{}` holds no tool", excerpt(name));
            self.diagnostics.push(Diagnostic::warning(Code::EmptyToolset, yaml.key(&pointer), message, help));
        }
        Toolset {
            members,
            passed_over,
            own,
            includes: entry.includes.iter().map(|other| other.as_str().into()).collect(),
            requires_env: entry.requires_env.iter().map(|need| EnvNeed(need.names().to_vec())).collect(),
            requires_bin: entry.requires_bin.clone(),
        }
    }

    /// Parts `tools` into those that a toolset holds, and those that have a view and are not `named` in full.
    fn without_viewed(
        &self,
        mut tools: BTreeSet<Name>,
        named: &[String],
    ) -> (BTreeSet<Name>, BTreeSet<Name>) {
        let is_passed_over =
            |tool: &Name| self.viewed.contains(tool) && !named.iter().any(|one| **one == **tool);
        let passed_over = tools.extract_if(.., is_passed_over).collect();
        (tools, passed_over)
    }

    /// Warns if the toolset `name` lists a tool in full that an earlier file has `excluded` from it, at `pointer`.
    fn warn_of_named(&mut self, name: &str, named: &[String], excluded: &[Name], pointer: &str) {
        let Some(index) = named.iter().position(|tool| excluded.iter().any(|one| **one == **tool)) else {
            return;
        };
        let yaml = &self.config.toolsets_yaml;
        let message =
            format!("`{name}` does not hold `{}`, since {} excludes it", named[index], yaml.at(pointer));
        let help = "remove it here, or lift what earlier files exclude with `exclude: null`";
        let origin = yaml.at(&format!("/toolsets/{}/tools/{index}", step(name)));
        self.diagnostics.push(Diagnostic::warning(Code::NoEffect, origin, message, help));
    }

    /// The tools that `pattern` means, of which there must be some.
    fn expect_tools(&mut self, pattern: &str, pointer: &str, may_be_toolset: bool) -> Vec<Name> {
        let start = pattern.split('*').next().unwrap_or_default();
        let from_start =
            self.homes.range::<str, _>((std::ops::Bound::Included(start), std::ops::Bound::Unbounded));
        let candidates = from_start.map(|(name, _)| name).take_while(|name| name.starts_with(start));
        let candidates = candidates.take(if pattern.contains('*') { usize::MAX } else { 1 });
        let mut found: Vec<_> = candidates
            .filter(|name| ***name == *pattern || matches(pattern, name) && !self.aside.contains(name))
            .cloned()
            .collect();
        let is_toolset = self.at_home.contains_key(pattern);
        if found.is_empty() && may_be_toolset && is_toolset {
            return self.done.get(pattern).into_iter().flat_map(Toolset::covered).cloned().collect();
        }
        if found.is_empty() && !self.config.is_partial && !is_mounted(self.config, pattern) {
            let toolsets = self.at_home.keys().filter(|_| may_be_toolset);
            let help = match is_toolset {
                true => "that is a toolset: name it under `includes`".to_owned(),
                false => self.suggestions.help(pattern, self.homes.keys().chain(toolsets), UNKNOWN_TOOL_HELP),
            };
            let what = if pattern.contains('*') { "that matches" } else { "called" };
            let message = format!("there is no tool {what} `{}`", excerpt(pattern));
            self.report(Code::UnknownTool, pointer, message, help);
        }
        if !may_be_toolset && (found.is_empty() || pattern.contains('*')) {
            found.extend(self.placeholders(pattern));
        }
        found
    }

    /// What stands for each server whose tools are not known, and might match `pattern`.
    fn placeholders(&self, pattern: &str) -> Vec<Name> {
        let might_match = |name: &String| {
            let prefix = name.trim_end_matches('*');
            pattern.starts_with(prefix)
                || pattern.split_once('*').is_some_and(|(start, _)| prefix.starts_with(start))
        };
        let servers = self.config.tools.sections.servers();
        let names = servers.map(|(entry, _)| placeholder(&entry.name)).filter(might_match);
        names.filter(|name| self.homes.contains_key(name.as_str())).map(Name::from).collect()
    }

    fn expect_toolset(&mut self, name: &str, pointer: &str) {
        if self.at_home.contains_key(name) || self.config.is_partial {
            return;
        }
        let help = match self.homes.get(name) {
            Some(home) => {
                format!("that is a tool: name it under a toolset's `tools`, or use its toolset `{home}`")
            }
            None => self.suggestions.help(name, self.at_home.keys(), "define it under `toolsets`"),
        };
        let message = format!("there is no toolset called `{}`", excerpt(name));
        self.report(Code::UnknownToolset, pointer, message, help);
    }
}
