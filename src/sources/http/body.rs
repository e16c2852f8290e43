//! A request's body. It is built as a value, so no text of a model's can change its shape.

use serde_json::{Map, Value};

use super::entry::Http;
use crate::engine::ext::JsonType;
use crate::engine::ext::Vars;
use crate::sources::binder::Binder;
use crate::sources::pointer;
use crate::sources::slot::Slot;
use crate::sources::splices::Language;
use crate::sources::template::{Part, Template, join};
use crate::sys::text::show::excerpt;
use crate::{Code, Error, Result};

pub(in crate::sources) enum Body {
    Fixed(Value),
    /// `{{ . }}`.
    Arguments,
    Text(Template),
    Array(Vec<Body>),
    Object(Vec<(String, Body)>),
    Spread(Spread),
    /// A string that is sent as it is, or a file.
    Raw(Slot),
}

/// An object whose fields are parameters of an operation.
pub(in crate::sources) struct Spread {
    /// Each field, by the name that it is sent under.
    pub(in crate::sources) fields: Vec<(String, Template)>,
    /// If the object takes other fields too, the names of all the parameters, which are not those.
    pub(in crate::sources) parameters: Option<Vec<String>>,
    /// Whether it is sent even if a call has none of its fields.
    pub(in crate::sources) is_required: bool,
}

impl Spread {
    fn fill(&self, arguments: &Value) -> Result<Option<Value>> {
        let slots = || self.fields.iter().filter_map(|(name, field)| Some((name, field.sole_slot()?)));
        let is_other = |key: &String| self.parameters.as_ref().is_some_and(|listed| !listed.contains(key));
        let others: Vec<_> =
            arguments.as_object().into_iter().flatten().filter(|(key, _)| is_other(key)).collect();
        if !self.is_required
            && others.is_empty()
            && slots().all(|(_, slot)| arguments.get(&slot.name).is_none())
        {
            return Ok(None);
        }
        let mut object: Map<_, _> =
            slots().filter_map(|(name, slot)| Some((name.clone(), slot.value(arguments)?.clone()))).collect();
        for (key, value) in others {
            // What narrows or pins a field would otherwise not hold for its other name.
            if let Some((_, slot)) = slots().find(|(name, _)| name.eq_ignore_ascii_case(key)) {
                return Err(Error::invalid_arguments(format!("send `{}` as `{}`", excerpt(key), slot.name)));
            }
            object.insert(key.clone(), value.clone());
        }
        Ok(Some(object.into()))
    }
}

/// How a body is written, which its `Content-Type` decides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::sources) enum Syntax {
    Json,
    Form,
    Multipart,
    /// A string as it is.
    Text,
    /// A syntax that JSON would be mistaken for, and in which a model's text could change the shape.
    Unsupported,
}

impl Syntax {
    pub(in crate::sources) fn of(content_type: &str) -> Self {
        match &*content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase() {
            "application/x-www-form-urlencoded" => Self::Form,
            "text/plain" => Self::Text,
            other if other.starts_with("multipart/") => Self::Multipart,
            other if other.ends_with("xml") => Self::Unsupported,
            _ => Self::Json,
        }
    }

    /// The syntax that the headers of `http` state.
    pub(super) fn stated_in(http: &Http) -> Self {
        let stated = http.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        stated.map_or(Self::Json, |(_, value)| Self::of(value))
    }
}

