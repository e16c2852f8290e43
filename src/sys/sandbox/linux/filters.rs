//! The seccomp filters, for what Landlock has no rules for.

use std::collections::BTreeMap;
use std::io;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch,
};

/// Set in the number of a system call that is made through the x32 interface of an x86-64 kernel.
const X32: i64 = 0x4000_0000;

const REFUSE: SeccompAction = SeccompAction::Errno(libc::EPERM as u32);

/// Why the network cannot be cut, if it cannot.
pub(crate) fn network_obstacle() -> Option<&'static str> {
    let status = std::fs::read_to_string("/proc/self/status");
    if status.is_ok_and(|status| !status.contains("\nSeccomp:")) {
        return Some("this kernel has no seccomp");
    }
    network_filter().err().map(|_| "there is no seccomp filter for this processor")
}

/// The filters that cut the network if `is_offline`.
pub(super) fn for_network(is_offline: bool) -> io::Result<Vec<BpfProgram>> {
    is_offline.then(network_filter).into_iter().collect::<Result<_, _>>().map_err(io::Error::other)
}

/// Refuses every socket but a Unix one, and io_uring, which can make sockets unseen.
fn network_filter() -> Result<BpfProgram, BackendError> {
    let is_not_unix =
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, libc::AF_UNIX as u64)?;
    refusing(BTreeMap::from([
        (libc::SYS_socket, vec![SeccompRule::new(vec![is_not_unix])?]),
        (libc::SYS_io_uring_setup, Vec::new()),
    ]))
}

/// Keeps a process from changing the limit by which it is known as a command's. It gives `None` on a processor
/// that has no filters.
pub(super) fn for_marks() -> Option<BpfProgram> {
    let is_mark = |argument| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, libc::RLIMIT_LOCKS as u64)
    };
    let filter = || {
        let sets_it = SeccompCondition::new(2, SeccompCmpArgLen::Qword, SeccompCmpOp::Ne, 0)?;
        refusing(BTreeMap::from([
            (libc::SYS_setrlimit, vec![SeccompRule::new(vec![is_mark(0)?])?]),
            (libc::SYS_prlimit64, vec![SeccompRule::new(vec![is_mark(1)?, sets_it])?]),
        ]))
    };
    filter().ok().map(sparing_other_processors)
}

/// Holds the calls that change a file's attributes, for a listener to answer. It gives `None` on a processor that
/// has no filters.
pub(super) fn for_attributes() -> Option<BpfProgram> {
    let mut program =
        refusing(super::attributes::calls().map(|number| (number, Vec::new())).collect()).ok()?;
    // seccompiler has no action for notifying a listener.
    replace_action(&mut program, REFUSE.into(), libc::SECCOMP_RET_USER_NOTIF);
    Some(sparing_other_processors(program))
}

/// Lets programs for another processor through. seccompiler would kill them, and 32-bit tools have to keep
/// working.
fn sparing_other_processors(mut program: BpfProgram) -> BpfProgram {
    replace_action(&mut program, libc::SECCOMP_RET_KILL_PROCESS, libc::SECCOMP_RET_ALLOW);
    program
}

fn replace_action(program: &mut BpfProgram, old: u32, new: u32) {
    let returns = program.iter_mut().filter(|instruction| u32::from(instruction.code) == libc::BPF_RET);
    for instruction in returns.filter(|instruction| instruction.k == old) {
        instruction.k = new;
    }
}

fn refusing(mut calls: BTreeMap<i64, Vec<SeccompRule>>) -> Result<BpfProgram, BackendError> {
    let arch = TargetArch::try_from(std::env::consts::ARCH)?;
    if arch == TargetArch::x86_64 {
        calls.extend(calls.clone().into_iter().map(|(number, rules)| (number | X32, rules)));
    }
    SeccompFilter::new(calls, SeccompAction::Allow, REFUSE, arch)?.try_into()
}
