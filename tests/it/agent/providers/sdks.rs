//! The mock's replies and our requests, against the types of the providers' own Python SDKs.

use serde_json::{Value, json};
use toolrack::Format;

use super::{ask_with, note, notebook};
use crate::agent::mock::{Mock, PROVIDERS, Scripted};
use crate::support::Sandbox;

/// Each sample's complaint, or null if the SDK takes it.
fn complaints(samples: &[Value]) -> Vec<Value> {
    let python = std::env::var("TOOLRACK_TEST_PYTHON")
        .expect("set TOOLRACK_TEST_PYTHON to a Python that has tests/sdk/requirements.txt installed");
    let sandbox = Sandbox::new();
    sandbox.write("samples", json!(samples).to_string());
    let mut check = sandbox.program(&python, &[concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/check.py")]);
    let output = check.stdin(std::fs::File::open(sandbox.dir().join("samples")).unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn samples(format: Format) -> Vec<Value> {
    let calls = note("a", "x").with_call("a", "note", "{}").with_text("On it.");
    // In Chat Completions, reasoning is other servers' addition.
    let calls = if format == Format::OpenAi { calls } else { calls.with_reasoning("Hm.", "c2ln") };
    let replies = vec![calls, note("b", "y").cut_off(), Scripted::text("Done.")];
    let mock = Mock::script(format, replies.clone());
    let sandbox =
        notebook(&format!("provider: {format}, name: m, base_url: '{}', max_output_tokens: 99", mock.url()));
    ask_with(&sandbox, &[]).exits(0);

    let sample = |kind, value: Value| json!({ "format": format.to_string(), "kind": kind, "value": value });
    let parsed = |kind, reply: &Scripted| -> Vec<_> {
        let values = reply.events(format).into_iter().map(|text| text.parse::<Value>().unwrap());
        // Anthropic's SDK skips a ping, and has no type for it.
        values.filter(|value| value["type"] != "ping").map(|value| sample(kind, value)).collect()
    };
    let of_replies = replies
        .iter()
        .flat_map(|reply| [parsed("event", reply), parsed("reply", &reply.clone().plain())].concat());
    mock.requests().into_iter().map(|body| sample("request", body)).chain(of_replies).collect()
}

#[test]
#[ignore = "needs the providers' Python SDKs, in the interpreter that TOOLRACK_TEST_PYTHON names"]
fn the_official_sdks_take_our_requests_and_the_mocks_replies_and_refuse_them_once_spoiled() {
    let good: Vec<_> = PROVIDERS.into_iter().flat_map(samples).collect();
    // The call's name lies deepest in every kind of sample.
    let named = good.iter().map(Value::to_string).filter(|sample| sample.contains(r#""name":"note""#));
    let spoiled = named.map(|sample| sample.replace(r#""name":"note""#, r#""typo":"note""#).parse().unwrap());
    let all: Vec<Value> = good.iter().cloned().chain(spoiled).collect();
    let complaints = complaints(&all);
    assert!(complaints.len() == all.len() && all.len() > good.len());
    for (at, (sample, complaint)) in all.iter().zip(complaints).enumerate() {
        assert_eq!(
            complaint.is_null(),
            at < good.len(),
            "{sample}\n{}",
            complaint.as_str().unwrap_or_default()
        );
    }
}
