//! A result on its way to a model: its digits, its images, and the form that its call asks for.

use serde_json::{Value, json};
use toolrack::{Call, Format, Output, Session, Tool};

use super::{mounted, tool};
use crate::loopback::{Mock, response};
use crate::serve::client::{Client, MODERN};
use crate::support::{Sandbox, assert_has, opened};

pub(crate) const WIDE: &str = r#"{"n":123456789012345678901234567}"#;

/// The arguments for which `m__reply` gives [`WIDE`] as its value alone.
pub(crate) fn asking_for_wide() -> Value {
    json!({ "line": format!(r#"{{"jsonrpc":"2.0","id":ID,"result":{{"content":[],"structuredContent": {WIDE}}}}}"#) })
}

#[test]
fn a_long_integer_is_exact_for_call_exec_serve_and_a_hook() {
    let sandbox = mounted("", "hooks: { keep: { after: [sh, -c, 'cat > seen'] } }");
    let called = sandbox.run(&["call", "m__reply", &asking_for_wide().to_string(), "--json"]).exits(0);
    assert_has(called.stdout, &format!(r#""structured":{WIDE}"#));
    assert_has(sandbox.read("seen"), &format!(r#""structured":{WIDE}"#));

    let exact = format!(r#""structuredContent":{WIDE}"#);
    let mut params = json!({ "name": "m__reply", "arguments": asking_for_wide() });
    assert_has(sandbox.pipe(&["exec", "--format", "mcp"], params.to_string()).exits(0).stdout, &exact);
    let key = |name| format!("io.modelcontextprotocol/{name}");
    params["_meta"] = json!({ key("protocolVersion"): "2026-07-28", key("clientCapabilities"): {} });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    assert_has(sandbox.pipe(&["exec", "--format", "mcp"], request.to_string()).exits(0).stdout, &exact);

    assert_has(served(&sandbox).call_as_written("m__reply", asking_for_wide()), &exact);
}

fn served(sandbox: &Sandbox) -> Client {
    Client::start(sandbox.command(&["serve"]), 0).speaking(MODERN, false)
}

#[test]
fn a_declared_requests_long_integer_is_exact_whole_or_picked() {
    let body = format!("{{\n  \"data\": {WIDE}\n}}");
    let service = Mock::new(move |_, _| response("200 OK\ncontent-type: application/json", &body));
    let url = service.url("/");
    for (pick, value) in [("", format!(r#"{{"data":{WIDE}}}"#)), (", pick: /data", WIDE.to_owned())] {
        let tools = format!("tools: {{ t: {{ description: Counts., http: {{ url: '{url}'{pick} }} }} }}");
        let sandbox = Sandbox::configured(&tools, "");
        let called = sandbox.run(&["call", "t", "{}", "--json"]).exits(0);
        assert_has(called.stdout, &format!(r#""structured":{value}"#));
        assert_has(
            served(&sandbox).call_as_written("t", json!({})),
            &format!(r#""structuredContent":{value}"#),
        );
    }
}

/// Both clients raise an error for a success that has no value, or a wrong one, under a listed output schema.
#[test]
#[ignore = "needs the MCP SDKs that TOOLRACK_TEST_PYTHON and TOOLRACK_TEST_NPM name, and Node 22"]
fn the_official_clients_take_every_result_of_a_tool_with_an_output_schema() {
    let needed = |name| std::env::var(name).unwrap_or_else(|_| panic!("set {name}, as .ci/run does"));
    let mut reply = tool("reply");
    let properties = json!({ "n": { "type": "integer" }, "word": { "type": "string", "pattern": "(" } });
    reply["outputSchema"] = json!({ "type": "object", "properties": properties });
    let calls = json!([
        ["m__reply", asking_for_wide()],
        ["m__reply", { "content": [{ "type": "text", "text": "Saved." }] }],
        ["m__reply", { "content": [], "structuredContent": { "n": "one" } }],
    ]);
    let rewriting = r#"hooks: { hide: { after: [echo, '{"content": "Hidden."}'] } }"#;
    for (hooks, first) in [("", "123456789012345678901234567"), (rewriting, "Hidden.")] {
        let sandbox = mounted("", hooks);
        sandbox.write("m/tools.json", json!([reply]).to_string());
        for (interpreter, script) in [(&*needed("TOOLRACK_TEST_PYTHON"), "client.py"), ("node", "client.cjs")]
        {
            let script = format!("{}/tests/sdk/{script}", env!("CARGO_MANIFEST_DIR"));
            let mut client =
                sandbox.program(interpreter, &[&script, "auto", env!("CARGO_BIN_EXE_toolrack"), "serve"]);
            client.env("NODE_PATH", format!("{}/node_modules", needed("TOOLRACK_TEST_NPM")));
            let run = client.env("CALLS", calls.to_string()).output().unwrap();
            let seen: Value = serde_json::from_slice(&run.stdout)
                .unwrap_or_else(|_| panic!("{script}: {}", String::from_utf8_lossy(&run.stderr)));
            assert_eq!([0, 1, 2].map(|call| seen["results"][call]["isError"] == true), [false, true, true]);
            assert_has(&seen["results"][0]["content"][0]["text"], first);
        }
    }
}

const PHOTO: &[u8] = b"\xFF\xD8\xFF\xFE\0\x0952N 13E\xFF\xD9";

/// With a tool `look`, which gives a JPEG with a comment and calls it a PNG.
async fn looking(sandbox: &Sandbox) -> Session {
    let schema = json!({ "type": "object" });
    let look = Tool::new("look", "Looks.", schema, async |_, _| Ok(Output::image("image/png", PHOTO)));
    opened(sandbox.rack().tool(look)).await
}

#[tokio::test]
async fn an_image_of_a_tool_in_code_is_labelled_by_its_bytes_and_loses_its_metadata() {
    let outcome = looking(&Sandbox::configured("", "")).await.call("look", "{}").await;
    assert_eq!(outcome.media()[0].mime_type(), "image/jpeg");
    assert_eq!(outcome.media()[0].data(), b"\xFF\xD8\xFF\xD9");
}

#[tokio::test]
async fn only_ollamas_native_chat_gets_images_in_its_form_with_or_without_ids() {
    let sandbox = Sandbox::configured("", "");
    let session = looking(&sandbox).await;
    let message = |call: Value| json!({ "role": "assistant", "tool_calls": [call] });
    let native = json!({ "function": { "name": "look", "arguments": {} } });
    let numbered = json!({ "id": "c1", "function": { "index": 0, "name": "look", "arguments": {} } });
    let usual = json!({ "type": "function", "function": { "name": "look", "arguments": "{}" } });
    for (reply, is_native) in [
        (json!({ "message": message(numbered.clone()), "done": true }), true),
        (message(numbered), true),
        (message(native.clone()), true),
        (json!({ "choices": [{ "message": message(native) }] }), false),
        (json!({ "message": message(usual.clone()), "finish_reason": "tool_calls" }), false),
        (message(usual), false),
    ] {
        let stored = serde_json::to_string(&Format::OpenAi.calls(&reply).unwrap()).unwrap();
        let calls: Vec<Call> = serde_json::from_str(&stored).unwrap();
        let images = session.run(calls).await.messages(Format::OpenAi).remove(1);
        assert_eq!(images["images"][0].is_string(), is_native, "{reply}");
        assert_eq!(images["content"][1]["type"] == "image_url", !is_native, "{reply}");
    }
}

#[tokio::test]
async fn a_name_that_only_reads_like_a_toolsets_member_is_answered_with_no_toolset() {
    let sandbox = Sandbox::configured("", "");
    let batch = looking(&sandbox).await.run([Call::new("1", "look in the toolset web", "{}")]).await;
    assert_eq!(batch.messages(Format::Anthropic)[0]["content"][0].get("toolset_name"), None);
}
