//! Our side of the conversation: the greeting, and whatever a server sends unasked.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};

use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientResult, CustomResult, ErrorCode, ErrorData, Implementation,
    JsonRpcMessage, ProgressNotificationParam, ProtocolVersion, ServerNotification, ServerRequest,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, NotificationContext, RequestContext, RunningService,
    RxJsonRpcMessage, TxJsonRpcMessage, serve_client_with_lifecycle,
};
use rmcp::transport::{DynamicTransportError, Transport};
use rmcp::{RoleClient, Service, ServiceError};
use serde_json::{Value, json};
use tokio::sync::{Notify, broadcast};

use super::super::ServerError;
use super::salvage::UNREADABLE;
use crate::sys::sync::lock;
use crate::{Context, Error, Question};

/// How many reports of progress wait to be heard. Past that, the oldest are dropped.
const PROGRESS_BACKLOG: usize = 256;

/// What a server has sent that answers no request.
pub(super) struct Inbox {
    /// This is notified when the tools may have changed, or the server may have failed.
    pub(super) recheck: Notify,
    /// This is notified when the server has said that it no longer knows this connection.
    pub(super) expiry: Notify,
    pub(super) progress: broadcast::Sender<ProgressNotificationParam>,
    /// Whether a call has been made whose tool omits something, which the server's own log may then hold.
    pub(super) has_omitted: AtomicBool,
    callers: Mutex<Vec<Weak<Context>>>,
}

impl Inbox {
    pub(super) fn new() -> Self {
        Self {
            recheck: Notify::new(),
            expiry: Notify::new(),
            progress: broadcast::Sender::new(PROGRESS_BACKLOG),
            has_omitted: AtomicBool::new(false),
            callers: Mutex::default(),
        }
    }

    /// Counts a call as under way for as long as the result is kept.
    pub(super) fn enter(&self, ctx: &Context) -> Arc<Context> {
        let caller = Arc::new(ctx.clone());
        let mut callers = lock(&self.callers);
        callers.retain(|other| other.strong_count() > 0);
        callers.push(Arc::downgrade(&caller));
        caller
    }

    pub(super) fn callers(&self) -> Vec<Arc<Context>> {
        lock(&self.callers).iter().filter_map(Weak::upgrade).collect()
    }
}

/// Opens a conversation, over a transport that `connect` makes for each attempt.
///
/// `initialize` goes first. A server of the newest revision alone has to refuse that, and is then
/// asked to describe itself; whereas an old one may ignore that question, or die of it.
pub(super) async fn greet<T: Transport<RoleClient> + 'static>(
    connect: impl Fn() -> T,
    inbox: &Arc<Inbox>,
) -> Result<RunningService<RoleClient, Client>, ServerError> {
    let attempt = |mode| {
        let transport = ProgressTransport { inner: connect(), inbox: Arc::clone(inbox) };
        serve_client_with_lifecycle(Client(Arc::clone(inbox)), transport, mode)
    };
    let old = match attempt(ClientLifecycleMode::Initialize).await {
        Ok(service) => return Ok(service),
        Err(error) => refusal(&error),
    };
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    attempt(ClientLifecycleMode::Discover { preferred_versions }).await.map_err(|error| {
        ServerError::Failed(match refusal(&error) {
            new if new == old => format!("cannot be connected to: {old}"),
            new => format!("cannot be connected to: {old}; and as MCP 2026-07-28: {new}"),
        })
    })
}

fn refusal(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => RequestError::in_transport(error).to_string(),
        ClientInitializeError::JsonRpcError(error) => RequestError::answered(error).to_string(),
        ClientInitializeError::ConnectionClosed(_) => RequestError::Closed.to_string(),
        other => brief(&other.to_string()),
    }
}

