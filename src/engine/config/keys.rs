//! The keys of `tools.yaml` and `toolsets.yaml`. Their doc comments are what an editor shows. The policy keys of
//! a tool are in `policy/table.rs`, and the keys of each kind of source in that kind's folder.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::model::Model;
use super::policy::RawToolPolicy;
use super::sources::{Declaration, Sections, each_tool_kind};
pub(crate) use crate::engine::tool::{Commands, Sandbox};

/// The tools of a toolrack: their limits and requirements, and those that need no code.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(in crate::engine) struct ToolsFile {
    /// The format of this file.
    #[schemars(range(min = 1, max = 1))]
    version: Option<u32>,
    /// What holds for every tool that does not say otherwise. An approval here can only tighten.
    pub(in crate::engine) defaults: Defaults,
    #[schemars(description = format!(
        "Each tool by its name. An entry with {} declares one, one with `from` is a view, and any other tunes one.",
        each_tool_kind(|kind| format!("`{}`", kind.key), " or ")
    ))]
    pub(in crate::engine) tools: IndexMap<String, ToolEntry>,
    /// Programs that see calls before or after they run, each under a name of your choice.
    pub(in crate::engine) hooks: IndexMap<String, HookEntry>,
    /// Rules for shell commands that a model writes.
    pub(in crate::engine) commands: Option<Commands>,
    /// Where a model may write.
    pub(in crate::engine) workspace: Option<Workspace>,
    /// Where a model may connect.
    pub(in crate::engine) network: Option<Network>,
    /// Corrections to what is taken for a credential.
    pub(in crate::engine) secrets: Secrets,
    #[serde(flatten)]
    pub(in crate::engine) sections: Sections,
    /// The model that the agent commands use.
    pub(in crate::engine) model: Option<Model>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub(in crate::engine) struct Defaults {
    #[serde(flatten)]
    pub(in crate::engine) policy: RawToolPolicy,
    /// How many calls of a session run at once.
    #[schemars(range(min = 1, max = 1000))]
    pub(in crate::engine) max_parallel: Option<usize>,
    /// How many bytes of a whole batch's results the model gets.
    #[schemars(range(min = 1))]
    pub(in crate::engine) max_batch_output: Option<usize>,
    /// How many tokens of definitions a session shows. The tools past that are deferred.
    #[schemars(range(min = 1))]
    pub(in crate::engine) token_budget: Option<usize>,
}

#[derive(Default, Deserialize, JsonSchema)]
pub(in crate::engine) struct ToolEntry {
    /// Makes this a view of that tool: a second tool on the same handler, which can only add to its guards.
    pub(in crate::engine) from: Option<String>,
    #[serde(flatten)]
    pub(in crate::engine) policy: RawToolPolicy,
    #[serde(flatten)]
    pub(in crate::engine) declaration: Declaration,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(in crate::engine) struct HookEntry {
    /// A program and its arguments, run before a call. It may refuse the call or rewrite its arguments.
    #[schemars(length(min = 1))]
    pub(in crate::engine) before: Option<Vec<String>>,
    /// A program and its arguments, run after a call. It may withhold or rewrite the result.
    #[schemars(length(min = 1))]
    pub(in crate::engine) after: Option<Vec<String>>,
    /// Names of the tools that it sees, in which `*` stands for any text. Left out, it sees all.
    #[schemars(length(min = 1))]
    pub(in crate::engine) tools: Option<Vec<String>>,
    /// How long it may run, with a unit.
    pub(in crate::engine) timeout: Option<String>,
    /// `false` lets a call go on, with a warning, when the hook itself fails.
    pub(in crate::engine) guard: Option<bool>,
}

/// A variable's name, or `any_of` and several names.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(in crate::engine) enum Requirement {
    One(String),
    AnyOf {
        /// Variables of which one is enough.
        #[schemars(length(min = 1))]
        any_of: Vec<String>,
    },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub(in crate::engine) struct Workspace {
    /// The folders that may be written, from the session's root.
    pub(in crate::engine) writable: Option<Vec<String>>,
    /// Credentials that commands may read after all, and sockets that they may reach, each with all inside it.
    pub(in crate::engine) readable: Option<Vec<String>>,
    /// How commands are confined.
    pub(in crate::engine) sandbox: Option<Sandbox>,
    /// `false` cuts commands and scripts off from the network.
    pub(in crate::engine) network: Option<bool>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(in crate::engine) struct Network {
    /// Private hosts that a URL chosen by the model may name.
    pub(in crate::engine) allow_hosts: Vec<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(in crate::engine) struct Secrets {
    /// Variables that are withheld from programs and masked, whatever they hold. The lists of all layers add up.
    pub(in crate::engine) add: Vec<String>,
    /// Variables that only look like credentials, and are passed on and shown. The lists of all layers add up.
    pub(in crate::engine) ignore: Vec<String>,
}

/// The toolsets of a toolrack: named groups of tools, and which of them a session is offered.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(in crate::engine) struct ToolsetsFile {
    /// The format of this file.
    #[schemars(range(min = 1, max = 1))]
    version: Option<u32>,
    /// The toolsets of a session that names none. Left out, it is all; `[]` is none.
    pub(in crate::engine) default: Option<Vec<String>>,
    /// Each toolset by its name. One here replaces, whole, one of that name in an earlier layer.
    pub(in crate::engine) toolsets: IndexMap<String, ToolsetEntry>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(in crate::engine) struct ToolsetEntry {
    /// What it is for.
    pub(in crate::engine) description: Option<String>,
    /// Names of tools, in which `*` stands for any text. Left out, it is the tools at home here.
    pub(in crate::engine) tools: Option<Vec<String>>,
    /// Toolsets whose tools it also holds.
    pub(in crate::engine) includes: Vec<String>,
    /// Tools, patterns or toolsets that it does not hold after all.
    pub(in crate::engine) exclude: Vec<String>,
    /// Variables without which it offers nothing, and the tools at home in it are withheld.
    pub(in crate::engine) requires_env: Vec<Requirement>,
    /// Programs without which it offers nothing, and the tools at home in it are withheld.
    pub(in crate::engine) requires_bin: Vec<String>,
    /// Whether a model has to find its tools by searching, rather than in the definitions.
    pub(in crate::engine) defer: bool,
    /// `check` fails if its definitions are estimated at more tokens than this.
    #[schemars(range(min = 1))]
    pub(in crate::engine) max_tokens: Option<usize>,
}

impl ToolEntry {
    /// Whether the entry only tunes a tool that is defined elsewhere.
    pub(in crate::engine) fn only_tunes(&self) -> bool {
        self.from.is_none() && self.declaration.is_empty()
    }
}

impl Requirement {
    pub(in crate::engine) fn names(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::AnyOf { any_of } => any_of,
        }
    }
}
