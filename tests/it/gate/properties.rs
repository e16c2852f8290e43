//! The gate against what sessions can really do, over generated configurations.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use toolrack::{Answer, Impact, Rack, RackBuilder, Ran, Tool};

use crate::support::{Sandbox, seeded};

/// The places of a configuration that vary, each with the values that it may have. Null leaves the key out.
fn choices() -> Vec<(&'static str, Value)> {
    let over =
        |least, approval| json!([{ "when": { "amount": { "minimum": least } }, "approval": approval }]);
    let by_kind = |kinds| json!([{ "when": { "kind": { "enum": kinds } }, "approval": "deny" }]);
    let hook =
        |tools, guard| json!({ "before": ["sh", "${config.dir}/guard.sh"], "tools": tools, "guard": guard });
    vec![
        ("/schema/properties/amount/maximum", json!([null, 50, 500, 5000])),
        ("/schema/properties/amount/type", json!(["number", "integer"])),
        ("/schema/properties/kind/enum", json!([["a", "b"], ["a"], ["b", "a", "c"], null])),
        ("/schema/properties/kind/default", json!([null, "a"])),
        ("/schema/properties/dry/default", json!([true, false, null])),
        ("/schema/properties/note", json!([null, { "type": "string" }])),
        ("/schema/required", json!([["amount"], null, ["amount", "kind"]])),
        ("/tools/defaults/approval", json!([null, "ask"])),
        ("/tools/tools/pay/approval", json!([null, "allow", "ask", "deny"])),
        ("/tools/tools/pay/enabled", json!([null, true, false])),
        ("/tools/tools/pay/repair", json!([null, false])),
        ("/tools/tools/pay/unknown_arguments", json!([null, "ignore"])),
        ("/tools/tools/pay/requires_env", json!([null, ["KEY"]])),
        ("/tools/tools/pay/description", json!([null, "Other words."])),
        (
            "/tools/tools/pay/arguments/amount",
            json!([null, { "maximum": 40 }, { "maximum": 400 }, { "value": 7 }, { "default": 7 }, { "name": "sum" }]),
        ),
        (
            "/tools/tools/pay/arguments/dry",
            json!([null, { "value": true }, { "value": false }, { "default": false }, { "const": true }]),
        ),
        (
            "/tools/tools/pay/rules",
            json!([
                null,
                over(20, "ask"),
                over(45, "ask"),
                over(20, "deny"),
                by_kind(json!(["a"])),
                by_kind(json!(["a", "b"]))
            ]),
        ),
        (
            "/tools/tools/pay/result",
            json!([null, { "omit": ["who.ssn"] }, { "omit": ["who"] }, { "fields": ["id"] }, { "fields": ["id", "who.name"] }, { "pick": "/who" }]),
        ),
        (
            "/tools/tools/small",
            json!([null, { "from": "pay" }, { "from": "pay", "approval": "ask" }, { "from": "pay", "arguments": { "amount": { "maximum": 10 } } }]),
        ),
        ("/tools/tools/say/command", json!([["echo", "{{ word }}"], ["echo", "secret", "{{ word }}"]])),
        (
            "/tools/tools/say/parameters/word",
            json!([{ "type": "string" }, { "type": "string", "maxLength": 2 }, { "type": "string", "default": "no" }]),
        ),
        ("/tools/tools/say/toolset", json!(["talk", "night"])),
        ("/tools/tools/say/read_only", json!([null, true])),
        ("/tools/hooks/guard", json!([null, hook(json!(["say"]), true), hook(json!(["say"]), false)])),
        ("/script", json!(["exit 0", "exit 1", "echo '{\"refuse\": \"no\"}'"])),
        ("/toolsets/default", json!([null, ["day"], ["night"], ["day", "night"], []])),
        ("/toolsets/toolsets/day/tools", json!([["pay"], ["say"], ["pay", "say"], ["*"]])),
        ("/toolsets/toolsets/day/includes", json!([null, ["night"]])),
        ("/toolsets/toolsets/day/exclude", json!([null, ["say"]])),
        ("/toolsets/toolsets/night/tools", json!([["pay"], ["pay", "say"], ["s*"]])),
        ("/toolsets/toolsets/night/requires_env", json!([null, ["KEY"]])),
    ]
}

/// For each of the [`choices`], a number that picks one. Half of them are the first, so that most tools can be called.
fn picks() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(prop_oneof![Just(0), 0..60_usize], choices().len())
}

