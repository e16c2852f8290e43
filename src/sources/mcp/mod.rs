//! The tools of other MCP servers.
//!
//! A `Target` says how to reach a server, a `Server` keeps a `link` to it up for as long as a session
//! has a `Hold` on it, and its `Listing` says what tools it has. Only `link` speaks the protocol.

// Without the feature, nothing reads how a server would be reached.
#![cfg_attr(not(feature = "mount"), allow(dead_code))]

#[cfg_attr(not(feature = "mount"), path = "unlinked.rs")]
mod link;
mod listing;
mod pool;
mod records;
mod server;
mod target;

pub(crate) use self::listing::{Listed, Listing, MAX_SERVER_NAME, local_name};
pub(crate) use self::pool::{Hold, Pool};
pub(crate) use self::records::{LOCK_FILE, Records};
pub(crate) use self::server::Server;
pub(crate) use self::target::{Target, required_variables};

/// Why a server cannot be used. It displays as words that follow the server's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("cannot be started, since {0}")]
    MissingVariable(String),
    #[error("needs the program `{0}`, which was not found: install it, or correct `command`")]
    MissingProgram(String),
    #[error("needs the cargo feature `mount`, which is not compiled in")]
    NotCompiled,
    /// It has forgotten the connection, and will take a new one.
    #[error("has ended its session")]
    Expired,
    #[error("{0}")]
    Failed(String),
}

/// What leads from our account of a fault to the server's own words: its stderr, a stray line of its
/// output, and the body of an HTTP error.
const STDERR: &str = "; stderr:\n";
const PRINTED: &str = "; it printed `";
const SAID: &str = "; it said: ";

/// `text` up to where it quotes a failed server, whose words are for whoever runs it.
#[cfg(feature = "serve")]
pub(crate) fn without_quotes(text: &str) -> &str {
    let start = [STDERR, PRINTED, SAID].into_iter().filter_map(|lead| text.find(lead)).min();
    &text[..start.unwrap_or(text.len())]
}
