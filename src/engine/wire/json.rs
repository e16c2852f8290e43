//! Reads the fields that the replies of several formats have.

use serde_json::value::RawValue;

use super::{Format, ReplyError};
use crate::engine::tool::{CallId, MAX_CALLS};
use crate::sys::json::array::{self, MAX_OBJECTS};

/// A part of a reply. Arguments are never parsed here, so a call with bad arguments fails alone.
pub(super) type Object<'a> = crate::sys::json::object::Object<&'a RawValue>;

impl Object<'_> {
    /// A provider's call id, which is answered as text even if it came as a number.
    pub(super) fn id(&self, key: &str) -> CallId {
        if self.has(key) { CallId::Text(self.embedded(key)) } else { CallId::Absent }
    }

    /// The JSON in a string field, or the value itself as some servers send it. A string that is not valid
    /// Unicode stays as it was written, so that the call is refused and does not run with other text.
    pub(super) fn arguments(&self, key: &str) -> String {
        serde_json::from_str(self.raw(key)).unwrap_or_else(|_| self.raw(key).to_owned())
    }

    /// The objects in an array field; none if the field is absent.
    pub(super) fn objects(&self, key: &str, format: Format) -> Result<Vec<Object<'_>>, ReplyError> {
        ensure_few(self.raw(key), format)?;
        self.get(key).map_or(Ok(Vec::new()), |array| serde_json::from_str(array.get())).map_err(|_| {
            let problem = format!("`{key}` is not an array of objects; pass it as the provider sent it");
            ReplyError::malformed(format, problem)
        })
    }
}

/// Refuses an array that has too many parts to hold. Its calls are counted one at a time.
pub(super) fn ensure_few(parts: &str, format: Format) -> Result<(), ReplyError> {
    if !array::is_too_long(parts) {
        return Ok(());
    }
    let is_call = |part: Object<'_>| match format {
        Format::OpenAi => part.has("function") || part.has("custom"),
        Format::OpenAiResponses => part.text("type") == "function_call",
        Format::Anthropic => part.text("type") == "tool_use",
        Format::Gemini => part.has("functionCall") || part.has("function_call"),
        Format::Mcp => false,
    };
    Err(match array::count(parts, |part| Object::parse(part).is_some_and(is_call)) {
        count if count > MAX_CALLS => ReplyError::TooManyCalls { count },
        _ => {
            ReplyError::malformed(format, format!("it has over {MAX_OBJECTS} parts; ask the model for less"))
        }
    })
}
