//! The built-in tools, a file or folder for each toolset.

crate::registry!(
    /// The built-in tools. Each toolset of them is a Cargo feature.
    pub Builtins
);
