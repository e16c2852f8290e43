//! The charset of a reply.

use encoding_rs::{Encoding, UTF_8};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;

/// The charset that a reply's `Content-Type` states, if it is a known one.
pub(super) fn charset(response: &Response) -> Option<&'static Encoding> {
    let header = response.headers().get(CONTENT_TYPE)?.to_str().ok()?;
    let mut parameters = header.split(';').filter_map(|parameter| parameter.split_once('='));
    let (_, label) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
    Encoding::for_label_no_replacement(label.trim().trim_matches('"').as_bytes())
}

/// `bytes` in UTF-8, by their byte order mark or else the `stated` charset. What is not text in
/// that encoding is left as it is.
pub(super) fn to_utf8(bytes: Vec<u8>, stated: Option<&'static Encoding>) -> Vec<u8> {
    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or((stated.unwrap_or(UTF_8), 0));
    // Many servers label everything Latin-1, and real Latin-1 is hardly ever valid UTF-8.
    if encoding == UTF_8 || encoding.is_single_byte() && str::from_utf8(&bytes).is_ok() {
        return bytes;
    }
    match encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]) {
        Some(text) if !text.contains('\0') => text.into_owned().into_bytes(),
        _ => bytes,
    }
}
