//! A declared tool's schema: its `input_schema`, or what its `parameters` stand for.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::pointer;
use crate::Code;
use crate::engine::config::Flaw;
use crate::engine::config::declared::{Declaration, Kind, Parameter};
use crate::sys::text::show::excerpt;

/// The schema, unless it is too flawed to look a parameter up in.
pub(super) fn input_schema(declaration: &Declaration, flaws: &mut Vec<Flaw>) -> Option<Value> {
    match (&declaration.parameters, &declaration.input_schema) {
        (Some(_), Some(_)) => {
            let message = "the tool has both `parameters` and `input_schema`";
            flaws.push(Flaw::error(Code::InvalidValue, "/input_schema", message, "keep one of them"));
            None
        }
        (None, Some(schema)) => check(schema).map_err(|flaw| flaws.push(flaw)).ok().map(|()| schema.clone()),
        (parameters, None) => {
            let mut schema = Map::from_iter([("type".into(), "object".into())]);
            add_properties(
                &mut schema,
                parameters.as_ref().unwrap_or(&IndexMap::new()),
                "/parameters",
                flaws,
            );
            Some(schema.into())
        }
    }
}

fn check(schema: &Value) -> Result<(), Flaw> {
    if !schema.is_object() || schema.get("type").is_some_and(|kind| kind != "object") {
        let at = if schema.is_object() { "/input_schema/type" } else { "/input_schema" };
        let help = "write `type: object`, and the parameters under `properties`";
        return Err(Flaw::error(Code::InvalidSchema, at, "the schema is not an object's", help));
    }
    jsonschema::meta::validate(schema).map_err(|error| {
        let at = format!("/input_schema{}", error.instance_path().as_str());
        // For a type, the validator's own words would be about the meta-schema's `anyOf`.
        let (message, help) = if at.ends_with("/type") && error.instance().is_string() {
            let help = "use `string`, `integer`, `number`, `boolean`, `array`, `object` or `null`";
            (format!("{} is not a type", excerpt(&error.instance().to_string())), help)
        } else {
            (format!("this is not valid JSON Schema: {error}"), "correct it, or use `parameters`")
        };
        Flaw::error(Code::InvalidSchema, at, message, help)
    })
}

fn add_properties(
    schema: &mut Map<String, Value>,
    parameters: &IndexMap<String, Parameter>,
    at: &str,
    flaws: &mut Vec<Flaw>,
) {
    let properties =
        parameters.iter().map(|(name, one)| (name.clone(), schema_of(one, &pointer(at, name), flaws)));
    schema.insert("properties".into(), properties.collect());
    let required = parameters.iter().filter(|(_, one)| one.default.is_none() && !one.optional);
    let required: Vec<_> = required.map(|(name, _)| name.as_str()).collect();
    if !required.is_empty() {
        schema.insert("required".into(), required.into());
    }
}

fn schema_of(parameter: &Parameter, at: &str, flaws: &mut Vec<Flaw>) -> Value {
    let kind = kind_of(parameter);
    check_choices(parameter, kind, at, flaws);
    let items = parameter.items.as_ref().map(|items| schema_of(items, &pointer(at, "items"), flaws));
    let keywords = [
        ("type", Some(json!(kind))),
        ("description", parameter.description.as_deref().map(Value::from)),
        ("enum", parameter.choices.clone().map(Value::from)),
        ("default", parameter.default.clone()),
        ("minimum", parameter.minimum.clone().map(Value::from)),
        ("maximum", parameter.maximum.clone().map(Value::from)),
        ("minLength", parameter.min_length.map(Value::from)),
        ("maxLength", parameter.max_length.map(Value::from)),
        ("pattern", parameter.pattern.as_deref().map(Value::from)),
        ("format", parameter.format.as_deref().map(Value::from)),
        ("items", items),
        ("minItems", parameter.min_items.map(Value::from)),
        ("maxItems", parameter.max_items.map(Value::from)),
    ];
    let mut schema: Map<_, _> =
        keywords.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect();
    if let Some(properties) = &parameter.properties {
        add_properties(&mut schema, properties, &pointer(at, "properties"), flaws);
    }
    schema.into()
}

fn check_choices(parameter: &Parameter, kind: Kind, at: &str, flaws: &mut Vec<Flaw>) {
    let Some(choices) = &parameter.choices else { return };
    if choices.is_empty() {
        let help = "list the values that it may have, or remove `enum`";
        flaws.push(Flaw::error(Code::InvalidSchema, pointer(at, "enum"), "no value is allowed", help));
    }
    for (index, choice) in choices.iter().enumerate() {
        let found = kind_of_value(choice);
        if found != Some(kind) && (found, kind) != (Some(Kind::Integer), Kind::Number) {
            let message = format!("{} is not of the type {}", excerpt(&choice.to_string()), json!(kind));
            let help = "put it in quotes if it is a string, or change `type`";
            flaws.push(Flaw::error(Code::InvalidSchema, format!("{at}/enum/{index}"), message, help));
        }
    }
}

/// The type that a parameter states or implies.
pub(super) fn kind_of(parameter: &Parameter) -> Kind {
    let examples = parameter.default.iter().chain(parameter.choices.iter().flatten());
    let wider = |one, other| if (one, other) == (Kind::Integer, Kind::Number) { other } else { one };
    parameter
        .kind
        .or(parameter.items.as_ref().map(|_| Kind::Array))
        .or(parameter.properties.as_ref().map(|_| Kind::Object))
        .or_else(|| examples.filter_map(kind_of_value).reduce(wider))
        .unwrap_or(Kind::String)
}

fn kind_of_value(value: &Value) -> Option<Kind> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(_) => Kind::Boolean,
        Value::Number(number) if number.is_f64() => Kind::Number,
        Value::Number(_) => Kind::Integer,
        Value::String(_) => Kind::String,
        Value::Array(_) => Kind::Array,
        Value::Object(_) => Kind::Object,
    })
}
