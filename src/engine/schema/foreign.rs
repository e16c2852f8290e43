//! Meets the schema of another server halfway.
//!
//! That server checks its arguments too. So a keyword with one reading is rewritten, and one that cannot be
//! checked here is left out, together with every rule that would refuse more for the lack of it.

use std::cell::LazyCell;
use std::ptr;

use serde_json::{Map, Value, json};

use super::graph::Graph;
use super::refs::{Resolver, is_old_draft};
use super::types::Types;
use super::validator::compile;
use super::walk::{Holds, holds, subschemas};

type Schema = Map<String, Value>;

const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

/// The schema as its author meant it, without the keywords that have no reading.
pub(crate) fn mended(schema: &Value) -> Value {
    let mut schema = schema.clone();
    let Some(root) = schema.as_object_mut() else { return schema };
    if root.get("type").and_then(Value::as_array).is_some_and(|names| names.contains(&"object".into())) {
        root.insert("type".into(), "object".into());
    }
    match root.get("$schema").and_then(Value::as_str) {
        // Once its bounds are rewritten, a schema of these drafts means the same in draft 7.
        Some(draft) if draft.contains("/draft-03/") || draft.contains("/draft-04/") => {
            root.insert("$schema".into(), DRAFT_7.into());
        }
        Some(draft) if compile(&json!({ "$schema": draft })).is_ok() => {}
        _ => drop(root.shift_remove("$schema")),
    }
    let takes_item_lists =
        is_old_draft(&schema) || schema["$schema"].as_str().is_some_and(|draft| draft.contains("2019-09"));
    visit(&mut schema, &mut |part| rewrite(part, takes_item_lists));
    leave_defaults_to_server(&mut schema);
    require_tags(&mut schema);

    let resolver = Resolver::new(&schema);
    let unreadable = places(&schema, |part, keyword, value| match keyword {
        "$ref" | "$dynamicRef" => value.as_str().and_then(|text| resolver.resolve(part, text)).is_none(),
        _ => !is_well_formed(keyword, value),
    });
    for (pointer, _) in unreadable.iter().filter(|(_, keyword)| keyword == "pattern") {
        if let Some(Value::Object(part)) = schema.pointer_mut(pointer) {
            put_pattern_in_words(part);
        }
    }
    leave_out(&mut schema, &unreadable);
    schema
}

/// Does what [`mended`] does to the keywords of one subschema of the latest draft, and to none inside it. It tells
/// whether it has left one out, in which case a `not` or an `if` around it has to go too.
pub(crate) fn mend_keywords(part: &mut Map<String, Value>) -> bool {
    rewrite(part, false);
    let unreadable = part.iter().filter(|(keyword, value)| !is_well_formed(keyword, value));
    let unreadable: Vec<_> = unreadable.map(|(keyword, _)| keyword.clone()).collect();
    if unreadable.iter().any(|keyword| keyword == "pattern") {
        put_pattern_in_words(part);
    }
    part.retain(|keyword, _| !unreadable.contains(keyword));
    !unreadable.is_empty()
}

fn put_pattern_in_words(part: &mut Schema) {
    let Some(Value::String(pattern)) = part.get("pattern") else { return };
    let before = part.get("description").and_then(Value::as_str).unwrap_or_default();
    let words = format!("{before} Matches `{pattern}`.");
    part.insert("description".into(), words.trim_start().into());
}

/// The schema without its formats, of which each server has its own idea. `None` if it has none.
pub(in crate::engine) fn without_formats(schema: &Value) -> Option<Value> {
    let formats =
        places(schema, |_, keyword, _| matches!(keyword, "format" | "contentEncoding" | "contentMediaType"));
    (!formats.is_empty()).then(|| {
        let mut schema = schema.clone();
        leave_out(&mut schema, &formats);
        schema
    })
}

/// The keywords that `is_wanted`, each with the pointer of its subschema.
fn places(schema: &Value, is_wanted: impl Fn(&Value, &str, &Value) -> bool) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (at, part) in subschemas(schema) {
        let wanted =
            part.as_object().into_iter().flatten().filter(|(keyword, value)| is_wanted(part, keyword, value));
        found.extend(wanted.map(|(keyword, _)| (at.pointer.clone(), keyword.clone())));
    }
    found
}

