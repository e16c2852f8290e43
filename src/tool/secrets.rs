//! Finds the values of credentials in text, and puts their names there instead.

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, MatchKind};

/// A shorter value turns up in ordinary text too often to be masked.
const MIN_LEN: usize = 4;

#[derive(Debug)]
pub(crate) struct Secrets {
    finder: AhoCorasick,
    /// What stands in for each of the finder's patterns.
    pub(super) masks: Vec<String>,
    /// Those patterns.
    #[cfg_attr(
        not(feature = "terminal"),
        expect(dead_code, reason = "only a job's output is shown in parts")
    )]
    forms: Vec<String>,
}

impl Secrets {
    /// From each credential's name and value; `None` if there is nothing to mask.
    pub(super) fn new<'a>(credentials: impl Iterator<Item = (&'a str, &'a str)>) -> Option<Self> {
        let mut masks = BTreeMap::new();
        for (name, value) in
            credentials.map(|(name, value)| (name, value.trim())).filter(|(_, value)| value.len() >= MIN_LEN)
        {
            // As it is, and as the usual encoders write it inside a JSON string and inside a URL.
            let json = serde_json::Value::from(value).to_string();
            let json = &json[1..json.len() - 1];
            let escape = |unit: u16| {
                u8::try_from(unit)
                    .ok()
                    .filter(u8::is_ascii)
                    .map_or_else(|| format!("\\u{unit:04x}"), |byte| char::from(byte).into())
            };
            let in_json =
                [json.to_owned(), json.replace('/', "\\/"), json.encode_utf16().map(escape).collect()];
            let [in_url, in_path] =
                [&b"-._~"[..], b"-._~/"].map(|kept| super::ids::percent_encoded(value, kept));
            for form in
                in_json.into_iter().chain([value.to_owned(), in_url.replace("%20", "+"), in_url, in_path])
            {
                masks.entry(form).or_insert_with(|| format!("[secret:{name}]"));
            }
        }
        if masks.is_empty() {
            return None;
        }
        let finder =
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(masks.keys()).ok()?;
        Some(Self { finder, forms: masks.keys().cloned().collect(), masks: masks.into_values().collect() })
    }

    pub(super) fn is_in(&self, text: &str) -> bool {
        self.finder.is_match(text)
    }

    /// How many bytes at the end of `bytes` may be the start of a secret.
    #[cfg(feature = "terminal")]
    pub(super) fn begun_in(&self, bytes: &[u8]) -> usize {
        let whole = self.finder.find_iter(bytes).last().map_or(0, |found| found.end());
        let begun = |form: &String| {
            (1..form.len()).rev().find(|&length| bytes[whole..].ends_with(&form.as_bytes()[..length]))
        };
        self.forms.iter().filter_map(begun).max().unwrap_or(0)
    }

    pub(super) fn masked(&self, text: &str) -> String {
        self.finder.replace_all(text, &self.masks)
    }

    #[cfg(feature = "files")]
    pub(super) fn places(&self, text: &str) -> Vec<(std::ops::Range<usize>, &str)> {
        self.finder.find_iter(text).map(|found| (found.range(), &*self.masks[found.pattern()])).collect()
    }

    /// Hands on `held` with its secrets masked. Unless that is `all`, its end stays held, since a
    /// secret may start there and go on in the next bytes.
    pub(super) fn drain(&self, held: &mut Vec<u8>, all: bool, mut out: impl FnMut(&[u8])) {
        let sure =
            if all { held.len() } else { held.len().saturating_sub(self.finder.max_pattern_len() - 1) };
        let mut done = 0;
        for found in self.finder.find_iter(&held[..]).take_while(|found| found.start() < sure) {
            out(&held[done..found.start()]);
            out(self.masks[found.pattern().as_usize()].as_bytes());
            done = found.end();
        }
        out(&held[done..sure.max(done)]);
        held.drain(..sure.max(done));
    }
}

/// Whether a variable's name says that it holds a credential, and not a plain setting.
pub(crate) fn names_credential(variable: &str) -> bool {
    const WORDS: &[&str] =
        &["KEY", "TOKEN", "SECRET", "PASS", "PAT", "AUTH", "DSN", "WEBHOOK", "CREDENTIAL", "CREDENTIALS"];
    const PLAIN: &[&str] =
        &["FILE", "PATH", "DIR", "SOCK", "HOST", "USER", "USERNAME", "NAME", "TYPE", "MODE", "LIMIT"];
    let words: Vec<_> = variable.split('_').map(str::to_ascii_uppercase).collect();
    let is_plain = words
        .last()
        .is_some_and(|last| PLAIN.contains(&last.as_str()) || last == "URL" && !variable.contains("WEBHOOK"));
    !is_plain
        && (words.iter().any(|word| WORDS.contains(&word.as_str())) || super::name::is_credential(variable))
}

/// The password in a URL such as `postgres://me:password@host/`.
pub(crate) fn password_in(url: &str) -> Option<&str> {
    let authority = url.split_once("://")?.1.split(['/', '?']).next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1).filter(|password| !password.is_empty())
}
