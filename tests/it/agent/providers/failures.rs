//! What is retried, and what is an error.

use std::io::{Read, Write};

use serde_json::json;
use toolrack::agent::{Agent, AgentError, ModelError};
use toolrack::{Format, Rack};

use super::{Talk, ask_with, events, note, notebook};
use crate::agent::mock::{Mock, PROVIDERS, Scripted};

#[test]
fn a_429_an_error_in_mid_stream_and_a_broken_stream_are_retried_and_run_no_call() {
    for format in PROVIDERS {
        let half = note("a", "half").with_text("Void.");
        for (failure, reason) in [
            (Scripted::status(429, json!({ "error": { "message": "Slow down" } })), "Slow down"),
            (Scripted::status(529, ""), "529"),
            (half.clone().failing(), "Overloaded"),
            (half.broken(), "broke off"),
        ] {
            let talk = Talk::completed(format, [failure, note("a", "whole")]);
            assert_eq!(talk.notes, ["whole"], "{format}: {reason}");
            let [retry] = &events(&talk.run, "retry")[..] else { panic!("{format}: {}", talk.run.stdout) };
            assert!(retry["reason"].as_str().unwrap().contains(reason), "{retry}");
            assert!(!talk.last_body().contains("Void."), "{format}");
        }
    }
}

#[test]
fn a_stalled_stream_runs_no_call_and_ends_with_its_own_error() {
    for format in PROVIDERS {
        let talk = Talk::with("timeout: 300ms, retries: 0", format, vec![note("a", "half").stalled()]);
        assert_eq!(talk.notes, [""; 0], "{format}");
        talk.run.exits(1).says("stalled: nothing came for 300ms");
    }
}

#[test]
fn a_stream_that_says_done_in_the_middle_of_a_call_is_broken() {
    let delta =
        json!({ "tool_calls": [{ "index": 0, "id": "a", "function": { "name": "note", "arguments": "" } }] });
    let body = format!("data: {}\n\ndata: [DONE]\n\n", json!({ "choices": [{ "delta": delta }] }));
    Talk::with("retries: 0", Format::OpenAi, vec![Scripted::status(200, body)])
        .run
        .exits(1)
        .says("broke off");
}

#[test]
fn retries_end_and_the_server_has_its_say_in_them() {
    let busy = || Scripted::status(503, "busy");
    for (format, reply, requests) in [
        (Format::OpenAi, busy(), 3),
        (Format::Gemini, busy(), 5),
        (Format::OpenAi, busy().with_header("x-should-retry", "false"), 1),
        (Format::OpenAi, busy().with_header("retry-after", "3600"), 1),
        (Format::OpenAi, Scripted::status(400, "busy"), 1),
        (Format::OpenAi, Scripted::status(400, "busy").with_header("x-should-retry", "true"), 3),
    ] {
        let talk = Talk::with("", format, vec![reply; 9]);
        assert_eq!(talk.mock.seen().len(), requests, "{format}");
        talk.run.exits(1).says("busy");
    }
    let in_body = json!({ "error": { "code": 429, "details": [{ "retryDelay": "0.007s" }] } });
    for reply in [busy().with_header("retry-after-ms", "7"), Scripted::status(200, in_body)] {
        assert_eq!(events(&Talk::completed(Format::Gemini, [reply]).run, "retry")[0]["wait_ms"], 7);
    }
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = Mock::script(Format::OpenAi, vec![]);
    let moved =
        Scripted::status(307, "").with_header("location", &format!("{}/chat/completions", elsewhere.url()));
    Talk::with("", Format::OpenAi, vec![moved]).run.exits(1).says("a redirect (307), which is not followed");
    assert!(elsewhere.seen().is_empty());
}

/// The error that a model ends a run with if it always answers so.
async fn error_of(format: Format, reply: Scripted) -> AgentError {
    let mock = Mock::start(format, move |_, _| reply.clone());
    let rack =
        Rack::builder().inherit_env(false).state(mock.model().api_key("my-own-key")).build().await.unwrap();
    let session = rack.session().open().await.unwrap();
    Agent::builder(&session).start().await.unwrap().run("Hello.").await.unwrap_err()
}

fn refusal(status: u16, error: serde_json::Value) -> Scripted {
    Scripted::status(status, json!({ "error": error }))
}

