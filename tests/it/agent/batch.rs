//! `toolrack batch`.

use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;
use serde_json::{Value, json};
use toolrack::Format;

use super::mock::{Gate, Mock, Scripted};
use crate::support::{Run, Sandbox, assert_ends, signal, utf16, wait_until};

/// A model that goes by the prompt, and by how many results it has had.
fn model(script: impl Fn(&str, usize) -> Scripted + Send + Sync + 'static) -> Mock {
    Mock::start(Format::OpenAi, move |request, _| {
        let results =
            request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
        script(prompt(request), results.count())
    })
}

fn prompt(request: &Value) -> &str {
    let messages = request["messages"].as_array().unwrap();
    messages.iter().find(|message| message["role"] == "user").unwrap()["content"].as_str().unwrap()
}

fn echo() -> Mock {
    model(|prompt, _| Scripted::text(format!("did {prompt}")))
}

fn write(content: &str) -> Scripted {
    Scripted::calls(&[("w", "write_file", json!({ "path": "note.txt", "content": content }))])
}

fn tasks(lines: impl IntoIterator<Item = Value>) -> Sandbox {
    let sandbox = Sandbox::new();
    rewrite(&sandbox, lines);
    sandbox
}

fn rewrite(sandbox: &Sandbox, lines: impl IntoIterator<Item = Value>) {
    sandbox.write("t.jsonl", lines.into_iter().map(|line| format!("{line}\n")).collect::<String>());
}

fn numbered(count: usize) -> Sandbox {
    tasks((0..count).map(|id| json!({ "id": id, "prompt": format!("p{id}") })))
}

fn line(mock: &Mock, more: &[&str]) -> Vec<String> {
    ["batch", "t.jsonl"].iter().chain(more).map(ToString::to_string).chain(mock.flags()).collect()
}

fn batch(sandbox: &Sandbox, mock: &Mock, more: &[&str]) -> Run {
    sandbox.run(&line(mock, more).iter().map(String::as_str).collect::<Vec<_>>())
}

fn start(sandbox: &Sandbox, mock: &Mock, more: &[&str]) -> Child {
    sandbox.command(&[]).args(line(mock, more)).spawn().unwrap()
}

/// The lines of every shard's file of that name, in the order of the tasks' lines.
fn log(sandbox: &Sandbox, stem: &str) -> Vec<Value> {
    let mut lines: Vec<Value> = Vec::new();
    for entry in std::fs::read_dir(sandbox.dir().join("t-output")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.starts_with(stem) && name.ends_with(".jsonl") {
            lines.extend(
                sandbox
                    .read(format!("t-output/{name}"))
                    .lines()
                    .map(|line| serde_json::from_str::<Value>(line).unwrap()),
            );
        }
    }
    lines.sort_by_key(|line| line["line"].as_u64());
    lines
}

fn column(sandbox: &Sandbox, field: &str) -> Value {
    log(sandbox, "trajectories").iter().map(|line| line[field].clone()).collect()
}

fn statistics(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("t-output/statistics.json")).unwrap()
}

fn left(sandbox: &Sandbox, trajectory: &Value) -> String {
    sandbox.read(format!("t-output/{}/note.txt", trajectory["folder"].as_str().unwrap()))
}

