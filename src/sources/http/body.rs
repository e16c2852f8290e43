//! A request's JSON body. It is built as a value, so no text of a model's can change its shape.

use serde_json::{Map, Value};

use crate::sources::binder::{ALL, Binder};
use crate::sources::pointer;
use crate::sources::template::{Part, Template, join};
use crate::tool::{Result, Vars};

pub(super) enum Body {
    Fixed(Value),
    /// `{{ . }}`.
    Arguments,
    Text(Template),
    Array(Vec<Body>),
    Object(Vec<(String, Body)>),
}

impl Body {
    pub(super) fn new(value: &Value, at: &str, binder: &mut Binder<'_>) -> Self {
        match value {
            Value::String(text) if names_all(text) => {
                binder.used.push(ALL.into());
                Self::Arguments
            }
            Value::String(text) => Self::Text(binder.template(text, at)),
            Value::Array(items) => {
                let item = |(index, item)| Self::new(item, &format!("{at}/{index}"), binder);
                Self::Array(items.iter().enumerate().map(item).collect())
            }
            Value::Object(fields) => {
                let field = |(key, field): (&String, _)| {
                    let at = pointer(at, key);
                    binder.plain_key(key, &at, "a field");
                    (key.clone(), Self::new(field, &at, binder))
                };
                Self::Object(fields.iter().map(field).collect())
            }
            fixed => Self::Fixed(fixed.clone()),
        }
    }

    /// Its value in one call; none if that needs a parameter which is absent.
    pub(super) fn fill(&self, arguments: &Value, vars: &Vars) -> Result<Option<Value>> {
        Ok(match self {
            Self::Fixed(value) => Some(value.clone()),
            Self::Arguments => Some(arguments.clone()),
            Self::Text(template) => match &template.parts[..] {
                [Part::Parameter(slot)] => slot.value(arguments).cloned(),
                _ => template.fill(arguments, vars)?.map(|filled| join(&filled).into()),
            },
            Self::Array(items) => {
                let items = items.iter().filter_map(|item| item.fill(arguments, vars).transpose());
                Some(items.collect::<Result<_>>()?)
            }
            Self::Object(fields) => {
                let mut object = Map::new();
                for (key, field) in fields {
                    object.extend(field.fill(arguments, vars)?.map(|value| (key.clone(), value)));
                }
                Some(object.into())
            }
        })
    }
}

fn names_all(text: &str) -> bool {
    text.strip_prefix("{{").and_then(|text| text.strip_suffix("}}")).is_some_and(|name| name.trim() == ALL)
}
