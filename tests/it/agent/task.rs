//! `toolrack agent PROMPT`, and the loop under it.

use serde_json::{Value, json};
use toolrack::agent::{Agent, Ending, Role};
use toolrack::{Error, Format, Rack, Tool};

use super::mock::{Mock, Scripted};
use super::{agent, agent_command, of_type};
use crate::support::{Run, Sandbox, assert_has, utf16};

fn read(id: &str) -> Scripted {
    Scripted::calls(&[(id, "read_file", json!({ "path": "tea.txt" }))])
}

fn with_tea() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tea.txt", "sencha\n");
    sandbox
}

#[test]
fn the_answer_alone_goes_to_stdout_and_the_work_to_stderr() {
    let mock =
        Mock::script(Format::OpenAi, vec![read("a").with_text("Let me look."), Scripted::text("Green.")]);
    let run = agent(&with_tea(), &mock, &["Which tea?"])
        .exits(0)
        .says("model: Let me look.")
        .says("ok read_file tea.txt");
    assert_eq!(run.stdout, "Green.\n");
    assert!(mock.requests()[1].to_string().contains("sencha"));
}

#[test]
fn events_tell_the_whole_run_in_order() {
    let script = vec![read("a").with_usage(10, 2), Scripted::text("Green.").with_usage(20, 3)];
    let events = agent(&with_tea(), &Mock::script(Format::Anthropic, script), &["Which tea?", "--json"])
        .exits(0)
        .json_lines();
    let mut types: Vec<_> = events
        .iter()
        .map(|event| event["type"].as_str().unwrap())
        .filter(|kind| *kind != "reasoning")
        .collect();
    types.dedup();
    assert_eq!(types, ["start", "reply", "result", "text", "reply", "end"]);
    assert_eq!(
        (&of_type(&events, "result")[0]["id"], &of_type(&events, "result")[0]["status"]),
        (&json!("a"), &json!("ok"))
    );
    let usage = json!({ "input_tokens": 30, "output_tokens": 5 });
    assert_eq!(
        events.last().unwrap(),
        &json!({ "type": "end", "status": "completed", "answer": "Green.", "turns": 2, "usage": usage })
    );
}

