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

/// What the description of `tool_search` says there is to find.
fn summary(sandbox: &Sandbox, flags: &[&str]) -> String {
    let tools = sandbox.run(&[&["schema", "--format", "mcp"], flags].concat()).exits(0).json();
    let search = tools.as_array().unwrap().iter().find(|tool| tool["name"] == "tool_search").unwrap();
    search["description"].as_str().unwrap().split_once("There are ").unwrap().1.to_owned()
}

#[test]
fn a_model_is_shown_the_names_of_the_deferred_tools_that_it_may_call() {
    let sandbox = Sandbox::configured(&catalogue(3), "default: [many]\ntoolsets:\n  many: { defer: true }\n");
    assert_eq!(summary(&sandbox, &[]), "3: tool_0, tool_1, tool_2.");
    assert_eq!(summary(&sandbox, &["--disable", "tool_1"]), "2: tool_0, tool_2.");
}

#[test]
fn each_tool_is_defined_or_named_while_names_fit_and_its_toolset_is_named_once_they_do_not() {
    let sandbox = Sandbox::configured(&catalogue(200), "default: [many]");
    let flags = ["--token-budget", "4000"];
    let (shown, summary_of_rest) = (sandbox.offered(&flags), summary(&sandbox, &flags));
    let named: Vec<_> = summary_of_rest.split([' ', ',', '.']).collect();
    for name in (0..200).map(|n| format!("tool_{n}")) {
        assert!(shown.contains(&name) != named.contains(&&*name), "{name}: {summary_of_rest}");
    }
    assert!(summary(&sandbox, &["--token-budget", "600"]).contains(", in: many ("));

    let sandbox =
        Sandbox::configured(&catalogue(2000), "default: [many]\ntoolsets:\n  many: { defer: true }\n");
    assert_eq!(summary(&sandbox, &[]), "2000, in: many (2000).");
}

#[test]
fn the_total_stays_within_any_budget_however_long_the_names_of_toolsets_are() {
    let toolset = |n: usize| format!("billing_and_invoicing_of_the_region_{}_x{n}", "eu_2b_".repeat(3));
    let tools = (0..120).fold(catalogue(120), |tools, n| tools.replacen("many", &toolset(n % 15), 1));
    let sandbox =
        Sandbox::configured(&tools, &format!("default: {}", json!(Vec::from_iter((0..15).map(toolset)))));
    for budget in [400, 450, 500, 700, 1000, 1500, 2500, 4000] {
        let total = sandbox.run(&["list", "--token-budget", &budget.to_string()]).exits(0).stdout;
        let cost: usize =
            total.rsplit_once("estimated ").unwrap().1.split(' ').next().unwrap().parse().unwrap();
        assert!((budget / 2..=budget).contains(&cost), "{cost} of {budget}");
    }
    let summary = summary(&sandbox, &["--token-budget", "400"]);
    assert!(summary.contains(", in: billing_and") && summary.ends_with(", others."), "{summary}");
}

#[test]
fn a_search_goes_by_stems_and_by_what_is_said_of_parameters_and_not_by_stop_words() {
    let tools = "tools:
  cancelInvoice: { toolset: many, description: Voids one., command: [echo] }
  list_policies: { toolset: many, description: This is what you would have for all of them., command: [echo] }
  convert:
    description: Changes units.
    toolset: many
    parameters:
      unit: { enum: [celsius, kelvin] }
      extras: { items: { enum: [humidity] } }
      place: { description: The postcode that an invoice names. }
    command: [cat]
";
    let sandbox = Sandbox::configured(tools, "default: [many]\ntoolsets:\n  many: { defer: true }\n");
    let cases: [(&str, &[&str]); 8] = [
        ("cancelling", &["cancelInvoice"]),
        ("policy", &["list_policies"]),
        ("Kelvin", &["convert"]),
        ("humidity", &["convert"]),
        ("postcodes", &["convert"]),
        ("invoices", &["cancelInvoice", "convert"]),
        ("what would you have for this unit", &["convert"]),
        ("what is this for", &[]),
    ];
    for (query, expected) in cases {
        let run = sandbox.run(&["call", "tool_search", &json!({ "query": query }).to_string()]).exits(0);
        let found = run.stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        assert_eq!(Vec::from_iter(found.map(|tool| tool["name"].clone())), expected, "{query}");
    }
}
