//! Health, metrics and stopping.

use serde_json::{Value, json};

use super::client::LEGACY;
use super::{Served, sandbox, started};
use crate::support::{assert_ends, wait_until};

fn health(served: &Served) -> (u16, Value) {
    let (status, mut reply) = served.client().at("/healthz").send("GET", "").reply();
    (status, reply.message())
}

#[test]
fn health_has_the_configurations_hash_and_says_only_that_a_reload_failed() {
    let (sandbox, elsewhere) = (sandbox().with_var("TOOLRACK_TOKEN", "hunter22hunter22"), sandbox());
    let served = Served::start(&sandbox, &[]);
    let (status, first) = health(&served);
    assert_eq!((status, &first["status"], &first["reload_error"]), (200, &json!("ok"), &Value::Null));
    assert_eq!(health(&Served::start(&elsewhere, &[])).1, first);

    sandbox.write("conf/toolsets.yaml", "default: [tolk, hunter22hunter22]");
    wait_until(|| health(&served).1["reload_error"].is_string());
    let (status, stale) = health(&served);
    assert_eq!((status, &stale["config_hash"]), (200, &first["config_hash"]));
    assert_eq!(stale["reload_error"], "the last reload failed; the server's log says why");

    sandbox.write("conf/toolsets.yaml", "default: [talk]");
    wait_until(|| health(&served).1["config_hash"] != first["config_hash"]);
    assert_eq!(health(&served).1["reload_error"], Value::Null);
}

#[test]
fn metrics_count_calls_and_take_no_label_from_a_client() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &[]);
    for (tool, text) in
        [("echo", json!("a")), ("echo", json!("b")), ("echo", json!({})), ("made_up", json!(""))]
    {
        served.client().call(tool, json!({ "text": text }));
    }
    served.client().at("/made_up").send("GET", "").expect(404);
    for (series, count) in [
        (r#"toolrack_calls_total{tool="echo",status="ok"}"#, 2),
        (r#"toolrack_calls_total{tool="echo",status="error"}"#, 1),
        (r#"toolrack_calls_total{tool="(unknown)",status="error"}"#, 1),
        (r#"toolrack_call_duration_seconds_bucket{tool="echo",le="+Inf"}"#, 3),
        (r#"toolrack_http_responses_total{code="404"}"#, 1),
    ] {
        assert_eq!(served.metric(series), Some(count), "{series}");
    }
    assert!(!served.client().at("/metrics").send("GET", "").expect(200).text().contains("made_up"));
}

#[test]
fn a_stop_refuses_new_calls_finishes_those_under_way_and_ends_the_streams() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &[]);
    let (session, modern) = (served.client().session(LEGACY), served.client());
    let stream = session.send("GET", "").expect(200);
    let wanted = json!({ "notifications": { "toolsListChanged": true } });
    let subscription = modern.request("subscriptions/listen", wanted).expect(200);
    let mut asking = session.start("pay", json!({})).expect(200);
    let (question, waiting) = (asking.message(), modern.start("wait", json!({})));
    started(&sandbox);

    served.terminate();
    wait_until(|| health(&served).0 == 503);
    for client in [&session, &modern] {
        assert!(client.list().expect(503).text().contains("nothing was run"));
    }
    session.post(json!({ "id": question["id"], "result": { "action": "accept" } })).expect(202);
    assert_eq!(asking.said(), "paid");
    sandbox.write("go", "");
    assert_eq!(waiting.expect(200).said(), "finished");
    assert!(subscription.text().contains(r#""result""#));
    stream.text();
    served.finish();
}

#[test]
fn a_call_that_outlasts_the_drain_is_cancelled_and_told_so() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &["--drain-timeout", "100ms"]);
    let call = served.client().start("wait", json!({}));
    let process = started(&sandbox);
    served.terminate();
    assert!(call.expect(200).said().contains("cancelled"));
    assert!(served.finish().contains("cancelling the requests"));
    assert_ends(&process);
}

#[test]
fn a_second_signal_does_not_wait_for_the_drain_and_leaves_no_process() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &["--drain-timeout", "1h"]);
    let _call = served.client().start("wait", json!({}));
    let process = started(&sandbox);
    served.terminate();
    wait_until(|| health(&served).0 == 503);
    served.terminate();
    assert_ends(&process);
}
