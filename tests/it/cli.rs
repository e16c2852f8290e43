//! The commands, through the real binary.

use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use crate::support::{Sandbox, utf16};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "alpha\n");
    sandbox
}

fn reply(id: &str, name: &str, arguments: &str) -> Value {
    let call = json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } });
    json!({ "role": "assistant", "tool_calls": [call] })
}

fn read_a(id: &str) -> Value {
    reply(id, "read_file", r#"{"path":"a.txt"}"#)
}

#[test]
fn list_gives_every_tool_with_its_reason() {
    let tools = sandbox().run(&["list", "--json", "--disable", "search_files"]).exits(0).json();
    let find = |name: &str| tools.as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap();
    let standing = |name| json!([find(name)["toolset"], find(name)["offered"], find(name)["reason"]]);
    assert_eq!(standing("read_file"), json!(["file", true, null]));
    assert_eq!(standing("search_files"), json!(["file", false, "it is disabled"]));
    assert!(
        sandbox().run(&["--disable", "file", "list"]).stdout.contains("no: the toolset `file` is disabled")
    );
}

#[test]
fn schema_prints_each_providers_array_sorted_by_name() {
    for (format, name) in [
        ("openai", "/0/function/name"),
        ("openai-responses", "/0/name"),
        ("anthropic", "/0/name"),
        ("gemini", "/0/functionDeclarations/0/name"),
        ("mcp", "/0/name"),
    ] {
        let run = sandbox().run(&["schema", "--toolset", "file", "--format", format]).exits(0);
        assert_eq!((run.json().pointer(name), &*run.stderr), (Some(&json!("patch")), ""), "{format}");
    }
    let strict = sandbox().run(&["schema", "--toolset", "file", "--dialect", "strict"]).exits(0).json();
    assert_eq!(
        Vec::from_iter(strict.as_array().unwrap().iter().map(|tool| &tool["function"]["strict"])),
        [true; 4]
    );
}

#[test]
fn a_name_that_means_nothing_exits_2() {
    sandbox().run(&["schema", "--toolset", "flie"]).exits(2).says("did you mean `file`?");
    sandbox().run(&["list", "--disable", "raed_file"]).exits(2).says("did you mean `read_file`?");
    sandbox().run(&["schema", "--format", "claude"]).exits(2).says("anthropic");
}

#[test]
fn call_prints_the_content_alone_or_the_whole_outcome() {
    let plain = sandbox()
        .pipe(&["call", "read_file", "-"], "\u{feff}{'path': 'a.txt'}\r\n")
        .exits(0)
        .says("single quotes");
    let mut whole = sandbox().run(&["call", "read_file", r#"{"path":"a.txt"}"#, "--json"]).exits(0).json();
    assert!(plain.stdout.contains("alpha") && whole["duration_ms"].take().is_u64());
    let content = whole["content"].as_str().unwrap();
    assert_eq!(plain.stdout.trim_end(), content.trim_end());
    let expected = json!({ "tool": "read_file", "status": "ok", "ran": "yes", "content": content, "repairs": [], "duration_ms": null });
    assert_eq!(whole, expected);
}

#[test]
fn a_failed_call_exits_1_and_says_whether_it_ran() {
    for (name, arguments, kind, ran, words) in [
        ("read_file", "", "invalid_arguments", "no", "`path`: missing"),
        ("read_file", r#"{"path":"a.t"#, "cut_off", "no", "cut off"),
        ("raed_file", "{}", "unknown_tool", "no", "did you mean `read_file`?"),
        ("read_file", r#"{"path":"b.txt"}"#, "failed", "yes", "b.txt"),
    ] {
        let outcome = sandbox().run(&["call", name, arguments, "--json"]).exits(1).json();
        assert_eq!(
            json!([outcome["status"], outcome["error"]["kind"], outcome["ran"]]),
            json!(["error", kind, ran])
        );
        assert!(outcome["error"]["message"].as_str().unwrap().contains(words), "{outcome}");
    }
}

#[test]
fn a_dry_run_gives_the_repaired_arguments_and_runs_nothing() {
    let preview = sandbox()
        .run(&["call", "read_file", r#"{"path":"none","limit":"2"}"#, "--dry-run", "--json"])
        .exits(0)
        .json();
    assert_eq!(
        (&preview["arguments"], &preview["verdict"]),
        (&json!({ "path": "none", "limit": 2, "offset": 1, "column": 1 }), &json!("allow"))
    );
    assert_eq!(preview["repairs"][0]["path"], "limit");
    let refusal = sandbox().run(&["call", "read_file", "--dry-run", "--json"]).exits(1).json();
    assert_eq!(refusal["error"]["kind"], "invalid_arguments");
}

#[test]
fn exec_answers_in_each_providers_format() {
    let arguments = json!({ "path": "a.txt" });
    let text = arguments.to_string();
    let anthropic = json!({ "role": "assistant", "content": [{ "type": "tool_use", "id": "c", "name": "read_file", "input": arguments }] });
    let responses = json!({ "output": [{ "type": "function_call", "call_id": "c", "name": "read_file", "arguments": text }] });
    let gemini =
        json!({ "role": "model", "parts": [{ "functionCall": { "name": "read_file", "args": arguments } }] });
    let mcp = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "read_file", "arguments": arguments } });
    for (format, reply, content) in [
        ("openai", read_a("c"), "/0/content"),
        ("openai-responses", responses, "/0/output"),
        ("anthropic", anthropic, "/0/content/0/content"),
        ("gemini", gemini, "/0/parts/0/functionResponse/response/output"),
        ("mcp", mcp, "/0/result/content/0/text"),
    ] {
        let messages = sandbox().pipe(&["exec", "--format", format], format!("{reply:#}")).exits(0).json();
        assert!(
            messages.pointer(content).and_then(Value::as_str).is_some_and(|text| text.contains("alpha")),
            "{messages}"
        );
    }
}

#[test]
fn bad_arguments_over_mcp_are_a_result_that_the_model_sees() {
    let params = json!({ "name": "read_file", "arguments": { "path": "a.txt", "limit": "lots" } });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let result =
        sandbox().pipe(&["exec", "--format", "mcp"], request.to_string()).exits(0).json()[0]["result"].take();
    assert_eq!(result["isError"], true);
    assert!(result["content"][0]["text"].as_str().unwrap().contains("`limit`: expected an integer"));
}

#[test]
fn exec_answers_a_reply_before_the_next_one_comes() {
    let sandbox = sandbox();
    let mut child = sandbox.command(&["exec"]).spawn().unwrap();
    let (mut stdin, mut lines) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for id in ["one", "two"] {
        write!(stdin, "{}", read_a(id)).unwrap();
        assert!(lines.next().unwrap().unwrap().contains(id));
    }
    drop(stdin);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_reply_with_no_calls_gives_an_empty_array_and_a_failed_call_is_no_exit_code() {
    let input =
        format!("{}\n\n{}", json!({ "role": "assistant", "content": "Done." }), reply("c", "nothing", ""));
    let lines = sandbox().pipe(&["exec"], input).exits(0).json_lines();
    assert_eq!(lines[0], json!([]));
    assert!(lines[1][0]["content"].as_str().unwrap().starts_with("Error: there is no tool"));
}

#[test]
fn calls_in_a_reply_that_the_token_limit_ended_are_not_run() {
    let response = json!({ "choices": [{ "finish_reason": "length", "message": read_a("c") }] });
    let content = sandbox().pipe(&["exec"], response.to_string()).exits(0).json()[0]["content"].to_string();
    assert!(content.contains("cut off") && !content.contains("alpha"), "{content}");
}

#[test]
fn unusable_input_exits_2_with_its_cause_and_earlier_replies_stay_answered() {
    let anthropic = json!({ "role": "assistant", "content": [{ "type": "tool_use", "id": "c", "name": "x", "input": {} }] });
    for (bad, cause) in [
        ("Sure, here you go", "it is not JSON, but starts with `Sure, here you go`"),
        ("data: {}", "event stream"),
        ("{\"role\": nope}", "it is not valid JSON"),
        ("{\"role\":", "ends in the middle"),
        (&anthropic.to_string(), "looks like the `anthropic` format"),
    ] {
        let run = sandbox()
            .pipe(&["exec"], format!("{}\n{bad}\n", read_a("c")))
            .exits(2)
            .says("reply 2")
            .says(cause);
        assert_eq!(run.json_lines().len(), 1);
    }
}

#[test]
fn a_reply_in_a_legacy_encoding_is_refused_with_the_fix() {
    let reply = b"{\"role\": \"assistant\", \"content\": \"caf\xe9\"}";
    Sandbox::new().pipe(&["exec"], reply).exits(2).says("save it as UTF-8");
}

#[test]
fn replies_saved_with_a_bom_crlf_or_utf16_read_like_clean_ones() {
    let text = format!("{:#}\n", read_a("é🦀"));
    let clean = sandbox().pipe(&["exec"], &text).exits(0).stdout;
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for bytes in
        [marked.clone().into_bytes(), utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes)]
    {
        assert_eq!(sandbox().pipe(&["exec"], bytes).exits(0).stdout, clean);
    }
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        sandbox()
            .pipe(&["exec"], utf16(&text, unit))
            .exits(2)
            .says("no byte-order mark: convert it to UTF-8");
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = sandbox();
    let mut child = sandbox.command(&["exec", "--quiet"]).spawn().unwrap();
    drop(child.stdout.take());
    write!(child.stdin.as_mut().unwrap(), "{}", read_a("c")).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn completions_name_the_commands_and_their_flags() {
    let script = Sandbox::new().run(&["completions", "bash"]).exits(0).stdout;
    assert!(
        script.contains("toolrack") && script.contains("--deny-warnings") && script.contains("--require-env")
    );
}
