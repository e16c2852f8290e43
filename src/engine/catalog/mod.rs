//! Which tools there are, which of them a session is offered, and why.
//!
//! A `Catalog` is made once for each reading of the configuration, and never changes, so sessions share it with no
//! lock. An `Offer` is one session's choice from a catalog. It keeps a reason for every tool that it withholds, so that
//! no tool goes missing in silence.

mod availability;
mod deferred;
mod entry;
mod error;
mod explain;
mod explain_policy;
mod explain_result;
mod findings;
mod generated;
mod known_names;
mod layers;
pub(in crate::engine) mod models;
mod mounts;
pub(in crate::engine) mod needs;
mod offer;
mod policy;
mod project_files;
mod result_paths;
mod result_schema;
mod search;
mod secrets;
mod sections;
mod selection;
mod shaping;
mod sources;
pub(in crate::engine) mod tokens;
mod toolsets;
mod views;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::availability::{Availability, Withheld};
pub(crate) use self::entry::Entry;
pub use self::error::{BuildError, SessionError};
pub use self::explain::Explanation;
pub(crate) use self::known_names::KnownNames;
pub(in crate::engine) use self::mounts::{Mount, Mounting, placeholder};
pub(in crate::engine) use self::offer::{Offer, Offered};
use self::policy::Verifier;
pub(crate) use self::selection::Audience;
pub(in crate::engine) use self::selection::Selection;
pub(in crate::engine) use self::toolsets::Toolset;
pub(in crate::engine) use self::views::MAX_DEPTH as MAX_VIEW_DEPTH;
use crate::engine::config::{Code, Config, Diagnostic};
use crate::engine::ext::source::Source;
use crate::engine::tool::secrets::VariableRules;
use crate::engine::tool::{EnvNeed, MetaTool, Pack, Tool, Unbuilt};
use crate::sys::text::name;
use crate::sys::text::show::excerpt;

/// The most tools that a rack may have.
pub(crate) const MAX_TOOLS: usize = 10_000;

const UNKNOWN_TOOL_HELP: &str = "remove it here, or declare that tool in tools.yaml";

/// The name of a tool or a toolset.
pub(in crate::engine) type Name = Arc<str>;

/// A tool that is known by name alone.
pub(in crate::engine) struct LeftOut {
    pub(in crate::engine) toolset: Name,
    /// The `#[cfg]` that left it out of this build; empty if its declaration is broken.
    pub(in crate::engine) cfg: Name,
}

/// Every tool of a rack and every toolset, as the configuration makes them.
pub(crate) struct Catalog {
    pub(in crate::engine) config: Arc<Config>,
    pub(in crate::engine) mounting: Mounting,
    pub(in crate::engine) entries: BTreeMap<Name, Arc<Entry>>,
    pub(in crate::engine) left_out: BTreeMap<Name, LeftOut>,
    /// The tools that have a view.
    viewed: BTreeSet<Name>,
    /// Each comes after those that it includes.
    pub(in crate::engine) toolsets: indexmap::IndexMap<Name, Toolset>,
    /// The tool layer's own tools.
    pub(in crate::engine) meta_tools: Vec<(MetaTool, Name)>,
    /// Which variables the configuration names, and what it says of them.
    pub(in crate::engine) variables: Arc<VariableRules>,
    project_values: project_files::DotenvValues,
}

