//! Keeps the digits of the numbers in a call, which a `Value` holds only as floats.
//!
//! The rule for such a number is written here, once. It is judged by its nearest float, and handed on as it was
//! written. If some limit could tell the two apart, the call is refused.

use foldhash::{HashMap, HashSet};
use serde_json::{Number, Value};

use crate::engine::schema::NumberLimits;
use crate::engine::tool::{Error, Result};
use crate::sys::json::number::{Decimal, EXACT_DIGITS, FIRST_SHARED, is_padded, is_rounded};
use crate::sys::json::scan;
use crate::sys::text::show::excerpt;

/// How the floats of one value were written.
#[derive(Default)]
pub(super) struct Numerals {
    /// The floats that are rounded or past 2^53, each with its text.
    long: Vec<(Number, String)>,
    /// All other floats.
    short: HashSet<Number>,
    /// The short floats that were written with zeros at their end, each with its text.
    padded: Vec<(Number, String)>,
    /// The floats past 2^53 that were written with an exponent or a fraction.
    abridged: HashSet<Number>,
    /// Whether the value has an integer where the text has a float.
    pub(super) has_respelt: bool,
}

impl Numerals {
    /// Reads `word` as a number of JSON. `9007199254740993.0` is that integer, which no float is.
    pub(super) fn read(&mut self, word: &str) -> Option<Number> {
        let number: Number = word.parse().ok()?;
        let Some(float) = number.as_f64().filter(|_| number.is_f64()) else { return Some(number) };
        let is_large = float.abs() >= FIRST_SHARED;
        if is_large && let Some(integer) = without_zero_fraction(word) {
            self.has_respelt = true;
            return Some(integer);
        }
        if is_large && word.contains(['.', 'e', 'E']) {
            self.abridged.insert(number.clone());
        }
        if is_large || is_rounded(word) {
            self.long.push((number.clone(), word.to_owned()));
        } else {
            self.short.insert(number.clone());
            self.padded.extend(is_padded(word).then(|| (number.clone(), word.to_owned())));
        }
        Some(number)
    }

    /// Takes in the numbers of a part of the value that was read later.
    pub(super) fn extend(&mut self, part: Self) {
        self.long.extend(part.long);
        self.short.extend(part.short);
        self.padded.extend(part.padded);
        self.abridged.extend(part.abridged);
    }

    /// Whether `number` is too large to be taken for an integer in the form that it came in. A provider that holds
    /// arguments as floats writes that form once it has rounded them.
    pub(super) fn is_abridged(&self, number: &Number) -> bool {
        self.abridged.contains(number)
    }

    pub(super) fn has_rounded(&self) -> bool {
        self.long.iter().any(|(_, word)| is_rounded(word))
    }

    /// Says why the verdict of `schema` on the floats may not hold for the numbers as they were written, if so.
    pub(super) fn doubt(&self, schema: &Value) -> Option<String> {
        if self.long.is_empty() {
            return None;
        }
        let limits = NumberLimits::of(schema);
        self.long.iter().find_map(|(float, word)| {
            let limit = limits.misjudging(word, float)?;
            Some(format!(
                "the number {} cannot be checked exactly against {limit}: send at most {EXACT_DIGITS} significant \
                 digits, or an integer with all its digits",
                excerpt(word)
            ))
        })
    }

    /// The JSON of `value`, with each long or padded number as it was written.
    pub(super) fn json_of(&self, value: &Value) -> Result<String> {
        let json = value.to_string();
        if self.long.is_empty() && self.padded.is_empty() {
            return Ok(json);
        }
        let mut words: HashMap<_, _> =
            self.padded.iter().map(|(float, word)| (float.to_string(), word.as_str())).collect();
        for (float, word) in &self.long {
            let earlier = words.insert(float.to_string(), word.as_str());
            let differs = |other: &str| Decimal::parse(other) != Decimal::parse(word);
            if self.short.contains(float) || earlier.is_some_and(differs) {
                return Err(Error::invalid_arguments(format!(
                    "the arguments need repair, which could mix up {} with another number that is nearly the same: \
                     send them as exact JSON that fits the schema",
                    excerpt(word)
                )));
            }
        }
        Ok(scan::pieces(&json).map(|piece| words.get(piece).copied().unwrap_or(piece)).collect())
    }
}

/// The integer of at most 64 bits that `word` is, if nothing but `.0` or `.00` follows that.
fn without_zero_fraction(word: &str) -> Option<Number> {
    let (whole, fraction) = word.split_once('.')?;
    let is_zero = fraction.bytes().all(|digit| digit == b'0');
    whole.parse().ok().filter(|integer: &Number| is_zero && !integer.is_f64())
}
