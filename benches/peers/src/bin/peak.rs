//! Runs a command, and prints its peak resident bytes and its CPU seconds on one line, and then its output.
//!
//! A program of its own, since Linux starts a child's peak at that of the process that spawned it.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

fn main() -> Result<()> {
    let mut arguments = std::env::args_os().skip(1);
    let program = arguments.next().context("usage: peak PROGRAM [ARGUMENT..]")?;
    let mut child = Command::new(&program).args(arguments).stdout(Stdio::piped()).spawn()?;
    let output = std::io::read_to_string(child.stdout.take().context("the output is not piped")?)?;
    let ended = child.wait4()?;
    ensure!(ended.status.success(), "{} ended with {}", program.display(), ended.status);
    let seconds = (ended.rusage.utime + ended.rusage.stime).as_secs_f64();
    print!("{} {seconds}\n{output}", ended.rusage.maxrss);
    Ok(())
}
