//! `delegate_task`, with one mock as the model of parent and children.

use std::sync::{Arc, Barrier};

use serde_json::{Value, json};
use toolrack::{Format, Status};

use super::agent;
use super::mock::{Mock, Scripted};
use crate::support::{Run, Sandbox, assert_ends, wait_until};

/// The prompt of a request, and how many replies it has had.
fn place(request: &Value) -> (&str, usize) {
    let messages = request["messages"].as_array().unwrap();
    (
        messages[1]["content"].as_str().unwrap(),
        messages.iter().filter(|message| message["role"] == "assistant").count(),
    )
}

fn tools_of(request: &Value) -> Vec<&str> {
    request["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["function"]["name"].as_str().unwrap())
        .collect()
}

fn configured(mock: &Mock, more: &str) -> Sandbox {
    Sandbox::configured(
        &format!("model: {{ provider: openai, name: m, base_url: '{}' }}\n{more}", mock.url()),
        "",
    )
}

fn delegate(sandbox: &Sandbox, arguments: Value, flags: &[&str]) -> Run {
    sandbox.run(&[&["call", "delegate_task", &arguments.to_string()], flags].concat())
}

#[test]
fn children_start_afresh_and_work_side_by_side_and_report_in_order() {
    let all_there = Arc::new(Barrier::new(3));
    let mock = Mock::start(Format::OpenAi, move |request, _| match place(request) {
        (prompt, 0) => {
            all_there.wait();
            // Each command ends only once all three run.
            let command =
                format!("touch {}; until [ -e a -a -e b -a -e c ]; do sleep 0.05; done", &prompt[..1]);
            Scripted::calls(&[("t", "terminal", json!({ "command": command, "timeout": 60 }))])
        }
        (prompt, _) => Scripted::text(format!("Did {}.", prompt.replace('\n', "|"))),
    });
    let tasks = json!({ "context": "all", "tasks": [{ "goal": "a" }, { "goal": "b", "context": "own" }, { "goal": "c" }] });
    let outcome = delegate(&configured(&mock, ""), tasks, &["--json"]).exits(0).json();
    let results = outcome["structured"]["results"].as_array().unwrap();
    let seen: Vec<_> = results
        .iter()
        .map(|result| json!([result["status"], result["summary"], result["calls"][0]["status"]]))
        .collect();
    assert_eq!(
        seen,
        ["Did a||all.", "Did b||all||own.", "Did c||all."].map(|said| json!(["completed", said, "ok"]))
    );
}

#[test]
fn a_child_has_at_most_its_parents_tools_and_approvals() {
    let mock = Mock::start(Format::OpenAi, |request, _| match place(request) {
        (_, 0) => Scripted::calls(&[
            ("a", "terminal", json!({ "command": "touch ran" })),
            ("b", "write_file", json!({ "path": "ran", "content": "x" })),
            ("c", "delegate_task", json!({ "goal": "deeper" })),
        ]),
        _ => Scripted::text("Tried."),
    });
    let sandbox = configured(&mock, "tools: { write_file: { approval: ask } }");
    let arguments = json!({ "goal": "Try.", "role": "orchestrator" });
    let outcome = delegate(&sandbox, arguments, &["--toolset=file,delegation", "--json"]).exits(0).json();
    assert_eq!(tools_of(&mock.requests()[0]), ["patch", "read_file", "search_files", "write_file"]);
    let statuses: Vec<_> = outcome["structured"]["results"][0]["calls"]
        .as_array()
        .unwrap()
        .iter()
        .map(|call| &call["status"])
        .collect();
    assert_eq!(statuses, ["error", "denied", "error"]);
    assert!(
        outcome["content"].as_str().unwrap().contains("limit on depth")
            && !sandbox.dir().join("ran").exists()
    );
}

#[test]
fn orchestrators_delegate_down_to_the_limit_on_depth() {
    let mock = Mock::start(Format::OpenAi, |request, _| match place(request) {
        (_, 0) if tools_of(request).contains(&"delegate_task") => {
            Scripted::calls(&[("d", "delegate_task", json!({ "goal": "Deeper.", "role": "orchestrator" }))])
        }
        _ => Scripted::text("Done."),
    });
    let sandbox =
        configured(&mock, "tools: { delegate_task: { max_concurrency: 1, settings: { max_depth: 2 } } }");
    delegate(&sandbox, json!({ "goal": "Go.", "role": "orchestrator" }), &[]).exits(0);
    assert_eq!(
        mock.requests().iter().map(|request| place(request).0).collect::<Vec<_>>(),
        ["Go.", "Deeper.", "Go."]
    );
}

#[test]
fn a_child_out_of_time_or_turns_says_so_with_its_files_and_its_last_message() {
    for (settings, says) in [
        ("settings: { child_timeout: 4s }", "Task 1: timeout"),
        ("timeout: 4s", "did not finish within 4s"),
        ("settings: { max_turns: 1 }", "Task 1: max_turns"),
    ] {
        let mock = Mock::start(Format::OpenAi, |request, _| match place(request) {
            (_, 0) => Scripted::calls(&[(
                "w",
                "write_file",
                json!({ "content": "x".repeat(500), "path": "draft.md" }),
            )])
            .with_text("Drafting."),
            _ => Scripted::stall(),
        });
        let sandbox = configured(&mock, &format!("tools: {{ delegate_task: {{ {settings} }} }}"));
        let report = delegate(&sandbox, json!({ "goal": "Write." }), &[]).exits(1).stdout;
        assert!(
            [says, "path: draft.md): ok", "Its last message: Drafting."]
                .iter()
                .all(|text| report.contains(text)),
            "{report}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn cancelling_the_parent_cancels_its_children_and_ends_their_processes() {
    let sandbox = Sandbox::new();
    let mock = Mock::start(Format::OpenAi, |request, _| match place(request) {
        ("wait", _) => Scripted::stall(),
        _ => Scripted::calls(&[(
            "t",
            "terminal",
            json!({ "command": "echo $$ > id.new; mv id.new id; sleep 600" }),
        )]),
    });
    let rack = sandbox.rack().state(mock.model()).build().await.unwrap();
    let session = rack.session().root(sandbox.dir()).assume_yes(true).open().await.unwrap();
    let (parent, arguments) = (session.clone(), r#"{"tasks": [{"goal": "sleep"}, {"goal": "wait"}]}"#);
    let call = tokio::spawn(async move { parent.call("delegate_task", arguments).await });
    wait_until(|| sandbox.dir().join("id").exists());
    session.cancel();
    let outcome = call.await.unwrap();
    assert_eq!(outcome.status(), Status::Cancelled);
    assert!(
        outcome.content().contains("Task 2: cancelled") && outcome.content().contains("- terminal("),
        "{}",
        outcome.content()
    );
    assert_ends(&sandbox.read("id"));
}

#[test]
fn childrens_tokens_count_against_the_parents_limit() {
    let mock = Mock::start(Format::OpenAi, |request, number| match place(request) {
        ("Go.", _) => {
            Scripted::calls(&[("d", "delegate_task", json!({ "goal": "Loop." }))]).with_usage(90, 10)
        }
        _ => Scripted::calls(&[(&format!("c{number}"), "search_files", json!({ "pattern": "x" }))])
            .with_usage(90, 10),
    });
    let events =
        agent(&Sandbox::new(), &mock, &["Go.", "--max-total-tokens=300", "--json"]).exits(4).json_lines();
    assert_eq!((mock.requests().len(), &events.last().unwrap()["usage"]["input_tokens"]), (3, &json!(270)));
}

#[test]
fn it_is_withheld_without_a_model_and_refuses_a_call_with_no_one_task() {
    let listed = Sandbox::new().run(&["explain", "delegate_task"]).stdout;
    assert!(listed.contains("no model is set"), "{listed}");
    let mock = Mock::script(Format::OpenAi, vec![]);
    for arguments in
        [json!({}), json!({ "goal": "a", "tasks": [{ "goal": "b" }] }), json!({ "tasks": [{ "goal": " " }] })]
    {
        assert_eq!(
            delegate(&configured(&mock, ""), arguments, &["--json"]).exits(1).json()["error"]["kind"],
            "invalid_arguments"
        );
    }
    configured(&mock, "tools: { delegate_task: { settings: { child_timeout: soon } } }")
        .run(&["check"])
        .exits(1);
}

#[test]
fn a_child_that_ends_in_silence_is_reported_by_its_calls_and_not_by_an_earlier_remark() {
    let write = Scripted::calls(&[("w", "write_file", json!({ "path": "draft.md", "content": "x" }))]);
    let mock = Mock::script(Format::OpenAi, vec![write.with_text("I will do it."), Scripted::text("")]);
    let report = delegate(&configured(&mock, ""), json!({ "goal": "Draft." }), &[]).exits(0).stdout;
    assert!(
        report.contains("no report") && report.contains("draft.md") && !report.contains("I will"),
        "{report}"
    );
}

#[test]
fn check_finds_the_mistakes_in_the_childrens_time_and_model() {
    let tools =
        "tools: { delegate_task: { settings: { child_timeout: 0s, model: { base_url: localhost } } } }";
    let run = Sandbox::configured(tools, "").run(&["check"]).exits(1);
    let said = run.stdout + &run.stderr;
    assert!(said.contains("`child_timeout` is zero") && said.contains("`base_url` is not a URL"), "{said}");
}

#[test]
fn check_finds_a_misspelt_name_to_withhold() {
    let tools = "tools: { delegate_task: { settings: { withhold: [memory, read_file, termnal] } } }";
    let report = Sandbox::configured(tools, "").run(&["check", "--format", "json"]).exits(1).json();
    let messages: Vec<_> =
        report["diagnostics"].as_array().unwrap().iter().map(|one| &one["message"]).collect();
    assert_eq!(
        messages,
        [
            "`delegate_task`: `withhold` names `termnal`, which is no tool or toolset; did you mean `terminal`?"
        ]
    );
}
