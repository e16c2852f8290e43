//! One pass over a text that keeps a bounded stretch of it and counts the rest.

use std::io::{self, BufRead};

use memchr::{memchr, memchr_iter};

use super::Position;
use crate::sys::text::utf8::starts_character;
use crate::tools::file::text::count_characters;

#[derive(Default)]
pub(super) struct Window {
    /// The text around the start position, line ends included. It may stop anywhere.
    pub(super) text: String,
    /// Where the start position is in `text`. The text before it is only there to find secrets.
    pub(super) start: usize,
    /// Characters in the whole of the start line, without its line end.
    pub(super) first_line_length: u64,
    pub(super) totals: Totals,
}

#[derive(Default)]
pub(super) struct Totals {
    pub(super) line_feeds: u64,
    /// Line feeds that follow a carriage return.
    pub(super) crlfs: u64,
    pub(super) carriage_returns: u64,
    last_byte: Option<u8>,
}

impl Totals {
    pub(super) fn lines(&self) -> u64 {
        self.line_feeds + u64::from(self.lacks_final_newline())
    }

    pub(super) fn lacks_final_newline(&self) -> bool {
        self.last_byte.is_some_and(|byte| byte != b'\n')
    }

    pub(super) fn all_crlf(&self) -> bool {
        self.crlfs > 0 && self.crlfs == self.line_feeds
    }

    fn add(&mut self, chunk: &[u8]) {
        self.line_feeds += memchr_iter(b'\n', chunk).count() as u64;
        self.crlfs += u64::from(self.last_byte == Some(b'\r') && chunk.starts_with(b"\n"));
        for at in memchr_iter(b'\r', chunk) {
            self.carriage_returns += 1;
            self.crlfs += u64::from(chunk.get(at + 1) == Some(&b'\n'));
        }
        self.last_byte = chunk.last().copied();
    }
}

impl Window {
    /// Reads all of `text`, which must be valid UTF-8. Keeps up to `capacity` bytes from `start` on, and
    /// `margin` more on either side.
    pub(super) fn scan(
        text: &mut impl BufRead,
        start: Position,
        capacity: usize,
        margin: usize,
    ) -> io::Result<Self> {
        let mut window = Self::default();
        let capacity = capacity.saturating_add(margin);
        let mut before = Vec::new();
        let mut kept = Vec::new();
        loop {
            let chunk = text.fill_buf()?;
            if chunk.is_empty() {
                break;
            }
            let first_line = window.totals.line_feeds + 1;
            window.totals.add(chunk);
            let wanted = if first_line > start.line {
                chunk
            } else if window.totals.line_feeds + 1 >= start.line {
                window.enter_start_line(skip_lines(chunk, start.line - first_line), start.column)
            } else {
                &[]
            };
            let passed = &chunk[..chunk.len() - wanted.len()];
            before.extend_from_slice(&passed[passed.len().saturating_sub(margin)..]);
            before.drain(..before.len().saturating_sub(margin));
            kept.extend_from_slice(&wanted[..wanted.len().min(capacity - kept.len())]);
            let length = chunk.len();
            text.consume(length);
        }
        if window.totals.all_crlf() && start.line <= window.totals.line_feeds {
            window.first_line_length -= 1;
        }
        // The margin may have split the first character, and the capacity the last.
        window.text = before.utf8_chunks().map(|chunk| chunk.valid()).collect();
        window.start = window.text.len();
        window.text += kept.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        Ok(window)
    }

    /// Measures the part of the start line that opens `rest`, and drops what lies before `column`.
    fn enter_start_line<'a>(&mut self, rest: &'a [u8], column: u64) -> &'a [u8] {
        let line = &rest[..memchr(b'\n', rest).unwrap_or(rest.len())];
        let to_skip = column.saturating_sub(1).checked_sub(self.first_line_length);
        let length = count_characters(line);
        self.first_line_length += length;
        let Some(to_skip) = to_skip else { return rest };
        if to_skip >= length {
            return &rest[line.len()..];
        }
        let mut starts = (0..line.len()).filter(|&at| starts_character(line[at]));
        &rest[starts.nth(to_skip as usize).unwrap_or(line.len())..]
    }
}

fn skip_lines(chunk: &[u8], lines: u64) -> &[u8] {
    let skipped = memchr_iter(b'\n', chunk).take(lines as usize).last();
    &chunk[skipped.map_or(0, |at| at + 1)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_is_the_same_however_the_text_is_split() {
        for chunk in 1..20 {
            let mut text = io::BufReader::with_capacity(chunk, "a\r\nbé€d\r\nefgé\r\nh".as_bytes());
            let window = Window::scan(&mut text, Position { line: 2, column: 3 }, 7, 3).unwrap();
            assert_eq!(window.text.split_at(window.start), ("bé", "€d\r\nefg"));
            assert_eq!(window.first_line_length, 4);
            assert_eq!((window.totals.lines(), window.totals.crlfs), (4, 3));
        }
    }
}
