//! Servers that are reached over HTTP.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use serde_json::{Value, json};
use toolrack::{Ran, Session};

use super::mock::Mock;
use super::results::{WIDE, asking_for_wide};
use super::{rack_of, received};
use crate::support::{Sandbox, assert_has};

/// A call of `wait` gets a stream that ends with no result, and one of `die` finds its session expired.
fn respond(mock: &Mutex<Mock>, headers: &HeaderMap, body: &str) -> Response {
    if headers["authorization"] != "Bearer right-value" {
        return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")]).into_response();
    }
    let message: Value = serde_json::from_str(body).unwrap();
    if message["params"]["name"] == "die" {
        return StatusCode::NOT_FOUND.into_response();
    }
    if message["params"]["arguments"]["quote"] == true {
        let result = json!({ "content": [{ "type": "text", "text": body }] });
        let answer = json!({ "jsonrpc": "2.0", "id": message["id"], "result": result });
        return ([("content-type", "application/json")], answer.to_string()).into_response();
    }
    if let Some(status) = message["params"]["arguments"]["status"].as_u64() {
        let status = StatusCode::from_u16(status.try_into().unwrap()).unwrap();
        return (status, [("content-type", "text/html")], "nope").into_response();
    }
    if let Some(line) = message["params"]["arguments"]["line"].as_str() {
        let line = line.replace("ID", &message["id"].to_string());
        return match message["params"]["arguments"]["as_event"].as_bool() {
            Some(true) => {
                ([("content-type", "text/event-stream")], format!("data: {line}\n\n")).into_response()
            }
            _ => ([("content-type", "application/json; charset=utf-8")], line).into_response(),
        };
    }
    let events = mock.lock().unwrap().answer(&message).into_iter().map(|event| format!("data: {event}\n\n"));
    match message["id"] {
        Value::Null => StatusCode::ACCEPTED.into_response(),
        _ => ([("content-type", "text/event-stream"), ("mcp-session-id", "s")], events.collect::<String>())
            .into_response(),
    }
}

async fn served(mode: &str, token: &str) -> (Sandbox, Session) {
    served_at("/mcp", mode, token, axum::Router::new()).await
}

/// A session whose `url` has this `path`, on a server with the mock at `/mcp` beside the `others` routes.
async fn served_at(path: &str, mode: &str, token: &str, others: axum::Router) -> (Sandbox, Session) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}{path}", listener.local_addr().unwrap());
    let tools =
        format!("mcp_servers:\n  m: {{ url: '{url}', headers: {{ Authorization: 'Bearer ${{TOKEN}}' }} }}\n");
    let sandbox = Sandbox::configured(&tools, "");
    let mock = Arc::new(Mutex::new(Mock::new(sandbox.dir().join("m"), mode)));
    let route = post(async move |headers: HeaderMap, body: String| respond(&mock, &headers, &body));
    tokio::spawn(axum::serve(listener, others.route("/mcp", route)).into_future());
    let session = rack_of(&sandbox).await.session().secret("TOKEN", token).open().await.unwrap();
    (sandbox, session)
}

