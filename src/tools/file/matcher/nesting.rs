//! Tells which forgiven matches of a passage nest as the passage does.
//!
//! Lines nest alike if their depths are in the same order. Comparing each match with the passage is quadratic where
//! matches overlap, so this runs Knuth-Morris-Pratt over the depths, and reads each line of the text once.

use std::collections::BTreeMap;
use std::ops::Range;

use super::fold::is_blank;
use super::indent::depth;

/// Where a depth ranks among those of earlier lines: the index of a nearest one at most as deep, and at least as deep.
#[derive(Clone, Copy)]
struct Rank {
    shallower: Option<usize>,
    deeper: Option<usize>,
}

impl Rank {
    /// `earlier` maps each depth to a line that has it.
    fn of(depth: usize, earlier: &BTreeMap<usize, usize>) -> Self {
        Self {
            shallower: earlier.range(..=depth).next_back().map(|(_, line)| *line),
            deeper: earlier.range(depth..).next().map(|(_, line)| *line),
        }
    }

    fn fits(self, depth: usize, earlier: &[usize]) -> bool {
        match (self.shallower, self.deeper) {
            (Some(one), Some(other)) if one == other => earlier[one] == depth,
            (shallower, deeper) => {
                shallower.is_none_or(|line| earlier[line] < depth)
                    && deeper.is_none_or(|line| depth < earlier[line])
            }
        }
    }
}

/// Blank lines do not count anywhere in here. The passage's first line is kept apart, since it may be part of a line.
pub(super) struct Nesting<'a> {
    text: &'a str,
    /// The rank of the first line among all the others, if it was quoted with its indentation.
    first: Option<Rank>,
    /// The rank of each later line.
    ranks: Vec<Rank>,
    /// For each prefix of those lines, the length of its longest proper suffix that nests as a prefix does.
    borders: Vec<usize>,
    /// The start of the next line of the text to read.
    next: usize,
    /// The depths of the lines that were read since the last gap between matches.
    depths: Vec<usize>,
    /// How many of the last `depths` nest as the first `ranks` do.
    matched: usize,
}

impl<'a> Nesting<'a> {
    pub(super) fn new(old: &str, text: &'a str) -> Self {
        let depths = Vec::from_iter(old.lines().skip(1).filter_map(depth));
        let mut earlier = BTreeMap::new();
        let mut ranks = Vec::new();
        for (line, &depth) in depths.iter().enumerate() {
            ranks.push(Rank::of(depth, &earlier));
            earlier.insert(depth, line);
        }
        // A quotation often starts at its first word, and then says nothing of that line's depth.
        let first = old.lines().next().filter(|line| line.starts_with(is_blank)).and_then(depth);
        let first = first.map(|depth| Rank::of(depth, &earlier));
        let mut nesting =
            Self { text, first, ranks, borders: vec![0], next: 0, depths: Vec::new(), matched: 0 };
        for &depth in depths.iter().skip(1) {
            nesting.push(depth);
            nesting.borders.push(nesting.matched);
        }
        nesting
    }

    /// Whether the match at `range` nests as the passage does. Matches have to come in order.
    pub(super) fn is_alike(&mut self, range: Range<usize>, starts_line: bool) -> bool {
        if self.ranks.is_empty() {
            return true;
        }
        let first_line = self.line(range.start);
        let second = range.start + first_line.len();
        if self.next < second {
            self.next = second;
            self.depths.clear();
            self.matched = 0;
        }
        while self.next < range.end {
            let line = self.line(self.next);
            // A match that ends in a line's indentation does not hold that line.
            if range.end - self.next <= line.len() - line.trim_start_matches(is_blank).len() {
                break;
            }
            self.next += line.len();
            if let Some(depth) = line.lines().next().and_then(depth) {
                self.push(depth);
            }
        }
        let first = self.first.filter(|_| starts_line).zip(depth(first_line));
        self.matched == self.ranks.len()
            && first.is_none_or(|(rank, depth)| rank.fits(depth, self.matched_depths()))
    }

    /// The text from `start` to the end of its line, with the line end.
    fn line(&self, start: usize) -> &'a str {
        self.text[start..].split_inclusive('\n').next().unwrap_or_default()
    }

    fn matched_depths(&self) -> &[usize] {
        &self.depths[self.depths.len() - self.matched..]
    }

    /// Takes in one more line. Any one line nests as the first does, so the loop ends.
    fn push(&mut self, depth: usize) {
        while !self.ranks.get(self.matched).is_some_and(|rank| rank.fits(depth, self.matched_depths())) {
            self.matched = self.borders[self.matched - 1];
        }
        self.matched += 1;
        self.depths.push(depth);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::indent::Levels;
    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn overlapping_matches_are_judged_as_each_would_be_alone(old in "( {0,3}x\n){1,5}", text in "( {0,2}x\n){5,60}") {
            let starts = Vec::from_iter([0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)));
            let mut nesting = Nesting::new(&old, &text);
            for lines in starts.windows(old.lines().count() + 1) {
                let range = lines[0]..lines[lines.len() - 1];
                let alone = Levels::between(&old, &text[range.clone()], true).is_some();
                prop_assert_eq!(nesting.is_alike(range, true), alone);
            }
        }
    }
}
