//! Answers one `tools/call` request, from its parameters to its response.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CancelledNotificationParam, ContentBlock,
    GetExtensions, InputRequest, InputRequiredResult, InputResponses, Notification,
    ProgressNotificationParam, ProtocolVersion, RequestId, ServerNotification, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{ErrorData, RoleServer};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::client::ClientState;
use super::digits;
use super::forms::{self, Form, FormReply};
use super::in_flight::{CallEvent, InFlightCall};
use super::suspended::{SuspendedCall, WaitingFor};
use crate::engine::ext::{CallResult, ServedCall, mcp_result};
use crate::sources::mcp::without_quotes;
use crate::{Answer, ApprovalRequest, Outcome, Progress};

type Response = Result<CallToolResponse, ErrorData>;

/// A call's arguments exactly as they were sent, where the transport has kept them.
#[derive(Clone)]
pub(super) struct RawArguments(pub(super) String);

/// Marks a notification with the request that it is about, so that HTTP sends it on that request's stream.
#[derive(Clone)]
pub(super) struct RelatedRequest(pub(super) RequestId);

/// A request that is being answered.
struct CallRequest<'a> {
    client: &'a Arc<ClientState>,
    request: RequestContext<RoleServer>,
    version: ProtocolVersion,
    tool: String,
    arguments: String,
    takes_forms: bool,
    /// The last figure of progress that was sent, which the next has to exceed.
    progress: Option<f64>,
    /// Answers that came with the call, before their questions were asked.
    early_answers: InputResponses,
}

pub(super) async fn answer(
    client: &Arc<ClientState>,
    params: CallToolRequestParams,
    mut request: RequestContext<RoleServer>,
) -> Response {
    let over_http = request.extensions.get_mut::<Parts>().and_then(|head| head.extensions.remove());
    // Arguments that are sent as a string would escape their comparison with the headers.
    if let Some(RawArguments(text)) = &over_http
        && text.starts_with('"')
        && client.listing.borrow().mirrors_arguments(&params.name)
    {
        let message = "this tool's arguments are compared with headers, so send them as an object";
        return Err(ErrorData::invalid_params(message, None));
    }
    let arguments = match over_http.or_else(|| request.extensions.remove()) {
        Some(RawArguments(text)) => text,
        None => params.arguments.map(|object| Value::Object(object).to_string()).unwrap_or_default(),
    };
    let mut incoming = CallRequest {
        client,
        version: request.protocol_version().unwrap_or(ProtocolVersion::V_2025_03_26),
        takes_forms: takes_forms(&request),
        request,
        tool: params.name.into_owned(),
        arguments,
        progress: None,
        early_answers: InputResponses::default(),
    };
    let Some(id) = params.request_state else {
        incoming.early_answers = params.input_responses.unwrap_or_default();
        // Nobody can approve what they have not been shown. An entry that is no answer is asked for as usual.
        incoming.early_answers.retain(|name, result| name != forms::APPROVAL && result["action"].is_string());
        return incoming.follow(incoming.start(None)).await;
    };

    // The client repeats a suspended call, with the answer to its form.
    let suspended = client.suspended.take(&id, &incoming.tool, incoming.arguments_as_value().as_ref())?;
    let Some(result) = params.input_responses.as_ref().and_then(|answers| answers.get(&suspended.form.name))
    else {
        return incoming.suspend(suspended.form, suspended.waiting);
    };
    let call = match suspended.waiting {
        WaitingFor::Approval(asked) => {
            incoming.start(Some((asked, forms::verdict(forms::reply(result), incoming.can_remember()))))
        }
        WaitingFor::Answer(call, reply) => {
            // A call that has stopped listening has its outcome ready, so a failed send does no harm.
            reply.send(forms::reply(result)).ok();
            call
        }
    };
    incoming.follow(call).await
}

fn takes_forms(request: &RequestContext<RoleServer>) -> bool {
    // This looks at the raw JSON first, since rmcp decodes the capabilities each time that it is asked.
    let given = request.meta.get("io.modelcontextprotocol/clientCapabilities");
    given.is_none_or(|given| given.get("elicitation").is_some())
        && forms::takes_forms(request.client_capabilities().as_ref())
}

