//! Follows `result` through the schema of a tool's output.
//!
//! The functions here take a schema as [`plain_output`] writes it: with no references, with one
//! type in each form, and with `anyOf` as its only combinator. What they give is of that kind too, and accepts every
//! value that the shaper can make of one that the schema accepted.

use serde_json::{Map, Value, json};

use crate::engine::schema::lower_output;
use crate::sys::json::paths::{Selection, is_within};
use crate::sys::json::pointer::index;

static ANY: Value = Value::Bool(true);

/// Lowers the schema of a result of any type, as that of an object is lowered for MCP.
pub(in crate::engine) fn plain_output(mut schema: Value) -> Value {
    let Some(keywords) = schema.as_object_mut() else { return json!({}) };
    // With an address of its own, the schema keeps its references inside the object that it is put in.
    keywords.entry("$id").or_insert("output".into());
    let draft = keywords.get("$schema").cloned();
    let outer = json!({ "$schema": draft, "type": "object", "properties": { "value": schema }, "required": ["value"] });
    let lowered =
        lower_output(&outer).and_then(|mut outer| outer.pointer_mut("/properties/value").map(Value::take));
    lowered.unwrap_or_else(|| json!({}))
}

/// Whether `schema` is what MCP's SDKs list for a tool that returns one text. That text is the tool's result, and
/// often is JSON which the schema says nothing of.
pub(crate) fn wraps_text(schema: &Value) -> bool {
    let listed = schema["properties"].as_object().filter(|listed| listed.len() == 1);
    let is_wrapper = |(key, inner): (&String, &Value)| {
        ["result", "content"].contains(&key.as_str()) && inner["type"] == "string"
    };
    listed.into_iter().flatten().any(is_wrapper)
}

/// The schema of the part that the steps of `pick` lead to, unless `schema` lacks that part.
pub(in crate::engine) fn picked(schema: &Value, pick: &[String]) -> Option<Value> {
    let mut found = forms(schema).to_vec();
    for step in pick {
        let inner = found.iter().filter_map(|form| match form["type"].as_str() {
            None => Some(&ANY),
            Some("object") => form["properties"].get(step).or_else(|| unlisted(form)),
            Some("array") => index(step).map(|_| form.get("items").unwrap_or(&ANY)),
            Some(_) => None,
        });
        found = inner.flat_map(forms).cloned().collect();
    }
    union(found)
}

/// Whether a value of `schema` may have something at `path`.
pub(in crate::engine) fn has_path(schema: &Value, path: &str) -> bool {
    forms(schema).iter().any(|form| match form["type"].as_str() {
        None => true,
        Some("array") => form.get("items").is_none_or(|items| has_path(items, path)),
        Some("object") => {
            let is_in = |name: &str, inner: &Value| {
                let rest = path.strip_prefix(name).and_then(|rest| rest.strip_prefix('.'));
                is_within(name, path) || rest.is_some_and(|rest| has_path(inner, rest))
            };
            let first = path.split('.').next().unwrap_or_default();
            form["properties"].as_object().into_iter().flatten().any(|(name, inner)| is_in(name, inner))
                || unlisted(form).is_some_and(|inner| is_in(first, inner))
        }
        Some(_) => false,
    })
}

/// The schema of what `selection` shows of a value of `schema`.
pub(in crate::engine) fn selected(schema: &Value, selection: Selection<'_>) -> Value {
    if selection.is_everything() {
        return schema.clone();
    }
    let mut shown =
        union(forms(schema).iter().map(|form| selected_form(form, selection)).collect()).unwrap_or_default();
    if let (Some(shown), Some(description)) = (shown.as_object_mut(), schema.get("description")) {
        shown.insert("description".into(), description.clone());
    }
    shown
}

/// Keeps no bound, since a part of a value need not be within the bounds of the whole.
fn selected_form(form: &Value, selection: Selection<'_>) -> Value {
    match form["type"].as_str() {
        None => json!({}),
        Some("object") => selected_object(form, selection),
        Some("array") => {
            json!({ "type": "array", "items": selected(form.get("items").unwrap_or(&ANY), selection) })
        }
        Some(kind) if selection.takes_scalars() => json!({ "type": kind }),
        Some(_) => json!({ "type": "null" }),
    }
}

fn selected_object(form: &Value, selection: Selection<'_>) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for (name, schema) in form["properties"].as_object().into_iter().flatten() {
        let Some(inner) = selection.member(name) else { continue };
        properties.insert(name.clone(), selected(schema, inner));
        let is_scalar = |form: &Value| !matches!(form["type"].as_str(), Some("object" | "array" | "null"));
        let is_always_shown = inner.takes_scalars() || !forms(schema).iter().any(is_scalar);
        if is_always_shown
            && form["required"].as_array().is_some_and(|names| names.iter().any(|one| one == name))
        {
            required.push(name.as_str());
        }
    }
    let mut shown = json!({ "type": "object", "properties": properties });
    if !required.is_empty() {
        shown["required"] = required.into();
    }
    if let Some(others) = form.get("additionalProperties") {
        shown["additionalProperties"] = (others != false).into();
    }
    shown
}

/// The alternatives of `schema`, none of which is a union.
fn forms(schema: &Value) -> &[Value] {
    schema["anyOf"].as_array().map_or(std::slice::from_ref(schema), Vec::as_slice)
}

fn union(mut forms: Vec<Value>) -> Option<Value> {
    if forms.contains(&ANY) {
        return Some(json!({}));
    }
    if forms.len() > 1 { Some(json!({ "anyOf": forms })) } else { forms.pop() }
}

/// The schema of the members that an object does not list. One that lists some and is silent about the rest is taken
/// to have no others, as it is for arguments.
fn unlisted(form: &Value) -> Option<&Value> {
    match form.get("additionalProperties") {
        Some(others) => Some(others).filter(|others| *others != false),
        None => form["properties"].as_object().is_none_or(Map::is_empty).then_some(&ANY),
    }
}
