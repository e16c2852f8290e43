//! Finding and reading `tools.test.yaml`.

use std::path::Path;

use serde_json::json;

use super::{TESTS, file_of, project};
use crate::support::{Sandbox, assert_checked_in, assert_has, assert_has_all, utf16};

const PASSES: &str = "expect: { offered: [say] }";

#[test]
fn every_mistake_is_reported_at_once_by_test_and_by_check() {
    let sandbox = project();
    sandbox.write(
        TESTS,
        "tests:\n- name: a\n  expcet: { offered: [say] }\n- name: b\n  call: say\n  expect: { verdict: alow }\n\
         - name: b\n  caller: { sub: u1 }\n  expect: { withheld: [mrak] }\n- expect: { offered: [say] }\n",
    );
    for command in ["test", "check"] {
        let report = sandbox.run(&[command, "--format", "json"]).exits(1).json();
        let all = report["diagnostics"].as_array().unwrap();
        let found: Vec<_> =
            all.iter().map(|it| format!("{} {}; {}", it["line"], it["message"], it["help"])).collect();
        let expected = [
            ["3 ", "did you mean `expect`?"],
            ["6 ", "did you mean `allow`?"],
            ["7 ", "line 4 has this name too"],
            ["8 ", "this release has no callers"],
            ["9 ", "did you mean `mark`?"],
            ["10 ", "has no name"],
        ];
        assert_eq!(found.len(), expected.len(), "{found:#?}");
        for (found, [line, text]) in found.iter().zip(expected) {
            assert!(found.starts_with(line) && found.contains(text), "{found}");
        }
    }
    assert_has_all(&sandbox.run(&["test"]).stdout, &["expcet: { offered: [say] }", "no test was run"]);
}

#[test]
fn a_broken_configuration_and_a_newer_format_run_no_test() {
    let sandbox = project();
    sandbox.write(TESTS, format!("version: 2\n{}", file_of(&[PASSES])));
    assert_has(sandbox.run(&["test"]).exits(1).stdout, "reads version 1, not `2`");
    sandbox.write("conf/toolsets.yaml", "default: [nope]");
    assert_has_all(&sandbox.run(&["test"]).exits(1).stdout, &["nope", "not `2`"]);
}

#[test]
fn anchors_and_utf16_are_read() {
    let text = "\u{feff}x-quiet: &quiet\r\n  toolsets: [quiet]\r\ntests:\r\n- <<: *quiet\r\n  name: 1\r\n  expect: { withheld: [mark] }";
    assert_has(
        project().write(TESTS, utf16(text, u16::to_le_bytes)).run(&["test"]).exits(0).stdout,
        "1 passed",
    );
}

#[test]
fn no_test_at_all_and_a_misnamed_file_are_no_success() {
    let sandbox = project();
    assert_has(sandbox.run(&["test"]).exits(1).stdout, "there is no test");
    sandbox.run(&["check", "--deny-warnings"]).exits(0);
    sandbox.write("conf/tools.tests.yml", file_of(&[PASSES]));
    for command in ["test", "check"] {
        assert_has(sandbox.run(&[command]).exits(1).stdout, "rename it to tools.test.yaml");
    }
    assert_has(sandbox.write(TESTS, "tests: []").run(&["test"]).exits(1).stdout, "there is no test");
    assert_has(
        sandbox.write(TESTS, file_of(&[PASSES])).run(&["test"]).exits(0).stdout,
        "this file is not read",
    );
}

#[test]
fn a_name_chooses_among_the_tests_of_all_folders() {
    let sandbox = project();
    sandbox.write(TESTS, file_of(&[PASSES; 11])).write("more/tools.test.yaml", file_of(&[PASSES]));
    let run = |name| sandbox.run(&["test", name, "--config", "conf", "--config", "more", "--format", "json"]);
    assert_eq!(["t", "t0", "t1", "1"].map(|name| run(name).exits(0).json()["passed"].clone()), [12, 2, 1, 2]);
    run("other").exits(2).says("no test has `other` in its name");
    sandbox.run(&["test", "--toolset", "quiet"]).exits(2).says("leave out --toolset");
}

#[test]
fn the_editors_schema_is_current_and_judges_as_the_reader_does() {
    let run = Sandbox::new().run(&["config-schema", "tests"]).exits(0);
    assert_checked_in("docs/tests.schema.json", &run.stdout);
    let fits =
        |expect| jsonschema::is_valid(&run.json(), &json!({ "tests": [{ "name": "a", "expect": expect }] }));
    assert!(fits(json!({ "verdict": "ask", "contains": ["a"] })));
    assert!(!fits(json!({ "verdcit": "ask" })) && !fits(json!({ "status": "fine" })));
}

#[test]
fn the_tests_that_init_writes_pass_with_git_and_without() {
    for sandbox in [Sandbox::new(), Sandbox::new().with_var("PATH", "/nowhere")] {
        sandbox.run(&["init"]).exits(0);
        assert_has(sandbox.run(&["test"]).exits(0).stdout, "passed, 0 failed");
    }
}

#[test]
#[cfg(all(feature = "files", feature = "memory", feature = "terminal", feature = "web"))]
fn the_tests_of_the_repository_and_of_the_example_layers_pass() {
    let folder =
        |name: &str| format!("--config={}", Path::new(env!("CARGO_MANIFEST_DIR")).join(name).display());
    let (own, base, prod) = (folder(""), folder("examples/config/base"), folder("examples/config/prod"));
    for folders in [&[&*own][..], &[&base], &[&base, &prod]] {
        Sandbox::new().run(&[&["test"], folders].concat()).exits(0);
    }
}

#[test]
#[cfg(feature = "http")]
fn the_manuals_tests_pass_and_its_failure_is_as_it_is_shown() {
    let page = include_str!("../../../../docs/testing.md");
    let blocks = page.split("```yaml\n# ").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let blocks: Vec<_> = blocks.map(|block| block.split_once('\n').unwrap()).collect();
    let sandbox = Sandbox::new().with_var("TOOLRACK_CONFIG", ".");
    for (file, text) in &blocks {
        sandbox.write(file, text);
        if *file == "tools.test.yaml" {
            sandbox.run(&["test"]).exits(0);
        }
    }
    sandbox.write("tools.yaml", blocks[0].1.replace("100 }", "500 }")).write("tools.test.yaml", blocks[2].1);
    assert_has(page, &format!("```text\n{}```", sandbox.run(&["test"]).exits(1).stdout));
}
