//! The places where the hunks and the hints of one patch may be.
//!
//! Many hunks of a patch have the same text or the same hints. So the places of each text are listed once, and a
//! hunk picks from that list by binary search.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::rc::Rc;

use super::excerpt::{line_start, next_line};
use crate::tools::file::matcher::{Match, Matcher, Reading, depth};

/// Values that were worked out before. All are forgotten once their sizes add up to more than `room`.
struct Memo<K, V> {
    values: RefCell<HashMap<K, Rc<V>>>,
    held: Cell<usize>,
    room: usize,
}

impl<K: Hash + Eq, V> Memo<K, V> {
    fn new(room: usize) -> Self {
        Self { values: RefCell::default(), held: Cell::new(0), room }
    }

    fn get(&self, key: K, make: impl FnOnce() -> V, size: impl FnOnce(&V) -> usize) -> Rc<V> {
        if let Some(value) = self.values.borrow().get(&key) {
            return Rc::clone(value);
        }
        if self.held.get() > self.room {
            self.values.take();
            self.held.set(0);
        }
        let value = Rc::new(make());
        self.held.set(self.held.get() + size(&value));
        self.values.borrow_mut().insert(key, Rc::clone(&value));
        value
    }
}

/// Where the hints of a hunk lead.
pub(super) struct Anchors<'h> {
    /// Where the lines that the hints name start.
    pub(super) lines: Vec<usize>,
    /// The hints that lead nowhere.
    pub(super) missing: Vec<&'h str>,
}

impl Anchors<'_> {
    /// The first of `found` that ends below each line, or all of them if there is no line.
    pub(super) fn first_below_each(&self, found: &[Match]) -> Vec<Match> {
        first_after_each(&self.lines, found, |found| found.range.end - 1).cloned().collect()
    }
}

/// Of `items`, whose `place`s ascend, the first that is at or after each of `marks`. With no marks it gives all.
fn first_after_each<'a, T>(
    marks: &[usize],
    mut items: &'a [T],
    place: impl Fn(&T) -> usize,
) -> impl Iterator<Item = &'a T> {
    std::iter::from_fn(move || {
        let (first, rest) = items.split_first()?;
        let next_mark = marks.get(marks.partition_point(|mark| *mark <= place(first)));
        items = match next_mark {
            _ if marks.is_empty() => rest,
            Some(mark) => &rest[rest.partition_point(|item| place(item) < *mark)..],
            None => &[],
        };
        Some(first)
    })
}

/// A line that holds a hint.
#[derive(Clone)]
struct HintLine {
    line: Range<usize>,
    /// Where the hint last starts in it.
    last: usize,
}

struct HintLines {
    all: Vec<HintLine>,
    /// The lines that hold nothing else.
    whole: Vec<HintLine>,
}

pub(super) struct Candidates<'a, 't, 'h> {
    text: &'a str,
    matcher: &'a Matcher<'t>,
    passages: Memo<(&'h str, Reading), Vec<Match>>,
    hints: Memo<(&'h str, Reading), HintLines>,
    anchors: Memo<&'h [&'h str], Anchors<'h>>,
    block_ends: Memo<usize, usize>,
}

impl<'a, 't, 'h> Candidates<'a, 't, 'h> {
    pub(super) fn new(text: &'a str, matcher: &'a Matcher<'t>) -> Self {
        let room = text.len() / 4;
        Self {
            text,
            matcher,
            passages: Memo::new(room),
            hints: Memo::new(room),
            anchors: Memo::new(room),
            block_ends: Memo::new(room),
        }
    }

    /// The matches of `old` that start a line, in order.
    pub(super) fn matches(&self, old: &'h str, reading: Reading) -> Rc<Vec<Match>> {
        let find = || self.matcher.find_as(old, reading, |range| self.matcher.starts_line(range.start));
        self.passages.get((old, reading), find, Vec::len)
    }

    /// Finds the lines that `hints` name. Each hint is looked for below the one before it.
    pub(super) fn anchors(&self, hints: &'h [&'h str]) -> Rc<Anchors<'h>> {
        let follow = || {
            let mut anchors = Anchors { lines: Vec::new(), missing: Vec::new() };
            for hint in hints {
                match Reading::ALL
                    .into_iter()
                    .find_map(|reading| self.lines_below(&anchors.lines, hint, reading))
                {
                    Some(lines) => anchors.lines = lines,
                    None => anchors.missing.push(hint),
                }
            }
            anchors
        };
        self.anchors.get(hints, follow, |anchors| anchors.lines.len())
    }

    /// Whether every line from the nearest anchor down to the start of a match is deeper than that anchor.
    pub(super) fn is_in_block(&self, anchors: &Anchors, found: &Match) -> bool {
        let above = anchors.lines.partition_point(|line| *line < found.range.end);
        let Some(&anchor) = anchors.lines[..above].last() else { return false };
        found.range.start < *self.block_ends.get(anchor, || self.block_end(anchor), |_| 1)
    }

    /// The start of the first line after the one at `head` that is no deeper, or else the end of the text.
    fn block_end(&self, head: usize) -> usize {
        let depth_at = |start: usize| self.text[start..].lines().next().and_then(depth);
        let head_depth = depth_at(head);
        let mut end = next_line(self.text, head);
        while end < self.text.len() && depth_at(end).is_none_or(|depth| Some(depth) > head_depth) {
            end = next_line(self.text, end);
        }
        end
    }

    /// The first line with `hint` below each of the `outer` lines. Lines that are the hint alone come before others.
    fn lines_below(&self, outer: &[usize], hint: &'h str, reading: Reading) -> Option<Vec<usize>> {
        let found =
            self.hints.get((hint, reading), || self.hint_lines(hint, reading), |lines| lines.all.len());
        let is_above = |line: &HintLine| outer.first().is_some_and(|outer| line.last <= *outer);
        let mut below =
            [&found.whole, &found.all].into_iter().map(|lines| &lines[lines.partition_point(is_above)..]);
        let lines = below.find(|lines| !lines.is_empty())?;
        Some(first_after_each(outer, lines, |found| found.line.start).map(|found| found.line.start).collect())
    }

    fn hint_lines(&self, hint: &str, reading: Reading) -> HintLines {
        let mut all: Vec<HintLine> = Vec::new();
        for last in self.matcher.find_as(hint, reading, |_| true).into_iter().map(|found| found.range.start) {
            match all.last_mut() {
                Some(known) if last < known.line.end => known.last = last,
                _ => {
                    all.push(HintLine { line: line_start(self.text, last)..next_line(self.text, last), last })
                }
            }
        }
        let whole =
            all.iter().filter(|found| self.text[found.line.clone()].trim() == hint).cloned().collect();
        HintLines { all, whole }
    }
}
