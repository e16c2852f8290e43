//! The protocol's official conformance suite, in each revision that it covers.
//!
//! Every server scenario runs. Those that `expected-failures.yaml` names must fail, and all others pass.

mod fixtures;

use std::path::Path;

use toolrack::Rack;
use toolrack::serve::Server;

use crate::support::Sandbox;

async fn conforms_to(revision: &str) {
    let packages = std::env::var("TOOLRACK_TEST_NPM").expect("TOOLRACK_TEST_NPM is set, as .ci/run sets it");
    let sandbox = Sandbox::configured("", "");
    let folder = sandbox.dir().join("conf");
    let rack = Rack::builder().tools(fixtures::Tools).config_dir(&folder);
    let rack = fixtures::with_written_schemas()
        .into_iter()
        .fold(rack, toolrack::RackBuilder::tool)
        .build()
        .await
        .unwrap();
    let own = fixtures::Own { rack: rack.clone(), folder };
    let server = Server::new(rack).session(move |session| session.state(own.clone()));
    let listening = server.http().bind(([127, 0, 0, 1], 0)).await.unwrap();

    let url = format!("http://{}/mcp", listening.address());
    let program = format!("{packages}/node_modules/.bin/conformance");
    let mut suite =
        sandbox.program(&program, &["server", "--url", &url, "--suite", "all", "--spec-version", revision]);
    let expected =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/serve/conformance/expected-failures.yaml");
    suite.arg("--expected-failures").arg(expected);
    tokio::spawn(listening.run_until(std::future::pending()));

    let run = tokio::process::Command::from(suite).output().await.unwrap();
    let report = String::from_utf8_lossy(&run.stdout);
    println!("{report}{}", String::from_utf8_lossy(&run.stderr));
    assert!(run.status.success() && report.contains("✓"));
}

#[tokio::test]
#[ignore = "needs the conformance suite"]
async fn the_suite_passes_for_2025_03_26() {
    conforms_to("2025-03-26").await;
}

#[tokio::test]
#[ignore = "needs the conformance suite"]
async fn the_suite_passes_for_2025_06_18() {
    conforms_to("2025-06-18").await;
}

#[tokio::test]
#[ignore = "needs the conformance suite"]
async fn the_suite_passes_for_2025_11_25() {
    conforms_to("2025-11-25").await;
}

#[tokio::test]
#[ignore = "needs the conformance suite"]
async fn the_suite_passes_for_2026_07_28() {
    conforms_to("2026-07-28").await;
}
