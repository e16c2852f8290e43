use std::collections::VecDeque;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::HeaderMap;
use axum::routing::{get, post};
use axum::{Json, Router, extract};
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr, Command};
use toolrack::serde_json::{Value, json};

/// Only so that a broken test fails rather than hangs.
const PATIENCE: Duration = Duration::from_secs(60);

/// A copy of the files that the programs read.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("config")).unwrap();
        for file in ["faq.txt", "config/tools.yaml", "config/toolsets.yaml", "config/tools.lock.json"] {
            std::fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join(file), folder.path().join(file))
                .unwrap();
        }
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let path = self.path().join("config").join(file);
        let text = std::fs::read_to_string(&path).unwrap();
        assert!(text.contains(old), "{file} has no {old:?}");
        std::fs::write(path, text.replacen(old, new, 1)).unwrap();
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path()).kill_on_drop(true).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.path());
        command
    }
}

/// Runs a program to its end, and gives its exit code and all that it printed.
pub async fn run(command: &mut Command) -> (i32, String) {
    let output = tokio::time::timeout(PATIENCE, command.output()).await.unwrap().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

pub struct Service {
    pub url: String,
    log: Lines<BufReader<ChildStderr>>,
    _process: Child,
}

impl Service {
    /// Starts it with a shop, for which only Acme has a token.
    pub async fn start(folder: &Folder) -> Self {
        let mut process = folder
            .command(env!("CARGO_BIN_EXE_service"))
            .arg("127.0.0.1:0")
            .envs([("ACME_KEY", "acme-key"), ("GLOBEX_KEY", "globex-key")])
            .envs([("SHOP_URL", &*shop().await), ("ACME_SHOP_TOKEN", "acme-shop-token")])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
        let Some(url) = BufReader::new(process.stdout.take().unwrap()).lines().next_line().await.unwrap()
        else {
            panic!("the service did not start: {:?}", log.next_line().await);
        };
        Self { url, log, _process: process }
    }

    /// Waits for the next line of its log that starts with `start`.
    pub async fn logs(&mut self, start: &str) -> String {
        loop {
            let line = tokio::time::timeout(PATIENCE, self.log.next_line()).await.unwrap().unwrap().unwrap();
            eprintln!("{line}");
            if line.starts_with(start) {
                return line;
            }
        }
    }

    pub async fn connect(&self, key: &str) -> anyhow::Result<Client> {
        helpdesk::set_up_tls();
        let http = reqwest::Client::builder().no_proxy().build()?;
        let config = StreamableHttpClientTransportConfig::with_uri(&*self.url).auth_header(key);
        Ok(Client(().serve(StreamableHttpClientTransport::with_client(http, config)).await?))
    }
}

pub struct Client(RunningService<RoleClient, ()>);

impl Client {
    /// The names of its tools, but for `read_output`, which every client gets.
    pub async fn tools(&self) -> Vec<String> {
        let tools = self.0.list_all_tools().await.unwrap();
        tools.into_iter().map(|tool| tool.name.into()).filter(|name| name != "read_output").collect()
    }

    /// Waits until the client is offered `tool`.
    pub async fn gets(&self, tool: &str) {
        let offered = async {
            while !self.tools().await.iter().any(|name| name == tool) {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::time::timeout(PATIENCE, offered).await.unwrap_or_else(|_| panic!("{tool} was never offered"));
    }

    /// The text of a call's result, or of the protocol's error.
    pub async fn call(&self, tool: &'static str, arguments: Value) -> String {
        let mut call = CallToolRequestParams::new(tool);
        call.arguments = arguments.as_object().cloned();
        match self.0.call_tool(call).await {
            Ok(result) => result.content[0].as_text().unwrap().text.clone(),
            Err(error) => error.to_string(),
        }
    }
}

/// The arguments of `open_ticket`.
pub fn problem(subject: &str) -> Value {
    json!({ "subject": subject, "customer": { "name": "Ada Park", "email": "ada@example.com" } })
}

async fn listen(app: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}

/// A shop that tells Acme of its orders, and anyone of its stock.
async fn shop() -> String {
    let order = async |extract::Path(order): extract::Path<String>, headers: HeaderMap| {
        if headers["authorization"] != "Bearer acme-shop-token" {
            return Err(axum::http::StatusCode::UNAUTHORIZED);
        }
        Ok(Json(json!({ "status": format!("{order} is shipped") })))
    };
    let stock = async |extract::Path(item): extract::Path<String>| format!("3 of {item}");
    listen(Router::new().route("/orders/{order}", get(order)).route("/stock/{item}", get(stock))).await
}

/// A Chat Completions server that makes one call a turn, and then says "Done."
pub struct Model {
    pub url: String,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl Model {
    pub async fn calling(script: impl Into<VecDeque<(&'static str, Value)>>) -> Self {
        let script = Arc::new(Mutex::new(script.into()));
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let complete = async move |Json(request): Json<Value>| {
            let mut seen = seen.lock().unwrap();
            seen.push(request);
            let (message, finish_reason) = match script.lock().unwrap().pop_front() {
                Some((name, arguments)) => {
                    let function = json!({ "name": name, "arguments": arguments.to_string() });
                    let call = json!({ "id": format!("call_{}", seen.len()), "type": "function", "function": function });
                    (json!({ "role": "assistant", "content": null, "tool_calls": [call] }), "tool_calls")
                }
                None => (json!({ "role": "assistant", "content": "Done." }), "stop"),
            };
            Json(json!({
                "id": "completion", "object": "chat.completion", "created": 0, "model": "scripted",
                "choices": [{ "index": 0, "message": message, "finish_reason": finish_reason }],
            }))
        };
        Self { url: listen(Router::new().route("/chat/completions", post(complete))).await, requests }
    }

    pub fn variables(&self) -> [(&str, &str); 2] {
        [("OPENAI_BASE_URL", &self.url), ("OPENAI_API_KEY", "none")]
    }

    /// The names of the tools that it was last offered.
    pub fn tools(&self) -> Vec<String> {
        self.last("tools").iter().map(|tool| tool["function"]["name"].as_str().unwrap().into()).collect()
    }

    /// The results that it was given, in order.
    pub fn results(&self) -> Vec<String> {
        let results = self.last("messages").into_iter().filter(|message| message["role"] == "tool");
        results.map(|message| message["content"].as_str().unwrap().into()).collect()
    }

    fn last(&self, field: &str) -> Vec<Value> {
        self.requests.lock().unwrap().last().unwrap()[field].as_array().unwrap().clone()
    }
}
