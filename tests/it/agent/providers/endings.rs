//! Which calls run, for `exec` and for the agent alike.

use serde_json::{Value, json};
use toolrack::Format;

use super::replies::stream;
use super::{Talk, notebook, notes};
use crate::agent::mock::Scripted;
use crate::support::{Run, assert_has};

/// A whole response that has one call of `note`, with the fields of `extra` in it, and ends for `reason`.
fn response(format: Format, reason: &str, extra: &Value) -> Value {
    let input = json!({ "text": "x" });
    let call = |mut call: Value| {
        call.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        json!([call])
    };
    match format {
        Format::Anthropic => {
            let content = call(json!({ "type": "tool_use", "id": "a", "name": "note", "input": input }));
            json!({ "type": "message", "role": "assistant", "content": content, "stop_reason": reason })
        }
        Format::OpenAiResponses => {
            let item = json!({ "type": "function_call", "call_id": "a", "name": "note", "arguments": input.to_string() });
            json!({ "object": "response", "status": reason, "output": call(item) })
        }
        Format::Gemini => {
            let parts = call(json!({ "functionCall": { "name": "note", "args": input } }));
            json!({ "candidates": [{ "content": { "role": "model", "parts": parts }, "finishReason": reason }] })
        }
        _ => {
            let calls =
                call(json!({ "id": "a", "function": { "name": "note", "arguments": input.to_string() } }));
            json!({ "choices": [{ "message": { "role": "assistant", "tool_calls": calls }, "finish_reason": reason }] })
        }
    }
}

/// What `exec` makes of `reply`, and how many calls it has run.
fn exec(format: Format, reply: &Value) -> (Run, usize) {
    let sandbox = notebook("");
    let run = sandbox.pipe(&["exec", "--yes", "--format", &format.to_string()], reply.to_string());
    (run, notes(&sandbox).len())
}

/// How many calls of `reply` are run by `exec`, and how many by the agent.
fn calls_run(format: Format, reply: &Value) -> [usize; 2] {
    let talk = Talk::with("retries: 0", format, vec![Scripted::status(200, reply), Scripted::text("Done.")]);
    [exec(format, reply).1, talk.notes.len()]
}

#[test]
fn calls_run_only_from_a_reply_that_ended_well() {
    let anthropic = "schema_enforcement_failed server_timeout pause_turn compaction refusal something_new";
    for (format, good, bad) in [
        (Format::OpenAi, "tool_calls stop eos", "model_length max_tokens error abort content_filter"),
        (Format::OpenAiResponses, "completed", "incomplete failed cancelled something_new"),
        (Format::Anthropic, "tool_use end_turn", anthropic),
        (Format::Gemini, "STOP", "CONTINUATION OTHER SAFETY SOMETHING_NEW"),
    ] {
        for (reasons, expected) in [(good, [1, 1]), (bad, [0, 0])] {
            for reason in reasons.split(' ') {
                assert_eq!(
                    calls_run(format, &response(format, reason, &json!({}))),
                    expected,
                    "{format}: {reason}"
                );
            }
        }
    }
}

#[test]
fn a_call_that_is_marked_incomplete_does_not_run() {
    let marked = response(Format::Anthropic, "tool_use", &json!({ "incomplete": true }));
    assert_eq!(calls_run(Format::Anthropic, &marked), [0, 0]);

    let block = json!({ "type": "tool_use", "id": "a", "name": "note", "input": { "text": "x" } });
    let reply = stream(&[
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_stop", "index": 0, "incomplete": true }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" } }),
    ]);
    let talk = Talk::completed(Format::Anthropic, [reply]);
    assert_eq!(talk.notes, [""; 0]);
    assert!(!talk.last_body().contains("incomplete"));
}

#[test]
fn a_bare_delta_is_refused_and_a_whole_message_with_numbered_calls_is_not() {
    let calls = |arguments| json!([{ "index": 0, "id": "a", "function": { "name": "note", "arguments": arguments } }]);
    let whole = calls(r#"{"text":"x"}"#);
    for delta in [json!({ "tool_calls": whole }), json!({ "role": "assistant", "tool_calls": calls("") })] {
        exec(Format::OpenAi, &delta).0.exits(2).says("a piece of a stream");
    }
    assert_eq!(exec(Format::OpenAi, &json!({ "role": "assistant", "tool_calls": whole })).1, 1);
}

#[test]
fn a_member_of_a_toolset_or_a_namespace_is_not_our_tool_of_that_name() {
    let member = response(Format::Anthropic, "tool_use", &json!({ "toolset_name": "browser" }));
    assert_eq!(calls_run(Format::Anthropic, &member), [0, 0]);
    let answer = exec(Format::Anthropic, &member).0.json();
    assert_eq!(answer[0]["content"][0]["toolset_name"], "browser");
    assert_eq!(answer[0]["content"][0]["is_error"], true);
    let talk = Talk::completed(Format::Anthropic, [Scripted::status(200, &member)]);
    assert_eq!(talk.mock.requests()[1]["messages"][1]["content"], member["content"]);

    for (namespace, expected) in [("crm", [0, 0]), ("note", [1, 1])] {
        let reply = response(Format::OpenAiResponses, "completed", &json!({ "namespace": namespace }));
        assert_eq!(calls_run(Format::OpenAiResponses, &reply), expected, "{namespace}");
    }
}

#[test]
fn a_lone_item_that_is_no_call_is_skipped_and_a_reply_of_bedrock_is_named() {
    for kind in ["compaction", "mcp_list_tools", "shell_call_output"] {
        assert_eq!(exec(Format::OpenAiResponses, &json!({ "type": kind })).0.exits(0).json(), json!([]));
    }
    let call = json!({ "toolUse": { "toolUseId": "a", "name": "note", "input": {} } });
    let message = json!({ "role": "assistant", "content": [call] });
    for reply in [json!({ "output": { "message": message } }), message] {
        for format in [Format::OpenAi, Format::Anthropic] {
            assert_has(exec(format, &reply).0.exits(2).stderr, "Bedrock's Converse API");
        }
    }
}

#[test]
fn a_call_of_a_refused_reply_is_not_asked_for_again() {
    let ended = |format, reason| (format, response(format, reason, &json!({})));
    let mut filtered = ended(Format::OpenAiResponses, "incomplete");
    filtered.1["incomplete_details"] = json!({ "reason": "content_filter" });
    let others =
        [(Format::OpenAi, "content_filter"), (Format::Anthropic, "refusal"), (Format::Gemini, "SAFETY")];
    for (format, reply) in others.map(|(format, reason)| ended(format, reason)).into_iter().chain([filtered])
    {
        let answer = exec(format, &reply).0.exits(0).stdout;
        assert!(answer.contains("do not repeat it") && !answer.contains("send it again"), "{answer}");
    }
}
