//! Which tools there are, which of them a session is offered, and why.

mod availability;
mod entry;
mod error;
mod explain;
mod needs;
mod offer;
mod policy;
mod selection;
pub(crate) mod tokens;
mod toolsets;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::availability::{Availability, Withheld};
pub(crate) use self::entry::Entry;
pub use self::error::{BuildError, SessionError};
pub use self::explain::Explanation;
pub(crate) use self::offer::{Offer, Offered};
pub(crate) use self::selection::Selection;
pub(crate) use self::toolsets::Toolset;
use crate::config::{Code, Config, Diagnostic};
use crate::tool::glue::home_of;
use crate::tool::{Pack, Tool, name};

/// The most tools that a rack may have.
const MAX_TOOLS: usize = 10_000;

/// The tool names of a catalog, and the like.
pub(crate) type Name = Arc<str>;

/// A tool that is known by name alone.
pub(crate) struct LeftOut {
    pub(crate) toolset: Name,
    /// The `#[cfg]` that left it out of this build; empty if its declaration is broken.
    pub(crate) cfg: &'static str,
}

/// Every tool of a rack and every toolset, as the configuration makes them.
pub(crate) struct Catalog {
    pub(crate) config: Config,
    pub(crate) entries: BTreeMap<Name, Arc<Entry>>,
    pub(crate) left_out: BTreeMap<Name, LeftOut>,
    /// Each comes after those that it includes.
    pub(crate) toolsets: indexmap::IndexMap<Name, Toolset>,
}

impl Catalog {
    /// A mistake in code is an error. One in `config` is reported, and as much as can be is built
    /// around it, so that one run finds every problem.
    pub(crate) fn new(
        packs: &[Pack],
        tools: &[Tool],
        config: Config,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Self, BuildError> {
        let mut entries = BTreeMap::<_, Entry>::new();
        for tool in packs.iter().flat_map(|pack| &pack.tools).chain(tools) {
            let entry = Entry::new(tool.clone());
            let (name, place) = (tool.name.to_string(), tool.origin.to_string());
            if let Some(flaw) = entry.flaw() {
                return Err(BuildError::InvalidTool { name: name::excerpt(&name), place, flaw });
            }
            if let Some(first) = entries.insert(Arc::clone(&tool.name), entry) {
                return Err(BuildError::DuplicateTool {
                    name,
                    first: first.tool.origin.to_string(),
                    second: place,
                });
            }
        }
        let mut left_out = BTreeMap::new();
        for pack in packs {
            for tool in pack.generated.left_out {
                let home = if tool.toolset.is_empty() { home_of(tool.module) } else { tool.toolset };
                left_out
                    .insert(pack.renamed(tool.name), LeftOut { toolset: pack.rehomed(home), cfg: tool.cfg });
            }
        }

        let untuned = entries.keys().filter(|name| !config.tools.tools.contains_key(&***name)).count();
        let count = untuned + config.tools.tools.len();
        let mut toolsets = Default::default();
        if count > MAX_TOOLS {
            let message = format!("there are {count} tools, and the limit is 10,000");
            diagnostics.push(Diagnostic::error(
                Code::TooLarge,
                config.tools_yaml.key("/tools"),
                message,
                "split them over several racks",
            ));
        } else {
            policy::apply(&config, &mut entries, &mut left_out, diagnostics);
            left_out.retain(|name, _| !entries.contains_key(name));
            let homes = entries.iter().map(|(name, entry)| (name, &entry.tool.toolset));
            let homes = homes.chain(left_out.iter().map(|(name, tool)| (name, &tool.toolset)));
            toolsets = toolsets::resolve(
                &config,
                homes.map(|(name, home)| (Arc::clone(name), Arc::clone(home))).collect(),
                diagnostics,
            );
        }
        let entries = entries.into_iter().map(|(name, entry)| (name, Arc::new(entry))).collect();
        Ok(Self { config, entries, left_out, toolsets })
    }

    /// Whether a tool or a toolset requires the variable `name`.
    pub(crate) fn requires(&self, name: &str) -> bool {
        let of_tools = self.entries.values().flat_map(|entry| &entry.tool.requires_env);
        of_tools
            .chain(self.toolsets.values().flat_map(|toolset| &toolset.requires_env))
            .any(|need| need.0.iter().any(|one| one == name))
    }
}

/// Whether `name` is that of a mounted server's tool, which only the server can confirm.
fn is_mounted(config: &Config, name: &str) -> bool {
    name.split_once("__").is_some_and(|(server, _)| config.tools.mcp_servers.contains_key(server))
}

/// Suggests the nearest of many names, for only so many mistakes: each costs a pass over them all.
struct Suggestions(usize);

impl Suggestions {
    fn new() -> Self {
        Self(200)
    }

    fn help<'a>(&mut self, wrong: &str, known: impl Iterator<Item = &'a str>, otherwise: &str) -> String {
        self.0 = self.0.saturating_sub(1);
        let near = (self.0 > 0).then(|| name::nearest(wrong, known)).flatten();
        near.map_or_else(|| otherwise.to_owned(), |near| format!("did you mean `{near}`?"))
    }
}
