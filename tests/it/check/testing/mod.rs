//! `toolrack test`, and the same from the library.

mod expectations;
mod files;
mod isolation;
#[cfg(feature = "http")]
mod network;
#[cfg(feature = "http")]
mod recording;
mod reports;

use serde_json::Value;

use crate::support::{Sandbox, assert_has_all};

const TESTS: &str = "conf/tools.test.yaml";

const TOOLS: &str = r#"
tools:
  say:
    description: Say a text.
    read_only: true
    parameters: { text: { type: string, minLength: 1 } }
    rules:
      - { when: { text: { const: loud } }, approval: ask, reason: It is loud. }
      - { when: { text: { const: rude } }, approval: deny, reason: It is rude. }
    command: [echo, "{{ text }}"]
  mark:
    description: Leave a file.
    command: [touch, marked]
"#;

fn project() -> Sandbox {
    Sandbox::configured(TOOLS, "toolsets:\n  quiet: { tools: [say] }\n")
}

/// A file of tests, each of which is given as the keys between its braces, and is named by its position.
fn file_of(tests: &[&str]) -> String {
    let lines = tests.iter().enumerate().map(|(index, keys)| format!("  - {{ name: t{index}, {keys} }}\n"));
    format!("tests:\n{}", lines.collect::<String>())
}

/// What the JSON report says of each of `tests`.
#[track_caller]
fn results(sandbox: &Sandbox, flags: &[&str], tests: &[&str]) -> Vec<Value> {
    let run = sandbox.write(TESTS, file_of(tests)).run(&[&["test", "--format", "json"], flags].concat());
    let report = run.json();
    assert_eq!(report["tests"].as_array().unwrap().len(), tests.len(), "{report:#}");
    assert_eq!(run.code, i32::from(report["failed"] != 0));
    report["tests"].as_array().unwrap().clone()
}

#[track_caller]
pub(crate) fn assert_pass(sandbox: &Sandbox, flags: &[&str], tests: &[&str]) {
    for (result, test) in results(sandbox, flags, tests).iter().zip(tests) {
        assert_eq!(result["status"], "passed", "{test}: {result:#}");
    }
}

/// Asserts that each test fails, and that its failures say each of the texts that come with it.
#[track_caller]
pub(crate) fn assert_fail(sandbox: &Sandbox, flags: &[&str], tests: &[(&str, &[&str])]) {
    let keys: Vec<_> = tests.iter().map(|(keys, _)| *keys).collect();
    for (result, (test, texts)) in results(sandbox, flags, &keys).iter().zip(tests) {
        assert_eq!(result["status"], "failed", "{test}");
        assert_has_all(&result["failures"].to_string(), texts);
    }
}
