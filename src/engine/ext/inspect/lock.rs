//! What a lock file holds, as plain data. Everything in it is sorted, and nothing depends on the machine.
//! `rack/lock/` fills it in.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Approval;
use crate::engine::config::policy::{self, Impact, LockedPolicy};
use crate::engine::ext::source::{Listing, Section, Time, ToolKeys};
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
    pub(crate) default: Names,
    pub(crate) rules: Rules,
    pub(crate) code: Program,
    /// What each server listed, before any YAML was applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) mounted: BTreeMap<String, Listing>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct LockedTool {
    /// The tool that this is a view of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) from: Option<String>,
    pub(crate) description: String,
    pub(crate) toolset: String,
    pub(crate) input_schema: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) output_schema: Option<Value>,
    #[serde(serialize_with = "policy::lock::write")]
    pub(in crate::engine) policy: LockedPolicy,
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

/// The rules that are no one tool's.
#[derive(Serialize, Deserialize)]
pub(crate) struct Rules {
    pub(crate) commands: Commands,
    pub(crate) workspace: Workspace,
    pub(crate) network: Network,
    /// This is left out while it is empty. A release that does not know this key refuses `secrets:` in the configuration
    /// too, so it cannot write the file again without it, and the version of the format stays.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) secrets: Secrets,
    /// The record of each entry, by its section and its name. [`Lock::reread`] refuses an
    /// unknown section.
    #[serde(flatten)]
    pub(crate) sections: IndexMap<String, BTreeMap<String, Map<String, Value>>>,
    pub(crate) hooks: BTreeMap<String, Hook>,
    /// The keys of `defaults` that are about a session, if they are set.
    pub(crate) defaults: BTreeMap<String, usize>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hook {
    pub(crate) before: Option<Vec<String>>,
    pub(crate) after: Option<Vec<String>>,
    pub(crate) tools: Option<Names>,
    pub(crate) guard: bool,
    pub(crate) timeout: Option<Time>,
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
    pub(in crate::engine) description: String,
    pub(in crate::engine) toolset: String,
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
        Ok(())
    }
}

impl Malformed {
    pub(in crate::engine) fn at<const N: usize>(keys: [&str; N], cause: String) -> Self {
        Self { keys: keys.map(str::to_owned).into(), cause }
    }
}

impl LockedTool {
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
            from: _,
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

impl Hook {
    /// Whether the hook runs what `old` did, on the same tools, and is no readier to let a call pass.
    pub(crate) fn guards_as(&self, old: &Self) -> bool {
        let Self { before, after, tools, guard, timeout: _ } = self;
        (before, after, tools) == (&old.before, &old.after, &old.tools) && *guard >= old.guard
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
