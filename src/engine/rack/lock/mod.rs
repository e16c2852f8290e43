//! Makes a lock's record of a rack, and stand-ins for a program's tools from such a record.

mod rules;
mod stand_in;

use std::collections::BTreeMap;

use serde_json::Value;

use super::RackInputs;
use crate::engine::catalog::{Catalog, Entry};
use crate::engine::config::policy::LockedPolicy;
use crate::engine::config::variables::all_as_written;
use crate::engine::config::{ConfigFile, canonical};
use crate::engine::ext::inspect::Records;
use crate::engine::ext::inspect::lock::{
    CompiledTool, Embedded, LeftOut, Lock, LockedTool, LockedToolset, Program, Requires,
};
use crate::engine::ext::sorted_schema;
use crate::engine::ext::source::compact;
use crate::engine::tool::{EnvNeed, Tool, Unbuilt, Unresolved};

impl RackInputs {
    /// Returns what a lock records of `catalog`, which was read from these inputs.
    pub(in crate::engine) fn lock(&self, catalog: &Catalog) -> Lock {
        let entries = catalog.entries.iter().filter(|(_, entry)| !entry.is_placeholder());
        let tools: BTreeMap<_, _> =
            entries.map(|(name, entry)| (name.to_string(), locked(entry, catalog))).collect();
        let toolsets = catalog.toolsets.iter().map(|(name, toolset)| {
            let built =
                toolset.members.iter().map(ToString::to_string).filter(|tool| tools.contains_key(tool));
            let requires = requires(&toolset.requires_env, &toolset.requires_bin);
            (name.to_string(), LockedToolset { tools: built.collect(), requires })
        });
        let default = catalog.config.toolsets.default.clone().unwrap_or_else(|| vec!["all".into()]);
        Lock {
            version: Records::VERSION,
            toolsets: toolsets.collect(),
            tools,
            default: default.into_iter().collect(),
            rules: rules::record(&catalog.config.tools),
            code: self.program(),
            mounted: catalog.mounting.records.iter().flat_map(|records| records.mounted.clone()).collect(),
        }
    }

    fn program(&self) -> Program {
        let Self { packs, tools, .. } = self;
        let tools = packs.iter().flat_map(|pack| &pack.tools).chain(tools);
        let left_out = packs.iter().flat_map(|pack| &pack.left_out).map(|Unbuilt { name, toolset, cfg }| {
            (name.to_string(), LeftOut { toolset: toolset.to_string(), cfg: cfg.to_string() })
        });
        let embedded = packs.iter().map(|pack| Embedded {
            tools: canonical::lines(pack, ConfigFile::Tools),
            toolsets: canonical::lines(pack, ConfigFile::Toolsets),
        });
        Program {
            tools: tools.map(|tool| (tool.name.to_string(), compiled(tool))).collect(),
            left_out: left_out.collect(),
            embedded: embedded.filter(|files| *files != Embedded::default()).collect(),
        }
    }
}

fn locked(entry: &Entry, catalog: &Catalog) -> LockedTool {
    let Entry { tool, policy, .. } = entry;
    let mut settings = entry.settings.as_deref().cloned().map(all_as_written);
    if let Some(settings) = &mut settings {
        settings.sort_all_objects();
    }
    LockedTool {
        from: entry.sources.first().map(|source| source.name.to_string()),
        description: policy.description.to_string(),
        toolset: policy.toolset.to_string(),
        input_schema: sorted_schema(Value::clone(&tool.input_schema())),
        output_schema: tool.output_schema().map(sorted_schema),
        policy: LockedPolicy::new(policy, tool.assess.is_some()),
        requires: requires(&policy.requires_env, &policy.requires_bin),
        settings,
        source: catalog
            .declaration(entry)
            .map(|source| compact(all_as_written(source.record())))
            .unwrap_or_default(),
    }
}

fn compiled(tool: &Tool) -> CompiledTool {
    let typed = tool.settings.as_ref().map(|settings| sorted_schema((settings.schema)()));
    let Unresolved { description, toolset, requires_env, requires_bin, options } = &tool.unresolved;
    CompiledTool {
        description: description.to_string(),
        toolset: toolset.to_string(),
        options: options.clone(),
        requires: requires(requires_env, requires_bin),
        settings: typed.or(tool.takes_settings().then_some(Value::Bool(true))),
    }
}

fn requires(env: &[EnvNeed], bin: &[String]) -> Requires {
    let env = env.iter().map(|need| need.0.iter().cloned().collect()).collect();
    Requires { env, bin: bin.iter().cloned().collect() }
}
