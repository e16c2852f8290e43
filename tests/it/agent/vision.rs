//! The vision tools, with a second model that looks for the first.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use toolrack::Format;

use super::mock::{Mock, PROVIDERS, Scripted};
use crate::support::{Sandbox, reply};

fn png() -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(4, 4).write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

/// With `model` in the settings of `vision_analyze`, and `rest` as more of `tools.yaml`.
fn seeing(model: Value, rest: &str) -> Sandbox {
    let sandbox = Sandbox::configured(
        &format!("tools: {{ vision_analyze: {{ settings: {{ model: {model} }} }} }}\n{rest}"),
        "",
    );
    sandbox.write("a.png", png());
    sandbox
}

fn look(sandbox: &Sandbox) -> Value {
    let call = reply(&[("vision_analyze", json!({ "image_url": "a.png", "question": "Which colour?" }))]);
    sandbox.pipe(&["exec"], call.to_string()).exits(0).json()
}

#[test]
fn the_second_model_gets_the_image_and_the_first_gets_only_its_answer() {
    for format in PROVIDERS {
        let mock = Mock::script(format, vec![Scripted::text("All black.")]);
        let messages = look(&seeing(json!(mock.model()), ""));
        let [result] = &messages.as_array().unwrap()[..] else { panic!("{messages}") };
        let text = result["content"].as_str().unwrap();
        assert!(text.contains("<untrusted") && text.contains("Answer from m: All black."), "{text}");
        let body = &mock.seen()[0].body;
        assert!(body.contains(&BASE64_STANDARD.encode(png())) && body.contains("Which colour?"), "{body}");
    }
}

#[test]
fn the_main_models_key_reaches_a_second_model_only_at_the_same_address() {
    let [main, other] = [(); 2].map(|()| Mock::script(Format::OpenAi, vec![Scripted::text("Black.")]));
    let rest = format!("model: {{ name: main, base_url: '{}', api_key: '${{KEY}}' }}", main.url());
    look(&seeing(json!({ "name": "eye" }), &rest).with_var("KEY", "main-key"));
    assert_eq!(main.seen()[0].header("authorization"), Some("Bearer main-key"));
    assert_eq!(main.requests()[0]["model"], "eye");
    look(&seeing(json!({ "base_url": other.url() }), &rest).with_var("KEY", "main-key"));
    assert_eq!(other.seen()[0].header("authorization"), None);
}

#[test]
fn what_the_second_model_does_not_answer_is_reported() {
    for (scripted, words) in [
        (Scripted::status(401, "no"), "wants a valid key"),
        (Scripted::text(""), "it said nothing"),
        (Scripted::text("All").cut_off(), "The answer was cut off"),
    ] {
        let mock = Mock::script(Format::OpenAi, vec![scripted]);
        let messages = look(&seeing(json!(mock.model()), ""));
        assert!(messages[0]["content"].as_str().unwrap().contains(words), "{messages}");
    }
}

#[test]
fn a_second_model_that_cannot_be_asked_withholds_the_tool() {
    for (model, words) in [
        (json!({ "name": "eye" }), "needs a `provider`"),
        (json!({ "provider": "gemini", "name": "eye" }), "GEMINI_API_KEY"),
    ] {
        let explained = seeing(model, "").run(&["explain", "vision_analyze"]).stdout;
        assert!(explained.contains(words), "{explained}");
    }
}

#[cfg(feature = "browser")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium"]
async fn browser_vision_asks_the_model_of_vision_analyze() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let site = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(async || "Hello.")).into_future());
    let mock = Mock::script(Format::Anthropic, vec![Scripted::text("A greeting.")]);
    let calls = [
        reply(&[("browser_navigate", json!({ "url": format!("http://{site}/") }))]),
        reply(&[("browser_vision", json!({ "question": "What is there?" }))]),
    ];
    let input = calls.map(|call| call.to_string()).concat();
    let allowed = format!("network: {{ allow_hosts: ['{site}'] }}");
    let sandbox = seeing(json!(mock.model()), &allowed).with_own_tmp();
    let results = sandbox.pipe(&["exec", "--yes"], input).exits(0).json_lines();
    let [result] = &results[1].as_array().unwrap()[..] else { panic!("{results:?}") };
    assert!(result["content"].as_str().unwrap().contains("Answer from m: A greeting."), "{results:?}");
    assert_eq!(mock.requests()[0]["messages"][0]["content"][0]["source"]["media_type"], "image/png");

    let unset = seeing(json!(mock.model().api_key("${EYE_KEY}")), "");
    assert!(unset.run(&["explain", "browser_vision"]).stdout.contains("EYE_KEY is unset"));
}

#[test]
fn check_finds_a_mistake_in_the_second_model() {
    for tool in ["vision_analyze", "browser_vision"] {
        let tools = format!("tools: {{ {tool}: {{ settings: {{ model: {{ base_url: localhost }} }} }} }}");
        let report = Sandbox::configured(&tools, "").run(&["check", "--format", "json"]).exits(1).json();
        let message = report["diagnostics"][0]["message"].as_str().unwrap();
        assert!(
            message.starts_with(&format!("`{tool}`: in its `model`, `base_url` is not a URL")),
            "{message}"
        );
    }
}
