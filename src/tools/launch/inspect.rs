//! Runs a program that only reads, such as `git status`, to inform a verdict.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::{Confinement, Launch, Variables};
use crate::Context;
use crate::sys::process::{Exit, Wiring};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_OUTPUT: usize = 32 << 20;

/// Runs `program` from the session's `PATH` where it can write nothing and reach no network, and gives how
/// it ended and its stdout. It blocks, and fails if the program takes too long or prints too much.
pub(in crate::tools) fn inspect(
    program: &str,
    arguments: &[OsString],
    folder: &Path,
    ctx: &Context,
) -> io::Result<(Exit, Vec<u8>)> {
    let collect = async || -> io::Result<_> {
        let text =
            |argument: &OsString| argument.to_str().map(str::to_owned).ok_or(io::ErrorKind::InvalidFilename);
        let arguments = &arguments.iter().map(text).collect::<Result<Vec<_>, _>>()?;
        let failed = |error: crate::Error| io::Error::other(error.to_string());
        let confinement = &Confinement::for_inspection(ctx).map_err(failed)?;
        // A program that a command has put on the PATH could say that nothing would be lost.
        let search_path = super::confinement::search_path(ctx).0;
        let program = &super::find(program, Some(&search_path), ctx).map_err(failed)?;
        let of_session = ctx.vars().for_program(&[]).into_iter();
        let variables: &Variables = &of_session.map(|(name, value)| (name.into(), value.into())).collect();
        let wiring = Wiring::StdoutOnly;
        let launch = Launch { program, arguments, variables, folder, wiring, side: None, confinement };
        let mut process = launch.start(ctx).map_err(failed)?;

        let mut output = Vec::new();
        let keep = |bytes: &[u8]| {
            if output.len() <= MAX_OUTPUT {
                output.extend_from_slice(bytes);
            }
        };
        let exit = process.wait(None::<&Context>, keep).await?;
        if output.len() > MAX_OUTPUT { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok((exit, output)) }
    };
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().enable_time().build()?;
        runtime.block_on(async { tokio::time::timeout(TIMEOUT, collect()).await })?
    };
    // A verdict is given without awaiting, perhaps on a runtime's only thread, so this takes a thread of its own.
    let finished = std::thread::scope(|scope| scope.spawn(run).join());
    finished.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
