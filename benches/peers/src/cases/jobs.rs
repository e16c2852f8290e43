//! Scheduled jobs and memory: how a tick grows, and what is left after writers are killed.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use peers::compare::{Target, compare};
use peers::programs::{self, output};
use peers::side::{Side, Unit, timed};
use serde_json::{Value, json};

const TOOLS: &str = "tools:
  cronjob: { settings: { max_jobs: 1000000 } }
  memory: { settings: { memory_char_limit: 500000 }, max_output: 2000000 }
";

const WRITERS: usize = 8;
const KILLS: usize = 200;

fn toolrack(program: &Path, folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env("TOOLRACK_HOME", folder.join("data")).args(arguments).args([
        "--config=.",
        "--yes",
        "-q",
    ]);
    command
}

fn project() -> Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("tools.yaml"), TOOLS)?;
    std::fs::write(folder.path().join("note.txt"), "tea\n")?;
    Ok(folder)
}

fn reply(tool: &str, arguments: &Value) -> String {
    let call = json!({ "id": "c", "type": "function", "function": { "name": tool, "arguments": arguments.to_string() } });
    format!("{}\n", json!({ "role": "assistant", "tool_calls": [call] }))
}

fn job(name: &str) -> String {
    let arguments = json!({ "path": "note.txt" });
    reply(
        "cronjob",
        &json!({ "action": "create", "name": name, "schedule": "0 9 * * *", "tool": "read_file", "arguments": arguments }),
    )
}

/// Every job is due in every round, and reads a file.
pub fn tick() -> Result<()> {
    let program = &programs::toolrack()?;
    let side = |name, count: usize| -> Result<Side<'_>> {
        let (folder, mut year) = (project()?, 2200);
        let replies = folder.path().join("replies");
        std::fs::write(&replies, job("read").repeat(count))?;
        output(toolrack(program, folder.path(), &["exec"]).stdin(std::fs::File::open(replies)?))?;
        Ok(Side::new(name, Unit::Seconds, move || {
            year += 1;
            let run = |arguments: &[&str]| timed(&mut toolrack(program, folder.path(), arguments));
            let (seconds, _) = run(&["cron", "tick", &format!("--now={year}-01-01T00:00Z")])?;
            let jobs: Vec<Value> = serde_json::from_str(&run(&["cron", "list", "--json"])?.1)?;
            ensure!(
                jobs.len() == count && jobs.iter().all(|job| job["runs_made"] == year - 2200),
                "not every job has fired once"
            );
            Ok((seconds, "all".into()))
        }))
    };
    compare(
        "a tick in which all jobs are due",
        3,
        Target::AtMost(12.0),
        [side("10,000", 10_000)?, side("1,000", 1000)?],
    )
}

/// Writes until it is killed, and gives the texts whose writing was acknowledged.
fn doomed_writer(program: &Path, folder: &Path, life: usize) -> Result<Vec<String>> {
    let mut writer =
        toolrack(program, folder, &["exec"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, lines) = (
        writer.stdin.take().context("no stdin")?,
        BufReader::new(writer.stdout.take().context("no stdout")?),
    );
    std::thread::scope(|threads| {
        threads.spawn(move || {
            std::thread::sleep(Duration::from_micros(fastrand::u64(10_000..300_000)));
            writer.kill().and_then(|()| writer.wait())
        });
        let (mut lines, mut acknowledged) = (lines.lines(), Vec::new());
        for number in 0.. {
            let text = format!("{}-{life}-{number}.", ["note", "job"][number % 2]);
            let line = match number % 2 {
                0 => reply("memory", &json!({ "action": "add", "target": "memory", "content": text })),
                _ => job(&text),
            };
            let answer = input.write_all(line.as_bytes()).ok().and_then(|()| lines.next()?.ok());
            let Some(answer) = answer.filter(|answer| answer.ends_with(']')) else { break };
            ensure!(!answer.contains("Error:"), "a write failed: {answer}");
            acknowledged.push(text);
        }
        Ok(acknowledged)
    })
}

pub fn kills() -> Result<()> {
    let (program, folder) = (&programs::toolrack()?, project()?);
    let folder = folder.path();
    let acknowledged = std::thread::scope(|threads| {
        let lives = |first| {
            (first..KILLS)
                .step_by(WRITERS)
                .map(|life| doomed_writer(program, folder, life))
                .collect::<Result<Vec<_>>>()
        };
        let writers: Vec<_> = (0..WRITERS).map(|first| threads.spawn(move || lives(first))).collect();
        writers
            .into_iter()
            .map(|writer| writer.join().ok().context("a writer panicked")?)
            .collect::<Result<Vec<_>>>()
    })?;
    let acknowledged = acknowledged.concat().concat();
    let stored = output(&mut toolrack(program, folder, &["brief"]))?
        + &output(&mut toolrack(program, folder, &["cron", "list"]))?;
    let lost = acknowledged.iter().filter(|text| !stored.contains(*text)).count();
    let database = rusqlite::Connection::open(folder.join("data/jobs.db"))?;
    let health: String = database.query_row("PRAGMA integrity_check", [], |row| row.get(0))?;
    println!(
        "  {WRITERS} writers, {KILLS} kills: {} writes acknowledged, {lost} lost; the database is {health}",
        acknowledged.len()
    );
    ensure!(!acknowledged.is_empty() && lost == 0 && health == "ok", "the writes did not survive");
    Ok(())
}
