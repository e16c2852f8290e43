//! Turns the result of `tools/call` into a tool's output.

use serde_json::Value;

use super::structured::{Structured, without_media};
use crate::sys::image::without_metadata;
use crate::sys::text::show::{excerpt, from_base64};
use crate::{Error, Output, Result};

/// A part of a result.
enum Block<'a> {
    Text(&'a str),
    Image { mime_type: &'a str, data: Vec<u8> },
    Audio { mime_type: &'a str, data: Vec<u8> },
    Resource { uri: &'a str, mime_type: &'a str, text: &'a str },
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
                    Some(text) => Self::Resource { uri, mime_type: mime_type.unwrap_or("text/plain"), text },
                    None => {
                        let mime_type = mime_type.unwrap_or("application/octet-stream");
                        Self::File { uri, mime_type, data: bytes(&resource["blob"])? }
                    }
                }
            }
            _ => return None,
        })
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

/// A block that cannot be read leaves a note in the text.
pub(super) fn output(result: &Value) -> Result<Output> {
    let mut lines = Vec::new();
    let mut others = Vec::new();
    let blocks = match &result["content"] {
        Value::Array(blocks) => &blocks[..],
        Value::Null => &[],
        lone => std::slice::from_ref(lone),
    };
    for block in blocks {
        match Block::read(block) {
            Some(Block::Text(text)) => lines.push(text.to_owned()),
            Some(other) => {
                if let (Block::Link { name, .. }, Some(about)) = (&other, block["description"].as_str()) {
                    lines.push(format!("{name}: {about}"));
                }
                others.push(other);
            }
            None => {
                let kind = excerpt(block["type"].as_str().unwrap_or("unknown"));
                lines.push(format!("[a part of type `{kind}` cannot be read, and is left out]"));
            }
        }
    }
    let structured = Structured::of(result, blocks);
    if let Some(structured) = structured.as_ref().filter(|structured| !structured.is_repeated()) {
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
