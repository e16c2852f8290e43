//! Calls overlap where their effects allow, and the result is that of running them in order.
//!
//! The clock is Tokio's paused one, so a time here counts steps and measures nothing.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use proptest::prelude::*;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use toolrack::{Call, Context, Effects, ErrorKind, Rack, RackBuilder, Ran, Session, State, Status, tool};

use crate::support::Sandbox;

/// Files by their real paths.
#[derive(Default)]
struct Disk(Mutex<BTreeMap<String, u64>>);

fn real(path: &str, ctx: &Context) -> String {
    ctx.resolve(path).to_string_lossy().replace("/x/..", "").replace("/./", "/").replace("/link", "/a")
}

impl Disk {
    fn below(&self, path: &str) -> Vec<u64> {
        self.0
            .lock()
            .unwrap()
            .iter()
            .filter(|(name, _)| name.starts_with(path))
            .map(|(_, value)| *value)
            .collect()
    }

    /// Reads a file or a folder.
    #[tool(read_only)]
    async fn get(&self, #[arg(reads)] path: &str, #[arg(default = 1)] steps: u64, ctx: &Context) -> Vec<u64> {
        sleep(Duration::from_secs(steps)).await;
        self.below(&real(path, ctx))
    }

    /// Writes a file.
    #[tool]
    async fn put(
        &self,
        #[arg(writes)] path: &str,
        #[arg(default)] value: u64,
        #[arg(default = 1)] steps: u64,
        ctx: &Context,
    ) {
        sleep(Duration::from_secs(steps)).await;
        self.0.lock().unwrap().insert(real(path, ctx), value);
    }

    /// Reads everything, and names no path.
    #[tool(read_only)]
    async fn survey(&self, #[arg(default = 1)] steps: u64) -> Vec<u64> {
        sleep(Duration::from_secs(steps)).await;
        self.below("")
    }
}

/// Moves the current folder, and declares nothing.
#[tool]
async fn cd(path: &str, #[arg(default = 1)] steps: u64, ctx: &Context) {
    sleep(Duration::from_secs(steps)).await;
    ctx.set_current_dir(ctx.root().join(path));
}

/// Takes few calls at once.
#[tool(parallel, max_concurrency = 2)]
async fn narrow(
    #[arg(default = 1)] steps: u64,
    #[arg(default)] depth: u8,
    ctx: &Context,
) -> toolrack::Result<()> {
    if depth > 0 {
        ctx.call("narrow", &json!({ "depth": depth - 1 }).to_string()).await.into_result()?;
    }
    sleep(Duration::from_secs(steps)).await;
    Ok(())
}

/// Takes few calls a period.
#[tool(parallel, rate_limit = "2/40s")]
async fn paced() {}

/// Runs a batch of its own, on what it holds itself.
#[tool]
async fn script(ctx: &Context) -> Vec<String> {
    let batch = Session::of(ctx)
        .unwrap()
        .run([call("put", json!({ "path": "a", "value": 7 })), call("get", json!({ "path": "a" }))])
        .await;
    batch.outcomes().iter().map(|outcome| outcome.content().to_owned()).collect()
}

struct Gate(Mutex<std::sync::mpsc::Receiver<()>>);

fn writes_a(_: Value, _: &Context) -> Effects {
    Effects::none().writes("a")
}

/// Cannot be stopped.
#[tool(effects = writes_a, timeout = "20ms", requires_env = ["WITH_GATE"])]
fn stuck(gate: State<Gate>) {
    gate.0.lock().unwrap().recv().ok();
}

toolrack::registry!(Tools);

fn call(name: &str, arguments: Value) -> Call {
    Call::new("", name, arguments.to_string())
}

fn rack(sandbox: &Sandbox) -> RackBuilder {
    Rack::builder().tools(Tools).config_dir(sandbox.dir().join("conf"))
}

async fn open(rack: &Rack, sandbox: &Sandbox) -> Session {
    rack.session().state(Disk::default()).root(sandbox.dir()).open().await.unwrap()
}

/// How many steps a batch takes.
async fn steps(sandbox: &Sandbox, calls: Vec<Call>) -> u64 {
    let (session, start) = (open(&rack(sandbox).build().await.unwrap(), sandbox).await, Instant::now());
    assert!(session.run(calls).await.outcomes().iter().all(|outcome| outcome.is_ok()));
    start.elapsed().as_secs()
}

#[tokio::test(start_paused = true)]
async fn reads_overlap_up_to_max_parallel() {
    let reads = |count| vec![call("get", json!({ "path": "a" })); count];
    let usual = Sandbox::configured("", "");
    assert_eq!(
        [steps(&usual, reads(16)).await, steps(&usual, reads(17)).await, steps(&usual, reads(160)).await],
        [1, 2, 10]
    );
    assert_eq!(steps(&Sandbox::configured("defaults: { max_parallel: 2 }", ""), reads(6)).await, 3);
}

