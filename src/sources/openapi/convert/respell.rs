//! Rewrites the keywords of one schema, and of none inside it.

use serde_json::{Number, Value, json};

use super::Schema;
use crate::sys::text::prose::plain;

/// Says in the keywords of JSON Schema what OpenAPI, or a common slip, says in others.
pub(super) fn respell(keywords: &mut Schema) {
    let is =
        |keywords: &Schema, keyword: &str, value: &str| keywords.get(keyword).is_some_and(|own| own == value);
    if let Some(Value::String(kind)) = keywords.get_mut("type") {
        kind.make_ascii_lowercase();
        match kind.as_str() {
            "int" | "long" | "int32" | "int64" => "integer".clone_into(kind),
            "float" | "double" | "decimal" => "number".clone_into(kind),
            "bool" => "boolean".clone_into(kind),
            "date" | "datetime" | "date-time" | "uuid" => "string".clone_into(kind),
            _ => {}
        }
    }
    // Beside any other type, a media type only says how the value is written.
    let is_file = is(keywords, "type", "file")
        || keywords.contains_key("contentMediaType")
            && keywords.get("type").is_none_or(|kind| kind == "string")
            && !keywords.contains_key("contentEncoding")
            && !keywords.contains_key("contentSchema");
    if is_file {
        keywords.extend([("type".into(), "string".into()), ("format".into(), "binary".into())]);
    } else if is(keywords, "contentEncoding", "base64") {
        keywords.insert("format".into(), "byte".into());
    } else if is(keywords, "format", "int-or-string") || keywords.contains_key("x-kubernetes-int-or-string") {
        keywords.insert("type".into(), json!(["integer", "string"]));
    }
    // These formats only name the type that a program keeps the value in.
    if ["int32", "int64", "float", "double", "int-or-string"]
        .iter()
        .any(|format| is(keywords, "format", format))
    {
        keywords.shift_remove("format");
    }
    if keywords.get("type").is_some_and(|kind| kind.is_string() && kind != "array") {
        keywords.shift_remove("uniqueItems");
    }
    respell_bounds(keywords);
    respell_values(keywords);
    respell_words(keywords);

    // The branches of a real document's `oneOf` often overlap, and then no value could fit just one.
    let only_requires =
        |branch: &Value| branch.as_object().is_some_and(|own| own.keys().all(|key| key == "required"));
    let is_exact =
        keywords.get("oneOf").and_then(Value::as_array).is_some_and(|all| all.iter().all(only_requires));
    if !is_exact && let Some(branches) = keywords.shift_remove("oneOf") {
        if !keywords.contains_key("anyOf") {
            keywords.insert("anyOf".into(), branches);
        } else if let Value::Array(parts) = keywords.entry("allOf").or_insert(json!([])) {
            parts.push(json!({ "anyOf": branches }));
        }
    }
    let lists_fields =
        keywords.get("properties").and_then(Value::as_object).is_some_and(|fields| !fields.is_empty());
    if keywords.contains_key("x-kubernetes-preserve-unknown-fields") {
        keywords.insert("additionalProperties".into(), true.into());
    } else if lists_fields
        && !keywords.contains_key("patternProperties")
        && keywords.get("additionalProperties") == Some(&json!(false))
    {
        // An unlisted key is refused in any case, and in a part of an `allOf` this would refuse the other parts' keys.
        keywords.shift_remove("additionalProperties");
    }
}

/// Makes a number of each bound that is written as a string.
fn respell_bounds(keywords: &mut Schema) {
    let is_bound = |keyword: &str| {
        ["min", "max", "exclusiveM", "multipleOf"].iter().any(|start| keyword.starts_with(start))
    };
    for (_, bound) in keywords.iter_mut().filter(|(keyword, _)| is_bound(keyword)) {
        if let Some(number) = bound.as_str().and_then(|text| text.trim().parse::<Number>().ok()) {
            *bound = number.into();
        }
    }
}

/// Gives the listed values and the default the type that stands beside them.
fn respell_values(keywords: &mut Schema) {
    let Some(kind) = keywords.get("type").and_then(Value::as_str).map(str::to_owned) else { return };
    let retyped = |value: &Value| match (kind.as_str(), value) {
        ("string", Value::Number(_) | Value::Bool(_)) => Some(value.to_string().into()),
        ("integer" | "number", Value::String(text)) => {
            serde_json::from_str(text).ok().filter(Value::is_number)
        }
        ("boolean", Value::String(text)) => text.parse::<bool>().ok().map(Value::from),
        ("array", Value::Array(_)) | ("object", Value::Object(_)) | (_, Value::Null) => Some(value.clone()),
        ("array" | "object", _) => None,
        _ => Some(value.clone()),
    };
    if let Some(default) = keywords.get_mut("default") {
        match retyped(default).filter(|default| !default.is_null()) {
            Some(typed) => *default = typed,
            None => _ = keywords.shift_remove("default"),
        }
    }
    let Some(Value::Array(written)) = keywords.get_mut("enum") else { return };
    let typed: Vec<_> = written.iter().filter_map(retyped).collect();
    if !typed.is_empty() {
        *written = typed;
    } else if let Some(listed) =
        keywords.shift_remove("enum").filter(|listed| kind == "array" && listed[0].is_string())
        && let Some(Value::Object(item)) = keywords.get_mut("items")
    {
        // They were meant for the items.
        item.entry("enum").or_insert(listed);
    }
}

fn respell_words(keywords: &mut Schema) {
    // The title of anything but a constant only repeats the name of a type or a field.
    let title = keywords.get("const").and(keywords.get("title"));
    let words = keywords.get("description").or(title).and_then(Value::as_str).map(plain).unwrap_or_default();
    let is_unsaid =
        keywords.get("deprecated") == Some(&json!(true)) && !words.to_lowercase().contains("deprecated");
    let words = if is_unsaid { format!("Deprecated. {words}").trim_end().to_owned() } else { words };
    match words.is_empty() {
        true => _ = keywords.shift_remove("description"),
        false => _ = keywords.insert("description".into(), words.into()),
    }
}

/// Lets the schema take null too.
pub(super) fn with_null(mut keywords: Schema) -> Schema {
    let refers =
        ["$ref", "allOf", "oneOf", "const", "not"].iter().any(|keyword| keywords.contains_key(*keyword));
    if refers {
        let mut outer: Schema =
            ["description", "default"].iter().filter_map(|key| keywords.shift_remove_entry(*key)).collect();
        outer.insert("anyOf".into(), json!([keywords, { "type": "null" }]));
        return outer;
    }
    let add = |list: Option<&mut Value>, item: Value| {
        if let Some(list) = list.and_then(Value::as_array_mut).filter(|list| !list.contains(&item)) {
            list.push(item);
        }
    };
    if let Some(kind) = keywords.get_mut("type").filter(|kind| kind.is_string()) {
        *kind = json!([kind.take()]);
    }
    add(keywords.get_mut("type"), "null".into());
    add(keywords.get_mut("enum"), Value::Null);
    add(keywords.get_mut("anyOf"), json!({ "type": "null" }));
    keywords
}
