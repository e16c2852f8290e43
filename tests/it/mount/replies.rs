//! What cannot pass between a server and us as it is.

use serde_json::json;
use toolrack::{Outcome, Ran, Session, Status};

use super::{mounted, received, session_in};
use crate::support::assert_has;

/// The outcome of a call whose reply has these members before its id.
async fn replied(session: &Session, members: &str) -> Outcome {
    let line = format!(r#"{{"jsonrpc":"2.0",{members},"id":ID}}"#);
    session.call("m__reply", &json!({ "line": line }).to_string()).await
}

#[tokio::test]
async fn half_a_surrogate_pair_becomes_a_replacement_character() {
    let sandbox = mounted("", "");
    let result = r#""result":{"content":[{"type":"text","text":"\ude00 \ud83d\ude00 \\ud83d cut \ud83d"}]}"#;
    let outcome = replied(&session_in(&sandbox).await, result).await;
    assert_eq!(outcome.content(), "\u{fffd} \u{1f600} \\ud83d cut \u{fffd}");
}

#[tokio::test]
async fn a_reply_that_is_unreadable_or_no_result_fails_its_call_with_the_reason() {
    let sandbox = mounted("", "");
    let session = session_in(&sandbox).await;
    for (members, reason) in [
        (r#""result":{"structuredContent":{"id":999,"a":"\"}","x":NaN}}"#, "is not JSON"),
        (r#""error":{"message":"boom"}"#, r#"malformed error: {"message":"boom"}"#),
        (r#""other":1"#, "not a JSON-RPC 2.0 response"),
        (r#""result":null"#, "no tool's result"),
        (r#""result":{"error":"boom"}"#, "boom"),
    ] {
        let outcome = replied(&session, members).await;
        assert_eq!((outcome.status(), outcome.ran()), (Status::Error, Ran::Unknown), "{members}");
        assert_has(outcome.content(), reason);
    }
    assert!(replied(&session, r#""result":{"content":[]}"#).await.is_ok());
}

#[tokio::test]
async fn an_integer_that_would_be_rounded_is_refused_before_it_is_sent() {
    let sandbox = mounted("", "");
    let session = session_in(&sandbox).await;
    for integer in ["18446744073709551617", "-9223372036854775809"] {
        let outcome = session.call("m__echo", &format!(r#"{{"n":{integer}}}"#)).await;
        assert_eq!(outcome.ran(), Ran::No);
        assert_has(outcome.content(), "wider than 64 bits");
    }
    assert_eq!(received(&sandbox, "tools/call"), 0);
    let widest = r#"{"n":18446744073709551615}"#;
    assert_eq!(session.call("m__echo", widest).await.content(), widest);
    assert!(session.call("m__reply", r#"{"content":[],"id":"18446744073709551617","x":1e30}"#).await.is_ok());
}
