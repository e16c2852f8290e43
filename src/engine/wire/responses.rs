//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::content::{Content, IMAGES, MIB, MediaLimits};
use super::ending::{ReplyEnding, ending_of};
use super::groups::called_name;
use super::json::Object;
use super::reply::MaybeCalls;
use super::{Format, ReplyError};
use crate::engine::schema::Lowered;
use crate::engine::tool::{Call, Definition, Outcome};

/// The limit is on the whole data URL, so this leaves room for its head.
const MEDIA_LIMITS: MediaLimits = MediaLimits { mime_types: Some(IMAGES), max_bytes: 20 * MIB - 32 };

/// The types of output items that are neither messages, nor calls or their outputs.
const OTHER_ITEMS: &[&str] = &[
    "additional_tools",
    "compaction",
    "configuration_update",
    "current_time_reminder",
    "mcp_approval_request",
    "mcp_approval_response",
    "mcp_list_tools",
    "program",
    "program_output",
    "reasoning",
    "reasoning_deadline",
    "tool_search_output",
];

/// `strict` is always sent: without it, the server tries to make the schema strict by itself.
pub(super) fn definition(tool: &Definition, lowered: Lowered) -> Value {
    json!({
        "type": "function",
        "name": tool.name(),
        "description": tool.description(),
        "parameters": lowered.schema,
        "strict": lowered.strict,
    })
}

pub(super) fn calls(reply: Object<'_>) -> MaybeCalls {
    if reply.text("object") != "response" && !reply.raw("output").starts_with('[') {
        return Ok(items(&[reply]));
    }
    let ending = match reply.text("status").as_str() {
        "queued" | "in_progress" => return Err(ReplyError::Unfinished),
        status => ending_of(Format::OpenAiResponses, status)?,
    };
    let cause = ReplyEnding::of(Format::OpenAiResponses, &reply.object("incomplete_details").text("reason"));
    let ending = if cause == ReplyEnding::Refused { cause } else { ending };
    Ok(Some(function_calls(&reply.objects("output", Format::OpenAiResponses)?, ending)))
}

/// The calls among output items that came without their response, if that is what they are.
pub(super) fn items(items: &[Object<'_>]) -> Option<Vec<Call>> {
    let is_known = |item: &Object<'_>| match item.text("type").as_str() {
        // Anthropic's whole reply has this type and role as well.
        "message" => item.text("role") == "assistant" && !item.has("stop_reason") && !item.has("usage"),
        "" => items.len() == 1 && item.text("role") == "assistant" && !item.has("tool_calls"),
        kind => OTHER_ITEMS.contains(&kind) || kind.ends_with("_call") || kind.ends_with("_call_output"),
    };
    (items.is_empty() || items.iter().any(is_known)).then(|| function_calls(items, ReplyEnding::Whole))
}

/// Calls of other types belong to the server's tools or the host's own, and are answered in other ways.
fn function_calls(items: &[Object<'_>], ending: ReplyEnding) -> Vec<Call> {
    let refuses = |item: &Object<'_>| {
        let parts = item.objects("content", Format::OpenAiResponses).unwrap_or_default();
        parts.iter().any(|part| !part.text("refusal").is_empty())
    };
    let ending = if items.iter().any(refuses) { ReplyEnding::Refused } else { ending };
    let call = |item: &Object<'_>| {
        let name = called_name(Format::OpenAiResponses, item);
        let own_ending = ReplyEnding::of(Format::OpenAiResponses, &item.text("status"));
        Call::with_id(item.id("call_id"), name, item.arguments("arguments")).ended(ending).ended(own_ending)
    };
    items.iter().filter(|item| item.text("type") == "function_call").map(call).collect()
}

pub(super) fn output(outcome: &Outcome) -> Value {
    let Content { text, attachments } = Content::of(outcome, &MEDIA_LIMITS);
    let output: Value = if attachments.is_empty() {
        text.into()
    } else {
        let images =
            attachments.iter().map(|image| json!({ "type": "input_image", "image_url": image.data_url() }));
        [json!({ "type": "input_text", "text": text })].into_iter().chain(images).collect()
    };
    json!({ "type": "function_call_output", "call_id": outcome.id(), "output": output })
}
