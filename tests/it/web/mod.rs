//! The web tools, through the real binary, against servers on loopback.

mod costly;
mod extract;
mod search;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::support::Sandbox;

/// Answers each request on a thread of its own, and remembers them all.
struct Mock {
    /// `127.0.0.1` and its port.
    host: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    /// `answer` gets how many requests came before, and the whole of this one.
    fn new(answer: impl Fn(usize, &str) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
        let mock = Self { host: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = Arc::clone(&mock.requests);
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let (mut stream, mut request) = (BufReader::new(stream.unwrap()), String::new());
                while stream.read_line(&mut request).unwrap() > 2 {}
                let length =
                    request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
                let (mut requests, answer) = (requests.lock().unwrap(), Arc::clone(&answer));
                let count = requests.len();
                requests.push(request.clone());
                // The client may have had enough.
                std::thread::spawn(move || stream.get_mut().write_all(&answer(count, &request)));
            }
        });
        mock
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host)
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

/// `head` is the status and any headers.
fn response(head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let (head, body) = (head.replace('\n', "\r\n"), body.as_ref());
    [
        format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len()).as_bytes(),
        body,
    ]
    .concat()
}

fn json_response(head: &str, body: &Value) -> Vec<u8> {
    response(&format!("{head}\ncontent-type: application/json"), body.to_string())
}

fn path_of(request: &str) -> &str {
    request.split(' ').nth(1).unwrap()
}

fn call(sandbox: &Sandbox, tool: &str, arguments: &Value) -> Value {
    sandbox.run(&["call", tool, &arguments.to_string(), "--json"]).json()
}

/// What the model reads, inside the marks that it has to have.
#[track_caller]
fn content(outcome: &Value) -> &str {
    let marked = outcome["content"].as_str().unwrap();
    assert!(marked.starts_with("<untrusted"), "{marked}");
    marked.split_once('\n').unwrap().1.rsplit_once('\n').unwrap().0
}
