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

    let stop = on_signal()?;
    if let Some(address) = flags.over.http {
        return flags.over.run(server, address, stop).await;
    }
    if std::io::stdin().is_terminal() {
        console::tell("note", "speaking MCP on this terminal, where a client would usually be; Ctrl-D ends");
    }
    Ok(server.stdio_until(stop.cancelled()).await?)
}

/// Cancelled by the first signal to stop. A second one ends the process at once.
fn on_signal() -> Result<CancellationToken, Stop> {
    let stop = CancellationToken::new();
    let signalled = stop.clone();
    terminal::on_stop(move |code| match signalled.is_cancelled() {
        true => std::process::exit(code.into()),
        false => signalled.cancel(),
    })?;
    Ok(stop)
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
