//! What `check` makes of a document's security schemes.

use serde_json::{Value, json};

use super::{Api, Form, getting, with};
use crate::support::assert_has_all;

/// Every operation asks for `security`, among these `schemes`.
fn secured(form: Form, schemes: Value, security: Value) -> Api {
    let api = Api::of(form, json!({}), json!({}));
    let mut paths = getting("/x", &[]);
    paths["/open"] = json!({ "get": { "operationId": "open", "security": [] } });
    let mut document =
        with(form.document(&api.server.host, paths, json!({})), json!({ "security": security }));
    if form.is_swagger() {
        document["securityDefinitions"] = schemes;
    } else {
        document["components"]["securitySchemes"] = schemes;
    }
    api.write(&document);
    api
}

fn key(name: &str, place: &str) -> Value {
    json!({ "type": "apiKey", "name": name, "in": place })
}

#[test]
fn a_scheme_that_is_not_met_is_a_warning_whose_advice_meets_it() {
    let swagger = Form { version: "2.0", is_yaml: false };
    for (form, scheme, sent) in [
        (Form::USUAL, json!({ "type": "http", "scheme": "Bearer" }), "authorization: Bearer t"),
        (Form::USUAL, json!({ "type": "http", "scheme": "basic" }), "authorization: Basic dTpw"),
        (Form::USUAL, json!({ "type": "openIdConnect" }), "authorization: Bearer t"),
        (Form::USUAL, key("X-Key", "header"), "x-key: k"),
        (Form::USUAL, key("sid", "cookie"), "cookie: sid=k"),
        (swagger, key("key", "query"), "GET /x?key=k "),
        (swagger, json!({ "type": "basic" }), "authorization: Basic dTpw"),
    ] {
        let mut api = secured(form, json!({ "s": scheme }), json!([{ "s": [] }]));
        let finding = api.finding();
        assert_has_all(&finding, &["warning conf/tools.yaml:2", "not sent, by `a__op`;"]);
        let advice = finding.split_once("write `").unwrap().1.split('`').next().unwrap();
        assert_eq!(api.entry(advice, "").findings(), [""; 0]);
        for (name, value) in [("A_TOKEN", "t"), ("A_USER", "u"), ("A_PASSWORD", "p"), ("A_API_KEY", "k")] {
            api = api.with_var(name, value);
        }
        assert_has_all(&api.call("op", &json!({})).1[0], &[sent]);
    }
}

#[test]
fn any_one_way_is_enough_and_all_of_its_schemes_are_needed() {
    let flows = json!({ "clientCredentials": { "tokenUrl": "https://id.example/token" } });
    let schemes = json!({ "id": key("X-Id", "header"), "key": key("X-Key", "header"), "oauth": { "type": "oauth2", "flows": flows } });
    let api = secured(Form::USUAL, schemes, json!([{ "id": [], "key": [] }, { "oauth": [] }]));
    assert_has_all(&api.finding(), &["client_credentials", "https://id.example/token"]);
    for (keys, count) in [
        ("auth: { bearer: '${T}' }", 0),
        ("headers: { x-id: '${I}' }, auth: { header: { name: X-Key, value: '${K}' } }", 0),
        ("auth: { header: { name: X-Key, value: '${K}' } }", 1),
        ("auth: { basic: { user: u, password: '${P}' } }", 1),
        ("operations: [open]", 0),
    ] {
        assert_eq!(api.entry(keys, "").findings().len(), count, "{keys}");
    }
    api.edit(|document| document["security"] = json!([{ "oauth": [] }, {}]));
    assert_eq!(api.entry("", "").findings(), [""; 0]);
}

#[test]
fn credentials_for_a_documents_plain_http_server_are_a_warning() {
    let api = Api::new(getting("/x", &[]), json!({}));
    api.entry("auth: { bearer: '${T}' }", "");
    for (url, is_exposed) in [
        ("http://pets.example", true),
        ("http://localhost.pets.example", true),
        ("http://127.pets.example", true),
        ("http://localhost:8080/v1", false),
        ("https://pets.example", false),
    ] {
        api.edit(|document| document["servers"][0]["url"] = url.into());
        assert_eq!(api.findings().concat().contains("unencrypted"), is_exposed, "{url}");
    }
}
