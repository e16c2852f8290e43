//! The Model Context Protocol: an entry of `tools/list`, and `tools/call` with its response.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::value::RawValue;
use serde_json::{Number, Value, json};

use super::content::{Attachment, Content, MediaLimits};
use super::json::Object;
use super::reply::MaybeCalls;
use super::{Format, ReplyError};
use crate::engine::schema::{self, Lowered};
use crate::engine::tool::{
    Call, CallId, Contents, Definition, Error, ErrorKind, Hints, Media, MediaKind, Outcome, Ran, Resource,
};
use crate::sys::json::object::{self, raw};
use crate::sys::json::scan;

const MEDIA_LIMITS: MediaLimits = MediaLimits { mime_types: None, max_bytes: usize::MAX };

/// The address of a file whose real address is now only in the text, since the text was cut, masked or
/// rewritten.
const UNNAMED: &str = "about:blank";

/// JSON-RPC's code for invalid params, which MCP gives to an unknown tool.
const INVALID_PARAMS: i32 = -32602;

pub(super) fn definition(tool: &Definition, lowered: Lowered) -> Value {
    let mut definition = json!({ "name": tool.name(), "description": tool.description() });
    definition["inputSchema"] = lowered.schema;
    if let Some(output) = tool.output_schema().and_then(schema::lower_output) {
        definition["outputSchema"] = output;
    }
    definition["annotations"] = annotations(tool);
    if let Some(title) = &tool.hints.title {
        definition["title"] = title.as_str().into();
    }
    if !tool.hints.icons.is_empty() {
        definition["icons"] = tool.hints.icons.as_slice().into();
    }
    definition
}

/// Where a tool has declared nothing, the protocol's defaults hold, and they assume the worst.
fn annotations(tool: &Definition) -> Value {
    let Hints { title, destructive, idempotent, open_world, icons: _ } = &*tool.hints;
    let is_read_only = tool.is_read_only();
    let is_destructive = destructive.unwrap_or(!is_read_only);
    let mut annotations = json!({ "readOnlyHint": is_read_only, "destructiveHint": is_destructive });
    if let Some(is_idempotent) = idempotent.or(is_read_only.then_some(true)) {
        annotations["idempotentHint"] = is_idempotent.into();
    }
    if let Some(is_open) = *open_world {
        annotations["openWorldHint"] = is_open.into();
    }
    // The revision 2025-03-26 has a title only here.
    if let Some(title) = title {
        annotations["title"] = title.as_str().into();
    }
    annotations
}

pub(super) fn calls(request: &Object<'_>) -> MaybeCalls {
    if !request.has("method") {
        return Ok(is_params(request).then(|| vec![call(CallId::Absent, request)]));
    }
    let method = request.text("method");
    if method != "tools/call" {
        let problem = format!("its method is `{method}`; pass only `tools/call` requests");
        return Err(ReplyError::malformed(Format::Mcp, problem));
    }
    let problem = "its `id` cannot be repeated; use a string or a 64-bit integer";
    let unusable = |_| ReplyError::malformed(Format::Mcp, problem);
    let id = match request.get("id").map(|id| id.get()) {
        None => CallId::Absent,
        Some(id) if number(id).is_some() => CallId::Number(id.to_owned()),
        Some(id) => CallId::Text(serde_json::from_str(id).map_err(unusable)?),
    };
    Ok(Some(vec![call(id, &request.object("params"))]))
}

/// Much JSON has a `name`. Taking such JSON for a call with no arguments would run a tool that nobody asked
/// for.
fn is_params(object: &Object<'_>) -> bool {
    if object.has("arguments") {
        !object.has("type") && !object.has("role")
    } else {
        object.has("name") && object.fields().all(|(key, _)| matches!(key, "name" | "_meta"))
    }
}

fn call(id: CallId, params: &Object<'_>) -> Call {
    Call::with_id(id, params.text("name"), params.raw("arguments").to_owned())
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
    match unknown_tool(outcome) {
        Some(error) => {
            json!({ "jsonrpc": "2.0", "id": id, "error": { "code": INVALID_PARAMS, "message": error.message() } })
        }
        None => json!({ "jsonrpc": "2.0", "id": id, "result": result(outcome) }),
    }
}

