//! What a tool says of itself to the user and the client of an MCP server.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A tool's title, icons and hints. MCP's fourth hint, `readOnlyHint`, is the policy's `read_only`, since that one
/// decides how calls run. A lock file records those of a mounted tool under these names.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Hints {
    /// A name for people to read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) title: Option<String>,
    /// Each is an object in MCP's form.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) icons: Vec<Value>,
    /// Whether a call may change or remove what is there, and not only add to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) destructive: Option<bool>,
    /// Whether to repeat a call has no further effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) idempotent: Option<bool>,
    /// Whether the tool deals with parties outside a closed system, as a web search does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) open_world: Option<bool>,
}
