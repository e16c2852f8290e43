//! Landlock for writes, and seccomp for the network.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr,
};
use rustix::fs::{FileType, Mode, OFlags, ResolveFlags};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    TargetArch,
};

use super::Support;

/// What ordinary programs write to, and where nothing can be stored.
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts"];

/// Where semaphores and shared memory are made, as Python's `multiprocessing` does.
const SHARED_MEMORY: &str = "/dev/shm";

/// What root keeps of its powers: enough to build and to unpack. The others reach around Landlock, to
/// the kernel or to the memory and the variables of other processes.
const KEPT_POWERS: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// Set in the number of a system call that is made through the x32 interface of an x86-64 kernel.
const X32: i64 = 0x4000_0000;

/// A ruleset that forbids every write that this kernel can. The first version of Landlock is passed
/// over: it forbids moving a file to another folder, which builds rely on.
fn ruleset() -> Option<(ABI, RulesetCreated)> {
    [ABI::V3, ABI::V2].into_iter().find_map(|abi| {
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        Some((abi, strict.handle_access(AccessFs::from_write(abi)).ok()?.create().ok()?))
    })
}

pub(crate) fn write_support() -> Support {
    match ruleset() {
        Some((ABI::V3, _)) => Support::Full,
        Some(_) => Support::Partial("before Linux 6.2, Landlock cannot keep a file from being truncated"),
        None => Support::None("Landlock is missing or turned off (it needs Linux 5.19 or later)"),
    }
}

/// Why the network cannot be cut, if it cannot.
pub(crate) fn network_flaw() -> Option<&'static str> {
    let status = std::fs::read_to_string("/proc/self/status");
    if status.is_ok_and(|status| !status.contains("\nSeccomp:")) {
        return Some("this kernel has no seccomp");
    }
    network_filter().err().map(|_| "there is no seccomp filter for this processor")
}

/// Refuses every socket but a Unix one, and io_uring, which can make sockets unseen.
fn network_filter() -> Result<BpfProgram, seccompiler::BackendError> {
    let arch = TargetArch::try_from(std::env::consts::ARCH)?;
    let is_not_unix =
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, libc::AF_UNIX as u64)?;
    let mut rules = BTreeMap::from([
        (libc::SYS_socket, vec![SeccompRule::new(vec![is_not_unix])?]),
        (libc::SYS_io_uring_setup, Vec::new()),
    ]);
    if arch == TargetArch::x86_64 {
        rules.extend(rules.clone().into_iter().map(|(number, rules)| (number | X32, rules)));
    }
    SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(libc::EPERM as u32), arch)?
        .try_into()
}

/// Rules that are ready for a child to enter.
pub(crate) struct Sandbox {
    writes: Option<OwnedFd>,
    network: Option<BpfProgram>,
}

impl Sandbox {
    /// With `writable`, a list of real paths, nothing else can be written but harmless devices.
    pub(crate) fn new(writable: Option<&[PathBuf]>, is_offline: bool) -> io::Result<Self> {
        let network = is_offline.then(network_filter).transpose().map_err(io::Error::other)?;
        Ok(Self { writes: writable.map(write_rules).transpose()?, network })
    }

    /// Confines the calling thread for good. It only makes system calls, so it is safe after a fork.
    #[expect(
        unsafe_code,
        reason = "the crate's own way to enter a ruleset makes no promise to be safe after a fork"
    )]
    pub(crate) fn enter(&self) -> io::Result<()> {
        if self.writes.is_some() || self.network.is_some() {
            set_no_new_privs(true)?;
            let mut powers = capabilities(None)?;
            for set in [&mut powers.effective, &mut powers.permitted, &mut powers.inheritable] {
                *set &= KEPT_POWERS;
            }
            set_capabilities(None, powers)?;
        }
        if let Some(ruleset) = &self.writes {
            // SAFETY: the call takes only numbers, and the descriptor is open.
            if unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0_u32) } != 0 {
                return Err(io::Error::last_os_error());
            }
        }
        let applied = self.network.as_deref().map_or(Ok(()), seccompiler::apply_filter);
        applied.map_err(|_| io::Error::last_os_error())
    }
}

fn write_rules(writable: &[PathBuf]) -> io::Result<OwnedFd> {
    let unavailable = || io::Error::other("Landlock is not available");
    let (abi, mut rules) = ruleset().ok_or_else(unavailable)?;
    let of_files = AccessFs::from_write(abi) & AccessFs::from_file(abi);
    // A device that root made in the workspace would be a way to the whole disk.
    let of_folders = AccessFs::from_write(abi) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let mut allow = |place: OwnedFd, access: BitFlags<AccessFs>| {
        (&mut rules).add_rule(PathBeneath::new(place, access)).map(drop).map_err(io::Error::other)
    };

    for device in DEVICES.iter().filter_map(|device| open(Path::new(device), ResolveFlags::empty()).ok()) {
        allow(device, of_files)?;
    }
    for path in writable {
        // These paths are real, so a link in one was put there since they were resolved.
        let place = open(path, ResolveFlags::NO_SYMLINKS).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open {}: {error}", path.display()))
        })?;
        let is_folder = FileType::from_raw_mode(rustix::fs::fstat(&place)?.st_mode).is_dir();
        allow(place, if is_folder { of_folders } else { of_files })?;
    }
    if let Some(folder) =
        open(Path::new(SHARED_MEMORY), ResolveFlags::empty()).ok().filter(|_| !writable.is_empty())
    {
        allow(folder, of_folders)?;
    }
    Option::from(rules).ok_or_else(unavailable)
}

fn open(path: &Path, resolve: ResolveFlags) -> io::Result<OwnedFd> {
    Ok(rustix::fs::openat2(rustix::fs::CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), resolve)?)
}
