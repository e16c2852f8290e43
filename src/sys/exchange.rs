//! A folder through which small files go to and from confined commands.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use rustix::fs::{AtFlags, Mode, OFlags, openat, unlinkat};
use rustix::io::Errno;

const MAX_BYTES: u64 = 4 << 20;

/// A folder that commands may write. So no link in it is followed, and nothing in it is waited for or read
/// without limit.
pub(crate) struct Exchange {
    pub(crate) path: PathBuf,
    opened: File,
}

impl Exchange {
    /// Makes the folder.
    pub(crate) fn new(path: PathBuf) -> io::Result<Self> {
        std::fs::create_dir(&path)?;
        Ok(Self { opened: File::open(&path)?, path })
    }

    pub(crate) fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(openat(&self.opened, name, flags, Mode::empty())?);
        let found = file.metadata()?;
        if !found.is_file() || found.len() > MAX_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut bytes = Vec::with_capacity(found.len() as usize + 1);
        file.take(MAX_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Puts a new file at `name`. It is read-only, so a command can change it only by replacing it.
    pub(crate) fn replace(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let fresh = format!("{name}.new");
        match unlinkat(&self.opened, &fresh, AtFlags::empty()) {
            Ok(()) | Err(Errno::NOENT) => {}
            Err(cause) => return Err(cause.into()),
        }
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        File::from(openat(&self.opened, &fresh, flags, Mode::RUSR)?).write_all(bytes)?;
        Ok(rustix::fs::renameat(&self.opened, &fresh, &self.opened, name)?)
    }
}
