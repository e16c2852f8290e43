//! A guard that cannot hold keeps the configuration from loading, and `explain` shows those that do.

use serde_json::Value;

use super::declared;
use crate::support::{Sandbox, assert_has, assert_has_all};

/// The one diagnostic of `tools`, as `severity code:line message; help`.
#[track_caller]
fn only_problem(tools: &str) -> String {
    let sandbox = Sandbox::configured(tools, "");
    let report = sandbox.run(&["check", "--format", "json"]).json();
    let [found] = &report["diagnostics"].as_array().unwrap()[..] else { panic!("{tools}: {report}") };
    let [severity, code, message, help] =
        ["severity", "code", "message", "help"].map(|key| found[key].as_str().unwrap());
    sandbox.run(&["schema"]).exits(if severity == "error" { 2 } else { 0 });
    format!("{severity} {code}:{} {message}; {help}", found["line"])
}

#[test]
fn a_mistake_in_arguments_is_an_error_at_its_line() {
    for (entry, code, words) in [
        ("amont: { maximum: 5 }", "unknown-parameter", "did you mean `amount`?"),
        ("amount: { maximun: 5 }", "unknown-key", "did you mean `maximum`?"),
        ("amount: 5", "invalid-value", "`{ value: … }`"),
        ("amount: { value: null }", "invalid-value", "cannot be null"),
        ("amount: { value: lots }", "invalid-value", "refuses this value"),
        ("amount: { value: 9, maximum: 5 }", "invalid-value", "at most 5"),
        ("region: { value: asia }", "invalid-value", "refuses this value"),
        ("region: { value: '${A' }", "invalid-template", "never closed"),
        ("region: { enum: [asia] }", "invalid-value", "can only narrow"),
        ("amount: { minimum: 9, maximum: 5 }", "invalid-value", "can only narrow"),
        ("amount: { default: 9, maximum: 5 }", "invalid-default", "at most 5"),
        ("amount: { maxLength: 3 }", "invalid-schema", "says nothing of an integer"),
        ("acct_no: { pattern: '(' }", "invalid-schema", "("),
        ("acct_no: { format: iban }", "invalid-schema", "not one that is checked"),
        ("acct_no: { default: '${ACCOUNT}' }", "invalid-template", "only a pinned `value`"),
        ("acct_no: { name: region }", "invalid-name", "both be shown as `region`"),
        ("acct_no: { name: 'a b' }", "invalid-name", "providers refuse"),
    ] {
        let found = only_problem(&declared(&format!("    arguments: {{ {entry} }}")));
        assert_has_all(&found, &[&format!("error {code}:9 "), words]);
    }
}

#[test]
fn a_rule_that_could_not_guard_is_reported() {
    for (rule, kind, words) in [
        ("when: { amont: { minimum: 5 } }, approval: deny", "error unknown-parameter", "`amount`"),
        ("when: { amount: { minimum: 5 } }, approval: allow", "error invalid-value", "\"ask\" or \"deny\""),
        ("when: {}, approval: deny", "error invalid-value", "1 or more"),
        ("when: { region: eu }, approval: deny", "error invalid-value", "`{ const: true }`"),
        ("when: { region: { const: EU } }, approval: deny", "error invalid-value", "can never fire"),
        (
            "when: { region: { enum: [eu, usa] } }, approval: deny",
            "error invalid-value",
            "can never fire on this value",
        ),
        ("when: { amount: { type: string } }, approval: deny", "error invalid-value", "can never fire"),
        (
            "when: { acct_no: { const: '${OURS}' }, amount: {} }, approval: deny",
            "error invalid-template",
            "only a pinned",
        ),
        (
            "when: { acct_no: { const: a } }, approval: deny",
            "warning no-effect",
            "optional and has no default",
        ),
    ] {
        let found = only_problem(&declared(&format!("    rules: [{{ {rule} }}]")));
        assert_has_all(&found, &[&format!("{kind}:9 "), words]);
    }
    for (keys, expected) in [
        (
            "    arguments: { amount: { maximum: 5 } }\n    rules: [{ when: { amount: { minimum: 6 } }, approval: ask }]",
            "warning no-effect:10 this rule can never fire",
        ),
        (
            "    arguments: { amount: { name: euros } }\n    rules: [{ when: { euros: { minimum: 6 } }, approval: ask }]",
            "write its original name, `amount`",
        ),
        (
            "defaults: { rules: [{ when: { region: { const: asia } }, approval: deny }] }",
            "error unknown-parameter:9 none of the tools",
        ),
        ("defaults: { arguments: { regon: { value: eu } } }", "error unknown-parameter:9 none of the tools"),
    ] {
        assert_has(only_problem(&declared(keys)), expected);
    }
}

