//! The open sessions of a server: which request reaches which, and when each is closed.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::Full;
use http_body_util::combinators::BoxBody;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::HttpBuilder;
use super::access::{Authorized, Identity, Refusal};
use super::fast_path::FastPath;
use super::limiter::{Limiter, Permit};
use super::metrics::Metrics;
use super::streams::SessionStreams;
use crate::Withheld;
use crate::serve::Server;
use crate::serve::client::ClientHandler;
use crate::sources::mcp::without_quotes;
use crate::sys::sync::lock;
use crate::sys::text::show::excerpt;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    /// The `Mcp-Session-Id` of a client that has a session to itself.
    Own(Arc<str>),
    /// The identity whose stateless requests all share one session.
    Shared(Identity),
}

/// rmcp's transport, for a client with or without a session id.
enum Transport {
    Own(StreamableHttpService<ClientHandler, SessionStreams>),
    Shared(StreamableHttpService<ClientHandler, NeverSessionManager>),
}

pub(super) struct HttpSession {
    identity: Identity,
    transport: Transport,
    /// Only a shared session has a fast path.
    pub(super) fast_path: Option<FastPath>,
    activity: Mutex<Activity>,
    /// Cancelling this closes the session.
    pub(super) ending: CancellationToken,
    /// This is cancelled once the session's processes have ended.
    pub(super) ended: CancellationToken,
}

struct Activity {
    requests: usize,
    last_left: Instant,
}

/// One request's use of a session, which does not count as idle meanwhile.
pub(super) struct SessionLease {
    pub(super) session: Arc<HttpSession>,
    /// The request's permit, which is given back when the request has ended.
    pub(super) permit: Option<Permit>,
}

impl SessionLease {
    fn new(session: &Arc<HttpSession>) -> Self {
        lock(&session.activity).requests += 1;
        Self { session: Arc::clone(session), permit: None }
    }

    pub(super) async fn handle(&self, request: Request<Full<Bytes>>) -> Response<BoxBody<Bytes, Infallible>> {
        match &self.session.transport {
            Transport::Own(transport) => Box::pin(transport.handle(request)).await,
            Transport::Shared(transport) => Box::pin(transport.handle(request)).await,
        }
    }
}

impl Drop for SessionLease {
    fn drop(&mut self) {
        let mut activity = lock(&self.session.activity);
        activity.requests -= 1;
        activity.last_left = Instant::now();
    }
}

type Table = Mutex<HashMap<Key, Arc<HttpSession>>>;

/// The open sessions. Dropping the table closes them all.
pub(super) struct SessionTable {
    server: Server,
    metrics: Arc<Metrics>,
    config: StreamableHttpServerConfig,
    idle: Duration,
    table: Arc<Table>,
    /// A lock for each shared session that is opening. Requests that arrive for it meanwhile wait rather than
    /// each open one, and requests for other sessions do not wait.
    opening: Mutex<HashMap<Key, Weak<tokio::sync::Mutex<()>>>>,
    pub(super) limiter: Limiter,
    closing: CancellationToken,
}

impl SessionTable {
    pub(super) fn new(settings: &HttpBuilder, metrics: Arc<Metrics>) -> Self {
        let HttpBuilder { server, limits, is_stateless, .. } = settings;
        // The host, the origin and the size have been checked before rmcp sees a request.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(limits.body)
            .with_legacy_session_mode(!is_stateless)
            .with_json_response(true)
            .with_sse_retry(None);
        Self {
            server: server.clone(),
            metrics,
            config,
            idle: limits.idle,
            table: Arc::default(),
            opening: Mutex::default(),
            limiter: Limiter::new(limits.sessions),
            closing: CancellationToken::new(),
        }
    }

    /// Finds the session with this id. For another caller, or on another path, it is as if there were none.
    pub(super) fn find(&self, id: &str, auth: &Authorized) -> Result<SessionLease, Refusal> {
        let missing =
            || Refusal::new(StatusCode::NOT_FOUND, "there is no such session: initialize a new one");
        self.enter(&Key::Own(id.into()), auth).ok_or_else(missing)
    }

    /// Finds or opens the session that all stateless requests of this caller share.
    pub(super) async fn shared(&self, auth: &Authorized) -> Result<SessionLease, Refusal> {
        let key = Key::Shared(auth.identity.clone());
        if let Some(lease) = self.enter(&key, auth) {
            return Ok(lease);
        }
        let opening_lock = self.opening_lock_for(&key);
        let _alone = opening_lock.lock().await;
        match self.enter(&key, auth) {
            Some(lease) => Ok(lease),
            None => Box::pin(self.open(auth, Some(key))).await,
        }
    }

    /// Opens a session for a client that is about to get a session id.
    pub(super) async fn own(&self, auth: &Authorized) -> Result<SessionLease, Refusal> {
        Box::pin(self.open(auth, None)).await
    }

    /// Cancels every call, and waits until every process has ended.
    pub(super) async fn close(&self) {
        self.closing.cancel();
        self.limiter.close().await;
    }

