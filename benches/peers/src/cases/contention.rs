//! Several processes that patch one file at once. No edit may be refused, and none may be lost.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};
use std::time::Instant;

use anyhow::{Result, ensure};
use peers::programs;
use serde_json::json;

const WRITERS: usize = 4;
const EDITS_EACH: usize = 2500;

pub fn run() -> Result<()> {
    let toolrack = programs::toolrack()?;
    let home = tempfile::tempdir()?;
    let project = home.path().join("project");
    fs::create_dir(&project)?;
    let edits = WRITERS * EDITS_EACH;
    // Each edit has a line of its own, so one that is lost stays visible whatever comes after it.
    fs::write(
        project.join("lines.txt"),
        (0..edits).map(|edit| line(edit, "open") + "\n").collect::<String>(),
    )?;
    for writer in 0..WRITERS {
        let replies: String = (writer..edits).step_by(WRITERS).map(reply).collect();
        fs::write(home.path().join(format!("{writer}.in")), replies)?;
    }

    let started = Instant::now();
    let writers =
        (0..WRITERS).map(|writer| start(&toolrack, home.path(), writer)).collect::<Result<Vec<_>>>()?;
    for mut writer in writers {
        let status = writer.wait()?;
        ensure!(status.success(), "a writer ended with {status}");
    }
    let seconds = started.elapsed().as_secs_f64();

    let mut made = 0;
    for writer in 0..WRITERS {
        let results = fs::read_to_string(home.path().join(format!("{writer}.out")))?;
        made += results.matches("Patched lines.txt (1 replacement)").count();
    }
    let text = fs::read_to_string(project.join("lines.txt"))?;
    let present = text.lines().enumerate().filter(|(edit, found)| *found == line(*edit, "done")).count();
    let missing = edits - present;
    println!(
        "  {WRITERS} processes, {edits} patches of one file: {made} made, {missing} missing, in {seconds:.1} s"
    );
    ensure!(made == edits && missing == 0, "the target is that every edit is made, and none is missing");
    ensure!(fs::read_dir(&project)?.count() == 1, "the writers have left files in the project");
    Ok(())
}

fn line(edit: usize, state: &str) -> String {
    format!("{edit:05} {state}")
}

/// A model's reply that makes one edit, as a line for `exec`.
fn reply(edit: usize) -> String {
    let arguments =
        json!({ "path": "lines.txt", "old_string": line(edit, "open"), "new_string": line(edit, "done") });
    let function = json!({ "name": "patch", "arguments": arguments.to_string() });
    let call = json!({ "id": "c", "type": "function", "function": function });
    format!("{}\n", json!({ "role": "assistant", "tool_calls": [call] }))
}

fn start(toolrack: &Path, home: &Path, writer: usize) -> Result<Child> {
    let mut command = Command::new(toolrack);
    command
        .args(["exec", "--quiet", "--toolset", "file"])
        .current_dir(home.join("project"))
        .env_clear()
        .env("HOME", home);
    command.stdin(File::open(home.join(format!("{writer}.in")))?);
    command.stdout(File::create(home.join(format!("{writer}.out")))?);
    Ok(command.spawn()?)
}
