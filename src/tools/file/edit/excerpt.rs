//! Parts of a file as a result shows them.
//!
//! The executor masks only whole secrets. Whatever cuts a text or puts something between its lines has to
//! mask first, by where the secrets lie in all of it.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr};

use crate::tool::Vars;
use crate::tools::file::matcher::STRAY_BYTES;
use crate::tools::file::words::push_escaped;

/// The most bytes shown of one line.
const WIDTH: usize = 300;

pub(super) struct Excerpts<'a> {
    text: &'a str,
    secrets: Vec<(Range<usize>, &'a str)>,
}

impl<'a> Excerpts<'a> {
    pub(super) fn of(text: &'a str, vars: &'a Vars) -> Self {
        Self { text, secrets: vars.secrets_in(text) }
    }

    /// That part of the text, with a mask on each line for any piece of a secret.
    pub(super) fn get(&self, range: Range<usize>) -> String {
        let first = self.secrets.partition_point(|(secret, _)| secret.end <= range.start);
        let (mut out, mut done) = (String::new(), range.start);
        for (secret, mask) in self.secrets[first..].iter().take_while(|(secret, _)| secret.start < range.end)
        {
            let piece = secret.start.max(range.start)..secret.end.min(range.end);
            out.push_str(&self.text[done..piece.start]);
            done = piece.end;
            for line in self.text[piece].split_inclusive('\n') {
                out.extend([*mask, if line.ends_with('\n') { "\n" } else { "" }]);
            }
        }
        out + &self.text[done..range.end]
    }
}

/// `line` without its end, on one line of output. If it is long, only the part around the byte `focus`.
pub(super) fn clip(line: &str, focus: usize) -> String {
    let line = line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line));
    let start =
        line.floor_char_boundary(focus.saturating_sub(WIDTH / 3).min(line.len().saturating_sub(WIDTH)));
    let end = line.floor_char_boundary(start + WIDTH);
    let mut out = String::from(if start > 0 { "[…]" } else { "" });
    push_escaped(
        &mut out,
        &line[start..end].replace(|character| STRAY_BYTES.contains(&character), "\u{FFFD}"),
    );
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
