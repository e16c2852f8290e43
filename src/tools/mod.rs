//! The built-in tools, with a file or folder for each toolset.
//!
//! They are written with `#[tool]` like anyone's tools, and use only the public API, `engine::ext` and the
//! floors below. What several toolsets share is here too, since the engine knows no built-in: the rules for
//! paths (`workspace`), the judging of commands (`shell`), their sandbox (`launch`) and the address guard
//! (`net`).

#[cfg(feature = "browser")]
mod browser;
#[cfg(feature = "agent")]
mod clarify;
#[cfg(feature = "terminal")]
mod code_execution;
#[cfg(any(feature = "files", feature = "terminal"))]
mod created;
#[cfg(feature = "cron")]
mod cronjob;
#[cfg(feature = "agent")]
mod delegation;
#[cfg(feature = "files")]
pub(crate) mod file;
#[cfg(feature = "terminal")]
mod launch;
#[cfg(feature = "media")]
mod media;
#[cfg(feature = "memory")]
mod memory;
#[cfg(any(feature = "browser", feature = "media", feature = "web"))]
mod net;
#[cfg(any(feature = "media", feature = "web"))]
mod service;
#[cfg(feature = "agent")]
mod session_search;
#[cfg(feature = "terminal")]
pub(crate) mod shell;
#[cfg(feature = "skills")]
mod skills;
#[cfg(feature = "terminal")]
mod terminal;
#[cfg(feature = "memory")]
mod todo;
#[cfg(any(feature = "browser", feature = "media"))]
mod vision;
#[cfg(feature = "web")]
mod web;
#[cfg(any(feature = "files", feature = "terminal"))]
pub(crate) mod workspace;

crate::registry!(
    /// The built-in tools. Each toolset of them is a Cargo feature.
    #[__builtin]
    pub Builtins,
    tools = "../../tools.yaml",
    toolsets = "../../toolsets.yaml"
);

/// Trims an optional argument. A blank one counts as left out, since some models fill in every parameter.
#[cfg(any(feature = "agent", feature = "browser", feature = "skills"))]
fn non_blank(text: &Option<impl AsRef<str>>) -> Option<&str> {
    Some(text.as_ref()?.as_ref().trim()).filter(|text| !text.is_empty())
}
