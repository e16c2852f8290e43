//! The strict dialect, for each provider that has one.

use serde_json::{Map, Value, json};

use super::{Menu, accepts, assert_notice, plain, schema_of, taking};
use crate::engine::schema::{Dialect, Lowered, Provider, lower, lower_all};

fn openai(schema: &Value) -> Lowered {
    lower(schema, Dialect::Strict, Provider::OpenAi)
}

fn anthropic(schema: &Value) -> Lowered {
    lower(schema, Dialect::Strict, Provider::Anthropic)
}

fn weather() -> Value {
    let opts = json!({ "type": "object", "properties": { "units": { "enum": ["c", "f"] } } });
    json!({ "type": "object", "properties": { "city": { "type": "string" }, "opts": opts }, "required": ["city"] })
}

fn with_optional(count: usize, parameter: &Value) -> Value {
    let properties: Map<_, _> = (0..count).map(|n| (format!("p{n}"), parameter.clone())).collect();
    json!({ "type": "object", "properties": properties })
}

#[test]
fn openai_closes_objects_requires_every_key_and_makes_optionals_nullable() {
    let opts = json!({
        "type": ["object", "null"],
        "properties": { "units": { "type": ["string", "null"], "enum": ["c", "f", null] } },
        "required": ["units"],
        "additionalProperties": false,
    });
    let schema = json!({
        "type": "object",
        "properties": { "city": { "type": "string" }, "opts": opts },
        "required": ["city", "opts"],
        "additionalProperties": false,
    });
    assert_eq!(openai(&weather()), Lowered { schema, strict: true, notices: vec![] });
}

#[test]
fn anthropic_closes_objects_and_leaves_optionals_optional() {
    let mut schema = plain(&weather()).schema;
    schema["additionalProperties"] = json!(false);
    schema["properties"]["opts"]["additionalProperties"] = json!(false);
    assert_eq!(anthropic(&weather()), Lowered { schema, strict: true, notices: vec![] });
}

#[test]
fn a_parameterless_tool_can_be_strict() {
    let schema = json!({ "type": "object", "properties": {}, "required": [], "additionalProperties": false });
    assert_eq!(openai(&json!({ "type": "object" })), Lowered { schema, strict: true, notices: vec![] });
}

#[test]
fn a_map_or_an_untyped_value_turns_strict_off_with_a_notice() {
    let cases = [
        (json!({ "type": "object", "additionalProperties": { "type": "string" } }), "`x` takes keys"),
        (json!({ "type": "object" }), "`x` takes keys"),
        (json!(true), "`x` has no type"),
        (json!({ "type": "array" }), "`x[]` has no type"),
    ];
    for (parameter, reason) in cases {
        let schema = taking(parameter);
        for lowered in [openai(&schema), anthropic(&schema)] {
            assert!(!lowered.strict);
            assert_eq!(lowered.schema, plain(&schema).schema);
            assert_notice(&lowered, &format!("strict mode is off: {reason}"));
        }
    }
}

#[test]
fn each_provider_keeps_the_constraints_it_takes() {
    let both = |parameter: Value| {
        let schema = taking(parameter);
        [openai(&schema), anthropic(&schema)].map(|lowered| lowered.schema["properties"]["x"].clone())
    };
    assert_eq!(
        both(json!({ "type": "integer", "minimum": 1, "default": 3 })),
        [
            json!({ "type": "integer", "minimum": 1, "description": "Default: 3." }),
            json!({ "type": "integer", "default": 3, "description": "At least 1." }),
        ]
    );
    assert_eq!(
        both(json!({ "type": "string", "format": "uri", "minLength": 1 })),
        [
            json!({ "type": "string", "description": "Format: uri. At least 1 character." }),
            json!({ "type": "string", "format": "uri", "description": "At least 1 character." }),
        ]
    );
}

#[test]
fn openai_keeps_recursion_as_a_reference() {
    let lowered = openai(&schema_of::<Menu>());
    assert!(lowered.strict && lowered.notices.is_empty(), "{lowered:?}");
    let nest = |leaf| (0..8).fold(leaf, |inner, _| json!({ "label": "", "items": [inner] }));
    assert!(accepts(&lowered.schema, &nest(json!({ "label": "", "items": [] }))));
    assert!(!accepts(&lowered.schema, &nest(json!({ "label": 1, "items": [] }))));
}

#[test]
fn anthropic_cannot_be_strict_about_recursion() {
    let lowered = anthropic(&schema_of::<Menu>());
    assert!(!lowered.strict);
    assert_notice(&lowered, "is recursive");
    assert_notice(&lowered, "strict mode is off");
}

#[test]
fn a_schema_past_one_of_openais_limits_is_not_strict() {
    let text = json!({ "type": "string" });
    let nested = |levels| (0..levels).fold(text.clone(), |inner, _| taking(inner));
    let choices =
        |count, width| taking(json!({ "enum": Value::from_iter((0..count).map(|n| format!("{n:width$}"))) }));
    let cases = [
        (nested(10), nested(11), "11 levels of nesting"),
        (with_optional(5000, &text), with_optional(5001, &text), "5001 properties"),
        (choices(1000, 4), choices(1001, 4), "1001 enum values"),
        (choices(250, 60), choices(251, 60), "in one long enum"),
        (choices(119, 1000), choices(120, 1000), "of names and values"),
    ];
    for (within, past, reason) in cases {
        assert!(openai(&within).strict, "{reason}");
        assert_notice(&openai(&past), reason);
    }
}

#[test]
fn anthropics_limits_count_across_the_request() {
    let strictness = |schemas: &[Value]| -> Vec<bool> {
        let all = lower_all(schemas, Dialect::Strict, Provider::Anthropic).collect::<Vec<_>>();
        all.iter().map(|lowered| lowered.strict).collect()
    };
    let text = json!({ "type": "string" });
    let union = json!({ "type": ["string", "integer"] });
    assert_eq!(strictness(&vec![taking(text.clone()); 21]), [vec![true; 20], vec![false]].concat());
    assert_eq!(strictness(&[20, 5, 4].map(|count| with_optional(count, &text))), [true, false, true]);
    assert_eq!(strictness(&[16, 1].map(|count| with_optional(count, &union))), [true, false]);
    assert_notice(&anthropic(&with_optional(25, &text)), "25 optional parameters");
}
