//! Where a request goes, and what becomes of its reply.

use serde_json::json;

use super::{Api, Form, JSON, getting, json_reply, object, string, with};
use crate::loopback::{Mock, response};
use crate::support::{assert_has, assert_has_all};

#[test]
fn one_slash_joins_the_base_url_the_servers_path_and_the_operations() {
    for form in Form::all() {
        let api = Api::of(form, json!({}), json!({}));
        for (own, given, expected) in [
            ("/app", "", "GET /app/x"),
            ("/app/", "/", "GET /app/x"),
            ("/", "/", "GET /x"),
            ("/app", "/other/", "GET /other/x"),
        ] {
            let server = json!({ "servers": [{ "url": own }] });
            let server = form.pick(json!({ "host": null, "basePath": own }), server.clone(), server);
            api.write(&with(form.document("", getting("/x", &[]), json!({})), server));
            api.entry(&format!("base_url: '{}'", api.server.url(given)), "");
            assert_eq!(api.sent("op", json!({})).line, expected, "{form:?} {own}");
        }
        assert_has_all(&api.entry("", "").finding(), &["error conf/tools.yaml:2", "add `base_url"]);
    }
}

#[test]
fn the_first_server_is_used_with_the_defaults_of_its_variables() {
    for form in Form::of_version_3() {
        let api = Api::of(form, json!({}), json!({}));
        let variables =
            json!({ "host": { "default": api.server.host }, "v": { "default": "v2", "enum": ["v1", "v2"] } });
        let servers = json!({ "servers": [{ "url": "http://{host}/{v}/", "variables": variables }, { "url": "/second" }] });
        api.write(&with(form.document("", getting("/x", &[]), json!({})), servers));
        assert_eq!(api.sent("op", json!({})).line, "GET /v2/x");
    }
}

#[test]
fn an_operation_has_its_own_server_unless_the_base_url_leads_elsewhere() {
    let [uploads, mirror] = [(); 2].map(|()| Mock::new(|_, _| json_reply("{}")));
    let paths = json!({
        "/x": { "get": { "operationId": "op", "servers": [{ "url": uploads.url("/up") }] } },
        "/y": { "servers": [{ "url": "/v2" }], "get": { "operationId": "relative" } },
    });
    let api = Api::new(paths, json!({})).with_var("MIRROR", &mirror.url("/m"));
    assert_eq!(api.sent("relative", json!({})).line, "GET /v2/y");
    api.sandbox.run(&["call", "a__op"]).exits(0);
    assert_has(&uploads.requests()[0], "GET /up/x ");

    api.entry("base_url: '${MIRROR}'", "").sandbox.run(&["call", "a__op"]).exits(0);
    assert_has(&mirror.requests()[0], "GET /m/x ");
    assert_eq!((uploads.requests().len(), api.server.requests().len()), (1, 1));
}

#[test]
fn a_path_of_the_document_cannot_change_the_host() {
    let other = Mock::new(|_, _| json_reply("{}"));
    for path in [format!("@{}/x", other.host), format!("//{}/x", other.host), other.url("/x")] {
        let request = Api::new(getting(&path, &[]), json!({})).sent("op", json!({}));
        assert_has(request.line, &other.host);
    }
    assert_eq!(other.requests(), [""; 0]);
}

#[test]
fn a_wrong_key_of_the_entry_is_an_error_at_its_line() {
    let api = Api::new(getting("/x", &[]), json!({}));
    for (keys, expected) in [
        ("base_url: pets.example", "not an HTTP address"),
        ("base_url: 'https://pets.example/?v=1'", "move the query to `query`"),
        ("headers: { 'a b': c }", "cannot name a header"),
        ("query: { q: '{{ id }}' }", "no parameter can stand in it"),
        ("base_ur: 'https://pets.example'", "`base_url`"),
    ] {
        assert_has_all(&api.entry(keys, "").finding(), &["error conf/tools.yaml:2", expected]);
    }
    api.edit(|document| document["servers"][0]["url"] = "https://pets.example/v1".into());
    assert_has_all(&api.entry("base_url: 'https://own.example'", "").finding(), &["warning", "`/v1`"]);
    assert_eq!(api.entry("base_url: 'https://own.example/'", "").findings(), [""; 0]);
}

#[test]
fn a_reply_is_handed_over_whatever_its_schema_says() {
    for form in Form::all() {
        let schema = with(object(json!({ "name": string() })), json!({ "required": ["name"] }));
        let success = json!({ "content": { "text/html": {}, JSON: { "schema": schema } } });
        let success = form.pick(json!({ "schema": schema }), success.clone(), success);
        let operation = |id| json!({ "get": { "operationId": id, "produces": ["text/html", JSON], "responses": { "200": success } } });
        let paths =
            json!({ "/null": operation("null"), "/none": operation("none"), "/gone": operation("gone") });
        let api = Api::answering(form, paths, json!({}), |request| match &request[4..9] {
            "/null" => json_reply(r#"{"name":null}"#),
            "/none" => response("204 No Content", ""),
            _ => response("404 Not Found", "No such pet."),
        });
        assert_eq!(api.definition("a__null").get("outputSchema"), None);
        let (outcome, _) = api.call("null", &json!({}));
        assert_eq!(outcome["status"], "ok");
        assert_has(outcome["content"].as_str().unwrap(), r#"{"name":null}"#);
        assert_eq!(api.sent("none", json!({})).header("accept"), [JSON]);
        let (outcome, _) = api.call("gone", &json!({}));
        assert_has_all(&outcome["error"].to_string(), &["404", "No such pet."]);
    }
}
