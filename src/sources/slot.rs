//! The parameter that a `{{ name }}` stands for, with what the schema says of that parameter.

use std::borrow::Cow;

use serde_json::Value;

use super::writing::Writing;
use crate::engine::ext;
use crate::engine::ext::JsonType;
pub(super) use crate::engine::ext::UnknownField as Unknown;
use crate::sys::json::verbatim;

#[derive(Debug, Default)]
pub(super) struct Slot {
    /// The name as the template has it, such as `a.b`.
    pub(super) name: String,
    /// Each key on the way to the value, with its default.
    steps: Vec<(String, Option<Value>)>,
    /// The parameter's type, if the schema states just one.
    pub(super) kind: Option<JsonType>,
    /// Whether the schema lets a call leave the parameter without a value, or send null for it.
    pub(super) is_optional: bool,
    /// Whether the author has written `nullable: true` for it under `parameters`.
    pub(super) is_nullable: bool,
    /// Whether the author has listed the parameter's values, or let them start with `-`.
    pub(super) allows_dash: bool,
    /// Whether a model can write any text in the value, or in its items.
    pub(super) is_free_text: bool,
    pub(super) writing: Writing,
    /// The name that a server knows the parameter by, if that is another.
    #[cfg_attr(not(feature = "http"), allow(dead_code, reason = "such a build sends no request"))]
    sent_as: Option<String>,
}

impl Slot {
    /// Looks `name` up in the schema of the arguments.
    pub(super) fn find<'a>(name: &'a str, root: &'a Value) -> Result<Self, Unknown<'a>> {
        let mut slot = Self::unchecked(name);
        let mut may_be_null = false;
        for field in ext::parameter_path(root, name)? {
            may_be_null |= field.schemas.iter().copied().any(takes_null);
            slot.is_optional = field.default.is_none() && (slot.is_optional || !field.is_required);
            slot.steps.push((field.key.into(), field.default.cloned()));
            slot.kind = field.json_type;
            slot.allows_dash = field.lists_values;
            let has_plain_items = matches!(field.schemas[..], [schema] if is_never_text(&schema["items"]));
            slot.is_free_text = slot.may_be_text() && !field.lists_values && !has_plain_items;
        }
        slot.is_optional |= may_be_null;
        Ok(slot)
    }

    /// A slot of which nothing is known, for a tool that is not going to run.
    pub(super) fn unchecked(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// A slot for the parameter `name`, of a tool whose schema has been made to suit it.
    pub(super) fn of(name: &str, sent_as: &str, default: Option<Value>, writing: Writing) -> Self {
        Self {
            steps: vec![(name.into(), default)],
            writing,
            sent_as: Some(sent_as.into()),
            ..Self::unchecked(name)
        }
    }

    #[cfg(feature = "http")]
    pub(super) fn sent_name(&self) -> &str {
        self.sent_as.as_deref().unwrap_or(&self.name)
    }

    /// What the call gave, or else the default. A `null` that the schema took is a value.
    pub(super) fn value<'a>(&'a self, arguments: &'a Value) -> Option<&'a Value> {
        let mut value = Some(arguments);
        for (key, default) in &self.steps {
            if value.is_some_and(Value::is_null) {
                return None;
            }
            value = value.and_then(|value| value.get(key)).or(default.as_ref());
        }
        value
    }

    /// Whether the parameter `name` is this one, or lies inside it.
    pub(super) fn covers(&self, name: &str) -> bool {
        name.strip_prefix(&self.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// Whether `value` is the author's own default.
    pub(super) fn is_default(&self, value: &Value) -> bool {
        let default = self.steps.last().and_then(|(_, default)| default.as_ref());
        default.is_some_and(|default| {
            default == value || default.as_array().is_some_and(|all| all.contains(value))
        })
    }

    /// Whether every call has to send an array here.
    pub(super) fn is_required_array(&self) -> bool {
        let has_default = self.steps.last().is_some_and(|(_, default)| default.is_some());
        self.kind == Some(JsonType::Array) && !self.is_optional && !has_default
    }

    /// Whether the slot's type lets it hold text.
    pub(super) fn may_be_text(&self) -> bool {
        !matches!(self.kind, Some(JsonType::Integer | JsonType::Number | JsonType::Boolean))
    }

    /// Writes a string as it is, and anything else as JSON.
    pub(super) fn text<'a>(&self, value: &'a Value) -> Cow<'a, str> {
        match (value, value.as_f64()) {
            (Value::String(text), _) => text.into(),
            // JSON Schema takes `5.0` for an integer, and few programs do.
            (_, Some(whole)) if value.is_f64() && self.kind == Some(JsonType::Integer) => {
                whole.to_string().into()
            }
            _ => verbatim::to_string(value).into(),
        }
    }
}

/// The names of the parameters that a schema of arguments lists.
pub(super) fn names(root: &Value) -> impl Iterator<Item = &str> {
    ext::parameter_names(root).into_iter()
}

/// Whether a call can send something that none of the `used` names takes in.
pub(super) fn leaves_unnamed(root: &Value, used: &[String]) -> bool {
    let lists_nothing = used.is_empty() && root.get("properties").is_none();
    if lists_nothing && root["additionalProperties"] != false {
        return true;
    }
    has_unnamed_field(root, "", used)
}

/// Answers [`leaves_unnamed`] for the object whose fields' names start with `prefix`.
fn has_unnamed_field(root: &Value, prefix: &str, used: &[String]) -> bool {
    // No schema lists this key, so only an object that takes any key has it.
    let unlisted = format!("{prefix}\0");
    let Err(Unknown { known, .. }) = ext::parameter_path(root, &unlisted) else { return true };
    known.into_iter().any(|key| {
        let name = format!("{prefix}{key}");
        let inside = format!("{name}.");
        let is_entered = used.iter().any(|path| path.starts_with(&inside));
        !used.contains(&name) && (!is_entered || has_unnamed_field(root, &inside, used))
    })
}

fn takes_null(schema: &Value) -> bool {
    let mut branches = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    schema["nullable"] == true
        || schema["type"] == "null"
        || schema["type"].as_array().is_some_and(|types| types.iter().any(|name| name == "null"))
        || branches.any(takes_null)
}

fn is_never_text(schema: &Value) -> bool {
    matches!(schema["type"].as_str(), Some("integer" | "number" | "boolean"))
}
