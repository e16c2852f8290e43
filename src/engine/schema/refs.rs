//! Finds what a `$ref` points to, inside its own document only.

use std::cell::OnceCell;
use std::collections::HashMap;

use serde_json::Value;

pub(crate) struct Resolver<'a> {
    root: &'a Value,
    /// Subschemas by `$id` and by `#anchor`. Few schemas have any, so it is built on demand.
    named: OnceCell<HashMap<String, &'a Value>>,
}

impl<'a> Resolver<'a> {
    pub(crate) fn new(root: &'a Value) -> Self {
        Self { root, named: OnceCell::new() }
    }

    pub(crate) fn resolve(&self, reference: &str) -> Option<&'a Value> {
        let (document, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let named = |name: &str| self.named.get_or_init(|| index(self.root)).get(name).copied();
        let base = if document.is_empty() { self.root } else { named(document)? };
        let target = if fragment.is_empty() || fragment.starts_with('/') {
            base.pointer(&percent_decode(fragment)?)?
        } else {
            named(&format!("#{fragment}"))?
        };
        (target.is_object() || target.is_boolean()).then_some(target)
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

fn percent_decode(text: &str) -> Option<String> {
    let mut parts = text.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (hex, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}
