//! A conversation goes on in another process.

use serde_json::{Value, json};
use toolrack::agent::Agent;
use toolrack::{Format, KeptState, Rack, Tool};

use super::mock::{Mock, PROVIDERS, Scripted};
use super::{agent, agent_command, of_type};
use crate::support::{Sandbox, wait_until};

const TOOLS: &str = "
tools:
  quick: { description: Quick., command: [sh, -c, 'echo x >> quick; echo brewed'] }
  slow: { description: Slow., command: [sh, -c, 'echo x >> slow; while kill -0 $PPID; do sleep 0.1; done'] }
";

#[test]
fn after_a_kill_a_finished_call_keeps_its_result_and_the_others_are_interrupted_and_not_run() {
    for format in PROVIDERS {
        let sandbox = Sandbox::configured(TOOLS, "");
        let calls = Scripted::calls(&[
            ("a", "quick", json!({})),
            ("b", "slow", json!({})),
            ("c", "quick", json!({})),
        ]);
        let mock = Mock::script(format, vec![calls, Scripted::text("Done.")]);
        let mut first = agent_command(&sandbox, &mock, &["Go."]).spawn().unwrap();
        wait_until(|| sandbox.dir().join("slow").exists());
        agent(&sandbox, &mock, &["--resume"]).exits(2).says("in use");
        first.kill().unwrap();
        first.wait().unwrap();

        let events = agent(&sandbox, &mock, &["--resume", "--json"]).exits(0).json_lines();
        let results: Vec<_> = of_type(&events, "result")
            .iter()
            .map(|result| json!([result["ran"], result["error"]["kind"]]))
            .collect();
        assert_eq!(
            results,
            [json!(["yes", null]), json!(["unknown", "interrupted"]), json!(["unknown", "interrupted"])]
        );
        assert_eq!(
            of_type(&events, "warning")[0]["message"],
            "a call of `slow` was interrupted, and is not run again"
        );
        assert!(mock.requests()[1].to_string().contains("brewed"));
        assert_eq!((&*sandbox.read("quick"), &*sandbox.read("slow")), ("x\n", "x\n"));
    }
}

fn conversation(events: &[Value]) -> &str {
    events[0]["conversation"].as_str().unwrap()
}

#[test]
fn a_resumed_request_repeats_the_past_exactly_and_the_folder_comes_back() {
    let sandbox = Sandbox::new();
    sandbox.write("pot/tea.txt", "sencha");
    let script = vec![
        Scripted::calls(&[("a", "terminal", json!({ "command": "cd pot" }))]),
        Scripted::text("There."),
        Scripted::calls(&[("b", "read_file", json!({ "path": "tea.txt" }))]),
        Scripted::text("Green."),
    ];
    let mock = Mock::script(Format::Anthropic, script);
    let events = agent(&sandbox, &mock, &["Go in.", "--json", "--system=Be brief."]).exits(0).json_lines();
    let id = conversation(&events);
    assert_eq!(agent(&sandbox, &mock, &["--resume", id]).exits(0).says("finished").stdout, "There.\n");
    agent(&sandbox, &mock, &["--resume", id, "Which tea?"]).exits(0).says("ok read_file");
    let requests = mock.requests();
    assert_eq!(requests[2]["system"], requests[0]["system"]);
    assert_eq!(
        requests[2]["messages"].as_array().unwrap()[..3],
        requests[1]["messages"].as_array().unwrap()[..]
    );
}

#[test]
fn under_another_provider_it_goes_on_from_a_transcript() {
    let sandbox = Sandbox::configured(TOOLS, "");
    let first = Mock::script(Format::Anthropic, vec![Scripted::calls(&[("a", "quick", json!({}))])]);
    agent(&sandbox, &first, &["Make tea.", "--max-turns=1"]).exits(3).says("--resume");
    let second = Mock::script(Format::Gemini, vec![Scripted::text("Ready."), Scripted::text("Bye.")]);
    assert_eq!(agent(&sandbox, &second, &["--resume"]).exits(0).says("transcript").stdout, "Ready.\n");
    agent(&sandbox, &second, &["--resume=last", "Thanks."]).exits(0);
    let sent = second.requests()[1].to_string();
    assert!(
        ["Make tea.", "brewed", "Ready."].iter().all(|text| sent.contains(text))
            && !sent.contains("tool_use"),
        "{sent}"
    );
}

