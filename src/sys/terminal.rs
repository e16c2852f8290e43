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
    let (sender, mut codes) = tokio::sync::mpsc::unbounded_channel();
    // Under `nohup`, a hang-up is meant to change nothing.
    let numbers = [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT, libc::SIGHUP].into_iter();
    for number in numbers.filter(|&number| number != libc::SIGHUP || !is_ignored(number)) {
        let (mut signals, sender) = (signal(SignalKind::from_raw(number))?, sender.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() && sender.send(128 + number as u8).is_ok() {}
        });
    }
    tokio::spawn(async move {
        while let Some(code) = codes.recv().await {
            heard(code);
        }
    });
    Ok(())
}

#[expect(unsafe_code, reason = "no safe interface reads how a signal is handled")]
fn is_ignored(number: libc::c_int) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills in the old.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