#[tokio::test(start_paused = true)]
async fn a_write_waits_for_its_own_path_however_it_is_spelt_and_for_no_other() {
    let sandbox = Sandbox::configured("", "");
    sandbox.write("a/f", "");
    std::os::unix::fs::symlink("a", sandbox.dir().join("link")).unwrap();
    std::os::unix::fs::symlink("a/new", sandbox.dir().join("dangling")).unwrap();
    std::fs::hard_link(sandbox.dir().join("a/f"), sandbox.dir().join("twin")).unwrap();
    let absolute = sandbox.dir().join("a/f").display().to_string();
    for (written, read, expected) in [
        ("a/f", "./x/../a//f", 2),
        ("a/f", &absolute, 2),
        ("a/f", "link/f", 2),
        ("a/f", "twin", 2),
        ("a/new", "dangling", 2),
        ("a/f", "a", 2),
        ("a", "a/f/g", 2),
        ("a/f", "/", 2),
        ("a/f", "a/f2", 1),
        ("a/f", "b", 1),
    ] {
        let (put, get) = (call("put", json!({ "path": written })), call("get", json!({ "path": read })));
        assert_eq!(steps(&sandbox, vec![put.clone(), get.clone()]).await, expected, "{written} then {read}");
        assert_eq!(steps(&sandbox, vec![get, put]).await, expected, "{read} then {written}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_declares_nothing_runs_alone_and_concurrent_calls_are_ordered_too() {
    let sandbox = Sandbox::configured("", "");
    let get = call("get", json!({ "path": "a" }));
    assert_eq!(
        steps(&sandbox, vec![get.clone(), get.clone(), call("cd", json!({ "path": "" })), get.clone(), get])
            .await,
        3
    );

    let session = open(&rack(&sandbox).build().await.unwrap(), &sandbox).await;
    let (_, read) = tokio::join!(biased; session.call("put", r#"{"path":"a","value":1,"steps":5}"#), session.call("get", r#"{"path":"a"}"#));
    assert_eq!(read.content(), "[1]");
}

#[tokio::test(start_paused = true)]
async fn a_tools_own_limits_hold_across_sessions_and_too_long_a_wait_fails_as_overloaded() {
    let sandbox = Sandbox::configured("", "");
    let rack = rack(&sandbox).build().await.unwrap();
    let (one, two, start) = (open(&rack, &sandbox).await, open(&rack, &sandbox).await, Instant::now());
    let _ = tokio::join!(
        one.run(vec![call("narrow", json!({})); 3]),
        two.run(vec![call("narrow", json!({})); 3])
    );
    assert_eq!(start.elapsed().as_secs(), 3);

    for (calls, expected) in
        [(vec![call("narrow", json!({ "steps": 100 })); 3], 2), (vec![call("paced", json!({})); 5], 4)]
    {
        let outcomes = one.run(calls).await.into_outcomes();
        assert_eq!(outcomes.iter().filter(|outcome| outcome.is_ok()).count(), expected);
        let error = outcomes[expected].error().unwrap();
        assert_eq!(
            (error.kind(), error.is_retryable(), outcomes[expected].ran()),
            (ErrorKind::Overloaded, true, Ran::No)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_inner_call_never_waits_for_what_an_ancestor_holds() {
    let sandbox =
        Sandbox::configured("defaults: { max_parallel: 1 }\ntools:\n  narrow: { max_concurrency: 1 }\n", "");
    let session = open(&rack(&sandbox).build().await.unwrap(), &sandbox).await;
    assert_eq!(session.call("script", "").await.structured(), Some(json!(["", "[7]"])));
    assert!(session.call("narrow", r#"{"depth":3}"#).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_timeout_does_not_count_the_time_in_the_queue() {
    let sandbox = Sandbox::configured("tools:\n  get: { timeout: 2s }\n", "");
    assert_eq!(
        steps(
            &sandbox,
            vec![call("put", json!({ "path": "a", "steps": 100 })), call("get", json!({ "path": "a" }))]
        )
        .await,
        101
    );
}

#[tokio::test]
async fn a_plain_function_that_cannot_be_stopped_keeps_its_paths_until_it_ends() {
    let sandbox = Sandbox::configured("tools:\n  get: { max_wait: 20ms }\n", "");
    let (release, gate) = std::sync::mpsc::channel();
    let session = open(
        &rack(&sandbox).var("WITH_GATE", "1").state(Gate(Mutex::new(gate))).build().await.unwrap(),
        &sandbox,
    )
    .await;
    let outcome = session.call("stuck", "").await;
    assert_eq!((outcome.status(), outcome.ran()), (Status::Timeout, Ran::Unknown));
    assert!(session.call("get", r#"{"path":"b","steps":0}"#).await.is_ok());
    assert_eq!(
        session.call("get", r#"{"path":"a","steps":0}"#).await.error().unwrap().kind(),
        ErrorKind::Overloaded
    );

    release.send(()).unwrap();
    assert!(session.call("put", r#"{"path":"a","steps":0}"#).await.is_ok());
}

fn calls() -> impl Strategy<Value = Vec<Call>> {
    let path = || prop::sample::select(vec!["a", "a/1", "./a/2", "x/../a/1", "b/1", "1", "b"]);
    let one = (0..10, path(), 0_u64..1000, 0_u64..4).prop_map(|(kind, path, value, steps)| match kind {
        0 => call("cd", json!({ "path": (["", "a", "b"][value as usize % 3]), "steps": steps })),
        1 => call("survey", json!({ "steps": steps })),
        2..6 => call("get", json!({ "path": path, "steps": steps })),
        _ => call("put", json!({ "path": path, "value": value, "steps": steps })),
    });
    prop::collection::vec(one, 0..90)
}

proptest! {
    #![proptest_config(crate::support::seeded(100))]

    #[test]
    fn a_batch_gives_what_running_its_calls_in_order_gives(calls in calls()) {
        let sandbox = Sandbox::configured("defaults: { max_parallel: 4 }", "");
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let (together, in_order) = runtime.block_on(async {
            let rack = rack(&sandbox).build().await.unwrap();
            let calls = [calls, vec![call("survey", json!({}))]].concat();
            let (session, mut in_order) = (open(&rack, &sandbox).await, Vec::new());
            for call in &calls {
                in_order.push(session.call(call.name(), call.arguments()).await.content().to_owned());
            }
            let batch = open(&rack, &sandbox).await.run(calls).await;
            (batch.outcomes().iter().map(|outcome| outcome.content().to_owned()).collect::<Vec<_>>(), in_order)
        });
        prop_assert_eq!(together, in_order);
    }
}