#[tokio::test]
async fn a_bad_key_and_no_credit_are_told_apart_and_the_key_is_not_quoted() {
    for reply in [
        refusal(401, json!({ "message": "Incorrect API key provided: my-own-key" })),
        refusal(400, json!({ "message": "API key not valid. Please pass a valid API key." })),
    ] {
        let error = error_of(Format::OpenAi, reply).await;
        assert!(matches!(error, AgentError::Model(ModelError::BadKey { .. })), "{error}");
        assert!(!format!("{error} {error:?}").contains("my-own-key"), "{error}");
    }
    for reply in [
        refusal(429, json!({ "message": "You exceeded your current quota", "code": "insufficient_quota" })),
        refusal(400, json!({ "message": "Your credit balance is too low to access the Anthropic API." })),
        refusal(402, json!("Payment required")),
    ] {
        let error = error_of(Format::OpenAi, reply).await;
        assert!(matches!(error, AgentError::Model(ModelError::NoCredit { .. })), "{error}");
    }
}

#[tokio::test]
async fn each_servers_way_to_say_that_the_context_is_full_is_known() {
    let stopped = json!({ "type": "message", "content": [], "stop_reason": "model_context_window_exceeded" });
    let failed =
        json!({ "type": "response.failed", "response": { "error": { "code": "context_length_exceeded" } } });
    let vllm = json!({ "object": "error", "message": "This model's maximum context length is 4096 tokens.", "code": 400 });
    let others = [
        (Format::Anthropic, Scripted::status(200, stopped)),
        (Format::OpenAiResponses, Scripted::status(200, format!("data: {failed}\n\n"))),
        (Format::OpenAi, Scripted::status(400, vllm)),
        (Format::OpenAi, refusal(400, json!({ "code": 400, "type": "exceed_context_size_error" }))),
        (Format::OpenAi, refusal(500, json!("the input length exceeds the context length"))),
        (Format::OpenAi, refusal(400, json!("the prompt is longer than the context length"))),
        (Format::OpenAi, refusal(413, json!("Request Entity Too Large"))),
    ];
    for (format, reply) in PROVIDERS.map(|format| (format, Scripted::overflow())).into_iter().chain(others) {
        let error = error_of(format, reply).await;
        assert!(matches!(error, AgentError::ContextTooSmall), "{format}: {error}");
    }
}

#[test]
fn a_413_that_is_a_rate_limit_is_waited_out() {
    let limited = refusal(413, json!({ "message": "Request too large", "code": "rate_limit_exceeded" }));
    let talk = Talk::completed(Format::OpenAi, [limited]);
    assert_eq!(events(&talk.run, "retry").len(), 1);
    assert_eq!(talk.mock.requests()[0], talk.mock.requests()[1]);
}

#[test]
fn a_response_that_failed_for_what_the_request_holds_is_sent_once() {
    let codes = ["bio_policy", "image_too_large", "data_residency_mismatch", "server_error"];
    for (code, requests) in codes.into_iter().zip([1, 1, 1, 2]) {
        let error = json!({ "code": code, "message": "Not this." });
        let failed =
            super::replies::stream(&[json!({ "type": "response.failed", "response": { "error": error } })]);
        let talk = Talk::with("retries: 1", Format::OpenAiResponses, vec![failed; 9]);
        assert_eq!(talk.mock.seen().len(), requests, "{code}");
        talk.run.exits(1).says("Not this.");
    }
}

#[test]
fn the_words_of_the_provider_behind_a_router_are_shown() {
    let error = json!({ "message": "Provider returned error", "metadata": { "raw": "tools.0: bad schema" } });
    Talk::with("", Format::OpenAi, vec![refusal(400, error)]).run.exits(1).says("error: tools.0: bad schema");
}

#[test]
fn a_stream_that_is_only_kept_alive_stalls() {
    for sign in [": keep-alive\n\n", "event: ping\ndata: {\"type\":\"ping\"}\n\n", "\n"] {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        std::thread::spawn(move || -> std::io::Result<()> {
            let mut stream = listener.accept()?.0;
            stream.read_exact(&mut [0])?;
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")?;
            // A client that never gave up would see the stream break off, and say that instead.
            (0..3000).try_for_each(|_| {
                std::thread::sleep(std::time::Duration::from_millis(20));
                stream.write_all(sign.as_bytes())
            })
        });
        let model =
            format!("provider: anthropic, name: m, base_url: 'http://{address}', timeout: 300ms, retries: 0");
        ask_with(&notebook(&model), &[]).exits(1).says("stalled");
    }
}
