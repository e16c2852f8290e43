//! Works out what a result's `structuredContent` adds to its blocks, checks it, and keeps the digits of its numbers.
//!
//! A model reads only text and media. A server may put its data in the value alone, or in both places, so the
//! value is shown unless the blocks hold it.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value;
use serde_json::value::RawValue;

use super::as_written;
use super::client::brief;
use crate::engine::ext::mended;
use crate::sys::json::object::raw;
use crate::sys::json::scan;

/// Base64 that is shorter than this costs little, and may equal a word by chance.
const MIN_ENCODED: usize = 64;

/// Says how the value of `result` breaks `schema`, if it does. The schema is read by the letter, as a client of
/// `serve` would read it. One that cannot be read so is mended, as it is for the listing.
pub(super) fn breach(result: &Value, schema: &Value) -> Option<String> {
    let Some(value) = result.get("structuredContent").filter(|value| !value.is_null()) else {
        return Some("it has no `structuredContent`".to_owned());
    };
    let read = |schema: &Value| jsonschema::options().should_validate_formats(false).build(schema).ok();
    let validator = read(schema).or_else(|| read(&mended(schema)))?;
    let error = validator.validate(value).err()?;
    Some(match error.instance_path().as_str() {
        "" => brief(&error.masked().to_string()),
        place => brief(&format!("at `{place}`, {}", error.masked())),
    })
}

/// The `structuredContent` of a result.
pub(super) struct Structured<'a> {
    value: &'a Value,
    blocks: &'a [Value],
    /// The value's compact JSON, with the server's own digits.
    pub(super) json: Box<RawValue>,
}

impl<'a> Structured<'a> {
    pub(super) fn of(result: &'a Value, blocks: &'a [Value]) -> Option<Self> {
        let value = result.get("structuredContent").filter(|value| !value.is_null())?;
        // A server may have put something else under that key itself.
        let written = result["_meta"][as_written::STRUCTURED].as_str().filter(|copy| is_json_of(copy, value));
        let exact = written.and_then(|json| RawValue::from_string(scan::compact(json)).ok());
        Some(Self { value, blocks, json: exact.unwrap_or_else(|| raw(value)) })
    }

    /// The value, and what it wraps. SDKs put a result that is no object in one, under a key such as `result`.
    fn readings(&self) -> impl Iterator<Item = &'a Value> {
        let wrapper = self.value.as_object().filter(|object| object.len() == 1);
        std::iter::once(self.value).chain(wrapper.and_then(|object| object.values().next()))
    }

    /// Whether the value is a list with a text block for each item. Joined, those would not show where an item ends.
    pub(super) fn is_itemized(&self) -> bool {
        let is_text = |block: &&Value| block["type"] == "text";
        let texts: Vec<_> =
            self.blocks.iter().filter(is_text).filter_map(|block| block["text"].as_str()).collect();
        self.readings().filter_map(Value::as_array).any(|items| {
            items.len() == texts.len() && texts.iter().zip(items).all(|(text, item)| is_json_of(text, item))
        }) && !texts.is_empty()
    }

    /// Whether the value is only such a wrapper, around the JSON in `text`.
    pub(super) fn is_wrapper_of(&self, text: &str) -> bool {
        self.readings().skip(1).any(|inner| is_json_of(text, inner))
    }

    /// Whether a model that reads the blocks would learn nothing from the value.
    pub(super) fn is_repeated(&self) -> bool {
        let texts: Vec<_> = texts(self.blocks).collect();
        let is_empty = self.value.as_object().is_some_and(|object| object.is_empty());
        is_empty && !self.blocks.is_empty()
            || self.readings().any(|value| texts.iter().any(|text| is_json_of(text, value)))
            || texts.iter().any(|text| text.contains(self.json.get()))
            || texts.len() <= 1 && self.is_copy_of_blocks()
    }

    /// Whether the value is made of the blocks' own text or media, with nothing else but their labels.
    fn is_copy_of_blocks(&self) -> bool {
        let known: HashSet<_> = self.blocks.iter().flat_map(leaves).filter_map(Value::as_str).collect();
        let contents: HashSet<_> = texts(self.blocks).chain(encoded(self.blocks)).collect();
        let leaves = leaves(self.value);
        let is_in = |set: &HashSet<&str>, leaf: &Value| leaf.as_str().is_some_and(|text| set.contains(text));
        leaves.iter().all(|leaf| is_in(&known, leaf)) && leaves.iter().any(|leaf| is_in(&contents, leaf))
    }
}

/// Gives `text` with a note in place of each JSON string that repeats the Base64 of one of `blocks`.
pub(super) fn without_media(text: String, blocks: &[Value]) -> String {
    let media: HashSet<_> = encoded(blocks).filter(|data| data.len() >= MIN_ENCODED).collect();
    if media.is_empty() {
        return text;
    }
    let is_media = |piece: &str| {
        let string = serde_json::from_str::<Cow<'_, str>>(piece).unwrap_or_default();
        media.contains(string.rsplit_once(";base64,").map_or(&*string, |(_, data)| data))
    };
    let is_long_string = |piece: &str| piece.len() >= MIN_ENCODED && piece.starts_with('"');
    let shown = |piece| if is_long_string(piece) && is_media(piece) { "\"[attached]\"" } else { piece };
    scan::pieces(&text).map(shown).collect()
}

fn is_json_of(text: &str, value: &Value) -> bool {
    *value == text || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
}

pub(super) fn texts(blocks: &[Value]) -> impl Iterator<Item = &str> {
    blocks.iter().filter_map(|block| match block["type"].as_str()? {
        "text" => block["text"].as_str(),
        "resource" => block["resource"]["text"].as_str(),
        _ => None,
    })
}

/// The Base64 of each image, sound and file.
fn encoded(blocks: &[Value]) -> impl Iterator<Item = &str> {
    blocks.iter().filter_map(|block| match block["type"].as_str()? {
        "image" | "audio" => block["data"].as_str(),
        "resource" => block["resource"]["blob"].as_str(),
        _ => None,
    })
}

/// Every value in `root` that holds no other, in any order.
fn leaves(root: &Value) -> Vec<&Value> {
    let mut found = Vec::new();
    let mut waiting = vec![root];
    while let Some(value) = waiting.pop() {
        match value {
            Value::Array(items) if !items.is_empty() => waiting.extend(items),
            Value::Object(fields) if !fields.is_empty() => waiting.extend(fields.values()),
            leaf => found.push(leaf),
        }
    }
    found
}
