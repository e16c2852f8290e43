//! Puts the names of credentials in place of their values, in a whole text or in a stream, in linear time.

use std::ops::Range;
use std::sync::Arc;

use super::finder::{Candidate, Finder, LOOKBEHIND};
use super::json::{LOOKAHEAD, Replacement, Syntax};
use super::{Account, Strength};

/// How many bytes a stream takes in at once.
const CHUNK: usize = 64 << 10;

/// All that a session masks: the accounts of its layers, each with a finder that other sessions share.
pub(in crate::engine) struct Secrets {
    accounts: Vec<Arc<Account>>,
    masks: std::sync::OnceLock<Vec<String>>,
}

/// What is known about a text that is to be masked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TextKind {
    /// Nothing. Any JSON in it stays valid.
    Text,
    /// It is one value of JSON.
    Json,
    /// A model wrote it, so a weak value in it is the model's own choice and gives nothing away.
    Reply,
}

/// A secret in a text.
struct Found<'a> {
    replacement: Replacement,
    mask: &'a str,
}

/// Finds the secrets of a text from left to right.
struct Scan<'a, 't> {
    text: &'t [u8],
    /// No secret that starts here or later is looked at.
    limit: usize,
    weakest: Strength,
    /// Each finder, with its next candidate.
    next: Vec<(&'a Finder, Option<Candidate<'a>>)>,
    syntax: Syntax,
    /// How much of the text `syntax` has seen.
    seen: usize,
}

impl<'a> Iterator for Scan<'a, '_> {
    type Item = Found<'a>;

    fn next(&mut self) -> Option<Found<'a>> {
        loop {
            let candidates =
                self.next.iter().enumerate().filter_map(|(index, (_, next))| Some((index, (*next)?)));
            let (index, candidate) = candidates
                .filter(|(_, candidate)| candidate.start < self.limit)
                .min_by_key(|(_, candidate)| (candidate.start, std::cmp::Reverse(candidate.end())))?;
            let Some(found) = self.judge(candidate) else {
                let (finder, next) = &mut self.next[index];
                *next = finder.after(self.text, candidate);
                continue;
            };
            let end = found.replacement.range.end;
            let overtaken =
                self.next.iter_mut().filter(|(_, next)| next.is_some_and(|next| next.start < end));
            for (finder, next) in overtaken {
                *next = finder.find(self.text, end);
            }
            return Some(found);
        }
    }
}

impl<'a> Scan<'a, '_> {
    fn judge(&mut self, candidate: Candidate<'a>) -> Option<Found<'a>> {
        let strength = Some(candidate.pattern.strength).filter(|strength| *strength >= self.weakest)?;
        let mask = candidate.mask(self.text)?;
        self.follow(candidate.start);
        let replacement = self.syntax.replacement(self.text, candidate.start..candidate.end(), strength)?;
        Some(Found { replacement, mask })
    }

    fn follow(&mut self, to: usize) {
        self.syntax.advance(&self.text[self.seen..to]);
        self.seen = to;
    }

    /// Hands on the text, masked, up to the limit or the end of a secret that crosses it. Says how far that is.
    fn write(&mut self, mut out: impl FnMut(&[u8])) -> usize {
        let text = self.text;
        let mut done = self.seen;
        for Found { replacement, mask } in self.by_ref() {
            let quote = if replacement.needs_quotes { "\"" } else { "" };
            out(&text[done..replacement.range.start]);
            [quote, mask, quote].iter().for_each(|piece| out(piece.as_bytes()));
            done = replacement.range.end;
        }
        let end = done.max(self.limit);
        out(&text[done..end]);
        end
    }
}

impl Secrets {
    /// `None` if there is nothing to mask. Of two names for one value, that of the earlier account is shown.
    pub(in crate::engine::tool) fn new(mut accounts: Vec<Arc<Account>>) -> Option<Self> {
        accounts.retain(|account| !account.finder.patterns.is_empty());
        (!accounts.is_empty()).then(|| Self { accounts, masks: std::sync::OnceLock::new() })
    }

    fn finders(&self) -> impl Iterator<Item = &Finder> {
        self.accounts.iter().map(|account| &account.finder)
    }

    fn longest(&self) -> usize {
        self.finders().map(|finder| finder.longest).max().unwrap_or(0)
    }

