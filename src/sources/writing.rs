//! How a request writes one parameter, where JSON is not how.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::sys::json::verbatim;

/// The lock records this, since a schema does not show it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Writing {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) style: Option<Style>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) explode: Option<bool>,
    /// Whether the value may be several segments of a path.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) allow_slash: bool,
    /// Whether the value is a path, and the file there is what is sent.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_file: bool,
    /// The type of a part of a multipart body. Under one of JSON, even a string is written as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) media_type: Option<String>,
}

/// How an array or an object is written, as in OpenAPI.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) enum Style {
    /// `a,b`, in a path or a header.
    Simple,
    /// `.a,b`, in a path.
    Label,
    /// `;id=a,b`, in a path.
    Matrix,
    /// `id=a&id=b`, in a query or a form; with `explode: false`, `id=a,b`.
    Form,
    /// `id=a%20b`.
    SpaceDelimited,
    /// `id=a%7Cb`.
    PipeDelimited,
    /// `id=a%09b`.
    TabDelimited,
    /// `filter[state]=open`, with more brackets for more depth.
    DeepObject,
}

impl Writing {
    pub(super) fn is_styled(&self) -> bool {
        self.style.is_some() || self.explode.is_some()
    }
}

/// Writes a string as it is, and anything else as JSON.
pub(super) fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        // JSON Schema takes `5.0` for an integer, and few programs do.
        Value::Number(number)
            if let Some(whole) = number.as_f64().filter(|n| number.is_f64() && n.fract() == 0.0) =>
        {
            whole.to_string()
        }
        _ => verbatim::to_string(value),
    }
}
