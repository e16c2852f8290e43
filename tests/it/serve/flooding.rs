//! A client on stdio that sends more than the server takes on at once.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::client::{Client, text};
use crate::support::{Sandbox, assert_has, wait_until};

const TOOLS: &str = "tools:
  pay: { description: Pays., approval: ask, command: [printf, paid] }
  wait: { description: Waits., input_schema: { type: object }, command: [sleep, '600'] }
  mark: { description: Marks., command: [touch, marked] }
";

#[test]
fn a_client_that_does_not_read_is_made_to_wait_and_then_gets_every_answer() {
    const COUNT: usize = 20_000;
    let sandbox = Sandbox::configured(TOOLS, "");
    let mut server = sandbox.command(&["serve"]).spawn().unwrap();
    let (mut input, written) = (server.stdin.take().unwrap(), Arc::new(AtomicUsize::new(0)));
    let counted = Arc::clone(&written);
    let writer = std::thread::spawn(move || {
        let info = json!({ "name": "test", "version": "0" });
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info });
        writeln!(
            input,
            "{}",
            json!({ "jsonrpc": "2.0", "id": "hello", "method": "initialize", "params": hello })
        )
        .unwrap();
        for id in 0..COUNT {
            let ping = format!("{{\"jsonrpc\":\"2.0\",\"id\":\"{id:02000}\",\"method\":\"ping\"}}\n");
            input.write_all(ping.as_bytes()).unwrap();
            counted.fetch_add(1, Ordering::Relaxed);
        }
        input
    });
    wait_until(|| {
        assert!(server.try_wait().unwrap().is_none());
        let before = written.load(Ordering::Relaxed);
        std::thread::sleep(Duration::from_secs(1));
        before > 1000 && before == written.load(Ordering::Relaxed)
    });
    assert!(written.load(Ordering::Relaxed) < COUNT / 2);

    let lines = BufReader::new(server.stdout.take().unwrap()).lines().take(COUNT + 1);
    let id = |line: std::io::Result<String>| {
        serde_json::from_str::<Value>(&line.unwrap()).unwrap()["id"].to_string()
    };
    assert_eq!(lines.map(id).collect::<HashSet<_>>().len(), COUNT + 1);
    drop(writer.join().unwrap());
    assert!(server.wait().unwrap().success());
}

#[test]
fn an_answer_and_a_cancellation_get_past_any_number_of_requests() {
    let sandbox = Sandbox::configured(TOOLS, "");
    let mut client = Client::start(sandbox.command(&["serve"]), 0).speaking("2025-11-25", true);
    let asked = client.call("pay", json!({}));
    let mut send =
        |name: &str, arguments| client.send("tools/call", json!({ "name": name, "arguments": arguments }));
    // The first of these fill the room for running, and the last overflow the queue.
    let mut ids: Vec<_> = (0..1100).map(|_| send("wait", json!({}))).collect();
    let queued = send("mark", json!({}));
    ids.extend((0..12).map(|_| send("wait", json!({ "text": "x".repeat(1 << 20) }))));

    client.write(json!({ "jsonrpc": "2.0", "id": asked["id"], "result": { "action": "accept" } }));
    let mut refusals = 0;
    let paid = loop {
        let message = client.read();
        let Some(refusal) = message["error"]["message"].as_str() else { break message };
        assert_has(refusal, "8 MiB of requests are waiting");
        refusals += 1;
    };
    assert_eq!((text(&paid), refusals), ("paid", 4));

    for id in [queued].into_iter().chain(ids.into_iter().rev()) {
        client.write(
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }),
        );
    }
    assert_eq!(client.call("pay", json!({}))["method"], "elicitation/create");
    assert!(!sandbox.dir().join("marked").exists());
    client.leave();
}
