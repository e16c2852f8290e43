//! Finds what kind of document a reply is and which charset it names, by its header and its first bytes.

use encoding_rs::Encoding;
use serde::de::IgnoredAny;

use super::ConvertError;
use crate::sys::text::show::excerpt;
use crate::sys::text::{self, NotText};

/// The kind of a document is judged by this many bytes at its start.
const WINDOW: usize = 1024;

/// A meta tag is looked for this far in. The standard says 1024 bytes, and many pages do not keep to it.
const META_WINDOW: usize = 16 << 10;

/// The media types that a server gives when it does not know the kind.
const GENERIC_TYPES: [&str; 5] =
    ["", "*/*", "application/octet-stream", "application/unknown", "binary/octet-stream"];

const HTML_OPENINGS: [&str; 10] =
    ["!doctype html", "html", "head", "body", "title", "meta", "script", "div", "h1", "p"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Html,
    Pdf,
    Json,
    Text,
}

/// Returns the kind of a document. A signature outranks the header, which is often a server's default.
pub(super) fn kind(content_type: &str, bytes: &[u8]) -> Result<Kind, ConvertError> {
    let media = content_type.split([';', ',']).next().unwrap_or_default().trim().to_ascii_lowercase();
    let start = &bytes[..bytes.len().min(WINDOW)];
    let is_generic = GENERIC_TYPES.contains(&&*media);
    if start.trim_ascii_start().starts_with(b"%PDF-")
        || media == "application/pdf" && memchr::memmem::find(start, b"%PDF-").is_some()
    {
        return Ok(Kind::Pdf);
    }
    let stated = stated_charset(content_type, start)?;
    let (decoded, ..) = stated.unwrap_or(encoding_rs::UTF_8).decode(start);
    // Text in UTF-16 is full of NULs until it is decoded, but decoding destroys a signature.
    let is_wide = stated.is_some_and(|encoding| !encoding.is_ascii_compatible());
    let is_binary = match text::check_unmarked(if is_wide { decoded.as_bytes() } else { start }) {
        Ok(()) => false,
        Err(NotText::Binary(None)) => stated.is_none() || text::check_unmarked(decoded.as_bytes()).is_err(),
        Err(cause) => return Err(cause.into()),
    };
    let start = decoded;
    let is_media = ["image/", "audio/", "video/", "font/"].iter().any(|family| media.starts_with(family));
    if is_media && !media.ends_with("+xml") || is_binary {
        let label = if is_generic { String::new() } else { format!(" labelled {}", excerpt(&media)) };
        return Err(ConvertError::Binary(format!("binary data{label}")));
    }
    Ok(match &*media {
        "text/html" | "application/xhtml+xml" => Kind::Html,
        _ if media.ends_with("json") => Kind::Json,
        // A server that withholds a PDF usually sends a page that asks the user to sign in.
        _ if (is_generic || media == "application/pdf") && is_html(&start) => Kind::Html,
        _ if is_generic && is_json(&start, bytes) => Kind::Json,
        _ => Kind::Text,
    })
}

/// Returns the charset that the byte-order mark names, or else the header.
pub(super) fn stated_charset(content_type: &str, bytes: &[u8]) -> Result<Option<&'static Encoding>, NotText> {
    Ok(text::mark(bytes)?.map(|(encoding, _)| encoding).or_else(|| text::label("charset", content_type)))
}

/// Returns the charset that a meta tag or an XML declaration names. A tag that can be read as ASCII
/// is not in UTF-16, whatever it says.
pub(super) fn declared_charset(bytes: &[u8], kind: Kind) -> Option<&'static Encoding> {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(META_WINDOW)]).to_ascii_lowercase();
    let in_tag = |key, tag: &str| text::label(key, tag.split('>').next()?);
    let in_meta = || {
        let mut is_comment = false;
        start.split('<').find_map(|piece| {
            let tag = piece.strip_prefix("meta").filter(|_| !is_comment);
            is_comment = (is_comment || piece.starts_with("!--")) && !piece.contains("-->");
            in_tag("charset", tag?)
        })
    };
    let in_xml = || in_tag("encoding", start.strip_prefix("<?xml")?);
    (kind == Kind::Html).then(in_meta).flatten().or_else(in_xml).map(Encoding::output_encoding)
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
