//! The gate: what counts as a change, how it is told, and how it is let through.

mod accepting;
mod file;
mod impacts;
mod properties;
mod running;

use serde_json::Value;

use crate::support::Sandbox;

const LOCK: &str = "conf/tools.lock.json";

const TOOLS: &str = r#"tools:
  refund:
    description: Refund an order.
    toolset: money
    parameters:
      amount: { type: number, maximum: 500 }
      kind: { type: string, enum: [card, cash] }
      dry_run: { type: boolean, default: true }
      region: { type: string }
    command: [echo, "{{ amount }}", "{{ kind }}", "{{ dry_run }}", "{{ region }}"]
    arguments: { region: { value: eu } }
    rules:
      - { when: { amount: { exclusiveMinimum: 100 } }, approval: ask }
  ticket:
    description: Fetch a ticket.
    toolset: desk
    read_only: true
    http: { method: GET, url: "https://tracker.example/", pick: /data }
    result: { omit: [ssn] }
  post:
    description: Post a note.
    toolset: desk
    requires_env: [MAY_POST]
    http: { method: POST, url: "https://tracker.example/notes" }
  salaries: { description: List salaries., toolset: hr, read_only: true, command: [sh, salaries.sh] }
  wipe: { description: Wipe., enabled: false, command: [echo, wiped] }
hooks:
  guard: { before: [sh, "${config.dir}/guard.sh"], tools: [refund] }
  rewrite: { before: ["true"], tools: [refund] }
  other: { before: ["true"], tools: [post] }
"#;

const TOOLSETS: &str = "default: [support]
toolsets:
  support: { includes: [desk, money] }
  interns: { tools: [ticket] }
  night: { tools: [refund], requires_env: [ON_CALL] }
  shift: { includes: [night] }
";

/// A project that is locked, with a copy of its lock in `base.json`.
fn locked() -> Sandbox {
    let sandbox = Sandbox::configured(TOOLS, TOOLSETS);
    sandbox.write("conf/guard.sh", "cat > /dev/null\n").write("salaries.sh", "echo none\n");
    sandbox.run(&["lock"]).exits(0);
    sandbox.write("base.json", sandbox.read(LOCK));
    sandbox
}

/// Replaces `from` in whichever file has it, and restores the other.
#[track_caller]
fn edit(sandbox: &Sandbox, from: &str, to: &str) {
    assert!(TOOLS.contains(from) != TOOLSETS.contains(from), "{from}");
    sandbox.write("conf/tools.yaml", TOOLS.replacen(from, to, 1));
    sandbox.write("conf/toolsets.yaml", TOOLSETS.replacen(from, to, 1));
}

#[track_caller]
fn changes(sandbox: &Sandbox) -> Vec<Value> {
    let diff = sandbox.run(&["diff", "base.json", "--format", "json"]).exits(0).json();
    diff["changes"].as_array().unwrap().clone()
}

/// Each change as `impact: message`.
#[track_caller]
fn told(sandbox: &Sandbox) -> Vec<String> {
    let line = |change: &Value| {
        format!("{}: {}", change["impact"].as_str().unwrap(), change["message"].as_str().unwrap())
    };
    changes(sandbox).iter().map(line).collect()
}