impl Body {
    /// The body of `http`, if it has one. A `Content-Type` that it cannot be sent as is flagged.
    pub(super) fn of(http: &Http, binder: &mut Binder<'_>) -> Option<Self> {
        let body = match Self::new(http.body.as_ref()?, "/http/body", binder) {
            Self::Text(mut whole) if whole.sole_slot().is_some_and(|slot| slot.writing.is_file) => {
                let Some(Part::Parameter(slot)) = whole.parts.pop() else { return None };
                return Some(Self::Raw(slot));
            }
            body => body,
        };
        for (name, value) in http.headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("content-type"))
        {
            match Syntax::of(value) {
                Syntax::Form | Syntax::Multipart if !body.may_be_object() => {
                    let help = "write its fields as a mapping, and they are encoded for you";
                    binder.flag(Code::InvalidValue, "/http/body", "a form's body is not a mapping", help);
                }
                Syntax::Unsupported => {
                    let message = format!("a body cannot be sent as `{value}`");
                    let help = "use JSON, `application/x-www-form-urlencoded`, `multipart/form-data` or `text/plain`";
                    binder.flag(Code::InvalidValue, pointer("/http/headers", name), message, help);
                }
                _ => {}
            }
        }
        Some(body)
    }

    /// Lists the texts in the body, which is at the pointer `at`, each with its own pointer.
    pub(super) fn texts(&self, at: &str) -> Vec<(String, &Template)> {
        match self {
            Self::Fixed(_) | Self::Arguments | Self::Raw(_) => Vec::new(),
            Self::Spread(spread) => {
                spread.fields.iter().map(|(name, field)| (pointer(at, name), field)).collect()
            }
            Self::Text(template) => vec![(at.to_owned(), template)],
            Self::Array(items) => items
                .iter()
                .enumerate()
                .flat_map(|(index, item)| item.texts(&format!("{at}/{index}")))
                .collect(),
            Self::Object(fields) => {
                fields.iter().flat_map(|(key, field)| field.texts(&pointer(at, key))).collect()
            }
        }
    }

    /// Whether the parameter `name` is a value of the body, or lies inside one. As JSON, that keeps its null.
    pub(super) fn holds_whole(&self, name: &str) -> bool {
        match self {
            Self::Fixed(_) | Self::Raw(_) => false,
            Self::Arguments => true,
            Self::Text(template) => template.sole_slot().is_some_and(|slot| slot.covers(name)),
            Self::Spread(spread) => {
                spread.fields.iter().flat_map(|(_, field)| field.slots()).any(|slot| slot.name == name)
            }
            Self::Array(items) => items.iter().any(|item| item.holds_whole(name)),
            Self::Object(fields) => fields.iter().any(|(_, field)| field.holds_whole(name)),
        }
    }

    /// The null fields of the object that is the whole body in one call, if a model has written that object.
    pub(super) fn null_fields<'a>(&'a self, arguments: &'a Value) -> impl Iterator<Item = &'a str> {
        let whole = match self {
            Self::Arguments => Some(arguments),
            Self::Text(template) => template.slots().next().and_then(|slot| slot.value(arguments)),
            _ => None,
        };
        let fields = whole.and_then(Value::as_object).into_iter().flatten();
        fields.filter(|(_, field)| field.is_null()).map(|(name, _)| name.as_str())
    }

    /// Returns the parameter, if the value is that and nothing else.
    pub(super) fn sole_slot(&self) -> Option<&Slot> {
        if let Self::Text(template) = self { template.sole_slot() } else { None }
    }

    fn may_be_object(&self) -> bool {
        match self {
            Self::Arguments | Self::Object(_) | Self::Spread(_) => true,
            Self::Text(template) => {
                matches!(&template.parts[..], [Part::Parameter(slot)] if matches!(slot.kind, None | Some(JsonType::Object)))
            }
            Self::Fixed(_) | Self::Array(_) | Self::Raw(_) => false,
        }
    }

    fn new(value: &Value, at: &str, binder: &mut Binder<'_>) -> Self {
        match value {
            Value::String(text) if binder.names_all(text) => Self::Arguments,
            Value::String(text) => {
                let template = binder.template(text, at);
                if let Some(language) = Language::of(&template) {
                    language.refuse(&template, "", at, binder);
                }
                Self::Text(template)
            }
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

    /// Returns the body's value in one call, or nothing if that needs a parameter which is absent.
    pub(super) fn fill(&self, arguments: &Value, vars: &Vars) -> Result<Option<Value>> {
        Ok(match self {
            Self::Fixed(value) => Some(value.clone()),
            Self::Arguments => Some(arguments.clone()),
            Self::Spread(spread) => spread.fill(arguments)?,
            Self::Raw(slot) => slot.value(arguments).filter(|value| !value.is_null()).cloned(),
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
