//! The validator of the jsonschema crate, which has the last word on every keyword.

use jsonschema::Validator;
use serde_json::{Map, Value, json};

use super::digits::{BINDS_DIGITS, DigitBounds};
use super::walk::subschemas;

/// The keywords that can refuse null.
const REFUSE_NULL: [&str; 11] =
    ["type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"];

/// Builds a validator that checks formats and never fetches a reference. The error is the JSON pointer to
/// what is wrong in the schema, and the reason.
pub(in crate::engine) fn compile(schema: &Value) -> Result<Validator, (String, String)> {
    let options = jsonschema::options()
        .should_validate_formats(true)
        .with_keyword(BINDS_DIGITS, |part, _, _| Ok(Box::new(DigitBounds::of(part))));
    let build = |schema: &Value| options.build(schema);
    // The schema as written comes first, so that an error points into what its author wrote.
    let validator = build(schema).map_err(|error| (error.instance_path().to_string(), error.to_string()))?;
    Ok(spell_out_nullable(schema).and_then(|schema| build(&schema).ok()).unwrap_or(validator))
}

/// The JSON pointer to what makes `schema` invalid, and the reason.
pub(crate) fn schema_error(schema: &Value) -> Option<(String, String)> {
    compile(schema).err()
}

/// Says OpenAPI's `nullable` in the keywords of JSON Schema; `None` if the schema has no `nullable`.
fn spell_out_nullable(schema: &Value) -> Option<Value> {
    let mut rewritten = None;
    // Inner schemas come first, since rewriting a schema moves some of the schemas inside it.
    for (at, _) in subschemas(schema).iter().rev().filter(|(_, part)| part["nullable"] == true) {
        let part =
            rewritten.get_or_insert_with(|| schema.clone()).pointer_mut(&at.pointer)?.as_object_mut()?;
        let moved: Map<_, _> = REFUSE_NULL.iter().filter_map(|key| part.shift_remove_entry(*key)).collect();
        part.insert("if".into(), json!({ "type": "null" }));
        part.insert("else".into(), moved.into());
    }
    rewritten
}
