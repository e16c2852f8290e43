//! The commands, and the flags that they all take.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};

use super::{call, exec, list, schema};

/// Offer a model tools, and run the calls in its replies.
#[derive(Parser)]
#[command(version)]
pub(super) struct Flags {
    #[command(subcommand)]
    pub(super) command: Command,
    #[command(flatten, next_help_heading = "Tools")]
    pub(super) shared: Shared,
}

#[derive(Args)]
pub(super) struct Shared {
    /// Offer only these toolsets
    #[arg(long, global = true, value_name = "A,B", value_delimiter = ',')]
    pub(super) toolset: Option<Vec<String>>,
    /// Withhold these tools or toolsets
    #[arg(long, global = true, value_name = "A,B", value_delimiter = ',')]
    pub(super) disable: Vec<String>,
    /// Answer every request for approval with yes; a denial stays a denial
    #[arg(long, global = true)]
    pub(super) yes: bool,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Show every tool, and why any is not offered
    List(list::Flags),
    /// Print the JSON array for a request's `tools` field
    Schema(schema::Flags),
    /// Run one call
    Call(call::Flags),
    /// Read model replies from stdin, and print the tool messages for each on a line
    Exec(exec::Flags),
}

/// Takes any of `all` by its name, and lists them in the help.
pub(super) fn one_of<T>(all: &'static [T]) -> impl TypedValueParser<Value = T>
where
    T: std::fmt::Display + std::str::FromStr + Clone + Send + Sync,
    T::Err: std::error::Error + Send + Sync,
{
    PossibleValuesParser::new(all.iter().map(ToString::to_string)).try_map(|name| name.parse::<T>())
}
