use serde_json::{Value, json};

use super::loopback::{Mock, response as reply};
use super::{assert_fails, assert_refused, call, content, session};
use crate::{Outcome, Ran, Session};

const TOKEN: &str = "secret/token";

/// A server that gives these replies in order, and then hangs up.
fn serving(replies: impl IntoIterator<Item = Vec<u8>>) -> Mock {
    let replies = Vec::from_iter(replies);
    Mock::new(move |count, _| replies.get(count).cloned().unwrap_or_default())
}

async fn tool(server: &Mock, parameters: Value, http: Value) -> Session {
    session(json!({ "parameters": parameters, "http": http }), &[("BASE", &server.url("")), ("TOKEN", TOKEN)])
        .await
}

/// One call of a tool that has no parameters, to a server with these replies.
async fn exchange(mut http: Value, replies: impl IntoIterator<Item = Vec<u8>>) -> (Outcome, Vec<String>) {
    let server = serving(replies);
    http["url"] = "${BASE}/start".into();
    (call(&tool(&server, json!({}), http).await, json!({})).await, server.requests())
}

#[tokio::test]
async fn values_go_into_the_path_the_query_and_the_headers() {
    let server = serving([reply("200 OK", "done")]);
    let parameters = json!({ "id": {}, "tags": { "items": {} }, "page": { "optional": true } });
    let http = json!({
        "url": "${BASE}/t/{{ id }}?v=1",
        "query": { "tag": "{{ tags }}", "page": "{{ page }}" },
        "headers": { "Authorization": "Bearer ${TOKEN}", "X-Id": "{{ id }}", "X-Page": "{{ page }}" },
    });
    let tool = tool(&server, parameters, http).await;
    for (id, why) in
        [("../admin", "`id` is part of a URL's path"), ("a\r\nX-More: 1", "which a header cannot")]
    {
        assert_refused(&call(&tool, json!({ "id": id, "tags": ["a"] })).await, why);
    }

    assert_eq!(content(&tool, json!({ "id": "${TOKEN}?", "tags": ["a b", "&c=d"] })).await, "done");
    let [request] = &server.requests()[..] else { panic!() };
    assert!(
        request.starts_with("GET /t/%24%7BTOKEN%7D%3F?v=1&tag=a%20b&tag=%26c%3Dd HTTP/1.1\r\n"),
        "{request}"
    );
    assert!(
        request.contains("authorization: Bearer secret/token\r\nx-id: ${TOKEN}?\r\n")
            && !request.contains("page")
    );
}

#[tokio::test]
async fn a_body_keeps_types_and_drops_what_is_absent() {
    let server = serving([reply("204 No Content", "")]);
    let parameters =
        json!({ "n": { "type": "integer" }, "text": { "default": "\"}" }, "note": { "optional": true } });
    let body = json!({ "n": "{{ n }}", "label": "#{{ n }}", "note": "{{ note }}", "list": ["{{ note }}", 1], "all": "{{ . }}" });
    let tool = tool(&server, parameters, json!({ "method": "POST", "url": "${BASE}", "body": body })).await;
    assert!(content(&tool, json!({ "n": u64::MAX })).await.contains("204 No Content"));
    let request = server.requests().remove(0);
    let (head, sent) = request.split_once("\r\n\r\n").unwrap();
    assert!(head.contains("content-type: application/json"));
    let all = json!({ "n": u64::MAX, "text": "\"}" });
    let expected = json!({ "n": u64::MAX, "label": format!("#{}", u64::MAX), "list": [1], "all": all });
    assert_eq!(sent, expected.to_string());
}

#[tokio::test]
async fn a_pointer_picks_part_of_the_reply_and_a_miss_is_an_error() {
    let body = r#"{"data":[{"a/b":"text","n":123456789012345678901234567890}]}"#;
    let pick = async |pointer, body| exchange(json!({ "pick": pointer }), [reply("200 OK", body)]).await.0;
    assert_eq!(pick("/data/0/a~1b", body).await.content(), "text");
    assert_eq!(pick("/data/0/n", body).await.content(), "123456789012345678901234567890");
    assert_fails(&pick("/items", body).await, Ran::Yes, "the keys are `data`");
    assert_fails(&pick("/data/1", body).await, Ran::Yes, "an array of length 1");
    assert_fails(&pick("/data", "<html>").await, Ran::Yes, "not with the JSON");
}

