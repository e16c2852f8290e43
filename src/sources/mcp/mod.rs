//! The kind of source that mounts the tools of other MCP servers.
//!
//! A `Target` says how one session reaches a server, and a `Supervisor` keeps a connection to it up for as long as
//! some session holds it. Only `link` speaks the protocol, so a build without the feature `mount` replaces just that
//! folder, and can still check and compare the configuration.

// Without the feature, nothing reads how a server would be reached.
#![cfg_attr(not(feature = "mount"), allow(dead_code))]

mod entry;
#[cfg_attr(not(feature = "mount"), path = "unlinked.rs")]
mod link;
mod supervisor;
mod target;

pub(crate) use self::entry::KIND;
use crate::Withheld;
use crate::engine::ext::source::Unavailable;

/// Why a server cannot be used. It displays as words that follow the server's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
enum ServerError {
    #[error("cannot be started, since {0}")]
    MissingVariable(String),
    #[error("needs the program `{0}`, which was not found: install it, or correct `command`")]
    MissingProgram(String),
    #[error("needs the cargo feature `mount`, which is not compiled in")]
    NotCompiled,
    /// The server has forgotten the connection, and will take a new one.
    #[error("has ended its session")]
    Expired,
    #[error("{0}")]
    Failed(String),
}

impl From<ServerError> for Unavailable {
    fn from(fault: ServerError) -> Self {
        let kind = match fault {
            ServerError::MissingVariable(_) => Withheld::MissingVariable,
            ServerError::MissingProgram(_) => Withheld::MissingProgram,
            ServerError::NotCompiled => Withheld::NotCompiled,
            ServerError::Expired | ServerError::Failed(_) => Withheld::ServerDown,
        };
        Self::new(kind, fault)
    }
}

/// What leads from our account of a fault to the server's own words: its stderr, a stray line of its
/// output, and the body of an HTTP error.
const STDERR: &str = "; stderr:\n";
const PRINTED: &str = "; it printed `";
const SAID: &str = "; it said: ";

/// Returns `text` up to where it quotes a failed server, whose words are for whoever runs it.
#[cfg(feature = "serve")]
pub(crate) fn without_quotes(text: &str) -> &str {
    let start = [STDERR, PRINTED, SAID].into_iter().filter_map(|lead| text.find(lead)).min();
    &text[..start.unwrap_or(text.len())]
}
