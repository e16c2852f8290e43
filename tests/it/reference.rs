//! Writes the reference page of the built-in tools from their definitions.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Sandbox, assert_checked_in};

const HEAD: &str = "# Reference of the built-in tools

This is what a model is shown, and is generated from `toolrack schema --all`. The parameters in bold are required.
The [README](../README.md#manual) lists the pages that explain each toolset.
";

fn kind(schema: &Value) -> String {
    let quoted = |value: &Value| format!("`{}`", value.as_str().unwrap());
    match (schema["enum"].as_array(), schema.get("items")) {
        (Some(choices), _) => choices.iter().map(quoted).collect::<Vec<_>>().join(", "),
        (_, Some(items)) => format!("list of {}s", kind(items)),
        _ => schema["type"].as_str().unwrap().to_owned(),
    }
}

/// A row for each parameter, and for each field below it.
fn rows(prefix: &str, schema: &Value) -> String {
    let mut table = String::new();
    for (key, own) in schema["properties"].as_object().into_iter().flatten() {
        let is_required = schema["required"].as_array().is_some_and(|keys| keys.iter().any(|one| one == key));
        let bold = if is_required { "**" } else { "" };
        let bound =
            |keys: [&str; 3], words| keys.iter().find_map(|key| Some(format!(", {words} {}", own.get(key)?)));
        let least = bound(["minimum", "minItems", "minLength"], "at least").unwrap_or_default();
        let most = bound(["maximum", "maxItems", "maxLength"], "at most").unwrap_or_default();
        let default = own.get("default").map(|value| format!("`{value}`")).unwrap_or_default();
        let meaning = own["description"].as_str().unwrap_or_default().replace('|', "\\|");
        table += &format!(
            "| {bold}`{prefix}{key}`{bold} | {}{least}{most} | {default} | {meaning} |\n",
            kind(own)
        );
        table +=
            &(rows(&format!("{prefix}{key}."), own) + &rows(&format!("{prefix}{key}[]."), &own["items"]));
    }
    table
}

#[test]
fn the_reference_page_shows_the_definitions() {
    let sandbox = Sandbox::new();
    let (listed, definitions) =
        (sandbox.run(&["list", "--json"]).json(), sandbox.run(&["schema", "--all"]).json());
    let mut toolsets = BTreeMap::<_, String>::new();
    for tool in definitions.as_array().unwrap().iter().map(|definition| &definition["function"]) {
        let home =
            &listed.as_array().unwrap().iter().find(|one| one["name"] == tool["name"]).unwrap()["toolset"];
        let section = toolsets.entry(home.as_str().unwrap()).or_default();
        *section += &format!(
            "\n### {}\n\n{}\n",
            tool["name"].as_str().unwrap(),
            tool["description"].as_str().unwrap()
        );
        let table = rows("", &tool["parameters"]);
        if !table.is_empty() {
            *section += &format!("\n| Parameter | Takes | Default | Meaning |\n|---|---|---|---|\n{table}");
        }
    }
    let sections = toolsets.iter().map(|(name, tools)| format!("\n## Toolset `{name}`\n{tools}"));
    assert_checked_in("docs/reference.md", &(HEAD.to_owned() + &sections.collect::<String>()));
}
