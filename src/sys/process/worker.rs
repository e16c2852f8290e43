//! Runs a function in a forked copy of this process, so that its lack of memory, its stack overflow or its
//! endless loop ends only the copy.
//!
//! A library can neither start its host's executable again nor choose the allocator, which leaves `fork`. The
//! copy watches its own resident size from a timer. `RLIMIT_AS` and `RLIMIT_DATA` would not do: they miss
//! what an allocator has reserved beforehand, and macOS does not enforce them.

#![expect(unsafe_code, reason = "fork, signal handlers and timers have no safe interface")]

use std::ffi::c_int;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::marker::PhantomData;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::time::{Duration, Instant};
use std::{mem, ptr};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Resource, Rlimit, Signal, WaitOptions, kill_process, setrlimit, waitpid};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// How often the copy looks at its size. It can overrun its limit by what it writes in this time.
const TICK_MICROSECONDS: libc::suseconds_t = 2000;

/// How often a waiting parent asks whether it is cancelled.
const POLL: Duration = Duration::from_millis(50);

/// The exit code of a copy that has outgrown its limit.
const OUT_OF_MEMORY: c_int = 3;

/// The signals of a stack overflow, an abort and the like.
const CRASHES: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGABRT, libc::SIGILL, libc::SIGTRAP];

// Only a copy sets these, for its signal handler to read.
static MAX_RESIDENT: AtomicUsize = AtomicUsize::new(0);
static PARENT: AtomicI32 = AtomicI32::new(0);

/// What a worker may use.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    /// The bytes by which the copy may grow.
    pub(crate) memory: usize,
    /// The bytes of one message, as JSON.
    pub(crate) message: usize,
    /// The time from one message to the next.
    pub(crate) silence: Duration,
}

/// Why a message did not come. It displays as words that follow the name of the work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Stopped {
    #[error("needs too much memory")]
    Memory,
    #[error("takes too long")]
    Silent,
    #[error("ended unexpectedly")]
    Crashed,
    #[error("was cancelled")]
    Cancelled,
}

/// A copy of this process that sends messages of type `M`. Dropping this kills it.
pub(crate) struct Worker<M> {
    /// `None` once the process has been collected, since its id may then be another's.
    process: Option<Pid>,
    messages: BufReader<UnixStream>,
    allowance: Allowance,
    message: PhantomData<M>,
}

impl<M: Serialize + DeserializeOwned> Worker<M> {
    /// Starts `work`, which sends its messages through the function that it is given.
    ///
    /// The copy has only the calling thread, and no open file. So `work` may compute and allocate, but must
    /// use no descriptor, and no lock that another thread could hold now. If it waits for one all the same,
    /// it is stopped as [`Stopped::Silent`].
    pub(crate) fn start(allowance: Allowance, work: impl FnOnce(&mut dyn FnMut(M))) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(POLL))?;
        let parent = rustix::process::getpid();
        // SAFETY: The copy never returns into the caller's frames, so it drops nothing that the parent owns.
        // The C libraries and the common allocators keep `malloc` usable after a fork.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
                    isolate(parent, &theirs, allowance.memory);
                    work(&mut |message| send(&theirs, &message).unwrap_or_else(|_| exit(1)));
                }));
                exit(c_int::from(outcome.is_err()))
            }
            id => {
                let messages = BufReader::new(ours);
                Ok(Self { process: Pid::from_raw(id), messages, allowance, message: PhantomData })
            }
        }
    }

    /// Blocks until the next message. After an error no other comes.
    pub(crate) fn receive(&mut self, is_cancelled: &dyn Fn() -> bool) -> Result<M, Stopped> {
        let started = Instant::now();
        let mut line = Vec::new();
        while !is_cancelled() {
            let room = self.allowance.message - line.len();
            match self.messages.by_ref().take(room as u64).read_until(b'\n', &mut line) {
                Ok(_) if line.ends_with(b"\n") => {
                    return serde_json::from_slice(&line).map_err(|_| Stopped::Crashed);
                }
                Ok(_) if line.len() == self.allowance.message => return Err(Stopped::Memory),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    if started.elapsed() > self.allowance.silence {
                        return Err(Stopped::Silent);
                    }
                }
                _ if self.end() == Some(OUT_OF_MEMORY) => return Err(Stopped::Memory),
                _ => return Err(Stopped::Crashed),
            }
        }
        Err(Stopped::Cancelled)
    }
}

impl<M> Worker<M> {
    /// Kills and collects the process. Returns its exit code if it had ended by itself.
    fn end(&mut self) -> Option<c_int> {
        let process = self.process.take()?;
        // An error means that the host collects all children, and has done so: there is nothing to kill.
        let mut ended = waitpid(Some(process), WaitOptions::NOHANG).ok()?;
        if ended.is_none() {
            kill_process(process, Signal::KILL).ok()?;
            ended = retry_on_intr(|| waitpid(Some(process), WaitOptions::empty())).ok()?;
        }
        ended?.1.exit_status()
    }
}

impl<M> Drop for Worker<M> {
    fn drop(&mut self) {
        self.end();
    }
}

fn send(socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut writer = BufWriter::new(socket);
    serde_json::to_writer(&mut writer, message)?;
    writer.write_all(b"\n")?;
    writer.flush()
}

