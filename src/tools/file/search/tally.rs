//! What a walk found: totals for everything, and paths only as far as the page needs them.

use std::collections::{BTreeSet, BinaryHeap};
use std::path::PathBuf;

const NAMED_PROBLEMS: usize = 5;

/// A matching file. Hits are ordered by path.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Hit {
    pub(super) path: PathBuf,
    /// The number of matching lines, or 1 where they are not counted.
    pub(super) lines: u64,
    /// How many results the file counts as for `offset` and `limit`.
    pub(super) results: u64,
}

#[derive(Default)]
pub(super) struct Totals {
    pub(super) searched: u64,
    pub(super) files: u64,
    pub(super) lines: u64,
    pub(super) results: u64,
    pub(super) binary: u64,
    pub(super) credentials: u64,
    /// How many of the server's own records were skipped. A folder counts as one.
    pub(super) withheld: u64,
    pub(super) links: u64,
    pub(super) special: u64,
    pub(super) unreadable: Problems,
    pub(super) bad_rules: Problems,
}

/// A count, with the descriptions that sort first, so that the same ones are named each time.
#[derive(Default)]
pub(super) struct Problems {
    pub(super) count: u64,
    pub(super) named: BTreeSet<String>,
}

impl Problems {
    pub(super) fn add(&mut self, description: String) {
        self.merge(Self { count: 1, named: BTreeSet::from([description]) });
    }

    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.named.extend(other.named);
        while self.named.len() > NAMED_PROBLEMS {
            self.named.pop_last();
        }
    }
}

/// Threads find files in any order. Keeping the least paths that cover the wanted results gives the page
/// of a sorted search, without sorting or storing the other matches.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) totals: Totals,
    first: BinaryHeap<Hit>,
    covered: u64,
    wanted: u64,
}

impl Tally {
    /// Keeps the files that hold the first `wanted` results.
    pub(super) fn new(wanted: u64) -> Self {
        Self { wanted, ..Self::default() }
    }

    pub(super) fn add(&mut self, hit: Hit) {
        self.totals.files += 1;
        self.totals.lines += hit.lines;
        self.totals.results += hit.results;
        self.keep(hit);
    }

    pub(super) fn merge(&mut self, other: Self) {
        let totals = &mut self.totals;
        let more = other.totals;
        totals.searched += more.searched;
        totals.files += more.files;
        totals.lines += more.lines;
        totals.results += more.results;
        totals.binary += more.binary;
        totals.credentials += more.credentials;
        totals.links += more.links;
        totals.special += more.special;
        totals.unreadable.merge(more.unreadable);
        totals.bad_rules.merge(more.bad_rules);
        for hit in other.first {
            self.keep(hit);
        }
    }

    /// The totals, and the kept files in order.
    pub(super) fn finish(self) -> (Totals, Vec<Hit>) {
        (self.totals, self.first.into_sorted_vec())
    }

    fn keep(&mut self, hit: Hit) {
        if self.covered >= self.wanted && self.first.peek().is_some_and(|last| hit > *last) {
            return;
        }
        self.covered += hit.results;
        self.first.push(hit);
        while let Some(last) = self.first.peek()
            && self.covered - last.results >= self.wanted
        {
            self.covered -= last.results;
            self.first.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_files_of_the_page_are_kept_whatever_the_order() {
        let mut halves = [Tally::new(5), Tally::new(5)];
        for step in 0..1000 {
            let path = format!("{:03}", step * 377 % 1000).into();
            halves[step % 2].add(Hit { path, lines: 2, results: 2 });
            assert!(halves[step % 2].first.len() <= 3);
        }
        let [mut all, other] = halves;
        all.merge(other);
        let (totals, hits) = all.finish();
        assert_eq!((totals.files, totals.results), (1000, 2000));
        assert_eq!(Vec::from_iter(hits.iter().map(|hit| hit.path.to_str().unwrap())), ["000", "001", "002"]);
    }
}
