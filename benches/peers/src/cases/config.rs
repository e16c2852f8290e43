//! `toolrack check` of 5,000 declared tools, against 500.

use std::fmt::Write as _;
use std::process::Command;

use anyhow::Result;
use peers::compare::{Target, compare};
use peers::programs;
use peers::side::Side;

const SIZES: [(&str, usize); 2] = [("5,000", 5000), ("500", 500)];

fn tools(count: usize) -> String {
    let mut text = "tools:\n".to_owned();
    for n in 0..count {
        let action = match n % 2 {
            0 => "command: [grep, -m, '{{ limit }}', --, '{{ query }}']",
            _ => "http: { url: 'https://records.example/{{ query }}', query: { limit: '{{ limit }}' } }",
        };
        let _ = write!(
            text,
            "  find_{n}:\n    description: Find the records of kind {n}.\n    toolset: kind_{}\n    parameters:\n      \
             query: {{ type: string, description: What to look for. }}\n      \
             limit: {{ type: integer, default: 10, minimum: 1 }}\n    {action}\n",
            n / 10
        );
    }
    text
}

pub fn run() -> Result<()> {
    let (program, folder) = (programs::toolrack()?, tempfile::tempdir()?);
    for (name, count) in SIZES {
        std::fs::create_dir(folder.path().join(name))?;
        std::fs::write(folder.path().join(name).join("tools.yaml"), tools(count))?;
    }
    let check = |name: &str| {
        let mut check = Command::new(&program);
        check.current_dir(&folder).args(["check", "--deny-warnings", "--config", name]);
        check
    };
    let [large, small] = SIZES.map(|(name, _)| name);
    compare(
        "load and check, time",
        10,
        Target::AtMost(12.0),
        [large, small].map(|name| Side::time(name, check(name))),
    )?;
    compare(
        "load and check, memory",
        3,
        Target::AtMost(12.0),
        [Side::peak(large, &check(large))?, Side::peak(small, &check(small))?],
    )
}
