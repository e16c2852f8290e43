//! The built-in tools, a file or folder for each toolset.

#[cfg(feature = "browser")]
pub(crate) mod browser;
#[cfg(feature = "agent")]
pub(crate) mod clarify;
#[cfg(feature = "terminal")]
pub(crate) mod code_execution;
#[cfg(feature = "cron")]
pub(crate) mod cronjob;
#[cfg(feature = "agent")]
pub(crate) mod delegation;
#[cfg(feature = "files")]
pub(crate) mod file;
#[cfg(feature = "terminal")]
mod launch;
#[cfg(feature = "media")]
pub(crate) mod media;
#[cfg(feature = "memory")]
pub(crate) mod memory;
#[cfg(any(feature = "browser", feature = "media", feature = "web"))]
mod net;
#[cfg(any(feature = "media", feature = "web"))]
mod service;
#[cfg(feature = "agent")]
pub(crate) mod session_search;
#[cfg(feature = "terminal")]
pub(crate) mod shell;
#[cfg(feature = "skills")]
pub(crate) mod skills;
#[cfg(feature = "terminal")]
pub(crate) mod terminal;
#[cfg(feature = "memory")]
pub(crate) mod todo;
#[cfg(any(feature = "browser", feature = "media"))]
mod vision;
#[cfg(feature = "web")]
pub(crate) mod web;
#[cfg(any(feature = "files", feature = "terminal"))]
pub(crate) mod workspace;

crate::registry!(
    /// The built-in tools. Each toolset of them is a Cargo feature.
    #[__builtin]
    pub Builtins,
    tools = "../../tools.yaml",
    toolsets = "../../toolsets.yaml"
);
