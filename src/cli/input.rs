//! Reads stdin, which may be UTF-8, or UTF-16 with a byte-order mark.

use std::io::{self, BufRead, BufReader, Read};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::console::Stop;
use crate::sys::text::as_utf8;
use crate::sys::text::show::excerpt;

/// The most text that one value on stdin may be.
const MAX_VALUE_BYTES: usize = 256 << 20;

const NOT_UNICODE: &str = "is neither UTF-8 nor UTF-16: save it as UTF-8";

const BOM: &str = "\u{feff}";

/// Stdin, as UTF-8.
pub(super) struct Input(BufReader<Box<dyn Read + Send>>);

impl Input {
    pub(super) fn open() -> Result<Self, Stop> {
        Self::try_open().map_err(unreadable)
    }

    /// Opens stdin for a caller that words the error itself.
    pub(super) fn try_open() -> io::Result<Self> {
        as_utf8(io::stdin()).map(Self)
    }

    /// Reads all the rest as text, up to a little more than `limit` bytes. Leading blanks and byte-order
    /// marks are dropped.
    pub(super) fn text(mut self, limit: usize) -> Result<String, Stop> {
        // Other characters start with the same byte as a byte-order mark, so the mark is dropped only as a
        // whole.
        self.skip_while(u8::is_ascii_whitespace).map_err(unreadable)?;
        let mut bytes = Vec::new();
        self.0.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.len() > limit {
            // The caller refuses the text for its size, wherever the cut fell.
            return Ok(String::from_utf8_lossy(&bytes).into_owned());
        }
        let text = str::from_utf8(&bytes).map_err(|_| Stop::Unusable(format!("stdin {NOT_UNICODE}")))?;
        Ok(text.trim_start_matches(|c: char| c.is_ascii_whitespace() || BOM.contains(c)).into())
    }

    /// Gives the next JSON value as soon as its last byte has come. The error says why the input is not one.
    pub(super) fn value(&mut self) -> Result<Option<Box<RawValue>>, String> {
        let is_blank = |byte: &u8| byte.is_ascii_whitespace() || BOM.as_bytes().contains(byte);
        let start = self.skip_while(is_blank).map_err(|error| error.to_string())?;
        if start.is_empty() {
            return Ok(None);
        }
        if !start.starts_with(['{', '[']) {
            let hint = match start.starts_with("data:") || start.starts_with("event:") {
                true => "that is an event stream, so send the whole reply instead",
                false => "send an assistant message or an API response, as a JSON object",
            };
            return Err(format!("it is not JSON, but starts with `{}`; {hint}", excerpt(&start)));
        }
        let input = self.0.by_ref().take(MAX_VALUE_BYTES as u64);
        let mut recorded = RecordingReader { input, bytes: Vec::new() };
        match IgnoredAny::deserialize(&mut serde_json::Deserializer::from_reader(&mut recorded)) {
            Ok(_) => {
                let text = String::from_utf8(recorded.bytes).map_err(|_| format!("it {NOT_UNICODE}"))?;
                RawValue::from_string(text).map(Some).map_err(|error| error.to_string())
            }
            Err(_) if recorded.bytes.len() == MAX_VALUE_BYTES => {
                Err("it is larger than the limit of 256 MiB".into())
            }
            Err(error) if error.is_eof() => {
                Err("the input ends in the middle of it; send the whole JSON value".into())
            }
            Err(error) => Err(format!("it is not valid JSON: {error}")),
        }
    }

    /// Skips the bytes that are `is_blank`, and gives the start of the line that follows.
    fn skip_while(&mut self, is_blank: impl Fn(&u8) -> bool) -> io::Result<String> {
        loop {
            let buffer = self.0.fill_buf()?;
            let blanks = buffer.iter().take_while(|byte| is_blank(byte)).count();
            if blanks == 0 {
                let line = buffer.iter().take(100).take_while(|&&byte| byte != b'\n').count();
                return Ok(String::from_utf8_lossy(&buffer[..line]).into_owned());
            }
            self.0.consume(blanks);
        }
    }
}

fn unreadable(error: io::Error) -> Stop {
    Stop::Unusable(format!("cannot read stdin: {error}"))
}

/// Keeps the bytes that the parser reads. It reads one at a time, and so none past the end of the value.
struct RecordingReader<R> {
    input: R,
    bytes: Vec<u8>,
}

impl<R: Read> Read for RecordingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).inspect(|&length| self.bytes.extend(&buffer[..length]))
    }
}
