//! When a token is asked for, how, and what happens if there is none.

use std::sync::{Arc, Barrier};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures_util::future::join_all;
use serde_json::{Value, json};
use toolrack::{Outcome, Ran, Session};

use super::{
    KINDS, Kind, OAUTH, SECRET_IN_URL, TOOL, World, agreeing, granted, header, issuer, json_reply, service,
    token,
};
use crate::loopback::{Mock, response};
use crate::support::{assert_has, assert_has_all, eventually};

/// How many calls are made at once.
const MANY: usize = 8;

async fn many_calls(session: &Session) -> Vec<Outcome> {
    join_all((0..MANY).map(|_| session.call(TOOL, "{}"))).await
}

/// The number of the token that each call carried.
fn tokens_sent(world: &World) -> Vec<usize> {
    let number =
        |call: &String| (0..20).find(|count| header(call, "authorization").ends_with(&token(*count)));
    world.calls().iter().map(|call| number(call).unwrap()).collect()
}

/// A service that answers `status` to the first token.
fn refusing_the_first(status: &'static str) -> Mock {
    service(move |request| {
        (if request.contains(&token(0)) { status } else { "200 OK" }.into(), "done".into())
    })
}

/// What a user is told of a call that got no token. A server's tools are withheld instead.
async fn failure(kind: Kind, world: &World) -> String {
    let session = world.session().await;
    if kind == Kind::Mcp {
        return session.explain(TOOL).unwrap().to_string();
    }
    let outcome = session.call(TOOL, "{}").await;
    assert_eq!(outcome.ran(), Ran::No);
    outcome.content().to_owned()
}

#[test]
fn the_request_for_a_token_is_as_the_standard_has_it() {
    let auth = OAUTH.replace("client_id", "scopes: [read, 'a:b'], audience: 'https://s.example', client_id");
    let world = World::new(Kind::Http, &auth, agreeing(), issuer());
    assert_eq!(world.call()["content"], "done");
    let request = &world.issuer.requests()[0];
    let form = "grant_type=client_credentials&scope=read%20a%3Ab&audience=https%3A%2F%2Fs.example";
    assert!(
        request.starts_with("POST /token ") && request.ends_with(&format!("\r\n\r\n{form}")),
        "{request}"
    );
    assert_eq!(header(request, "content-type"), "application/x-www-form-urlencoded");
    let basic = BASE64_STANDARD.encode(format!("app:{SECRET_IN_URL}"));
    assert_eq!(header(request, "authorization"), format!("Basic {basic}"));
}

#[tokio::test]
async fn many_calls_at_once_make_one_request_for_a_token() {
    for kind in KINDS {
        let world = World::new(kind, OAUTH, agreeing(), issuer());
        assert!(many_calls(&world.session().await).await.iter().all(Outcome::is_ok), "{kind:?}");
        assert_eq!((tokens_sent(&world), world.issuer.requests().len()), (vec![0; MANY], 1), "{kind:?}");
    }
}

#[tokio::test]
async fn the_calls_that_wait_for_a_token_share_its_failure_and_the_next_asks_anew() {
    for kind in [Kind::Http, Kind::Api] {
        let gate = Arc::new(Barrier::new(2));
        let held = Arc::clone(&gate);
        let issuer = Mock::new(move |count, _| match count {
            0 => {
                held.wait();
                response("503 Service Unavailable", "")
            }
            _ => granted(count, 3600),
        });
        let world = World::new(kind, OAUTH, agreeing(), issuer);
        let session = world.session().await;
        // The calls share this thread, so each has got as far as it can once the server has heard of the first.
        let opening = async {
            eventually(async || !world.issuer.requests().is_empty()).await;
            gate.wait();
        };
        for outcome in tokio::join!(many_calls(&session), opening).0 {
            assert_has(outcome.content(), "the OAuth server answered 503");
            assert!(outcome.ran() == Ran::No && outcome.error().unwrap().is_retryable());
        }
        assert_eq!((world.issuer.requests().len(), world.calls().len()), (1, 0));
        assert_eq!(session.call(TOOL, "{}").await.content(), "done");
    }
}

#[tokio::test]
async fn a_token_is_kept_until_it_expires() {
    let lives = [(json!(3600), true), (json!("3600"), true), (Value::Null, true), (json!(0), false)];
    for (kind, (life, is_kept)) in KINDS.into_iter().flat_map(|kind| lives.clone().map(|life| (kind, life))) {
        let issuer = Mock::new(move |count, _| {
            json_reply("200 OK", json!({ "access_token": token(count), "expires_in": life }))
        });
        let world = World::new(kind, OAUTH, agreeing(), issuer);
        let session = world.session().await;
        assert!(session.call(TOOL, "{}").await.is_ok() && session.call(TOOL, "{}").await.is_ok());
        let sent = tokens_sent(&world);
        assert_eq!(sent[0] == sent[1], is_kept, "{kind:?}: {sent:?}");
    }
}

#[tokio::test]
async fn a_401_renews_the_token_once_for_all_the_calls_that_it_failed() {
    for kind in KINDS {
        let world = World::new(kind, OAUTH, refusing_the_first("401 Unauthorized"), issuer());
        assert!(many_calls(&world.session().await).await.iter().all(Outcome::is_ok), "{kind:?}");
        let renewed = tokens_sent(&world).into_iter().filter(|count| *count == 1).count();
        assert_eq!((renewed, world.issuer.requests().len()), (MANY, 2), "{kind:?}");
    }
}

