//! What a lock file holds, as plain data. Everything in it is sorted, and nothing depends on the machine.
//! `rack/lock/` fills it in.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::abridge::Stock;
use crate::Approval;
use crate::engine::args::{LockedRule, UnknownArguments};
use crate::engine::config::policy::{self, Impact, LockedPolicy};
use crate::engine::executor::{DEFAULT_HOOK_TIMEOUT, DEFAULT_MAX_BATCH_OUTPUT};
use crate::engine::ext::source::{Listing, Section, Time, ToolKeys};
use crate::engine::schema::ShapedParameters;
use crate::engine::tool::{Options, Sandbox};
use crate::sys::text::show::excerpt;

pub(crate) type Names = BTreeSet<String>;

/// A release that adds a key anywhere in the lock has to raise `Records::VERSION`: an earlier one would
/// otherwise call the file damaged, and write it again without that key.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a `version`")]
pub(crate) struct Lock {
    pub(crate) version: u64,
    pub(crate) tools: BTreeMap<String, LockedTool>,
    pub(crate) toolsets: BTreeMap<String, LockedToolset>,
    /// The `default` of `toolsets.yaml`, if it has one. Version 1 has `all` where it has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) default: Option<Names>,
    pub(crate) rules: Rules,
    /// The SHA-256 of each script that a hook, a tool or a server runs. The engine leaves it empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) scripts: BTreeMap<String, String>,
    /// A file has none if the program has no tools but the built-in ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) code: Option<Program>,
    /// What each server listed, before any YAML was applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) mounted: BTreeMap<String, Listing>,
    /// The types that the schemas of generated tools refer to, by the entry that gives those tools.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) types: BTreeMap<String, BTreeMap<String, Value>>,
    /// What [`Lock::abridged`] has to know of the running program. No file holds it.
    #[serde(skip)]
    pub(in crate::engine) stock: Stock,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct LockedTool {
    /// The tool that this is a view of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) from: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) description: String,
    pub(crate) toolset: String,
    /// Stands for the description and the schemas of a tool that comes with this crate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(in crate::engine) digest: Option<String>,
    /// The tool's own schema, as it is before `arguments`. That of a generated tool lacks its shared types.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) input_schema: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) output_schema: Option<Value>,
    #[serde(serialize_with = "policy::lock::write")]
    pub(in crate::engine) policy: LockedPolicy,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) requires: Requires,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) settings: Option<Value>,
    /// What a generated tool does, as its source records it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) action: Option<Value>,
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
    /// How the toolset comes by its members, if a toolset that it includes has requirements.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ways: Option<Ways>,
}

/// A member is offered if the toolset names it, or an included toolset offers it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ways {
    pub(crate) named: Names,
    pub(crate) includes: Names,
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

/// The rules that are no one tool's.
#[derive(Serialize, Deserialize)]
pub(crate) struct Rules {
    pub(crate) commands: Commands,
    pub(crate) workspace: Workspace,
    pub(crate) network: Network,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) secrets: Secrets,
    /// The record of each entry, by its section and its name. [`Lock::reread`] refuses an
    /// unknown section.
    #[serde(flatten)]
    pub(crate) sections: IndexMap<String, BTreeMap<String, Map<String, Value>>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) hooks: BTreeMap<String, Hook>,
    /// The keys of `defaults` that are about a session, if they are set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) defaults: BTreeMap<String, usize>,
    /// The keys of `model` that say where its requests go, and in whose name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) model: Map<String, Value>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hook {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) before: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) after: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tools: Option<Names>,
    pub(crate) guard: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) timeout: Option<Time>,
    /// The hooks that see some call at the same step as this one, and earlier.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) follows: Names,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Commands {
    pub(crate) allow: Names,
    pub(crate) ask: Names,
    pub(crate) deny: Names,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Workspace {
    pub(crate) writable: Names,
    #[serde(default, skip_serializing_if = "Names::is_empty")]
    pub(crate) readable: Names,
    pub(crate) sandbox: Sandbox,
    pub(crate) network: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Network {
    pub(crate) allow_hosts: Names,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Secrets {
    pub(crate) add: Names,
    pub(crate) ignore: Names,
}

/// What a program brings before any folder's YAML is applied, so that a lock can stand in for it.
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub(in crate::engine) description: String,
    pub(in crate::engine) toolset: String,
    /// Whether the tool comes with this crate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(in crate::engine) builtin: bool,
    #[serde(default, skip_serializing_if = "is_default", serialize_with = "policy::lock::write_options")]
    pub(in crate::engine) options: Options,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(in crate::engine) requires: Requires,
    /// The schema of its settings: `true` if it has no type for them, and none if it takes none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(in crate::engine) settings: Option<Value>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LeftOut {
    pub(in crate::engine) toolset: String,
    pub(in crate::engine) cfg: String,
}

/// The lines of one pack's files.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Embedded {
    pub(in crate::engine) tools: Vec<String>,
    pub(in crate::engine) toolsets: Vec<String>,
}

