//! Makes one call, and says whether it may have run.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientRequest, ErrorCode,
    InputResponses, ProgressNotificationParam, RequestId,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::SetOnce;
use tokio::time::timeout;

use super::super::ServerError;
use super::client::{Inbox, RequestError, brief, elicit};
use super::{content, structured};
use crate::engine::ext::source::{Failure, Handled, Listed};
use crate::sys::json::verbatim;
use crate::sys::text::show::excerpt;
use crate::{Context, Error, ErrorKind, Output, Progress};

/// How many times a server may answer one call by asking for more.
const MAX_ROUNDS: usize = 10;

/// How long a call that has lost its connection waits to learn why.
const WAIT_FOR_CAUSE: Duration = Duration::from_secs(2);

/// The side of a connection that calls use.
pub(in crate::sources::mcp) struct Link {
    pub(super) server: String,
    pub(super) peer: Peer<RoleClient>,
    pub(super) inbox: Arc<Inbox>,
    /// Why the connection has been given up.
    fault: SetOnce<ServerError>,
}

impl Link {
    pub(super) fn new(server: &str, peer: Peer<RoleClient>, inbox: Arc<Inbox>) -> Self {
        Self { server: server.to_owned(), peer, inbox, fault: SetOnce::new() }
    }

    /// Tells the calls that are under way why they will get no answer.
    pub(in crate::sources::mcp) fn retire(&self, fault: &ServerError) {
        self.fault.set(fault.clone()).ok();
    }

    /// Sends the call once. It goes out again only when the server answers that it needs more for it.
    pub(in crate::sources::mcp) async fn call(
        &self,
        tool: &Listed,
        arguments: &str,
        ctx: &Context,
    ) -> Handled {
        // The hint only adds a guard, so it needs no `trust`.
        if tool.hints.as_ref().is_some_and(|hints| hints.open_world == Some(true)) {
            ctx.mark_untrusted();
        }
        self.inbox.has_omitted.fetch_or(ctx.omits(), Ordering::Relaxed);
        let _under_way = self.inbox.enter(ctx);
        let mut params = CallToolRequestParams::new(tool.name.clone());
        // The SDK takes arguments only as a `Value`. Each transport puts the long numbers back as it writes them.
        let arguments = verbatim::parse(arguments).and_then(serde_json::from_value);
        params.arguments = Some(arguments.map_err(|cause| Failure::Refused(cause.into()))?);
        for round in 0..MAX_ROUNDS {
            let result = match self.exchange(params.clone(), ctx).await {
                Err(Failure::Refused(error)) if round > 0 => return Err(Failure::Lost(error)),
                result => result?,
            };
            if result["resultType"] != "input_required" {
                return self.output(&result, tool, ctx);
            }
            params.request_state = result["requestState"].as_str().map(str::to_owned);
            params.input_responses =
                Some(self.inputs(&result, ctx).await?).filter(|inputs| !inputs.is_empty());
        }
        let message = format!("the server `{}` kept asking for more, and gave no result", self.server);
        Err(Failure::Lost(ctx.vetted(Error::new(message))))
    }

    fn output(&self, result: &Value, tool: &Listed, ctx: &Context) -> Handled {
        if ["content", "structuredContent", "isError"].into_iter().all(|key| result[key].is_null()) {
            let server = &self.server;
            let shown = brief(&ctx.quotable(result.to_string()));
            let message = format!("the server `{server}` answered with no tool's result, but with {shown}");
            return Err(Failure::Lost(ctx.vetted(Error::new(message))));
        }
        let schema = tool.output_schema.as_ref();
        let is_error = result["isError"] == true;
        let needs_json = if is_error { ctx.omits() } else { ctx.is_shaped() };
        let output = match needs_json.then(|| content::json(result, schema)).flatten() {
            Some(json) if is_error => return Err(Failure::Failed(Error::new(json))),
            Some(json) => Output::text(json),
            None => content::output(result).map_err(Failure::Failed)?,
        };
        let Some(breach) = schema.and_then(|schema| structured::breach(result, schema)) else {
            return Ok(output);
        };
        let lead = "the call ran, so do not repeat it, but its result breaks the tool's output schema";
        Err(Failure::Failed(if ctx.is_shaped() {
            ctx.vetted(Error::new(format!("{lead} ({})", ctx.quotable(breach))))
        } else {
            Error::new(format!("{lead} ({breach}). The result:\n{}", output.content())).with_media_of(&output)
        }))
    }