impl CallRequest<'_> {
    /// Whether a question has to come back as the result, since the server may send no request.
    fn asks_by_result(&self) -> bool {
        !self.version.has_initialize()
    }

    /// Whether an approval can hold for later calls. An anonymous client's next call may be someone else's.
    fn can_remember(&self) -> bool {
        !self.client.options.is_anonymous
    }

    fn arguments_as_value(&self) -> Option<Value> {
        serde_json::from_str(if self.arguments.is_empty() { "{}" } else { &self.arguments }).ok()
    }

    fn start(&self, given: Option<(Box<ApprovalRequest>, Answer)>) -> InFlightCall {
        let id = match &given {
            Some((asked, _)) => asked.call_id().to_owned(),
            None => self.client.channels.next_id(),
        };
        let can_wait = self.asks_by_result();
        let call =
            ServedCall { id, name: self.tool.clone(), arguments: self.arguments.clone(), can_wait, given };
        InFlightCall::new(self.client, call, self.takes_forms)
    }

    /// Passes the call's events on to the client, until the call ends or has to be suspended.
    async fn follow(&mut self, mut call: InFlightCall) -> Response {
        let result = loop {
            let event = tokio::select! {
                biased;
                () = self.request.ct.cancelled(), if !call.stop.is_cancelled() => {
                    call.stop.cancel();
                    continue;
                }
                result = &mut call.result => break result,
                Some(event) = call.events.recv() => event,
            };
            match event {
                CallEvent::Ask(form, reply) if let Some(result) = self.early_answers.remove(&form.name) => {
                    reply.send(forms::reply(&result)).ok();
                }
                CallEvent::Ask(form, reply) if self.asks_by_result() => {
                    return self.suspend(*form, WaitingFor::Answer(call.detach(&self.tool), reply));
                }
                CallEvent::Ask(form, reply) => {
                    // The call gets a task of its own, since it may have more under way than the part that
                    // asks.
                    call = call.detach(&self.tool);
                    let answered = Box::pin(self.elicit(*form, &call.stop)).await;
                    if self.request.ct.is_cancelled() {
                        call.stop.cancel();
                    }
                    reply.send(answered).ok();
                }
                event => Box::pin(self.forward(event)).await,
            }
        };
        while let Ok(event) = call.events.try_recv() {
            Box::pin(self.forward(event)).await;
        }
        match result {
            CallResult::Done(outcome) => self.respond(&outcome),
            CallResult::AwaitingApproval(asked) => {
                let form = Form::for_approval(&asked, self.can_remember())
                    .map_err(|why| ErrorData::internal_error(why, None))?;
                self.suspend(form, WaitingFor::Approval(asked))
            }
        }
    }

    /// Suspends the call, and answers the request with `form`.
    fn suspend(&self, form: Form, waiting: WaitingFor) -> Response {
        let asked = [(form.name.clone(), InputRequest::Elicitation(form.request.clone()))];
        let suspended =
            SuspendedCall { tool: self.tool.clone(), arguments: self.arguments_as_value(), form, waiting };
        let id = self.client.suspended.suspend(suspended, self.client.server.ask_timeout)?;
        Ok(InputRequiredResult::new(Some(asked.into()), Some(id)).into())
    }

    /// Sends `form` to the client as a request of the server's own, and waits for the answer.
    async fn elicit(&self, form: Form, stop: &CancellationToken) -> FormReply {
        let peer = &self.request.peer;
        let ask_timeout = self.client.server.ask_timeout;
        let failed = |cause| format!("the client could not ask its user: {cause}");
        let request = ServerRequest::ElicitRequest(form.request);
        let sent =
            peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await.map_err(failed)?;
        let id = sent.id.clone();
        let why = tokio::select! {
            result = sent.await_response() => return forms::reply(&json!(result.map_err(failed)?)),
            () = tokio::time::sleep(ask_timeout) => format!("nobody answered within {}", humantime::format_duration(ask_timeout)),
            () = self.request.ct.cancelled() => "the call was cancelled".to_owned(),
            () = stop.cancelled() => "the server is stopping".to_owned(),
        };
        // The form is withdrawn, so that the user is not left with one that nobody waits for.
        let notice = CancelledNotificationParam::new(Some(id), Some(why.clone()));
        self.notify(ServerNotification::CancelledNotification(Notification::new(notice))).await;
        Err(why)
    }

    /// A failure is ignored: a client that cannot be reached has gone, which cancels the request.
    async fn notify(&self, mut notification: ServerNotification) {
        notification.extensions_mut().insert(RelatedRequest(self.request.id.clone()));
        self.request.peer.send_notification(notification).await.ok();
    }

    async fn forward(&mut self, event: CallEvent) {
        match event {
            CallEvent::Progress(progress) => self.report(&progress).await,
            CallEvent::Warning(message) => self.log(message).await,
            CallEvent::Ask(..) => {}
        }
    }

    async fn report(&mut self, progress: &Progress) {
        let Some(token) = self.request.meta.get_progress_token() else { return };
        let done = rising(self.progress, progress.done());
        self.progress = Some(done);
        let mut notice = ProgressNotificationParam::new(token, done);
        notice.total = progress.total();
        notice.message = Some(progress.message().to_owned()).filter(|message| !message.is_empty());
        self.notify(ServerNotification::ProgressNotification(Notification::new(notice))).await;
    }

    #[expect(deprecated, reason = "every revision that is served still has logging")]
    async fn log(&self, message: String) {
        use rmcp::model::{LoggingLevel, LoggingMessageNotificationParam};
        let is_wanted = match self.asks_by_result() {
            true => self.request.meta.log_level().is_some_and(super::handler::includes_warnings),
            false => self.client.wants_warnings.load(Ordering::Relaxed),
        };
        if is_wanted {
            let notice = LoggingMessageNotificationParam::new(LoggingLevel::Warning, message.into());
            let notice = Notification::new(notice.with_logger(&*self.tool));
            self.notify(ServerNotification::LoggingMessageNotification(notice)).await;
        }
    }

    fn respond(&self, outcome: &Outcome) -> Response {
        if let Some(error) = mcp_result::unknown_tool(outcome) {
            let is_remote = self.request.extensions.get::<Parts>().is_some();
            let message = if is_remote { without_quotes(error.message()) } else { error.message() };
            return Err(ErrorData::invalid_params(message.to_owned(), None));
        }
        if let Some(cause) = outcome.error().and_then(|error| error.hidden_cause()) {
            (self.client.server.warn)(&format!("`{}` failed: {cause}", outcome.tool()));
        }
        // Most results are only text, which need not be turned into JSON and back.
        let content = match mcp_result::sole_text(outcome) {
            Some(text) => vec![ContentBlock::text(text)],
            None => {
                let block = |block| serde_json::from_value(downgraded(block, &self.version));
                let blocks: Result<_, _> = mcp_result::blocks(outcome).into_iter().map(block).collect();
                blocks.map_err(|cause| ErrorData::internal_error(cause.to_string(), None))?
            }
        };
        let mut result =
            if outcome.is_ok() { CallToolResult::success(content) } else { CallToolResult::error(content) };
        result.structured_content = digits::structured(outcome);
        Ok(CallToolResponse::Complete(result))
    }
}

/// Gives the next figure of progress. The protocol wants each above the last, even for a repeated step or a
/// message with no figure.
fn rising(last: Option<f64>, done: Option<f64>) -> f64 {
    match (last, done) {
        (None, done) => done.unwrap_or_default(),
        (Some(last), Some(done)) if done > last => done,
        (Some(last), _) => (last + 0.001).max(last.next_up()),
    }
}

/// Turns a block into text if a client of this revision would refuse the block, and the whole result with it.
fn downgraded(block: Value, version: &ProtocolVersion) -> Value {
    let field = |key: &str| block[key].as_str().unwrap_or_default();
    let text = match field("type") {
        "audio" if *version < ProtocolVersion::V_2025_03_26 => {
            format!("[{} left out: this revision of MCP carries no sound]", field("mimeType"))
        }
        "resource_link" if *version < ProtocolVersion::V_2025_06_18 => {
            format!("[{}]({})", field("name"), field("uri"))
        }
        _ => return block,
    };
    json!({ "type": "text", "text": text })
}
