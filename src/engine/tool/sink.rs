//! Where a call's output goes: it keeps the start and the end, in bounded memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use super::secrets::Stream;
use super::{Context, Vars};
use crate::sys::sync::lock;
use crate::sys::text::utf8::{partial_character, whole_characters};

/// The most of one result that is held in memory for a hook or a script.
const MAX_WHOLE: usize = 16 << 20;

/// Keeps whole outputs that were too long to show.
pub(in crate::engine) trait Archive: Send + Sync {
    fn create(&self) -> io::Result<Box<dyn Saving>>;

    /// Up to `length` bytes from `offset`, and the size of the whole; `None` if it is not kept.
    fn read(&self, handle: &str, offset: u64, length: usize) -> io::Result<Option<(Vec<u8>, u64)>>;

    fn forget(&self, handle: &str);

    /// The conversation that its new outputs belong to, and are deleted with.
    fn conversation(&self) -> &Mutex<Option<String>>;
}

/// An output on its way into an [`Archive`], which takes only so much of it. Dropping it keeps nothing.
pub(in crate::engine) trait Saving: Send {
    fn add(&mut self, bytes: &[u8]) -> io::Result<()>;

    fn finish(self: Box<Self>, untrusted: bool) -> io::Result<Saved>;
}

#[derive(Debug, Clone)]
pub(in crate::engine) struct Saved {
    pub(in crate::engine) handle: String,
    pub(in crate::engine) path: Option<std::path::PathBuf>,
    pub(in crate::engine) bytes: u64,
}

/// The start and the end of an output, which are all of it unless `total` says more.
#[derive(Debug, Clone)]
pub(in crate::engine) struct HeadAndTail {
    head: Vec<u8>,
    tail: Vec<u8>,
    pub(in crate::engine) total: u64,
    /// Where the whole is, or why it is not kept.
    pub(in crate::engine) saved: Option<Result<Saved, String>>,
}

/// Masks what is written, holds its first and last bytes, `limit` in all, and archives the whole
/// once it is longer than that.
#[derive(Default)]
pub(crate) struct Sink {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
    /// What masks the bytes on their way in, if there are secrets.
    masking: Option<Box<Stream>>,
    archive: Option<Arc<dyn Archive>>,
    saving: Option<io::Result<Box<dyn Saving>>>,
    /// Whether it only holds its first `limit` bytes in `head`, as they came.
    is_verbatim: bool,
}

impl Sink {
    pub(in crate::engine) fn new(limit: usize, vars: &Vars, archive: Option<Arc<dyn Archive>>) -> Self {
        let masking = vars.secrets.clone().map(|secrets| Box::new(Stream::new(secrets)));
        Self { limit, masking, archive, ..Self::default() }
    }

    pub(in crate::engine) fn of(ctx: &Context) -> Self {
        Self::saving(ctx.max_output(), ctx)
    }

    /// Makes a sink that saves a longer output than `limit` in the archive of the call's session.
    pub(in crate::engine) fn saving(limit: usize, ctx: &Context) -> Self {
        Self::new(limit, ctx.vars(), ctx.session_state().archive.clone())
    }

    /// Makes a sink for a result that has yet to be shaped. It masks nothing, since a mask could change a key.
    pub(super) fn verbatim(limit: usize) -> Self {
        Self { limit, is_verbatim: true, ..Self::default() }
    }

    pub(super) fn into_verbatim(self) -> Vec<u8> {
        self.head
    }

    /// Makes it hold all that is written, up to [`MAX_WHOLE`] bytes, and archive nothing. This is for a result that
    /// a hook or a script reads, so that no model can reach a copy which they have not let by.
    pub(in crate::engine) fn hold_whole(&mut self) {
        let earlier = self.ends().render(|_| String::new());
        *self = Self { limit: MAX_WHOLE, masking: self.masking.take(), ..Self::default() };
        self.keep(earlier.as_bytes());
    }

    pub(in crate::engine) fn is_empty(&self) -> bool {
        self.last().is_none() && self.total == 0
    }

