//! One reading of a configuration, to be looked at.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::{Document, Inspector, Lock, Origin};
use crate::Diagnostic;
use crate::engine::catalog::{Catalog, Entry};
use crate::engine::ext::source::{Programs, Source};
use crate::engine::tool::Vars;
use crate::sys::json::pointer::step;

/// A rack as far as its configuration allows one to be made.
pub(crate) struct Inspection<'a> {
    pub(super) inspector: &'a Inspector,
    pub(super) catalog: Catalog,
}

/// One toolset of an [`Inspection`].
pub(crate) struct InspectedToolset<'a> {
    pub(crate) name: &'a str,
    pub(crate) members: &'a BTreeSet<Arc<str>>,
    pub(crate) max_tokens: Option<usize>,
}

/// One tool of an [`Inspection`].
pub(crate) struct InspectedTool<'a> {
    pub(crate) name: &'a str,
    pub(crate) origin: &'a Origin,
    pub(crate) description: &'a str,
    /// The tool's home toolset.
    pub(crate) toolset: &'a str,
    pub(crate) is_enabled: bool,
    pub(crate) is_compiled: bool,
    pub(crate) is_read_only: bool,
    /// Whether an entry of a section gives the tool, so that its definition is not the user's own.
    pub(crate) is_mounted: bool,
    pub(crate) is_view: bool,
    /// The tool's entry in `tools.yaml`, if the tool is declared there.
    pub(crate) declaration: Option<&'a dyn Source>,
    entry: &'a Entry,
}

impl InspectedTool<'_> {
    pub(crate) fn input_schema(&self) -> &Value {
        self.entry.input_schema()
    }

    /// Whether someone else wrote the tool's schemas.
    pub(crate) fn is_foreign(&self) -> bool {
        self.entry.is_foreign
    }

    /// Whether a model is shown the description that someone else wrote.
    pub(crate) fn has_foreign_description(&self) -> bool {
        self.is_foreign() && self.entry.policy.description == self.entry.tool.unresolved.description
    }

    /// The name of the section's entry that gives the tool, if one does.
    pub(crate) fn server(&self) -> Option<&str> {
        self.entry.server()
    }

    pub(crate) fn estimated_tokens(&self) -> usize {
        self.entry.definition().estimated_tokens()
    }
}

impl Inspection<'_> {
    pub(crate) fn tools_yaml(&self) -> &Document {
        &self.catalog.config.tools_yaml
    }

    pub(crate) fn toolsets_yaml(&self) -> &Document {
        &self.catalog.config.toolsets_yaml
    }

    /// Returns the text of each file that was read, by its name in a message. The text of a `.env` is not kept.
    pub(crate) fn texts(&self) -> BTreeMap<Arc<str>, Option<String>> {
        self.catalog.config.texts.clone()
    }

    /// Whether every file could be read, and the tools are few enough to have been put in toolsets.
    pub(crate) fn is_whole(&self) -> bool {
        !self.catalog.config.is_partial && !self.catalog.toolsets.is_empty()
    }

    pub(crate) fn tool(&self, name: &str) -> Option<InspectedTool<'_>> {
        let entry = self.catalog.entries.get(name)?;

        Some(InspectedTool {
            name: &entry.tool.name,
            origin: &entry.tool.origin,
            description: &entry.policy.description,
            toolset: &entry.policy.toolset,
            is_enabled: entry.policy.enabled,
            is_compiled: entry.tool.is_compiled(),
            is_read_only: entry.policy.read_only,
            is_mounted: entry.mounted.is_some(),
            is_view: !entry.sources.is_empty(),
            declaration: self.catalog.declaration(entry).filter(|_| entry.sources.is_empty()),
            entry,
        })
    }

    pub(crate) fn tools(&self) -> impl Iterator<Item = InspectedTool<'_>> {
        self.catalog.entries.keys().filter_map(|name| self.tool(name))
    }

    /// Returns the `#[cfg]` that leaves the tool `name` out of this build. It is empty for a broken declaration.
    pub(crate) fn left_out(&self, name: &str) -> Option<&str> {
        self.catalog.left_out.get(name).map(|tool| &*tool.cfg)
    }

    pub(crate) fn toolsets(&self) -> impl Iterator<Item = InspectedToolset<'_>> {
        self.catalog.toolsets.iter().map(|(name, toolset)| InspectedToolset {
            name,
            members: &toolset.members,
            max_tokens: self.catalog.config.toolsets.toolsets.get(&**name).and_then(|given| given.max_tokens),
        })
    }

    /// Returns the entry `name` of a kind's top-level `section`.
    pub(crate) fn source(&self, section: &str, name: &str) -> Option<&dyn Source> {
        Some(&*self.catalog.config.tools.sections.get(section, name)?.source)
    }

    /// Returns the pointer to the entry `name` of whichever section has one.
    pub(crate) fn section_pointer(&self, name: &str) -> Option<String> {
        self.catalog
            .config
            .tools
            .sections
            .iter()
            .find(|entry| entry.name == name)
            .map(|entry| entry.pointer())
    }

    /// Lists the entries of the kinds' top-level sections, each with its pointer.
    pub(crate) fn section_entries(&self) -> impl Iterator<Item = (String, &dyn Source)> {
        self.catalog.config.tools.sections.iter().map(|entry| (entry.pointer(), &*entry.source))
    }

    /// Lists what each hook and each enabled source would run, with the pointer to its entry. No variable is read.
    pub(crate) fn programs(&self) -> Vec<(String, Programs)> {
        let vars = Vars::default();
        let mut found = Vec::new();
        for (name, hook) in &self.catalog.config.tools.hooks {
            for (key, argv) in [("before", &hook.before), ("after", &hook.after)] {
                let programs = argv.as_ref().map(|argv| Programs::of_hook(argv, &vars));
                found.extend(programs.map(|programs| (format!("/hooks/{}/{key}", step(name)), programs)));
            }
        }
        let declared = self.tools().filter(|tool| tool.is_enabled);
        let declared =
            declared.filter_map(|tool| Some((format!("/tools/{}", step(tool.name)), tool.declaration?)));
        let is_enabled =
            |source: &dyn Source| source.server().is_none_or(|server| server.policy().is_enabled);
        let sources = declared.chain(self.section_entries().filter(|(_, source)| is_enabled(*source)));
        found.extend(sources.filter_map(|(pointer, source)| Some((pointer, source.programs(&vars)?))));
        found
    }

    /// Lists the configuration's folders, as absolute paths.
    pub(crate) fn folders(&self) -> impl Iterator<Item = &Path> {
        self.catalog.config.access.config_folders.iter().map(|folder| &**folder)
    }

    /// Returns what a lock records of the rack.
    pub(crate) fn lock(&self) -> Lock {
        self.inspector.inputs.lock(&self.catalog)
    }

    /// Runs each tool's own `lint`, and reports the settings that do not fit.
    pub(crate) fn own_findings(&self) -> Vec<Diagnostic> {
        self.catalog.findings(self.inspector.data_dir.clone(), self.inspector.vars.get("HOME"))
    }
}
