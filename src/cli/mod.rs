//! The command line, for the `toolrack` binary and for yours.
//!
//! Each command has a file with its flags and a `run` function, which calls the library and renders the
//! result. The logic stays in the library, where it is written once for every interface. Results go to stdout
//! and all else to stderr, so that a script can read the one and show the other.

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
mod diff;
mod exec;
mod explain;
mod flags;
mod folders;
mod grants;
mod import;
mod init;
mod input;
mod list;
mod lock;
mod progress;
mod prompt;
mod schema;
#[cfg(feature = "serve")]
mod serve;
#[cfg(feature = "agent-cli")]
mod sessions;
mod signals;
mod test;
mod trust;

use std::process::ExitCode;

use self::console::Stop;
use self::flags::{Command, Flags, Shared};
use self::folders::Purpose;
use crate::{Rack, RackBuilder, Session};

/// Runs the whole command line over the tools of `rack`, from the process's arguments.
///
/// If `rack` has a [`config_dir`](RackBuilder::config_dir), that takes the place of the user's folder
/// and the current one. `--config` is laid over it.
///
/// The exit code is 0 when done, 1 when the tool call, the check or a test failed, and 2 for unusable usage,
/// configuration or input. After Ctrl-C it is 130, and after SIGTERM 143.
///
/// `serve --http`, `batch` and `cron` raise the process's soft limit on open files.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     toolrack::cli::run(toolrack::Rack::builder().tools(toolrack::Builtins))
/// }
/// ```
pub fn run(rack: RackBuilder) -> ExitCode {
    let flags = Flags::read();
    raise_descriptor_limit(&flags.command);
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

/// Raises the limit on descriptors for the commands that hold many connections or sessions. The others keep
/// theirs, since a raised limit makes each child slower to start.
fn raise_descriptor_limit(command: &Command) {
    match command {
        #[cfg(feature = "serve")]
        Command::Serve(flags) if !flags.has_one_client() => crate::sys::descriptors::raise_limit(),
        #[cfg(feature = "agent-cli")]
        Command::Batch(_) => crate::sys::descriptors::raise_limit(),
        #[cfg(all(feature = "agent-cli", feature = "cron"))]
        Command::Cron(_) => crate::sys::descriptors::raise_limit(),
        _ => {}
    }
}

async fn dispatch(Flags { shared, command }: Flags, rack: RackBuilder) -> Result<(), Stop> {
    use SessionKind::{Inspect, OneTool, Run};

    // An application may have locked its rack itself.
    let rack = if shared.locked { rack.locked(true) } else { rack };
    match command {
        Command::List(flags) => {
            with_session(shared, rack, Inspect, async |_, session, _| list::run(&flags, session)).await
        }
        Command::Explain(flags) => {
            with_session(shared, rack, Inspect, async |_, session, _| explain::run(&flags, session)).await
        }
        Command::Schema(flags) => {
            with_session(shared, rack, Run, async |_, session, _| schema::run(&flags, session)).await
        }
        Command::Brief => {
            with_session(shared, rack, Run, async |_, session, _| console::print(&session.briefing())).await
        }
        Command::Call(flags) => {
            let kind = OneTool(flags.tool.clone());
            with_session(shared, rack, kind, async |_, session, _| call::run(flags, session).await).await
        }
        Command::Exec(flags) => {
            with_session(shared, rack, Run, async |rack, session, _| exec::run(&flags, rack, session).await)
                .await
        }
        #[cfg(feature = "serve")]
        Command::Serve(flags) => {
            let rack = load(&shared, flags.over.add_secrets(rack)?, Purpose::Run).await?;
            serve::run(&flags, shared, rack).await
        }
        #[cfg(feature = "agent-cli")]
        Command::Agent(flags) => {
            let rack = flags.model.configure_rack(rack)?;
            with_session(shared, rack, SessionKind::Agent, async |rack, session, display| {
                agent::run(&flags, rack, session, display).await
            })
            .await
        }
        #[cfg(feature = "agent-cli")]
        Command::Batch(flags) => {
            let rack = load(&shared, flags.model.configure_rack(rack)?, Purpose::Run).await?;
            batch::run(*flags, shared, rack).await
        }
        #[cfg(all(feature = "agent-cli", feature = "cron"))]
        Command::Cron(flags) => cron::run(*flags, shared, rack).await,
        Command::Check(flags) => check::run(flags, shared, rack).await,
        Command::Test(flags) => test::run(flags, &shared, rack).await,
        Command::Lock(flags) => lock::run(&flags, &shared, rack).await,
        Command::Diff(flags) => diff::run(&flags, &shared, rack).await,
        Command::Grants(flags) => grants::run(&flags, &folders::data_dir(&rack)?),
        #[cfg(feature = "agent-cli")]
        Command::Sessions(flags) => sessions::run(&flags, &folders::data_dir(&rack)?),
        Command::Import(flags) => import::run(&flags, &rack),
        Command::Init => init::run(&shared.config, &rack),
        Command::Trust(flags) => trust::run(&flags, &shared.config, &rack),
        Command::Completions(flags) => completions::run(&flags),
        Command::ConfigSchema(flags) => completions::schema(&flags),
    }
}

async fn load(shared: &Shared, rack: RackBuilder, purpose: Purpose) -> Result<Rack, Stop> {
    let rack = folders::with_data_dir(rack);
    // A command that runs tools needs no check of trust here, since building the rack makes one.
    let rack = match purpose {
        Purpose::Run => folders::add_folders(rack, &shared.config)?,
        Purpose::Inspect => folders::configure(rack, &shared.config, purpose)?,
    };
    let rack = rack.build().await.map_err(console::report_build_error)?;
    console::tell_diagnostics(&rack.warnings());
    Ok(rack)
}

/// Reloads `rack` whenever its files change, and says how each reload went. A `session` then takes up new
/// tools.
fn watch(rack: &Rack, session: Option<Session>) -> crate::Watcher {
    let runtime = tokio::runtime::Handle::current();
    let reloaded = rack.clone();
    rack.watch(move |result| {
        if let Err(error) = result {
            return console::warn(format!("keeping the last good configuration:\n{error}"));
        }
        if let Some(Err(error)) = session.as_ref().map(|session| runtime.block_on(session.refresh())) {
            return console::warn(format!("reloaded the configuration, but adding no tool: {error}"));
        }
        console::tell_diagnostics(&reloaded.warnings());
        console::note("reloaded the configuration");
    })
}

/// What a command opens its session for.
#[derive(PartialEq)]
enum SessionKind {
    /// The command shows what another program's model would be offered, and runs nothing.
    Inspect,
    /// The tools are for another program's model, which gets the built-in ones only if it asks.
    Run,
    /// The command calls this one tool, so no other tool's server is started.
    OneTool(String),
    /// The tools are for toolrack's own agent, which is what the built-in ones are for.
    #[cfg(feature = "agent-cli")]
    Agent,
}

async fn with_session(
    shared: Shared,
    rack: RackBuilder,
    kind: SessionKind,
    work: impl AsyncFnOnce(&Rack, &Session, &progress::CallDisplay) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let purpose = if kind == SessionKind::Inspect { Purpose::Inspect } else { Purpose::Run };
    let rack = load(&shared, rack, purpose).await?;
    let display = progress::CallDisplay::new(shared.quiet);
    let session = shared.choose(rack.session());
    let mut session = match kind {
        SessionKind::Inspect | SessionKind::Run => session.for_an_application(),
        SessionKind::OneTool(tool) if shared.toolset.is_none() => session.sole_tool(Some(tool)),
        _ => session,
    };
    if let Some(prompt) = prompt::Prompt::open(display.clone()) {
        session =
            session.approver(prompt.clone()).on_question(move |question| prompt.clone().question(question));
    }
    let shown = display.clone();
    let session = signals::open(session.on_event(move |event| shown.on_event(event)), &rack).await?;
    if purpose == Purpose::Run {
        list::warn_of_withheld_servers(&session);
    }
    list::warn_if_nothing_is_offered(&session);
    let result = work(&rack, &session, &display).await;
    if result.is_ok() && session.has_processes() {
        console::note("ending the processes that are still running, since the session is over");
    }
    session.close().await;
    result
}
