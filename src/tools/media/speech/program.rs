//! Runs a speech program: text on stdin, where it cannot pass for an option, and audio on stdout.

use std::path::PathBuf;

use crate::sys::process::{Exit, Job, Process, Stream};
use crate::sys::program;
use crate::sys::text::show::{excerpt, visible};
use crate::{Context, Error, Result};

/// Far more than one piece of text can come to.
const MAX_MIB: usize = 256;

/// The program that `name` means: one on the `PATH`, or a path from the session's root.
pub(super) fn find(name: &str, ctx: &Context) -> Option<PathBuf> {
    program::find(name, ctx.vars().raw("PATH"), ctx.root())
}

pub(super) async fn run(name: &str, arguments: &[String], text: &str, ctx: &Context) -> Result<Vec<u8>> {
    let (program, name) = (find(name, ctx), excerpt(name));
    let program = program.ok_or_else(|| format!("`{name}` was not found: the user has to install it"))?;
    let variables = ctx.program_env();
    let job = Job { program: &program, arguments, variables: &variables, folder: ctx.root() };
    let process = Process::start(&job, ctx).map_err(|cause| format!("cannot start `{name}`: {cause}"))?;

    let (input, mut audio, mut complaints) = (format!("{text}\n"), Vec::new(), Vec::new());
    let keep = |stream, bytes: &[u8]| {
        let kept = if stream == Stream::Stdout { &mut audio } else { &mut complaints };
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
    let mut complaints = String::from_utf8_lossy(&complaints).into_owned();
    ctx.vars().mask(&mut complaints);
    let said = complaints
        .trim()
        .lines()
        .next_back()
        .map(|line| format!(" ({})", visible(&line[..line.floor_char_boundary(300)])));
    Err(Error::new(format!("`{name}` {failure}{}; check the tool's `settings:`", said.unwrap_or_default())))
}
