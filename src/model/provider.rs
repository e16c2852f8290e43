//! What differs between the providers.

use std::collections::HashSet;
use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use serde_json::value::RawValue;

use super::error::{Failure, MAX_WAIT};
use super::json::Object;
use super::{OnDelta, Reply, anthropic, gemini, openai, responses};
use crate::engine::ext::Model;
use crate::sys::http::Retries;
use crate::{Format, Media};

pub(super) trait Provider: Sync {
    fn defaults(&self) -> &'static ProviderDefaults;

    /// What follows the path of the base URL, which has no slash at its end.
    fn path(&self, base: &str, model: &str) -> String;

    /// The fields that every request has: an object.
    fn fields(&self, model: &Model) -> Value;

    /// The system prompt, for a request that has these `fields`.
    fn system(&self, text: &str, fields: &Value) -> System;

    fn user_message(&self, text: &str, images: &[Media]) -> Value;

    /// Text that is put in the model's mouth.
    fn assistant_message(&self, text: &str) -> Value {
        serde_json::json!({ "role": "assistant", "content": text })
    }

    /// What is left of a message of the history, if anything.
    fn without_reasoning(&self, message: Box<RawValue>) -> Option<Box<RawValue>>;

    fn assembler(&self) -> Box<dyn Assembler>;
}

/// The plain facts about a provider.
pub(super) struct ProviderDefaults {
    pub(super) base_url: &'static str,
    /// The header that carries the key, and what comes before the key there.
    pub(super) key_header: (&'static str, &'static str),
    pub(super) headers: &'static [(&'static str, &'static str)],
    /// The field of a request that holds the history.
    pub(super) history: &'static str,
    /// Those of [`Provider::fields`] that an option may replace, or remove with the word `omit`.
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
pub(super) enum System {
    Field(&'static str, Value),
    FirstMessage(Value),
}

/// Puts one reply together.
pub(super) trait Assembler: Send {
    /// Takes an event of the stream, or the whole reply of a server that does not stream.
    fn take(&mut self, event: Object, on_delta: &mut OnDelta<'_>) -> Result<Progress, Failure>;

    /// Whether the reply can be trusted if the stream says `[DONE]` without having said why it finished.
    fn looks_whole(&self) -> bool {
        false
    }

    /// The reply, with no usage if the server has told of none.
    fn finish(self: Box<Self>, used_ids: &HashSet<String>) -> Result<Reply, Failure>;
}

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

pub(super) fn base64(image: &Media) -> String {
    BASE64_STANDARD.encode(image.data())
}

pub(super) fn data_url(image: &Media) -> String {
    format!("data:{};base64,{}", image.mime_type(), base64(image))
}
