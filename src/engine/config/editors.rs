//! The JSON Schemas of the files, for an editor.

use schemars::JsonSchema;
use serde_json::{Value, json};

use super::ConfigFile;
use super::keys::{ToolsFile, ToolsetsFile};
use crate::engine::tool::glue::signature::schema_to_read;

impl ConfigFile {
    pub(crate) fn json_schema(self) -> Value {
        match self {
            Self::Tools => editor_schema::<ToolsFile>(),
            Self::Toolsets => editor_schema::<ToolsetsFile>(),
        }
    }
}

/// The schema of a file that is read as a `T`.
pub(crate) fn editor_schema<T: JsonSchema>() -> Value {
    let mut schema = schema_to_read::<T>();
    for_editors(&mut schema);
    schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
    schema["patternProperties"] = json!({ "^(x-|\\$schema$)": {} });
    schema
}

/// States what an editor cannot know: that unlisted keys are wrong, that null removes, and that a
/// layer need not repeat a required key.
fn for_editors(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    keywords.retain(|keyword, _| !matches!(keyword.as_str(), "format" | "required"));
    if let Some(kind) = keywords.get_mut("type").filter(|kind| *kind == "object" || *kind == "array") {
        *kind = json!([kind, "null"]);
    }
    if keywords.contains_key("properties") {
        keywords.entry("additionalProperties").or_insert(false.into());
    }
    for (keyword, inner) in keywords {
        match (keyword.as_str(), inner) {
            ("properties" | "$defs", Value::Object(all)) => all.values_mut().for_each(for_editors),
            ("anyOf" | "oneOf", Value::Array(all)) => all.iter_mut().for_each(for_editors),
            ("items" | "additionalProperties", inner) => for_editors(inner),
            _ => {}
        }
    }
}
