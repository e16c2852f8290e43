//! Serving the tools of mounted servers.

use super::Served;
use super::client::LEGACY;
use crate::mount::entry;
use crate::mount::results::{WIDE, asking_for_wide};
use crate::support::{Sandbox, assert_has, wait_until};

#[test]
fn what_is_stateful_is_withheld_from_clients_that_cannot_be_told_apart() {
    let servers = entry("m", "old", ", stateful: true") + &entry("n", "old", "");
    let tools = "tools: { m__echo: { stateful: false }, n__count: { stateful: true } }";
    let sandbox = Sandbox::configured(&format!("mcp_servers:\n{servers}{tools}"), "");
    let served = Served::start(&sandbox, &[]);
    let has = |tools: Vec<String>| {
        ["m__count", "m__echo", "n__count", "n__echo"].map(|name| tools.contains(&name.to_owned()))
    };
    assert_eq!(has(served.client().tools()), [false, true, false, true]);
    assert_eq!(has(served.client().session(LEGACY).tools()), [true; 4]);
}

#[test]
fn a_long_integer_is_exact_on_every_path_of_a_response() {
    let sandbox = Sandbox::configured(&format!("mcp_servers:\n{}", entry("m", "old", "")), "");
    let served = Served::start(&sandbox, &[]);
    let unusual = served.client().with("accept", "text/event-stream, application/json");
    for client in [served.client(), unusual, served.client().session(LEGACY)] {
        let response = client.start("m__reply", asking_for_wide()).expect(200).text();
        assert_has(response, &format!(r#""structuredContent":{WIDE}"#));
        assert_eq!(client.call("m__reply", asking_for_wide()), WIDE);
    }
}

#[test]
fn the_path_of_a_server_that_is_down_gives_the_reason_without_its_stderr() {
    let tools = "mcp_servers: { a: { command: [sh, -c, 'echo private >&2; exit 4'] } }";
    let sandbox = Sandbox::configured(tools, "");
    let served = Served::start(&sandbox, &[]);
    let refusal = served.client().at("/mcp/a").initialize(LEGACY).expect(503).text();
    for said in [refusal, served.client().call("a__any", serde_json::json!({}))] {
        assert!(said.contains("exited with code 4") && !said.contains("private"), "{said}");
    }
}

#[test]
fn the_tokens_are_tried_out_side_by_side() {
    // It goes on only once it has been started for both. Alone, it would be ended before that.
    let script =
        "echo >> starts; until [ $(wc -l < starts) -ge 2 ]; do sleep 0.02; done; echo >> met; exit 4";
    let tools = format!("mcp_servers: {{ a: {{ command: [sh, -c, '{script}'], startup_timeout: 20s }} }}");
    let sandbox = Sandbox::configured(&tools, "").with_var("A", "token-of-a").with_var("B", "token-of-b");
    let _served = Served::start(&sandbox, &["--token-env", "A", "--token-env", "B"]);
    wait_until(|| {
        std::fs::read_to_string(sandbox.dir().join("met")).is_ok_and(|met| met.lines().count() >= 2)
    });
}
