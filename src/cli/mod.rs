//! The command line, for the `toolrack` binary and for yours.

#[cfg(feature = "agent-cli")]
mod agent;
#[cfg(feature = "agent-cli")]
mod batch;
mod call;
mod check;
mod completions;
mod console;
#[cfg(all(feature = "agent-cli", feature = "cron"))]
mod cron;
mod exec;
mod explain;
mod flags;
mod grants;
mod import;
mod init;
mod input;
mod list;
mod lock;
mod places;
mod progress;
mod prompt;
mod schema;
#[cfg(feature = "serve")]
mod serve;
#[cfg(feature = "agent-cli")]
mod sessions;
mod signals;
mod trust;

use std::process::ExitCode;

use self::console::Stop;
use self::flags::{Command, Flags, Shared};
use self::places::Use;
use crate::{Rack, RackBuilder, Session};

/// Runs the whole command line over the tools of `rack`, from the process's arguments.
///
/// If `rack` has a [`config_dir`](RackBuilder::config_dir), that takes the place of the user's folder
/// and the current one. `--config` is laid over it.
///
/// The exit code is 0 when done, 1 when the tool call or the check failed, and 2 for unusable usage,
/// configuration or input. After Ctrl-C it is 130, and after SIGTERM 143.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     toolrack::cli::run(toolrack::Rack::builder().tools(toolrack::Builtins))
/// }
/// ```
pub fn run(rack: RackBuilder) -> ExitCode {
    let flags = Flags::read();
    let work = move || {
        let mut runtime = match &flags.command {
            #[cfg(feature = "serve")]
            Command::Serve(flags) if flags.has_one_client() => tokio::runtime::Builder::new_current_thread(),
            _ => tokio::runtime::Builder::new_multi_thread(),
        };
        let runtime = runtime.enable_all().build()?;
        let result = runtime.block_on(dispatch(flags, rack));
        // A plain function that ran past its timeout cannot be stopped, and must not hold the exit.
        // After a signal, tasks may still hold sessions, whose processes end only as they are dropped.
        let is_signalled = matches!(result, Err(Stop::Exit(129..)));
        runtime.shutdown_timeout(std::time::Duration::from_millis(if is_signalled { 500 } else { 0 }));
        result
    };
    // A runtime cannot be started from inside another, as under `#[tokio::main]`.
    let result = match tokio::runtime::Handle::try_current() {
        Ok(_) => std::thread::spawn(work).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => work(),
    };
    result.map_or_else(Stop::report, |()| ExitCode::SUCCESS)
}

async fn dispatch(Flags { mut shared, command }: Flags, rack: RackBuilder) -> Result<(), Stop> {
    // `call` names its tool, and the agent's commands are the program that the built-in tools are for.
    shared.is_for_an_application = matches!(
        command,
        Command::List(_) | Command::Explain(_) | Command::Schema(_) | Command::Brief | Command::Exec(_)
    );
    match command {
        Command::List(flags) => {
            with_session(shared, rack, Use::Inspect, async |_, session, _| list::run(&flags, session)).await
        }
        Command::Explain(flags) => {
            with_session(shared, rack, Use::Inspect, async |_, session, _| explain::run(&flags, session))
                .await
        }
        Command::Schema(flags) => {
            with_session(shared, rack, Use::Run, async |_, session, _| schema::run(&flags, session)).await
        }
        Command::Brief => {
            with_session(shared, rack, Use::Run, async |_, session, _| console::print(&session.briefing()))
                .await
        }
        Command::Call(flags) => {
            let shared = Shared { sole_tool: shared.toolset.is_none().then(|| flags.tool.clone()), ..shared };
            with_session(shared, rack, Use::Run, async |_, session, _| call::run(flags, session).await).await
        }
        Command::Exec(flags) => {
            with_session(shared, rack, Use::Run, async |rack, session, _| {
                exec::run(&flags, rack, session).await
            })
            .await
        }
        #[cfg(feature = "serve")]
        Command::Serve(flags) => {
            let rack = load(&shared, flags.conceal(rack)?, Use::Run).await?;
            serve::run(&flags, shared, rack).await
        }
        #[cfg(feature = "agent-cli")]
        Command::Agent(flags) => {
            let rack = flags.model.equip(rack)?;
            with_session(shared, rack, Use::Run, async |rack, session, board| {
                agent::run(&flags, rack, session, board).await
            })
            .await
        }
        #[cfg(feature = "agent-cli")]
        Command::Batch(flags) => {
            let rack = load(&shared, flags.model.equip(rack)?, Use::Run).await?;
            batch::run(*flags, shared, rack).await
        }
        #[cfg(all(feature = "agent-cli", feature = "cron"))]
        Command::Cron(flags) => cron::run(*flags, shared, rack).await,
        Command::Check(flags) => check::run(flags, shared, rack).await,
        Command::Lock(flags) => lock::run(&flags, &shared, rack).await,
        Command::Grants(flags) => grants::run(&flags, &places::data_dir(&rack)?),
        #[cfg(feature = "agent-cli")]
        Command::Sessions(flags) => sessions::run(&flags, &places::data_dir(&rack)?),
        Command::Import(flags) => import::run(&flags),
        Command::Init => init::run(&shared.config, &rack),
        Command::Trust(flags) => trust::run(&flags, &shared.config, &rack),
        Command::Completions(flags) => completions::run(&flags),
        Command::ConfigSchema(flags) => completions::schema(&flags),
    }
}

async fn load(shared: &Shared, mut rack: RackBuilder, purpose: Use) -> Result<Rack, Stop> {
    if let Ok(data_dir) = places::data_dir(&rack) {
        rack = rack.data_dir(data_dir);
    }
    // Building a rack refuses what is not trusted by itself.
    let rack = match purpose {
        Use::Run => places::lay(rack, &shared.config)?,
        Use::Inspect => places::configure(rack, &shared.config, purpose)?,
    };
    let rack = rack.build().await.map_err(console::unloadable)?;
    console::tell_diagnostics(&rack.warnings());
    Ok(rack)
}

async fn with_session(
    shared: Shared,
    rack: RackBuilder,
    purpose: Use,
    work: impl AsyncFnOnce(&Rack, &Session, &progress::Board) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let rack = load(&shared, rack, purpose).await?;
    let board = progress::Board::new(shared.quiet);
    let mut session = shared.choose(rack.session()).sole_tool(shared.sole_tool.clone());
    if shared.is_for_an_application {
        session = session.for_an_application();
    }
    if let Some(prompt) = prompt::Prompt::open(board.clone()) {
        session =
            session.approver(prompt.clone()).on_question(move |question| prompt.clone().question(question));
    }
    let shown = board.clone();
    let session = signals::open(session.on_event(move |event| shown.hear(event)), &rack).await?;
    if purpose == Use::Run {
        list::tell_withheld_servers(&session);
    }
    if !session.availability().iter().any(crate::Availability::is_offered) {
        console::tell("warning", "no tool is offered; the `list` and `explain` commands say why");
    }
    let result = work(&rack, &session, &board).await;
    if result.is_ok() && session.has_processes() {
        console::tell("note", "ending the processes that are still running, since the session is over");
    }
    session.close().await;
    result
}
