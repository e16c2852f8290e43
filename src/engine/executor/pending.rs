//! A batch that waits for approvals, as a value that a host can store.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::approver::{Answer, ApprovalRequest};
use crate::engine::store::StoreError;
use crate::engine::tool::{Call, CallForm, CallId, Outcome};
use crate::sys::ids::unguessable;
use crate::sys::version::Version;

/// A batch in which an approver put off its answer. Store it with serde, [`answer`](Self::answer)
/// its requests, and [`resume`](crate::Session::resume) it, in any process and at any time.
///
/// It holds the calls as the model sent them and the results so far, so keep it as private as the
/// conversation, and where only you can change it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PendingBatch {
    version: Version<1>,
    pub(super) id: String,
    pub(super) scope: Option<String>,
    /// The root of the session in which its requests were made.
    pub(super) root: String,
    pub(super) calls: Vec<StoredCall>,
}

/// Why a [`PendingBatch`] was not resumed. None of its calls has run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ResumeError {
    /// It comes from a session with another scope.
    #[error("the batch belongs to another scope: resume it in a session that has its own")]
    OtherScope,
    /// It has been resumed before, and resuming it again could run a call twice.
    #[error("the batch has already been resumed: use the batch that this gave")]
    AlreadyResumed,
    /// That it was resumed could not be recorded.
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::engine) struct StoredCall {
    pub(super) id: CallId,
    pub(super) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) form: Option<Arc<CallForm>>,
    pub(super) state: CallProgress,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CallProgress {
    /// It has not run. With no request, it only waits for an earlier call.
    Waiting {
        arguments: String,
        request: Option<Box<ApprovalRequest>>,
        answer: Option<Answer>,
    },
    Finished(#[serde(with = "as_json_text")] Box<Outcome>),
}

/// An outcome holds raw JSON, which only a text carries exactly through any format that a host stores in.
mod as_json_text {
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    use crate::engine::tool::Outcome;

    pub(super) fn serialize<S: Serializer>(outcome: &Outcome, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&serde_json::to_string(outcome).map_err(ser::Error::custom)?)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<Outcome>, D::Error> {
        serde_json::from_str(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl PendingBatch {
    pub(super) fn new(session_state: &crate::engine::tool::SessionState, calls: Vec<StoredCall>) -> Self {
        let root = session_state.root.to_string_lossy().into_owned();
        Self { version: Version, id: unguessable(), scope: session_state.scope.clone(), root, calls }
    }

    /// The requests that were put off, each with the position of its call in the batch.
    pub fn requests(&self) -> Vec<(usize, ApprovalRequest)> {
        let request = |(position, item): (usize, &StoredCall)| match &item.state {
            CallProgress::Waiting { request: Some(request), .. } => {
                Some((position, ApprovalRequest::clone(request)))
            }
            _ => None,
        };
        self.calls.iter().enumerate().filter_map(request).collect()
    }

    /// Answers the request of the call at `position`, and says whether it has one. A request that
    /// is left unanswered goes to the approver again.
    #[must_use = "false means that nothing was answered"]
    pub fn answer(&mut self, position: usize, given: Answer) -> bool {
        let Some(StoredCall { state: CallProgress::Waiting { request: Some(_), answer, .. }, .. }) =
            self.calls.get_mut(position)
        else {
            return false;
        };
        *answer = Some(given);
        true
    }
}

impl StoredCall {
    pub(super) fn waiting(call: Call, request: Option<Box<ApprovalRequest>>, answer: Option<Answer>) -> Self {
        Self {
            id: call.id,
            name: call.name,
            form: call.form,
            state: CallProgress::Waiting { arguments: call.arguments, request, answer },
        }
    }

    pub(super) fn finished(outcome: &Outcome) -> Self {
        let state = CallProgress::Finished(Box::new(outcome.clone()));
        Self { id: outcome.id.clone(), name: outcome.tool().into(), form: outcome.form.clone(), state }
    }
}