impl Catalog {
    /// A mistake in code is an error. One in `config` is reported, and as much as can be is built
    /// around it, so that one run finds every problem.
    pub(in crate::engine) fn new(
        packs: &[Pack],
        tools: &[Tool],
        config: Arc<Config>,
        mounting: Mounting,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Self, BuildError> {
        let mut entries = BTreeMap::<_, Entry>::new();
        let packed = packs.iter().flat_map(|pack| pack.tools.iter().map(|tool| (tool, pack.is_builtin)));
        let (for_generated, tools): (Vec<_>, Vec<_>) =
            tools.iter().partition(|tool| tool.meta == Some(MetaTool::ToolSchema));
        for (tool, is_builtin) in packed.chain(tools.into_iter().map(|tool| (tool, false))) {
            let mut entry = Entry::new(tool.clone());
            entry.is_builtin = is_builtin;
            let name = tool.name.to_string();
            let place = tool.origin.to_string();
            if let Some(flaw) = entry.flaw() {
                return Err(BuildError::InvalidTool { name: excerpt(&name), place, flaw });
            }
            if let Some(first) = entries.insert(Arc::clone(&tool.name), entry) {
                let first = first.tool.origin.to_string();
                return Err(BuildError::DuplicateTool { name, first, second: place });
            }
        }
        let mut left_out = BTreeMap::new();
        for Unbuilt { name, toolset, cfg } in packs.iter().flat_map(|pack| &pack.left_out).cloned() {
            left_out.insert(name, LeftOut { toolset, cfg });
        }

        Verifier::new(&config, &mounting.pool, diagnostics).add_sections(&mut entries);
        if entries.values().any(|entry| entry.tool.as_generated().is_some()) {
            for tool in for_generated {
                entries.entry(Arc::clone(&tool.name)).or_insert_with(|| Entry::new(tool.clone()));
            }
        }
        let is_untuned =
            |entry: &&Entry| entry.tool.meta.is_none() && !config.tools.tools.contains_key(&*entry.tool.name);
        let untuned = entries.values().filter(is_untuned).count();
        let count = untuned + config.tools.tools.len();
        let mut toolsets = indexmap::IndexMap::<Name, Toolset>::new();
        let sources = config.tools.tools.values().filter_map(|given| given.from.as_deref());
        let viewed = sources.map(Name::from).collect();
        if count > MAX_TOOLS {
            let message = format!("there are {count} tools, and the limit is 10,000");
            let origin = config.tools_yaml.last_key("/tools");
            let help = "have an entry give fewer, as an API does with `operations`, or split them over several racks";
            diagnostics.push(Diagnostic::error(Code::TooLarge, origin, message, help));
        } else {
            mounting.add(&config, &mut entries, diagnostics);
            Verifier::new(&config, &mounting.pool, diagnostics).apply(&mut entries, &mut left_out);
            left_out.retain(|name, _| !entries.contains_key(name));
            toolsets = toolsets::resolve(&config, &entries, &left_out, &viewed, diagnostics);
        }
        let names = |needs: &[EnvNeed]| needs.iter().flat_map(|need| need.0.clone()).collect::<Vec<_>>();
        let mut required: BTreeSet<_> =
            toolsets.values().flat_map(|toolset| names(&toolset.requires_env)).collect();
        for entry in entries.values_mut() {
            let of_home =
                toolsets.get(&entry.policy.toolset).map(|home| names(&home.requires_env)).unwrap_or_default();
            entry.required = [names(&entry.policy.requires_env), of_home].concat().into();
            required.extend(entry.required.iter().cloned());
        }
        let variables = Arc::new(secrets::rules(&config, required));
        for (name, _) in config.toolsets.toolsets.iter().filter(|(_, given)| given.defer) {
            for tool in toolsets.get(name.as_str()).into_iter().flat_map(|toolset| &toolset.members) {
                let is_said = config.tools.tools.get(&**tool).is_some_and(|own| own.policy.defer.is_some());
                if let Some(entry) = entries.get_mut(tool).filter(|_| !is_said) {
                    entry.policy.defer = true;
                }
            }
        }
        let meta_tools =
            entries.iter().filter_map(|(name, entry)| Some((entry.tool.meta?, Arc::clone(name)))).collect();
        let entries = entries.into_iter().map(|(name, entry)| (name, Arc::new(entry))).collect();
        let project_values = project_files::DotenvValues::default();
        Ok(Self {
            config,
            mounting,
            entries,
            left_out,
            viewed,
            toolsets,
            meta_tools,
            variables,
            project_values,
        })
    }

    /// Returns the entry of `tools` that declares the tool of `entry`, if one does.
    pub(in crate::engine) fn declaration(&self, entry: &Entry) -> Option<&dyn Source> {
        self.config.tools.tools.get(&**entry.handler()).filter(|_| entry.is_declared)?.declaration.source()
    }
}

/// Returns the mounted server that `name`, or a pattern, is under.
pub(in crate::engine) fn server_of<'a>(config: &Config, name: &'a str) -> Option<&'a str> {
    name.split_once("__").map(|(server, _)| server).filter(|server| config.tools.sections.is_server(server))
}

/// Whether `name` is under a mounted server, and so is for `mounts` to judge.
fn is_mounted(config: &Config, name: &str) -> bool {
    server_of(config, name).is_some()
}

/// Suggests the nearest of many names, for only so many mistakes: each costs a pass over them all.
struct Suggestions(usize);

impl Suggestions {
    fn new() -> Self {
        Self(200)
    }

    fn help<'a>(&mut self, wrong: &str, known: impl Iterator<Item = &'a Name>, otherwise: &str) -> String {
        if wrong.split_whitespace().nth(1).is_some() {
            return "no name holds a space: if these are several, put commas between them".to_owned();
        }
        self.0 = self.0.saturating_sub(1);
        let near = (self.0 > 0).then(|| name::nearest(wrong, known.map(|name| &**name))).flatten();
        near.map_or_else(|| otherwise.to_owned(), |near| format!("did you mean `{near}`?"))
    }
}
