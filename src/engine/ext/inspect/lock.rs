//! What a lock file holds. Everything in it is sorted, and nothing depends on the machine.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::code::Program;
use super::policy::is_default;
use super::rules::Rules;
use super::{InspectedTool, Inspection, Records};
use crate::Approval;
use crate::engine::catalog::Entry;
use crate::engine::config::policy::{Impact, LockedPolicy};
use crate::engine::ext::sorted_schema;
use crate::engine::ext::source::{Form, Listing, Section, Source, ToolKeys};
use crate::engine::tool::EnvNeed;
use crate::sys::text::show::excerpt;

pub(crate) type Names = BTreeSet<String>;

/// A release that adds a key anywhere in the lock has to raise [`Records::VERSION`]: an earlier one would
/// otherwise call the file damaged, and write it again without that key.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a `version`")]
pub(crate) struct Lock {
    pub(crate) version: u64,
    pub(crate) tools: BTreeMap<String, LockedTool>,
    pub(crate) toolsets: BTreeMap<String, LockedToolset>,
    pub(crate) default: Names,
    pub(crate) rules: Rules,
    pub(crate) code: Program,
    /// What each server listed, before any YAML was applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) mounted: BTreeMap<String, Listing>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct LockedTool {
    pub(crate) description: String,
    pub(crate) toolset: String,
    pub(crate) input_schema: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) output_schema: Option<Value>,
    #[serde(serialize_with = "super::policy::write")]
    pub(super) policy: LockedPolicy,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) requires: Requires,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) settings: Option<Value>,
    /// What the tool's kind of source records of it. [`Lock::reread`] refuses any other key.
    #[serde(flatten)]
    pub(crate) source: Map<String, Value>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LockedToolset {
    /// The toolset's members that are in this build.
    pub(crate) tools: Names,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) requires: Requires,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Requires {
    /// One variable of each set must be there.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) env: BTreeSet<Names>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) bin: Names,
}

/// A part of a lock file that its kind of source cannot read.
pub(crate) struct Malformed {
    /// The keys that lead to the part.
    pub(crate) keys: Vec<String>,
    pub(crate) cause: String,
}

impl Inspection<'_> {
    /// Returns what a lock records of the rack.
    pub(crate) fn lock(&self) -> Lock {
        let catalog = &self.catalog;
        let config = &catalog.config;
        let tools = self.tools().filter(|tool| !tool.entry.is_placeholder());
        let tools = tools.map(|tool| (tool.name.to_owned(), LockedTool::of(&tool)));
        let toolsets = catalog.toolsets.iter().map(|(name, toolset)| {
            let built = toolset
                .members
                .iter()
                .filter(|tool| catalog.entries.get(*tool).is_some_and(|entry| !entry.is_placeholder()));
            let requires = Requires::of(&toolset.requires_env, &toolset.requires_bin);
            (name.to_string(), LockedToolset { tools: built.map(ToString::to_string).collect(), requires })
        });
        Lock {
            version: Records::VERSION,
            tools: tools.collect(),
            toolsets: toolsets.collect(),
            default: config
                .toolsets
                .default
                .clone()
                .unwrap_or_else(|| vec!["all".into()])
                .into_iter()
                .collect(),
            rules: Rules::of(&config.tools),
            code: Program::of(&self.inspector.inputs),
            mounted: catalog
                .mounting
                .records
                .as_ref()
                .map(|records| records.mounted.clone())
                .unwrap_or_default(),
        }
    }
}

