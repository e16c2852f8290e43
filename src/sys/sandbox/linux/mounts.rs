//! Makes the mount namespace that shows the file system as a layout has it.

#![expect(unsafe_code, reason = "mounts have to be made by a process that is inside the namespaces")]

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, mkdirat, openat, openat2, symlink};
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MountFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags,
    fsconfig_create, fsconfig_set_string, fsmount, fsopen, mount, move_mount, open_tree, unmount,
};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::namespaces::Namespaces;
use super::rules::reachable_sockets;
use super::vfork::{self, c_string, checked};
use crate::sys::path::real_path;
use crate::sys::sandbox::{Access, Layout};

/// How many sessions can each have their own changes to one overlaid folder at a time.
const MAX_OVERLAYS: usize = 16;

/// One mount, prepared so that making it takes only system calls.
struct Step {
    path: CString,
    source: Source,
    /// The mount, once it is made and until it is attached.
    made: Option<OwnedFd>,
    /// Whether the step is passed over if it fails, since its file may be gone by now.
    is_optional: bool,
}

enum Source {
    /// A mount of what is at the step's path, as writable as it is outside.
    Writable,
    /// What is at this path, read-only.
    ReadOnly(CString),
    /// A folder that holds nothing but these folders and empty files, for later steps to mount on.
    EmptyFolder(Vec<(CString, bool)>),
    /// A link that leads nowhere, so that programs carry on as they do when the file is absent.
    Absent,
}

/// The link that stands in for a hidden file. It is on a file system that is mounted only while it is copied.
const ABSENT_FOLDER: &CStr = c"/proc";
const ABSENT_LINK: &CStr = c"/proc/absent";
const ABSENT_TARGET: &CStr = c"/hidden/by/the/sandbox";

