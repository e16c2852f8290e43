//! Finds many passages in one pass over a text, so that a patch does not cost a pass for each hunk.

use std::collections::HashMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

/// A longer passage is searched for alone. A patch has room for few of them, and they make the automaton large.
const MAX_PASSAGE: usize = 4096;
/// The most bytes of passages in one automaton, which takes some tens of times as much memory.
const MAX_BATCH: usize = 2 << 20;

/// Where each of some passages starts. A passage that is not in here has to be searched for.
#[derive(Default)]
pub(super) struct Index(HashMap<String, Vec<u32>>);

impl Index {
    pub(super) fn new(text: &str, passages: impl Iterator<Item = String>) -> Self {
        let mut passages =
            Vec::from_iter(passages.filter(|passage| (1..=MAX_PASSAGE).contains(&passage.len())));
        passages.sort_unstable();
        passages.dedup();
        // Passages that hold each other can all match everywhere, so the starts that are kept have a limit.
        let mut room = text.len();
        let mut size = 0;
        let fits_batch = |_: &String, next: &String| {
            size = (size + next.len()) % MAX_BATCH;
            size >= next.len()
        };
        let mut index = Self::default();
        for batch in passages.chunk_by(fits_batch) {
            let Some(starts) = starts_of(batch, text, &mut room) else { break };
            index.0.extend(batch.iter().cloned().zip(starts));
        }
        index
    }

    pub(super) fn starts(&self, passage: &str) -> Option<impl Iterator<Item = usize>> {
        Some(self.0.get(passage)?.iter().map(|&start| start as usize))
    }
}

/// Returns `None` if there are more starts than there is `room` for.
fn starts_of(passages: &[String], text: &str, room: &mut usize) -> Option<Vec<Vec<u32>>> {
    let automaton = AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(passages).ok()?;
    let mut starts = vec![Vec::new(); passages.len()];
    for found in automaton.find_overlapping_iter(text) {
        *room = room.checked_sub(1)?;
        starts[found.pattern().as_usize()].push(u32::try_from(found.start()).ok()?);
    }
    Some(starts)
}