/// A part of a lock file that its kind of source cannot read.
pub(crate) struct Malformed {
    /// The keys that lead to the part.
    pub(crate) keys: Vec<String>,
    pub(crate) cause: String,
}

impl Lock {
    /// Has each kind of source check its records in a lock that was read from a file, and spell them as it would.
    /// It then puts back what the file has only once.
    pub(crate) fn reread(&mut self) -> Result<(), Malformed> {
        let unknown = |key: &str| format!("unknown field `{}`", excerpt(key));
        for (name, tool) in &mut self.tools {
            let Some(first) = tool.source.keys().next().cloned() else { continue };
            let kind = ToolKeys::all().find(|kind| tool.source.contains_key(kind.key));
            let checked =
                kind.map_or_else(|| Err(unknown(&first)), |kind| kind.form.reread(&mut tool.source));
            checked.map_err(|cause| Malformed::at(["tools", name, &first], cause))?;
        }
        for (key, records) in &mut self.rules.sections {
            let section = Section::named(key).ok_or_else(|| Malformed::at(["rules", key], unknown(key)))?;
            for (name, record) in records {
                section.form.reread(record).map_err(|cause| Malformed::at(["rules", key, name], cause))?;
            }
        }
        self.restore()
    }
}

impl Malformed {
    pub(in crate::engine) fn at<const N: usize>(keys: [&str; N], cause: String) -> Self {
        Self { keys: keys.map(str::to_owned).into(), cause }
    }
}

impl LockedTool {
    /// Whether a session that is given the tool can have a call of it run.
    pub(crate) fn is_callable(&self) -> bool {
        self.policy.enabled && self.policy.approval != Approval::Deny
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.policy.read_only
    }

    pub(crate) fn is_asked_about(&self) -> bool {
        self.policy.approval == Approval::Ask
    }

    pub(crate) fn ignores_unknown_arguments(&self) -> bool {
        self.policy.unknown_arguments != UnknownArguments::Refuse
    }

    pub(crate) fn shapes_result(&self) -> bool {
        !is_default(&self.policy.result)
    }

    pub(crate) fn arguments(&self) -> &ShapedParameters {
        &self.policy.arguments
    }

    pub(crate) fn rules(&self) -> &[LockedRule] {
        &self.policy.rules
    }

    /// Lists each policy key that differs from `old`, with what that means, and its old and new values.
    pub(crate) fn policy_changes(&self, old: &Self) -> Vec<(&'static str, Impact, [Value; 2])> {
        self.policy.changes(&old.policy)
    }
}

impl Requires {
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

impl Rules {
    /// How many bytes of a batch's results a model gets.
    pub(crate) fn batch_output(&self) -> usize {
        self.defaults.get("max_batch_output").copied().unwrap_or(DEFAULT_MAX_BATCH_OUTPUT)
    }
}

impl Hook {
    /// How long the hook may run.
    pub(crate) fn time_limit(&self) -> Duration {
        self.timeout.map_or(DEFAULT_HOOK_TIMEOUT, |time| time.0)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
