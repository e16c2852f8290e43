//! `skills_list` over 5,000 skills, against 500.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use peers::compare::{Target, compare};
use peers::programs;
use peers::side::Side;

const SIZES: [(&str, usize); 2] = [("5,000", 5000), ("500", 500)];

pub fn run() -> Result<()> {
    let (program, folder) = (programs::toolrack()?, tempfile::tempdir()?);
    // So that one page holds every skill.
    fs::write(folder.path().join("tools.yaml"), "tools: { skills_list: { max_output: 1000000 } }")?;
    let body = "1. Look the record up, and check it against the ledger.\n".repeat(60);
    for (name, count) in SIZES {
        for n in 0..count {
            let skill = folder.path().join(format!("{name}/skills/kind-{}/find-{n}", n / 50));
            let front =
                format!("name: find-{n}\ndescription: Find the records of kind {n}, when asked for one.");
            fs::create_dir_all(&skill)?;
            fs::write(skill.join("SKILL.md"), format!("---\n{front}\n---\n{body}"))?;
        }
    }
    let sides = SIZES.map(|(name, count)| {
        let mut list = Command::new(&program);
        list.current_dir(&folder).env("HOME", folder.path()).env("TOOLRACK_HOME", folder.path().join(name));
        list.args(["call", "skills_list", "{}", "--config", "."]);
        Side::time(name, list).answer(move |page| {
            let listed = page.lines().filter(|line| line.starts_with("- find-")).count();
            ensure!(listed == count, "{listed} of {count} skills were listed");
            Ok("all listed".to_owned())
        })
    });
    compare("list skills, time", 10, Target::AtMost(12.0), sides)
}
