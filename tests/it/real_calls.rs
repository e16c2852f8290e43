//! Real schemas and calls, from the Berkeley Function Calling Leaderboard's data.

use serde_json::{Value, json};
use toolrack::{Rack, Session};

use crate::support::Sandbox;

/// Every case: `{id, tools: {NAME: {description, input_schema}}, calls: [{name, arguments, valid}]}`.
pub(crate) fn cases() -> Vec<Value> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/bfcl/calls.jsonl");
    std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The case's tools, declared in a file, each giving back the arguments that reach it.
async fn declared(case: &Value) -> Session {
    let mut tools = case["tools"].clone();
    for tool in tools.as_object_mut().unwrap().values_mut() {
        tool["command"] = json!(["cat"]);
        tool["stdin"] = json!("{{ . }}");
    }
    let sandbox = Sandbox::configured(&json!({ "tools": tools }).to_string(), "");
    let rack = Rack::builder().config_dir(sandbox.dir().join("conf")).build().await;
    rack.unwrap_or_else(|error| panic!("{}: {error}", case["id"])).session().open().await.unwrap()
}

/// `value` with its numbers and booleans as strings, wherever the schema says that they are none.
fn stringified(value: &Value, schema: &Value) -> Value {
    match value {
        Value::Object(entries) => entries
            .iter()
            .map(|(key, inner)| (key.clone(), stringified(inner, &schema["properties"][key])))
            .collect(),
        Value::Array(items) => items.iter().map(|item| stringified(item, &schema["items"])).collect(),
        Value::Number(_) | Value::Bool(_) if schema["type"].is_string() => value.to_string().into(),
        other => other.clone(),
    }
}

#[tokio::test]
#[ignore = "needs ../shared/bfcl/calls.jsonl"]
async fn valid_calls_arrive_unchanged_and_the_others_are_refused_or_have_their_repair_listed() {
    let (mut valid, mut as_strings, mut refused, mut repaired) = (0, 0, 0, 0);
    for case in cases() {
        let session = declared(&case).await;
        for call in case["calls"].as_array().unwrap() {
            let (name, arguments) = (call["name"].as_str().unwrap(), &call["arguments"]);
            let outcome = session.call(name, &arguments.to_string()).await;
            if call["valid"] == false {
                assert!(
                    !outcome.is_ok() || !outcome.repairs().is_empty(),
                    "{} passed unremarked",
                    case["id"]
                );
                *(if outcome.is_ok() { &mut repaired } else { &mut refused }) += 1;
                continue;
            }
            let arrived = |content: &str| serde_json::from_str::<Value>(content).ok();
            assert_eq!(
                (arrived(outcome.content()).as_ref(), outcome.repairs()),
                (Some(arguments), &[][..]),
                "{}: {outcome:?}",
                case["id"]
            );
            let sloppy = stringified(arguments, &case["tools"][name]["input_schema"]);
            let outcome = session.call(name, &sloppy.to_string()).await;
            assert_eq!(arrived(outcome.content()).as_ref(), Some(arguments), "{}: {outcome:?}", case["id"]);
            valid += 1;
            as_strings += usize::from(sloppy != *arguments);
        }
    }
    println!(
        "{valid} valid, {as_strings} of them changed by sending strings; {refused} refused, {repaired} repaired"
    );
    assert_eq!((valid, refused + repaired), (760, 23));
}
