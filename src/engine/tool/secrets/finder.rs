//! Searches text for the parts of one layer's credentials, in each way that they are usually written.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};

use super::{Credential, PartOrigin, Strength};
use crate::sys::ids::{IN_COMPONENT, IN_PATH, percent_encoded};

/// How many bytes before a match can decide whether it is masked.
pub(super) const LOOKBEHIND: usize = 256;

/// Past this many bytes of patterns, a full table of transitions takes longer to build than it saves.
const MAX_TABLE_BYTES: usize = 512;

/// The most bytes between a name and its value, as in `\" => \"`.
const MAX_GAP: usize = 24;

const MASK_START: &str = "[secret:";

pub(super) struct Finder {
    /// Sorted by their text.
    pub(super) patterns: Vec<Pattern>,
    pub(super) shortest: usize,
    pub(super) longest: usize,
    /// Built on first use, since most commands never mask anything.
    automaton: OnceLock<AhoCorasick>,
}

pub(super) struct Pattern {
    pub(super) text: String,
    pub(super) strength: Strength,
    pub(super) mask: String,
    /// The names after which it is masked although it is weak, each with its mask.
    pub(super) labels: BTreeMap<String, String>,
    /// The longest other pattern that it starts with, which is tried where this one does not count.
    shorter: Option<usize>,
}

/// A place where a pattern's text stands.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub(super) start: usize,
    pub(super) pattern: &'a Pattern,
}

impl Finder {
    pub(super) fn new(credentials: &[(&str, Credential)]) -> Self {
        let mut by_text = BTreeMap::<String, Pattern>::new();
        for (name, credential) in credentials {
            // A mask has to fit inside a JSON string as it is.
            let mask =
                format!("{MASK_START}{}]", name.replace(|c: char| c.is_control() || "\"\\".contains(c), "_"));
            for part in &credential.parts {
                let field =
                    if let PartOrigin::Field(field) = &part.place { Some(field.as_str()) } else { None };
                for text in spellings(&part.text) {
                    let pattern = by_text.entry(text.clone()).or_insert_with(|| Pattern {
                        text,
                        strength: part.strength,
                        mask: mask.clone(),
                        labels: BTreeMap::new(),
                        shorter: None,
                    });
                    if part.strength > pattern.strength {
                        pattern.strength = part.strength;
                        pattern.mask.clone_from(&mask);
                    }
                    for label in field.into_iter().chain([*name]).filter(|_| part.strength == Strength::Weak)
                    {
                        let label = String::from_utf8_lossy(last_word(label.as_bytes())).into_owned();
                        pattern.labels.entry(label).or_insert_with(|| mask.clone());
                    }
                }
            }
        }
        let mut patterns: Vec<_> = by_text.into_values().collect();
        for index in 1..patterns.len() {
            let mut earlier = std::iter::successors(Some(index - 1), |&other| patterns[other].shorter);
            let shorter = earlier.find(|&other| patterns[index].text.starts_with(&patterns[other].text));
            patterns[index].shorter = shorter;
        }
        let lengths = || patterns.iter().map(|pattern| pattern.text.len());
        let shortest = lengths().min().unwrap_or(usize::MAX);
        let longest = lengths().max().unwrap_or(0);
        Self { patterns, shortest, longest, automaton: OnceLock::new() }
    }

    fn automaton(&self) -> &AhoCorasick {
        self.automaton.get_or_init(|| {
            let texts = || self.patterns.iter().map(|pattern| &pattern.text);
            let is_small = texts().map(String::len).sum::<usize>() <= MAX_TABLE_BYTES;
            let mut builder = AhoCorasick::builder();
            builder.match_kind(MatchKind::LeftmostLongest);
            builder.kind(Some(if is_small { AhoCorasickKind::DFA } else { AhoCorasickKind::ContiguousNFA }));
            // To go on without it would show every secret.
            builder.build(texts()).expect("the secrets of a session take less than gigabytes")
        })
    }

    /// The first candidate at or after `from`, and the longest of those that start there.
    pub(super) fn find(&self, text: &[u8], from: usize) -> Option<Candidate<'_>> {
        if text.len().saturating_sub(from) < self.shortest {
            return None;
        }
        let found = self.automaton().find(Input::new(text).range(from..))?;
        Some(Candidate { start: found.start(), pattern: &self.patterns[found.pattern().as_usize()] })
    }

    /// The candidate to try once `refused` has turned out not to count.
    pub(super) fn after(&self, text: &[u8], refused: Candidate<'_>) -> Option<Candidate<'_>> {
        match refused.pattern.shorter {
            Some(index) => Some(Candidate { start: refused.start, pattern: &self.patterns[index] }),
            None => self.find(text, refused.start + 1),
        }
    }

    /// The patterns whose text starts with `start`, the shortest first.
    pub(super) fn starting_with<'a>(&'a self, start: &'a [u8]) -> impl Iterator<Item = &'a Pattern> {
        let first = self.patterns.partition_point(|pattern| pattern.text.as_bytes() < start);
        self.patterns[first..].iter().take_while(move |pattern| pattern.text.as_bytes().starts_with(start))
    }
}

