//! `error_if` and `reply_headers`.

use serde_json::json;

use super::service::Service;
use super::{assert_clean, assert_found};
use crate::support::assert_has_all;

const JSON: &str = "200 OK\ncontent-type: application/json";

fn getting(keys: &str) -> String {
    format!("http: {{ url: '${{BASE}}/x', {keys} }}")
}

#[test]
fn error_if_makes_an_error_of_the_replies_that_fit_it_and_of_no_other() {
    let rules: [(&str, &[&str], &[&str]); 4] = [
        (
            "{ pointer: /ok, schema: { const: false } }",
            &[r#"{"ok":false,"why":"no"}"#, "{ \"o\\u006b\" : false }", "\u{feff}{\"ok\":false}"],
            &[r#"{"ok":true}"#, r#"{"ok":"false"}"#, r#"{"in":{"ok":false}}"#, "[false]", "plain", ""],
        ),
        (
            "{ pointer: /errors }",
            &[r#"{"errors":["no"]}"#, r#"{"errors":"no"}"#, r#"{"errors":1}"#],
            &["{}", r#"{"errors":[ ]}"#, r#"{"errors":null}"#, r#"{"errors":0}"#, r#"{"errors":0.0}"#],
        ),
        (
            "{ pointer: /0/a~1b, schema: { not: { enum: [ok, done] } } }",
            &[r#"[{"a/b":"failed"}]"#, r#"[{"a/b":null}]"#],
            &[r#"[{"a/b":"done"},{"a/b":"failed"}]"#, "[]"],
        ),
        ("{ pointer: '', schema: { required: [fault] } }", &[r#"{"fault":null}"#], &[r#"{"data":1}"#]),
    ];
    for (rule, failing, passing) in rules {
        for body in failing.iter().chain(passing) {
            let outcome =
                Service::new(&getting(&format!("error_if: {rule}")), JSON, body.as_bytes()).call(json!({}));
            assert_eq!(outcome["status"] == "ok", passing.contains(body), "{rule} {body}: {outcome}");
        }
    }
}

#[test]
fn a_reported_error_is_found_before_pick_and_quoted_without_what_is_omitted() {
    let keys = getting("pick: /data, error_if: { pointer: /why }, reply_headers: [X-Id]");
    let body = br#"{"why":"no such channel","data":{"n":1}}"#;
    let outcome = Service::new(&keys, &format!("{JSON}\nx-id: 7"), body).call(json!({}));
    assert_has_all(
        outcome["content"].as_str().unwrap(),
        &["reported an error", "no such channel", "`X-Id: 7`"],
    );

    let keys = getting("error_if: { pointer: /why }") + ", result: { omit: [ssn] }";
    let outcome =
        Service::new(&keys, JSON, br#"{"why":"locked","ssn":"078-05"}"#).call(json!({})).to_string();
    assert!(outcome.contains("locked") && !outcome.contains("078-05"), "{outcome}");
}

#[test]
fn only_the_named_headers_of_a_reply_are_shown_whatever_its_status_and_body() {
    let keys = getting("reply_headers: [X-Total, ETag, X-Absent]");
    let shaped = format!("{keys}, result: {{ fields: [n] }}");
    for (keys, status, body) in [
        (&keys, "200 OK", r#"{"n":1}"#),
        (&keys, "204 No Content", ""),
        (&keys, "404 Not Found", "gone"),
        (&shaped, "200 OK", r#"{"n":1}"#),
    ] {
        let head = format!("{status}\nx-total: 41\netag: a\netag: b\nset-cookie: id=mine");
        let outcome = Service::new(keys, &head, body.as_bytes()).call(json!({}));
        let content = outcome["content"].as_str().unwrap();
        assert_has_all(content, &["X-Total: 41", "ETag: a, b", body]);
        assert!(!content.contains("mine") && !content.contains("X-Absent"), "{content}");
    }
}

#[test]
fn a_mistake_in_either_key_is_an_error() {
    assert_clean(&getting("error_if: { pointer: /ok, schema: { const: false } }, reply_headers: [ETag]"));
    for (keys, kind, help) in [
        ("error_if: { pointer: ok }", "error invalid-value", "start each key with `/`"),
        ("error_if: { pointer: /ok, schema: { equals: false } }", "error invalid-schema", "{ const: false }"),
        (
            "error_if: { pointer: /ok, schema: { not: { equals: ok } } }",
            "error invalid-schema",
            "{ const: false }",
        ),
        ("error_if: { pointer: /ok, schema: { type: bool } }", "error invalid-schema", "correct it"),
        ("reply_headers: ['X-A, X-B']", "error invalid-value", "name one header"),
        ("error_if: { schema: { const: false } }", "error invalid-value", "add it"),
    ] {
        assert_found(&getting(keys), kind, help);
    }
}
