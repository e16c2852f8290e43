//! Runs the real binary in a folder of its own.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal};
use serde_json::Value;
use tempfile::TempDir;
use toolrack::{Builtins, Pack, Rack, RackBuilder, Session};

/// A temporary home and working folder, with nothing of the machine's environment but `PATH`.
pub(crate) struct Sandbox {
    home: TempDir,
    vars: Vec<(String, String)>,
}

pub(crate) struct Run {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        let sandbox = Self { home: TempDir::new().unwrap(), vars: Vec::new() };
        std::fs::create_dir(sandbox.dir()).unwrap();
        sandbox
    }

    /// With these two files in the folder `conf`, which `TOOLRACK_CONFIG` names.
    pub(crate) fn configured(tools: &str, toolsets: &str) -> Self {
        let sandbox = Self::new().with_var("TOOLRACK_CONFIG", "conf");
        sandbox.write("conf/tools.yaml", tools).write("conf/toolsets.yaml", toolsets);
        sandbox
    }

    pub(crate) fn with_var(mut self, name: &str, value: &str) -> Self {
        self.vars.push((name.to_owned(), value.to_owned()));
        self
    }

    pub(crate) fn read(&self, path: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.dir().join(path)).unwrap()
    }

    /// The working folder.
    pub(crate) fn dir(&self) -> PathBuf {
        self.home.path().canonicalize().unwrap().join("project")
    }

    pub(crate) fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.dir().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
        self
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_toolrack"), args)
    }

    pub(crate) fn program(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.dir()).env_clear().env("HOME", self.home.path());
        command.env(TEST_TAG, test_tag());
        command.env("PATH", std::env::var_os("PATH").unwrap()).envs(self.vars.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// The built-ins, for a test in this process, with this home.
    pub(crate) fn rack(&self) -> RackBuilder {
        apart().tools(Builtins).var("HOME", self.dir().parent().unwrap().to_str().unwrap())
    }

    /// With its own folder for temporary files, for what leaves some or clears them away.
    pub(crate) fn with_own_tmp(self) -> Self {
        let folder = self.dir();
        self.with_var("TMPDIR", folder.to_str().unwrap())
    }

    /// The names of the offered tools.
    #[track_caller]
    pub(crate) fn offered(&self, flags: &[&str]) -> Vec<String> {
        let tools = self.run(&[&["schema", "--format", "mcp"], flags].concat()).exits(0).json();
        tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    /// What `list --json` says of `tool`.
    #[track_caller]
    pub(crate) fn row(&self, tool: &str, flags: &[&str]) -> Value {
        let rows = self.run(&[&["list", "--json"], flags].concat()).exits(0).json();
        let row = rows.as_array().unwrap().iter().find(|row| row["name"] == tool);
        row.unwrap_or_else(|| panic!("no {tool} in {rows}")).clone()
    }

    pub(crate) fn run(&self, args: &[&str]) -> Run {
        self.pipe(args, "")
    }

    pub(crate) fn pipe(&self, args: &[&str], input: impl AsRef<[u8]>) -> Run {
        let mut child = self.command(args).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        // The command may end without reading all of it.
        std::thread::spawn(move || stdin.write_all(&input));
        child.wait_with_output().unwrap().into()
    }
}

impl From<std::process::Output> for Run {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Run {
    /// Asserts the exit code.
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stderr holds `text`.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in stderr: {}", self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }

    pub(crate) fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// A rack with nothing of the machine's environment but `PATH`.
fn apart() -> RackBuilder {
    Rack::builder().inherit_env(false).var("PATH", std::env::var("PATH").unwrap()).var(TEST_TAG, test_tag())
}

pub(crate) async fn session_of(tools: impl Into<Pack>) -> Session {
    opened(apart().tools(tools)).await
}

/// A session of `rack`, with nothing chosen.
pub(crate) async fn opened(rack: RackBuilder) -> Session {
    rack.build().await.unwrap().session().open().await.unwrap()
}

pub(crate) fn offered(session: &Session) -> Vec<String> {
    session.tools().iter().map(|tool| tool.name().to_owned()).collect()
}

/// An assistant message in the default format, with these calls.
pub(crate) fn reply(calls: &[(&str, Value)]) -> Value {
    let call = |(name, arguments): &(&str, Value)| serde_json::json!({ "id": "c", "type": "function", "function": { "name": name, "arguments": arguments.to_string() } });
    serde_json::json!({ "role": "assistant", "tool_calls": calls.iter().map(call).collect::<Vec<_>>() })
}

/// Settings that make a property test the same on every run.
pub(crate) fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

/// The variable by which a test knows the processes that it has caused.
const TEST_TAG: &str = "STARTED_BY_TEST";

fn test_tag() -> String {
    format!("{} {}", std::process::id(), std::thread::current().name().unwrap_or_default())
}

/// Waits until the process is gone, or is a zombie that nothing has collected.
#[track_caller]
pub(crate) fn assert_ends(id: &str) {
    assert!(id.trim().parse::<u32>().is_ok(), "{id:?} is no process id");
    wait_until(|| !is_running(id.trim()));
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn is_running(id: &str) -> bool {
    let listed = Command::new("ps").args(["-o", "stat=", "-p", id]).output();
    !matches!(listed.unwrap().stdout.trim_ascii(), [] | [b'Z', ..])
}

/// A confined command prints the id that it has in its own pid namespace. That means a process of this test
/// which has that id there, and not the older one which has it here.
#[cfg(target_os = "linux")]
pub(crate) fn is_running(id: &str) -> bool {
    let read = |process: &str, file: &str| {
        String::from_utf8_lossy(&std::fs::read(format!("/proc/{process}/{file}")).unwrap_or_default())
            .into_owned()
    };
    let started_at = |process: &str| {
        let stat = read(process, "stat");
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        fields.next().filter(|state| *state != "Z")?;
        fields.nth(18)?.parse::<u64>().ok()
    };
    let tag = format!("{TEST_TAG}={}\0", test_tag());
    let has_it_inside = |process: String| {
        let is_this = |line: &str| line.starts_with("NSpid:") && line.ends_with(&format!("\t{id}"));
        read(&process, "status").lines().any(is_this) && read(&process, "environ").contains(&tag)
    };
    let mut all =
        std::fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    started_at(id) >= started_at("self") || all.any(has_it_inside)
}

/// Fails if `is_so` has not come true within a minute.
#[track_caller]
pub(crate) fn wait_until(mut is_so: impl FnMut() -> bool) {
    let has_come = (0..3000).any(|_| {
        is_so() || {
            std::thread::sleep(std::time::Duration::from_millis(20));
            false
        }
    });
    assert!(has_come, "what the test waits for has not happened");
}

/// The same as [`wait_until`], without holding the thread.
pub(crate) async fn eventually(mut is_so: impl AsyncFnMut() -> bool) {
    for _ in 0..3000 {
        if is_so().await {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    panic!("what the test waits for has not happened");
}

pub(crate) fn signal(child: &Child, signal: Signal) {
    rustix::process::kill_process(Pid::from_child(child), signal).unwrap();
}

pub(crate) fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[track_caller]
pub(crate) fn assert_has(text: impl ToString, part: &str) {
    assert_has_all(&text.to_string(), &[part]);
}

#[track_caller]
pub(crate) fn assert_has_all(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
}

#[track_caller]
pub(crate) fn assert_refused(result: Result<String, String>, expected: &str) {
    assert!(result.as_ref().is_err_and(|message| message.contains(expected)), "{result:?}");
}

/// Asserts that the checked-in file `name` holds `text`. With `TOOLRACK_UPDATE` set, it is written instead.
#[track_caller]
pub(crate) fn assert_checked_in(name: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    if std::env::var_os("TOOLRACK_UPDATE").is_some() {
        return std::fs::write(path, text).unwrap();
    }
    let kept = std::fs::read_to_string(path).unwrap();
    let lacking = |from: &str, to: &str| {
        let others: std::collections::HashSet<_> = to.lines().collect();
        from.lines().filter(|line| !others.contains(line)).collect::<Vec<_>>().join("\n")
    };
    assert!(
        kept == text,
        "{name} is out of date: if that is meant, run this test with TOOLRACK_UPDATE=1\ngone:\n{}\nnew:\n{}",
        lacking(&kept, text),
        lacking(text, &kept)
    );
}
