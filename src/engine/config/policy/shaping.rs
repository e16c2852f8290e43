//! The YAML of `arguments` and `rules`. The catalog gives it a meaning, once it knows a tool's schema.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::engine::tool::Approval;

/// The keys of an entry of `arguments` that are not constraints.
pub(in crate::engine) const OWN_KEYS: [&str; 4] = ["name", "value", "default", "description"];

/// JSON Schema's constraints on one value. Each keyword is listed, so that a misspelt one is an error.
#[derive(Debug, Deserialize)]
pub(in crate::engine) struct Constraints(pub(in crate::engine) Map<String, Value>);

/// One entry of `arguments`: constraints, and any of [`OWN_KEYS`].
#[derive(Debug, Deserialize)]
pub(in crate::engine) struct ArgumentEntry(pub(in crate::engine) Map<String, Value>);

/// Asks about, or denies, the calls whose arguments fit.
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::engine) struct RuleEntry {
    /// Parameters, by their original names. The rule fires when each has a value that fits its constraints.
    #[schemars(extend("minProperties" = 1))]
    pub(in crate::engine) when: IndexMap<String, Constraints>,
    /// What becomes of such a call.
    #[schemars(schema_with = "ask_or_deny")]
    pub(in crate::engine) approval: Approval,
    /// Why, for whoever is asked and for the model.
    pub(in crate::engine) reason: Option<String>,
}

fn ask_or_deny(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "string", "enum": ["ask", "deny"] })
}

/// Refers to the definition `name`. The generator would write a type out at each of its many uses, and every
/// start would pay for reading those copies.
fn defined(generator: &mut SchemaGenerator, name: &str, keywords: impl FnOnce() -> Value) -> Schema {
    let definition = || json!({ "type": "object", "properties": keywords() });
    generator.definitions_mut().entry(name).or_insert_with(definition);
    Schema::new_ref(format!("#/$defs/{name}"))
}

fn constraint_keywords() -> Value {
    let inner = json!({ "$ref": "#/$defs/Constraints" });
    let list = json!({ "type": "array", "items": inner, "minItems": 1 });
    let number = json!({ "type": "number" });
    let count = json!({ "type": "integer", "minimum": 0 });
    let kind = json!({ "type": "string", "enum": ["string", "integer", "number", "boolean", "array", "object", "null"] });
    json!({
        "type": { "anyOf": [kind, { "type": "array", "items": kind, "minItems": 1 }] },
        "enum": { "type": "array", "minItems": 1 },
        "const": {},
        "minimum": number,
        "maximum": number,
        "exclusiveMinimum": number,
        "exclusiveMaximum": number,
        "multipleOf": { "type": "number", "exclusiveMinimum": 0 },
        "minLength": count,
        "maxLength": count,
        "pattern": { "type": "string" },
        "format": { "type": "string" },
        "items": inner,
        "contains": inner,
        "minItems": count,
        "maxItems": count,
        "uniqueItems": { "type": "boolean" },
        "properties": { "type": "object", "additionalProperties": inner },
        "required": { "type": "array", "items": { "type": "string" } },
        "additionalProperties": { "type": "boolean" },
        "minProperties": count,
        "maxProperties": count,
        "not": inner,
        "allOf": list,
        "anyOf": list,
        "oneOf": list,
    })
}

impl JsonSchema for Constraints {
    fn schema_name() -> Cow<'static, str> {
        "Constraints".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        defined(generator, "Constraints", constraint_keywords)
    }
}

impl JsonSchema for ArgumentEntry {
    fn schema_name() -> Cow<'static, str> {
        "Argument".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Constraints::json_schema(generator);
        defined(generator, "Argument", || {
            let mut keys = constraint_keywords();
            keys["name"] = json!({ "type": "string", "description": "The name that a model is shown." });
            keys["value"] = json!({ "description": "The value of every call. A model neither sees nor sets the parameter." });
            keys["default"] = json!({ "description": "The value that is sent when a model gives none." });
            keys["description"] = json!({ "type": "string", "description": "What a model is told of it." });
            keys
        })
    }
}