impl Lock {
    /// Has each kind of source check its records in a lock that was read from a file, and spell them as it would.
    pub(crate) fn reread(&mut self) -> Result<(), Malformed> {
        let unknown = |key: &str| format!("unknown field `{}`", excerpt(key));
        let reread = |form: &Form, record: &Value| {
            (form.reread)(record).map_err(|error| {
                excerpt(error.to_string().split(", expected one of").next().unwrap_or_default())
            })
        };
        for (name, tool) in &mut self.tools {
            let Some(first) = tool.source.keys().next().cloned() else { continue };
            let record = match ToolKeys::all().find(|kind| tool.source.contains_key(kind.key)) {
                Some(kind) => reread(&kind.form, &std::mem::take(&mut tool.source).into()),
                None => Err(unknown(&first)),
            };
            let keys = vec!["tools".into(), name.clone(), first];
            tool.source = into_map(record.map_err(|cause| Malformed { keys, cause })?);
        }
        for (key, records) in &mut self.rules.sections {
            let keys = vec!["rules".to_owned(), key.clone()];
            let Some(section) = Section::named(key) else {
                return Err(Malformed { keys, cause: unknown(key) });
            };
            for (name, record) in records {
                let keys = [&keys[..], std::slice::from_ref(name)].concat();
                *record = into_map(
                    reread(&section.form, &record.clone().into())
                        .map_err(|cause| Malformed { keys, cause })?,
                );
            }
        }
        Ok(())
    }
}

impl LockedTool {
    fn of(InspectedTool { entry, declaration, .. }: &InspectedTool<'_>) -> Self {
        let Entry { tool, policy, .. } = &***entry;
        Self {
            description: policy.description.to_string(),
            toolset: policy.toolset.to_string(),
            input_schema: sorted_schema(Value::clone(entry.input_schema())),
            output_schema: tool.output_schema().map(sorted_schema),
            policy: LockedPolicy::new(policy, tool.assess.is_some()),
            requires: Requires::of(&policy.requires_env, &policy.requires_bin),
            settings: entry.settings.as_deref().cloned().map(sorted),
            source: declaration.map(Source::record).map(into_map).unwrap_or_default(),
        }
    }

    /// Whether a model that is given the tool can change anything with it.
    pub(crate) fn can_write(&self) -> bool {
        self.policy.enabled && self.policy.approval != Approval::Deny && !self.policy.read_only
    }

    /// Lists the keys that differ from `old` and whose change neither breaks nor widens anything.
    pub(crate) fn harmless_changes(&self, old: &Self) -> impl Iterator<Item = &'static str> {
        // Naming every field makes a new one a compile error here, and not a change that passes.
        let Self {
            description,
            toolset,
            output_schema,
            settings,
            input_schema: _,
            policy: _,
            requires: _,
            source: _,
        } = self;
        let keys = [
            ("description", old.description != *description),
            ("toolset", old.toolset != *toolset),
            ("output_schema", old.output_schema != *output_schema),
            ("settings", old.settings != *settings),
        ];
        keys.into_iter().filter_map(|(key, differs)| differs.then_some(key))
    }

    /// Lists each policy key that differs from `old`, with what that means, and its old and new values.
    pub(crate) fn policy_changes(&self, old: &Self) -> Vec<(&'static str, Impact, [Value; 2])> {
        self.policy.changes(&old.policy)
    }
}

pub(super) fn into_map(record: Value) -> Map<String, Value> {
    if let Value::Object(map) = record { map } else { Map::new() }
}

fn sorted(mut value: Value) -> Value {
    value.sort_all_objects();
    value
}

impl Requires {
    pub(super) fn of(env: &[EnvNeed], bin: &[String]) -> Self {
        let env = env.iter().map(|need| need.0.iter().cloned().collect()).collect();
        Self { env, bin: bin.iter().cloned().collect() }
    }

    /// Lists what can be missing where all of `before` is there, each with its key in YAML and in words.
    pub(crate) fn added(&self, before: &Self) -> Vec<(&'static str, String)> {
        let env = self.env.iter().filter(|need| !before.env.iter().any(|met| met.is_subset(need)));
        let env = env.map(|need| {
            let names: Vec<_> = need.iter().map(|name| format!("`{name}`")).collect();
            ("requires_env", format!("the variable {}", names.join(" or ")))
        });
        let bin =
            self.bin.difference(&before.bin).map(|name| ("requires_bin", format!("the program `{name}`")));
        env.chain(bin).collect()
    }
}
