//! A server on this machine that records what it is sent.

use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::StatusCode;
use serde_json::Value;
use tokio::runtime::Runtime;

#[derive(Clone)]
pub(super) struct Seen {
    /// The method and the path.
    pub(super) line: String,
    /// The mock's own address.
    pub(super) origin: String,
    pub(super) authorization: String,
    pub(super) content_type: String,
    pub(super) body: Vec<u8>,
}

pub(super) struct Mock {
    pub(super) url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    pub(super) runtime: Runtime,
}

pub(super) type Answer = (u16, Vec<u8>);

pub(super) fn json_answer(status: u16, value: Value) -> Answer {
    (status, value.to_string().into())
}

impl Seen {
    pub(super) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

impl Mock {
    pub(super) fn new(answer: impl Fn(&Seen) -> Answer + Send + Sync + 'static) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, seen) =
            (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
        let shared = (Arc::new(answer), Arc::clone(&seen), url.clone());
        let handler = move |request: Request| {
            let (answer, log, origin) = shared.clone();
            async move {
                let (head, body) = request.into_parts();
                let [authorization, content_type] = ["authorization", "content-type"].map(|name| {
                    head.headers.get(name).map_or("", |value| value.to_str().unwrap()).to_owned()
                });
                let body = axum::body::to_bytes(body, usize::MAX).await.unwrap().to_vec();
                let line = format!("{} {}", head.method, head.uri);
                let seen = Seen { line, origin, authorization, content_type, body };
                log.lock().unwrap().push(seen.clone());
                let (status, body) = answer(&seen);
                (StatusCode::from_u16(status).unwrap(), body)
            }
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
        Self { url, seen, runtime }
    }

    pub(super) fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub(super) fn lines(&self) -> Vec<String> {
        self.seen().into_iter().map(|seen| seen.line).collect()
    }
}
