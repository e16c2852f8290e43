//! A scripted server. It logs what it gets in its folder, and lists the tools of `tools.json` there.

use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::tool;

pub(super) struct Mock {
    folder: PathBuf,
    /// Whether it speaks 2026-07-28 alone, rather than the earlier revisions alone.
    is_new: bool,
    subscription: Value,
    /// The call that waits for the user's answer.
    asking: Value,
}

impl Mock {
    pub(super) fn new(folder: PathBuf, mode: &str) -> Self {
        std::fs::create_dir_all(&folder).unwrap();
        Self { folder, is_new: mode == "new", subscription: Value::Null, asking: Value::Null }
    }

    fn note(&self, file: &str, line: impl std::fmt::Display) {
        let file = std::fs::File::options().create(true).append(true).open(self.folder.join(file));
        file.unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn tools(&self) -> Vec<Value> {
        if let Ok(text) = std::fs::read_to_string(self.folder.join("tools.json")) {
            return serde_json::from_str(&text).unwrap();
        }
        let mut echo = tool("echo");
        echo["inputSchema"] = json!({ "type": "object", "properties": { "n": { "type": "integer" } } });
        echo["annotations"] = json!({ "readOnlyHint": true });
        let mut tools =
            ["reply", "die", "wait", "count", "announce", "ask", "env", "flood", "freeze"].map(tool).to_vec();
        tools.push(echo);
        tools
    }

    /// What to send for `message`.
    pub(super) fn answer(&mut self, message: &Value) -> Vec<Value> {
        self.note("log", message);
        let (id, params) = (&message["id"], &message["params"]);
        let error = |code: i32| {
            vec![json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": "no" } })]
        };
        let capabilities = json!({ "tools": { "listChanged": true } });
        let instructions = std::fs::read_to_string(self.folder.join("instructions")).ok();
        match message["method"].as_str() {
            None => vec![self.text(&self.asking, &message["result"])],
            Some("initialize") if self.is_new => error(-32022),
            Some("initialize") => {
                let info = json!({ "name": "mock", "version": "1" });
                let result = json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info, "instructions": instructions });
                vec![self.result(id, result)]
            }
            _ if self.is_new
                && !id.is_null()
                && params["_meta"][format!("{META}/protocolVersion")].is_null() =>
            {
                error(-32602)
            }
            Some("server/discover") if self.is_new => {
                let result = json!({ "supportedVersions": ["2026-07-28"], "capabilities": capabilities, "instructions": instructions, "ttlMs": 0, "cacheScope": "private" });
                vec![self.result(id, result)]
            }
            Some("subscriptions/listen") => {
                self.subscription = id.clone();
                vec![self.notice(
                    "subscriptions/acknowledged",
                    json!({ "notifications": params["notifications"] }),
                )]
            }
            Some("tools/list") => {
                let (tools, start) =
                    (self.tools(), params["cursor"].as_str().map_or(0, |at| at.parse().unwrap()));
                let page: Vec<_> = tools.iter().skip(start).take(4).collect();
                let next = (start + 4 < tools.len()).then(|| (start + 4).to_string());
                let next = std::fs::read_to_string(self.folder.join("cursor")).ok().or(next);
                vec![self.result(
                    id,
                    json!({ "tools": page, "nextCursor": next, "ttlMs": 3_600_000, "cacheScope": "private" }),
                )]
            }
            Some("tools/call") => self.call(id, params),
            Some(_) => Vec::new(),
        }
    }

    fn call(&mut self, id: &Value, params: &Value) -> Vec<Value> {
        let arguments = &params["arguments"];
        let form = json!({ "message": "Who?", "requestedSchema": { "type": "object", "properties": { "name": { "type": "string" } } } });
        match params["name"].as_str().unwrap() {
            "echo" => vec![self.text(id, arguments)],
            "reply" if let Some(line) = arguments["line"].as_str() => {
                println!("{}", line.replace("ID", &id.to_string()));
                Vec::new()
            }
            "reply" => vec![self.result(id, arguments.clone())],
            "wait" => Vec::new(),
            "freeze" => loop {
                std::thread::park();
            },
            "die" => {
                eprintln!("out of cheese");
                std::process::exit(3)
            }
            "count" => {
                let token = &params["_meta"]["progressToken"];
                let step = |done: f64, total: Option<u32>| {
                    self.notice(
                        "progress",
                        json!({ "progressToken": token, "progress": done, "total": total }),
                    )
                };
                vec![step(0.0, Some(100)), step(12.5, Some(100)), step(500.0, None), self.text(id, "done")]
            }
            "announce" => vec![self.text(id, "done"), self.notice("tools/list_changed", json!({}))],
            "ask" if !self.is_new => {
                self.asking = id.clone();
                vec![json!({ "jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": form })]
            }
            "ask" if params["requestState"] == "asked" => {
                vec![self.text(id, &params["inputResponses"]["who"])]
            }
            "ask" => {
                let requests = json!({ "who": { "method": "elicitation/create", "params": form } });
                let result = json!({ "resultType": "input_required", "inputRequests": requests, "requestState": "asked" });
                vec![self.result(id, result)]
            }
            "env" => vec![
                self.text(id, std::env::var(arguments["name"].as_str().unwrap()).unwrap_or("unset".into())),
            ],
            "flood" => vec![self.text(id, "x".repeat(33 << 20))],
            other => vec![self.text(id, other)],
        }
    }

    fn result(&self, id: &Value, mut result: Value) -> Value {
        if self.is_new {
            result.as_object_mut().unwrap().entry("resultType").or_insert(json!("complete"));
        }
        json!({ "jsonrpc": "2.0", "id": id, "result": result })
    }

    fn text(&self, id: &Value, text: impl ToString) -> Value {
        self.result(id, json!({ "content": [{ "type": "text", "text": text.to_string() }] }))
    }

    fn notice(&self, method: &str, mut params: Value) -> Value {
        if self.is_new && method != "progress" {
            params["_meta"] = json!({ format!("{META}/subscriptionId"): self.subscription });
        }
        json!({ "jsonrpc": "2.0", "method": format!("notifications/{method}"), "params": params })
    }
}

const META: &str = "io.modelcontextprotocol";

/// Becomes the server, if this program was started again to be one. What the test harness has
/// printed by then is the stray output that a client has to survive.
pub(super) fn serve_if_asked() {
    let (Ok(folder), Ok(mode)) = (std::env::var("MOCK"), std::env::var("MODE")) else { return };
    let mut mock = Mock::new(folder.into(), &mode);
    mock.note("pids", std::process::id());
    println!();
    // It answers only once the mock of that name has started too.
    while mode.strip_prefix("after ").is_some_and(|other| !PathBuf::from(other).join("pids").exists()) {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    for line in std::io::stdin().lines() {
        let line = line.unwrap();
        mock.note("lines", &line);
        mock.answer(&serde_json::from_str(&line).unwrap()).iter().for_each(|message| println!("{message}"));
    }
    std::process::exit(0);
}
