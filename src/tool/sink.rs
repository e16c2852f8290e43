//! Where a call's output goes: it keeps the start and the end, in bounded memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use super::lock;

/// Holds the first and last bytes written, `limit` in all, and counts the rest.
#[derive(Debug)]
pub(crate) struct Sink {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
}

impl Sink {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, head: Vec::new(), tail: VecDeque::new(), total: 0 }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.total == 0
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (first, rest) = bytes.split_at(bytes.len().min(self.limit / 2 - self.head.len()));
        self.head.extend_from_slice(first);

        let room = self.limit - self.limit / 2;
        let last = &rest[rest.len().saturating_sub(room)..];
        self.tail.drain(..(self.tail.len() + last.len()).saturating_sub(room));
        self.tail.extend(last);
    }

    /// Ends the current line, if one is begun.
    pub(crate) fn end_line(&mut self) {
        if self.tail.back().or(self.head.last()).is_some_and(|&last| last != b'\n') {
            self.write(b"\n");
        }
    }

    /// What was written, with a note in place of anything left out.
    pub(crate) fn render(&self) -> String {
        let tail: Vec<u8> = self.tail.iter().copied().collect();
        if self.total == (self.head.len() + tail.len()) as u64 {
            return decode(&[&self.head[..], &tail].concat());
        }
        let head = &self.head[..whole_characters(&self.head)];
        let tail = &tail[tail.iter().take(3).take_while(|&&byte| is_continuation(byte)).count()..];
        let (total, omitted) = (self.total, self.total - (head.len() + tail.len()) as u64);
        let note = format!(
            "\n[{omitted} of {total} bytes left out here. To see them, ask for less at a time, \
             or have the tool's max_output raised.]\n"
        );
        decode(&[head, note.as_bytes(), tail].concat())
    }
}

fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

/// The length of `bytes` without a character that the end cuts through.
fn whole_characters(bytes: &[u8]) -> usize {
    let last = bytes.iter().rposition(|&byte| !is_continuation(byte)).unwrap_or(0);
    match std::str::from_utf8(&bytes[last..]) {
        Err(error) if error.error_len().is_none() => last,
        _ => bytes.len(),
    }
}

/// Text from bytes. A byte that is not UTF-8 is spelt out rather than lost.
fn decode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    let mut escaped = 0;
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        escaped += chunk.invalid().len();
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    if escaped > 0 {
        text.push_str(&format!(
            "\n[The output is not all UTF-8: {escaped} of its bytes are shown as \\xNN.]"
        ));
    }
    text
}

/// Streams into a call's result. [`Context::output`](super::Context::output) gives one.
///
/// What is written comes before the tool's return value, and survives an error or a timeout.
/// Writing never fails and never blocks, and memory stays within the tool's `max_output`.
#[derive(Debug, Clone)]
pub struct Writer(pub(super) Arc<Mutex<Sink>>);

impl Writer {
    /// Adds text or bytes. A character may be split between two writes.
    pub fn push(&self, bytes: impl AsRef<[u8]>) {
        lock(&self.0).write(bytes.as_ref());
    }

    /// Adds formatted text, so that `write!` and `writeln!` work with nothing to unwrap.
    pub fn write_fmt(&self, text: fmt::Arguments<'_>) {
        self.push(fmt::format(text));
    }

    /// What has been written so far, as the model would see it.
    pub fn contents(&self) -> String {
        lock(&self.0).render()
    }
}

impl io::Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_head_the_count_and_the_tail_add_up_however_the_text_is_split(
            text in "[aé漢🦀]{0,60}", limit in 0_usize..80, step in 1_usize..9,
        ) {
            let mut sink = Sink::new(limit);
            text.as_bytes().chunks(step).for_each(|chunk| sink.write(chunk));
            let shown = sink.render();
            if text.len() <= limit {
                prop_assert_eq!(shown, text);
            } else {
                let [head, note, tail] = shown.split('\n').collect::<Vec<_>>()[..] else { panic!("{shown}") };
                let omitted: usize = note[1..].split(' ').next().unwrap().parse().unwrap();
                prop_assert!(text.starts_with(head) && text.ends_with(tail));
                prop_assert!(head.len() + tail.len() <= limit);
                prop_assert_eq!(head.len() + omitted + tail.len(), text.len());
            }
        }
    }

    #[test]
    fn bytes_that_are_not_utf8_are_spelt_out_and_flagged() {
        let mut sink = Sink::new(100);
        sink.write(b"caf\xe9 ok");
        assert_eq!(
            sink.render(),
            "caf\\xe9 ok\n[The output is not all UTF-8: 1 of its bytes are shown as \\xNN.]"
        );
    }
}
