//! Streams a file of any supported encoding as UTF-8, in constant memory.
//!
//! Both tools read through this, so they agree on what a file says and on its line and column numbers.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use encoding_rs::{Decoder, Encoding, UTF_8};

use crate::sys::text::utf8::starts_character;
use crate::sys::text::{NotText, check_unmarked, guess, mark};

const BUFFER: usize = 64 * 1024;
/// The encoding is chosen from at least this much text, unless the file ends sooner.
const SAMPLE: usize = 16 * 1024;
/// How much ASCII is kept before the first other byte, so that the detector sees the whole word.
const LEAD: usize = 32;

/// Returns true once the call should stop. It is polled between reads.
pub(super) type Cancelled<'a> = &'a (dyn Fn() -> bool + Sync);

/// Working memory, which one thread reuses for file after file.
pub(super) struct Buffers {
    raw: Vec<u8>,
    decoded: String,
}

impl Buffers {
    pub(super) fn new() -> Self {
        Self { raw: vec![0; BUFFER], decoded: String::new() }
    }
}

/// What to do with invalid bytes in a UTF-8 file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Invalid {
    /// Each invalid byte becomes U+FFFD, and every chunk has whole characters.
    Replace,
    /// Invalid bytes pass through, which saves checking and copying the text.
    Keep,
}

/// How a file was decoded. This is final once the whole file has been read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Decoding {
    pub(super) encoding: &'static Encoding,
    /// A byte-order mark named the encoding.
    pub(super) marked: bool,
    pub(super) lossy: bool,
}

enum Mode {
    /// There has been only ASCII so far. The choice waits for the first other byte, however late that comes.
    Undecided,
    Verbatim,
    Decode(Decoder),
}

pub(super) struct Text<'a, R> {
    source: R,
    buffers: &'a mut Buffers,
    cancelled: Cancelled<'a>,
    invalid: Invalid,
    mode: Mode,
    pub(super) decoding: Decoding,
    /// The part of `raw` that is still to be decoded.
    unread: Range<usize>,
    /// The text that is not yet handed out. It is in `decoded` under `Mode::Decode`, and otherwise in `raw`.
    ready: Range<usize>,
    source_ended: bool,
    finished: bool,
}

impl<'a, R: Read> Text<'a, R> {
    /// Reads the start of `source`. The inner error says what it holds instead of text.
    pub(super) fn open(
        source: R,
        buffers: &'a mut Buffers,
        invalid: Invalid,
        cancelled: Cancelled<'a>,
    ) -> io::Result<Result<Self, NotText>> {
        let mut text = Self {
            source,
            buffers,
            cancelled,
            invalid,
            mode: Mode::Undecided,
            decoding: Decoding { encoding: UTF_8, marked: false, lossy: false },
            unread: 0..0,
            ready: 0..0,
            source_ended: false,
            finished: false,
        };
        text.top_up()?;
        let head = &text.buffers.raw[text.unread.clone()];
        match mark(head) {
            Ok(Some((encoding, length))) => {
                text.unread.start = length;
                text.decoding.marked = true;
                text.choose(encoding);
            }
            Ok(None) => return Ok(check_unmarked(head).map(|()| text)),
            Err(what) => return Ok(Err(what)),
        }
        Ok(Ok(text))
    }

    /// All the remaining text, if it is a single chunk, as most source files are.
    pub(super) fn whole(&mut self) -> io::Result<Option<&[u8]>> {
        self.fill_buf()?;
        if self.finished { self.fill_buf().map(Some) } else { Ok(None) }
    }

    fn choose(&mut self, encoding: &'static Encoding) {
        self.decoding.encoding = encoding;
        self.mode = if encoding == UTF_8 && self.invalid == Invalid::Keep {
            Mode::Verbatim
        } else {
            Mode::Decode(encoding.new_decoder_without_bom_handling())
        };
    }

