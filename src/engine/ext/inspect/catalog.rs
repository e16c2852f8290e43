//! A read-only view of a built rack's tools and toolsets, for the command line and the server.

use super::Inspection;
use crate::engine::catalog::Explanation;
use crate::engine::catalog::{Catalog, Entry, placeholder};
use crate::engine::config::Folder;
use crate::engine::ext::source::Source;
use crate::engine::session::Session;

impl Catalog {
    /// The tool called `name`, offered or not.
    pub(crate) fn tool(&self, name: &str) -> Option<&Entry> {
        self.entries.get(name).map(|entry| &**entry)
    }

    /// Every tool, sorted by name.
    pub(crate) fn tools(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().map(|entry| &**entry)
    }

    /// The entry of `tools` that declares the tool, or the entry of a section that gives it.
    pub(crate) fn source_of(&self, entry: &Entry) -> Option<&dyn Source> {
        let of_section = || {
            let name = entry.server()?;
            Some(&*self.config.tools.sections.iter().find(|entry| entry.name == name)?.source)
        };
        self.declaration(entry).or_else(of_section)
    }

    pub(crate) fn toolset_names(&self) -> impl Iterator<Item = &str> {
        self.toolsets.keys().map(|name| &**name)
    }

    /// The names of the tools that `toolset` holds, sorted, if there is such a toolset.
    pub(crate) fn tools_in(&self, toolset: &str) -> Option<Vec<&str>> {
        Some(self.toolsets.get(toolset)?.members.iter().map(|name| &**name).collect())
    }

    pub(crate) fn description_of_toolset(&self, toolset: &str) -> Option<&str> {
        self.config.toolsets.toolsets.get(toolset)?.description.as_deref()
    }

    /// Whether opening a session may start programs or connections, and so take a while.
    pub(crate) fn connects_on_open(&self) -> bool {
        self.config.tools.sections.has_servers()
    }

    /// The texts of the YAML files, without those of `.env` files.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.config.texts.values().flatten().map(String::as_str)
    }
}

impl Inspection<'_> {
    pub(crate) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The configuration's folders, the lowest first.
    pub(crate) fn layers(&self) -> &[Folder] {
        &self.inspector.inputs.folders
    }
}

impl Entry {
    pub(crate) fn name(&self) -> &str {
        &self.tool.name
    }

    /// The tool's home toolset.
    pub(crate) fn toolset(&self) -> &str {
        &self.policy.toolset
    }

    pub(crate) fn is_builtin(&self) -> bool {
        self.is_builtin
    }

    /// Whether it is one of the tool layer's own, such as `read_output`.
    pub(crate) fn is_meta(&self) -> bool {
        self.tool.meta.is_some()
    }

    /// Whether its schema was derived from Rust types, rather than written by someone.
    pub(crate) fn is_compiled(&self) -> bool {
        self.tool.is_compiled()
    }

    /// The name of the entry in `tools.yaml` that gives this tool on connection, if one does.
    pub(crate) fn server(&self) -> Option<&str> {
        self.mounted.as_ref().map(|mounted| &*mounted.server)
    }
}

impl Session {
    /// Why the tools of `server` are not offered, if they are not even known.
    pub(crate) fn explain_server(&self, server: &str) -> Option<Explanation> {
        self.explain(&placeholder(server))
    }
}
