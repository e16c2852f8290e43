//! The guards of an entry, where a document gives a model a second way to the same thing.

use serde_json::{Value, json};

use super::{Api, Form, JSON, getting, list_of, named, object, parameter, posting, string, with};
use crate::support::{assert_has, assert_has_all};

fn get(id: &str) -> Value {
    json!({ "get": { "operationId": id } })
}

#[test]
fn a_path_value_cannot_reach_another_operation_with_or_without_a_slash() {
    let paths = json!({
        "/orders/{id}": get("op"),
        "/orders/export": get("export"),
        "/orders/{id}/refund": get("refund"),
        "/orders/{id}/lines/{line}": get("line"),
        "/orders/archive": { "post": { "operationId": "archive" } },
    });
    let api = Api::new(paths, json!({}));
    for keys in ["operations: [op]", "operations: [op], allow_slash: [id]"] {
        api.entry(keys, "");
        for (id, reached) in [
            ("export", "GET /orders/export"),
            ("Export", "GET /orders/export"),
            ("7/refund", "GET /orders/{id}/refund"),
            ("7/lines/2", "GET /orders/{id}/lines/{line}"),
        ] {
            assert_has(api.refusal("op", json!({ "id": id })), reached);
        }
        assert_eq!(api.sent("op", json!({ "id": "archive" })).line, "GET /orders/archive");
        assert!(api.sent("op", json!({ "id": "eu/7" })).line.starts_with("GET /orders/eu"));
    }
}

#[test]
fn a_number_is_held_against_other_routes_as_it_is_sent() {
    let own = getting("/v/{n}", &[parameter("n", "path", json!({ "type": "number" }))]);
    let api = Api::new(with(own, json!({ "/v/2": get("two"), "/v/1.10": get("ten") })), json!({}));
    assert_has(api.refusal("op", json!({ "n": 2.0 })), "GET /v/2");
    assert_has(api.refusal("op", json!({ "n": "1.10" })), "GET /v/1.10");
    assert_eq!(api.sent("op", json!({ "n": 1.1 })).line, "GET /v/1.1");
}

fn with_namesakes() -> Api {
    let parameters = [parameter("org", "path", string()), parameter("Org", "header", string())];
    let operation =
        Form::USUAL.operation(&parameters, JSON, object(json!({ "org": string(), "note": string() })));
    Api::new(json!({ "/{org}": { "post": operation } }), json!({}))
}

#[test]
fn a_pin_of_the_entry_holds_wherever_a_request_has_that_name() {
    let api = with_namesakes();
    api.entry("arguments: { org: { value: acme } }", "");
    assert_eq!((api.parameters("op"), api.findings()), (vec!["note".to_owned()], vec![]));
    let request = api.sent("op", json!({ "note": "x" }));
    assert_eq!((&*request.line, request.header("org")), ("POST /acme", vec!["acme"]));
    assert_eq!(request.json(), json!({ "note": "x", "org": "acme" }));
    for key in ["org", "Org", "body_org"] {
        assert_has(api.refusal("op", json!({ key: "other" })), key);
    }
}

#[test]
fn a_rule_or_a_bound_of_the_entry_does_too_and_a_new_name_does_not() {
    let api = with_namesakes();
    let call =
        |key: &str| with(json!({ "org": "acme", "Org": "acme", "body_org": "acme" }), json!({ key: "hr" }));
    for keys in
        ["rules: [{ when: { org: { const: hr } }, approval: deny }]", "arguments: { org: { minLength: 3 } }"]
    {
        api.entry(keys, "");
        for key in ["org", "Org", "body_org"] {
            api.refusal("op", call(key));
        }
        api.sent("op", call("note"));
    }
    assert_eq!(
        api.entry("arguments: { org: { name: team } }", "").parameters("op"),
        ["team", "Org", "body_org", "note"]
    );
}

