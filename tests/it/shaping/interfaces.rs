//! The shaping is the same through every way in.

use serde_json::{Value, json};

use super::{declared, dry_run};
use crate::support::{Sandbox, assert_has, reply};

const SHAPED: &str = "    arguments: { amount: { maximum: 500 }, region: { value: eu }, acct_no: { name: account, default: ours } }
    rules: [{ when: { amount: { const: 13 } }, approval: deny, reason: Unlucky. }]";

/// Calls of the [`SHAPED`] tool, each with a part of its answer.
fn calls() -> [(Value, &'static str); 5] {
    [
        (json!({ "amount": 1, "account": null }), r#"{"amount":1,"region":"eu","acct_no":"ours"}"#),
        (json!({ "amount": 501 }), "at most 500"),
        (json!({ "amount": 1, "region": "us" }), "it cannot be set"),
        (json!({ "amount": 1, "acct_no": "a" }), "write `account`"),
        (json!({ "amount": 13 }), "Unlucky."),
    ]
}

#[track_caller]
fn assert_is_shaped(definition: &Value) {
    let text = definition.to_string();
    assert!(
        text.contains("account")
            && text.contains("500")
            && !text.contains("acct_no")
            && !text.contains("region"),
        "{text}"
    );
}

#[test]
fn every_format_and_dialect_shows_the_shaped_schema_and_exec_holds_to_it() {
    let sandbox = Sandbox::configured(&declared(SHAPED), "");
    for format in toolrack::Format::ALL {
        for dialect in toolrack::Dialect::ALL {
            let flags = ["schema", "--format", &format.to_string(), "--dialect", &dialect.to_string()];
            assert_is_shaped(&sandbox.run(&flags).exits(0).json());
        }
    }
    assert_eq!(sandbox.run(&["schema", "--dialect", "strict"]).json()[0]["function"]["strict"], true);
    assert_eq!(
        sandbox.run(&["schema", "--dialect", "strict", "--format", "anthropic"]).json()[0]["strict"],
        true
    );

    let sent = calls().map(|(arguments, _)| ("refund", arguments));
    let messages = sandbox.pipe(&["exec"], reply(&sent).to_string()).exits(0).json();
    for (index, (_, expected)) in calls().into_iter().enumerate() {
        assert_has(messages[index]["content"].as_str().unwrap(), expected);
    }
}

#[test]
fn a_tool_without_repair_is_not_strict_where_that_would_send_it_nulls() {
    let run = Sandbox::configured(&declared("    repair: false"), "").run(&["schema", "--dialect", "strict"]);
    assert_ne!(run.exits(0).says("`repair: false`").json()[0]["function"]["strict"], true);
}

#[test]
fn a_search_finds_the_shaped_tool_and_a_call_through_the_stand_in_is_shaped() {
    let sandbox = Sandbox::configured(&declared(&format!("    defer: true\n{SHAPED}")), "");
    let search = |query: &str| {
        sandbox.run(&["call", "tool_search", &json!({ "query": query }).to_string()]).exits(0).stdout
    };
    assert_is_shaped(&serde_json::from_str(search("account").lines().next().unwrap()).unwrap());
    assert_has(search("region"), "No tool matches");
    for (arguments, expected) in calls() {
        let forwarded = json!({ "name": "refund", "arguments": arguments }).to_string();
        assert_has(sandbox.run(&["call", "tool_call", &forwarded]).stdout, expected);
    }
    let preview = dry_run(&sandbox, "tool_call", json!({ "name": "refund", "arguments": { "amount": 13 } }));
    assert_eq!(preview["verdict"], "deny");
}

#[test]
fn the_stand_in_repairs_nothing_for_a_tool_without_repair() {
    let sandbox = Sandbox::configured(&declared("    defer: true\n    repair: false"), "");
    let through = |arguments: &str| {
        sandbox.run(&["call", "tool_call", &format!(r#"{{"name":"refund","arguments":{arguments}}}"#)])
    };
    through(r#"{"amount":1}"#).exits(0);
    assert_has(through(r#"{"amount":1,}"#).exits(1).stdout, "send exact JSON");
}

#[cfg(feature = "serve")]
#[test]
fn a_servers_client_sees_the_shaped_view_with_its_hints_and_is_held_to_it() {
    use crate::serve::client::{Client, MODERN, text};
    let view = "  small: { from: refund, title: Small refund, idempotent: true, destructive: false }";
    let sandbox = Sandbox::configured(&declared(&format!("{SHAPED}\n{view}")), "");
    for version in [MODERN, "2025-06-18"] {
        let mut client = Client::start(sandbox.command(&["serve"]), 0).speaking(version, false);
        assert_eq!(client.names(), ["read_output", "small"]);
        let small = &client.tools()[1];
        assert_is_shaped(small);
        assert_eq!(small["title"], "Small refund");
        assert_eq!(
            ["idempotentHint", "destructiveHint"].map(|hint| &small["annotations"][hint]),
            [true, false]
        );
        for (arguments, expected) in calls() {
            assert_has(text(&client.call("small", arguments)), expected);
        }
        assert_has(client.call("refund", json!({ "amount": 1 })), "not offered");
        client.leave();
    }
}

#[cfg(feature = "terminal")]
#[test]
#[ignore = "needs python3"]
fn a_script_calls_the_shaped_tool_and_starts_no_other_script_through_a_view() {
    let view = "  execute_code: { approval: allow }\n  script: { from: execute_code }";
    let sandbox = Sandbox::configured(&declared(&format!("{SHAPED}\n{view}")), "");
    let code = "import tools
print(tools.refund(1, 'mine'))
for tool, arguments in [('refund', {'amount': 1, 'region': 'us'}), ('refund', {'amount': 13}), ('script', {'code': 'pass'})]:
    try: tools.call(tool, **arguments)
    except tools.ToolError as error: print(error)";
    let printed = sandbox.run(&["call", "script", &json!({ "code": code }).to_string()]).exits(0).stdout;
    crate::support::assert_has_all(
        &printed,
        &["acct_no", "mine", "eu", "it cannot be set", "Unlucky.", "cannot start another script"],
    );
}
