//! Visits every schema inside a schema, as it is written. No reference is followed.

use serde_json::{Map, Value};

use crate::sys::json::pointer::step;

/// The keywords whose value is a mapping of schemas.
const NAMED: [&str; 6] =
    ["properties", "$defs", "definitions", "patternProperties", "dependentSchemas", "dependencies"];

/// The keywords whose value is a schema, or a list of schemas.
const NESTED: [&str; 16] = [
    "anyOf",
    "oneOf",
    "allOf",
    "prefixItems",
    "items",
    "additionalItems",
    "additionalProperties",
    "contains",
    "propertyNames",
    "not",
    "if",
    "then",
    "else",
    "unevaluatedItems",
    "unevaluatedProperties",
    "contentSchema",
];

/// The keywords whose value holds no schema.
const DATA: &str = "type enum const default description title examples format pattern required minimum \
    maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems \
    minContains maxContains minProperties maxProperties dependentRequired deprecated readOnly \
    writeOnly contentEncoding contentMediaType $schema $id $ref $anchor $comment $dynamicRef $dynamicAnchor";

/// Every keyword of JSON Schema.
pub(crate) fn schema_keywords() -> impl Iterator<Item = &'static str> + Clone {
    NAMED.into_iter().chain(NESTED).chain(DATA.split(' '))
}

/// What a keyword's value is.
#[derive(PartialEq, Eq)]
pub(super) enum Holds {
    /// A schema, or a list of schemas.
    Schemas,
    /// Schemas by name.
    Named,
    Data,
}

pub(super) fn holds(keyword: &str) -> Holds {
    match keyword {
        _ if NAMED.contains(&keyword) => Holds::Named,
        _ if NESTED.contains(&keyword) => Holds::Schemas,
        _ => Holds::Data,
    }
}

/// Where a schema is within its root.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Location {
    /// The JSON pointer to the schema.
    pub(crate) pointer: String,
    /// The path to the values that the schema describes, such as `order.lines[].sku`. The root's is empty.
    pub(crate) name: String,
    /// How many objects and arrays lie around those values.
    pub(super) depth: usize,
}

impl Location {
    /// The location of the schema under `keyword`, and then under `key` if the keyword holds several.
    pub(super) fn child(&self, keyword: &str, key: Option<&str>) -> Self {
        let last_step = key.map(|key| format!("/{}", step(key))).unwrap_or_default();
        let key = key.unwrap_or_default();
        let (name, depth) = match keyword {
            "properties" if self.name.is_empty() => (key.to_owned(), self.depth + 1),
            "properties" => (format!("{}.{key}", self.name), self.depth + 1),
            "items" => (format!("{}[]", self.name), self.depth + 1),
            "additionalProperties" => (format!("{}.*", self.name), self.depth + 1),
            "$defs" => (key.to_owned(), 0),
            _ => (self.name.clone(), self.depth),
        };
        Self { pointer: format!("{}/{keyword}{last_step}", self.pointer), name, depth }
    }
}

/// Lists `root` and every schema inside it, outermost first.
pub(crate) fn subschemas(root: &Value) -> Vec<(Location, &Value)> {
    let mut all = vec![(Location::default(), root)];
    let mut next = 0;
    while let Some((at, schema)) = all.get(next).cloned() {
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let child = |key: Option<&str>, inner| (at.child(keyword, key), inner);
            match value {
                Value::Object(named) if holds(keyword) == Holds::Named => {
                    all.extend(named.iter().map(|(name, inner)| child(Some(name), inner)));
                }
                Value::Array(list) if holds(keyword) == Holds::Schemas => {
                    all.extend(list.iter().enumerate().map(|(n, inner)| child(Some(&n.to_string()), inner)));
                }
                Value::Object(_) if holds(keyword) == Holds::Schemas => all.push(child(None, value)),
                _ => {}
            }
        }
        next += 1;
    }
    all
}

/// A copy of `value` with `change` made to each object that `is_chosen`, innermost first; `None` if none is.
/// It looks under every key, since a reference may lead anywhere.
pub(super) fn rewritten(
    value: &Value,
    is_chosen: &impl Fn(&Value) -> bool,
    change: &impl Fn(&mut Map<String, Value>),
) -> Option<Value> {
    let mut copy = None;
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        if let Some(item) = rewritten(item, is_chosen, change) {
            copy.get_or_insert_with(|| value.clone())[index] = item;
        }
    }
    for (key, inner) in value.as_object().into_iter().flatten() {
        if let Some(inner) = rewritten(inner, is_chosen, change) {
            copy.get_or_insert_with(|| value.clone())[key] = inner;
        }
    }
    if is_chosen(value)
        && let Value::Object(part) = copy.get_or_insert_with(|| value.clone())
    {
        change(part);
    }
    copy
}

/// The entries of a schema's own `properties`.
pub(super) fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// Removes from `schema` every trace of the order in which its keys were written.
pub(crate) fn sorted_schema(mut schema: Value) -> Value {
    let pointers: Vec<_> = subschemas(&schema).into_iter().map(|(at, _)| at.pointer).collect();
    for pointer in pointers {
        if let Some(Value::Array(names)) = schema.pointer_mut(&format!("{pointer}/required")) {
            names.sort_by(|one, other| one.as_str().cmp(&other.as_str()));
        }
    }
    schema.sort_all_objects();
    schema
}
