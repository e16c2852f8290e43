//! The types of JSON values.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A name that a schema's `type` can have. Null is left out, since each reader treats null in its own way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(description = "The type of a parameter.")]
pub(crate) enum JsonType {
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
}
