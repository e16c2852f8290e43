//! The rules that providers hold a history to.

use std::collections::HashSet;

use serde_json::Value;
use toolrack::Format;

enum Step<'a> {
    /// Its id, and whether its arguments are an object.
    Call(&'a str, bool),
    Result(&'a str),
    /// Anything that may not come between a call and its result.
    Other,
}

pub(super) fn verify(format: Format, body: &Value) -> Result<(), String> {
    let history = ["messages", "input", "contents"].iter().find_map(|key| body[key].as_array());
    let history = history.filter(|history| !history.is_empty()).ok_or("the history is empty")?;
    let (mut used, mut open) = (HashSet::new(), Vec::new());
    for step in history.iter().flat_map(|message| steps(format, message)).chain([Step::Other]) {
        match step {
            Step::Call(id, false) => {
                return Err(format!("the arguments of the call `{id}` are not an object"));
            }
            Step::Call("", _) if format == Format::Gemini => open.push(""),
            Step::Call(id, _) if id.is_empty() || !used.insert(id) => {
                return Err(format!("the id `{id}` is not unique"));
            }
            Step::Call(id, _) => open.push(id),
            Step::Result(id) => {
                let place = open.iter().position(|call| *call == id);
                open.remove(place.ok_or_else(|| format!("the result `{id}` answers no call"))?);
            }
            Step::Other if open.is_empty() => {}
            Step::Other => return Err(format!("the calls {open:?} have no result")),
        }
    }
    Ok(())
}

fn steps(format: Format, message: &Value) -> Vec<Step<'_>> {
    fn id(value: &Value) -> &str {
        value.as_str().unwrap_or_default()
    }
    let holds_object = |text: &Value| id(text).parse().is_ok_and(|arguments: Value| arguments.is_object());
    let list = |key: &str| message[key].as_array().into_iter().flatten();
    let (role, kind) = (id(&message["role"]), id(&message["type"]));
    let inner: Vec<_> = match (format, role, kind) {
        (Format::OpenAi, "tool", _) => return vec![Step::Result(id(&message["tool_call_id"]))],
        (Format::OpenAi, ..) => list("tool_calls")
            .map(|call| Step::Call(id(&call["id"]), holds_object(&call["function"]["arguments"])))
            .collect(),
        (Format::OpenAiResponses, _, "function_call") => {
            return vec![Step::Call(id(&message["call_id"]), holds_object(&message["arguments"]))];
        }
        (Format::OpenAiResponses, _, "function_call_output") => {
            return vec![Step::Result(id(&message["call_id"]))];
        }
        (Format::OpenAiResponses, ..) => Vec::new(),
        _ => list("content")
            .chain(list("parts"))
            .filter_map(|part| {
                match (id(&part["type"]), part.get("functionCall"), part.get("functionResponse")) {
                    ("tool_use", ..) => Some(Step::Call(id(&part["id"]), part["input"].is_object())),
                    ("tool_result", ..) => Some(Step::Result(id(&part["tool_use_id"]))),
                    (_, Some(call), _) => {
                        Some(Step::Call(id(&call["id"]), call.get("args").is_none_or(Value::is_object)))
                    }
                    (_, _, Some(result)) => Some(Step::Result(id(&result["id"]))),
                    _ => (role == "user").then_some(Step::Other),
                }
            })
            .collect(),
    };
    // All results have to be in the one message after the calls.
    match role {
        "user" => inner.into_iter().chain([Step::Other]).collect(),
        _ => [Step::Other].into_iter().chain(inner).collect(),
    }
}
