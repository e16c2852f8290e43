//! Gives the verdict on a command, and on what is typed into one.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::jobs::Jobs;
use crate::tools::created::{Created, ExpectedFiles};
use crate::tools::launch::{Exports, inspect, lacks_sandbox, leaving_sandbox};
use crate::tools::shell::{self, JudgeEnv, Judgement};
use crate::tools::workspace::Workspace;
use crate::{Context, Verdict};

/// The variables that point git at another repository than the one that it is started in.
const REDIRECTING_GIT: [&str; 3] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"];

/// How a text reaches the shell.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Delivery {
    Command,
    Typed,
}

fn judgement(text: &str, folder: &Path, delivery: Delivery, ctx: &Context) -> Judgement {
    let inspect = |program: &str, arguments: &[OsString], folder: &Path| {
        let variables = ctx.shared::<Exports>().seen_by_commands(ctx);
        match REDIRECTING_GIT.iter().find(|name| variables.contains_key(OsStr::new(name))) {
            Some(name) => Err(io::Error::other(format!("`{name}` is set"))),
            None => inspect(program, arguments, folder, ctx),
        }
    };
    let env = JudgeEnv {
        workspace: &Workspace::of(ctx),
        rules: &ctx.access().commands,
        created: &ctx.shared::<Created>(),
        inspect: &inspect,
        lacks_sandbox: lacks_sandbox(ctx),
        is_typed: delivery == Delivery::Typed,
    };
    shell::judge(text, folder, env)
}

/// The verdict on a command that is about to start in the background. The files that it names for its output
/// become the session's own.
pub(super) fn judge(command: &str, folder: &Path, ctx: &Context) -> Verdict {
    let Judgement { verdict, plan } = judgement(command, folder, Delivery::Command, ctx);
    let created = ctx.shared::<Created>();
    let ExpectedFiles { outputs, moved, .. } = plan;
    created.prepare(ExpectedFiles { late_outputs: outputs, moved, ..ExpectedFiles::default() });
    drop(created.while_running());
    verdict
}

#[derive(Deserialize)]
pub(super) struct CommandCall {
    command: String,
    workdir: Option<PathBuf>,
    #[serde(default)]
    outside_sandbox: bool,
}

pub(super) fn assess_command(call: CommandCall, ctx: &Context) -> Verdict {
    let folder = ctx.resolve(call.workdir.unwrap_or_default());
    let Judgement { verdict, plan } = judgement(&call.command, &folder, Delivery::Command, ctx);
    ctx.shared::<Created>().prepare(plan);
    if call.outside_sandbox { leaving_sandbox(verdict, ctx) } else { verdict }
}

#[derive(Deserialize)]
pub(super) struct InputCall {
    session_id: Option<String>,
    data: Option<String>,
}

/// Judges what is typed into a job. Approving `bash` or `ssh host` does not approve all that is then typed
/// into it.
pub(super) fn assess_input(call: InputCall, ctx: &Context) -> Verdict {
    let job = call.session_id.and_then(|id| ctx.shared::<Jobs>().find(&id).ok());
    let Some((job, data)) = job.zip(call.data) else { return Verdict::allow() };
    let verdict = if job.needed_approval {
        judgement(&job.line_with(&data), &job.folder, Delivery::Typed, ctx).verdict
    } else {
        Verdict::allow()
    };
    if job.is_outside_sandbox { leaving_sandbox(verdict, ctx) } else { verdict }
}
