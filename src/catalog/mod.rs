//! Which tools there are, which of them a session is offered, and why.

mod availability;
mod entry;
mod offer;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::availability::{Availability, Withheld};
pub(crate) use self::entry::Entry;
pub(crate) use self::offer::{Offer, Offered, Selection};
use crate::tool::glue::home_of;
use crate::tool::{Pack, Tool, name};

/// Why a rack could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// Two tools have one name.
    #[error(
        "two tools are called `{name}`, at {first} and at {second}: rename one, or give its registry a prefix"
    )]
    #[non_exhaustive]
    DuplicateTool {
        /// The name.
        name: String,
        /// The file and line of one.
        first: String,
        /// The file and line of the other.
        second: String,
    },
    /// A tool's name, toolset, description or schema cannot be used.
    #[error("the tool `{name}`, at {place}, {flaw}")]
    #[non_exhaustive]
    InvalidTool {
        /// The tool's name.
        name: String,
        /// Its file and line.
        place: String,
        /// What is wrong, and the fix.
        flaw: String,
    },
}

/// Why a session could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// A toolset to offer does not exist.
    #[error("there is no toolset called `{name}`{hint}")]
    #[non_exhaustive]
    UnknownToolset {
        /// The name that was given.
        name: String,
        /// The way out, to end the message with.
        hint: String,
    },
    /// A name to disable is neither a tool's nor a toolset's.
    #[error("cannot disable `{name}`, since no tool or toolset has that name{hint}")]
    #[non_exhaustive]
    UnknownName {
        /// The name that was given.
        name: String,
        /// The way out, to end the message with.
        hint: String,
    },
    /// An offered tool takes a [`State`](crate::State) that was not given.
    #[error(
        "the tool `{tool}` takes `State<{state}>`: give one to the rack or the session, with `.state(..)`"
    )]
    #[non_exhaustive]
    MissingState {
        /// The tool's name.
        tool: String,
        /// The name of the state's type.
        state: &'static str,
    },
    /// A child session asked for a scope that is not its parent's, or a root outside its parent's.
    #[error("a child session can only be narrower than its parent: leave its {what} as it is")]
    #[non_exhaustive]
    WiderThanParent {
        /// `scope` or `root`.
        what: &'static str,
    },
    /// The session's root is not a folder that can be used.
    #[error("cannot use {} as the session's root: {source}", path.display())]
    #[non_exhaustive]
    Root {
        /// The root that was given.
        path: std::path::PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
}

/// A tool that is in a registry's source, and that a `#[cfg]` left out of this build.
pub(crate) struct LeftOut {
    pub(crate) toolset: Arc<str>,
    pub(crate) cfg: &'static str,
}

/// Every tool of a rack, and every toolset.
pub(crate) struct Catalog {
    pub(crate) entries: BTreeMap<Arc<str>, Arc<Entry>>,
    pub(crate) left_out: BTreeMap<Arc<str>, LeftOut>,
    pub(crate) toolsets: BTreeMap<Arc<str>, BTreeSet<Arc<str>>>,
}

impl Catalog {
    pub(crate) fn new(packs: &[Pack], tools: &[Tool]) -> Result<Self, BuildError> {
        let mut entries = BTreeMap::<_, Arc<Entry>>::new();
        for tool in packs.iter().flat_map(|pack| &pack.tools).chain(tools) {
            let entry = Arc::new(Entry::new(tool.clone()));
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
        left_out.retain(|name, _| !entries.contains_key(name));

        let mut toolsets = BTreeMap::<_, BTreeSet<_>>::from([("all".into(), BTreeSet::new())]);
        let homes = entries.iter().map(|(name, entry)| (name, &entry.tool.toolset));
        for (name, home) in homes.chain(left_out.iter().map(|(name, tool)| (name, &tool.toolset))) {
            for toolset in [Arc::clone(home), "all".into()] {
                toolsets.entry(toolset).or_default().insert(Arc::clone(name));
            }
        }
        Ok(Self { entries, left_out, toolsets })
    }
}
