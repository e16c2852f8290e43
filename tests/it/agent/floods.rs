//! A model that sends more calls than anyone could want.

use toolrack::Format;

use super::agent;
use super::mock::{Mock, Scripted};
use crate::support::Sandbox;

#[test]
fn a_reply_with_a_flood_of_calls_is_given_up_in_every_format() {
    let block = r#"{"type":"tool_use","id":"c","name":"todo"}"#;
    let item = r#"{"type":"function_call","name":"todo"}"#;
    let part = r#"{"functionCall":{"name":"todo"}}"#;
    let entry = r#"{"index":NUMBER,"function":{"name":"todo"}}"#;
    let candidate = r#"{"candidates":[{"content":{"parts":[CALLS]}}]}"#;
    let delta = r#"{"choices":[{"delta":{"tool_calls":[CALLS]}}]}"#;
    let block_start = r#"{"type":"content_block_start","index":NUMBER,"content_block":CALLS}"#;
    for (format, call, whole, event) in [
        (Format::OpenAi, entry, r#"{"choices":[{"message":{"tool_calls":[CALLS]}}]}"#, delta),
        (
            Format::OpenAiResponses,
            item,
            r#"{"output":[CALLS]}"#,
            r#"{"type":"response.output_item.done","item":CALLS}"#,
        ),
        (Format::Anthropic, block, r#"{"type":"message","content":[CALLS]}"#, block_start),
        (Format::Gemini, part, candidate, candidate),
    ] {
        let numbered =
            |text: &str| Vec::from_iter((0..10_001).map(|n| text.replace("NUMBER", &n.to_string())));
        let stream = numbered(&format!("data: {}\n\n", event.replace("CALLS", call))).concat();
        for body in [whole.replace("CALLS", &numbered(call).join(",")), stream] {
            let mock = Mock::script(format, vec![Scripted::status(200, body)]);
            agent(&Sandbox::new(), &mock, &["Go."]).says("the limit of 10000 calls and other parts").exits(1);
            assert_eq!(mock.seen().len(), 1);
        }
    }
}
