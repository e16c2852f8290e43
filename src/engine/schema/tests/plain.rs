//! The plain and local dialects, and results, on the schemas that Rust types have.
#![expect(dead_code, reason = "only the schemas of these types are used")]

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::{Value, json};

use super::{Menu, accepts, assert_notice, plain, plain_of, schema_of, shown, taking};
use crate::engine::schema::{Dialect, Provider, lower, lower_output};

#[derive(JsonSchema)]
struct Point {
    x: f64,
}

#[derive(JsonSchema)]
#[serde(tag = "op", rename_all = "lowercase")]
enum Op {
    /// Add an item.
    Add {
        text: String,
        urgent: Option<bool>,
    },
    Drop {
        id: i64,
    },
}

#[test]
fn a_parameterless_tool_is_an_object_with_empty_properties() {
    let closed =
        json!({ "title": "Uptime", "type": "object", "required": [], "additionalProperties": false });
    for schema in [json!({}), json!(true), json!({ "type": "object" }), closed] {
        assert_eq!(plain(&schema).schema.to_string(), r#"{"type":"object","properties":{}}"#);
    }
}

#[test]
fn an_optional_parameter_has_one_type_and_is_not_required() {
    #[derive(JsonSchema)]
    struct Args {
        page: Option<u32>,
        near: Option<Point>,
    }
    let near = json!({ "type": "object", "properties": { "x": { "type": "number" } }, "required": ["x"] });
    assert_eq!(
        plain_of::<Args>().schema,
        json!({ "type": "object", "properties": { "page": { "type": "integer", "minimum": 0 }, "near": near } })
    );
}

#[test]
fn a_null_that_cannot_be_left_out_is_an_alternative() {
    let items = json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] });
    assert_eq!(shown(schema_of::<Vec<Option<String>>>()), json!({ "type": "array", "items": items }));
}

#[test]
fn references_are_inlined() {
    #[derive(JsonSchema)]
    struct Line {
        a: Point,
        b: Point,
    }
    let schema = schemars::schema_for!(Line).to_value();
    assert!(schema.get("$defs").is_some());
    let point = json!({ "type": "object", "properties": { "x": { "type": "number" } }, "required": ["x"] });
    assert_eq!(
        plain(&schema).schema,
        json!({ "type": "object", "properties": { "a": point, "b": point }, "required": ["a", "b"] })
    );
}

#[test]
fn an_integer_has_its_bounds_and_no_format() {
    assert_eq!(shown(schema_of::<u8>()), json!({ "type": "integer", "minimum": 0, "maximum": 255 }));
}

#[test]
fn no_property_is_a_bare_boolean() {
    #[derive(JsonSchema)]
    struct Args {
        extra: Value,
        list: Vec<Value>,
    }
    assert_eq!(
        plain(&schema_of::<Args>()).schema["properties"],
        json!({ "extra": { "description": "Any JSON value." }, "list": { "type": "array", "items": {} } })
    );
}

#[test]
fn a_recursive_type_is_unrolled_with_a_notice() {
    let lowered = plain(&schema_of::<Menu>());
    let inner = |menu: &Value| menu["properties"]["items"]["items"].clone();
    assert_eq!(inner(&inner(&lowered.schema))["required"], json!(["label", "items"]));
    assert_eq!(
        inner(&inner(&inner(&lowered.schema))),
        json!({ "type": "object", "description": "Nests further in the same way." })
    );
    assert_notice(&lowered, "is recursive");
}

#[test]
fn a_string_format_moves_into_the_description() {
    #[derive(JsonSchema)]
    struct Args {
        /// Where it lives
        homepage: url::Url,
    }
    assert_eq!(
        plain(&schema_of::<Args>()).schema["properties"]["homepage"],
        json!({ "type": "string", "description": "Where it lives. Format: uri." })
    );
}

#[test]
fn a_union_of_constants_is_one_enum_with_its_comments_in_the_description() {
    /// Cup size.
    #[derive(JsonSchema)]
    enum Size {
        /// One shot.
        Small,
        /// Two shots.
        Large,
    }
    let description = r#"Cup size. "Small": One shot. "Large": Two shots."#;
    assert_eq!(
        shown(schema_of::<Size>()),
        json!({ "type": "string", "description": description, "enum": ["Small", "Large"] })
    );
}