    fn opening_lock_for(&self, key: &Key) -> Arc<tokio::sync::Mutex<()>> {
        let mut opening = lock(&self.opening);
        opening.retain(|_, opening_lock| opening_lock.strong_count() > 0);
        let opening_lock = opening.get(key).and_then(Weak::upgrade).unwrap_or_default();
        opening.insert(key.clone(), Arc::downgrade(&opening_lock));
        opening_lock
    }

    fn enter(&self, key: &Key, auth: &Authorized) -> Option<SessionLease> {
        lock(&self.table).get(key).filter(|session| session.identity == auth.identity).map(SessionLease::new)
    }

    async fn open(&self, auth: &Authorized, shared: Option<Key>) -> Result<SessionLease, Refusal> {
        let if_full = "too many sessions are open; nothing was run";
        let permit = self.limiter.enter(StatusCode::SERVICE_UNAVAILABLE, if_full)?;
        let client = self.open_client(auth, shared.is_some()).await?;
        let ending = self.closing.child_token();
        let config = self.config.clone();
        let served = client.clone();
        let serve = move || Ok(served.clone());
        let fast_path = shared.is_some().then(|| FastPath::to(&client));
        let (key, transport) = match shared {
            Some(key) => (key, Transport::Shared(StreamableHttpService::new(serve, Arc::default(), config))),
            None => {
                let streams = Arc::new(SessionStreams::new(ending.clone()));
                let key = Key::Own(Arc::clone(&streams.id));
                (key, Transport::Own(StreamableHttpService::new(serve, streams, config)))
            }
        };
        let identity = auth.identity.clone();
        let activity = Mutex::new(Activity { requests: 0, last_left: Instant::now() });
        let ended = CancellationToken::new();
        let session = Arc::new(HttpSession { identity, transport, fast_path, activity, ending, ended });
        let lease = SessionLease::new(&session);
        let table = Arc::clone(&self.table);
        let idle = self.idle;
        lock(&table).insert(key.clone(), Arc::clone(&session));
        tokio::spawn(async move {
            remove_when_ended_or_idle(&table, &key, &session, idle).await;
            session.ending.cancel();
            client.close().await;
            drop(permit);
            session.ended.cancel();
        });
        Ok(lease)
    }

    async fn open_client(&self, auth: &Authorized, is_shared: bool) -> Result<ClientHandler, Refusal> {
        let toolset = auth.identity.toolset.as_deref();
        if let Some(name) = toolset.filter(|name| self.server.rack.tools_in(name).is_none()) {
            return Err(not_served(name, ""));
        }
        let metrics = Arc::clone(&self.metrics);
        let mut options = auth.options(is_shared);
        options.listen = Some(Arc::new(move |event| metrics.on_event(event)));
        let client = ClientHandler::open(&self.server, options).await.map_err(|error| {
            (self.server.warn)(&format!("a client got no session: {error}"));
            let message = "no session could be opened; the server's log says why";
            Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, message)
        })?;
        let offers_nothing = client.0.listing.borrow().offers_nothing;
        let Some(name) = toolset.filter(|_| offers_nothing) else { return Ok(client) };
        let refusal = self.refusal_of_empty_toolset(&client, name);
        client.close().await;
        Err(refusal)
    }

    /// Says why `client` gets no tool of `toolset`.
    fn refusal_of_empty_toolset(&self, client: &ClientHandler, toolset: &str) -> Refusal {
        // This asks the session's catalog, since the rack's does not know a mounted server's tools.
        let catalog = client.0.session.catalog();
        let held = catalog.tools_in(toolset).unwrap_or_default();
        let availability = client.0.session.availability();
        let mut members = availability.iter().filter(|tool| held.binary_search(&tool.name()).is_ok());
        let down = members.clone().find(|tool| tool.withheld() == Some(Withheld::ServerDown));
        if let Some(reason) = down.and_then(|tool| tool.reason()) {
            let unavailable = format!("the toolset `{toolset}` is unavailable");
            (self.server.warn)(&format!("{unavailable}: {reason}"));
            let message = format!("{unavailable}: {}; nothing was run", without_quotes(&reason));
            return Refusal::retryable(StatusCode::SERVICE_UNAVAILABLE, message);
        }
        let why = members.find_map(|tool| Some(format!("; as for `{}`, {}", tool.name(), tool.reason()?)));
        not_served(toolset, &why.unwrap_or_default())
    }
}

fn not_served(toolset: &str, why: &str) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, format!("the toolset `{}` is not served here{why}", excerpt(toolset)))
}

impl Drop for SessionTable {
    fn drop(&mut self) {
        self.closing.cancel();
    }
}

/// Waits until `session` has been ended or left idle, and takes it out of `table`.
async fn remove_when_ended_or_idle(table: &Table, key: &Key, session: &HttpSession, idle: Duration) {
    let mut wait = idle;
    loop {
        let is_ending = tokio::time::timeout(wait, session.ending.cancelled()).await.is_ok();
        // Requests enter under this lock, so none can enter between the check and the removal.
        let mut table = lock(table);
        wait = match *lock(&session.activity) {
            Activity { requests: 0, last_left } => idle.saturating_sub(last_left.elapsed()),
            _ => idle.max(Duration::from_millis(10)),
        };
        if is_ending || wait.is_zero() {
            table.remove(key);
            return;
        }
    }
}