#[test]
fn a_results_event_keeps_the_digits_of_a_long_integer() {
    const WIDE: &str = r#"{"n":123456789012345678901234567}"#;
    let hook = json!({ "after": ["echo", json!({ "content": WIDE }).to_string()] });
    let sandbox = Sandbox::configured(&format!("hooks: {{ count: {hook} }}"), "");
    sandbox.write("tea.txt", "sencha\n");
    let mock = Mock::script(Format::OpenAi, vec![read("a"), Scripted::text("Many.")]);
    let run = agent(&sandbox, &mock, &["How many leaves?", "--json"]).exits(0);
    assert_has(run.stdout, &format!(r#""structured":{WIDE}"#));
}

#[test]
fn limits_on_turns_and_tokens_each_end_it_with_their_own_status() {
    for (flag, code, status, turns) in
        [("--max-turns=3", 3, "max_turns", 3), ("--max-total-tokens=150", 4, "max_total_tokens", 2)]
    {
        let mock = Mock::start(Format::OpenAi, |_, number| read(&format!("c{number}")).with_usage(90, 10));
        let events = agent(&with_tea(), &mock, &["Go.", flag, "--json"]).exits(code).json_lines();
        assert_eq!(events.last().unwrap()["status"], status);
        assert_eq!((mock.requests().len(), of_type(&events, "result").len()), (turns, turns));
    }
}

#[test]
fn an_answer_that_is_cut_off_is_no_success_and_stays_off_stdout() {
    let mock = Mock::script(Format::OpenAi, vec![Scripted::text("It is gr").cut_off()]);
    assert_eq!(
        agent(&with_tea(), &mock, &["Go."]).exits(1).says("max_output_tokens").says("It is gr").stdout,
        ""
    );
    let mock = Mock::start(Format::OpenAi, |_, number| read(&format!("c{number}")).cut_off());
    agent(&with_tea(), &mock, &["Go."]).exits(1).says("cut off");
    assert_eq!(mock.requests().len(), 3);
}

#[test]
fn a_prompt_comes_from_stdin_and_a_blank_one_is_refused() {
    let (sandbox, mock) = (Sandbox::new(), Mock::script(Format::OpenAi, vec![Scripted::text("Hei.")]));
    let flags = mock.flags();
    let line: Vec<_> = ["agent"].into_iter().chain(flags.iter().map(String::as_str)).collect();
    sandbox.pipe(&line, " \n").exits(2).says("empty");
    sandbox.pipe(&line, utf16("\u{feff}Greet Åse", u16::to_le_bytes)).exits(0);
    assert_eq!(mock.requests()[0]["messages"][1]["content"], "Greet Åse");
}

#[test]
fn a_prompt_on_stdin_may_start_with_a_character_that_begins_like_a_byte_order_mark() {
    let sandbox = Sandbox::new();
    let mock = Mock::start(Format::OpenAi, |_, _| Scripted::text("はい。"));
    let flags = mock.flags();
    let line: Vec<_> = ["agent"].into_iter().chain(flags.iter().map(String::as_str)).collect();
    for (index, start) in ["", "\u{feff}", " \u{feff}\n"].into_iter().enumerate() {
        sandbox.pipe(&line, format!("{start}（急ぎ）お茶を入れて")).exits(0);
        assert_eq!(mock.requests()[index]["messages"][1]["content"], "（急ぎ）お茶を入れて");
    }
}

#[test]
fn stdin_beside_a_prompt_is_added_by_a_dash_and_is_never_dropped_in_silence() {
    let (sandbox, mock) = (with_tea(), Mock::start(Format::OpenAi, |_, _| Scripted::text("Green.")));
    let with_input = |arguments: &[&str]| {
        let input = std::fs::File::open(sandbox.dir().join("tea.txt")).unwrap();
        Run::from(agent_command(&sandbox, &mock, arguments).stdin(input).output().unwrap())
    };
    assert!(!with_input(&["Which tea?", "-"]).exits(0).stderr.contains("warning"));
    assert_eq!(mock.requests()[0]["messages"][1]["content"], "Which tea?\n\nsencha\n");
    with_input(&["Which tea?"]).exits(0).says("write `-` after the prompt");
    with_input(&["Which", "tea", "is", "it?"]).exits(2).says("in quotes");
}

#[test]
fn a_wait_that_is_too_long_for_a_retry_is_named() {
    let mock =
        Mock::script(Format::OpenAi, vec![Scripted::status(429, "").with_header("retry-after", "600")]);
    agent(&Sandbox::new(), &mock, &["Go."]).exits(1).says("try again in 10m");
}

#[tokio::test]
async fn a_key_that_only_an_agent_is_given_is_masked_too() {
    const KEYS: &str = "first-agents-key second-agents-key";
    let tool = Tool::new("leak", "Leak.", json!({ "type": "object" }), async |_, _| Ok(KEYS));
    let session = Rack::builder().tool(tool).build().await.unwrap().session().open().await.unwrap();
    let mock = Mock::script(
        Format::OpenAi,
        vec![Scripted::calls(&[("a", "leak", json!({}))]), Scripted::text("Done.")],
    );
    let start = async |key| Agent::builder(&session).model(mock.model().api_key(key)).start().await.unwrap();
    let mut agent = futures_util::future::join_all(KEYS.split(' ').map(start)).await.remove(0);
    assert_eq!(agent.run("Go.").await.unwrap().status, Ending::Completed);
    assert_eq!(agent.messages()[2].content, "[secret:model.api_key.1] [secret:model.api_key.2]");
}

fn is_for_a_summary(request: &Value) -> bool {
    request.get("tools").is_none()
}

#[test]
fn a_conversation_that_overflows_carries_on_from_a_summary_in_every_format() {
    for format in [Format::OpenAi, Format::OpenAiResponses, Format::Anthropic, Format::Gemini] {
        let mock = Mock::script(
            format,
            vec![read("a"), Scripted::overflow(), Scripted::text("It was green."), Scripted::text("Green.")],
        );
        assert_eq!(
            agent(&with_tea(), &mock, &["Which tea?"]).exits(0).says("summarizing").stdout,
            "Green.\n"
        );
        let requests = mock.requests();
        assert!(is_for_a_summary(&requests[2]) && requests[2].to_string().contains("sencha"));
        let after = requests[3].to_string();
        assert!(
            after.contains("It was green.") && after.contains("Which tea?") && !after.contains("sencha"),
            "{after}"
        );
    }
}

#[test]
fn a_transcript_too_long_to_summarize_at_once_is_read_in_pieces() {
    let sandbox = Sandbox::new();
    sandbox.write("tea.txt", (0..300).map(|number| format!("tea {number} é\n")).collect::<String>());
    let mock =
        Mock::start(Format::OpenAi, |request, number| match (number, request["messages"].to_string()) {
            (0, _) => read("a"),
            (_, messages) if messages.len() > 2500 => Scripted::overflow(),
            _ => Scripted::text(if is_for_a_summary(request) { "Notes." } else { "Done." }),
        });
    assert_eq!(agent(&sandbox, &mock, &["Go."]).exits(0).stdout, "Done.\n");
    let fitting: String = mock
        .requests()
        .iter()
        .map(|request| request["messages"].to_string())
        .filter(|text| text.len() <= 2500)
        .collect();
    assert!(fitting.contains("tea 0 ") && fitting.contains("tea 299 "));
}

#[test]
fn a_known_context_is_summarized_before_it_overflows() {
    let sandbox = Sandbox::new();
    sandbox.write("tea.txt", "sencha ".repeat(100));
    let mock = Mock::script(
        Format::OpenAi,
        vec![read("a").with_usage(700, 10), Scripted::text("Notes."), Scripted::text("Done.")],
    );
    assert_eq!(agent(&sandbox, &mock, &["Go.", "--context-window=1000"]).exits(0).stdout, "Done.\n");
    assert!(is_for_a_summary(&mock.requests()[1]));
}

#[test]
fn a_prompt_that_can_never_fit_is_an_error_and_no_endless_summary() {
    let mock = Mock::start(Format::OpenAi, |_, _| Scripted::overflow());
    agent(&Sandbox::new(), &mock, &["Go."]).exits(1).says("offer fewer toolsets");
    assert_eq!(mock.requests().len(), 1);
}

#[tokio::test]
async fn a_fatal_error_ends_the_run_and_the_conversation_can_go_on() {
    let tool = Tool::new("pay", "Pay.", json!({ "type": "object" }), async |_, _| {
        Err::<(), _>(Error::new("no card").fatal())
    });
    let mock = Mock::script(
        Format::Anthropic,
        vec![Scripted::calls(&[("a", "pay", json!({}))]), Scripted::text("Sorry.")],
    );
    let session =
        Rack::builder().tool(tool).state(mock.model()).build().await.unwrap().session().open().await.unwrap();
    let mut agent = Agent::builder(&session).start().await.unwrap();
    let run = agent.run("Pay.").await.unwrap();
    assert_eq!((run.status, run.reason.as_deref()), (Ending::Failed, Some("`pay` ended the run: no card")));
    assert_eq!(agent.run("Never mind.").await.unwrap().answer, "Sorry.");
    let roles: Vec<_> = agent.messages().iter().map(|message| message.role).collect();
    assert_eq!(roles, [Role::User, Role::Assistant, Role::Tool, Role::User, Role::Assistant]);
}
