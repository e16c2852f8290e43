//! A scripted reply in each provider's own JSON.

use serde_json::{Value, json};
use toolrack::Format;

use super::Scripted;

pub(super) struct Rendered {
    /// The events up to the one that says that the reply is whole.
    pub(super) opening: Vec<String>,
    pub(super) closing: Vec<String>,
    /// The reply of a server that does not stream.
    pub(super) whole: String,
}

type Parts = (Vec<Value>, Vec<Value>, Value);

pub(super) fn target(format: Format) -> &'static str {
    match format {
        Format::OpenAi => "/v1/chat/completions",
        Format::OpenAiResponses => "/v1/responses",
        Format::Anthropic => "/v1/messages",
        _ => "/v1beta/models/m:streamGenerateContent?alt=sse",
    }
}

pub(super) fn reply(reply: &Scripted, format: Format) -> Rendered {
    let render = match format {
        Format::OpenAi => chat,
        Format::OpenAiResponses => responses,
        Format::Anthropic => anthropic,
        _ => gemini,
    };
    let (opening, closing, whole) = render(reply, reply.usage.unwrap_or((10, 5)));
    let write = |value: Value| {
        let put_in = |text: String, (index, call): (usize, &(_, _, String))| {
            text.replace(&slot(index).to_string(), &call.2)
        };
        reply.calls.iter().enumerate().fold(value.to_string(), put_in)
    };
    let [opening, closing] = [opening, closing].map(|events| events.into_iter().map(write).collect());
    Rendered { opening, closing, whole: write(whole) }
}

/// Stands for a call's arguments, which a `Value` could not hold with all their digits.
fn slot(index: usize) -> Value {
    format!("<arguments {index}>").into()
}

fn halves(text: &str) -> impl Iterator<Item = &str> {
    <[&str; 2]>::from(text.split_at(text.floor_char_boundary(text.len() / 2)))
        .into_iter()
        .filter(|half| !half.is_empty())
}

fn with(mut object: Value, key: &str, value: impl Into<Value>) -> Value {
    object[key] = value.into();
    object
}

pub(super) fn overflow(format: Format) -> Value {
    match format {
        Format::Anthropic => json!({ "type": "error", "error": {
            "type": "invalid_request_error", "message": "prompt is too long: 210000 tokens > 200000 maximum",
        } }),
        Format::Gemini => json!({ "error": {
            "code": 400,
            "message": "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
            "status": "INVALID_ARGUMENT",
        } }),
        _ => json!({ "error": {
            "message": "Your input is too long.", "type": "invalid_request_error", "code": "context_length_exceeded",
        } }),
    }
}

/// An event that tells of an overload.
pub(super) fn failure(format: Format) -> Value {
    let message = "Overloaded";
    match format {
        Format::OpenAi => json!({ "error": { "message": message, "type": "server_error" } }),
        Format::OpenAiResponses => {
            json!({ "type": "error", "code": "server_error", "message": message, "sequence_number": 99 })
        }
        Format::Anthropic => {
            json!({ "type": "error", "error": { "type": "overloaded_error", "message": message } })
        }
        _ => json!({ "error": { "code": 503, "message": message, "status": "UNAVAILABLE" } }),
    }
}

