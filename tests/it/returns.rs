//! Compiled tools whose failures or mistakes could pass unremarked.

use std::path::PathBuf;

use serde_json::json;
use toolrack::{Code, Context, Rack, tool};

use crate::support::session_of;

#[toolrack::data]
struct Ratio {
    note: Option<String>,
    values: Vec<f32>,
}

/// Divides.
#[tool]
async fn divide(a: f64, b: f64) -> f64 {
    a / b
}

/// Inverts.
#[tool]
async fn invert(n: f32) -> Ratio {
    Ratio { note: None, values: vec![1.0 / n] }
}

/// Fails deep inside.
#[tool]
async fn wrapped() -> Option<Result<Result<u8, String>, String>> {
    Some(Ok(Err("inner".into())))
}

/// Fails in part.
#[tool]
async fn each() -> Vec<Result<u8, String>> {
    vec![Ok(1), Err("second".into())]
}

/// Echoes.
#[tool]
async fn echo(text: Option<String>) -> Option<String> {
    text
}

/**
 * Gives a
 * path.
 *
 * * As text.
 */
#[tool]
async fn place() -> toolrack::Result<PathBuf> {
    Ok("/a b".into())
}

type Byte = u8;

/// Has limits that its tokens do not give away.
#[tool]
async fn limited(#[arg(min = 300)] n: Byte, #[arg(pattern = "[z-a]")] text: String) -> String {
    format!("{n} {text}")
}

/// Has `values` twice.
#[tool]
async fn collides(#[arg(flatten)] ratio: Ratio, values: Vec<f32>) -> usize {
    ratio.values.len() + values.len()
}

toolrack::registry!(Tools);

#[tokio::test]
async fn a_float_that_is_not_finite_is_an_error_at_any_depth() {
    let session = session_of(Tools).await;
    for (tool, arguments, words) in [("divide", r#"{"a":0,"b":0}"#, "NaN"), ("invert", r#"{"n":0}"#, "inf")] {
        let outcome = session.call(tool, arguments).await;
        assert!(!outcome.is_ok() && outcome.content().contains(words), "{outcome:?}");
    }
    assert_eq!(session.call("invert", r#"{"n":2}"#).await.content(), r#"{"note":null,"values":[0.5]}"#);
}

#[tokio::test]
async fn an_err_fails_the_call_through_any_wrapper_and_is_data_in_a_collection() {
    let session = session_of(Tools).await;
    assert_eq!(session.call("wrapped", "").await.content(), "Error: inner");
    assert_eq!(session.call("each", "").await.structured(), Some(json!([{ "Ok": 1 }, { "Err": "second" }])));
}

#[tokio::test]
async fn optional_text_and_paths_are_text() {
    let session = session_of(Tools).await;
    assert_eq!(session.call("echo", r#"{"text":"a\nb"}"#).await.content(), "a\nb");
    assert_eq!(session.call("echo", "").await.content(), "null");
    assert_eq!(session.call("place", "").await.content(), "/a b");
}

#[tokio::test]
async fn a_block_comment_loses_its_stars() {
    let tools = session_of(Tools).await.definitions(toolrack::Format::Anthropic);
    let place = tools.into_iter().find(|tool| tool["name"] == "place").unwrap();
    assert_eq!(place["description"], "Gives a path.\n\n* As text.");
}

#[tokio::test]
async fn check_finds_a_compiled_tools_impossible_range_and_invalid_pattern() {
    let report = Rack::builder().tools(Tools).check().run().await.unwrap();
    for words in ["no value fits both `minimum: 300`", "the schema of `limited` is invalid"] {
        let mut errors = report.diagnostics().iter().filter(|found| found.code() == Code::InvalidSchema);
        assert!(errors.any(|found| found.message().contains(words)), "{report}");
    }
}

#[tokio::test]
async fn a_flattened_field_that_collides_is_named_by_check_and_by_a_call() {
    let arguments = r#"{"values":[1]}"#;
    for said in [
        Rack::builder().tools(Tools).check().run().await.unwrap().to_string(),
        session_of(Tools).await.call("collides", arguments).await.content().to_owned(),
        Tools.call("collides", arguments, &Context::test()).await.unwrap_err().to_string(),
    ] {
        assert!(said.contains("`values` is both a parameter and a field"), "{said}");
    }
}
