//! What kind of document a reply is, by its header and its first bytes.

use encoding_rs::Encoding;
use serde::de::IgnoredAny;

use super::ConvertError;
use crate::tool::text::excerpt;

/// How much of the start is looked at.
const WINDOW: usize = 1024;

/// What servers say when they do not know.
const VAGUE: [&str; 5] =
    ["", "*/*", "application/octet-stream", "application/unknown", "binary/octet-stream"];

const SIGNATURES: [(&[u8], &str); 9] = [
    (b"\x89PNG", "a PNG image"),
    (b"\xff\xd8\xff", "a JPEG image"),
    (b"GIF87a", "a GIF image"),
    (b"GIF89a", "a GIF image"),
    (b"PK\x03\x04", "a ZIP archive or an office document"),
    (b"\x1f\x8b\x08", "a gzip archive"),
    (b"\x7fELF", "a program"),
    (b"\0asm", "a WebAssembly module"),
    (b"OggS\0", "Ogg audio or video"),
];

const HTML_OPENINGS: [&str; 10] =
    ["!doctype html", "html", "head", "body", "title", "meta", "script", "div", "h1", "p"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Html,
    Pdf,
    Json,
    Text,
}

/// A signature outranks the header, which is often a server's default.
pub(super) fn kind(content_type: &str, bytes: &[u8]) -> Result<Kind, ConvertError> {
    let media = content_type.split([';', ',']).next().unwrap_or_default().trim().to_ascii_lowercase();
    let start = &bytes[..bytes.len().min(WINDOW)];
    let is_vague = VAGUE.contains(&&*media);
    if start.trim_ascii_start().starts_with(b"%PDF-")
        || media == "application/pdf" && memchr::memmem::find(start, b"%PDF-").is_some()
    {
        return Ok(Kind::Pdf);
    }
    if let Some((_, name)) = SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature)) {
        return Err(ConvertError::Binary((*name).to_owned()));
    }
    let encoding = Encoding::for_bom(start).map(|(encoding, _)| encoding);
    let encoding = encoding.or_else(|| super::charset::labelled(content_type.as_bytes()));
    let (start, ..) = encoding.unwrap_or(encoding_rs::UTF_8).decode(start);
    let is_media = ["image/", "audio/", "video/", "font/"].iter().any(|family| media.starts_with(family));
    if is_media && !media.ends_with("+xml") || is_binary(&start) {
        let label = if is_vague { String::new() } else { format!(" labelled {}", excerpt(&media)) };
        return Err(ConvertError::Binary(format!("binary data{label}")));
    }
    Ok(match &*media {
        "text/html" | "application/xhtml+xml" => Kind::Html,
        _ if media.ends_with("json") => Kind::Json,
        // What stands in for a PDF is usually a page that asks to sign in.
        _ if (is_vague || media == "application/pdf") && is_html(&start) => Kind::Html,
        _ if is_vague && is_json(&start, bytes) => Kind::Json,
        _ => Kind::Text,
    })
}

/// A stray control character does not make text binary.
fn is_binary(start: &str) -> bool {
    let controls = start.bytes().filter(|byte| matches!(byte, 0..=7 | 14..=26 | 28..=31)).count();
    controls > 1 && controls * 50 > start.len()
}

fn is_html(start: &str) -> bool {
    let start = start.trim_start().to_ascii_lowercase();
    let Some(tag) = start.strip_prefix('<') else { return false };
    let opens = |name: &&str| tag.strip_prefix(name).is_some_and(|rest| rest.starts_with([' ', '\n', '>']));
    HTML_OPENINGS.iter().any(opens) || tag.starts_with(['?', '!']) && tag.contains("<html")
}

fn is_json(start: &str, bytes: &[u8]) -> bool {
    start.trim_start().starts_with(['{', '[']) && serde_json::from_slice::<IgnoredAny>(bytes).is_ok()
}
