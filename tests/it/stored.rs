//! What a release has stored still opens. The samples in `tests/stored/` are never edited.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toolrack::{Answer, Call, Format, KeptState, Outcome, PendingBatch, Rack};

use crate::agent::mock::{Mock, Scripted};
use crate::support::Sandbox;

/// The folder in which the samples were made.
const MADE_IN: &str = "/srv/shop";

fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/1")
}

/// A JSON sample is moved to the sandbox's folder, since trust and grants hold for one place.
fn copy(from: &Path, to: &Path, sandbox: &Sandbox) {
    if from.is_dir() {
        let names = std::fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name());
        names.for_each(|name| copy(&from.join(&name), &to.join(&name), sandbox));
    } else if from.extension().is_some_and(|kind| kind == "json") {
        sandbox.write(
            to,
            std::fs::read_to_string(from).unwrap().replace(MADE_IN, sandbox.dir().to_str().unwrap()),
        );
    } else {
        sandbox.write(to, std::fs::read(from).unwrap());
    }
}

fn restored() -> Sandbox {
    let sandbox = Sandbox::new();
    copy(&samples(), Path::new(".."), &sandbox);
    let data = sandbox.dir().with_file_name("data");
    sandbox.with_var("TOOLRACK_HOME", data.to_str().unwrap())
}

#[track_caller]
fn call(sandbox: &Sandbox, tool: &str, arguments: Value) -> String {
    sandbox.run(&["call", tool, &arguments.to_string()]).exits(0).stdout
}

#[test]
fn the_configuration_its_trust_and_a_grant_still_let_a_tool_run() {
    assert_eq!(restored().run(&["call", "refund", "--toolset", "shop"]).exits(0).stdout.trim(), "refunded");
}

#[test]
fn a_folder_that_the_first_format_trusted_stays_so_for_what_it_holds_when_next_seen() {
    let sandbox = restored();
    let tools = sandbox.read("tools.yaml").replace("refunded", "paid back");
    let call = ["call", "refund", "--toolset", "shop", "--yes"];
    assert_eq!(sandbox.write("tools.yaml", &tools).run(&call).exits(0).stdout.trim(), "paid back");
    assert_eq!(serde_json::from_str::<Value>(&sandbox.read("../data/trusted.json")).unwrap()["version"], 2);
    sandbox
        .write("tools.yaml", tools.replace("paid back", "gone"))
        .run(&call)
        .exits(2)
        .says("error[untrusted]");
}

#[test]
fn the_second_format_of_trust_still_knows_a_folders_contents_and_a_commands_change() {
    let sandbox = Sandbox::new().with_var("TOOLRACK_HOME", "../data");
    copy(&samples().with_file_name("2"), Path::new(".."), &sandbox);
    assert_eq!(sandbox.run(&["call", "stock"]).exits(0).stdout, "tea\n");
    sandbox.run(&["call", "stock", "--config", "other"]).exits(2).says("a command may have changed");
    sandbox.write("stock.sh", "echo coffee").run(&["call", "stock"]).exits(2).says("stock.sh");
}

#[tokio::test]
async fn the_lock_still_matches_its_configuration_and_no_other() {
    let sandbox = restored();
    let check = async || Rack::builder().config_dir(sandbox.dir()).check().locked(true).run().await.unwrap();
    assert_eq!(check().await.diagnostics(), []);
    sandbox.write("tools.yaml", sandbox.read("tools.yaml").replace("approval: ask", "approval: allow"));
    assert_eq!(check().await.diagnostics()[0].code().name(), "lock-widening");
}

#[tokio::test]
async fn the_first_lock_is_a_base_for_the_second() {
    let sandbox = restored();
    let check = || Rack::builder().config_dir(sandbox.dir()).check();
    let base = sandbox.write("base.json", sandbox.read("tools.lock.json")).dir().join("base.json");
    check().lock().await.unwrap();
    assert_eq!(check().locked(true).against(&base).run().await.unwrap().diagnostics(), []);

    sandbox.write("tools.yaml", sandbox.read("tools.yaml").replace("approval: ask", "approval: allow"));
    check().lock().await.unwrap();
    let diff = check().diff(&base).await.unwrap();
    assert_eq!(diff.changes()[0].message(), "`approval` of `refund` was ask, and is now allow");
}

