//! Makes a lock's record of a rack, and stand-ins for a program's tools from such a record.

mod rules;
mod stand_in;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::RackInputs;
use crate::engine::catalog::{Catalog, Entry};
use crate::engine::config::policy::LockedPolicy;
use crate::engine::config::variables::all_as_written;
use crate::engine::config::{ConfigFile, canonical};
use crate::engine::ext::inspect::Records;
use crate::engine::ext::inspect::abridge::Stock;
use crate::engine::ext::inspect::lock::{
    CompiledTool, Embedded, LeftOut, Lock, LockedTool, LockedToolset, Program, Requires, Ways,
};
use crate::engine::ext::sorted_schema;
use crate::engine::ext::source::compact;
use crate::engine::tool::{EnvNeed, Tool, Unbuilt, Unresolved};

impl RackInputs {
    /// Returns what a lock records of `catalog`, which was read from these inputs.
    pub(in crate::engine) fn lock(&self, catalog: &Catalog) -> Lock {
        let entries =
            catalog.entries.iter().filter(|(_, entry)| !entry.is_placeholder() && entry.breakage().is_none());
        let tools: BTreeMap<_, _> =
            entries.map(|(name, entry)| (name.to_string(), locked(entry, catalog))).collect();
        let is_stock = |entry: &&Entry| entry.is_meta() || entry.is_builtin && entry.sources.is_empty();
        let described =
            |entry: &Entry| (entry.name().to_owned(), entry.tool.unresolved.description.to_string());
        let has_only_builtins = self.tools.is_empty() && self.packs.iter().all(|pack| pack.is_builtin);
        Lock {
            version: Records::VERSION,
            toolsets: toolsets(catalog, &tools),
            tools,
            default: catalog.config.toolsets.default.as_ref().map(|names| names.iter().cloned().collect()),
            rules: rules::record(catalog),
            scripts: BTreeMap::new(),
            code: Some(self.program()),
            mounted: catalog.mounting.records.iter().flat_map(|records| records.mounted.clone()).collect(),
            types: shared_types(catalog),
            stock: Stock {
                descriptions: catalog.tools().filter(is_stock).map(described).collect(),
                is_all: has_only_builtins && !self.packs.is_empty(),
            },
        }
    }

    fn program(&self) -> Program {
        let Self { packs, tools, .. } = self;
        let packed = packs.iter().flat_map(|pack| pack.tools.iter().map(|tool| (tool, pack.is_builtin)));
        let tools = packed.chain(tools.iter().map(|tool| (tool, false)));
        let left_out = packs.iter().flat_map(|pack| &pack.left_out).map(|Unbuilt { name, toolset, cfg }| {
            (name.to_string(), LeftOut { toolset: toolset.to_string(), cfg: cfg.to_string() })
        });
        let embedded = packs.iter().map(|pack| Embedded {
            tools: canonical::lines(pack, ConfigFile::Tools),
            toolsets: canonical::lines(pack, ConfigFile::Toolsets),
        });
        Program {
            tools: tools.map(|(tool, builtin)| (tool.name.to_string(), compiled(tool, builtin))).collect(),
            left_out: left_out.collect(),
            embedded: embedded.filter(|files| *files != Embedded::default()).collect(),
        }
    }
}

fn toolsets(catalog: &Catalog, tools: &BTreeMap<String, LockedTool>) -> BTreeMap<String, LockedToolset> {
    let built = |names: &BTreeSet<Arc<str>>| {
        names.iter().map(ToString::to_string).filter(|tool| tools.contains_key(tool)).collect()
    };
    let mut records = BTreeMap::<String, LockedToolset>::new();
    // The catalog has each toolset after those that it includes.
    for (name, toolset) in &catalog.toolsets {
        let mut included = toolset.includes.iter().filter_map(|other| records.get(&**other));
        let is_conditional =
            included.any(|other| other.ways.is_some() || other.requires != Requires::default());
        let includes = toolset.includes.iter().map(ToString::to_string);
        let record = LockedToolset {
            tools: built(&toolset.members),
            requires: requires(&toolset.requires_env, &toolset.requires_bin),
            ways: is_conditional.then(|| Ways { named: built(&toolset.own), includes: includes.collect() }),
        };
        records.insert(name.to_string(), record);
    }
    records
}

fn shared_types(catalog: &Catalog) -> BTreeMap<String, BTreeMap<String, Value>> {
    let mut by_entry = BTreeMap::<_, BTreeMap<_, _>>::new();
    for entry in catalog.tools() {
        let Some((server, root)) = entry.server().zip(entry.generated_schema()) else { continue };
        for (name, schema) in entry.shared_types(root) {
            by_entry.entry(server).or_default().entry(name).or_insert(schema);
        }
    }
    let recorded =
        |(name, schema): (Arc<str>, Arc<Value>)| (name.to_string(), sorted_schema(Value::clone(&schema)));
    by_entry
        .into_iter()
        .map(|(server, types)| (server.to_owned(), types.into_iter().map(recorded).collect()))
        .collect()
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
        digest: None,
        input_schema: sorted_schema(Value::clone(
            &entry.generated_schema().cloned().unwrap_or_else(|| tool.input_schema()),
        )),
        output_schema: tool.output_schema().map(sorted_schema),
        policy: LockedPolicy::new(policy, tool.assess.is_some()),
        requires: requires(&policy.requires_env, &policy.requires_bin),
        settings,
        action: tool.as_generated().map(|tool| compact(tool.record()).into()),
        source: catalog
            .declaration(entry)
            .map(|source| compact(all_as_written(source.record())))
            .unwrap_or_default(),
    }
}

fn compiled(tool: &Tool, builtin: bool) -> CompiledTool {
    let typed = tool.settings.as_ref().map(|settings| sorted_schema((settings.schema)()));
    let Unresolved { description, toolset, requires_env, requires_bin, options } = &tool.unresolved;
    CompiledTool {
        description: description.to_string(),
        toolset: toolset.to_string(),
        builtin,
        options: options.clone(),
        requires: requires(requires_env, requires_bin),
        settings: typed.or(tool.takes_settings().then_some(Value::Bool(true))),
    }
}

fn requires(env: &[EnvNeed], bin: &[String]) -> Requires {
    let env = env.iter().map(|need| need.0.iter().cloned().collect()).collect();
    Requires { env, bin: bin.iter().cloned().collect() }
}
