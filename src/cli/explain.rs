//! `explain`: why a tool is or is not offered.

use super::console::{self, Stop};
use crate::sys::text::name::hint;
use crate::sys::text::show::{excerpt, list};
use crate::{Availability, Session};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// The tool's name
    tool: String,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn run(flags: &Flags, session: &Session) -> Result<(), Stop> {
    let catalog = session.catalog();
    match session.explain(&flags.tool).or_else(|| session.explain_server(&flags.tool)) {
        Some(explanation) if flags.json => console::print_json(&explanation),
        Some(explanation) => console::print(&explanation.to_string()),
        None if let Some(tools) = catalog.tools_in(&flags.tool) => {
            let tools = list(tools);
            Err(Stop::Unusable(format!("`{}` is a toolset: name one of its tools ({tools})", flags.tool)))
        }
        None if let Some(why) = catalog.why_left_out(&flags.tool) => {
            Err(Stop::Unusable(format!("`{}` is no tool, since {why}", flags.tool)))
        }
        None => {
            let hint = hint(&flags.tool, session.availability().iter().map(Availability::name));
            Err(Stop::Unusable(format!("there is no tool called `{}`{hint}", excerpt(&flags.tool))))
        }
    }
}