/// The start of a text that a server chose.
pub(super) fn brief(text: &str) -> String {
    const SHOWN: usize = 2000;
    text.char_indices().nth(SHOWN).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// Why a request has no result, sorted by whether the server may have acted on it.
#[derive(Debug, thiserror::Error)]
pub(super) enum RequestError {
    /// The request did not arrive.
    #[error("{0}")]
    Unsent(String),
    /// The request was refused unread, for good or only for now.
    #[error("{why}")]
    Rejected { why: String, is_for_now: bool },
    /// Something came back, so the connection holds, but it is no answer.
    #[error("{0}")]
    Unusable(String),
    #[error("its session had expired")]
    Expired,
    #[error("the connection closed")]
    Closed,
    #[error("{0}")]
    Broken(String),
    #[error("{message} (error {code})")]
    Answered { code: i32, message: String },
}

impl RequestError {
    pub(super) fn of(error: &ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => Self::answered(error),
            ServiceError::TransportSend(error) => Self::in_transport(error),
            ServiceError::TransportClosed => Self::Closed,
            other => Self::Broken(brief(&other.to_string())),
        }
    }

    /// Leaves out the server's own words, where they could hold what the tool of `ctx` omits.
    pub(super) fn quotable(self, ctx: &Context) -> Self {
        // Each of these texts starts in our words, and goes on to a quote or a detail only after such a mark.
        let lead = |why: String| why.split([':', ';']).next().unwrap_or_default().to_owned();
        match self {
            _ if !ctx.omits() => self,
            Self::Answered { code, message } => Self::Answered { code, message: ctx.quotable(message) },
            Self::Rejected { why, is_for_now } => Self::Rejected { why: lead(why), is_for_now },
            Self::Unusable(why) => Self::Unusable(lead(why)),
            Self::Broken(why) => Self::Broken(lead(why)),
            Self::Unsent(_) | Self::Expired | Self::Closed => self,
        }
    }

    fn answered(error: &ErrorData) -> Self {
        let data = error.data.as_ref().filter(|data| !data.is_null());
        match brief(
            &data.map_or_else(|| error.message.to_string(), |data| format!("{}: {data}", error.message)),
        ) {
            why if error.code == UNREADABLE => Self::Unusable(why),
            message => Self::Answered { code: error.code.0, message },
        }
    }

    fn in_transport(error: &DynamicTransportError) -> Self {
        // A line that was not written whole is no message.
        let on_stdio = || Self::Unsent("it has closed its input".into());
        error.error.downcast_ref().map_or_else(on_stdio, super::http::request_error)
    }
}

/// Hands on progress as it is read. The SDK would do so on tasks of its own, in any order, and
/// possibly after the result.
struct ProgressTransport<T> {
    inner: T,
    inbox: Arc<Inbox>,
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for ProgressTransport<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        let message = self.inner.receive().await;
        match &message {
            Some(JsonRpcMessage::Notification(notice)) => match &notice.notification {
                ServerNotification::ProgressNotification(progress) => {
                    self.inbox.progress.send(progress.params.clone()).ok();
                }
                ServerNotification::ToolListChangedNotification(_) => self.inbox.recheck.notify_one(),
                _ => {}
            },
            Some(_) => {}
            None => self.inbox.recheck.notify_one(),
        }
        message
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        self.inner.close().await
    }
}

pub(super) struct Client(Arc<Inbox>);

impl Service<RoleClient> for Client {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let answer = match request {
            ServerRequest::PingRequest(_) => return Ok(ClientResult::empty(())),
            // The request does not say which call it is for, and a guess could ask the wrong user.
            ServerRequest::ElicitRequest(request) => match &self.0.callers()[..] {
                [ctx] => context.ct.run_until_cancelled(elicit(&json!(request.params), ctx)).await,
                several => {
                    for ctx in several {
                        ctx.warn(declined("it could be for any of several calls"));
                    }
                    None
                }
            },
            other => {
                return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, other.method().to_owned(), None));
            }
        };
        Ok(ClientResult::CustomResult(CustomResult(answer.unwrap_or_else(|| json!({ "action": "decline" })))))
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        // The capabilities are the same whoever can be asked, since a server may list other tools for other abilities.
        let mut capabilities = ClientCapabilities::default();
        capabilities.elicitation = serde_json::from_value(json!({ "form": {} })).ok();
        let mut config =
            ClientConfig::new(capabilities, Implementation::new("toolrack", env!("CARGO_PKG_VERSION")));
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        config
    }
}

fn declined(why: &str) -> String {
    format!("the server asked the user a question, which was declined: {why}")
}

/// Puts a server's form to the user of `ctx`, and gives the server's answer.
pub(super) async fn elicit(params: &Value, ctx: &Context) -> Value {
    let filled = async {
        let form = params.get("requestedSchema").ok_or("it is not a form")?;
        let text = format!("`{}` asks: {}", ctx.tool_name(), params["message"].as_str().unwrap_or_default());
        let asking = ctx.ask(Question::new(text).with_form(form.clone()));
        let answer = ctx.cancellation().run_until_cancelled(asking).await.ok_or("the call has ended")??;
        let content = serde_json::from_str(&answer).ok().filter(Value::is_object);
        Ok::<_, Error>(content.ok_or("the answer is not a JSON object")?)
    };
    match filled.await {
        Ok(content) => json!({ "action": "accept", "content": content }),
        Err(why) => {
            ctx.warn(declined(why.message()));
            json!({ "action": "decline" })
        }
    }
}
