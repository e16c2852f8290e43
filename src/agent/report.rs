//! What an agent tells its host: each step as it goes, and how a run ended.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::{Message, ModelError, Usage};
use crate::{Outcome, StoreError};

pub(super) type Listener = Arc<dyn Fn(Step<'_>) + Send + Sync>;

/// Something that an agent has just done. The calls' own progress goes to the session's listener.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Step<'a> {
    /// The model has written more of its reply.
    Text(&'a str),
    /// The model has shown more of its reasoning.
    Reasoning(&'a str),
    /// The request failed and will be sent again. The text since the last reply is void.
    #[non_exhaustive]
    Retry {
        /// What went wrong.
        reason: &'a str,
        /// How long until then.
        wait: Duration,
    },
    /// A reply is whole. Its calls run next.
    #[non_exhaustive]
    Reply {
        /// Its text and its calls.
        message: &'a Message,
        /// What it cost.
        usage: Usage,
    },
    /// A call has its outcome.
    Result(&'a Outcome),
    /// The conversation has outgrown the model's context, and is being summarized.
    Summarizing,
    /// Something that the user should know, and that stops nothing.
    Warning(&'a str),
}

/// How one prompt's work ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[must_use = "only its status says whether the work was finished"]
pub struct Run {
    /// Why it ended.
    pub status: Ending,
    /// The model's last words. They are a whole answer only if it has completed.
    pub answer: String,
    /// Why it has not completed, for a person to read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How many replies the model gave.
    pub turns: u32,
    /// What it cost, with its summaries and the agents that its tools ran.
    pub usage: Usage,
}

/// Why a [`Run`] ended. The conversation can go on after any of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// The model gave its answer.
    Completed,
    /// It had used all its turns.
    MaxTurns,
    /// It had used all its tokens.
    MaxTotalTokens,
    /// The limit on one reply's length cut the model short.
    CutOff,
    /// The model or its provider declined to go on.
    Refused,
    /// A tool's error was [fatal](crate::Error::fatal).
    Failed,
    /// The session was cancelled.
    Cancelled,
}

/// Why an agent could not start or go on. What it had done until then is kept.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AgentError {
    /// No model is set, or it gave no reply.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The conversation could not be stored or found.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The conversation is to be stored, and the rack has no folder for that.
    #[error("there is nowhere to store the conversation: give the rack a `data_dir`")]
    NoDataFolder,
    /// A part of a stored conversation is not what this release wrote.
    #[error("the stored conversation cannot be resumed, and is left as it is: {reason}")]
    #[non_exhaustive]
    Unreadable {
        /// What is wrong with that part.
        reason: String,
    },
    /// No summary can make the request fit.
    #[error(
        "the prompt, the instructions and the tools' definitions do not fit the model's context even with \
         nothing else: shorten the prompt, offer fewer toolsets, or give the model a larger context"
    )]
    ContextTooSmall,
    /// The prompt is blank.
    #[error("the prompt is empty: say what to do")]
    EmptyPrompt,
}
