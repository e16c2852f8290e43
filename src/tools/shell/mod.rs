//! Decides which shell commands need approval.
//!
//! A list of dangerous words is easy to evade, so a command is parsed ([`parse`], [`word`]) and then followed
//! as bash would run it ([`walk`], [`expand`]). A marker stands for each value that cannot be read off the
//! text. Each simple command ([`command`]) is unwrapped ([`wrappers`]) and checked against the user's lists
//! ([`user`]), the built-in table ([`rules`]), the paths that it touches ([`files`], [`paths`]) and any code
//! that it carries ([`code`]). What it would destroy is looked up on the disk ([`losses`]), as far as its
//! programs are known ([`opacity`]).

mod arg;
mod builtins;
mod checkouts;
mod code;
mod command;
mod exit;
mod expand;
mod files;
mod find;
mod findings;
mod git;
mod losses;
mod opacity;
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

use std::ffi::OsString;
use std::io;
use std::path::Path;

pub(crate) use self::checkouts::has_git_replace_files;
pub(crate) use self::exit::exit_meaning;
pub(crate) use self::user::flaw_in_rule;
use crate::Verdict;
use crate::engine::ext::Commands;
use crate::sys::process::Exit;
use crate::tools::created::{Created, ExpectedFiles};
use crate::tools::workspace::Workspace;

/// The most bytes in a command. Linux takes no longer argument than 128 KiB.
pub(crate) const MAX_BYTES: usize = 120_000;

/// Runs a read-only program with arguments in a folder, and returns how it ended and its output.
pub(crate) type Inspect<'a> = dyn Fn(&str, &[OsString], &Path) -> io::Result<(Exit, Vec<u8>)> + 'a;

/// All that a verdict depends on, besides the command and its folder.
#[derive(Clone, Copy)]
pub(crate) struct JudgeEnv<'a> {
    pub(crate) workspace: &'a Workspace,
    pub(crate) rules: &'a Commands,
    pub(crate) created: &'a Created,
    pub(crate) inspect: &'a Inspect<'a>,
    /// Whether the command would run unconfined, although the configuration has not said that it may.
    pub(crate) lacks_sandbox: bool,
    /// Whether the text is typed into a running program, which may be in any folder or on another machine.
    pub(crate) is_typed: bool,
}

pub(crate) struct Judgement {
    pub(crate) verdict: Verdict,
    /// What the command is expected to make, if it runs.
    pub(crate) plan: ExpectedFiles,
}

/// Decides whether bash may run `command` in `folder`.
pub(crate) fn judge(command: &str, folder: &Path, env: JudgeEnv) -> Judgement {
    if command.len() > MAX_BYTES {
        let verdict = Verdict::deny(format!(
            "the command has {} bytes, and the limit is {MAX_BYTES}: write it to a file, and run the file",
            command.len()
        ));
        return Judgement { verdict, plan: ExpectedFiles::default() };
    }
    let mut walker = walk::Walker::new(folder, env);
    walker.losses.is_uncertain = env.is_typed;
    walker.script(command);
    Judgement { verdict: walker.findings.verdict(), plan: walker.losses.into_plan(&env.workspace.root) }
}

/// The verdict of the rules alone, in a new session that can start no program.
#[cfg(any(test, fuzzing))]
pub(crate) fn judge_alone(command: &str, workspace: &Workspace, rules: &Commands) -> Verdict {
    let env = JudgeEnv {
        workspace,
        rules,
        created: &Created::default(),
        inspect: &|_, _, _| Err(io::ErrorKind::NotFound.into()),
        lacks_sandbox: false,
        is_typed: false,
    };
    judge(command, &workspace.root, env).verdict
}
