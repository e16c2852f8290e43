//! `serve`: the tools over MCP.

mod http;

use std::io::IsTerminal;

use tokio_util::sync::CancellationToken;

use super::console::{self, Stop};
use super::flags::{IfGiven, Shared, one_of};
use super::progress::CallDisplay;
use crate::serve::Server;
use crate::{Dialect, Rack};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// Show every schema in this dialect, those that are written out too
    #[arg(long, value_parser = one_of(Dialect::ALL))]
    dialect: Option<Dialect>,
    /// Do not take up changes to the configuration
    #[arg(long)]
    no_watch: bool,
    #[command(flatten)]
    pub(super) over: http::Flags,
}

impl Flags {
    /// Whether the server has one client, on stdio. Its calls are quickest with no other thread to wake.
    pub(super) fn has_one_client(&self) -> bool {
        self.over.http.is_none()
    }
}

pub(super) async fn run(flags: &Flags, shared: Shared, rack: Rack) -> Result<(), Stop> {
    let _watcher = (!flags.no_watch).then(|| super::watch(&rack, None));
    // A host may never read stderr, and a line for each call would then fill the pipe.
    let display = CallDisplay::new(shared.quiet || !std::io::stderr().is_terminal());
    let server = Server::new(rack).on_warning(|message| console::warn(message)).session(move |session| {
        let display = display.clone();
        shared.choose(session).on_event(move |event| display.on_event(event))
    });
    let server = server.if_given(flags.dialect, Server::dialect);

    let stop = CancellationToken::new();
    let mut codes = super::signals::exit_codes()?;
    // The first signal lets the calls under way end. The second drops them, and their sessions.
    let second_signal = async {
        codes.recv().await;
        stop.cancel();
        codes.recv().await
    };
    tokio::select! {
        served = serve(flags, server, stop.clone()) => served,
        Some(code) = second_signal => Err(Stop::Exit(code)),
    }
}

async fn serve(flags: &Flags, server: Server, stop: CancellationToken) -> Result<(), Stop> {
    if let Some(address) = flags.over.http {
        let listening = flags.over.configure(server)?.bind(address).await?;
        console::note(format!("serving MCP at http://{}/mcp", listening.address()));
        let signalled = async {
            stop.cancelled().await;
            console::note("stopping once the calls under way have finished; a second signal stops at once");
        };
        listening.run_until(signalled).await;
        return Ok(());
    }
    if std::io::stdin().is_terminal() {
        console::note("speaking MCP on this terminal, where a client would usually be; Ctrl-D ends");
    }
    Ok(server.stdio_until(stop.cancelled()).await?)
}
