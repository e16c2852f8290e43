//! What a function's signature says: its schemas, and the paths that it touches.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::{Access, Param, Role, aliases};
use crate::engine::schema::{ALIASES, parameter_names};
use crate::engine::tool::Effects;
use crate::sys::json::pointer::step;

/// Makes a generator that leaves only a recursive type as a reference.
fn generator(settings: SchemaSettings) -> SchemaGenerator {
    settings.with(|settings| settings.inline_subschemas = true).into_generator()
}

fn with_definitions(mut schema: Value, mut generator: SchemaGenerator) -> Value {
    let definitions = generator.take_definitions(true);
    if let Some(schema) = schema.as_object_mut().filter(|_| !definitions.is_empty()) {
        schema.insert("$defs".into(), definitions.into());
    }
    schema
}

/// The schema of what deserializes as a `T`.
pub(in crate::engine) fn schema_to_read<T: JsonSchema>() -> Value {
    let mut generator = generator(SchemaSettings::draft2020_12().for_deserialize());
    with_definitions(generator.subschema_for::<T>().to_value(), generator)
}

/// The schema of what a `T` serializes as.
pub(super) fn schema_to_write<T: JsonSchema>() -> Value {
    let mut generator = generator(SchemaSettings::draft2020_12().for_serialize());
    with_definitions(generator.subschema_for::<T>().to_value(), generator)
}

/// The schema of a tool's arguments.
pub(in crate::engine) fn input_schema(params: &[Param]) -> Value {
    let mut generator = generator(SchemaSettings::draft2020_12().for_deserialize());
    let mut properties = Map::new();
    let mut required = Vec::new();
    let mut root = Map::new();
    let mut probes = Vec::new();
    for param in params {
        let Role::Argument(schema_of) = param.role else { continue };
        let (mut schema, optional, probe) = schema_of(&mut generator);
        probes.push((
            if param.flatten { String::new() } else { format!("/properties/{}", step(param.name)) },
            probe,
        ));
        let mut schema = std::mem::take(schema.ensure_object());
        if param.flatten {
            // The type's doc comment is about the type: the tool has a description of its own.
            schema.shift_remove("description");
            root = schema;
            continue;
        }
        describe(param, &mut schema);
        properties.insert(param.name.into(), schema.into());
        if !optional && param.default.is_none() {
            required.push(param.name.into());
        }
    }
    add_properties(&mut root, &properties, &required);
    let mut schema = with_definitions(root.into(), generator);
    for (pointer, probe) in probes {
        aliases::mark(&mut schema, &pointer, probe);
    }
    schema
}

/// The fix for a [`collision`].
pub(in crate::engine) const COLLISION_HELP: &str =
    "rename one, with `#[arg(name = \"..\")]` on the parameter";

/// Says which named parameter would take the value of a flattened field, if one would. Only a
/// tool that has both named and flattened parameters pays for a schema here.
pub(in crate::engine) fn collision(params: &[Param]) -> Option<String> {
    let Role::Argument(schema_of) = params.iter().find(|param| param.flatten)?.role else { return None };
    let mut named =
        params.iter().filter(|param| !param.flatten && matches!(param.role, Role::Argument(_))).peekable();
    named.peek()?;
    let schema = schema_of(&mut generator(SchemaSettings::draft2020_12().for_deserialize())).0.to_value();
    let fields = parameter_names(&schema);
    let name = named.find(|param| fields.contains(&param.name))?.name;
    Some(format!("`{name}` is both a parameter and a field of the flattened one"))
}

/// Adds to a parameter's schema what its doc comment and `#[arg(..)]` say.
fn describe(param: &Param, schema: &mut Map<String, Value>) {
    if !param.doc.is_empty() {
        schema.insert("description".into(), param.doc.into());
    }
    if let Some(alias) = param.alias {
        schema.insert(ALIASES.into(), json!([alias]));
    }
    if let Some(default) = param.default.and_then(|default| default()).filter(|default| !default.is_null()) {
        schema.insert("default".into(), default);
    }
    let has_type = |name: &str| match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|kind| kind == name),
        kind => kind.is_some_and(|kind| kind == name),
    };
    let [min, max] = match () {
        // A decimal type takes a number or its digits, and its bounds are on the number.
        () if has_type("number") || has_type("integer") => ["minimum", "maximum"],
        () if has_type("string") => ["minLength", "maxLength"],
        () if has_type("array") => ["minItems", "maxItems"],
        () if has_type("object") => ["minProperties", "maxProperties"],
        () => ["minimum", "maximum"],
    };
    for (key, limit) in serde_json::from_str::<Map<String, Value>>(param.limits).unwrap_or_default() {
        let keyword = match key.as_str() {
            "min" => min,
            "max" => max,
            other => other,
        };
        schema.insert(keyword.into(), limit);
    }
}

/// Adds named parameters to an object's schema, in front of the object's own properties.
fn add_properties(object: &mut Map<String, Value>, properties: &Map<String, Value>, required: &[Value]) {
    // A variant that is closed to other keys must list the named parameters too.
    for keyword in ["oneOf", "anyOf"] {
        let variants = object.get_mut(keyword).and_then(Value::as_array_mut).into_iter().flatten();
        for variant in variants.filter_map(Value::as_object_mut) {
            if variant.get("additionalProperties") == Some(&json!(false)) {
                add_properties(variant, properties, &[]);
            }
        }
    }
    let mut all = properties.clone();
    if let Some(Value::Object(own)) = object.shift_remove("properties") {
        all.extend(own);
    }
    let mut required = required.to_vec();
    if let Some(Value::Array(own)) = object.shift_remove("required") {
        let new: Vec<_> = own.into_iter().filter(|name| !required.contains(name)).collect();
        required.extend(new);
    }
    object.insert("type".into(), "object".into());
    object.insert("properties".into(), all.into());
    if !required.is_empty() {
        object.insert("required".into(), required.into());
    }
}

/// The paths in the parameters that are marked `reads` or `writes`. The arguments have their defaults.
pub(in crate::engine) fn effects(params: &[Param], arguments: &Value) -> Effects {
    let mut effects = Effects::none();
    for param in params {
        let Some(access) = param.access else { continue };
        let paths = match arguments.get(param.name).cloned() {
            Some(Value::Array(paths)) => paths,
            Some(path) if !path.is_null() => vec![path],
            // What the tool does without a path is not declared.
            _ => return Effects::unknown(),
        };
        for path in paths {
            effects = match (path, access) {
                (Value::String(path), Access::Reads) => effects.reads(path),
                (Value::String(path), Access::Writes) => effects.writes(path),
                _ => return Effects::unknown(),
            };
        }
    }
    effects
}
