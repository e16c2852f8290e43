//! The model loop: its own cost against the OpenAI Agents SDK, and `toolrack batch` at two sizes.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use peers::add::ARGUMENTS;
use peers::compare::{Target, compare};
use peers::programs;
use peers::side::{Side, Unit};
use serde_json::{Value, json};
use toolrack::agent::{Agent, Model};
use toolrack::{Format, Rack};

use super::agent_model::Script;

/// Replies in one conversation.
const TURNS: usize = 10;

/// Conversations in a round, of which the median counts.
const CONVERSATIONS: usize = 21;

const INSTRUCTIONS: &str = "Use the tool.";
const PROMPT: &str = "Add 20 and 22, again and again.";

/// Add two numbers.
#[toolrack::tool]
async fn add(a: i64, b: i64) -> i64 {
    a + b
}

toolrack::registry!(Tools);

pub fn turn() -> Result<()> {
    let python = peers::programs::python("agents")?;
    let url = Script { tool: "add", arguments: ARGUMENTS, turns: TURNS }.serve()?;
    let (folder, runtime) =
        (tempfile::tempdir()?, tokio::runtime::Builder::new_current_thread().enable_all().build()?);
    let model = Model::new().provider(Format::OpenAi).name("m").base_url(&url);
    let rack = runtime.block_on(Rack::builder().tools(Tools).state(model).data_dir(folder.path()).build())?;

    // The SDK stores nothing in either row.
    for (work, is_stored, target) in
        [("one turn", false, Target::Faster(10.0)), ("one turn, ours stored", true, Target::None)]
    {
        let ours = Side::new("toolrack", Unit::Seconds, || {
            let (mut times, mut answer) = (Vec::new(), String::new());
            for _ in 0..CONVERSATIONS {
                let started = Instant::now();
                answer = runtime.block_on(converse(&rack, is_stored))?;
                times.push(started.elapsed());
            }
            times.sort();
            Ok((times[CONVERSATIONS / 2].as_secs_f64() / TURNS as f64, answer))
        });
        let mut sdk = Command::new(&python);
        sdk.env_clear().arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("time_agents.py"));
        sdk.args([&url, INSTRUCTIONS, PROMPT, &TURNS.to_string(), &CONVERSATIONS.to_string()]);
        let sdk =
            Side::reported("Agents SDK", Unit::Seconds, sdk).answer(|answer| Ok(answer.trim_end().into()));
        compare(work, 5, target, [ours, sdk])?;
    }
    Ok(())
}

/// Opening the session and starting the agent are on the clock too.
async fn converse(rack: &Rack, is_stored: bool) -> Result<String> {
    let session = rack.session().open().await?;
    let agent = Agent::builder(&session).instructions(INSTRUCTIONS);
    let run = if is_stored { agent.stored() } else { agent }.start().await?.run(PROMPT).await?;
    session.close().await;
    Ok(run.answer)
}

pub fn tasks() -> Result<()> {
    const SIZES: [(&str, usize); 2] = [("10,000", 10_000), ("1,000", 1000)];

    let (program, folder) = (programs::toolrack()?, tempfile::tempdir()?);
    let url = Script { tool: "search_files", arguments: r#"{"pattern":"order"}"#, turns: 2 }.serve()?;
    for (name, count) in SIZES {
        let task = |id| {
            format!("{}\n", json!({ "id": id, "prompt": format!("What is left to do for order {id}?") }))
        };
        fs::write(folder.path().join(name), (0..count).map(task).collect::<String>())?;
    }
    let batch = |name: &str| {
        let mut batch = Command::new(&program);
        batch.current_dir(&folder).env("TOOLRACK_HOME", folder.path()).env("TOOLRACK_CONFIG", folder.path());
        batch.args(["batch", name, "--output", "output", "--concurrency", "8", "--quiet"]);
        batch.args(["--provider", "openai", "--model", "m", "--base-url", &url]);
        batch
    };
    // Off the clock, so that the next round finds nothing to skip.
    let check_and_clear = |count: usize| {
        let output = folder.path().join("output");
        move |_: &str| {
            let statistics: Value = serde_json::from_slice(&fs::read(output.join("statistics.json"))?)?;
            ensure!(
                statistics["tasks"]["completed"] == count
                    && statistics["tools"]["search_files"]["ok"] == count,
                "{statistics}"
            );
            fs::remove_dir_all(&output)?;
            Ok("every task completed".to_owned())
        }
    };
    let times = SIZES.map(|(name, count)| Side::time(name, batch(name)).answer(check_and_clear(count)));
    compare("a batch of tasks, time", 3, Target::AtMost(12.0), times)?;
    let [large, small] =
        SIZES.map(|(name, count)| anyhow::Ok(Side::peak(name, &batch(name))?.answer(check_and_clear(count))));
    compare("a batch of tasks, memory", 3, Target::AtMost(1.5), [large?, small?])
}
