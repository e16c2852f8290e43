//! What the keywords of a schema hold, and which of them can be compared one by one.

use std::cmp::Ordering;

use serde_json::{Map, Value};

use super::variant::{Kind, Variant};

/// Keywords that refuse no value.
const ANNOTATIONS: &[&str] = &[
    "title",
    "description",
    "default",
    "examples",
    "deprecated",
    "readOnly",
    "writeOnly",
    "$comment",
    "$defs",
    "definitions",
];

/// Keywords whose meaning depends on those around them, or that turn a looser part into a
/// stricter whole.
const ENTANGLED: &[&str] = &[
    "not",
    "if",
    "contains",
    "propertyNames",
    "patternProperties",
    "dependentSchemas",
    "dependencies",
    "prefixItems",
    "additionalItems",
    "unevaluatedProperties",
    "unevaluatedItems",
];

pub(super) fn is_annotation(keyword: &str) -> bool {
    ANNOTATIONS.contains(&keyword)
}

pub(super) fn is_entangled(part: &Map<String, Value>) -> bool {
    part.get("items").is_some_and(Value::is_array)
        || ENTANGLED.iter().any(|keyword| part.contains_key(*keyword))
}

/// Whether every value of this `kind` that fits `old` also passes `keyword`, as far as that judges
/// the value itself and not its parts.
pub(super) fn is_implied(keyword: &str, limit: &Value, kind: Kind, old: &Variant<'_>) -> bool {
    use Ordering::{Equal, Greater, Less};

    let has = |keyword: &str, orders: &[Ordering]| {
        old.all(keyword).any(|bound| order(bound, limit).is_some_and(|order| orders.contains(&order)))
    };
    let is_kept = || old.all(keyword).any(|before| before == limit);
    let is_number = matches!(kind, Kind::Integer | Kind::Fraction);
    match (keyword, kind) {
        ("minimum", _) if is_number => {
            has(keyword, &[Equal, Greater]) || has("exclusiveMinimum", &[Equal, Greater])
        }
        ("maximum", _) if is_number => {
            has(keyword, &[Equal, Less]) || has("exclusiveMaximum", &[Equal, Less])
        }
        ("exclusiveMinimum", _) if is_number => {
            is_kept() || has(keyword, &[Equal, Greater]) || has("minimum", &[Greater])
        }
        ("exclusiveMaximum", _) if is_number => {
            is_kept() || has(keyword, &[Equal, Less]) || has("maximum", &[Less])
        }
        ("multipleOf", _) if is_number => is_kept(),
        // A Rust integer's range may be stated by its format alone, and serde enforces it.
        ("format", Kind::Integer) => bits(limit)
            .is_none_or(|now| now >= 63 || old.all(keyword).filter_map(bits).any(|before| before <= now)),
        ("minLength", Kind::String) | ("minItems", Kind::Array) | ("minProperties", Kind::Object) => {
            limit == 0 || has(keyword, &[Equal, Greater])
        }
        ("maxLength", Kind::String) | ("maxItems", Kind::Array) | ("maxProperties", Kind::Object) => {
            has(keyword, &[Equal, Less])
        }
        ("uniqueItems", Kind::Array) => limit == false || is_kept(),
        ("pattern" | "format" | "contentEncoding" | "contentMediaType", Kind::String)
        | ("dependentRequired", Kind::Object) => is_kept(),
        _ => true,
    }
}

/// How many bits the greatest value of a format such as `int32` has.
fn bits(format: &Value) -> Option<u32> {
    let (sign, width) = format.as_str()?.split_once("int")?;
    Some(width.parse::<u32>().ok()?.saturating_sub(sign.is_empty().into()))
}

/// Compares two numbers, exactly if both are whole.
pub(super) fn order(one: &Value, other: &Value) -> Option<Ordering> {
    let (one, other) = (one.as_number()?, other.as_number()?);
    match (one.as_i128(), other.as_i128()) {
        (Some(one), Some(other)) => Some(one.cmp(&other)),
        _ => one.as_f64()?.partial_cmp(&other.as_f64()?),
    }
}
