//! A server on a port of its own.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::FutureExt;
use http::{Request, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::HttpBuilder;
use super::access::Refusal;
use super::deadline::{SlowReader, WriteDeadline};
use super::service::{HttpService, Route};
use crate::serve::ServeError;
use crate::sys::peer;

/// How long the last answers have to reach their clients, once every session is closed.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

/// How long to wait for descriptors to be freed, when there is none for a connection.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(250);

/// A server that has its address, and is ready to run.
#[derive(Debug)]
#[must_use = "a server does nothing until it is run"]
pub struct Listening {
    service: HttpService,
    listener: TcpListener,
    address: SocketAddr,
}

impl Listening {
    pub(super) async fn bind(service: HttpService, address: SocketAddr) -> Result<Self, ServeError> {
        let failed = |source| ServeError::Bind { address, source };
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        Ok(Self { service, address: listener.local_addr().map_err(failed)?, listener })
    }

    /// Where it listens, with the port that it was given if it asked for 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop`, and then [drains](HttpService::drain).
    pub async fn run_until(self, stop: impl Future<Output = ()>) {
        let HttpBuilder { server, access, limits, is_behind_proxy, .. } = self.service.settings();
        // With nothing to say who may call, only the user that this process runs as is served.
        let is_private = access.is_open() && !is_behind_proxy;
        let mut connections = JoinSet::new();
        let graceful = GracefulShutdown::new();
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(limits.read);
        // Connections are accepted during the drain too, so that a load balancer hears 503 and a client can
        // answer a question.
        let mut drained = std::pin::pin!(stop.then(|()| self.service.drain()));
        let most = limits.connections;
        let mut has_warned = false;
        loop {
            let is_full = connections.len() >= most;
            if is_full && !has_warned {
                (server.warn)(&format!("the limit of open connections, {most}, is reached: more must wait"));
            }
            // A server that hovers at the limit says so once.
            has_warned = is_full || has_warned && connections.len() > most / 2;
            let stream = tokio::select! {
                () = &mut drained => break,
                Some(ended) = connections.join_next() => {
                    if let Ok(Err(error)) = &ended && let Some(slow) = SlowReader::behind(error) {
                        (server.warn)(&slow.to_string());
                    }
                    continue;
                }
                stream = self.accept(), if !is_full => stream,
            };
            let service = self.service.clone();
            let refusal = is_private.then(|| refusal(&stream)).flatten();
            let respond = service_fn(move |request: Request<Incoming>| {
                let answer = match (route(request.uri().path()), &refusal) {
                    (route @ Route::Health, _) | (route, None) => {
                        service.clone().respond(route, request).left_future()
                    }
                    (_, Some(refusal)) => std::future::ready(refusal.clone().into_response()).right_future(),
                };
                answer.map(Ok::<_, Infallible>)
            });
            let stream = TokioIo::new(WriteDeadline::new(stream, limits.write));
            connections.spawn(graceful.watch(http.serve_connection(stream, respond)));
        }
        drop(self.listener);
        tokio::time::timeout(SHUTDOWN_TIMEOUT, graceful.shutdown()).await.ok();
    }

    async fn accept(&self) -> TcpStream {
        loop {
            match self.listener.accept().await {
                Ok((stream, _)) => {
                    // With Nagle's algorithm, an event can wait 40 ms for the one before it to be
                    // acknowledged.
                    stream.set_nodelay(true).ok();
                    return stream;
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset) => {}
                Err(error) => {
                    (self.service.settings().server.warn)(&format!("cannot accept a connection: {error}"));
                    tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                }
            }
        }
    }
}

/// Gives the refusal for `stream`, unless the kernel says that this process's own user is at its other end.
fn refusal(stream: &TcpStream) -> Option<Refusal> {
    let is_own = stream.local_addr().and_then(|local| peer::is_own_user(local, stream.peer_addr()?));
    let cause = match is_own {
        Ok(true) => return None,
        Ok(false) => "this connection is another user's".to_owned(),
        Err(error) => format!("it cannot be told whose this connection is ({error})"),
    };
    let message = format!(
        "a server with no token serves only the user who runs it, and {cause}; whoever runs it can set a token, \
         or give `--behind-proxy` if a proxy in front decides who may call"
    );
    Some(Refusal::new(StatusCode::FORBIDDEN, message))
}

fn route(path: &str) -> Route {
    match path {
        "/healthz" => Route::Health,
        "/metrics" => Route::Metrics,
        _ => path.strip_prefix("/mcp").map_or(Route::Unknown, Route::under_endpoint),
    }
}
