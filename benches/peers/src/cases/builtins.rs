//! The built-in tools through a session: against bash itself, against Hermes, and at two sizes.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use peers::compare::{Target, compare};
use peers::programs;
use peers::side::{Side, Unit};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use toolrack::{Builtins, Outcome, Rack, Session};

/// Calls in a round, of which the median counts.
const CALLS: usize = 41;

/// A session in a git repository, with a home folder that has credentials to hide. Its sandbox is explicit, so
/// nothing is measured without one.
struct Desk {
    session: Session,
    runtime: Runtime,
    folder: TempDir,
    _home: TempDir,
}

impl Desk {
    fn new() -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let folder = tempfile::tempdir()?;
        fs::write(
            folder.path().join("tools.yaml"),
            "workspace: { sandbox: workspace }\ndefaults: { max_output: 100000 }",
        )?;
        ensure!(Command::new("git").args(["init", "--quiet"]).arg(folder.path()).status()?.success());
        let home = tempfile::tempdir()?;
        for store in [".ssh", ".aws", ".cargo"] {
            fs::create_dir(home.path().join(store))?;
        }
        fs::write(home.path().join(".netrc"), "")?;

        let rack =
            Rack::builder().tools(Builtins).config_dir(folder.path()).data_dir(home.path().join("data"));
        let rack = runtime.block_on(rack.var("HOME", home.path().to_string_lossy()).build())?;
        let session = runtime.block_on(rack.session().root(folder.path()).open())?;
        Ok(Self { session, runtime, folder, _home: home })
    }

    fn call(&self, tool: &str, arguments: &str) -> Outcome {
        self.runtime.block_on(self.session.call(tool, arguments))
    }

    /// The answer is `expected`, if the result holds that.
    fn side<'a>(&'a self, tool: &'a str, arguments: &Value, expected: &'a str) -> Side<'a> {
        let arguments = arguments.to_string();
        median("toolrack", move || {
            let outcome = self.call(tool, &arguments);
            ensure!(outcome.content().contains(expected), "{}", outcome.content());
            Ok(expected.to_owned())
        })
    }
}

fn median<'a>(name: &str, mut work: impl FnMut() -> Result<String> + 'a) -> Side<'a> {
    Side::new(name, Unit::Seconds, move || {
        let (mut times, mut answer) = (Vec::new(), String::new());
        for _ in 0..CALLS {
            let started = Instant::now();
            answer = work()?;
            times.push(started.elapsed());
        }
        times.sort();
        Ok((times[CALLS / 2].as_secs_f64(), answer))
    })
}

pub fn terminal() -> Result<()> {
    for (work, heap_bytes) in [("`true`, whole sandbox", 0), ("the same, with a heap of 2 GB", 2 << 30)] {
        // Every page is written, so that a `fork` would have to copy its entry.
        let heap = vec![1_u8; heap_bytes];
        let desk = Desk::new()?;
        let bare = median("bash -c", || {
            Ok(format!(
                "exit code {}",
                Command::new("bash").args(["-c", "true"]).status()?.code().unwrap_or(-1)
            ))
        });
        let ours = desk.side("terminal", &json!({ "command": "true" }), "exit code 0");
        compare(work, 20, Target::AtMost(3.0), [ours, bare])?;
        std::hint::black_box(heap);
    }
    Ok(())
}

pub fn hermes() -> Result<()> {
    let desk = Desk::new()?;
    let path = desk.folder.path().join("lines.txt");
    let line = |number| format!("line {number:04} of a file that is as wide as source code is\n");
    fs::write(&path, (1..=1000).map(line).collect::<String>())?;

    for (tool, arguments, ours, theirs, times) in [
        ("read_file", json!({ "path": path, "limit": 1000 }), "1000|line 1000", "1000|line 1000", 50.0),
        ("terminal", json!({ "command": "true" }), "exit code 0", r#""exit_code": 0"#, 3.0),
    ] {
        let mut hermes = programs::offline_python("hermes")?;
        hermes.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("time_hermes.py"));
        hermes.args([tool, &arguments.to_string(), &CALLS.to_string()]);
        let hermes = Side::reported("Hermes", Unit::Seconds, hermes).answer(move |result| {
            ensure!(result.contains(theirs), "{result}");
            Ok(ours.to_owned())
        });
        compare(tool, 4, Target::Faster(times), [desk.side(tool, &arguments, ours), hermes])?;
    }
    Ok(())
}

