//! A declared tool's schema: its `input_schema`, or what its `parameters` stand for.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Number, Value, json};

use super::pointer;
use super::writing::{Style, Writing};
use crate::Code;
use crate::engine::ext::source::Flaw;
use crate::engine::ext::{self, JsonType};
use crate::sys::text::show::excerpt;

/// Ends the description of a parameter whose file is uploaded.
pub(super) const FILE_WORDS: &str = "The path of a file to upload.";

/// The keys that say what a declared tool takes, whatever its kind. Their doc comments are what an editor shows.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Signature {
    /// The tool's parameters, by name. Each is required unless it has a `default` or
    /// `optional: true`. Give this or `input_schema`.
    pub(super) parameters: Option<IndexMap<String, Parameter>>,
    /// The JSON Schema of the arguments, for what `parameters` cannot say.
    input_schema: Option<Value>,
}

/// One parameter. The keys that JSON Schema also has mean what they do there.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Parameter {
    /// Its type. Left out, it follows from `items`, `properties`, `default` or `enum`, and is
    /// otherwise `string`.
    #[serde(rename = "type")]
    pub(super) kind: Option<JsonType>,
    /// What it means, for the model.
    pub(super) description: Option<String>,
    /// The value that it has when the model leaves it out.
    pub(super) default: Option<Value>,
    /// Whether the model may leave it out, with no value in its place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) optional: bool,
    /// Whether the model may send null, as a request does to clear a field.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) nullable: bool,
    /// Whether its value may start with `-` where `command` could take that for an option.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) allow_dash: bool,
    /// How a request writes an array or an object.
    pub(super) style: Option<Style>,
    /// Whether each item or field is written apart. Left out, that is so only for the style `form`.
    pub(super) explode: Option<bool>,
    /// Whether its value may be several segments of a URL's path, such as `src/main.rs`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) allow_slash: bool,
    /// The only values that it may have.
    #[serde(rename = "enum")]
    pub(super) choices: Option<Vec<Value>>,
    /// The least that a number may be.
    pub(super) minimum: Option<Number>,
    /// The most that a number may be.
    pub(super) maximum: Option<Number>,
    /// The fewest characters that a string may have.
    #[serde(rename = "minLength")]
    pub(super) min_length: Option<u64>,
    /// The most characters that a string may have.
    #[serde(rename = "maxLength")]
    pub(super) max_length: Option<u64>,
    /// A regular expression that a string must match. Write `^` and `$` to match all of it.
    pub(super) pattern: Option<String>,
    /// The form that a string must have, such as `date`, `email` or `uri`. With `binary` it is the path of a
    /// file, which a request uploads.
    pub(super) format: Option<String>,
    /// What each item of an array is.
    pub(super) items: Option<Box<Parameter>>,
    /// The fewest items that an array may have.
    #[serde(rename = "minItems")]
    pub(super) min_items: Option<u64>,
    /// The most items that an array may have.
    #[serde(rename = "maxItems")]
    pub(super) max_items: Option<u64>,
    /// The fields of an object, written as parameters are.
    pub(super) properties: Option<IndexMap<String, Parameter>>,
}

impl Parameter {
    pub(super) fn writing(&self) -> Writing {
        let is_binary = |one: &Self| one.format.as_deref() == Some("binary");
        let is_file = is_binary(self) || self.items.as_deref().is_some_and(is_binary);
        Writing {
            style: self.style,
            explode: self.explode,
            allow_slash: self.allow_slash,
            is_file,
            media_type: None,
        }
    }
}

impl Signature {
    /// Returns how a request writes the parameters that say so, by their pointers.
    pub(super) fn writings(&self) -> BTreeMap<String, Writing> {
        let all = self.all_parameters().into_iter().map(|(at, one)| (at, one.writing()));
        all.filter(|(_, writing)| *writing != Writing::default()).collect()
    }

    /// Lists the parameters at every depth, each with its JSON pointer from `parameters`.
    pub(super) fn all_parameters(&self) -> Vec<(String, &Parameter)> {
        let mut all: Vec<_> =
            self.parameters.iter().flatten().map(|(name, one)| (pointer("", name), one)).collect();
        let mut next = 0;
        while let Some((at, parameter)) = all.get(next).cloned() {
            all.extend(parameter.items.as_deref().map(|items| (pointer(&at, "items"), items)));
            let fields = parameter.properties.iter().flatten();
            all.extend(fields.map(|(name, field)| (pointer(&pointer(&at, "properties"), name), field)));
            next += 1;
        }
        all
    }

    /// Returns the pointers of the parameters that may start with a dash. The lock records them, since the
    /// schema does not show them.
    pub(super) fn dashed(&self) -> BTreeSet<String> {
        self.all_parameters().into_iter().filter(|(_, one)| one.allow_dash).map(|(at, _)| at).collect()
    }
}

