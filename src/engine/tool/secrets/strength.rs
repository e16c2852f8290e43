//! Whether a value is long and random, or could turn up in ordinary text.

use super::names::{Hint, is_among};

/// Where a secret is masked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::engine) enum Strength {
    /// The value is masked only after its own name, or as a URL's password.
    Weak,
    /// Someone has said that it is secret, so it is masked wherever it is not a key or a number of JSON. A short
    /// one is left alone inside a longer word.
    Declared,
    /// Everywhere.
    Strong,
}

/// The words that people fill a credential with when none is needed, or none is known yet.
const STAND_INS: &str = "A ACCESS ADMIN AN ANY ANYTHING API APP AUTH CHANGE CHANGEME CHANGETHIS CLIENT DB DEFAULT DEV \
    DEVELOPMENT DO DUMMY EMPTY ENTER EXAMPLE FAKE FOR GOES HERE IN INSECURE INSERT IT JWT KEY LLAMA LM LMSTUDIO LOCAL \
    LOCALAI ME MY NA NEEDED NO NONE NOT OLLAMA ONLY PASS PASSWORD PLACEHOLDER PLEASE POSTGRES PROD PRODUCTION RANDOM \
    REPLACE REQUIRED SAMPLE SECRET SESSION SET SK SOME STRING STUDIO SUPER TBD TEST THIS TO TODO TOKEN UNUSED USE \
    USED VALUE VLLM WITH X XX XXX XXXX YOUR";

/// The characters that join words in a name, a path or a sentence.
const SEPARATORS: &str = "-_./:, ";

impl Strength {
    /// The strength of `value`, which is a credential, under a name that gives `hint`.
    pub(super) fn of(value: &str, hint: Hint) -> Self {
        let has_digit = value.contains(|c: char| c.is_ascii_digit());
        let is_strong = match hint {
            _ if is_repetitive(value) || is_stand_in(value) => false,
            Hint::Setting | Hint::Nothing | Hint::Possible => value.len() >= 16 && is_random(value),
            Hint::Qualified | Hint::Likely => {
                let is_long =
                    value.len() >= 16 && has_digit || value.len() >= 20 && chunks(value).count() == 1;
                is_random(value) || is_long && !value.contains(['.', '/', ':', ' '])
            }
            Hint::Sure => is_random(value) || is_long_password(value),
        };
        if is_strong { Self::Strong } else { Self::Weak }
    }
}

/// Whether `value` only holds the place of a credential, as `ollama` and `your-api-key-here` do.
pub(crate) fn is_stand_in(value: &str) -> bool {
    let words = || chunks(value).map(str::to_ascii_uppercase);
    let is_request =
        |word: String| matches!(&*word, "YOUR" | "CHANGEME" | "PLACEHOLDER" | "REPLACE" | "HERE");
    is_wordy(value)
        && (words().all(|word| is_made_of_stand_ins(&word)) || words().any(is_request) && !is_random(value))
}

/// Whether `value` has only words and small numbers, with none of them run together.
pub(super) fn is_wordy(value: &str) -> bool {
    let is_plain = |chunk: &str| {
        chunk.bytes().all(|byte| byte.is_ascii_alphabetic())
            || chunk.len() <= 3 && chunk.bytes().all(|byte| byte.is_ascii_digit())
    };
    value.chars().all(|c| c.is_ascii_alphanumeric() || SEPARATORS.contains(c)) && chunks(value).all(is_plain)
}

/// Whether `word` is one stand-in, or several that are run together, as in `MYSECRETPASSWORD`.
fn is_made_of_stand_ins(word: &str) -> bool {
    if word.len() > 32 {
        return false;
    }
    // Whether the word can be split up to each position.
    let mut splits = [false; 33];
    splits[0] = true;
    for end in 1..=word.len() {
        splits[end] = (0..end).any(|start| splits[start] && is_among(&word[start..end], STAND_INS));
    }
    splits[word.len()]
}

/// Whether something that a person chose as a password is too long to turn up by chance.
fn is_long_password(value: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphabetic() || SEPARATORS.contains(c);
    match value.chars().count() {
        ..12 => false,
        20.. => true,
        16.. if chunks(value).count() == 1 => true,
        _ => !value.chars().all(is_plain),
    }
}

/// Whether `value` is a row such as `xxxxxxxx` or `0000-0000`, with at most a short prefix.
pub(super) fn is_repetitive(value: &str) -> bool {
    let mut seen = [false; 256];
    let skipped = if value.len() >= 20 { value.len() / 3 } else { 0 };
    for byte in value.bytes().skip(skipped) {
        seen[usize::from(byte)] = true;
    }
    seen.iter().filter(|is_seen| **is_seen).count() < 4
}

