//! `serve`: the tools over MCP.

mod http;

use std::io::IsTerminal;

use tokio_util::sync::CancellationToken;

use super::console::{self, Stop};
use super::flags::{Shared, one_of};
use super::progress::Board;
use crate::serve::Server;
use crate::sys::terminal;
use crate::{Dialect, Rack, RackBuilder};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// Show every schema in this dialect, those that are written out too
    #[arg(long, value_parser = one_of(Dialect::ALL))]
    dialect: Option<Dialect>,
    /// Do not take up changes to the configuration
    #[arg(long)]
    no_watch: bool,
    #[command(flatten)]
    over: http::Flags,
}

impl Flags {
    /// Whether there is one client, whose calls are quickest with no other thread to wake.
    pub(super) fn has_one_client(&self) -> bool {
        self.over.http.is_none()
    }

    /// Tells the rack of the secrets that these flags name.
    pub(super) fn conceal(&self, rack: RackBuilder) -> Result<RackBuilder, Stop> {
        self.over.conceal(rack)
    }
}

pub(super) async fn run(flags: &Flags, shared: Shared, rack: Rack) -> Result<(), Stop> {
    let _watcher = (!flags.no_watch).then(|| watch(&rack));
    // A host may never read stderr, and a line for each call would then fill the pipe.
    let board = Board::new(shared.quiet || !std::io::stderr().is_terminal());
    let server =
        Server::new(rack).on_warning(|message| console::tell("warning", message)).session(move |session| {
            let board = board.clone();
            shared.choose(session).on_event(move |event| board.hear(event))
        });
    let server = flags.dialect.into_iter().fold(server, Server::dialect);

    let (stop, (sender, mut codes)) = (CancellationToken::new(), tokio::sync::mpsc::unbounded_channel());
    terminal::on_stop(move |code| _ = sender.send(code))?;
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
        return flags.over.run(server, address, stop).await;
    }
    if std::io::stdin().is_terminal() {
        console::tell("note", "speaking MCP on this terminal, where a client would usually be; Ctrl-D ends");
    }
    Ok(server.stdio_until(stop.cancelled()).await?)
}

fn watch(rack: &Rack) -> crate::Watcher {
    let reloaded = rack.clone();
    rack.watch(move |result| match result {
        Ok(()) => {
            console::tell_diagnostics(&reloaded.warnings());
            console::tell("note", "reloaded the configuration");
        }
        Err(error) => console::tell("warning", format!("keeping the last good configuration:\n{error}")),
    })
}
