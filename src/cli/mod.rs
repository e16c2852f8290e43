//! The command line, for the `toolrack` binary and for yours.

mod call;
mod console;
mod exec;
mod flags;
mod input;
mod list;
mod schema;

use std::process::ExitCode;

use clap::Parser;

use self::console::Stop;
use self::flags::{Command, Flags, Shared};
use crate::{RackBuilder, Session};

/// Runs the whole command line over the tools of `rack`, from the process's arguments.
///
/// The exit code is 0 when done, 1 when the tool call failed, and 2 for bad usage or input.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     toolrack::cli::run(toolrack::Rack::builder().tools(toolrack::Builtins))
/// }
/// ```
pub fn run(rack: RackBuilder) -> ExitCode {
    let flags = Flags::parse();
    let work = move || {
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
        let result = runtime.block_on(dispatch(flags, rack));
        // A plain function that ran past its timeout cannot be stopped, and must not hold the exit.
        runtime.shutdown_background();
        result
    };
    // A runtime cannot be started from inside another, as under `#[tokio::main]`.
    let result = match tokio::runtime::Handle::try_current() {
        Ok(_) => std::thread::spawn(work).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => work(),
    };
    result.map_or_else(Stop::report, |()| ExitCode::SUCCESS)
}

async fn dispatch(Flags { shared, command }: Flags, rack: RackBuilder) -> Result<(), Stop> {
    let session = open(shared, rack).await?;
    let result = match command {
        Command::List(flags) => list::run(&flags, &session),
        Command::Schema(flags) => schema::run(&flags, &session),
        Command::Call(flags) => call::run(flags, &session).await,
        Command::Exec(flags) => exec::run(&flags, &session).await,
    };
    session.close().await;
    result
}

async fn open(shared: Shared, rack: RackBuilder) -> Result<Session, Stop> {
    let mut session = rack.build().await?.session().disable(shared.disable).assume_yes(shared.yes);
    if let Some(toolsets) = shared.toolset {
        session = session.toolsets(toolsets);
    }
    Ok(session.open().await?)
}
