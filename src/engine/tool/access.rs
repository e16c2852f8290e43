//! What the configuration says of where a model may act, for the tools that act there.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The `workspace`, `commands` and `network` keys of one load of a rack.
#[derive(Debug, Default)]
pub(crate) struct AccessPolicy {
    /// The folders that may be written, relative to the session's root. Left out, the root itself may be.
    pub(crate) writable: Option<Vec<String>>,
    /// The paths that the sandbox shows although it would hide them, relative to the session's root.
    pub(crate) readable: Vec<String>,
    /// Left out, commands are confined to the workspace where the system can do that.
    pub(crate) sandbox: Option<Sandbox>,
    pub(crate) is_offline: bool,
    pub(crate) commands: Commands,
    /// Private hosts that a URL of the model's may name.
    pub(crate) allow_hosts: Vec<String>,
    /// The folders that the configuration is read from.
    pub(crate) config_folders: Vec<PathBuf>,
    /// The configuration folders that someone has named, which takes the place of trust.
    pub(in crate::engine) named_folders: Vec<PathBuf>,
    /// The programs and scripts that hooks, declared tools and servers name, with each place on `PATH`
    /// where a file would be taken for one of them. They are sorted, and a relative path is from the
    /// session's root.
    pub(crate) programs: Vec<PathBuf>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Commands {
    /// Commands, by their first words, that run unasked.
    pub(crate) allow: Vec<String>,
    /// Commands that need approval. The lists of all layers add up.
    pub(crate) ask: Vec<String>,
    /// Commands that never run. The lists of all layers add up.
    pub(crate) deny: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Sandbox {
    /// They can write nothing.
    ReadOnly,
    /// They can write only in the writable folders and the temporary one.
    Workspace,
    /// They are not confined.
    Off,
}
