//! OpenAI's Chat Completions, and Ollama's native chat, which is nearly the same.

use serde_json::{Value, json};

use super::content::{Content, IMAGES, MIB, MediaLimits};
use super::json::Object;
use super::reply::{MaybeCalls, first_of};
use super::{Format, ReplyError};
use crate::engine::schema::Lowered;
use crate::engine::tool::{Call, CallId, Definition, Outcome};

pub(super) const MAX_TOOLS: usize = 128;

/// Audio is left out, since all but a few models refuse a request that has any.
const MEDIA_LIMITS: MediaLimits = MediaLimits { mime_types: Some(IMAGES), max_bytes: 20 * MIB };

pub(super) fn definition(tool: &Definition, lowered: Lowered) -> Value {
    let mut function = json!({ "name": tool.name(), "description": tool.description() });
    function["parameters"] = lowered.schema;
    // Off is the default, and not every compatible server knows the key.
    if lowered.strict {
        function["strict"] = true.into();
    }
    json!({ "type": "function", "function": function })
}

pub(super) fn calls(reply: &Object<'_>) -> MaybeCalls {
    // Whole messages of Anthropic and of the Responses API have the same role, but also a type.
    let is_message = reply.text("role") == "assistant" && reply.text("type") != "message";
    if reply.has("choices") {
        first_of(Format::OpenAi, &reply.objects("choices", Format::OpenAi)?, choice).map(Some)
    } else if reply.try_object("message").is_some() || reply.has("delta") {
        choice(reply).map(Some)
    } else if is_message || reply.has("tool_calls") {
        message(reply, false).map(Some)
    } else {
        Ok(None)
    }
}

fn choice(choice: &Object<'_>) -> Result<Vec<Call>, ReplyError> {
    let stopped_early = |key| matches!(choice.text(key).as_str(), "length" | "content_filter");
    match choice.try_object("message") {
        Some(found) => message(&found, stopped_early("finish_reason") || stopped_early("done_reason")),
        None if choice.has("delta") => Err(ReplyError::Unfinished),
        None => {
            Err(ReplyError::malformed(Format::OpenAi, "its choice has no `message`; use the chat endpoint"))
        }
    }
}

fn message(message: &Object<'_>, cut_off: bool) -> Result<Vec<Call>, ReplyError> {
    let entries = message.objects("tool_calls", Format::OpenAi)?;
    if entries.is_empty() && message.has("function_call") {
        let problem = "it has a legacy `function_call`; send the definitions as `tools`, not as `functions`";
        return Err(ReplyError::malformed(Format::OpenAi, problem));
    }
    let call = |entry: &Object<'_>| {
        // A call to a custom tool needs its answer too, or the next request is refused.
        let (body, arguments) = match entry.try_object("custom") {
            Some(custom) => (custom, "input"),
            None => (entry.object("function"), "arguments"),
        };
        Call { id: entry.id("id"), name: body.text("name"), arguments: body.arguments(arguments), cut_off }
    };
    Ok(entries.iter().map(call).collect())
}

/// A tool message holds only text, and nothing may come between tool messages, so images follow in one user
/// message.
pub(super) fn messages(outcomes: &[Outcome]) -> Vec<Value> {
    let mut messages = Vec::with_capacity(outcomes.len());
    let mut images = Vec::new();
    for outcome in outcomes {
        let Content { mut text, attachments } = Content::of(outcome, &MEDIA_LIMITS);
        if !attachments.is_empty() {
            text += "\n[The images of this result follow in the next user message.]";
            let label =
                format!("Images returned by the tool `{}` (call `{}`):", outcome.tool(), outcome.id());
            images.push(json!({ "type": "text", "text": label }));
            let part = |url| json!({ "type": "image_url", "image_url": { "url": url } });
            images.extend(attachments.iter().map(|image| part(image.data_url())));
        }
        let mut message = json!({ "role": "tool", "tool_call_id": outcome.id(), "content": text });
        // Ollama may give no id, and then pairs a result with its call by name.
        if outcome.id == CallId::Absent {
            message["tool_name"] = outcome.tool().into();
        }
        messages.push(message);
    }
    if !images.is_empty() {
        messages.push(json!({ "role": "user", "content": images }));
    }
    messages
}
