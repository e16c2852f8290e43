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
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Limits;
use super::access::{Identity, Pass, Refusal};
use super::link::Link;
use super::shortcut::Shortcut;
use crate::Withheld;
use crate::engine::ext::Listener;
use crate::serve::Server;
use crate::serve::guest::{Guest, Terms};
use crate::sources::mcp::without_quotes;
use crate::sys::sync::lock;
use crate::sys::text::show::excerpt;

/// Counts what is under way, up to a limit.
pub(super) struct Gate {
    inside: TaskTracker,
    limit: usize,
}

/// A place inside a [`Gate`], for as long as it is kept.
pub(super) type Place = TaskTrackerToken;

impl Gate {
    pub(super) fn new(limit: usize) -> Self {
        Self { inside: TaskTracker::new(), limit }
    }

    pub(super) fn enter(&self, status: StatusCode, if_full: &'static str) -> Result<Place, Refusal> {
        // Counted before the checks, so that whoever closes the gate waits for all who passed them.
        let place = self.inside.token();
        if self.is_closed() {
            Err(Refusal::stopping())
        } else if self.count() > self.limit {
            Err(Refusal::for_now(status, if_full))
        } else {
            Ok(place)
        }
    }

    pub(super) fn count(&self) -> usize {
        self.inside.len()
    }

    pub(super) fn is_closed(&self) -> bool {
        self.inside.is_closed()
    }

    /// Lets nobody else in, and waits for those inside.
    pub(super) async fn close(&self) {
        self.inside.close();
        self.inside.wait().await;
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    /// An `Mcp-Session-Id`.
    Own(Arc<str>),
    /// All the stateless requests of an identity.
    Shared(Identity),
}

/// rmcp's transport, with or without a session.
enum Door {
    Own(StreamableHttpService<Guest, Link>),
    Shared(StreamableHttpService<Guest, NeverSessionManager>),
}

pub(super) struct Room {
    identity: Identity,
    door: Door,
    /// Only a room without a session has one.
    pub(super) shortcut: Option<Shortcut>,
    /// How many requests are in it, and when the last one left.
    usage: Mutex<(usize, Instant)>,
    /// Cancelling it closes the room.
    pub(super) ending: CancellationToken,
    /// Cancelled once its processes have ended.
    pub(super) ended: CancellationToken,
}

/// A request's time in a room, which is not idle meanwhile.
pub(super) struct Stay {
    pub(super) room: Arc<Room>,
    _place: Option<Place>,
}

impl Stay {
    fn new(room: &Arc<Room>) -> Self {
        lock(&room.usage).0 += 1;
        Self { room: Arc::clone(room), _place: None }
    }

    /// Keeps `place` for as long as this lasts.
    pub(super) fn holding(mut self, place: Option<Place>) -> Self {
        self._place = place;
        self
    }

    pub(super) async fn handle(&self, request: Request<Full<Bytes>>) -> Response<BoxBody<Bytes, Infallible>> {
        match &self.room.door {
            Door::Own(door) => Box::pin(door.handle(request)).await,
            Door::Shared(door) => Box::pin(door.handle(request)).await,
        }
    }
}

impl Drop for Stay {
    fn drop(&mut self) {
        let mut usage = lock(&self.room.usage);
        *usage = (usage.0 - 1, Instant::now());
    }
}

type Table = Mutex<HashMap<Key, Arc<Room>>>;

/// Dropping it closes them all.
pub(super) struct Rooms {
    server: Server,
    listen: Listener,
    config: StreamableHttpServerConfig,
    idle: Duration,
    table: Arc<Table>,
    /// Each is held while its shared room opens, so that the requests which arrive meanwhile do not
    /// each open one, and those for other rooms do not wait.
    opening: Mutex<HashMap<Key, Weak<tokio::sync::Mutex<()>>>>,
    pub(super) gate: Gate,
    closing: CancellationToken,
}

impl Rooms {
    pub(super) fn new(server: Server, listen: Listener, limits: Limits, is_stateless: bool) -> Self {
        // The host, the origin and the size have been checked before rmcp sees a request.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(limits.body)
            .with_legacy_session_mode(!is_stateless)
            .with_json_response(true)
            .with_sse_retry(None);
        Self {
            server,
            listen,
            config,
            idle: limits.idle,
            table: Arc::default(),
            opening: Mutex::default(),
            gate: Gate::new(limits.sessions),
            closing: CancellationToken::new(),
        }
    }

    /// The session with this id. To anyone but who opened it, and on any other path, there is none.
    pub(super) fn find(&self, id: &str, pass: &Pass) -> Result<Stay, Refusal> {
        self.enter(&Key::Own(id.into()), pass).ok_or_else(|| {
            Refusal::new(StatusCode::NOT_FOUND, "there is no such session: initialize a new one")
        })
    }

    /// The room that all stateless requests with this pass share.
    pub(super) async fn shared(&self, pass: &Pass) -> Result<Stay, Refusal> {
        let key = Key::Shared(pass.identity.clone());
        if let Some(stay) = self.enter(&key, pass) {
            return Ok(stay);
        }
        let turn = self.turn_to_open(&key);
        let _alone = turn.lock().await;
        match self.enter(&key, pass) {
            Some(stay) => Ok(stay),
            None => Box::pin(self.open(pass, Some(key))).await,
        }
    }

