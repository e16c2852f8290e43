//! What a program brings before any folder's YAML is applied, so that a lock can stand in for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::lock::Requires;
use super::policy::is_default;
use super::{Inspector, Lock, Malformed, Origin};
use crate::engine::args::StrictSchema;
use crate::engine::catalog::Entry;
use crate::engine::config::{ConfigFile, canonical};
use crate::engine::ext::sorted_schema;
use crate::engine::rack::RackInputs;
use crate::engine::tool::{EnvNeed, Options, PackFile, SettingsReader, Unbuilt, Unresolved};
use crate::sys::text::show::excerpt;
use crate::{Definition, Error, Pack, Tool, Verdict};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Program {
    pub(crate) tools: BTreeMap<String, CompiledTool>,
    pub(crate) left_out: BTreeMap<String, LeftOut>,
    /// The packs' own files, weakest first.
    pub(crate) embedded: Vec<Embedded>,
}

/// A compiled or run-time tool. YAML cannot change its schemas, so they are not repeated here.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CompiledTool {
    description: String,
    toolset: String,
    #[serde(default, skip_serializing_if = "is_default", serialize_with = "super::policy::write_options")]
    options: Options,
    #[serde(default, skip_serializing_if = "is_default")]
    requires: Requires,
    /// The schema of its settings: `true` if it has no type for them, and none if it takes none.
    #[serde(skip_serializing_if = "Option::is_none")]
    settings: Option<Value>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LeftOut {
    toolset: String,
    cfg: String,
}

/// The lines of one pack's files.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Embedded {
    tools: Vec<String>,
    toolsets: Vec<String>,
}

impl Program {
    pub(super) fn of(RackInputs { packs, tools, .. }: &RackInputs) -> Self {
        let tools = packs.iter().flat_map(|pack| &pack.tools).chain(tools);
        let left_out = packs.iter().flat_map(|pack| &pack.left_out).map(|Unbuilt { name, toolset, cfg }| {
            (name.to_string(), LeftOut { toolset: toolset.to_string(), cfg: cfg.to_string() })
        });
        let embedded = packs.iter().map(|pack| Embedded {
            tools: canonical::lines(pack, ConfigFile::Tools),
            toolsets: canonical::lines(pack, ConfigFile::Toolsets),
        });
        Self {
            tools: tools.map(|tool| (tool.name.to_string(), CompiledTool::of(tool))).collect(),
            left_out: left_out.collect(),
            embedded: embedded.filter(|files| !is_default(files)).collect(),
        }
    }
}

impl CompiledTool {
    fn of(tool: &Tool) -> Self {
        let typed = tool.settings.as_ref().map(|settings| sorted_schema((settings.schema)()));
        let Unresolved { description, toolset, requires_env, requires_bin, options } = &tool.unresolved;
        Self {
            description: description.to_string(),
            toolset: toolset.to_string(),
            options: options.clone(),
            requires: Requires::of(requires_env, requires_bin),
            settings: typed.or(tool.takes_settings().then_some(Value::Bool(true))),
        }
    }
}

impl Inspector {
    /// Replaces the tools that were given in code by stand-ins for those that `lock` records. A configuration
    /// applies to these just as it did to the program that was locked.
    ///
    /// `file` names the lock in messages, and `locate` finds keys in it.
    pub(crate) fn stand_in(
        &mut self,
        lock: &Lock,
        file: &str,
        locate: impl Fn(&[&str]) -> Origin,
    ) -> Result<(), Malformed> {
        let Program { tools, left_out, embedded } = &lock.code;
        let mut own = Pack::empty();
        for (name, compiled) in tools {
            let keys = ["code", "tools", name];
            own.tools.push(compiled.stand_in(name, lock, locate(&keys)).map_err(|flaw| Malformed {
                keys: keys.map(str::to_owned).into(),
                cause: format!("the tool `{}` {flaw}", excerpt(name)),
            })?);
        }
        own.left_out.extend(left_out.iter().map(|(name, LeftOut { toolset, cfg })| Unbuilt {
            name: name.as_str().into(),
            toolset: toolset.as_str().into(),
            cfg: cfg.as_str().into(),
        }));
        let layers = embedded.iter().zip(1..).map(|(Embedded { tools, toolsets }, number): (_, u32)| {
            let embed = |which: ConfigFile, lines: &[String]| PackFile {
                name: format!("<pack {number} of {file}>/{}", which.name()).into(),
                bytes: lines.join("\n").into_bytes().into(),
            };
            let mut pack = Pack::empty();
            pack.tools_yaml = Some(embed(ConfigFile::Tools, tools));
            pack.toolsets_yaml = Some(embed(ConfigFile::Toolsets, toolsets));
            pack
        });
        self.inputs.packs = layers.chain([own]).collect();
        self.inputs.tools.clear();
        Ok(())
    }
}

impl CompiledTool {
    fn stand_in(&self, name: &str, lock: &Lock, origin: Origin) -> Result<Tool, String> {
        let locked = lock.tools.get(name).ok_or("is under `code` alone")?;
        let definition = Definition {
            name: name.into(),
            description: self.description.as_str().into(),
            input_schema: Arc::new(locked.input_schema.clone()),
            output_schema: locked.output_schema.clone().map(Arc::new),
            read_only: false,
        };
        let mut tool = Tool::recorded(definition, self.settings.is_some(), origin)
            .toolset(&self.toolset)
            .requires_bin(&self.requires.bin);
        tool.unresolved
            .requires_env
            .extend(self.requires.env.iter().map(|need| EnvNeed(need.iter().cloned().collect())));
        tool.settings = self.settings.clone().filter(Value::is_object).map(settings_reader);
        tool.unresolved.options = self.options.clone();
        if locked.policy.assess {
            tool = tool.assess(|_: Value, _| Verdict::deny("a lock file cannot judge a call"));
        }
        Entry::new(tool.clone()).flaw().map_or(Ok(tool), Err)
    }
}

/// Judges settings by their type's schema, for want of the type.
fn settings_reader(schema: Value) -> SettingsReader {
    let exact = StrictSchema::new(&schema);
    SettingsReader {
        schema: Arc::new(move || schema.clone()),
        fits: Arc::new(move |settings| {
            let settings = settings.cloned().unwrap_or_else(|| serde_json::json!({}));
            exact.first_problem(&settings).map_or(Ok(()), |(pointer, problem)| {
                Err(Error::new(format!("its settings do not fit, at `{pointer}`: {problem}")))
            })
        }),
    }
}
