//! `arguments`, `rules`, `repair`, views and hints, on every kind of tool and through every interface.

mod previews;

use serde_json::Value;

use crate::support::Sandbox;

/// A declared command that prints the arguments that it gets. `keys` are more lines of its entry, or more entries.
fn declared(keys: &str) -> String {
    let entry = "tools:
  refund:
    description: Refund an order.
    parameters:
      amount: { type: number }
      region: { type: string, enum: [eu, us], default: us }
      acct_no: { type: string, optional: true }
    command: [cat]
";
    format!("{entry}{keys}\n")
}

/// What `call --dry-run --json` prints.
#[track_caller]
fn dry_run(sandbox: &Sandbox, tool: &str, arguments: Value) -> Value {
    sandbox.run(&["call", tool, &arguments.to_string(), "--dry-run", "--json"]).json()
}
