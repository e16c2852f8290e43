//! The mistakes that leave a declared tool able to run, and the advice for those that do not.

use super::{assert_clean, assert_found, declaring, with_property};
use crate::support::{Sandbox, assert_has};

const URL: &str = "url: 'https://a.example/'";

#[test]
fn json_written_as_text_in_a_body_is_reported() {
    let keys = format!(
        r#"parameters: {{ n: {{ type: integer }} }}, http: {{ method: POST, {URL}, body: '{{"n": {{{{ n }}}}}}' }}"#
    );
    assert_found(&keys, "warning invalid-value", "remove the quotes");
}

#[test]
fn a_wildcard_in_pick_is_reported() {
    for pick in ["/items/*/id", "/items[0]/id", "/items[]"] {
        assert_found(&format!("http: {{ {URL}, pick: '{pick}' }}"), "warning invalid-value", "whole array");
    }
}

#[test]
fn a_shell_operator_among_the_arguments_is_reported() {
    for words in ["ps, aux, '|', grep, x", "ls, -l, '>', out", "make, '&&', ls", "ls, '2>/dev/null'"] {
        assert_found(&format!("command: [{words}]"), "warning invalid-value", "run a shell");
    }
    for words in ["cut, -d, '|', a", "grep, ['|'], a", "find, ., -exec, ls, '{}', ';'"] {
        assert_clean(&format!("command: [{words}]"));
    }
}

#[test]
fn a_read_only_tool_that_plainly_writes_is_reported() {
    for method in ["DELETE", "PUT", "PATCH"] {
        let keys = format!("read_only: true, http: {{ method: {method}, {URL} }}");
        assert_found(&keys, "warning invalid-value", "`read_only: false`");
    }
    assert_clean(&format!("read_only: true, http: {{ method: POST, {URL} }}"));
}

#[test]
fn a_missing_script_is_reported_for_a_tool_a_hook_and_a_server() {
    for tools in [
        "tools: { t: { description: T., command: [bin/run] } }",
        "tools: { t: { description: T., command: [sh, bin/run] } }",
        "tools: { t: { description: T., command: [env, ./run], cwd: bin } }",
        "hooks: { h: { before: [./bin/run] } }",
        "mcp_servers: { s: { command: [node, ./bin/run] } }",
    ] {
        let sandbox = Sandbox::configured(tools, "");
        let report = sandbox.run(&["check", "--deny-warnings"]).exits(1).stdout;
        assert_has(report, "this runs `bin/run`, and there is no such file");
        assert_has(sandbox.write("conf/bin/run", "").run(&["check"]).stdout, "write `${config.dir}/bin/run`");
        sandbox.write("bin/run", "").run(&["check", "--deny-warnings"]).exits(0);
    }
    for words in ["python3, -m, pytest", "npx, '@a/b'", "'${HERE}/run'", "/opt/none/run", "go, run, ./..."] {
        assert_clean(&format!("command: [{words}]"));
    }
}

#[test]
fn a_toolset_that_is_one_slip_from_another_is_reported() {
    let check = |homes: [&str; 2], toolsets| {
        let tools =
            homes.map(|home| format!("  in_{home}: {{ description: T., toolset: {home}, command: [ls] }}\n"));
        Sandbox::configured(&format!("tools:\n{}", tools.concat()), toolsets)
            .run(&["check", "--deny-warnings"])
    };
    assert_has(check(["admin", "admn"], "").exits(1).stdout, "did you mean `admin`?");
    let report = check(["admin", "admn"], "toolsets: { admin: { description: A. } }").exits(1).stdout;
    assert!(report.contains("did you mean `admin`?") && !report.contains("did you mean `admn`?"), "{report}");
    check(["team1", "team2"], "").exits(0);
    check(["admin", "admn"], "toolsets: { admin: { description: A. }, admn: { description: B. } }").exits(0);
}

#[test]
fn a_pattern_without_anchors_is_reported_on_a_tool_that_writes() {
    let keys = |pattern: &str| format!("parameters: {{ n: {{ pattern: '{pattern}' }} }}, command: [cat]");
    for pattern in ["[a-z]+", "^[a-z]+", "[0-9]+$", "^a|b$"] {
        assert_found(&keys(pattern), "warning invalid-schema", "`^(…)$`");
        assert_clean(&format!("read_only: true, {}", keys(pattern)));
    }
    for pattern in ["^[a-z|]+$", "^(a|b)$", "^a$|^b$", "^https://"] {
        assert_clean(&keys(pattern));
    }
}

#[test]
fn a_format_that_is_not_checked_is_named() {
    let report = declaring(&with_property("{ type: string, format: idn-email }")).run(&["check"]).stdout;
    assert_has(report, "the format `idn-email` is not checked");
}

#[test]
fn words_that_go_with_an_absent_parameter_and_a_null_that_goes_nowhere_are_reported() {
    let optional = "parameters: { a: { optional: true } }";
    assert_found(
        &format!("{optional}, command: [gh, 'is:open a:{{{{ a }}}}']"),
        "warning invalid-template",
        "list",
    );
    assert_clean(&format!("{optional}, command: [gh, ['is:open a:{{{{ a }}}}']]"));
    let body = format!("{optional}, http: {{ method: POST, {URL}, body: {{ q: 'is:open {{{{ a }}}}' }} }}");
    assert_found(&body, "warning invalid-template", "default");
    let nullable = "parameters: { a: { nullable: true } }";
    assert_found(
        &format!("{nullable}, http: {{ {URL}, query: {{ a: '{{{{ a }}}}' }} }}"),
        "warning no-effect",
        "`body`",
    );
    assert_found(&format!("{nullable}, command: [echo, '{{{{ a }}}}']"), "warning no-effect", "stdin");
}

#[test]
fn a_habit_from_another_format_gets_the_fix_that_its_writer_needs() {
    for (keys, help) in [
        ("command: [ls], output_schema: { type: object }", "say in `description`"),
        ("command: [cat], parameters: [{ name: id }]", "a mapping from each name"),
        ("command: [echo, '${{ secrets.API }}']", "write `${API}`"),
        (&format!("http: {{ {URL} }}, headers: {{ A: b }}"), "`headers` belongs under `http`"),
        (&format!("http: {{ {URL}, timeout: 5s }}"), "`timeout` belongs beside `http`"),
    ] {
        assert_found(keys, "error", help);
    }
    let check = |tools, toolsets| Sandbox::configured(tools, toolsets).run(&["check"]).exits(1).stdout;
    assert_has(check("", "toolsets: { a: [read_output] }"), "put the list under `tools`");
    assert_has(
        check("mcp_servers: { s: { command: [s], env: { A: '${{ env.API }}' } } }", ""),
        "write `${API}`",
    );
}

#[test]
fn an_argument_that_would_hand_its_place_to_the_next_is_reported() {
    let keys = |parameter, words| format!("parameters: {{ a: {{ {parameter} }} }}, command: [echo, {words}]");
    crate::support::assert_has(
        super::found(&keys("nullable: true", "'{{ a }}', last")).join("\n"),
        "error invalid-template: remove `nullable`",
    );
    assert_found(&keys("optional: true", "'{{ a }}', last"), "warning invalid-template", "make it required");
    for words in ["['{{ a }}'], last", "first, '{{ a }}'", "'{{ a }}', --all", "'--a={{ a }}', last"] {
        assert_clean(&keys("optional: true", words));
    }
    assert_clean(&keys("optional: true, enum: [--all]", "'{{ a }}', last"));
}
