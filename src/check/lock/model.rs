//! What a lock file holds. Everything in it is sorted, and nothing depends on the machine.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::code::Program;
use super::policy::is_default;
use super::rules::Rules;
use super::schema;
use crate::engine::catalog::{Catalog, Entry};
use crate::engine::config::declared::{Argument, Declaration, Http, Parameter};
use crate::engine::config::policy::LockedPolicy;
use crate::engine::rack::RackInputs;
use crate::engine::tool::EnvNeed;
use crate::sources::mcp::{Listing, Records};

pub(super) type Names = BTreeSet<String>;

/// A release that adds a key anywhere in it has to raise [`Records::VERSION`]: an earlier one would
/// otherwise call the file damaged, and write it again without that key.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a `version`")]
pub(in crate::check) struct Lock {
    pub(super) version: u64,
    pub(super) tools: BTreeMap<String, LockedTool>,
    pub(super) toolsets: BTreeMap<String, LockedToolset>,
    pub(super) default: Names,
    pub(super) rules: Rules,
    pub(super) code: Program,
    /// What each server listed, before any YAML was applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) mounted: BTreeMap<String, Listing>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LockedTool {
    pub(super) description: String,
    pub(super) toolset: String,
    pub(super) input_schema: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) output_schema: Option<Value>,
    #[serde(serialize_with = "super::policy::write")]
    pub(super) policy: LockedPolicy,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) requires: Requires,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) settings: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) command: Option<Vec<Argument>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cwd: Option<String>,
    /// The parameters that may start with a dash, each by its JSON pointer from `parameters`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) allow_dash: Names,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) http: Option<Http>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LockedToolset {
    /// Its members that are in this build.
    pub(super) tools: Names,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) requires: Requires,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Requires {
    /// One variable of each set must be there.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) env: BTreeSet<Names>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) bin: Names,
}

impl Lock {
    pub(in crate::check) fn of(inputs: &RackInputs, catalog: &Catalog) -> Self {
        let config = &catalog.config;
        let nothing = Declaration::default();
        let tools =
            catalog.entries.iter().filter(|(_, entry)| !entry.is_placeholder()).map(|(name, entry)| {
                let given = config.tools.tools.get(&**name).filter(|_| entry.is_declared);
                (name.to_string(), LockedTool::of(entry, given.map_or(&nothing, |given| &given.declaration)))
            });
        let toolsets = catalog.toolsets.iter().map(|(name, toolset)| {
            let built = toolset
                .members
                .iter()
                .filter(|tool| catalog.entries.get(*tool).is_some_and(|entry| !entry.is_placeholder()));
            let requires = Requires::of(&toolset.requires_env, &toolset.requires_bin);
            (name.to_string(), LockedToolset { tools: built.map(ToString::to_string).collect(), requires })
        });
        Self {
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
            code: Program::of(inputs),
            mounted: catalog
                .mounting
                .records
                .as_ref()
                .map(|records| records.mounted.clone())
                .unwrap_or_default(),
        }
    }
}

impl LockedTool {
    fn of(entry: &Entry, declaration: &Declaration) -> Self {
        let Declaration { parameters, input_schema: _, command, env, cwd, http } = declaration;
        let mut allow_dash = Names::new();
        for (name, parameter) in parameters.iter().flatten() {
            find_dashes(parameter, format!("/{}", crate::engine::config::step(name)), &mut allow_dash);
        }
        let http = http.clone().map(|mut http| {
            http.query.sort_keys();
            http.headers.sort_keys();
            Http { body: http.body.map(sorted), ..http }
        });
        let Entry { tool, policy, .. } = entry;
        Self {
            description: policy.description.to_string(),
            toolset: policy.toolset.to_string(),
            input_schema: schema::sorted(Value::clone(entry.input_schema())),
            output_schema: tool.output_schema().map(schema::sorted),
            policy: LockedPolicy::new(policy, tool.assess.is_some()),
            requires: Requires::of(&policy.requires_env, &policy.requires_bin),
            settings: entry.settings.as_deref().cloned().map(sorted),
            command: command.clone(),
            env: env.clone().into_iter().flatten().collect(),
            cwd: cwd.clone(),
            allow_dash,
            http,
        }
    }
}

fn find_dashes(parameter: &Parameter, pointer: String, found: &mut Names) {
    for (name, inner) in parameter.properties.iter().flatten() {
        find_dashes(inner, format!("{pointer}/properties/{}", crate::engine::config::step(name)), found);
    }
    if let Some(items) = &parameter.items {
        find_dashes(items, format!("{pointer}/items"), found);
    }
    found.extend(parameter.allow_dash.then_some(pointer));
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

    /// What can be missing where all of `before` is there: its key in YAML, and its words.
    pub(super) fn added(&self, before: &Self) -> Vec<(&'static str, String)> {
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
