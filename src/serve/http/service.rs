//! The way of one request, from its head to its room.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body::Body;
use http_body_util::Full;
use rmcp::model::ProtocolVersion;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::access::{Access, Pass, Refusal};
use super::body::{self, HttpBody};
use super::metrics::{self, Gauges, Metrics};
use super::rooms::{Gate, Place, Rooms};
use super::sites::{self, Sites};
use super::{HttpBuilder, Limits, arguments};
use crate::serve::{ServeError, Server};

const SESSION_ID: &str = "mcp-session-id";

/// The most bytes in an answer or a notification that is let in when requests are not.
const MAX_ASIDE: usize = 64 << 10;

/// An MCP endpoint as a tower service. Its root serves every tool, and `/TOOLSET` one toolset, so it
/// is meant to be nested: with axum, `Router::new().nest_service("/mcp", service)`.
///
/// It is cheap to clone. Dropping the last clone closes every session.
#[derive(Clone)]
pub struct HttpService(Arc<Inner>);

struct Inner {
    server: Server,
    sites: Sites,
    access: Access,
    limits: Limits,
    is_stateless: bool,
    rooms: Rooms,
    requests: Gate,
    /// Those that only wait for news, and so do not hold up a stop.
    streams: Gate,
    metrics: Arc<Metrics>,
}

/// What a path asks for.
pub(super) enum Route {
    /// The endpoint, for all tools or for one toolset.
    Mcp(Option<String>),
    Health,
    Metrics,
    Unknown,
}

impl Route {
    /// For a path from the endpoint on.
    pub(super) fn under_endpoint(path: &str) -> Self {
        match path.strip_suffix('/').unwrap_or(path).split_once('/') {
            None if matches!(path, "" | "/") => Self::Mcp(None),
            Some(("", toolset)) => Self::Mcp(Some(toolset.to_owned())),
            _ => Self::Unknown,
        }
    }
}

impl HttpService {
    pub(super) async fn start(http: HttpBuilder, sites: Sites) -> Result<Self, ServeError> {
        let HttpBuilder { server, access, is_stateless, limits, .. } = http;
        access.rehearse(&server).await?;
        let metrics = Arc::new(Metrics::new(server.rack.clone()));
        let listener = Arc::clone(&metrics);
        let rooms =
            Rooms::new(server.clone(), Arc::new(move |event| listener.hear(event)), limits, is_stateless);
        // Two for each session, since a client may open a new one before its old one is found dead.
        let (requests, streams) = (Gate::new(limits.requests), Gate::new(limits.sessions.saturating_mul(2)));
        Ok(Self(Arc::new(Inner {
            server,
            sites,
            access,
            limits,
            is_stateless,
            rooms,
            requests,
            streams,
            metrics,
        })))
    }

    /// The answer to a health check: JSON with the hash of the configuration and the last reload's
    /// error. Its status is 503 from the start of a [`drain`](Self::drain).
    pub fn health(&self) -> Response<String> {
        let is_draining = self.0.requests.is_closed();
        let mut response = report(metrics::health(&self.0.server.rack, is_draining), "application/json");
        if is_draining {
            *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
        }
        response
    }

    /// The answer to a Prometheus scrape.
    pub fn metrics(&self) -> Response<String> {
        let Inner { rooms, requests, streams, metrics, .. } = &*self.0;
        let gauges =
            Gauges { sessions: rooms.gate.count(), requests: requests.count(), streams: streams.count() };
        report(metrics.render(&gauges), "text/plain; version=0.0.4; charset=utf-8")
    }

    /// Stops in good order. New requests get 503, and those under way have the
    /// [`drain_timeout`](HttpBuilder::drain_timeout) to finish. Then streams end, and so do all processes.
    pub async fn drain(&self) {
        let Inner { server, limits, rooms, requests, .. } = &*self.0;
        if tokio::time::timeout(limits.drain, requests.close()).await.is_err() {
            let (waited, left) = (humantime::format_duration(limits.drain), requests.count());
            (server.warn)(&format!(
                "cancelling the requests that are still under way after {waited}: {left}"
            ));
        }
        rooms.close().await;
    }

    pub(super) fn limits(&self) -> Limits {
        self.0.limits
    }

    pub(super) fn warn(&self, message: &str) {
        (self.0.server.warn)(message);
    }

    pub(super) async fn respond(self, route: Route, request: Request<impl Body>) -> Response<HttpBody> {
        let (head, body) = request.into_parts();
        let (answer, origin) = match self.0.sites.check(&head) {
            Ok(Some(origin)) if head.method == Method::OPTIONS => (Ok(sites::preflight(&head)), Some(origin)),
            Ok(origin) => (self.route(route, head, body).await, origin),
            Err(refusal) => (Err(refusal), None),
        };
        let mut response = answer.unwrap_or_else(Refusal::into_response);
        origin.into_iter().for_each(|origin| sites::share(response.headers_mut(), origin));
        self.0.metrics.count(response.status());
        response
    }

