//! The protocol's reference servers. `TOOLRACK_TEST_NPM` names a folder in which npm has installed
//! `@modelcontextprotocol/server-everything` and `@modelcontextprotocol/server-filesystem`.

use serde_json::json;

use crate::support::{Sandbox, assert_has};

/// With the server mounted and locked.
fn reference(name: &str, argument: &str) -> Sandbox {
    let folder = std::path::absolute(std::env::var("TOOLRACK_TEST_NPM").unwrap()).unwrap();
    let command = json!([folder.join(format!("node_modules/.bin/mcp-server-{name}")), argument]);
    let sandbox =
        Sandbox::configured(&format!("mcp_servers:\n  {name}: {{ command: {command}, trust: true }}\n"), "");
    sandbox.run(&["lock"]).exits(0);
    sandbox.run(&["check", "--locked", "--deny-warnings"]).exits(0);
    for row in sandbox.run(&["list", "--json"]).json().as_array().unwrap() {
        let needs_tasks = row["name"] == "everything__simulate-research-query";
        assert!(row["toolset"] != name || row["offered"] == !needs_tasks, "{row}");
    }
    sandbox
}

#[test]
#[ignore = "needs Node and packages from npm"]
fn the_everything_server_is_mounted() {
    let sandbox = reference("everything", "stdio");
    let call = |tool: &str, arguments: &str| {
        sandbox.run(&["call", &format!("everything__{tool}"), arguments, "--json"]).exits(0).json()
    };
    assert_has(&call("get-sum", r#"{"a":"2","b":3}"#)["content"], "5");
    assert_has(call("get-tiny-image", "{}"), "image/png");
    assert!(
        call("get-structured-content", r#"{"location":"Chicago"}"#)["structured"]["temperature"].is_number()
    );
    assert_has(&call("get-resource-links", "{}")["content"], "](demo://");
    assert_has(&call("get-resource-reference", "{}")["content"], "(text/plain)]");
    assert_has(&call("trigger-elicitation-request", "{}")["content"], "decline");
    call("trigger-long-running-operation", r#"{"duration":0.2,"steps":2}"#);
}

#[test]
#[ignore = "needs Node and packages from npm"]
fn the_filesystem_server_is_mounted() {
    let sandbox = reference("filesystem", ".");
    let path = sandbox.dir().join("note.txt");
    sandbox
        .run(&["call", "filesystem__write_file", &json!({ "path": path, "content": "Hi." }).to_string()])
        .exits(0);
    let read =
        |path| sandbox.run(&["call", "filesystem__read_text_file", &json!({ "path": path }).to_string()]);
    assert_eq!(read(path).exits(0).stdout.trim(), "Hi.");
    assert_has(read(sandbox.dir().join("absent.txt")).exits(1).stdout, "ENOENT");
}
