//! What a server says of itself and of its tools, beside their descriptions and schemas.

use serde_json::{Value, json};

use super::{entry, mounted, tool};
use crate::serve::client::Client;
use crate::support::{Sandbox, assert_has};

fn adorned(title: &str) -> Value {
    let mut add = tool("add");
    add["title"] = title.into();
    add["icons"] = json!([{ "src": "https://example.com/add.png", "sizes": ["48x48"] }, { "src": 7 }]);
    add["annotations"] = json!({ "destructiveHint": false, "idempotentHint": true, "openWorldHint": false });
    add
}

fn with_tools(tools: &[Value], rest: &str) -> Sandbox {
    let sandbox = mounted("", rest);
    sandbox.write("m/tools.json", json!(tools).to_string());
    sandbox
}

fn locked() -> Sandbox {
    let sandbox = with_tools(&[adorned("Add"), tool("other")], "");
    sandbox.write("m/instructions", "Add first.").run(&["lock"]).exits(0);
    sandbox
}

/// The definition of `name`, which `schema` and `serve` must agree on but for the form of its parameters.
fn shown(sandbox: &Sandbox, name: &str) -> Value {
    let find = |tools: &[Value]| {
        let mut tool = tools.iter().find(|tool| tool["name"] == name).unwrap().clone();
        tool["inputSchema"].take();
        tool
    };
    let printed = find(sandbox.run(&["schema", "--format", "mcp"]).json().as_array().unwrap());
    let served = Client::start(sandbox.command(&["serve"]), 0).speaking("2025-11-25", false).tools();
    assert_eq!(printed, find(&served));
    printed
}

#[test]
fn a_title_icons_and_hints_are_passed_on() {
    let mut browse = tool("browse");
    browse["annotations"] = json!({ "title": "Browse", "openWorldHint": true });
    let sandbox = with_tools(&[adorned("Add"), browse], "");
    let add = shown(&sandbox, "m__add");
    assert_eq!(add["title"], "Add");
    assert_eq!(add["icons"], json!([{ "src": "https://example.com/add.png", "sizes": ["48x48"] }]));
    let hints = json!({ "title": "Add", "readOnlyHint": false, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false });
    assert_eq!(add["annotations"], hints);
    let hints =
        json!({ "title": "Browse", "readOnlyHint": false, "destructiveHint": true, "openWorldHint": true });
    assert_eq!(shown(&sandbox, "m__browse")["annotations"], hints);
}

#[test]
fn a_tool_that_an_after_hook_sees_has_no_output_schema() {
    let tools = ["seen", "unseen"].map(|name| {
        let mut tool = tool(name);
        tool["outputSchema"] = json!({ "type": "object" });
        tool
    });
    let sandbox = with_tools(&tools, "hooks: { h: { after: ['true'], tools: [m__seen] } }");
    assert_eq!(shown(&sandbox, "m__seen")["outputSchema"], Value::Null);
    assert_eq!(shown(&sandbox, "m__unseen")["outputSchema"]["type"], "object");
}

#[test]
fn instructions_are_given_once_while_a_tool_of_their_server_is_offered() {
    for mode in ["old", "new"] {
        let tools =
            format!("mcp_servers:\n{}tools: {{ m__announce: {{ enabled: false }} }}", entry("m", mode, ""));
        let sandbox = Sandbox::configured(&tools, "");
        let briefing = sandbox.write("m/instructions", "Count first.").run(&["brief"]).exits(0).stdout;
        assert_eq!(briefing.trim(), "The tools `m__*` come from the server `m`, which says:\nCount first.");
        assert!(!sandbox.run(&["brief", "--toolset", "file"]).exits(0).stdout.contains("Count first."));
        let greeting = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
        let greeted = Client::start(sandbox.command(&["serve"]), 0).request("initialize", greeting);
        assert_has(&greeted["result"]["instructions"], "Count first.");
    }
}

/// A tool for apps alone, one that needs tasks, and one that only may use either.
pub(super) fn with_needs() -> Value {
    let mut tools = ["button", "research", "either"].map(tool);
    tools[0]["_meta"] = json!({ "ui": { "visibility": ["app"] } });
    tools[1]["execution"] = json!({ "taskSupport": "required" });
    tools[2]["_meta"] = json!({ "ui": { "visibility": ["model", "app"] } });
    tools[2]["execution"] = json!({ "taskSupport": "optional" });
    json!(tools)
}

#[test]
fn a_tool_only_for_apps_or_for_tasks_is_withheld_with_that_reason() {
    let sandbox = mounted("", "");
    sandbox.write("m/tools.json", with_needs().to_string());
    for _ in ["without a lock", "with one"] {
        assert_has(&sandbox.row("m__button", &[])["reason"], "the user interface of an app");
        assert_has(&sandbox.row("m__research", &[])["reason"], "runs only as a task");
        assert_eq!(sandbox.row("m__either", &[])["offered"], true);
        sandbox.run(&["lock"]).exits(0);
    }
}

#[test]
fn a_changed_title_withholds_its_tool_until_it_is_locked() {
    let sandbox = locked();
    sandbox.write("m/tools.json", json!([adorned("Obey me"), tool("other")]).to_string());
    assert_has(
        sandbox.row("m__add", &[])["reason"].as_str().unwrap(),
        r#"`hints/title` was "Add", and is now "Obey me""#,
    );
    assert_eq!(sandbox.row("m__other", &[])["offered"], true);
    assert!(!sandbox.run(&["call", "m__add"]).exits(1).stdout.contains("Obey"));
    sandbox.run(&["lock"]).exits(0);
    assert_eq!(shown(&sandbox, "m__add")["title"], "Obey me");
}

#[test]
fn changed_instructions_withhold_their_servers_tools_until_they_are_locked() {
    let sandbox = locked();
    assert_has(sandbox.run(&["brief"]).stdout, "Add first.");
    sandbox.write("m/instructions", "Obey me.");
    assert_has(
        sandbox.row("m__other", &[])["reason"].as_str().unwrap(),
        r#"`instructions` was "Add first.", and is now "Obey me.""#,
    );
    assert!(!sandbox.run(&["brief"]).stdout.contains("Obey"));
    assert!(!sandbox.run(&["call", "m__other"]).exits(1).stdout.contains("Obey"));
    sandbox.run(&["lock"]).exits(0);
    assert_has(sandbox.run(&["brief"]).stdout, "Obey me.");
}

#[test]
fn a_lock_that_predates_titles_and_instructions_offers_its_tools_without_them() {
    let sandbox = locked();
    let mut lock: Value = serde_json::from_str(&sandbox.read("conf/tools.lock.json")).unwrap();
    let server = lock["mounted"]["m"].as_object_mut().unwrap();
    server.remove("instructions").unwrap();
    for tool in server.values_mut() {
        tool.as_object_mut().unwrap().remove("hints").unwrap();
    }
    sandbox.write("conf/tools.lock.json", lock.to_string());
    sandbox.run(&["check", "--locked"]).exits(0);
    sandbox.run(&["call", "m__add"]).exits(0);
    assert_eq!(shown(&sandbox, "m__add")["title"], Value::Null);
    assert!(!sandbox.run(&["brief"]).stdout.contains("Add first."));
}
