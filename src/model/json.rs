//! JSON that is read leniently and written back as it came, with every digit and unknown field.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;

use super::{ModelError, Usage};
use crate::sys::json::array;
pub(crate) use crate::sys::json::object::{raw, text};

/// An object that owns its values, so that it can be changed and sent back.
pub(super) type Object = crate::sys::json::object::Object<Box<RawValue>>;

impl Object {
    pub(super) fn number(&self, key: &str) -> Option<u64> {
        self.get(key)?.get().parse().ok()
    }

    /// Sums up the counts of tokens under the `input` keys, and those under the `output` keys.
    pub(super) fn usage(&self, input: &[&str], output: &[&str]) -> Usage {
        let sum = |keys: &[&str]| keys.iter().filter_map(|key| self.number(key)).fold(0, u64::saturating_add);
        Usage { input_tokens: sum(input), output_tokens: sum(output) }
    }

    /// The objects in an array field.
    pub(super) fn list(&self, key: &str) -> Vec<Self> {
        self.get(key).map(objects).unwrap_or_default()
    }

    /// The objects in the array field of an event that holds a reply's calls.
    pub(super) fn parts(&self, key: &str) -> Result<Vec<Self>, ModelError> {
        if array::is_too_long(self.raw(key)) { Err(ModelError::TooManyParts) } else { Ok(self.list(key)) }
    }

    pub(super) fn with(mut self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.set(key, value);
        self
    }
}

/// An object whose texts and arrays arrive in pieces.
#[derive(Default)]
pub(super) struct Draft {
    pub(super) object: Object,
    texts: IndexMap<String, String>,
    arrays: IndexMap<String, Vec<Box<RawValue>>>,
}

impl Draft {
    pub(super) fn new(object: Object) -> Self {
        Self { object, ..Self::default() }
    }

    /// The text under `key` so far, to add to.
    pub(super) fn text(&mut self, key: &str) -> &mut String {
        let index = self.texts.get_index_of(key);
        let index = index.unwrap_or_else(|| self.texts.insert_full(key.to_owned(), self.object.text(key)).0);
        &mut self.texts[index]
    }

    pub(super) fn extend(&mut self, key: &str, items: Vec<Box<RawValue>>) {
        self.arrays.entry(key.to_owned()).or_default().extend(items);
    }

    pub(super) fn finish(mut self) -> Object {
        for (key, text) in &self.texts {
            self.object.set(key, text);
        }
        for (key, items) in &self.arrays {
            self.object.set(key, items);
        }
        self.object
    }
}

pub(super) fn objects(array: &RawValue) -> Vec<Object> {
    let items: Vec<&RawValue> = serde_json::from_str(array.get()).unwrap_or_default();
    items.into_iter().filter_map(|item| Object::parse(item.get())).collect()
}
