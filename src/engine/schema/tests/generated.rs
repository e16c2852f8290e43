//! Properties that hold for any schema.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Map, Value, json};

use super::{plain, taking};
use crate::engine::schema::walk::{properties, subschemas};
use crate::engine::schema::{Dialect, Provider, lower, lower_output};

const NAMES: [&str; 3] = ["a", "b", "c"];

fn named(inner: BoxedStrategy<Value>) -> impl Strategy<Value = Value> + Clone {
    prop::collection::btree_map(select(&NAMES[..]), inner, 0..3).prop_map(|map| json!(map))
}

/// Values from a small pool, so that a schema often accepts one.
fn value() -> impl Strategy<Value = Value> {
    let leaves = json!([null, true, 0, 1, 7, 2.5, "", "a", "long"]);
    select(leaves.as_array().unwrap().clone()).prop_recursive(3, 8, 2, |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), named(inner)]
    })
}

/// Valid schemas. A reference is only ever a property, so that a validator ends too.
fn schema() -> impl Strategy<Value = Value> {
    let leaves = json!([
        true, false, {}, { "type": "null" }, { "type": "boolean", "default": true }, { "type": "object" },
        { "type": "string", "maxLength": 1, "format": "x" }, { "type": ["string", "null"], "pattern": "^a" },
        { "type": "integer", "format": "uint8", "minimum": 1 }, { "type": "number", "exclusiveMaximum": 7 },
        { "type": ["integer", "string", "array"], "minItems": 2 }, { "maximum": 1 }, { "not": { "const": 0 } },
        { "const": "a", "description": "A." }, { "const": 1.0 }, { "enum": ["a", 1, null, true, []] },
        { "type": "object", "properties": { "a": { "$ref": "#", "description": "Again." } } },
        { "type": "object", "properties": { "b": { "$ref": "#/properties/x" } } },
    ]);
    select(leaves.as_array().unwrap().clone()).prop_recursive(4, 24, 3, |inner| {
        let list = || prop::collection::vec(inner.clone(), 1..4);
        let others = prop::option::of(prop_oneof![Just(json!(false)), inner.clone()]);
        let object = (named(inner.clone()), subsequence(&NAMES[..], 0..2), others).prop_map(|(all, some, others)| {
            let mut object = json!({ "type": "object", "properties": all, "required": some });
            if let Some(others) = others {
                object["additionalProperties"] = others;
            }
            object
        });
        let combinator = || select(&["anyOf", "oneOf", "allOf"][..]);
        prop_oneof![
            3 => object.clone(),
            3 => (combinator(), list()).prop_map(|(keyword, list)| json!({ keyword: list })),
            2 => (object, combinator(), list()).prop_map(|(mut object, keyword, list)| {
                object[keyword] = list.into();
                object
            }),
            1 => inner.clone().prop_map(|items| json!({ "type": "array", "items": items })),
            1 => (list(), inner.clone())
                .prop_map(|(first, rest)| json!({ "type": "array", "prefixItems": first, "items": rest })),
            1 => (inner.clone(), inner.clone()).prop_map(|(matching, rest)| {
                json!({ "type": "object", "patternProperties": { "^a": matching }, "additionalProperties": rest })
            }),
            1 => (inner.clone(), inner.clone())
                .prop_map(|(test, then)| json!({ "type": "object", "if": test, "then": then })),
        ]
    })
}

/// Schema keywords with values of any type in them.
fn nonsense() -> impl Strategy<Value = Value> {
    let keywords = "type properties required items prefixItems additionalProperties patternProperties anyOf \
                    oneOf allOf enum const $ref minimum maxLength multipleOf description default if then";
    let keywords: Vec<_> = keywords.split_whitespace().collect();
    let leaves = json!([null, true, false, -1, 0.5, "object", "array", "string", "null", "#", "#/items"]);
    select(leaves.as_array().unwrap().clone()).prop_recursive(5, 40, 4, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            3 => prop::collection::btree_map(select(keywords.clone()), inner, 0..5).prop_map(|map| json!(map)),
        ]
    })
}

