//! The commands, and the flags that they all take.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use super::{call, check, completions, diff, exec, explain, grants, import, list, lock, schema, test, trust};
use crate::SessionBuilder;

/// Offer a model tools, and run the calls in its replies.
#[derive(Parser)]
#[command(version)]
pub(super) struct Flags {
    #[command(subcommand)]
    pub(super) command: Command,
    #[command(flatten, next_help_heading = "Tools")]
    pub(super) shared: Shared,
}

/// The flags that go anywhere on the line. clap's own global flags would let those after the
/// command replace those before it, and a `--disable` must never be lost.
#[derive(Args, Default)]
#[command(about = None, long_about = None)]
pub(super) struct Shared {
    /// Read configuration from this folder; later ones are laid over earlier ones
    #[arg(long, value_name = "DIR")]
    pub(super) config: Vec<PathBuf>,
    /// Do not start, or reload, unless tools.lock.json is there and up to date
    #[arg(long)]
    pub(super) locked: bool,
    /// Offer only these toolsets
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(super) toolset: Option<Vec<String>>,
    /// Withhold these tools or toolsets
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(super) disable: Vec<String>,
    /// Fail if a chosen tool lacks a variable or a program or fails its own check, rather than withhold it
    #[arg(long)]
    pub(super) require_env: bool,
    /// Answer every request for approval with yes, but not one to leave the sandbox; a denial stays a denial
    #[arg(long)]
    pub(super) yes: bool,
    /// Let commands leave the sandbox unasked, which gives the model all of your rights
    #[arg(long)]
    pub(super) yes_outside_sandbox: bool,
    /// Show at most about this many tokens of definitions, and let the model search for the rest
    #[arg(long, value_name = "N")]
    pub(super) token_budget: Option<usize>,
    /// Append a JSON line to this file when a call starts and when it ends
    #[arg(long, value_name = "FILE")]
    pub(super) audit: Option<PathBuf>,
    /// Do not show the calls on stderr as they run
    #[arg(long, short)]
    pub(super) quiet: bool,
}

impl Flags {
    /// Builds the whole grammar, under the name that the program was started by.
    pub(super) fn grammar() -> clap::Command {
        fn with_shared(command: clap::Command) -> clap::Command {
            let about = command.get_about().cloned().unwrap_or_default();
            Shared::augment_args(command.mut_subcommands(with_shared).next_help_heading("Tools")).about(about)
        }
        let program = std::env::args_os().next().unwrap_or_default();
        let started_as = Path::new(&program).file_name().and_then(|name| name.to_str()).map(str::to_owned);
        let grammar = Self::command()
            .mut_subcommands(with_shared)
            .about("Offer a model tools, and run the calls in its replies.");
        match started_as {
            // The version is toolrack's, and must not pass for the application's.
            Some(name) if name != "toolrack" => {
                grammar.name(name).version(concat!("(toolrack) ", env!("CARGO_PKG_VERSION")))
            }
            _ => grammar,
        }
    }

    /// Parses the process's arguments, or exits with the reason.
    pub(super) fn read() -> Self {
        let matches = Self::grammar().get_matches();
        let read = || {
            let mut flags = Self::from_arg_matches(&matches)?;
            for (_, after) in std::iter::successors(matches.subcommand(), |(_, above)| above.subcommand()) {
                flags.shared = flags.shared.followed_by(Shared::from_arg_matches(after)?);
            }
            Ok(flags)
        };
        read().unwrap_or_else(|error: clap::Error| error.exit())
    }
}

impl Shared {
    /// Adds the flags that came later on the line.
    fn followed_by(self, later: Self) -> Self {
        Self {
            config: [self.config, later.config].concat(),
            toolset: self.toolset.into_iter().chain(later.toolset).reduce(|all, more| [all, more].concat()),
            disable: [self.disable, later.disable].concat(),
            locked: self.locked || later.locked,
            require_env: self.require_env || later.require_env,
            yes: self.yes || later.yes,
            yes_outside_sandbox: self.yes_outside_sandbox || later.yes_outside_sandbox,
            token_budget: later.token_budget.or(self.token_budget),
            audit: later.audit.or(self.audit),
            quiet: self.quiet || later.quiet,
        }
    }

