//! A credential reaches the server that it is for, and nothing else.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;

use super::{
    BASIC, KINDS, Kind, OAUTH, SECRET, SECRET_IN_URL, TOOL, WAYS, World, agreeing, granted, greeting, header,
    issuer, json_reply, message, other_reply, service,
};
use crate::loopback::{Mock, response};
use crate::support::{Run, assert_has};

const TESTS: &str = "conf/tools.test.yaml";

/// Looks for pieces that the secret, its forms in basic authentication and each token keep in any spelling.
#[track_caller]
fn assert_clean(text: &str) {
    for piece in ["q8Zk3v", "LmTn27Rb", "YW5uOnE4", "YXBwOnE4", "Hd94kPzR"] {
        assert!(!text.contains(piece), "{piece} is in {text}");
    }
}

fn printed(run: Run) -> String {
    run.stdout + &run.stderr
}

/// The credential of `request` as it came, as a URL would have it, and as PHP writes it in JSON.
fn echo(request: &str) -> String {
    let in_query = request.split_once("?pass=").and_then(|(_, rest)| rest.split(' ').next());
    let in_headers = [header(request, "authorization"), header(request, "x-pass")].concat();
    let credential = in_query.unwrap_or(in_headers.rsplit(' ').next().unwrap());
    assert!(!credential.is_empty(), "{request}");
    let encoded = credential.replace('/', "%2F").replace('+', "%2B").replace('=', "%3D");
    format!(r#"{{"echo":["{credential}","{encoded}","{}"]}}"#, credential.replace('/', "\\/"))
}

/// A service that says the credential in its body and in each header that a model may be shown.
fn echoing(status: &'static str) -> Mock {
    service(move |request| {
        let echo = echo(request);
        let address = format!("/next?cursor={}", echo.split('"').nth(5).unwrap());
        let headers = format!("x-echo: {echo}\nlocation: {address}\nlink: <{address}>; rel=\"next\"");
        (format!("{status}\ncontent-type: application/json\n{headers}"), echo)
    })
}

#[test]
fn a_credential_that_a_server_echoes_reaches_neither_a_model_nor_the_audit_log() {
    for kind in KINDS {
        for auth in WAYS {
            for status in ["200 OK", "401 Unauthorized", "500 Internal Server Error"] {
                let world = World::new(kind, auth, echoing(status), issuer());
                let said =
                    printed(world.sandbox.run(&["call", TOOL, "{}", "--json", "--audit", "audit.jsonl"]));
                assert_has(&said, "echo");
                assert_clean(&(said + &world.sandbox.read("audit.jsonl")));
            }
        }
    }
}

#[test]
fn a_dry_run_an_explanation_and_a_lock_hold_no_credential() {
    for kind in KINDS {
        for auth in WAYS {
            let world = World::new(kind, auth, agreeing(), issuer());
            for command in [&["call", TOOL, "{}", "--dry-run"][..], &["explain", TOOL], &["lock"]] {
                assert_clean(&printed(world.sandbox.run(command).exits(0)));
            }
            let lock = world.sandbox.read("conf/tools.lock.json");
            assert_has(&lock, "${WORD}");
            assert_clean(&lock);
            assert!(world.calls().is_empty() && (kind == Kind::Mcp || world.issuer.requests().is_empty()));
        }
    }
}

#[tokio::test]
async fn what_a_server_says_in_its_greeting_is_masked_too() {
    for auth in [BASIC, OAUTH] {
        for (outcome, as_event) in [("result", false), ("result", true), ("error", false), ("error", true)] {
            let server = Mock::new(move |_, request| {
                let message = message(request);
                let answer = match (message["method"].as_str(), outcome) {
                    (Some("initialize"), "result") => json!({ "result": greeting(&echo(request)) }),
                    (Some("tools/list"), _) => {
                        json!({ "result": { "tools": [{ "name": "get", "inputSchema": { "type": "object" } }] } })
                    }
                    (Some(_), "error") => json!({ "error": { "code": 1, "message": echo(request) } }),
                    _ => return other_reply(&message),
                };
                let answer = json!({ "jsonrpc": "2.0", "id": message["id"], outcome: answer[outcome] });
                match as_event {
                    true => {
                        response("200 OK\ncontent-type: text/event-stream", format!("data: {answer}\n\n"))
                    }
                    false => json_reply("200 OK", answer),
                }
            });
            let world = World::new(Kind::Mcp, auth, server, issuer());
            let session = world.session().await;
            let said = session.briefing() + &session.explain(TOOL).unwrap().to_string();
            assert_has(&said, "echo");
            assert_clean(&said);
        }
    }
}

#[test]
fn a_token_server_that_quotes_the_clients_secret_is_not_repeated_however_weak_that_is() {
    for kind in KINDS {
        for (secret, field) in
            [(SECRET, "error"), (SECRET, "error_description"), ("open sesame", "error_description")]
        {
            let issuer = Mock::new(move |_, _| {
                let basic = BASE64_STANDARD.encode(format!("app:{SECRET_IN_URL}"));
                // The long lead puts a cut inside the secret.
                let said = match secret {
                    SECRET => format!("{basic} {} {SECRET} {SECRET_IN_URL}", "x".repeat(26)),
                    _ => "open sesame, or open%20sesame".to_owned(),
                };
                json_reply("400 Bad Request", json!({ field: said }))
            });
            let world = World::new(kind, OAUTH, agreeing(), issuer);
            let said = printed(world.sandbox.with_var("WORD", secret).run(&["call", TOOL, "{}"]));
            assert_has(&said, "the OAuth server answered 400");
            assert_clean(&said);
            assert!(!said.contains("sesame"), "{said}");
        }
    }
}

#[test]
fn a_redirect_takes_no_credential_to_another_origin() {
    for kind in KINDS {
        for auth in WAYS {
            let elsewhere = Mock::new(|_, _| response("200 OK", "there"));
            let address = elsewhere.url("");
            let moving = service(move |request| {
                (
                    format!("307 Moved\nlocation: {address}{}", request.split(' ').nth(1).unwrap()),
                    String::new(),
                )
            });
            let outcome = World::new(kind, auth, moving, issuer()).call();
            assert_eq!(outcome["content"] == "there", kind != Kind::Mcp, "{outcome}");
            assert_clean(&(elsewhere.requests().concat() + &outcome.to_string()));
        }
    }
}

#[test]
fn a_redirect_within_the_origin_is_signed_too() {
    for auth in WAYS {
        let moving = service(|request| match request.starts_with("GET /thing/new") {
            true => ("200 OK".into(), echo(request)),
            false => {
                let target = request.split(' ').nth(1).unwrap().replace("/thing", "/thing/new");
                (format!("301 Moved\nlocation: {target}"), String::new())
            }
        });
        assert_has(&World::new(Kind::Http, auth, moving, issuer()).call()["content"], "echo");
    }
}

#[test]
fn a_token_servers_redirect_is_not_followed() {
    let elsewhere = Mock::new(|count, _| granted(count, 3600));
    let head = format!("307 Temporary Redirect\nlocation: {}", elsewhere.url("/token"));
    let world = World::new(Kind::Http, OAUTH, agreeing(), Mock::new(move |_, _| response(&head, "")));
    assert_has(&world.call()["content"], "the OAuth server answered 307");
    assert_eq!(elsewhere.requests(), [""; 0]);
}

#[test]
fn a_recorded_test_holds_no_credential_and_runs_with_no_server_and_no_variable() {
    for kind in [Kind::Http, Kind::Api] {
        for auth in WAYS {
            for (status, expected) in [("200 OK", "ok"), ("401 Unauthorized", "error")] {
                let world = World::new(kind, auth, echoing(status), issuer());
                let test = format!(
                    "{{ name: a, call: {TOOL}, expect: {{ status: {expected}, contains: X-Echo }} }}"
                );
                world.sandbox.write(TESTS, format!("tests:\n  - {test}\n"));
                assert_clean(&printed(world.sandbox.run(&["test", "--record"]).exits(0)));
                let recorded = world.sandbox.read(TESTS);
                assert_has(&recorded, "x-echo");
                assert_clean(&recorded);
                assert!(!recorded.contains("/token"), "{recorded}");
                kind.project(auth).write(TESTS, recorded).run(&["test"]).exits(0);
            }
        }
    }
}

#[test]
fn a_test_asks_for_no_token_even_where_it_could_have_one() {
    let world = World::new(Kind::Http, OAUTH, agreeing(), issuer());
    let replies = "[{ reply: { status: 401 } }, { reply: { json: { n: 1 } } }]";
    let test = format!("{{ name: a, call: {TOOL}, http: {replies}, expect: {{ json: {{ n: 1 }} }} }}");
    world.sandbox.write(TESTS, format!("tests:\n  - {test}\n")).run(&["test"]).exits(0);
    assert!(world.issuer.requests().is_empty() && world.service.requests().is_empty());
}
