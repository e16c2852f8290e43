//! The tools of other MCP servers.

mod calls;
mod http;
mod lifetime;
mod locking;
mod mock;
mod naming;
mod reference;
mod replies;

use serde_json::{Value, json};
use toolrack::{Rack, Session};

use crate::support::Sandbox;

/// An entry of `mcp_servers` for a mock that keeps its files in the folder `name`. `keys` are more
/// keys of the entry, each after a comma.
pub(crate) fn entry(name: &str, mode: &str, keys: &str) -> String {
    let program = std::env::current_exe().unwrap();
    let command = json!([program, "--exact", "mount::mock::serve_on_stdio", "--nocapture"]);
    format!("  {name}: {{ command: {command}, env: {{ MOCK: {name}, MODE: '{mode}' }}{keys} }}\n")
}

/// With one mock of the older revisions, called `m`. `rest` is the rest of `tools.yaml`.
fn mounted(keys: &str, rest: &str) -> Sandbox {
    Sandbox::configured(&format!("mcp_servers:\n{}{rest}", entry("m", "old", keys)), "")
}

fn tool(name: &str) -> Value {
    json!({ "name": name, "description": "A tool.", "inputSchema": { "type": "object" } })
}

async fn rack_of(sandbox: &Sandbox) -> Rack {
    Rack::builder().config_dir(sandbox.dir().join("conf")).build().await.unwrap()
}

async fn session_in(sandbox: &Sandbox) -> Session {
    rack_of(sandbox).await.session().root(sandbox.dir()).open().await.unwrap()
}

/// The lines of one of the mocks' files.
fn lines(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let text = std::fs::read_to_string(sandbox.dir().join(file)).unwrap_or_default();
    text.lines().map(str::to_owned).collect()
}

/// How many of the messages that the mock `m` got hold `text`.
fn received(sandbox: &Sandbox, text: &str) -> usize {
    lines(sandbox, "m/log").iter().filter(|line| line.contains(text)).count()
}

/// The row of `list --json` for `name`.
#[track_caller]
fn row(sandbox: &Sandbox, name: &str) -> Value {
    let rows = sandbox.run(&["list", "--json"]).exits(0).json();
    let row = rows.as_array().unwrap().iter().find(|row| row["name"] == name);
    row.unwrap_or_else(|| panic!("no {name} in {rows}")).clone()
}

#[track_caller]
fn assert_has(text: impl ToString, part: &str) {
    assert!(text.to_string().contains(part), "no {part:?} in {}", text.to_string());
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..3000 {
        if holds().await {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    panic!("it never happened");
}