    /// A new room, for a client that is about to get a session id.
    pub(super) async fn own(&self, pass: &Pass) -> Result<Stay, Refusal> {
        Box::pin(self.open(pass, None)).await
    }

    /// Cancels every call, and waits until every process has ended.
    pub(super) async fn close(&self) {
        self.closing.cancel();
        self.gate.close().await;
    }

    fn turn_to_open(&self, key: &Key) -> Arc<tokio::sync::Mutex<()>> {
        let mut opening = lock(&self.opening);
        opening.retain(|_, turn| turn.strong_count() > 0);
        let turn = opening.get(key).and_then(Weak::upgrade).unwrap_or_default();
        opening.insert(key.clone(), Arc::downgrade(&turn));
        turn
    }

    fn enter(&self, key: &Key, pass: &Pass) -> Option<Stay> {
        lock(&self.table).get(key).filter(|room| room.identity == pass.identity).map(Stay::new)
    }

    async fn open(&self, pass: &Pass, shared: Option<Key>) -> Result<Stay, Refusal> {
        let place = self
            .gate
            .enter(StatusCode::SERVICE_UNAVAILABLE, "too many sessions are open; nothing was run")?;
        let guest = self.welcome(pass, shared.is_some()).await?;
        let (ending, config, served) = (self.closing.child_token(), self.config.clone(), guest.clone());
        let serve = move || Ok(served.clone());
        let shortcut = shared.is_some().then(|| Shortcut::to(&guest));
        let (key, door) = match shared {
            Some(key) => (key, Door::Shared(StreamableHttpService::new(serve, Arc::default(), config))),
            None => {
                let link = Arc::new(Link::new(ending.clone()));
                (Key::Own(Arc::clone(&link.id)), Door::Own(StreamableHttpService::new(serve, link, config)))
            }
        };
        let (identity, usage) = (pass.identity.clone(), Mutex::new((0, Instant::now())));
        let room =
            Arc::new(Room { identity, door, shortcut, usage, ending, ended: CancellationToken::new() });
        let (stay, table, idle) = (Stay::new(&room), Arc::clone(&self.table), self.idle);
        lock(&table).insert(key.clone(), Arc::clone(&room));
        tokio::spawn(async move {
            vacate(&table, &key, &room, idle).await;
            room.ending.cancel();
            guest.close().await;
            drop(place);
            room.ended.cancel();
        });
        Ok(stay)
    }

    async fn welcome(&self, pass: &Pass, is_shared: bool) -> Result<Guest, Refusal> {
        let toolset = pass.identity.toolset.as_deref();
        if let Some(name) = toolset.filter(|name| self.server.rack.tools_in(name).is_none()) {
            return Err(not_served(name, ""));
        }
        let terms = Terms { listen: Some(Arc::clone(&self.listen)), ..pass.terms(is_shared) };
        let guest = Guest::open(&self.server, terms).await.map_err(|error| {
            (self.server.warn)(&format!("a client got no session: {error}"));
            Refusal::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "no session could be opened; the server's log says why",
            )
        })?;
        let is_bare = guest.0.listing.borrow().is_bare;
        let Some(name) = toolset.filter(|_| is_bare) else { return Ok(guest) };
        let refusal = self.refusal_of_bare(&guest, name);
        guest.close().await;
        Err(refusal)
    }

    /// Why `guest` gets no tool of `toolset`.
    fn refusal_of_bare(&self, guest: &Guest, toolset: &str) -> Refusal {
        // The session's catalog, since the rack's does not know a mounted server's tools.
        let catalog = guest.0.session.catalog();
        let held = catalog.tools_in(toolset).unwrap_or_default();
        let availability = guest.0.session.availability();
        let mut members = availability.iter().filter(|tool| held.binary_search(&tool.name()).is_ok());
        let down = members.clone().find(|tool| tool.withheld() == Some(Withheld::ServerDown));
        if let Some(reason) = down.and_then(|tool| tool.reason()) {
            let unavailable = format!("the toolset `{toolset}` is unavailable");
            (self.server.warn)(&format!("{unavailable}: {reason}"));
            let message = format!("{unavailable}: {}; nothing was run", without_quotes(&reason));
            return Refusal::for_now(StatusCode::SERVICE_UNAVAILABLE, message);
        }
        let why = members.find_map(|tool| Some(format!("; as for `{}`, {}", tool.name(), tool.reason()?)));
        not_served(toolset, &why.unwrap_or_default())
    }
}

fn not_served(toolset: &str, why: &str) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, format!("the toolset `{}` is not served here{why}", excerpt(toolset)))
}

impl Drop for Rooms {
    fn drop(&mut self) {
        self.closing.cancel();
    }
}

/// Waits until `room` has been ended or left idle, and takes it out of `table`.
async fn vacate(table: &Table, key: &Key, room: &Room, idle: Duration) {
    let mut wait = idle;
    loop {
        let is_ending = tokio::time::timeout(wait, room.ending.cancelled()).await.is_ok();
        // Requests enter under this lock, so none can between the look and the removal.
        let mut table = lock(table);
        wait = match *lock(&room.usage) {
            (0, since) => idle.saturating_sub(since.elapsed()),
            _ => idle.max(Duration::from_millis(10)),
        };
        if is_ending || wait.is_zero() {
            table.remove(key);
            return;
        }
    }
}
