//! What a call keeps aside while its result has yet to be shaped.

use std::sync::{Arc, Mutex};

use super::{Output, Sink};
use crate::engine::result::{MAX_INPUT, Shaper};
use crate::sys::sync::lock;

pub(in crate::engine) struct ShapedCall {
    pub(in crate::engine) shaper: Arc<Shaper>,
    /// What the handler streams. A handler that outlives its call goes on writing here, where nothing reads it.
    pub(super) streamed: Arc<Mutex<Sink>>,
    /// Whether the handler's warnings could quote what is omitted.
    pub(super) hides_warnings: bool,
    /// What toolrack itself has to say after the shaped JSON.
    notes: Mutex<Vec<String>>,
}

impl ShapedCall {
    pub(in crate::engine) fn new(shaper: Arc<Shaper>, hides_warnings: bool) -> Self {
        let streamed = Arc::new(Mutex::new(Sink::verbatim(MAX_INPUT + 1)));
        Self { shaper, streamed, hides_warnings, notes: Mutex::default() }
    }

    /// Takes what has been streamed, which is longer than [`MAX_INPUT`] if some of it is missing.
    pub(in crate::engine) fn take_streamed(&self) -> Vec<u8> {
        std::mem::take(&mut *lock(&self.streamed)).into_verbatim()
    }

    pub(in crate::engine) fn add_note(&self, note: &str) {
        lock(&self.notes).push(note.to_owned());
    }

    pub(in crate::engine) fn with_notes(&self, output: Output) -> Output {
        lock(&self.notes).iter().fold(output, |output, note| output.with_note(note))
    }
}