    async fn route(&self, route: Route, head: Parts, body: impl Body) -> Result<Response<HttpBody>, Refusal> {
        match route {
            Route::Mcp(toolset) => {
                let mut pass = self.0.access.admit(&head).await?;
                pass.identity.toolset = toolset;
                self.0.converse(&pass, head, body).await
            }
            Route::Unknown => Err(Refusal::new(
                StatusCode::NOT_FOUND,
                "the paths are /mcp, /mcp/TOOLSET, /healthz and /metrics",
            )),
            _ if !matches!(head.method, Method::GET | Method::HEAD) => {
                Err(Refusal::from(StatusCode::METHOD_NOT_ALLOWED)
                    .header(ALLOW, HeaderValue::from_static("GET, HEAD")))
            }
            Route::Health => Ok(self.health().map(HttpBody::whole)),
            Route::Metrics => self.0.access.admit(&head).await.map(|_| self.metrics().map(HttpBody::whole)),
        }
    }
}

impl Inner {
    async fn converse(
        &self,
        pass: &Pass,
        mut head: Parts,
        body: impl Body,
    ) -> Result<Response<HttpBody>, Refusal> {
        let header =
            |name| head.headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
        // Since 2026-07-28 the method is in a header too, and rmcp refuses a body that differs from it.
        let is_new = header("mcp-protocol-version")
            .is_some_and(|version| version >= ProtocolVersion::V_2026_07_28.as_str());
        let method = header("mcp-method").filter(|_| is_new);
        let session = header(SESSION_ID).filter(|_| !self.is_stateless && !is_new);
        let found = session.map(|id| self.rooms.find(id, pass)).transpose()?;

        let is_stream = head.method == Method::GET || method == Some("subscriptions/listen");
        let (place, body) = match self.enter(is_stream) {
            Ok(place) => (Some(place), body::read(body, self.limits.body, self.limits.read).await?),
            // A call that holds a place may be waiting for this very answer, cancellation or DELETE.
            Err(refusal) if found.is_some() && !is_stream => {
                let body = body::read(body, MAX_ASIDE.min(self.limits.body), self.limits.read).await;
                (None, body.ok().filter(|body| request_method(body).is_none()).ok_or(refusal)?)
            }
            Err(refusal) => return Err(refusal),
        };

        let may_open =
            found.is_none() && !self.is_stateless && method.is_none_or(|method| method == "initialize");
        let opens = may_open && request_method(&body).as_deref() == Some("initialize");
        let stay = match found {
            Some(stay) => stay,
            None if opens => {
                head.headers.remove(SESSION_ID);
                self.rooms.own(pass).await?
            }
            None => self.rooms.shared(pass).await?,
        };
        let unless_opened = opens.then(|| stay.room.ending.clone().drop_guard());
        let (stay, is_leaving) = (Arc::new(stay.holding(place)), head.method == Method::DELETE);
        if let Some(call) = stay.room.shortcut.as_ref().and_then(|shortcut| shortcut.admit(&head, &body)) {
            return call.answer(stay).await;
        }
        // rmcp hands the head to the handler, so a call that outlives its connection still counts.
        head.extensions.insert(Arc::clone(&stay));
        let body = arguments::set_aside(body, &mut head.extensions);

        let mut response = stay.handle(Request::from_parts(head, Full::new(body))).await;
        if let Some(guard) = unless_opened.filter(|_| response.headers().contains_key(SESSION_ID)) {
            guard.disarm();
        }
        if is_leaving && response.status().is_success() {
            stay.room.ended.cancelled().await;
            // rmcp says 202, which some clients take for a failure.
            *response.status_mut() = StatusCode::NO_CONTENT;
        }
        Ok(response.map(|frames| HttpBody::during(stay, frames)))
    }

    fn enter(&self, is_stream: bool) -> Result<Place, Refusal> {
        match is_stream {
            true if self.requests.is_closed() => Err(Refusal::stopping()),
            true => self.streams.enter(StatusCode::TOO_MANY_REQUESTS, "too many streams are open"),
            false => self
                .requests
                .enter(StatusCode::TOO_MANY_REQUESTS, "too many requests are under way; nothing was run"),
        }
    }
}

/// The method, if `body` is a request. It is a second parse, so no call that is served comes by it.
fn request_method(body: &Bytes) -> Option<String> {
    #[derive(Deserialize)]
    struct Envelope {
        method: String,
        #[serde(rename = "id")]
        _id: IgnoredAny,
    }
    serde_json::from_slice(body).ok().map(|Envelope { method, .. }| method)
}

fn report(text: String, content_type: &'static str) -> Response<String> {
    let mut response = Response::new(text);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

impl<B: Body + Send + 'static> tower_service::Service<Request<B>> for HttpService {
    type Response = Response<HttpBody>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    /// Always ready: overload is answered, not queued.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (service, route) = (self.clone(), Route::under_endpoint(request.uri().path()));
        Box::pin(async move { Ok(service.respond(route, request).await) })
    }
}

impl std::fmt::Debug for HttpService {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HttpService").field("server", &self.0.server).finish_non_exhaustive()
    }
}
