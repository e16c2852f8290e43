//! Takes the calls out of a reply, or works out what the text is if it is not a reply.

use serde_json::value::RawValue;

use super::json::{Object, ensure_few};
use super::{Format, ReplyError, anthropic, gemini, mcp, openai, responses};
use crate::engine::tool::{Call, MAX_CALLS};
use crate::sys::json::object::text;

/// What one format makes of some JSON: `None` if it is not a reply in that format.
pub(super) type MaybeCalls = Result<Option<Vec<Call>>, ReplyError>;

/// The calls of an assistant message or a whole API response, in order.
pub(in crate::engine) fn calls(format: Format, reply: &str) -> Result<Vec<Call>, ReplyError> {
    let reply = parse(reply)?;
    let calls = match read(format, reply)? {
        Some(calls) if !calls.is_empty() => calls,
        _ if is_bedrock(reply) => {
            let problem = "it is in the format of Amazon Bedrock's Converse API, which is not read; use one of \
                           Bedrock's endpoints for the `anthropic` or the `openai` format";
            return Err(ReplyError::malformed(format, problem));
        }
        // Messages look alike across formats, so "no calls" is believed only if no other format finds any.
        own => {
            let others = Format::ALL.iter().filter(|other| **other != format);
            let claims = others.filter_map(|other| match read(*other, reply) {
                Ok(calls) => calls.map(|calls| (*other, !calls.is_empty())),
                Err(error) => Some((*other, matches!(error, ReplyError::TooManyCalls { .. }))),
            });
            match (own, claims.min_by_key(|(_, has_calls)| !has_calls)) {
                (_, Some((found, true))) | (None, Some((found, false))) => {
                    return Err(ReplyError::WrongFormat { expected: format, found });
                }
                (own, _) => own.ok_or(ReplyError::Unrecognized { expected: format })?,
            }
        }
    };
    if calls.len() > MAX_CALLS { Err(ReplyError::TooManyCalls { count: calls.len() }) } else { Ok(calls) }
}

impl Format {
    /// Does what [`calls`](Self::calls) does for a reply that is JSON already, and makes no copy of it.
    #[allow(dead_code, reason = "only the command line has a reply as text")]
    pub(crate) fn calls_in_text(self, reply: &str) -> Result<Vec<Call>, ReplyError> {
        calls(self, reply)
    }
}

/// The calls of the first of several alternative replies. The conversation can go on from only one.
pub(super) fn first_of(
    format: Format,
    alternatives: &[Object<'_>],
    read: impl Fn(&Object<'_>) -> Result<Vec<Call>, ReplyError>,
) -> Result<Vec<Call>, ReplyError> {
    let Some((first, rest)) = alternatives.split_first() else {
        return Err(ReplyError::malformed(format, "it holds no message; repeat the request"));
    };
    let calls = read(first)?;
    if calls.is_empty() && rest.iter().any(|other| read(other).is_ok_and(|calls| !calls.is_empty())) {
        let problem = "its calls are not in the first of its messages; pass the message that you go on with";
        return Err(ReplyError::malformed(format, problem));
    }
    Ok(calls)
}

fn read(format: Format, reply: &str) -> MaybeCalls {
    match (format, Object::parse(reply)) {
        (Format::OpenAi, Some(reply)) => openai::calls(&reply),
        (Format::OpenAiResponses, Some(reply)) => responses::calls(reply),
        (Format::Anthropic, Some(reply)) => anthropic::calls(&reply),
        (Format::Gemini, Some(reply)) => gemini::calls(&reply),
        (Format::Mcp, Some(reply)) => mcp::calls(&reply),
        (Format::OpenAiResponses, None) => {
            ensure_few(reply, format)?;
            Ok(serde_json::from_str::<Vec<_>>(reply).ok().and_then(|items| responses::items(&items)))
        }
        (_, None) => Ok(None),
    }
}

/// Checks what is the same in every format: that this is JSON, and neither an error nor part of a stream.
fn parse(text: &str) -> Result<&str, ReplyError> {
    let text = text.trim_start_matches('\u{feff}');
    if ["data:", "event:"].iter().any(|field| text.trim_start().starts_with(field)) {
        return Err(ReplyError::Unfinished);
    }
    let reply: &RawValue =
        serde_json::from_str(text).map_err(|error| ReplyError::NotJson { reason: error.to_string() })?;
    let reply = reply.get();
    if let Some(object) = Object::parse(reply) {
        if let Some(message) = provider_error(&object) {
            return Err(ReplyError::Provider { message });
        }
        if is_chunk(&object) {
            return Err(ReplyError::Unfinished);
        }
    }
    Ok(reply)
}

pub(super) fn provider_error(reply: &Object<'_>) -> Option<String> {
    /// Enough for any provider's explanation, and short of an echoed request.
    const MAX_CHARS: usize = 500;

    let nested = reply.try_object("error");
    let is_error = reply.text("type") == "error" || reply.text("object") == "error";
    let message = match nested.as_ref().or(is_error.then_some(reply)) {
        Some(error) => {
            let code =
                ["status", "code", "type"].map(|key| error.embedded(key)).into_iter().find(|c| !c.is_empty());
            let parts: Vec<_> = code.into_iter().chain(error.get("message").and_then(text)).collect();
            if parts.is_empty() { reply.raw("error").to_owned() } else { parts.join(": ") }
        }
        None => text(reply.get("error")?).filter(|message| !message.is_empty())?,
    };
    Some(message.chars().take(MAX_CHARS).collect())
}

fn is_chunk(reply: &Object<'_>) -> bool {
    let kind = reply.text("type");
    reply.text("object") == "chat.completion.chunk"
        || ["response.", "message_", "content_block_"].iter().any(|family| kind.starts_with(family))
        || kind == "ping"
        || reply.raw("done") == "false"
}

/// Whether `reply` is a response of Bedrock's Converse API, or a message of one that has a call.
fn is_bedrock(reply: &str) -> bool {
    let Some(reply) = Object::parse(reply) else { return false };
    let has_call = |message: &Object<'_>| {
        let blocks = message.objects("content", Format::Anthropic).unwrap_or_default();
        blocks.iter().any(|block| block.has("toolUse"))
    };
    reply.object("output").has("message") || has_call(&reply) || has_call(&reply.object("message"))
}
