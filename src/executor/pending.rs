//! A batch that waits for approvals, as a value that a host can store.

use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::approver::{Answer, ApprovalRequest};
use crate::store::StoreError;
use crate::tool::name::unguessable;
use crate::tool::{Call, CallId, Error, ErrorKind, MediaKind, Outcome, Output, Ran, Repair, Status};

const VERSION: u32 = 1;

/// A batch in which an approver put off its answer. Store it with serde, [`answer`](Self::answer)
/// its requests, and [`resume`](crate::Session::resume) it, in any process and at any time.
///
/// It holds the calls as the model sent them and the results so far, so keep it as private as the
/// conversation, and where only you can change it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PendingBatch {
    #[serde(deserialize_with = "known_version")]
    version: u32,
    pub(super) id: String,
    pub(super) scope: Option<String>,
    /// That of the session in which its requests were made.
    pub(super) root: String,
    pub(super) calls: Vec<Item>,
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
pub(crate) struct Item {
    pub(super) id: CallId,
    pub(super) name: String,
    #[serde(flatten)]
    pub(super) state: State,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub(super) enum State {
    /// It has not run. With no request, it only waits for an earlier call.
    Waiting {
        arguments: String,
        request: Option<Box<ApprovalRequest>>,
        answer: Option<Answer>,
    },
    Finished(Box<Finished>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Finished {
    status: Status,
    ran: Ran,
    content: String,
    structured: Option<String>,
    /// The kind of each, its type, and its bytes in Base64.
    media: Vec<(MediaKind, String, String)>,
    /// Its kind and message, and whether it is retryable and fatal.
    error: Option<(ErrorKind, String, bool, bool)>,
    repairs: Vec<Repair>,
    duration: Duration,
}

fn known_version<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        VERSION => Ok(VERSION),
        other => Err(serde::de::Error::custom(format!(
            "the batch is in format {other}, from a newer toolrack: upgrade"
        ))),
    }
}

impl PendingBatch {
    pub(super) fn new(environment: &crate::tool::Environment, calls: Vec<Item>) -> Self {
        let (scope, root) = (environment.scope.clone(), environment.root.to_string_lossy().into_owned());
        Self { version: VERSION, id: unguessable(), scope, root, calls }
    }

    /// The requests that were put off, each with the position of its call in the batch.
    pub fn requests(&self) -> Vec<(usize, ApprovalRequest)> {
        let request = |(position, item): (usize, &Item)| match &item.state {
            State::Waiting { request: Some(request), .. } => {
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
        let Some(Item { state: State::Waiting { request: Some(_), answer, .. }, .. }) =
            self.calls.get_mut(position)
        else {
            return false;
        };
        *answer = Some(given);
        true
    }
}

impl Item {
    pub(super) fn waiting(call: Call, request: Option<Box<ApprovalRequest>>, answer: Option<Answer>) -> Self {
        Self {
            id: call.id,
            name: call.name,
            state: State::Waiting { arguments: call.arguments, request, answer },
        }
    }

    pub(super) fn finished(outcome: &Outcome) -> Self {
        let media =
            outcome.media().iter().map(|it| (it.kind(), it.mime_type().into(), STANDARD.encode(it.data())));
        let finished = Finished {
            status: outcome.status,
            ran: outcome.ran,
            content: outcome.content().into(),
            structured: outcome.output.json_text().map(str::to_owned),
            media: media.collect(),
            error: outcome
                .error()
                .map(|error| (error.kind(), error.message().into(), error.is_retryable(), error.is_fatal())),
            repairs: outcome.repairs.clone(),
            duration: outcome.duration,
        };
        Self {
            id: outcome.id.clone(),
            name: outcome.tool().into(),
            state: State::Finished(Box::new(finished)),
        }
    }
}

impl Finished {
    pub(super) fn into_outcome(self, id: CallId, tool: &str) -> Outcome {
        let mut output = Output::text(self.structured.clone().unwrap_or_default());
        output.is_json = self.structured.is_some();
        output.replace_text(self.content);
        for (kind, mime_type, data) in self.media {
            output = output.with_media(kind, mime_type, STANDARD.decode(data).unwrap_or_default());
        }
        let error = self.error.map(|(kind, message, retryable, fatal)| {
            let error =
                if retryable { Error::of(kind, message).retryable() } else { Error::of(kind, message) };
            if fatal { error.fatal() } else { error }
        });
        let Self { status, ran, repairs, duration, .. } = self;
        Outcome { id, status, ran, error, repairs, duration, ..Outcome::ok(tool.into(), output) }
    }
}