    /// A text with no candidate, which is the usual one, costs no allocation.
    fn scan<'t>(&self, text: &'t [u8], within: Range<usize>, kind: TextKind) -> Scan<'_, 't> {
        let first = |finder| Some((finder, Some(Finder::find(finder, text, within.start)?)));
        let (syntax, weakest) = match kind {
            TextKind::Text => (Syntax::default(), Strength::Weak),
            TextKind::Json => (Syntax::of_value(), Strength::Weak),
            TextKind::Reply => (Syntax::default(), Strength::Declared),
        };
        let next = self.finders().filter_map(first).collect();
        Scan { text, limit: within.end, weakest, next, syntax, seen: within.start }
    }

    pub(in crate::engine::tool) fn is_in(&self, text: &str) -> bool {
        self.scan(text.as_bytes(), 0..text.len(), TextKind::Text).next().is_some()
    }

    /// Whether `value` is a strong secret, and nothing else.
    pub(in crate::engine::tool) fn is_strong(&self, value: &str) -> bool {
        self.finders()
            .filter_map(|finder| finder.starting_with(value.as_bytes()).next())
            .any(|pattern| pattern.text == value && pattern.strength == Strength::Strong)
    }

    /// `text` with its secrets masked, or `None` if it has none.
    pub(in crate::engine::tool) fn masked(&self, text: &str, kind: TextKind) -> Option<String> {
        let mut scan = self.scan(text.as_bytes(), 0..text.len(), kind);
        if scan.next.is_empty() {
            return None;
        }
        let mut masked = Vec::with_capacity(text.len());
        scan.write(|bytes| masked.extend_from_slice(bytes));
        // A secret is text, so it starts and ends with a whole character, and nothing is lost here.
        let lossy =
            |error: std::string::FromUtf8Error| String::from_utf8_lossy(error.as_bytes()).into_owned();
        (masked != text.as_bytes()).then(|| String::from_utf8(masked).unwrap_or_else(lossy))
    }

    pub(in crate::engine::tool) fn places(&self, text: &str) -> Vec<(Range<usize>, &str)> {
        let scan = self.scan(text.as_bytes(), 0..text.len(), TextKind::Text);
        scan.map(|found| (found.replacement.range, found.mask)).collect()
    }

    pub(in crate::engine::tool) fn reach(&self) -> usize {
        self.longest() + LOOKBEHIND.max(LOOKAHEAD)
    }

    pub(in crate::engine::tool) fn masks(&self) -> &[String] {
        self.masks.get_or_init(|| {
            let patterns = self.finders().flat_map(|finder| &finder.patterns);
            let masks = patterns.flat_map(|pattern| pattern.labels.values().chain([&pattern.mask]));
            masks.collect::<std::collections::BTreeSet<_>>().into_iter().cloned().collect()
        })
    }

    /// How many bytes at the end of `bytes` may be the start of a secret. It looks at the end alone.
    pub(in crate::engine::tool) fn begun_in(&self, bytes: &[u8]) -> usize {
        let longest = self.longest();
        let scan = self.scan(bytes, bytes.len().saturating_sub(2 * longest)..bytes.len(), TextKind::Text);
        let whole = scan.last().map_or(0, |found| found.replacement.range.end);
        let is_begun = |&start: &usize| {
            let begun = &bytes[start..];
            let mut patterns = self.finders().flat_map(|finder| finder.starting_with(begun));
            patterns.any(|pattern| pattern.strength > Strength::Weak && pattern.text.len() > begun.len())
        };
        let first = whole.max(bytes.len().saturating_sub(longest));
        (first..bytes.len()).find(is_begun).map_or(0, |start| bytes.len() - start)
    }
}

/// Masks a text that comes in pieces, with the same result as if it came whole.
pub(in crate::engine) struct Stream {
    secrets: Arc<Secrets>,
    /// The last bytes that were handed on, as they came, and then those that have yet to be.
    buffer: Vec<u8>,
    /// Where in `buffer` the latter start.
    start: usize,
    /// How many bytes have to follow a place before it is known whether a secret starts there.
    reach: usize,
    syntax: Syntax,
}

impl Stream {
    pub(in crate::engine::tool) fn new(secrets: Arc<Secrets>) -> Self {
        let reach = secrets.longest() + LOOKAHEAD;
        Self { secrets, buffer: Vec::new(), start: 0, reach, syntax: Syntax::default() }
    }

    /// The last byte that has come.
    pub(in crate::engine::tool) fn last(&self) -> Option<u8> {
        self.buffer.last().copied()
    }

    pub(in crate::engine::tool) fn write(&mut self, bytes: &[u8], mut out: impl FnMut(&[u8])) {
        for chunk in bytes.chunks(CHUNK) {
            self.buffer.extend_from_slice(chunk);
            // What is held back is searched again, so waiting for as much more keeps small writes linear.
            if self.buffer.len() - self.start >= 2 * self.reach {
                self.release(self.buffer.len() - self.reach, &mut out);
            }
        }
    }

    pub(in crate::engine::tool) fn finish(mut self, out: impl FnMut(&[u8])) {
        self.release(self.buffer.len(), out);
    }

