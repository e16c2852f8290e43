//! How often `tool_search` has the right tool among its first five, for the requests of the Berkeley Function
//! Calling Leaderboard.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use peers::programs;
use serde_json::{Value, json};
use toolrack::{Rack, Tool};

/// Each set pools the tools of these categories, and has this target. The second shares no request with the first.
const SETS: [(&[&str], Option<f64>); 2] = [
    (&["simple_python", "multiple", "live_simple", "live_multiple"], Some(86.0)),
    (
        &[
            "parallel",
            "parallel_multiple",
            "live_parallel",
            "live_parallel_multiple",
            "simple_java",
            "simple_javascript",
        ],
        None,
    ),
];

#[derive(Default)]
struct Set {
    /// The first description and schema that each name has.
    tools: BTreeMap<String, (String, Value)>,
    /// What a user said, with the tool that is to be called first.
    requests: Vec<(String, String)>,
}

fn lines(path: &Path) -> Result<Vec<Value>> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

/// Providers take no dot in a name, and one of the data's tools is called as the search is. The words stay the same.
fn legal(name: &str) -> String {
    if name == "tool_search" { "tool-search".to_owned() } else { name.replace('.', "-") }
}

/// The data names the types of Python and Java, so only the words of a schema are kept.
fn untyped(schema: &Value) -> Value {
    let mut kept = json!({});
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        kept[keyword] = match (keyword.as_str(), value) {
            ("description", Value::String(_)) | ("enum", Value::Array(_)) => value.clone(),
            ("items", _) => untyped(value),
            ("properties", Value::Object(all)) => {
                all.iter().map(|(name, one)| (name.clone(), untyped(one))).collect()
            }
            _ => continue,
        };
    }
    kept
}

fn read(data: &Path, categories: &[&str]) -> Result<Set> {
    let mut set = Set::default();
    for file in categories.iter().map(|category| format!("BFCL_v4_{category}.json")) {
        for (case, answer) in
            lines(&data.join(&file))?.iter().zip(lines(&data.join("possible_answer").join(&file))?)
        {
            for tool in case["function"].as_array().context("a case has no tools")? {
                let [name, description] =
                    ["name", "description"].map(|key| tool[key].as_str().unwrap_or_default());
                let mut schema = untyped(&tool["parameters"]);
                schema["type"] = json!("object");
                set.tools.entry(legal(name)).or_insert((description.to_owned(), schema));
            }
            let messages = case["question"][0].as_array().into_iter().flatten();
            let said = messages.filter(|message| message["role"] == "user");
            let said: Vec<_> = said.filter_map(|message| message["content"].as_str()).collect();
            let right = answer["ground_truth"][0].as_object().and_then(|call| call.keys().next());
            set.requests.push((said.join(" "), legal(right.context("a case has no answer")?)));
        }
    }
    Ok(set)
}

pub fn run() -> Result<()> {
    let data = programs::wheel("bfcl-eval", "2026.3.23")?.join("bfcl_eval/data");
    let runtime = peers::add::runtime()?;
    for (categories, target) in SETS {
        let Set { tools, requests } = read(&data, categories)?;
        let rack = tools.iter().fold(Rack::builder(), |rack, (name, (description, schema))| {
            rack.tool(Tool::new(name, description, schema.clone(), async |_, _| Ok(())).defer())
        });
        let session = runtime.block_on(runtime.block_on(rack.build())?.session().open())?;
        let place = |query: &str, right: &str| {
            let outcome =
                runtime.block_on(session.call("tool_search", &json!({ "query": query }).to_string()));
            let mut found =
                outcome.content().lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            found.position(|tool| tool["name"] == right)
        };
        let started = Instant::now();
        let places: Vec<_> = requests.iter().filter_map(|(query, right)| place(query, right)).collect();
        let each = started.elapsed() / u32::try_from(requests.len())?;
        let share = |count: usize| 100.0 * count as f64 / requests.len() as f64;
        let (first, five) = (share(places.iter().filter(|place| **place == 0).count()), share(places.len()));
        let verdict = target.map(|least| {
            format!(", target at least {least}: {}", if five >= least { "met" } else { "MISSED" })
        });
        println!(
            "  {} requests over {} tools, {each:.0?} each: first for {first:.1}%, in the first five for {five:.1}%{}",
            requests.len(),
            tools.len(),
            verdict.unwrap_or_default()
        );
    }
    Ok(())
}
