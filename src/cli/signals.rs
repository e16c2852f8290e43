//! Turns Ctrl-C and SIGTERM into a cancellation, so that every call still gets its result.

use tokio::sync::{mpsc, watch};

use super::console::Stop;
use crate::sys::terminal;
use crate::{Rack, Session, SessionBuilder};

/// Holds the exit code that is due, once a signal has come.
pub(super) struct Signals(watch::Sender<Option<u8>>);

impl Signals {
    /// Makes the first signal cancel `session`. A second signal ends the session's processes, and this
    /// process, at once.
    pub(super) fn cancelling(session: &Session) -> Result<Self, Stop> {
        let signals = watch::Sender::new(None);
        let session = session.clone();
        let sender = signals.clone();
        terminal::on_stop(move |code| {
            if sender.send_replace(Some(code)).is_some() {
                session.end();
                std::process::exit(code.into());
            }
            session.cancel();
        })?;
        Ok(Self(signals))
    }

    pub(super) fn check(&self) -> Result<(), Stop> {
        self.0.borrow().map_or(Ok(()), |code| Err(Stop::Exit(code)))
    }

    pub(super) async fn wait(&self) {
        // Waiting fails only when no sender is left, and `self` is one.
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
    }

    /// Does what [`check`](Self::check) does, but forgets a Ctrl-C, so that the next one counts as a first
    /// again.
    #[cfg(feature = "agent-cli")]
    pub(super) fn clear_interrupt(&self) -> Result<(), Stop> {
        self.0.send_if_modified(|code| code.take_if(|code| *code == 130).is_some());
        self.check()
    }
}

/// Gives a channel that receives the exit code that is due for each signal from now on.
pub(super) fn exit_codes() -> Result<mpsc::UnboundedReceiver<u8>, Stop> {
    let (sender, codes) = mpsc::unbounded_channel();
    terminal::on_stop(move |code| _ = sender.send(code))?;
    Ok(codes)
}

/// Opens the session, unless a signal comes while its servers start. The servers have process groups of their
/// own, so the signal's usual effect would leave them running.
pub(super) async fn open(session: SessionBuilder, rack: &Rack) -> Result<Session, Stop> {
    if !rack.catalog().connects_on_open() {
        return Ok(session.open().await?);
    }
    let mut codes = exit_codes()?;
    tokio::select! {
        session = session.open() => Ok(session?),
        Some(code) = codes.recv() => Err(Stop::Exit(code)),
    }
}
