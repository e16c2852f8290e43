//! A view of JSON text that is parsed one level at a time.
//!
//! Arguments are never parsed here, so their numbers keep every digit, and a call that is nested too deep
//! fails alone. Fields that nobody asks for may hold anything.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::{Format, ReplyError};
use crate::engine::tool::CallId;

#[derive(Clone, Copy)]
pub(super) struct Json<'a>(pub(super) &'a RawValue);

impl<'a> Json<'a> {
    pub(super) fn raw(self) -> &'a str {
        self.0.get()
    }

    pub(super) fn text(self) -> Option<String> {
        serde_json::from_str(self.raw()).ok()
    }

    pub(super) fn object(self) -> Option<Object<'a>> {
        let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(self.raw()).ok()?;
        fields.retain(|_, value| value.get() != "null");
        Some(Object(fields))
    }

    /// The items, if this is an array of nothing but objects.
    pub(super) fn objects(self) -> Option<Vec<Object<'a>>> {
        let items: Vec<&RawValue> = serde_json::from_str(self.raw()).ok()?;
        items.into_iter().map(|item| Json(item).object()).collect()
    }
}

/// An object without its null fields, which is how SDKs write the ones that were not sent.
#[derive(Default)]
pub(super) struct Object<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Object<'a> {
    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(super) fn get(&self, key: &str) -> Option<Json<'a>> {
        self.0.get(key).copied().map(Json)
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// The field's text; empty if it is absent or not a string.
    pub(super) fn text(&self, key: &str) -> String {
        self.get(key).and_then(Json::text).unwrap_or_default()
    }

    /// The field as it was written; empty if it is absent.
    pub(super) fn raw(&self, key: &str) -> &'a str {
        self.get(key).map_or("", Json::raw)
    }

    /// The JSON inside a string field. Some servers send the value itself, which is as good.
    pub(super) fn embedded(&self, key: &str) -> String {
        self.get(key).and_then(Json::text).unwrap_or_else(|| self.raw(key).to_owned())
    }

    /// A provider's call id, which is answered as text even if it came as a number.
    pub(super) fn id(&self, key: &str) -> CallId {
        if self.has(key) { CallId::Text(self.embedded(key)) } else { CallId::Absent }
    }

    pub(super) fn object(&self, key: &str) -> Option<Self> {
        self.get(key)?.object()
    }

    /// The objects in an array field; none if it is absent.
    pub(super) fn list(&self, key: &str, format: Format) -> Result<Vec<Self>, ReplyError> {
        self.get(key).map_or(Some(Vec::new()), Json::objects).ok_or_else(|| {
            let problem = format!("`{key}` is not an array of objects; pass it as the provider sent it");
            ReplyError::malformed(format, problem)
        })
    }
}