#[test]
fn each_task_has_its_own_folder_scope_and_trajectory_and_statistics_cover_earlier_runs() {
    let mock = model(|prompt, results| match (prompt, results) {
        ("idle", 0) => {
            Scripted::calls(&[("r", "read_file", json!({ "path": "note.txt" })), ("x", "fly", json!({}))])
        }
        (_, 0) => write(prompt),
        _ => Scripted::text("Done."),
    });
    let mut lines = vec![
        json!({ "id": "../../A b", "prompt": "one", "idx": 3, "prompt_id": [1] }),
        json!({ "id": "../../a/b", "prompt": "two" }),
    ];
    let sandbox = tasks(lines.clone());
    batch(&sandbox, &mock, &[]).exits(0).says("progress: 2/2");
    lines.push(json!({ "prompt": "idle" }));
    rewrite(&sandbox, lines);
    let run = batch(&sandbox, &mock, &["--quiet"]).exits(0);
    assert_eq!(run.stderr, "");
    assert!(
        run.stdout.contains("1 finished, 2 skipped") && run.stdout.contains("write_file      2   2"),
        "{}",
        run.stdout
    );

    let [one, two, idle] = &log(&sandbox, "trajectories")[..] else { panic!() };
    let expected = json!({
        "version": 1, "id": "../../A b", "line": 1, "prompt": "one", "status": "completed", "answer": "Done.", "turns": 2,
        "model": "m", "usage": { "input_tokens": 20, "output_tokens": 10 }, "metadata": { "idx": 3, "prompt_id": [1] },
    });
    expected.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&one[field], value, "{field}"));
    let roles: Value =
        one["messages"].as_array().unwrap().iter().map(|message| message["role"].clone()).collect();
    assert_eq!(roles, json!(["user", "assistant", "tool", "assistant"]));
    assert_eq!(
        (left(&sandbox, one), left(&sandbox, two), &idle["folder"]),
        ("one".into(), "two".into(), &Value::Null)
    );
    assert_eq!(std::fs::read_dir(sandbox.dir().join("t-output/work")).unwrap().count(), 2);
    assert_ne!(one["scope"], two["scope"]);
    let statistics = statistics(&sandbox);
    let tools = &statistics["tools"];
    assert_eq!(statistics["tasks"], json!({ "completed": 3 }));
    assert_eq!(
        json!([tools["write_file"]["ok"], tools["read_file"]["error"], tools["fly"]["calls"]]),
        json!([2, 1, 1])
    );
    assert!(!sandbox.dir().join("../.local").exists(), "something was stored");
}

