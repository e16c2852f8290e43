//! JSON that is read leniently and written back as it came, with every digit and unknown field.

use indexmap::IndexMap;
use serde::de::{Deserializer as _, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// An object whose values stay as they were written. A field that is null counts as absent.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Object(IndexMap<String, Box<RawValue>, foldhash::fast::RandomState>);

impl Object {
    pub(super) fn parse(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = (&str, &RawValue)> {
        self.0.iter().map(|(key, value)| (&**key, &**value)).filter(|(_, value)| value.get() != "null")
    }

    pub(super) fn get(&self, key: &str) -> Option<&RawValue> {
        self.0.get(key).map(|value| &**value).filter(|value| value.get() != "null")
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// The field's text; empty if it is absent or not a string.
    pub(super) fn text(&self, key: &str) -> String {
        self.get(key).and_then(text).unwrap_or_default()
    }

    /// The text of a string field, or else the JSON of whatever a server has put there instead.
    pub(super) fn embedded(&self, key: &str) -> String {
        self.get(key).map(|value| text(value).unwrap_or_else(|| value.get().to_owned())).unwrap_or_default()
    }

    pub(super) fn number(&self, key: &str) -> Option<u64> {
        self.get(key)?.get().parse().ok()
    }

    /// The sum of the counts that are there.
    pub(super) fn sum(&self, keys: &[&str]) -> u64 {
        keys.iter().filter_map(|key| self.number(key)).fold(0, u64::saturating_add)
    }

    /// The field's object; empty if it is absent or not one.
    pub(super) fn object(&self, key: &str) -> Self {
        self.get(key).and_then(|value| Self::parse(value.get())).unwrap_or_default()
    }

    /// The objects in an array field.
    pub(super) fn list(&self, key: &str) -> Vec<Self> {
        self.get(key).map(objects).unwrap_or_default()
    }

    pub(super) fn set(&mut self, key: &str, value: &(impl Serialize + ?Sized)) {
        self.0.insert(key.to_owned(), raw(value));
    }

    pub(super) fn with(mut self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.set(key, value);
        self
    }

    pub(super) fn remove(&mut self, key: &str) {
        self.0.shift_remove(key);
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

    pub(super) fn extend(&mut self, key: &str, items: impl IntoIterator<Item = Box<RawValue>>) {
        self.arrays.entry(key.to_owned()).or_default().extend(items);
    }

    pub(super) fn finish(mut self) -> Object {
        self.texts.iter().for_each(|(key, text)| self.object.set(key, text));
        self.arrays.iter().for_each(|(key, items)| self.object.set(key, items));
        self.object
    }
}

pub(crate) fn raw(value: &(impl Serialize + ?Sized)) -> Box<RawValue> {
    // Only a map with keys that are not text can fail, and there is none.
    serde_json::value::to_raw_value(value).unwrap_or_default()
}

pub(super) fn items(array: &RawValue) -> Vec<Box<RawValue>> {
    serde_json::from_str(array.get()).unwrap_or_default()
}

pub(super) fn objects(array: &RawValue) -> Vec<Object> {
    let items: Vec<&RawValue> = serde_json::from_str(array.get()).unwrap_or_default();
    items.into_iter().filter_map(|item| Object::parse(item.get())).collect()
}

/// A string's text. Half of a surrogate pair costs one character, and not the whole string.
pub(super) fn text(value: &RawValue) -> Option<String> {
    struct Lossy;

    impl Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(String::from_utf8_lossy(bytes).into_owned())
        }
    }

    let string = Some(value.get()).filter(|json| json.starts_with('"'))?;
    serde_json::Deserializer::from_str(string).deserialize_bytes(Lossy).ok()
}
