//! Runs a function in a new process that shares this one's memory.
//!
//! `fork` copies the page tables, so its cost grows with the host's heap. This copies nothing, and the calling
//! thread waits until the new process has started a program or has exited.

#![expect(unsafe_code, reason = "the standard library has no process that shares memory")]

use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitOptions, waitpid};

use crate::sys::process::Job;

/// The size of a new process's stack. The functions that run on it are shallow, and keep nothing large.
const STACK_BYTES: usize = 64 << 10;

/// Linux has no signal with a higher number, except on MIPS.
const LAST_SIGNAL: c_int = 64;

/// Memory for one new process to run on. It is allocated beforehand, since such a process may start another.
pub(super) struct Stack(Box<[MaybeUninit<u128>]>);

impl Stack {
    pub(super) fn new() -> Self {
        Self(Box::new_uninit_slice(STACK_BYTES / size_of::<u128>()))
    }
}

struct Task<'a> {
    work: &'a mut dyn FnMut() -> io::Result<()>,
    result: io::Result<()>,
}

/// Runs `work` in a new process that is made with the `clone` flags `flags`, and has all signals blocked.
/// It gives that process, which the caller has to wait for, and what `work` gave if it returned.
///
/// # Safety
/// `work` may only make system calls. It must not allocate, take a lock or panic.
pub(super) unsafe fn run(
    flags: c_int,
    stack: &mut Stack,
    work: &mut dyn FnMut() -> io::Result<()>,
) -> io::Result<(Pid, io::Result<()>)> {
    extern "C" fn enter(task: *mut c_void) -> c_int {
        // SAFETY: this is the `Task` below, whose thread waits and does not touch it.
        let task = unsafe { &mut *task.cast::<Task<'_>>() };
        task.result = (task.work)();
        0
    }

    let mut task = Task { work, result: Ok(()) };
    let top = stack.0.as_mut_ptr_range().end.cast();
    let flags = flags | libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    let mut all = MaybeUninit::uninit();
    let mut before = MaybeUninit::uninit();
    // SAFETY: the sets are filled before they are read. The stack and the task outlive the new process's use
    // of them, since `CLONE_VFORK` holds this thread. No handler of the host can run there on this memory,
    // since the signals are blocked.
    let started = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let started = checked(libc::clone(enter, top, flags, (&raw mut task).cast()));
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        started
    };
    Ok((Pid::from_raw(started?).ok_or(io::ErrorKind::NotFound)?, task.result))
}

/// Like [`run`], for `work` that starts no program. The descriptors that it opens are this process's too.
///
/// # Safety
/// As for [`run`].
pub(super) unsafe fn run_to_end(work: &mut dyn FnMut() -> io::Result<()>) -> io::Result<()> {
    // SAFETY: the caller vouches for `work`.
    let (process, result) = unsafe { run(libc::CLONE_FILES, &mut Stack::new(), work) }?;
    reap(process);
    result
}

/// Waits for a process that has exited, or is about to.
pub(super) fn reap(process: Pid) {
    // This fails only in a host that has told the kernel to collect its children.
    retry_on_intr(|| waitpid(Some(process), WaitOptions::empty())).ok();
}

/// The result of a call that gives -1 on failure.
pub(super) fn checked<T: PartialEq + From<i8>>(result: T) -> io::Result<T> {
    if result == T::from(-1) { Err(io::Error::last_os_error()) } else { Ok(result) }
}

pub(super) fn c_string(text: impl AsRef<OsStr>) -> io::Result<CString> {
    Ok(CString::new(text.as_ref().as_bytes())?)
}

/// A program with its arguments and variables, in the form that the kernel takes.
pub(super) struct Program {
    /// The first argument is the program's path.
    arguments: Strings,
    variables: Strings,
}

struct Strings {
    _owned: Vec<CString>,
    /// A pointer to each string, and then a null pointer.
    pointers: Vec<*const c_char>,
}

impl Strings {
    fn new(texts: impl Iterator<Item = impl AsRef<OsStr>>) -> io::Result<Self> {
        let owned = texts.map(c_string).collect::<io::Result<Vec<_>>>()?;
        let pointers = owned.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect();
        Ok(Self { _owned: owned, pointers })
    }
}

impl Program {
    pub(super) fn new(job: &Job<'_>) -> io::Result<Self> {
        let arguments = std::iter::once(job.program.as_os_str()).chain(job.arguments.iter().map(OsStr::new));
        let variables = job.variables.iter().map(|(name, value)| [*name, *value].join(OsStr::new("=")));
        Ok(Self { arguments: Strings::new(arguments)?, variables: Strings::new(variables)? })
    }

    /// Replaces a process that [`run`] made with the program. It returns only if that fails.
    pub(super) fn exec(&self) -> io::Result<()> {
        // SAFETY: zeroes are a valid `sigaction`, and mean the default action. Both lists end with a null
        // pointer, and their texts are alive.
        unsafe {
            let default: libc::sigaction = std::mem::zeroed();
            for signal in 1..=LAST_SIGNAL {
                let mut action = default;
                libc::sigaction(signal, ptr::null(), &raw mut action);
                // Rust ignores SIGPIPE, and programs expect to be ended by it.
                if ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction) || signal == libc::SIGPIPE {
                    libc::sigaction(signal, &raw const default, ptr::null_mut());
                }
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, &raw const default.sa_mask, ptr::null_mut());
            let arguments = &self.arguments.pointers;
            libc::execve(arguments[0], arguments.as_ptr(), self.variables.pointers.as_ptr());
        }
        Err(io::Error::last_os_error())
    }
}

/// Keeps the program that this process starts from inheriting any descriptor but its standard streams.
pub(super) fn inherit_only_streams() {
    // SAFETY: the call takes only numbers, and closes nothing. A kernel before 5.11 refuses it, and then the
    // program inherits what the host has left open for its children, as any other does.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
}
