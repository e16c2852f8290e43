//! Visits the parts of a schema that has been lowered, and so has few places to hold one.

use serde_json::Value;

#[derive(Clone)]
pub(super) struct Node<'a> {
    pub(super) schema: &'a Value,
    /// Such as `order.lines[].sku`. Empty for the root.
    pub(super) path: String,
    /// How many objects and arrays lie around it.
    pub(super) depth: usize,
}

/// Every subschema, outermost first.
pub(super) fn walk(schema: &Value) -> Vec<Node<'_>> {
    let mut nodes = vec![Node { schema, path: String::new(), depth: 0 }];
    let mut next = 0;
    while let Some(Node { schema, path, depth }) = nodes.get(next).cloned() {
        let mut add = |schema, path, depth| nodes.push(Node { schema, path, depth });
        for (name, inner) in properties(schema) {
            add(inner, if path.is_empty() { name.clone() } else { format!("{path}.{name}") }, depth + 1);
        }
        for (keyword, step) in [("items", "[]"), ("additionalProperties", ".*")] {
            if let Some(inner @ Value::Object(_)) = schema.get(keyword) {
                add(inner, format!("{path}{step}"), depth + 1);
            }
        }
        for inner in schema["anyOf"].as_array().into_iter().flatten() {
            add(inner, path.clone(), depth);
        }
        for (name, inner) in schema["$defs"].as_object().into_iter().flatten() {
            add(inner, name.clone(), 0);
        }
        next += 1;
    }
    nodes
}

pub(super) fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}
