//! The normal form between a schema as written and a schema as shown.

use std::collections::HashSet;
use std::hash::Hash;

use serde_json::{Map, Value};

/// A JSON type other than null, which each dialect treats in its own way.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) enum Kind {
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
}

impl Kind {
    /// Between them, these hold every value but null.
    pub(super) const ANY: [Self; 5] = [Self::String, Self::Number, Self::Boolean, Self::Array, Self::Object];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Array => "array",
            Self::Object => "object",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ANY.into_iter().chain([Self::Integer]).find(|kind| kind.name() == name)
    }

    pub(super) fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Null => return None,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.as_f64().is_some_and(|n| n.fract() == 0.0) => Self::Integer,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        })
    }

    pub(super) fn includes(self, other: Self) -> bool {
        self == other || (self, other) == (Self::Number, Self::Integer)
    }

    pub(super) fn holds(self, value: &Value) -> bool {
        Self::of(value).is_some_and(|kind| self.includes(kind))
    }

    /// The same types, with none that another includes.
    pub(super) fn set(kinds: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut kinds: Vec<_> = kinds.into_iter().collect();
        dedup(&mut kinds);
        if kinds.contains(&Self::Number) {
            kinds.retain(|kind| *kind != Self::Integer);
        }
        kinds
    }
}

/// What an object does with keys that it does not list.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Others {
    #[default]
    Unstated,
    Refused,
    Allowed(Box<Shape>),
}

/// A set of JSON values, and the words that describe it. The default is every value but null.
///
/// With `any_of` or `reference`, the only other fields that count are `null` and the words.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Shape {
    /// `None` is any type.
    pub(super) kinds: Option<Vec<Kind>>,
    pub(super) null: bool,
    /// The only values allowed, null apart.
    pub(super) choices: Option<Vec<Value>>,
    /// Keywords that hold no schema, such as `minimum`, each with a value of the right type.
    pub(super) limits: Map<String, Value>,
    pub(super) items: Option<Box<Shape>>,
    pub(super) properties: Vec<(String, Shape)>,
    pub(super) required: Vec<String>,
    pub(super) others: Others,
    /// Two or more alternatives, none of them null or a union.
    pub(super) any_of: Vec<Shape>,
    /// The name of a definition.
    pub(super) reference: Option<String>,
    /// This is a property as some alternatives of a union state it, and the others leave it free. It is
    /// the best guide for a model, but no promise about a value.
    pub(super) partial: bool,
    pub(super) description: Option<String>,
    /// Sentences to follow the description.
    pub(super) notes: Vec<String>,
    pub(super) default: Option<Value>,
}

impl Shape {
    pub(super) fn any() -> Self {
        Self { null: true, ..Self::default() }
    }

    pub(super) fn never() -> Self {
        Self { kinds: Some(Vec::new()), ..Self::default() }
    }

    pub(super) fn is_never(&self) -> bool {
        self.is_at_most_null() && !self.null
    }

    pub(super) fn is_at_most_null(&self) -> bool {
        self.kinds.as_ref().is_some_and(Vec::is_empty)
    }

    pub(super) fn may_be(&self, kind: Kind) -> bool {
        self.kinds.as_ref().is_none_or(|kinds| kinds.contains(&kind))
    }

    pub(super) fn describes_object(&self) -> bool {
        !self.properties.is_empty() || !self.required.is_empty() || self.others != Others::Unstated
    }

    /// Whether it says no more than a type and limits.
    pub(super) fn is_shallow(&self) -> bool {
        !self.describes_object()
            && self.items.is_none()
            && self.choices.is_none()
            && self.any_of.is_empty()
            && self.reference.is_none()
    }

    /// Whether it accepts every value, null apart.
    pub(super) fn is_any(&self) -> bool {
        self.is_shallow() && self.kinds.is_none() && self.limits.is_empty()
    }

    pub(super) fn property(&self, name: &str) -> Option<&Self> {
        self.properties.iter().find(|(key, _)| key == name).map(|(_, shape)| shape)
    }

    /// Makes `kinds` and `choices` agree, so that each kind has a choice and each choice a kind.
    pub(super) fn settled(mut self) -> Self {
        if let Some(choices) = &mut self.choices {
            let kinds = self.kinds.get_or_insert_with(|| Kind::set(choices.iter().filter_map(Kind::of)));
            choices.retain(|choice| kinds.iter().any(|kind| kind.holds(choice)));
            kinds.retain(|kind| choices.iter().any(|choice| kind.holds(choice)));
            dedup(choices);
        }
        self
    }

    /// The description and the notes, as one text.
    pub(super) fn words(&self) -> String {
        sentences(self.description.iter().chain(&self.notes))
    }
}

/// Joins texts with spaces, adding a full stop where one would run into the next.
pub(super) fn sentences<'a>(parts: impl IntoIterator<Item = &'a String>) -> String {
    let mut text = String::new();
    for part in parts.into_iter().filter(|part| !part.trim().is_empty()) {
        if !text.is_empty() {
            text.truncate(text.trim_end().len());
            text.push_str(if text.ends_with(['.', '!', '?', ':', '。']) { " " } else { ". " });
        }
        text.push_str(part);
    }
    text
}

/// Keeps the first of equal items, in order.
pub(super) fn dedup<T: Clone + Eq + Hash>(items: &mut Vec<T>) {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(item.clone()));
}
