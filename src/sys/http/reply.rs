//! Reads the headers and the body of a reply.

use std::io::{self, Read};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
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

/// Undoes the `Content-Encoding` called `name`, but gives no more than `limit` bytes.
pub(crate) fn decompress(name: &str, packed: &[u8], limit: usize) -> io::Result<Body> {
    let decoder: Box<dyn Read + '_> = match (name, packed) {
        ("gzip" | "x-gzip", _) => Box::new(MultiGzDecoder::new(packed)),
        ("deflate", &[first, second, ..])
            if first & 0xf == 8 && u16::from_be_bytes([first, second]) % 31 == 0 =>
        {
            Box::new(ZlibDecoder::new(packed))
        }
        // Some servers leave out the zlib header that the standard asks for.
        ("deflate", _) => Box::new(DeflateDecoder::new(packed)),
        _ => return Err(io::Error::other("only gzip and deflate can")),
    };
    let mut bytes = Vec::new();
    decoder.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    let is_whole = bytes.len() <= limit;
    bytes.truncate(limit);
    Ok(Body { bytes, is_whole })
}
