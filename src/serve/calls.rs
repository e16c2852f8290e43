//! One `tools/call` request, from its parameters to its response.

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

use super::asking::{self, Form, Reply};
use super::flight::{Flight, Step};
use super::guest::Visit;
use super::parking::{Parked, Waiting};
use crate::engine::ext::mcp_result;
use crate::engine::ext::{CallResult, ServedCall};
use crate::sources::mcp::without_quotes;
use crate::{Answer, ApprovalRequest, Outcome, Progress};

type Response = Result<CallToolResponse, ErrorData>;

/// A call's arguments exactly as they were sent, where the transport has kept them.
#[derive(Clone)]
pub(super) struct RawArguments(pub(super) String);

/// Marks a notification with the request that it is about, on whose stream HTTP then sends it.
#[derive(Clone)]
pub(super) struct About(pub(super) RequestId);

/// A request that is being answered.
struct Exchange<'a> {
    visit: &'a Arc<Visit>,
    request: RequestContext<RoleServer>,
    version: ProtocolVersion,
    tool: String,
    arguments: String,
    takes_forms: bool,
    /// The last progress that was sent, which the next has to exceed.
    progress: Option<f64>,
    /// Answers that came with the call, before their questions.
    ahead: InputResponses,
}

pub(super) async fn answer(
    visit: &Arc<Visit>,
    params: CallToolRequestParams,
    mut request: RequestContext<RoleServer>,
) -> Response {
    let over_http = request.extensions.get_mut::<Parts>().and_then(|head| head.extensions.remove());
    // In a string, the arguments would escape their comparison with the headers.
    if let Some(RawArguments(text)) = &over_http
        && text.starts_with('"')
        && visit.listing.borrow().mirrors_arguments(&params.name)
    {
        let message = "this tool's arguments are compared with headers, so send them as an object";
        return Err(ErrorData::invalid_params(message, None));
    }
    let arguments = match over_http.or_else(|| request.extensions.remove()) {
        Some(RawArguments(text)) => text,
        None => params.arguments.map(|object| Value::Object(object).to_string()).unwrap_or_default(),
    };
    let mut exchange = Exchange {
        visit,
        version: request.protocol_version().unwrap_or(ProtocolVersion::V_2025_03_26),
        takes_forms: takes_forms(&request),
        request,
        tool: params.name.into_owned(),
        arguments,
        progress: None,
        ahead: InputResponses::default(),
    };
    let Some(id) = params.request_state else {
        exchange.ahead = params.input_responses.unwrap_or_default();
        // Nobody can approve what they have not been shown, and what is no answer is asked for.
        exchange.ahead.retain(|name, result| name != asking::APPROVAL && result["action"].is_string());
        return exchange.follow(exchange.start(None)).await;
    };

    let parked = visit.parking.take(&id, &exchange.tool, exchange.arguments_as_value().as_ref())?;
    let Some(result) = params.input_responses.as_ref().and_then(|answers| answers.get(&parked.form.name))
    else {
        return exchange.park(parked.form, parked.waiting);
    };
    let flight = match parked.waiting {
        Waiting::ToStart(asked) => {
            exchange.start(Some((asked, asking::verdict(asking::reply(result), exchange.can_remember()))))
        }
        Waiting::ToGoOn(flight, reply) => {
            // A call that has stopped listening has its outcome ready instead.
            reply.send(asking::reply(result)).ok();
            flight
        }
    };
    exchange.follow(flight).await
}

fn takes_forms(request: &RequestContext<RoleServer>) -> bool {
    // rmcp decodes the capabilities each time that it is asked for them.
    let given = request.meta.get("io.modelcontextprotocol/clientCapabilities");
    given.is_none_or(|given| given.get("elicitation").is_some())
        && asking::takes_forms(request.client_capabilities().as_ref())
}

