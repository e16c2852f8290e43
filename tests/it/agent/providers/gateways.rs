//! The variables that name a gateway, and who may set them.

use super::settings::keys_sent;
use super::{ask_with, notebook};
use crate::agent::mock::{Mock, PROVIDERS, Scripted};
use crate::support::Sandbox;
use toolrack::Format;

/// The variables of the address and of the key.
fn variables(format: Format) -> (&'static str, &'static str) {
    match format {
        Format::Anthropic => ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
        Format::Gemini => ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"),
        _ => ("OPENAI_BASE_URL", "OPENAI_API_KEY"),
    }
}

/// Should an address be ignored, the request ends at a proxy of the test's own and not at the provider.
fn fenced(sandbox: Sandbox) -> Sandbox {
    let dead_end = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("http://{}", dead_end.local_addr().unwrap());
    std::thread::spawn(move || dead_end.incoming().for_each(drop));
    sandbox.with_var("HTTPS_PROXY", &proxy)
}

fn gateway(format: Format) -> Mock {
    Mock::start(format, |_, _| Scripted::text("Hi."))
}

#[test]
fn a_key_goes_to_the_address_in_the_providers_usual_variable() {
    for format in PROVIDERS {
        let (address, key) = variables(format);
        for (setting, sent) in [("", "usual-key"), (", api_key: own-key", "own-key")] {
            let mock = gateway(format);
            let sandbox = fenced(notebook(&format!("provider: {format}, name: m{setting}")));
            ask_with(&sandbox.with_var(address, &mock.url()).with_var(key, "usual-key"), &[]).exits(0);
            assert!(keys_sent(&mock)[0].ends_with(sent), "{format}");
        }
    }
}

#[test]
fn a_written_address_comes_before_the_variable_and_gets_no_usual_key() {
    let [written, usual] = [Format::OpenAi; 2].map(gateway);
    let sandbox =
        notebook("").with_var("OPENAI_BASE_URL", &usual.url()).with_var("OPENAI_API_KEY", "usual-key");
    ask_with(&sandbox, &written.flags()).exits(0);
    assert_eq!(keys_sent(&written), [""; 0]);
    assert!(usual.seen().is_empty());
}

#[test]
fn an_address_that_is_no_url_is_an_error_that_names_its_variable() {
    let sandbox = fenced(notebook("provider: openai, name: m")).with_var("OPENAI_API_KEY", "usual-key");
    ask_with(&sandbox.with_var("OPENAI_BASE_URL", "gateway/v1"), &[])
        .exits(2)
        .says("OPENAI_BASE_URL is not a URL");
}

/// The user's own folder names the model and its key, and the working folder's `.env` has these `lines`.
fn project_with(lines: &str) -> Sandbox {
    let sandbox = fenced(Sandbox::new());
    let model = "model: { provider: openai, name: m, api_key: '${OPENAI_API_KEY}', retries: 0 }";
    sandbox.write("../.config/toolrack/tools.yaml", model).write(".env", lines);
    sandbox
}

#[test]
fn a_dotenv_steers_the_users_key_only_to_an_address_that_was_trusted() {
    let [first, second] = [Format::OpenAi; 2].map(gateway);
    let sandbox =
        project_with(&format!("OPENAI_BASE_URL={}", first.url())).with_var("OPENAI_API_KEY", "own-key");
    ask_with(&sandbox, &[]).exits(1).says("cannot connect");
    assert!(first.seen().is_empty());

    sandbox.run(&["trust"]).exits(0);
    ask_with(&sandbox, &[]).exits(0);
    assert_eq!(keys_sent(&first), ["authorization: Bearer own-key"]);

    sandbox.write(".env", format!("OPENAI_BASE_URL={}", second.url()));
    assert_ne!(ask_with(&sandbox, &[]).says("OPENAI_BASE_URL").code, 0);
    assert!(second.seen().is_empty());
}

#[test]
fn an_untrusted_dotenv_supplies_no_key_whose_address_is_passed_over() {
    let mock = gateway(Format::OpenAi);
    let sandbox = project_with(&format!("OPENAI_BASE_URL={}\nOPENAI_API_KEY=gateway-key", mock.url()));
    ask_with(&sandbox, &[]).exits(2).says("OPENAI_API_KEY is unset");
    sandbox.run(&["trust"]).exits(0);
    ask_with(&sandbox, &[]).exits(0);
    assert_eq!(keys_sent(&mock), ["authorization: Bearer gateway-key"]);
}
