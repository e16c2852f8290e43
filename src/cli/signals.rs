//! Turns Ctrl-C and SIGTERM into a cancellation, so that every call still gets its result.

use tokio::sync::watch;

use super::console::Stop;
use crate::sys::terminal;
use crate::{Rack, Session, SessionBuilder};

/// The exit code that is due, once a signal has come.
pub(super) struct Signals(watch::Sender<Option<u8>>);

impl Signals {
    /// A second signal ends the session's processes and this one at once.
    pub(super) fn cancelling(session: &Session) -> Result<Self, Stop> {
        let (signals, session) = (watch::Sender::new(None), session.clone());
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

    pub(super) async fn come(&self) {
        // It fails only with no sender, and this is one.
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
    }

    /// Like [`check`](Self::check), but a Ctrl-C has done its work, and the next is a first one again.
    #[cfg(feature = "agent-cli")]
    pub(super) fn forgive_interrupt(&self) -> Result<(), Stop> {
        self.0.send_if_modified(|code| code.take_if(|code| *code == 130).is_some());
        self.check()
    }
}

/// Opens the session, unless a signal comes while its servers start. They have process groups of their
/// own, so the signal's usual effect would leave them running.
pub(super) async fn open(session: SessionBuilder, rack: &Rack) -> Result<Session, Stop> {
    if !rack.catalog().connects_on_open() {
        return Ok(session.open().await?);
    }
    let (sender, mut codes) = tokio::sync::mpsc::unbounded_channel();
    terminal::on_stop(move |code| _ = sender.send(code))?;
    tokio::select! {
        session = session.open() => Ok(session?),
        Some(code) = codes.recv() => Err(Stop::Exit(code)),
    }
}
