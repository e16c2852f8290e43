//! The latest output of a background job, in bounded memory.

use crate::engine::ext::Vars;
use crate::sys::text::utf8::{partial_character, whole_characters};

/// How many bytes are kept at least. Up to twice as many are held, so that old output is seldom moved.
const KEPT: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Log {
    text: Vec<u8>,
    dropped_lines: usize,
    /// Where in `text` the last poll stopped.
    shown: usize,
    /// How many bytes were dropped before a poll could show them.
    missed: usize,
}

/// Some lines of a log.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Page {
    pub(super) text: Vec<u8>,
    /// Which lines these are, and how to get others.
    pub(super) note: String,
}

impl Log {
    pub(super) fn add(&mut self, bytes: &[u8]) {
        self.text.extend_from_slice(bytes);
        if self.text.len() > 2 * KEPT {
            let excess = self.text.len() - KEPT;
            let line_start = memchr::memrchr(b'\n', &self.text[..excess]).map(|end| end + 1);
            let cut = line_start.filter(|&start| start > excess / 2);
            let cut = cut.unwrap_or_else(|| excess + partial_character(&self.text[excess..]));
            self.dropped_lines += memchr::memchr_iter(b'\n', &self.text[..cut]).count();
            self.missed += cut.saturating_sub(self.shown);
            self.shown = self.shown.saturating_sub(cut);
            self.text.drain(..cut);
        }
    }

    /// Returns the output since the last call, and how many bytes before it are lost. Unless the output
    /// `is_complete`, half a character or half a secret waits for the rest.
    pub(super) fn take_new(&mut self, is_complete: bool, vars: &Vars) -> (Vec<u8>, usize) {
        let mut new = &self.text[self.shown..];
        if !is_complete {
            new = &new[..whole_characters(&new[..new.len() - vars.begun_secret(new)])];
        }
        self.shown += new.len();
        (new.to_vec(), std::mem::take(&mut self.missed))
    }

    /// Returns at most `limit` lines from line `first`, or the last lines if `first` is zero.
    pub(super) fn page(&self, first: usize, limit: usize) -> Result<Page, String> {
        let lines = || self.text.split_inclusive(|&byte| byte == b'\n');
        let oldest = self.dropped_lines + 1;
        let total = self.dropped_lines + lines().count();
        let first = match first {
            _ if total == 0 => return Ok(Page { text: Vec::new(), note: "no output".to_owned() }),
            0 => (total + 1).saturating_sub(limit).max(oldest),
            _ if first > total => {
                return Err(format!("offset {first} is past the end: the last line is {total}"));
            }
            _ if first < oldest => {
                return Err(format!(
                    "line {first} is no longer kept: use an offset from {oldest}, and send so much output to a file"
                ));
            }
            _ => first,
        };
        let last = total.min((first - 1).saturating_add(limit));
        let way = match (first > oldest, last < total) {
            (_, true) => format!("; continue with offset={}", last + 1),
            (true, false) => format!("; offset={oldest} starts at the oldest"),
            (false, false) => String::new(),
        };
        let text = lines().skip(first - oldest).take(limit).flatten().copied().collect();
        Ok(Page { text, note: format!("lines {first}-{last} of {total}{way}") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_keep_their_numbers_and_lost_bytes_are_counted_once_the_start_is_dropped() {
        let mut log = Log::default();
        let mut written = 0;
        for number in 1..=400_000 {
            let line = format!("{number}\n");
            written += line.len();
            log.add(line.as_bytes());
        }
        assert_eq!(log.page(399_990, 2).unwrap().text, b"399990\n399991\n");
        assert!(log.page(1, 2).unwrap_err().contains("no longer kept"));
        let (new, missed) = log.take_new(true, &Vars::default());
        assert!(missed > 0 && new.len() >= KEPT);
        assert_eq!(new.len() + missed, written);
        assert_eq!(log.take_new(true, &Vars::default()), (Vec::new(), 0));
    }

    #[test]
    fn a_character_that_is_split_between_polls_comes_whole() {
        let mut log = Log::default();
        log.add(&"aé".as_bytes()[..2]);
        assert_eq!(log.take_new(false, &Vars::default()).0, b"a");
        log.add(&"aé".as_bytes()[2..]);
        assert_eq!(log.take_new(false, &Vars::default()).0, "é".as_bytes());
    }
}
