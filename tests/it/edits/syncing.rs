//! What guards against running a call twice is on the disk before the call runs.
//!
//! No test can cut the power, so these read the order of the system calls.

use toolrack::{Answer, Call};

use super::*;
use crate::support::Run;

const TOOLRACK: &str = env!("CARGO_BIN_EXE_toolrack");

/// The writes, syncs and renames of one run, each with the paths of its descriptors.
struct Trace(Vec<String>);

impl Trace {
    fn of(sandbox: &Sandbox, program: &str, arguments: &[&str]) -> Self {
        let calls = "trace=write,pwrite64,fsync,fdatasync,/^rename";
        let strace =
            [&["-f", "-y", "-s", "4096", "-e", calls, "-o", "../trace", program], arguments].concat();
        let mut command = sandbox.program("strace", &strace);
        Run::from(command.stdin(std::process::Stdio::null()).output().unwrap()).exits(0);
        Self(sandbox.read("../trace").lines().map(str::to_owned).collect())
    }

    /// Asserts that the last write of `record` before `change` is followed by a sync of `file`, also before it.
    #[track_caller]
    fn assert_synced_before(&self, record: &str, file: &str, change: &str) {
        let before = &self.0[..self.position(&["write(", change])];
        let written = before.iter().rposition(|line| line.contains(file) && line.contains(record)).unwrap();
        let is_synced = before[written..].iter().any(|line| line.contains("sync(") && line.contains(file));
        assert!(is_synced, "{file} is not synced in {:#?}", &before[written..]);
    }

    #[track_caller]
    fn assert_in_order(&self, steps: &[&[&str]]) {
        let mut lines = self.0.iter();
        for parts in steps {
            let has_come = lines.any(|line| parts.iter().all(|part| line.contains(part)));
            assert!(has_come, "no {parts:?} at its turn in {:#?}", self.0);
        }
    }

    #[track_caller]
    fn position(&self, parts: &[&str]) -> usize {
        self.0.iter().position(|line| parts.iter().all(|part| line.contains(part))).unwrap()
    }
}

/// How a trace names the draft of a file that a tool writes.
const DRAFT: &str = "/project/.toolrack-";

fn writing() -> Value {
    json!({"path": "a", "content": "new"})
}

#[test]
#[ignore = "needs strace"]
fn the_audit_line_the_copy_the_draft_and_the_rename_reach_the_disk_in_that_order() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "old");
    let arguments = ["call", "write_file", &writing().to_string(), "--audit", "../audit.jsonl"];
    let trace = Trace::of(&sandbox, TOOLRACK, &arguments);
    trace.assert_synced_before("start", "/audit.jsonl>", DRAFT);
    trace.assert_in_order(&[
        &["write(", "/replaced/v1/", "\"old\""],
        &["fsync(", "/replaced/v1/"],
        &["rename", "/replaced/v1/"],
        &["fsync(", "/replaced/v1/"],
        &["fsync(", DRAFT],
        &["rename", "\"a\""],
        &["fsync(", "/project>"],
        &["write(1", "Wrote a"],
    ]);
}

#[cfg(feature = "agent-cli")]
#[test]
#[ignore = "needs strace"]
fn a_conversation_has_a_call_on_the_disk_before_it_runs() {
    use crate::agent::mock::{Mock, Scripted};

    let script = vec![Scripted::calls(&[("c", "write_file", writing())]), Scripted::text("Done.")];
    let mock = Mock::script(toolrack::Format::OpenAi, script);
    let flags = mock.flags();
    let arguments =
        Vec::from_iter(["agent", "Write it."].into_iter().chain(flags.iter().map(String::as_str)));
    let trace = Trace::of(&Sandbox::new(), TOOLRACK, &arguments);
    trace.assert_synced_before("write_file", "/conversations.db-wal>", DRAFT);
}

#[cfg(all(feature = "agent-cli", feature = "cron"))]
#[test]
#[ignore = "needs strace"]
fn a_jobs_claim_is_on_the_disk_before_it_runs() {
    let sandbox = Sandbox::new();
    let job =
        json!({"action": "create", "schedule": "0 9 * * *", "tool": "write_file", "arguments": writing()});
    sandbox.run(&["call", "cronjob", &job.to_string(), "--yes"]).exits(0);
    let trace = Trace::of(&sandbox, TOOLRACK, &["cron", "tick", "--now=2200-01-01T00:00Z"]);
    trace.assert_synced_before("running", "/jobs.db-wal>", DRAFT);
}

/// Only the library resumes a batch, so the test traces its own program, in which this variable is then set.
const TRACED_ROOT: &str = "TOOLRACK_TEST_TRACED_ROOT";

#[tokio::test]
#[ignore = "needs strace"]
async fn the_mark_of_a_resumed_batch_is_on_the_disk_before_it_runs() {
    if let Some(root) = std::env::var_os(TRACED_ROOT) {
        return put_off_and_resume(root.into()).await;
    }
    let sandbox = Sandbox::new();
    let root = sandbox.dir();
    let sandbox = sandbox.with_var(TRACED_ROOT, root.to_str().unwrap());
    let program = std::env::current_exe().unwrap();
    let trace = Trace::of(&sandbox, program.to_str().unwrap(), &["--ignored", "the_mark_of_a_resumed_batch"]);
    trace.assert_in_order(&[
        &["fsync(", "/data/resumed>"],
        &["fsync(", "/data/resumed/v1/"],
        &["fsync(", "/data/resumed/v1>"],
        &["write(", DRAFT],
    ]);
}

async fn put_off_and_resume(root: PathBuf) {
    let rack = toolrack::Rack::builder().tools(toolrack::Builtins).data_dir(root.with_file_name("data"));
    let session = rack.build().await.unwrap().session().root(root).approver(|_| async { Answer::Later });
    let session = session.open().await.unwrap();
    let call = Call::new("c", "write_file", r#"{"path": ".envrc", "content": "new"}"#);
    let mut pending = session.run(vec![call]).await.pending().unwrap().clone();
    assert!(pending.answer(0, Answer::Once));
    assert!(session.resume(pending).await.unwrap().outcomes()[0].is_ok());
}
