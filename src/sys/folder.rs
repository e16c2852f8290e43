//! Reaches files through folder handles, and never through a link.
//!
//! A path that was judged with its links resolved is walked here one name at a time. If a link has
//! appeared on it since, the walk fails, so what is opened is what was judged.

use std::ffi::OsStr;
use std::fs::{File, TryLockError};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Component, Path};
use std::time::{Duration, Instant};

use rustix::fs::{self, Access, AtFlags, FileType, Mode, OFlags, RenameFlags, Stat};
use rustix::io::Errno;

/// On Linux a handle needs no permission to list the folder.
#[cfg(target_os = "linux")]
const HANDLE: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const HANDLE: OFlags = OFlags::RDONLY;

const ALWAYS: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

/// A folder is locked for a check and a rename, so whoever keeps its lock longer than this is another program.
const LOCK_TIMEOUT: Duration = Duration::from_millis(200);

/// What a name in a folder stands for.
pub(crate) enum Kind {
    File,
    Folder,
    Link,
    /// A FIFO, socket or device.
    Special,
}

/// One state of one file. Replacing the file or writing to it gives another status.
#[derive(Clone, Copy)]
pub(crate) struct Status(Stat);

impl Status {
    pub(super) fn of(file: &File) -> io::Result<Self> {
        Ok(Self(fs::fstat(file)?))
    }

    pub(crate) fn kind(&self) -> Kind {
        match FileType::from_raw_mode(self.0.st_mode) {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Folder,
            FileType::Symlink => Kind::Link,
            _ => Kind::Special,
        }
    }

    pub(crate) fn has_other_names(&self) -> bool {
        self.0.st_nlink > 1
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let key =
            |Self(stat): &Self| (stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime, stat.st_mtime_nsec);
        key(self) == key(other)
    }

    /// Whether both are statuses of one file, whatever has been written to it in between.
    pub(crate) fn is_same_file(&self, other: &Self) -> bool {
        self.0.st_dev == other.0.st_dev && self.0.st_ino == other.0.st_ino
    }
}

/// An open file or folder, whose lock is given up when it is dropped.
pub(super) struct Unlocking(pub(super) File);

impl Drop for Unlocking {
    fn drop(&mut self) {
        // Closing would not do while a child that another thread has just forked shares the handle.
        self.0.unlock().ok();
    }
}

pub(crate) struct Folder(OwnedFd);

impl Folder {
    /// The folder that holds the absolute, link-free `path`, and the name in it.
    pub(crate) fn holding(path: &Path) -> io::Result<(Self, &OsStr)> {
        Self::walk(path, Self::enter)
    }

    /// Opens the file at the absolute, link-free `path` for reading.
    pub(crate) fn open_path(path: &Path) -> io::Result<File> {
        Self::holding(path).and_then(|(folder, name)| folder.open(name))
    }

    /// Like [`Self::holding`], with `step` going from each folder to the next.
    pub(super) fn walk(
        path: &Path,
        mut step: impl FnMut(&Self, &OsStr) -> io::Result<Self>,
    ) -> io::Result<(Self, &OsStr)> {
        let (above, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
        let mut folder = Self(fs::open("/", HANDLE | ALWAYS | OFlags::DIRECTORY, Mode::empty())?);
        for part in above.components() {
            folder = match part {
                Component::RootDir => continue,
                Component::Normal(name) => step(&folder, name)?,
                _ => return Err(io::ErrorKind::InvalidInput.into()),
            };
        }
        Ok((folder, name))
    }

    pub(super) fn enter(&self, name: &OsStr) -> io::Result<Self> {
        Ok(Self(fs::openat(&self.0, name, HANDLE | ALWAYS | OFlags::DIRECTORY, Mode::empty())?))
    }

    pub(super) fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    /// Returns the status of `name`, or `None` if nothing has that name.
    pub(crate) fn status(&self, name: &OsStr) -> io::Result<Option<Status>> {
        match fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            stat => Ok(Some(Status(stat?))),
        }
    }

    /// Opens a file for reading, without waiting if it has become a FIFO.
    pub(crate) fn open(&self, name: &OsStr) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | ALWAYS;
        Ok(fs::openat(&self.0, name, flags, Mode::empty())?.into())
    }

    /// Opens a file for reading and writing in place.
    pub(super) fn open_to_write(&self, name: &OsStr) -> io::Result<File> {
        let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::NOCTTY | ALWAYS;
        Ok(fs::openat(&self.0, name, flags, Mode::empty())?.into())
    }

    /// Gets the folder's names onto the disk.
    pub(super) fn sync(&self) -> io::Result<()> {
        super::save::sync_opened(self.open(".".as_ref()))
    }

    /// Keeps others from renaming in the folder until the result is dropped. Returns `None` if the folder
    /// cannot be locked, or if another program keeps it locked.
    pub(super) fn lock_briefly(&self) -> Option<Unlocking> {
        let folder = self.open(".".as_ref()).ok()?;
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            match folder.try_lock() {
                Ok(()) => return Some(Unlocking(folder)),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_micros(100));
                }
                Err(_) => return None,
            }
        }
    }

    /// Whether the process could write the file in place. Replacing it by a rename does not check that.
    pub(crate) fn may_write(&self, name: &OsStr) -> bool {
        fs::accessat(&self.0, name, Access::WRITE_OK, AtFlags::empty()) != Err(Errno::ACCESS)
    }

    /// Makes a file for the user alone, or else with the mode that the umask leaves.
    pub(super) fn create(&self, name: &OsStr, private: bool) -> io::Result<File> {
        let mode = Mode::from_raw_mode(if private { 0o600 } else { 0o666 });
        Ok(fs::openat(&self.0, name, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | ALWAYS, mode)?.into())
    }

    pub(super) fn create_folder(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::mkdirat(&self.0, name, Mode::from_raw_mode(0o777))?)
    }

    pub(super) fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        Ok(fs::renameat(&self.0, from, &self.0, to)?)
    }

    /// Renames into the folder `target`, and fails if `to` exists, on the file systems that can promise that.
    pub(super) fn move_to_new(&self, from: &OsStr, target: &Self, to: &OsStr) -> io::Result<()> {
        match fs::renameat_with(&self.0, from, &target.0, to, RenameFlags::NOREPLACE) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                Ok(fs::renameat(&self.0, from, &target.0, to)?)
            }
            renamed => Ok(renamed?),
        }
    }

    /// Gives the file `from` a second name in the folder `target`.
    pub(crate) fn link(&self, from: &OsStr, target: &Self, to: &OsStr) -> io::Result<()> {
        Ok(fs::linkat(&self.0, from, &target.0, to, AtFlags::empty())?)
    }

    pub(super) fn remove(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::empty())?)
    }

    pub(super) fn remove_folder(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_followed_neither_on_the_way_nor_at_the_end() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("real")).unwrap();
        std::fs::write(root.join("real/a"), "").unwrap();
        std::os::unix::fs::symlink("real", root.join("folder")).unwrap();
        std::os::unix::fs::symlink("real/a", root.join("file")).unwrap();
        let opens = |path| Folder::open_path(&root.join(path)).is_ok();
        assert_eq!(["real/a", "folder/a", "file"].map(opens), [true, false, false]);
    }
}