#[test]
fn a_call_is_repeated_once_and_only_for_a_401_to_a_token() {
    let always = || service(|_| ("401 Unauthorized".into(), String::new()));
    for kind in KINDS {
        for (auth, service, status, calls) in [
            (OAUTH, always(), "401", 2),
            (OAUTH, refusing_the_first("403 Forbidden"), "403", 1),
            (super::BEARER, always(), "401", 1),
        ] {
            let world = World::new(kind, auth, service, issuer());
            assert_has(&world.call()["content"], status);
            assert_eq!(world.calls().len(), calls, "{kind:?} {auth} {status}");
        }
    }
}

#[test]
fn a_post_is_repeated_with_its_body_unless_the_401_came_after_its_work() {
    for (first, requests) in [("401 Unauthorized", 2), ("303 See Other\nlocation: /made", 1)] {
        let service = Mock::new(move |count, request| match count {
            0 => response(first, ""),
            _ if request.starts_with("GET /made") => response("401 Unauthorized", ""),
            _ => response("200 OK", "done"),
        });
        let world = World::new(Kind::Http, OAUTH, service, issuer());
        let tools = Kind::Http.tools(OAUTH) + "      method: POST\n      body: { n: 1 }\n";
        world.sandbox.write("conf/tools.yaml", tools);
        assert_eq!(world.call()["status"] == "ok", requests == 2);
        let posts = world.service.requests().into_iter().filter(|request| request.ends_with(r#"{"n":1}"#));
        assert_eq!(posts.count(), requests);
    }
}

#[tokio::test]
async fn a_server_that_takes_the_secret_only_in_the_body_is_asked_that_way_from_then_on() {
    for status in ["401 Unauthorized", "400 Bad Request", "200 OK"] {
        let issuer = Mock::new(move |count, request| match header(request, "authorization") {
            "" if request.ends_with(&format!("&client_id=app&client_secret={SECRET_IN_URL}")) => {
                granted(count, 0)
            }
            _ => json_reply(status, json!({ "error": "invalid_client" })),
        });
        let world = World::new(Kind::Http, OAUTH, agreeing(), issuer);
        let session = world.session().await;
        for _ in 0..2 {
            assert_eq!(session.call(TOOL, "{}").await.content(), "done", "{status}");
        }
        assert_eq!(tokens_sent(&world), [1, 2]);
    }
}

#[tokio::test]
async fn of_two_refusals_the_one_that_is_not_about_the_place_of_the_secret_is_told() {
    for takes_header in [true, false] {
        let issuer =
            Mock::new(move |_, request| match header(request, "authorization").is_empty() == takes_header {
                true => json_reply("401 Unauthorized", json!({ "error": "invalid_client" })),
                false => json_reply("400 Bad Request", json!({ "error": "invalid_scope" })),
            });
        let world = World::new(Kind::Http, OAUTH, agreeing(), issuer);
        assert_has(failure(Kind::Http, &world).await, "`invalid_scope`");
    }
}

#[tokio::test]
async fn without_a_token_nothing_is_sent_and_the_cause_is_told() {
    let refusal = json!({ "error": "invalid_client", "error_description": "Unknown client." });
    let replies = [
        (json_reply("401 Unauthorized", refusal), "401 Unauthorized with `invalid_client` (Unknown client.)"),
        (response("200 OK", "<html>"), "has no bearer token"),
        (json_reply("200 OK", json!({ "access_token": "a\r\nb: c" })), "has no bearer token"),
        (Vec::new(), "was not reached"),
    ];
    for (kind, (reply, cause)) in KINDS.into_iter().flat_map(|kind| replies.clone().map(|one| (kind, one))) {
        let world = World::new(kind, OAUTH, agreeing(), Mock::new(move |_, _| reply.clone()));
        assert_has_all(&failure(kind, &world).await, &["there is no token to send", cause]);
        assert_eq!(world.service.requests(), [""; 0]);
    }
}

#[tokio::test]
async fn all_sources_of_a_rack_share_a_token_and_keep_it_over_a_reload() {
    let world = World::new(Kind::Http, OAUTH, agreeing(), issuer());
    let named = |kind: Kind, name: &str| kind.tools(OAUTH).replace("\n  s", &format!("\n  {name}"));
    let tools = named(Kind::Http, "s") + &named(Kind::Api, "a") + &named(Kind::Mcp, "m");
    world.sandbox.write("conf/tools.yaml", &tools);
    let rack = world.rack().await;
    for tools in [tools.clone(), tools.replace("Gets it.", "Gets it now."), tools.replace("app", "other")] {
        world.sandbox.write("conf/tools.yaml", tools);
        rack.reload().await.unwrap();
        let session = rack.session().open().await.unwrap();
        for tool in ["s__get", "a__get", "m__get"] {
            assert_has(session.call(tool, "{}").await.content(), "done");
        }
    }
    assert_eq!(tokens_sent(&world), [0, 0, 0, 0, 0, 0, 1, 1, 1]);
}

#[tokio::test]
async fn sessions_with_other_secrets_have_other_tokens() {
    for kind in KINDS {
        let world = World::new(kind, OAUTH, agreeing(), issuer());
        let (rack, mut sessions) = (world.rack().await, Vec::new());
        for secret in ["first-secret", "second-secret", "first-secret"] {
            let session = rack.session().secret("WORD", secret).open().await.unwrap();
            assert!(session.call(TOOL, "{}").await.is_ok());
            sessions.push(session);
        }
        assert_eq!(tokens_sent(&world), [0, 1, 0], "{kind:?}");
    }
}

#[tokio::test]
async fn a_server_that_is_down_costs_no_token_for_each_attempt() {
    let service = Mock::new(|_, _| response("502 Bad Gateway", ""));
    let world = World::new(Kind::Mcp, OAUTH, service, issuer());
    let _session = world.session().await;
    let first_attempt = world.service.requests().len();
    eventually(async || world.service.requests().len() > first_attempt).await;
    assert_eq!(world.issuer.requests().len(), 1);
}
