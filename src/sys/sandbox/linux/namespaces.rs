//! The user, pid and mount namespaces that the commands of one session share.
//!
//! Their first process is a `cat` that reads a pipe to which nothing is written. However toolrack ends, the pipe
//! closes and `cat` exits, and the kernel then kills every process of the pid namespace.

#![expect(unsafe_code, reason = "only a new process can be the first in a namespace")]

use std::ffi::{CStr, CString};
use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{MountFlags, mount};
use rustix::process::{PidfdFlags, Signal, chdir, getegid, geteuid, pidfd_open, pidfd_send_signal, setsid};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use rustix::thread::{
    CapabilitySet, LinkNameSpaceType, ThreadNameSpaceType, capabilities, move_into_link_name_space,
    move_into_thread_name_spaces,
};

use super::Child;
use super::mounts::{Change, change};
use super::vfork::{self, Program, Stack};
use crate::sys::process::{Job, SYSTEM_PATH};
use crate::sys::program;

pub(super) struct Namespaces {
    /// A handle on the first process.
    first: OwnedFd,
    /// The kinds of namespace in which the first process differs from this one.
    kinds: ThreadNameSpaceType,
    _pipe: PipeWriter,
    /// Dropping this reaps the first process.
    _child: Child,
}

impl Namespaces {
    /// Gives `None` where the system does not allow them, as in most containers.
    pub(super) fn new() -> io::Result<Option<Self>> {
        match Self::start() {
            Err(error) if is_temporary(&error) => Err(error),
            started => Ok(started.ok()),
        }
    }

    fn start() -> io::Result<Self> {
        let folder = Path::new("/");
        let cat = program::find("cat", Some(SYSTEM_PATH.as_ref()), folder).ok_or(io::ErrorKind::NotFound)?;
        let cat = Program::new(&Job { program: &cat, arguments: &[], variables: &[], folder })?;
        let (reader, writer) = io::pipe()?;
        // Root needs no user namespace, and in one it could not touch other users' files.
        let is_privileged = capabilities(None)?.effective.contains(CapabilitySet::SYS_ADMIN);
        let mut kinds = ThreadNameSpaceType::PROCESS_ID | ThreadNameSpaceType::MOUNT;
        kinds.set(ThreadNameSpaceType::USER, !is_privileged);
        let same_id = |id: u32| CString::new(format!("{id} {id} 1"));
        let user_map = same_id(geteuid().as_raw())?;
        let group_map = same_id(getegid().as_raw())?;

        let mut become_first = || {
            if !is_privileged {
                write(c"/proc/self/setgroups", c"deny")?;
                write(c"/proc/self/uid_map", &user_map)?;
                write(c"/proc/self/gid_map", &group_map)?;
            }
            // This has to come before any mount, or the mount would appear outside too.
            change(CWD, c"/", Change::ReceiveOnly)?;
            let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
            mount(c"proc", c"/proc", c"proc", flags, None)?;
            chdir(c"/")?;
            setsid()?;
            dup2_stdin(&reader)?;
            let nowhere = rustix::fs::open(c"/dev/null", OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
            dup2_stdout(&nowhere)?;
            dup2_stderr(&nowhere)?;
            vfork::inherit_only_streams();
            // SAFETY: this installs no handler. It has the kernel collect the orphans, which `cat` would not.
            unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
            cat.exec()
        };
        // SAFETY: the closure only makes system calls.
        let (process, result) =
            unsafe { vfork::run(kinds.bits().cast_signed(), &mut Stack::new(), &mut become_first) }?;
        let child = Child::new(process, process);
        result?;
        Ok(Self { first: pidfd_open(process, PidfdFlags::empty())?, kinds, _pipe: writer, _child: child })
    }

    /// Moves a process that [`vfork::run`] made into these namespaces, and then into the mount namespace
    /// `mounts`.
    pub(super) fn enter(&self, mounts: Option<BorrowedFd<'_>>) -> io::Result<()> {
        let mut kinds = self.kinds;
        kinds.set(ThreadNameSpaceType::MOUNT, mounts.is_none());
        move_into_thread_name_spaces(self.first.as_fd(), kinds)?;
        if let Some(mounts) = mounts {
            move_into_link_name_space(mounts, Some(LinkNameSpaceType::Mount))?;
        }
        Ok(())
    }

    pub(super) fn has_ended(&self) -> bool {
        poll(&mut [PollFd::new(&self.first, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
    }

    /// Kills every process in these namespaces.
    pub(super) fn end(&self) {
        // This fails only if they have ended already.
        pidfd_send_signal(&self.first, Signal::KILL).ok();
    }
}

impl Drop for Namespaces {
    fn drop(&mut self) {
        self.end();
    }
}

/// Whether `error` tells of a busy machine, which must not cost a session the stronger sandbox.
fn is_temporary(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::AGAIN | Errno::NOMEM | Errno::MFILE | Errno::NFILE))
}

fn write(path: &CStr, text: &CStr) -> io::Result<()> {
    let file = rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::write(file, text.to_bytes())?;
    Ok(())
}
