//! Lines of a file as a result shows them.

use memchr::{memchr, memchr_iter, memrchr};

use crate::tools::file::matcher::STRAY_BYTES;
use crate::tools::file::words::push_escaped;

/// The most bytes shown of one line.
const WIDTH: usize = 300;

/// Fits `line`, without its end, on one line of output. A long line is cut to the part around the byte
/// `focus`.
pub(super) fn clip(line: &str, focus: usize) -> String {
    let line = line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line));
    let start =
        line.floor_char_boundary(focus.saturating_sub(WIDTH / 3).min(line.len().saturating_sub(WIDTH)));
    let end = line.floor_char_boundary(start + WIDTH);
    let mut out = String::from(if start > 0 { "[…]" } else { "" });
    let shown = line[start..end].replace(|character| STRAY_BYTES.contains(&character), "\u{FFFD}");
    push_escaped(&mut out, &shown);
    out + if end < line.len() { "[…]" } else { "" }
}

pub(super) fn line_feeds(text: &[u8]) -> usize {
    memchr_iter(b'\n', text).count()
}

/// The number, from 1, of the line that holds the byte `at`.
pub(super) fn line_at(text: &str, at: usize) -> usize {
    1 + line_feeds(&text.as_bytes()[..at.min(text.len())])
}

/// The start of the line that holds the byte `at`.
pub(super) fn line_start(text: &str, at: usize) -> usize {
    memrchr(b'\n', &text.as_bytes()[..at]).map_or(0, |feed| feed + 1)
}

/// The start of the line after the one that holds the byte `at`, or else the end of the text.
pub(super) fn next_line(text: &str, at: usize) -> usize {
    memchr(b'\n', &text.as_bytes()[at..]).map_or(text.len(), |gap| at + gap + 1)
}
