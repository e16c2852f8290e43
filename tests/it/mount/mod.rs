//! The tools of other MCP servers.

mod calls;
mod hints;
mod http;
mod lifetime;
mod locking;
mod mock;
mod naming;
#[cfg(target_os = "linux")]
mod real;
mod reference;
mod replies;
pub(crate) mod results;
mod testing;

use serde_json::{Value, json};
use toolrack::{Rack, Session};

use crate::support::Sandbox;

/// An entry of `mcp_servers` for a mock that keeps its files in the folder `name`. `keys` are more
/// keys of the entry, each after a comma.
pub(crate) fn entry(name: &str, mode: &str, keys: &str) -> String {
    let program = std::env::current_exe().unwrap();
    let command = json!([program, "--exact", "mount::lifetime::servers_start_side_by_side", "--nocapture"]);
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
