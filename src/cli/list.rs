//! `list`: every tool, and why any is not offered.

use std::fmt::Write as _;

use super::console::{self, Stop};
use crate::{Availability, Session};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub(super) fn run(flags: &Flags, session: &Session) -> Result<(), Stop> {
    let tools = session.availability();
    if flags.json { console::print_json(&tools) } else { console::print(&table(&tools)) }
}

fn table(tools: &[Availability]) -> String {
    let width = |title: &str, cell: fn(&Availability) -> &str| {
        tools.iter().map(|tool| cell(tool).len()).fold(title.len(), usize::max)
    };
    let (names, toolsets) = (width("TOOL", Availability::name), width("TOOLSET", Availability::toolset));
    let mut table = format!("{:names$}  {:toolsets$}  OFFERED\n", "TOOL", "TOOLSET");
    for tool in tools {
        let offered = tool.reason().map_or_else(|| "yes".to_owned(), |reason| format!("no: {reason}"));
        let _ = writeln!(table, "{:names$}  {:toolsets$}  {offered}", tool.name(), tool.toolset());
    }
    table
}
