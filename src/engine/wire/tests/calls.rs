use serde_json::{Value, json};

use crate::engine::tool::{Call, CallId};
use crate::engine::wire::Format::{self, Anthropic, Gemini, Mcp, OpenAi, OpenAiResponses};
use crate::engine::wire::{ReplyError, calls};

fn read(format: Format, reply: &Value) -> Result<Vec<Call>, ReplyError> {
    calls(format, &reply.to_string())
}

fn problem(format: Format, reply: &Value) -> String {
    read(format, reply).unwrap_err().to_string()
}

fn look() -> Call {
    Call::new("c1", "look", r#"{"n":1}"#)
}

/// The innermost form of a reply with one call, among things that are not calls.
fn message(format: Format) -> Value {
    match format {
        OpenAi => json!({ "role": "assistant", "content": null, "function_call": null, "tool_calls": [
            { "id": "c1", "type": "function", "function": { "name": "look", "arguments": r#"{"n":1}"# } },
        ] }),
        OpenAiResponses => json!([
            { "type": "reasoning", "summary": [] },
            { "type": "web_search_call", "id": "ws" },
            { "type": "function_call", "id": "fc", "call_id": "c1", "name": "look", "arguments": r#"{"n":1}"# },
        ]),
        Anthropic => json!({ "role": "assistant", "content": [
            { "type": "novel", "name": 5 },
            { "type": "server_tool_use", "id": "s1", "name": "hosted_lookup", "input": {} },
            { "type": "tool_use", "id": "c1", "name": "look", "input": { "n": 1 } },
        ] }),
        Gemini => json!({ "role": "model", "parts": [
            { "text": "Looking.", "functionCall": null },
            { "functionCall": { "id": "c1", "name": "look", "args": { "n": 1 } }, "thoughtSignature": "AA==" },
        ] }),
        Mcp => json!({
            "jsonrpc": "2.0", "id": "c1", "method": "tools/call",
            "params": { "name": "look", "arguments": { "n": 1 } },
        }),
    }
}

/// A whole response around a message.
fn response(format: Format, message: Value, cut_off: bool) -> Value {
    let pick = |usual, cut| if cut_off { cut } else { usual };
    match format {
        OpenAi => json!({ "choices": [{ "message": message, "finish_reason": pick("stop", "length") }] }),
        OpenAiResponses => {
            json!({ "object": "response", "error": null, "status": pick("completed", "incomplete"), "output": message })
        }
        Anthropic => json!({
            "type": "message", "role": "assistant", "content": message["content"],
            "stop_reason": pick("end_turn", "max_tokens"),
        }),
        Gemini => {
            json!({ "candidates": [{ "content": message, "finishReason": pick("STOP", "MAX_TOKENS") }] })
        }
        Mcp => message,
    }
}

fn prose() -> [(Format, Value); 4] {
    let output = json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text" }] });
    [
        (OpenAi, json!({ "role": "assistant", "content": "Hi.", "tool_calls": null })),
        (OpenAiResponses, json!([output])),
        (Anthropic, json!({ "role": "assistant", "content": [{ "type": "text", "text": "Hi." }] })),
        (Gemini, json!({ "role": "model", "parts": [{ "text": "Hi." }] })),
    ]
}

#[test]
fn a_message_and_a_whole_response_give_the_same_call() {
    for &format in Format::ALL {
        assert_eq!(read(format, &message(format)), Ok(vec![look()]), "{format}");
        assert_eq!(read(format, &response(format, message(format), false)), Ok(vec![look()]), "{format}");
    }
}

#[test]
fn the_parts_between_a_message_and_a_response_are_read_too() {
    let part = |format, pointer| response(format, message(format), false).pointer(pointer).unwrap().clone();
    let parts = [(OpenAi, "/choices/0"), (OpenAiResponses, "/output/2"), (Gemini, "/candidates/0")];
    for (format, pointer) in parts {
        assert_eq!(read(format, &part(format, pointer)), Ok(vec![look()]), "{format}");
    }
    assert_eq!(read(Mcp, &part(Mcp, "/params")), Ok(vec![Call { id: CallId::Absent, ..look() }]));
}

#[test]
fn calls_in_a_reply_that_the_token_limit_ended_are_marked() {
    for format in [OpenAi, OpenAiResponses, Anthropic, Gemini] {
        let reply = response(format, message(format), true);
        assert_eq!(read(format, &reply), Ok(vec![look().cut_off()]), "{format}");
    }
    let mut items = message(OpenAiResponses);
    items[2]["status"] = json!("incomplete");
    assert_eq!(read(OpenAiResponses, &items), Ok(vec![look().cut_off()]));
}

#[test]
fn a_reply_without_calls_gives_none() {
    for (format, message) in prose() {
        assert_eq!(read(format, &message), Ok(vec![]), "{format}");
        assert_eq!(read(format, &response(format, message, false)), Ok(vec![]), "{format}");
    }
    for format in [OpenAi, OpenAiResponses, Anthropic] {
        assert_eq!(read(format, &json!({ "role": "assistant", "content": "Hi." })), Ok(vec![]), "{format}");
    }
}

#[test]
fn a_reply_in_another_format_is_named_for_what_it_is() {
    let with_calls = Format::ALL.iter().flat_map(|&f| [(f, message(f)), (f, response(f, message(f), false))]);
    let without = prose().map(|(format, message)| (format, response(format, message, false)));
    for (found, reply) in with_calls.chain(without) {
        for &expected in Format::ALL.iter().filter(|format| **format != found) {
            assert_eq!(read(expected, &reply), Err(ReplyError::WrongFormat { expected, found }), "{reply}");
        }
    }
    assert_eq!(
        problem(OpenAi, &message(Anthropic)),
        "the reply looks like the `anthropic` format, not `openai`; set the format to `anthropic`"
    );
}

#[test]
fn json_that_is_no_reply_is_never_taken_for_one_without_calls() {
    let strays = [
        json!({}),
        json!(null),
        json!("Hi."),
        json!({ "role": "user", "content": "Hi." }),
        json!({ "name": "look", "parameters": { "n": 1 } }),
        json!([message(OpenAi)]),
        message(OpenAi)["tool_calls"].take(),
        message(Anthropic)["content"].take(),
    ];
    for &expected in Format::ALL {
        for stray in &strays {
            assert_eq!(read(expected, stray), Err(ReplyError::Unrecognized { expected }), "{stray}");
        }
    }
}

#[test]
fn arguments_keep_their_text() {
    let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
    let arguments = format!(r#"{{"n": 123456789012345678901234567890, "x": 1.10, "deep": {deep}}}"#);
    for format in [Anthropic, Gemini, Mcp] {
        let reply = message(format).to_string().replace(r#"{"n":1}"#, &arguments);
        assert_eq!(calls(format, &reply).unwrap()[0].arguments(), arguments);
    }
}

#[test]
fn ollamas_native_reply_has_object_arguments_and_no_id() {
    let call = json!({ "function": { "name": "look", "arguments": { "n": 1 } } });
    let reply = json!({ "message": { "role": "assistant", "tool_calls": [call] }, "done_reason": "length" });
    let form = Some(crate::engine::tool::CallForm::Ollama.into());
    assert_eq!(read(OpenAi, &reply), Ok(vec![Call { id: CallId::Absent, form, ..look().cut_off() }]));
}

#[test]
fn gemini_is_read_as_the_python_sdk_dumps_it() {
    let part = json!({ "text": null, "function_call": { "id": null, "name": "look", "args": null } });
    let candidate = json!({ "content": { "parts": [part] }, "finish_reason": "MAX_TOKENS" });
    let expected = Call { id: CallId::Absent, ..Call::new("", "look", "").cut_off() };
    let reply = json!({ "candidates": [candidate], "prompt_feedback": null });
    assert_eq!(read(Gemini, &reply), Ok(vec![expected]));
}

#[test]
fn every_entry_is_a_call_whatever_it_lacks_or_repeats() {
    let custom = json!({ "id": "", "type": "custom", "custom": { "name": "sql", "input": "select" } });
    let reply =
        json!({ "tool_calls": [{ "id": "z" }, { "id": "z", "function": { "arguments": "{" } }, custom] });
    let expected = [Call::new("z", "", ""), Call::new("z", "", "{"), Call::new("", "sql", "select")];
    assert_eq!(read(OpenAi, &reply).unwrap(), expected);
}

#[test]
fn an_error_body_is_reported_in_the_providers_words() {
    let overloaded = json!({ "type": "error", "error": { "type": "overloaded", "message": "Busy." } });
    let bodies = [
        (json!({ "error": { "message": "Slow.", "type": "rate_limit", "code": null } }), "rate_limit: Slow."),
        (overloaded, "overloaded: Busy."),
        (json!({ "error": { "code": 429, "message": "Wait.", "status": "EXHAUSTED" } }), "EXHAUSTED: Wait."),
        (json!({ "object": "error", "code": 400, "message": "Long." }), "400: Long."),
        (json!({ "error": "no such model" }), "no such model"),
    ];
    for (body, message) in bodies {
        for &format in Format::ALL {
            assert_eq!(read(format, &body), Err(ReplyError::Provider { message: message.into() }));
        }
    }
}

#[test]
fn a_failure_inside_a_gemini_response_is_an_error() {
    let malformed = json!({ "candidates": [{ "finishReason": "MALFORMED_FUNCTION_CALL" }] });
    assert!(problem(Gemini, &malformed).contains("MALFORMED_FUNCTION_CALL"));
    assert!(problem(Gemini, &json!({ "promptFeedback": { "blockReason": "SAFETY" } })).contains("blocked"));
}

#[test]
fn a_piece_of_a_stream_is_refused() {
    let pieces = [
        (OpenAi, json!({ "object": "chat.completion.chunk", "choices": [] })),
        (OpenAi, json!({ "choices": [{ "delta": { "tool_calls": [] } }] })),
        (OpenAi, json!({ "message": message(OpenAi), "done": false })),
        (OpenAiResponses, json!({ "type": "response.output_item.added" })),
        (OpenAiResponses, json!({ "object": "response", "status": "in_progress", "output": [] })),
        (Anthropic, json!({ "type": "content_block_delta", "index": 0 })),
        (Gemini, json!({ "parts": [{ "functionCall": { "name": "look", "willContinue": true } }] })),
    ];
    for (format, piece) in pieces {
        assert_eq!(read(format, &piece), Err(ReplyError::Unfinished), "{piece}");
    }
    assert_eq!(calls(OpenAi, "data: {}\n\n"), Err(ReplyError::Unfinished));
}

#[test]
fn text_that_is_not_one_json_value_is_refused_with_its_position() {
    for text in ["", "Hello", r#"{"role":"#, "{} {}"] {
        let error = calls(OpenAi, text).unwrap_err();
        assert!(matches!(&error, ReplyError::NotJson { reason } if reason.contains("line 1")), "{error}");
    }
}

#[test]
fn a_reply_that_cannot_be_answered_says_why() {
    let legacy = json!({ "role": "assistant", "function_call": { "name": "look", "arguments": "{}" } });
    let second = json!({ "choices": [{ "message": { "content": "Hi." } }, { "message": message(OpenAi) }] });
    let unlisted = json!({ "role": "assistant", "tool_calls": { "id": "c1" } });
    let cases = [
        (OpenAi, legacy, "legacy `function_call`"),
        (OpenAi, second, "not in the first"),
        (OpenAi, json!({ "choices": [] }), "holds no message"),
        (OpenAi, unlisted, "`tool_calls` is not an array"),
        (Mcp, json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" }), "its method is `tools/list`"),
        (Mcp, json!({ "jsonrpc": "2.0", "id": [], "method": "tools/call" }), "`id` cannot be repeated"),
    ];
    for (format, reply, reason) in cases {
        assert!(problem(format, &reply).contains(reason), "{}", problem(format, &reply));
    }
}

#[test]
fn more_than_a_thousand_calls_are_refused() {
    let reply = |count| json!({ "tool_calls": vec![&message(OpenAi)["tool_calls"][0]; count] });
    assert_eq!(read(OpenAi, &reply(1000)).unwrap().len(), 1000);
    assert_eq!(read(OpenAi, &reply(1001)), Err(ReplyError::TooManyCalls { count: 1001 }));
}

#[test]
fn arguments_with_half_a_surrogate_pair_are_handed_on_unchanged() {
    let arguments = r#""{\"text\":\"\ud83d\"}""#;
    let reply =
        format!(r#"{{"tool_calls":[{{"id":"c1","function":{{"name":"look","arguments":{arguments}}}}}]}}"#);
    assert_eq!(calls(OpenAi, &reply).unwrap(), [Call::new("c1", "look", arguments)]);
}
