//! `schema`: the definitions for a provider's request.

use super::console::{self, Stop};
use super::flags::one_of;
use crate::{Dialect, Format, Session};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// The provider's format
    #[arg(long, default_value_t, value_parser = one_of(Format::ALL))]
    format: Format,
    /// Which part of JSON Schema to show
    #[arg(long, default_value_t, value_parser = one_of(Dialect::ALL))]
    dialect: Dialect,
    /// Add the tools that lack a variable, a program or their own check
    #[arg(long)]
    all: bool,
}

pub(super) fn run(flags: &Flags, session: &Session) -> Result<(), Stop> {
    if !flags.all {
        super::list::warn_of_lacking_tools(session);
    }
    let tools = if flags.all { session.tools_and_unavailable() } else { session.tools() };
    let (json, notices) = flags.format.written_definitions(flags.dialect, &tools)?;
    console::tell_each("warning", notices);
    console::print(&String::from_utf8_lossy(&json))
}
