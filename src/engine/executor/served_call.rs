//! One call that a server runs for a client, which can cancel it, and may answer for it later.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock};

use tokio_util::sync::CancellationToken;

use super::batch::Deferral;
use super::{Answer, ApprovalRequest, Executor, Request, SessionSnapshot, not_started};
use crate::engine::tool::{Outcome, Status};

/// A client's call, as a server has it.
pub(crate) struct ServedCall {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) arguments: String,
    /// Whether the approver may put its answer off.
    pub(crate) can_wait: bool,
    /// What was asked when it was put off, and the answer.
    pub(crate) given: Option<(Box<ApprovalRequest>, Answer)>,
}

pub(crate) enum CallResult {
    Done(Outcome),
    /// It has not run, and holds no place in the order.
    AwaitingApproval(Box<ApprovalRequest>),
}

impl Executor {
    /// Runs one call for a client. `cancel` has to be a child of the session's token.
    pub(in crate::engine) async fn served_call(
        self: &Arc<Self>,
        snapshot: &Arc<SessionSnapshot>,
        served_call: &ServedCall,
        cancel: &CancellationToken,
    ) -> CallResult {
        let ServedCall { id, name, arguments, can_wait, given } = served_call;
        let asked = OnceLock::new();
        let parked = Mutex::default();
        let deferral = can_wait.then(|| Deferral {
            batch: self.shared.serials.fetch_add(1, Ordering::Relaxed),
            given: given.as_ref().map(|(request, answer)| (&**request, answer)),
            asked: &asked,
            parked: &parked,
        });

        let request = Request {
            id,
            name,
            arguments,
            parent: None,
            deferral: deferral.as_ref(),
            cancel: Some(cancel),
            refusal: cancel.is_cancelled().then(not_started),
            is_alone: true,
        };
        let outcome = self.run_call(snapshot, request).await;
        match asked.into_inner() {
            Some(request) if outcome.status() == Status::Pending => CallResult::AwaitingApproval(request),
            _ => CallResult::Done(outcome),
        }
    }
}
