//! What a program brings before any folder's YAML is applied, so that a lock can stand in for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::file::damaged;
use super::model::Requires;
use super::policy::is_default;
use super::{Comparison, Impact, Saved, schema};
use crate::engine::args::Exact;
use crate::engine::catalog::Entry;
use crate::engine::config::{ConfigFile, canonical};
use crate::engine::rack::RackInputs;
use crate::engine::tool::{EnvNeed, Options, PackFile, SettingsReader, Unbuilt, Unresolved};
use crate::sys::text::show::excerpt;
use crate::{Definition, Diagnostic, Error, Pack, Tool, Verdict};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Program {
    pub(super) tools: BTreeMap<String, Coded>,
    left_out: BTreeMap<String, LeftOut>,
    /// The packs' own files, weakest first.
    embedded: Vec<Embedded>,
}

/// A compiled or run-time tool. YAML cannot change its schemas, so they are not repeated here.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Coded {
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
struct LeftOut {
    toolset: String,
    cfg: String,
}

/// The lines of one pack's files.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Embedded {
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
            tools: tools.map(|tool| (tool.name.to_string(), Coded::of(tool))).collect(),
            left_out: left_out.collect(),
            embedded: embedded.filter(|files| !is_default(files)).collect(),
        }
    }
}

impl Coded {
    fn of(tool: &Tool) -> Self {
        let typed = tool.settings.as_ref().map(|settings| schema::sorted((settings.schema)()));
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

impl Saved {
    /// Packs that a configuration applies to just as it did to those of the program that was locked.
    pub(in crate::check) fn packs(&self) -> Result<Vec<Pack>, Diagnostic> {
        let Program { tools, left_out, embedded } = &self.lock.code;
        let mut own = Pack::empty();
        own.tools = tools.iter().map(|(name, coded)| self.stand_in(name, coded)).collect::<Result<_, _>>()?;
        own.left_out.extend(left_out.iter().map(|(name, LeftOut { toolset, cfg })| Unbuilt {
            name: name.as_str().into(),
            toolset: toolset.as_str().into(),
            cfg: cfg.as_str().into(),
        }));
        let layers = embedded.iter().zip(1..).map(|(Embedded { tools, toolsets }, number): (_, u32)| {
            let file = |file: ConfigFile, lines: &[String]| PackFile {
                name: format!("<pack {number} of {}>/{}", self.name, file.name()).into(),
                bytes: lines.join("\n").into_bytes().into(),
            };
            let mut pack = Pack::empty();
            pack.tools_yaml = Some(file(ConfigFile::Tools, tools));
            pack.toolsets_yaml = Some(file(ConfigFile::Toolsets, toolsets));
            pack
        });
        Ok(layers.chain([own]).collect())
    }

    fn stand_in(&self, name: &str, coded: &Coded) -> Result<Tool, Diagnostic> {
        let origin = self.at(&["code", "tools", name]);
        let flawed = |flaw: &str| damaged(origin.clone(), &format!("the tool `{}` {flaw}", excerpt(name)));
        let locked = self.lock.tools.get(name).ok_or_else(|| flawed("is under `code` alone"))?;
        let definition = Definition {
            name: name.into(),
            description: coded.description.as_str().into(),
            input_schema: Arc::new(locked.input_schema.clone()),
            output_schema: locked.output_schema.clone().map(Arc::new),
            read_only: false,
        };
        let mut tool = Tool::recorded(definition, coded.settings.is_some(), origin.clone())
            .toolset(&coded.toolset)
            .requires_bin(&coded.requires.bin);
        tool.unresolved
            .requires_env
            .extend(coded.requires.env.iter().map(|need| EnvNeed(need.iter().cloned().collect())));
        tool.settings = coded.settings.clone().filter(Value::is_object).map(settings_reader);
        tool.unresolved.options = coded.options.clone();
        if locked.policy.assess {
            tool = tool.assess(|_: Value, _| Verdict::deny("a lock file cannot judge a call"));
        }
        Entry::new(tool.clone()).flaw().map_or(Ok(tool), |flaw| Err(flawed(&flaw)))
    }
}

/// Judges settings by their type's schema, for want of the type.
fn settings_reader(schema: Value) -> SettingsReader {
    let exact = Exact::new(&schema);
    SettingsReader {
        schema: Arc::new(move || schema.clone()),
        fits: Arc::new(move |settings| {
            let mut settings = settings.cloned().unwrap_or_else(|| serde_json::json!({}));
            exact.problems(&mut settings).first().map_or(Ok(()), |(pointer, problem)| {
                Err(Error::new(format!("its settings do not fit, at `{pointer}`: {problem}")))
            })
        }),
    }
}

impl Comparison<'_> {
    /// Changes in code that YAML hides. They alter nothing now, but a stand-in would be out of date.
    pub(super) fn code(&mut self) {
        let (old, new) = (self.old, self.new);
        for (name, coded) in &new.code.tools {
            if old.code.tools.get(name) != Some(coded)
                && old.tools.get(name) == new.tools.get(name)
                && let Some(entry) = self.catalog.entries.get(name.as_str())
            {
                self.report(
                    Impact::Drift,
                    entry.tool.origin.clone(),
                    format!("what the code says of `{name}` has changed"),
                );
            }
        }
        // A tool that has come or gone is reported as that.
        let stays =
            |(name, _): &(&String, &LeftOut)| old.tools.contains_key(*name) == new.tools.contains_key(*name);
        if !old.code.left_out.iter().filter(stays).eq(new.code.left_out.iter().filter(stays)) {
            let message = "the tools that are not compiled in have changed".to_owned();
            self.report(Impact::Drift, self.saved.at(&["code", "left_out"]), message);
        }
        if old.code.embedded != new.code.embedded {
            let message = "the YAML that is embedded in the program has changed".to_owned();
            self.report(Impact::Drift, self.saved.at(&["code", "embedded"]), message);
        }
    }
}
