//! The built-in tools, a file or folder for each toolset.

#[cfg(feature = "files")]
pub(crate) mod file;

crate::registry!(
    /// The built-in tools. Each toolset of them is a Cargo feature.
    pub Builtins,
    tools = "../../tools.yaml",
    toolsets = "../../toolsets.yaml"
);
