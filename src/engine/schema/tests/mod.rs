mod foreign;
mod generated;
mod plain;
mod strict;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::lower::lower;
use super::{Author, Dialect, Lowered, Provider, Written};

/// The schema that a tool with these arguments has.
fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// Arguments with one required parameter, `x`.
fn taking(parameter: Value) -> Value {
    json!({ "type": "object", "properties": { "x": parameter }, "required": ["x"] })
}

fn plain(schema: &Value) -> Lowered {
    lower(schema, Dialect::Plain, Provider::OpenAi)
}

/// The plain dialect of a compiled tool with these arguments.
fn plain_of<T: JsonSchema>() -> Lowered {
    lower(
        Written { schema: &schema_of::<T>(), author: Author::Rust, is_repaired: true },
        Dialect::Plain,
        Provider::OpenAi,
    )
}

/// How the plain dialect shows one required parameter.
fn shown(parameter: Value) -> Value {
    plain(&taking(parameter)).schema["properties"]["x"].take()
}

fn accepts(schema: &Value, value: &Value) -> bool {
    jsonschema::validator_for(schema).unwrap().is_valid(value)
}

#[track_caller]
fn assert_notice(lowered: &Lowered, text: &str) {
    assert!(lowered.notices.iter().any(|notice| notice.contains(text)), "{text:?} in {:?}", lowered.notices);
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only the schema is used")]
struct Menu {
    label: String,
    items: Vec<Menu>,
}

#[test]
fn dialect_names_round_trip_and_a_wrong_one_lists_them() {
    for dialect in Dialect::ALL {
        assert_eq!(dialect.to_string().parse(), Ok(*dialect));
    }
    let error = "stric".parse::<Dialect>().unwrap_err();
    assert_eq!(error.to_string(), "unknown dialect `stric`; use one of: plain, strict, local");
}
