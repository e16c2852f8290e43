//! An axum application that serves the tools over MCP to two tenants: `service [ADDRESS]`.

use anyhow::{Context, Result};
use axum::Router;
use axum::routing::get;
use helpdesk::tickets::Desk;
use toolrack::serve::{Caller, Server};

#[tokio::main]
async fn main() -> Result<()> {
    // The rack has no `Desk`, so no session can fall back on a shared one.
    let rack = helpdesk::rack().build().await?;
    let _watcher = rack.watch(|result| match result {
        Ok(()) => eprintln!("reloaded"),
        Err(error) => eprintln!("not reloaded: {error}"),
    });

    let mcp = Server::new(rack)
        .name("helpdesk")
        .version("1.0.0")
        .on_warning(|warning| eprintln!("warning: {warning}"))
        .http()
        .token(variable("ACME_KEY")?, tenant("acme", "support"))
        .token(variable("GLOBEX_KEY")?, tenant("globex", "triage"))
        .service()
        .await?;

    let health = mcp.clone();
    let app =
        Router::new().nest_service("/mcp", mcp.clone()).route("/healthz", get(async move || health.health()));

    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:8080".into());
    let listener =
        tokio::net::TcpListener::bind(&address).await.context(format!("cannot listen on {address}"))?;
    println!("http://{}/mcp", listener.local_addr()?);

    let stop = async move {
        tokio::signal::ctrl_c().await.ok();
        mcp.drain().await;
    };
    Ok(axum::serve(listener, app).with_graceful_shutdown(stop).await?)
}

/// A tenant has its own tickets, its own variables, and the tools of one toolset.
fn tenant(name: &str, toolset: &str) -> Caller {
    let desk = Desk::default();
    let address = format!("support@{name}.example");
    // A blank variable counts as unset, so a tenant without a token is not offered `order_status`.
    let shop_token = std::env::var(format!("{}_SHOP_TOKEN", name.to_uppercase())).unwrap_or_default();
    Caller::new(name).toolsets([toolset]).session(move |session| {
        session.state(desk.clone()).var("SUPPORT_ADDRESS", &address).secret("SHOP_TOKEN", &shop_token)
    })
}

fn variable(name: &str) -> Result<String> {
    std::env::var(name).with_context(|| format!("set {name} to the bearer token of that tenant"))
}
