//! `apis` with other people's documents, validators and servers. The scripts are in `tests/sdk/apis`.

mod corners;
mod documents;
#[cfg(feature = "serve")]
mod gitea;

use serde_json::Value;

use crate::support::{Run, Sandbox};

fn needed(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("set {variable}, as .ci/run does"))
}

/// Runs `script` with the path of the binary and then `arguments`, and returns what it reports.
#[track_caller]
fn report_of(sandbox: &Sandbox, script: &str, arguments: &[&str]) -> Value {
    let script = format!("{}/tests/sdk/apis/{script}", env!("CARGO_MANIFEST_DIR"));
    let arguments = [&["-B", &script, env!("CARGO_BIN_EXE_toolrack")], arguments].concat();
    let output = sandbox.program(&needed("TOOLRACK_TEST_PYTHON"), &arguments).output().unwrap();
    Run::from(output).exits(0).json()
}
