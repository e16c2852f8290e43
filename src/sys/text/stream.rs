//! Reads a stream of UTF-8 or UTF-16 as UTF-8, and never waits for input that is not needed yet.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, UTF_8};

use super::{NotText, identify, mark};

/// Reads `source` as UTF-8. It is decoded from UTF-16 if its byte-order mark says so, and the mark is kept.
pub(crate) fn as_utf8(source: impl Read + Send + 'static) -> io::Result<BufReader<Box<dyn Read + Send>>> {
    let mut source = BufReader::new(source);
    let mut start = Vec::new();
    source.by_ref().take(2).read_to_end(&mut start)?;
    // It takes four bytes to tell UTF-16 from UTF-32.
    if start == [0xFF, 0xFE] || start.contains(&0) {
        source.by_ref().take(2).read_to_end(&mut start)?;
    }
    // Whatever else has arrived helps to name what cannot be read.
    let head = [&start, source.buffer()].concat();
    let refuse = |what: NotText| io::Error::other(format!("it is {what}: {}", what.advice()));
    let encoding = mark(&head).map_err(refuse)?.map(|(encoding, _)| encoding);
    if encoding.is_none()
        && let Some(what) = identify(&head).or(start.contains(&0).then_some(NotText::Binary(None)))
    {
        return Err(refuse(what));
    }
    let bytes = io::Cursor::new(start).chain(source);
    Ok(BufReader::new(match encoding.filter(|encoding| *encoding != UTF_8) {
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
    /// This is `None` once the stream has ended.
    decoder: Option<Decoder>,
}

impl<R: Read> Read for Utf16<R> {
    /// Only a `BufReader` calls this, so `buffer` has room for many characters.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let source = self.bytes.fill_buf()?;
            let room = buffer.len() - 1;
            let is_last = source.is_empty();
            let (result, read, mut written) =
                decoder.decode_to_utf8_without_replacement(source, &mut buffer[..room], is_last);
            self.bytes.consume(read);
            match result {
                DecoderResult::Malformed(..) => {
                    buffer[written] = 0xFF;
                    written += 1;
                }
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
