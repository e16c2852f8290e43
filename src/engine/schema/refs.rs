//! Finds what a `$ref` points to, inside its own document only.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use jsonschema::uri;
use percent_encoding::percent_decode_str;
use serde_json::Value;

/// The address of a document that states none.
const NO_ADDRESS: &str = "json-schema:///";

pub(super) struct Resolver<'a> {
    root: &'a Value,
    /// The index is built when the first reference needs it.
    index: OnceCell<Names<'a>>,
}

/// What `$id` and `$anchor` have named. Each `$id` starts a resource, which has anchors of its own.
#[derive(Default)]
struct Names<'a> {
    /// Subschemas by their full address, which for an anchor ends in `#name`.
    named: HashMap<String, &'a Value>,
    /// The address of the resource around each reference.
    bases: HashMap<*const Value, Rc<str>>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(root: &'a Value) -> Self {
        Self { root, index: OnceCell::new() }
    }

    /// Follows the `reference` that is written in the subschema `from`.
    pub(super) fn resolve(&self, from: &Value, reference: &str) -> Option<&'a Value> {
        let (document, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let Names { named, bases } = self.index.get_or_init(|| index(self.root));
        let address = joined(bases.get(&std::ptr::from_ref(from))?, document);
        if fragment.is_empty() || fragment.starts_with('/') {
            pointed(named.get(&address)?, fragment)
        } else {
            named.get(&format!("{address}#{fragment}")).copied()
        }
    }

    /// Follows a reference that does not [need a scope](Self::needs_scope).
    pub(super) fn in_root(&self, reference: &str) -> Option<&'a Value> {
        pointed(self.root, reference.strip_prefix('#')?)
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

/// The schema that the JSON pointer in a `fragment` leads to.
fn pointed<'a>(resource: &'a Value, fragment: &str) -> Option<&'a Value> {
    let target = resource.pointer(&percent_decode_str(fragment).decode_utf8().ok()?)?;
    (target.is_object() || target.is_boolean()).then_some(target)
}

/// A short name for what a reference points to, safe to use in another reference.
pub(super) fn label(reference: &str) -> String {
    let last = reference.rsplit(['/', '#']).next().unwrap_or_default();
    let label: String = last.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(40).collect();
    if label.is_empty() { "arguments".to_owned() } else { label }
}

/// Whether `root` is of draft 7 or earlier, where the keywords beside a `$ref` count for nothing.
pub(super) fn is_old_draft(root: &Value) -> bool {
    root.get("$schema").and_then(Value::as_str).is_some_and(|draft| draft.contains("json-schema.org/draft-0"))
}

/// The address that `relative` stands for in the resource at `base`.
fn joined(base: &str, relative: &str) -> String {
    if relative.is_empty() {
        return base.to_owned();
    }
    let resolved = uri::from_str(base).and_then(|base| uri::resolve_against(&base.borrow(), relative));
    resolved.map_or_else(|_| relative.to_owned(), |address| address.as_str().to_owned())
}

fn index(root: &Value) -> Names<'_> {
    let mut names = Names::default();
    names.named.insert(NO_ADDRESS.to_owned(), root);
    let mut pending = vec![(root, Rc::<str>::from(NO_ADDRESS))];
    while let Some((value, mut base)) = pending.pop() {
        if let Value::Array(items) = value {
            pending.extend(items.iter().map(|item| (item, Rc::clone(&base))));
        }
        let Value::Object(map) = value else { continue };
        let text = |keyword| map.get(keyword).and_then(Value::as_str);
        let id = text("$id").unwrap_or_default();
        // Draft 7 writes an anchor as the fragment of an `$id`.
        let (document, fragment) = id.split_once('#').unwrap_or((id, ""));
        if !document.is_empty() {
            base = joined(&base, document).into();
            names.named.entry(base.to_string()).or_insert(value);
        }
        for anchor in [Some(fragment), text("$anchor"), text("$dynamicAnchor")].into_iter().flatten() {
            if !anchor.is_empty() {
                names.named.entry(format!("{base}#{anchor}")).or_insert(value);
            }
        }
        if text("$ref").or(text("$dynamicRef")).is_some() {
            names.bases.insert(value, Rc::clone(&base));
        }
        pending.extend(map.values().map(|inner| (inner, Rc::clone(&base))));
    }
    names
}
