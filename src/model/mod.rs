//! A client for the model providers. It sends one request, streamed and retried, and makes the reply fit to
//! run and to send back.
//!
//! Each provider is one file that implements the traits of `provider.rs`, and all else here is shared. The
//! history is kept in the provider's own JSON, byte for byte, since providers cache and sign what they have
//! seen. The forms of tool definitions and results are in the engine, which hosts with a client of their own
//! need too.

mod anthropic;
mod calls;
mod client;
mod error;
mod exchange;
mod gemini;
mod json;
mod openai;
mod provider;
mod responses;
mod stream;
mod usage;

use std::collections::HashSet;
use std::time::Duration;

use serde_json::value::RawValue;

pub(crate) use self::client::Client;
pub use self::error::ModelError;
#[cfg(any(fuzzing, test))]
pub(crate) use self::exchange::fuzz;
pub(crate) use self::json::raw;
pub(crate) use self::provider::providers;
pub use self::usage::Usage;
use crate::Call;

/// What the model is asked.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    /// The system prompt, which may be empty.
    pub(crate) system: &'a str,
    /// The array of the tools' definitions, in the provider's format.
    pub(crate) tools: Option<&'a RawValue>,
    /// The history, in the provider's own JSON.
    pub(crate) messages: &'a [Box<RawValue>],
    /// The ids of the calls in `messages`, which no new call may have.
    pub(crate) used_ids: &'a HashSet<String>,
}

/// What happens while a reply is on its way.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Delta<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    /// The request will be sent again, so the text that has come until now is void.
    Retry {
        reason: &'a str,
        wait: Duration,
    },
    /// Something about the reply that the user should know.
    Warning(&'a str),
}

/// A reply that has arrived whole.
#[derive(Debug)]
pub(crate) struct Reply {
    /// The messages to append to the history. There are none if the model said nothing, or refused.
    pub(crate) messages: Vec<Box<RawValue>>,
    pub(crate) text: String,
    /// Each of these calls is in `messages`, and so needs a result.
    pub(crate) calls: Vec<Call>,
    pub(crate) finish: Finish,
    pub(crate) usage: Usage,
}

/// Why a reply ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Finish {
    Done,
    /// The reply reached the output limit. Its calls are marked as cut off.
    CutOff,
    /// The provider goes on if it is sent the history again. Its calls are marked as cut off.
    Paused,
    /// The model or the provider declined, for this reason. Such a reply has no calls.
    Refused(String),
}

type OnDelta<'a> = dyn FnMut(Delta<'_>) + Send + 'a;
