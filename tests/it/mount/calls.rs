//! What passes through a call, in the older revisions and in the newest.

use std::sync::{Arc, Mutex};

use serde_json::json;
use toolrack::{EventKind, MediaKind, Ran, Status};

use super::{entry, mounted, rack_of, received, session_in, tool};
use crate::support::{Sandbox, assert_has, eventually, offered};

fn in_each_era() -> [Sandbox; 2] {
    ["old", "new"].map(|mode| Sandbox::configured(&format!("mcp_servers:\n{}", entry("m", mode, "")), ""))
}

#[tokio::test]
async fn every_kind_of_content_arrives() {
    let content = json!([
        { "type": "text", "text": "Here." },
        { "type": "image", "mimeType": "image/png", "data": "AQI=" },
        { "type": "audio", "mimeType": "audio/wav", "data": "Aw==" },
        { "type": "resource", "resource": { "uri": "a:text", "text": "Inside." } },
        { "type": "resource", "resource": { "uri": "a:blob", "blob": "BA==" } },
        { "type": "resource_link", "uri": "a:link", "name": "More" },
        { "type": "hologram" },
    ]);
    for sandbox in in_each_era() {
        let session = session_in(&sandbox).await;
        let result = json!({ "content": content, "structuredContent": { "n": u64::MAX } });
        let outcome = session.call("m__reply", &result.to_string()).await;
        ["Here.", "Inside.", "[More](a:link)", "`hologram`"]
            .iter()
            .for_each(|part| assert_has(outcome.content(), part));
        let media: Vec<_> = outcome.media().iter().map(|media| (media.kind(), media.data())).collect();
        assert_eq!(
            media,
            [(MediaKind::Image, &[1, 2][..]), (MediaKind::Audio, &[3]), (MediaKind::File, &[4])]
        );
        assert_eq!(outcome.structured(), Some(json!({ "n": u64::MAX })));

        let failure =
            json!({ "content": [{ "type": "text", "text": "No such row." }, content[1]], "isError": true });
        let outcome = session.call("m__reply", &failure.to_string()).await;
        assert_eq!((outcome.status(), outcome.ran()), (Status::Error, Ran::Yes));
        assert_has(outcome.content(), "No such row.");
        assert_eq!(outcome.media()[0].data(), [1, 2]);
    }
}

#[tokio::test]
async fn progress_arrives_unchanged_and_in_order_before_the_result() {
    for sandbox in in_each_era() {
        let steps = Arc::new(Mutex::new(Vec::new()));
        let heard = Arc::clone(&steps);
        let session = rack_of(&sandbox).await.session().root(sandbox.dir()).on_event(move |event| {
            if let EventKind::Progress(progress) = event.kind() {
                heard.lock().unwrap().push((progress.done(), progress.total()));
            }
        });
        assert!(session.open().await.unwrap().call("m__count", "{}").await.is_ok());
        assert_eq!(
            *steps.lock().unwrap(),
            [(Some(0.0), Some(100.0)), (Some(12.5), Some(100.0)), (Some(500.0), None)]
        );
    }
}

#[tokio::test]
async fn cancelling_or_dropping_a_call_tells_the_server() {
    let sandbox = mounted("", "");
    let session = session_in(&sandbox).await;
    tokio::select! {
        outcome = session.call("m__wait", "{}") => panic!("{outcome:?}"),
        () = eventually(async || received(&sandbox, "tools/call") == 1) => {}
    }
    eventually(async || received(&sandbox, "notifications/cancelled") == 1).await;

    let cancelling = async {
        eventually(async || received(&sandbox, "tools/call") == 2).await;
        session.cancel();
    };
    let (outcome, ()) = tokio::join!(session.call("m__wait", "{}"), cancelling);
    assert_eq!((outcome.status(), outcome.ran()), (Status::Cancelled, Ran::Unknown));
    eventually(async || received(&sandbox, "notifications/cancelled") == 2).await;
}

#[test]
fn a_servers_timeout_ends_its_calls() {
    let outcome = mounted(", timeout: 200ms", "").run(&["call", "m__wait", "--json"]).exits(1).json();
    assert_eq!([&outcome["status"], &outcome["ran"]], ["timeout", "unknown"]);
}

#[tokio::test]
async fn a_vanished_tool_is_refused_at_once_and_a_new_one_waits_for_a_refresh() {
    for sandbox in in_each_era() {
        let session = session_in(&sandbox).await;
        let before = offered(&session);
        sandbox.write("m/tools.json", json!([tool("announce"), tool("fresh")]).to_string());
        assert!(session.call("m__announce", "{}").await.is_ok());
        eventually(async || session.call("m__echo", "{}").await.ran() == Ran::No).await;
        assert_eq!((offered(&session), session.call("m__fresh", "{}").await.ran()), (before, Ran::No));

        assert!(session.refresh().await.unwrap());
        assert_eq!(session.call("m__fresh", "{}").await.content(), "fresh");
    }
}

#[tokio::test]
async fn a_servers_question_reaches_the_user_or_is_declined() {
    for sandbox in in_each_era() {
        assert_has(session_in(&sandbox).await.call("m__ask", "{}").await.content(), "decline");
        let session = rack_of(&sandbox).await.session().root(sandbox.dir()).on_question(async |question| {
            assert!(question.text().contains("Who?") && question.form().is_some());
            Ok(r#"{"name":"Ada"}"#.to_owned())
        });
        assert_has(session.open().await.unwrap().call("m__ask", "{}").await.content(), "Ada");
    }
}

#[test]
fn a_server_gets_only_the_credentials_that_its_entry_names_and_they_are_masked() {
    let sandbox =
        mounted("", "").with_var("OWN_TOKEN", "own-7Kq2mXw9Lp").with_var("OTHER_TOKEN", "other-value");
    sandbox.write(
        "conf/tools.yaml",
        sandbox.read("conf/tools.yaml").replace("MOCK:", "KEY: '${OWN_TOKEN}', MOCK:"),
    );
    let variable = |name: &str| sandbox.run(&["call", "m__env", &json!({ "name": name }).to_string()]).stdout;
    assert_eq!([variable("KEY").trim(), variable("OTHER_TOKEN").trim()], ["[secret:OWN_TOKEN]", "unset"]);

    let result = json!({ "content": [{ "type": "text", "text": "Done." }], "structuredContent": { "a": "own-7Kq2mXw9Lp" } });
    assert!(
        !sandbox
            .run(&["call", "m__reply", &result.to_string(), "--json"])
            .exits(0)
            .stdout
            .contains("own-7Kq2mXw9Lp")
    );
}

#[test]
fn a_message_past_the_limit_ends_the_connection_with_that_reason() {
    let outcome = mounted("", "").run(&["call", "m__flood", "--json"]).exits(1).json();
    assert_eq!(outcome["ran"], "unknown");
    assert_has(&outcome["content"], "more than 32 MiB");
}

#[test]
fn a_servers_photo_loses_its_metadata() {
    use base64::prelude::{BASE64_STANDARD, Engine as _};

    let photo = BASE64_STANDARD.encode(b"\xFF\xD8\xFF\xFE\0\x0952N 13E\xFF\xD9");
    let result = json!({ "content": [{ "type": "image", "mimeType": "image/jpeg", "data": photo }] });
    let run = mounted("", "").run(&["call", "m__reply", &result.to_string(), "--json"]).exits(0);
    assert_eq!(run.json()["media"][0]["data"], BASE64_STANDARD.encode(b"\xFF\xD8\xFF\xD9"));
}
