//! MCP over Streamable HTTP.
//!
//! A request is checked by `allowlist` (its host and origin) and by `access` (its caller). Then `service`
//! counts it against the limits, and finds its session in `sessions`. Each session has a client's handler
//! with rmcp's transport in front of it, so the protocol itself is the same code as on stdio.

mod access;
mod allowlist;
mod arguments;
mod body;
mod deadline;
mod fast_path;
mod limiter;
mod listening;
mod metrics;
mod service;
mod sessions;
mod streams;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;

use self::access::Access;
pub use self::access::{Caller, Refusal};
use self::allowlist::HostAllowlist;
pub use self::body::HttpBody;
pub use self::listening::Listening;
pub use self::service::HttpService;
use super::stdio::MAX_MESSAGE;
use super::{ServeError, Server};

/// How a [`Server`] is served over HTTP: who may call it, and within which limits.
///
/// ```no_run
/// # use toolrack::serve::{Caller, Server};
/// # async fn serve(rack: toolrack::Rack, secret: String) -> Result<(), Box<dyn std::error::Error>> {
/// let http = Server::new(rack).http().token(secret, Caller::new("ci").toolsets(["git"]));
/// http.bind(([127, 0, 0, 1], 8080)).await?.run_until(std::future::pending()).await;
/// # Ok(())
/// # }
/// ```
#[must_use = "a server does nothing until it is run"]
pub struct HttpBuilder {
    server: Server,
    access: Access,
    hosts: Vec<String>,
    origins: Vec<String>,
    is_stateless: bool,
    is_behind_proxy: bool,
    limits: Limits,
}

#[derive(Debug, Clone, Copy)]
struct Limits {
    body: usize,
    sessions: usize,
    requests: usize,
    connections: usize,
    idle: Duration,
    read: Duration,
    write: Duration,
    drain: Duration,
}

impl Server {
    /// Goes on to serve any number of clients over Streamable HTTP.
    pub fn http(self) -> HttpBuilder {
        HttpBuilder {
            server: self,
            access: Access::default(),
            hosts: Vec::new(),
            origins: Vec::new(),
            is_stateless: false,
            is_behind_proxy: false,
            limits: Limits {
                body: MAX_MESSAGE,
                sessions: 1024,
                requests: 1024,
                connections: 4096,
                idle: Duration::from_secs(30 * 60),
                read: Duration::from_secs(30),
                write: Duration::from_secs(60),
                drain: Duration::from_secs(25),
            },
        }
    }
}

impl HttpBuilder {
    /// Takes whoever sends `secret` as a bearer token for `caller`. Once there is a token, every
    /// request needs one.
    ///
    /// Give the rack the same [`secret`](crate::RackBuilder::secret) to have it masked in output.
    pub fn token(mut self, secret: impl Into<String>, caller: Caller) -> Self {
        self.access.tokens.push((secret.into(), caller));
        self
    }

    /// Asks `decide` who is calling, for every request, from its head and the extensions that your
    /// middleware has set there.
    ///
    /// If there are tokens too, it is asked once one has matched. The scope is then the one that it
    /// gives, and the toolsets of both callers narrow. A second `decide` is asked after the first, likewise.
    pub fn authorize<F>(mut self, decide: impl Fn(Parts) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Caller, Refusal>> + Send + 'static,
    {
        self.access.hooks.push(Arc::new(move |head| Box::pin(decide(head))));
        self
    }

    /// Accepts this `Host` beside the loopback ones: `tools.example` on any port, or `tools.example:8443`.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Lets the pages of this origin, such as `https://app.example`, call from a browser.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// Sets whether the revisions that have sessions are served without them too, so that any replica
    /// can answer any request. Their clients can then be asked nothing, and hear of no new tools.
    pub fn stateless(self, is_stateless: bool) -> Self {
        Self { is_stateless, ..self }
    }

    /// Sets whether a proxy stands in front that decides who may call.
    ///
    /// Without one, and with neither a token nor [`authorize`](Self::authorize), [`bind`](Self::bind) serves
    /// only the user that this process runs as. A proxy usually runs as another.
    pub fn behind_proxy(self, is_behind_proxy: bool) -> Self {
        Self { is_behind_proxy, ..self }
    }

    /// Sets the most bytes in a request's body: 17 MiB. More gets 413.
    pub fn max_body(mut self, bytes: usize) -> Self {
        self.limits.body = bytes;
        self
    }

    /// Sets how many sessions may be open: 1,024. One more gets 503.
    pub fn max_sessions(mut self, sessions: usize) -> Self {
        self.limits.sessions = sessions;
        self
    }

    /// Sets how many requests may be under way: 1,024. One more gets 429.
    pub fn max_requests(mut self, requests: usize) -> Self {
        self.limits.requests = requests;
        self
    }

    /// Sets how many connections [`bind`](Self::bind) keeps open: 4,096. One more waits until another ends.
    pub fn max_connections(mut self, connections: usize) -> Self {
        self.limits.connections = connections;
        self
    }

    /// Sets how long a session is kept with no call under way and no stream open: 30 minutes.
    pub fn idle_timeout(mut self, limit: Duration) -> Self {
        self.limits.idle = limit;
        self
    }

    /// Sets how long a request's head, and then its body, may take to arrive: 30 seconds.
    pub fn read_timeout(mut self, limit: Duration) -> Self {
        self.limits.read = limit;
        self
    }

    /// Sets how long a client of [`bind`](Self::bind) may take to read what is ready for it: one minute. Its
    /// connection is then closed.
    pub fn write_timeout(mut self, limit: Duration) -> Self {
        self.limits.write = limit;
        self
    }

    /// Sets how long a stop waits for the calls under way before it cancels them: 25 seconds.
    pub fn drain_timeout(mut self, limit: Duration) -> Self {
        self.limits.drain = limit;
        self
    }

    /// Makes a tower service, for an application that has a listener of its own. That application
    /// decides who can reach it, so nothing here insists on a token.
    ///
    /// # Errors
    /// If a token, a host or an origin is unusable, or no session can be opened.
    pub async fn service(self) -> Result<HttpService, ServeError> {
        let allowlist = HostAllowlist::new(&self, false)?;
        HttpService::start(self, allowlist).await
    }

    /// Listens on `address`, for `/mcp`, `/healthz` and `/metrics`.
    ///
    /// # Errors
    /// As for [`service`](Self::service); if the address cannot be had; and if it is not a loopback
    /// one while there is neither a [`token`](Self::token) nor [`authorize`](Self::authorize).
    pub async fn bind(self, address: impl Into<SocketAddr>) -> Result<Listening, ServeError> {
        let address = address.into();
        let is_local = address.ip().to_canonical().is_loopback();
        if !is_local && self.access.is_open() {
            return Err(ServeError::Unguarded { address });
        }
        let allowlist = HostAllowlist::new(&self, !is_local)?;
        Listening::bind(HttpService::start(self, allowlist).await?, address).await
    }
}

impl std::fmt::Debug for HttpBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { server, limits, .. } = self;
        f.debug_struct("HttpBuilder").field("server", server).field("limits", limits).finish_non_exhaustive()
    }
}
