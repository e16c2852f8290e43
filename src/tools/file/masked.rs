//! Masks the secrets in the parts of a file that a result shows.
//!
//! The executor masks only whole secrets. Whatever cuts a text or puts something between its lines has to
//! mask first, by where the secrets lie in the text around the part. Each line of a secret gets its own
//! mask, so line numbers and columns stay those of the file.

use std::io::{self, BufRead};
use std::ops::Range;

use crate::engine::ext::Vars;

/// A text, and where its secrets lie.
pub(super) struct Masked<'a> {
    text: &'a [u8],
    secrets: Vec<(Range<usize>, &'a str)>,
}

impl<'a> Masked<'a> {
    pub(super) fn of(text: &'a str, vars: &'a Vars) -> Self {
        Self { text: text.as_bytes(), secrets: vars.secrets_in(text) }
    }

    /// Like [`Self::of`], for a text that may have invalid bytes. They show as U+FFFD.
    pub(super) fn of_bytes(text: &'a [u8], vars: &'a Vars) -> Self {
        let mut valid = String::with_capacity(text.len());
        for chunk in text.utf8_chunks() {
            valid.push_str(chunk.valid());
            valid.extend(chunk.invalid().iter().map(|_| '?'));
        }
        Self { text, secrets: vars.secrets_in(&valid) }
    }

    /// Returns `range` of the text, with a mask on each line for any piece of a secret.
    pub(super) fn get(&self, range: Range<usize>) -> String {
        let plain = |range: Range<usize>| String::from_utf8_lossy(&self.text[range]);
        let mut out = String::new();
        let mut done = range.start;
        for (secret, mask) in self.touching(range.clone()) {
            let piece = secret.start.max(range.start)..secret.end.min(range.end);
            out.push_str(&plain(done..piece.start));
            done = piece.end;
            for line in self.text[piece].split_inclusive(|byte| *byte == b'\n') {
                out.extend([*mask, if line.ends_with(b"\n") { "\n" } else { "" }]);
            }
        }
        out + &plain(done..range.end)
    }

    pub(super) fn hides_any_of(&self, range: Range<usize>) -> bool {
        self.touching(range).next().is_some()
    }

    fn touching(&self, range: Range<usize>) -> impl Iterator<Item = &(Range<usize>, &'a str)> {
        let first = self.secrets.partition_point(|(secret, _)| secret.end <= range.start);
        self.secrets[first..].iter().take_while(move |(secret, _)| secret.start < range.end)
    }
}

/// Gives masked parts of a text that is too large to hold, in the order of their places in it.
pub(super) struct MaskedStream<'a, R> {
    source: R,
    vars: &'a Vars,
    /// The stretch of the text around the latest part, and the offset at which it starts.
    held: Vec<u8>,
    offset: u64,
}

impl<'a, R: BufRead> MaskedStream<'a, R> {
    pub(super) fn new(source: R, vars: &'a Vars) -> Self {
        Self { source, vars, held: Vec::new(), offset: 0 }
    }

    /// Masks `part`, which another reader of the same text has found at the offset `start`.
    pub(super) fn get(&mut self, start: u64, part: &[u8]) -> io::Result<String> {
        let reach = self.vars.secret_reach() as u64;
        self.hold(start.saturating_sub(reach)..start + part.len() as u64 + reach)?;
        let from = start.saturating_sub(self.offset) as usize;
        let range = from..from + part.len();
        if self.held.get(range.clone()) != Some(part) {
            return Err(io::Error::other("changed meanwhile"));
        }
        Ok(Masked::of_bytes(&self.held, self.vars).get(range))
    }

    /// Reads on to the end of `wanted`, and keeps nothing from before its start.
    fn hold(&mut self, wanted: Range<u64>) -> io::Result<()> {
        loop {
            let stale = wanted.start.saturating_sub(self.offset).min(self.held.len() as u64);
            self.held.drain(..stale as usize);
            self.offset += stale;
            let missing = wanted.end.saturating_sub(self.offset + self.held.len() as u64);
            let chunk = self.source.fill_buf()?;
            let taken = missing.min(chunk.len() as u64) as usize;
            if taken == 0 {
                return Ok(());
            }
            self.held.extend_from_slice(&chunk[..taken]);
            self.source.consume(taken);
        }
    }
}
