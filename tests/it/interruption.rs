//! Cancelling gives every call one true result, and leaves nothing running.

mod clogged;

use std::io::{BufRead, BufReader, Write};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;
use tokio::time::sleep;
use toolrack::{Call, Context, Rack, Ran, Session, State, Status, tool};

use crate::support::{Sandbox, assert_ends, opened, reply, signal, wait_until};

#[derive(Default)]
struct Ledger(AtomicU32);

/// Ends at once.
#[tool]
async fn quick(ledger: State<Ledger>) -> u32 {
    ledger.0.fetch_add(1, Ordering::Relaxed)
}

/// Streams a little, and then takes long.
#[tool]
async fn slow(ctx: &Context) {
    ctx.output().push("halfway");
    sleep(Duration::from_secs(100)).await;
}

/// Stops early when told to, and returns what it has.
#[tool]
async fn polite(ctx: &Context) -> &'static str {
    ctx.cancelled().await;
    "three of ten"
}

/// Must not stop halfway.
#[tool(finish_on_cancel)]
async fn pay(ledger: State<Ledger>, ctx: &Context) -> bool {
    sleep(Duration::from_secs(10)).await;
    ledger.0.fetch_add(100, Ordering::Relaxed);
    ctx.is_cancelled()
}

toolrack::registry!(Tools);

async fn rack() -> Rack {
    Rack::builder().tools(Tools).state(Ledger::default()).build().await.unwrap()
}

/// Each call's status, whether it ran, and its content, when the session is cancelled meanwhile.
async fn cancelled(session: &Session, names: &[&str]) -> Vec<(Status, Ran, String)> {
    let (batch, ()) = tokio::join!(session.run(names.iter().map(|name| Call::new("", *name, ""))), async {
        sleep(Duration::from_secs(1)).await;
        session.cancel();
    });
    batch
        .outcomes()
        .iter()
        .map(|outcome| (outcome.status(), outcome.ran(), outcome.content().to_owned()))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn cancelling_gives_done_interrupted_and_never_started() {
    let session = rack().await.session().open().await.unwrap();
    let expected = [
        (Status::Ok, Ran::Yes, "0".to_owned()),
        (Status::Cancelled, Ran::Unknown, "halfway\nError: the call was cancelled while it ran".to_owned()),
        (Status::Cancelled, Ran::No, "Error: the call was cancelled before it started".to_owned()),
    ];
    assert_eq!(cancelled(&session, &["quick", "slow", "quick"]).await, expected);

    assert_eq!(session.call("quick", "").await.status(), Status::Cancelled);
    session.clear_cancel();
    assert_eq!(session.call("quick", "").await.content(), "1", "no cancelled call may have run");
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_stops_early_is_not_reported_as_done() {
    let outcomes = cancelled(&rack().await.session().open().await.unwrap(), &["polite"]).await;
    assert_eq!(
        outcomes,
        [(
            Status::Cancelled,
            Ran::Unknown,
            "three of ten\nError: the call was cancelled while it ran".to_owned()
        )]
    );
}

#[tokio::test(start_paused = true)]
async fn a_payment_that_has_started_runs_to_its_end_even_if_its_future_is_dropped() {
    let rack = rack().await;
    let outcomes = cancelled(&rack.session().open().await.unwrap(), &["pay", "pay"]).await;
    assert_eq!((&outcomes[0], outcomes[1].1), (&(Status::Ok, Ran::Yes, "false".to_owned()), Ran::No));

    let session = rack.session().open().await.unwrap();
    assert!(tokio::time::timeout(Duration::from_secs(1), session.call("pay", "")).await.is_err());
    session.close().await;
    assert_eq!(rack.session().open().await.unwrap().call("quick", "").await.content(), "200");
}

#[tokio::test(start_paused = true)]
async fn dropping_a_batch_frees_the_session_for_the_next() {
    let session = rack().await.session().open().await.unwrap();
    let batch = session.run(["slow", "quick"].map(|name| Call::new("", name, "")));
    assert!(tokio::time::timeout(Duration::from_secs(1), batch).await.is_err());
    assert_eq!(session.call("quick", "").await.content(), "0");
}

const SLEEPERS: &str = "tools:
  quick: { description: Q., command: [echo, done] }
  late: { description: L., command: [touch, late.txt] }
  slow:
    description: S.
    command: [sh, -c, 'sleep 90 & echo $!; touch ready; sleep 90']
";

#[test]
fn a_signal_prints_every_result_exits_with_its_code_and_leaves_no_child() {
    for (sent, code) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::QUIT, 131)] {
        let sandbox = Sandbox::configured(SLEEPERS, "");
        let mut child = sandbox.command(&["exec"]).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        writeln!(stdin, "{}", reply(&[("quick", json!({})), ("slow", json!({})), ("late", json!({}))]))
            .unwrap();
        wait_until(|| sandbox.dir().join("ready").exists());
        signal(&child, sent);

        let output = child.wait_with_output().unwrap();
        let messages: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let [done, interrupted, never] = [0, 1, 2].map(|index| messages[index]["content"].as_str().unwrap());
        assert_eq!((output.status.code(), done), (Some(code), "done\n"));
        assert!(
            interrupted.ends_with("cancelled while it ran") && never.ends_with("before it started"),
            "{messages}"
        );
        assert!(!sandbox.dir().join("late.txt").exists());
        assert_ends(interrupted.lines().next().unwrap());
    }
}

