//! Gets the parts of a server's message past the SDK that its types would drop or round.
//!
//! Every transport hands a message's text to [`keep`] before the SDK parses it. That copies such a part into the
//! nearest `_meta`, which the SDK leaves alone.

use rmcp::model::ServerJsonRpcMessage;
use serde_json::value::RawValue;

use crate::sys::json::number::may_round;
use crate::sys::json::object::{Object, raw};
use crate::sys::json::scan::has_rounded_number;

/// The key of a result's `_meta` that has its `structuredContent` as text, if parsing would round a number in that.
pub(super) const STRUCTURED: &str = "toolrack/structuredContent";

/// The key of a tool's `_meta` that has its `execution`.
pub(super) const EXECUTION: &str = "toolrack/execution";

type Message = Object<Box<RawValue>>;

/// Parses `message`, with the copies.
pub(super) fn parse(message: &[u8]) -> serde_json::Result<ServerJsonRpcMessage> {
    let kept = str::from_utf8(message).ok().and_then(keep);
    serde_json::from_slice(kept.as_ref().map_or(message, String::as_bytes))
}

/// Gives `message` with the copies, if it needs any.
pub(super) fn keep(message: &str) -> Option<String> {
    if !may_round(message.as_bytes()) && !message.contains(r#""taskSupport""#) {
        return None;
    }
    let mut message = Message::parse(message)?;
    if let Some(mut error) = message.try_object("error") {
        // An error's data is only ever quoted, so its text serves as well as its value.
        let data = error.raw("data").to_owned();
        has_rounded_number(&data).then_some(())?;
        error.set("data", &data);
        message.set("error", &error);
    } else {
        let result = message.try_object("result")?;
        message.set("result", &if result.has("tools") { listing(result)? } else { call_result(result)? });
    }
    Some(raw(&message).get().to_owned())
}

fn listing(mut result: Message) -> Option<Message> {
    let mut tools: Vec<Box<RawValue>> = serde_json::from_str(result.raw("tools")).ok()?;
    for written in &mut tools {
        let Some(mut tool) = Message::parse(written.get()) else { continue };
        let Some(execution) = tool.get("execution") else { continue };
        let mut meta = tool.object("_meta");
        meta.set(EXECUTION, execution);
        tool.set("_meta", &meta);
        *written = raw(&tool);
    }
    result.set("tools", &tools);
    Some(result)
}

fn call_result(mut result: Message) -> Option<Message> {
    has_rounded_number(result.raw("structuredContent")).then_some(())?;
    let mut meta = result.object("_meta");
    meta.set(STRUCTURED, result.raw("structuredContent"));
    result.set("_meta", &meta);
    Some(result)
}
