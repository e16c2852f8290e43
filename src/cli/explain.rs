//! `explain`: why a tool is or is not offered.

use super::console::{self, Stop};
use crate::tool::name::{excerpt, hint, list};
use crate::{Availability, Rack, Session};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// The tool's name
    tool: String,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn run(flags: &Flags, rack: &Rack, session: &Session) -> Result<(), Stop> {
    match session.explain(&flags.tool) {
        Some(explanation) if flags.json => console::print_json(&explanation),
        Some(explanation) => console::print(&explanation.to_string()),
        None if rack.tools_in(&flags.tool).is_some() => {
            let tools = list(rack.tools_in(&flags.tool).unwrap_or_default());
            Err(Stop::Unusable(format!("`{}` is a toolset: name one of its tools ({tools})", flags.tool)))
        }
        None => {
            let hint = hint(&flags.tool, session.availability().iter().map(Availability::name));
            Err(Stop::Unusable(format!("there is no tool called `{}`{hint}", excerpt(&flags.tool))))
        }
    }
}
