//! What a server refuses so as to stay up.

use std::io::Read;

use serde_json::json;

use super::client::LEGACY;
use super::{Served, sandbox};
use crate::support::{Sandbox, wait_until};

#[test]
fn a_large_body_is_refused_whether_or_not_it_says_its_length() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &["--max-body", "1000"]);
    assert!(
        served
            .client()
            .with("content-length", 1001)
            .send("POST", "")
            .expect(413)
            .text()
            .contains("1000 bytes")
    );
    let chunks = format!("258\r\n{}\r\n", " ".repeat(0x258)).repeat(2);
    let head = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\n";
    assert_eq!(served.client().write(&format!("{head}{chunks}")).reply().0, 413);
    served.client().list().expect(200);
}

#[test]
fn a_head_or_a_body_that_never_ends_is_given_up() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &["--read-timeout", "1s"]);
    let mut half = served.client().write("POST /mcp HTTP/1.1\r\nhost: loc");
    served.client().with("content-length", 10).send("POST", "{").expect(408);
    half.0.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn one_session_too_many_gets_503_until_another_has_gone() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &["--max-sessions", "1"]);
    let first = served.client().session(LEGACY);
    assert_eq!(served.client().initialize(LEGACY).expect(503).headers["retry-after"], "1");
    first.list().expect(200);
    first.send("DELETE", "").expect(204);
    served.client().session(LEGACY);
}

#[test]
fn one_request_too_many_gets_429_but_an_answer_still_gets_in() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &["--max-requests", "2"]);
    let is_quiet = || served.metric("toolrack_http_requests_in_flight") == Some(0);
    let clients = [(); 2].map(|()| served.client().session(LEGACY));
    wait_until(is_quiet);
    let mut calls = clients.each_ref().map(|client| client.start("pay", json!({})).expect(200));
    for client in [&clients[0], &served.client()] {
        assert_eq!(client.list().expect(429).headers["retry-after"], "1");
    }
    served.client().at("/healthz").send("GET", "").expect(200);

    for (client, call) in clients.iter().zip(&mut calls) {
        client.post(json!({ "id": call.message()["id"], "result": { "action": "accept" } })).expect(202);
        assert_eq!(call.said(), "paid");
    }
    wait_until(is_quiet);
    served.client().list().expect(200);
}

#[test]
fn one_connection_too_many_waits_until_another_has_ended() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &["--max-connections", "1", "--read-timeout", "1s"]);
    let mut first = served.client().write("POST /mcp HTTP/1.1\r\nhost: loc");
    served.client().list().expect(200);
    // The second was answered only because the first had been given up.
    first.0.get_ref().set_nonblocking(true).unwrap();
    first.0.read_to_end(&mut Vec::new()).unwrap();
    served.terminate();
    assert!(served.finish().contains("the limit of open connections, 1, is reached"));
}

#[test]
fn a_client_that_reads_a_response_slowly_loses_its_connection() {
    let tools = "tools: { long: { description: Goes on., command: [seq, '2000000'], max_output: 16000000 } }
defaults: { max_batch_output: 16000000 }";
    let sandbox = Sandbox::configured(tools, "");
    let served = Served::start(&sandbox, &["--write-timeout", "1s"]);
    let mut slow = served.client().start("long", json!({}));
    wait_until(|| slow.0.read_exact(&mut [0; 2048]).is_err());
    served.client().list().expect(200);
    served.terminate();
    assert!(served.finish().contains("took over 1s to read a response; `--write-timeout`"));
}

#[test]
#[cfg(all(target_os = "linux", feature = "terminal"))]
fn a_low_limit_on_descriptors_is_raised_and_children_get_the_old_one() {
    let tools = "
tools: { limit: { description: Tells., command: [sh, -c, 'ulimit -Sn'] } }
hooks: { note: { tools: [limit], before: [sh, -c, 'ulimit -Sn > of-hook'] } }";
    let sandbox = Sandbox::configured(tools, "default: [all]");
    let script = r#"ulimit -Sn 128; exec "$0" serve --http 0 --yes"#;
    let served = Served::spawn(sandbox.program("sh", &["-c", script, env!("CARGO_BIN_EXE_toolrack")]));
    let _idle: Vec<_> = (0..150).map(|_| served.client().write("")).collect();
    served.client().at("/healthz").send("GET", "").expect(200);

    let client = served.client().session(LEGACY);
    assert_eq!(client.call("limit", json!({})).trim(), "128");
    assert_eq!(sandbox.read("of-hook"), "128\n");
    // The shell reports its variables on a descriptor whose number is above its limit.
    client.call("terminal", json!({ "command": "export LIMIT=$(ulimit -Sn)" }));
    assert!(client.call("terminal", json!({ "command": "echo $LIMIT" })).starts_with("128\n"));
    served.terminate();
    assert!(!served.finish().contains("cannot accept"));
}
