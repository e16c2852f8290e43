//! Forms of a schema that are equal whenever two schemas differ only in order, or only in words.

use serde_json::{Map, Value};

use crate::engine::schema::{sorted_schema, subschemas};

/// The keywords that only tell a reader something.
const WORDS: [&str; 4] = ["$comment", "description", "examples", "title"];

/// Returns `schema` with its keys, its types and its listed values sorted.
pub(crate) fn ordered_schema(schema: &Value) -> Value {
    each_changed(sorted_schema(schema.clone()), |keywords| {
        for keyword in ["enum", "type"] {
            if let Some(Value::Array(items)) = keywords.get_mut(keyword) {
                items.sort_by_cached_key(Value::to_string);
            }
        }
    })
}

/// Returns the [`ordered_schema`] without its descriptions.
pub(crate) fn bare_schema(schema: &Value) -> Value {
    each_changed(ordered_schema(schema), |keywords| keywords.retain(|key, _| !WORDS.contains(&key.as_str())))
}

fn each_changed(mut schema: Value, change: impl Fn(&mut Map<String, Value>)) -> Value {
    let pointers: Vec<_> = subschemas(&schema).into_iter().map(|(at, _)| at.pointer).collect();
    for pointer in pointers {
        if let Some(Value::Object(keywords)) = schema.pointer_mut(&pointer) {
            change(keywords);
        }
    }
    schema
}
