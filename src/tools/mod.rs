//! The built-in tools, a file or folder for each toolset.

#[cfg(feature = "terminal")]
pub(crate) mod code_execution;
#[cfg(feature = "files")]
pub(crate) mod file;
#[cfg(feature = "terminal")]
mod launch;
#[cfg(feature = "terminal")]
pub(crate) mod terminal;

crate::registry!(
    /// The built-in tools. Each toolset of them is a Cargo feature.
    pub Builtins,
    tools = "../../tools.yaml",
    toolsets = "../../toolsets.yaml"
);
