//! One client on standard input and output, with one message on each line.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, ErrorCode, GetExtensions, ServerJsonRpcMessage,
};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer, ServiceExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::backlog::{Backlog, OVERLOADED};
use super::client::{ClientHandler, ClientOptions};
use super::{ServeError, Server, message};
use crate::sys::json::verbatim;
use crate::sys::stdio::{self, Reader, Writer};
use crate::sys::text::show::excerpt;

/// The most bytes in a message: the largest arguments that a call may have, and room around them.
pub(super) const MAX_MESSAGE: usize = crate::engine::ext::MAX_ARGUMENT_BYTES + (1 << 20);

/// How long the requests that still wait have to start, once the input has ended.
const LAST_REQUESTS: Duration = Duration::from_secs(5);

/// How many messages are passed on before rmcp is left to send what is ready. A response counts only once it
/// comes to `send`, so without such a turn they could pile up uncounted on their way there.
const MESSAGES_PER_TURN: usize = 16;

impl Server {
    /// Serves one client on standard input and output until it goes, and then ends its processes.
    ///
    /// From its start, whatever else the process prints goes to stderr, and stdin reads as empty.
    ///
    /// # Errors
    /// If no session can be opened, the streams cannot be used, or the client does not speak MCP.
    pub async fn stdio(self) -> Result<(), ServeError> {
        self.stdio_until(std::future::pending()).await
    }

    /// Like [`stdio`](Self::stdio), but `stop` cancels the calls and ends it early.
    ///
    /// # Errors
    /// As for [`stdio`](Self::stdio).
    pub async fn stdio_until(self, stop: impl Future<Output = ()>) -> Result<(), ServeError> {
        let (reader, writer, _claim) = stdio::claim().map_err(|source| ServeError::Stdio { source })?;
        let mut stop = std::pin::pin!(stop);
        let client = tokio::select! {
            client = ClientHandler::open(&self, ClientOptions::default()) => client?,
            () = &mut stop => return Ok(()),
        };
        client.warn_of_withheld_tools();

        let ending = CancellationToken::new();
        let outbox = Outbox { writer, unsent: Vec::new(), sent: 0, on_failure: ending.clone() };
        let transport = LineTransport {
            reader: BufReader::with_capacity(64 << 10, reader),
            line: Vec::new(),
            outbox: Arc::new(Mutex::new(outbox)),
            pending_error: None,
            backlog: Backlog::default(),
            passed_on: 0,
            ended_at: None,
            on_end: client.0.closing.clone(),
        };
        let serving = async {
            match client.clone().serve_with_ct(transport, ending.clone()).await {
                Ok(running) => drop(running.waiting().await),
                Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => {}
                Err(error) => return Err(ServeError::Handshake { cause: excerpt(&error.to_string()) }),
            }
            Ok(())
        };
        let mut serving = std::pin::pin!(serving);
        let served = tokio::select! {
            served = &mut serving => served,
            () = stop => {
                ending.cancel();
                serving.await
            }
        };
        client.close().await;
        served
    }
}

struct LineTransport {
    reader: BufReader<Reader>,
    /// What has come of the next line, up to just past the limit.
    line: Vec<u8>,
    outbox: Arc<Mutex<Outbox>>,
    /// The error for a line that is refused. It waits here so that it survives a dropped `receive`.
    pending_error: Option<Value>,
    backlog: Backlog,
    /// How many messages rmcp has been given in this turn.
    passed_on: usize,
    /// When the input was found to have ended.
    ended_at: Option<Instant>,
    on_end: CancellationToken,
}

/// Keeps the bytes that are still unsent, so that a send which is dropped part way leaves no half line.
struct Outbox {
    writer: Writer,
    unsent: Vec<u8>,
    sent: usize,
    /// A client that no longer reads has gone, even if its input stays open.
    on_failure: CancellationToken,
}

impl Outbox {
    fn add(&mut self, line: Vec<u8>) {
        if self.unsent.is_empty() {
            self.unsent = line;
        } else {
            self.unsent.extend(line);
        }
        self.unsent.push(b'\n');
    }

    async fn flush(&mut self) -> io::Result<()> {
        while self.sent < self.unsent.len() {
            let written = self.writer.write(&self.unsent[self.sent..]).await;
            self.sent += written.inspect_err(|_| self.on_failure.cancel())?;
        }
        self.unsent = Vec::new();
        self.sent = 0;
        self.writer.flush().await
    }
}