#[test]
fn a_bad_line_is_reported_by_number_and_spares_the_rest() {
    let long = format!(r#"{{"prompt":"{}"}}"#, "x".repeat(16 << 20));
    let lines: [(&[u8], &str); 15] = [
        (b"[1]", "it is not a JSON object"),
        (br#"{"id":1,"prompt":"a"}"#, ""),
        (b"", ""),
        (br#"{"id":"1","prompt":"b"}"#, "the id `1` is already on line 2"),
        (br#"{"promt":"a"}"#, "`promt` is not a key of a task; did you mean `prompt`?"),
        (br#"{"prompt":"a","toolset":["web"]}"#, "`toolset` is not a key"),
        (br#"{"prompt":"a","ID":2}"#, "`ID` is not a key"),
        (br#"{"prompt":" "}"#, "its `prompt` is empty"),
        (br#"{"prompt":"a","prompt":"b"}"#, "it has the key `prompt` twice"),
        (br#"{"prompt":"a","toolsets":["flie"]}"#, "there is no toolset called `flie`; did you mean `file`?"),
        (br#"{"prompt":"a"} {"prompt":"b"}"#, "it is not valid JSON"),
        (br#"{"prompt":"a"#, "its JSON is not whole"),
        (b"{\"prompt\":\"caf\xe9\"}", "it is not valid text"),
        (long.as_bytes(), "it is over the limit of 16 MiB"),
        (br#"{"id":123456789012345678901234567890,"prompt":"z","toolsets":null}"#, ""),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("t.jsonl", lines.map(|(line, _)| line).join(&b'\n'));
    let mut run = batch(&sandbox, &echo(), &[]).exits(1);
    for (number, (_, why)) in (1..).zip(lines).filter(|(_, (_, why))| !why.is_empty()) {
        run = run.says(&format!("line {number}: {why}"));
    }
    assert_eq!(column(&sandbox, "line"), json!([2, 15]));
    assert!(sandbox.read("t-output/trajectories.jsonl").contains(r#""id":123456789012345678901234567890,"#));
}

#[test]
fn a_file_from_windows_and_a_pipe_hold_the_same_tasks() {
    let (sandbox, mock, text) =
        (Sandbox::new(), echo(), "\u{feff}{\"prompt\":\"茶🍵\"}\r\n\r\n{\"prompt\":\"b\"}");
    sandbox.write("t.jsonl", utf16(text, u16::to_le_bytes));
    batch(&sandbox, &mock, &[]).exits(0);
    let mut piped = line(&mock, &["-o", "t-output"]);
    piped[1] = "-".into();
    assert!(
        sandbox
            .pipe(&piped.iter().map(String::as_str).collect::<Vec<_>>(), text)
            .exits(0)
            .stdout
            .contains("2 skipped")
    );
    assert_eq!(
        (column(&sandbox, "answer"), column(&sandbox, "line")),
        (json!(["did 茶🍵", "did b"]), json!([1, 3]))
    );
}

#[test]
fn what_would_spoil_every_task_is_refused_before_anything_is_written() {
    let (sandbox, mock) = (numbered(1), echo());
    sandbox.run(&["batch", "t.jsonl"]).exits(2).says("no model is set");
    batch(&sandbox, &mock, &["--toolset", "flie"]).exits(2).says("`file`");
    batch(&sandbox, &mock, &["--shard", "0/2"]).exits(2).says("from 1");
    batch(&sandbox, &mock, &["--concurrency", "0"]).exits(2);
    for array in [r#"[{"prompt":"a"}]"#, "[\n{\"prompt\":\"a\"}\n]\n"] {
        batch(sandbox.write("t.jsonl", array), &mock, &[]).exits(2).says("jq -c");
    }
    sandbox
        .write("failures.jsonl", "")
        .run(&["batch", "failures.jsonl", "-o", "."])
        .exits(2)
        .says("as it reads it");
    assert!(mock.requests().is_empty() && !sandbox.dir().join("t-output").exists());
}

#[test]
fn a_task_can_only_narrow_the_tools_and_nobody_is_asked() {
    let sandbox = Sandbox::configured("tools: { write_file: { approval: ask } }", "");
    rewrite(
        &sandbox,
        [
            json!({ "prompt": "a", "toolsets": ["file", "terminal"] }),
            json!({ "prompt": "b", "toolsets": [] }),
        ],
    );
    let mock = model(
        |prompt, results| if (prompt, results) == ("a", 0) { write("x") } else { Scripted::text("Done.") },
    );
    let flags = ["--toolset", "file,web", "--disable", "patch", "--concurrency", "1"];
    batch(&sandbox, &mock, &flags).exits(0).says("line 1: the toolset `terminal` offers nothing");
    let requests = mock.requests();
    let names = requests[0]["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["function"]["name"].as_str().unwrap());
    assert_eq!(
        names.filter(|name| *name != "read_output").collect::<Vec<_>>(),
        ["read_file", "search_files", "write_file"]
    );
    assert_eq!(requests[2]["tools"], Value::Null);
    assert_eq!(statistics(&sandbox)["tools"]["write_file"]["denied"], 1);
}

#[test]
fn a_rerun_knows_tasks_by_what_they_say_and_not_by_where_they_are() {
    let [a, b, c] = ["a", "b", "c"].map(|prompt| json!({ "prompt": prompt }));
    let (sandbox, mock) =
        (tasks([a.clone(), a.clone(), b.clone(), json!({ "id": 1, "prompt": "old" })]), echo());
    batch(&sandbox, &mock, &[]).exits(0);
    // Stored keys have to mean the same to every later release.
    assert_eq!(log(&sandbox, "trajectories")[3]["key"], "7f867f93d926ce67");
    rewrite(&sandbox, [c, json!({ "id": 1, "prompt": "new" }), b, a.clone(), a.clone(), a]);
    batch(&sandbox, &mock, &["--concurrency", "1"]).exits(0);
    assert_eq!(mock.requests()[4..].iter().map(prompt).collect::<Vec<_>>(), ["c", "new", "a"]);
}

#[test]
fn a_failed_task_is_kept_apart_and_is_retried_in_a_clean_folder() {
    let is_mended = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_mended);
    let mock = model(move |prompt, results| match (prompt, results, flag.load(Ordering::SeqCst)) {
        ("p1", _, _) => Scripted::text("It is gr").cut_off(),
        (_, 0, is_mended) => write(&is_mended.to_string()),
        (_, _, false) => Scripted::status(400, "not today"),
        (_, _, true) => Scripted::text("Done."),
    });
    let sandbox = numbered(2);
    batch(&sandbox, &mock, &[]).exits(1).says("line 1: ").says("not today").says("failures.jsonl");
    assert_eq!(
        (column(&sandbox, "status"), &statistics(&sandbox)["unfinished"]),
        (json!(["cut_off"]), &json!(1))
    );
    is_mended.store(true, Ordering::SeqCst);
    batch(&sandbox, &mock, &[]).exits(0);
    assert_eq!(
        (column(&sandbox, "status"), &statistics(&sandbox)["unfinished"]),
        (json!(["completed", "cut_off"]), &json!(0))
    );
    let (failed, retried) = (&log(&sandbox, "failures")[0], &log(&sandbox, "trajectories")[0]);
    assert_eq!(
        (&failed["status"], left(&sandbox, failed), left(&sandbox, retried)),
        (&json!("error"), "false".into(), "true".into())
    );
}

#[test]
fn a_bad_key_no_credit_or_a_run_of_failures_stops_the_batch() {
    for (status, requests) in [(401, 1), (402, 1), (404, 20)] {
        let mock = model(move |_, _| Scripted::status(status, "no"));
        batch(&numbered(100), &mock, &["--concurrency", "1"]).exits(1).says("no more tasks are started");
        assert_eq!(mock.requests().len(), requests);
    }
}

#[test]
fn tasks_that_always_fail_do_not_keep_a_rerun_from_the_rest() {
    let mock = model(
        |prompt, _| if prompt == "p21" { Scripted::text("Done.") } else { Scripted::status(400, "no") },
    );
    let sandbox = numbered(22);
    for finished in [json!([]), json!([21])] {
        batch(&sandbox, &mock, &["--concurrency", "1"]).exits(1);
        assert_eq!(column(&sandbox, "id"), finished);
    }
}

#[test]
fn a_killed_run_with_a_torn_line_goes_on_and_only_so_many_tasks_run_at_once() {
    let mock = model(|prompt, _| if prompt < "p2" { Scripted::text("Done.") } else { Scripted::stall() });
    let sandbox = numbered(9);
    let mut child = start(&sandbox, &mock, &["--concurrency", "3"]);
    mock.wait_for(5);
    batch(&sandbox, &mock, &[]).exits(2).says("another batch is running");
    batch(&sandbox, &mock, &["--shard", "1/2"]).exits(2).says("another batch is running");
    signal(&child, Signal::KILL);
    child.wait().unwrap();
    assert_eq!(mock.requests().len(), 5);
    let path = "t-output/trajectories.jsonl";
    sandbox.write(path, sandbox.read(path) + r#"{"version":1,"id":2,"li"#);

    let mock = echo();
    batch(&sandbox, &mock, &[]).exits(0).says("trajectories.jsonl.torn");
    assert_eq!((column(&sandbox, "id"), mock.requests().len()), ((0..9).collect(), 7));
    // An editor may drop the last line break, and that line is whole.
    sandbox.write(path, sandbox.read(path).trim_end());
    batch(&sandbox, &mock, &[]).exits(0);
    assert_eq!((sandbox.read(path).matches('\n').count(), mock.requests().len()), (9, 7));
}

#[test]
fn a_newer_format_is_refused_untouched() {
    for (path, text) in
        [("trajectories.jsonl", "{\"version\":2}\n{\"ver"), ("statistics.json", "{\"version\":2}")]
    {
        let (sandbox, mock, path) = (numbered(1), echo(), format!("t-output/{path}"));
        batch(sandbox.write(&path, text), &mock, &[]).exits(2).says("newer toolrack");
        assert_eq!((sandbox.read(&path).as_str(), mock.requests().len()), (text, 0));
    }
}

#[test]
fn shards_share_a_folder_and_a_later_run_may_split_it_otherwise() {
    let (sandbox, gate) = (tasks(vec![json!({ "prompt": "same" }); 10]), Gate::default());
    let held = gate.clone();
    let mock = model(move |_, _| Scripted::text("Done.").held(&held));
    let shards = ["1/3", "2/3", "3/3"].map(|shard| start(&sandbox, &mock, &["--shard", shard]));
    mock.wait_for(10);
    gate.release();
    shards.into_iter().for_each(|mut shard| assert!(shard.wait().unwrap().success()));
    assert_eq!([1, 2, 3].map(|index| log(&sandbox, &format!("trajectories-{index}-of-3")).len()), [4, 3, 3]);
    assert_eq!(statistics(&sandbox)["tasks"]["completed"], 10);
    batch(&sandbox, &mock, &["--shard", "2/2"]).exits(0);
    batch(&sandbox, &mock, &[]).exits(0);
    assert_eq!((column(&sandbox, "line"), mock.requests().len()), ((1..=10).collect(), 10));
}

#[test]
fn ctrl_c_cancels_the_running_tasks_and_ends_their_processes() {
    let sleep = json!({ "command": "echo $$ > pid; mv pid note.txt; sleep 600" });
    let mock = model(move |prompt, _| {
        if prompt == "a" { Scripted::calls(&[("s", "terminal", sleep.clone())]) } else { Scripted::stall() }
    });
    let sandbox = tasks([
        json!({ "prompt": "a", "toolsets": ["terminal"] }),
        json!({ "prompt": "b" }),
        json!({ "prompt": "c" }),
    ]);
    let mut child = start(&sandbox, &mock, &["--yes", "--concurrency", "2"]);
    mock.wait_for(2);
    let folders = || std::fs::read_dir(sandbox.dir().join("t-output/work")).unwrap();
    wait_until(|| folders().any(|folder| folder.unwrap().path().join("note.txt").exists()));
    signal(&child, Signal::INT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let failures = log(&sandbox, "failures");
    assert_eq!(failures.iter().map(|line| &line["status"]).collect::<Vec<_>>(), ["cancelled"; 2]);
    assert_ends(&left(&sandbox, &failures[0]));
    batch(&sandbox, &echo(), &[]).exits(0);
    assert_eq!(column(&sandbox, "line"), json!([1, 2, 3]));
}

#[test]
fn a_write_that_fails_stops_the_batch_and_leaves_whole_lines() {
    let (sandbox, mock) = (numbered(50), echo());
    // A limit on a file's size fails a write partway, as a full disk does.
    let limited = ["-c", "trap '' XFSZ; ulimit -f 4; exec \"$0\" \"$@\"", env!("CARGO_BIN_EXE_toolrack")];
    let output = sandbox.program("sh", &limited).args(line(&mock, &[])).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(
        stderr.contains("cannot write t-output/trajectories.jsonl") && stderr.contains("make room"),
        "{stderr}"
    );
    assert!(output.status.code() == Some(2) && (1..20).contains(&log(&sandbox, "trajectories").len()));
    batch(&sandbox, &mock, &[]).exits(0);
    assert_eq!(column(&sandbox, "id"), (0..50).collect::<Value>());
}

#[test]
fn a_rerun_with_another_model_warns_that_it_skips_the_first_ones_tasks() {
    let (sandbox, mock) = (numbered(1), echo());
    let with =
        |model| sandbox.run(&["batch", "t.jsonl", "--base-url", &mock.url(), "--model", model]).exits(0);
    with("small");
    assert!(!with("small").stderr.contains("own --output"));
    with("large").says("the tasks that `small` has finished");
}

#[cfg(feature = "cron")]
#[test]
fn a_task_can_schedule_a_job_only_if_the_flags_ask_for_that() {
    for (flags, is_offered) in [(&[][..], false), (&["--toolset", "cronjob"], true)] {
        let mock = echo();
        batch(&numbered(1), &mock, flags).exits(0);
        assert_eq!(mock.requests()[0]["tools"].to_string().contains(r#""name":"cronjob""#), is_offered);
    }
}
