//! Bytes to text: by a byte order mark, the header, the document's own word, or else a guess.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use memchr::memmem;

use super::sniff::Kind;

/// How far in a meta tag is looked for. The standard says 1024 bytes, and many pages do not keep to it.
const META_WINDOW: usize = 16 << 10;

/// How much a guess is based on, from the first byte that is not ASCII.
const GUESS_WINDOW: usize = 64 << 10;

/// The text, and a note if it may be wrong.
pub(super) fn decode<'a>(bytes: &'a [u8], content_type: &str, kind: Kind) -> (Cow<'a, str>, Option<String>) {
    let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
    let stated = marked.or_else(|| labelled(content_type.as_bytes())).or_else(|| declared(bytes, kind));
    // Many servers label everything Latin-1, and real Latin-1 is hardly ever valid UTF-8.
    if stated.is_none_or(|encoding| encoding == encoding_rs::WINDOWS_1252)
        && let Ok(text) = str::from_utf8(bytes)
    {
        return (text.into(), None);
    }
    let (text, encoding, is_damaged) = stated.unwrap_or_else(|| guess(bytes)).decode(bytes);
    let name = encoding.name();
    let note = match stated {
        _ if is_damaged => Some(format!("some bytes are not valid {name}, and are shown as \u{fffd}")),
        None => Some(format!("it states no charset, and was read as {name}")),
        Some(_) => None,
    };
    (text, note)
}

/// The known charset that follows `charset=` in a header or a tag.
pub(super) fn labelled(text: &[u8]) -> Option<&'static Encoding> {
    value_of(b"charset", &text.to_ascii_lowercase())
}

fn value_of(key: &[u8], text: &[u8]) -> Option<&'static Encoding> {
    memmem::find_iter(text, key).find_map(|at| {
        let value = text[at + key.len()..].trim_ascii_start().strip_prefix(b"=")?;
        let label = value.split(|byte| b"\"'; \t\r\n/>,".contains(byte)).find(|word| !word.is_empty())?;
        Encoding::for_label_no_replacement(label)
    })
}

/// What a meta tag or an XML declaration says. One that could be read as ASCII is not in UTF-16.
fn declared(bytes: &[u8], kind: Kind) -> Option<&'static Encoding> {
    let start = bytes[..bytes.len().min(META_WINDOW)].to_ascii_lowercase();
    let in_meta = || {
        let mut is_comment = false;
        start.split(|&byte| byte == b'<').find_map(|piece| {
            let tag = piece.strip_prefix(b"meta").filter(|_| !is_comment);
            is_comment = (is_comment || piece.starts_with(b"!--")) && memmem::find(piece, b"-->").is_none();
            value_of(b"charset", first_tag(tag?))
        })
    };
    let in_xml = || value_of(b"encoding", first_tag(start.strip_prefix(b"<?xml")?));
    (kind == Kind::Html).then(in_meta).flatten().or_else(in_xml).map(Encoding::output_encoding)
}

fn first_tag(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(b'>', text).unwrap_or(text.len())]
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + GUESS_WINDOW);
    let (mut sound, mut broken) = (0, 0);
    for chunk in bytes[..end].utf8_chunks() {
        sound += chunk.valid().chars().filter(|character| !character.is_ascii()).count();
        broken += usize::from(!chunk.invalid().is_empty());
    }
    // The detector rules out UTF-8 at the first bad byte.
    if sound > 4 * broken {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..end], end == bytes.len());
    detector.guess(None, Utf8Detection::Deny)
}
