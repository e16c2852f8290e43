//! Ranks tools by the words that they share with a query, with BM25 over weighted fields.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use frostem::{Algorithm, Stemmer};
use serde_json::Value;

use super::Entry;

/// The usual constants of BM25.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;

/// How many mentions a word counts as: of the tool's name, and of what is said about one of its parameters.
const NAME_WEIGHT: f64 = 3.0;
const DETAIL_WEIGHT: f64 = 0.3;

/// The English words that a request has whatever it asks for. No verb of a tool's name, such as `get`, is among them.
const STOP_WORDS: &str = "a about also am an and any are as at be been being but by can could d did do does for from \
    had has have he her here him his how i if in into is it its just ll m may me might my of on or our please re s \
    shall she should so some such t than that the their them then there these they this those to us ve very was we \
    were what when where which while who whom whose why will with would you your";

pub(super) struct Index {
    /// For each stem, the tools that have it, and how often.
    stems: HashMap<Arc<str>, Vec<(usize, f64)>>,
    /// Each tool's length in words, as a share of the average.
    lengths: Vec<f64>,
}

impl Index {
    pub(super) fn of(entries: &[Arc<Entry>]) -> Self {
        let mut vocabulary = Vocabulary::new();
        let mut stems = HashMap::<_, Vec<_>>::default();
        let mut lengths = Vec::new();
        for (position, entry) in entries.iter().enumerate() {
            let mut counts = HashMap::<_, f64>::default();
            for (text, weight) in texts(entry) {
                vocabulary.each_stem(text, |stem| *counts.entry(stem).or_default() += weight);
            }
            lengths.push(counts.values().sum::<f64>());
            for (stem, count) in counts {
                stems.entry(stem).or_default().push((position, count));
            }
        }
        let average = lengths.iter().sum::<f64>() / lengths.len() as f64;
        Self { stems, lengths: lengths.iter().map(|length| length / average).collect() }
    }

    /// Scores each tool, in their order. One that shares no word with `query` gets zero.
    pub(super) fn scores(&self, query: &str) -> Vec<f64> {
        let mut asked = BTreeSet::new();
        Vocabulary::new().each_stem(query, |stem| _ = asked.insert(stem));
        let mut scores = vec![0.0; self.lengths.len()];
        for found in asked.iter().filter_map(|stem| self.stems.get(stem)) {
            let others = (scores.len() - found.len()) as f64;
            let rarity = (1.0 + (others + 0.5) / (found.len() as f64 + 0.5)).ln();
            for &(tool, count) in found {
                let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * self.lengths[tool]);
                scores[tool] += rarity * count * (SATURATION + 1.0) / (count + damping);
            }
        }
        scores
    }
}

/// Lists what a tool is found by, each text with its weight.
fn texts(entry: &Entry) -> Vec<(&str, f64)> {
    let mut texts =
        vec![(entry.name(), NAME_WEIGHT), (&*entry.policy.description, 1.0), (entry.toolset(), 1.0)];
    for (name, parameter) in entry.shown_schema()["properties"].as_object().into_iter().flatten() {
        let values = [parameter, &parameter["items"]].map(|schema| schema["enum"].as_array());
        let details = values.into_iter().flatten().flatten().chain([&parameter["description"]]);
        texts.push((name, 1.0));
        texts.extend(details.filter_map(Value::as_str).map(|text| (text, DETAIL_WEIGHT)));
    }
    texts
}

/// Turns words into their stems, and works each out once.
struct Vocabulary {
    stemmer: Stemmer,
    /// A stop word has no stem.
    known: HashMap<String, Option<Arc<str>>>,
}

impl Vocabulary {
    fn new() -> Self {
        let known = STOP_WORDS.split(' ').map(|word| (word.to_owned(), None)).collect();
        Self { stemmer: Stemmer::new(Algorithm::English), known }
    }

    fn each_stem(&mut self, text: &str, mut visit: impl FnMut(Arc<str>)) {
        for word in spaced(text).split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
            if !self.known.contains_key(word) {
                self.known.insert(word.to_owned(), Some(self.stemmer.stem(word).into()));
            }
            self.known[word].clone().map(&mut visit);
        }
    }
}

/// Returns prose, or a name in any style, in lower case and with its words apart. In a script that has no spaces,
/// each character is a word.
fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    let mut before = ' ';
    let mut characters = text.chars().peekable();
    while let Some(c) = characters.next() {
        // The last capital of `HTTPServer` starts a word, while that of `URLs` does not.
        let ends_capitals = before.is_uppercase()
            && characters.peek().is_some_and(|next| next.is_lowercase() && *next != 's');
        match c {
            '\u{2e80}'..='\u{9fff}' => spaced.extend([' ', c, ' ']),
            c if c.is_uppercase() && (before.is_lowercase() || before.is_numeric() || ends_capitals) => {
                spaced.extend([' ', c]);
            }
            c => spaced.push(c),
        }
        before = c;
    }
    spaced.to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_prose_come_to_the_same_stems() {
        let stems = |text| {
            let mut all = Vec::new();
            Vocabulary::new().each_stem(text, |stem| all.push(stem));
            all.join(" ")
        };
        assert_eq!(stems("listCoreV1HTTPRoutes"), "list core v1 http rout");
        assert_eq!(stems("Could you please list the routing of my URLs?"), "list rout url");
        assert_eq!(stems("天气 query"), "天 气 queri");
    }
}
