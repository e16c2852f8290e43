//! A number reaches a declared tool with the value that was written.

use super::{assert_clean, assert_found, declaring, outcome};
use crate::support::assert_has;

/// Each type, with a number as it is sent and as it arrives.
pub(super) const LONG: [(&str, &str, &str); 5] = [
    ("integer", "9007199254740993.0", "9007199254740993"),
    ("integer", "123456789012345678901234567", "123456789012345678901234567"),
    ("number", "99999999999999.99", "99999999999999.99"),
    ("number", "\"-1234567890.123456789012\"", "-1234567890.123456789012"),
    ("number", "0.30000000000000004", "0.30000000000000004"),
];

#[test]
fn every_digit_reaches_the_arguments_a_variable_and_stdin_beside_a_default() {
    for (kind, sent, n) in LONG {
        let sandbox = declaring(&format!(
            "parameters: {{ n: {{ type: {kind} }}, page: {{ default: 1 }} }}, env: {{ N: '{{{{ n }}}}' }}, \
             command: [sh, -c, 'echo \"$1 $N\"; cat', sh, '{{{{ n }}}}']"
        ));
        let expected = format!("{n} {n}\n{{\"n\":{n},\"page\":1}}\n");
        assert_eq!(outcome(&sandbox, &format!(r#"{{"n":{sent}}}"#))["content"], expected);
    }
}

#[test]
fn constraints_and_rules_judge_every_digit() {
    let tool = |keys| declaring(&format!("parameters: {{ n: {{ type: number }} }}, command: [cat], {keys}"));
    let narrowed = tool("arguments: { n: { maximum: 500 } }");
    let ruled = tool("rules: [{ when: { n: { exclusiveMinimum: 500 } }, approval: deny }]");
    for (n, is_run) in [("500.00000000000000001", false), ("499.99999999999999999", true), ("500.0", true)] {
        for sandbox in [&narrowed, &ruled] {
            assert_eq!(outcome(sandbox, &format!(r#"{{"n":{n}}}"#))["ran"] == "yes", is_run, "{n}");
        }
    }
    let refused = outcome(&narrowed, r#"{"n":500.00000000000000001}"#);
    assert_has(&refused["content"], "against `maximum: 500`: send at most 15 significant digits");
}

#[test]
fn a_number_in_yaml_that_would_be_rounded_is_an_error() {
    let keys = |parameter: &str| format!("parameters: {{ n: {{ {parameter} }} }}, command: [cat]");
    for parameter in ["default: 99999999999999.99", "type: number, maximum: 99999999999999.99"] {
        assert_found(&keys(parameter), "error invalid-value", "write `99999999999999.98`");
    }
    assert_clean(&keys("type: string, default: 99999999999999.99"));
    assert_clean(&keys("default: 0.30000000000000004, maximum: 1e21"));
}
