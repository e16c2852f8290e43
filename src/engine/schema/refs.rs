//! Finds what a `$ref` points to, inside its own document only.

use std::cell::OnceCell;
use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;

pub(super) struct Resolver<'a> {
    root: &'a Value,
    /// Subschemas by `$id` and by `#anchor`. Few schemas have any, so the map is built on demand.
    named: OnceCell<HashMap<String, &'a Value>>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(root: &'a Value) -> Self {
        Self { root, named: OnceCell::new() }
    }

    pub(super) fn resolve(&self, reference: &str) -> Option<&'a Value> {
        let (document, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let named = |name: &str| self.named.get_or_init(|| index(self.root)).get(name).copied();
        let base = if document.is_empty() { self.root } else { named(document)? };
        let target = if fragment.is_empty() || fragment.starts_with('/') {
            base.pointer(&percent_decode_str(fragment).decode_utf8().ok()?)?
        } else {
            named(&format!("#{fragment}"))?
        };
        (target.is_object() || target.is_boolean()).then_some(target)
    }

    /// Whether references in or under `schema` depend on a scope, which only the validator tracks. A name may
    /// stand in several places, and a nested `$id` changes what the references below it mean.
    pub(super) fn needs_scope(&self, schema: &Value) -> bool {
        schema.as_object().into_iter().flatten().any(|(keyword, value)| match keyword.as_str() {
            "$ref" => value.as_str().is_none_or(|text| text != "#" && !text.starts_with("#/")),
            "$id" => !std::ptr::eq(schema, self.root),
            other => matches!(other, "$dynamicRef" | "$recursiveRef"),
        })
    }
}

/// A short name for what a reference points to, safe to use in another reference.
pub(super) fn label(reference: &str) -> String {
    let last = reference.rsplit(['/', '#']).next().unwrap_or_default();
    let label: String = last.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(40).collect();
    if label.is_empty() { "arguments".to_owned() } else { label }
}

fn index(root: &Value) -> HashMap<String, &Value> {
    let mut named = HashMap::new();
    let mut pending = vec![root];
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(map) => {
                for (keyword, prefix) in [("$id", ""), ("$anchor", "#"), ("$dynamicAnchor", "#")] {
                    if let Some(Value::String(name)) = map.get(keyword) {
                        named.entry(format!("{prefix}{}", name.trim_end_matches('#'))).or_insert(value);
                    }
                }
                pending.extend(map.values());
            }
            _ => {}
        }
    }
    named
}
