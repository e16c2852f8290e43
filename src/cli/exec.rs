//! `exec`: replies in, tool messages out.

use std::io::IsTerminal;

use super::call::tell_hidden_cause;
use super::console::{self, Stop};
use super::flags::one_of;
use super::input::Input;
use super::signals::Signals;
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
        console::tell("note", "reading model replies as JSON from the terminal; Ctrl-D ends");
    }
    let _watcher = flags.watch.then(|| watch(rack, session));
    let signals = Signals::cancelling(session)?;
    let mut replies = read_replies();
    for number in 1_u64.. {
        let unusable = |cause: String| Stop::Unusable(format!("cannot use reply {number} on stdin: {cause}"));
        let reply = tokio::select! {
            biased;
            () = signals.come() => None,
            reply = replies.recv() => reply,
        };
        let Some(reply) = reply.transpose().map_err(unusable)? else { break };
        let calls = flags.format.calls(&reply).map_err(|error| unusable(error.to_string()))?;
        let batch = session.run(calls).await;
        batch.outcomes().iter().for_each(tell_hidden_cause);
        console::print_json(&batch.messages(flags.format))?;
    }
    signals.check()
}

/// Reads on a thread, since a signal has to be heard while stdin is silent.
fn read_replies() -> tokio::sync::mpsc::Receiver<Result<Box<serde_json::value::RawValue>, String>> {
    let (sender, replies) = tokio::sync::mpsc::channel(1);
    std::thread::spawn(move || {
        let mut input = Input::try_open().map_err(|cause| cause.to_string());
        while let Some(reply) =
            input.as_mut().map_or_else(|cause| Err(cause.clone()), Input::value).transpose()
        {
            let is_last = reply.is_err();
            if sender.blocking_send(reply).is_err() || is_last {
                break;
            }
        }
    });
    replies
}

/// The caller gets its definitions from `schema`, so new tools are taken up along with new policy.
fn watch(rack: &Rack, session: &Session) -> crate::Watcher {
    let (runtime, reloaded, session) = (tokio::runtime::Handle::current(), rack.clone(), session.clone());
    rack.watch(move |result| match result.map(|()| runtime.block_on(session.refresh())) {
        Ok(Ok(_)) => {
            console::tell_diagnostics(&reloaded.warnings());
            console::tell("note", "reloaded the configuration");
        }
        Ok(Err(error)) => {
            console::tell("warning", format!("reloaded the configuration, but adding no tool: {error}"))
        }
        Err(error) => console::tell("warning", format!("keeping the last good configuration:\n{error}")),
    })
}
