//! Reads a stream of UTF-8 or UTF-16 as UTF-8, and never waits for input that is not needed yet.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, UTF_16BE, UTF_16LE};

/// A byte-order mark is kept.
pub(super) fn as_utf8(mut source: impl Read + Send + 'static) -> io::Result<BufReader<Box<dyn Read + Send>>> {
    let mut start = Vec::new();
    source.by_ref().take(2).read_to_end(&mut start)?;
    if matches!(start[..], [0xFF, 0xFE] | [_, 0]) {
        source.by_ref().take(2).read_to_end(&mut start)?;
    }
    let encoding = match start[..] {
        [0xFF, 0xFE, 0, 0] | [0, 0, ..] | [_, 0, 0, 0] => {
            return Err(io::Error::other("it is UTF-32, or not text: save it as UTF-8"));
        }
        [0x1F, 0x8B] => return Err(io::Error::other("it is compressed: unpack it first")),
        [0xFF, 0xFE, ..] | [_, 0, ..] => Some(UTF_16LE),
        [0xFE, 0xFF] | [0, _] => Some(UTF_16BE),
        _ => None,
    };
    let bytes = io::Cursor::new(start).chain(source);
    Ok(BufReader::new(match encoding {
        Some(encoding) => Box::new(Utf16 {
            bytes: BufReader::new(bytes),
            decoder: Some(encoding.new_decoder_without_bom_handling()),
        }),
        None => Box::new(bytes),
    }))
}

/// Gives UTF-8. What is not UTF-16 becomes a byte that is not UTF-8, which spoils only its own line.
struct Utf16<R> {
    bytes: BufReader<R>,
    /// Until the end.
    decoder: Option<Decoder>,
}

impl<R: Read> Read for Utf16<R> {
    /// Only a `BufReader` calls this, so `buffer` has room for many characters.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let (source, room) = (self.bytes.fill_buf()?, buffer.len() - 1);
            let is_last = source.is_empty();
            let (result, read, mut written) =
                decoder.decode_to_utf8_without_replacement(source, &mut buffer[..room], is_last);
            self.bytes.consume(read);
            match result {
                DecoderResult::Malformed(..) => (buffer[written], written) = (0xFF, written + 1),
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
            }
            if written > 0 {
                return Ok(written);
            }
        }
        Ok(0)
    }
}