#[test]
fn what_is_not_stored_cannot_be_resumed() {
    let (sandbox, mock) = (Sandbox::new(), Mock::script(Format::OpenAi, vec![Scripted::text("Hei.")]));
    agent(&sandbox, &mock, &["Go.", "--no-store"]).exits(0);
    agent(&sandbox, &mock, &["--resume"]).exits(2).says("no conversation");
    agent(&sandbox, &mock, &["--resume", "and now this"]).exits(2).says("--resume last");
}

fn counter() -> Tool {
    Tool::new("count", "Count.", json!({ "type": "object" }), async |_, ctx| {
        let count = ctx.kept::<u32>()?.unwrap_or(0) + 1;
        ctx.keep(&count)?;
        Ok(count.to_string())
    })
}

#[tokio::test]
async fn kept_state_is_exported_and_restored_and_a_newer_one_is_refused() {
    let rack = Rack::builder().tool(counter()).build().await.unwrap();
    let (first, second) = (rack.session().open().await.unwrap(), rack.session().open().await.unwrap());
    assert_eq!(first.call("count", "").await.content(), "1");
    let mut stored = json!(first.export_state());
    second.restore_state(serde_json::from_value(stored.clone()).unwrap());
    assert_eq!(second.call("count", "").await.content(), "2");
    stored["version"] = 2.into();
    assert!(serde_json::from_value::<KeptState>(stored).unwrap_err().to_string().contains("newer"));
}

#[tokio::test]
async fn kept_state_comes_back_with_its_conversation_and_only_in_its_scope() {
    let data = tempfile::tempdir().unwrap();
    let mock = Mock::start(Format::OpenAi, |_, number| match number % 2 {
        0 => Scripted::calls(&[("same", "count", json!({}))]),
        _ => Scripted::text("Counted."),
    });
    let rack =
        Rack::builder().tool(counter()).data_dir(data.path()).state(mock.model()).build().await.unwrap();
    let open = async |scope| rack.session().scope(scope).open().await.unwrap();
    let mut first = Agent::builder(&open("ada").await).stored().start().await.unwrap();
    assert_eq!(first.run("Count.").await.unwrap().turns, 2);
    let id = first.id().unwrap().to_owned();
    drop(first);

    assert!(Agent::builder(&open("bo").await).resume(&id).start().await.is_err());
    let mut second = Agent::builder(&open("ada").await).resume(&id).start().await.unwrap();
    assert_eq!(second.run("Again.").await.unwrap().turns, 2);
    assert_eq!(second.messages()[6].content, "2");
}

#[test]
fn an_answer_that_was_cut_off_or_refused_is_asked_for_again_and_never_passes_as_whole() {
    let refusal =
        json!({ "choices": [{ "message": { "content": "It is gr" }, "finish_reason": "content_filter" }] });
    let cut_off = PROVIDERS.map(|format| (format, Scripted::text("It is gr").cut_off()));
    for (format, first) in cut_off.into_iter().chain([(Format::OpenAi, Scripted::status(200, refusal))]) {
        let (sandbox, mock) =
            (Sandbox::new(), Mock::script(format, vec![first, Scripted::text("It is green.")]));
        agent(&sandbox, &mock, &["Which tea?"]).exits(1).says("--resume");
        assert_eq!(agent(&sandbox, &mock, &["--resume"]).exits(0).stdout, "It is green.\n");
        let request = &mock.requests()[1];
        let sent = ["messages", "input", "contents"].iter().find_map(|key| request[key].as_array()).unwrap();
        assert_eq!(sent.last().unwrap()["role"], "user", "{format}");
        let messages = &sandbox.run(&["sessions", "export", "--all"]).json()["messages"];
        assert_eq!((&messages[1]["incomplete"], &messages[2]["incomplete"]), (&json!(true), &Value::Null));
    }
}

#[test]
fn turns_still_alternate_after_an_empty_answer_and_after_a_transcript() {
    let mock = Mock::script(Format::OpenAi, vec![Scripted::text(""), Scripted::text("Green.")]);
    let sandbox = Sandbox::new();
    agent(&sandbox, &mock, &["Which tea?"]).exits(0).says("no answer");
    agent(&sandbox, &mock, &["--resume=last", "Well?"]).exits(0);
    let request = &mock.requests()[1];
    let roles: Vec<_> =
        request["messages"].as_array().unwrap().iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["system", "user", "assistant", "user"]);

    let other = Mock::script(Format::Gemini, vec![Scripted::text("Bye.")]);
    agent(&sandbox, &other, &["--resume=last", "Thanks."]).exits(0);
    let request = &other.requests()[0];
    let roles: Vec<_> =
        request["contents"].as_array().unwrap().iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["user", "model", "user"]);
}
