//! Sessions: what is offered, and how calls end.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use toolrack::{
    Approval, Call, Context, Error, ErrorKind, Format, Question, Rack, Ran, Session, State, Status, Tool,
    Verdict, Withheld, tool,
};

use crate::support::{Sandbox, offered, session_of};

/// Repeats its text.
#[tool(toolset = "basic", max_output = 100)]
async fn echo(text: String) -> String {
    text
}

/// Panics.
#[tool(toolset = "basic")]
async fn crash() {
    panic!("private detail");
}

/// Panics on the blocking pool.
#[tool(toolset = "basic")]
fn crash_blocking() {
    panic!("private detail");
}

/// Never ends.
#[tool(toolset = "basic", timeout = "50ms")]
async fn stall(ctx: &Context) {
    writeln!(ctx.output(), "step {}", 1);
    std::future::pending().await
}

/// Ends only when it is told to.
#[tool(toolset = "basic", timeout = "50ms", parallel)]
fn spin(ctx: &Context) {
    while !ctx.is_cancelled() {
        std::thread::sleep(Duration::from_millis(5));
    }
    std::thread::sleep(Duration::from_millis(600));
}

/// Counts its own calls.
#[tool(toolset = "basic")]
async fn count(ctx: &Context) -> u32 {
    ctx.local::<AtomicU32>().fetch_add(1, Ordering::Relaxed) + 1
}

/// Calls another tool.
#[tool(toolset = "basic")]
async fn relay(name: &str, arguments: &str, ctx: &Context) -> toolrack::Result<toolrack::Output> {
    ctx.call(name, arguments).await.into_result()
}

/// Calls itself.
#[tool(toolset = "basic")]
async fn recurse(ctx: &Context) -> toolrack::Result<toolrack::Output> {
    ctx.call("recurse", "").await.into_result()
}

/// Needs a key.
#[tool(toolset = "needy", requires_env = ["TOOLRACK_TEST_KEY"])]
async fn whoami(ctx: &Context) -> String {
    // In capitals, or it would be masked.
    format!("{:?} {:?} {:?}", ctx.scope(), ctx.var("TOOLRACK_TEST_KEY").map(str::to_uppercase), ctx.call_id())
}

/// Needs programs.
#[tool(toolset = "needy", requires_bin = ["sh", "no-such-program"])]
async fn build() {}

fn has_user(ctx: &Context) -> toolrack::Result<()> {
    if ctx.can_ask() { Ok(()) } else { Err(Error::new("there is nobody to ask")) }
}

/// Needs a user.
#[tool(toolset = "needy", check = has_user)]
async fn confirm(ctx: &Context) -> toolrack::Result<String> {
    ctx.progress("asking");
    ctx.ask(Question::new("Sure?").with_choices(["yes", "no"])).await
}

fn by_amount(arguments: Value, _: &Context) -> Verdict {
    match arguments["cents"].as_u64() {
        Some(..100) => Verdict::allow(),
        Some(..10_000) => Verdict::ask("it is a dollar or more"),
        _ => Verdict::deny("it is too much"),
    }
}

/// Is judged by its arguments.
#[tool(toolset = "risky", assess = by_amount)]
async fn refund(cents: u64) -> u64 {
    cents
}

/// Never runs.
#[tool(toolset = "risky", approval = deny)]
async fn wipe() {}

toolrack::registry!(Tools);

async fn rack() -> Rack {
    Rack::builder().tools(Tools).build().await.unwrap()
}

fn reason(session: &Session, name: &str) -> Option<String> {
    session.availability().iter().find(|tool| tool.name() == name).unwrap().reason()
}

fn closure(name: &str, schema: Value) -> Tool {
    Tool::new(name, "Gives its arguments back.", schema, async |arguments, _| Ok(arguments))
}

