//! Applies the bounds of a number to its digits, where the validator has none or only a float.
//!
//! JSON Schema applies `maximum` and its like to numbers alone, but a decimal type takes `"9999"` as well as
//! `9999`. Such text is compared digit by digit, since a float would round what the tool will not.

use jsonschema::{Keyword, ValidationError};
use serde_json::{Map, Number, Value};

use super::graph::Graph;
use super::types::Types;
use super::walk::rewritten;
use crate::sys::json::number::{Decimal, FIRST_SHARED};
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

pub(in crate::engine) fn is_bound(keyword: &str) -> bool {
    BOUNDS.iter().any(|(bound, ..)| *bound == keyword)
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

/// The keywords of one schema whose verdict on a number could turn on a digit that a float does not hold.
///
/// They are gathered from the whole schema, whichever value they are about. Few numbers come that close to one.
#[derive(Default)]
pub(in crate::engine) struct NumberLimits(Vec<NumberLimit>);

struct NumberLimit {
    /// The keyword as a message quotes it.
    words: String,
    holds: Holds,
    bound: Decimal,
    /// Whether the validator compares a float's binary value with the bound, and not the digits that it prints as.
    is_binary: bool,
}

impl NumberLimits {
    pub(in crate::engine) fn of(schema: &Value) -> Self {
        let mut limits = Self::default();
        limits.gather(schema);
        limits
    }

    /// Looks under every key, since a reference may lead anywhere.
    fn gather(&mut self, schema: &Value) {
        schema.as_array().into_iter().flatten().for_each(|inner| self.gather(inner));
        for (keyword, inner) in schema.as_object().into_iter().flatten() {
            let bound = BOUNDS.iter().find(|(name, ..)| name == keyword);
            match (keyword.as_str(), inner, bound) {
                (_, Value::Number(limit), Some(&(name, _, holds))) => {
                    self.add(format!("`{name}: {limit}`"), holds, limit, name != "multipleOf");
                }
                ("enum" | "const", ..) => self.add_listed(inner),
                ("type", ..)
                    if Types::parse(inner).is_ok_and(|all| all & Types::NUMBER == Types::INTEGER) =>
                {
                    self.add("`type: integer`".into(), Decimal::is_multiple_of, &1.into(), false);
                }
                _ => {}
            }
            self.gather(inner);
        }
    }

    fn add_listed(&mut self, listed: &Value) {
        match listed {
            Value::Number(one) => self.add(format!("the listed value {one}"), Decimal::eq, one, true),
            Value::Array(all) => all.iter().for_each(|one| self.add_listed(one)),
            Value::Object(all) => all.values().for_each(|one| self.add_listed(one)),
            _ => {}
        }
    }

    fn add(&mut self, words: String, holds: Holds, limit: &Number, is_comparison: bool) {
        let is_binary = is_comparison && !limit.is_f64();
        let bound = Decimal::parse(&limit.to_string());
        self.0.extend(bound.map(|bound| NumberLimit { words, holds, bound, is_binary }));
    }

    /// Names a limit that gives another verdict on the number as it was `written` than on its nearest `float`.
    pub(in crate::engine) fn misjudging(&self, written: &str, float: &Number) -> Option<&str> {
        let printed = Decimal::parse(&float.to_string());
        let large = float.as_f64().filter(|float| float.abs() >= FIRST_SHARED);
        let binary = large.and_then(|float| Decimal::parse(&format!("{float:.0}")));
        let written = Decimal::parse(written);
        let disagrees = |limit: &&NumberLimit| {
            let judged = binary.as_ref().filter(|_| limit.is_binary).or(printed.as_ref());
            let verdict = |number: &Decimal| (limit.holds)(number, &limit.bound);
            written.as_ref().map(verdict) != judged.map(verdict)
        };
        self.0.iter().find(disagrees).map(|limit| limit.words.as_str())
    }
}
