//! The terminal that the user sits at, and the signals that they send.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::{Arc, Mutex};

use rustix::termios::{QueueSelector, tcflush, tcgetwinsize};
use tokio::signal::unix::{SignalKind, signal};

/// The terminal itself, whatever stdin is. Reading it never waits.
pub(crate) fn open() -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open("/dev/tty")
}

/// Returns the next line that is typed, or `None` at the end of input. Dropping the future leaves no reader
/// behind to take a later line.
pub(crate) async fn read_line(mut terminal: &File) -> Option<String> {
    let mut line = Vec::new();
    let mut buffer = [0; 4096];
    while line.last() != Some(&b'\n') {
        match terminal.read(&mut buffer) {
            Ok(0) => return None,
            Ok(count) => line.extend(&buffer[..count]),
            // Not all systems can watch a terminal for input.
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
            Err(_) => return None,
        }
    }
    Some(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).to_owned())
}

/// Whether stdin is a pipe or a file in which bytes wait to be read.
#[cfg(feature = "agent-cli")]
pub(crate) fn has_piped_input() -> bool {
    !rustix::termios::isatty(io::stdin())
        && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0)
}

/// How the terminal on stdin treats its input.
#[cfg(feature = "agent-cli")]
pub(crate) struct Modes(Option<rustix::termios::Termios>);

#[cfg(feature = "agent-cli")]
impl Modes {
    pub(crate) fn now() -> Self {
        Self(rustix::termios::tcgetattr(io::stdin()).ok())
    }

    /// Undoes what a line editor has set since.
    pub(crate) fn restore(self) {
        const END_BRACKETED_PASTE: &[u8] = b"\x1b[?2004l\n";
        if let Some(modes) = self.0 {
            rustix::termios::tcsetattr(io::stdin(), rustix::termios::OptionalActions::Now, &modes).ok();
            io::Write::write_all(&mut io::stderr(), END_BRACKETED_PASTE).ok();
        }
    }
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

/// From now on, calls `heard` with the exit code that is due for each signal to stop. If stdout or stderr
/// stays full after one, the process exits with that code, whatever it is doing.
pub(crate) fn on_stop(heard: impl FnMut(u8) + Send + 'static) -> io::Result<()> {
    let heard = Arc::new(Mutex::new(heard));
    // Under `nohup`, a hang-up is meant to change nothing.
    let numbers = [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT, libc::SIGHUP].into_iter();
    let numbers: Vec<_> = numbers.filter(|&number| number != libc::SIGHUP || !is_ignored(number)).collect();
    for &number in &numbers {
        let mut signals = signal(SignalKind::from_raw(number))?;
        let heard = Arc::clone(&heard);
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                super::sync::lock(&heard)(128 + number as u8);
            }
        });
    }
    super::clogged::exit_when_signalled(&numbers)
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
