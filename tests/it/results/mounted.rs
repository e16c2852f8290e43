//! `result` on the tools of another server.

use serde_json::{Value, json};

use super::{RECORD, SSN, assert_all_ids, large};
use crate::mount::entry;
use crate::serve::client::{Client, MODERN};
use crate::support::{Sandbox, assert_has, assert_has_all};

const SHOWN: &str = r#"{"id":7,"status":"paid","customer":{"name":"Ada"}}"#;

/// With the server `m`, which omits `customer.ssn`. Its tool `reply` has `result`, and `schema` unless that is null.
fn mounted(result: &str, schema: Value) -> Sandbox {
    let server = entry("m", "old", ", result: { omit: [customer.ssn] }");
    let sandbox = Sandbox::configured(
        &format!("mcp_servers:\n{server}tools:\n  m__reply:\n    result: {result}\n"),
        "",
    );
    let tool =
        |name, schema| json!({ "name": name, "inputSchema": { "type": "object" }, "outputSchema": schema });
    sandbox.write("m/tools.json", json!([tool("reply", schema), tool("die", Value::Null)]).to_string());
    sandbox
}

/// The outcome of a call that the server answers with `result`.
fn replied(sandbox: &Sandbox, result: Value) -> Value {
    let run = sandbox.pipe(&["call", "m__reply", "-", "--json", "--quiet"], result.to_string());
    assert!(!run.stdout.contains(SSN) && !run.stderr.contains(SSN), "{}{}", run.stdout, run.stderr);
    run.json()
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn record() -> Value {
    serde_json::from_str(RECORD).unwrap()
}

fn object(properties: Value) -> Value {
    json!({ "type": "object", "properties": properties })
}

#[test]
fn only_the_shaped_json_is_left_of_all_the_blocks() {
    let sandbox = mounted("{ pick: /data }", Value::Null);
    let image = json!({ "type": "image", "mimeType": "image/png", "data": "AAAA" });
    let link = json!({ "type": "resource_link", "uri": format!("crm:{SSN}"), "name": "n" });
    let blocks = json!([text(&format!("Found {SSN}.")), text(RECORD), image, link]);
    for result in [json!({ "content": blocks, "structuredContent": record() }), json!({ "content": blocks })]
    {
        let outcome = replied(&sandbox, result);
        assert_eq!([&outcome["content"], &outcome["media"]], [&json!(SHOWN), &Value::Null]);
    }
    assert_has(&replied(&sandbox, json!({ "content": [image] }))["content"], "do not repeat it");
    assert_eq!(replied(&sandbox, json!({ "content": [] }))["status"], "ok");
}

#[test]
fn omit_reaches_into_the_wrapper_that_an_sdk_puts_around_a_text_or_a_list() {
    let of_text = mounted("{ pick: /data }", object(json!({ "result": { "type": "string" } })));
    let result = json!({ "content": [text(RECORD)], "structuredContent": { "result": RECORD } });
    assert_eq!(replied(&of_text, result)["content"], SHOWN);

    let of_list = mounted("{}", object(json!({ "result": { "type": "array" } })));
    let list = json!([record()["data"]]);
    let result = json!({ "content": [text(&list.to_string())], "structuredContent": { "result": list } });
    assert_eq!(replied(&of_list, result)["content"], format!(r#"{{"result":[{SHOWN}]}}"#));
}

#[test]
fn no_failure_of_the_server_quotes_what_is_omitted() {
    let sandbox = mounted("{}", object(json!({ "trace": { "type": "integer" } })));
    let line =
        |rest: Value| json!({ "line": format!(r#"{{"jsonrpc":"2.0","id":ID,{}"#, &rest.to_string()[1..]) });
    for (result, said) in [
        (json!({ "isError": true, "content": [text(SSN), text(RECORD)] }), r#""name":"Ada""#),
        (json!({ "isError": true, "content": [text(SSN)] }), "the tool failed: [withheld"),
        (json!({ "content": [], "structuredContent": record() }), "breaks the tool's output schema"),
        (record(), "no tool's result"),
        (line(json!({ "error": { "code": -32601, "message": SSN, "data": record() } })), "(error -32601)"),
        (line(json!({ "error": SSN })), "its reply is a malformed error"),
    ] {
        assert_has(replied(&sandbox, result)["content"].as_str().unwrap(), said);
    }
    let died = sandbox.run(&["call", "m__die"]).exits(1);
    assert!(
        died.stdout.contains("exited with code 3") && ![died.stdout, died.stderr].concat().contains("cheese")
    );
}

#[test]
fn serve_lists_the_shaped_schema_and_keeps_every_digit() {
    let schema =
        object(json!({ "data": object(json!({ "n": {}, "customer": object(json!({ "ssn": {} })) })) }));
    let value = r#"{"n":[1234567890.1234567890123,19.9]}"#;
    let line = format!(
        r#"{{"jsonrpc":"2.0","id":ID,"result":{{"content":[],"structuredContent":{{"data":{value}}}}}}}"#
    );
    for (result, is_object) in [("{ pick: /data, fields: [n] }", true), ("{ pick: /data/n }", false)] {
        let sandbox = mounted(result, schema.clone());
        let mut client = Client::start(sandbox.command(&["serve"]), 0).speaking(MODERN, false);
        let listed = client.tools().into_iter().find(|tool| tool["name"] == "m__reply").unwrap();
        let written = client.call_as_written("m__reply", json!({ "line": line }));
        assert_has(&written, "[1234567890.1234567890123,19.9]");
        assert_eq!(written.contains(&format!(r#""structuredContent":{value}"#)), is_object, "{written}");
        assert_eq!(written.contains("structuredContent"), is_object);
        let keys = listed["outputSchema"]["properties"].as_object().map(|listed| listed.len());
        assert_eq!(keys, is_object.then_some(1));
    }
}

#[test]
fn check_reports_each_path_that_the_output_schema_lacks() {
    let customer = object(json!({ "name": { "type": "string" }, "ssn": { "type": "string" } }));
    let orders = json!({ "type": "array", "items": object(json!({ "customer": customer, "extra": {} })) });
    let schema = object(json!({ "data": orders, "count": { "type": "integer" } }));
    let sandbox = mounted("{ pick: /data, fields: [customer.name, extra.a], omit: [customer.ssn] }", schema);
    sandbox.run(&["lock"]).exits(0);
    sandbox.run(&["check", "--deny-warnings"]).exits(0);

    let good = sandbox.read("conf/tools.yaml");
    let slips = good.replace("customer.name,", "customer.nmae,").replace("], omit: [", "], omit: [data.");
    let report = sandbox.write("conf/tools.yaml", slips).run(&["check"]).exits(1).stdout;
    let lacks = |path| format!("the output schema of `m__reply` has nothing at `{path}`");
    assert_has_all(&report, &[&lacks("customer.nmae"), &lacks("data.customer.ssn"), "tools.yaml:5"]);
    let report =
        sandbox.write("conf/tools.yaml", good.replace("/data", "/date")).run(&["check"]).exits(1).stdout;
    assert_has(report, &lacks("/date"));
}

#[test]
fn ten_megabytes_are_shaped_with_nothing_set() {
    let sandbox = mounted("{ pick: /data, fields: [id] }", Value::Null);
    assert_all_ids(&replied(&sandbox, json!({ "content": [text(&large())] })));
}