    fn last(&self) -> Option<u8> {
        let kept = self.tail.back().or(self.head.last()).copied();
        self.masking.as_ref().map_or(kept, |masking| masking.last())
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) {
        let Some(mut masking) = self.masking.take() else { return self.keep(bytes) };
        masking.write(bytes, |masked| self.keep(masked));
        self.masking = Some(masking);
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.is_verbatim {
            return self.head.extend_from_slice(&bytes[..bytes.len().min(self.limit - self.head.len())]);
        }
        self.total += bytes.len() as u64;
        if self.total > self.limit as u64 {
            self.save(bytes);
        }
        let (first, rest) = bytes.split_at(bytes.len().min(self.limit / 2 - self.head.len()));
        self.head.extend_from_slice(first);

        let room = self.limit - self.limit / 2;
        let last = &rest[rest.len().saturating_sub(room)..];
        self.tail.drain(..(self.tail.len() + last.len()).saturating_sub(room));
        self.tail.extend(last);
    }

    /// Adds `bytes` to the archive's copy, which is begun with all that came before them.
    fn save(&mut self, bytes: &[u8]) {
        // Before the copy is begun nothing has been left out, so the two ends are all that came before.
        let (older, newer) = self.tail.as_slices();
        let started = self.archive.take().map(|archive| {
            let mut saving = archive.create()?;
            [&self.head[..], older, newer].iter().try_for_each(|part| saving.add(part)).map(|()| saving)
        });
        let saving = started.or(self.saving.take());
        self.saving = saving.map(|saving| saving.and_then(|mut saving| saving.add(bytes).map(|()| saving)));
    }

    /// Whether the output is over the limit only once its bytes that are not UTF-8 are spelt out. If so, it is
    /// split into two ends that can be shortened.
    fn split_if_shown_too_long(&mut self) -> bool {
        let limit = self.limit as u64;
        if self.total > limit || self.total * ESCAPE_LENGTH as u64 <= limit {
            return false;
        }
        let mut all = [&self.head[..], self.tail.make_contiguous()].concat();
        let is_too_long = shown_length(&all) > self.limit;
        if is_too_long {
            self.tail = all.split_off(fitting_length(&all, self.limit / 2)).into();
            self.head = all;
        }
        is_too_long
    }

    /// Ends the current line, if one is begun.
    pub(in crate::engine) fn end_line(&mut self) {
        if self.last().is_some_and(|last| last != b'\n') {
            self.write(b"\n");
        }
    }

    fn ends(&self) -> HeadAndTail {
        HeadAndTail {
            head: self.head.clone(),
            tail: self.tail.iter().copied().collect(),
            total: self.total,
            saved: None,
        }
    }

    pub(in crate::engine) fn finish(mut self, untrusted: bool) -> HeadAndTail {
        if let Some(masking) = self.masking.take() {
            masking.finish(|masked| self.keep(masked));
        }
        let is_shown_too_long = self.split_if_shown_too_long();
        if is_shown_too_long {
            self.save(&[]);
        }
        let saved = self.saving.take().map(|saving| saving?.finish(untrusted));
        let saved = saved.map(|saved| saved.map_err(|error| error.to_string()));
        let mut ends = HeadAndTail { head: self.head, tail: self.tail.into(), total: self.total, saved };
        if is_shown_too_long || !ends.is_whole() {
            ends.shorten(self.limit);
        }
        ends
    }
}

impl HeadAndTail {
    pub(in crate::engine) fn is_whole(&self) -> bool {
        self.total == (self.head.len() + self.tail.len()) as u64
    }

    /// Leaves out more of the middle, so that what remains is shown in `limit` bytes.
    pub(in crate::engine) fn shorten(&mut self, limit: usize) {
        self.head.truncate(fitting_length(&self.head, limit / 2));
        self.tail.drain(..partial_character(&self.tail));
        let excess = shown_length(&self.tail).saturating_sub(limit - limit / 2);
        let within = fitting_length(&self.tail, excess);
        // The excess may end inside an escape, which then goes whole.
        let dropped = within + usize::from(shown_length(&self.tail[..within]) < excess);
        self.tail.drain(..dropped);
    }

