//! The normal form between a schema as written and a schema as shown.

use std::collections::HashSet;
use std::hash::Hash;

use serde_json::{Map, Value};

use crate::engine::schema::{JsonType, Types};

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
/// With `any_of` or `reference`, the only other fields that count are `null`, the description and the notes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Shape {
    /// The types other than null; `None` if the schema states none.
    pub(super) types: Option<Types>,
    pub(super) null: bool,
    /// Whether, as a property, a null may mean something else than leaving the property out.
    pub(super) null_differs: bool,
    /// The only values allowed, null apart.
    pub(super) values: Option<Vec<Value>>,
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
    /// Whether only some alternatives of a union state this property, while the others leave it free. Such a
    /// shape is the best guide for a model, but no promise about a value.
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
        Self { types: Some(Types::NONE), ..Self::default() }
    }

    pub(super) fn is_never(&self) -> bool {
        self.is_at_most_null() && !self.null
    }

    pub(super) fn is_at_most_null(&self) -> bool {
        self.types == Some(Types::NONE)
    }

    /// Whether the shape lists one value, which is its default too.
    pub(super) fn is_only_default(&self) -> bool {
        self.default.is_some() && self.values.as_deref() == Some(self.default.as_slice())
    }

    pub(super) fn may_be_object(&self) -> bool {
        self.types.is_none_or(|types| types.has(Types::OBJECT))
    }

    pub(super) fn describes_object(&self) -> bool {
        !self.properties.is_empty() || !self.required.is_empty() || self.others != Others::Unstated
    }

    /// Whether the shape says no more than a type and limits.
    pub(super) fn is_shallow(&self) -> bool {
        !self.describes_object()
            && self.items.is_none()
            && self.values.is_none()
            && self.any_of.is_empty()
            && self.reference.is_none()
    }

    /// Whether the shape accepts every value, null apart.
    pub(super) fn is_any(&self) -> bool {
        self.is_shallow() && self.types.is_none() && self.limits.is_empty()
    }

    pub(super) fn property(&self, name: &str) -> Option<&Self> {
        self.properties.iter().find(|(key, _)| key == name).map(|(_, shape)| shape)
    }

    /// Makes `types` and `values` agree, so that each type has a value and each value a type.
    pub(super) fn settled(mut self) -> Self {
        if let Some(values) = &mut self.values {
            let stated =
                self.types.unwrap_or_else(|| values.iter().map(Types::of).collect()) & Types::NOT_NULL;
            values.retain(|value| stated.has(Types::of(value)));
            let used = stated.names().filter(|name| values.iter().any(|value| name.holds(value)));
            self.types = Some(used.map(JsonType::types).collect());
            dedup(values);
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