#[tokio::test]
async fn every_call_gets_one_result_in_order_whatever_the_others_do() {
    let calls = [
        Call::new("z", "crash", ""),
        Call::new("z", "crash_blocking", ""),
        Call::new("", "ehco", ""),
        Call::new("a", "stall", ""),
        Call::new("b", "spin", ""),
        Call::new("c", "count", "").cut_off(),
        Call::new("d", "echo", r#"{"text":"first ha"#),
        Call::new("e", "count", ""),
    ];
    let batch = session_of(Tools).await.run(calls).await;
    let seen: Vec<_> = batch
        .outcomes()
        .iter()
        .map(|it| (it.id(), it.status(), it.ran(), it.error().map(Error::kind)))
        .collect();
    let expected = [
        ("z", Status::Error, Ran::Unknown, Some(ErrorKind::Panic)),
        ("z", Status::Error, Ran::Unknown, Some(ErrorKind::Panic)),
        ("", Status::Error, Ran::No, Some(ErrorKind::UnknownTool)),
        ("a", Status::Timeout, Ran::Unknown, Some(ErrorKind::Timeout)),
        ("b", Status::Timeout, Ran::Unknown, Some(ErrorKind::Timeout)),
        ("c", Status::Error, Ran::No, Some(ErrorKind::CutOff)),
        ("d", Status::Error, Ran::No, Some(ErrorKind::CutOff)),
        ("e", Status::Ok, Ran::Yes, None),
    ];
    assert_eq!(seen, expected);
    assert_eq!(batch.outcomes()[7].content(), "1", "the call that was cut off must not have counted");
    assert_eq!(batch.outcomes()[1].error().unwrap().source().unwrap().to_string(), "private detail");
    assert!(!json!(batch.messages(Format::OpenAi)).to_string().contains("private detail"));
}

#[tokio::test]
async fn a_timeout_keeps_what_was_streamed() {
    let outcome = session_of(Tools).await.call("stall", "").await;
    assert_eq!(outcome.content(), "step 1\nError: the tool did not finish within 50ms");
}

#[tokio::test]
async fn a_long_result_keeps_its_start_and_its_end_and_counts_the_rest() {
    let text = format!("start{}end", "é".repeat(500));
    let outcome = session_of(Tools).await.call("echo", &json!({ "text": text }).to_string()).await;
    let content = outcome.content();
    assert!(content.starts_with("starté") && content.ends_with("éend"), "{content}");
    assert!(content.contains("[910 of 1008 bytes left out"), "{content}");
}

#[tokio::test]
async fn a_batch_past_the_limit_runs_nothing_and_still_answers_every_call() {
    let session = session_of(Tools).await;
    let batch = session.run(vec![Call::new("", "count", ""); 1001]).await;
    assert_eq!(batch.outcomes().len(), 1001);
    assert!(batch.outcomes().iter().all(|outcome| outcome.error().unwrap().kind() == ErrorKind::TooLarge));
    assert_eq!(session.run(vec![Call::new("", "count", ""); 1000]).await.outcomes()[999].content(), "1000");
}

#[tokio::test]
async fn a_tool_that_lacks_something_is_withheld_with_the_reason_and_cannot_be_called() {
    let session = rack().await.session().var("TOOLRACK_TEST_KEY", "  ").open().await.unwrap();
    assert_eq!(
        reason(&session, "whoami").unwrap(),
        "it needs the variable TOOLRACK_TEST_KEY, which is unset or blank"
    );
    assert_eq!(
        reason(&session, "build").unwrap(),
        "it needs the program `no-such-program`, which is not on the PATH"
    );
    assert_eq!(reason(&session, "confirm").unwrap(), "there is nobody to ask");
    assert!(!json!(session.definitions(Format::OpenAi)).to_string().contains("whoami"));
    assert_eq!(session.call("whoami", "").await.error().unwrap().kind(), ErrorKind::NotOffered);
    assert!(
        !session.call("whoamj", "").await.content().contains("whoami"),
        "only offered names are suggested"
    );
}

#[tokio::test]
async fn a_doubled_name_is_suggested_but_never_guessed() {
    let outcome = session_of(Tools).await.call("countcount", "").await;
    assert_eq!(outcome.content(), "Error: there is no tool called `countcount`; did you mean `count`?");
}

#[tokio::test]
async fn sessions_of_one_rack_have_their_own_variables_scope_and_tool_state() {
    let rack = rack().await;
    let open = async |who: &str| {
        rack.session().scope(who).secret("TOOLRACK_TEST_KEY", format!("{who}-key")).open().await.unwrap()
    };
    let (one, two) = (open("one").await, open("two").await);
    let batch = two.run([Call::new("c7", "whoami", "")]).await;
    assert_eq!(batch.outcomes()[0].content(), r#"Some("two") Some("TWO-KEY") "c7""#);
    assert_eq!(one.call("count", "").await.content(), "1");
    assert_eq!(one.call("count", "").await.content(), "2");
    assert_eq!(two.call("count", "").await.content(), "1");
    let withheld = rack.availability().iter().find(|tool| tool.name() == "whoami").unwrap().withheld();
    assert_eq!(withheld, Some(Withheld::MissingVariable));
}

#[tokio::test]
async fn disabling_wins_and_a_misspelt_name_is_an_error() {
    let rack = rack().await;
    let session = rack.session().toolsets(["basic", "risky"]).disable(["basic"]).open().await.unwrap();
    assert_eq!(offered(&session), ["refund"]);
    assert!(offered(&rack.session().toolsets([""; 0]).open().await.unwrap()).is_empty());

    let error = rack.session().toolsets(["basicc"]).open().await.unwrap_err();
    assert_eq!(error.to_string(), "there is no toolset called `basicc`; did you mean `basic`?");
    let error = rack.session().disable(["refnud"]).open().await.unwrap_err();
    assert!(error.to_string().ends_with("did you mean `refund`?"), "{error}");
}

#[tokio::test]
async fn an_inner_call_obeys_the_session_and_cannot_nest_without_end() {
    let session = rack().await.session().disable(["count"]).open().await.unwrap();
    let relay = async |name, arguments| {
        session.call("relay", &json!({ "name": name, "arguments": arguments }).to_string()).await
    };
    assert_eq!(relay("echo", r#"{"text":"hi"}"#).await.content(), "hi");
    assert_eq!(relay("count", "").await.content(), "Error: the tool `count` is not offered: it is disabled");
    assert!(relay("refund", r#"{"cents":500}"#).await.content().contains("needs approval"));
    assert!(session.call("recurse", "").await.content().contains("more than 16 levels"));
}

#[tokio::test]
async fn a_child_can_only_be_narrower_and_ends_with_its_parent() {
    let parent = rack().await.session().toolsets(["risky"]).scope("one").open().await.unwrap();
    let child = parent.child().toolsets(["all"]).assume_yes(true).open().await.unwrap();
    assert_eq!(offered(&child), ["refund"]);
    assert_eq!(child.call("refund", r#"{"cents":500}"#).await.status(), Status::Denied);
    assert!(parent.child().scope("two").open().await.is_err());
    assert!(parent.child().root("..").open().await.is_err());

    parent.close().await;
    let outcome = child.call("refund", r#"{"cents":5}"#).await;
    assert_eq!((outcome.status(), outcome.ran()), (Status::Cancelled, Ran::No));
}

#[tokio::test]
async fn an_ask_is_denied_unless_yes_is_assumed_and_a_deny_always_is() {
    let rack = rack().await;
    for (yes, asked) in [(false, Status::Denied), (true, Status::Ok)] {
        let session = rack.session().assume_yes(yes).open().await.unwrap();
        let refund =
            async |cents: u32| session.call("refund", &format!(r#"{{"cents":{cents}}}"#)).await.status();
        assert_eq!(
            [refund(5).await, refund(500).await, refund(50_000).await],
            [Status::Ok, asked, Status::Denied]
        );
        assert_eq!(session.call("wipe", "").await.status(), Status::Denied);
        assert_eq!(session.preview("wipe", "").await.unwrap().verdict(), Approval::Deny);
        assert!(!offered(&session).contains(&"wipe".to_owned()));
    }
}

#[tokio::test]
async fn a_tool_can_ask_the_user_and_report_progress() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&heard);
    let session = rack()
        .await
        .session()
        .on_question(async |question| Ok(format!("{} {}", question.text(), question.choices()[0])))
        .on_event(move |event| {
            if let toolrack::EventKind::Progress(progress) = event.kind() {
                log.lock().unwrap().push(format!("{}: {}", event.tool(), progress.message()));
            }
        });
    assert_eq!(session.open().await.unwrap().call("confirm", "").await.content(), "Sure? yes");
    assert_eq!(*heard.lock().unwrap(), ["confirm: asking"]);
}

mod stateful {
    use super::*;

    pub(super) struct Database(pub(super) &'static str);

    /// Needs the database.
    #[tool(requires_env = ["WITH_DATABASE"])]
    async fn query(database: State<Database>) -> &'static str {
        database.0
    }

    toolrack::registry!(pub(super) Stateful);
}

#[tokio::test]
async fn missing_state_fails_the_opening_and_a_sessions_own_comes_first() {
    use stateful::{Database, Stateful};
    let rack = || Rack::builder().tools(Stateful).var("WITH_DATABASE", "1");
    let error = rack().build().await.unwrap().session().open().await.unwrap_err().to_string();
    assert!(error.starts_with("the tool `query` takes `State<it::session::stateful::Database>`"), "{error}");

    let rack = rack().state(Database("rack")).build().await.unwrap();
    assert_eq!(rack.session().open().await.unwrap().call("query", "").await.content(), "rack");
    assert_eq!(
        rack.session().state(Database("own")).open().await.unwrap().call("query", "").await.content(),
        "own"
    );
}

#[tokio::test]
async fn lazy_state_is_made_by_the_first_call_that_needs_it_and_tried_again_after_a_failure() {
    use stateful::{Database, Stateful};
    static TRIES: AtomicU32 = AtomicU32::new(0);
    let connect = async || match TRIES.fetch_add(1, Ordering::Relaxed) {
        0 => Err(Error::new("the database is down")),
        _ => Ok(Database("lazy")),
    };
    let rack =
        Rack::builder().tools(Stateful).var("WITH_DATABASE", "1").lazy_state(connect).build().await.unwrap();
    let session = rack.session().open().await.unwrap();
    assert_eq!((session.definitions(Format::Mcp).len(), TRIES.load(Ordering::Relaxed)), (1, 0));

    assert_eq!(session.call("query", "").await.ran(), Ran::No);
    assert_eq!(session.call("query", "").await.content(), "lazy");
    assert_eq!(session.call("query", "").await.content(), "lazy");
    assert_eq!(TRIES.load(Ordering::Relaxed), 2);
}

#[tokio::test]
async fn a_tool_made_at_run_time_is_checked_like_a_compiled_one() {
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } } });
    let rack = Rack::builder().tool(closure("back", schema.clone())).build().await.unwrap();
    let session = rack.session().open().await.unwrap();
    assert_eq!(session.call("back", r#"{"n":"7"}"#).await.structured(), Some(json!({ "n": 7 })));
    assert_eq!(session.call("back", r#"{"m":7}"#).await.ran(), Ran::No);

    for (tool, flaw) in [
        (closure("a.b", schema.clone()), "has a name that providers refuse"),
        (closure("echo", schema), "two tools are called `echo`"),
        (closure("x", json!({ "type": "string" })), "not an object's"),
        (closure("x", json!({ "properties": { "n": { "type": "int" } } })), "has an invalid schema"),
        (closure("x", json!({ "$ref": "https://schemas.example/x.json" })), "has an invalid schema"),
    ] {
        let error = Rack::builder().tools(Tools).tool(tool).build().await.unwrap_err().to_string();
        assert!(error.contains(flaw), "{error}");
    }
}

#[tokio::test]
async fn a_running_tool_can_reach_its_whole_session() {
    let tool = Tool::new("peers", "Lists the tools.", json!({}), async |_, ctx| {
        Ok(json!(offered(&Session::of(&ctx).unwrap())))
    });
    let session = Rack::builder().tool(tool).build().await.unwrap().session().open().await.unwrap();
    assert_eq!(session.call("peers", "").await.content(), r#"["peers"]"#);
    assert!(Session::of(&Context::test()).is_none());
}

#[tokio::test]
async fn a_reply_is_taken_as_a_value_or_as_text_and_from_any_task() {
    let session = session_of(Tools).await;
    let call = json!({ "type": "tool_use", "id": "t1", "name": "echo", "input": { "text": "hi" } });
    let reply = json!({ "role": "assistant", "content": [call] });
    let from_text = session.respond(Format::Anthropic, &reply.to_string()).await.unwrap();
    let from_value =
        tokio::spawn(async move { session.respond(Format::Anthropic, &reply).await }).await.unwrap().unwrap();
    assert_eq!(from_value[0]["content"][0]["content"], "hi");
    assert_eq!(from_text, from_value);
}

#[tokio::test]
async fn a_scope_that_no_folder_could_be_named_after_is_refused() {
    let rack = Rack::builder().build().await.unwrap();
    for (letter, most) in [("a", 249), ("@", 83)] {
        assert!(rack.session().scope(letter.repeat(most)).open().await.is_ok());
        let refusal = rack.session().scope(letter.repeat(most + 1)).open().await.unwrap_err();
        assert!(refusal.to_string().contains("too long"), "{refusal}");
    }
}

#[tokio::test]
async fn the_reason_of_a_failed_check_hides_secrets() {
    let tool = toolrack::Tool::new("t", "Test.", json!({ "type": "object" }), async |_, _| Ok(""))
        .check(|ctx| Err(format!("{} is no key", ctx.var("SHOP_KEY").unwrap()).into()));
    let rack = Rack::builder().tool(tool).secret("SHOP_KEY", "sk-0123456789").build().await.unwrap();
    let reasons = format!("{:?}", rack.availability());
    assert!(reasons.contains("is no key") && !reasons.contains("sk-0123456789"), "{reasons}");
}

#[cfg(feature = "memory")]
#[tokio::test]
async fn a_racks_own_checks_see_its_data_folder() {
    let sandbox = Sandbox::new();
    for (rack, has_folder) in [(sandbox.rack().data_dir(sandbox.dir()), true), (sandbox.rack(), false)] {
        let all = rack.build().await.unwrap().availability();
        assert_eq!(all.iter().any(|tool| tool.name() == "memory" && tool.is_offered()), has_folder);
    }
}
