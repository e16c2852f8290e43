//! Gives a new file the owner, the permissions and the extended attributes of the file that it replaces.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};

use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr};
use rustix::io::Errno;

/// These attributes vouch for the old contents, and the kernel would drop or redo them on any write.
const OF_THE_CONTENTS: [&[u8]; 4] =
    [b"security.capability", b"security.ima", b"security.evm", b"com.apple.decmpfs"];

/// Copies all that it can from `old` to `new`, which is private so far and has its contents.
///
/// # Errors
/// The error is about the first thing that could not be copied, such as another user's ownership.
pub(crate) fn copy(old: &File, new: &File) -> io::Result<()> {
    let wanted = old.metadata()?;
    let found = new.metadata()?;
    // The group comes first, since the list and the mode give it rights.
    let group = if wanted.gid() == found.gid() { Ok(()) } else { fchown(new, None, Some(wanted.gid())) };
    let extended = copy_extended(old, new);
    let owner = if wanted.uid() == found.uid() { Ok(()) } else { fchown(new, Some(wanted.uid()), None) };
    // The mode comes last, since a change of owner clears the set-id bits.
    let has_mode = wanted.mode() == new.metadata()?.mode();
    let mode = if has_mode { Ok(()) } else { new.set_permissions(wanted.permissions()) };
    group.and(extended).and(owner).and(mode)
}

/// On Linux an access control list is one of the extended attributes.
fn copy_extended(old: &File, new: &File) -> io::Result<()> {
    let wanted = extended(old)?;
    let found = extended(new)?;
    // A new file inherits its folder's default list, which the old one may have been rid of.
    for name in found.keys().filter(|name| name.starts_with(b"system.") && !wanted.contains_key(*name)) {
        fremovexattr(new, &name[..])?;
    }
    // Setting `user.*` takes the permission to write, which a list in `system.*` may take away.
    for (name, value) in wanted.iter().rev().filter(|(name, value)| found.get(*name) != Some(value)) {
        fsetxattr(new, &name[..], value, XattrFlags::empty())?;
    }
    #[cfg(target_os = "macos")]
    copy_access_list(old, new)?;
    Ok(())
}

fn extended(file: &File) -> io::Result<BTreeMap<Vec<u8>, Vec<u8>>> {
    let names = match read_all(|buffer| flistxattr(file, buffer)) {
        Err(Errno::NOTSUP | Errno::NOSYS) => Vec::new(),
        names => names?,
    };
    let names =
        names.split(|byte| *byte == 0).filter(|name| !name.is_empty() && !OF_THE_CONTENTS.contains(name));
    names.map(|name| Ok((name.to_owned(), read_all(|buffer| fgetxattr(file, name, buffer))?))).collect()
}

/// Gives `read` ever larger buffers, until what it has fits into one.
fn read_all(read: impl Fn(&mut [u8]) -> Result<usize, Errno>) -> Result<Vec<u8>, Errno> {
    let mut buffer = vec![0; 1024];
    loop {
        match read(&mut buffer) {
            // macOS gives as much of a resource fork as fits, with no error.
            Ok(length) if length < buffer.len() => return Ok(buffer[..length].to_vec()),
            Ok(_) | Err(Errno::RANGE) => buffer.resize(buffer.len() * 4, 0),
            Err(error) => return Err(error),
        }
    }
}

#[cfg(target_os = "macos")]
#[expect(unsafe_code, reason = "macOS keeps access control lists apart, behind its C library")]
fn copy_access_list(old: &File, new: &File) -> io::Result<()> {
    use std::ffi::{c_int, c_void};
    use std::os::fd::AsRawFd;

    const COPYFILE_ACL: u32 = 1;
    unsafe extern "C" {
        fn fcopyfile(from: c_int, to: c_int, state: *mut c_void, flags: u32) -> c_int;
    }
    // SAFETY: both descriptors are open for the whole call, and the state may be null.
    let result = unsafe { fcopyfile(old.as_raw_fd(), new.as_raw_fd(), std::ptr::null_mut(), COPYFILE_ACL) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