    fn release(&mut self, limit: usize, out: impl FnMut(&[u8])) {
        let mut scan = self.secrets.scan(&self.buffer, self.start..limit, TextKind::Text);
        scan.syntax = self.syntax;
        let end = scan.write(out);
        scan.follow(end);
        self.syntax = scan.syntax;
        self.start = end.min(LOOKBEHIND);
        self.buffer.drain(..end - self.start);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::super::Entry;
    use super::*;

    const STRONG: &str = "n4Qz8Lw2Xv7Rt1Kp";

    /// The secrets are in two layers, as a rack's and a session's are.
    fn secrets() -> Arc<Secrets> {
        let given = [("PIN", "1234"), ("WORD", "name"), ("ODD", "ab\"c\\"), ("LONG", "123456789012345678")];
        let inferred = [("API_TOKEN", STRONG), ("DB_PASSWORD", "test"), ("PREFIX_TOKEN", "test n")];
        let account = |entries: &[(&str, &str)], is_given| {
            let entries = entries.iter().map(|&(name, value)| Entry { name, value, is_given });
            Arc::new(Account::new(entries, &Default::default()))
        };
        Arc::new(Secrets::new(vec![account(&given, true), account(&inferred, false)]).unwrap())
    }

    fn masked(text: &str, kind: TextKind) -> String {
        secrets().masked(text, kind).unwrap_or_else(|| text.to_owned())
    }

    const PIECES: &str =
        "1234|name|ab\"c\\\\|n4Qz8Lw2Xv7Rt1Kp|4Qz8Lw2Xv7Rt1Kp|DB_PASSWORD=|test|://u:|123456789012345678";

    fn documents() -> impl Strategy<Value = Value> {
        let text =
            || proptest::string::string_regex(&format!("({PIECES}|[ \n\"\\\\@é\u{1}]){{0,5}}")).unwrap();
        let numbers = prop::sample::select(vec![1234.0, -1234.0, 1234.5, 0.1234, 1_123_456.0]);
        let leaf =
            prop_oneof![text().prop_map(Value::from), numbers.prop_map(Value::from), Just(1234.into())];
        leaf.prop_recursive(3, 20, 4, |inner| {
            let keys = prop::sample::select(vec!["name", "1234", "DB_PASSWORD", "ab\"c\\"]);
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((keys, inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    /// `value` with its strings emptied, and those strings.
    fn skeleton(mut value: Value) -> (Value, Vec<String>) {
        let mut texts = Vec::new();
        let mut take = |_: &str, text: &mut String| texts.push(std::mem::take(text));
        crate::engine::config::variables::each_text(&mut value, &mut String::new(), &mut take);
        (value, texts)
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn json_stays_valid_with_its_keys_and_numbers_and_without_its_secrets(value in documents(), is_pretty: bool) {
            let text = if is_pretty { format!("{value:#}") } else { value.to_string() };
            let shown = masked(&text, TextKind::Json);
            let (shape, texts) = skeleton(serde_json::from_str(&shown).unwrap());
            prop_assert_eq!(shape, skeleton(value.clone()).0);
            prop_assert!(texts.iter().all(|text| !text.contains(STRONG) && text != "1234" && text != "ab\"c\\"));
            if value.is_object() || value.is_array() {
                prop_assert_eq!(masked(&format!("[info] got {text}"), TextKind::Text), format!("[info] got {shown}"));
            }
        }

        #[test]
        fn a_stream_is_masked_as_the_whole_text_is_and_no_strong_secret_is_left(
            pieces in prop::collection::vec(proptest::string::string_regex(&format!("{PIECES}|[\\[\\]{{}}\",:@ \n]")).unwrap(), 0..300),
            step in 1_usize..40,
        ) {
            let text = pieces.concat();
            let mut stream = Stream::new(secrets());
            let mut streamed = Vec::new();
            for chunk in text.as_bytes().chunks(step) {
                stream.write(chunk, |bytes| streamed.extend_from_slice(bytes));
            }
            stream.finish(|bytes| streamed.extend_from_slice(bytes));
            let whole = masked(&text, TextKind::Text);
            prop_assert!(!whole.contains(STRONG));
            prop_assert_eq!(String::from_utf8(streamed).unwrap(), whole);
        }
    }

    #[test]
    fn a_strong_secret_is_masked_as_a_key_and_as_a_number_too() {
        let text = format!(r#"{{"{STRONG}":123456789012345678,"n":9123456789012345678}}"#);
        let shown = masked(&text, TextKind::Text);
        assert_eq!(shown, r#"{"[secret:API_TOKEN]":"[secret:LONG]","n":9123456789012345678}"#);
    }

    #[test]
    fn brackets_that_are_not_json_hide_no_secret() {
        let shown = masked(r#"[1234 is it] {"name"} {1234} [1234"#, TextKind::Text);
        assert_eq!(shown, r#"[[secret:PIN] is it] {"[secret:WORD]"} {[secret:PIN]} [[secret:PIN]"#);
    }

    #[test]
    fn code_that_compares_a_variable_with_its_weak_value_stays_as_it_is() {
        for code in ["if DB_PASSWORD == 'test':", "env.DB_PASSWORD === \"test\"", "DB_PASSWORD != 'test'"] {
            assert_eq!(masked(code, TextKind::Text), code);
        }
    }

    #[test]
    fn a_weak_value_that_does_not_count_hides_no_secret_that_overlaps_it() {
        assert_eq!(masked(&format!("test {STRONG}"), TextKind::Text), "test [secret:API_TOKEN]");
        assert_eq!(masked("DB_PASSWORD=test now", TextKind::Text), "DB_PASSWORD=[secret:DB_PASSWORD] now");
    }
}
