//! Schemas whose types are kept apart from them, since many tools share those.

use std::sync::Arc;

use serde_json::Value;

use super::walk::{Holds, holds};

const PREFIX: &str = "#/$defs/";

/// Types by their names, which hold nothing that a JSON pointer or a URL would have to escape.
pub(crate) type SharedTypes = Vec<(Arc<str>, Arc<Value>)>;

/// Returns the `$ref` that stands for the shared type `name`.
pub(crate) fn type_reference(name: &str) -> String {
    format!("{PREFIX}{name}")
}

/// Returns the name of the shared type that `schema` itself refers to, if it refers to one.
pub(crate) fn referred_type(schema: &Value) -> Option<&str> {
    schema.get("$ref")?.as_str()?.strip_prefix(PREFIX)
}

/// Calls `visit` with the name of each shared type that `schema`, or a schema inside it, refers to.
pub(crate) fn each_referred_type<'a>(schema: &'a Value, visit: &mut impl FnMut(&'a str)) {
    referred_type(schema).map(&mut *visit);
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match (holds(keyword), value) {
            (Holds::Named, Value::Object(named)) => {
                named.values().for_each(|one| each_referred_type(one, visit))
            }
            (Holds::Schemas, Value::Array(list)) => {
                list.iter().for_each(|one| each_referred_type(one, visit))
            }
            (Holds::Schemas, one) => each_referred_type(one, visit),
            _ => {}
        }
    }
}

/// Returns `root` with `types` under its `$defs`.
pub(crate) fn with_types<'a>(root: &Value, types: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Value {
    let mut whole = root.clone();
    let definitions: serde_json::Map<_, _> =
        types.into_iter().map(|(name, schema)| (name.to_owned(), schema.clone())).collect();
    if let Some(keywords) = whole.as_object_mut().filter(|_| !definitions.is_empty()) {
        keywords.insert("$defs".into(), definitions.into());
    }
    whole
}

/// Does what [`with_types`] does, and copies nothing if there are no `types`.
pub(in crate::engine) fn with_shared_types(root: &Arc<Value>, types: &SharedTypes) -> Arc<Value> {
    if types.is_empty() { Arc::clone(root) } else { Arc::new(with_types(root, by_name(types))) }
}

pub(in crate::engine) fn by_name(types: &SharedTypes) -> impl Iterator<Item = (&str, &Value)> {
    types.iter().map(|(name, schema)| (&**name, &**schema))
}