/// Removes keywords so that the schema only widens. A subschema that accepts more would make a `not`, an
/// `if` or a `oneOf` around it refuse more, so those give way too.
fn leave_out(schema: &mut Value, keywords: &[(String, String)]) {
    if keywords.is_empty() {
        return;
    }
    let references = places(schema, |_, keyword, _| matches!(keyword, "$ref" | "$dynamicRef"));
    // A reference may lead to a subschema that is widened.
    let mut widened: Vec<_> = keywords.iter().chain(&references).map(|(at, _)| format!("{at}/")).collect();
    widened.sort();
    let is_widened = |prefix: String| {
        widened.get(widened.partition_point(|one| *one < prefix)).is_some_and(|one| one.starts_with(&prefix))
    };
    let mut around = places(schema, |_, keyword, _| matches!(keyword, "not" | "if" | "oneOf" | "contains"));
    around.retain(|(at, keyword)| is_widened(format!("{at}/{keyword}/")));
    for (at, keyword) in keywords {
        if let Some(Value::Object(part)) = schema.pointer_mut(at) {
            part.shift_remove(keyword);
        }
    }
    // Inner schemas come first, since loosening a schema moves the schemas inside it.
    for (at, keyword) in around.iter().rev() {
        if let Some(Value::Object(part)) = schema.pointer_mut(at) {
            loosen(part, keyword);
        }
    }
}

fn loosen(part: &mut Schema, keyword: &str) {
    let removed = part.shift_remove(if keyword == "contains" { "maxContains" } else { keyword });
    let branches = match (keyword, removed) {
        ("oneOf", Some(branches)) => branches,
        // The outcomes stay as branches, since they may be all that lists a property.
        ("if", _) => ["then", "else"].map(|outcome| part.shift_remove(outcome).unwrap_or(json!({}))).into(),
        _ => return,
    };
    if !part.contains_key("anyOf") {
        part.insert("anyOf".into(), branches);
    } else if let Value::Array(parts) = part.entry("allOf").or_insert(json!([])) {
        parts.push(json!({ "anyOf": branches }));
    }
}

/// Calls `change` on each subschema, outermost first.
fn visit(schema: &mut Value, change: &mut impl FnMut(&mut Schema)) {
    let Value::Object(part) = schema else { return };
    change(part);
    for (keyword, value) in part {
        let inner: Vec<_> = match (holds(keyword), value) {
            (Holds::Named, Value::Object(named)) => named.values_mut().collect(),
            (Holds::Schemas, Value::Array(list)) => list.iter_mut().collect(),
            (Holds::Schemas, one) => vec![one],
            _ => continue,
        };
        for one in inner {
            visit(one, change);
        }
    }
}

/// Rewrites the keywords of one subschema that are wrong and have one reading.
fn rewrite(part: &mut Schema, takes_item_lists: bool) {
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(&Value::Bool(is_exclusive)) = part.get(exclusive) {
            part.shift_remove(exclusive);
            if is_exclusive && let Some(limit) = part.shift_remove(bound) {
                part.insert(exclusive.into(), limit);
            }
        }
    }
    if !takes_item_lists && part.get("items").is_some_and(Value::is_array) {
        for (old, new) in [("items", "prefixItems"), ("additionalItems", "items")] {
            if let Some(value) = part.shift_remove(old) {
                part.insert(new.into(), value);
            }
        }
    }
    // Draft 3 marks a property as required in the property's own schema.
    let properties = part.get("properties").and_then(Value::as_object).into_iter().flatten();
    let marked: Vec<_> =
        properties.filter(|(_, one)| one["required"] == true).map(|(name, _)| json!(name)).collect();
    if !marked.is_empty() {
        let listed = part.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
        part.insert("required".into(), [listed, marked].concat().into());
    }
    // A null is how some programs write a keyword that they have no value for.
    part.retain(|keyword, value| !value.is_null() || matches!(keyword.as_str(), "const" | "default"));
    for (keyword, value) in part {
        match (keyword.as_str(), &mut *value) {
            // PHP and Lua write an empty mapping as an empty list.
            (_, Value::Array(list)) if list.is_empty() && holds(keyword) == Holds::Named => {
                *value = json!({})
            }
            ("required", Value::Object(none)) if none.is_empty() => *value = json!([]),
            ("required" | "type", Value::Array(names)) => {
                let mut seen = foldhash::HashSet::default();
                names.retain(|name| seen.insert(name.clone()));
            }
            ("properties", Value::Object(named)) => {
                for unreadable in named.values_mut().filter(|one| !is_schema(one)) {
                    *unreadable = json!({});
                }
            }
            ("pattern", Value::String(pattern)) => {
                let escaped = with_plain_hyphens(pattern);
                if escaped != *pattern && !is_pattern(pattern) && is_pattern(&escaped) {
                    *pattern = escaped;
                }
            }
            _ => {}
        }
    }
}

