//! The traits that a provider implements, and the list of the providers.

use std::collections::HashSet;
use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use serde_json::value::RawValue;

use super::error::{AttemptError, MAX_WAIT};
use super::json::Object;
use super::{OnDelta, Reply, anthropic, gemini, openai, responses};
use crate::engine::ext::Model;
use crate::sys::http::Retries;
use crate::{Format, Media};

/// How requests to one API are written, and how its replies are read.
pub(super) trait Provider: Sync {
    fn defaults(&self) -> Defaults;

    /// What to append to `base`, the path of the base URL, which has no slash at its end.
    fn path(&self, base: &str, model: &str) -> String;

    /// The fields that every request has, as an object. A field that is null is left out.
    fn fields(&self, model: &Model) -> Value;

    /// Places the system prompt in a request that has these `fields`.
    fn system(&self, text: &str, fields: &Value) -> SystemPrompt;

    fn user_message(&self, text: &str, images: &[Media]) -> Value;

    /// A message that the agent writes in the model's name.
    fn assistant_message(&self, text: &str) -> Value {
        serde_json::json!({ "role": "assistant", "content": text })
    }

    /// Takes the signed reasoning out of a message of the history. Gives `None` if nothing is left.
    fn without_reasoning(&self, message: Box<RawValue>) -> Option<Box<RawValue>>;

    fn assembler(&self) -> Box<dyn Assembler>;
}

/// The plain facts about a provider.
pub(super) struct Defaults {
    pub(super) base_url: &'static str,
    /// The header that carries the key, and what comes before the key there.
    pub(super) key_header: (&'static str, &'static str),
    pub(super) headers: &'static [(&'static str, &'static str)],
    /// The field of a request that holds the history.
    pub(super) history: &'static str,
    /// The [`Provider::fields`] that an option may replace, or remove with the word `omit`.
    pub(super) replaceable: &'static [&'static str],
    pub(super) retries: Retries,
}

/// OpenAI's and Anthropic's own SDKs retry like this.
pub(super) const USUAL_RETRIES: Retries = Retries {
    count: 2,
    first_wait: Duration::from_millis(500),
    longest_wait: Duration::from_secs(8),
    longest_asked_wait: MAX_WAIT,
};

/// Where a request has its system prompt.
pub(super) enum SystemPrompt {
    Field(&'static str, Value),
    FirstMessage(Value),
}

/// Puts one reply together.
pub(super) trait Assembler: Send {
    /// Takes an event of the stream, or the whole reply of a server that does not stream.
    fn take(&mut self, event: Object, on_delta: &mut OnDelta<'_>) -> Result<Progress, AttemptError>;

    /// How many calls, and other parts that stand beside them, have come so far.
    fn part_count(&self) -> usize;

    /// Whether the reply can be trusted if the stream says `[DONE]` without having said why it finished.
    fn looks_whole(&self) -> bool {
        false
    }

    /// What to add to the same request for the rest of the reply, if the provider has held some back. The
    /// events of that request come to this assembler too.
    fn continuation(&mut self) -> Option<Continuation> {
        None
    }

    /// Gives the reply, in which no call has one of `used_ids`. Its usage is zero if the server sent none.
    fn finish(self: Box<Self>, used_ids: &HashSet<String>) -> Result<Reply, AttemptError>;
}

/// A field of a request that asks for the rest of a reply.
pub(super) struct Continuation {
    pub(super) field: &'static str,
    pub(super) token: String,
}

/// How much of a reply has arrived.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Progress {
    Partial,
    /// The reply is whole, but the count of its tokens may follow.
    Whole,
    Ended,
}

pub(super) fn of(format: Format) -> Option<&'static dyn Provider> {
    match format {
        Format::OpenAi => Some(&openai::Chat),
        Format::OpenAiResponses => Some(&responses::Responses),
        Format::Anthropic => Some(&anthropic::Anthropic),
        Format::Gemini => Some(&gemini::Gemini),
        Format::Mcp => None,
    }
}

/// The formats that have a provider.
pub(crate) fn providers() -> Vec<Format> {
    Format::ALL.iter().copied().filter(|format| of(*format).is_some()).collect()
}

/// A user's message made of `parts`, of which one holds `text`. With no other part, the content is the plain
/// text.
pub(super) fn user_message(text: &str, parts: impl Iterator<Item = Value>) -> Value {
    let parts: Vec<_> = parts.collect();
    serde_json::json!({ "role": "user", "content": if parts.len() == 1 { text.into() } else { Value::from(parts) } })
}

pub(super) fn base64(image: &Media) -> String {
    BASE64_STANDARD.encode(image.data())
}

pub(super) fn data_url(image: &Media) -> String {
    format!("data:{};base64,{}", image.mime_type(), base64(image))
}
