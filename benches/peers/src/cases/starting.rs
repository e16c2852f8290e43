//! From the start of a process to its printed definitions, against Hermes.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use peers::compare::{Target, compare};
use peers::programs;
use peers::side::Side;
use serde_json::Value;

/// Hermes prints only the tools that it finds usable, and these always are.
const IN_BOTH: [&str; 4] = ["patch", "read_file", "terminal", "todo"];

/// Its scanner and its language servers are separate programs, which it would try to install.
const HERMES_SETTINGS: &str =
    "security: { allow_lazy_installs: false, tirith_enabled: false }\nlsp: { enabled: false }\n";

fn in_both(printed: &str) -> Result<String> {
    let definitions: Vec<Value> = serde_json::from_str(printed)?;
    for name in IN_BOTH {
        ensure!(definitions.iter().any(|tool| tool["function"]["name"] == name), "{name} is not defined");
    }
    Ok(IN_BOTH.join(" "))
}

pub fn run() -> Result<()> {
    // One home for all rounds, so that what Hermes sets up on its first start does not count.
    let home = tempfile::tempdir()?;
    std::fs::write(home.path().join("config.yaml"), HERMES_SETTINGS)?;
    let at_home = |mut command: Command| {
        command.current_dir(&home).env_clear().env("PATH", "/usr/bin:/bin");
        command.env("HOME", home.path()).env("HERMES_HOME", home.path());
        command
    };
    // Linux keeps a file that the linker has just written in large pieces, and maps more of it at a time.
    let (linked, installed) = (programs::toolrack()?, home.path().join("toolrack"));
    std::fs::copy(&linked, &installed)?;
    let commands = |program: &Path| {
        let (mut ours, mut theirs) = (Command::new(program), programs::offline_python("hermes")?);
        ours.args(["schema", "--all"]);
        theirs.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("print_hermes.py"));
        anyhow::Ok([ours, theirs].map(at_home))
    };
    let [ours, theirs] = commands(&installed)?;
    let sides = [Side::time("toolrack", ours), Side::time("Hermes", theirs)];
    compare("definitions, time", 20, Target::Faster(100.0), sides.map(|side| side.answer(in_both)))?;

    for (work, program) in
        [("definitions, peak memory", &installed), ("the same, in the target folder", &linked)]
    {
        let [ours, theirs] = commands(program)?;
        let sides = [Side::peak("toolrack", &ours)?, Side::peak("Hermes", &theirs)?];
        compare(work, 4, Target::AtMost(0.25), sides.map(|side| side.answer(in_both)))?;
    }
    Ok(())
}
