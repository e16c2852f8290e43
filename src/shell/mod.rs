//! Decides which shell commands need approval.
//!
//! A command is parsed ([`parse`], [`word`]) and then followed as bash would run it ([`walk`],
//! [`expand`]), with a hole wherever a value cannot be read off the text. Each simple command
//! ([`command`]) is unwrapped ([`wrappers`]) and held against the user's lists ([`user`]), the
//! built-in table ([`rules`]), the paths it touches ([`files`], [`paths`]) and any code it carries ([`code`]).

mod arg;
mod builtins;
mod code;
mod command;
mod exit;
mod expand;
mod files;
mod findings;
mod git;
mod parse;
mod paths;
mod rules;
mod state;
mod syntax;
#[cfg(test)]
mod tests;
mod user;
mod walk;
mod word;
mod wrappers;

use std::path::Path;

pub(crate) use self::exit::exit_meaning;
pub(crate) use self::user::flaw_in_rule;
use crate::sys::workspace::Workspace;
use crate::tool::{Commands, Verdict};

/// The most bytes in a command. Linux takes no longer argument than 128 KiB.
pub(crate) const MAX_BYTES: usize = 120_000;

/// Whether bash may run `command` in `folder`.
pub(crate) fn judge(command: &str, folder: &Path, workspace: &Workspace, rules: &Commands) -> Verdict {
    if command.len() > MAX_BYTES {
        return Verdict::deny(format!(
            "the command has {} bytes, and the limit is {MAX_BYTES}: write it to a file, and run the file",
            command.len()
        ));
    }
    let mut walker = walk::Walker::new(folder, workspace, rules);
    walker.script(command);
    walker.findings.verdict()
}
