//! Declared tools, from their declaration to a call's outcome.

mod command;
mod flaws;
#[cfg(feature = "http")]
mod http;
pub(crate) mod kind;
#[cfg(feature = "http")]
#[path = "../../../tests/it/loopback.rs"]
mod loopback;

use serde_json::Value;

use crate::engine::ext::source::{Flaw, declare_alone};
use crate::{ErrorKind, Outcome, Rack, Ran, Session, Status, Tool};

fn declared(entry: &Value) -> (Option<Tool>, Vec<Flaw>) {
    let (tool, flaws, _) = declare_alone(entry);
    (tool, flaws)
}

/// A session whose one tool, `it`, is `entry`.
async fn session(entry: Value, vars: &[(&str, &str)]) -> Session {
    let (tool, flaws) = declared(&entry);
    assert_eq!(flaws, []);
    let rack = Rack::builder().tool(tool.unwrap()).build().await.unwrap();
    let builder = vars.iter().fold(rack.session(), |session, (name, value)| session.var(*name, *value));
    builder.open().await.unwrap()
}

async fn call(session: &Session, arguments: Value) -> Outcome {
    session.call("it", &arguments.to_string()).await
}

/// The content of a call that succeeds.
async fn content(session: &Session, arguments: Value) -> String {
    let outcome = call(session, arguments).await;
    assert_eq!(outcome.status(), Status::Ok, "{}", outcome.content());
    outcome.content().into()
}

#[track_caller]
fn assert_fails(outcome: &Outcome, ran: Ran, words: &str) {
    assert_eq!((outcome.status(), outcome.ran()), (Status::Error, ran), "{}", outcome.content());
    assert!(outcome.content().contains(words), "no {words:?} in: {}", outcome.content());
}

#[track_caller]
fn assert_refused(outcome: &Outcome, words: &str) {
    assert_fails(outcome, Ran::No, words);
    assert_eq!(outcome.error().unwrap().kind(), ErrorKind::InvalidArguments);
}

#[cfg(not(feature = "http"))]
#[tokio::test]
async fn a_request_is_withheld_from_a_build_that_cannot_send_it() {
    let session = session(serde_json::json!({ "http": { "url": "https://a.example/" } }), &[]).await;
    assert!(call(&session, Value::Null).await.content().contains("lacks the cargo feature `http`"));
}