/// Makes each property with a default optional. Zod lists one as required when it describes a value after parsing,
/// though its server fills the default in. Unions and conditions are left alone, since they could then refuse more.
fn leave_defaults_to_server(schema: &mut Value) {
    let Value::Object(part) = schema else { return };
    if let Some(Value::Array(mut required)) = part.get("required").cloned() {
        let has_default =
            |name: &str| part.get("properties").is_some_and(|named| !named[name]["default"].is_null());
        required.retain(|name| !name.as_str().is_some_and(has_default));
        part.insert("required".into(), required.into());
    }
    if let Some(Value::Object(named)) = part.get_mut("properties") {
        named.values_mut().for_each(leave_defaults_to_server);
    }
    if let Some(items) = part.get_mut("items") {
        leave_defaults_to_server(items);
    }
}

/// Has each branch of a union with a `discriminator` require its tag. Pydantic lists a tag with a default as
/// optional, though it needs the tag to choose the branch.
fn require_tags(schema: &mut Value) {
    for (pointer, tag) in tagged_branches(schema) {
        if let Some(Value::Object(branch)) = schema.pointer_mut(&pointer)
            && let Value::Array(required) = branch.entry("required").or_insert(json!([]))
            && !required.contains(&tag)
        {
            required.push(tag);
        }
    }
}

/// The pointer of each subschema that lists the tag of a union which it is a branch of, with that tag.
fn tagged_branches(schema: &Value) -> Vec<(String, Value)> {
    let parts = subschemas(schema);
    let pointers: foldhash::HashMap<_, _> =
        parts.iter().map(|(at, part)| (ptr::from_ref(*part), &at.pointer)).collect();
    let graph = LazyCell::new(|| Graph::new(schema));
    let mut found = Vec::new();
    for (_, union) in &parts {
        let Some(tag) = union["discriminator"]["propertyName"].as_str() else { continue };
        let branches = graph.alternatives(graph.id_of(union).as_slice()).into_iter().map(|id| &graph[id]);
        let tagged = branches.filter(|branch| branch.properties.contains_key(tag));
        let located = tagged.filter_map(|branch| pointers.get(&ptr::from_ref(branch.source)));
        found.extend(located.map(|&pointer| (pointer.clone(), tag.into())));
    }
    found
}

/// Escapes each hyphen beside a class such as `\w`, where JavaScript reads it as itself and not as a range.
fn with_plain_hyphens(pattern: &str) -> String {
    let mut pattern = pattern.to_owned();
    for class in [r"\w", r"\d", r"\s", r"\W", r"\D", r"\S"] {
        pattern = pattern.replace(&format!("{class}-"), &format!(r"{class}\-"));
        pattern = pattern.replace(&format!(r"\-{class}"), &format!("-{class}"));
        pattern = pattern.replace(&format!("-{class}"), &format!(r"\-{class}"));
    }
    pattern
}

fn is_pattern(pattern: &str) -> bool {
    compile(&json!({ "pattern": pattern })).is_ok()
}

fn is_schema(value: &Value) -> bool {
    value.is_object() || value.is_boolean()
}

/// Whether `value` has the form that JSON Schema asks of `keyword`.
fn is_well_formed(keyword: &str, value: &Value) -> bool {
    let is_names = |value: &Value| value.as_array().is_some_and(|names| names.iter().all(Value::is_string));
    let is_list = || value.as_array().is_some_and(|list| !list.is_empty() && list.iter().all(is_schema));
    let all = |test: &dyn Fn(&str, &Value) -> bool| {
        value.as_object().is_some_and(|named| named.iter().all(|(name, one)| test(name, one)))
    };
    match keyword {
        "type" => Types::parse(value).is_ok_and(|types| types != Types::NONE),
        "required" => is_names(value),
        "enum" | "examples" => value.is_array(),
        "pattern" => value.as_str().is_some_and(is_pattern),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "multipleOf" => value.as_f64().is_some_and(|step| step > 0.0),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minContains" | "maxContains"
        | "minProperties" | "maxProperties" => {
            value.as_f64().is_some_and(|count| count >= 0.0 && count.fract() == 0.0)
        }
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => value.is_boolean(),
        "description" | "title" | "format" | "contentEncoding" | "contentMediaType" | "$id" | "$anchor"
        | "$comment" => value.is_string(),
        "anyOf" | "oneOf" | "allOf" | "prefixItems" => is_list(),
        "items" => is_schema(value) || is_list(),
        "dependentRequired" => all(&|_, one| is_names(one)),
        "dependencies" => all(&|_, one| is_names(one) || is_schema(one)),
        "patternProperties" => all(&|name, one| is_pattern(name) && is_schema(one)),
        _ => match holds(keyword) {
            Holds::Named => all(&|_, one| is_schema(one)),
            Holds::Schemas => is_schema(value),
            Holds::Data => true,
        },
    }
}