/// Gives a handle on a new mount namespace.
pub(super) fn make(namespaces: &Namespaces, layout: &Layout) -> io::Result<OwnedFd> {
    let mut steps = steps(layout)?;
    let pinned = pinned_folders(layout).into_iter().map(c_string).collect::<io::Result<Vec<_>>>()?;
    // The namespaces' own `/proc` does not know a process that is outside their pid namespace.
    let outer_proc = open(c"/proc")?;
    let hides_a_file = steps.iter().any(|step| matches!(step.source, Source::Absent));
    let is_all_writable = layout.access(Path::new("/")).is_writable();
    let mut handle = None;
    let mut failed_at = None;
    let mut work = || {
        namespaces.enter(None)?;
        // SAFETY: the table of descriptors stays shared.
        unsafe { unshare_unsafe(UnshareFlags::NEWNS) }?;
        if hides_a_file {
            mount(c"tmpfs", ABSENT_FOLDER, c"tmpfs", MountFlags::empty(), None)?;
            symlink(ABSENT_TARGET, ABSENT_LINK)?;
        }
        // The copies are taken first, while what they copy is still writable and in sight.
        for (index, step) in steps.iter_mut().enumerate() {
            step.made = Some(step.source.make(&step.path).inspect_err(|_| failed_at = Some(index))?);
        }
        if hides_a_file {
            unmount(ABSENT_FOLDER, UnmountFlags::DETACH)?;
        }
        if !is_all_writable {
            change(CWD, c"/", Change::ReadOnly)?;
        }
        for folder in &pinned {
            attach(&copy(folder)?, folder)?;
        }
        for (index, step) in steps.iter_mut().enumerate() {
            let attached = step.made.take().map_or(Ok(()), |made| attach(&made, &step.path));
            if attached.is_err() && !step.is_optional {
                failed_at = Some(index);
                return attached;
            }
        }
        handle = Some(openat(&outer_proc, c"self/ns/mnt", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?);
        Ok(())
    };
    // SAFETY: the closure only makes system calls.
    let result = unsafe { vfork::run_to_end(&mut work) };
    result.map_err(|cause| {
        let path = failed_at.map_or("the file system".into(), |index| steps[index].path.to_string_lossy());
        io::Error::new(cause.kind(), format!("cannot mount {path}: {cause}"))
    })?;
    handle.ok_or_else(|| io::ErrorKind::Interrupted.into())
}

/// Returns the mounts for `layout`. A folder comes before what is in it.
fn steps(layout: &Layout) -> io::Result<Vec<Step>> {
    let mut steps = Vec::new();
    // A mount on `/` would lie above where paths start, so that no path would lead into it.
    for (path, layer) in layout.0.iter().filter(|(path, _)| path.parent().is_some()) {
        let source = match &layer.access {
            Access::Writable | Access::Temporary => Source::Writable,
            Access::ReadOnly | Access::Shared => Source::ReadOnly(c_string(path)?),
            Access::ReplacedBy(link) => Source::ReadOnly(c_string(link)?),
            Access::Hidden if layer.is_folder => Source::EmptyFolder(places_within(path, layout)?),
            Access::Hidden => Source::Absent,
        };
        steps.push(Step { path: c_string(path)?, source, made: None, is_optional: false });
    }
    for socket in foreign_sockets(layout) {
        steps.push(Step { path: c_string(socket)?, source: Source::Absent, made: None, is_optional: true });
    }
    Ok(steps)
}

/// What the hidden `folder` has to hold, for the layers inside it to be mounted on. A folder comes before what is
/// in it, and each path comes with whether it is a folder.
fn places_within(folder: &Path, layout: &Layout) -> io::Result<Vec<(CString, bool)>> {
    let inner = layout.0.keys().filter_map(|path| path.strip_prefix(folder).ok());
    let needed: BTreeSet<_> =
        inner.flat_map(Path::ancestors).filter(|path| path.parent().is_some()).collect();
    let is_folder = |path: &Path| layout.0.get(&folder.join(path)).is_none_or(|layer| layer.is_folder);
    needed.into_iter().map(|path| Ok((c_string(path)?, is_folder(path)))).collect()
}

/// The writable folders on the way to a layer. If one could be renamed, another could take its place, with
/// other files at the protected paths.
///
/// The kernel renames no folder that has a mount on it, even where that mount is out of sight. So each gets
/// one that the writable mounts then cover, and files can still be moved in and out of it.
fn pinned_folders(layout: &Layout) -> BTreeSet<&Path> {
    let on_the_way = layout.0.keys().flat_map(|path| path.ancestors().skip(1));
    let is_movable = |folder: &&Path| !layout.0.contains_key(*folder) && layout.access(folder).is_writable();
    on_the_way.filter(is_movable).collect()
}

/// The sockets on which other programs listen now. Before its ninth version, Landlock cannot keep a command
/// from them.
fn foreign_sockets(layout: &Layout) -> BTreeSet<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let named: BTreeSet<_> = table.lines().filter_map(|line| Some(&line[line.find(" /")? + 1..])).collect();
    let is_foreign = |socket: &PathBuf| {
        !matches!(layout.access(socket), Access::Writable | Access::Shared | Access::Hidden)
            && !reachable_sockets(false).any(|folder| socket.starts_with(real_path(Path::new(folder))))
            && socket.metadata().is_ok_and(|found| found.file_type().is_socket())
    };
    named.into_iter().map(|path| real_path(Path::new(path))).filter(is_foreign).collect()
}

impl Source {
    /// Makes a mount that is not attached yet.
    fn make(&self, path: &CStr) -> io::Result<OwnedFd> {
        let made = match self {
            Self::Writable => return copy(path),
            Self::ReadOnly(path) => copy(path)?,
            Self::EmptyFolder(inner) => empty_folder(inner)?,
            Self::Absent => copy(ABSENT_LINK)?,
        };
        change(made.as_fd(), c"", Change::ReadOnly)?;
        Ok(made)
    }
}

