//! An operation takes shaping, hooks, dry runs and tests like any other tool.

use serde_json::{Value, json};

use super::{Api, Form, JSON, json_reply, named, object, parameter, posting, string, with};
use crate::check::testing::{assert_fail, assert_pass};
use crate::support::{assert_has, assert_has_all};

fn shop() -> Api {
    let refund = object(json!({ "amount": { "type": "number" }, "card": named("Card"), "note": string() }));
    let refund = with(Form::USUAL.operation(&[], JSON, refund), json!({ "operationId": "refund" }));
    let paths = json!({
        "/{org}/refunds": { "post": refund },
        "/orders": { "get": { "operationId": "orders", "parameters": [parameter("org", "query", string())] } },
        "/status": { "get": { "operationId": "status" } },
    });
    let types = json!({ "Card": object(json!({ "kind": string() })) });
    Api::answering(Form::USUAL, paths, types, |_| {
        json_reply(r#"{"data":[{"id":1,"user":{"login":"ann","ssn":"123"}}]}"#)
    })
}

#[track_caller]
fn dry_run(api: &Api, tool: &str, arguments: Value) -> Value {
    api.sandbox.run(&["call", "--dry-run", "--json", tool, &arguments.to_string()]).json()
}

#[test]
fn a_pin_of_the_entry_binds_each_operation_that_has_the_parameter() {
    let api = shop().with_var("ORG", "acme");
    api.entry("arguments: { org: { value: '${ORG}' } }", "");
    assert_eq!(
        (api.parameters("orders").len(), api.parameters("refund").join(" ")),
        (0, "amount card note".into())
    );
    assert_eq!(api.sent("orders", json!({})).line, "GET /orders?org=acme");
    assert_eq!(api.sent("refund", json!({ "amount": 1 })).line, "POST /acme/refunds");
    assert_eq!(api.sent("status", json!({})).line, "GET /status");
    for (operation, key) in [("orders", "org"), ("refund", "ORG"), ("status", "org")] {
        assert_has(api.refusal(operation, json!({ key: "other" })), key);
    }
    assert_has_all(
        &api.entry("arguments: { orgg: { value: a } }", "").finding(),
        &["conf/tools.yaml:2", "did you mean `org`?"],
    );
}

#[test]
fn an_open_body_refuses_a_parameter_that_the_entry_pins_elsewhere() {
    let api = shop();
    let open = with(object(json!({ "name": string() })), json!({ "additionalProperties": true }));
    api.edit(|document| document["paths"]["/x"] = posting(JSON, open)["/x"].take());
    api.entry("arguments: { org: { value: acme } }", "");
    assert_eq!(api.sent("op", json!({ "other": 1 })).json(), json!({ "other": 1 }));
    assert_has(api.refusal("op", json!({ "org": "other" })), "`org`");
}

#[test]
fn a_guard_of_the_entry_holds_for_a_field_of_that_name_or_the_operation_is_withheld() {
    let org = || object(json!({ "org": string(), "note": string() }));
    let with_body =
        |body| Api::new(json!({ "/{org}": { "post": Form::USUAL.operation(&[], JSON, body) } }), json!({}));
    let api = with_body(org());
    api.entry("rules: [{ when: { org: { const: hr } }, approval: deny }]", "");
    assert_has(api.refusal("op", json!({ "org": "a", "body_org": "hr" })), "denied");
    let pin = "arguments: { org: { value: acme } }";
    assert_eq!(api.entry(pin, "").parameters("op"), ["note"]);
    assert_has(api.refusal("op", json!({ "body_org": "other" })), "`body_org`");

    let api = with_body(json!({ "oneOf": [org(), string()] }));
    assert_has_all(&api.entry(pin, "").finding(), &["warning", "`a__op`", "`org` inside `body`"]);
    assert_has(api.refusal("op", json!({ "body": { "org": "other" } })), "not offered");
}

#[test]
fn a_tool_is_pinned_renamed_and_narrowed_down_into_a_shared_type() {
    let api = shop();
    let arguments = "{ org: { value: a b }, amount: { name: euros, maximum: 500 }, card: { properties: { kind: { enum: [debit] } } } }";
    api.entry("", &format!("tools:\n  a__refund: {{ arguments: {arguments} }}"));
    assert_eq!(api.schema("refund")["properties"]["card"]["properties"]["kind"]["enum"], json!(["debit"]));
    let request = api.sent("refund", json!({ "euros": 5, "card": { "kind": "debit" } }));
    assert_eq!(
        (&*request.line, request.json()),
        ("POST /a%20b/refunds", json!({ "amount": 5, "card": { "kind": "debit" } }))
    );
    assert_has(api.refusal("refund", json!({ "euros": 501, "card": { "kind": "debit" } })), "`euros`");
    assert_has(api.refusal("refund", json!({ "euros": 5, "card": { "kind": "credit" } })), "`card.kind`");
    for (arguments, cause) in
        [("{ amont: { maximum: 1 } }", "`amount`"), ("{ card: { value: { kind: [] } } }", "kind")]
    {
        assert_has_all(
            &api.entry("", &format!("tools:\n  a__refund: {{ arguments: {arguments} }}")).finding(),
            &["error", cause],
        );
    }
}

#[test]
fn a_field_that_an_optional_body_needs_can_be_pinned_or_renamed() {
    let body = with(object(json!({ "org": string(), "note": string() })), json!({ "required": ["org"] }));
    let api = Api::new(posting(JSON, body), json!({}));
    api.edit(|document| document["paths"]["/x"]["post"]["requestBody"]["required"] = false.into());
    let sent = json!({ "org": "acme", "note": "n" });
    assert_eq!(
        api.entry("arguments: { org: { value: acme } }", "").sent("op", json!({ "note": "n" })).json(),
        sent
    );
    api.entry("arguments: { org: { name: team } }", "");
    assert_eq!(api.sent("op", json!({ "team": "acme", "note": "n" })).json(), sent);
    assert_has(api.refusal("op", json!({ "note": "n" })), "`team`");
}

#[test]
fn rules_of_the_entry_and_of_a_tool_judge_a_call() {
    let api = shop();
    api.entry(
        "approval: allow, rules: [{ when: { org: { const: hr } }, approval: deny }]",
        "tools:\n  a__refund: { rules: [{ when: { amount: { exclusiveMinimum: 100 } }, approval: ask }] }",
    );
    for (tool, arguments, verdict) in [
        ("a__refund", json!({ "org": "a", "amount": 100 }), "allow"),
        ("a__refund", json!({ "org": "a", "amount": 101 }), "ask"),
        ("a__refund", json!({ "org": "hr", "amount": 1 }), "deny"),
        ("a__orders", json!({ "org": "hr" }), "deny"),
        ("a__status", json!({}), "allow"),
    ] {
        assert_eq!(dry_run(&api, tool, arguments)["verdict"], verdict);
    }
    assert_has(api.refusal("orders", json!({ "org": "hr" })), "denied");
}

#[test]
fn a_view_is_offered_in_place_of_its_operation_and_keeps_its_approval() {
    let api = shop();
    api.entry("", "tools:\n  small: { from: a__refund, description: Refund little., arguments: { org: { value: acme }, amount: { maximum: 20 } } }");
    assert_eq!(api.sandbox.offered(&[]), ["a__orders", "a__status", "small"]);
    assert_eq!(
        api.definition("small")["inputSchema"]["properties"]["card"],
        object(json!({ "kind": string() }))
    );
    assert_eq!(dry_run(&api, "small", json!({ "amount": 20 }))["verdict"], "ask");
    api.sandbox.run(&["call", "--yes", "small", r#"{"amount": 21}"#]).exits(1);
    api.sandbox.run(&["call", "--yes", "small", r#"{"amount": 20, "card": {"kind": []}}"#]).exits(1);
    api.sandbox.run(&["call", "--yes", "small", r#"{"amount": 20}"#]).exits(0);
    assert_has_all(&api.server.requests()[0], &["POST /acme/refunds ", r#"{"amount":20}"#]);
}

#[test]
fn a_result_is_shaped_by_the_entry_and_by_the_tool() {
    let api = shop();
    api.entry(
        "result: { pick: /data, omit: [user.ssn] }",
        "tools:\n  a__orders: { result: { fields: [user] } }",
    );
    for (tool, expected) in [
        ("a__status", r#"[{"id":1,"user":{"login":"ann"}}]"#),
        ("a__orders", r#"[{"user":{"login":"ann"}}]"#),
    ] {
        assert_has(api.sandbox.run(&["call", tool]).exits(0).stdout, expected);
    }
}

#[test]
fn a_hook_refuses_a_call_or_rewrites_it_within_its_pins() {
    let api = shop();
    api.entry(
        "arguments: { org: { value: acme } }",
        "hooks:\n  h: { tools: ['a__ref*'], before: [sh, hook.sh] }",
    );
    let answer = |text: &str| _ = api.sandbox.write("hook.sh", format!("cat > seen.json; echo '{text}'"));
    answer(r#"{"refuse": "Not today."}"#);
    assert_has(api.refusal("refund", json!({ "amount": 9 })), "Not today.");
    assert_has_all(&api.sandbox.read("seen.json"), &["a__refund", r#""amount":9"#]);
    assert_eq!(api.sent("status", json!({})).line, "GET /status");
    answer(r#"{"arguments": {"org": "other", "amount": 1}}"#);
    let request = api.sent("refund", json!({ "amount": 9 }));
    assert_eq!((&*request.line, request.json()), ("POST /acme/refunds", json!({ "amount": 1 })));
    answer(r#"{"arguments": {"card": {"kind": []}}}"#);
    assert_has(api.refusal("refund", json!({ "amount": 9 })), "kind");
}

#[test]
fn a_dry_run_shows_the_request_with_no_secret_and_explain_gives_the_lines() {
    let api = shop().with_var("SHOP_KEY", "q8Zk3vXw91LmTn27Rb");
    api.entry(
        "auth: { query: { name: key, value: '${SHOP_KEY}' } }",
        "tools:\n  a__refund: { arguments: { org: { value: acme } } }",
    );
    let preview = dry_run(&api, "a__refund", json!({ "amount": 2 }));
    let action = preview["action"].as_str().unwrap();
    assert_has_all(action, &[&format!("POST {}", api.server.url("/acme/refunds")), r#"{"amount":2}"#]);
    assert!(!action.contains("q8Zk") && api.server.requests().is_empty(), "{action}");
    let told = api.sandbox.run(&["explain", "a__refund"]).exits(0).stdout;
    assert_has_all(
        &told,
        &[
            "`a__refund` is offered",
            "POST /{org}/refunds",
            "conf/tools.yaml:2: `approval` is ask",
            "conf/tools.yaml:4",
        ],
    );
}

#[test]
fn tests_need_neither_the_server_nor_a_secret() {
    let api = shop();
    api.entry("base_url: '${SHOP_URL}', auth: { bearer: '${SHOP_TOKEN}' }", "");
    let call = "call: a__orders, arguments: { org: acme }";
    let exchange = |org| {
        format!(
            "http: [{{ request: {{ method: GET, path: /orders, query: {{ org: {org} }} }}, reply: {{ json: {{ n: 1 }} }} }}]"
        )
    };
    assert_pass(
        &api.sandbox,
        &[],
        &[
            "expect: { offered: [a__orders, a__refund] }",
            "call: a__refund, arguments: { org: a }, expect: { verdict: ask }",
            "call: a__refund, arguments: { org: a, amount: much }, expect: { refused: true }",
            &format!("{call}, {}, expect: {{ json: {{ n: 1 }} }}", exchange("acme")),
        ],
    );
    assert_fail(
        &api.sandbox,
        &[],
        &[(&format!("{call}, {}, expect: {{ status: ok }}", exchange("other")), &["acme"])],
    );
    assert_fail(
        &api.entry("", "").sandbox,
        &[],
        &[(&format!("{call}, expect: {{ status: ok }}"), &["/orders"])],
    );
    assert_eq!(api.server.requests(), [""; 0]);
}

#[test]
fn a_recording_has_no_secret_and_is_replayed_with_no_variable() {
    let recorder = shop();
    let url = recorder.server.url("/v1");
    let recorder = recorder.with_var("SHOP_URL", &url).with_var("SHOP_TOKEN", "q8Zk3vXw91LmTn27Rb");
    for address in ["base_url: '${SHOP_URL}',", ""] {
        let keys = format!(
            "{address} approval: allow, auth: {{ query: {{ name: key, value: '${{SHOP_TOKEN}}' }} }}"
        );
        let test =
            "call: a__refund, arguments: { org: acme, amount: 2 }, expect: { json: { data: [{ id: 1 }] } }";
        assert_pass(&recorder.entry(&keys, "").sandbox, &["--record", "--yes"], &[test]);
        let recorded = recorder.sandbox.read("conf/tools.test.yaml");
        assert!(recorded.contains(r#""/acme/refunds""#) && !recorded.contains("q8Zk"), "{recorded}");

        let replayer = shop();
        replayer.entry(&keys, "").sandbox.write("conf/tools.test.yaml", recorded).run(&["test"]).exits(0);
        assert_eq!(replayer.server.requests(), [""; 0]);
    }
    assert_eq!(recorder.server.requests().len(), 2);
}
