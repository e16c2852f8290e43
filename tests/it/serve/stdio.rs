use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::client::{Client, MODERN, text};
use super::fixtures::server;
use crate::support::{Sandbox, assert_ends, signal, wait_until};

const VERSIONS: [&str; 5] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", MODERN];

const ECHO: &str = "tools:
  echo: { description: Repeats., parameters: { text: { type: string } }, command: [echo, '{{ text }}'] }
";

const PING: &str = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}";

fn serve(sandbox: &Sandbox, flags: &[&str], version: &str) -> Client {
    Client::start(sandbox.command(&[&["serve"], flags].concat()), 0).speaking(version, false)
}

#[test]
fn every_revision_gets_structured_results_and_only_the_blocks_that_it_knows() {
    for version in VERSIONS {
        let mut client = server(60).speaking(version, false);
        let sum = client.call("add", json!({ "a": i64::MAX - 1, "b": "1" }));
        assert_eq!(sum["result"]["structuredContent"], json!({ "total": i64::MAX }), "{version}");
        let all = client.call("everything", json!({}));
        let kinds: Vec<_> =
            all["result"]["content"].as_array().unwrap().iter().map(|block| &block["type"]).collect();
        let (audio, link) = (
            if version < "2025" { "text" } else { "audio" },
            if version < "2025-06" { "text" } else { "resource_link" },
        );
        assert_eq!(kinds, ["text", "image", audio, "resource", "resource", link], "{version}");
        assert_eq!(
            all["result"]["content"][3]["resource"],
            json!({ "uri": "a://note", "mimeType": "text/plain", "text": "note" })
        );
        assert_eq!(all["result"]["content"][4]["resource"]["blob"], "Aw==");
        client.leave();
    }
}

#[test]
fn a_resource_is_masked_and_limited_like_any_text() {
    let mut client = server(60).speaking(MODERN, false);
    let masked = client.call("everything", json!({ "note": "key hunter22" }));
    assert!(
        text(&masked).contains("key [secret:KEY]") && !masked.to_string().contains("hunter22"),
        "{masked}"
    );

    let cut = client.call("everything", json!({ "note": "x".repeat(200_000) }));
    assert!(cut.to_string().len() < 60_000);
    let way = text(&cut).split_once("call read_output with ").unwrap().1.split_once(".]").unwrap().0;
    assert!(text(&client.call("read_output", serde_json::from_str(way).unwrap())).starts_with("xxxx"));
}

