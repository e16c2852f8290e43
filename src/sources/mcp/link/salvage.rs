//! Makes what it can of a line that is no message, so that no call waits for a reply that has come.

use rmcp::RoleClient;
use rmcp::model::{ErrorCode, ErrorData, JsonRpcMessage};
use rmcp::service::RxJsonRpcMessage;
use serde_json::Value;

use super::as_written;
use super::client::brief;
use crate::sys::json::scan;

/// The code of the error that stands in for a reply which cannot be read.
pub(super) const UNREADABLE: ErrorCode = ErrorCode(i32::MIN);

/// The message with its broken characters replaced; or an error for the request that it answers.
pub(super) fn message(line: &[u8]) -> Option<RxJsonRpcMessage<RoleClient>> {
    if !line.trim_ascii_start().starts_with(b"{") {
        return None;
    }
    let text = scan::mend_surrogates(&String::from_utf8_lossy(line));
    if let Ok(message) = as_written::parse(text.as_bytes()) {
        return Some(message);
    }
    let members = scan::members(&text);
    let get = |wanted: &str| members.iter().find(|(key, _)| *key == wanted).map(|(_, value)| *value);
    // A line of a JSON log may have an `id` too.
    let is_reply = match get("jsonrpc") {
        Some(_) => get("method").is_none(),
        None => members.len() == 2 && get("result").or(get("error")).is_some(),
    };
    let id = serde_json::from_str(get("id").filter(|_| is_reply)?).ok()?;
    let why = match serde_json::from_str::<Value>(&text) {
        Err(cause) => format!("is not JSON: {cause}"),
        Ok(reply) if reply["error"].is_null() => "is not a JSON-RPC 2.0 response".to_owned(),
        Ok(reply) => format!("is a malformed error: {}", brief(&reply["error"].to_string())),
    };
    Some(JsonRpcMessage::error(ErrorData::new(UNREADABLE, format!("its reply {why}"), None), Some(id)))
}
