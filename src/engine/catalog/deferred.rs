//! The tools that are left out of the definitions, and the search that finds them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::{Entry, Name};
use crate::sys::text::show::excerpt;

/// How many toolsets the search tool's description names, and the most tokens that this takes.
const TOOLSETS_NAMED: usize = 10;
const SUMMARY_TOKENS: usize = 80;

/// The usual constants of BM25, and how many mentions a word of the name counts as.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
const NAME_WEIGHT: f64 = 3.0;

#[derive(Default)]
pub(in crate::engine) struct Deferred {
    /// The deferred tools, sorted by name.
    entries: Vec<Arc<Entry>>,
    index: OnceLock<Index>,
}

struct Index {
    /// For each word, the tools that have it, and how often.
    words: HashMap<String, Vec<(usize, f64)>>,
    /// Each tool's length in words, as a share of the average.
    lengths: Vec<f64>,
}

impl Deferred {
    pub(super) fn of<'a>(entries: impl Iterator<Item = &'a Arc<Entry>>) -> Self {
        Self { entries: entries.cloned().collect(), index: OnceLock::new() }
    }

    /// Defers the tools that are marked `defer`, and the tools that do not fit `budget` once the search
    /// tools are `reserved` from it.
    pub(super) fn choose(
        offered: Vec<&Arc<Entry>>,
        budget: Option<usize>,
        reserved: impl FnOnce() -> usize,
    ) -> Self {
        let cost = |entry: &Entry| entry.definition().estimated_tokens();
        let is_marked = |entry: &Entry| entry.policy.defer && entry.tool.meta.is_none();
        let fits_whole = |budget: &usize| {
            !offered.iter().any(|entry| is_marked(entry))
                && offered.iter().map(|entry| cost(entry)).sum::<usize>() <= *budget
        };
        let meta_tools = || {
            offered.iter().filter(|entry| entry.tool.meta.is_some()).map(|entry| cost(entry)).sum::<usize>()
        };
        let mut left = budget
            .filter(|budget| !fits_whole(budget))
            .map(|budget| budget.saturating_sub(reserved() + meta_tools() + SUMMARY_TOKENS));
        let mut is_over = |entry: &Entry| {
            left.as_mut().is_some_and(|left| left.checked_sub(cost(entry)).map(|rest| *left = rest).is_none())
        };
        let ordinary = offered.iter().copied().filter(|entry| entry.tool.meta.is_none());
        Self::of(ordinary.filter(|entry| is_marked(entry) || is_over(entry)))
    }

    pub(in crate::engine) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn contains(&self, name: &Name) -> bool {
        self.entries.binary_search_by(|entry| entry.tool.name.cmp(name)).is_ok()
    }

    /// What there is to find, in a sentence.
    pub(super) fn summary(&self) -> String {
        let mut counts = BTreeMap::<_, usize>::new();
        for entry in &self.entries {
            *counts.entry(&entry.policy.toolset).or_default() += 1;
        }
        let named = counts.iter().map(|(name, count)| format!("{} ({count})", excerpt(name)));
        let mut named: Vec<_> = named.take(TOOLSETS_NAMED).collect();
        named.extend((counts.len() > TOOLSETS_NAMED).then(|| "others".to_owned()));
        format!("There are {}, in: {}.", self.entries.len(), named.join(", "))
    }

    /// Finds every tool that shares a word with `query`, the best first. A tool of exactly that name is best.
    pub(in crate::engine) fn search(&self, query: &str) -> Vec<&Entry> {
        let index = self.index.get_or_init(|| Index::of(&self.entries));
        let mut scores = vec![0.0; self.entries.len()];
        for found in BTreeSet::from_iter(words(query)).iter().filter_map(|word| index.words.get(word)) {
            let rarity =
                (1.0 + (scores.len() as f64 - found.len() as f64 + 0.5) / (found.len() as f64 + 0.5)).ln();
            for &(tool, count) in found {
                let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * index.lengths[tool]);
                scores[tool] += rarity * count * (SATURATION + 1.0) / (count + damping);
            }
        }
        let score = |(entry, score): (&Arc<Entry>, f64)| {
            if entry.tool.name.eq_ignore_ascii_case(query.trim()) { f64::MAX } else { score }
        };
        let scored = self.entries.iter().zip(scores).map(|found| (score(found), &**found.0));
        let mut ranked: Vec<_> = scored.filter(|(score, _)| *score > 0.0).collect();
        ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
        ranked.into_iter().map(|(_, entry)| entry).collect()
    }
}

impl Index {
    fn of(entries: &[Arc<Entry>]) -> Self {
        let mut all = HashMap::<_, Vec<_>>::new();
        let mut lengths = Vec::new();
        for (position, entry) in entries.iter().enumerate() {
            let parameters = entry.shown_schema().get("properties").and_then(Value::as_object);
            let parameters = parameters.into_iter().flatten().map(|(name, _)| name.as_str());
            let texts = parameters.chain([&*entry.policy.description, &*entry.policy.toolset]);
            let mut counts = HashMap::<_, f64>::new();
            for (text, weight) in texts.map(|text| (text, 1.0)).chain([(&*entry.tool.name, NAME_WEIGHT)]) {
                for word in words(text) {
                    *counts.entry(word).or_default() += weight;
                }
            }
            lengths.push(counts.values().sum::<f64>());
            for (word, count) in counts {
                all.entry(word).or_default().push((position, count));
            }
        }
        let average = lengths.iter().sum::<f64>() / lengths.len() as f64;
        Self { words: all, lengths: lengths.iter().map(|length| length / average).collect() }
    }
}

/// The words of prose or of a name in any style, in lower case and without common endings. In a
/// script that has no spaces, each character is a word.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in text.chars() {
        match c {
            '\u{2e80}'..='\u{9fff}' => spaced.extend([' ', c, ' ']),
            c if c.is_uppercase() && after_lower => spaced.extend([' ', c]),
            c => spaced.push(c),
        }
        after_lower = c.is_lowercase();
    }
    let stem = |word: &str| {
        let stems =
            ["ing", "ies", "es", "ed", "s", "e", "y"].iter().filter_map(|ending| word.strip_suffix(ending));
        stems.into_iter().find(|stem| stem.len() >= 3).unwrap_or(word).to_owned()
    };
    let lower = spaced.to_lowercase();
    lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(stem).collect()
}