    /// Fills the buffer completely, so that the chosen encoding never depends on how reads are split.
    fn top_up(&mut self) -> io::Result<()> {
        if self.source_ended || self.unread.len() == BUFFER {
            return Ok(());
        }
        if (self.cancelled)() {
            return Err(io::Error::other("cancelled"));
        }
        self.buffers.raw.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        while self.unread.end < BUFFER && !self.source_ended {
            match self.source.read(&mut self.buffers.raw[self.unread.end..]) {
                Ok(0) => self.source_ended = true,
                Ok(length) => self.unread.end += length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Moves text from `unread` to `ready`, or else settles the encoding.
    fn advance(&mut self) {
        let Buffers { raw, decoded } = &mut *self.buffers;
        let bytes = &raw[self.unread.clone()];
        let start = self.unread.start;
        match &mut self.mode {
            Mode::Undecided => {
                // `is_ascii` stays quick in a build for size, and `ascii_valid_up_to` does not.
                let ascii = if bytes.is_ascii() { bytes.len() } else { Encoding::ascii_valid_up_to(bytes) };
                let sample = &bytes[ascii.saturating_sub(LEAD)..];
                let taken = if ascii == bytes.len() {
                    ascii
                } else if sample.len() < SAMPLE && !self.source_ended {
                    bytes.len() - sample.len()
                } else {
                    let encoding = guess(sample, self.source_ended);
                    return self.choose(encoding);
                };
                self.ready = start..start + taken;
                self.unread.start += taken;
            }
            Mode::Verbatim => {
                self.ready = self.unread.clone();
                self.unread.start = self.unread.end;
            }
            Mode::Decode(decoder) => {
                decoded.clear();
                // With room for the worst case, one call takes all the input.
                decoded.reserve(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(4 * BUFFER));
                let (_, taken, replaced) = decoder.decode_to_string(bytes, decoded, self.source_ended);
                self.decoding.lossy |= replaced;
                self.ready = 0..decoded.len();
                self.unread.start += taken;
            }
        }
        self.finished = self.source_ended && self.unread.is_empty();
    }
}

impl<R: Read> BufRead for Text<'_, R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.ready.is_empty() && !self.finished {
            self.top_up()?;
            self.advance();
        }
        Ok(match self.mode {
            Mode::Decode(_) => &self.buffers.decoded.as_bytes()[self.ready.clone()],
            Mode::Undecided | Mode::Verbatim => &self.buffers.raw[self.ready.clone()],
        })
    }

    fn consume(&mut self, amount: usize) {
        self.ready.start += amount;
    }
}

impl<R: Read> Read for Text<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(into)?;
        self.consume(length);
        Ok(length)
    }
}

pub(super) fn count_characters(utf8: &[u8]) -> u64 {
    utf8.iter().filter(|&&byte| starts_character(byte)).count() as u64
}

#[cfg(test)]
mod tests {
    use encoding_rs::{UTF_16BE, WINDOWS_1252};

    use super::*;

    fn decode(bytes: &[u8], invalid: Invalid) -> (String, Decoding) {
        let mut buffers = Buffers::new();
        let mut text = Text::open(bytes, &mut buffers, invalid, &|| false).unwrap().unwrap();
        let decoded = io::read_to_string(&mut text).unwrap();
        (decoded, text.decoding)
    }

    #[test]
    fn the_first_accent_decides_wherever_it_falls_in_a_buffer() {
        for padding in (BUFFER - 6..BUFFER + 2).chain([0, BUFFER - SAMPLE, 3 * BUFFER - 4]) {
            let text = " ".repeat(padding) + "café crème, déjà payé\n";
            for encoding in [UTF_8, WINDOWS_1252] {
                for invalid in [Invalid::Replace, Invalid::Keep] {
                    let (decoded, decoding) = decode(&encoding.encode(&text).0, invalid);
                    assert!(decoded == text, "{} after {padding} bytes", encoding.name());
                    assert_eq!(decoding, Decoding { encoding, marked: false, lossy: false });
                }
            }
        }
    }

    #[test]
    fn a_surrogate_pair_survives_the_end_of_a_buffer() {
        let text = "a".repeat(BUFFER / 2 - 2) + "🎉\n";
        let bytes: Vec<u8> = format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect();
        let (decoded, decoding) = decode(&bytes, Invalid::Replace);
        assert!(decoded == text);
        assert_eq!(decoding, Decoding { encoding: UTF_16BE, marked: true, lossy: false });
    }

    #[test]
    fn a_file_cut_inside_a_character_is_lossy() {
        let (decoded, decoding) = decode(&"déjà €".as_bytes()[..9], Invalid::Replace);
        assert_eq!((decoded.as_str(), decoding.lossy), ("déjà \u{FFFD}", true));
    }
}
