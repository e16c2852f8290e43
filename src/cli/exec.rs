//! `exec`: replies in, tool messages out.

use std::io::IsTerminal;

use super::call::tell_hidden_cause;
use super::console::{self, Stop};
use super::flags::one_of;
use super::input::Input;
use crate::{Format, Session};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// The provider's format
    #[arg(long, default_value_t, value_parser = one_of(Format::ALL))]
    format: Format,
}

pub(super) async fn run(flags: &Flags, session: &Session) -> Result<(), Stop> {
    if std::io::stdin().is_terminal() {
        console::tell("note", "reading model replies as JSON from the terminal; Ctrl-D ends");
    }
    // Reading blocks only this thread: the runtime's workers are others.
    let mut input = Input::open()?;
    for number in 1_u64.. {
        let unusable = |cause: String| Stop::Unusable(format!("cannot use reply {number} on stdin: {cause}"));
        let Some(reply) = input.value().map_err(unusable)? else { break };
        let calls = flags.format.calls(&reply).map_err(|error| unusable(error.to_string()))?;
        let batch = session.run(calls).await;
        batch.outcomes().iter().for_each(tell_hidden_cause);
        console::print_json(&batch.messages(flags.format))?;
    }
    Ok(())
}
