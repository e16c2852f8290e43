//! Batches of calls, against smaller ones; and a command that prints 1 GB.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use peers::compare::{Target, compare};
use peers::programs;
use peers::side::{Side, Unit};
use serde_json::json;
use toolrack::{Call, Rack, tool};

/// Take a second.
#[tool(read_only)]
async fn slow_read() {
    tokio::time::sleep(Duration::from_secs(1)).await;
}

/// Wait once, so that the calls really queue.
#[tool(read_only)]
async fn read() {
    tokio::task::yield_now().await;
}

/// The same, for a path.
#[tool]
async fn write(#[arg(writes)] path: &str) -> usize {
    tokio::task::yield_now().await;
    path.len()
}

toolrack::registry!(Tools);

/// Makes the call at a position in a batch.
type Nth = fn(usize) -> Call;

pub fn run() -> Result<()> {
    let runtime = peers::add::runtime()?;
    let rack = runtime.block_on(Rack::builder().tools(Tools).build())?;
    let session = runtime.block_on(rack.session().open())?;
    let side = |count: usize, call: Nth| {
        let (runtime, session, calls) = (&runtime, &session, (0..count).map(call).collect::<Vec<_>>());
        Side::new(&count.to_string(), Unit::Seconds, move || {
            let (calls, started) = (calls.clone(), Instant::now());
            let batch = runtime.block_on(session.run(calls));
            let seconds = started.elapsed().as_secs_f64();
            ensure!(batch.outcomes().iter().all(|outcome| outcome.is_ok()), "a call failed");
            Ok((seconds, "all ok".to_owned()))
        })
    };
    fn writes(file: usize) -> Call {
        Call::new("", "write", json!({ "path": format!("notes/{file:04}.md") }).to_string())
    }

    let slow = |_| Call::new("", "slow_read", "{}");
    compare("one-second reads", 3, Target::AtMost(1.1), [side(16, slow), side(1, slow)])?;
    let kinds: [(&str, Nth); 3] = [
        ("a batch without paths", |_| Call::new("", "read", "{}")),
        ("a batch on different paths", writes),
        ("a batch on ten paths", |n| writes(n % 10)),
    ];
    for (work, call) in kinds {
        compare(work, 200, Target::AtMost(12.0), [side(1000, call), side(100, call)])?;
    }
    Ok(())
}

pub fn flood() -> Result<()> {
    const LIMIT: f64 = (64 << 20) as f64;
    let folder = tempfile::tempdir()?;
    let flood = json!({
        "description": "Print 1 GB.",
        "requires_env": ["FLOOD_KEY"],
        "command": ["sh", "-c", "yes 'a line of the log of a build' | head -c 1000000000"],
    });
    std::fs::write(folder.path().join("tools.yaml"), json!({ "tools": { "flood": flood } }).to_string())?;
    let mut call = Command::new(programs::toolrack()?);
    call.current_dir(&folder).args(["--config", ".", "call", "flood"]);
    call.env("TOOLRACK_HOME", folder.path()).env("FLOOD_KEY", "a secret to look for");

    let mut side = Side::peak("toolrack", &call)?;
    let (bytes, shown) = side.sample()?;
    ensure!(shown.contains("of 1000000000 bytes left out"), "the output was not all counted");
    let verdict = if bytes < LIMIT { "met" } else { "MISSED" };
    println!(
        "  {:<36} {:<24} target under 64 MiB: {verdict}",
        "a command that prints 1 GB",
        side.describe(bytes)
    );
    Ok(())
}
