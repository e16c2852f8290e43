//! Runs a speech program: text on stdin, where it cannot pass for an option, and audio on stdout.

use std::path::PathBuf;

use crate::sys::process::{Exit, Job, Process, Stream};
use crate::sys::program;
use crate::sys::text::show::{excerpt, visible};
use crate::{Context, Error, Result};

/// The limit on a program's output, which is far more than one piece of text can give.
const MAX_MIB: usize = 256;

/// The program that `name` means: one on the `PATH`, or a path from the session's root.
fn find(name: &str, ctx: &Context) -> Option<PathBuf> {
    program::find(name, ctx.vars().raw("PATH"), ctx.root())
}

/// Says that the program `name` has to be installed, unless it is.
pub(super) fn missing_setup(name: &str, ctx: &Context) -> Option<String> {
    find(name, ctx).is_none().then(|| format!("the program `{name}` installed"))
}

pub(super) async fn run(name: &str, arguments: &[String], text: &str, ctx: &Context) -> Result<Vec<u8>> {
    let program = find(name, ctx);
    let name = excerpt(name);
    let program = program.ok_or_else(|| format!("`{name}` was not found: the user has to install it"))?;
    let variables = ctx.program_env();
    let job = Job { program: &program, arguments, variables: &variables, folder: ctx.root() };
    let process = Process::start(&job, ctx).map_err(|cause| format!("cannot start `{name}`: {cause}"))?;

    let input = format!("{text}\n");
    let mut audio = Vec::new();
    let mut stderr = Vec::new();
    let keep = |stream, bytes: &[u8]| {
        let kept = if stream == Stream::Stdout { &mut audio } else { &mut stderr };
        if kept.len() <= MAX_MIB << 20 {
            kept.extend_from_slice(bytes);
        }
    };
    let exit = process.finish(input.as_bytes(), ctx, keep).await?;
    let failure = match exit {
        _ if audio.len() > MAX_MIB << 20 => format!("wrote more than {MAX_MIB} MiB"),
        Exit::Code(0) if audio.is_empty() => "gave no audio".to_owned(),
        Exit::Code(0) => return Ok(audio),
        exit => exit.to_string(),
    };
    // The cause comes last, after any traceback.
    let mut stderr = String::from_utf8_lossy(&stderr).into_owned();
    ctx.vars().mask(&mut stderr);
    let last_line = stderr.trim().lines().next_back();
    let said = last_line.map(|line| format!(" ({})", visible(&line[..line.floor_char_boundary(300)])));
    Err(Error::new(format!("`{name}` {failure}{}; check the tool's `settings:`", said.unwrap_or_default())))
}
