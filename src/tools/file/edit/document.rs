//! A whole file as text, and the way back to its bytes.

use std::borrow::Cow;
use std::io;

use encoding_rs::{EncoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::error::Refusal;
use crate::tools::file::matcher::{LineEnds, Matcher, STRAY_BYTES, unix};
use crate::tools::file::text::{Buffers, Invalid, Text};

/// Added to an undecodable byte, this gives the character that stands for it.
const STRAY_BASE: u32 = *STRAY_BYTES.start() as u32 - 0x80;

pub(super) struct Document<'a> {
    /// The text has no byte-order mark, and keeps the file's line ends.
    pub(super) text: Cow<'a, str>,
    bytes: &'a [u8],
    mark: &'a [u8],
    encoding: &'static Encoding,
    /// The file is UTF-8 with invalid bytes, each of which is one of [`STRAY_BYTES`] in the text.
    has_strays: bool,
}

impl<'a> Document<'a> {
    /// Decodes `bytes` in the encoding that `read_file` finds.
    pub(super) fn decode(bytes: &'a [u8]) -> Result<Self, Refusal> {
        let mut buffers = Buffers::new();
        let opened =
            Text::open(bytes, &mut buffers, Invalid::Keep, &|| false).map_err(Refusal::Unreadable)?;
        let mut stream = opened.map_err(Refusal::NotText)?;
        io::copy(&mut stream, &mut io::sink()).map_err(Refusal::Unreadable)?;
        let encoding = stream.decoding.encoding;
        let (mark, body) = bytes.split_at(Encoding::for_bom(bytes).map_or(0, |(_, length)| length));
        let (text, is_lossy) = encoding.decode_without_bom_handling(body);
        let has_strays = is_lossy && encoding == UTF_8;
        let text = if has_strays { with_strays(body).into() } else { text };
        Ok(Self { text, bytes, mark, encoding, has_strays })
    }

    /// Fails unless the parts that an edit leaves alone would be saved as the bytes they are.
    pub(super) fn check_reversible(&self) -> Result<(), Refusal> {
        let is_plain = self.encoding == UTF_8 && !self.has_strays;
        let is_reversible =
            is_plain || self.encode(self.text.to_string()).is_ok_and(|bytes| bytes == self.bytes);
        is_reversible.then_some(()).ok_or(Refusal::Irreversible(self.encoding.name()))
    }

    /// Gives `content` this file's line ends, unless the file mixes them and `content` has CRLFs of its own.
    pub(super) fn restyle(&self, content: &str) -> Result<String, Refusal> {
        if content.contains('\u{FFFD}') && self.check_reversible().map_or(true, |()| self.has_strays) {
            return Err(Refusal::WouldLoseBytes);
        }
        let has_own_mark = !self.mark.is_empty();
        let content = content.strip_prefix('\u{FEFF}').filter(|_| has_own_mark).unwrap_or(content);
        Ok(match LineEnds::of(&self.text) {
            LineEnds::Crlf => unix(content).replace('\n', "\r\n"),
            LineEnds::Mixed if !content.contains("\r\n") => Matcher::new(&self.text).replace_whole(content),
            LineEnds::Lf if self.text.contains('\n') => unix(content).into_owned(),
            LineEnds::Lf | LineEnds::Mixed => content.to_owned(),
        })
    }

    /// Encodes `text` in this file's encoding, after the file's byte-order mark.
    pub(super) fn encode(&self, text: String) -> Result<Vec<u8>, Refusal> {
        let mut bytes = self.mark.to_vec();
        if self.has_strays {
            for character in text.chars() {
                match STRAY_BYTES.contains(&character) {
                    true => bytes.push((u32::from(character) - STRAY_BASE) as u8),
                    false => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                }
            }
        } else if self.encoding == UTF_8 && self.mark.is_empty() {
            return Ok(text.into_bytes());
        } else if self.encoding == UTF_8 {
            bytes.extend(text.as_bytes());
        } else if self.encoding == UTF_16LE || self.encoding == UTF_16BE {
            let unit = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            bytes.extend(text.encode_utf16().flat_map(unit));
        } else {
            let mut encoder = self.encoding.new_encoder();
            let room = encoder.max_buffer_length_from_utf8_without_replacement(text.len());
            bytes.reserve(room.ok_or(Refusal::TooLarge)?);
            match encoder.encode_from_utf8_to_vec_without_replacement(&text, &mut bytes, true).0 {
                EncoderResult::InputEmpty => {}
                EncoderResult::OutputFull => return Err(Refusal::TooLarge),
                EncoderResult::Unmappable(character) => {
                    return Err(Refusal::Unencodable { character, encoding: self.encoding.name() });
                }
            }
        }
        Ok(bytes)
    }
}

fn with_strays(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(|&byte| char::from_u32(STRAY_BASE + u32::from(byte))));
    }
    text
}
