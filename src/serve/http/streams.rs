//! The messages of one `Mcp-Session-Id`, between its HTTP requests and its guest.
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

use crate::serve::calls::About;
use crate::sys::sync::lock;

/// How many messages of a stream are kept for a client that is slow, or that resumes it.
const BACKLOG: usize = 256;

/// How many streams can still be resumed after their end.
const KEPT: usize = 8;

/// How long a client is told to wait before it resumes a stream.
const RETRY: Duration = Duration::from_secs(1);

pub(super) struct Link {
    pub(super) id: SessionId,
    inbox: mpsc::Sender<ClientJsonRpcMessage>,
    /// The guest's end, until rmcp takes it.
    wire: Mutex<Option<Wire>>,
    streams: Arc<Mutex<Streams>>,
    /// Cancelled when the session is over, by whichever side ends it.
    ending: CancellationToken,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum LinkError {
    #[error("the session has ended")]
    Ended,
    #[error("the stream is not one of the session's latest")]
    Forgotten,
}

/// One stream of events. An event's id is the stream's number and its own position, from 1.
#[derive(Default)]
struct Log {
    number: u64,
    messages: VecDeque<Arc<ServerJsonRpcMessage>>,
    /// How many there have been, of which `messages` are the last.
    written: usize,
    /// The position of the last that was handed to a response.
    taken: usize,
    /// Counts the responses that have read it. Only the latest is served, as the others may be dead.
    reader: u64,
    is_over: bool,
}

type Shared = watch::Sender<Log>;

#[derive(Default)]
struct Streams {
    /// Number 0, which a GET reads: what belongs to no request.
    general: Shared,
    open: HashMap<RequestId, Shared>,
    over: VecDeque<Shared>,
    count: u64,
    /// Whether the client's revision has events with no data, which only give it an id to resume from.
    takes_priming: bool,
}

impl Log {
    fn write(&mut self, message: ServerJsonRpcMessage) {
        if self.messages.len() == BACKLOG {
            self.messages.pop_front();
        }
        self.messages.push_back(Arc::new(message));
        self.written += 1;
    }

    fn take(&mut self) -> Option<ServerSseMessage> {
        let dropped = self.written - self.messages.len();
        let message = self.messages.get(self.taken.saturating_sub(dropped))?;
        self.taken = self.taken.max(dropped) + 1;
        let mut event = ServerSseMessage::default();
        (event.event_id, event.message) = (Some(self.last_id()), Some(Arc::clone(message)));
        Some(event)
    }

    fn last_id(&self) -> String {
        format!("{}/{}", self.number, self.taken)
    }
}

impl Streams {
    fn begin(&mut self, id: RequestId) -> Result<Shared, Shared> {
        self.count += 1;
        let log = Shared::new(Log { number: self.count, ..Log::default() });
        if self.open.contains_key(&id) {
            let error = ErrorData::invalid_request("a request with this id is still under way", None);
            log.send_modify(|log| {
                log.write(JsonRpcMessage::error(error, Some(id)));
                log.is_over = true;
            });
            return Err(log);
        }
        self.open.insert(id, log.clone());
        Ok(log)
    }

    fn end(&mut self, id: &RequestId, answer: Option<ServerJsonRpcMessage>) {
        let Some(log) = self.open.remove(id) else { return };
        log.send_modify(|log| {
            answer.into_iter().for_each(|answer| log.write(answer));
            log.is_over = true;
        });
        if self.over.len() == KEPT {
            self.over.pop_front();
        }
        self.over.push_back(log);
    }

