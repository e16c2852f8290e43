//! Splits a file into lines, whatever its line breaks and its Unicode encoding, and holds one line at a time.

use std::io::{self, BufRead, BufReader, Read};

use crate::sys::text::as_utf8;

pub(super) const MAX_LINE_MIB: usize = 16;
const MAX_LINE_BYTES: usize = MAX_LINE_MIB << 20;

/// A line that is not blank.
pub(super) struct Line {
    /// The line's number, counted from 1 as an editor does.
    pub(super) number: u64,
    /// The trimmed line, which is UTF-8 unless the file is damaged here.
    pub(super) bytes: Vec<u8>,
    /// Whether the line is over the limit, so that `bytes` is only its start.
    pub(super) is_cut: bool,
}

pub(super) struct LineReader {
    source: BufReader<Box<dyn Read + Send>>,
    number: u64,
    /// Whether the last line ended with a CR, to which an LF may belong.
    after_cr: bool,
}

impl LineReader {
    pub(super) fn new(source: impl Read + Send + 'static) -> io::Result<Self> {
        Ok(Self { source: as_utf8(source)?, number: 0, after_cr: false })
    }

    /// Reads the next line, blank or not.
    fn read(&mut self) -> io::Result<Option<Line>> {
        let mut bytes = Vec::new();
        let mut is_cut = false;
        loop {
            let buffer = match self.source.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                buffer => buffer?,
            };
            match buffer {
                [] if bytes.is_empty() => return Ok(None),
                [] => break,
                _ => {}
            }
            let start = usize::from(std::mem::take(&mut self.after_cr) && buffer[0] == b'\n');
            let rest = &buffer[start..];
            let end = rest.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let length = end.unwrap_or(rest.len());
            let room = MAX_LINE_BYTES - bytes.len();
            bytes.extend(&rest[..length.min(room)]);
            is_cut |= length > room;
            self.after_cr = rest.get(length) == Some(&b'\r');
            self.source.consume(start + length + usize::from(end.is_some()));
            if end.is_some() {
                break;
            }
        }
        self.number += 1;
        // Files that were joined have a byte-order mark at the start of each.
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii().to_vec();
        Ok(Some(Line { number: self.number, bytes, is_cut }))
    }
}

impl Iterator for LineReader {
    type Item = io::Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        let is_blank = |line: &Line| line.bytes.is_empty() && !line.is_cut;
        std::iter::from_fn(|| self.read().transpose()).find(|line| !line.as_ref().is_ok_and(is_blank))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// A source that gives only a few bytes for each read, as a pipe may.
    struct Trickle(io::Cursor<Vec<u8>>, u64);

    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.by_ref().take(self.1).read(buffer)
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_way_to_save_a_file_gives_the_same_lines(
            lines in prop::collection::vec("(\\{[a-zé茶🍵ਊ]{0,9})?", 0..9),
            end in "\n|\r\n|\r",
            mark in "\u{feff}?",
            encoding in 0..3,
            step in 1..9_u64,
        ) {
            // Only UTF-8 is read without a mark.
            let mark = if encoding == 0 { mark } else { "\u{feff}".to_owned() };
            let text = mark + &lines.join(&end);
            let bytes = match encoding {
                0 => text.into_bytes(),
                1 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                _ => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            };
            let read = LineReader::new(Trickle(io::Cursor::new(bytes), step)).unwrap().map(Result::unwrap);
            let read: Vec<_> = read.map(|line| (line.number, String::from_utf8(line.bytes).unwrap())).collect();
            prop_assert_eq!(read, (1..).zip(lines).filter(|(_, line)| !line.is_empty()).collect::<Vec<_>>());
        }

        #[test]
        fn any_bytes_come_to_an_end(start in prop::sample::select(vec![[0xFF_u8, 0xFE], [0xFE, 0xFF], *b"{}"]), rest: Vec<u8>) {
            let lines = LineReader::new(Trickle(io::Cursor::new([&start, &rest[..]].concat()), 3));
            prop_assert!(lines.map_or(0, Iterator::count) <= rest.len() + 1);
        }
    }
}