#[test]
fn a_signal_ends_an_exec_that_waits_for_input() {
    let sandbox = Sandbox::configured(SLEEPERS, "");
    let mut child = sandbox.command(&["exec"]).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    writeln!(stdin, "{}", reply(&[("quick", json!({}))])).unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    signal(&child, Signal::INT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

#[test]
fn a_timeout_ends_the_whole_group_and_a_leftover_child_ends_with_the_session() {
    let tools = format!(
        "{SLEEPERS}    timeout: 1s\n  leaves: {{ description: L., command: [sh, -c, 'sleep 90 & echo $!'] }}\n"
    );
    for (tool, status) in [("slow", "timeout"), ("leaves", "ok")] {
        let outcome = Sandbox::configured(&tools, "").run(&["call", tool, "--json"]).json();
        assert_eq!(outcome["status"], status);
        assert_ends(outcome["content"].as_str().unwrap().lines().next().unwrap());
    }
}

#[test]
fn closing_lets_a_leftover_child_tidy_up_before_it_is_killed() {
    let script = "(trap ': > tidied; exit' TERM; touch ready; while :; do sleep 0.01; done) & until [ -e ready ]; do sleep 0.01; done";
    let sandbox = Sandbox::configured(
        &format!("tools:\n  serve: {{ description: S., command: [sh, -c, {}] }}\n", json!(script)),
        "",
    );
    sandbox.run(&["call", "serve"]).exits(0);
    assert!(sandbox.dir().join("tidied").exists());
}

#[cfg(feature = "mount")]
#[test]
fn a_signal_while_a_server_starts_leaves_none_running() {
    for command in ["schema", "serve"] {
        let sandbox = Sandbox::configured(
            "mcp_servers: { hung: { command: [sh, -c, 'echo $$ >new; mv new id; exec sleep 600'] } }",
            "",
        );
        let mut child = sandbox.command(&[command]).spawn().unwrap();
        wait_until(|| sandbox.dir().join("id").exists());
        signal(&child, Signal::INT);
        child.wait().unwrap();
        assert_ends(&sandbox.read("id"));
    }
}

#[tokio::test]
async fn a_handler_that_hears_of_its_cancellation_before_the_executor_does_is_cancelled_too() {
    for is_first_poll in [true, false] {
        let handler = move |_, ctx: Context| async move {
            if !is_first_poll {
                tokio::task::yield_now().await;
            }
            Session::of(&ctx).unwrap().cancel();
            ctx.cancelled().await;
            Err::<&str, _>("stopped early".into())
        };
        let tool = toolrack::Tool::new("work", "Work.", json!({ "type": "object" }), handler);
        let outcome = opened(Rack::builder().tool(tool)).await.call("work", "{}").await;
        assert_eq!(outcome.status(), Status::Cancelled, "{is_first_poll}");
    }
}

#[tokio::test]
async fn a_child_session_of_a_running_tool_is_cancelled_apart_from_it() {
    let waits = toolrack::Tool::new("wait", "Wait.", json!({ "type": "object" }), async |_, _| {
        std::future::pending::<toolrack::Result<()>>().await
    });
    let opens = toolrack::Tool::new("open", "Open.", json!({ "type": "object" }), async |_, ctx| {
        let child = Session::of(&ctx).unwrap().child().open().await?;
        let (outcome, ()) = tokio::join!(child.call("wait", ""), async { child.cancel() });
        Ok(format!("{:?} {}", outcome.status(), ctx.is_cancelled()))
    });
    let session = opened(Rack::builder().tool(waits).tool(opens)).await;
    assert_eq!(session.call("open", "").await.content(), "Cancelled false");
}

#[tokio::test]
async fn a_handler_that_always_has_more_to_do_still_times_out() {
    let busy = toolrack::Tool::new("busy", "Never waits.", serde_json::json!({}), async |_, ctx| {
        while !ctx.is_cancelled() {
            tokio::task::consume_budget().await;
        }
        Ok("stopped")
    });
    let session =
        opened(toolrack::Rack::builder().tool(busy.timeout(std::time::Duration::from_millis(50)))).await;
    assert_eq!(session.call("busy", "").await.status(), toolrack::Status::Timeout);
}