impl Exchange<'_> {
    /// Whether a question has to come back as the result, since the server may send no request.
    fn asks_by_result(&self) -> bool {
        !self.version.has_initialize()
    }

    fn can_remember(&self) -> bool {
        !self.visit.terms.is_strangers
    }

    fn arguments_as_value(&self) -> Option<Value> {
        serde_json::from_str(if self.arguments.is_empty() { "{}" } else { &self.arguments }).ok()
    }

    fn start(&self, given: Option<(Box<ApprovalRequest>, Answer)>) -> Flight {
        let id = given
            .as_ref()
            .map_or_else(|| self.visit.lines.next_id(), |(asked, _)| asked.call_id().to_owned());
        let (name, arguments) = (self.tool.clone(), self.arguments.clone());
        Flight::new(
            self.visit,
            ServedCall { id, name, arguments, can_wait: self.asks_by_result(), given },
            self.takes_forms,
        )
    }

    /// Passes on what the call has to say, until it ends or has to be parked.
    async fn follow(&mut self, mut flight: Flight) -> Response {
        let result = loop {
            let step = tokio::select! {
                biased;
                () = self.request.ct.cancelled(), if !flight.stop.is_cancelled() => {
                    flight.stop.cancel();
                    continue;
                }
                result = &mut flight.result => break result,
                Some(step) = flight.steps.recv() => step,
            };
            match step {
                Step::Ask(form, reply) if let Some(result) = self.ahead.remove(&form.name) => {
                    reply.send(asking::reply(&result)).ok();
                }
                Step::Ask(form, reply) if self.asks_by_result() => {
                    return self.park(*form, Waiting::ToGoOn(flight.detach(&self.tool), reply));
                }
                Step::Ask(form, reply) => {
                    // The call may have more under way than the part that asks.
                    flight = flight.detach(&self.tool);
                    let answered = Box::pin(self.elicit(*form, &flight.stop)).await;
                    if self.request.ct.is_cancelled() {
                        flight.stop.cancel();
                    }
                    reply.send(answered).ok();
                }
                step => Box::pin(self.tell(step)).await,
            }
        };
        while let Ok(step) = flight.steps.try_recv() {
            Box::pin(self.tell(step)).await;
        }
        match result {
            CallResult::Done(outcome) => self.respond(&outcome),
            CallResult::AwaitingApproval(asked) => {
                let form = Form::for_approval(&asked, self.can_remember())
                    .map_err(|why| ErrorData::internal_error(why, None))?;
                self.park(form, Waiting::ToStart(asked))
            }
        }
    }

    fn park(&self, form: Form, waiting: Waiting) -> Response {
        let asked = [(form.name.clone(), InputRequest::Elicitation(form.request.clone()))];
        let parked = Parked { tool: self.tool.clone(), arguments: self.arguments_as_value(), form, waiting };
        let id = self.visit.parking.park(parked, self.visit.server.patience)?;
        Ok(InputRequiredResult::new(Some(asked.into()), Some(id)).into())
    }

    async fn elicit(&self, form: Form, stop: &CancellationToken) -> Reply {
        let (peer, patience) = (&self.request.peer, self.visit.server.patience);
        let failed = |cause| format!("the client could not ask its user: {cause}");
        let request = ServerRequest::ElicitRequest(form.request);
        let sent =
            peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await.map_err(failed)?;
        let id = sent.id.clone();
        let why = tokio::select! {
            result = sent.await_response() => return asking::reply(&json!(result.map_err(failed)?)),
            () = tokio::time::sleep(patience) => format!("nobody answered within {}", humantime::format_duration(patience)),
            () = self.request.ct.cancelled() => "the call was cancelled".to_owned(),
            () = stop.cancelled() => "the server is stopping".to_owned(),
        };
        // So that the user is not left with a form that nobody waits for.
        let notice = CancelledNotificationParam::new(Some(id), Some(why.clone()));
        self.notify(ServerNotification::CancelledNotification(Notification::new(notice))).await;
        Err(why)
    }

    /// A client that cannot be told has gone, which cancels the request.
    async fn notify(&self, mut notification: ServerNotification) {
        notification.extensions_mut().insert(About(self.request.id.clone()));
        self.request.peer.send_notification(notification).await.ok();
    }

    async fn tell(&mut self, step: Step) {
        match step {
            Step::Progress(progress) => self.report(&progress).await,
            Step::Warning(message) => self.log(message).await,
            Step::Ask(..) => {}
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
            false => self.visit.wants_warnings.load(Ordering::Relaxed),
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
            (self.visit.server.warn)(&format!("`{}` failed: {cause}", outcome.tool()));
        }
        // Most results are only text, which needs no way through JSON and back.
        let content = match mcp_result::sole_text(outcome) {
            Some(text) => vec![ContentBlock::text(text)],
            None => {
                let blocks = mcp_result::blocks(outcome)
                    .into_iter()
                    .map(|block| serde_json::from_value(downgraded(block, &self.version)));
                blocks
                    .collect::<Result<_, _>>()
                    .map_err(|cause| ErrorData::internal_error(cause.to_string(), None))?
            }
        };
        let mut result =
            if outcome.is_ok() { CallToolResult::success(content) } else { CallToolResult::error(content) };
        result.structured_content = mcp_result::structured(outcome);
        Ok(CallToolResponse::Complete(result))
    }
}

/// The protocol wants each figure above the last, which a message alone or a repeated step is not.
fn rising(last: Option<f64>, done: Option<f64>) -> f64 {
    match (last, done) {
        (None, done) => done.unwrap_or_default(),
        (Some(last), Some(done)) if done > last => done,
        (Some(last), _) => (last + 0.001).max(last.next_up()),
    }
}

/// Puts into words a block that a client of this revision would refuse, and with it the whole result.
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
