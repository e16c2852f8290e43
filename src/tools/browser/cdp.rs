//! The DevTools protocol: commands out, replies and events in.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_util::sync::CancellationToken;

use super::error::{BrowserError, BrowserResult};
use crate::sys::json::scan::mend_surrogates;
use crate::sys::resource::SessionResource;
use crate::sys::sync::lock;

/// The session id of the browser itself. Each tab, and each frame in its own process, has another id.
pub(super) const BROWSER: &str = "";

/// A reply if it has an id, and otherwise an event.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Incoming {
    id: Option<u64>,
    result: Value,
    error: Option<Value>,
    pub(super) session_id: String,
    pub(super) method: String,
    pub(super) params: Value,
}

/// The commands that wait to be sent.
pub(super) struct Outbox(mpsc::UnboundedReceiver<String>);

pub(super) struct CdpClient {
    outbox: mpsc::UnboundedSender<String>,
    last_id: AtomicU64,
    waiting: Mutex<HashMap<u64, oneshot::Sender<BrowserResult<Value>>>>,
    /// Ends every task that serves this browser.
    pub(super) closed: CancellationToken,
}

impl CdpClient {
    pub(super) fn new() -> (Arc<Self>, Outbox) {
        let (outbox, receiver) = mpsc::unbounded_channel();
        let cdp =
            Self { outbox, last_id: 0.into(), waiting: Mutex::default(), closed: CancellationToken::new() };
        (Arc::new(cdp), Outbox(receiver))
    }

    /// Sends a command whose reply is of no interest.
    pub(super) fn post(&self, session: &str, method: &str, params: Value) {
        self.send(self.last_id.fetch_add(1, Ordering::Relaxed), session, method, params);
    }

    pub(super) async fn call(&self, session: &str, method: &str, params: Value) -> BrowserResult<Value> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed);
        let (sender, reply) = oneshot::channel();
        lock(&self.waiting).insert(id, sender);
        self.send(id, session, method, params);
        self.closed.run_until_cancelled(reply).await.and_then(Result::ok).unwrap_or(Err(BrowserError::Gone))
    }

    fn send(&self, id: u64, session: &str, method: &str, params: Value) {
        let mut command = json!({ "id": id, "method": method, "params": params });
        if session != BROWSER {
            command["sessionId"] = session.into();
        }
        // This fails only once the connection has closed, which the caller learns anyway.
        self.outbox.send(command.to_string()).ok();
    }

    /// Handles one message. An event is handled before this returns, so that no reply overtakes it.
    fn receive(&self, text: &str, on_event: &impl Fn(Incoming)) {
        // A page's strings may hold half of a surrogate pair, for which a whole message would be unreadable.
        let parsed = serde_json::from_str(text).or_else(|_| serde_json::from_str(&mend_surrogates(text)));
        let Ok(message): Result<Incoming, _> = parsed else { return };
        let Some(id) = message.id else { return on_event(message) };
        let reply = message.error.map_or(Ok(message.result), |error| {
            let words = [&error["message"], &error["data"]].map(Value::as_str);
            Err(BrowserError::Protocol(words.into_iter().flatten().collect::<Vec<_>>().join(": ")))
        });
        if let Some(caller) = lock(&self.waiting).remove(&id) {
            caller.send(reply).ok();
        }
    }

    /// Carries messages that each end in a zero byte, until either side closes.
    pub(super) async fn over_pipe(
        self: Arc<Self>,
        pipe: impl AsyncRead + AsyncWrite,
        Outbox(mut outbox): Outbox,
        on_event: impl Fn(Incoming),
    ) {
        let (reader, mut writer) = tokio::io::split(pipe);
        let read = async {
            let mut messages = BufReader::with_capacity(64 << 10, reader).split(0);
            while let Ok(Some(bytes)) = messages.next_segment().await {
                self.receive(&String::from_utf8_lossy(&bytes), &on_event);
            }
        };
        let write = async {
            while let Some(text) = outbox.recv().await
                && writer.write_all((text + "\0").as_bytes()).await.is_ok()
            {}
        };
        self.close_after(read, write).await;
    }

    pub(super) async fn over_socket(
        self: Arc<Self>,
        socket: WebSocketStream<TcpStream>,
        Outbox(mut outbox): Outbox,
        on_event: impl Fn(Incoming),
    ) {
        let (mut writer, mut messages) = socket.split();
        let read = async {
            while let Some(Ok(message)) = messages.next().await {
                self.receive(message.to_text().unwrap_or_default(), &on_event);
            }
        };
        let write = async {
            while let Some(text) = outbox.recv().await
                && writer.send(Message::text(text)).await.is_ok()
            {}
        };
        self.close_after(read, write).await;
    }

    async fn close_after(&self, read: impl Future<Output = ()>, write: impl Future<Output = ()>) {
        let _closing = self.closed.drop_guard_ref();
        tokio::select! {
            () = read => {}
            () = write => {}
            () = self.closed.cancelled() => {}
        }
    }
}

impl SessionResource for CdpClient {
    fn end(&self) {
        self.closed.cancel();
    }

    fn terminate(&self) {
        self.end();
    }

    fn is_alive(&self) -> bool {
        !self.closed.is_cancelled()
    }
}

/// Returns the text in a field of a message, or "" if the field has none.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
