//! A call under way, and the channel from it to the request that waits for it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::client::ClientState;
use super::forms::{self, Form, FormReply};
use super::pool;
use crate::engine::ext::{CallResult, ServedCall};
use crate::sys::sync::{BoxFuture, lock};
use crate::{Answer, ApprovalRequest, Error, Event, EventKind, Outcome, Progress, Question, Ran, Result};

/// How many events wait for a slow client. Further progress is dropped, since later progress replaces it.
const BACKLOG: usize = 256;

/// What a call has for its client before its result.
pub(super) enum CallEvent {
    Progress(Progress),
    Warning(String),
    Ask(Box<Form>, oneshot::Sender<FormReply>),
}

/// The channels of one client's calls, by the calls' ids. A session has a single callback each for approvals,
/// questions and events, and each callback finds the right request here.
#[derive(Default)]
pub(super) struct CallChannels {
    open: Mutex<HashMap<String, CallChannel>>,
    count: AtomicU64,
}

#[derive(Clone)]
struct CallChannel {
    events: mpsc::Sender<CallEvent>,
    takes_forms: bool,
}

/// Removes a call's channel when the call has ended.
struct ChannelGuard<'a>(&'a CallChannels, &'a str);

impl Drop for ChannelGuard<'_> {
    fn drop(&mut self) {
        lock(&self.0.open).remove(self.1);
    }
}

impl CallChannels {
    pub(super) fn next_id(&self) -> String {
        format!("mcp_{}", self.count.fetch_add(1, Ordering::Relaxed) + 1)
    }

    pub(super) fn on_event(&self, event: &Event) {
        let forwarded = match event.kind() {
            EventKind::Progress(progress) => CallEvent::Progress(progress.clone()),
            EventKind::Warning { message } => CallEvent::Warning(message.clone()),
            _ => return,
        };
        if let Some(channel) = lock(&self.open).get(event.call_id()) {
            channel.events.try_send(forwarded).ok();
        }
    }

    pub(super) async fn approve(self: Arc<Self>, request: ApprovalRequest, can_remember: bool) -> Answer {
        match self.to_user(request.call_id()) {
            None => Answer::No(format!(
                "it needs approval ({}), and this client cannot be asked; {}",
                request.reason(),
                request.way_to_allow()
            )),
            Some(_) if request.can_wait() => Answer::Later,
            Some(channel) => {
                forms::verdict(ask(&channel, Form::for_approval(&request, can_remember)).await, can_remember)
            }
        }
    }

    pub(super) async fn question(self: Arc<Self>, question: Question) -> Result<String> {
        let channel =
            self.to_user(question.call_id()).ok_or_else(|| Error::new("this client cannot ask its user"))?;
        forms::answer(ask(&channel, Form::for_question(&question)).await, &question)
    }

    /// Gives the call's channel, if its client can show forms.
    fn to_user(&self, call_id: &str) -> Option<CallChannel> {
        lock(&self.open).get(call_id).filter(|channel| channel.takes_forms).cloned()
    }
}

async fn ask(channel: &CallChannel, form: Result<Form, String>) -> FormReply {
    let (sender, reply) = oneshot::channel();
    channel.events.send(CallEvent::Ask(Box::new(form?), sender)).await.ok();
    reply.await.unwrap_or_else(|_| Err("the client has gone".into()))
}

/// A call that has started. Dropping this cancels the call.
pub(super) struct InFlightCall {
    pub(super) result: BoxFuture<'static, CallResult>,
    pub(super) events: mpsc::Receiver<CallEvent>,
    pub(super) stop: CancellationToken,
    _stop_when_dropped: DropGuard,
}

impl InFlightCall {
    /// The call runs as `result` is polled, which spares most calls a task of their own.
    pub(super) fn new(client: &Arc<ClientState>, served_call: ServedCall, takes_forms: bool) -> Self {
        let (sender, events) = mpsc::channel(BACKLOG);
        let stop = client.pool.stop_token();
        let stopped = stop.clone();
        let client = Arc::clone(client);
        let result = Box::pin(async move {
            lock(&client.channels.open)
                .insert(served_call.id.clone(), CallChannel { events: sender, takes_forms });
            let _guard = ChannelGuard(&client.channels, &served_call.id);
            match client.options.is_anonymous {
                true => pool::run(&client, &served_call, &stopped).await,
                false => client.session.served_call(&served_call, &stopped).await,
            }
        });
        Self { result, events, _stop_when_dropped: stop.clone().drop_guard(), stop }
    }

    /// Moves the call to a task, so that it goes on and ends in good order while no request polls it.
    pub(super) fn detach(mut self, tool: &str) -> Self {
        let task = tokio::spawn(self.result);
        let tool = Arc::from(tool);
        let lost = move |cause| CallResult::Done(Outcome::failed(tool, Ran::Unknown, Error::internal(cause)));
        self.result = Box::pin(async { task.await.unwrap_or_else(lost) });
        self
    }
}
