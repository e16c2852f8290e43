//! The terminal that the user sits at, and the signals that they send.

use std::fs::File;
use std::io;

use rustix::termios::{QueueSelector, tcflush, tcgetwinsize};
use tokio::signal::unix::{SignalKind, signal};

/// The terminal itself, whatever stdin is.
pub(crate) fn open() -> io::Result<File> {
    File::open("/dev/tty")
}

/// Forgets what has been typed and not yet read, so that it answers no question that comes later.
pub(crate) fn discard_input(terminal: &File) {
    tcflush(terminal, QueueSelector::IFlush).ok();
}

/// The columns and rows of the terminal on stderr.
pub(crate) fn size() -> (usize, usize) {
    let known = tcgetwinsize(io::stderr()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    known.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()))
}

/// From now on, calls `heard` with the exit code that is due for each signal to stop.
pub(crate) fn on_stop(mut heard: impl FnMut(u8) + Send + 'static) -> io::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::spawn(async move {
        loop {
            heard(
                tokio::select! { Some(()) = interrupt.recv() => 130, Some(()) = terminate.recv() => 143, else => break },
            );
        }
    });
    Ok(())
}