fn assert_well_formed(schema: &Value) {
    let plain = "minimum maximum minLength maxLength pattern minItems maxItems default";
    let openai = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf pattern format minItems maxItems \
                  $ref $defs";
    let targets = [
        (Dialect::Plain, Provider::Gemini, plain),
        (Dialect::Local, Provider::OpenAi, ""),
        (Dialect::Strict, Provider::OpenAi, openai),
        (Dialect::Strict, Provider::Anthropic, "pattern format minItems default"),
    ];
    for (dialect, provider, own) in targets {
        let lowered = lower(schema, dialect, provider);
        let shown = &lowered.schema;
        assert!(jsonschema::draft202012::meta::is_valid(shown), "{shown}");
        assert!(shown["type"] == "object" && shown["properties"].is_object(), "{shown}");
        assert!(shown["anyOf"].is_null(), "{shown}");

        let own = if dialect == Dialect::Strict && !lowered.strict { plain } else { own };
        let allowed =
            format!("type description enum properties required additionalProperties items anyOf {own}");
        let openai_strict = lowered.strict && provider == Provider::OpenAi;
        for (_, node) in subschemas(shown) {
            let keywords = node.as_object().unwrap();
            let is_allowed = |key: &String| allowed.split_whitespace().any(|known| known == key);
            assert!(keywords.keys().all(is_allowed), "{shown}");
            assert!(openai_strict || !node["type"].is_array(), "{shown}");
            assert!(node["anyOf"].is_null() || node["type"].is_null(), "{shown}");
            if let Some(reference) = node["$ref"].as_str() {
                assert!(keywords.len() == 1 && shown.pointer(&reference[1..]).is_some(), "{shown}");
            }
            if openai_strict && keywords.contains_key("properties") {
                let names: Value = properties(node).map(|(name, _)| name.as_str()).collect();
                assert_eq!(node["required"], names);
                assert_eq!(node["additionalProperties"], false);
            }
        }
    }
}

/// The schema with every object that lists properties closed, as it is when arguments are checked.
fn closed(schema: &Value) -> Value {
    match schema {
        Value::Array(items) => items.iter().map(closed).collect(),
        Value::Object(map) if map.contains_key("if") => json!({ "type": "object" }),
        Value::Object(map) => {
            let mut map: Map<_, _> = map.iter().map(|(key, inner)| (key.clone(), closed(inner))).collect();
            if map.get("type").is_some_and(|kind| kind == "object") {
                map.insert("additionalProperties".into(), false.into());
            }
            map.into()
        }
        other => other.clone(),
    }
}

fn has_null_property(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_null_property),
        Value::Object(map) => map.values().any(|inner| inner.is_null() || has_null_property(inner)),
        _ => false,
    }
}

fn assert_no_narrower(full: &Value, shown: &Value, values: impl Iterator<Item = Value>) {
    let before = jsonschema::validator_for(full).unwrap();
    let after = jsonschema::validator_for(shown).unwrap();
    for value in values.map(|value| json!({ "x": value })).filter(|value| before.is_valid(value)) {
        assert!(after.is_valid(&value), "{value}\npasses {full}\nbut not {shown}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_schema_is_lowered_to_keywords_that_its_provider_takes(schema in schema()) {
        assert_well_formed(&schema);
        assert_well_formed(&taking(schema));
    }

    #[test]
    fn any_json_is_lowered_to_a_valid_schema(json in nonsense()) {
        assert_well_formed(&json);
        assert_well_formed(&taking(json));
    }

    #[test]
    fn the_plain_schema_accepts_what_the_full_one_does_nulls_apart(
        schema in schema(),
        values in prop::collection::vec(value(), 40),
    ) {
        let full = closed(&taking(schema));
        assert_no_narrower(&full, &plain(&full).schema, values.into_iter().filter(|v| !has_null_property(v)));
    }

    #[test]
    fn an_output_schema_accepts_all_that_the_full_one_does(
        schema in schema(),
        values in prop::collection::vec(value(), 40),
    ) {
        let full = taking(schema);
        assert_no_narrower(&full, &lower_output(&full).unwrap(), values.into_iter());
    }
}