#[test]
fn bad_arguments_are_a_result_and_only_an_unknown_tool_is_a_protocol_error() {
    let mut client = server(60).speaking("2025-06-18", false);
    let bad = client.call("add", json!({ "a": "lots", "b": 1 }));
    assert!(
        bad["result"]["isError"] == true && text(&bad).contains("`a`") && text(&bad).contains("integer"),
        "{bad}"
    );
    assert_eq!(text(&client.call("add", json!(r#"{"a": 1, "b": 2,}"#))), r#"{"total":3}"#);
    assert_eq!(text(&client.call("steps", Value::Null)), "done");
    let unknown = client.call("ad", json!({}));
    assert!(
        unknown["error"]["code"] == -32602 && unknown["error"]["message"].as_str().unwrap().contains("`add`")
    );
}

#[test]
fn annotations_come_from_the_declared_effects() {
    let tools = serve(&Sandbox::new(), &["--toolset", "core"], MODERN).tools();
    let hints = |name: &str| tools.iter().find(|tool| tool["name"] == name).unwrap()["annotations"].clone();
    let reading = json!({ "readOnlyHint": true, "destructiveHint": false, "idempotentHint": true });
    assert_eq!(hints("read_file"), reading);
    assert_eq!(hints("patch"), json!({ "readOnlyHint": false, "destructiveHint": true }));
    assert_eq!(hints("terminal"), json!({ "readOnlyHint": false, "destructiveHint": true }));
}

#[test]
fn a_schema_that_someone_wrote_is_shown_as_it_is_unless_a_dialect_is_asked_for() {
    let schema = json!({ "type": "object", "properties": { "a": { "$ref": "#/$defs/a" } }, "$defs": { "a": { "type": "string" } } });
    let tools =
        json!({ "tools": { "own": { "description": "Runs.", "input_schema": schema, "command": ["cat"] } } });
    let sandbox = Sandbox::configured(&tools.to_string(), "");
    assert_eq!(serve(&sandbox, &[], MODERN).tools()[0]["inputSchema"], schema);
    assert_eq!(
        serve(&sandbox, &["--dialect", "plain"], MODERN).tools()[0]["inputSchema"]["properties"]["a"]["type"],
        "string"
    );
}

#[test]
fn progress_rises_and_comes_before_the_result_and_warnings_only_if_asked_for() {
    let mut client = server(60).speaking("2025-11-25", false);
    client.request("logging/setLevel", json!({ "level": "info" }));
    client.send("tools/call", json!({ "name": "steps", "_meta": { "progressToken": "t" } }));
    let told: Vec<_> = (0..4).map(|_| client.read()["params"].clone()).collect();
    let figures = [0, 1, 3].map(|position| told[position]["progress"].as_f64().unwrap());
    assert!(
        figures[0] == 1.0 && figures[0] < figures[1] && figures[1] < figures[2] && figures[2] == 2.0,
        "{told:?}"
    );
    assert_eq!(
        (&told[2]["data"], &told[3]["message"], &told[3]["total"]),
        (&json!("nearly full"), &json!("two"), &json!(2.0))
    );
    assert_eq!(text(&client.read()), "done");
    assert_eq!(text(&server(60).speaking(MODERN, false).call("steps", json!({}))), "done");
}

#[test]
fn built_ins_are_served_only_when_named_and_the_server_says_so() {
    let sandbox = Sandbox::configured(ECHO, "");
    let mut client = serve(&sandbox, &[], "2025-11-25");
    assert_eq!(client.names(), ["echo", "read_output"]);
    assert!(
        client.call("terminal", json!({ "command": "true" }))["error"]["message"]
            .as_str()
            .unwrap()
            .contains("`--toolset`")
    );
    assert!(client.leave().contains("a built-in tool is served only if"));

    assert_eq!(
        serve(&sandbox, &["--toolset", "readonly"], MODERN).names(),
        ["read_file", "read_output", "search_files"]
    );
    sandbox.write("conf/toolsets.yaml", "default: [readonly]");
    assert_eq!(serve(&sandbox, &["--disable", "search_files,output"], MODERN).names(), ["read_file"]);
    sandbox.run(&["serve", "--toolset", "readonlyy"]).exits(2).says("did you mean `readonly`?");
}

#[test]
fn yes_answers_for_a_client_that_cannot() {
    let sandbox = Sandbox::configured(&format!("{ECHO}defaults: {{ approval: ask }}"), "");
    assert_eq!(text(&serve(&sandbox, &["--yes"], MODERN).call("echo", json!({ "text": "a; b" }))), "a; b\n");
}

#[test]
fn an_edit_changes_the_list_and_tells_the_client_and_a_broken_one_changes_nothing() {
    for version in ["2025-11-25", MODERN] {
        let sandbox = Sandbox::configured(ECHO, "");
        let mut client = serve(&sandbox, &[], version);
        if version == MODERN {
            let listening = client
                .request("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }));
            assert_eq!(listening["method"], "notifications/subscriptions/acknowledged");
        }
        assert_eq!(client.names(), ["echo", "read_output"]);
        sandbox.write("conf/tools.yaml", "tools: [");
        let stderr = std::io::BufReader::new(client.server.stderr.as_mut().unwrap());
        assert!(std::io::BufRead::lines(stderr).any(|line| line.unwrap().contains("keeping the last good")));
        assert_eq!(client.names(), ["echo", "read_output"]);

        sandbox.write("conf/tools.yaml", ECHO.replace("echo:", "again:"));
        assert_eq!(client.read()["method"], "notifications/tools/list_changed");
        assert_eq!(client.names(), ["again", "read_output"]);
        assert_eq!(text(&client.call("again", json!({ "text": "hi" }))), "hi\n");
        client.leave();
    }
}

#[test]
fn a_cancelled_call_tidies_up_gets_no_response_and_cancels_no_other() {
    let sandbox = Sandbox::new();
    let mut client = serve(&sandbox, &["--toolset", "terminal"], "2025-11-25");
    let command = "trap 'echo tidied >state; exit' TERM; sleep 600 & echo >state; wait";
    let id = client.send("tools/call", json!({ "name": "terminal", "arguments": { "command": command } }));
    let next =
        client.send("tools/call", json!({ "name": "terminal", "arguments": { "command": "cat state" } }));
    wait_until(|| sandbox.dir().join("state").exists());
    client.write(
        json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }),
    );
    let response = client.read();
    assert_eq!((&response["id"], text(&response)), (&json!(next), "tidied\n[exit code 0]"));
}

#[test]
fn when_the_client_goes_or_the_server_is_told_to_stop_its_processes_go() {
    for is_signalled in [false, true] {
        let sandbox = Sandbox::new();
        let mut client = serve(&sandbox, &["--toolset", "terminal"], MODERN);
        let started = client.call("terminal", json!({ "command": "sleep 600 & echo $!" }));
        if is_signalled {
            signal(&client.server, Signal::TERM);
            client.server.wait().unwrap();
        } else {
            client.leave();
        }
        assert_ends(text(&started).lines().next().unwrap());
    }
}

#[test]
fn a_line_that_is_no_message_is_answered_and_the_next_still_works() {
    let mut client = server(60).speaking("2025-11-25", false);
    let long =
        format!(r#"{{"jsonrpc":"2.0","id":1,"method":"ping","params":{{"a":"{}"}}}}"#, "x".repeat(18 << 20));
    for (line, code) in [
        ("hello", -32700),
        ("[]", -32600),
        (r#"{"id":7}"#, -32600),
        (&PING.replace('1', "null"), -32600),
        (&long, -32600),
    ] {
        client.write(line);
        assert_eq!(client.read()["error"]["code"], code, "{:.60}", line);
    }
    client.write(format!("\r\n\u{feff}{PING}\r"));
    assert_eq!(client.read()["result"], json!({}));
}

#[test]
fn files_and_sockets_serve_as_well_as_pipes() {
    let (sandbox, pong) = (Sandbox::new(), "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n");
    let file = |name| {
        std::fs::File::options().read(true).append(true).create(true).open(sandbox.dir().join(name)).unwrap()
    };
    sandbox.write("in", PING);
    assert!(
        sandbox.command(&["serve"]).stdin(file("in")).stdout(file("out")).output().unwrap().status.success()
    );
    assert_eq!(sandbox.read("out"), pong);

    let ((mut ours, theirs), mut reply) = (UnixStream::pair().unwrap(), String::new());
    let ends = [theirs.try_clone().unwrap(), theirs].map(OwnedFd::from);
    let [input, output] = ends;
    let mut server = sandbox.command(&["serve"]).stdin(input).stdout(output).spawn().unwrap();
    writeln!(ours, "{PING}").unwrap();
    ours.shutdown(std::net::Shutdown::Write).unwrap();
    ours.read_to_string(&mut reply).unwrap();
    assert_eq!((&*reply, server.wait().unwrap().code()), (pong, Some(0)));
}

#[test]
fn a_compiled_tools_widest_integers_are_exact_in_structured_content() {
    for version in ["2025-11-25", MODERN] {
        let response = server(60).speaking(version, false).call_as_written("extremes", json!({}));
        let exact = format!(r#""structuredContent":{{"least":{},"most":{}}}"#, i128::MIN, u128::MAX);
        assert!(response.contains(&exact), "{response}");
    }
}