/// Its reasoning is written as OpenRouter writes it.
fn chat(reply: &Scripted, (input, output): (u64, u64)) -> Parts {
    let head = |object: &str, choices: Value| json!({ "id": "r", "object": object, "created": 1, "model": "m", "choices": choices });
    let chunk = |delta: Value, reason: Option<&str>| {
        head("chat.completion.chunk", json!([{ "index": 0, "delta": delta, "finish_reason": reason }]))
    };
    let mut deltas = vec![json!({ "role": "assistant", "content": "" })];
    let mut message = json!({ "role": "assistant", "content": reply.text });
    if let Some((text, signature)) = &reply.reasoning {
        let detail = |text: &str| json!({ "type": "reasoning.text", "index": 0, "text": text });
        deltas.extend(
            halves(text).map(|half| json!({ "reasoning": half, "reasoning_details": [detail(half)] })),
        );
        deltas.push(json!({ "reasoning_details": [with(detail(""), "signature", &**signature)] }));
        message["reasoning"] = json!(text);
        message["reasoning_details"] = json!([with(detail(text), "signature", &**signature)]);
    }
    deltas.extend(halves(&reply.text).map(|half| json!({ "content": half })));
    let call = |id, name, arguments| json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } });
    for (index, (id, name, arguments)) in reply.calls.iter().enumerate() {
        let pieces = halves(arguments).map(|half| json!({ "function": { "arguments": half } }));
        let pieces = [call(id, name, "")].into_iter().chain(pieces);
        deltas.extend(pieces.map(|piece| json!({ "tool_calls": [with(piece, "index", index)] })));
    }
    if !reply.calls.is_empty() {
        message["tool_calls"] =
            reply.calls.iter().map(|(id, name, arguments)| call(id, name, arguments)).collect();
    }
    let reason = finish(reply, ["stop", "tool_calls", "length"]);
    let usage =
        json!({ "prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output });
    let whole = head("chat.completion", json!([{ "index": 0, "message": message, "finish_reason": reason }]));
    (
        deltas.into_iter().map(|delta| chunk(delta, None)).collect(),
        vec![
            chunk(json!({}), Some(reason)),
            with(head("chat.completion.chunk", json!([])), "usage", usage.clone()),
        ],
        with(whole, "usage", usage),
    )
}

fn finish(reply: &Scripted, [done, called, cut_off]: [&'static str; 3]) -> &'static str {
    match reply.calls.is_empty() {
        _ if reply.is_cut_off => cut_off,
        true => done,
        false => called,
    }
}

fn responses(reply: &Scripted, (input, output): (u64, u64)) -> Parts {
    let status = finish(reply, ["completed", "completed", "incomplete"]);
    let mut items = Vec::new();
    if let Some((text, signature)) = &reply.reasoning {
        let summary = json!([{ "type": "summary_text", "text": text }]);
        let item =
            json!({ "type": "reasoning", "id": "rs", "summary": summary, "encrypted_content": signature });
        items.push((
            item,
            text,
            json!({ "type": "response.reasoning_summary_text.delta", "summary_index": 0 }),
        ));
    }
    if !reply.text.is_empty() {
        let content = json!([{ "type": "output_text", "text": reply.text, "annotations": [] }]);
        let item = json!({ "type": "message", "id": "msg", "role": "assistant", "status": status, "content": content });
        items.push((
            item,
            &reply.text,
            json!({ "type": "response.output_text.delta", "content_index": 0, "logprobs": [] }),
        ));
    }
    for (id, name, arguments) in &reply.calls {
        let item = json!({
            "type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name, "arguments": arguments, "status": status,
        });
        items.push((item, arguments, json!({ "type": "response.function_call_arguments.delta" })));
    }
    let begun = json!({
        "id": "r", "object": "response", "created_at": 1, "model": "m", "status": "in_progress", "output": [],
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    });
    let mut events = vec![json!({ "type": "response.created", "response": begun })];
    for (index, (item, text, delta)) in items.iter().enumerate() {
        let mut added = item.clone();
        for unfinished in ["encrypted_content", "arguments"].into_iter().filter(|key| item.get(key).is_some())
        {
            added[unfinished] = "".into();
        }
        let delta = with(with(delta.clone(), "output_index", index), "item_id", item["id"].clone());
        events.push(json!({ "type": "response.output_item.added", "output_index": index, "item": added }));
        events.extend(halves(text).map(|half| with(delta.clone(), "delta", half)));
        events.push(json!({ "type": "response.output_item.done", "output_index": index, "item": item }));
    }
    let mut whole =
        with(with(begun, "status", status), "output", Value::from_iter(items.into_iter().map(|item| item.0)));
    whole["usage"] = json!({
        "input_tokens": input, "output_tokens": output, "total_tokens": input + output,
        "input_tokens_details": { "cached_tokens": 0, "cache_write_tokens": 0 },
        "output_tokens_details": { "reasoning_tokens": 0 },
    });
    if reply.is_cut_off {
        whole["incomplete_details"] = json!({ "reason": "max_output_tokens" });
    }
    let last =
        json!({ "type": format!("response.{status}"), "response": whole, "sequence_number": events.len() });
    (
        events
            .into_iter()
            .enumerate()
            .map(|(number, event)| with(event, "sequence_number", number))
            .collect(),
        vec![last],
        whole,
    )
}

fn anthropic(reply: &Scripted, (input, output): (u64, u64)) -> Parts {
    let deltas = |kind: &str, key: &str, text| {
        halves(text).map(|half| json!({ "type": kind, key: half })).collect::<Vec<_>>()
    };
    // Each block as it starts, its deltas, and the block as it ends.
    let mut blocks = Vec::new();
    if let Some((text, signature)) = &reply.reasoning {
        let block = |text: &str, signature: &str| json!({ "type": "thinking", "thinking": text, "signature": signature });
        let signed = vec![json!({ "type": "signature_delta", "signature": signature })];
        blocks.push((
            block("", ""),
            [deltas("thinking_delta", "thinking", text), signed].concat(),
            block(text, signature),
        ));
    }
    if !reply.text.is_empty() {
        let block = |text: &str| json!({ "type": "text", "text": text });
        blocks.push((block(""), deltas("text_delta", "text", &reply.text), block(&reply.text)));
    }
    for (index, (id, name, arguments)) in reply.calls.iter().enumerate() {
        let block = |input| json!({ "type": "tool_use", "id": id, "name": name, "input": input });
        blocks.push((
            block(json!({})),
            deltas("input_json_delta", "partial_json", arguments),
            block(slot(index)),
        ));
    }
    let usage = json!({ "input_tokens": input - input / 2, "cache_read_input_tokens": input / 2, "output_tokens": 0 });
    let begun = json!({ "id": "r", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage });
    let mut events = vec![json!({ "type": "message_start", "message": begun }), json!({ "type": "ping" })];
    for (index, (start, deltas, _)) in blocks.iter().enumerate() {
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": start }));
        events.extend(
            deltas
                .iter()
                .map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
        );
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let reason = finish(reply, ["end_turn", "tool_use", "max_tokens"]);
    let mut whole = with(
        with(begun, "stop_reason", reason),
        "content",
        Value::from_iter(blocks.into_iter().map(|block| block.2)),
    );
    whole["usage"]["output_tokens"] = output.into();
    let delta = json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": { "output_tokens": output } });
    (events, vec![delta, json!({ "type": "message_stop" })], whole)
}

fn gemini(reply: &Scripted, (input, output): (u64, u64)) -> Parts {
    let chunk =
        |parts: &[Value]| json!({ "candidates": [{ "content": { "role": "model", "parts": parts } }] });
    let thoughts = reply.reasoning.iter().flat_map(|(text, _)| halves(text));
    let mut parts: Vec<_> = thoughts.map(|half| json!({ "text": half, "thought": true })).collect();
    parts.extend(halves(&reply.text).map(|half| json!({ "text": half })));
    let signed = parts.len();
    for (index, (id, name, _)) in reply.calls.iter().enumerate() {
        let call = json!({ "name": name, "args": slot(index) });
        parts.push(json!({ "functionCall": if id.is_empty() { call } else { with(call, "id", &**id) } }));
    }
    parts.push(json!({ "text": "" }));
    if let Some((_, signature)) = &reply.reasoning {
        parts[signed]["thoughtSignature"] = json!(signature);
    }
    let finished = |parts| {
        let mut last = chunk(parts);
        last["candidates"][0]["finishReason"] = finish(reply, ["STOP", "STOP", "MAX_TOKENS"]).into();
        let usage = json!({ "promptTokenCount": input, "candidatesTokenCount": output - output / 2, "thoughtsTokenCount": output / 2 });
        with(last, "usageMetadata", usage)
    };
    let (opening, closing) = parts.split_at(parts.len() - 1);
    (opening.chunks(1).map(chunk).collect(), vec![finished(closing)], finished(&parts))
}
