//! Applies the bounds of a number to a number that is written in a string.
//!
//! JSON Schema applies `maximum` and its like to numbers alone, but a decimal type takes `"9999"` as well as
//! `9999`. Such text is compared digit by digit, since a float would round what the tool will not.

use std::cmp::Ordering;

use jsonschema::{Keyword, ValidationError};
use serde_json::{Map, Value};

use super::graph::Graph;
use super::types::Types;
use super::walk::rewritten;
use crate::sys::text::show::excerpt;

/// Marks a subschema whose bounds also hold for a string. It is never shown or stored.
pub(super) const BINDS_DIGITS: &str = "x-toolrack-binds-digits";

/// Whether a number keeps to a bound.
type Holds = fn(&Decimal, &Decimal) -> bool;

/// Each bound, with its words and its test.
const BOUNDS: [(&str, &str, Holds); 5] = [
    ("minimum", "at least", |number, bound| number.compare(bound).is_ge()),
    ("maximum", "at most", |number, bound| number.compare(bound).is_le()),
    ("exclusiveMinimum", "more than", |number, bound| number.compare(bound).is_gt()),
    ("exclusiveMaximum", "less than", |number, bound| number.compare(bound).is_lt()),
    ("multipleOf", "a multiple of", Decimal::is_multiple_of),
];

/// Says which of the bounds that `schema` itself states is broken by the number in `text`.
///
/// A word such as `auto` breaks none. Text that another parser may read as a number, such as `1_000` or
/// `inf`, breaks all of them.
pub(in crate::engine) fn broken_bound(schema: &Map<String, Value>, text: &str) -> Option<String> {
    let number = Decimal::parse(text.trim());
    if number.is_none() && !resembles_number(text.trim()) {
        return None;
    }
    BOUNDS.iter().find_map(|(keyword, words, holds)| {
        let limit = schema.get(*keyword)?.as_number()?;
        let bound = Decimal::parse(&limit.to_string())?;
        let form = match &number {
            Some(number) if holds(number, &bound) => return None,
            Some(_) => "",
            None => ", in plain digits",
        };
        Some(format!("expected {words} {limit}{form}, got \"{}\"", excerpt(text)))
    })
}

/// Whether `schema` itself states a bound.
pub(in crate::engine) fn has_bound(schema: &Value) -> bool {
    BOUNDS.iter().any(|(keyword, ..)| schema[keyword].is_number())
}

pub(in crate::engine) fn is_plain_number(text: &str) -> bool {
    Decimal::parse(text.trim()).is_some()
}

fn resembles_number(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['+', '-', '.', '_', ' ']);
    unsigned.starts_with(char::is_numeric)
        || ["inf", "infinity", "nan"].iter().any(|word| word.eq_ignore_ascii_case(unsigned))
}

/// The schema with a mark on each subschema that has a bound and may take a string; `None` if none does.
pub(in crate::engine) fn binding_digits(schema: &Value) -> Option<Value> {
    let graph = Graph::new(schema);
    let needs_mark = |part: &Value| {
        has_bound(part) && graph.id_of(part).is_some_and(|id| graph[id].admitted_types().has(Types::STRING))
    };
    rewritten(schema, &needs_mark, &|part| drop(part.insert(BINDS_DIGITS.into(), true.into())))
}

/// What the validator makes of the mark: the bounds that stand beside it.
pub(super) struct DigitBounds(Map<String, Value>);

impl DigitBounds {
    pub(super) fn of(schema: &Map<String, Value>) -> Self {
        let bounds = BOUNDS.iter().filter_map(|(keyword, ..)| schema.get_key_value(*keyword));
        Self(bounds.map(|(keyword, limit)| (keyword.clone(), limit.clone())).collect())
    }
}

impl<'i> Keyword<'i> for DigitBounds {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        let reason = value.as_str().and_then(|text| broken_bound(&self.0, text));
        reason.map_or(Ok(()), |reason| Err(ValidationError::custom(reason)))
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        self.validate(value).is_ok()
    }
}

/// The number `sign × digits × 10^exponent`. The digits neither start nor end with a zero.
struct Decimal {
    sign: i8,
    digits: String,
    exponent: i64,
}

impl Decimal {
    fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (mantissa, power) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let zeros = all.len() - all.trim_end_matches('0').len();
        let exponent = i64::from(power.parse::<i32>().ok()?) + zeros as i64 - fraction.len() as i64;
        let digits = all.trim_matches('0').to_owned();
        let sign = if text.starts_with('-') { -1 } else { 1 };
        Some(Self { sign: if digits.is_empty() { 0 } else { sign }, digits, exponent })
    }

    fn size(&self) -> (i64, &str) {
        (self.exponent + self.digits.len() as i64, &self.digits)
    }

    fn compare(&self, other: &Self) -> Ordering {
        self.sign.cmp(&other.sign).then_with(|| match self.sign {
            0 => Ordering::Equal,
            1 => self.size().cmp(&other.size()),
            _ => other.size().cmp(&self.size()),
        })
    }

    fn is_multiple_of(&self, step: &Self) -> bool {
        if self.sign == 0 {
            return true;
        }
        let Ok(divisor) = step.digits.parse::<u64>() else { return false };
        let Ok(zeros) = usize::try_from(self.exponent - step.exponent) else { return false };
        // The divisor has fewer than 64 factors of two or of five, so more zeros than that change nothing.
        let digits = self.digits.bytes().chain(std::iter::repeat_n(b'0', zeros.min(64)));
        digits.fold(0, |rest, digit| (rest * 10 + u128::from(digit - b'0')) % u128::from(divisor)) == 0
    }
}
