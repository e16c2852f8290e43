//! Reads the headers and the body of a reply.

use reqwest::Response;
use reqwest::header::{AsHeaderName, CONTENT_ENCODING};

use super::SendError;

/// Returns the header `name`, trimmed. It is empty if the reply has none.
pub(crate) fn header(response: &Response, name: impl AsHeaderName) -> String {
    let value = response.headers().get(name);
    value.map(|value| String::from_utf8_lossy(value.as_bytes()).trim().to_owned()).unwrap_or_default()
}

/// The `Content-Encoding` of a reply that is still compressed. reqwest takes the header away from
/// one that it has decompressed.
pub(crate) fn compression(response: &Response) -> Option<String> {
    let values = response.headers().get_all(CONTENT_ENCODING).iter();
    // Some servers put their charset here, which changes no byte.
    let is_plain = |name: &str| ["", "identity", "none", "utf-8"].contains(&name);
    values
        .map(|value| String::from_utf8_lossy(value.as_bytes()).trim().to_ascii_lowercase())
        .find(|name| !is_plain(name))
}

/// The start of a reply's body.
pub(crate) struct Body {
    pub(crate) bytes: Vec<u8>,
    /// Whether these bytes are the whole body.
    pub(crate) is_whole: bool,
}

/// Reads a body, but no more than `limit` bytes of it.
pub(crate) async fn read(mut response: Response, limit: usize) -> Result<Body, SendError> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        let room = limit - bytes.len();
        bytes.extend_from_slice(&chunk[..chunk.len().min(room)]);
        if chunk.len() > room {
            return Ok(Body { bytes, is_whole: false });
        }
    }
    Ok(Body { bytes, is_whole: true })
}