fn project(picks: &[usize]) -> Value {
    let properties = json!({ "amount": {}, "kind": { "type": "string" }, "dry": { "type": "boolean" } });
    let mut project = json!({
        "schema": { "type": "object", "properties": properties },
        "tools": { "tools": { "say": { "description": "Say a word." } } },
    });
    for ((pointer, values), pick) in choices().into_iter().zip(picks) {
        let value = &values[pick % values.as_array().unwrap().len()];
        if !value.is_null() {
            *pointer.split('/').skip(1).fold(&mut project, |outer, key| &mut outer[key]) = value.clone();
        }
    }
    project
}

/// Writes `project` to the sandbox. The calls that reach the handler of `pay` are added to `sent`.
fn rack(sandbox: &Sandbox, project: &Value, sent: &Arc<std::sync::Mutex<Value>>) -> RackBuilder {
    sandbox
        .write("conf/tools.yaml", project["tools"].to_string())
        .write("conf/toolsets.yaml", project["toolsets"].to_string());
    sandbox.write("conf/guard.sh", project["script"].as_str().unwrap());
    let (schema, sent) = (project["schema"].clone(), Arc::clone(sent));
    let pay = Tool::new("pay", "Pay.", schema.clone(), move |mut arguments: Value, _| {
        // A handler takes the defaults that its schema shows.
        for (name, parameter) in schema["properties"].as_object().unwrap() {
            if arguments[name].is_null() && !parameter["default"].is_null() {
                arguments[name] = parameter["default"].clone();
            }
        }
        arguments.sort_all_objects();
        *sent.lock().unwrap() = arguments;
        async { Ok(json!({ "id": "=id", "who": { "name": "=name", "ssn": "=ssn" } })) }
    });
    let path = std::env::var("PATH").unwrap();
    Rack::builder().inherit_env(false).var("PATH", path).tool(pay).config_dir(sandbox.dir().join("conf"))
}

/// What became of a call that ran.
#[derive(Debug)]
struct Seen {
    was_asked: bool,
    sent: Value,
    shown: BTreeSet<&'static str>,
}

fn calls() -> Vec<(&'static str, Value)> {
    let mut calls =
        vec![("say", json!({})), ("say", json!({ "word": "long" })), ("say", json!({ "word": "ab" }))];
    let amounts = json!([{}, { "amount": 5 }, { "amount": 30.5 }, { "amount": "30" }, { "amount": 300 }, { "amount": 3000 }, { "sum": 5 }]);
    let others = json!([{}, { "kind": "a" }, { "kind": "b" }, { "kind": "c" }, { "kind": "a", "dry": false }, { "kind": "a", "note": "x" }]);
    for (amount, other) in amounts
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|amount| others.as_array().unwrap().iter().map(move |other| (amount, other)))
    {
        let both: Value = [amount, other].iter().flat_map(|part| part.as_object().unwrap().clone()).collect();
        calls.extend([("pay", both.clone()), ("small", both)]);
    }
    calls
}

/// Makes every call in every session, and names each.
async fn observe(sandbox: &Sandbox, project: &Value) -> Vec<(String, Option<Seen>)> {
    let sent = Arc::default();
    let rack = rack(sandbox, project, &sent).build().await.unwrap();
    let mut all = Vec::new();
    for (toolset, key) in
        [None, Some("day"), Some("night")].into_iter().flat_map(|toolset| [(toolset, ""), (toolset, "set")])
    {
        let asked = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&asked);
        let approver = move |_| {
            flag.store(true, Ordering::Relaxed);
            async { Answer::Once }
        };
        let session = rack.session().root(sandbox.dir()).var("KEY", key).approver(approver);
        let session =
            toolset.into_iter().fold(session, |session, name| session.toolsets([name])).open().await.unwrap();
        for (tool, arguments) in calls() {
            let outcome = session.call(tool, &arguments.to_string()).await;
            let content = outcome.content();
            let seen = Seen {
                was_asked: asked.swap(false, Ordering::Relaxed),
                sent: if tool == "say" { content.into() } else { sent.lock().unwrap().take() },
                shown: ["=id", "=name", "=ssn"].into_iter().filter(|field| content.contains(field)).collect(),
            };
            all.push((
                format!("{tool} {arguments} in {toolset:?}, with KEY={key}"),
                (outcome.ran() != Ran::No).then_some(seen),
            ));
        }
    }
    all
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