impl<'a> Candidate<'a> {
    pub(super) fn end(self) -> usize {
        self.start + self.pattern.text.len()
    }

    /// Its mask, unless the bytes around it show that it is ordinary text.
    pub(super) fn mask(self, text: &[u8]) -> Option<&'a str> {
        let pattern = self.pattern;
        let before = &text[self.start.saturating_sub(LOOKBEHIND)..self.start];
        let after = &text[self.end()..];
        // Text is masked more than once on its way, and a mask has to stay what it is.
        let is_in_mask = before.ends_with(MASK_START.as_bytes())
            || before.ends_with(b"[") && text[self.start..].starts_with(&MASK_START.as_bytes()[1..]);
        match pattern.strength {
            Strength::Strong => Some(&pattern.mask),
            _ if is_in_mask => None,
            Strength::Declared => {
                let is_apart = !ends_in_word(before) && !after.first().is_some_and(u8::is_ascii_alphanumeric);
                (is_apart || !could_be_inside_a_word(&pattern.text)).then_some(&pattern.mask)
            }
            Strength::Weak if is_url_password(before, after) => Some(&pattern.mask),
            Strength::Weak if after.first().is_some_and(|&next| is_name_byte(next) || next == b'-') => None,
            Strength::Weak => pattern.labels.get(label_before(before)?).map(String::as_str),
        }
    }
}

/// `value` as it is, with either line end, and as the usual encoders write it inside JSON and inside a URL.
fn spellings(value: &str) -> Vec<String> {
    if value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte)) {
        return vec![value.to_owned()];
    }
    let quoted = serde_json::Value::from(value).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let escaped = |is_kept: fn(u8) -> bool| {
        let spell = |unit: u16| match u8::try_from(unit) {
            Ok(byte) if is_kept(byte) => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        };
        json.encode_utf16().map(spell).collect::<String>()
    };
    let in_query = percent_encoded(value, IN_COMPONENT);
    let with_feeds = value.replace("\r\n", "\n");
    vec![
        value.to_owned(),
        with_feeds.replace('\n', "\r\n"),
        with_feeds,
        json.to_owned(),
        json.replace('/', "\\/"),
        escaped(|byte| byte.is_ascii()),
        escaped(|byte| byte.is_ascii() && !b"&<>".contains(&byte)),
        percent_encoded(value, IN_PATH),
        in_query.replace("%20", "+"),
        in_query,
    ]
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn last_word(text: &[u8]) -> &[u8] {
    &text[text.iter().rposition(|&byte| !is_name_byte(byte)).map_or(0, |at| at + 1)..]
}

/// Whether `text` ends in a letter or a digit that is not the end of an escape such as `\n` or `%20`.
fn ends_in_word(text: &[u8]) -> bool {
    match text {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _] => false,
        _ => text.last().is_some_and(u8::is_ascii_alphanumeric),
    }
}

/// Whether `text` could be a piece of a longer word or number by chance.
fn could_be_inside_a_word(text: &str) -> bool {
    let is_uniform =
        text.bytes().all(|byte| byte.is_ascii_digit()) || text.bytes().all(|byte| byte.is_ascii_alphabetic());
    text.len() < 8 || is_uniform
}

/// Whether what lies between `before` and `after` is the password of a URL.
fn is_url_password(before: &[u8], after: &[u8]) -> bool {
    let ([user @ .., b':' | b'/'], [b'@', host @ ..]) = (before, after) else { return false };
    let is_after_scheme = || {
        let start = user.iter().rposition(|byte| b"/ \n\"".contains(byte)).map_or(0, |at| at + 1);
        user[..start].ends_with(b"://") || user[..start].ends_with(b":\\/\\/")
    };
    match before.last() {
        Some(b':') => is_after_scheme() || host.starts_with(b"tcp(") || host.starts_with(b"unix("),
        _ => user[..user.len() - last_word(user).len()].ends_with(b":thin:"),
    }
}

/// The name that `text` ends with, before the signs that lead to a value.
fn label_before(text: &[u8]) -> Option<&str> {
    let gap = text.iter().rev().take(MAX_GAP).take_while(|byte| b" \t\"'`\\=:>,]{|".contains(byte)).count();
    // Code that compares a variable with a word has not given that word away.
    if text[text.len() - gap..].windows(2).any(|pair| pair == b"==") {
        return None;
    }
    let rest = text[..text.len() - gap].strip_suffix(b"Bearer").and_then(|rest| rest.strip_suffix(b" "));
    if let Some(rest) = rest.filter(|rest| !rest.ends_with(b"Bearer")) {
        return label_before(rest);
    }
    let rest = &text[..text.len() - gap];
    let word = last_word(rest);
    let follows_escape =
        rest[..rest.len() - word.len()].ends_with(b"\\") && matches!(word, [b'n' | b'r' | b't', ..]);
    str::from_utf8(&word[usize::from(follows_escape)..]).ok().filter(|_| gap > 0)
}
