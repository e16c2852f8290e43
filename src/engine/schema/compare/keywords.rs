//! Compares the keywords that judge a value by itself.

use std::cmp::Ordering;

use serde_json::Value;

use crate::engine::schema::{Types, Variant};

/// The keywords that refuse no value.
const ANNOTATIONS: &str =
    "title description default examples deprecated readOnly writeOnly $comment $defs definitions";

/// The keywords of `schema` that are not annotations.
pub(super) fn constraints(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let keywords = schema.as_object().into_iter().flatten();
    keywords.filter(|(keyword, _)| !ANNOTATIONS.split(' ').any(|annotation| annotation == *keyword))
}

/// Whether every value of these `types` that fits `old` also passes `keyword` with its new `limit`.
pub(super) fn is_implied(keyword: &str, limit: &Value, types: Types, old: &Variant) -> bool {
    use Ordering::{Equal, Greater, Less};

    let stated = |keyword| old.limits.iter().filter_map(move |limits| limits.get::<str>(keyword));
    let has = |keyword, orders: &[Ordering]| {
        stated(keyword).any(|bound| order(bound, limit).is_some_and(|order| orders.contains(&order)))
    };
    let is_at_least = |keyword| has(keyword, &[Equal, Greater]);
    let is_at_most = |keyword| has(keyword, &[Equal, Less]);
    let is_kept = || stated(keyword).any(|before| before == limit);
    // A bound on a number also binds a number in a string.
    let is_number = types.has(Types::NUMBER | Types::STRING);
    match (keyword, types) {
        ("minimum", _) if is_number => is_at_least(keyword) || is_at_least("exclusiveMinimum"),
        ("maximum", _) if is_number => is_at_most(keyword) || is_at_most("exclusiveMaximum"),
        ("exclusiveMinimum", _) if is_number => {
            is_kept() || is_at_least(keyword) || has("minimum", &[Greater])
        }
        ("exclusiveMaximum", _) if is_number => is_kept() || is_at_most(keyword) || has("maximum", &[Less]),
        ("multipleOf", _) if is_number => is_kept(),
        // A Rust integer's range may be stated by its format alone, and serde enforces it.
        ("format", Types::INTEGER) => bits(limit)
            .is_none_or(|now| now >= 63 || stated(keyword).filter_map(bits).any(|before| before <= now)),
        ("minLength", Types::STRING) | ("minItems", Types::ARRAY) | ("minProperties", Types::OBJECT) => {
            limit == 0 || is_at_least(keyword)
        }
        ("maxLength", Types::STRING) | ("maxItems", Types::ARRAY) | ("maxProperties", Types::OBJECT) => {
            is_at_most(keyword)
        }
        ("uniqueItems", Types::ARRAY) => limit == false || is_kept(),
        ("pattern" | "format" | "contentEncoding" | "contentMediaType", Types::STRING)
        | ("dependentRequired", Types::OBJECT) => is_kept(),
        _ => true,
    }
}

/// How many bits the greatest value of a format such as `int32` has.
fn bits(format: &Value) -> Option<u32> {
    let (sign, width) = format.as_str()?.split_once("int")?;
    Some(width.parse::<u32>().ok()?.saturating_sub(sign.is_empty().into()))
}

/// Compares two numbers, exactly if both are whole.
fn order(one: &Value, other: &Value) -> Option<Ordering> {
    let one = one.as_number()?;
    let other = other.as_number()?;
    match (one.as_i128(), other.as_i128()) {
        (Some(one), Some(other)) => Some(one.cmp(&other)),
        _ => one.as_f64()?.partial_cmp(&other.as_f64()?),
    }
}
