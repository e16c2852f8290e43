//! The client against a server that we did not write: llama.cpp's, with SmolLM2-135M-Instruct.

use std::fs::File;
use std::process::Child;
use std::time::Duration;

use serde_json::{Value, json};
use toolrack::agent::{Agent, AgentError, Ending, Model};
use toolrack::{Format, Rack, tool};

use crate::support::Sandbox;

struct Server {
    process: Child,
    place: Sandbox,
    url: String,
}

impl Server {
    fn start() -> Self {
        let folder = std::env::var("TOOLRACK_TEST_LLAMA").expect("set TOOLRACK_TEST_LLAMA as .ci/run does");
        let port =
            std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        let (place, model) = (Sandbox::new(), format!("{folder}/smollm2.gguf"));
        let template = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/llama/template.jinja");
        let mut command = place.program(
            &format!("{folder}/server/bin/llama-server"),
            &[
                "--model",
                &model,
                "--jinja",
                "--chat-template-file",
                template,
                "--host",
                "127.0.0.1",
                "--port",
                &port,
            ],
        );
        let log = File::create(place.dir().join("log")).unwrap();
        command
            .args(["--ctx-size", "2048", "--parallel", "1", "--threads", "1"])
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        let mut server =
            Self { process: command.spawn().unwrap(), place, url: format!("http://127.0.0.1:{port}/v1") };
        for _ in 0..1200 {
            if server.log().contains("server is listening") || server.process.try_wait().unwrap().is_some() {
                break;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        assert!(server.log().contains("server is listening"), "{}", server.log());
        server
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.place.dir().join("log")).unwrap()).into_owned()
    }

    fn model(&self, format: Format) -> Model {
        // With the usual retries, since the server can close a connection that it has said it keeps.
        let model = json!({ "name": "smol", "dialect": "local", "options": { "temperature": 0 } });
        serde_json::from_value::<Model>(model)
            .unwrap()
            .provider(format)
            .base_url(&self.url)
            .max_output_tokens(40)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

/// Get the weather in a city.
#[tool(read_only)]
fn get_weather(city: String) -> &'static str {
    if city == "Paris" { "21 C, sun" } else { "no such city" }
}

toolrack::registry!(Weather = [get_weather]);

/// A model this small calls a tool only once it has seen that done.
fn worked_round(format: Format, city: &str, degrees: u8, sky: &str) -> [Value; 4] {
    let (name, arguments, result) = ("get_weather", json!({ "city": city }), format!("{degrees} C, {sky}"));
    let (call, result) = match format {
        Format::OpenAi => (
            json!({ "role": "assistant", "tool_calls": [
                { "id": city, "type": "function", "function": { "name": name, "arguments": arguments.to_string() } },
            ] }),
            json!({ "role": "tool", "tool_call_id": city, "content": result }),
        ),
        Format::OpenAiResponses => (
            json!({ "type": "function_call", "call_id": city, "name": name, "arguments": arguments.to_string() }),
            json!({ "type": "function_call_output", "call_id": city, "output": result }),
        ),
        _ => (
            json!({ "role": "assistant", "content": [{ "type": "tool_use", "id": city, "name": name, "input": arguments }] }),
            json!({ "role": "user", "content": [{ "type": "tool_result", "tool_use_id": city, "content": result }] }),
        ),
    };
    let mut answer = json!({ "role": "assistant", "content": format!("It is {degrees} C with {sky}.") });
    if format == Format::OpenAiResponses {
        answer["type"] = "message".into();
    }
    [json!({ "role": "user", "content": format!("What is the weather in {city}?") }), call, result, answer]
}

#[tokio::test]
#[ignore = "needs llama-server and a model, in the folder that TOOLRACK_TEST_LLAMA names"]
async fn a_real_model_calls_a_tool_and_uses_its_result_in_three_formats() {
    let server = Server::start();
    let rack = Rack::builder().tools(Weather).inherit_env(false).build().await.unwrap();
    for format in [Format::OpenAi, Format::OpenAiResponses, Format::Anthropic] {
        let session = rack.session().state(server.model(format)).open().await.unwrap();
        let rounds = [("Oslo", 3, "snow"), ("Rome", 17, "rain"), ("Lima", 12, "fog")];
        let history = rounds
            .iter()
            .flat_map(|(city, degrees, sky)| worked_round(format, city, *degrees, sky))
            .collect();
        let mut agent =
            Agent::builder(&session).instructions("").history(history).max_turns(2).start().await.unwrap();
        let run = agent
            .run("What is the weather in Paris?")
            .await
            .unwrap_or_else(|error| panic!("{format}: {error}\n{}", server.log()));
        assert_eq!((run.status, run.turns), (Ending::Completed, 2), "{format}: {:?}", agent.messages());
        assert!(run.answer.contains("21"), "{format}: {:?}", agent.messages());

        let error =
            Agent::builder(&session).start().await.unwrap().run(&"word ".repeat(3000)).await.unwrap_err();
        assert!(matches!(error, AgentError::ContextTooSmall), "{format}: {error}");
    }
}

/// The server makes a grammar of a request's schemas before it reads the prompt.
#[tokio::test]
#[ignore = "needs llama-server and a model, in the folder that TOOLRACK_TEST_LLAMA names"]
async fn the_server_takes_every_built_ins_local_schema() {
    let server = Server::start();
    let client = reqwest::Client::builder().no_proxy();
    #[allow(deprecated, reason = "it is the provider that the library is built with")]
    let provider = std::sync::Arc::new(rustls::crypto::ring::default_provider());
    let tls =
        rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let tls = tls.with_root_certificates(rustls::RootCertStore::empty()).with_no_client_auth();
    let client = client.tls_backend_preconfigured(tls).build().unwrap();
    let offer = async |tools: &[Value]| {
        let messages = [json!({ "role": "user", "content": "Go." })];
        let body =
            json!({ "messages": messages, "tools": tools, "tool_choice": "required", "max_tokens": 1 });
        let response = client
            .post(format!("{}/chat/completions", server.url))
            .body(body.to_string())
            .send()
            .await
            .unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    };
    let has_complained = || server.log().to_lowercase().contains("grammar");

    let tools = Sandbox::new().run(&["schema", "--all", "--dialect", "local"]).exits(0).json();
    assert!(tools.as_array().unwrap().len() > 20);
    for tool in tools.as_array().unwrap().chunks(1) {
        let (status, reply) = offer(tool).await;
        assert!(status == 200 && !has_complained(), "{}: {reply}\n{}", tool[0], server.log());
    }

    // A schema that it cannot take does show in the log.
    let text = json!({ "type": "array", "items": { "type": "integer" }, "minItems": 100_000 });
    let parameters = json!({ "type": "object", "properties": { "text": text }, "required": ["text"] });
    offer(&[json!({ "type": "function", "function": { "name": "long", "description": "", "parameters": parameters } })]).await;
    assert!(has_complained(), "{}", server.log());
}