    fn deliver(&mut self, message: ServerJsonRpcMessage) {
        let (request, is_answer) = match &message {
            JsonRpcMessage::Response(response) => (Some(&response.id), true),
            JsonRpcMessage::Error(error) => (error.id.as_ref(), true),
            JsonRpcMessage::Request(sent) => {
                (sent.request.extensions().get::<OriginatingRequestId>().map(|origin| &origin.0), false)
            }
            JsonRpcMessage::Notification(sent) => {
                (sent.notification.extensions().get::<About>().map(|about| &about.0), false)
            }
        };
        match request.cloned() {
            Some(id) if is_answer => self.end(&id, Some(message)),
            id => id
                .and_then(|id| self.open.get(&id))
                .unwrap_or(&self.general)
                .send_modify(|log| log.write(message)),
        }
    }
}

/// The events of `log` past the position `after`, or else those that no response has had.
fn follow(log: Shared, after: Option<usize>, primes: bool) -> impl Stream<Item = ServerSseMessage> + use<> {
    let (mut reader, mut priming) = (0, None);
    log.send_modify(|log| {
        log.reader += 1;
        log.taken = after.unwrap_or(log.taken);
        (reader, priming) = (log.reader, primes.then(|| ServerSseMessage::priming(log.last_id(), RETRY)));
    });
    let events = stream::unfold((log.subscribe(), log), move |(mut changes, log)| async move {
        loop {
            let (mut event, mut is_over) = (None, false);
            log.send_if_modified(|log| {
                (event, is_over) = ((log.reader == reader).then(|| log.take()).flatten(), log.is_over);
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

impl Link {
    pub(super) fn new(ending: CancellationToken) -> Self {
        let ((inbox, messages), streams) = (mpsc::channel(16), Arc::default());
        let wire = Wire { messages, streams: Arc::clone(&streams), ending: ending.clone() };
        Self { id: session_id(), inbox, wire: Mutex::new(Some(wire)), streams, ending }
    }

    /// Passes on a request, and gives the log that its answer will be in.
    async fn ask(&self, message: ClientJsonRpcMessage) -> Result<Shared, LinkError> {
        // Room first, so that a request which is dropped while it waits leaves no stream open.
        let room = self.inbox.reserve().await.map_err(|_| LinkError::Ended)?;
        let mut streams = lock(&self.streams);
        match &message {
            JsonRpcMessage::Request(request) if !self.ending.is_cancelled() => Ok(streams
                .begin(request.id.clone())
                .inspect(|_| room.send(message))
                .unwrap_or_else(|refused| refused)),
            _ => Err(LinkError::Ended),
        }
    }
}

impl SessionManager for Link {
    type Error = LinkError;
    type Transport = Wire;

    async fn create_session(&self) -> Result<(SessionId, Wire), LinkError> {
        Ok((Arc::clone(&self.id), lock(&self.wire).take().ok_or(LinkError::Ended)?))
    }

    async fn initialize_session(
        &self,
        _: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<ServerJsonRpcMessage, LinkError> {
        if let JsonRpcMessage::Request(request) = &message
            && let ClientRequest::InitializeRequest(request) = &request.request
        {
            lock(&self.streams).takes_priming =
                request.params.protocol_version >= ProtocolVersion::V_2025_11_25;
        }
        let answer = std::pin::pin!(follow(self.ask(message).await?, None, false)).next().await;
        answer.and_then(|event| event.message).map(Arc::unwrap_or_clone).ok_or(LinkError::Ended)
    }

    async fn has_session(&self, _: &SessionId) -> Result<bool, LinkError> {
        Ok(!self.ending.is_cancelled())
    }

    async fn close_session(&self, _: &SessionId) -> Result<(), LinkError> {
        self.ending.cancel();
        Ok(())
    }

    async fn create_stream(
        &self,
        _: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, LinkError> {
        let log = self.ask(message).await?;
        Ok(follow(log, None, lock(&self.streams).takes_priming))
    }

    async fn accept_message(&self, _: &SessionId, message: ClientJsonRpcMessage) -> Result<(), LinkError> {
        // A cancelled request gets no answer, so nothing else would end its stream.
        if let JsonRpcMessage::Notification(sent) = &message
            && let ClientNotification::CancelledNotification(cancelled) = &sent.notification
            && let Some(id) = &cancelled.params.request_id
        {
            lock(&self.streams).end(id, None);
        }
        self.inbox.send(message).await.map_err(|_| LinkError::Ended)
    }

    async fn create_standalone_stream(
        &self,
        _: &SessionId,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, LinkError> {
        let streams = lock(&self.streams);
        Ok(follow(streams.general.clone(), None, streams.takes_priming))
    }

    async fn resume(
        &self,
        _: &SessionId,
        last_event_id: String,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, LinkError> {
        let streams = lock(&self.streams);
        let found = last_event_id.split_once('/').and_then(|(number, position)| {
            let (number, position) = (number.parse::<u64>().ok()?, position.parse().ok()?);
            let mut logs = [&streams.general].into_iter().chain(streams.open.values()).chain(&streams.over);
            Some(follow(logs.find(|log| log.borrow().number == number)?.clone(), Some(position), false))
        });
        found.ok_or(LinkError::Forgotten)
    }
}

/// The guest's end of a link. Dropping it ends every stream.
pub(super) struct Wire {
    messages: mpsc::Receiver<ClientJsonRpcMessage>,
    streams: Arc<Mutex<Streams>>,
    ending: CancellationToken,
}

impl Transport<RoleServer> for Wire {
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

impl Drop for Wire {
    fn drop(&mut self) {
        self.ending.cancel();
        let streams = lock(&self.streams);
        streams
            .open
            .values()
            .chain([&streams.general])
            .for_each(|log| log.send_modify(|log| log.is_over = true));
    }
}
