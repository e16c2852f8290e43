//! The verdicts on a system that has no sandbox.

use serde_json::{Value, json};

use crate::shell::kernels::Kernel;
use crate::support::{Sandbox, assert_has};

fn preview(tools: &str, command: &str) -> Value {
    let place = Sandbox::configured(tools, "");
    let arguments = json!({ "command": command }).to_string();
    Kernel::Bare.run(|| place.run(&["call", "terminal", &arguments, "--dry-run", "--json"])).json()
}

#[test]
fn what_the_rules_cannot_see_into_asks_and_names_the_way_to_accept_it() {
    for command in ["sh setup.sh", "frobnicate", "cargo test", "python3 -c 'print(1)'"] {
        let asked = preview("", command);
        assert_eq!(asked["verdict"], "ask", "{command}");
        assert_has(&asked["reason"], "`workspace: { sandbox: off }`");
        assert_eq!(preview("workspace: { sandbox: off }", command)["verdict"], "allow", "{command}");
    }
}

#[test]
fn plain_commands_and_allowed_ones_run_unasked() {
    let tools = "commands: { allow: [cargo test, uv run pytest] }";
    for command in ["ls; echo a; cat b; git status", "timeout 60 cargo test -q", "uv run pytest"] {
        assert_eq!(preview(tools, command)["verdict"], "allow", "{command}");
    }
    for command in ["cargo test; cargo run", "cargo test $(./a)"] {
        assert_eq!(preview(tools, command)["verdict"], "ask", "{command}");
    }
}
