//! Carries the messages of one `Mcp-Session-Id` between its HTTP requests and its handler.
//!
//! rmcp's own session manager keeps every answer for a minute and looks through them all at each
//! message, so its memory and its time grow with the rate of calls. This one keeps the last few.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, GetExtensions, JsonRpcMessage, ProtocolVersion,
    RequestId, ServerJsonRpcMessage,
};
use rmcp::service::OriginatingRequestId;
use rmcp::transport::Transport;
use rmcp::transport::common::server_side_http::session_id;
use rmcp::transport::streamable_http_server::session::{ServerSseMessage, SessionId, SessionManager};
use rmcp::{ErrorData, RoleServer};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::serve::calls::RelatedRequest;
use crate::sys::sync::lock;

/// How many messages of a stream are kept for a client that is slow, or that resumes it.
const BACKLOG: usize = 256;

/// How many streams can still be resumed after their end.
const KEPT_STREAMS: usize = 8;

/// How long a client is told to wait before it resumes a stream.
const RETRY: Duration = Duration::from_secs(1);

/// rmcp's `SessionManager`, for a single session.
pub(super) struct SessionStreams {
    pub(super) id: SessionId,
    inbox: mpsc::Sender<ClientJsonRpcMessage>,
    /// The handler's end of the session, until rmcp takes it.
    transport: Mutex<Option<HandlerTransport>>,
    streams: Arc<Mutex<Streams>>,
    /// Cancelled when the session is over, by whichever side ends it.
    ending: CancellationToken,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum StreamError {
    #[error("the session has ended")]
    Ended,
    #[error("the stream is not one of the session's latest")]
    Forgotten,
}

/// One stream of events. An event's id is the stream's number and its own position, from 1.
#[derive(Default)]
struct EventLog {
    number: u64,
    messages: VecDeque<Arc<ServerJsonRpcMessage>>,
    /// How many messages there have been, of which `messages` are the last.
    written: usize,
    /// The position of the last message that was handed to a response.
    taken: usize,
    /// Counts the responses that have read the log. Only the latest is served, as the others may be dead.
    reader: u64,
    is_over: bool,
}

type SharedLog = watch::Sender<EventLog>;

#[derive(Default)]
struct Streams {
    /// Stream number 0, which a GET reads. It has the messages that belong to no request.
    general: SharedLog,
    open: HashMap<RequestId, SharedLog>,
    over: VecDeque<SharedLog>,
    count: u64,
    /// Whether the client's revision has events with no data, which only give it an id to resume from.
    takes_priming: bool,
}

impl EventLog {
    fn write(&mut self, message: ServerJsonRpcMessage) {
        if self.messages.len() == BACKLOG {
            self.messages.pop_front();
        }
        self.messages.push_back(Arc::new(message));
        self.written += 1;
    }

    /// Gives the next event that no response has had.
    fn take(&mut self) -> Option<ServerSseMessage> {
        let dropped = self.written - self.messages.len();
        let message = self.messages.get(self.taken.saturating_sub(dropped))?;
        self.taken = self.taken.max(dropped) + 1;
        let mut event = ServerSseMessage::default();
        event.event_id = Some(self.last_id());
        event.message = Some(Arc::clone(message));
        Some(event)
    }

    /// Adds the `answer`, if there is one, as the last message.
    fn finish(&mut self, answer: Option<ServerJsonRpcMessage>) {
        if let Some(answer) = answer {
            self.write(answer);
        }
        self.is_over = true;
    }

    fn last_id(&self) -> String {
        format!("{}/{}", self.number, self.taken)
    }
}

impl Streams {
    /// Opens the stream for a request. If its id is in use, the error is a stream that holds only the
    /// refusal.
    fn begin(&mut self, id: RequestId) -> Result<SharedLog, SharedLog> {
        self.count += 1;
        let log = SharedLog::new(EventLog { number: self.count, ..EventLog::default() });
        if self.open.contains_key(&id) {
            let error = ErrorData::invalid_request("a request with this id is still under way", None);
            log.send_modify(|log| log.finish(Some(JsonRpcMessage::error(error, Some(id)))));
            return Err(log);
        }
        self.open.insert(id, log.clone());
        Ok(log)
    }

    fn end(&mut self, id: &RequestId, answer: Option<ServerJsonRpcMessage>) {
        let Some(log) = self.open.remove(id) else { return };
        log.send_modify(|log| log.finish(answer));
        if self.over.len() == KEPT_STREAMS {
            self.over.pop_front();
        }
        self.over.push_back(log);
    }

