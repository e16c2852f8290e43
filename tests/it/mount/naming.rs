//! What a server's tools are called, and the rules that they get.

use serde_json::json;

use super::{mounted, received, session_in, tool};
use crate::support::{Sandbox, assert_has, offered};

#[test]
fn a_mounted_tool_has_its_arguments_repaired_or_refused_before_the_server_sees_them() {
    let sandbox = mounted("", "");
    assert_eq!(sandbox.row("m__echo", &[])["toolset"], "m");
    assert_eq!(sandbox.run(&["call", "m__echo", r#"{"n":"7"}"#]).exits(0).stdout.trim(), r#"{"n":7}"#);
    assert_eq!(sandbox.run(&["call", "m__echo", r#"{"n":"x"}"#, "--json"]).exits(1).json()["ran"], "no");
    assert_eq!(received(&sandbox, "tools/call"), 1);
}

#[tokio::test]
async fn long_dotted_names_that_differ_at_the_end_get_legal_names_that_dispatch_and_stay() {
    let (sandbox, stem) = (mounted("", ""), "a.b".repeat(26));
    let remote = [format!("{stem}.1"), format!("{stem}.2")];
    sandbox.write("m/tools.json", json!([tool(&remote[0]), tool(&remote[1])]).to_string());
    let (session, mut reached) = (session_in(&sandbox).await, Vec::new());
    for name in offered(&session) {
        assert!(name.len() <= 64 && name.starts_with("m__") && !name.contains('.'), "{name}");
        reached.push((session.call(&name, "{}").await.content().to_owned(), name));
    }
    reached.sort();
    assert_eq!([&reached[0].0, &reached[1].0], [&remote[0], &remote[1]]);

    sandbox.write("m/tools.json", json!([tool(&remote[1])]).to_string());
    assert_eq!(offered(&session_in(&sandbox).await), [&*reached[1].1]);
}

#[test]
fn a_bad_schema_or_no_description_sinks_no_other_tool() {
    let sandbox = mounted("", "");
    let bad = |name: &str, schema| json!({ "name": name, "description": "Bad.", "inputSchema": schema });
    let tools = json!([bad("odd", json!({ "required": 1 })), bad("text", json!("x")), { "name": "bare" }, 7, tool("fine")]);
    sandbox.write("m/tools.json", tools.to_string());
    for _ in ["without a lock", "with one"] {
        sandbox.run(&["call", "m__odd"]).exits(0);
        assert_eq!(sandbox.row("m__text", &[])["withheld"], "unusable");
        sandbox.run(&["call", "m__bare"]).exits(0);
        sandbox.run(&["call", "m__fine"]).exits(0);
        sandbox.run(&["lock"]).exits(0);
    }
}

#[test]
fn a_servers_approval_holds_for_each_tool_that_has_none_of_its_own() {
    let sandbox = mounted(", approval: ask", "tools:\n  m__echo: { approval: allow, description: Mine. }\n");
    let verdict = |tool| sandbox.run(&["call", tool, "--dry-run", "--json"]).json()["verdict"].clone();
    assert_eq!([verdict("m__echo"), verdict("m__reply")], ["allow", "ask"]);
    assert_eq!(sandbox.row("m__echo", &[])["description"], "Mine.");
}

#[tokio::test]
async fn a_read_only_hint_counts_only_with_trust() {
    for (keys, expected) in [("", 0), (", trust: true", 1)] {
        let sandbox = mounted(keys, "");
        let tools = session_in(&sandbox).await.tools();
        assert_eq!(tools.iter().filter(|tool| tool.is_read_only()).count(), expected);
    }
}

#[tokio::test]
async fn a_toolset_can_name_some_of_a_servers_tools() {
    let sandbox = mounted("", "tools:\n  m__env: { toolset: other }\n");
    let toolsets =
        "default: [some, other]\ntoolsets:\n  some: { tools: [m__echo, 'm__a*'], exclude: [m__ask] }";
    sandbox.write("conf/toolsets.yaml", toolsets);
    assert_eq!(offered(&session_in(&sandbox).await), ["m__announce", "m__echo", "m__env"]);
}

#[test]
fn without_a_lock_a_misspelt_name_withholds_its_server_on_connection() {
    let sandbox = mounted("", "tools:\n  m__ecko: { approval: deny }\n");
    sandbox.run(&["check", "--deny-warnings"]).exits(0);
    let reason = sandbox.row("m__echo", &[])["reason"].to_string();
    assert_has(&reason, "tools.yaml:4");
    assert_has(&reason, "did you mean `m__echo`?");
}

#[test]
fn mistakes_in_a_servers_entry_are_errors() {
    for (entry, expected) in [
        ("a_: { command: [x] }", "cannot start the names"),
        ("a: { url: 'https://a.example', cwd: x }", "not clear how to reach"),
        ("a: { url: a.example }", "not an HTTP address"),
        ("a: { command: [npx server] }", "no shell splits"),
        ("a: { command: [x], startup_timeout: 5 }", "has no unit"),
        ("a: { command: [x] }\ntools:\n  a__b.c: { approval: ask }", "here it is called `a__b_c_"),
    ] {
        let sandbox = Sandbox::configured(&format!("mcp_servers:\n  {entry}\n"), "");
        assert_has(sandbox.run(&["check"]).exits(1).stdout, expected);
    }
}

#[test]
fn a_required_parameter_with_a_default_is_left_to_the_server() {
    let sandbox = mounted("", "");
    let mut echo = tool("echo");
    echo["inputSchema"]["properties"] = json!({ "scale": { "type": "string", "default": "css" }, "n": {} });
    echo["inputSchema"]["required"] = json!(["scale", "n"]);
    sandbox.write("m/tools.json", json!([echo]).to_string());
    assert_eq!(sandbox.run(&["call", "m__echo", r#"{"n":1}"#]).exits(0).stdout.trim(), r#"{"n":1}"#);
    assert_has(sandbox.run(&["call", "m__echo", "{}"]).exits(1).stdout, "`n`: missing");
}
