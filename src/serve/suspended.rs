//! Calls that wait for an answer under a revision in which a server sends no requests. The client
//! gets a form and an id, and sends the call again with both.
//!
//! The id is random and says nothing. The call's state stays on the server, so the client has nothing to
//! forge.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::ErrorData;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::forms::{Form, FormReply};
use super::in_flight::InFlightCall;
use crate::ApprovalRequest;
use crate::sys::ids::unguessable;
use crate::sys::sync::lock;

/// How many calls of one client may wait.
const MAX_SUSPENDED: usize = 256;

/// What a suspended call waits for.
pub(super) enum WaitingFor {
    /// The call has not started, and waits for approval.
    Approval(Box<ApprovalRequest>),
    /// The call has asked a question as it ran, and waits for the answer.
    Answer(InFlightCall, oneshot::Sender<FormReply>),
}

pub(super) struct SuspendedCall {
    pub(super) tool: String,
    /// The arguments as a value, since a client may lay them out anew. This is `None` if they are not JSON.
    pub(super) arguments: Option<Value>,
    pub(super) form: Form,
    pub(super) waiting: WaitingFor,
}

/// The calls by their ids, each with the timer that cancels it.
type CallTable = Mutex<HashMap<String, (SuspendedCall, AbortOnDropHandle<()>)>>;

#[derive(Default)]
pub(super) struct SuspendedCalls(Arc<CallTable>);

impl SuspendedCalls {
    /// Keeps `call`, and gives its id. The call is cancelled if it is not taken within `ask_timeout`.
    pub(super) fn suspend(&self, call: SuspendedCall, ask_timeout: Duration) -> Result<String, ErrorData> {
        let mut calls = lock(&self.0);
        if calls.len() >= MAX_SUSPENDED {
            let message =
                format!("{MAX_SUSPENDED} calls are waiting for an answer already: answer those first");
            return Err(ErrorData::internal_error(message, None));
        }
        let id = unguessable() + &unguessable();
        let all = Arc::downgrade(&self.0);
        let expired = id.clone();
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(ask_timeout).await;
            drop(all.upgrade().and_then(|all| lock(&all).remove(&expired)));
        });
        calls.insert(id.clone(), (call, AbortOnDropHandle::new(expiry)));
        Ok(id)
    }

    /// Hands out a call once, and only for a request that repeats it.
    pub(super) fn take(
        &self,
        id: &str,
        tool: &str,
        arguments: Option<&Value>,
    ) -> Result<SuspendedCall, ErrorData> {
        let mut calls = lock(&self.0);
        let is_repeated =
            |(call, _): &(SuspendedCall, _)| call.tool == tool && call.arguments.as_ref() == arguments;
        if calls.get(id).is_some_and(|entry| !is_repeated(entry)) {
            let why = "the requestState belongs to another call: repeat that call's name and arguments";
            return Err(ErrorData::invalid_params(why, None));
        }
        let why = "the requestState has expired, has been used, or is not this server's; nothing was run now";
        calls.remove(id).map(|(call, _)| call).ok_or_else(|| ErrorData::invalid_params(why, None))
    }

    pub(super) fn clear(&self) {
        lock(&self.0).clear();
    }
}
