//! A client that speaks the protocol by hand. It uses HTTP/1.0, where a body simply runs to the end.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

pub(crate) const MODERN: &str = "2026-07-28";
pub(crate) const LEGACY: &str = "2025-11-25";

/// Until it is told otherwise, it speaks the revision that has no sessions.
#[derive(Clone)]
pub(crate) struct Client {
    address: SocketAddr,
    path: String,
    pub(super) headers: BTreeMap<&'static str, String>,
}

/// A request that has been sent. Dropping it hangs up.
pub(crate) struct Sent(pub(super) BufReader<TcpStream>);

pub(crate) struct Reply {
    pub(super) headers: BTreeMap<String, String>,
    /// The id of the last event that was read.
    pub(super) event_id: String,
    body: BufReader<TcpStream>,
}

impl Client {
    pub(crate) fn new(address: SocketAddr) -> Self {
        Self { address, path: "/mcp".into(), headers: BTreeMap::new() }
            .with("host", address)
            .with("accept", "application/json, text/event-stream")
            .with("content-type", "application/json")
            .speaking(MODERN)
    }

    pub(crate) fn at(&self, path: &str) -> Self {
        Self { path: path.into(), ..self.clone() }
    }

    pub(crate) fn with(&self, header: &'static str, value: impl ToString) -> Self {
        let mut client = self.clone();
        client.headers.insert(header, value.to_string());
        client
    }

    pub(crate) fn bearing(&self, token: &str) -> Self {
        self.with("authorization", format!("Bearer {token}"))
    }

    pub(crate) fn speaking(&self, version: &str) -> Self {
        self.with("mcp-protocol-version", version)
    }

    pub(crate) fn initialize(&self, version: &str) -> Sent {
        let info = json!({ "name": "test", "version": "0" });
        let params =
            json!({ "protocolVersion": version, "capabilities": { "elicitation": {} }, "clientInfo": info });
        self.speaking(version).request("initialize", params)
    }

    /// The same client, in a new session.
    #[track_caller]
    pub(crate) fn session(&self, version: &str) -> Self {
        let mut reply = self.initialize(version).expect(200);
        assert_eq!(reply.message()["result"]["protocolVersion"], version);
        let client = self.speaking(version).with("mcp-session-id", &reply.headers["mcp-session-id"]);
        client.post(json!({ "method": "notifications/initialized" })).expect(202);
        client
    }

    /// Sends a head, and as much of the body as there is.
    pub(crate) fn send(&self, method: &str, body: &str) -> Sent {
        let mut headers = self.headers.clone();
        headers.entry("content-length").or_insert(body.len().to_string());
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        self.write(&format!("{method} {} HTTP/1.0\r\n{headers}\r\n{body}", self.path))
    }

    pub(crate) fn write(&self, text: &str) -> Sent {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        Sent(BufReader::new(stream))
    }

    pub(crate) fn post(&self, mut message: Value) -> Sent {
        message["jsonrpc"] = "2.0".into();
        self.send("POST", &message.to_string())
    }

    pub(crate) fn request(&self, method: &str, mut params: Value) -> Sent {
        static IDS: AtomicU64 = AtomicU64::new(0);
        let mut client = self.clone();
        if self.headers["mcp-protocol-version"] == MODERN {
            let key = |name| format!("io.modelcontextprotocol/{name}");
            params["_meta"] = json!({ key("protocolVersion"): MODERN, key("clientCapabilities"): {} });
            client.headers.insert("mcp-method", method.into());
            client.headers.extend(params["name"].as_str().map(|name| ("mcp-name", name.to_owned())));
        }
        client.post(json!({ "id": IDS.fetch_add(1, Ordering::Relaxed), "method": method, "params": params }))
    }

    pub(crate) fn start(&self, tool: &str, arguments: Value) -> Sent {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    #[track_caller]
    pub(crate) fn call(&self, tool: &str, arguments: Value) -> String {
        self.start(tool, arguments).expect(200).said()
    }

    pub(crate) fn list(&self) -> Sent {
        self.request("tools/list", json!({}))
    }

    /// The names of its tools, but for `read_output`, which every client has.
    #[track_caller]
    pub(crate) fn tools(&self) -> Vec<String> {
        let listed = self.list().expect(200).message();
        let names =
            listed["result"]["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap());
        names.filter(|name| *name != "read_output").map(str::to_owned).collect()
    }
}

impl Sent {
    pub(crate) fn reply(mut self) -> (u16, Reply) {
        let mut lines = (&mut self.0).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let status = lines.next().unwrap().split(' ').nth(1).unwrap().parse().unwrap();
        let split =
            |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into()));
        (status, Reply { headers: lines.filter_map(split).collect(), event_id: String::new(), body: self.0 })
    }

    #[track_caller]
    pub(crate) fn expect(self, status: u16) -> Reply {
        let (found, reply) = self.reply();
        assert_eq!(found, status, "{}", if found == 200 { String::new() } else { reply.text() });
        reply
    }
}

impl Reply {
    pub(crate) fn text(mut self) -> String {
        let mut text = String::new();
        self.body.read_to_string(&mut text).unwrap();
        text
    }

    /// The data of the next event, or nothing at the end of the stream.
    pub(crate) fn event(&mut self) -> Option<String> {
        let mut data = None;
        for line in (&mut self.body).lines().map(Result::unwrap) {
            match line.split_once(':') {
                Some(("data", text)) => data = Some(text.trim().to_owned()),
                Some(("id", id)) => self.event_id = id.trim().to_owned(),
                None if data.is_some() => break,
                _ => {}
            }
        }
        data
    }

    /// The JSON body, or the next message of a stream.
    pub(crate) fn message(&mut self) -> Value {
        match &*self.headers["content-type"] {
            "application/json" => serde_json::from_reader(&mut self.body).unwrap(),
            _ => serde_json::from_str(
                &std::iter::from_fn(|| self.event()).find(|data| !data.is_empty()).unwrap(),
            )
            .unwrap(),
        }
    }

    /// The text of a call's result, or of its error.
    #[track_caller]
    pub(crate) fn said(&mut self) -> String {
        let message = self.message();
        let text = message["result"]["content"][0]["text"].as_str().or(message["error"]["message"].as_str());
        text.unwrap_or_else(|| panic!("no result: {message}")).to_owned()
    }
}
