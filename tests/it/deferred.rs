//! Big catalogues: tools that a model finds by searching.

use serde_json::{Value, json};

use crate::support::{Sandbox, reply};

fn catalogue(count: usize) -> String {
    let tool = |n| {
        format!(
            "  tool_{n}: {{ description: Reports on topic{n}., toolset: many, parameters: {{ n: {{ type: integer }} }}, command: [echo, '{{{{ n }}}}'] }}\n"
        )
    };
    format!("tools:\n{}", (0..count).map(tool).collect::<String>())
}

#[test]
fn the_two_stand_ins_appear_only_when_something_is_deferred() {
    assert!(!Sandbox::configured(&catalogue(1), "").run(&["list"]).exits(0).stdout.contains("tool_search"));
    let sandbox = Sandbox::configured(&catalogue(3), "toolsets:\n  many: { defer: true }\n");
    assert_eq!(sandbox.offered(&["--toolset", "many"]), ["tool_call", "tool_search"]);
    assert_eq!(sandbox.offered(&["--toolset", "readonly"]), ["read_file", "search_files"]);
    assert_eq!(
        sandbox.offered(&["--toolset", "many", "--disable", "tool_search"]),
        ["tool_0", "tool_1", "tool_2"]
    );
}

#[test]
fn two_hundred_tools_stay_within_the_budget_and_any_of_them_can_be_found() {
    let sandbox = Sandbox::configured(&catalogue(200), "default: [many]");
    let total = sandbox.run(&["list", "--token-budget", "600"]).exits(0).stdout;
    let cost: usize = total.rsplit_once("estimated ").unwrap().1.split(' ').next().unwrap().parse().unwrap();
    assert!((300..=600).contains(&cost), "{cost}");

    let shown = sandbox.offered(&["--token-budget", "600"]);
    let hidden: Vec<_> = (0..200).filter(|n| !shown.contains(&format!("tool_{n}"))).collect();
    let searches: Vec<_> = hidden
        .iter()
        .map(|n| ("tool_search", json!({ "query": format!("report about topic{n}"), "limit": 1 })))
        .collect();
    let results =
        sandbox.pipe(&["exec", "--token-budget", "600"], reply(&searches).to_string()).exits(0).json();
    for (index, n) in hidden.iter().enumerate() {
        let found: Value =
            serde_json::from_str(results[index]["content"].as_str().unwrap().lines().next().unwrap())
                .unwrap();
        assert_eq!(
            (&found["name"], &found["input_schema"]["required"]),
            (&json!(format!("tool_{n}")), &json!(["n"]))
        );
    }
}

#[test]
fn a_call_through_the_stand_in_obeys_the_rules_of_the_tool_that_it_names() {
    let tools =
        catalogue(3).replace("tool_1: {", "tool_1: { approval: ask,").replace("toolset: many", "defer: true");
    let sandbox = Sandbox::configured(&tools, "");
    let through = |name: &str, n: Value| {
        let arguments = json!({ "name": name, "arguments": { "n": n } }).to_string();
        let outcome = sandbox.run(&["call", "tool_call", &arguments, "--json", "--disable", "tool_2"]).json();
        assert_eq!(outcome["tool"], "tool_call");
        if outcome["status"] == "ok" { outcome["content"].clone() } else { outcome["error"]["kind"].clone() }
    };
    let results = [
        through("tool_0", json!("7")),
        through("tool_0", json!("x")),
        through("tool_1", json!(1)),
        through("tool_2", json!(1)),
    ];
    assert_eq!(results, ["7\n", "invalid_arguments", "denied", "not_offered"]);
    let found =
        sandbox.run(&["call", "tool_search", r#"{"query":"tool_2"}"#, "--disable", "tool_2"]).exits(0).stdout;
    assert!(found.contains("tool_0") && !found.contains("tool_2"), "{found}");
}

#[test]
fn a_rule_on_the_stand_in_itself_is_an_error_since_it_would_do_nothing() {
    Sandbox::configured("hooks:\n  h: { tools: [tool_call], before: ['true'] }\n", "")
        .run(&["list"])
        .exits(2)
        .says("tool_call");
    Sandbox::configured("tools:\n  tool_call: { approval: ask }\n", "")
        .run(&["list"])
        .exits(2)
        .says("`approval` would do nothing");
}