#[tokio::test]
async fn the_second_lock_matches_its_configuration_and_an_id_still_accepts_its_change() {
    let folder = samples().with_file_name("2").join("locked");
    let check = || Rack::builder().config_dir(&folder).check();
    let base = folder.join("base.lock.json");
    let report = check().locked(true).against(&base).run().await.unwrap();
    // The tool layer's own tools may change from one release to the next, which is then reported.
    assert!(
        report.diagnostics().iter().all(|found| found.message().contains("version of toolrack")),
        "{report}"
    );
    let diff = check().diff(&base).await.unwrap();
    assert_eq!(diff.changes().iter().filter_map(|change| change.accepted()).count(), 3, "{diff}");
    assert!(Rack::builder().config_dir(&folder).test().run().await.unwrap().is_success());
}

#[cfg(feature = "http")]
#[tokio::test]
async fn the_second_lock_of_an_api_matches_its_document() {
    let folder = samples().with_file_name("2").join("api");
    let check = Rack::builder().config_dir(&folder).check();
    let diff = check.diff(folder.join("tools.lock.json")).await.unwrap();
    assert!(diff.changes().iter().all(|change| change.message().contains("version of toolrack")), "{diff}");
}

#[test]
fn notes_a_deleted_skill_and_a_saved_output_come_back() {
    let sandbox = restored();
    let briefing = sandbox.run(&["brief", "--toolset", "all"]).exits(0).stdout;
    assert!(briefing.contains("The shop opens at nine.") && briefing.contains("No sugar."), "{briefing}");
    call(&sandbox, "memory", json!({ "target": "user", "action": "remove", "old_text": "green tea" }));
    assert!(!sandbox.read("../data/memories/USER.md").contains("sugar"), "the two lines were one entry");

    call(&sandbox, "skill_manage", json!({ "action": "restore", "name": "brew" }));
    assert!(call(&sandbox, "skill_view", json!({ "name": "brew" })).contains("70 degrees"));

    let saved =
        std::fs::read_dir(samples().join("data/output/v1/none")).unwrap().next().unwrap().unwrap().path();
    let page = json!({ "handle": saved.file_stem().unwrap().to_str(), "offset": 2000 }).to_string();
    let read = sandbox.run(&["call", "read_output", &page, "--toolset", "output"]).exits(0).stdout;
    assert!(read.contains("\n600\n"), "{read}");
}

#[test]
fn jobs_keep_their_schedules_states_and_logs() {
    let sandbox = restored();
    let listed = sandbox.run(&["cron", "list"]).exits(0).stdout;
    for part in ["active  count: `0 9 * * MON` in Europe/Oslo", "paused  report: every 2h", "last run ok"] {
        assert!(listed.contains(part), "{listed}");
    }
    assert!(
        call(&sandbox, "cronjob", json!({ "action": "list", "job_id": "report" }))
            .contains("Report the sales.")
    );
    assert!(sandbox.run(&["cron", "log", "count"]).exits(0).stdout.contains("1000"));
}

#[test]
fn a_conversation_is_found_and_goes_on_with_its_list() {
    let sandbox = restored();
    assert!(
        call(&sandbox, "session_search", json!({ "query": "sencha" })).contains("Which teas are in stock?")
    );
    let export = sandbox.run(&["sessions", "export", "--all"]).exits(0).json();
    assert_eq!(export["messages"].as_array().unwrap().len(), 4);

    let mock = Mock::script(
        Format::OpenAi,
        vec![Scripted::calls(&[("b", "todo", json!({}))]), Scripted::text("Done.")],
    );
    let mut agent =
        sandbox.command(&["agent", "Go on.", &format!("--resume={}", export["id"].as_str().unwrap())]);
    crate::support::Run::from(agent.args(mock.flags()).output().unwrap()).exits(0);
    let messages = mock.requests()[1]["messages"].as_array().unwrap().clone();
    assert!(messages.iter().any(|message| message["content"] == "Sencha is in stock."));
    assert!(messages.last().unwrap()["content"].as_str().unwrap().contains("Count the tins"));
}

