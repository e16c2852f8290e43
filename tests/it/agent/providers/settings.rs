//! The `model:` key, the flags over it, and the key's secrecy.

use serde_json::json;
use toolrack::agent::Model;
use toolrack::{Context, Format, Rack, tool};

use super::{Talk, ask_with, notebook};
use crate::agent::mock::{Mock, PROVIDERS, Scripted};
use crate::support::Sandbox;

const KEY_HEADERS: [&str; 3] = ["authorization", "x-api-key", "x-goog-api-key"];

pub(super) fn keys_sent(mock: &Mock) -> Vec<String> {
    let seen = mock.seen().pop().unwrap();
    KEY_HEADERS.iter().filter_map(|name| Some(format!("{name}: {}", seen.header(name)?))).collect()
}

#[test]
fn with_no_model_or_no_key_the_error_says_what_to_add() {
    let run = Sandbox::new().run(&["agent", "Hello."]).exits(2);
    run.says("model:\n  provider:").says("--provider").says("--model").says("--base-url");

    // Should a refusal fail, the request ends here and not at the provider.
    let dead_end = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("http://{}", dead_end.local_addr().unwrap());
    std::thread::spawn(move || dead_end.incoming().for_each(drop));
    for (model, said) in [
        ("provider: anthropic, name: m", "set ANTHROPIC_API_KEY"),
        ("provider: gemini, name: '${MODEL}'", "MODEL is unset"),
    ] {
        ask_with(&notebook(model).with_var("HTTPS_PROXY", &proxy), &[]).exits(2).says(said);
    }
}

#[test]
fn the_configured_key_headers_and_options_are_sent() {
    for (format, key, limit) in [
        (Format::OpenAi, "authorization: Bearer my-key", "/max_tokens"),
        (Format::OpenAiResponses, "authorization: Bearer my-key", "/max_output_tokens"),
        (Format::Anthropic, "x-api-key: my-key", "/max_tokens"),
        (Format::Gemini, "x-goog-api-key: my-key", "/generationConfig/maxOutputTokens"),
    ] {
        let mock = Mock::script(format, vec![Scripted::text("Hi.")]);
        let sandbox = notebook(&format!(
            "provider: {format}, name: m, base_url: '${{URL}}/', api_key: '${{KEY}}', max_output_tokens: 99, headers: {{ x-team: red }}, \
             options: {{ generationConfig: {{ seed: 7 }}, store: omit, cache_control: omit, stream_options: omit }}"
        ));
        ask_with(&sandbox.with_var("URL", &mock.url()).with_var("KEY", "my-key\n"), &[]).exits(0);
        assert_eq!(keys_sent(&mock), [key]);
        let (seen, body) = (mock.seen().remove(0), mock.requests().remove(0));
        assert_eq!(seen.header("x-team"), Some("red"));
        assert_eq!(
            [limit, "/generationConfig/seed"].map(|place| body.pointer(place).cloned()),
            [99, 7].map(|n| Some(json!(n)))
        );
        assert!(
            !["store", "cache_control", "stream_options"].iter().any(|field| seen.body.contains(field)),
            "{body}"
        );
    }
}

#[test]
fn another_address_gets_no_key_header_or_option_that_was_meant_for_the_provider() {
    for format in PROVIDERS {
        let mock = Mock::script(format, vec![Scripted::text("Hi.")]);
        let configured = format!(
            "provider: {format}, api_key: '${{UNSET}}', headers: {{ x-team: red }}, options: {{ seed: 7 }}"
        );
        let usual = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"];
        let sandbox =
            usual.iter().fold(notebook(&configured), |sandbox, name| sandbox.with_var(name, "usual-key"));
        ask_with(&sandbox, &mock.flags()).exits(0);
        assert_eq!(keys_sent(&mock), [""; 0], "{format}");
        assert_eq!(
            (mock.seen()[0].header("x-team"), mock.requests()[0].get("seed")),
            (None, None),
            "{format}"
        );
    }
}

#[test]
fn check_finds_mistakes_in_the_section_and_needs_no_secret() {
    notebook("provider: anthropic, name: '${MODEL}', api_key: '${KEY}', timeout: '${WAIT}'")
        .run(&["check", "--deny-warnings"])
        .exits(0);
    for (model, words) in [
        ("provider: antropic", "did you mean `anthropic`"),
        ("base_url: 'localhost:8080'", "not a URL"),
        ("timeout: 30", "not a time"),
        ("headers: { 'a b': c }", "name of a header"),
        ("options: { max_tokens: 9 }", "write `max_output_tokens`"),
    ] {
        let found = notebook(model).run(&["check"]).exits(1).stdout;
        assert!(found.contains(words), "{found}");
    }
    let twice = "max_output_tokens: 9, options: { generationConfig: { maxOutputTokens: 8 } }";
    let mock = Mock::script(Format::Gemini, vec![]);
    ask_with(&notebook(&format!("{twice}, provider: gemini, name: m, base_url: '{}'", mock.url())), &[])
        .exits(2)
        .says("`maxOutputTokens` is not an option");
    Talk::with("retries: 0", Format::OpenAi, vec![Scripted::status(404, "")]).run.exits(1).says("lacks /v1");
}

/// Gives away the keys.
#[tool]
fn blurt(ctx: &Context) -> String {
    format!("given-key {}", ctx.var("ANTHROPIC_API_KEY").unwrap_or_default())
}

toolrack::registry!(Blurting = [blurt]);

#[tokio::test]
async fn a_key_is_masked_in_results_and_hidden_from_debug() {
    let model = Model::new().api_key("given-key");
    assert!(!format!("{model:?}").contains("given-key"));
    let rack =
        Rack::builder().tools(Blurting).inherit_env(false).var("ANTHROPIC_API_KEY", "usual-7Kq2mXw9Lp");
    let session = rack.build().await.unwrap().session().state(model).open().await.unwrap();
    assert_eq!(
        session.call("blurt", "{}").await.content(),
        "[secret:model.api_key] [secret:ANTHROPIC_API_KEY]"
    );
}

#[test]
fn a_command_does_not_inherit_the_key() {
    let tools =
        "tools: { variables: { description: List them., command: [env] } }\nmodel: { api_key: '${PLAIN}' }";
    let listed = Sandbox::configured(tools, "")
        .with_var("PLAIN", "my-key")
        .run(&["call", "variables", "--yes"])
        .exits(0)
        .stdout;
    assert!(listed.contains("PATH=") && !listed.contains("PLAIN"), "{listed}");
}
