//! Results on stdout, all else on stderr, and the exit code.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use serde::Serialize;

/// Why a command ends with something other than its work done.
pub(super) enum Stop {
    /// The work was done and has failed, as the output already says.
    Failed,
    /// The usage, the configuration or the input cannot be worked with.
    Unusable(String),
    /// Whoever reads stdout has stopped.
    PipeClosed,
}

impl<E: std::error::Error> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Unusable(error.to_string())
    }
}

impl Stop {
    pub(super) fn report(self) -> ExitCode {
        match self {
            Self::PipeClosed => ExitCode::SUCCESS,
            Self::Failed => ExitCode::from(1),
            Self::Unusable(message) => {
                tell("error", message);
                ExitCode::from(2)
            }
        }
    }
}

/// Writes `text` to stdout, ends its last line, and flushes.
pub(super) fn print(text: &str) -> Result<(), Stop> {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { visible(text) } else { text.into() };
    let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    write!(stdout, "{text}{end}").and_then(|()| stdout.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Stop::PipeClosed,
        _ => Stop::Unusable(format!("cannot write to stdout: {error}")),
    })
}

/// Writes `value` on one line.
pub(super) fn print_json(value: &impl Serialize) -> Result<(), Stop> {
    print(&serde_json::to_string(value)?)
}

/// Writes a labelled message to stderr. If that fails, there is nowhere left to say so.
pub(super) fn tell(label: &str, message: impl Display) {
    let _ = writeln!(io::stderr().lock(), "{label}: {}", visible(&message.to_string()));
}

/// `text` with whatever could drive a terminal, or reorder a line, spelt out.
pub(super) fn visible(text: &str) -> Cow<'_, str> {
    let drives = |c: char| {
        c.is_control() && c != '\n' && c != '\t'
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(drives) {
        return text.into();
    }
    let spell = |c: char| if drives(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    text.replace("\r\n", "\n").chars().map(spell).collect::<String>().into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn escape_sequences_are_spelt_out_and_lines_are_kept() {
        assert_eq!(super::visible("a\u{1b}[2J\r\n\tb\rc\u{202e}"), "a\\u001b[2J\n\tb\\u000dc\\u202e");
    }
}
