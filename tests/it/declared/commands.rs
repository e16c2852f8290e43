//! What a declared command reads, and what becomes of its stderr.

use super::{assert_found, declaring, outcome};
use crate::support::{Sandbox, assert_has};

/// The start of a command that prints its stdin, or `none` if that is no pipe.
const READER: &str = "sh, -c, 'if test -p /dev/stdin; then cat; else printf none; fi', sh";

#[test]
fn stdin_has_the_arguments_only_if_a_parameter_is_in_no_template() {
    let nested = "parameters: { a: { properties: { x: {}, y: {} } } }";
    let inner = r#"{"a":{"x":"1","y":"2"}}"#;
    for (signature, words, arguments, is_piped) in [
        ("read_only: true", "", "{}", false),
        ("parameters: { a: {} }", "'{{ a }}'", r#"{"a":"1"}"#, false),
        ("parameters: { a: {} }, env: { A: '{{ a }}' }", "", r#"{"a":"1"}"#, false),
        ("parameters: { a: {}, b: { optional: true } }", "'{{ a }}'", r#"{"a":"1"}"#, true),
        (nested, "'{{ a.x }}'", inner, true),
        (nested, "'{{ a.x }}', '{{ a.y }}'", inner, false),
        (nested, "'{{ a }}'", inner, false),
        ("input_schema: { type: object }", "", r#"{"a":"1"}"#, true),
        (
            "input_schema: { properties: { a: {} }, additionalProperties: true }",
            "'{{ a }}'",
            r#"{"a":"1"}"#,
            true,
        ),
    ] {
        let sandbox = declaring(&format!("{signature}, command: [{READER}, {words}]"));
        let expected = if is_piped { format!("{arguments}\n") } else { "none".into() };
        assert_eq!(outcome(&sandbox, arguments)["content"], expected, "{signature} {words}");
    }
}

#[test]
fn stdin_is_a_template_or_all_the_arguments() {
    for (stdin, expected) in
        [("'{{ . }}'", "{\"a\":\"${W}\"}\n"), ("'<{{ a }}> ${W}'", "<${W}> word"), ("''", "none")]
    {
        let keys = format!("parameters: {{ a: {{}} }}, command: [{READER}, '{{{{ a }}}}'], stdin: {stdin}");
        let sandbox = declaring(&keys).with_var("W", "word");
        assert_eq!(outcome(&sandbox, r#"{"a":"${W}"}"#)["content"], expected);
    }
}

#[test]
fn a_mistake_in_stdin_is_reported() {
    let optional = "parameters: { a: { optional: true } }, command: [cat]";
    assert_found(&format!("{optional}, stdin: 'fixed {{{{ a }}}}'"), "error invalid-template", "default");
    assert_found(&format!("{optional}, stdin: fixed"), "warning unused-parameter", "`stdin`");
    assert_found("http: { url: 'https://a.example' }, stdin: x", "error invalid-value", "remove it");
}

#[test]
fn a_change_of_stdin_widens_the_lock_and_its_absence_is_not_recorded() {
    let sandbox = declaring("command: [cat]");
    sandbox.run(&["lock"]).exits(0);
    let lock: serde_json::Value = serde_json::from_str(&sandbox.read("conf/tools.lock.json")).unwrap();
    assert_eq!(lock["tools"]["t"].get("stdin"), None);
    sandbox.write("conf/tools.yaml", "tools: { t: { description: T., command: [cat], stdin: x } }");
    assert_has(sandbox.run(&["check"]).exits(1).stdout, "`stdin` of `t` was unset, and is now x");
}

#[test]
fn a_success_keeps_its_stderr_labelled_and_bounded() {
    let run = |script: &str| outcome(&declaring(&format!("command: [sh, -c, '{script}']")), "{}");
    let told = run("printf rows; echo 2 rows skipped >&2");
    assert_eq!(told["status"], "ok");
    assert_eq!(told["content"], "rows\n[The command succeeded, and wrote to stderr:\n2 rows skipped]");
    assert_eq!(run("echo rows; echo >&2")["content"], "rows\n");
    let loud = run("echo rows; yes | head -c 900000 >&2");
    let content = loud["content"].as_str().unwrap();
    assert!(content.starts_with("rows\n") && content.contains("bytes left out") && content.len() < 9000);
}

#[test]
fn the_stderr_of_a_success_is_masked_and_passes_the_hooks() {
    let tool = "tools: { t: { description: T., command: [sh, -c, 'echo \"$0\" >&2', '${MY_TOKEN}'] } }";
    let hook = "hooks: { h: { after: [sh, -c, 'cat > seen'] } }";
    let sandbox =
        Sandbox::configured(&format!("{tool}\n{hook}"), "").with_var("MY_TOKEN", "q7Zk2Vx9Lm4Tb8Rw1Hs6Yd3N");
    assert_has(&outcome(&sandbox, "{}")["content"], "[secret:MY_TOKEN]");
    assert_has(sandbox.read("seen"), "[secret:MY_TOKEN]");
}
