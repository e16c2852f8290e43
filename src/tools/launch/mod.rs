//! Starts a model's commands and scripts, for `terminal` and `execute_code`.
//!
//! This folder decides what a command may see and write ([`layout`], [`confinement`]), and `sys::sandbox` has
//! the kernel enforce it. [`meter`] bounds what it takes of the machine.
//! The rest keeps ordinary work possible inside those limits: package caches, git's
//! settings, exported variables, and advice when the sandbox seems to be why a command failed.

mod ansi;
mod cache_limit;
mod caches;
mod confinement;
mod declarations;
mod denials;
mod exports;
mod git_config;
mod inspect;
mod layout;
mod limits;
mod matcher;
mod meter;
mod mode;
mod session;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub(super) use self::ansi::AnsiStripper;
pub(super) use self::confinement::Confinement;
pub(super) use self::denials::DenialDetector;
pub(super) use self::exports::{Exports, Variables};
pub(super) use self::inspect::inspect;
pub(super) use self::limits::Limits;
pub(super) use self::matcher::StreamMatcher;
pub(super) use self::mode::{check_sandbox, lacks_sandbox, leaving_sandbox};
use crate::sys::process::{Attached, Exit, Job, Side, Wiring};
use crate::sys::program;
use crate::sys::text::show::list;
use crate::{Context, Error, Result};

/// A program to start for a model.
pub(super) struct Launch<'a> {
    pub(super) program: &'a Path,
    pub(super) arguments: &'a [String],
    pub(super) variables: &'a Variables,
    pub(super) folder: &'a Path,
    pub(super) wiring: Wiring,
    pub(super) side: Option<Side>,
    pub(super) confinement: &'a Confinement,
}

impl Launch<'_> {
    pub(super) fn start(self, ctx: &Context) -> Result<Attached> {
        let Self { program, arguments, variables, folder, wiring, side, confinement } = self;
        let variables: Vec<_> = variables.iter().map(|(name, value)| (&**name, &**value)).collect();
        let job = Job { program, arguments, variables: &variables, folder };
        let start = || -> std::io::Result<_> {
            let process = Attached::start(&job, wiring, &confinement.sandbox, side, ctx)?;
            if let Some(metered) = &confinement.metered {
                metered.begin(process.members.clone(), folder, ctx)?;
            }
            Ok(process)
        };
        start().map_err(|cause| {
            Error::new(format!("cannot start {}: {cause}", program.display())).caused_by(cause)
        })
    }
}

pub(super) fn find(name: &str, search_path: Option<&OsStr>, ctx: &Context) -> Result<PathBuf> {
    program::find(name, search_path, ctx.root())
        .ok_or_else(|| Error::new(format!("`{name}` is not on the PATH: install it, or correct the PATH")))
}

/// Returns the session's current folder. If that has been removed, the session goes back to its root for the
/// next call.
pub(super) fn current_folder(ctx: &Context) -> Result<PathBuf> {
    let folder = ctx.current_dir();
    // With the dot, this also tests the right to enter the folder.
    if folder.join(".").is_dir() {
        return Ok(folder);
    }
    ctx.set_current_dir(ctx.root());
    let gone = folder.display();
    let root = ctx.root().display();
    Err(Error::new(format!(
        "nothing was run, since the current folder {gone} no longer exists, or cannot be entered; it is now {root}"
    )))
}

/// How a program that was waited for ended, and whether its output has anything to add to that.
pub(super) struct Finished {
    pub(super) exit: Exit,
    pub(super) is_silent: bool,
    pub(super) denials: DenialDetector,
}

/// Streams a program's output into the call's result, until it ends or the call is cancelled.
pub(super) async fn relay(
    process: &mut Attached,
    stripper: &mut AnsiStripper,
    mut denials: DenialDetector,
    ctx: &Context,
) -> Result<Finished> {
    let output = ctx.output();
    let mut is_silent = true;
    let sink = |bytes: &[u8]| {
        let text = stripper.convert(bytes);
        is_silent &= text.is_empty();
        denials.scan(text);
        output.push(text);
    };
    let exit = process.wait(Some(ctx), sink).await.map_err(|cause| {
        Error::new(format!("lost touch with the program, and ended it: {cause}")).caused_by(cause)
    })?;
    Ok(Finished { exit, is_silent, denials })
}

/// Says why the variables that a command or script names are empty, if some are withheld.
fn withheld_note(text: &str, ctx: &Context) -> Option<String> {
    let names = list(ctx.vars().withheld_in(text, ctx.required_vars()));
    let fix = "the user can name one in this tool's `requires_env`";
    (!names.is_empty()).then(|| format!("not set here, since credentials are withheld: {names}; {fix}"))
}

/// Puts each of `notes` in brackets, on a line of its own.
pub(super) fn bracketed(notes: impl IntoIterator<Item = String>) -> String {
    notes.into_iter().map(|note| format!("[{note}]")).collect::<Vec<_>>().join("\n")
}

/// The result of a program that has failed: `why`, and then the notes.
pub(super) fn failure(why: impl std::fmt::Display, notes: impl IntoIterator<Item = String>) -> Error {
    Error::new(format!("{why}\n{}", bracketed(notes)).trim_end())
}