/// The one failure that is the protocol's and not a result. A tool that ran and passed on an inner
/// call's error is itself known.
pub(crate) fn unknown_tool(outcome: &Outcome) -> Option<&Error> {
    let error = outcome.error().filter(|_| outcome.ran() == Ran::No)?;
    matches!(error.kind(), ErrorKind::UnknownTool | ErrorKind::NotOffered).then_some(error)
}

fn result(outcome: &Outcome) -> Value {
    // The revision 2026-07-28 demands `resultType`, and the earlier ones allow any further field.
    let mut result =
        json!({ "content": blocks(outcome), "isError": !outcome.is_ok(), "resultType": "complete" });
    if let Some(object) = structured(outcome).and_then(|json| serde_json::from_str(json).ok()) {
        result["structuredContent"] = object;
    }
    result
}

/// The JSON for `structuredContent`. Clients of the 2025 revisions refuse anything but an object there.
pub(crate) fn structured(outcome: &Outcome) -> Option<&str> {
    outcome.output.json_text().filter(|text| text.trim_start().starts_with('{'))
}

/// The same on one line, if it has a number that a `Value` would round.
fn wide_structured(outcome: &Outcome) -> Option<Box<RawValue>> {
    let json = structured(outcome).filter(|json| scan::has_rounded_number(json))?;
    RawValue::from_string(scan::compact(json)).ok()
}

/// The JSON of [`response`], in which every number has all its digits.
pub(crate) fn exact_response(outcome: &Outcome) -> Box<RawValue> {
    let rounded = raw(&response(outcome));
    let Some(structured) = wide_structured(outcome) else { return rounded };
    let mut response = object::Object::<Box<RawValue>>::parse(rounded.get()).unwrap_or_default();
    match response.try_object("result") {
        Some(mut result) => {
            result.set("structuredContent", &structured);
            response.set("result", &result);
        }
        None => response.set("structuredContent", &structured),
    }
    raw(&response)
}

/// The text, if [`blocks`] would give just that.
pub(crate) fn sole_text(outcome: &Outcome) -> Option<&str> {
    let (text, resources) = outcome.output.parts();
    (resources.is_empty() && outcome.media().is_empty() && !text.trim().is_empty()).then_some(text)
}

/// The text, then the media that has no address, then the resources.
pub(crate) fn blocks(outcome: &Outcome) -> Vec<Value> {
    let (own, resources) = outcome.output.parts();
    let media = outcome.media();
    let has_address =
        |position| resources.iter().any(|resource| resource.contents == Contents::Media(position));
    let bare =
        media.iter().enumerate().filter(|(position, _)| !has_address(*position)).map(|(_, media)| media);
    let Content { text, attachments } = Content::from_parts(own, bare, &MEDIA_LIMITS);
    let has_text = resources.is_empty() || !own.trim().is_empty();
    let text = has_text.then(|| json!({ "type": "text", "text": text }));
    let resources = resources.iter().map(|resource| resource_block(resource, media));
    text.into_iter().chain(attachments.iter().map(media_block)).chain(resources).collect()
}

fn media_block(Attachment { kind, mime_type, base64 }: &Attachment) -> Value {
    match kind {
        MediaKind::Image | MediaKind::Audio => json!({ "type": kind, "data": base64, "mimeType": mime_type }),
        MediaKind::File => embedded(json!({ "uri": UNNAMED, "mimeType": mime_type, "blob": base64 })),
    }
}

fn resource_block(Resource { uri, contents }: &Resource, media: &[Media]) -> Value {
    match contents {
        Contents::Link { name } => json!({ "type": "resource_link", "uri": uri, "name": name }),
        Contents::Text { mime_type, text } => {
            embedded(json!({ "uri": uri, "mimeType": mime_type, "text": text }))
        }
        Contents::Media(position) => {
            let file = &media[*position];
            let blob = BASE64_STANDARD.encode(file.data());
            embedded(json!({ "uri": uri, "mimeType": file.mime_type(), "blob": blob }))
        }
    }
}

fn embedded(resource: Value) -> Value {
    json!({ "type": "resource", "resource": resource })
}
