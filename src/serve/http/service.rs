//! Takes one request through the checks and the limits to its session.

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

use super::access::{Authorized, Refusal};
use super::allowlist::{self, HostAllowlist};
use super::body::{self, Answer, HttpBody};
use super::limiter::{Limiter, Permit};
use super::metrics::{self, Metrics};
use super::sessions::SessionTable;
use super::{HttpBuilder, arguments};
use crate::serve::ServeError;

const SESSION_ID: &str = "mcp-session-id";

const NO_SUCH_PATH: &str = "the paths are /mcp, /mcp/TOOLSET, /healthz and /metrics";

/// The most bytes in a client's answer or notification, which is let in even when requests are refused.
const MAX_BODY_OVER_LIMIT: usize = 64 << 10;

/// An MCP endpoint as a tower service. Its root serves every tool, and `/TOOLSET` one toolset, so it
/// is meant to be nested: with axum, `Router::new().nest_service("/mcp", service)`.
///
/// It is cheap to clone. Dropping the last clone closes every session.
#[derive(Clone)]
pub struct HttpService(Arc<Inner>);

struct Inner {
    settings: HttpBuilder,
    allowlist: HostAllowlist,
    sessions: SessionTable,
    requests: Limiter,
    /// Streams only wait for notifications, and so do not hold up a stop.
    streams: Limiter,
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
    /// Reads the part of a path that follows the endpoint's own.
    pub(super) fn under_endpoint(path: &str) -> Self {
        match path.strip_suffix('/').unwrap_or(path).split_once('/') {
            None if matches!(path, "" | "/") => Self::Mcp(None),
            Some(("", toolset)) => Self::Mcp(Some(toolset.to_owned())),
            _ => Self::Unknown,
        }
    }
}

impl HttpService {
    pub(super) async fn start(settings: HttpBuilder, allowlist: HostAllowlist) -> Result<Self, ServeError> {
        let HttpBuilder { server, access, limits, .. } = &settings;
        access.validate(server).await?;
        let metrics = Arc::new(Metrics::new(server.rack.clone()));
        let sessions = SessionTable::new(&settings, Arc::clone(&metrics));
        let requests = Limiter::new(limits.requests);
        // A session may have two streams, since a client can open a new one before its old one is found dead.
        let streams = Limiter::new(limits.sessions.saturating_mul(2));
        Ok(Self(Arc::new(Inner { settings, allowlist, sessions, requests, streams, metrics })))
    }

    /// The answer to a health check: JSON with the hash of the configuration and the last reload's
    /// error. Its status is 503 from the start of a [`drain`](Self::drain).
    pub fn health(&self) -> Response<String> {
        let is_draining = self.0.requests.is_closed();
        let text = metrics::health(&self.settings().server.rack, is_draining);
        let mut response = report(text, "application/json");
        if is_draining {
            *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
        }
        response
    }

    /// The answer to a Prometheus scrape.
    pub fn metrics(&self) -> Response<String> {
        let Inner { sessions, requests, streams, metrics, .. } = &*self.0;
        let text = metrics.render(&sessions.limiter, requests, streams);
        report(text, "text/plain; version=0.0.4; charset=utf-8")
    }

    /// Stops in good order. New requests get 503, and those under way have the
    /// [`drain_timeout`](HttpBuilder::drain_timeout) to finish. Then streams end, and so do all processes.
    pub async fn drain(&self) {
        let Inner { settings: HttpBuilder { server, limits, .. }, sessions, requests, .. } = &*self.0;
        if tokio::time::timeout(limits.drain, requests.close()).await.is_err() {
            let waited = humantime::format_duration(limits.drain);
            let left = requests.count();
            let message = format!("cancelling the requests that are still under way after {waited}: {left}");
            (server.warn)(&message);
        }
        sessions.close().await;
    }

    pub(super) fn settings(&self) -> &HttpBuilder {
        &self.0.settings
    }

    pub(super) async fn respond(self, route: Route, request: Request<impl Body>) -> Response<HttpBody> {
        let (head, body) = request.into_parts();
        let (answer, origin) = match self.0.allowlist.check(&head) {
            Ok(origin @ Some(_)) if head.method == Method::OPTIONS => {
                (Ok(allowlist::preflight(&head)), origin)
            }
            Ok(origin) => (self.route(route, head, body).await, origin),
            Err(refusal) => (Err(refusal), None),
        };
        let mut response = answer.unwrap_or_else(Refusal::into_response);
        if let Some(origin) = origin {
            allowlist::allow_reading(response.headers_mut(), origin);
        }
        self.0.metrics.count(response.status());
        response
    }

