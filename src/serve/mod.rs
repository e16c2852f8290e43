//! Serves a rack's tools to any client of the Model Context Protocol.
//!
//! ```no_run
//! # async fn serve(rack: toolrack::Rack) -> Result<(), Box<dyn std::error::Error>> {
//! toolrack::serve::Server::new(rack).name("weather").version("1.2.0").stdio().await?;
//! # Ok(())
//! # }
//! ```
//!
//! rmcp speaks the protocol, and none of its types are public here. Each client has one handler with its own
//! session, whether it comes over stdio or HTTP, and every call goes through that session. So a served call
//! is checked, approved and limited exactly as a direct one is.

mod backlog;
mod calls;
mod client;
mod digits;
mod forms;
mod handler;
mod http;
mod in_flight;
mod listing;
mod message;
mod pool;
mod stdio;
mod suspended;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub use self::http::{Caller, HttpBody, HttpBuilder, HttpService, Listening, Refusal};
use crate::engine::ext::KnownNames;
use crate::{Dialect, Rack, SessionBuilder, SessionError};

/// Changes how a session is opened.
type Customize = Arc<dyn Fn(SessionBuilder) -> SessionBuilder + Send + Sync>;

/// An MCP server over a rack. Each client gets a session of its own, which follows every
/// [reload](Rack::watch) of the rack.
///
/// The built-in tools are left out unless a session's toolsets, or `default`, name them.
#[derive(Clone)]
#[must_use = "a server does nothing until it is run"]
pub struct Server {
    rack: Rack,
    name: String,
    version: String,
    instructions: Option<String>,
    dialect: Option<Dialect>,
    ask_timeout: Duration,
    choose: Customize,
    known_names: KnownNames,
    warn: Arc<dyn Fn(&str) + Send + Sync>,
}

/// Why a server could not start, or had to stop.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// No session could be opened.
    #[error(transparent)]
    Session(#[from] SessionError),
    /// Standard input and output cannot be used.
    #[error("cannot use stdin and stdout: {source}")]
    #[non_exhaustive]
    Stdio {
        /// What the system said.
        source: std::io::Error,
    },
    /// The client did not begin as the protocol has it.
    #[error("the client did not start an MCP conversation: {cause}")]
    #[non_exhaustive]
    Handshake {
        /// What it did.
        cause: String,
    },
    /// The address cannot be listened on.
    #[error("cannot listen on {address}: {source}")]
    #[non_exhaustive]
    Bind {
        /// The address.
        address: SocketAddr,
        /// What the system said.
        source: std::io::Error,
    },
    /// Other machines could reach the address, and nothing says who may call.
    #[error(
        "anyone who can reach {address} could run the tools: require a token, with TOOLRACK_TOKEN or `--token-env`, or listen on 127.0.0.1"
    )]
    #[non_exhaustive]
    Unguarded {
        /// The address.
        address: SocketAddr,
    },
    /// A bearer token cannot be used.
    #[error("cannot use the token of `{scope}`: {problem}")]
    #[non_exhaustive]
    InvalidToken {
        /// The scope of its caller.
        scope: String,
        /// What is wrong with it.
        problem: String,
    },
    /// What was to be allowed as a host is not one.
    #[error("`{host}` is not a host: give one name and perhaps a port, such as tools.example:8443")]
    #[non_exhaustive]
    InvalidHost {
        /// What was given.
        host: String,
    },
    /// What was to be allowed as an origin is not one.
    #[error(
        "`{origin}` is not an origin: give a scheme, one name and perhaps a port, such as https://app.example"
    )]
    #[non_exhaustive]
    InvalidOrigin {
        /// What was given.
        origin: String,
    },
}

impl Server {
    /// A server for the tools that a session of `rack` is offered.
    pub fn new(rack: Rack) -> Self {
        Self {
            rack,
            name: env!("CARGO_PKG_NAME").into(),
            version: env!("CARGO_PKG_VERSION").into(),
            instructions: None,
            dialect: None,
            ask_timeout: Duration::from_secs(300),
            choose: Arc::new(|session| session),
            known_names: KnownNames::new(),
            warn: Arc::new(|message| tracing::warn!("{message}")),
        }
    }

    /// Sets what it calls itself.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Sets the version that it reports.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self { version: version.into(), ..self }
    }

    /// Sets a text that tells a client's model how to use these tools.
    pub fn instructions(self, text: impl Into<String>) -> Self {
        Self { instructions: Some(text.into()), ..self }
    }

    /// Shows every schema in this dialect. Without it, those of `#[tool]` functions are plain, and
    /// those that someone wrote out are shown as they are.
    pub fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect: Some(dialect), ..self }
    }

    /// Sets how long a client has to answer a question or a request for approval: five minutes.
    pub fn ask_timeout(self, limit: Duration) -> Self {
        Self { ask_timeout: limit, ..self }
    }

    /// Chooses what every client's session has: its toolsets, its state, its audit log. The client is
    /// asked for approvals and answers, unless `choose` names someone else. Each call adds to the last.
    pub fn session(self, choose: impl Fn(SessionBuilder) -> SessionBuilder + Send + Sync + 'static) -> Self {
        let earlier = self.choose;
        Self { choose: Arc::new(move |session| choose(earlier(session))), ..self }
    }

    /// Hears what whoever runs the server should know, such as which tools it keeps back. The default
    /// is a `tracing` warning.
    pub fn on_warning(self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { warn: Arc::new(warn), ..self }
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Server").field("name", &self.name).finish_non_exhaustive()
    }
}
