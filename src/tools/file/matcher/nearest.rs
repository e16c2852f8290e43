//! Finds the lines most like a passage that does not match. They are only ever shown, never replaced.

use super::fold::{Dash, Folded};

/// How many of the passage's lines, the longest ones, every line of the text is compared with.
const PROBES: usize = 8;
const BUCKETS: usize = 1 << 16;
/// The least likeness, from 0 to 1, that is worth showing.
const NEAR_ENOUGH: f32 = 0.3;

/// The closest passage. Lines count from 0.
#[derive(Debug, PartialEq)]
pub(crate) struct Nearest {
    pub(crate) first_line: usize,
    /// The first line that differs by more than can be forgiven, and the byte near which it does.
    pub(crate) difference: Option<(usize, usize)>,
}

/// Each line of the text votes for where the passage would start, by the byte pairs that it shares with
/// each probe. So one pass is enough, however alike the lines are.
pub(crate) fn nearest(text: &str, old: &str) -> Option<Nearest> {
    let mut probes =
        Vec::from_iter(old.lines().map(str::trim).enumerate().filter(|(_, line)| !line.is_empty()));
    probes.sort_by_key(|(_, line)| std::cmp::Reverse(line.len()));
    probes.truncate(PROBES);
    // Each byte pair has a bit for every probe that holds it.
    let mut holders = vec![0_u8; BUCKETS];
    let mut sizes = [0.0_f32; PROBES];
    for (probe, (_, line)) in probes.iter().enumerate() {
        for pair in pairs(line) {
            sizes[probe] += f32::from(holders[pair] >> probe & 1 == 0);
            holders[pair] |= 1 << probe;
        }
    }
    let mut votes = Vec::new();
    let mut last_seen = vec![usize::MAX; BUCKETS];
    for (number, line) in text.lines().enumerate() {
        let mut shared = [0_u32; PROBES];
        let mut size = 0.0;
        let is_first_in_line = |&pair: &usize| std::mem::replace(&mut last_seen[pair], number) != number;
        for pair in pairs(line.trim()).filter(is_first_in_line) {
            size += 1.0;
            for (probe, shared) in shared.iter_mut().enumerate() {
                *shared += u32::from(holders[pair] >> probe & 1);
            }
        }
        votes.push(0.0);
        for (probe, (offset, _)) in probes.iter().enumerate().filter(|(_, (offset, _))| *offset <= number) {
            // Half of the vote is for likeness, and half for holding the probe, which may be only part of a
            // line.
            let shared = shared[probe] as f32;
            votes[number - offset] += shared / (size + sizes[probe]) + shared / sizes[probe] / 2.0;
        }
    }
    let (first_line, best) = votes.into_iter().enumerate().rev().max_by(|a, b| f32::total_cmp(&a.1, &b.1))?;
    if best <= NEAR_ENOUGH * probes.len() as f32 {
        return None;
    }
    let plain = |line| Folded::loosely(line, Dash::Single).text;
    let mut beside = text.lines().enumerate().skip(first_line).zip(old.lines());
    let differing = beside.find(|((_, line), old)| plain(line) != plain(old));
    let difference = differing.map(|((number, line), old)| (number, common_prefix_end(line, old.trim())));
    Some(Nearest { first_line, difference })
}

/// The pairs of neighbouring bytes, in either letter case, with one more for the start of the line.
fn pairs(line: &str) -> impl Iterator<Item = usize> {
    line.bytes().scan(0, |pair, byte| {
        *pair = (*pair << 8 | usize::from(byte.to_ascii_lowercase())) % BUCKETS;
        Some(*pair)
    })
}

/// Finds, to within a factor of two, where the longest prefix of `old` in `line` ends.
fn common_prefix_end(line: &str, old: &str) -> usize {
    let lengths =
        std::iter::successors(Some(old.len().min(256)), |length| (*length > 1).then_some(length / 2));
    let mut starts = lengths.map(|length| &old[..old.floor_char_boundary(length)]);
    starts.find_map(|start| Some(line.find(start)? + start.len())).unwrap_or(0)
}
