//! Gemini's `generateContent`. Replies are read in the API's camelCase and in the Python SDK's snake_case.

use serde_json::{Value, json};

use super::content::{Attachment, Content, MIB, MediaLimits};
use super::ending::{ReplyEnding, ending_of};
use super::json::Object;
use super::reply::{MaybeCalls, first_of};
use super::{Format, ReplyError};
use crate::engine::schema::Lowered;
use crate::engine::tool::{Call, Definition, MediaKind, Outcome};

pub(super) const MAX_TOOLS: usize = 512;

const MEDIA: &[&str] = &[
    "image/png",
    "image/jpeg",
    "image/webp",
    "audio/wav",
    "audio/mp3",
    "audio/mpeg",
    "audio/aiff",
    "audio/aac",
    "audio/ogg",
    "audio/flac",
];
const MEDIA_LIMITS: MediaLimits = MediaLimits { mime_types: Some(MEDIA), max_bytes: 20 * MIB };

pub(super) fn declaration(tool: &Definition, lowered: Lowered) -> Value {
    json!({ "name": tool.name(), "description": tool.description(), "parametersJsonSchema": lowered.schema })
}

/// All declarations go in one tool, which may not be empty.
pub(super) fn tools(declarations: Vec<Value>) -> Vec<Value> {
    if declarations.is_empty() { declarations } else { vec![json!({ "functionDeclarations": declarations })] }
}

pub(super) fn calls(reply: &Object<'_>) -> MaybeCalls {
    let feedback = reply.object(key(reply, "promptFeedback", "prompt_feedback"));
    let blocked = feedback.text(key(&feedback, "blockReason", "block_reason"));
    // A Chat Completions choice has a `finish_reason` too, but in lower case.
    let has_finished = finish_reason(reply).starts_with(|c: char| c.is_ascii_uppercase());
    if !blocked.is_empty() {
        Err(ReplyError::Provider { message: format!("Gemini blocked the prompt: {blocked}") })
    } else if reply.has("candidates") {
        first_of(Format::Gemini, &reply.objects("candidates", Format::Gemini)?, candidate).map(Some)
    } else if has_finished || reply.try_object("content").is_some_and(|inner| is_content(&inner)) {
        candidate(reply).map(Some)
    } else if is_content(reply) {
        content(reply, ReplyEnding::Whole).map(Some)
    } else {
        Ok(None)
    }
}

fn key<'k>(object: &Object<'_>, camel: &'k str, snake: &'k str) -> &'k str {
    if object.has(snake) { snake } else { camel }
}

fn finish_reason(candidate: &Object<'_>) -> String {
    candidate.text(key(candidate, "finishReason", "finish_reason"))
}

fn is_content(object: &Object<'_>) -> bool {
    object.text("role") == "model" || (object.has("parts") && !object.has("role"))
}

fn candidate(candidate: &Object<'_>) -> Result<Vec<Call>, ReplyError> {
    let ending = ending_of(Format::Gemini, &finish_reason(candidate))?;
    content(&candidate.object("content"), ending)
}

fn content(content: &Object<'_>, ending: ReplyEnding) -> Result<Vec<Call>, ReplyError> {
    let mut calls = Vec::new();
    for part in content.objects("parts", Format::Gemini)? {
        let field = key(&part, "functionCall", "function_call");
        if !part.has(field) {
            continue;
        }
        let call = part.object(field);
        if call.raw(key(&call, "willContinue", "will_continue")) == "true" {
            return Err(ReplyError::Unfinished);
        }
        let arguments = call.raw("args").to_owned();
        calls.push(Call::with_id(call.id("id"), call.text("name"), arguments).ended(ending));
    }
    Ok(calls)
}

/// One turn answers all the calls. A function response holds images but no sound, so sound follows the last
/// response.
pub(super) fn message(outcomes: &[Outcome]) -> Value {
    let mut parts = Vec::new();
    let mut sounds = Vec::new();
    for outcome in outcomes {
        let Content { mut text, attachments } = Content::of(outcome, &MEDIA_LIMITS);
        let (images, audio): (Vec<_>, Vec<_>) =
            attachments.iter().partition(|item| item.kind == MediaKind::Image);
        if !audio.is_empty() {
            text += "\n[The audio of this result follows the function responses.]";
            sounds.push(json!({ "text": format!("Audio returned by the tool `{}`:", outcome.tool()) }));
            sounds.extend(audio.into_iter().map(inline));
        }
        let field = if outcome.is_ok() { "output" } else { "error" };
        let mut response = json!({ "name": outcome.tool(), "response": { field: text } });
        if !outcome.id().is_empty() {
            response["id"] = outcome.id().into();
        }
        if !images.is_empty() {
            response["parts"] = images.into_iter().map(inline).collect();
        }
        parts.push(json!({ "functionResponse": response }));
    }
    parts.append(&mut sounds);
    json!({ "role": "user", "parts": parts })
}

fn inline(item: &Attachment) -> Value {
    json!({ "inlineData": { "mimeType": item.mime_type, "data": item.base64 } })
}
