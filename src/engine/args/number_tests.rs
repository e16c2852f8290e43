//! A number is handed on with the value that was written, and that value is what its limits judge.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::{Contract, Matcher, Purpose, UnknownArguments};
use crate::sys::json::object::Object;

/// The text of `n` as a tool gets it, or the refusal. `rest` follows it in the arguments.
fn handed_on(parameter: &Value, number: &str, rest: &str) -> Result<String, String> {
    let schema = json!({ "type": "object", "properties": { "n": parameter, "other": {} } });
    let text = format!(r#"{{"n":{number}{rest}}}"#);
    let prepared = Contract::new(Arc::new(schema)).prepare(&text, UnknownArguments::Refuse);
    let text = prepared.map_err(|error| error.to_string())?.text;
    Ok(Object::<&serde_json::value::RawValue>::parse(&text).unwrap().raw("n").to_owned())
}

/// The same for the number as it is, beside a repair and in quotes.
fn in_every_form(parameter: &Value, number: &str) -> [Result<String, String>; 3] {
    let quoted = format!("\"{number}\"");
    [(number, ""), (number, ","), (&quoted, "")].map(|(number, rest)| handed_on(parameter, number, rest))
}

#[test]
fn an_integer_with_a_zero_fraction_is_exact_and_a_large_one_with_an_exponent_is_refused() {
    let integer = json!({ "type": "integer" });
    for (sent, meant) in [
        ("9007199254740993.0", "9007199254740993"),
        ("-9223372036854775807.00", "-9223372036854775807"),
        ("1e3", "1000"),
    ] {
        assert_eq!(in_every_form(&integer, sent), [0; 3].map(|_| Ok(meant.to_owned())));
    }
    let union =
        json!({ "anyOf": [{ "type": "integer", "minimum": 0 }, { "type": "integer", "maximum": -5 }] });
    for parameter in [integer, union] {
        for sent in ["1.2345678901234568e+18", "9.007199254740993e15", "1e21", "18446744073709551617.0"] {
            for arrived in in_every_form(&parameter, sent) {
                assert!(
                    arrived.as_ref().is_err_and(|why| why.contains("all its digits")),
                    "{sent}: {arrived:?}"
                );
            }
        }
    }
}

#[test]
fn a_number_far_from_any_limit_arrives_as_it_was_written() {
    let parameter = json!({ "type": "number", "minimum": 0, "not": { "enum": [3, 0.3] } });
    for sent in ["0.1", "3.141592653589793238", "0.30000000000000004", "1e21", "99999999999999.99", "1e-400"]
    {
        assert_eq!(in_every_form(&parameter, sent), [0; 3].map(|_| Ok(sent.to_owned())));
    }
}

#[test]
fn a_number_whose_float_alone_would_pass_is_refused() {
    for (parameter, sent) in [
        (json!({ "type": "number", "maximum": 500 }), "500.00000000000000001"),
        (json!({ "type": "number", "minimum": 0 }), "-1e-400"),
        (json!({ "type": "number", "multipleOf": 0.01 }), "0.01000000000000000001"),
        (json!({ "type": "number", "enum": [0.5] }), "0.50000000000000000001"),
        (json!({ "type": "number", "maximum": 1_234_567_890_123_456_790_u64 }), "1.2345678901234568e18"),
        (json!({ "type": "integer" }), "3.00000000000000000001"),
        (json!({ "type": "integer", "maximum": 1_u64 << 53 }), "9007199254740993.0"),
        (json!({ "type": "integer", "maximum": u64::MAX }), "18446744073709551616"),
        (json!({ "type": "integer", "minimum": i64::MIN }), "-9223372036854775809"),
    ] {
        assert!(in_every_form(&parameter, sent).iter().all(Result::is_err), "{sent}");
        let matcher = Matcher::new(parameter, Purpose::Narrowing).unwrap();
        assert!(matcher.read(sent).map_or(true, |value| matcher.problem(&value).is_some()), "{sent}");
    }
}

#[test]
fn two_numbers_of_one_float_are_never_mixed_up() {
    for (one, other) in [("0.1", "0.10000000000000000001"), ("18446744073709551617", "18446744073709551618")]
    {
        assert_eq!(handed_on(&json!({}), one, &format!(r#","other":{other}"#)).unwrap(), one);
        assert!(
            handed_on(&json!({}), one, &format!(r#","other":{other},"#)).unwrap_err().contains("exact JSON")
        );
    }
}

/// The numbers of the property test are whole multiples of ten to the minus this, so an `i128` is their oracle.
const PLACES: u32 = 18;
const ONE: i128 = 10_i128.pow(PLACES);

fn units_of(text: &str) -> i128 {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let shift = PLACES as i32 + exponent.parse::<i32>().unwrap() - fraction.len() as i32;
    format!("{whole}{fraction}").parse::<i128>().unwrap() * 10_i128.pow(shift.try_into().unwrap())
}

fn spellings(units: i128) -> Vec<String> {
    let sign = if units < 0 { "-" } else { "" };
    let full = format!("{sign}{}.{:018}", units.abs() / ONE, units.abs() % ONE);
    let short = full.trim_end_matches('0').trim_end_matches('.').to_owned();
    vec![full, short, format!("{units}e-{PLACES}")]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, ..crate::seeded() })]

    #[test]
    fn what_is_handed_on_is_the_written_value_and_keeps_to_its_limit(
        limit in select(&["1", "0.1", "500", "99999999999999.9", "9007199254740992", "1234567890123456789", "18446744073709551615"][..]),
        keyword in select(&["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "const"][..]),
        kind in select(&["integer", "number"][..]),
        steps in -3_i128..=3,
        place in 0..=PLACES + 1,
    ) {
        let bound = units_of(limit);
        let units = bound + steps * 10_i128.pow(place);
        let is_valid = (kind == "number" || units % ONE == 0) && match keyword {
            "minimum" => units >= bound,
            "maximum" => units <= bound,
            "exclusiveMinimum" => units > bound,
            "exclusiveMaximum" => units < bound,
            "multipleOf" => units % bound == 0,
            _ => units == bound,
        };
        let parameter = json!({ "type": kind, keyword: serde_json::from_str::<Value>(limit).unwrap() });
        let matcher = Matcher::new(parameter.clone(), Purpose::Narrowing).unwrap();
        for sent in spellings(units) {
            let is_short = sent.len() <= 15;
            for arrived in in_every_form(&parameter, &sent) {
                match arrived {
                    Ok(arrived) => prop_assert!(is_valid && units_of(&arrived) == units, "{sent} is {arrived}"),
                    Err(why) => prop_assert!(!(is_valid && is_short), "{sent}: {why}"),
                }
            }
            if let Ok(value) = matcher.read(&sent) {
                prop_assert_eq!(matcher.may_fit(&value), is_valid, "{}", sent);
            }
        }
    }
}