#[test]
fn a_guard_that_does_not_suit_a_list_a_union_or_a_negation_is_reported() {
    let tool = |keys: &str| {
        let properties = "{ paths: { type: array }, id: { type: [string, array] }, user: { type: string, not: { const: root } } }";
        format!(
            "tools:\n  t:\n    description: T.\n    command: [cat]\n    input_schema: {{ type: object, properties: {properties}, required: [paths] }}\n    {keys}"
        )
    };
    for (keys, expected) in [
        ("rules: [{ when: { paths: { pattern: x } }, approval: deny }]", "put it under `contains`"),
        (
            "rules: [{ when: { paths: { items: { const: x } } }, approval: deny }]",
            "warning no-effect:6 one item",
        ),
        ("arguments: { id: { pattern: x, maxItems: 2 } }", "about different types"),
        ("arguments: { user: { value: root } }", "refuses this value"),
    ] {
        assert_has(only_problem(&tool(keys)), expected);
    }
}

#[test]
fn a_mistake_in_a_view_is_an_error_at_its_line() {
    for (view, code, words) in [
        ("{ from: refnud }", "unknown-tool", "did you mean `refund`?"),
        ("{ from: 'ref*' }", "invalid-name", "name one tool"),
        ("{ from: small }", "cycle", "a view of itself"),
        ("{ from: read_output }", "invalid-value", "can have no view"),
        ("{ from: refund, command: [rm] }", "invalid-value", "the `command` of its source"),
        ("{ from: refund, toolset: other }", "invalid-value", "the `toolset` of its source"),
        ("{ from: refund, arguments: { region: { value: us } } }", "invalid-value", "pins `region` already"),
        ("{ from: refund, arguments: { region: { enum: [us] } } }", "invalid-value", "can only narrow"),
    ] {
        let found = only_problem(&declared(&format!(
            "    arguments: {{ region: {{ value: eu }} }}\n  small: {view}"
        )));
        assert_has_all(&found, &[&format!("error {code}:10 "), words]);
    }
}

#[test]
fn one_run_reports_every_mistake() {
    let keys = "    arguments: { amont: { maximum: 5 }, region: { value: asia } }
    rules: [{ when: { amount: { pattern: x } }, approval: deny }]
  small: { from: refund, arguments: { amount: { default: lots } } }";
    let report = Sandbox::configured(&declared(keys), "").run(&["check", "--format", "json"]).exits(1).json();
    let lines: Vec<&Value> =
        report["diagnostics"].as_array().unwrap().iter().map(|found| &found["line"]).collect();
    assert_eq!(lines, [9, 9, 10, 11]);
}

#[test]
fn explain_shows_the_shaping_with_its_lines_and_no_variables_value() {
    let keys = "    arguments:
      amount: { maximum: 500, description: In euros. }
      acct_no: { value: '${ACCOUNT}' }
    rules:
      - { when: { amount: { minimum: 10 } }, approval: ask, reason: Large. }
    repair: false
  small:
    from: refund
    arguments:
      amount: { maximum: 20, default: 1 }
defaults:
  arguments: { region: { name: area } }";
    let sandbox = Sandbox::configured(&declared(keys), "").with_var("ACCOUNT", "DE12");
    let explained = sandbox.run(&["explain", "small"]).exits(0).stdout;
    assert_has_all(
        &explained,
        &[
            "tools.yaml:15: it is made a view of `refund` here",
            "tools.yaml:10: `amount` is narrowed to {\"maximum\":500}",
            "tools.yaml:10: `amount` is described as: In euros.",
            "tools.yaml:11: `acct_no` is pinned to \"${ACCOUNT}\"",
            "tools.yaml:13: a rule says ask when `amount` fits {\"minimum\":10}: Large.",
            "tools.yaml:14: `repair` is false",
            "tools.yaml:18: `amount` is narrowed to {\"maximum\":20}",
            "tools.yaml:18: `amount` is 1 unless it is given",
            "tools.yaml:20: `region` is shown as `area`",
        ],
    );
    assert!(!explained.contains("DE12"));
}
