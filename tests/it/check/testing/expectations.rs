//! Each expectation holds where it should, and fails where it should not.

use super::{TOOLS, assert_fail, assert_pass, project, results};
use crate::support::{Sandbox, assert_has};

#[test]
fn offers_are_those_of_the_tests_own_session() {
    let sandbox = project();
    assert_pass(
        &sandbox,
        &[],
        &[
            "expect: { offered: [say, mark], withheld: [tool_search] }",
            "toolsets: [quiet], expect: { offered: [say], withheld: [mark] }",
            "toolsets: [], expect: { withheld: [say] }",
        ],
    );
    assert_fail(
        &sandbox,
        &[],
        &[
            (
                "toolsets: [quiet], expect: { offered: [mark] }",
                &["withheld: it is in none of the chosen toolsets"],
            ),
            ("expect: { withheld: [say] }", &["`say` is offered"]),
            ("expect: { withheld: [mrak] }", &["did you mean `mark`?"]),
            ("expect: { withheld: [quiet] }", &["that is a toolset"]),
            ("toolsets: [queit], expect: { withheld: [mark] }", &["did you mean `quiet`?"]),
        ],
    );
}

#[test]
fn a_test_of_one_tool_finds_what_list_does_for_them_all() {
    let tools = "tools:\n  a: { description: A., command: [echo], toolset: x }\n  \
                 b: { description: B., command: [echo], toolset: y }\n  \
                 c: { description: C., command: [echo], approval: deny }\n  \
                 d: { description: D., command: [echo] }\n  e: { from: d, description: E. }\n";
    let toolsets = "toolsets:\n  x: { requires_bin: [no-such-program] }\n  both: { includes: [x, y] }\n  \
                    way: { tools: [b], requires_bin: [no-such-program] }\n  far: { includes: [way], tools: [d] }\n  \
                    rest: { includes: [all], exclude: [y] }\n";
    let sandbox = Sandbox::configured(tools, toolsets);
    let mut tests = Vec::new();
    for toolset in ["both", "far", "rest", "all"] {
        let offered = sandbox.offered(&["--toolset", toolset]);
        for tool in ["a", "b", "c", "d", "e", "read_output"] {
            let key = if offered.iter().any(|name| name == tool) { "offered" } else { "withheld" };
            tests.push(format!("toolsets: [{toolset}], expect: {{ {key}: [{tool}] }}"));
        }
    }
    assert_pass(&sandbox, &[], &tests.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn a_tool_that_only_this_machine_withholds_gets_a_note() {
    let sandbox = Sandbox::configured("tools:\n  a: { description: A., command: [no-such-program] }\n", "");
    let results =
        results(&sandbox, &[], &["expect: { withheld: [a] }", "toolsets: [], expect: { withheld: [a] }"]);
    assert_has(&results[0]["notes"], "may be offered elsewhere");
    assert_eq!(results[1]["notes"].to_string(), "[]");
}

#[test]
fn a_verdict_has_the_rules_and_the_hooks_and_runs_no_tool() {
    let hook =
        r#"hooks: { h: { before: [sh, -c, 'grep -q hooked && echo "{\"refuse\": \"Not that.\"}"; true'] } }"#;
    let sandbox = Sandbox::configured(&format!("{TOOLS}{hook}"), "");
    assert_pass(
        &sandbox,
        &[],
        &[
            "call: mark, expect: { verdict: allow, refused: false }",
            "call: say, arguments: { text: loud }, expect: { verdict: ask, contains: It is loud }",
            "call: say, arguments: { text: rude }, expect: { verdict: deny }",
            "call: say, arguments: { text: hooked }, expect: { verdict: deny, contains: Not that }",
            "call: say, arguments: { text: '' }, expect: { refused: true, contains: text }",
        ],
    );
    assert_fail(
        &sandbox,
        &[],
        &[
            ("call: say, arguments: { text: loud }, expect: { verdict: allow }", &["ask: It is loud"]),
            ("call: say, expect: { verdict: deny }", &["refused: "]),
            ("call: say, arguments: { text: a }, expect: { refused: true }", &["the arguments fit"]),
            ("call: say, expect: { refused: false }", &["the arguments are refused"]),
            (
                "call: say, arguments: { text: rude }, expect: { verdict: deny, contains: Not that }",
                &["It is rude"],
            ),
            ("toolsets: [], call: say, expect: { verdict: deny }", &["is not offered"]),
            ("toolsets: [], call: say, expect: { refused: true }", &["is not offered"]),
        ],
    );
    assert!(!sandbox.dir().join("marked").exists());
}

#[test]
fn a_result_is_compared_by_its_status_its_json_and_its_text() {
    let sandbox = Sandbox::configured(
        &format!("{TOOLS}  outside: {{ from: say, description: Say., untrusted: true }}"),
        "default: [both]\ntoolsets: { both: { tools: [say, outside] } }",
    );
    let say = |expect: &str| {
        format!(r#"call: say, arguments: {{ text: '{{"a": [1, 2], "b": "x"}}' }}, expect: {expect}"#)
    };
    assert_pass(
        &sandbox,
        &[],
        &[
            &say("{ status: ok, verdict: allow, json: { a: [1, 2] }, contains: [a, x], lacks: y }"),
            &say("{ json: { b: x }, contains: untrusted }").replace("call: say", "call: outside"),
            "call: say, arguments: { text: rude }, expect: { status: denied }",
            "call: say, expect: { status: error }",
        ],
    );
    assert_fail(
        &sandbox,
        &[],
        &[
            (&say("{ status: error }"), &["the status differs", "ok: {"]),
            (&say("{ json: { a: [1, 3] } }"), &["at `/a/1`", r#""expected":"3","actual":"2""#]),
            (&say("{ json: { c: 1 } }"), &["no such key"]),
            (&say("{ contains: [a, y], lacks: x }"), &[r#"holds \"y\""#, r#"lacks \"x\""#]),
            ("call: say, arguments: { text: a }, expect: { json: { a: 1 } }", &["is not JSON"]),
            ("call: say, expect: { lacks: private }", &["the status differs"]),
            ("call: say, expect: { contains: text }", &["the status differs"]),
            ("toolsets: [], call: say, expect: { status: error }", &["is not offered"]),
        ],
    );
}

#[test]
fn a_test_that_could_not_fail_is_a_failure() {
    assert_fail(
        &project(),
        &[],
        &[
            ("call: say", &["expects nothing"]),
            ("expect: {}", &["expects nothing"]),
            ("call: say, expect: { offered: [say] }", &["expects nothing of its call"]),
            ("expect: { status: ok }", &["names no tool"]),
            ("call: say, expect: { status: ok, contains: '' }", &["`contains` is empty"]),
            ("call: say, expect: { status: ok, lacks: [] }", &["`lacks` is empty"]),
            ("call: say, expect: { status: ok, json: }", &["`json` has no value"]),
            ("call: say, expect: { json: {} }", &["part of every object"]),
            ("call: say, http: [{ reply: {} }], expect: { verdict: allow }", &["never used"]),
            ("call: say, live: true, http: [{ reply: {} }], expect: { status: ok }", &["never used"]),
        ],
    );
}
