//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::Format;
use super::content::{Attachment, Content, IMAGES, MIB, MediaLimits};
use super::ending::ending_of;
use super::groups::{called_name, toolset_form};
use super::json::Object;
use super::reply::MaybeCalls;
use crate::engine::schema::Lowered;
use crate::engine::tool::{Call, CallForm, Definition, Outcome};

const MEDIA_LIMITS: MediaLimits = MediaLimits { mime_types: Some(IMAGES), max_bytes: 5 * MIB };

/// A result with `is_error` is refused unless it is all text.
const TEXT_ONLY: MediaLimits = MediaLimits { mime_types: Some(&[]), max_bytes: 0 };

pub(super) fn definition(tool: &Definition, lowered: Lowered) -> Value {
    let mut definition = json!({ "name": tool.name(), "description": tool.description() });
    definition["input_schema"] = lowered.schema;
    if lowered.strict {
        definition["strict"] = true.into();
    }
    definition
}

pub(super) fn calls(reply: &Object<'_>) -> MaybeCalls {
    let is_message = reply.text("role") == "assistant" || reply.has("stop_reason");
    if !is_message || !reply.has("content") {
        return Ok(None);
    }
    let is_text = reply.raw("content").starts_with('"');
    let blocks = if is_text { Vec::new() } else { reply.objects("content", Format::Anthropic)? };
    if blocks.iter().any(|block| block.text("type") == "output_text") {
        return Ok(None);
    }
    let ending = ending_of(Format::Anthropic, &reply.text("stop_reason"))?;
    let call = |block: &Object<'_>| {
        let call = Call::with_id(
            block.id("id"),
            called_name(Format::Anthropic, block),
            block.raw("input").to_owned(),
        );
        Call { cut_off: block.raw("incomplete") == "true", form: toolset_form(block), ..call }.ended(ending)
    };
    // `server_tool_use` and `mcp_tool_use` are run and answered by Anthropic.
    Ok(Some(blocks.iter().filter(|block| block.text("type") == "tool_use").map(call).collect()))
}

/// All results must be in the one message that follows the calls.
pub(super) fn message(outcomes: &[Outcome]) -> Value {
    json!({ "role": "user", "content": outcomes.iter().map(result).collect::<Value>() })
}

fn result(outcome: &Outcome) -> Value {
    let Content { text, attachments } =
        Content::of(outcome, if outcome.is_ok() { &MEDIA_LIMITS } else { &TEXT_ONLY });
    let content: Value = if attachments.is_empty() {
        text.into()
    } else {
        [json!({ "type": "text", "text": text })].into_iter().chain(attachments.iter().map(image)).collect()
    };
    let is_error = !outcome.is_ok();
    let mut result = json!({ "type": "tool_result", "tool_use_id": outcome.id(), "content": content, "is_error": is_error });
    if let Some(CallForm::Toolset(toolset)) = outcome.form.as_deref() {
        result["toolset_name"] = toolset.as_str().into();
    }
    result
}

fn image(image: &Attachment) -> Value {
    let source = json!({ "type": "base64", "media_type": image.mime_type, "data": image.base64 });
    json!({ "type": "image", "source": source })
}
