//! The validator of the jsonschema crate, which has the last word on every keyword.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::ptr;

use jsonschema::{Draft, Validator};
use serde_json::{Map, Value, json};

use super::digits::{BINDS_DIGITS, DigitBounds};
use super::graph::Graph;
use super::walk::{rewritten, subschemas};

/// The keywords that can refuse null.
const REFUSE_NULL: [&str; 11] =
    ["type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"];

/// The formats that are enforced.
pub(crate) fn checked_formats() -> impl Iterator<Item = &'static str> + Clone {
    const FORMATS: &str = "date date-time time duration email hostname ipv4 ipv6 uri \
        uri-reference uri-template iri iri-reference uuid json-pointer relative-json-pointer regex";
    FORMATS.split(' ')
}

/// Builds a validator that checks formats and never fetches a reference. The error is the JSON pointer to
/// what is wrong in the schema, and the reason.
pub(crate) fn compile(schema: &Value) -> Result<Validator, (String, String)> {
    let options = jsonschema::options()
        .should_validate_formats(true)
        .with_keyword(BINDS_DIGITS, |part, _, _| Ok(Box::new(DigitBounds::of(part))));
    let build = |schema: &Value| options.build(schema);
    // The schema as written comes first, so that an error points into what its author wrote.
    let validator = build(schema).map_err(|error| (error.instance_path().to_string(), error.to_string()))?;
    Ok(in_own_draft(schema).and_then(|schema| build(&schema).ok()).unwrap_or(validator))
}

/// The JSON pointer to what makes `schema` invalid, and the reason.
pub(crate) fn schema_error(schema: &Value) -> Option<(String, String)> {
    compile(schema).err()
}

/// Says in the keywords of the schema's own draft what the [`Graph`] reads in any draft, so that the two agree.
/// It gives `None` if the draft has all those keywords.
fn in_own_draft(schema: &Value) -> Option<Value> {
    let draft = Draft::default().detect(schema);
    let is_draft_4 = draft == Draft::Draft4;
    let lacks_prefix = is_draft_4 || matches!(draft, Draft::Draft6 | Draft::Draft7 | Draft::Draft201909);
    let lacks_if = is_draft_4 || draft == Draft::Draft6;
    let graph = LazyCell::new(|| Graph::new(schema));
    let written = LazyCell::new(|| -> HashSet<_> {
        subschemas(schema).into_iter().map(|(_, part)| ptr::from_ref(part)).collect()
    });
    let needs_change = |part: &Value| {
        let has_unknown_keyword = part["nullable"] == true
            || lacks_prefix && part["prefixItems"].is_array()
            || is_draft_4 && part.get("const").is_some();
        has_unknown_keyword && (written.contains(&ptr::from_ref(part)) || graph.id_of(part).is_some())
    };
    rewritten(schema, &needs_change, &|part| {
        if is_draft_4 && let Some(only) = part.shift_remove("const") {
            add_conjunct(part, json!({ "enum": [only] }));
        }
        if lacks_prefix {
            spell_out_prefix(part);
        }
        if part.get("nullable").is_some_and(|nullable| nullable == true) {
            spell_out_nullable(part, lacks_if);
        }
    })
}

fn add_conjunct(part: &mut Map<String, Value>, conjunct: Value) {
    if let Value::Array(conjuncts) = part.entry("allOf").or_insert(json!([])) {
        conjuncts.push(conjunct);
    }
}

/// Writes a tuple as the drafts before 2020-12 do.
fn spell_out_prefix(part: &mut Map<String, Value>) {
    let Some(members @ Value::Array(_)) = part.shift_remove("prefixItems") else { return };
    let mut tuple = json!({ "items": members });
    if !part.get("items").is_some_and(Value::is_array)
        && let Some(rest) = part.shift_remove("items")
    {
        tuple["additionalItems"] = rest;
    }
    add_conjunct(part, tuple);
}

/// Says OpenAPI's `nullable` in the keywords of JSON Schema. An `if` gives the clearer errors.
fn spell_out_nullable(part: &mut Map<String, Value>, lacks_if: bool) {
    let moved: Map<_, _> = REFUSE_NULL.iter().filter_map(|key| part.shift_remove_entry(*key)).collect();
    let only_null = json!({ "type": "null" });
    if lacks_if {
        part.insert("anyOf".into(), json!([only_null, moved]));
    } else {
        part.insert("if".into(), only_null);
        part.insert("else".into(), moved.into());
    }
}