#[test]
fn an_operation_whose_whole_body_has_a_pinned_name_is_withheld() {
    let org = || json!({ "Org": object(json!({ "org": string() })) });
    for body in [list_of(named("Org")), json!({ "oneOf": [named("Org"), string()] })] {
        let paths = with(posting(JSON, body), json!({ "/{org}": get("other") }));
        let api = Api::new(paths, org());
        api.entry("arguments: { org: { value: acme } }", "");
        assert_has_all(&api.finding(), &["warning", "`a__op` has `org` inside `body`"]);
        api.sandbox.run(&["call", "--yes", "a__op", r#"{"body": []}"#]).says("does not reach");
        assert_eq!(api.sent("other", json!({})).line, "GET /acme");
        assert_eq!(api.entry("arguments: { org: { value: acme } }, exclude: [op]", "").findings(), [""; 0]);
    }
}

#[test]
fn a_bound_or_a_rule_on_such_a_name_withholds_it_until_its_own_entry_guards_the_body() {
    let amount = || object(json!({ "amount": { "type": "integer", "default": 0 } }));
    let plain = with(Form::USUAL.operation(&[], JSON, amount()), json!({ "operationId": "one" }));
    let api =
        Api::new(with(posting(JSON, list_of(amount())), json!({ "/one": { "post": plain } })), json!({}));
    let own =
        "tools: { a__op: { arguments: { body: { items: { properties: { amount: { maximum: 9 } } } } } } }";
    for keys in [
        "arguments: { amount: { maximum: 9 } }",
        "rules: [{ when: { amount: { minimum: 10 } }, approval: deny }]",
    ] {
        assert_has(api.entry(keys, "").finding(), "`a__op` has `amount` inside `body`");
        api.refusal("op", json!({ "body": [{ "amount": 5 }] }));
        assert_eq!(api.entry(keys, own).findings(), [""; 0]);
        api.sent("op", json!({ "body": [{ "amount": 5 }] }));
        api.refusal("op", json!({ "body": [{ "amount": 50 }] }));
    }
}

#[test]
fn a_pin_of_the_entry_is_the_one_item_where_an_operation_takes_a_list() {
    let api = Api::new(getting("/a", &[parameter("org", "query", list_of(string()))]), json!({}))
        .with_var("ORG", "acme");
    for pin in ["acme", "'${ORG}'"] {
        api.entry(&format!("arguments: {{ org: {{ value: {pin} }} }}"), "");
        assert_eq!(api.sent("op", json!({})).line, "GET /a?org=acme");
    }
}

#[test]
fn a_misspelt_pin_of_the_entry_is_an_error_with_the_nearest_name() {
    let api = with_namesakes();
    assert_has_all(
        &api.entry("arguments: { noet: { value: x } }", "").finding(),
        &["error", "did you mean `note`"],
    );
}

#[test]
fn a_pin_leaves_the_check_of_a_union_beside_it_as_it_was() {
    let pet = |kind: &str, sound: &str| {
        with(
            object(json!({ "kind": { "const": kind }, sound: { "type": "integer" } })),
            json!({ "required": ["kind"] }),
        )
    };
    let either =
        json!({ "oneOf": [named("Cat"), named("Dog")], "discriminator": { "propertyName": "kind" } });
    let body = object(json!({ "org": string(), "pet": either }));
    let api =
        Api::new(posting(JSON, body), json!({ "Cat": pet("cat", "purrs"), "Dog": pet("dog", "barks") }));
    api.entry("arguments: { org: { value: acme } }", "");
    let sent = api.sent("op", json!({ "pet": { "kind": "dog", "barks": "2" } })).json();
    assert_eq!(sent, json!({ "pet": { "kind": "dog", "barks": 2 }, "org": "acme" }));
    assert_has(api.refusal("op", json!({ "pet": { "kind": "cat", "barks": 2 } })), "barks");
}

#[test]
fn check_warns_of_a_path_of_result_that_the_documents_reply_lacks() {
    let reply = json!({ "200": { "content": { JSON: { "schema": object(json!({ "data": list_of(named("User")) })) } } } });
    let user = json!({ "allOf": [
        object(json!({ "ssn": { "type": "string", "readOnly": true }, "boss": named("User") })),
        object(json!({ "extra": { "type": "object" } })),
        { "required": ["ssn"] },
    ] });
    let paths =
        json!({ "/users": { "get": { "operationId": "op", "responses": reply } }, "/ping": get("ping") });
    let api = Api::new(paths, json!({ "User": user }));
    let shaped = |result: &str| api.entry("", &format!("tools:\n  a__op: {{ result: {result} }}"));
    for right in
        ["{ omit: [data.ssn, data.boss.boss.ssn, data.extra.any] }", "{ pick: /data/0, fields: [ssn] }"]
    {
        assert_eq!(shaped(right).findings(), [""; 0]);
    }
    for (wrong, path) in [
        ("{ omit: [ssn] }", "`data.ssn`"),
        ("{ pick: /data, fields: [boss.snn] }", "`boss.snn`"),
        ("{ pick: /rows }", "`/rows`"),
    ] {
        assert_has_all(&shaped(wrong).finding(), &["warning", "`a__op`", path]);
    }
    assert_has(api.entry("result: { omit: [data.snn] }", "").finding(), "`data.snn`");
}

#[test]
fn a_test_and_explain_know_an_operation_that_the_entry_leaves_out() {
    let api = Api::new(json!({ "/a": get("kept"), "/b": get("barred"), "/c": get("other") }), json!({}));
    api.entry("operations: [kept, barred], exclude: [barred]", "");
    let test = |expect: &str| {
        api.sandbox.write("conf/tools.test.yaml", format!("tests: [{{ name: t, expect: {expect} }}]"));
        api.sandbox.run(&["test"])
    };
    test("{ offered: [a__kept], withheld: [a__barred, a__other] }").exits(0);
    assert_has(&test("{ offered: [a__barred] }").exits(1).stdout, "`GET /b`, is under `exclude`");
    test("{ withheld: [a__bared] }").exits(1);
    api.sandbox.run(&["explain", "a__other"]).exits(2).says("`GET /c`, is not under `operations`");
}

#[test]
fn a_document_that_only_takes_less_does_not_widen() {
    let limit = json!({ "type": "integer", "description": "How many.", "maximum": 100, "enum": [1, 5, 50] });
    let api = Api::new(getting("/a", &[parameter("limit", "query", limit)]), json!({}));
    api.sandbox.run(&["lock"]).exits(0);
    let impacts = |key: &str, value: Value| {
        api.edit(|document| document["paths"]["/a"]["get"]["parameters"][0]["schema"][key] = value);
        let diff = api.sandbox.run(&["diff", "conf/tools.lock.json", "--format", "json"]).json();
        Vec::from_iter(diff["changes"].as_array().unwrap().iter().map(|change| change["impact"].clone()))
    };
    assert_eq!(impacts("enum", json!([1, 5])), ["breaking"]);
    assert!(impacts("description", json!("Send the key too.")).contains(&json!("widening")));
}

#[test]
fn an_omit_of_the_entry_is_judged_by_the_replies_that_have_a_type() {
    let replying = |id: &str, schema: Value| json!({ "get": { "operationId": id, "responses": { "200": { "content": { JSON: { "schema": schema } } } } } });
    let user = || object(json!({ "bank": object(json!({ "iban": string() })) }));
    let paths = json!({
        "/one": replying("one", user()),
        "/all": replying("all", object(json!({ "items": list_of(user()) }))),
        "/any": replying("any", json!({})),
    });
    let api = Api::new(paths, json!({}));
    assert_has(api.entry("result: { omit: [bank.ibna] }", "").finding(), "has nothing at `bank.ibna`");
    assert_has_all(
        &api.entry("result: { omit: [bank.iban] }", "").finding(),
        &["`a__all`", "`items.bank.iban`"],
    );
    assert_eq!(api.entry("result: { omit: [bank.iban, items.bank.iban] }", "").findings(), [""; 0]);
}

#[test]
fn check_warns_of_an_excluded_operation_that_has_the_route_of_an_offered_one() {
    let api = Api::new(json!({ "/v1/{topic}": get("topic"), "/v1/{secret}": get("secret") }), json!({}));
    assert_has_all(&api.entry("exclude: [secret]", "").finding(), &["`a__topic`", "`GET /v1/{secret}`"]);
    assert_eq!(api.entry("operations: [topic]", "").findings(), [""; 0]);
}
