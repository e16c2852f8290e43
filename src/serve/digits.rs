//! Gets a result's long numbers past rmcp, whose `structuredContent` is a `Value` and would round them.

use serde_json::Value;

use crate::Outcome;
use crate::engine::ext::mcp_result;
use crate::sys::json::verbatim;

/// The `structuredContent` of `outcome`, or what stands in for it until a transport writes the message.
pub(super) fn structured(outcome: &Outcome) -> Option<Value> {
    match mcp_result::wide_structured(outcome) {
        Some(json) => Some(verbatim::stand_in(json.get())),
        None => serde_json::from_str(mcp_result::structured(outcome)?).ok(),
    }
}