#[test]
fn whatever_lets_a_session_do_or_see_more_is_called_a_widening() {
    let runtime = runtime();
    let [widenings, compared] = [Cell::new(0), Cell::new(0)];
    let edits = prop::collection::vec((0..choices().len(), 0..60_usize), 1..3);
    let outcome = TestRunner::new(seeded(300)).run(&(picks(), edits), |(mut picks, edits)| {
        let old = project(&picks);
        edits.into_iter().for_each(|(place, pick)| picks[place] = pick);
        let new = project(&picks);
        let sandbox = Sandbox::new();
        runtime.block_on(async {
            // A configuration with a mistake does not load, and so lets nothing through.
            let Ok(lock) = rack(&sandbox, &old, &Arc::default()).check().lock().await else { return Ok(()) };
            let Ok(diff) = rack(&sandbox, &new, &Arc::default()).check().diff(lock).await else {
                return Ok(());
            };
            if old == new || diff.changes().iter().any(|change| change.impact() == Impact::Widening) {
                widenings.set(widenings.get() + usize::from(old != new));
                return Ok(());
            }
            compared.set(compared.get() + 1);
            for ((call, before), (_, now)) in
                observe(&sandbox, &old).await.into_iter().zip(observe(&sandbox, &new).await)
            {
                let Some(now) = now else { continue };
                let is_no_more = before.as_ref().is_some_and(|before| {
                    now.was_asked >= before.was_asked
                        && now.sent == before.sent
                        && now.shown.is_subset(&before.shown)
                });
                prop_assert!(
                    is_no_more,
                    "{call}\nwas {before:?}\nis {now:?}\n{diff}\nold: {old}\nnew: {new}"
                );
            }
            Ok(())
        })
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(widenings.get() > 30 && compared.get() > 30, "{widenings:?} widenings, and {compared:?} others");
}

/// Writes `value` as YAML with its keys in another order, with comments, and with an alias for each repeated list.
fn respelt(value: &Value, turn: usize, anchors: &mut Vec<Value>) -> String {
    match value {
        Value::Object(keys) => {
            let mut entries: Vec<_> = keys.iter().rev().collect();
            entries.rotate_left(turn % keys.len().max(1));
            let entries =
                entries.into_iter().map(|(key, inner)| format!("{key}: {}", respelt(inner, turn, anchors)));
            format!("{{ # A comment.\n {} }}", entries.collect::<Vec<_>>().join(",\n "))
        }
        Value::Array(_) => match anchors.iter().position(|earlier| earlier == value) {
            Some(number) => format!("*a{number} "),
            None => {
                anchors.push(value.clone());
                format!("&a{} {value}", anchors.len() - 1)
            }
        },
        single => single.to_string(),
    }
}

#[test]
fn a_comment_a_reordering_an_anchor_or_a_split_into_layers_is_no_change() {
    let runtime = runtime();
    let compared = Cell::new(0);
    let outcome = TestRunner::new(seeded(60)).run(&(picks(), any::<usize>()), |(picks, turn)| {
        let whole = project(&picks);
        let sandbox = Sandbox::new();
        let builder = rack(&sandbox, &whole, &Arc::default());
        let Ok(lock) = runtime.block_on(builder.clone().check().lock()) else { return Ok(()) };
        let written = sandbox.read(&lock);

        // Some keys of each tool go to a lower layer.
        let mut upper = whole["tools"].clone();
        let mut lower = json!({ "tools": {} });
        for (name, entry) in upper["tools"].as_object_mut().unwrap() {
            let keys: Vec<_> = entry.as_object().unwrap().keys().cloned().collect();
            for (_, key) in keys.iter().enumerate().skip(1).filter(|(index, _)| turn >> index & 1 == 1) {
                lower["tools"][name][key] = entry.as_object_mut().unwrap().shift_remove(key).unwrap();
            }
        }
        for (file, value) in [
            ("base/tools.yaml", &lower),
            ("conf/tools.yaml", &upper),
            ("conf/toolsets.yaml", &whole["toolsets"]),
        ] {
            sandbox.write(file, respelt(value, turn, &mut Vec::new()));
        }
        let pay = Tool::new("pay", "Pay.", whole["schema"].clone(), async |_: Value, _| Ok(""));
        let layered = Rack::builder()
            .tool(pay)
            .config_dir(sandbox.dir().join("base"))
            .config_dir(sandbox.dir().join("conf"));
        let diff = runtime.block_on(layered.clone().check().diff(&lock)).unwrap();
        prop_assert!(diff.changes().is_empty(), "{diff}");
        runtime.block_on(layered.check().lock()).unwrap();
        prop_assert_eq!(sandbox.read(&lock), written);
        compared.set(compared.get() + 1);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(compared.get() > 20, "{compared:?}");
}