    /// Adds `message` to the stream of the request that it belongs to, or else to the general stream.
    fn deliver(&mut self, message: ServerJsonRpcMessage) {
        let request = match &message {
            JsonRpcMessage::Response(response) => return self.end(&response.id.clone(), Some(message)),
            JsonRpcMessage::Error(error) => match error.id.clone() {
                Some(id) => return self.end(&id, Some(message)),
                None => None,
            },
            JsonRpcMessage::Request(sent) => {
                sent.request.extensions().get().map(|OriginatingRequestId(id)| id)
            }
            JsonRpcMessage::Notification(sent) => {
                sent.notification.extensions().get().map(|RelatedRequest(id)| id)
            }
        };
        let log = request.and_then(|id| self.open.get(id)).unwrap_or(&self.general);
        log.send_modify(|log| log.write(message));
    }
}

/// Streams the events of `log` past the position `after`, or else the events that no response has had.
fn follow(log: SharedLog, after: Option<usize>, primes: bool) -> impl Stream<Item = ServerSseMessage> {
    let mut reader = 0;
    let mut priming = None;
    log.send_modify(|log| {
        log.reader += 1;
        log.taken = after.unwrap_or(log.taken);
        reader = log.reader;
        priming = primes.then(|| ServerSseMessage::priming(log.last_id(), RETRY));
    });
    let events = stream::unfold((log.subscribe(), log), move |(mut changes, log)| async move {
        loop {
            let mut event = None;
            let mut is_over = false;
            // Taking an event changes the log, but is no news for the other readers.
            log.send_if_modified(|log| {
                event = (log.reader == reader).then(|| log.take()).flatten();
                is_over = log.is_over;
                false
            });
            match event {
                Some(event) => return Some((event, (changes, log))),
                None if is_over => return None,
                None => changes.changed().await.ok()?,
            }
        }
    });
    stream::iter(priming).chain(events)
}

impl SessionStreams {
    pub(super) fn new(ending: CancellationToken) -> Self {
        let (inbox, messages) = mpsc::channel(16);
        let streams = Arc::default();
        let transport = HandlerTransport { messages, streams: Arc::clone(&streams), ending: ending.clone() };
        Self { id: session_id(), inbox, transport: Mutex::new(Some(transport)), streams, ending }
    }

    /// Passes on a request, and gives the log that its answer will be in.
    async fn ask(&self, message: ClientJsonRpcMessage) -> Result<SharedLog, StreamError> {
        // The slot is reserved first, so that a request which is dropped while it waits leaves no stream
        // open.
        let slot = self.inbox.reserve().await.map_err(|_| StreamError::Ended)?;
        let mut streams = lock(&self.streams);
        match &message {
            JsonRpcMessage::Request(request) if !self.ending.is_cancelled() => {
                let begun = streams.begin(request.id.clone());
                Ok(begun.inspect(|_| slot.send(message)).unwrap_or_else(|refused| refused))
            }
            _ => Err(StreamError::Ended),
        }
    }
}

impl SessionManager for SessionStreams {
    type Error = StreamError;
    type Transport = HandlerTransport;

    async fn create_session(&self) -> Result<(SessionId, HandlerTransport), StreamError> {
        Ok((Arc::clone(&self.id), lock(&self.transport).take().ok_or(StreamError::Ended)?))
    }

    async fn initialize_session(
        &self,
        _: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<ServerJsonRpcMessage, StreamError> {
        if let JsonRpcMessage::Request(request) = &message
            && let ClientRequest::InitializeRequest(request) = &request.request
        {
            lock(&self.streams).takes_priming =
                request.params.protocol_version >= ProtocolVersion::V_2025_11_25;
        }
        let answer = std::pin::pin!(follow(self.ask(message).await?, None, false)).next().await;
        answer.and_then(|event| event.message).map(Arc::unwrap_or_clone).ok_or(StreamError::Ended)
    }

    async fn has_session(&self, _: &SessionId) -> Result<bool, StreamError> {
        Ok(!self.ending.is_cancelled())
    }

    async fn close_session(&self, _: &SessionId) -> Result<(), StreamError> {
        self.ending.cancel();
        Ok(())
    }

    async fn create_stream(
        &self,
        _: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, StreamError> {
        let log = self.ask(message).await?;
        Ok(follow(log, None, lock(&self.streams).takes_priming))
    }

    async fn accept_message(&self, _: &SessionId, message: ClientJsonRpcMessage) -> Result<(), StreamError> {
        // A cancelled request gets no answer, so nothing else would end its stream.
        if let JsonRpcMessage::Notification(sent) = &message
            && let ClientNotification::CancelledNotification(cancelled) = &sent.notification
            && let Some(id) = &cancelled.params.request_id
        {
            lock(&self.streams).end(id, None);
        }
        self.inbox.send(message).await.map_err(|_| StreamError::Ended)
    }

    async fn create_standalone_stream(
        &self,
        _: &SessionId,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, StreamError> {
        let streams = lock(&self.streams);
        Ok(follow(streams.general.clone(), None, streams.takes_priming))
    }

    async fn resume(
        &self,
        _: &SessionId,
        last_event_id: String,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, StreamError> {
        let streams = lock(&self.streams);
        let found = last_event_id.split_once('/').and_then(|(number, position)| {
            let number = number.parse::<u64>().ok()?;
            let mut logs = [&streams.general].into_iter().chain(streams.open.values()).chain(&streams.over);
            let log = logs.find(|log| log.borrow().number == number)?;
            Some(follow(log.clone(), Some(position.parse().ok()?), false))
        });
        found.ok_or(StreamError::Forgotten)
    }
}

/// The handler's end of a session. Dropping it ends every stream.
pub(super) struct HandlerTransport {
    messages: mpsc::Receiver<ClientJsonRpcMessage>,
    streams: Arc<Mutex<Streams>>,
    ending: CancellationToken,
}

impl Transport<RoleServer> for HandlerTransport {
    type Error = Infallible;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        lock(&self.streams).deliver(message);
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.ending.run_until_cancelled(self.messages.recv()).await.flatten()
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

impl Drop for HandlerTransport {
    fn drop(&mut self) {
        self.ending.cancel();
        let streams = lock(&self.streams);
        for log in streams.open.values().chain([&streams.general]) {
            log.send_modify(|log| log.finish(None));
        }
    }
}