/// Whether `value` has at least eight characters that belong to no word, date or version.
pub(super) fn is_random(value: &str) -> bool {
    let symbols = value.chars().filter(|c| c.is_ascii_punctuation() && !SEPARATORS.contains(*c)).count();
    let in_words: usize = chunks(value).filter(|chunk| is_word(chunk)).map(str::len).sum();
    let is_scrambled = symbols >= 2
        && value.len() >= 10
        && in_words * 3 < value.len() * 2
        && !value.contains(char::is_whitespace);
    !is_repetitive(value)
        && (chunks(value).map(noise).sum::<usize>() >= 8
            || is_grouped(value)
            || is_jumbled(value)
            || is_scrambled)
}

/// Whether `value` is Base64 whose own signs happen to break it into pieces that are too short to judge alone.
fn is_jumbled(value: &str) -> bool {
    let wordless: usize = chunks(value).flat_map(runs).filter(|run| !is_word(run)).map(str::len).sum();
    value.len() >= 16
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_+/=".contains(&byte))
        && value.contains(char::is_uppercase)
        && value.contains(char::is_lowercase)
        && wordless >= 8
}

/// Whether `value` is written in equal groups, as a licence key or an application password is.
fn is_grouped(value: &str) -> bool {
    let size = chunks(value).next().map_or(0, str::len);
    size >= 4
        && chunks(value).count() >= 4
        && chunks(value).all(|chunk| chunk.len() == size)
        && !chunks(value).all(is_word)
}

/// How many characters of `chunk` look drawn at random.
fn noise(chunk: &str) -> usize {
    let length = chunk.len();
    if chunk.bytes().all(|byte| byte.is_ascii_digit()) {
        // A shorter number is a date, a port or a count.
        return if length >= 12 { length } else { 0 };
    }
    let is_hex = length >= 8 && chunk.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_choppy = length >= 8 && runs(chunk).count() * 5 >= length * 2;
    let wordless = runs(chunk).filter(|run| !is_word(run)).map(str::len).sum();
    match length {
        ..6 => 0,
        _ if is_hex || is_choppy => length,
        // A long name in camel case has hardly anything between its words.
        20.. if wordless >= 4 => length,
        _ => wordless,
    }
}

/// Whether `run` could be pronounced.
pub(super) fn is_word(run: &str) -> bool {
    let is_vowel = |c: char| "aeiouyAEIOUY".contains(c);
    let can_start = |first: char, second: char| {
        is_vowel(first) || is_vowel(second) || "sS".contains(first) || "hlnrwHLNRW".contains(second)
    };
    (3..=20).contains(&run.len())
        && run.bytes().all(|byte| byte.is_ascii_alphabetic())
        && can_start(run.as_bytes()[0].into(), run.as_bytes()[1].into())
        && run.matches(is_vowel).count() * 5 >= run.len()
        && run.split(is_vowel).all(|consonants| consonants.len() <= 4)
        && run.matches(|c| "jqxzJQXZ".contains(c)).count() <= 1
}

/// The stretches of ASCII letters and digits in `value`.
fn chunks(value: &str) -> impl Iterator<Item = &str> {
    value.split(|c: char| !c.is_ascii_alphanumeric()).filter(|chunk| !chunk.is_empty())
}

/// The words and numbers of `chunk`, which has only ASCII letters and digits: `APIKey2` has `API`, `Key` and `2`.
pub(super) fn runs(mut chunk: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let bytes = chunk.as_bytes();
        let starts_run = |&at: &usize| {
            let is_before_lower = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            bytes[at - 1].is_ascii_digit() != bytes[at].is_ascii_digit()
                || bytes[at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || is_before_lower)
        };
        let (run, rest) = chunk.split_at((1..bytes.len()).find(starts_run).unwrap_or(bytes.len()));
        chunk = rest;
        (!run.is_empty()).then_some(run)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_generated_key_is_strong_under_any_name_of_a_credential(
            key in "[0-9a-f]{24,64}|[A-Za-z0-9]{20,64}|([A-Za-z0-9]{2,9}[-_+/]){8,12}|[a-z]{24,40}|[A-Z2-7]{32}",
        ) {
            for hint in [Hint::Possible, Hint::Likely, Hint::Sure] {
                prop_assert_eq!(Strength::of(&key, hint), Strength::Strong);
            }
        }
    }
}
