//! A JSON object that is parsed one level at a time.
//!
//! Values stay as they were written, so numbers keep every digit, fields that nobody asks for may hold
//! anything, and a value that is nested too deep fails only whoever parses it.

use std::ops::Deref;

use indexmap::IndexMap;
use serde::de::{Deserializer as _, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// An object whose values are `&RawValue` if it is only read, or `Box<RawValue>` if it is changed too.
///
/// A field that is null counts as absent, since SDKs write null for the fields that were not sent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Object<V>(IndexMap<String, V, foldhash::fast::RandomState>);

impl<V> Default for Object<V> {
    fn default() -> Self {
        Self(IndexMap::default())
    }
}

impl<V: Deref<Target = RawValue>> Object<V> {
    pub(crate) fn fields(&self) -> impl Iterator<Item = (&str, &RawValue)> {
        self.0.iter().map(|(key, value)| (&**key, &**value)).filter(|(_, value)| value.get() != "null")
    }

    pub(crate) fn get(&self, key: &str) -> Option<&RawValue> {
        self.0.get(key).map(|value| &**value).filter(|value| value.get() != "null")
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// The field as it was written; empty if the field is absent.
    pub(crate) fn raw(&self, key: &str) -> &str {
        self.get(key).map_or("", RawValue::get)
    }

    /// The field's text; empty if the field is absent or not a string.
    pub(crate) fn text(&self, key: &str) -> String {
        self.get(key).and_then(text).unwrap_or_default()
    }

    /// The text of a string field, or else the JSON of whatever a server has put there instead.
    pub(crate) fn embedded(&self, key: &str) -> String {
        self.get(key).and_then(text).unwrap_or_else(|| self.raw(key).to_owned())
    }
}

impl<'a, V: Deref<Target = RawValue> + Deserialize<'a>> Object<V> {
    pub(crate) fn parse(json: &'a str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    /// The field's object; `None` if the field is absent or not an object.
    pub(crate) fn try_object(&'a self, key: &str) -> Option<Self> {
        Self::parse(self.get(key)?.get())
    }

    /// The field's object; empty if the field is absent or not an object.
    pub(crate) fn object(&'a self, key: &str) -> Self {
        self.try_object(key).unwrap_or_default()
    }
}

impl Object<Box<RawValue>> {
    pub(crate) fn set(&mut self, key: &str, value: &(impl Serialize + ?Sized)) {
        self.0.insert(key.to_owned(), raw(value));
    }

    pub(crate) fn remove(&mut self, key: &str) {
        self.0.shift_remove(key);
    }
}

pub(crate) fn raw(value: &(impl Serialize + ?Sized)) -> Box<RawValue> {
    // Only a map with keys that are not text can fail, and no caller has such a map.
    serde_json::value::to_raw_value(value).unwrap_or_default()
}

/// A string's text. Half of a surrogate pair costs one character, and not the whole string.
pub(crate) fn text(value: &RawValue) -> Option<String> {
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