fn empty_folder(inner: &[(CString, bool)]) -> io::Result<OwnedFd> {
    let system = fsopen(c"tmpfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    // It cannot be listed, so that a command learns that it is hidden rather than that it is empty.
    fsconfig_set_string(&system, c"mode", c"111")?;
    fsconfig_create(&system)?;
    let made = fsmount(&system, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?;
    for (path, is_folder) in inner {
        if *is_folder {
            mkdirat(&made, &**path, Mode::RWXU)?;
        } else {
            openat(&made, &**path, OFlags::CREATE | OFlags::CLOEXEC, Mode::RUSR)?;
        }
    }
    Ok(made)
}

/// Opens `path` itself, even if it is a link. A layout's paths are real, so a link on the way there was put in
/// by a command since, and is an error.
pub(super) fn open(path: &CStr) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

/// A new mount of what is at `path`, with the mounts inside it.
fn copy(path: &CStr) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_EMPTY_PATH;
    Ok(open_tree(open(path)?, c"", flags)?)
}

fn attach(made: &OwnedFd, path: &CStr) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(move_mount(made, c"", open(path)?, c"", flags)?)
}

/// A change to a mount, and to those inside it.
#[derive(Clone, Copy)]
pub(super) enum Change {
    ReadOnly,
    /// Mounts that are made outside appear in it, and none that is made in it appears outside.
    ReceiveOnly,
}

pub(super) fn change(folder: BorrowedFd<'_>, path: &CStr, change: Change) -> io::Result<()> {
    let mut attributes = libc::mount_attr { attr_set: 0, attr_clr: 0, propagation: 0, userns_fd: 0 };
    match change {
        Change::ReadOnly => attributes.attr_set = libc::MOUNT_ATTR_RDONLY,
        Change::ReceiveOnly => attributes.propagation = libc::MS_SLAVE as _,
    }
    let flags = libc::AT_RECURSIVE | libc::AT_EMPTY_PATH;
    let size = size_of_val(&attributes);
    let folder = folder.as_raw_fd();
    let attributes = &raw const attributes;
    // SAFETY: the path and the attributes are alive, and the size is theirs.
    let result =
        unsafe { libc::syscall(libc::SYS_mount_setattr, folder, path.as_ptr(), flags, attributes, size) };
    checked(result).map(drop)
}

/// Covers `folder`, in every mount namespace that is made from now on, with one that shows the same files and
/// keeps changes under `store`. Gives the new folder, and the lock on its part of `store`.
pub(super) fn overlay(namespaces: &Namespaces, folder: &Path, store: &Path) -> io::Result<(OwnedFd, File)> {
    let (place, lock) = free_place(store)?;
    let changes = place.join("changes");
    let work = place.join("work");
    // The option `volatile` spares a sync of the whole disk at the end, and leaves a mark that has to go.
    remove_work_folder(&work)?;
    fs::create_dir_all(&changes)?;
    fs::create_dir(&work)?;
    let text = |path: &Path| {
        let text = path.to_str().filter(|text| !text.contains([',', ':', '\\']));
        text.map(str::to_owned).ok_or(io::ErrorKind::InvalidFilename)
    };
    let layers = format!("lowerdir={},upperdir={}", text(folder)?, text(&changes)?);
    let options = CString::new(format!("{layers},workdir={},userxattr,volatile", text(&work)?))?;
    let folder = c_string(folder)?;

    let mut opened = None;
    let mut cover = || {
        namespaces.enter(None)?;
        mount(c"overlay", &*folder, c"overlay", MountFlags::empty(), &*options)?;
        opened = Some(open(&folder)?);
        Ok(())
    };
    // SAFETY: the closure only makes system calls.
    unsafe { vfork::run_to_end(&mut cover) }?;
    Ok((opened.ok_or(io::ErrorKind::Interrupted)?, lock))
}

/// The first folder in `store` that no other session uses, and a lock on it.
fn free_place(store: &Path) -> io::Result<(PathBuf, File)> {
    for number in 0..MAX_OVERLAYS {
        let place = store.join(number.to_string());
        fs::create_dir_all(&place)?;
        let lock = File::open(&place)?;
        if lock.try_lock().is_ok() {
            return Ok((place, lock));
        }
    }
    Err(io::ErrorKind::ResourceBusy.into())
}

fn remove_work_folder(work: &Path) -> io::Result<()> {
    // The kernel leaves folders there that their owner cannot enter.
    for inner in ["work", "work/incompat", "work/incompat/volatile"] {
        rustix::fs::chmod(work.join(inner), Mode::RWXU).ok();
    }
    if work.exists() { fs::remove_dir_all(work) } else { Ok(()) }
}
