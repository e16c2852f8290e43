//! What cannot pass between a server and us as it is.

use serde_json::{Value, json};
use toolrack::{Outcome, Ran, Session, Status};

use super::{mounted, received, session_in, tool};
use crate::support::{assert_has, offered};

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
async fn a_number_reaches_a_server_with_all_its_digits() {
    let sandbox = mounted("", "");
    let session = session_in(&sandbox).await;
    let exact = r#"{"content":[],"n":[18446744073709551617,-9223372036854775809,3.141592653589793238,0.1]}"#;
    assert!(session.call("m__reply", exact).await.is_ok());
    assert_has(sandbox.read("m/lines"), exact);
    assert_eq!(
        session.call("m__echo", r#"{"n":9007199254740993.0}"#).await.content(),
        r#"{"n":9007199254740993}"#
    );
    assert_eq!(session.call("m__echo", r#"{"n":1.2345678901234568e+18}"#).await.ran(), Ran::No);
    assert_eq!(received(&sandbox, "tools/call"), 2);
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

async fn given(session: &Session, content: Value, value: &Value) -> Outcome {
    session.call("m__reply", &json!({ "content": content, "structuredContent": value }).to_string()).await
}

#[tokio::test]
async fn a_structured_value_reaches_the_model_unless_the_text_holds_it() {
    let sandbox = mounted("", "");
    let session = session_in(&sandbox).await;
    for (words, value) in [
        ("2 rows found.", json!({ "rows": [{ "id": 1 }, { "id": 2 }] })),
        ("Found 12.", json!({ "count": 1 })),
        ("Detected.", json!({ "kind": "text" })),
    ] {
        let outcome = given(&session, json!([text(words)]), &value).await;
        assert_eq!(outcome.content(), format!("{words}\n{value}"));
        assert_eq!(outcome.structured(), Some(value));
    }
    for (texts, value) in [
        (&["{\n  \"b\": 2, \"a\": 1\n}"][..], json!({ "a": 1, "b": 2 })),
        (&[r#"Here: {"a":1}"#], json!({ "a": 1 })),
        (&["One\nline."], json!({ "result": "One\nline." })),
    ] {
        let outcome = given(&session, texts.iter().copied().map(text).collect(), &value).await;
        assert_eq!(outcome.content(), texts.join("\n"));
    }
}

#[tokio::test]
async fn several_text_blocks_do_not_stand_for_the_value() {
    let sandbox = mounted("", "");
    let session = session_in(&sandbox).await;
    for (texts, value, before) in [
        (&["a\nb", "c", ""][..], json!({ "result": ["a\nb", "c", ""] }), ""),
        (&["a\nb"], json!({ "result": ["a\nb"] }), ""),
        (&["1", "2"], json!({ "result": [1, 2] }), ""),
        (&["Ann", "Bo"], json!({ "to": "Bo", "from": "Ann" }), "Ann\nBo\n"),
    ] {
        let outcome = given(&session, texts.iter().copied().map(text).collect(), &value).await;
        assert_eq!(outcome.content(), format!("{before}{value}"));
    }
}

#[tokio::test]
async fn images_keep_their_places_in_the_text_and_a_blob_of_text_is_text() {
    let sandbox = mounted("", "");
    let session = session_in(&sandbox).await;
    let image = json!({ "type": "image", "mimeType": "image/png", "data": "AQID" });
    let blob = |kind, blob| json!([{ "type": "resource", "resource": { "uri": "a:b", "mimeType": kind, "blob": blob } }]);
    for (content, expected, media) in [
        (json!([text("before:"), image, text("after:"), image]), "before:\n[image 1]\nafter:\n[image 2]", 2),
        (json!([text("Look:"), image]), "Look:", 1),
        (blob("text/plain", "aGk="), "[a:b (text/plain)]\nhi", 0),
        (blob("application/ld+json", "e30="), "[a:b (application/ld+json)]\n{}", 0),
        (blob("text/csv; charset=latin1", "6Q=="), "[a:b (text/csv; charset=latin1)]\né", 0),
        (blob("text/plain", "AAE="), "[a:b (text/plain)]", 1),
    ] {
        let outcome = given(&session, content, &Value::Null).await;
        assert_eq!((outcome.content(), outcome.media().len()), (expected, media));
    }
}

#[tokio::test]
async fn a_long_decimal_in_a_result_keeps_its_digits() {
    let sandbox = mounted("", "");
    let result = r#""result":{"content":[],"structuredContent":{"n":99999999999999.99}}"#;
    assert_eq!(replied(&session_in(&sandbox).await, result).await.content(), r#"{"n":99999999999999.99}"#);
}

#[tokio::test]
async fn an_image_that_the_value_repeats_comes_only_as_an_image() {
    let sandbox = mounted("", "");
    let session = session_in(&sandbox).await;
    let data = "AQID".repeat(100);
    let image = json!({ "type": "image", "mimeType": "image/png", "data": data });
    for (value, expected) in [
        (json!({ "content": [image] }), ""),
        (
            json!({ "page": 2, "url": format!("data:image/png;base64,{data}") }),
            r#"{"page":2,"url":"[attached]"}"#,
        ),
    ] {
        let outcome = given(&session, json!([image]), &value).await;
        assert_eq!(outcome.content(), expected);
        assert_eq!(outcome.media().len(), 1);
        assert_eq!(outcome.structured(), Some(value));
    }
}

#[tokio::test]
async fn a_long_integer_in_a_result_keeps_its_digits() {
    let sandbox = mounted("", "");
    let result = r#""result":{"content":[],"structuredContent":{"n": 123456789012345678901234567}}"#;
    let outcome = replied(&session_in(&sandbox).await, result).await;
    assert_eq!(outcome.content(), r#"{"n":123456789012345678901234567}"#);
}

#[tokio::test]
async fn an_errors_data_and_a_links_description_are_passed_on() {
    let sandbox = mounted("", "");
    let session = session_in(&sandbox).await;
    let error = r#""error":{"code":-32602,"message":"Bad","data":{"field":"city"}}"#;
    assert_has(replied(&session, error).await.content(), r#"Bad: {"field":"city"}"#);
    let link = json!({ "type": "resource_link", "uri": "a:b", "name": "More", "description": "The rest." });
    assert_eq!(given(&session, json!([link]), &Value::Null).await.content(), "More: The rest.\n[More](a:b)");
}

#[tokio::test]
async fn the_result_of_a_tool_that_reaches_an_open_world_is_marked_as_untrusted() {
    let sandbox = mounted("", "");
    let mut browse = tool("browse");
    browse["annotations"] = json!({ "openWorldHint": true });
    sandbox.write("m/tools.json", json!([browse, tool("add")]).to_string());
    let session = session_in(&sandbox).await;
    assert!(session.call("m__browse", "{}").await.content().starts_with("<untrusted"));
    assert_eq!(session.call("m__add", "{}").await.content(), "add");
}

#[tokio::test]
async fn a_server_that_gives_the_same_cursor_with_every_page_has_its_tools_offered() {
    let sandbox = mounted("", "");
    sandbox.write("m/tools.json", json!([tool("add")]).to_string()).write("m/cursor", "0");
    assert!(offered(&session_in(&sandbox).await).contains(&"m__add".to_owned()));
}

#[tokio::test]
async fn a_result_that_breaks_its_output_schema_is_an_error_that_says_the_call_ran() {
    let sandbox = mounted("", "");
    let mut reply = tool("reply");
    reply["outputSchema"] = json!({ "type": "object", "properties": { "n": { "type": "integer" } } });
    sandbox.write("m/tools.json", json!([reply]).to_string());
    let session = session_in(&sandbox).await;
    assert!(given(&session, json!([]), &json!({ "n": 1, "more": 2 })).await.is_ok());
    let outcome = given(&session, json!([]), &json!({ "n": "one" })).await;
    assert_eq!(outcome.status(), Status::Error);
    assert_eq!(outcome.ran(), Ran::Yes);
    assert_eq!(outcome.structured(), None);
    assert_has(outcome.content(), "breaks the tool's output schema (at `/n`");
    assert_has(outcome.content(), r#"{"n":"one"}"#);

    let outcome = given(&session, json!([text("Saved.")]), &Value::Null).await;
    assert_eq!((outcome.status(), outcome.ran()), (Status::Error, Ran::Yes));
    assert_has(outcome.content(), "(it has no `structuredContent`). The result:\nSaved.");
}

#[tokio::test]
async fn an_output_schema_with_an_unreadable_keyword_still_holds_as_it_is_listed() {
    let sandbox = mounted("", "");
    let mut reply = tool("reply");
    let properties = json!({ "n": { "type": "integer" }, "word": { "type": "string", "pattern": "(" } });
    reply["outputSchema"] = json!({ "type": "object", "properties": properties });
    sandbox.write("m/tools.json", json!([reply]).to_string());
    let session = session_in(&sandbox).await;
    assert!(given(&session, json!([]), &json!({ "n": 1, "word": "a" })).await.is_ok());
    let outcome = given(&session, json!([]), &json!({ "n": "one" })).await;
    assert_has(outcome.content(), "breaks the tool's output schema (at `/n`");
}