#[test]
fn a_batch_knows_what_it_has_finished_and_an_audit_log_is_added_to() {
    let (sandbox, mock) = (restored(), Mock::script(Format::OpenAi, Vec::new()));
    crate::support::Run::from(
        sandbox.command(&["batch", "tasks.jsonl"]).args(mock.flags()).output().unwrap(),
    )
    .exits(0)
    .says("1 skipped");
    assert!(mock.requests().is_empty());

    let before = sandbox.read("audit.jsonl");
    sandbox.run(&["call", "stock", "--audit", "audit.jsonl"]).exits(0);
    let keys = |line: &str| {
        serde_json::from_str::<serde_json::Map<_, _>>(line).unwrap().into_iter().map(|(key, _)| key)
    };
    let after = sandbox.read("audit.jsonl");
    assert_eq!(after.lines().count(), 4);
    for (old, new) in before.lines().zip(after.strip_prefix(&before).unwrap().lines()) {
        assert!(keys(old).all(|key| keys(new).any(|one| one == key)), "{new}");
    }
}

#[tokio::test]
async fn the_values_that_a_host_stores_are_taken_up() {
    let sandbox = restored();
    let rack = sandbox.rack().config_dir(sandbox.dir()).build().await.unwrap();
    let session = rack.session().root(sandbox.dir()).open().await.unwrap();

    session.restore_state(serde_json::from_str::<KeptState>(&sandbox.read("../values/kept.json")).unwrap());
    assert!(session.call("todo", "{}").await.content().contains("Count the tins"));

    let mut pending: PendingBatch = serde_json::from_str(&sandbox.read("../values/pending.json")).unwrap();
    assert!(pending.answer(1, Answer::Once));
    let batch = session.resume(pending.clone()).await.unwrap();
    assert!(batch.outcomes()[0].content().contains("Count the tins"));
    assert_eq!(batch.outcomes()[1].content().trim(), "refunded");

    let marked = Rack::builder().data_dir(sandbox.dir().with_file_name("data")).build().await.unwrap();
    let refusal = marked.session().open().await.unwrap().resume(pending).await.unwrap_err();
    assert!(matches!(refusal, toolrack::ResumeError::AlreadyResumed), "{refusal}");

    let call: Call = serde_json::from_str(&sandbox.read("../values/call.json")).unwrap();
    assert_eq!(call, Call::new("call_2", "refund", "{}"));
    let outcome: Outcome = serde_json::from_str(&sandbox.read("../values/outcome.json")).unwrap();
    assert!(outcome.is_ok() && outcome.content().starts_with("1|tea") && outcome.repairs().len() == 1);
}

#[test]
fn a_stored_value_of_a_later_format_is_refused() {
    fn refusal<T: serde::de::DeserializeOwned>(name: &str) -> Option<String> {
        let text = restored().read(format!("../values/{name}.json"));
        let mut value: serde_json::Value = serde_json::from_str(&text).unwrap();
        value["version"] = 2.into();
        serde_json::from_str::<T>(&value.to_string()).err().map(|error| error.to_string())
    }
    for said in [
        refusal::<Call>("call"),
        refusal::<Outcome>("outcome"),
        refusal::<KeptState>("kept"),
        refusal::<PendingBatch>("pending"),
    ] {
        assert!(
            said.as_ref().is_some_and(|said| said.contains("format 2, from a newer toolrack")),
            "{said:?}"
        );
    }
}
