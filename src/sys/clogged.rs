//! Ends a process that was told to stop, and cannot since nobody reads its output.
//!
//! A write to a full pipe holds its thread, and then every other thread that wants the stream. Those may be all
//! the threads that could act on a signal, so this has a thread and a runtime of its own.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::select_all;
use tokio::signal::unix::{SignalKind, signal};

const CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// At so many checks in a row a stream has to be full.
const FULL_CHECKS: usize = 30;

/// For so many checks a Ctrl-C counts. A chat goes on after one, and may meet a slow reader much later.
const CHECKS_AFTER_INTERRUPT: usize = 300;

/// From now on, exits with the code for one of the signals `numbers` if stdout or stderr stays full after it.
/// The watchdog then ends the children, as it does when this process is killed.
pub(super) fn exit_when_signalled(numbers: &[libc::c_int]) -> io::Result<()> {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if IS_WATCHING.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    let numbers = numbers.to_vec();
    let watch = move || -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let _entered = runtime.enter();
        let listeners = numbers.iter().map(|&number| signal(SignalKind::from_raw(number)));
        let mut listeners = listeners.collect::<io::Result<Vec<_>>>()?;
        loop {
            let next = select_all(listeners.iter_mut().map(|listener| Box::pin(listener.recv())));
            let number = numbers[runtime.block_on(next).1];
            if stays_full(if number == libc::SIGINT { CHECKS_AFTER_INTERRUPT } else { usize::MAX }) {
                exit_unflushed(128 + number);
            }
        }
    };
    std::thread::Builder::new().name("clogged".into()).spawn(watch).map(drop)
}

/// Whether stdout or stderr stays full for long enough, within so many `checks`.
fn stays_full(checks: usize) -> bool {
    let streams = [io::stdout().as_raw_fd(), io::stderr().as_raw_fd()];
    let mut in_a_row = 0;
    (0..checks).any(|_| {
        std::thread::sleep(CHECK_INTERVAL);
        in_a_row = if streams.into_iter().any(is_full) { in_a_row + 1 } else { 0 };
        in_a_row == FULL_CHECKS
    })
}

#[expect(unsafe_code, reason = "rustix polls only with a feature that the command line does not need")]
fn is_full(stream: RawFd) -> bool {
    let mut asked = libc::pollfd { fd: stream, events: libc::POLLOUT, revents: 0 };
    // SAFETY: the call only writes to the one entry that it is given.
    unsafe { libc::poll(&raw mut asked, 1, 0) == 0 }
}

#[expect(unsafe_code, reason = "the usual exit flushes stdout, which would block")]
fn exit_unflushed(code: libc::c_int) -> ! {
    // SAFETY: the call takes a number, and runs none of this process's code.
    unsafe { libc::_exit(code) }
}
