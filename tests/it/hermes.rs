//! Calls that were written for Hermes Agent.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// The size of Hermes Agent 0.19.0's own definitions of the same tools.
const HERMES_CHARACTERS: usize = 58_895;

#[test]
fn the_definitions_are_at_most_a_third_as_long_as_hermess() {
    let definitions = Sandbox::new().run(&["schema", "--all"]).exits(0).json();
    let characters = definitions.to_string().chars().count();
    assert!(characters <= HERMES_CHARACTERS / 3, "{characters}");
}

#[test]
fn a_parameter_for_profiles_is_refused_with_the_reason_unless_it_says_nothing() {
    let sandbox = Sandbox::new();
    for (tool, mut arguments, key, said, unsaid) in [
        ("write_file", json!({ "path": "a", "content": "x" }), "cross_profile", json!(true), json!(false)),
        (
            "patch",
            json!({ "path": "a", "old_string": "x", "new_string": "y" }),
            "cross_profile",
            json!(true),
            json!(null),
        ),
        ("session_search", json!({}), "profile", json!("work"), json!("")),
    ] {
        let mut call = |value| {
            arguments[key] = value;
            sandbox.run(&["call", tool, &arguments.to_string(), "--json"])
        };
        let refusal = call(said).exits(1).json();
        assert!(refusal["content"].as_str().unwrap().contains("no profiles"), "{refusal}");
        assert_eq!(refusal["ran"], "no");
        assert_eq!(call(unsaid).exits(0).json()["repairs"][0]["path"], key);
    }
    assert_eq!(sandbox.read("a"), "y");
}

/// The parameters of `theirs` that `ours` lacks. The others must take what they take there.
fn lacking(path: &str, ours: &Value, theirs: &Value) -> Vec<String> {
    let list = |schema: &Value, key: &str| schema[key].as_array().cloned().unwrap_or_default();
    assert_eq!(ours["type"], theirs["type"], "{path}");
    assert!(list(theirs, "enum").iter().all(|choice| list(ours, "enum").contains(choice)), "{path}");
    assert!(list(ours, "required").iter().all(|key| list(theirs, "required").contains(key)), "{path}");
    if !ours["default"].is_null() && !theirs["default"].is_null() {
        let [ours, theirs] = [ours, theirs].map(|schema| schema["default"].to_string().replace(".0", ""));
        assert_eq!(ours, theirs, "{path}");
    }
    let mut found = theirs.get("items").map(|items| lacking(path, &ours["items"], items)).unwrap_or_default();
    for (key, schema) in theirs["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{key}");
        found.extend(
            ours["properties"].get(key).map_or_else(|| vec![path.clone()], |own| lacking(&path, own, schema)),
        );
    }
    found
}

#[test]
#[ignore = "needs ../shared"]
fn every_core_tool_is_there_with_its_parameters() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/reference/hermes-interface.json");
    let hermes: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    let definitions = Sandbox::new().run(&["schema", "--all"]).exits(0).json();
    let mut missing = Vec::new();
    for name in hermes["core"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()) {
        let ours = definitions.as_array().unwrap().iter().find(|tool| tool["function"]["name"] == name);
        missing.extend(lacking(
            name,
            &ours.expect(name)["function"]["parameters"],
            &hermes["tools"][name]["parameters"],
        ));
    }
    assert_eq!(missing, ["write_file.cross_profile", "patch.cross_profile", "session_search.profile"]);
}

#[cfg(feature = "files")]
#[tokio::test]
async fn a_registry_called_with_no_session_gives_the_same_reason() {
    let sandbox = Sandbox::new();
    let ctx = toolrack::Context::test().with_root(sandbox.dir());
    let write = async |flag: bool| {
        let arguments = json!({ "path": "a", "content": "x", "cross_profile": flag });
        toolrack::Builtins.call("write_file", &arguments.to_string(), &ctx).await
    };
    assert!(write(true).await.unwrap_err().message().contains("no profiles"));
    write(false).await.unwrap();
    assert_eq!(sandbox.read("a"), "x");
}