#[tokio::test]
async fn a_call_whose_stream_breaks_is_not_sent_again_in_either_era() {
    for mode in ["old", "new"] {
        let (sandbox, session) = served(mode, "right-value").await;
        assert_eq!(session.call("m__wait", "{}").await.ran(), Ran::Unknown, "{:?}", session.availability());
        assert_eq!(session.call("m__echo", r#"{"n":1}"#).await.content(), r#"{"n":1}"#);
        assert_eq!(received(&sandbox, r#""name":"wait""#), 1);
    }
}

#[tokio::test]
async fn a_long_integer_is_exact_in_a_json_body_in_an_event_and_in_an_errors_data() {
    let (_sandbox, session) = served("old", "right-value").await;
    for as_event in [false, true] {
        let mut arguments = asking_for_wide();
        arguments["as_event"] = as_event.into();
        let outcome = session.call("m__reply", &arguments.to_string()).await;
        assert_eq!(outcome.content(), WIDE);
        assert_has(serde_json::to_string(&outcome).unwrap(), &format!(r#""structured":{WIDE}"#));
    }
    let line = format!(r#"{{"jsonrpc":"2.0","id":ID,"error":{{"code":1,"message":"No","data":{WIDE}}}}}"#);
    let outcome = session.call("m__reply", &json!({ "line": line }).to_string()).await;
    assert_has(outcome.content(), "123456789012345678901234567");
}

#[tokio::test]
async fn an_event_past_the_limit_fails_its_call() {
    let (_sandbox, session) = served("old", "right-value").await;
    assert_eq!(session.call("m__flood", "{}").await.ran(), Ran::Unknown);
}

#[tokio::test]
async fn a_tool_that_needs_tasks_is_withheld_with_that_reason() {
    let (sandbox, _session) = served("old", "right-value").await;
    sandbox.write("m/tools.json", super::hints::with_needs().to_string());
    let other = rack_of(&sandbox).await.session().secret("TOKEN", "right-value").open().await.unwrap();
    assert_has(other.explain("m__research").unwrap(), "runs only as a task");
}

#[tokio::test]
async fn a_call_in_an_expired_session_has_not_run_and_the_next_gets_a_new_session() {
    let (sandbox, session) = served("old", "right-value").await;
    assert_eq!(session.call("m__die", "{}").await.ran(), Ran::No);
    assert!(session.call("m__echo", "{}").await.is_ok());
    assert_eq!(received(&sandbox, r#""method":"initialize""#), 2);
}

#[tokio::test]
async fn a_server_that_refuses_the_credentials_is_withheld_with_that_reason() {
    let (_sandbox, session) = served("old", "wrong-value").await;
    assert_has(session.explain("m__echo").unwrap(), "wants other credentials");
}

#[tokio::test]
async fn a_reply_that_is_not_mcp_is_named_and_a_call_that_was_turned_away_has_not_run() {
    let (_sandbox, session) = served("old", "right-value").await;
    for (status, ran, reason) in [
        (401, Ran::No, "HTTP 401 Unauthorized"),
        (403, Ran::No, "HTTP 403 Forbidden"),
        (429, Ran::No, "HTTP 429 Too Many Requests"),
        (502, Ran::Unknown, "HTTP 502 Bad Gateway"),
        (200, Ran::Unknown, "its reply is `text/html`"),
    ] {
        let outcome = session.call("m__reply", &format!(r#"{{"status":{status}}}"#)).await;
        assert_eq!(outcome.ran(), ran, "{status}");
        assert_has(outcome.content(), reason);
    }
}

#[tokio::test]
async fn a_redirect_is_followed_within_the_origin_alone() {
    let moved = |to: String| axum::Router::new().route("/old", post(async move || Redirect::temporary(&to)));
    let (_sandbox, session) = served_at("/old", "old", "right-value", moved("/mcp".into())).await;
    assert_eq!(session.call("m__echo", r#"{"n":1}"#).await.content(), r#"{"n":1}"#);

    let elsewhere = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let away = format!("http://{}/mcp", elsewhere.local_addr().unwrap());
    let (_sandbox, session) = served_at("/old", "old", "right-value", moved(away)).await;
    assert_has(session.explain("m__echo").unwrap(), "redirects to another origin");
    elsewhere.set_nonblocking(true).unwrap();
    assert!(elsewhere.accept().is_err());
}

#[tokio::test]
async fn a_server_on_the_old_transport_is_named_as_that() {
    let stream = get(async || "event: endpoint\ndata: /messages\n\n");
    let (_sandbox, session) =
        served_at("/sse", "old", "right-value", axum::Router::new().route("/sse", stream)).await;
    assert_has(session.explain("m__echo").unwrap(), "the old HTTP+SSE transport");
}

#[tokio::test]
async fn a_long_number_is_sent_with_all_its_digits() {
    let (_sandbox, session) = served("old", "right-value").await;
    let arguments = r#"{"quote":true,"n":99999999999999.99}"#;
    assert_has(session.call("m__reply", arguments).await.content(), arguments);
}