impl LineTransport {
    /// Reads to the end of a line, and says whether there is one. Dropping the future loses no input.
    async fn read_line(&mut self) -> bool {
        while let Some(bytes) = self.reader.fill_buf().await.ok().filter(|bytes| !bytes.is_empty()) {
            let end = memchr::memchr(b'\n', bytes);
            let length = end.unwrap_or(bytes.len());
            let room = (MAX_MESSAGE + 1).saturating_sub(self.line.len());
            self.line.extend_from_slice(&bytes[..length.min(room)]);
            self.reader.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                return true;
            }
        }
        !self.line.is_empty()
    }

    /// Gives the message on the line that has been read, unless it is refused or has to wait.
    fn take_line(&mut self) -> Option<ClientJsonRpcMessage> {
        let line = std::mem::take(&mut self.line);
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if text.is_empty() {
            return None;
        }
        let message = parse(text, line.len()).map_err(|refusal| self.pending_error = refusal).ok()?;
        match &message {
            ClientJsonRpcMessage::Request(request) if !self.backlog.may_start() => {
                if !self.backlog.defer(request.id.clone(), text) {
                    self.pending_error =
                        Some(refusal(&json!(request.id), ErrorCode::INTERNAL_ERROR, OVERLOADED));
                }
                return None;
            }
            ClientJsonRpcMessage::Notification(notice) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notice.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.backlog.cancel(id);
                }
            }
            _ => {}
        }
        Some(self.started(message, text.len()))
    }

    /// Counts a request as under way. rmcp keeps its extensions until its handler has returned.
    fn started(&mut self, mut message: ClientJsonRpcMessage, length: usize) -> ClientJsonRpcMessage {
        self.passed_on += 1;
        if let ClientJsonRpcMessage::Request(request) = &mut message {
            request.request.extensions_mut().insert(Arc::new(self.backlog.running(length)));
        }
        message
    }
}

impl Transport<RoleServer> for LineTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outbox = Arc::clone(&self.outbox);
        // The message is counted at once, so that no request starts between its making and its counting.
        let line = verbatim::to_vec(&message);
        let line = line.map(|line| (self.backlog.unsent(line.len()), line));
        async move {
            let (_unsent, line) = line?;
            let mut outbox = outbox.lock().await;
            outbox.add(line);
            outbox.flush().await
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        if self.passed_on >= MESSAGES_PER_TURN {
            tokio::task::yield_now().await;
            self.passed_on = 0;
        }
        loop {
            if self.pending_error.is_some() {
                let mut outbox = self.outbox.lock().await;
                outbox.add(serde_json::to_vec(&self.pending_error.take()).ok()?);
                outbox.flush().await.ok()?;
            }
            if let Some(text) = self.backlog.next() {
                return parse(&text, text.len()).ok().map(|request| self.started(request, text.len()));
            }
            if self.ended_at.is_some_and(|time| self.backlog.is_empty() || time.elapsed() > LAST_REQUESTS) {
                self.on_end.cancel();
                return None;
            }
            let has_line = if self.backlog.is_empty() {
                self.read_line().await
            } else {
                let changed = self.backlog.changed();
                let wants_input = self.ended_at.is_none() && self.backlog.wants_input();
                tokio::select! {
                    has_line = self.read_line(), if wants_input => has_line,
                    () = changed => continue,
                }
            };
            if !has_line {
                self.ended_at = Some(Instant::now());
            } else if let Some(message) = self.take_line() {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Gives the message, or else the error to answer the line with. A bad notification gets no answer.
fn parse(text: &[u8], line_length: usize) -> Result<ClientJsonRpcMessage, Option<Value>> {
    let invalid = |id: &Value, message| Err(Some(refusal(id, ErrorCode::INVALID_REQUEST, message)));
    if line_length > MAX_MESSAGE {
        return invalid(&Value::Null, "a message may be at most 17 MiB");
    }
    if let Some((id, request)) = message::call(text) {
        return Ok(ClientJsonRpcMessage::request(ClientRequest::CallToolRequest(request), id));
    }
    let value: Value = serde_json::from_slice(text).map_err(|cause| {
        refusal(&Value::Null, ErrorCode::PARSE_ERROR, &format!("the line is not JSON: {cause}"))
    })?;
    let is_notification = value.get("method").is_some() && value.get("id").is_none();
    match ClientJsonRpcMessage::deserialize(&value) {
        // A request whose id is unusable would otherwise pass for a notification, and never be answered.
        Ok(message) if is_notification == matches!(message, ClientJsonRpcMessage::Notification(_)) => {
            Ok(message)
        }
        _ if is_notification => Err(None),
        _ if value.is_array() => invalid(&Value::Null, "send one message on each line, not a batch"),
        _ => invalid(&value["id"], "the line is no JSON-RPC 2.0 message"),
    }
}

fn refusal(id: &Value, code: ErrorCode, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": ErrorData::new(code, message.to_owned(), None) })
}
