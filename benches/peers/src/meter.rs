//! What one run of a command takes.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::programs::{self, output};

pub struct Used {
    /// Its peak resident memory.
    pub bytes: f64,
    /// Its CPU time, in the kernel and outside it.
    pub seconds: f64,
    pub printed: String,
}

/// Runs commands under the program `peak`.
pub struct Meter(PathBuf);

impl Meter {
    pub fn new() -> Result<Self> {
        Ok(Self(programs::helper("peak")?.get_program().into()))
    }

    pub fn run(&self, command: &Command) -> Result<Used> {
        let printed = output(&mut under(Command::new(&self.0), command))?;
        let (amounts, printed) = printed.split_once('\n').context("no amount was printed")?;
        let (bytes, seconds) = amounts.split_once(' ').context("no time was printed")?;
        Ok(Used { bytes: bytes.parse()?, seconds: seconds.parse()?, printed: printed.to_owned() })
    }
}

/// Has `outer` start `command`, in that one's folder and with its variables.
pub fn under(mut outer: Command, command: &Command) -> Command {
    outer.arg(command.get_program());
    with_the_rest(outer, command)
}

pub(crate) fn copy(command: &Command) -> Command {
    with_the_rest(Command::new(command.get_program()), command)
}

fn with_the_rest(mut start: Command, command: &Command) -> Command {
    start.args(command.get_args());
    if let Some(folder) = command.get_current_dir() {
        start.current_dir(folder);
    }
    for (key, value) in command.get_envs() {
        match value {
            Some(value) => start.env(key, value),
            None => start.env_remove(key),
        };
    }
    start
}