#[tokio::test]
async fn a_reply_is_shown_by_its_kind_and_only_up_to_the_cap() {
    let get = async |kind, body: &[u8]| {
        exchange(json!({ "max_reply": 9 }), [reply(&format!("200 OK\nContent-Type: {kind}"), body)]).await.0
    };
    assert_eq!(get("application/json", br#"{"a": 10}"#).await.structured(), Some(json!({ "a": 10 })));
    assert_eq!(get("image/PNG; x=y", b"\x89PNG").await.media()[0].data(), b"\x89PNG");
    let archive = get("application/zip", b"PK\0\xff").await;
    assert!(archive.content().contains("4 bytes of binary data (application/zip)"));
    assert!(get("text/plain", b"caf\xe9").await.content().starts_with(r"caf\xe9"));
    assert_fails(&get("text/plain", b"0123456789").await, Ran::Yes, "with over 9 bytes");
}

#[tokio::test]
async fn a_failure_has_the_status_and_the_start_of_the_body_but_no_variable() {
    let http = json!({ "query": { "key": "${TOKEN}" } });
    let complaint = format!("no /start?key=secret%2Ftoken for {TOKEN} {}", "é".repeat(5000));
    let (outcome, requests) = exchange(http.clone(), [reply("404 Not Found", complaint)]).await;
    assert_fails(&outcome, Ran::Yes, "answered 404 Not Found:\nno /start?key=${TOKEN} for ${TOKEN} é");
    assert!(requests.len() == 1 && outcome.content().len() < 2100);

    let (outcome, requests) = exchange(http, vec![Vec::new(); 3]).await;
    assert_fails(&outcome, Ran::Yes, "the connection failed");
    assert!(
        requests.len() == 3 && !outcome.content().contains("start") && !outcome.content().contains("secret")
    );
}

#[tokio::test]
async fn only_an_idempotent_request_is_sent_again_and_not_for_ever() {
    let busy = |wait| reply(&format!("503 Service Unavailable\nRetry-After: {wait}"), "");
    let replies = [busy("0"), busy("Sun, 06 Nov 1994 08:49:37 GMT"), reply("200 OK", "at last")];
    assert_eq!(exchange(json!({}), replies.clone()).await.0.content(), "at last");
    for (http, sent) in [(json!({ "retries": 1 }), 2), (json!({ "method": "POST" }), 1)] {
        let (outcome, requests) = exchange(http, replies.clone()).await;
        assert_fails(&outcome, Ran::Yes, "503");
        assert_eq!(requests.len(), sent);
    }
    assert_fails(&exchange(json!({}), [busy("3600")]).await.0, Ran::Yes, "asks for a wait of 3600 s");
}

#[tokio::test]
async fn after_a_500_only_a_request_that_reads_is_sent_again() {
    let replies = [reply("500 Internal Server Error\nRetry-After: 0", ""), reply("200 OK", "at last")];
    assert_eq!(exchange(json!({}), replies.clone()).await.0.content(), "at last");
    for method in ["POST", "PUT", "PATCH", "DELETE"] {
        let (outcome, requests) = exchange(json!({ "method": method }), replies.clone()).await;
        assert_fails(&outcome, Ran::Yes, "500");
        assert_eq!(requests.len(), 1, "{method}");
    }
}

#[tokio::test]
async fn a_wait_is_understood_in_every_form_that_servers_use() {
    for header in ["Retry-After: 90.5", "Retry-After-Ms: 90500"] {
        let (outcome, requests) = exchange(json!({}), [reply(&format!("429 X\n{header}"), "")]).await;
        assert_fails(&outcome, Ran::Yes, "asks for a wait of 90 s");
        assert_eq!(requests.len(), 1);
    }
}

#[tokio::test]
async fn the_hops_of_a_redirect_share_one_count_of_retries() {
    let busy = reply("503 X\nRetry-After: 0", "");
    let replies = [busy.clone(), reply("302 Found\nLocation: /next", ""), busy, reply("200 OK", "")];
    let (outcome, requests) = exchange(json!({ "retries": 1 }), replies).await;
    assert_fails(&outcome, Ran::Yes, "503");
    assert_eq!(requests.len(), 3);
}

#[tokio::test]
async fn credentials_follow_a_redirect_only_within_their_origin() {
    let other = serving([reply("200 OK", "moved")]);
    let to = |place: &str| reply(&format!("302 Found\nLocation: {place}?key=secret%2Ftoken"), "");
    let http = json!({ "query": { "key": "${TOKEN}" }, "headers": { "X-Key": "${TOKEN}" } });
    let (outcome, requests) = exchange(http.clone(), [to("/next"), to(&other.url(""))]).await;
    assert_eq!(outcome.content(), "moved");
    assert!(requests[1].starts_with("GET /next?key=") && requests[1].contains("x-key: secret/token"));
    let request = other.requests().remove(0);
    assert!(!request.contains("secret") && !request.contains("referer"), "{request}");

    assert_fails(&exchange(http, vec![to("/start"); 11]).await.0, Ran::Yes, "the eleventh in a row");
}

#[tokio::test]
async fn a_variable_in_the_url_cannot_swallow_what_follows_it() {
    let server = serving([reply("200 OK", "done")]);
    let http = json!({ "url": "${BASE}/${DIR}/x?key=${TOK}&q={{ p }}" });
    let base = server.url("");
    let vars = [("BASE", &*base), ("DIR", "v1/a?b#c"), ("TOK", "ab+c#d\n")];
    content(&session(json!({ "parameters": { "p": {} }, "http": http }), &vars).await, json!({ "p": "tea" }))
        .await;
    let request = server.requests().remove(0);
    assert!(request.starts_with("GET /v1/a%3Fb%23c/x?key=ab%2Bc%23d&q=tea HTTP"), "{request}");
}

#[tokio::test]
async fn a_body_is_written_as_its_content_type_says_or_refused_at_load() {
    const FORM: &str = "application/x-www-form-urlencoded";
    let http = |kind, body| json!({ "method": "POST", "url": "${BASE}", "headers": { "content-type": kind }, "body": body });
    for (kind, body, sent) in [
        (FORM, json!({ "a": "x&y=é", "n": [1, 2], "none": null }), "a=x%26y%3D%C3%A9&n=1&n=2"),
        ("text/plain; charset=utf-8", json!("a \"b\""), "a \"b\""),
    ] {
        let (_, requests) = exchange(http(kind, body), [reply("200 OK", "")]).await;
        assert_eq!(requests[0].split_once("\r\n\r\n").unwrap().1, sent);
    }
    for (kind, body, at) in
        [(FORM, json!("a=1"), "/http/body"), ("application/xml", json!({}), "/http/headers/content-type")]
    {
        assert_eq!(super::declared(&json!({ "http": http(kind, body) })).1[0].pointer, at);
    }
}

#[tokio::test]
async fn a_reply_is_read_in_its_charset() {
    for (head, body, text) in [
        ("200 OK\nContent-Type: text/plain; charset=ISO-8859-1", &b"caf\xe9"[..], "café"),
        ("200 OK\nContent-Type: text/plain; charset=ISO-8859-1", "café".as_bytes(), "café"),
        ("200 OK\nContent-Type: text/plain; charset=iso-8859-2", "Łódź".as_bytes(), "Łódź"),
        ("200 OK\nContent-Type: application/json", b"\xef\xbb\xbf[1]", "[1]"),
        (
            "200 OK\nContent-Type: text/plain",
            b"h\0i\0",
            "no byte-order mark, and cannot be shown: the server has to send UTF-8.",
        ),
        ("200 OK\nContent-Type: text/html; Charset=\"Shift_JIS\"", b"\x93\xfa\x96\x7b", "日本"),
        ("200 OK\nContent-Type: application/json; charset=utf-16", b"\xfe\xff\0[\x001\0]", "[1]"),
        ("400 Bad Request\nContent-Type: text/plain; charset=latin1", b"caf\xe9", "café"),
    ] {
        let (outcome, _) = exchange(json!({}), [reply(head, body)]).await;
        assert!(outcome.content().ends_with(text), "{}", outcome.content());
    }
}

#[tokio::test]
async fn a_reply_that_cannot_be_decompressed_is_an_error_that_names_its_encoding() {
    let (outcome, _) = exchange(json!({}), [reply("200 OK\nContent-Encoding: gzip", b"\x1f\x8b\0")]).await;
    assert_fails(&outcome, Ran::Yes, "`Content-Encoding: gzip`");
}

#[tokio::test]
async fn a_secret_in_a_failures_body_is_masked_before_the_body_is_cut() {
    const KEY: &str = "q7Zk2Vx9Lm4Tb8Rw1Hs6Yd3N";
    let server = serving([reply("403 Forbidden", KEY.repeat(500))]);
    let tool = session(json!({ "http": { "url": server.url("") } }), &[("K_TOKEN", KEY)]).await;
    let outcome = call(&tool, json!({})).await;
    assert_fails(&outcome, Ran::Yes, "[secret:K_TOKEN]");
    assert!(!outcome.content().contains(&KEY[..3]), "{}", outcome.content());
}
