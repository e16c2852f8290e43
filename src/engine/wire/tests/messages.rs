use serde_json::{Value, json};

use super::{done, refused};
use crate::engine::tool::{CallId, ErrorKind, Outcome, Output};
use crate::engine::wire::Format::{self, Anthropic, Gemini, Mcp, OpenAi, OpenAiResponses};
use crate::engine::wire::{calls, messages};

fn written(format: Format, outcomes: &[Outcome]) -> Value {
    messages(format, outcomes).into()
}

#[test]
fn results_and_failures_are_answered_in_order() {
    let outcomes = [done("a", "sun"), refused("b", ErrorKind::InvalidArguments)];
    let result = |text, failed| json!({ "content": [{ "type": "text", "text": text }], "isError": failed, "resultType": "complete" });
    let expected = [
        json!([
            { "role": "tool", "tool_call_id": "a", "content": "sun" },
            { "role": "tool", "tool_call_id": "b", "content": "Error: no" },
        ]),
        json!([
            { "type": "function_call_output", "call_id": "a", "output": "sun" },
            { "type": "function_call_output", "call_id": "b", "output": "Error: no" },
        ]),
        json!([{ "role": "user", "content": [
            { "type": "tool_result", "tool_use_id": "a", "content": "sun", "is_error": false },
            { "type": "tool_result", "tool_use_id": "b", "content": "Error: no", "is_error": true },
        ] }]),
        json!([{ "role": "user", "parts": [
            { "functionResponse": { "id": "a", "name": "look", "response": { "output": "sun" } } },
            { "functionResponse": { "id": "b", "name": "look", "response": { "error": "Error: no" } } },
        ] }]),
        json!([
            { "jsonrpc": "2.0", "id": "a", "result": result("sun", false) },
            { "jsonrpc": "2.0", "id": "b", "result": result("Error: no", true) },
        ]),
    ];
    for (format, expected) in Format::ALL.iter().zip(expected) {
        assert_eq!(written(*format, &outcomes), expected);
    }
}

#[test]
fn no_outcomes_give_no_messages() {
    for format in Format::ALL {
        assert_eq!(written(*format, &[]), json!([]));
    }
}

#[test]
fn a_blank_result_is_put_into_words() {
    for format in Format::ALL {
        assert!(written(*format, &[done("a", "")]).to_string().contains("(no output)"));
        assert!(written(*format, &[done("a", " \n")]).to_string().contains("(only whitespace)"));
    }
}

#[test]
fn an_image_goes_where_each_format_takes_it() {
    let outcomes = [done("a", Output::text("Chart.").with_image("image/JPG", *b"abc")), done("b", "sun")];
    let url = "data:image/jpeg;base64,YWJj";
    let source = json!({ "type": "base64", "media_type": "image/jpeg", "data": "YWJj" });
    let inline = json!({ "mimeType": "image/jpeg", "data": "YWJj" });
    let places = [
        (OpenAi, "/2/content/1", json!({ "type": "image_url", "image_url": { "url": url } })),
        (OpenAiResponses, "/0/output/1", json!({ "type": "input_image", "image_url": url })),
        (Anthropic, "/0/content/0/content/1/source", source),
        (Gemini, "/0/parts/0/functionResponse/parts/0/inlineData", inline),
        (Mcp, "/0/result/content/1", json!({ "type": "image", "data": "YWJj", "mimeType": "image/jpeg" })),
    ];
    for (format, place, expected) in places {
        assert_eq!(written(format, &outcomes).pointer(place), Some(&expected), "{format}");
    }
}

#[test]
fn audio_is_carried_or_said_to_be_left_out() {
    let outcomes = [done("a", Output::audio("audio/wav", *b"abc")), done("b", "sun")];
    assert_eq!(written(Mcp, &outcomes)[0]["result"]["content"][1]["type"], "audio");
    assert_eq!(written(Gemini, &outcomes)[0]["parts"][3]["inlineData"]["mimeType"], "audio/wav");
    for format in [OpenAi, OpenAiResponses, Anthropic] {
        let text = written(format, &outcomes).to_string();
        assert!(text.contains("audio/wav of 3 bytes left out") && !text.contains("YWJj"), "{text}");
    }
}

