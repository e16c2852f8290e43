//! `check`, `diff` and `test` of 5,000 declared tools, against 500.

use std::fmt::Write as _;
use std::process::Command;

use anyhow::{Result, ensure};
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

/// Each tool has a test of its verdict, and each request a test of its result too.
fn tests(count: usize) -> String {
    let mut text = "tests:\n".to_owned();
    for n in 0..count {
        let expect = match n % 2 {
            0 => "expect: { verdict: allow }",
            _ => {
                "http: [{ request: { path: /q }, reply: { json: { found: 1 } } }], expect: { json: { found: 1 } }"
            }
        };
        let _ =
            writeln!(text, "  - {{ name: finds {n}, call: find_{n}, arguments: {{ query: q }}, {expect} }}");
    }
    text
}

/// Every tool differs from the lock, each by a value of its own.
pub fn gate() -> Result<()> {
    let (program, folder) = (programs::toolrack()?, tempfile::tempdir()?);
    let command = |name: &str, words: &[&str]| {
        let mut command = Command::new(&program);
        command.current_dir(folder.path().join(name)).env("TOOLRACK_HOME", folder.path().join("data"));
        command.args(words).args(["--config", "."]);
        command
    };
    for (name, count) in SIZES {
        let project = folder.path().join(name);
        std::fs::create_dir(&project)?;
        let bounded =
            |(line, most): (&str, usize)| line.replace("minimum: 1", &format!("minimum: 1, maximum: {most}"));
        let before: String = tools(count).split_inclusive('\n').zip(10..).map(bounded).collect();
        std::fs::write(project.join("tools.yaml"), before)?;
        programs::output(&mut command(name, &["lock"]))?;
        std::fs::write(project.join("tools.yaml"), tools(count))?;
        std::fs::write(project.join("tools.test.yaml"), tests(count))?;
    }
    for (work, words, mark) in [
        ("diff", &["diff", "tools.lock.json"][..], "no longer has `maximum"),
        ("test", &["test", "--format", "junit"], "<testcase"),
    ] {
        let side = |(name, count): (&str, usize)| {
            Side::time(name, command(name, words)).answer(move |printed| {
                ensure!(printed.matches(mark).count() == count, "some tools are missing:\n{printed}");
                Ok("every tool".to_owned())
            })
        };
        compare(work, 5, Target::AtMost(12.0), SIZES.map(side))?;
    }
    Ok(())
}
