//! Traces whether a tool is offered back to the lines that decide it.

use std::fmt;

use serde::Serialize;

use super::needs::Needs;
use super::{Availability, Catalog, Entry, Offer, Selection, Withheld};
use crate::engine::config::{step, variables};
use crate::engine::tool::secrets::{Reason, Strength};
use crate::engine::tool::{CredentialStatus, Origin, Vars};
use crate::sys::text::name::matches;
use crate::sys::text::show::{excerpt, list};

/// Why one tool is or is not offered. It displays as `toolrack explain` prints it.
#[derive(Debug, Clone, Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    availability: Availability,
    facts: Vec<Fact>,
}

#[derive(Debug, Clone, Serialize)]
struct Fact {
    text: String,
    file: Option<String>,
    line: Option<u32>,
}

impl Explanation {
    /// Whether the tool is offered, and why not.
    pub fn availability(&self) -> &Availability {
        &self.availability
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.availability.reason() {
            None => writeln!(f, "`{}` is offered", self.availability.name())?,
            Some(reason) => writeln!(f, "`{}` is not offered: {reason}", self.availability.name())?,
        }
        self.facts.iter().try_for_each(|fact| match (&fact.file, fact.line) {
            (Some(file), Some(line)) => writeln!(f, "  {file}:{line}: {}", fact.text),
            _ => writeln!(f, "  {}", fact.text),
        })
    }
}

impl Offer {
    pub(in crate::engine) fn explain(&self, selection: &Selection, tool: &str) -> Option<Explanation> {
        let availability = self.availability_of(tool)?.clone();
        let tool = availability.name();
        let mut tracer = Tracer { catalog: &self.catalog, tool, facts: Vec::new() };
        if let Some(entry) = self.catalog.entries.get(tool) {
            let how = match (entry.sources.first(), &entry.mounted) {
                (Some(source), _) => format!("made a view of `{}`", source.name),
                (None, Some(mounted)) if mounted.own_name.is_none() && !mounted.is_placeholder => {
                    "generated".to_owned()
                }
                (None, Some(_)) => "mounted".to_owned(),
                (None, None) if entry.is_declared => "declared".to_owned(),
                (None, None) => "defined".to_owned(),
            };
            let text = format!("it is {how} here, at home in `{}`", entry.policy.toolset);
            tracer.add(Some(entry.tool.origin.clone()), text);
            if let Some((origin, what)) = entry.tool.as_generated().map(|tool| tool.provenance()) {
                tracer.add(Some(origin), format!("it is made from {what}"));
            }
            tracer.views();
            tracer.choice(selection);
            tracer.requirements(entry, selection, &mut Needs::new(&self.vars, &self.session_state.root));
            if availability.withheld() == Some(Withheld::CheckFailed) {
                let place = tracer.set_by("settings").unwrap_or_else(|| entry.tool.origin.clone());
                tracer.add(Some(place), availability.reason().unwrap_or_default());
            }
            tracer.policy(entry);
            tracer.shaping(entry);
            tracer.result(entry);
            tracer.credentials(entry, &self.vars);
        }
        let facts = tracer.facts;
        Some(Explanation { availability, facts })
    }
}

pub(super) struct Tracer<'a> {
    pub(super) catalog: &'a Catalog,
    tool: &'a str,
    facts: Vec<Fact>,
}

