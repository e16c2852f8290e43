//! What `diff` makes of a change in how a tool writes its request or its command.

use serde_json::Value;

use crate::support::{Sandbox, assert_has};

const TOOLS: &str = r#"tools:
  put:
    description: Put a file.
    parameters:
      path: { type: string }
      tree: { type: string, allow_slash: true }
      ids: { items: { type: integer }, style: form }
      note: { type: string, description: The path of a file to upload. }
      scan: { format: binary }
      more: { items: { format: binary } }
    http:
      method: PUT
      url: https://desk.example/{{tree}}/{{ path }}
      query: { ids: "{{ ids }}" }
      headers: { Content-Type: multipart/form-data, X-Shape: "a }} b" }
      body: { note: "{{ note }}", scan: "{{ scan }}", more: "{{ more }}", text: '\{{ x' }
      error_if: { pointer: /ok, schema: { const: false } }
      reply_headers: [ETag, X-Total]
  say:
    description: Say it.
    parameters: { word: { type: string } }
    command: [echo, "said {{word}}", "c }} d"]
    env: { SHAPE: "e }} f" }
"#;

/// A project in which `from` was replaced after it was locked.
#[track_caller]
fn edited(from: &str, to: &str) -> Sandbox {
    let sandbox = Sandbox::configured(TOOLS, "");
    sandbox.run(&["lock"]).exits(0);
    sandbox.write("conf/tools.yaml", TOOLS.replacen(from, to, 1));
    sandbox
}

#[track_caller]
fn changes(sandbox: &Sandbox) -> Vec<Value> {
    let diff = sandbox.run(&["diff", "conf/tools.lock.json", "--format", "json"]).exits(0).json();
    diff["changes"].as_array().unwrap().clone()
}

/// Asserts that each edit is one change, which `check` reports at the line of the edit.
#[track_caller]
fn assert_changes(cases: &[(&str, &str, &str, &str)]) {
    for (from, to, impact, words) in cases {
        let sandbox = edited(from, to);
        let changes = changes(&sandbox);
        let [change] = &changes[..] else { panic!("{to}: {changes:#?}") };
        assert_eq!(change["impact"], *impact, "{change}");
        assert_has(&change["message"], words);
        let line = TOOLS.lines().position(|line| line.contains(from)).unwrap() + 1;
        assert_has(sandbox.run(&["check"]).stdout, &format!("tools.yaml:{line}:"));
    }
}

#[test]
fn a_change_in_how_a_parameter_is_written_is_told_at_that_parameter() {
    let (as_text, as_file) = ("type: string, description: The path of a file to upload.", "format: binary");
    assert_changes(&[
        (
            "path: { type: string",
            "path: { allow_slash: true",
            "widening",
            "`path` of `put` may now be several",
        ),
        (", allow_slash: true", "", "breaking", "`tree` of `put` may no longer be several"),
        ("style: form", "style: pipeDelimited", "widening", "`style` of the parameter `ids` of `put` was"),
        ("style: form", "style: form, explode: false", "widening", "`explode` of the parameter `ids`"),
        (as_text, as_file, "widening", "`note` of `put` now names a file"),
        (as_file, as_text, "widening", "`scan` of `put` no longer names a file"),
    ]);
}

#[test]
fn a_reply_that_may_show_more_widens() {
    assert_changes(&[
        ("[ETag, X-Total]", "[ETag, X-Total, Set-Cookie]", "widening", "reply_headers"),
        ("[ETag, X-Total]", "[ETag]", "drift", "reply_headers"),
        ("pointer: /ok", "pointer: /fine", "widening", "error_if"),
        ("const: false", "const: true", "widening", "error_if"),
        ("multipart/form-data", "multipart/mixed", "widening", "Content-Type"),
    ]);
    assert_eq!(changes(&edited("[ETag, X-Total]", "[x-total, etag]")), [Value::Null; 0]);
}

#[test]
fn blanks_inside_a_template_only_drift_and_those_beside_other_braces_widen() {
    assert_changes(&[
        ("{{tree}}", "{{ tree }}", "drift", "url"),
        ("{{ ids }}", "{{ids}}", "drift", "query"),
        ("{{ note }}", "{{  note}}", "drift", "body"),
        ("{{word}}", "{{ word }}", "drift", "command"),
        ("said {{word}}", "said{{word}}", "widening", "command"),
        (r"\{{ x", r"\{{x", "widening", "body"),
        ("a }} b", "a}} b", "widening", "X-Shape"),
        ("c }} d", "c}} d", "widening", "command"),
        ("e }} f", "e}} f", "widening", "SHAPE"),
    ]);
}
