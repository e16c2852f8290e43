//! Changing the configuration of a running rack.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::json;
use toolrack::{BuildError, Code, ErrorKind, Rack, Status, Tool, Watcher};

use crate::support::{Sandbox, offered};

fn declare(name: &str, more: &str) -> String {
    format!("tools:\n  {name}: {{ description: Says its name., command: [echo, {name}], {more} }}\n")
}

async fn rack(sandbox: &Sandbox) -> Rack {
    sandbox.rack().config_dir(sandbox.dir().join("conf")).build().await.unwrap()
}

/// The watcher, and what it reports: nothing, or the first problem's code.
fn watch(rack: &Rack) -> (Watcher, Receiver<Option<Code>>) {
    let (sender, reports) = mpsc::channel();
    let first_code = |error| {
        if let BuildError::Config { diagnostics, .. } = error {
            diagnostics[0].code()
        } else {
            panic!("{error}")
        }
    };
    (rack.watch(move |result| _ = sender.send(result.err().map(first_code))), reports)
}

fn next(reports: &Receiver<Option<Code>>) -> Option<Code> {
    reports.recv_timeout(Duration::from_secs(60)).unwrap()
}

fn has(rack: &Rack, tool: &str) -> bool {
    rack.toolset_of(tool).is_some()
}

