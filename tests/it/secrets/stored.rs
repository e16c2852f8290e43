//! What the agent keeps on disk, and what goes with a conversation.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;
use toolrack::Format;

use super::{STRONG, shell, with_tools};
use crate::agent::mock::{Mock, Scripted};
use crate::support::{Run, Sandbox, assert_has};

fn with_key() -> Sandbox {
    with_tools(&shell("long", "seq 1000", "max_output: 100"))
        .with_var("GITHUB_TOKEN", STRONG)
        .with_var("TOOLRACK_HOME", "data")
}

#[track_caller]
fn run(sandbox: &Sandbox, mock: &Mock, arguments: &[&str]) -> Run {
    let flags = mock.flags();
    sandbox.run(&[arguments, &flags.iter().map(String::as_str).collect::<Vec<_>>()].concat()).exits(0)
}

fn calling(tool: &str, arguments: serde_json::Value) -> Scripted {
    Scripted::calls(&[("a", tool, arguments)])
}

/// Every file in `folder`, at any depth.
fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[track_caller]
fn assert_no_key_in(folder: &Path) {
    let files = files(folder);
    assert!(!files.is_empty());
    for file in files {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains(STRONG),
            "{}",
            file.display()
        );
    }
}

fn long_outputs(sandbox: &Sandbox) -> usize {
    files(&sandbox.dir().join("data/output")).iter().filter(|file| file.extension().is_some()).count()
}

#[test]
fn a_known_key_in_a_prompt_a_result_or_a_reply_is_not_stored() {
    let sandbox = with_key();
    sandbox.write("shown", format!("log: {STRONG}"));
    let mock = Mock::script(
        Format::OpenAi,
        vec![calling("show", json!({})), Scripted::text(format!("It is {STRONG}."))],
    );
    run(&sandbox, &mock, &["agent", &format!("Try {STRONG}."), "--system", &format!("Know {STRONG}.")]);
    assert!(mock.seen().iter().all(|request| !request.body.contains(STRONG)));
    assert_no_key_in(&sandbox.dir().join("data"));
    let export = sandbox.run(&["sessions", "export", "--all"]).exits(0).stdout;
    assert_eq!(export.matches("[secret:GITHUB_TOKEN]").count(), 4, "{export}");
}

#[test]
fn a_batchs_trajectories_are_masked_and_for_the_user_alone() {
    let sandbox = with_key();
    sandbox.write("t.jsonl", json!({ "prompt": format!("Try {STRONG}."), "note": STRONG }).to_string());
    run(
        &sandbox,
        &Mock::script(Format::OpenAi, vec![Scripted::text("Done.")]),
        &["batch", "t.jsonl", "--output", "out"],
    );
    assert_no_key_in(&sandbox.dir().join("out"));
    assert_has(sandbox.read("out/trajectories.jsonl"), r#""prompt":"Try [secret:GITHUB_TOKEN].""#);
    let file = sandbox.dir().join("out/trajectories.jsonl").metadata().unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
}

#[test]
fn deleting_a_conversation_removes_its_long_outputs_and_its_childrens_and_no_others() {
    let sandbox = with_key();
    let done = || Scripted::text("Done.");
    let delegating = Scripted::calls(&[("d", "delegate_task", json!({ "goal": "Count." }))]);
    let script = vec![calling("long", json!({})), delegating, calling("long", json!({})), done(), done()];
    run(&sandbox, &Mock::script(Format::OpenAi, script), &["agent", "Count twice."]);
    let first = sandbox.run(&["sessions", "--json"]).json()[0]["id"].take();
    run(
        &sandbox,
        &Mock::script(Format::OpenAi, vec![calling("long", json!({})), done()]),
        &["agent", "Count."],
    );
    assert_eq!(long_outputs(&sandbox), 3);
    sandbox.run(&["sessions", "delete", first.as_str().unwrap()]).exits(0);
    assert_eq!(long_outputs(&sandbox), 1);
}

#[test]
fn a_conversation_that_is_not_stored_leaves_no_long_output() {
    let sandbox = with_key();
    let mock = Mock::script(Format::OpenAi, vec![calling("long", json!({})), Scripted::text("Done.")]);
    run(&sandbox, &mock, &["agent", "Count.", "--no-store"]);
    assert_has(&mock.seen()[1].body, "The whole output is in");
    assert_eq!(files(&sandbox.dir().join("data/output")), Vec::<PathBuf>::new());
}