    async fn route(&self, route: Route, head: Parts, body: impl Body) -> Answer {
        let access = &self.settings().access;
        match route {
            Route::Mcp(toolset) => {
                let mut auth = access.admit(&head).await?;
                auth.identity.toolset = toolset;
                self.0.serve_mcp(&auth, head, body).await
            }
            Route::Unknown => Err(Refusal::new(StatusCode::NOT_FOUND, NO_SUCH_PATH)),
            _ if !matches!(head.method, Method::GET | Method::HEAD) => {
                Err(Refusal::from(StatusCode::METHOD_NOT_ALLOWED)
                    .header(ALLOW, HeaderValue::from_static("GET, HEAD")))
            }
            Route::Health => Ok(self.health().map(HttpBody::whole)),
            Route::Metrics => access.admit(&head).await.map(|_| self.metrics().map(HttpBody::whole)),
        }
    }
}

impl Inner {
    async fn serve_mcp(&self, auth: &Authorized, mut head: Parts, body: impl Body) -> Answer {
        let HttpBuilder { limits, is_stateless, .. } = &self.settings;
        let header =
            |name| head.headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
        // Since 2026-07-28 the method is in a header too, and rmcp refuses a body that differs from it.
        let is_new = header("mcp-protocol-version")
            .is_some_and(|version| version >= ProtocolVersion::V_2026_07_28.as_str());
        let method = header("mcp-method").filter(|_| is_new);
        let session_id = header(SESSION_ID).filter(|_| !is_stateless && !is_new);
        let found = session_id.map(|id| self.sessions.find(id, auth)).transpose()?;

        let is_stream = head.method == Method::GET || method == Some("subscriptions/listen");
        let (permit, body) = match self.enter(is_stream) {
            Ok(permit) => (Some(permit), body::read(body, limits.body, limits.read).await?),
            // A call that holds a permit may be waiting for this very answer, cancellation or DELETE.
            Err(refusal) if found.is_some() && !is_stream => {
                let body = body::read(body, MAX_BODY_OVER_LIMIT.min(limits.body), limits.read).await;
                (None, body.ok().filter(|body| request_method(body).is_none()).ok_or(refusal)?)
            }
            Err(refusal) => return Err(refusal),
        };

        let may_open = found.is_none() && !is_stateless && method.is_none_or(|method| method == "initialize");
        let opens = may_open && request_method(&body).as_deref() == Some("initialize");
        let mut lease = match found {
            Some(lease) => lease,
            None if opens => {
                head.headers.remove(SESSION_ID);
                self.sessions.own(auth).await?
            }
            None => self.sessions.shared(auth).await?,
        };
        // A session is closed again if its handshake fails.
        let unless_opened = opens.then(|| lease.session.ending.clone().drop_guard());
        lease.permit = permit;
        let lease = Arc::new(lease);
        let is_delete = head.method == Method::DELETE;
        if let Some(call) = lease.session.fast_path.as_ref().and_then(|path| path.admit(&head, &body)) {
            return call.answer(lease).await;
        }
        // rmcp hands the head to the handler, so a call that outlives its connection still counts.
        head.extensions.insert(Arc::clone(&lease));
        let body = arguments::set_aside(body, &mut head.extensions);

        let mut response = lease.handle(Request::from_parts(head, Full::new(body))).await;
        if let Some(guard) = unless_opened.filter(|_| response.headers().contains_key(SESSION_ID)) {
            guard.disarm();
        }
        if is_delete && response.status().is_success() {
            lease.session.ended.cancelled().await;
            // rmcp says 202, which some clients take for a failure.
            *response.status_mut() = StatusCode::NO_CONTENT;
        }
        Ok(response.map(|frames| HttpBody::during(lease, frames)))
    }

    fn enter(&self, is_stream: bool) -> Result<Permit, Refusal> {
        let status = StatusCode::TOO_MANY_REQUESTS;
        match is_stream {
            true if self.requests.is_closed() => Err(Refusal::stopping()),
            true => self.streams.enter(status, "too many streams are open"),
            false => self.requests.enter(status, "too many requests are under way; nothing was run"),
        }
    }
}

/// Gives the method, if `body` is a request. This parses the body a second time, so it is kept off the path
/// of an ordinary call.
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
        let service = self.clone();
        let route = Route::under_endpoint(request.uri().path());
        Box::pin(async move { Ok(service.respond(route, request).await) })
    }
}

impl std::fmt::Debug for HttpService {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HttpService").field("server", &self.settings().server).finish_non_exhaustive()
    }
}