#[tokio::test]
async fn policy_counts_from_the_next_call_while_definitions_wait_for_a_refresh() {
    let sandbox = Sandbox::configured(&declare("old", ""), "");
    let rack = rack(&sandbox).await;
    let session = rack.session().toolsets(["default", "readonly"]).open().await.unwrap();
    let child = session.child().open().await.unwrap();
    let before = offered(&session);

    sandbox.write("conf/tools.yaml", declare("new", "") + "  read_file: { approval: ask }\n");
    rack.reload().await.unwrap();
    assert_eq!(offered(&session), before);
    for session in [&session, &child] {
        assert_eq!(session.call("old", "").await.error().unwrap().kind(), ErrorKind::UnknownTool);
        assert_eq!(session.call("new", "").await.error().unwrap().kind(), ErrorKind::NotOffered);
        assert_eq!(session.call("read_file", r#"{"path":"x"}"#).await.status(), Status::Denied);
    }

    assert!(session.refresh().await.unwrap());
    assert_eq!(offered(&session), ["new", "read_file", "search_files"]);
    assert_eq!(session.call("new", "").await.content(), "new\n");
    assert!(!session.refresh().await.unwrap());
}

#[tokio::test]
async fn a_variable_that_dotenv_gains_enables_a_tool_and_a_changed_one_counts_at_once() {
    let sandbox = Sandbox::configured(
        "tools:\n  show: { description: Show., command: [echo, '${TOOLRACK_TEST_WORD}'] }\n",
        "",
    );
    let rack = rack(&sandbox).await;
    let session = rack.session().open().await.unwrap();
    sandbox.write("conf/.env", "TOOLRACK_TEST_WORD=one");
    rack.reload().await.unwrap();
    session.refresh().await.unwrap();
    assert_eq!(session.call("show", "").await.content(), "one\n");

    sandbox.write("conf/.env", "TOOLRACK_TEST_WORD=two");
    rack.reload().await.unwrap();
    assert_eq!(session.call("show", "").await.content(), "two\n");
    assert!(std::env::var_os("TOOLRACK_TEST_WORD").is_none());
}

#[tokio::test]
async fn a_call_under_way_finishes_although_its_tool_is_withdrawn() {
    let sandbox = Sandbox::configured("", "");
    let gate = std::sync::Arc::new(tokio::sync::Barrier::new(2));
    let inside = std::sync::Arc::clone(&gate);
    let slow = Tool::new("slow", "Waits.", json!({}), move |_, _| {
        let gate = std::sync::Arc::clone(&inside);
        async move {
            gate.wait().await;
            gate.wait().await;
            Ok("done")
        }
    });
    let rack = Rack::builder().tool(slow).config_dir(sandbox.dir().join("conf")).build().await.unwrap();
    let session = rack.session().open().await.unwrap();
    let (outcome, ()) = tokio::join!(session.call("slow", ""), async {
        gate.wait().await;
        sandbox.write("conf/tools.yaml", "tools:\n  slow: { enabled: false }\n");
        rack.reload().await.unwrap();
        gate.wait().await;
    });
    assert_eq!(outcome.content(), "done");
    assert!(!session.call("slow", "").await.is_ok());
}

#[tokio::test]
async fn the_watcher_takes_up_a_save_by_rename_and_keeps_the_last_good_set_after_a_bad_one() {
    let sandbox = Sandbox::configured(&declare("one", ""), "");
    let (rack, file) = (rack(&sandbox).await, sandbox.dir().join("conf/tools.yaml"));
    let (_watcher, reports) = watch(&rack);
    let save = |text: &str| std::fs::rename(sandbox.write("draft", text).dir().join("draft"), &file).unwrap();

    save(&declare("two", ""));
    assert_eq!(next(&reports), None);
    assert!(has(&rack, "two") && has(&rack, "read_file") && !has(&rack, "one"));

    save("tools: [");
    assert_eq!(next(&reports), Some(Code::Syntax));
    save("");
    assert_eq!(next(&reports), Some(Code::Vanished));
    std::fs::remove_file(&file).unwrap();
    assert_eq!(next(&reports), Some(Code::Vanished));
    assert!(has(&rack, "two"));

    rack.reload().await.unwrap();
    assert!(!has(&rack, "two"));
    save(&declare("three", ""));
    assert_eq!(next(&reports), None);
    assert!(has(&rack, "three"));
}

#[tokio::test]
async fn the_watcher_follows_a_swapped_link_as_a_kubernetes_mount_makes() {
    use std::os::unix::fs::symlink;
    let sandbox = Sandbox::new();
    let conf = sandbox
        .write("conf/..v1/tools.yaml", declare("one", ""))
        .write("conf/..v2/tools.yaml", declare("two", ""))
        .dir()
        .join("conf");
    symlink("..v1", conf.join("..data")).unwrap();
    symlink("..data/tools.yaml", conf.join("tools.yaml")).unwrap();
    let rack = rack(&sandbox).await;
    let (_watcher, reports) = watch(&rack);

    symlink("..v2", conf.join("..next")).unwrap();
    std::fs::rename(conf.join("..next"), conf.join("..data")).unwrap();
    assert_eq!(next(&reports), None);
    assert!(has(&rack, "two"));
}

#[test]
fn exec_watches_on_request_but_never_starts_to_trust_a_file_that_appears() {
    use std::io::{BufRead, BufReader, Write};
    for (sandbox, file, told, answer) in [
        (Sandbox::configured("", ""), "conf/tools.yaml", "reloaded", "late\\n"),
        (Sandbox::new(), "tools.yaml", "keeping the last good", "no tool called"),
    ] {
        let mut child = sandbox.command(&["exec", "--watch", "--quiet"]).spawn().unwrap();
        let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut ask = |stdin: &mut std::process::ChildStdin| {
            let call =
                json!({ "id": "c", "type": "function", "function": { "name": "late", "arguments": "" } });
            writeln!(stdin, "{}", json!({ "role": "assistant", "tool_calls": [call] })).unwrap();
            answers.next().unwrap().unwrap()
        };
        assert!(ask(child.stdin.as_mut().unwrap()).contains("no tool called"));
        sandbox.write(file, declare("late", ""));
        let mut notes = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(notes.next().unwrap().unwrap().contains(told));
        assert!(ask(child.stdin.as_mut().unwrap()).contains(answer));
        assert!(child.wait().unwrap().success());
    }
}

#[tokio::test]
async fn a_waiting_call_whose_command_changes_runs_neither_the_old_one_nor_the_new() {
    let gate =
        "  gate: { description: Waits., command: [sh, -c, 'until [ -e open ]; do sleep 0.01; done'] }\n";
    let sandbox = Sandbox::configured(&(declare("deploy", "approval: ask") + gate), "");
    let rack = rack(&sandbox).await;
    let session = rack.session().root(sandbox.dir()).open().await.unwrap();
    let (batch, ()) = tokio::join!(biased; session.run(["gate", "deploy"].map(|name| toolrack::Call::new("", name, ""))), async {
        sandbox.write("conf/tools.yaml", declare("deploy", "").replace("echo, deploy", "echo, other") + gate);
        rack.reload().await.unwrap();
        sandbox.write("open", "");
    });
    assert!(batch.outcomes()[1].content().contains("its tool changed while it waited"), "{batch:?}");
}
