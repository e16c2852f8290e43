//! What a declared request sends, and what a model is told of the reply.

use std::io::Read;

use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use serde_json::{Value, json};

use super::service::Service;
use super::{assert_clean, assert_found, outcome};
use crate::support::{assert_has, reply};

fn packed(mut encoder: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_required_array_in_a_url_is_shown_and_checked_with_an_item() {
    let array = "{ type: array, items: { type: string } }";
    for signature in [
        format!("parameters: {{ ids: {array} }}"),
        format!("input_schema: {{ type: object, properties: {{ ids: {array} }}, required: [ids] }}"),
    ] {
        let http = "http: { method: DELETE, url: '${BASE}/tickets', query: { id: '{{ ids }}' } }";
        let service = Service::agreeing(&format!("{signature}, {http}"));
        let tools = service.sandbox.run(&["schema", "--format", "mcp"]).exits(0).json();
        let tool = tools.as_array().unwrap().iter().find(|tool| tool["name"] == "t").unwrap();
        assert_eq!(tool["inputSchema"]["properties"]["ids"]["minItems"], 1);
        service.assert_refuses(json!({ "ids": [] }));
        assert_has(service.sent(json!({ "ids": ["1", "2"] })), "DELETE /tickets?id=1&id=2 ");
    }
    let in_body =
        "parameters: { ids: { items: {} } }, http: { method: PUT, url: '${BASE}', body: '{{ ids }}' }";
    assert!(Service::agreeing(in_body).sent(json!({ "ids": [] })).ends_with("[]"));
}

#[test]
fn fixed_words_beside_an_optional_parameter_are_an_error_and_parts_keep_them() {
    let keys = |value: &str| {
        format!(
            "parameters: {{ team: {{ optional: true }} }}, http: {{ url: '${{BASE}}/', query: {{ q: {value} }} }}"
        )
    };
    for value in ["'is:public team:{{ team }}'", "'{{ team }},public'"] {
        assert_found(&keys(value), "error invalid-template", "parts");
    }
    assert_clean(&keys("'eq.{{ team }}'"));
    let service = Service::agreeing(&keys("{ parts: ['is:public', 'team:{{ team }}'] }"));
    assert_has(service.sent(json!({})), "?q=is%3Apublic ");
    assert_has(service.sent(json!({ "team": "a" })), "?q=is%3Apublic%20team%3Aa ");
    service.sandbox.run(&["lock"]).exits(0);
    service.sandbox.run(&["check", "--locked"]).exits(0);
}

#[test]
fn a_value_stays_inside_its_cookie_or_its_part_of_a_header() {
    for (header, refused, sent) in [
        ("Cookie: 'lang={{ h }}'", "en; role=admin", "cookie: lang=en\r"),
        ("cookie: 'lang={{ h }}'", "en role=admin", "cookie: lang=en\r"),
        ("Prefer: 'lang={{ h }}'", "en, return=all", "prefer: lang=en\r"),
        ("X-File: 'a; name=\"{{ h }}\"'", "en\"; b=\"c", "x-file: a; name=\"en\"\r"),
    ] {
        let keys =
            format!("parameters: {{ h: {{}} }}, http: {{ url: '${{BASE}}', headers: {{ {header} }} }}");
        let service = Service::agreeing(&keys);
        service.assert_refuses(json!({ "h": refused }));
        assert_has(service.sent(json!({ "h": "en" })), sent);
    }
}

#[test]
fn a_nullable_parameter_sends_its_null() {
    for parameter in ["optional: true", "optional: true, enum: [ann]", "type: integer"] {
        let service = Service::agreeing(&format!(
            "parameters: {{ who: {{ nullable: true, {parameter} }} }}, \
             http: {{ method: PATCH, url: '${{BASE}}', body: {{ assignee: '{{{{ who }}}}' }} }}"
        ));
        assert!(service.sent(json!({ "who": null })).ends_with(r#"{"assignee":null}"#), "{parameter}");
        assert_eq!(service.call(json!({ "who": null }))["content"], "done");
    }
}

#[test]
fn a_tool_that_writes_tells_the_model_of_a_dropped_value() {
    let keys = "parameters: { assignee: { optional: true } }, http: { method: POST, url: '${BASE}', body: '{{ . }}' }";
    let told = "done\n[The tool ran without a part of what was sent: `assignee`: treated null as left out.]";
    let service = Service::agreeing(keys);
    assert_eq!(service.call(json!({ "assignee": null }))["content"], told);
    let message = reply(&[("t", json!({ "assignee": null }))]).to_string();
    assert_eq!(service.sandbox.pipe(&["exec"], message).exits(0).json()[0]["content"], told);
    let reading = Service::agreeing(&format!("read_only: true, {keys}"));
    assert_eq!(reading.call(json!({ "assignee": null }))["content"], "done");
}

#[test]
fn a_compressed_reply_is_decoded_within_the_limit() {
    let call = |status: &str, encoding: &str, body: &[u8]| {
        let head = format!("{status}\nContent-Encoding: {encoding}");
        Service::new("http: { url: '${BASE}', pick: /a, max_reply: 5000 }", &head, body).call(json!({}))
    };
    let text = &br#"{"a":"tea"}"#[..];
    let gzip = packed(GzEncoder::new(text, Compression::fast()));
    assert_eq!(call("200 OK", "gzip", &gzip)["content"], "tea");
    for body in [
        packed(ZlibEncoder::new(text, Compression::fast())),
        packed(DeflateEncoder::new(text, Compression::fast())),
    ] {
        assert_eq!(call("200 OK", "deflate", &body)["content"], "tea");
    }
    assert_has(&call("400 Bad Request", "gzip", &gzip)["content"], "tea");
    assert_has(&call("200 OK", "gzip", &gzip[..gzip.len() - 4])["content"], "cannot be read");
    let large = packed(GzEncoder::new(std::io::repeat(b' ').take(1 << 20), Compression::best()));
    assert_has(&call("200 OK", "gzip", &large)["content"], "with over 5000 bytes");
}

#[test]
fn a_reply_with_no_body_is_a_success_whatever_is_picked() {
    let outcome = Service::new("http: { method: PUT, url: '${BASE}', pick: /id }", "204 No Content", b"")
        .call(json!({}));
    assert_eq!(outcome["status"], "ok");
    assert_has(&outcome["content"], "204 No Content");
}

#[test]
fn a_reply_with_a_next_page_says_where_that_is() {
    let head = "200 OK\nContent-Type: application/json\nLink: </r?page=1>; rel=\"prev\"\n\
                Link: </r?page=3&key=dummy-key>; rel=\"next\", </r?page=9>; rel=\"last\"";
    let mut service = Service::new("http: { url: '${BASE}', query: { key: '${K}' } }", head, b"[1,2]");
    service.sandbox = service.sandbox.with_var("K", "dummy-key");
    let outcome = service.call(json!({}));
    assert_eq!(
        outcome["content"],
        "[1,2]\n[This is one page, and there is more. The next page is at /r?page=3&key=${K}]"
    );
    assert_eq!(outcome["structured"], json!([1, 2]));
}

#[test]
fn every_digit_reaches_the_path_the_query_a_header_and_either_body() {
    for (kind, sent, n) in super::numbers::LONG {
        for (content_type, body) in
            [("json", format!(r#"{{"n":{n}}}"#)), ("x-www-form-urlencoded", format!("n={n}"))]
        {
            let service = Service::agreeing(&format!(
                "parameters: {{ n: {{ type: {kind} }} }}, http: {{ method: POST, url: '${{BASE}}/{{{{ n }}}}', \
                 query: {{ q: '{{{{ n }}}}' }}, headers: {{ X-N: '{{{{ n }}}}', Content-Type: application/{content_type} }}, \
                 body: '{{{{ . }}}}' }}"
            ));
            outcome(&service.sandbox, &format!(r#"{{"n":{sent}}}"#));
            let request = service.server.requests().remove(0);
            assert_has(&request, &format!("POST /{n}?q={n} "));
            assert_has(&request, &format!("x-n: {n}\r\n"));
            assert!(request.ends_with(&body), "{request}");
        }
    }
}

#[test]
fn a_location_is_shown_with_or_without_a_body() {
    for (status, body, expected) in [
        ("201 Created", "", "The server answered 201 Created with `Location: /jobs/7`, with no body."),
        ("202 Accepted", "queued", "queued\n[Location: /jobs/7]"),
        (
            "300 Multiple Choices",
            "",
            "Error: the server answered 300 Multiple Choices with `Location: /jobs/7`",
        ),
        ("200 OK", "done", "done"),
    ] {
        let head = format!("{status}\nLocation: /jobs/7");
        let service = Service::new("http: { method: POST, url: '${BASE}' }", &head, body.as_bytes());
        assert_eq!(service.call(json!({}))["content"], expected);
    }
}

fn picked(method: &str, body: &str) -> Value {
    let keys = format!("http: {{ method: {method}, url: '${{BASE}}', pick: /data }}");
    Service::new(&keys, "200 OK", body.as_bytes()).call(json!({}))
}

#[test]
fn a_pick_does_not_hide_the_errors_beside_it() {
    for (body, status, expected) in [
        (r#"{"data":null,"errors":[{"message":"No."}]}"#, "error", r#"[{"message":"No."}]"#),
        (r#"{"error":"No."}"#, "error", "reported errors:\n\"No.\""),
        (
            r#"{"data":{"a":null},"errors":["No."]}"#,
            "ok",
            "{\"a\":null}\n[The server also reported errors: [\"No.\"]]",
        ),
        (r#"{"data":null,"errors":[ ],"error":false}"#, "ok", "null"),
    ] {
        let outcome = picked("POST", body);
        assert_eq!(outcome["status"], status);
        assert!(outcome["content"].as_str().unwrap().ends_with(expected), "{outcome}");
    }
}

#[test]
fn a_reply_that_pick_cannot_read_is_quoted_and_a_write_is_not_to_be_repeated() {
    for (method, is_warned) in [("POST", true), ("GET", false)] {
        let content = picked(method, "<p>Saved</p>")["content"].to_string();
        assert_has(&content, "<p>Saved</p>");
        assert_eq!(content.contains("do not repeat it"), is_warned);
    }
    let content = picked("POST", r#"{"salary":"kept back"}"#)["content"].to_string();
    assert!(content.contains("do not repeat it") && !content.contains("kept back"), "{content}");
}

#[test]
fn a_tool_that_writes_tells_the_model_of_a_null_that_it_cannot_send() {
    const FORM: &str = "headers: { Content-Type: application/x-www-form-urlencoded }";
    let told = "done\n[The tool ran without a part of what was sent: it cannot pass on a null for `note`.]";
    let request = |keys: &str| format!("http: {{ method: POST, url: '${{BASE}}', {keys} }}");
    for (action, expected) in [
        (request(&format!("{FORM}, body: {{ n: '{{{{ note }}}}' }}")), told),
        (request(&format!("{FORM}, body: '{{{{ . }}}}'")), told),
        (request("query: { n: '{{ note }}' }"), told),
        (request("query: { n: '{{ note }}' }, body: '{{ . }}'"), "done"),
        ("command: [printf, done], env: { N: '{{ note }}' }".into(), told),
        ("command: [printf, done], env: { N: '{{ note }}' }, read_only: true".into(), "done"),
    ] {
        let service = Service::agreeing(&format!("parameters: {{ note: {{ nullable: true }} }}, {action}"));
        assert_eq!(service.call(json!({ "note": null }))["content"], expected, "{action}");
    }
}
