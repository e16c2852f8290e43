//! The ordinary slips in a configuration, and the fix that `check` names for each.

use crate::support::{Run, Sandbox};

fn check(tools: &str, toolsets: &str) -> Run {
    Sandbox::configured(tools, toolsets).run(&["check", "--deny-warnings"])
}

fn check_tool(keys: &str) -> Run {
    check(&format!("tools:\n  a:\n    description: A.\n    {keys}\n"), "")
}

#[track_caller]
fn assert_helps(run: Run, fix: &str) {
    let report = run.exits(1).stdout;
    assert!(report.contains(fix), "no {fix:?} in: {report}");
}

#[test]
fn a_slip_in_a_tool_gets_its_own_fix() {
    for (keys, fix) in [
        ("command: git log", "list the program and each argument"),
        ("read_only: true\n  command: [git]", "indent it further"),
        ("command: [git, log\n    read_only: true", "the `[` on line 4"),
        ("cwd: Note: this\n    command: [git]", "put quotes around text that holds `: `"),
        ("parameters: { p: { description: One, or more. } }\n    command: [cat]", "a comma ends a value"),
        ("parameters: { p: { required: true } }\n    command: [cat]", "required unless"),
        ("parameters: { type: object, properties: { p: {} } }\n    command: [cat]", "write `input_schema`"),
        ("http: { url: $SHOP/orders }", "a variable needs braces"),
    ] {
        assert_helps(check_tool(keys), fix);
    }
}

#[test]
fn a_variable_without_braces_is_not_sent_unnoticed() {
    for keys in [
        "http: { url: 'https://a.example', headers: { Authorization: Bearer $SHOP_TOKEN } }",
        "http: { url: 'https://a.example', query: { shop: $SHOP_TOKEN } }",
        "http: { url: 'https://a.example/$SHOP_TOKEN/orders' }",
        "command: [env]\n    env: { SHOP: $SHOP_TOKEN }",
    ] {
        assert_helps(check_tool(keys), "write `${SHOP_TOKEN}`");
    }
    check_tool("http: { url: 'https://a.example/${SHOP}?$filter=price&under=$5' }").exits(0);
    check_tool("command: [sh, -c, 'echo $HOME']").exits(0);
}

#[test]
fn a_slip_in_a_toolset_gets_its_own_fix() {
    for (keys, fix) in [
        ("tools: [read_file patch]", "put commas between them"),
        ("includes: [file web]", "put commas between them"),
        ("tools: [long_gone]", "remove it here, or declare that tool"),
    ] {
        assert_helps(check("", &format!("toolsets:\n  a:\n    {keys}\n")), fix);
    }
}

#[test]
fn a_value_that_cannot_be_read_is_not_also_a_change_from_the_lock() {
    let tools = "defaults:\n  timeout: 20s\ntools:\n  read_file:\n    rate_limit: 30/min\n";
    let sandbox = Sandbox::configured(tools, "");
    sandbox.run(&["lock"]).exits(0);
    sandbox.write("conf/tools.yaml", tools.replace("20s", "20").replace("/min", ""));

    let report = sandbox.run(&["check", "--format", "json"]).exits(1).json();
    let codes: Vec<_> =
        report["diagnostics"].as_array().unwrap().iter().map(|found| &found["code"]).collect();
    assert_eq!(codes, ["invalid-value"; 2], "{report}");
}
