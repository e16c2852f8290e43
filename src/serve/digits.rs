//! Gets a result's JSON past rmcp as text. Its `structuredContent` is a `Value`, which would round long numbers, and
//! which takes longer to build than the rest of a call.

use serde_json::Value;

use crate::Outcome;
use crate::engine::ext::mcp_result;
use crate::sys::json::filter::filter;
use crate::sys::json::paths::Selection;
use crate::sys::json::{scan, verbatim};

/// What stands in for the `structuredContent` of `outcome` until a transport writes the message.
pub(super) fn structured(outcome: &Outcome) -> Option<Value> {
    // The text becomes part of a message. So it is checked and put on one line, and half a surrogate pair, which
    // some clients refuse, is replaced.
    let json = filter(mcp_result::structured(outcome)?, &[], Selection::default()).ok()?;
    Some(verbatim::stand_in(&scan::mend_surrogates(&json)))
}
