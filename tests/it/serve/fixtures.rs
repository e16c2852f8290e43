//! A server of compiled tools, which is this test program started again.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::json;
use toolrack::serve::Server;
use toolrack::{Context, Output, Progress, Question, Rack, State, tool};

use super::client::{Client, text};
use crate::support::Sandbox;

/// How many seconds the server waits for an answer. That it is set makes this program a server.
const PATIENCE: &str = "TEST_SERVER_PATIENCE";

#[derive(Default)]
struct Runs(AtomicU32);

#[toolrack::data]
struct Sum {
    total: i64,
}

/// Adds two numbers.
#[tool(read_only)]
async fn add(a: i64, b: i64) -> Sum {
    Sum { total: a + b }
}

#[toolrack::data]
struct Extremes {
    least: i128,
    most: u128,
}

/// Gives the widest integers.
#[tool(read_only)]
async fn extremes() -> Extremes {
    Extremes { least: i128::MIN, most: u128::MAX }
}

/// Prints in every way, and reads its input.
#[tool]
fn noisy() -> toolrack::Result<String> {
    println!("from the handler");
    std::process::Command::new("echo").arg("from its child").status()?;
    Ok(format!("read {:?}", std::io::read_to_string(std::io::stdin())?))
}

/// Returns one of everything.
#[tool(read_only)]
async fn everything(#[arg(default = "note")] note: String) -> Output {
    let output = Output::text("All:").with_image("image/png", [1]).with_audio("audio/wav", [2]);
    output
        .with_resource("a://note", "text/plain", note)
        .with_file("a://doc", "application/pdf", [3])
        .with_link("a://far", "Far")
}

/// Reports as it goes.
#[tool(read_only)]
async fn steps(ctx: &Context) -> &'static str {
    ctx.progress(Progress::new("one").with_steps(1, 2));
    ctx.progress("still one");
    ctx.warn("nearly full");
    ctx.progress(Progress::new("two").with_steps(2, 2));
    "done"
}

/// Counts its own runs, once it is approved.
#[tool(approval = ask)]
async fn pay(cents: u32, runs: State<Runs>) -> String {
    format!("paid {cents}, run {}", runs.0.fetch_add(1, Ordering::Relaxed) + 1)
}

/// Counts its own runs, and then asks twice.
#[tool]
async fn interview(runs: State<Runs>, ctx: &Context) -> toolrack::Result<String> {
    let run = runs.0.fetch_add(1, Ordering::Relaxed) + 1;
    let name = ctx.ask("Your name?").await?;
    let form =
        json!({ "type": "object", "properties": { "age": { "type": "integer" } }, "required": ["age"] });
    let rest = ctx.ask(Question::new("And?").with_form(form).with_name("rest")).await?;
    Ok(format!("{name} {rest}, run {run}"))
}

toolrack::registry!(Tools);

pub(super) fn server(patience: u64) -> Client {
    let (sandbox, program) = (Sandbox::new(), std::env::current_exe().unwrap());
    let test = "serve::fixtures::what_a_handler_prints_goes_to_stderr_and_it_cannot_read_the_protocol";
    let mut command =
        sandbox.program(program.to_str().unwrap(), &["--exact", test, "--nocapture", "--quiet"]);
    command.env(PATIENCE, patience.to_string());
    // The test harness says that it is running one test.
    Client::start(command, 2).keeping(sandbox)
}

#[tokio::main(flavor = "current_thread")]
async fn serve(patience: u64) -> ! {
    let rack =
        Rack::builder().tools(Tools).state(Runs::default()).secret("KEY", "hunter22").build().await.unwrap();
    Server::new(rack).ask_timeout(Duration::from_secs(patience)).stdio().await.unwrap();
    std::process::exit(0)
}

#[test]
fn what_a_handler_prints_goes_to_stderr_and_it_cannot_read_the_protocol() {
    if let Ok(patience) = std::env::var(PATIENCE) {
        serve(patience.parse().unwrap());
    }
    let mut client = server(60).speaking("2025-11-25", false);
    assert_eq!(text(&client.call("noisy", json!({}))), "read \"\"");
    assert_eq!(client.leave(), "from the handler\nfrom its child\n");
}