#[test]
fn an_image_that_would_fail_the_request_is_said_to_be_left_out() {
    let cases =
        [("image/svg+xml", 3, "that type"), ("image/png", 4 << 20, "too large"), ("image/png", 0, "empty")];
    for (mime_type, size, reason) in cases {
        let message = written(Anthropic, &[done("a", Output::image(mime_type, vec![0; size]))]);
        assert!(message[0]["content"][0]["content"].as_str().unwrap().contains(reason));
    }
}

#[test]
fn a_failure_is_all_text_for_anthropic() {
    let output = Output::text("Error: no").with_image("image/png", *b"abc");
    let message = written(Anthropic, &[Outcome { output, ..refused("a", ErrorKind::Timeout) }]);
    assert!(message[0]["content"][0]["content"].as_str().unwrap().contains("image/png of 3 bytes left out"));
}

#[test]
fn a_call_without_an_id_is_answered_without_one() {
    let outcomes = [Outcome { id: CallId::Absent, ..done("", "sun") }];
    assert_eq!(written(OpenAi, &outcomes)[0]["tool_name"], "look");
    assert_eq!(written(Gemini, &outcomes)[0]["parts"][0]["functionResponse"].get("id"), None);
    assert_eq!(
        written(Mcp, &outcomes),
        json!([{ "content": [{ "type": "text", "text": "sun" }], "isError": false, "resultType": "complete" }])
    );
}

#[test]
fn an_mcp_id_keeps_its_type() {
    for id in [json!(7), json!("7"), json!(u64::MAX), json!(-1), json!("")] {
        let request =
            json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": "look" } });
        let call = calls(Mcp, &request.to_string()).unwrap().remove(0);
        assert_eq!(written(Mcp, &[Outcome { id: call.id, ..done("", "sun") }])[0]["id"], id);
    }
}

#[test]
fn mcp_gets_structured_content_only_for_an_object() {
    let result = |value: Value| written(Mcp, &[done("a", value)])[0]["result"].take();
    assert_eq!(result(json!({ "wind": null }))["structuredContent"], json!({ "wind": null }));
    assert_eq!(result(json!({ "wind": null }))["content"][0]["text"], r#"{"wind":null}"#);
    assert_eq!(result(json!([1])).get("structuredContent"), None);
}

#[test]
fn an_unknown_tool_is_a_protocol_error_in_mcp() {
    assert_eq!(
        written(Mcp, &[refused("a", ErrorKind::UnknownTool)]),
        json!([{ "jsonrpc": "2.0", "id": "a", "error": { "code": -32602, "message": "no" } }])
    );
}

#[test]
fn an_image_is_labelled_by_its_bytes() {
    let message = written(Anthropic, &[done("a", Output::image("image/png", *b"\xFF\xD8\xFF\xE0"))]);
    assert_eq!(message[0]["content"][0]["content"][1]["source"]["media_type"], "image/jpeg");
    let message = written(Anthropic, &[done("a", Output::image("image/png", *b"II*\0"))]);
    assert!(message[0]["content"][0]["content"].as_str().unwrap().contains("that type"));
}

#[test]
fn an_image_with_too_long_a_side_is_left_out_for_a_model_and_passed_on_over_mcp() {
    let headers = |height: u16| {
        let [high, low] = height.to_be_bytes();
        let [less_high, less_low] = (height - 1).to_be_bytes();
        [
            [&b"\x89PNG\r\n\x1A\n\0\0\0\rIHDR\0\0\0\x64\0\0"[..], &[high, low]].concat(),
            [&b"\xFF\xD8\xFF\xE0\0\x04ab\xFF\xC0\0\x11\x08"[..], &[high, low, 0, 100]].concat(),
            [&b"GIF89a\x64\0"[..], &[low, high]].concat(),
            [&b"RIFF\0\0\0\0WEBPVP8X\n\0\0\0\0\0\0\0\x63\0\0"[..], &[less_low, less_high, 0]].concat(),
        ]
    };
    for (format, height, is_left_out) in
        [(Anthropic, 8001, true), (Anthropic, 8000, false), (Mcp, 8001, false)]
    {
        for header in headers(height) {
            let text = written(format, &[done("a", Output::image("image/png", header))]).to_string();
            assert_eq!(text.contains("over 8,000 pixels"), is_left_out, "{text}");
        }
    }
}
