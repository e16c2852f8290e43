//! What is decided without a browser.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_has_all};

fn listed(sandbox: &Sandbox) -> Vec<Value> {
    let tools = sandbox.run(&["list", "--json"]).exits(0).json();
    let tools: Vec<_> =
        tools.as_array().unwrap().iter().filter(|tool| tool["toolset"] == "browser").cloned().collect();
    assert_eq!(tools.len(), 12);
    tools
}

/// With a program that is no browser, and no other.
fn pretending() -> Sandbox {
    Sandbox::configured("tools: { browser_navigate: { settings: { path: /bin/sh } } }", "")
        .with_var("PATH", "/nowhere")
}

#[test]
fn all_twelve_are_withheld_with_what_to_set_or_install() {
    let bare = || Sandbox::new().with_var("PATH", "/nowhere");
    let mut cases = vec![
        (bare().with_var("BROWSER_PATH", "/nowhere/chrome"), "names no executable file"),
        (bare().with_var("BROWSER_CDP_URL", "ftp://127.0.0.1"), "http:// or ws://"),
    ];
    // Elsewhere, a browser is also looked for outside the PATH.
    cases.extend(cfg!(target_os = "linux").then(|| (bare(), "install Chromium")));
    for (sandbox, reason) in cases {
        listed(&sandbox).iter().for_each(|tool| assert_has_all(tool["reason"].as_str().unwrap(), &[reason]));
    }
}

#[test]
fn one_setting_offers_all_twelve() {
    assert!(listed(&pretending()).iter().all(|tool| tool["offered"] == true));
}

#[test]
fn a_refused_url_is_denied_and_a_raw_command_asks() {
    let sandbox = pretending();
    let verdict = |tool, arguments: Value| {
        sandbox.run(&["call", tool, &arguments.to_string(), "--dry-run", "--json"]).json()["verdict"].clone()
    };
    for url in ["file:///nowhere", "chrome://version", "javascript:alert(1)", "http://127.0.0.1:1/"] {
        assert_eq!(verdict("browser_navigate", json!({ "url": url })), "deny", "{url}");
        assert_eq!(
            verdict("browser_cdp", json!({ "method": "Page.navigate", "params": { "url": url } })),
            "deny"
        );
    }
    assert_eq!(verdict("browser_cdp", json!({ "method": "Browser.getVersion" })), "ask");
}

#[tokio::test]
async fn a_program_that_is_no_browser_is_an_error_and_only_navigating_starts_one() {
    let surfer =
        super::Surfer::with(&[], "tools: { browser_navigate: { settings: { path: /bin/sh } } }").await;
    assert_has_all(&surfer.fails("snapshot", json!({})).await, &["call browser_navigate"]);
    assert_has_all(
        &surfer.fails("navigate", json!({ "url": surfer.site.url("/") })).await,
        &["did not start", "BROWSER_PATH"],
    );
    assert_eq!(std::fs::read_dir(surfer.place.dir().join("tmp")).unwrap().count(), 0);
}