/// Returns the schema, unless it is too flawed to look a parameter up in.
pub(super) fn input_schema(signature: &Signature, flaws: &mut Vec<Flaw>) -> Option<Value> {
    match (&signature.parameters, &signature.input_schema) {
        (Some(_), Some(_)) => {
            let message = "the tool has both `parameters` and `input_schema`";
            flaws.push(Flaw::error(Code::InvalidValue, "/input_schema", message, "keep one of them"));
            None
        }
        (None, Some(schema)) => check(schema).map_err(|flaw| flaws.push(flaw)).ok().map(|()| schema.clone()),
        (parameters, None) => {
            let mut schema = Map::from_iter([("type".into(), "object".into())]);
            let none = IndexMap::new();
            add_properties(&mut schema, parameters.as_ref().unwrap_or(&none), "/parameters", flaws);
            Some(schema.into())
        }
    }
}

/// Gives the array `name`, such as `filter.ids`, a `minItems` of at least one.
pub(super) fn require_an_item(root: &mut Value, name: &str) {
    let field = ext::parameter_path(root, name).ok().and_then(|mut fields| fields.pop());
    let arrays = field.map(|field| field.schemas).unwrap_or_default();
    let places: Vec<_> = ext::subschemas(root)
        .into_iter()
        .filter(|(_, schema)| arrays.iter().any(|array| std::ptr::eq(*array, *schema)))
        .map(|(at, _)| at.pointer)
        .collect();
    for place in places {
        if let Some(Value::Object(array)) = root.pointer_mut(&place)
            && array.get("minItems").and_then(Value::as_f64).is_none_or(|least| least < 1.0)
        {
            array.insert("minItems".into(), 1.into());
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
    let mut choices = parameter.choices.clone();
    if let Some(choices) = &mut choices
        && parameter.nullable
        && !choices.contains(&Value::Null)
    {
        choices.push(Value::Null);
    }
    // To a model, `binary` would say that it has to send the bytes.
    let format = parameter.format.as_deref().filter(|format| *format != "binary");
    let of_file = (format.is_none() && parameter.format.is_some()).then_some(FILE_WORDS);
    let words: Vec<_> = parameter.description.as_deref().into_iter().chain(of_file).collect();
    let keywords = [
        ("type", Some(if parameter.nullable { json!([kind, "null"]) } else { json!(kind) })),
        ("description", (!words.is_empty()).then(|| words.join(" ").into())),
        ("enum", choices.map(Value::from)),
        ("default", parameter.default.clone()),
        ("minimum", parameter.minimum.clone().map(Value::from)),
        ("maximum", parameter.maximum.clone().map(Value::from)),
        ("minLength", parameter.min_length.map(Value::from)),
        ("maxLength", parameter.max_length.map(Value::from)),
        ("pattern", parameter.pattern.as_deref().map(Value::from)),
        ("format", format.map(Value::from)),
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

fn check_choices(parameter: &Parameter, kind: JsonType, at: &str, flaws: &mut Vec<Flaw>) {
    let Some(choices) = &parameter.choices else { return };
    if choices.is_empty() {
        let help = "list the values that it may have, or remove `enum`";
        flaws.push(Flaw::error(Code::InvalidSchema, pointer(at, "enum"), "no value is allowed", help));
    }
    for (index, choice) in choices.iter().enumerate() {
        if choice.is_null() && parameter.nullable {
            continue;
        }
        let found = kind_of_value(choice);
        if found != Some(kind) && (found, kind) != (Some(JsonType::Integer), JsonType::Number) {
            let message = format!("{} is not of the type {}", excerpt(&choice.to_string()), json!(kind));
            let help = "put it in quotes if it is a string, or change `type`";
            flaws.push(Flaw::error(Code::InvalidSchema, format!("{at}/enum/{index}"), message, help));
        }
    }
}

/// Returns the type that a parameter states or implies.
pub(super) fn kind_of(parameter: &Parameter) -> JsonType {
    let examples = parameter.default.iter().chain(parameter.choices.iter().flatten());
    let wider = |one, other| if (one, other) == (JsonType::Integer, JsonType::Number) { other } else { one };
    parameter
        .kind
        .or(parameter.items.as_ref().map(|_| JsonType::Array))
        .or(parameter.properties.as_ref().map(|_| JsonType::Object))
        .or_else(|| examples.filter_map(kind_of_value).reduce(wider))
        .unwrap_or(JsonType::String)
}

fn kind_of_value(value: &Value) -> Option<JsonType> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(_) => JsonType::Boolean,
        Value::Number(number) if number.is_f64() => JsonType::Number,
        Value::Number(_) => JsonType::Integer,
        Value::String(_) => JsonType::String,
        Value::Array(_) => JsonType::Array,
        Value::Object(_) => JsonType::Object,
    })
}