    async fn inputs(&self, result: &Value, ctx: &Context) -> Result<InputResponses, Failure> {
        let mut inputs = InputResponses::new();
        for (key, request) in result["inputRequests"].as_object().into_iter().flatten() {
            let method = request["method"].as_str().unwrap_or_default();
            if method != "elicitation/create" {
                let server = &self.server;
                let method = excerpt(method);
                let message =
                    format!("the server `{server}` needs `{method}`, which toolrack does not offer");
                return Err(Failure::Lost(ctx.vetted(Error::new(message))));
            }
            inputs.insert(key.clone(), elicit(&request["params"], ctx).await);
        }
        Ok(inputs)
    }

    async fn exchange(&self, params: CallToolRequestParams, ctx: &Context) -> Result<Value, Failure> {
        let cancelled = || Error::of(ErrorKind::Cancelled, "the call was cancelled");
        if ctx.is_cancelled() {
            return Err(Failure::Refused(cancelled()));
        }
        let mut reports = self.inbox.progress.subscribe();
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
        let mut handle =
            match self.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await {
                Ok(handle) => handle,
                Err(_) => {
                    let unsent = RequestError::Unsent(RequestError::Closed.to_string());
                    return Err(self.failure(unsent, ctx).await);
                }
            };
        let mut pending = PendingRequest { link: self, id: Some(handle.id.clone()) };
        let hear = |report: ProgressNotificationParam| {
            if report.progress_token == handle.progress_token {
                ctx.progress(progress(report));
            }
        };
        let answer = loop {
            tokio::select! {
                biased;
                answer = &mut handle.rx => break answer.unwrap_or(Err(ServiceError::TransportClosed)),
                () = ctx.cancelled() => {
                    pending.give_up().await;
                    return Err(Failure::Lost(cancelled()));
                }
                _ = self.fault.wait() => break Err(ServiceError::TransportClosed),
                report = reports.recv() => if let Ok(report) = report { hear(report) },
            }
        };
        pending.id = None;
        (0..reports.len()).filter_map(|_| reports.try_recv().ok()).for_each(hear);
        match answer {
            Ok(result) => Ok(json!(result)),
            Err(error) => Err(self.failure(RequestError::of(&error), ctx).await),
        }
    }

    async fn failure(&self, request_error: RequestError, ctx: &Context) -> Failure {
        let server = &self.server;
        let request_error = request_error.quotable(ctx);
        if let RequestError::Answered { code, .. } = request_error {
            let error = Error::new(format!("the server `{server}` answered: {request_error}"));
            // Servers give any other code, that of bad arguments included, after the work too.
            let is_unread = [ErrorCode::METHOD_NOT_FOUND.0, ErrorCode::INVALID_REQUEST.0].contains(&code);
            return if is_unread { Failure::Refused(error) } else { Failure::Lost(ctx.vetted(error)) };
        }
        match request_error {
            RequestError::Expired => self.inbox.expiry.notify_one(),
            // A listing would add to the load, and its refusal would withhold the whole server.
            RequestError::Rejected { is_for_now: true, .. } => {}
            _ => self.inbox.recheck.notify_one(),
        }
        let fault = match request_error {
            RequestError::Rejected { .. } | RequestError::Unusable(_) => None,
            _ => timeout(WAIT_FOR_CAUSE, self.fault.wait()).await.ok(),
        };
        let why = match fault {
            Some(fault) => format!("the server `{server}` {fault}"),
            None => format!("the request to the server `{server}` failed: {request_error}"),
        };
        let not_run = || Error::new(format!("the call did not run, since {why}"));
        match request_error {
            RequestError::Rejected { is_for_now: false, .. } => Failure::Refused(not_run()),
            RequestError::Rejected { .. } | RequestError::Unsent(_) | RequestError::Expired => {
                Failure::Refused(not_run().retryable())
            }
            _ => {
                let message = format!("the call may have run, and was not sent again: {why}");
                Failure::Lost(ctx.vetted(Error::new(message)))
            }
        }
    }
}

fn progress(
    ProgressNotificationParam { progress, total, message, .. }: ProgressNotificationParam,
) -> Progress {
    Progress::new(message.unwrap_or_default()).with_amount(progress, total)
}

/// A request that has no answer yet. Dropping it tells the server that none is wanted.
struct PendingRequest<'a> {
    link: &'a Link,
    id: Option<RequestId>,
}

impl PendingRequest<'_> {
    fn give_up(&mut self) -> impl Future<Output = ()> + Send + use<> {
        let peer = self.link.peer.clone();
        let inbox = Arc::clone(&self.link.inbox);
        let id = self.id.take();
        async move {
            // A server that ignores this may be hung, which a listing will show.
            inbox.recheck.notify_one();
            peer.notify_cancelled(CancelledNotificationParam::new(id, None)).await.ok();
        }
    }
}

impl Drop for PendingRequest<'_> {
    fn drop(&mut self) {
        if let (Some(_), Ok(runtime)) = (&self.id, tokio::runtime::Handle::try_current()) {
            runtime.spawn(self.give_up());
        }
    }
}
