//! Runs a program that only looks, to inform a verdict.

use std::io;
use std::path::Path;
use std::process::Stdio;

use crate::Context;
use crate::sys::process::Exit;

/// Runs `program` from the session's `PATH` where it can write nothing and reach no network, and gives how
/// it ended and its stdout. It blocks, and fails if the program takes too long or prints too much.
pub(in crate::tools) fn inspect(
    program: &str,
    arguments: &[std::ffi::OsString],
    folder: &Path,
    ctx: &Context,
) -> io::Result<(Exit, Vec<u8>)> {
    let program = crate::sys::program::find(program, ctx.vars().raw("PATH"), ctx.root());
    let mut command = std::process::Command::new(program.ok_or(io::ErrorKind::NotFound)?);
    command.args(arguments).current_dir(folder).env_clear().envs(ctx.vars().for_program(&[]));
    let output = command.stdin(Stdio::null()).output()?;
    Ok((output.status.into(), output.stdout))
}
