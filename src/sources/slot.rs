//! The parameter that a `{{ name }}` stands for, and what its schema says of it.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

use super::properties;
use crate::engine::config::declared::Kind;
use crate::engine::schema::Resolver;

/// The most schemas that are read as alternatives for one value. References can form a cycle.
const MAX_ALTERNATIVES: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Slot {
    /// As written: `a.b`.
    pub(super) name: String,
    /// Each key on the way to the value, with its default.
    steps: Vec<(String, Option<Value>)>,
    /// Its type, if the schema states just one.
    pub(super) kind: Option<Kind>,
    /// Whether the schema lets a call leave it without a value.
    pub(super) is_optional: bool,
    /// Whether the author has listed its values, or let them start with `-`.
    pub(super) allows_dash: bool,
}

/// A key that the schema does not have.
pub(super) struct Unknown<'a> {
    pub(super) key: &'a str,
    pub(super) known: Vec<&'a str>,
}

impl Slot {
    /// Looks `name` up in the schema of the arguments.
    pub(super) fn find<'a>(name: &'a str, root: &'a Value) -> Result<Self, Unknown<'a>> {
        let mut slot = Self { name: name.into(), ..Self::default() };
        let mut schemas = alternatives(root, vec![root]);
        for key in name.split('.') {
            let listed = listing(&schemas, key);
            if listed.is_empty() && !takes_any_key(&schemas, slot.steps.is_empty()) {
                let known = schemas.iter().flat_map(|one| properties(one)).map(|(name, _)| &**name).collect();
                return Err(Unknown { key, known });
            }
            let mut required = schemas.iter().filter_map(|one| one.get("required")?.as_array()).flatten();
            let is_required = required.any(|name| name == key);
            schemas = alternatives(root, listed);
            let default = default_of(&schemas);
            slot.is_optional = default.is_none() && (slot.is_optional || !is_required);
            slot.steps.push((key.into(), default.cloned()));
        }
        if let [schema] = schemas[..] {
            slot.kind = schema.get("type").and_then(|kind| Kind::deserialize(kind).ok());
        }
        // Only a schema's own `enum` is sure to hold: that of one alternative is not.
        let is_listed = |one: &Value| one.get("enum").or(one.get("const")).is_some();
        slot.allows_dash = matches!(schemas[..], [one] if is_listed(one.get("items").unwrap_or(one)));
        Ok(slot)
    }

    /// A slot of which nothing is known, for a tool that is not going to run.
    pub(super) fn unchecked(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// What the call gave, or else the default. A `null` that the schema took is a value.
    pub(super) fn value<'a>(&'a self, arguments: &'a Value) -> Option<&'a Value> {
        let mut value = Some(arguments);
        for (key, default) in &self.steps {
            value = value.and_then(|value| value.get(key)).or(default.as_ref());
        }
        value
    }

    /// Whether `value` is the author's own default.
    pub(super) fn is_default(&self, value: &Value) -> bool {
        let default = self.steps.last().and_then(|(_, default)| default.as_ref());
        default.is_some_and(|default| {
            default == value || default.as_array().is_some_and(|all| all.contains(value))
        })
    }

    /// Whether a model could write any text in it.
    pub(super) fn may_be_text(&self) -> bool {
        !matches!(self.kind, Some(Kind::Integer | Kind::Number | Kind::Boolean))
    }

    /// A string as it is, and anything else as JSON.
    pub(super) fn text<'a>(&self, value: &'a Value) -> Cow<'a, str> {
        match (value, value.as_f64()) {
            (Value::String(text), _) => text.into(),
            // JSON Schema takes `5.0` for an integer, and few programs do.
            (_, Some(whole)) if value.is_f64() && self.kind == Some(Kind::Integer) => {
                format!("{whole:.0}").into()
            }
            _ => value.to_string().into(),
        }
    }
}

/// The names of the parameters that a schema of arguments lists.
pub(super) fn names(root: &Value) -> impl Iterator<Item = &str> {
    alternatives(root, vec![root]).into_iter().flat_map(properties).map(|(name, _)| name.as_str())
}

/// The defaults that `{{ path }}` can fall back on, each with its key and the schemas of that key.
pub(super) fn defaults<'a>(path: &'a str, root: &'a Value) -> Vec<(&'a str, &'a Value, Vec<&'a Value>)> {
    let mut found = Vec::new();
    let mut schemas = alternatives(root, vec![root]);
    for key in path.split('.') {
        let listed = listing(&schemas, key);
        schemas = alternatives(root, listed.clone());
        found.extend(default_of(&schemas).map(|default| (key, default, listed)));
    }
    found
}

/// What each of `schemas` that lists `key` says of it.
fn listing<'a>(schemas: &[&'a Value], key: &str) -> Vec<&'a Value> {
    schemas.iter().filter_map(|one| one.get("properties")?.get(key)).collect()
}

fn default_of<'a>(schemas: &[&'a Value]) -> Option<&'a Value> {
    schemas.iter().find_map(|one| one.get("default")).filter(|value| !value.is_null())
}

/// `schemas`, with those that they refer to or combine.
fn alternatives<'a>(root: &'a Value, mut schemas: Vec<&'a Value>) -> Vec<&'a Value> {
    let (mut next, references) = (0, Resolver::new(root));
    while let Some(&schema) = schemas.get(next).filter(|_| schemas.len() < MAX_ALTERNATIVES) {
        let target = || references.resolve(schema.get("$ref")?.as_str()?);
        let lists = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema.get(key)?.as_array());
        let branches = ["then", "else"].into_iter().filter_map(|key| schema.get(key));
        schemas.extend(target().into_iter().chain(lists.flatten()).chain(branches));
        next += 1;
    }
    schemas
}

/// Whether a value of these schemas may have keys that they do not list.
fn takes_any_key(schemas: &[&Value], is_root: bool) -> bool {
    let says_so = |one: &&Value| {
        one.get("patternProperties").is_some()
            || one.get("additionalProperties").is_some_and(|more| more != false)
    };
    let is_free = |one: &&Value| {
        one.get("properties").is_none()
            && one.get("type").and_then(Value::as_str).is_none_or(|kind| kind == "object")
    };
    // A model would never learn of a parameter that the root leaves unlisted.
    schemas.iter().any(says_so) || !is_root && schemas.iter().all(is_free)
}
