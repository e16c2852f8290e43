//! `exec`: replies in, tool messages out.

use std::io::IsTerminal;

use super::call::tell_hidden_cause;
use super::console::{self, Stop};
use super::flags::one_of;
use super::input::Input;
use super::signals::Signals;
use crate::engine::ext::mcp_result;
use crate::{Format, Rack, Session};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// The provider's format
    #[arg(long, default_value_t, value_parser = one_of(Format::ALL))]
    format: Format,
    /// Take up changes to the configuration between replies
    #[arg(long)]
    watch: bool,
}

pub(super) async fn run(flags: &Flags, rack: &Rack, session: &Session) -> Result<(), Stop> {
    if std::io::stdin().is_terminal() {
        console::note("reading model replies as JSON from the terminal; Ctrl-D ends");
    }
    // The caller gets its definitions from `schema`, so the session takes up new tools along with new policy.
    let _watcher = flags.watch.then(|| super::watch(rack, Some(session.clone())));
    let mut changes = rack.changes();
    super::list::warn_of_lacking_tools(session);
    let signals = Signals::cancelling(session)?;
    let mut replies = read_replies();
    for number in 1_u64.. {
        let unusable = |cause: String| Stop::Unusable(format!("cannot use reply {number} on stdin: {cause}"));
        let reply = tokio::select! {
            biased;
            () = signals.wait() => None,
            reply = replies.recv() => reply,
        };
        let Some(reply) = reply.transpose().map_err(unusable)? else { break };
        let calls = flags.format.calls_in_text(reply.get()).map_err(|error| unusable(error.to_string()))?;
        // A secret's file or a mounted server may have come since the last reload.
        if flags.watch && changes.has_changed().unwrap_or(false) {
            changes.mark_unchanged();
            session.refresh().await.ok();
        }
        let batch = session.run(calls).await;
        for outcome in batch.outcomes() {
            tell_hidden_cause(outcome);
        }
        match flags.format {
            // Only this format has a result's value as JSON, where `messages` would round a long integer.
            Format::Mcp => {
                let responses: Vec<_> = batch.outcomes().iter().map(mcp_result::exact_response).collect();
                console::print_json(&responses)?;
            }
            format => console::print_json(&batch.messages(format))?,
        }
    }
    signals.check()
}

/// Reads the replies on a thread, since a signal has to be heard while stdin is silent.
fn read_replies() -> tokio::sync::mpsc::Receiver<Result<Box<serde_json::value::RawValue>, String>> {
    let (sender, replies) = tokio::sync::mpsc::channel(1);
    std::thread::spawn(move || {
        let mut input = match Input::try_open() {
            Ok(input) => input,
            Err(cause) => return drop(sender.blocking_send(Err(cause.to_string()))),
        };
        while let Some(reply) = input.value().transpose() {
            let is_last = reply.is_err();
            if sender.blocking_send(reply).is_err() || is_last {
                break;
            }
        }
    });
    replies
}
