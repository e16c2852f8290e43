//! Turns the result of `tools/call` into a tool's output.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::structured::{Structured, texts, without_media};
use crate::engine::ext::wraps_text;
use crate::sys::image::without_metadata;
use crate::sys::text;
use crate::sys::text::show::{excerpt, from_base64};
use crate::{Error, Output, Result};

/// A part of a result.
enum Block<'a> {
    Text(&'a str),
    Image { mime_type: &'a str, data: Vec<u8> },
    Audio { mime_type: &'a str, data: Vec<u8> },
    Resource { uri: &'a str, mime_type: &'a str, text: Cow<'a, str> },
    File { uri: &'a str, mime_type: &'a str, data: Vec<u8> },
    Link { uri: &'a str, name: &'a str },
}

impl<'a> Block<'a> {
    fn read(block: &'a Value) -> Option<Self> {
        let bytes = |encoded: &Value| from_base64(encoded.as_str()?.into()).ok();
        Some(match block["type"].as_str()? {
            "text" => Self::Text(block["text"].as_str()?),
            "image" => Self::Image { mime_type: block["mimeType"].as_str()?, data: bytes(&block["data"])? },
            "audio" => Self::Audio { mime_type: block["mimeType"].as_str()?, data: bytes(&block["data"])? },
            "resource_link" => {
                let uri = block["uri"].as_str()?;
                Self::Link { uri, name: block["name"].as_str().unwrap_or(uri) }
            }
            "resource" => {
                let resource = &block["resource"];
                let uri = resource["uri"].as_str()?;
                let mime_type = resource["mimeType"].as_str();
                match resource["text"].as_str() {
                    Some(text) => Self::Resource {
                        uri,
                        mime_type: mime_type.unwrap_or("text/plain"),
                        text: text.into(),
                    },
                    None => {
                        let mime_type = mime_type.unwrap_or("application/octet-stream");
                        let data = bytes(&resource["blob"])?;
                        match text_of(mime_type, &data) {
                            Some(text) => Self::Resource { uri, mime_type, text: text.into() },
                            None => Self::File { uri, mime_type, data },
                        }
                    }
                }
            }
            _ => return None,
        })
    }

    /// What the block is called where it stood, if it is an image or a sound.
    fn medium(&self) -> Option<&'static str> {
        match self {
            Self::Image { .. } => Some("image"),
            Self::Audio { .. } => Some("audio"),
            Self::File { mime_type, .. } => {
                ["image", "audio"].into_iter().find(|kind| mime_type.starts_with(kind))
            }
            _ => None,
        }
    }

    fn add_to(self, output: Output) -> Output {
        match self {
            Self::Text(_) => output,
            Self::Image { mime_type, data } => output.with_image(mime_type, data),
            Self::Audio { mime_type, data } => output.with_audio(mime_type, data),
            Self::Resource { uri, mime_type, text } => output.with_resource(uri, mime_type, text),
            Self::File { uri, mime_type, data } => output.with_file(uri, mime_type, without_metadata(data)),
            Self::Link { uri, name } => output.with_link(uri, name),
        }
    }
}

/// The text of a blob, if its type says that it is text and all of it is.
fn text_of(mime_type: &str, data: &[u8]) -> Option<String> {
    let essence = mime_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    let is_text = match essence.split_once('/')? {
        ("text", _) => true,
        ("application", subtype) => {
            let syntax = subtype.rsplit(['+', '-']).next().unwrap_or_default();
            ["json", "jsonl", "ndjson", "xml", "yaml", "toml", "sql", "javascript"].contains(&syntax)
        }
        _ => false,
    };
    let decoded = is_text.then(|| text::decode(data, text::label("charset", mime_type)))?.ok()?;
    (!decoded.is_lossy && !decoded.text.contains('\0')).then(|| decoded.text.into_owned())
}

fn blocks(result: &Value) -> &[Value] {
    match &result["content"] {
        Value::Array(blocks) => blocks,
        Value::Null => &[],
        lone => std::slice::from_ref(lone),
    }
}

/// The JSON of `result`, for the tool's `result` key to shape: its structured value, or else its one text that is an
/// object or an array. A wrapper around that text is passed over, unless the tool's output `schema` describes it.
pub(super) fn json(result: &Value, schema: Option<&Value>) -> Option<String> {
    let blocks = blocks(result);
    let sole_document = || {
        let all = texts(blocks).map(|text| text.trim_start_matches('\u{feff}').trim_ascii_start());
        let mut documents = all
            .filter(|text| text.starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok());
        documents.next().filter(|_| documents.next().is_none())
    };
    let Some(structured) = Structured::of(result, blocks) else { return sole_document().map(str::to_owned) };
    let wrapped = schema.is_none_or(wraps_text).then(sole_document).flatten();
    Some(match wrapped.filter(|text| structured.is_wrapper_of(text)) {
        Some(text) => text.to_owned(),
        None => Box::<str>::from(structured.json).into(),
    })
}

/// A block that cannot be read leaves a note in the text.
pub(super) fn output(result: &Value) -> Result<Output> {
    let mut lines = Vec::new();
    let mut others = Vec::new();
    let blocks = blocks(result);
    let structured = Structured::of(result, blocks);
    let is_itemized = structured.as_ref().is_some_and(Structured::is_itemized);
    // Media follow all the text in every format, so their places are marked unless that is where they stood.
    let is_medium = |block: &Value| block["type"] == "image" || block["type"] == "audio";
    let is_mixed = blocks.iter().skip_while(|block| !is_medium(block)).any(|block| block["type"] == "text");
    let mut counts = HashMap::<_, usize>::new();
    for block in blocks {
        match Block::read(block) {
            Some(Block::Text(_)) if is_itemized => {}
            Some(Block::Text(text)) => lines.push(text.to_owned()),
            Some(other) => {
                if let (Block::Link { name, .. }, Some(about)) = (&other, block["description"].as_str()) {
                    lines.push(format!("{name}: {about}"));
                }
                if let Some(medium) = other.medium().filter(|_| is_mixed && !is_itemized) {
                    let number = counts.entry(medium).and_modify(|count| *count += 1).or_insert(1);
                    lines.push(format!("[{medium} {number}]"));
                }
                others.push(other);
            }
            None => {
                let kind = excerpt(block["type"].as_str().unwrap_or("unknown"));
                lines.push(format!("[a part of type `{kind}` cannot be read, and is left out]"));
            }
        }
    }
    if let Some(structured) =
        structured.as_ref().filter(|structured| is_itemized || !structured.is_repeated())
    {
        lines.retain(|line| !line.is_empty());
        lines.push(structured.json.get().to_owned());
    }
    let text = without_media(lines.join("\n"), blocks);
    let mut output = match structured {
        None => Output::text(text),
        Some(Structured { json, .. }) if text == json.get() => Output::json(&json)?,
        Some(Structured { json, .. }) => Output::json(&json)?.showing(text),
    };
    output = others.into_iter().fold(output, |output, block| block.add_to(output));
    let message = match output.content() {
        _ if result["isError"] != true => return Ok(output),
        "" => "the server reported an error, and did not say what",
        message => message,
    };
    Err(Error::new(message).with_media_of(&output))
}