    /// The text, with a note in place of anything left out. `way` is told where the gap starts.
    pub(in crate::engine) fn render(&self, way: impl FnOnce(usize) -> String) -> String {
        if self.is_whole() && self.tail.is_empty() {
            return decode(&self.head);
        }
        if self.is_whole() {
            return decode(&[&self.head[..], &self.tail].concat());
        }
        let head = &self.head[..whole_characters(&self.head)];
        let tail = &self.tail[partial_character(&self.tail)..];
        let total = self.total;
        let omitted = total - (head.len() + tail.len()) as u64;
        let note = format!("\n[{omitted} of {total} bytes left out here.{}]\n", way(head.len()));
        decode(&[head, note.as_bytes(), tail].concat())
    }
}

/// How long a byte that is not UTF-8 is when it is spelt out, as `\xNN`.
const ESCAPE_LENGTH: usize = 4;

fn shown_length(bytes: &[u8]) -> usize {
    bytes.utf8_chunks().map(|chunk| chunk.valid().len() + chunk.invalid().len() * ESCAPE_LENGTH).sum()
}

/// How many of the first `bytes` can be shown in `room`.
fn fitting_length(bytes: &[u8], mut room: usize) -> usize {
    let mut length = 0;
    for chunk in bytes.utf8_chunks() {
        for (count, cost) in [(chunk.valid().len(), 1), (chunk.invalid().len(), ESCAPE_LENGTH)] {
            if count * cost > room {
                return length + room / cost;
            }
            length += count;
            room -= count * cost;
        }
    }
    length
}

/// Turns bytes into text. A byte that is not UTF-8 is spelt out rather than lost.
pub(in crate::engine) fn decode(bytes: &[u8]) -> String {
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
/// Writing never fails, and memory stays within the tool's `max_output`, or within 16 MiB where a hook or a
/// script is to read the result. A tool that has a `result` in YAML is held up to 64 MiB, and shows only what that lets by.
#[derive(Clone)]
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
}

impl fmt::Debug for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").finish_non_exhaustive()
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
            let mut sink = Sink::new(limit, &Vars::default(), None);
            text.as_bytes().chunks(step).for_each(|chunk| sink.write(chunk));
            let shown = sink.finish(false).render(|_| String::new());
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

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_secret_is_masked_however_the_text_is_split(text in "(ab-12-ab|ab-12-abcd|a|b|cd| ){0,120}", step in 1_usize..9) {
            let mut vars = Vars::default();
            vars.set_secret("SHORT".into(), "ab-12-ab".into());
            vars.set_secret("LONG".into(), "ab-12-abcd".into());
            let vars = vars.sealed(&Default::default());
            let mut sink = Sink::new(10_000, &vars, None);
            let mut whole = text.clone();
            text.as_bytes().chunks(step).for_each(|chunk| sink.write(chunk));
            vars.mask(&mut whole);
            prop_assert!(!whole.contains("ab-12-ab"));
            prop_assert_eq!(sink.finish(false).render(|_| String::new()), whole);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_bytes_are_shown_within_the_limit_and_cut_only_past_it(
            bytes in prop::collection::vec(prop::sample::select(vec![b'a', 0xC3, 0xA9, 0xE8, 0xFF]), 0..60),
            limit in 0_usize..120,
        ) {
            let mut sink = Sink::new(limit, &Vars::default(), None);
            sink.write(&bytes);
            let ends = sink.finish(false);
            let shown = ends.render(|_| String::new());
            prop_assert!(shown.lines().filter(|line| !line.starts_with('[')).map(str::len).sum::<usize>() <= limit);
            prop_assert_eq!(ends.is_whole(), shown_length(&bytes) <= limit);
        }
    }

    #[test]
    fn bytes_that_are_not_utf8_are_spelt_out_and_flagged() {
        let mut sink = Sink::new(100, &Vars::default(), None);
        sink.write(b"caf\xe9 ok");
        assert_eq!(
            sink.finish(false).render(|_| String::new()),
            "caf\\xe9 ok\n[The output is not all UTF-8: 1 of its bytes are shown as \\xNN.]"
        );
    }
}