#[test]
fn a_tagged_enum_at_the_root_is_one_object() {
    let description = r#""add": Add an item. Needs `text`. May have `urgent`. "drop": Needs `id`."#;
    let properties = json!({
        "op": { "type": "string", "description": description, "enum": ["add", "drop"] },
        "text": { "type": "string" },
        "urgent": { "type": "boolean" },
        "id": { "type": "integer" },
    });
    assert_eq!(
        plain_of::<Op>().schema,
        json!({ "type": "object", "properties": properties, "required": ["op"] })
    );
}

#[test]
fn flattened_parts_join_the_root() {
    #[derive(JsonSchema)]
    #[serde(rename_all = "lowercase")]
    enum Owner {
        User(String),
        Team(String),
    }
    #[derive(JsonSchema)]
    struct Args {
        list: String,
        #[serde(flatten)]
        op: Op,
        #[serde(flatten)]
        owner: Owner,
    }
    let schema = plain_of::<Args>().schema;
    let mut names: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
    names.sort();
    assert_eq!(names, ["id", "list", "op", "team", "text", "urgent", "user"]);
    assert_eq!(schema["required"], json!(["list", "op"]));
    assert_eq!(schema["description"], "Give `user`, or `team`.");
}

#[test]
fn a_union_below_the_root_keeps_its_alternatives() {
    let op = shown(schema_of::<Op>());
    assert!(accepts(&op, &json!({ "op": "drop", "id": 1 })));
    assert!(!accepts(&op, &json!({ "op": "drop" })));
    assert_eq!(op["anyOf"][1]["properties"]["op"], json!({ "type": "string", "enum": ["drop"] }));
}

#[test]
fn a_tuple_is_an_array_with_its_order_in_words() {
    let items = json!({ "anyOf": [{ "type": "string" }, { "type": "boolean" }] });
    let description = "In order: string, boolean.";
    assert_eq!(
        shown(schema_of::<(String, bool)>()),
        json!({ "type": "array", "description": description, "items": items, "minItems": 2, "maxItems": 2 })
    );
}

#[test]
fn a_map_keeps_the_type_of_its_values() {
    let map = shown(schema_of::<BTreeMap<u32, bool>>());
    assert_eq!(map["additionalProperties"], json!({ "type": "boolean" }));
    assert_eq!(map["description"], r"Keys match `^\d+$`.");
}

#[test]
fn the_local_dialect_states_bounds_and_defaults_in_words() {
    let body = json!({ "type": "string", "maxLength": 50000, "pattern": r"\d+", "default": "0" });
    assert_eq!(
        lower(&taking(body), Dialect::Local, Provider::OpenAi).schema["properties"]["x"],
        json!({ "type": "string", "description": r#"At most 50000 characters. Matches `\d+`. Default: "0"."# })
    );
}

#[test]
fn the_local_dialect_spells_out_any_value() {
    let schema = lower(&taking(json!(true)), Dialect::Local, Provider::OpenAi).schema;
    let types: Vec<_> =
        schema["properties"]["x"]["anyOf"].as_array().unwrap().iter().map(|t| &t["type"]).collect();
    assert_eq!(types, ["string", "number", "boolean", "array", "object", "null"]);
}

#[test]
fn an_output_schema_keeps_its_nulls() {
    #[derive(JsonSchema)]
    struct Forecast {
        wind: Option<u8>,
    }
    let schema = lower_output(&schema_of::<Forecast>()).unwrap();
    assert!(accepts(&schema, &json!({ "wind": null })));
    assert!(!accepts(&schema, &json!({ "wind": "strong" })));
}

#[test]
fn only_a_result_that_is_always_an_object_has_an_output_schema() {
    assert_eq!(lower_output(&schema_of::<Op>()).unwrap()["type"], "object");
    for schema in [schema_of::<Option<Point>>(), schema_of::<Vec<Point>>(), schema_of::<Value>()] {
        assert_eq!(lower_output(&schema), None);
    }
}
