//! Approval: who is asked, what an answer covers, and batches that wait for one.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use toolrack::{
    Answer, Approval, ApprovalRequest, Call, Context, PendingBatch, Rack, ResumeError, Session, State,
    Status, tool,
};

use crate::support::Sandbox;

type Log = Arc<Mutex<Vec<String>>>;

/// Needs approval.
#[tool(approval = ask, timeout = "5s")]
async fn remove(#[arg(writes, max = 9)] path: String, log: State<Log>) {
    log.lock().unwrap().push(format!("remove {path}"));
}

/// Needs none.
#[tool(read_only)]
async fn look(#[arg(reads)] path: String, log: State<Log>) -> toolrack::Output {
    log.lock().unwrap().push(format!("look {path}"));
    toolrack::Output::from(json!({ "path": path })).with_image("image/png", [1, 2])
}

/// Makes an inner call that needs approval.
#[tool(timeout = "5s")]
async fn tidy(ctx: &Context) -> toolrack::Result<toolrack::Output> {
    ctx.call("remove", r#"{"path":"inner"}"#).await.into_result()
}

toolrack::registry!(Tools);

struct Fixture {
    sandbox: Sandbox,
    ran: Log,
    asked: Arc<Mutex<Vec<ApprovalRequest>>>,
}

impl Fixture {
    fn new() -> Self {
        Self { sandbox: Sandbox::configured("", ""), ran: Log::default(), asked: Arc::default() }
    }

    /// A new one each time, as another process would have.
    async fn rack(&self) -> Rack {
        let rack = Rack::builder()
            .tools(Tools)
            .state(Arc::clone(&self.ran))
            .data_dir(self.sandbox.dir().join("data"));
        rack.config_dir(self.sandbox.dir().join("conf")).build().await.unwrap()
    }

    /// Its approver takes an hour to give `answer`.
    async fn session(&self, scope: &str, answer: Answer) -> Session {
        let asked = Arc::clone(&self.asked);
        let approver = move |request| {
            asked.lock().unwrap().push(request);
            let answer = answer.clone();
            async {
                tokio::time::sleep(Duration::from_secs(3600)).await;
                answer
            }
        };
        self.rack()
            .await
            .session()
            .scope(scope)
            .root(self.sandbox.dir())
            .approver(approver)
            .open()
            .await
            .unwrap()
    }

    fn times_asked(&self) -> usize {
        std::mem::take(&mut *self.asked.lock().unwrap()).len()
    }

    fn ran(&self) -> Vec<String> {
        std::mem::take(&mut *self.ran.lock().unwrap())
    }

    /// A batch that is put off, after a trip through JSON.
    async fn put_off(&self, calls: &[(&str, &str)]) -> PendingBatch {
        let batch = self
            .session("me", Answer::Later)
            .await
            .run(calls.iter().map(|(name, path)| on(name, path)))
            .await;
        serde_json::from_str(&serde_json::to_string(batch.pending().unwrap()).unwrap()).unwrap()
    }
}

fn on(name: &str, path: &str) -> Call {
    Call::new(format!("{name}-{path}"), name, json!({ "path": path }).to_string())
}

fn no() -> Answer {
    Answer::No("not today".into())
}

#[tokio::test(start_paused = true)]
async fn a_direct_an_inner_and_a_childs_call_all_ask_and_no_timeout_runs_meanwhile() {
    let fixture = Fixture::new();
    let session = fixture.session("me", Answer::Once).await;
    assert!(session.call("remove", r#"{"path":"a"}"#).await.is_ok());
    assert!(session.call("tidy", "").await.is_ok());
    assert!(session.child().open().await.unwrap().call("remove", r#"{"path":"a"}"#).await.is_ok());
    assert_eq!((fixture.times_asked(), fixture.ran().len()), (3, 3));

    let refused = fixture.session("me", no()).await.call("remove", r#"{"path":"a"}"#).await;
    assert_eq!(
        (refused.status(), refused.content()),
        (Status::Denied, "Error: the call is denied: not today")
    );
    assert!(fixture.ran().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_answer_for_the_session_covers_the_same_call_and_no_other() {
    let fixture = Fixture::new();
    let same = Call::new("", "remove", " { \"path\" : \"a\" } ");
    let _ =
        fixture.session("me", Answer::Session).await.run([on("remove", "a"), same, on("remove", "b")]).await;
    assert_eq!((fixture.times_asked(), fixture.ran().len()), (2, 3));
    assert_eq!(
        fixture.session("me", no()).await.call("remove", r#"{"path":"a"}"#).await.status(),
        Status::Denied
    );
}

#[tokio::test(start_paused = true)]
async fn always_stores_the_rule_that_was_shown_for_its_scope_until_it_is_revoked() {
    let fixture = Fixture::new();
    let _ = fixture.session("me", Answer::Always).await.run([on("remove", "a")]).await;
    let (rack, shown) = (fixture.rack().await, fixture.asked.lock().unwrap()[0].rule().to_owned());
    let grants = rack.grants().unwrap();
    assert_eq!((grants[0].rule(), &*shown), (r#"exactly {"path":"a"}"#, r#"exactly {"path":"a"}"#));

    let (later, stranger) = (fixture.session("me", no()).await, fixture.session("other", no()).await);
    let is_ok = async |session: &Session, path| session.run([on("remove", path)]).await.outcomes()[0].is_ok();
    assert_eq!(
        [is_ok(&later, "a").await, is_ok(&later, "b").await, is_ok(&stranger, "a").await],
        [true, false, false]
    );
    assert_eq!(later.preview("remove", r#"{"path":"a"}"#).await.unwrap().verdict(), Approval::Allow);
    assert!(rack.revoke(grants[0].id()).unwrap());
    assert!(!is_ok(&later, "a").await);
}

#[tokio::test(start_paused = true)]
async fn edited_arguments_are_validated_and_ordered_by_their_own_paths() {
    let fixture = Fixture::new();
    let edit = |path: &str| Answer::Edit(json!({ "path": path }).to_string());
    let _ = fixture.session("me", edit("b")).await.run([on("remove", "a"), on("look", "b")]).await;
    assert_eq!(fixture.ran(), ["remove b", "look b"]);
    let refused = fixture.session("me", edit("far too long")).await.call("remove", r#"{"path":"a"}"#).await;
    assert!(refused.content().contains("`path`: expected a length of at most 9") && fixture.ran().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_was_put_off_resumes_elsewhere_and_no_finished_call_runs_twice() {
    let fixture = Fixture::new();
    let mut pending = fixture.put_off(&[("look", "a"), ("remove", "a"), ("look", "a")]).await;
    assert_eq!(fixture.ran(), ["look a"]);
    let requests = pending.requests();
    assert_eq!((requests.len(), requests[0].0, requests[0].1.arguments()), (1, 1, r#"{"path":"a"}"#));
    assert!(pending.answer(1, Answer::Once) && !pending.answer(2, Answer::Once));

    assert!(matches!(
        fixture.session("other", no()).await.resume(pending.clone()).await,
        Err(ResumeError::OtherScope)
    ));
    let batch = fixture.session("me", no()).await.resume(pending.clone()).await.unwrap();
    assert_eq!(fixture.ran(), ["remove a", "look a"]);
    assert!(batch.pending().is_none() && batch.outcomes().iter().all(|outcome| outcome.is_ok()));
    let [first, _, last] = batch.outcomes() else { panic!("{batch:?}") };
    assert_eq!((first.id(), first.structured(), first.media()), ("look-a", last.structured(), last.media()));

    assert!(matches!(
        fixture.session("me", no()).await.resume(pending).await,
        Err(ResumeError::AlreadyResumed)
    ));
}

#[tokio::test(start_paused = true)]
async fn a_resumed_call_can_be_edited_or_refused_and_goes_by_the_policy_of_now() {
    let fixture = Fixture::new();
    for (answer, policy, ran) in [
        (Answer::Edit(r#"{"path":"b"}"#.into()), "", &["remove b"][..]),
        (no(), "tools:\n  remove: { approval: allow }\n", &[]),
        (Answer::Once, "tools:\n  remove: { approval: deny }\n", &[]),
    ] {
        fixture.sandbox.write("conf/tools.yaml", "");
        let mut pending = fixture.put_off(&[("remove", "a")]).await;
        assert!(pending.answer(0, answer));
        fixture.sandbox.write("conf/tools.yaml", policy);
        let batch = fixture.session("me", no()).await.resume(pending).await.unwrap();
        assert_eq!(
            (fixture.ran(), batch.outcomes()[0].status() == Status::Denied),
            (ran.iter().map(|&line| line.to_owned()).collect(), ran.is_empty())
        );
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_batch_can_wait_and_a_newer_one_is_refused() {
    let fixture = Fixture::new();
    assert_eq!(
        fixture.session("me", Answer::Later).await.call("remove", r#"{"path":"a"}"#).await.status(),
        Status::Denied
    );
    let mut stored = json!(fixture.put_off(&[("remove", "a")]).await);
    stored["version"] = json!(2);
    assert!(
        serde_json::from_value::<PendingBatch>(stored).unwrap_err().to_string().contains("newer toolrack")
    );
}

const ASKS: &str = "tools:
  say:
    description: Say it.
    approval: ask
    parameters: { text: { type: string } }
    command: [echo, '{{ text }}']
";

#[test]
fn with_nobody_to_ask_a_call_is_denied_and_told_how_to_be_allowed() {
    let sandbox = Sandbox::configured(ASKS, "");
    let outcome = sandbox.run(&["call", "say", r#"{"text":"x"}"#, "--json"]).exits(1).json();
    assert!(
        outcome["status"] == "denied" && outcome["content"].as_str().unwrap().contains("`--yes`"),
        "{outcome}"
    );
    assert_eq!(
        sandbox.run(&["call", "say", r#"{"text":"x"}"#, "--dry-run", "--json"]).exits(0).json()["verdict"],
        "ask"
    );
    sandbox.run(&["call", "say", r#"{"text":"-n"}"#, "--dry-run"]).exits(1);
}

/// What a terminal shows of a call of `say`, at whose prompt `typed` is typed.
#[cfg(target_os = "linux")]
fn at_a_terminal(sandbox: &Sandbox, text: &str, typed: &str) -> String {
    use std::io::{Read, Write};
    let line = format!("'{}' call say '{}'", env!("CARGO_BIN_EXE_toolrack"), json!({ "text": text }));
    let mut child = sandbox.program("script", &["-qec", &line, "/dev/null"]).spawn().unwrap();
    let (mut stdin, mut shown) = (child.stdin.take().unwrap(), Vec::new());
    for byte in std::io::BufReader::new(child.stdout.take().unwrap()).bytes() {
        shown.push(byte.unwrap());
        if shown.ends_with(b"[n]o? ") {
            stdin.write_all(typed.as_bytes()).unwrap();
        }
    }
    child.wait().unwrap();
    String::from_utf8(shown).unwrap()
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs `script`, of util-linux, for a terminal"]
fn the_prompt_shows_what_will_run_and_only_a_clear_yes_runs_it() {
    let sandbox = Sandbox::configured(ASKS, "");
    for (typed, told) in [
        ("\n", "an empty line"),
        ("\x04", "the input ended"),
        ("n\n", "the user refused"),
        ("sure\n", "none of the choices"),
    ] {
        let shown = at_a_terminal(&sandbox, "a\u{1b}[2Jb", typed);
        assert!(
            shown.contains(r"&& echo 'a\u{1b}[2Jb'") && shown.contains(told) && !shown.contains("\x1b[2J"),
            "{shown}"
        );
    }
    assert!(at_a_terminal(&sandbox, "hello", "a\n").contains("\x1b[32mok\x1b[0m say hello ("));
    sandbox.run(&["call", "say", r#"{"text":"hello"}"#]).exits(0);
    sandbox.run(&["call", "say", r#"{"text":"other"}"#]).exits(1);

    // The grant is for the command that was shown.
    sandbox
        .write("conf/tools.yaml", ASKS.replace("[echo,", "[printf,"))
        .run(&["call", "say", r#"{"text":"hello"}"#])
        .exits(1);
    let grants = sandbox.write("conf/tools.yaml", ASKS).run(&["grants", "--json"]).exits(0).json();
    sandbox.run(&["grants", "--revoke", grants[0]["id"].as_str().unwrap()]).exits(0);
    sandbox.run(&["call", "say", r#"{"text":"hello"}"#]).exits(1);
    sandbox.run(&["grants", "--revoke", "nothing"]).exits(2).says("there is no grant");
}

#[tokio::test(start_paused = true)]
async fn a_long_batch_that_is_put_off_does_not_wait_for_a_stranger_that_waits_for_it() {
    let fixture = Fixture::new();
    let session = fixture.session("me", Answer::Later).await;
    let both = async {
        tokio::join!(biased; session.run(vec![on("remove", "a"); 100]), session.call("look", r#"{"path":"a"}"#))
    };
    let (batch, stranger) = tokio::time::timeout(Duration::from_secs(7200), both).await.unwrap();
    assert!(stranger.is_ok() && batch.outcomes().iter().all(|outcome| outcome.status() == Status::Pending));
}

#[tokio::test(start_paused = true)]
async fn an_approval_does_not_carry_over_to_another_root_or_to_other_digits() {
    let fixture = Fixture::new();
    let mut pending = fixture.put_off(&[("remove", "a")]).await;
    assert!(pending.answer(0, Answer::Once));
    let elsewhere = fixture
        .rack()
        .await
        .session()
        .scope("me")
        .root(fixture.sandbox.dir().join("conf"))
        .open()
        .await
        .unwrap();
    assert_eq!(elsewhere.resume(pending).await.unwrap().outcomes()[0].status(), Status::Denied);

    fixture.sandbox.write("conf/tools.yaml", "tools:\n  pay: { description: Pay., approval: ask, input_schema: { type: object }, command: [cat] }\n");
    let _ = fixture.session("me", no()).await.call("pay", r#"{"amount":123456789012.123456789}"#).await;
    assert!(fixture.asked.lock().unwrap().last().unwrap().rule().contains("123456789012.123456789"));
}