/// Cuts the copy off from the host's signal handlers, files, logger and panic hook, and starts its timer.
fn isolate(parent: Pid, socket: &UnixStream, memory: usize) {
    PARENT.store(parent.as_raw_pid(), Relaxed);
    MAX_RESIDENT.store(peak_resident().saturating_add(memory), Relaxed);
    let tick = libc::timeval { tv_sec: 0, tv_usec: TICK_MICROSECONDS };
    // SAFETY: All zeros is a valid set and a valid action, the pointers are to locals, and the handler makes
    // only system calls.
    let is_watched = unsafe {
        let mut blocked: libc::sigset_t = mem::zeroed();
        libc::sigfillset(&raw mut blocked);
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_signal as extern "C" fn(c_int) as libc::sighandler_t;
        action.sa_flags = libc::SA_RESTART | libc::SA_ONSTACK;
        for signal in CRASHES.into_iter().chain([libc::SIGALRM]) {
            libc::sigaction(signal, &raw const action, ptr::null_mut());
            libc::sigdelset(&raw mut blocked, signal);
        }
        let timer = libc::itimerval { it_interval: tick, it_value: tick };
        libc::sigprocmask(libc::SIG_SETMASK, &raw const blocked, ptr::null_mut()) == 0
            && libc::setitimer(libc::ITIMER_REAL, &raw const timer, ptr::null_mut()) == 0
    };
    if !is_watched {
        exit(1);
    }
    // The copy holds the host's secrets, so it must leave no core file.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
    close_all_but(socket.as_raw_fd());
    log::set_max_level(log::LevelFilter::Off);
    // Dropping the host's hook would run the host's code.
    mem::forget(panic::take_hook());
    panic::set_hook(Box::new(|_| {}));
}

/// Closes the host's descriptors, or its pipes, connections and file locks would last as long as the copy.
fn close_all_but(kept: c_int) {
    // SAFETY: The copy never uses or drops the values that own these descriptors.
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, kept + 1, u32::MAX, 0) == 0
            && (kept == 0 || libc::syscall(libc::SYS_close_range, 0, kept - 1, 0) == 0)
        {
            return;
        }
        for descriptor in (0..libc::getdtablesize()).filter(|&descriptor| descriptor != kept) {
            libc::close(descriptor);
        }
    }
}

/// Ends the copy if it has crashed, lost its parent or outgrown its limit.
extern "C" fn on_signal(signal: c_int) {
    if signal != libc::SIGALRM || Pid::as_raw(rustix::process::getppid()) != PARENT.load(Relaxed) {
        exit(1);
    } else if peak_resident() > MAX_RESIDENT.load(Relaxed) {
        exit(OUT_OF_MEMORY);
    }
}

/// Returns the most bytes that this process has had in memory. A copy starts from its size at the fork.
fn peak_resident() -> usize {
    const UNIT: usize = if cfg!(target_os = "macos") { 1 } else { 1024 };
    // SAFETY: All zeros is a valid `rusage`, which the call fills in.
    let usage = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &raw mut usage);
        usage
    };
    usize::try_from(usage.ru_maxrss).unwrap_or(0).saturating_mul(UNIT)
}

fn exit(code: c_int) -> ! {
    // SAFETY: This runs none of the host's exit handlers, and may be called from a signal handler.
    unsafe { libc::_exit(code) }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    const ALLOWANCE: Allowance = Allowance { memory: 32 << 20, message: 1000, silence: Duration::MAX };

    /// Returns why `work` stopped, and checks that what it had sent before is not lost.
    fn stop_of(allowance: Allowance, work: impl FnOnce(&mut dyn FnMut(String))) -> Stopped {
        let mut worker = Worker::start(ALLOWANCE, |send| {
            send("a\nb".to_owned());
            work(send);
        })
        .unwrap();
        assert_eq!(worker.receive(&|| false).unwrap(), "a\nb");
        worker.allowance = allowance;
        worker.receive(&|| false).unwrap_err()
    }

    fn recurse(depth: u64) -> u64 {
        if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) }
    }

    fn wait_for_ever(_: &mut dyn FnMut(String)) {
        loop {
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    #[test]
    fn a_worker_that_fails_in_any_way_ends_alone() {
        assert_eq!(stop_of(ALLOWANCE, |_| drop(black_box(vec![1_u8; 1 << 30]))), Stopped::Memory);
        assert_eq!(stop_of(ALLOWANCE, |send| send("a".repeat(1000))), Stopped::Memory);
        assert_eq!(stop_of(ALLOWANCE, |send| send(recurse(0).to_string())), Stopped::Crashed);
        assert_eq!(stop_of(ALLOWANCE, |_| std::process::abort()), Stopped::Crashed);
        assert_eq!(stop_of(ALLOWANCE, |_| panic!()), Stopped::Crashed);
        assert_eq!(stop_of(Allowance { silence: POLL, ..ALLOWANCE }, wait_for_ever), Stopped::Silent);
    }

    #[test]
    fn a_worker_holds_none_of_the_hosts_descriptors_and_ends_when_dropped() {
        let (mut reader, writer) = io::pipe().unwrap();
        let mut worker = Worker::start(ALLOWANCE, wait_for_ever).unwrap();
        drop(writer);
        assert_eq!(reader.read(&mut [0]).unwrap(), 0);
        assert_eq!(worker.receive(&|| true), Err(Stopped::Cancelled));
        let process = worker.process.unwrap();
        drop(worker);
        assert!(rustix::process::test_kill_process(process).is_err());
    }
}
