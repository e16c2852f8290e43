//! Writes results to stdout and all else to stderr, and decides the exit code.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use serde::Serialize;

pub(super) use crate::sys::text::show::one_line;
use crate::sys::text::show::visible;
use crate::{BuildError, Diagnostic};

/// Why a command ends with something other than its work done.
#[derive(Clone)]
pub(super) enum Stop {
    /// The work was done and has failed, as the output already says.
    Failed,
    /// The usage, the configuration or the input cannot be worked with.
    Unusable(String),
    /// A signal came or a limit was reached, which calls for this exit code.
    Exit(u8),
    /// Whoever reads stdout has stopped.
    PipeClosed,
}

impl<E: std::error::Error> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Unusable(error.to_string())
    }
}

impl Stop {
    pub(super) fn unusable(message: impl Into<String>) -> Self {
        Self::Unusable(message.into())
    }

    /// Shows the error, if there is one to show, and gives the exit code.
    pub(super) fn report(self) -> ExitCode {
        match self {
            Self::PipeClosed => ExitCode::SUCCESS,
            Self::Exit(code) => ExitCode::from(code),
            Self::Failed => ExitCode::from(1),
            Self::Unusable(message) => {
                error(message);
                ExitCode::from(2)
            }
        }
    }
}

/// Writes `text` to stdout, ends its last line, and flushes.
pub(super) fn print(text: &str) -> Result<(), Stop> {
    print_as_is(&if io::stdout().is_terminal() { visible(text) } else { text.into() })
}

/// Prints `text` without making its escape sequences visible. They must all be our own.
pub(super) fn print_as_is(text: &str) -> Result<(), Stop> {
    let mut stdout = io::stdout().lock();
    let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    write!(stdout, "{text}{end}").and_then(|()| stdout.flush()).map_err(unwritable)
}

pub(super) fn unwritable(error: io::Error) -> Stop {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Stop::PipeClosed,
        _ => Stop::Unusable(format!("cannot write to stdout: {error}")),
    }
}

/// Writes `value` on one line.
pub(super) fn print_json(value: &impl Serialize) -> Result<(), Stop> {
    print(&serde_json::to_string(value)?)
}

/// Writes a labelled message to stderr. If that fails, there is nowhere left to say so.
pub(super) fn tell(label: &str, message: impl Display) {
    let _ = writeln!(io::stderr().lock(), "{label}: {}", visible(&message.to_string()));
}

pub(super) fn tell_each(label: &str, messages: impl IntoIterator<Item = impl Display>) {
    for message in messages {
        tell(label, message);
    }
}

pub(super) fn note(message: impl Display) {
    tell("note", message);
}

pub(super) fn warn(message: impl Display) {
    tell("warning", message);
}

pub(super) fn error(message: impl Display) {
    tell("error", message);
}

/// Ends a command that has printed its result. A failure counts even if the reader of stdout has gone.
pub(super) fn finish(printed: Result<(), Stop>, failed: bool) -> Result<(), Stop> {
    match printed {
        Ok(()) | Err(Stop::PipeClosed) if failed => Err(Stop::Failed),
        printed => printed,
    }
}

/// Writes each diagnostic on a line of stderr.
pub(super) fn tell_diagnostics(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        let _ = writeln!(io::stderr().lock(), "{}", visible(&diagnostic.to_string()));
    }
}

/// Shows the diagnostics of a configuration that does not load, and gives the reason to stop.
pub(super) fn report_build_error(error: BuildError) -> Stop {
    let BuildError::Config { diagnostics } = &error else { return error.into() };
    tell_diagnostics(diagnostics);
    Stop::unusable("the configuration cannot be used")
}

/// Whether the user wants colour, where a terminal can show it.
pub(super) fn wants_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
