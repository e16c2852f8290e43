//! Each revision's conversation, and how a session ends.

use serde_json::json;

use super::client::LEGACY;
use super::{Served, sandbox, started};
use crate::support::{assert_ends, wait_until};

#[test]
fn every_revision_lists_and_calls() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &[]);
    let sessions =
        ["2024-11-05", "2025-03-26", "2025-06-18", LEGACY].map(|version| served.client().session(version));
    for client in sessions.into_iter().chain([served.client()]) {
        assert_eq!(client.tools(), ["echo", "pay", "wait"]);
        assert_eq!(client.call("echo", json!({ "text": "héllo" })), "héllo");
    }
    assert_eq!(served.client().list().expect(200).headers["content-type"], "application/json");
    assert_eq!(served.metric("toolrack_sessions"), Some(5));
}

#[test]
fn a_stateless_server_gives_the_older_revisions_no_session() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &["--stateless"]);
    assert!(!served.client().initialize(LEGACY).expect(200).headers.contains_key("mcp-session-id"));
    let client = served.client().speaking(LEGACY);
    assert_eq!(client.call("echo", json!({ "text": "hi" })), "hi");
    assert!(client.call("pay", json!({})).contains("cannot be asked"));
    client.send("GET", "").expect(405);
}

#[test]
fn a_request_needs_a_session_that_exists_and_a_failed_start_leaves_none() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &[]);
    served.client().with("accept", "text/html").initialize(LEGACY).expect(406);
    wait_until(|| served.metric("toolrack_sessions") == Some(0));

    let client = served.client().speaking(LEGACY);
    client.list().expect(400);
    client.with("mcp-session-id", "made-up").list().expect(404);
    assert_eq!(client.send("POST", "{").expect(400).message()["error"]["code"], -32700);
}

#[test]
fn a_path_serves_one_of_the_offered_toolsets() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &["--disable", "slow"]);
    let talk = served.client().at("/mcp/talk");
    for client in [talk.session(LEGACY), talk.clone()] {
        assert_eq!(client.tools(), ["echo"]);
        assert_eq!(client.start("pay", json!({})).reply().1.message()["error"]["code"], -32602);
    }
    talk.session(LEGACY).at("/mcp").list().expect(404);
    assert!(talk.at("/mcp/slow").list().expect(404).text().contains("`slow` is disabled"));
    for path in ["/mcp/file", "/mcp/nothing", "/mcp/talk/more", "/mcptalk", "/"] {
        talk.at(path).list().expect(404);
    }
}

#[test]
fn an_edit_reaches_the_clients_of_both_kinds() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &[]);
    let (session, modern) = (served.client().session(LEGACY), served.client());
    let mut stream = session.send("GET", "").expect(200);
    let wanted = json!({ "notifications": { "toolsListChanged": true } });
    let mut subscription = modern.request("subscriptions/listen", wanted).expect(200);
    assert_eq!(subscription.message()["method"], "notifications/subscriptions/acknowledged");

    sandbox.write("conf/toolsets.yaml", "default: [talk]");
    for (client, news) in [(session, &mut stream), (modern, &mut subscription)] {
        assert_eq!(news.message()["method"], "notifications/tools/list_changed");
        assert_eq!(client.tools(), ["echo"]);
    }
}

#[test]
fn deleting_a_session_ends_its_processes_and_its_streams() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &[]);
    let client = served.client().session(LEGACY);
    let (stream, call) = (client.send("GET", "").expect(200), client.start("wait", json!({})).expect(200));
    let process = started(&sandbox);
    client.send("DELETE", "").expect(204);
    assert_ends(&process);
    drop((stream.text(), call.text()));
    client.list().expect(404);
}

#[test]
fn hanging_up_cancels_a_call_that_has_no_session() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &[]);
    let call = served.client().start("wait", json!({}));
    let process = started(&sandbox);
    drop(call);
    assert_ends(&process);
}

#[test]
fn in_a_session_a_call_outlives_its_stream_which_can_be_resumed() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &[]);
    let client = served.client().session(LEGACY);
    let mut call = client.start("wait", json!({})).expect(200);
    assert_eq!(call.event().unwrap(), "");
    let resuming = client.with("last-event-id", &call.event_id);
    started(&sandbox);
    drop(call);
    assert_eq!(served.metric("toolrack_http_requests_in_flight"), Some(1));

    sandbox.write("go", "");
    for _before_and_after_its_end in 0..2 {
        assert_eq!(resuming.send("GET", "").expect(200).said(), "finished");
    }
}

#[test]
fn a_cancelled_call_gets_no_answer_and_a_repeated_id_is_refused() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &[]);
    let client = served.client().session(LEGACY);
    let request = json!({ "id": "w", "method": "tools/call", "params": { "name": "wait" } });
    let call = client.post(request.clone()).expect(200);
    let process = started(&sandbox);
    assert!(client.post(request).expect(200).said().contains("still under way"));

    client.post(json!({ "method": "notifications/cancelled", "params": { "requestId": "w" } })).expect(202);
    assert!(!call.text().contains("jsonrpc"));
    assert_ends(&process);
}

#[test]
fn an_idle_session_is_closed_but_not_one_with_a_call_under_way() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &["--idle-timeout", "2s"]);
    let mut call = served.client().session(LEGACY).start("wait", json!({})).expect(200);
    let idle = served.client().session(LEGACY);
    wait_until(|| served.metric("toolrack_sessions") == Some(1));
    idle.list().expect(404);
    sandbox.write("go", "");
    assert_eq!(call.said(), "finished");
    wait_until(|| served.metric("toolrack_sessions") == Some(0));
}
