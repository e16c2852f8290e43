//! The `terminal` toolset: bash commands, in the foreground or as background jobs.
//!
//! This file is the tools' interface. Each command gets a new bash, so that it can have its own sandbox and
//! timeout, and [`bash`] carries the folder and the exported variables over to the next. `tools::shell`
//! judges a command, and `tools::launch` confines it.

mod actions;
mod assess;
mod bash;
mod job;
mod jobs;
mod log;

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use self::actions::Action;
use self::assess::{assess_command, assess_input, judge};
use self::bash::Command;
use self::job::JobOptions;
use self::jobs::Jobs;
use super::launch::{Limits, bracketed, check_sandbox};
use crate::{Approval, Context, Error, Result, Settings, tool};

/// The `settings:` of `terminal`.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct TerminalSettings {
    /// Seconds that a command may run if the model names no timeout.
    #[schemars(range(min = 1))]
    default_timeout: u64,
    /// What a session's running commands may use together.
    limits: Limits,
}

impl Default for TerminalSettings {
    fn default() -> Self {
        Self { default_timeout: 180, limits: Limits::default() }
    }
}

/// Run a bash command, and get its merged output and exit code. The folder and exported variables
/// carry over to the next call. Use `background` for servers, long jobs and programs that need input.
#[tool(stateful, requires_bin = ["bash"], timeout = "10m", check = check_sandbox, assess = assess_command)]
#[expect(clippy::too_many_arguments, reason = "each is a parameter of the tool")]
pub(crate) async fn terminal(
    command: &str,
    /// Return at once, with a session_id for the process tool.
    #[arg(default = false)]
    background: bool,
    /// Seconds until it is ended. The default is a few minutes, and in the background never.
    #[arg(min = 1)]
    timeout: Option<u64>,
    /// Folder for this command alone.
    workdir: Option<String>,
    /// Give it a terminal, for programs that need one.
    #[arg(default = false)]
    pty: bool,
    /// In the background: report its exit in a later result.
    #[arg(default = false)]
    notify_on_complete: bool,
    /// In the background: report when the output has one of these texts, which also ends a wait.
    #[arg(max = 20)]
    watch_patterns: Option<Vec<String>>,
    /// Only after the sandbox has blocked it. Needs approval.
    #[arg(default = false)]
    outside_sandbox: bool,
    settings: Settings<TerminalSettings>,
    ctx: &Context,
) -> Result<String> {
    let workdir = workdir.as_deref().filter(|workdir| !workdir.is_empty());
    let command = Command::new(command, workdir, pty, outside_sandbox, settings.limits, ctx)?;
    let timeout = timeout.map(Duration::from_secs);
    let patterns = watch_patterns.unwrap_or_default();
    if patterns.iter().any(String::is_empty) {
        return Err(Error::invalid_arguments(
            "an empty text in `watch_patterns` would match anything: remove it",
        ));
    }
    if background {
        let needed_approval = judge(command.text, &command.folder, ctx).approval() != Approval::Allow;
        let options = JobOptions { timeout, patterns, notify_on_complete, needed_approval };
        return command.detach(options, ctx).await;
    }
    if !patterns.is_empty() {
        return Err(Error::invalid_arguments(
            "`watch_patterns` needs `background: true`: set that, or leave them out",
        ));
    }
    let most = ctx.timeout();
    if timeout.is_some_and(|timeout| timeout > most) {
        return Err(Error::invalid_arguments(format!(
            "nothing was run, since `timeout` may be at most {}; for a longer job, use `background: true`",
            most.as_secs()
        )));
    }
    ctx.lower_timeout(timeout.unwrap_or(Duration::from_secs(settings.default_timeout)));
    command.run(ctx).await
}

/// Manage the commands that the terminal tool runs in the background.
#[tool(stateful, requires_bin = ["bash"], timeout = "10m", check = check_sandbox, assess = assess_input)]
pub(crate) async fn process(
    /// poll: status and new output. log: earlier output. wait: until it exits. write: send data to
    /// its input. submit: the same, then Enter. close: end its input.
    action: Action,
    /// From terminal. Every action but list needs it.
    session_id: Option<String>,
    /// For write and submit.
    data: Option<String>,
    /// For wait: most seconds.
    #[arg(default = 180, min = 1)]
    timeout: u64,
    /// For log: first line to show. 0 shows the last lines.
    #[arg(default = 0)]
    offset: usize,
    /// For log: most lines.
    #[arg(default = 200, min = 1)]
    limit: usize,
    ctx: &Context,
) -> Result<String> {
    let jobs = ctx.shared::<Jobs>();
    let data = data.as_deref().unwrap_or_default();
    if !data.is_empty() && !matches!(action, Action::Write | Action::Submit) {
        return Err(Error::invalid_arguments(
            "only `write` and `submit` send `data`: use one, or leave it out",
        ));
    }
    let job = || {
        let missing = || Error::invalid_arguments("this action needs a `session_id`; `list` shows them");
        jobs.find(session_id.as_deref().filter(|id| !id.is_empty()).ok_or_else(missing)?)
    };
    let notes = match action {
        Action::List => actions::list(&jobs, ctx),
        Action::Poll => actions::poll(&*job()?, ctx),
        Action::Log => actions::log(&*job()?, offset, limit, ctx)?,
        Action::Wait => actions::wait(&*job()?, Duration::from_secs(timeout), ctx).await,
        Action::Kill => actions::kill(&*job()?, ctx).await,
        Action::Write if data.is_empty() => {
            return Err(Error::invalid_arguments("`write` needs `data` to send"));
        }
        Action::Write | Action::Submit => actions::send(&*job()?, data, action == Action::Submit).await?,
        Action::Close => actions::close(&*job()?).await?,
    };
    Ok(bracketed(notes.into_iter().chain(jobs.notices())))
}
