//! The parameter that a `{{ name }}` stands for, with what the schema says of that parameter.

use std::borrow::Cow;

use serde_json::Value;

use crate::engine::ext;
use crate::engine::ext::JsonType;
pub(super) use crate::engine::ext::UnknownField as Unknown;

#[derive(Debug, Default)]
pub(super) struct Slot {
    /// The name as the template has it, such as `a.b`.
    pub(super) name: String,
    /// Each key on the way to the value, with its default.
    steps: Vec<(String, Option<Value>)>,
    /// The parameter's type, if the schema states just one.
    pub(super) kind: Option<JsonType>,
    /// Whether the schema lets a call leave the parameter without a value.
    pub(super) is_optional: bool,
    /// Whether the author has listed the parameter's values, or let them start with `-`.
    pub(super) allows_dash: bool,
}

impl Slot {
    /// Looks `name` up in the schema of the arguments.
    pub(super) fn find<'a>(name: &'a str, root: &'a Value) -> Result<Self, Unknown<'a>> {
        let mut slot = Self::unchecked(name);
        for field in ext::parameter_path(root, name)? {
            slot.is_optional = field.default.is_none() && (slot.is_optional || !field.is_required);
            slot.steps.push((field.key.into(), field.default.cloned()));
            slot.kind = field.json_type;
            slot.allows_dash = field.lists_values;
        }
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

    /// Whether a model could write any text in this slot.
    pub(super) fn may_be_text(&self) -> bool {
        !matches!(self.kind, Some(JsonType::Integer | JsonType::Number | JsonType::Boolean))
    }

    /// Writes a string as it is, and anything else as JSON.
    pub(super) fn text<'a>(&self, value: &'a Value) -> Cow<'a, str> {
        match (value, value.as_f64()) {
            (Value::String(text), _) => text.into(),
            // JSON Schema takes `5.0` for an integer, and few programs do.
            (_, Some(whole)) if value.is_f64() && self.kind == Some(JsonType::Integer) => {
                format!("{whole:.0}").into()
            }
            _ => value.to_string().into(),
        }
    }
}

/// The names of the parameters that a schema of arguments lists.
pub(super) fn names(root: &Value) -> impl Iterator<Item = &str> {
    ext::parameter_names(root).into_iter()
}