    /// Whether `--toolset` or `--disable` is given.
    pub(super) fn narrows_tools(&self) -> bool {
        self.toolset.is_some() || !self.disable.is_empty()
    }

    /// Applies the flags to a session.
    pub(super) fn choose(&self, session: SessionBuilder) -> SessionBuilder {
        let names = |given: &[String]| -> Vec<_> {
            given.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
        };
        session
            .disable(names(&self.disable))
            .require_env(self.require_env)
            .assume_yes(self.yes)
            .assume_yes_outside_sandbox(self.yes_outside_sandbox)
            .if_given(self.token_budget, SessionBuilder::token_budget)
            .if_given(self.audit.as_ref(), SessionBuilder::audit)
            .if_given(self.toolset.as_deref().map(names), SessionBuilder::toolsets)
    }
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Show every tool, and why any is not offered
    List(list::Flags),
    /// Say why a tool is or is not offered, and which lines decide
    Explain(explain::Flags),
    /// Print the JSON array for a request's `tools` field
    Schema(schema::Flags),
    /// Print what the tools have to tell a model, for its system prompt
    Brief,
    /// Run one call
    Call(call::Flags),
    /// Read model replies from stdin, and print the tool messages for each on a line
    Exec(exec::Flags),
    /// Serve the tools to an MCP client
    #[cfg(feature = "serve")]
    Serve(Box<super::serve::Flags>),
    /// Have a model do a task with the tools, or chat with it
    #[cfg(feature = "agent-cli")]
    Agent(Box<super::agent::Flags>),
    /// Have a model do each task of a file, and write down how it went
    #[cfg(feature = "agent-cli")]
    Batch(Box<super::batch::Flags>),
    /// List, export or delete the stored conversations
    #[cfg(feature = "agent-cli")]
    Sessions(super::sessions::Flags),
    /// Run the scheduled jobs, or show them
    #[cfg(all(feature = "agent-cli", feature = "cron"))]
    Cron(Box<super::cron::Flags>),
    /// Validate the tools and the configuration; starts nothing and needs no secret
    Check(check::Flags),
    /// Run the tests of tools.test.yaml; needs no network and no secret
    Test(test::Flags),
    /// List or revoke the rules that were allowed for good
    Grants(grants::Flags),
    /// Record the tools and their policy in tools.lock.json, for `check` to compare with
    Lock(lock::Flags),
    /// Say who can now do what, compared with an earlier lock file
    Diff(diff::Flags),
    /// Print the YAML for an OpenAPI document, or for the `mcpServers` of a desktop client
    Import(import::Flags),
    /// Write starter configuration, and trust its folder
    Init,
    /// Accept what the current folder's configuration can run, and what commands have changed in it
    Trust(trust::Flags),
    /// Print a shell's completion script
    Completions(completions::Flags),
    /// Print the JSON Schema of a configuration file, for an editor
    ConfigSchema(completions::SchemaFlags),
}

/// Lets an optional flag set an option in a builder's chain of calls.
pub(super) trait IfGiven: Sized {
    fn if_given<T>(self, value: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        if let Some(value) = value { set(self, value) } else { self }
    }
}

impl<Builder> IfGiven for Builder {}

/// A parser that takes any of `all` by its name, and lists the names in the help.
pub(super) fn one_of<T>(all: &[T]) -> impl TypedValueParser<Value = T> + use<T>
where
    T: std::fmt::Display + std::str::FromStr + Clone + Send + Sync + 'static,
    T::Err: std::error::Error + Send + Sync,
{
    PossibleValuesParser::new(all.iter().map(ToString::to_string)).try_map(|name| name.parse::<T>())
}
