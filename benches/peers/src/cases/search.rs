//! `search_files` against `rg`: as a call in an open session, and as a whole process.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};
use peers::compare::{Target, compare};
use peers::programs::{self, output};
use peers::side::{Side, Unit};
use serde_json::{Value, json};

const WORDS: [&str; 16] = [
    "let", "value", "self", "return", "match", "config", "=", "error", "request", "if", "buffer", "index",
    "=>", "result", "path", "session",
];

/// One question, as each program is asked it, with a way to bring each reply to the same form.
struct Query {
    name: &'static str,
    arguments: Value,
    flags: &'static [&'static str],
    ours: fn(&str) -> Result<String>,
    theirs: fn(&str) -> Result<String>,
}

fn queries() -> [Query; 4] {
    [
        Query {
            name: "rare word",
            arguments: json!({ "pattern": "needle", "limit": 1000 }),
            flags: &["--heading", "--line-number", "needle"],
            ours: matching_lines,
            theirs: matching_lines,
        },
        Query {
            name: "regex",
            arguments: json!({ "pattern": r"(?i)\bNEEDLE_\d+5\b", "limit": 1000 }),
            flags: &["--heading", "--line-number", r"(?i)\bNEEDLE_\d+5\b"],
            ours: matching_lines,
            theirs: matching_lines,
        },
        // toolrack shows one page and the total, so rg is only asked to count.
        Query {
            name: "common word",
            arguments: json!({ "pattern": "buffer" }),
            flags: &["--count", "--no-filename", "buffer"],
            ours: total_in_footer,
            theirs: |counts| Ok(counts.lines().map(str::parse::<u64>).sum::<Result<u64, _>>()?.to_string()),
        },
        Query {
            name: "file names",
            arguments: json!({ "pattern": "*77.rs", "target": "files", "limit": 1000 }),
            flags: &["--files", "--glob", "*77.rs"],
            ours: paths,
            theirs: paths,
        },
    ]
}

pub fn run() -> Result<()> {
    let version = output(Command::new("rg").arg("--version"))?;
    println!("  against {}", version.lines().next().unwrap_or_default());
    let program = programs::toolrack()?;

    for (label, files, rounds) in [("3,000", 3000, 100), ("30,000", 30_000, 25)] {
        let tree = tempfile::tempdir()?;
        plant(tree.path(), files)?;
        for (index, query) in queries().iter().enumerate() {
            let mut toolrack = Command::new(&program);
            toolrack.current_dir(&tree).args(["call", "search_files", &query.arguments.to_string()]);
            let rg = || {
                let mut rg = Command::new("rg");
                rg.current_dir(&tree).args(["--no-config", "--no-require-git"]).args(query.flags).arg(".");
                rg
            };

            let work = format!("{label} files, {}", query.name);
            if index == 0 {
                let ours = Side::peak("toolrack", &toolrack)?.answer(query.ours);
                let theirs = Side::peak("rg", &rg())?.answer(query.theirs);
                compare(&format!("{work}, memory"), 3, Target::None, [ours, theirs])?;
            }
            let in_session = in_session(&program, tree.path(), &query.arguments)?;
            for (way, ours) in
                [("in a session", in_session), ("as a process", Side::time("toolrack", toolrack))]
            {
                let sides = [ours.answer(query.ours), Side::time("rg", rg()).answer(query.theirs)];
                compare(&format!("{work}, {way}"), rounds, Target::AtMost(1.1), sides)?;
            }
        }
    }
    Ok(())
}

/// The round trip of a reply through a `toolrack exec` that stays up, as it does under an agent.
fn in_session(program: &Path, tree: &Path, arguments: &Value) -> Result<Side<'static>> {
    let mut exec = Command::new(program);
    exec.current_dir(tree).args(["exec", "--quiet"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    // It ends with its input.
    let mut exec = exec.spawn()?;
    let (mut input, output) = exec.stdin.take().zip(exec.stdout.take()).context("exec is not piped")?;
    let function = json!({ "name": "search_files", "arguments": arguments.to_string() });
    let call = json!({ "id": "c", "type": "function", "function": function });
    let reply = format!("{}\n", json!({ "role": "assistant", "tool_calls": [call] }));
    let mut lines = BufReader::new(output).lines();
    Ok(Side::new("toolrack", Unit::Seconds, move || {
        let started = Instant::now();
        input.write_all(reply.as_bytes())?;
        let line = lines.next().context("exec has ended")??;
        let seconds = started.elapsed().as_secs_f64();
        let messages: Value = serde_json::from_str(&line)?;
        Ok((seconds, messages[0]["content"].as_str().context("the message has no text")?.to_owned()))
    }))
}

/// Writes the same tree every time: files of about 5 KB, 20 to a folder, and one to be ignored.
fn plant(root: &Path, files: usize) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(7);
    for file in 0..files {
        let mut text = String::new();
        for _ in 0..random.usize(20..220) {
            let words: Vec<_> =
                (0..random.usize(2..12)).map(|_| WORDS[random.usize(..WORDS.len())]).collect();
            text.push_str(&words.join(" "));
            text.push('\n');
        }
        if file % 101 == 0 {
            text.push_str(&format!("call needle_{file} here\n"));
        }
        let folder = root.join(format!("package_{}/module_{}", file / 400, file / 20));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("file_{file}.rs")), text)?;
    }
    fs::write(root.join(".gitignore"), "*.log\n/target\n")?;
    Ok(fs::write(root.join("build.log"), "needle_15 buffer\n")?)
}

/// The lines of a reply, less its footer and any `./`.
fn results(reply: &str) -> impl Iterator<Item = &str> {
    let lines = reply.lines().filter(|line| !line.is_empty() && !line.starts_with('['));
    lines.map(|line| line.trim_start_matches("./"))
}

fn sorted(mut lines: Vec<String>) -> String {
    lines.sort();
    lines.join("\n")
}

fn paths(reply: &str) -> Result<String> {
    Ok(sorted(results(reply).map(str::to_owned).collect()))
}

/// Numbered lines under their paths, as `path:number:text`.
fn matching_lines(reply: &str) -> Result<String> {
    let (mut path, mut lines) = (None, Vec::new());
    for line in results(reply) {
        if line.starts_with(|first: char| first.is_ascii_digit()) {
            lines.push(format!("{}:{line}", path.context("a line comes before any path")?));
        } else {
            path = Some(line);
        }
    }
    Ok(sorted(lines))
}

fn total_in_footer(reply: &str) -> Result<String> {
    let footer = reply.lines().last().unwrap_or_default();
    let total = footer.split_once(" matching lines").and_then(|(before, _)| before.rsplit(' ').next());
    Ok(total.with_context(|| format!("there is no total in `{footer}`"))?.to_owned())
}
