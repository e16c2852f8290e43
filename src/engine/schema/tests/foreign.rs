//! Schemas that other people and programs wrote.

use serde_json::{Map, Value, json};

use super::{accepts, assert_notice, plain, shown, taking};
use crate::engine::schema::{Dialect, Provider, lower, refusals};

#[test]
fn every_kind_of_local_reference_is_followed() {
    for reference in ["#/definitions/a~1b%20c", "urn:name#name", "urn:name", "urn:root#/definitions/a~1b%20c"]
    {
        let mut schema = taking(json!({ "$ref": reference }));
        schema["$id"] = json!("urn:root");
        schema["definitions"] =
            json!({ "a/b c": { "$id": "urn:name", "$anchor": "name", "type": "string" } });
        assert_eq!(plain(&schema).schema, taking(json!({ "type": "string" })), "{reference}");
    }
}

#[test]
fn keywords_beside_a_reference_refine_it() {
    let mut schema = taking(json!({ "$ref": "#/$defs/n", "description": "Ours.", "maximum": 5 }));
    schema["$defs"] =
        json!({ "n": { "type": "integer", "description": "Theirs.", "minimum": 1, "maximum": 9 } });
    let expected = json!({ "type": "integer", "description": "Ours.", "minimum": 1, "maximum": 5 });
    assert_eq!(plain(&schema).schema, taking(expected));
}

#[test]
fn a_reference_that_leads_nowhere_is_any_value_with_a_notice() {
    for reference in ["#/$defs/gone", "other.json", "#/required", "#/%zz"] {
        let lowered = plain(&taking(json!({ "$ref": reference })));
        assert_eq!(lowered.schema, taking(json!({ "description": "Any JSON value." })));
        assert_notice(&lowered, "leads nowhere");
    }
}

#[test]
fn a_reference_to_itself_ends() {
    let lowered = plain(&json!({ "$ref": "#" }));
    assert_eq!(lowered.schema, json!({ "type": "object", "properties": {} }));
    assert_notice(&lowered, "back to itself");
}

#[test]
fn references_that_double_at_each_step_are_cut_evenly() {
    let pair = |n: usize| {
        let next = json!({ "$ref": format!("#/$defs/{}", (n + 1) % 60) });
        json!({ "type": "object", "properties": { "left": next, "right": next } })
    };
    let mut schema = pair(0);
    schema["$defs"] = (0..60).map(|n| (n.to_string(), pair(n))).collect::<Map<_, _>>().into();
    for dialect in Dialect::ALL {
        let lowered = lower(&schema, *dialect, Provider::OpenAi);
        assert!(lowered.schema.to_string().len() < 100_000);
        assert_eq!(lowered.schema["properties"]["left"], lowered.schema["properties"]["right"]);
        assert_notice(&lowered, "too large to inline");
    }
}

#[test]
fn unions_nested_beside_other_keywords_do_not_multiply() {
    let wrap = |inner, _| json!({ "items": inner, "anyOf": [{ "minItems": 1 }, { "maxItems": 9 }] });
    let schema = (0..40).fold(json!({ "type": "string" }), wrap);
    assert!(shown(schema).to_string().len() < 4000);
}

#[test]
fn very_deep_nesting_is_cut_with_a_notice() {
    let schema = (0..100).fold(json!({ "type": "string" }), |inner, _| taking(inner));
    assert_notice(&plain(&schema), "only to a depth of 64");
}

#[test]
fn openapi_nullable_and_draft_7_tuples_are_understood() {
    let nullable = shown(json!({ "type": "string", "nullable": true }));
    assert_eq!(nullable, json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] }));
    let tuple = shown(json!({ "type": "array", "items": [{ "type": "number" }], "additionalItems": false }));
    assert_eq!(tuple["items"], json!({ "type": "number" }));
}

#[test]
fn a_list_of_types_is_a_union_with_each_limit_in_its_place() {
    assert_eq!(
        shown(json!({ "type": ["string", "integer"], "minimum": 1, "maxLength": 3 })),
        json!({
            "description": "If it holds a number: At least 1.",
            "anyOf": [{ "type": "string", "maxLength": 3 }, { "type": "integer", "minimum": 1 }],
        })
    );
}

#[test]
fn properties_named_like_keywords_are_kept() {
    let text = json!({ "type": "string" });
    let properties = json!({ "title": text, "format": text, "default": text, "anyOf": text, "type": text });
    let schema = json!({ "type": "object", "properties": properties });
    assert_eq!(plain(&schema).schema, schema);
}

#[test]
fn what_providers_insist_on_is_filled_in() {
    assert_eq!(shown(json!({ "enum": [1, 2] })), json!({ "type": "integer", "enum": [1, 2] }));
    assert_eq!(shown(json!({ "type": "array" })), json!({ "type": "array", "items": {} }));
    assert_eq!(shown(json!({ "required": ["x"] })), taking(json!({ "description": "Any JSON value." })));
}

#[test]
fn constraints_without_a_plain_keyword_become_words() {
    let words = |schema| shown(schema)["description"].clone();
    assert_eq!(words(json!({ "type": "number", "exclusiveMinimum": 0 })), "More than 0.");
    assert_eq!(words(json!({ "type": "array", "uniqueItems": true })), "No duplicates.");
    assert_eq!(words(json!({ "type": "string", "pattern": "^(?!x)" })), "Matches `^(?!x)`.");
    assert_eq!(words(json!({ "type": "string", "not": { "const": "" } })), r#"Must not match {"const":""}."#);
    assert_eq!(words(json!({ "const": true })), "One of [true].");
}

#[test]
fn a_condition_adds_its_properties_and_narrows_no_other() {
    let mut schema = taking(json!({ "type": "string" }));
    schema["if"] = json!({ "properties": { "x": { "const": "us" } } });
    schema["then"] = json!({ "properties": { "x": { "const": "us" }, "zip": { "type": "integer" } } });
    let lowered = plain(&schema).schema;
    assert_eq!(lowered["properties"], json!({ "x": { "type": "string" }, "zip": { "type": "integer" } }));
    assert!(accepts(&lowered, &json!({ "x": "no" })));
}

#[test]
fn mistakes_in_a_schema_are_reported() {
    assert_notice(&plain(&taking(json!({ "type": "dict" }))), r#""dict" is not a JSON Schema type"#);
    assert_notice(&plain(&taking(json!("string"))), "neither an object nor a boolean");
    assert_notice(&plain(&taking(json!({ "type": "integer", "enum": ["1"] }))), "`x` accepts no value");
    assert_notice(&plain(&json!({ "type": "string" })), "accepts no object");
}

#[test]
fn property_names_that_a_provider_refuses_are_reported() {
    let object = |name: &str| json!({ "type": "object", "properties": { name: { "type": "string" } } });
    let first = |schema: &Value| refusals(schema).first().cloned().unwrap_or_default();
    assert!(first(&object("dry-run")).contains("`dry-run` is refused by Gemini;"));
    assert!(first(&object("año")).contains("Anthropic and Gemini"));
    assert!(first(&object(&"n".repeat(65))).contains("Anthropic and Gemini"));
    assert!(first(&taking(object("$top"))).contains("`$top` in `x` is refused by Anthropic;"));
    assert_eq!(first(&taking(object("content-type"))), "");
    assert_eq!(plain(&object("a b")).notices, refusals(&object("a b")));
}
