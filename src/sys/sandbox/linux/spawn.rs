//! Starts a program in a sandbox.

#![expect(unsafe_code, reason = "only code that runs in the child can confine it and not its parent")]

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;

use rustix::io::fcntl_dupfd_cloexec;
use rustix::process::{Pid, chdir, getpid};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};

use super::vfork::{self, Program, Stack, c_string, checked};
use super::{Child, Sandbox, attributes, filters};
use crate::sys::process::Job;
use crate::sys::sandbox::Prepare;

/// The capabilities that root keeps, which are enough to build and to unpack. The others would reach around
/// the sandbox, to its mounts, to the kernel, or to the memory and the variables of other processes.
const KEPT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

impl Sandbox {
    /// Starts `job` as a child of this process, with `streams` as its stdin, stdout and stderr. After an error
    /// nothing has run.
    pub(crate) fn start(
        &self,
        job: &Job<'_>,
        mut streams: [OwnedFd; 3],
        prepare: Prepare,
    ) -> io::Result<Child> {
        let program = Program::new(job)?;
        let folder = c_string(job.folder)?;
        // In a host that has closed a standard stream, one of our descriptors may have the number that
        // another is to get.
        for stream in streams.iter_mut().filter(|stream| stream.as_raw_fd() < 3) {
            *stream = fcntl_dupfd_cloexec(&*stream, 3)?;
        }

        let mut id_inside = Pid::INIT;
        let mut become_program = || {
            id_inside = getpid();
            let [stdin, stdout, stderr] = &streams;
            dup2_stdin(stdin)?;
            dup2_stdout(stdout)?;
            dup2_stderr(stderr)?;
            vfork::inherit_only_streams();
            prepare()?;
            self.confine()?;
            chdir(&*folder)?;
            program.exec()
        };
        let mut stack = Stack::new();
        let (process, result) = match &self.prepared {
            // SAFETY: the closure only makes system calls.
            None => unsafe { vfork::run(0, &mut stack, &mut become_program) }?,
            Some(prepared) => {
                // A process cannot enter a pid namespace, but only start another there. And only one that shares
                // our descriptors can give us a listener. So a short-lived process does that, and starts the program.
                let held_calls = prepared.namespaces.is_none().then(filters::for_attributes).flatten();
                let mut listener = None;
                let mut started = None;
                let mut start_inside = || {
                    if let Some((namespaces, mounts)) = &prepared.namespaces {
                        namespaces.enter(Some(mounts.as_fd()))?;
                    }
                    if let Some(filter) = &held_calls {
                        listener = attributes::hold(filter)?;
                    }
                    // SAFETY: the closure only makes system calls.
                    started =
                        Some(unsafe { vfork::run(libc::CLONE_PARENT, &mut stack, &mut become_program) }?);
                    Ok(())
                };
                // SAFETY: this closure too only makes system calls.
                unsafe { vfork::run_to_end(&mut start_inside) }?;
                if let Some(listener) = listener {
                    attributes::answer_all(listener, Arc::clone(prepared));
                }
                started.ok_or(io::ErrorKind::Interrupted)?
            }
        };
        result.inspect_err(|_| vfork::reap(process))?;
        Ok(Child::new(process, id_inside))
    }

    /// Confines the calling process for good. It only makes system calls.
    fn confine(&self) -> io::Result<()> {
        if self.prepared.is_none() && self.filters.is_empty() {
            return Ok(());
        }
        set_no_new_privs(true)?;
        let mut sets = capabilities(None)?;
        for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
            *set &= KEPT_CAPABILITIES;
        }
        set_capabilities(None, sets)?;
        if let Some(prepared) = &self.prepared {
            let ruleset = prepared.rules.ruleset.as_raw_fd();
            // SAFETY: the call takes only numbers, and the descriptor is open. The crate's own way to enter a
            // ruleset makes no promise not to allocate.
            checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0_u32) })?;
        }
        for filter in &self.filters {
            seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())?;
        }
        Ok(())
    }
}
