//! A server's schema is met halfway, since the server checks its arguments too.

use serde_json::{Value, json};
use toolrack::{Rack, Session};

use crate::mount::entry;
use crate::support::{Sandbox, assert_has};

/// With one tool, `m__echo`, that has this schema.
fn listing(schema: &Value) -> Sandbox {
    let sandbox = Sandbox::configured(&format!("mcp_servers:\n{}", entry("m", "old", "")), "");
    sandbox.write(
        "m/tools.json",
        json!([{ "name": "echo", "description": "Echo.", "inputSchema": schema }]).to_string(),
    );
    sandbox
}

async fn session_in(sandbox: &Sandbox) -> Session {
    let rack = Rack::builder().config_dir(sandbox.dir().join("conf")).build().await.unwrap();
    rack.session().root(sandbox.dir()).open().await.unwrap()
}

async fn answer(session: &Session, value: &Value) -> String {
    session.call("m__echo", &json!({ "v": value }).to_string()).await.content().to_owned()
}

#[tokio::test]
async fn what_has_one_reading_is_mended_and_then_checked() {
    for (property, good, bad) in [
        (json!({ "type": "number", "minimum": 0, "exclusiveMinimum": true }), json!(1), json!(0)),
        (json!({ "type": "number", "minimum": 0, "exclusiveMinimum": false }), json!(0), json!(-1)),
        (json!({ "type": "string", "pattern": r"^[\w-.]+$" }), json!("a-b.c"), json!("a b")),
        (json!({ "type": "object", "properties": [], "required": null }), json!({ "k": 1 }), json!(1)),
        (json!({ "type": "array", "items": [{ "type": "integer" }] }), json!([1, "a"]), json!(["a"])),
        (json!({ "properties": { "k": { "required": true } } }), json!({ "k": 1 }), json!({})),
    ] {
        let sandbox =
            listing(&json!({ "type": "object", "properties": { "v": property }, "required": null }));
        let session = session_in(&sandbox).await;
        assert_eq!(answer(&session, &good).await, json!({ "v": good }).to_string(), "{property}");
        assert_has(answer(&session, &bad).await, "invalid arguments");
    }
}

#[tokio::test]
async fn formats_and_what_cannot_be_checked_are_left_to_the_server() {
    let formatted = |format| json!({ "type": "string", "format": format });
    let value = json!("2027-03-01T09:00:00");
    for property in [
        formatted("date-time"),
        json!({ "oneOf": [formatted("date"), formatted("date-time")] }),
        json!({ "not": formatted("email") }),
        json!({ "type": "string", "pattern": "(" }),
        json!({ "not": { "pattern": "(" } }),
        json!({ "type": "datetime", "maxLength": "many" }),
        json!({ "$ref": "other.json#/when" }),
        json!("string"),
    ] {
        let schema = json!({ "$schema": "https://schemas.example/own", "properties": { "v": property } });
        let sandbox = listing(&schema);
        assert_eq!(
            answer(&session_in(&sandbox).await, &value).await,
            json!({ "v": value }).to_string(),
            "{property}"
        );
    }
}

#[test]
fn the_lock_keeps_a_schema_as_its_server_wrote_it() {
    let sandbox = listing(&json!({ "type": "object", "properties": [], "required": null }));
    sandbox.run(&["lock"]).exits(0);
    let lock: Value = serde_json::from_str(&sandbox.read("conf/tools.lock.json")).unwrap();
    assert_eq!(lock["mounted"]["m"]["m__echo"]["input_schema"]["properties"], json!([]));
    sandbox.run(&["check"]).exits(0);
    assert_eq!(sandbox.run(&["call", "m__echo", "{}"]).exits(0).stdout.trim(), "{}");
}

#[cfg(feature = "serve")]
#[test]
fn a_servers_boolean_property_is_served_as_an_object() {
    let sandbox = listing(&json!({ "type": "object", "properties": { "v": true } }));
    let client = crate::serve::client::Client::start(sandbox.command(&["serve"]), 0);
    let listed = client.speaking("2025-06-18", false).tools();
    let tool = listed.iter().find(|tool| tool["name"] == "m__echo").unwrap();
    assert_eq!(tool["inputSchema"]["properties"], json!({ "v": {} }));
}

#[test]
fn a_pattern_that_no_engine_takes_is_not_sent_to_a_provider() {
    for pattern in ["(", "a)", "[a-z", "*.txt"] {
        let schema =
            json!({ "type": "object", "properties": { "v": { "type": "string", "pattern": pattern } } });
        let tools = listing(&schema).run(&["schema", "--toolset", "m"]).exits(0).json();
        let shown = &tools[0]["function"]["parameters"]["properties"]["v"];
        assert_eq!((&shown["type"], &shown["pattern"]), (&json!("string"), &Value::Null), "{pattern}");
    }
}

#[tokio::test]
async fn a_unions_tag_is_required_though_each_branch_has_a_default_for_it() {
    let branch = |tag: &str| {
        let properties =
            json!({ "kind": { "const": tag, "default": tag, "type": "string" }, "id": { "type": "string" } });
        json!({ "type": "object", "properties": properties, "required": ["id"] })
    };
    let branches = json!([{ "$ref": "#/$defs/Card" }, { "$ref": "#/$defs/Bank" }]);
    let of = |union| {
        let definitions = json!({ "Card": branch("card"), "Bank": branch("bank") });
        listing(
            &json!({ "type": "object", "properties": { "v": union }, "required": ["v"], "$defs": definitions }),
        )
    };
    let shown = |sandbox: &Sandbox, dialect| {
        let tools = sandbox.run(&["schema", "--toolset", "m", "--dialect", dialect]).exits(0).json();
        tools[0]["function"]["parameters"]["properties"]["v"]["anyOf"][0].clone()
    };
    let tagged = of(json!({ "oneOf": branches, "discriminator": { "propertyName": "kind" } }));
    assert_has(&shown(&tagged, "plain")["required"], "kind");
    for sandbox in [&tagged, &of(json!({ "anyOf": branches }))] {
        assert_eq!(shown(sandbox, "strict")["properties"]["kind"]["type"], "string");
    }
    let session = session_in(&tagged).await;
    for untagged in [json!({ "kind": null, "id": "1" }), json!({ "id": "1" })] {
        assert_has(answer(&session, &untagged).await, r#"expected "card" or "bank""#);
    }
    let whole = json!({ "kind": "bank", "id": "1" });
    assert_eq!(answer(&session, &whole).await, json!({ "v": whole }).to_string());
}
