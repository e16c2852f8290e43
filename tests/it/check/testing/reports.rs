//! The formats of a report, in which a test's name and a tool's text stay text.

use super::{TESTS, project};
use crate::support::{Sandbox, assert_has, assert_has_all};

fn one_of_each() -> Sandbox {
    let sandbox = project();
    sandbox.write(
        TESTS,
        r#"tests:
  - { name: passes, expect: { offered: [say] } }
  - name: "<fails>, & \"100%\""
    call: say
    arguments: { text: "a\e[2J\n::stop-commands::x" }
    expect:
      contains: b
  - { name: waits, live: true, call: mark, expect: { status: ok } }
"#,
    );
    sandbox
}

#[test]
fn json_has_the_lines_of_the_test_and_of_its_failure() {
    let report = one_of_each().run(&["test", "--format", "json"]).exits(1).json();
    assert_eq!(["passed", "failed", "skipped"].map(|count| report[count].clone()), [1, 1, 1]);
    let (test, failure) = (&report["tests"][1], &report["tests"][1]["failures"][0]);
    assert_eq!([&test["line"], &failure["line"]], [3, 7]);
    assert_eq!([&test["file"], &failure["expected"]], [TESTS, r#"holds "b""#]);
    assert_eq!(report["tests"][2]["status"], "skipped");
}

#[test]
fn no_text_of_a_tool_starts_a_line_or_drives_a_terminal() {
    for format in ["human", "github", "junit"] {
        let text = one_of_each().run(&["test", "--format", format]).exits(1).stdout;
        assert!(!text.contains("\n::stop") && !text.contains('\u{1b}'), "{text}");
    }
}

#[test]
fn github_gets_an_annotation_at_the_test() {
    let text = one_of_each().run(&["test", "--format", "github"]).stdout;
    let start = r#"::error file=conf/tools.test.yaml,line=3,col=5,title=<fails>%2C & "100%25"::line 7: "#;
    assert!(text.starts_with(start), "{text}");
    assert_has_all(&text, &["%0A  expected: ", "\n1 passed, 1 failed, 1 skipped"]);
}

#[test]
fn junit_has_a_case_for_each_test_and_for_each_error_of_a_file() {
    let sandbox = one_of_each();
    assert_has_all(
        &sandbox.run(&["test", "--format", "junit"]).stdout,
        &[
            r#"<testsuite name="conf/tools.test.yaml" tests="3" failures="1" errors="0" skipped="1""#,
            r#"name="&lt;fails&gt;, &amp; &quot;100%&quot;" classname="conf/tools.test.yaml" file="conf/tools.test.yaml" line="3""#,
            r#"<failure message="the result lacks a text">line 7"#,
            "<skipped message=",
        ],
    );
    let broken = sandbox.write(TESTS, "test: []").run(&["test", "--format", "junit"]).exits(1).stdout;
    assert_has(broken, r#"<error message="unknown key `test`">"#);
}