impl Tracer<'_> {
    pub(super) fn add(&mut self, origin: Option<Origin>, text: String) {
        let (file, line) = origin.map(|origin| (origin.file.to_string(), origin.line)).unzip();
        self.facts.push(Fact { text, file, line });
    }

    fn holds(&self, toolset: &str) -> bool {
        self.catalog.holds(toolset, self.tool)
    }

    /// Finds the tool's own key in `tools.yaml`.
    fn set_by(&self, key: &str) -> Option<Origin> {
        self.catalog.config.tools_yaml.find(&format!("/tools/{}/{key}", self.tool))
    }

    fn views(&mut self) {
        let config = &self.catalog.config;
        for (name, _) in
            config.tools.tools.iter().filter(|(_, given)| given.from.as_deref() == Some(self.tool))
        {
            let origin = config.tools_yaml.at(&format!("/tools/{}/from", step(name)));
            self.add(
                Some(origin),
                format!("`{name}` is a view of it, so only a toolset that names it in full holds it"),
            );
        }
    }

    fn choice(&mut self, selection: &Selection) {
        for name in &selection.disabled {
            if name == self.tool {
                self.add(None, "the session disables it by name, and disabling always wins".into());
            } else if self.catalog.covers(name, self.tool) {
                self.add(None, format!("the session disables `{name}`, and disabling always wins"));
                self.membership(name);
            }
        }
        let chosen = selection.toolsets(self.catalog);
        let default = self.catalog.config.toolsets_yaml.find("/default");
        let names = if chosen.is_empty() { "no toolset".to_owned() } else { list(&chosen) };
        match (&selection.toolsets, default) {
            (Some(_), _) => self.add(None, format!("the session chooses {names}")),
            (None, Some(default)) => self.add(Some(default), format!("`default` chooses {names}")),
            (None, None) => return self.add(None, "no `default` is set, so every tool is chosen".into()),
        }
        match chosen.iter().find(|name| self.holds(name)) {
            Some(name) => self.membership(name),
            None => self.exclusions(chosen),
        }
    }

    /// Tells the way from `toolset`, which holds the tool, down to the line that names it.
    fn membership(&mut self, toolset: &str) {
        let config = &self.catalog.config;
        let mut name = toolset;
        while name != "all" {
            let at =
                |rest: String| Some(config.toolsets_yaml.at(&format!("/toolsets/{}/{rest}", step(name))));
            let entry = config.toolsets.toolsets.get(name);
            if self.catalog.toolsets.get(name).is_some_and(|toolset| toolset.own.contains(self.tool)) {
                let mut patterns = entry.iter().flat_map(|entry| entry.tools.iter().flatten()).enumerate();
                let is_viewed = self.catalog.viewed.contains(self.tool);
                let brings =
                    |pattern: &str| pattern == self.tool || !is_viewed && matches(pattern, self.tool);
                return match patterns.find(|(_, pattern)| brings(pattern)) {
                    Some((index, pattern)) => {
                        self.add(at(format!("tools/{index}")), format!("`{name}` lists `{pattern}`"))
                    }
                    None => {
                        let origin = config.toolsets_yaml.find(&format!("/toolsets/{}", step(name)));
                        self.add(origin, format!("`{name}` holds the tools that are at home in it"));
                    }
                };
            }
            let mut includes = entry.into_iter().flat_map(|entry| &entry.includes).enumerate();
            let Some((index, inner)) = includes.find(|(_, inner)| self.holds(inner)) else { return };
            self.add(at(format!("includes/{index}")), format!("`{name}` includes `{inner}`"));
            name = inner;
        }
    }

    /// Tells every rule below the `chosen` toolsets, none of which holds the tool, that keeps it out.
    fn exclusions(&mut self, chosen: Vec<&str>) {
        let config = &self.catalog.config;
        let mut involved: indexmap::IndexSet<&str> = chosen.into_iter().collect();
        let mut next = 0;
        while let Some(&name) = involved.get_index(next) {
            next += 1;
            let Some(entry) = config.toolsets.toolsets.get(name) else { continue };
            involved.extend(entry.includes.iter().map(String::as_str));
            for (index, pattern) in entry.exclude.iter().enumerate() {
                let is_tool = self.catalog.entries.contains_key(pattern.as_str());
                if matches(pattern, self.tool) || !is_tool && self.catalog.covers(pattern, self.tool) {
                    let origin =
                        config.toolsets_yaml.at(&format!("/toolsets/{}/exclude/{index}", step(name)));
                    self.add(Some(origin), format!("`{name}` excludes `{pattern}`"));
                }
            }
        }
        let mut holders: Vec<_> = self.catalog.toolsets.keys().filter(|name| self.holds(name)).collect();
        holders.sort();
        self.add(None, format!("the toolsets that hold it are {}", list(holders)));
    }

    fn requirements(&mut self, entry: &Entry, selection: &Selection, needs: &mut Needs<'_>) {
        let catalog = self.catalog;
        let Entry { tool, policy, .. } = entry;
        let key_of = |kind| if kind == Withheld::MissingVariable { "requires_env" } else { "requires_bin" };
        for lack in needs.unmet("it", &policy.requires_env, &policy.requires_bin) {
            let origin = self.mention(&lack.reason).unwrap_or_else(|| tool.origin.clone());
            self.add(Some(origin), lack.reason);
        }
        let chosen = selection.choose(catalog, needs);
        for (toolset, lacks) in chosen.lacking(self.tool, &policy.toolset) {
            for lack in lacks {
                let pointer = format!("/toolsets/{}/{}", step(toolset), key_of(lack.kind));
                self.add(Some(catalog.config.toolsets_yaml.key(&pointer)), lack.reason.clone());
            }
        }
    }

    /// Where `tools.yaml` gives this tool the requirement that `reason` names.
    fn mention(&self, reason: &str) -> Option<Origin> {
        let yaml = &self.catalog.config.tools_yaml;
        let own = format!("/tools/{}/", self.tool);
        let mut found = None;
        let words: Vec<_> = reason.split([' ', ',', '`']).collect();
        yaml.each_text(&mut |pointer, text| {
            let is_listed = pointer.contains("/requires_") && words.contains(&text);
            let is_implied = variables::required(text).any(|name| words.contains(&name));
            if (is_listed || is_implied)
                && (pointer.starts_with(&own) || found.is_none() && pointer.starts_with("/defaults/"))
            {
                found = Some(yaml.at(pointer));
            }
        });
        found
    }

    /// Tells each variable that is taken for a credential, by its name alone.
    fn credentials(&mut self, entry: &Entry, vars: &Vars) {
        let config = &self.catalog.config;
        for (name, standing @ CredentialStatus { reason, strength }) in vars.credentials() {
            let why = match reason {
                Reason::Given => "it was given as a secret",
                Reason::Added => "`secrets.add` lists it",
                Reason::Use => "the configuration uses it as one",
                Reason::Name => "of its name",
                Reason::Form => "of the form of its value",
                Reason::Copy => "it is a copy of another",
            };
            let access = if entry.required.contains(&name) {
                "this tool requires it"
            } else if vars.raw(&name).is_some() && !standing.is_withheld(name.as_ref()) {
                "programs get it, since they need their proxy"
            } else {
                "it is withheld from this tool's programs"
            };
            let masked = match strength {
                Strength::Weak => "only after its own name or as a URL's password",
                Strength::Declared | Strength::Strong => "everywhere",
            };
            let listed = config.tools.secrets.add.iter().position(|added| *added == name);
            let origin = listed.map(|index| config.tools_yaml.at(&format!("/secrets/add/{index}")));
            let name = excerpt(&name);
            let text = format!("`{name}` is a credential because {why}: {access}, and it is masked {masked}");
            self.add(origin, text);
        }
        for (index, name) in config.tools.secrets.ignore.iter().enumerate() {
            if !config.tools.secrets.add.contains(name) {
                let origin = config.tools_yaml.at(&format!("/secrets/ignore/{index}"));
                self.add(Some(origin), format!("`{name}` is not taken for a credential"));
            }
        }
    }
}
