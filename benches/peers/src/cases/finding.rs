//! How often `tool_search` has the right tool among its first five, over real tools.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use peers::programs;
use serde_json::{Value, json};
use toolrack::{Rack, Tool};

/// Names a file of JSON lines, each with `tools: {NAME: {description, input_schema}}`.
const DATA: &str = "TOOLRACK_BENCH_TOOLS";

pub fn run() -> Result<()> {
    let usual = programs::checkout()?.join("../shared/bfcl/calls.jsonl");
    let path = std::env::var_os(DATA).map_or(usual, Into::into);
    let text = std::fs::read_to_string(&path)
        .with_context(|| format!("cannot read {}: set {DATA}", path.display()))?;
    let mut tools = BTreeMap::new();
    for line in text.lines() {
        let mut case: Value = serde_json::from_str(line)?;
        for (name, tool) in case["tools"].as_object_mut().into_iter().flatten() {
            let description = tool["description"].as_str().unwrap_or_default().to_owned();
            tools.entry(name.clone()).or_insert((description, tool["input_schema"].take()));
        }
    }
    let rack = tools.iter().fold(Rack::builder(), |rack, (name, (description, schema))| {
        rack.tool(Tool::new(name, description, schema.clone(), async |_, _| Ok(())).defer())
    });
    let runtime = peers::add::runtime()?;
    let session = runtime.block_on(runtime.block_on(rack.build())?.session().open())?;

    let mut random = fastrand::Rng::with_seed(7);
    let mut some_words = |description: &str, count: usize| {
        let mut words: Vec<_> = description.split_whitespace().filter(|word| word.len() > 3).collect();
        random.shuffle(&mut words);
        words.into_iter().take(count).collect::<Vec<_>>().join(" ")
    };
    for (how, words) in [
        ("by its name", None),
        ("by 3 words of its description", Some(3)),
        ("by 5 words of its description", Some(5)),
    ] {
        let mut hits = 0;
        for (name, (description, _)) in &tools {
            let query = words.map_or_else(|| name.clone(), |count| some_words(description, count));
            let outcome =
                runtime.block_on(session.call("tool_search", &json!({ "query": query }).to_string()));
            let mut found =
                outcome.content().lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            hits += usize::from(found.any(|tool| tool["name"] == **name));
        }
        println!(
            "  {how:<36} {hits} of {} in the first five ({:.1}%)",
            tools.len(),
            100.0 * hits as f64 / tools.len() as f64
        );
    }
    Ok(())
}
