//! The official clients, on both transports and under both ways to begin.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::Sandbox;

const TOOLS: &str = "tools:
  echo: { description: Repeats., approval: ask, parameters: { text: { type: string } }, command: [echo, '{{ text }}'] }
";

fn needed(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("set {variable}, as .ci/run does"))
}

fn converse(interpreter: &str, script: &str, packages: &str) {
    let sandbox = Sandbox::configured(TOOLS, "default: [default, readonly]").with_var("NODE_PATH", packages);
    sandbox.write("note.txt", "hi\n");
    let mut server = sandbox.command(&["serve", "--http", "127.0.0.1:0"]).spawn().unwrap();
    let mut stderr = BufReader::new(server.stderr.take().unwrap()).lines();
    let url = stderr
        .find_map(|line| Some(line.ok()?.split(' ').find(|word| word.starts_with("http://"))?.to_owned()))
        .unwrap();

    let script = format!("{}/tests/sdk/{script}", env!("CARGO_MANIFEST_DIR"));
    let mut runs = Vec::new();
    for target in [&[env!("CARGO_BIN_EXE_toolrack"), "serve"][..], &[&url]] {
        for (mode, version) in [("legacy", "2025-11-25"), ("auto", "2026-07-28")] {
            runs.push((
                version,
                sandbox.program(interpreter, &[&[&*script, mode], target].concat()).output().unwrap(),
            ));
        }
    }
    server.kill().and_then(|()| server.wait()).unwrap();

    for (version, run) in runs {
        let expected = json!({
            "version": version,
            "tools": ["echo", "read_file", "read_output", "search_files"],
            "read": [false, "1|hi\n[1 line]"],
            "bad": true,
            "unknown": -32602,
            "approved": [false, "héllo\n"],
            "asked": ["Allow echo"],
        });
        assert_eq!(
            serde_json::from_slice::<Value>(&run.stdout).ok(),
            Some(expected),
            "{}",
            String::from_utf8_lossy(&run.stderr)
        );
    }
}

#[test]
#[ignore = "needs the MCP SDK, in the interpreter that TOOLRACK_TEST_PYTHON names"]
fn the_official_python_client_lists_calls_and_approves() {
    converse(&needed("TOOLRACK_TEST_PYTHON"), "client.py", "");
}

#[test]
#[ignore = "needs Node 22, and tests/sdk/package.json installed in the folder that TOOLRACK_TEST_NPM names"]
fn the_official_typescript_client_lists_calls_and_approves() {
    converse("node", "client.cjs", &format!("{}/node_modules", needed("TOOLRACK_TEST_NPM")));
}
