//! A client that speaks the protocol by hand to a server on stdio.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::Sandbox;

pub(crate) const MODERN: &str = "2026-07-28";

pub(crate) struct Client {
    pub(crate) server: Child,
    input: Option<ChildStdin>,
    lines: Receiver<String>,
    /// What each request carries, under the revision with no handshake.
    meta: Option<Value>,
    count: u64,
    /// The folder that the server runs in, if the test does not hold it.
    place: Option<Sandbox>,
}

impl Client {
    /// Starts the server, and passes over the first `preamble` lines of its output.
    pub(crate) fn start(mut command: Command, preamble: usize) -> Self {
        let mut server = command.spawn().unwrap();
        let ((sender, lines), output) = (channel(), BufReader::new(server.stdout.take().unwrap()));
        std::thread::spawn(move || {
            output.lines().skip(preamble).try_for_each(|line| sender.send(line.unwrap()))
        });
        Self { input: server.stdin.take(), server, lines, meta: None, count: 0, place: None }
    }

    pub(crate) fn keeping(mut self, place: Sandbox) -> Self {
        self.place = Some(place);
        self
    }

    pub(crate) fn speaking(mut self, version: &str, takes_forms: bool) -> Self {
        let capabilities = if takes_forms { json!({ "elicitation": {} }) } else { json!({}) };
        if version == MODERN {
            let key = |name| format!("io.modelcontextprotocol/{name}");
            self.meta =
                Some(json!({ key("protocolVersion"): version, key("clientCapabilities"): capabilities }));
            return self;
        }
        let info = json!({ "name": "test", "version": "0" });
        let hello = self.request(
            "initialize",
            json!({ "protocolVersion": version, "capabilities": capabilities, "clientInfo": info }),
        );
        assert_eq!(hello["result"]["protocolVersion"], version);
        self.write(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        self
    }

    pub(crate) fn write(&mut self, line: impl std::fmt::Display) {
        self.input.as_ref().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// Every line has to be a message.
    #[track_caller]
    pub(crate) fn read(&mut self) -> Value {
        let line = self.read_line();
        serde_json::from_str(&line).unwrap_or_else(|_| panic!("not protocol: {line}"))
    }

    #[track_caller]
    fn read_line(&mut self) -> String {
        self.lines.recv_timeout(Duration::from_secs(60)).unwrap()
    }

    /// Calls a tool, and gives the response as it was written, with all the digits of its numbers.
    #[track_caller]
    pub(crate) fn call_as_written(&mut self, name: &str, arguments: Value) -> String {
        let id = self.send("tools/call", json!({ "name": name, "arguments": arguments }));
        let line = self.read_line();
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["id"], id);
        line
    }

    /// Sends a request, and gives its id.
    pub(crate) fn send(&mut self, method: &str, mut params: Value) -> u64 {
        for (key, value) in self.meta.iter().flat_map(|meta| meta.as_object().unwrap()) {
            params["_meta"][key] = value.clone();
        }
        self.count += 1;
        self.write(json!({ "jsonrpc": "2.0", "id": self.count, "method": method, "params": params }));
        self.count
    }

    /// Sends a request, and gives the next message.
    #[track_caller]
    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        self.read()
    }

    #[track_caller]
    pub(crate) fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({ "name": name, "arguments": arguments }))
    }

    pub(crate) fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone()
    }

    pub(crate) fn names(&mut self) -> Vec<String> {
        self.tools().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Closes the server's input, and gives its stderr once it has ended well.
    pub(crate) fn leave(mut self) -> String {
        self.input.take();
        let stderr = std::io::read_to_string(self.server.stderr.take().unwrap()).unwrap();
        assert!(self.server.wait().unwrap().success(), "{stderr}");
        stderr
    }
}

#[track_caller]
pub(crate) fn text(response: &Value) -> &str {
    response["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {response}"))
}
