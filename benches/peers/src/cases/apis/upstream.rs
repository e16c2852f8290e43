//! A server on loopback that answers one of GitHub's operations, and keeps its connections alive.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

/// The answer of a side whose reply has been [checked](check).
pub const IS_RIGHT: &str = "the server's reply";

/// How many runs a request may ask for. Each is about 1 KB.
pub const SIZES: [usize; 2] = [1, 100];

pub struct Upstream {
    pub url: String,
    connections: Arc<AtomicUsize>,
}

impl Upstream {
    pub fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let upstream =
            Self { url: format!("http://{}", listener.local_addr()?), connections: Arc::default() };
        let connections = Arc::clone(&upstream.connections);
        let replies = Arc::new(HashMap::from(SIZES.map(|count| {
            let request = format!("GET /repos/octo/hello/actions/runs?per_page={count} HTTP/1.1");
            (request, reply("200 OK", &body(count).to_string()))
        })));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                connections.fetch_add(1, Ordering::Relaxed);
                let replies = Arc::clone(&replies);
                std::thread::spawn(move || answer(&stream, &replies));
            }
        });
        Ok(upstream)
    }

    /// How many connections it has taken.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }
}

fn answer(mut stream: &TcpStream, replies: &HashMap<String, String>) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    while let Some(request) = lines.next() {
        lines.find(String::is_empty);
        match replies.get(&request) {
            Some(known) => stream.write_all(known.as_bytes())?,
            None => stream.write_all(reply("404 Not Found", &json!(request).to_string()).as_bytes())?,
        }
    }
    Ok(())
}

fn reply(status: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {status}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn body(count: usize) -> Value {
    let run = |id: usize| {
        let mut run = json!({
            "id": id, "name": "Build and test", "head_branch": "main", "run_attempt": 1, "event": "push",
            "head_sha": format!("{id:040x}"), "status": "completed", "conclusion": null, "pull_requests": [],
            "created_at": "2026-01-22T19:33:08Z", "actor": { "login": "octo", "id": 1, "site_admin": false },
            "head_commit": { "message": "Read the \"timeout\" key\n\nIt was ignored.", "author": { "name": "Octo" } },
        });
        for link in ["html", "jobs", "logs", "check_suite", "artifacts", "cancel", "rerun", "workflow"] {
            run[format!("{link}_url")] =
                json!(format!("https://api.example/repos/octo/hello/actions/runs/{id}/{link}"));
        }
        run
    };
    json!({ "total_count": count, "workflow_runs": (0..count).map(run).collect::<Vec<_>>() })
}

/// The arguments that ask for `count` runs.
pub fn arguments(count: usize) -> String {
    format!(r#"{{"owner":"octo","repo":"hello","per_page":{count}}}"#)
}

/// Fails unless `shown` has the whole reply with `count` runs. It may have marks around it.
pub fn check(shown: &str, count: usize) -> Result<String> {
    let json = shown.find('{').zip(shown.rfind('}')).and_then(|(start, end)| shown.get(start..=end));
    let found = json.and_then(|json| serde_json::from_str::<Value>(json).ok());
    ensure!(
        found.with_context(|| format!("the result is {shown:.500}"))? == body(count),
        "the result is {shown:.500}"
    );
    Ok(IS_RIGHT.to_owned())
}
