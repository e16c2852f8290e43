//! The Model Context Protocol: an entry of `tools/list`, and `tools/call` with its response.

use serde_json::{Number, Value, json};

use super::content::{Attachment, Capacity, Content};
use super::json::Object;
use super::reply::Reading;
use super::{Format, ReplyError};
use crate::schema::{self, Lowered};
use crate::tool::{Call, CallId, Definition, ErrorKind, MediaKind, Outcome, Ran};

const CAPACITY: Capacity = Capacity { mime_types: None, max_bytes: usize::MAX };

/// JSON-RPC's code for invalid params, which MCP gives to an unknown tool.
const INVALID_PARAMS: i32 = -32602;

pub(super) fn definition(tool: &Definition, lowered: Lowered) -> Value {
    let mut definition = json!({ "name": tool.name(), "description": tool.description() });
    definition["inputSchema"] = lowered.schema;
    if let Some(output) = tool.output_schema().and_then(schema::lower_output) {
        definition["outputSchema"] = output;
    }
    definition["annotations"] = json!({ "readOnlyHint": tool.is_read_only() });
    definition
}

pub(super) fn calls(request: &Object<'_>) -> Reading {
    if !request.has("method") {
        return Ok(is_params(request).then(|| vec![call(CallId::Absent, request)]));
    }
    let method = request.text("method");
    if method != "tools/call" {
        let problem = format!("its method is `{method}`; pass only `tools/call` requests");
        return Err(ReplyError::malformed(Format::Mcp, problem));
    }
    let id = match request.get("id") {
        None => CallId::Absent,
        Some(id) if number(id.raw()).is_some() => CallId::Number(id.raw().to_owned()),
        Some(id) => CallId::Text(id.text().ok_or_else(|| {
            ReplyError::malformed(
                Format::Mcp,
                "its `id` cannot be repeated; use a string or a 64-bit integer",
            )
        })?),
    };
    Ok(Some(vec![call(id, &request.object("params").unwrap_or_default())]))
}

/// Much JSON has a `name`. Taking it for a call with no arguments would run a tool that nobody asked for.
fn is_params(object: &Object<'_>) -> bool {
    if object.has("arguments") {
        !object.has("type") && !object.has("role")
    } else {
        object.has("name") && object.keys().all(|key| matches!(key, "name" | "_meta"))
    }
}

fn call(id: CallId, params: &Object<'_>) -> Call {
    Call { id, name: params.text("name"), arguments: params.raw("arguments").to_owned(), cut_off: false }
}

/// The number, if it would be written back with the same digits.
fn number(digits: &str) -> Option<Number> {
    digits.parse().ok().filter(|number: &Number| number.to_string() == digits)
}

/// A JSON-RPC response, or the bare result for a call that had no id.
pub(super) fn response(outcome: &Outcome) -> Value {
    let id: Value = match &outcome.id {
        CallId::Absent => return result(outcome),
        CallId::Text(id) => id.as_str().into(),
        CallId::Number(digits) => number(digits).into(),
    };
    // A tool that ran and passed on an inner call's error is itself known.
    match outcome.error().filter(|_| outcome.ran() == Ran::No) {
        Some(error) if matches!(error.kind(), ErrorKind::UnknownTool | ErrorKind::NotOffered) => {
            let error = json!({ "code": INVALID_PARAMS, "message": error.message() });
            json!({ "jsonrpc": "2.0", "id": id, "error": error })
        }
        _ => json!({ "jsonrpc": "2.0", "id": id, "result": result(outcome) }),
    }
}

fn result(outcome: &Outcome) -> Value {
    let Content { text, attachments } = Content::of(outcome, &CAPACITY);
    let blocks = [json!({ "type": "text", "text": text })].into_iter().chain(attachments.iter().map(block));
    let mut result = json!({ "content": blocks.collect::<Value>(), "isError": !outcome.is_ok() });
    // Clients of the 2025 revisions refuse anything but an object here.
    if let Some(object) = outcome.structured().filter(Value::is_object) {
        result["structuredContent"] = object;
    }
    result
}

fn block(item: &Attachment) -> Value {
    let kind = match item.kind {
        MediaKind::Image => "image",
        MediaKind::Audio => "audio",
    };
    json!({ "type": kind, "data": item.base64, "mimeType": item.mime_type })
}
