//! What is made of a reply, and what goes back.

use serde_json::{Value, json};
use toolrack::Format;

use super::{Talk, events, note, notebook};
use crate::agent::agent;
use crate::agent::mock::{Mock, PROVIDERS, Scripted};

/// A stream of exactly these events.
pub(super) fn stream(events: &[Value]) -> Scripted {
    Scripted::status(200, events.iter().map(|event| format!("data: {event}\r\n\r\n")).collect::<String>())
}

fn chunk(delta: Value, reason: Option<&str>) -> Value {
    json!({ "choices": [{ "delta": delta, "finish_reason": reason }] })
}

#[test]
fn several_calls_in_a_reply_all_run_whether_it_is_streamed_or_not() {
    for format in PROVIDERS {
        let streamed = note("a", "één 語")
            .with_call("b", "note", r#"{"text": "two"}"#)
            .with_text("On it.")
            .with_usage(70, 9);
        for reply in [streamed.clone(), streamed.plain()] {
            let talk = Talk::completed(format, [reply]);
            assert_eq!(talk.notes, ["één 語", "two"], "{format}");
            let heard: String =
                events(&talk.run, "text").iter().map(|event| event["text"].as_str().unwrap()).collect();
            assert_eq!(heard, "On it.Done.", "{format}");
            assert_eq!(talk.end()["usage"], json!({ "input_tokens": 80, "output_tokens": 14 }), "{format}");
            assert!(
                ["Be brief.", "Keep a note.", "On it."].iter().all(|part| talk.last_body().contains(part)),
                "{format}"
            );
        }
    }
}

#[test]
fn a_connection_serves_more_than_one_turn() {
    for format in PROVIDERS {
        let talk = Talk::completed(format, ["a", "b", "c", "d"].map(|id| note(id, id)));
        assert!(talk.mock.seen().iter().all(|seen| seen.connection < 3), "{format}");
    }
}

#[test]
fn reasoning_and_its_signature_go_back_untouched() {
    let (text, signature) = ("Let me think.", "c2ln+/==");
    for (format, place, expected) in [
        (Format::OpenAi, "/messages/2/reasoning", json!(text)),
        (
            Format::OpenAi,
            "/messages/2/reasoning_details",
            json!([{ "type": "reasoning.text", "index": 0, "text": text, "signature": signature }]),
        ),
        (
            Format::OpenAiResponses,
            "/input/1",
            json!({ "type": "reasoning", "id": "rs", "summary": [{ "type": "summary_text", "text": text }], "encrypted_content": signature }),
        ),
        (
            Format::Anthropic,
            "/messages/1/content/0",
            json!({ "type": "thinking", "thinking": text, "signature": signature }),
        ),
        (
            Format::Gemini,
            "/contents/1/parts",
            json!([
                { "text": text, "thought": true },
                { "functionCall": { "id": "a", "name": "note", "args": { "text": "x" } }, "thoughtSignature": signature },
            ]),
        ),
    ] {
        let talk = Talk::completed(format, [note("a", "x").with_reasoning(text, signature)]);
        assert_eq!(talk.mock.requests()[1].pointer(place), Some(&expected), "{}", talk.last_body());
        assert_eq!(events(&talk.run, "reasoning").len(), 2, "{format}");
    }
}

#[test]
fn signatures_are_dropped_only_once_the_system_prompt_has_changed() {
    for format in PROVIDERS {
        let replies =
            [vec![note("a", "kept").with_reasoning("Hm.", "c2ln")], vec![Scripted::text("Done."); 3]];
        let (mock, sandbox) = (Mock::script(format, replies.concat()), notebook(""));
        agent(&sandbox, &mock, &["One.", "--yes", "--system", "Old."]).exits(0);
        agent(&sandbox, &mock, &["Two.", "--resume", "last"]).exits(0);
        agent(&sandbox, &mock, &["Three.", "--resume", "last", "--system", "New."]).exits(0);
        let [same, changed] = [2, 3].map(|number| mock.seen().remove(number).body);
        assert!(
            same.contains("c2ln") && !changed.contains("c2ln") && changed.contains("kept"),
            "{same}\n{changed}"
        );
        assert_eq!(changed.contains("skip_thought_signature_validator"), format == Format::Gemini);
    }
}

#[test]
fn a_repeated_or_empty_call_id_is_replaced_in_the_history_too() {
    for format in PROVIDERS {
        let twice =
            |id, texts: [&str; 2]| Scripted::calls(&texts.map(|text| (id, "note", json!({ "text": text }))));
        let talk =
            Talk::completed(format, [twice("same", ["1", "2"]), note("same", "3"), twice("", ["4", "5"])]);
        assert_eq!(talk.notes, ["1", "2", "3", "4", "5"], "{format}");
        assert_eq!(talk.last_body().matches(r#""same""#).count(), 2, "{format}: one call and its result");
    }
}

#[test]
fn an_id_that_the_provider_would_refuse_is_replaced_and_gemini_gets_none_that_it_did_not_give() {
    for (format, id) in
        [(Format::Anthropic, "functions.note:0".into()), (Format::OpenAiResponses, "i".repeat(65))]
    {
        assert!(
            !Talk::completed(format, [note(&id, "x")]).last_body().contains(&format!("\"{id}\"")),
            "{format}"
        );
    }
    assert!(!Talk::completed(Format::Gemini, [note("", "x")]).last_body().contains(r#""id""#));
}

#[test]
fn no_call_of_a_cut_off_reply_runs_and_the_conversation_goes_on() {
    for format in PROVIDERS {
        let torn = if format == Format::Gemini { "{}" } else { r#"{"text": "ha"# };
        let talk = Talk::completed(format, [note("a", "whole").with_call("b", "note", torn).cut_off()]);
        assert_eq!(talk.notes, [""; 0], "{format}");
        let ran: Vec<_> = events(&talk.run, "result").iter().map(|result| result["ran"].clone()).collect();
        assert_eq!(ran, ["no", "no"], "{format}");
    }
}

#[test]
fn arguments_keep_their_digits_and_sloppy_ones_are_repaired_and_echoed_as_json() {
    let digits = "123456789012345678901234567890";
    for format in PROVIDERS {
        let reply = Scripted::default().with_call("a", "note", &format!(r#"{{"n":{digits}}}"#));
        let escaped = Talk::completed(format, [reply]).last_body().replace('\\', "");
        assert!(escaped.contains(&format!(r#"{{"n":{digits}}}"#)), "{escaped}");
    }
    for &format in &PROVIDERS[..3] {
        let talk = Talk::completed(format, [Scripted::default().with_call("a", "note", "{'text': 'x',}")]);
        assert_eq!(talk.notes, ["x"], "{format}");
        assert_ne!(events(&talk.run, "result")[0]["repairs"], json!([]), "{format}");
    }
}

#[test]
fn a_server_that_bends_the_chat_format_is_understood_and_gets_its_own_fields_back() {
    let call = |text: &str| json!({ "function": { "name": "note", "arguments": { "text": text } }, "extra_content": { "sig": text } });
    let reply = stream(&[
        json!({ "choices": [], "error": null }),
        chunk(json!({ "reasoning_content": "Hm", "channel": "analysis", "content": null }), None),
        chunk(json!({ "reasoning_content": "Hm", "channel": "analysis" }), None),
        chunk(json!({ "tool_calls": [call("1"), call("2")] }), Some("stop")),
    ]);
    let talk = Talk::completed(Format::OpenAi, [reply]);
    assert_eq!(talk.notes, ["1", "2"]);
    let echoed = &talk.mock.requests()[1]["messages"][2];
    assert_eq!([&echoed["reasoning_content"], &echoed["channel"]], ["HmHm", "analysis"]);
    assert_eq!(echoed["tool_calls"][1]["extra_content"], json!({ "sig": "2" }));
    // It counted no tokens.
    let estimate = &events(&talk.run, "reply")[0]["usage"];
    assert_eq!(estimate["input_tokens"], 86);
    assert_ne!(estimate["output_tokens"], 0);
}

#[test]
fn a_refusal_ends_the_run_with_its_reason() {
    let refusal = json!({ "type": "message", "content": [{ "type": "refusal", "refusal": "Not that." }] });
    for (format, event, words) in [
        (Format::OpenAi, chunk(json!({ "refusal": "Not that." }), Some("stop")), "Not that."),
        (
            Format::OpenAiResponses,
            json!({ "type": "response.completed", "response": { "output": [refusal] } }),
            "Not that.",
        ),
        (
            Format::Anthropic,
            json!({ "type": "message_delta", "delta": { "stop_reason": "refusal" } }),
            "stopped the reply",
        ),
        (Format::Gemini, json!({ "promptFeedback": { "blockReason": "SAFETY" } }), "SAFETY"),
    ] {
        let talk = Talk::with("", format, vec![stream(&[event])]);
        assert_eq!(talk.end()["status"], "refused", "{format}");
        talk.run.exits(1).says(words);
    }
}

#[test]
fn anthropic_is_asked_to_cache_and_a_paused_turn_is_sent_again() {
    let paused = json!({ "type": "message", "content": [{ "type": "text", "text": "So far." }], "stop_reason": "pause_turn" });
    let request =
        Talk::completed(Format::Anthropic, [Scripted::status(200, paused)]).mock.requests().remove(1);
    assert_eq!(request["messages"][1]["content"][0]["text"], "So far.");
    assert_eq!(
        [&request["cache_control"]["type"], &request["system"][0]["cache_control"]["type"]],
        ["ephemeral"; 2]
    );
}

#[test]
fn gemini_is_sent_the_same_request_with_its_token_until_the_reply_is_whole() {
    let part = |text: &str, reason: &str, token: Option<&str>| {
        let candidate = json!({ "content": { "parts": [{ "text": text }] }, "finishReason": reason, "continuationToken": token });
        let usage = json!({ "promptTokenCount": 10, "candidatesTokenCount": 2 });
        stream(&[json!({ "candidates": [candidate], "usageMetadata": usage })])
    };
    let first = part("One, ", "CONTINUATION", Some("dG9r"));
    let talk = Talk::with("", Format::Gemini, vec![first.clone(), part("two.", "STOP", None)]);
    assert_eq!(talk.end()["answer"], "One, two.");
    assert_eq!(talk.end()["usage"], json!({ "input_tokens": 20, "output_tokens": 4 }));
    let mut expected = talk.mock.requests().remove(0);
    expected["continuationToken"] = json!("dG9r");
    assert_eq!(talk.mock.requests()[1], expected);

    let stuck = Talk::with("", Format::Gemini, vec![first; 9]);
    assert_eq!(stuck.end()["status"], "cut_off");
    assert_eq!(stuck.mock.seen().len(), 2);
}

#[test]
fn a_turn_that_paused_after_a_compaction_goes_on_with_its_summary() {
    let delta =
        |content| json!({ "type": "compaction_delta", "content": content, "encrypted_content": "c2ln" });
    let reply = stream(&[
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "compaction" } }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta("So") }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta("So far.") }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "compaction" } }),
    ]);
    assert_eq!(
        Talk::completed(Format::Anthropic, [reply]).mock.requests()[1]["messages"][1]["content"],
        json!([{ "type": "compaction", "content": "So far.", "encrypted_content": "c2ln" }])
    );
}

#[test]
fn commentary_is_no_part_of_the_answer_and_goes_back_with_its_phase() {
    let message = |phase, text| {
        let content = json!([{ "type": "output_text", "text": text }]);
        json!({ "type": "message", "role": "assistant", "phase": phase, "content": content })
    };
    let reply = |output: &[Value]| Scripted::status(200, json!({ "status": "completed", "output": output }));
    let commentary = message("commentary", "Looking.");
    let answered = reply(&[commentary.clone(), message("final_answer", "Found.")]);
    assert_eq!(Talk::with("", Format::OpenAiResponses, vec![answered]).end()["answer"], "Found.");

    let talk = Talk::completed(Format::OpenAiResponses, [reply(std::slice::from_ref(&commentary))]);
    assert_eq!(talk.mock.requests()[1]["input"][1], commentary);
}

#[test]
fn thinking_inside_a_list_of_contents_is_shown_and_sent_back() {
    let thinking = |text| json!({ "type": "thinking", "thinking": [{ "type": "text", "text": text }] });
    let call = json!({ "id": "a", "function": { "name": "note", "arguments": { "text": "x" } } });
    let reply = stream(&[
        chunk(json!({ "content": [thinking("Let me ")] }), None),
        chunk(json!({ "content": [thinking("think."), { "type": "text", "text": "On " }] }), None),
        chunk(json!({ "content": "it.", "tool_calls": [call] }), Some("tool_calls")),
    ]);
    let talk = Talk::completed(Format::OpenAi, [reply]);
    assert_eq!(events(&talk.run, "reasoning").len(), 2);
    assert_eq!(
        talk.mock.requests()[1]["messages"][2]["content"],
        json!([thinking("Let me think."), { "type": "text", "text": "On it." }])
    );
}

#[test]
fn a_prompt_that_the_server_has_cut_is_reported() {
    let prompt = "Many words. ".repeat(3000);
    for (counted, is_reported) in [(2047, true), (9001, false)] {
        let mock = Mock::script(Format::OpenAi, vec![Scripted::text("Hi.").with_usage(counted, 1)]);
        let run = agent(&notebook(""), &mock, &[&prompt]).exits(0);
        assert_eq!(run.stderr.contains("probably cut the prompt"), is_reported, "{}", run.stderr);
    }
}
