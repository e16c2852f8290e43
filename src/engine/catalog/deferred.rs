//! The tools that are left out of the definitions, and what a model is told of them.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::search::Index;
use super::{Entry, Name};
use crate::sys::text::show::excerpt;
use crate::sys::text::tokens::estimate;

/// How many tokens the search tool's description always has for what there is to find.
const SUMMARY_TOKENS: usize = 80;

/// How many of those the words around the names take.
const FRAME_TOKENS: usize = 15;

/// How many tokens the names of the deferred tools may take in a session that has no budget.
const NAMES_TOKENS: usize = 4_000;

#[derive(Default)]
pub(in crate::engine) struct Deferred {
    /// The deferred tools, sorted by name.
    entries: Vec<Arc<Entry>>,
    /// How many tokens their names may take. A model searches far more readily for a tool that it knows of.
    room_for_names: usize,
    index: OnceLock<Index>,
}

impl Deferred {
    fn of<'a>(entries: impl Iterator<Item = &'a Arc<Entry>>, room_for_names: usize) -> Self {
        Self { entries: entries.cloned().collect(), room_for_names, index: OnceLock::new() }
    }

    /// Defers those of `offered` that this defers.
    pub(super) fn among<'a>(&self, offered: impl Iterator<Item = &'a Arc<Entry>>) -> Self {
        Self::of(offered.filter(|entry| self.contains(&entry.tool.name)), self.room_for_names)
    }

    /// Defers the tools that are marked `defer`, and the tools that do not fit `budget` once the search
    /// tools are `reserved` from it.
    pub(super) fn choose(
        offered: Vec<&Arc<Entry>>,
        budget: Option<usize>,
        reserved: impl FnOnce() -> usize,
    ) -> Self {
        let cost = |entry: &&Arc<Entry>| entry.definition().estimated_tokens();
        let (meta_tools, ordinary): (Vec<&Arc<Entry>>, Vec<_>) =
            offered.iter().copied().partition(|entry| entry.tool.meta.is_some());
        let Some(budget) = budget else {
            return Self::of(ordinary.into_iter().filter(|entry| entry.policy.defer), NAMES_TOKENS);
        };
        if !ordinary.iter().any(|entry| entry.policy.defer)
            && offered.iter().map(cost).sum::<usize>() <= budget
        {
            return Self::default();
        }
        let room =
            budget.saturating_sub(reserved() + meta_tools.iter().map(cost).sum::<usize>() + SUMMARY_TOKENS);
        // Names come before definitions, unless they would crowd those out.
        let all_names = tokens_of_names(ordinary.iter().copied());
        let mut room_for_names = if all_names <= room / 2 { all_names } else { 0 };
        let mut left = room - room_for_names;
        let mut deferred = Vec::new();
        for entry in ordinary {
            match (!entry.policy.defer).then(|| left.checked_sub(cost(&entry))).flatten() {
                Some(rest) => left = rest,
                None => deferred.push(entry),
            }
        }
        room_for_names += left;
        Self::of(deferred.into_iter(), room_for_names)
    }

    pub(in crate::engine) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn contains(&self, name: &Name) -> bool {
        self.entries.binary_search_by(|entry| entry.tool.name.cmp(name)).is_ok()
    }

    /// What there is to find, in a sentence: the tools' names if those fit, and otherwise the toolsets that do.
    pub(super) fn summary(&self) -> String {
        if tokens_of_names(self.entries.iter()) <= self.room_for_names {
            let names: Vec<_> = self.entries.iter().map(|entry| entry.name()).collect();
            return format!("There are {}: {}.", names.len(), names.join(", "));
        }
        let mut counts = BTreeMap::<_, usize>::new();
        for entry in &self.entries {
            *counts.entry(&entry.policy.toolset).or_default() += 1;
        }
        let named = counts.iter().map(|(name, count)| format!("{} ({count})", excerpt(name)));
        let mut room = self.room_for_names + SUMMARY_TOKENS - FRAME_TOKENS;
        let fitting = |text: String| {
            room = room.checked_sub(estimate(&text) + 1)?;
            Some(text)
        };
        let mut named: Vec<_> = named.map_while(fitting).collect();
        named.extend((counts.len() > named.len()).then(|| "others".to_owned()));
        format!("There are {}, in: {}.", self.entries.len(), named.join(", "))
    }

    /// Finds every tool that shares a word with `query`, the best first. A tool of exactly that name is best.
    pub(in crate::engine) fn search(&self, query: &str) -> Vec<&Entry> {
        let scores = self.index.get_or_init(|| Index::of(&self.entries)).scores(query);
        let score = |(entry, score): (&Arc<Entry>, f64)| {
            if entry.tool.name.eq_ignore_ascii_case(query.trim()) { f64::MAX } else { score }
        };
        let scored = self.entries.iter().zip(scores).map(|found| (score(found), &**found.0));
        let mut ranked: Vec<_> = scored.filter(|(score, _)| *score > 0.0).collect();
        ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
        ranked.into_iter().map(|(_, entry)| entry).collect()
    }
}

/// Each name costs a token more, for the comma after it.
fn tokens_of_names<'a>(entries: impl Iterator<Item = &'a Arc<Entry>>) -> usize {
    entries.map(|entry| estimate(entry.name()) + 1).sum()
}
