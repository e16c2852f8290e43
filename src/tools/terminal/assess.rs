//! Gives the verdict on a command, and on what is typed into one.

use std::path::PathBuf;

use serde::Deserialize;

use super::jobs::Jobs;
use crate::sys::workspace::Workspace;
use crate::tools::launch::leaving_sandbox;
use crate::{Context, Verdict, shell};

pub(super) fn judge(command: &str, folder: &std::path::Path, ctx: &Context) -> Verdict {
    shell::judge(command, folder, &Workspace::of(ctx), &ctx.binding().bounds.commands)
}

#[derive(Deserialize)]
pub(super) struct CommandCall {
    command: String,
    workdir: Option<PathBuf>,
    #[serde(default)]
    outside_sandbox: bool,
}

pub(super) fn assess_command(call: CommandCall, ctx: &Context) -> Verdict {
    let verdict = judge(&call.command, &ctx.resolve(call.workdir.unwrap_or_default()), ctx);
    if call.outside_sandbox { leaving_sandbox(verdict, ctx) } else { verdict }
}

#[derive(Deserialize)]
pub(super) struct InputCall {
    session_id: Option<String>,
    data: Option<String>,
}

/// Approving `bash` or `ssh host` does not approve all that is then typed into it.
pub(super) fn assess_input(call: InputCall, ctx: &Context) -> Verdict {
    let job = call.session_id.and_then(|id| ctx.shared::<Jobs>().find(&id).ok());
    let Some((job, data)) = job.zip(call.data) else { return Verdict::allow() };
    let verdict =
        if job.is_doubted { judge(&job.line_with(&data), &job.folder, ctx) } else { Verdict::allow() };
    if job.is_outside_sandbox { leaving_sandbox(verdict, ctx) } else { verdict }
}
