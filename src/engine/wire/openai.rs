//! OpenAI's Chat Completions, and Ollama's native chat, which is nearly the same.

use std::sync::Arc;

use serde_json::{Value, json};

use super::content::{Attachment, Content, IMAGES, MIB, MediaLimits};
use super::ending::{ReplyEnding, ending_of};
use super::json::Object;
use super::reply::{MaybeCalls, first_of, provider_error};
use super::{Format, ReplyError};
use crate::engine::schema::Lowered;
use crate::engine::tool::{Call, CallForm, CallId, Definition, Outcome};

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
        let is_native = reply.has("done") || reply.has("done_reason");
        Ok(Some(marked(choice(reply)?, is_native)))
    } else if is_message || reply.has("tool_calls") {
        if is_delta(reply) {
            return Err(ReplyError::Unfinished);
        }
        Ok(Some(marked(message(reply, ReplyEnding::Whole)?, has_native_calls(reply))))
    } else {
        Ok(None)
    }
}

/// Whether a bare message is of Ollama's native chat, whose calls have no type, and an object for their arguments.
fn has_native_calls(message: &Object<'_>) -> bool {
    let is_native =
        |entry: &Object<'_>| !entry.has("type") && entry.object("function").raw("arguments").starts_with('{');
    message.objects("tool_calls", Format::OpenAi).is_ok_and(|entries| entries.iter().all(is_native))
}

fn marked(calls: Vec<Call>, is_native: bool) -> Vec<Call> {
    let form = is_native.then(|| Arc::new(CallForm::Ollama));
    calls.into_iter().map(|call| Call { form: form.clone(), ..call }).collect()
}

fn is_for_ollama(outcome: &Outcome) -> bool {
    outcome.form.as_deref() == Some(&CallForm::Ollama)
}

/// Whether what looks like a bare message is the `delta` of a stream's chunk. Some servers number the calls of a
/// whole message too, but that has a role, and each of its calls has arguments.
fn is_delta(message: &Object<'_>) -> bool {
    let is_piece = |entry: &Object<'_>| {
        let has_arguments =
            entry.has("custom") || !entry.object("function").arguments("arguments").is_empty();
        entry.has("index") && !(message.has("role") && has_arguments)
    };
    message.objects("tool_calls", Format::OpenAi).is_ok_and(|entries| entries.iter().any(is_piece))
}

fn choice(choice: &Object<'_>) -> Result<Vec<Call>, ReplyError> {
    if let Some(message) = provider_error(choice) {
        return Err(ReplyError::Provider { message });
    }
    let reason = choice.text(if choice.has("done_reason") { "done_reason" } else { "finish_reason" });
    match choice.try_object("message") {
        // Some servers send the message so far beside each delta.
        Some(_) if choice.has("delta") && reason.is_empty() => Err(ReplyError::Unfinished),
        Some(found) => message(&found, ending_of(Format::OpenAi, &reason)?),
        None if choice.has("delta") => Err(ReplyError::Unfinished),
        None => {
            Err(ReplyError::malformed(Format::OpenAi, "its choice has no `message`; use the chat endpoint"))
        }
    }
}

fn message(message: &Object<'_>, ending: ReplyEnding) -> Result<Vec<Call>, ReplyError> {
    let entries = message.objects("tool_calls", Format::OpenAi)?;
    if entries.is_empty() && message.has("function_call") {
        let problem = "it has a legacy `function_call`; send the definitions as `tools`, not as `functions`";
        return Err(ReplyError::malformed(Format::OpenAi, problem));
    }
    let ending = if message.text("refusal").is_empty() { ending } else { ReplyEnding::Refused };
    let call = |entry: &Object<'_>| {
        // A call to a custom tool needs its answer too, or the next request is refused.
        let (body, arguments) = match entry.try_object("custom") {
            Some(custom) => (custom, "input"),
            None => (entry.object("function"), "arguments"),
        };
        Call::with_id(entry.id("id"), body.text("name"), body.arguments(arguments)).ended(ending)
    };
    Ok(entries.iter().map(call).collect())
}

/// A tool message holds only text, and nothing may come between tool messages, so images follow in one user
/// message.
pub(super) fn messages(outcomes: &[Outcome]) -> Vec<Value> {
    let mut messages = Vec::with_capacity(outcomes.len());
    let mut labelled = Vec::new();
    for outcome in outcomes {
        let Content { mut text, attachments } = Content::of(outcome, &MEDIA_LIMITS);
        if !attachments.is_empty() {
            text += "\n[The images of this result follow in the next user message.]";
            let label = match outcome.id() {
                "" => format!("Images returned by the tool `{}`:", outcome.tool()),
                id => format!("Images returned by the tool `{}` (call `{id}`):", outcome.tool()),
            };
            labelled.push((label, attachments));
        }
        let mut message = json!({ "role": "tool", "tool_call_id": outcome.id(), "content": text });
        // Ollama pairs a result with its call by name, and a server that gives no id has nothing else to go by.
        if is_for_ollama(outcome) || outcome.id == CallId::Absent {
            message["tool_name"] = outcome.tool().into();
        }
        messages.push(message);
    }
    if outcomes.iter().any(is_for_ollama) {
        messages.extend(labelled.iter().map(|(label, images)| native_images(label, images)));
    } else if !labelled.is_empty() {
        let parts = labelled.iter().flat_map(|(label, images)| image_parts(label, images));
        messages.push(json!({ "role": "user", "content": parts.collect::<Value>() }));
    }
    messages
}

fn image_parts(label: &str, images: &[Attachment]) -> Vec<Value> {
    let part = |image: &Attachment| json!({ "type": "image_url", "image_url": { "url": image.data_url() } });
    [json!({ "type": "text", "text": label })].into_iter().chain(images.iter().map(part)).collect()
}

/// Ollama's native chat takes only text as a message's content.
fn native_images(label: &str, images: &[Attachment]) -> Value {
    let images: Value = images.iter().map(|image| image.base64.as_str()).collect();
    json!({ "role": "user", "content": label, "images": images })
}
