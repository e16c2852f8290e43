//! Gets a result's long integers past rmcp, whose `structuredContent` is a `Value` and would round them.
//!
//! Such a result passes through rmcp as `{"KEY": "its JSON"}`, and each transport puts the JSON in that object's place
//! as it writes the message. The key is random and is never sent, so no tool or client can have other text replaced.

use std::sync::OnceLock;

use memchr::memmem;
use serde_json::{Value, json};

use crate::Outcome;
use crate::engine::ext::mcp_result;
use crate::sys::ids::unguessable;

/// It is made for the first result that needs it, so that until then no message is searched.
static KEY: OnceLock<String> = OnceLock::new();

/// The `structuredContent` of `outcome`, or what stands in for it until it is [`restored`].
pub(super) fn structured(outcome: &Outcome) -> Option<Value> {
    match mcp_result::wide_structured(outcome) {
        Some(json) => Some(json!({ KEY.get_or_init(unguessable): json.get() })),
        None => serde_json::from_str(mcp_result::structured(outcome)?).ok(),
    }
}

/// Whether a message that has been made by now may have a stand-in.
pub(super) fn may_stand_in() -> bool {
    KEY.get().is_some()
}

/// Gives `bytes`, which hold one whole message, with the JSON in place of its stand-in, if it has one.
pub(super) fn restored(bytes: &[u8]) -> Option<Vec<u8>> {
    let opening = format!("{{\"{}\":", KEY.get()?);
    let start = memmem::find(bytes, opening.as_bytes())?;
    let rest = &bytes[start + opening.len()..];
    let mut strings = serde_json::Deserializer::from_slice(rest).into_iter::<String>();
    let json = strings.next()?.ok()?;
    let after = rest[strings.byte_offset()..].strip_prefix(b"}")?;
    Some([&bytes[..start], json.as_bytes(), after].concat())
}
