//! The servers in Rust. Each is this program, started again with [`ROLE`] set.

use std::process::{Command, ExitCode};
use std::sync::Arc;

use anyhow::Result;
use axum::serve::ListenerExt;
use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ServerHandler, ServiceExt, schemars};

const ROLE: &str = "PEERS_SERVER";

/// Add two numbers.
#[toolrack::tool(read_only)]
async fn add(a: i64, b: i64) -> String {
    (a + b).to_string()
}

toolrack::registry!(Tools = [add]);

#[toolrack::data]
struct Reply {
    data: Refund,
    trace: String,
}

#[toolrack::data]
struct Refund {
    amount: i64,
    region: String,
    audit: String,
    customer: Customer,
    lines: Vec<Line>,
}

#[toolrack::data]
struct Customer {
    name: String,
    ssn: String,
}

#[toolrack::data]
struct Line {
    sku: String,
    title: String,
    count: u32,
}

/// Refund an order.
#[toolrack::tool]
async fn refund(amount: i64, region: String) -> Reply {
    let line = |count| Line { sku: format!("SKU-{count:04}"), title: "A kettle of steel".into(), count };
    let customer = Customer { name: "A customer".into(), ssn: "000-00-0000".into() };
    let lines = (0..17).map(line).collect();
    let data = Refund { amount, region, audit: "Internal notes.".into(), customer, lines };
    Reply { data, trace: "0123456789abcdef".into() }
}

toolrack::registry!(Shaped = [refund]);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Operands {
    a: i64,
    b: i64,
}

#[derive(Clone)]
struct Stock(Arc<ToolRouter<Self>>);

#[rmcp::tool_router]
impl Stock {
    /// Add two numbers.
    #[rmcp::tool]
    async fn add(&self, Parameters(Operands { a, b }): Parameters<Operands>) -> String {
        (a + b).to_string()
    }
}

#[rmcp::tool_handler(router = self.0)]
impl ServerHandler for Stock {}

/// Over HTTP it has the two settings that its documentation's examples lack, and that make it faster:
/// plain JSON replies and no Nagle delay.
#[tokio::main]
async fn stock(is_http: bool) -> Result<()> {
    let server = Stock(Arc::new(Stock::tool_router()));
    if !is_http {
        server.serve(rmcp::transport::stdio()).await?.waiting().await?;
        return Ok(());
    }
    let config = StreamableHttpServerConfig::default().with_json_response(true);
    let service = StreamableHttpService::new(
        move || Ok(server.clone()),
        Arc::new(LocalSessionManager::default()),
        config,
    );
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    eprintln!("http://{}/mcp", listener.local_addr()?);
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, axum::Router::new().nest_service("/mcp", service)).await?)
}

/// The command that starts `role`'s server.
pub fn command(role: &str, is_http: bool) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.env(ROLE, role).env("TOOLRACK_CONFIG", env!("CARGO_MANIFEST_DIR")).arg("serve");
    command.args(["--http", "127.0.0.1:0"].iter().filter(|_| is_http));
    Ok(command)
}

/// Serves, if this program was started to.
pub fn play_role() -> Option<Result<ExitCode>> {
    Some(match &*std::env::var(ROLE).ok()? {
        "toolrack" => Ok(toolrack::cli::run(toolrack::Rack::builder().tools(Tools))),
        "shaped" => {
            let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/shaped");
            Ok(toolrack::cli::run(toolrack::Rack::builder().tools(Shaped).config_dir(folder)))
        }
        _ => stock(std::env::args().any(|word| word == "--http")).map(|()| ExitCode::SUCCESS),
    })
}
