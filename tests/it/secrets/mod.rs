//! What is taken for a credential, withheld and masked.

mod dotenv;
mod locking;
mod masking;
#[cfg(feature = "agent-cli")]
mod stored;
mod tables;
mod withholding;

use serde_json::json;

use crate::support::Sandbox;

/// A dummy that is long and random.
const STRONG: &str = "q7Zk2Vx9Lm4Tb8Rw1Hs6Yd3N";

/// An entry of `tools` that runs `script`. `more` are more keys of the entry.
fn shell(name: &str, script: &str, more: &str) -> String {
    format!("  {name}: {{ description: Runs., command: [sh, -c, {}], {more} }}\n", json!(script))
}

/// With the tools `env`, which prints its environment, and `show`, which prints the file `shown`. `rest` is the
/// rest of `tools.yaml`.
fn with_tools(rest: &str) -> Sandbox {
    let tools = [("env", "env"), ("show", "cat shown")]
        .map(|(name, script)| shell(name, script, "max_output: 500000"));
    Sandbox::configured(&format!("tools:\n{}{rest}", tools.concat()), "")
}

#[track_caller]
fn printed(sandbox: &Sandbox, tool: &str) -> String {
    sandbox.run(&["call", tool]).exits(0).stdout
}

/// What a model reads of a program that prints `text`.
#[track_caller]
fn shown(sandbox: &Sandbox, text: &str) -> String {
    printed(sandbox.write("shown", text), "show").trim_end().to_owned()
}

/// Whether the output of `env` has the variable `name`.
fn has(environment: &str, name: &str) -> bool {
    environment.lines().any(|line| line.split_once('=').is_some_and(|(given, _)| given == name))
}