pub fn patch() -> Result<()> {
    let desk = Desk::new()?;
    for (work, old, expected) in [
        ("an exact hit", "    let wanted = compute(rate, 3);", "+    let wanted = 4;"),
        ("a forgiven hit", "\tlet  wanted = compute(rate, 3);", "let wanted = 4;"),
        ("a miss", "    let wanted = compute(rate, 8);", "compute(rate, 3)"),
    ] {
        let desk = &desk;
        let side = |megabytes: usize| {
            let line = |number| format!("    let value_{number:07} = compute(rate, {});\n", number % 7 + 10);
            let mut text: String = (0..(megabytes << 20) / line(0).len()).map(line).collect();
            text.push_str("    let wanted = compute(rate, 3);\n");
            let name = format!("{megabytes}.rs");
            let arguments =
                json!({ "path": name, "old_string": old, "new_string": "    let wanted = 4;" }).to_string();
            Side::new(&format!("{megabytes} MB"), Unit::Seconds, move || {
                fs::write(desk.folder.path().join(&name), &text)?;
                let started = Instant::now();
                let outcome = desk.call("patch", &arguments);
                let time = started.elapsed().as_secs_f64();
                ensure!(outcome.content().contains(expected), "{}", outcome.content());
                Ok((time, format!("{:?}", outcome.status())))
            })
        };
        compare(work, 15, Target::AtMost(12.0), [side(10), side(1)])?;
    }
    Ok(())
}

/// A file, the arguments of a `patch` on it, and a part of the result, for a number of repeated lines or blocks.
type Repetition = fn(usize) -> (String, Value, &'static str);

fn ambiguous_passage(lines: usize) -> (String, Value, &'static str) {
    let old = "\tgo(rate);\n".repeat(lines / 100);
    let arguments = json!({ "path": "a.txt", "old_string": old, "new_string": "stop();\n" });
    ("    go(rate);\n".repeat(lines), arguments, "matches for old_string")
}

fn hinted_hunks(blocks: usize) -> (String, Value, &'static str) {
    let text = (0..blocks).map(|number| format!("class C{number:07}:\n  def f():\n    go()\n")).collect();
    let hunk = |number| format!("@@ class C{number:07}:\n@@ def f():\n-    go()\n+    stop()\n");
    let hunks: String = (0..blocks).step_by(20).map(hunk).collect();
    let patch = format!("*** Begin Patch\n*** Update File: a.txt\n{hunks}*** End Patch\n");
    (text, json!({ "mode": "patch", "patch": patch }), "Patched a.txt")
}

/// The edit grows with the file here, so work for each match or each hunk that reads much text would show.
pub fn repetition() -> Result<()> {
    let cases: [(&str, Repetition); 2] =
        [("a forgiven, ambiguous passage", ambiguous_passage), ("hunks with hints", hinted_hunks)];
    for (work, make) in cases {
        let desk = &Desk::new()?;
        let side = |repeats: usize| {
            let (text, arguments, expected) = make(repeats);
            let arguments = arguments.to_string();
            Side::new(&format!("{repeats} repeats"), Unit::Seconds, move || {
                fs::write(desk.folder.path().join("a.txt"), &text)?;
                let started = Instant::now();
                let outcome = desk.call("patch", &arguments);
                let time = started.elapsed().as_secs_f64();
                ensure!(outcome.content().contains(expected), "{}", outcome.content());
                Ok((time, expected.to_owned()))
            })
        };
        compare(work, 15, Target::AtMost(12.0), [side(200_000), side(20_000)])?;
    }
    Ok(())
}
