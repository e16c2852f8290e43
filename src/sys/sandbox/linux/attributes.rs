//! Keeps a command from changing the mode, owner, times or extended attributes of a file that it may not write.
//!
//! Landlock has no rule for these changes, and with namespaces the read-only mounts prevent them. Without
//! namespaces, seccomp holds each such call until a thread here has looked at the file that it names. A
//! program that swaps the path in between can get past this, so it stops mistakes and ordinary scripts, and
//! not code that is written to escape.

#![expect(unsafe_code, reason = "no crate that is in use wraps seccomp's notifications")]

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
use rustix::io::{Errno, retry_on_intr};
use seccompiler::BpfProgram;

use super::Prepared;
use super::vfork::checked;

/// How a call names its file.
#[derive(Clone, Copy)]
enum Naming {
    /// The first argument is a descriptor.
    Descriptor,
    /// The first argument is a path.
    Path,
    /// The first argument is a path, and a link at its end is not followed.
    Link,
    /// The first two arguments are a folder's descriptor and a path. The argument at this index has flags.
    At(Option<usize>),
}

/// The calls that libc has no name for on every processor. Their numbers are the same on all.
const FCHMODAT2: i64 = 452;
const SETXATTRAT: i64 = 463;
const REMOVEXATTRAT: i64 = 466;

const CALLS: &[(i64, Naming)] = &[
    (libc::SYS_fchmod, Naming::Descriptor),
    (libc::SYS_fchown, Naming::Descriptor),
    (libc::SYS_fsetxattr, Naming::Descriptor),
    (libc::SYS_fremovexattr, Naming::Descriptor),
    (libc::SYS_setxattr, Naming::Path),
    (libc::SYS_removexattr, Naming::Path),
    (libc::SYS_lsetxattr, Naming::Link),
    (libc::SYS_lremovexattr, Naming::Link),
    (libc::SYS_fchmodat, Naming::At(None)),
    (FCHMODAT2, Naming::At(Some(3))),
    (libc::SYS_fchownat, Naming::At(Some(4))),
    (libc::SYS_utimensat, Naming::At(Some(3))),
    (SETXATTRAT, Naming::At(Some(2))),
    (REMOVEXATTRAT, Naming::At(Some(2))),
];

/// Newer processors have only the calls above.
const OLDER_CALLS: &[(i64, Naming)] = cfg_select! {
    target_arch = "x86_64" => &[
        (libc::SYS_chmod, Naming::Path),
        (libc::SYS_chown, Naming::Path),
        (libc::SYS_lchown, Naming::Link),
        (libc::SYS_utime, Naming::Path),
        (libc::SYS_utimes, Naming::Path),
        (libc::SYS_futimesat, Naming::At(None)),
    ],
    _ => &[],
};

/// The numbers of the calls that have to be held.
pub(super) fn calls() -> impl Iterator<Item = i64> {
    CALLS.iter().chain(OLDER_CALLS).map(|(number, _)| *number)
}

/// Puts the calling process under `filter`, and gives the descriptor on which its held calls arrive. It only makes
/// system calls. It gives `None` if a container or another toolrack listens already, since only one can.
pub(super) fn hold(filter: &BpfProgram) -> io::Result<Option<OwnedFd>> {
    rustix::thread::set_no_new_privs(true)?;
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut().cast() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the kernel only reads the program, which is alive and has the layout that it expects.
    match checked(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    }) {
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(listener) => Ok(Some(unsafe { OwnedFd::from_raw_fd(listener as i32) })),
        Err(error) if error.kind() == io::ErrorKind::ResourceBusy => Ok(None),
        Err(error) => Err(error),
    }
}

/// Answers the calls that arrive on `listener`, until the last process of the command has ended.
pub(super) fn answer_all(listener: OwnedFd, prepared: Arc<Prepared>) {
    let answer = move || {
        let mut waiting = [PollFd::new(&listener, PollFlags::IN)];
        while retry_on_intr(|| poll(&mut waiting, None)).is_ok()
            && waiting[0].revents().contains(PollFlags::IN)
        {
            answer_one(&listener, &prepared);
        }
    };
    // With no thread the listener is closed, and the kernel then fails those calls.
    std::thread::Builder::new().spawn(answer).ok();
}

fn answer_one(listener: &OwnedFd, prepared: &Prepared) {
    // SAFETY: the structure holds only numbers, and the kernel wants it zeroed.
    let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: this request fills that structure. It fails if the caller was killed meanwhile.
    if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) } != 0 {
        return;
    }
    let is_free = |file: &Path| {
        let has_no_place = file.is_relative() || file.as_os_str().as_encoded_bytes().starts_with(b"/memfd:");
        has_no_place || prepared.layout.access(file).is_writable()
    };
    let mut response = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
    match named_file(call.pid, &call.data) {
        Ok(file) if is_free(&file) => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
        Ok(_) => response.error = -Errno::ACCESS.raw_os_error(),
        Err(error) => response.error = -Errno::from_io_error(&error).unwrap_or(Errno::ACCESS).raw_os_error(),
    }
    // SAFETY: this request reads that structure.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) };
}

/// The real path of the file that a call of the thread `caller` names.
fn named_file(caller: u32, call: &libc::seccomp_data) -> io::Result<PathBuf> {
    let known = CALLS.iter().chain(OLDER_CALLS).find(|(number, _)| *number == i64::from(call.nr));
    let arguments = call.args;
    let (folder, address, is_followed) = match known.ok_or(Errno::NOSYS)?.1 {
        Naming::Descriptor => (arguments[0] as i32, 0, true),
        Naming::Path => (libc::AT_FDCWD, arguments[0], true),
        Naming::Link => (libc::AT_FDCWD, arguments[0], false),
        Naming::At(flags) => {
            let flags = flags.map_or(0, |index| arguments[index] as i32);
            (arguments[0] as i32, arguments[1], flags & libc::AT_SYMLINK_NOFOLLOW == 0)
        }
    };
    let link_to = |descriptor: i32| match descriptor {
        libc::AT_FDCWD => format!("/proc/{caller}/cwd"),
        _ => format!("/proc/{caller}/fd/{descriptor}"),
    };
    let mut buffer = [0; libc::PATH_MAX as usize];
    if address != 0 {
        File::open(format!("/proc/{caller}/mem"))?.read_at(&mut buffer, address)?;
    }
    let path = CStr::from_bytes_until_nul(&buffer).map_err(|_| Errno::NAMETOOLONG)?;
    if path.is_empty() {
        return fs::read_link(link_to(folder));
    }
    // The C library names a descriptor in this way. Here it would be taken for one of this process.
    let own_descriptor = path.to_str().ok().and_then(|path| path.strip_prefix("/proc/self/fd/"));
    if let Some(Ok(number)) = own_descriptor.map(str::parse) {
        return fs::read_link(link_to(number));
    }
    let mut flags = OFlags::PATH | OFlags::CLOEXEC;
    let start = if path.to_bytes().starts_with(b"/") { "/".to_owned() } else { link_to(folder) };
    let start = rustix::fs::open(start, flags, Mode::empty())?;
    flags.set(OFlags::NOFOLLOW, !is_followed);
    let file = openat2(start, path, flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS)?;
    fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
}
