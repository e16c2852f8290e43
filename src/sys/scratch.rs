//! A private temporary folder that is cleared away even if its owner is killed.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::sys::ids::random;
use crate::sys::resource::SessionResource;

/// A process that has just been killed may still finish a write, which makes a removal fail.
const REMOVAL_ATTEMPTS: usize = 20;

/// A temporary folder, which is removed on drop. It is locked while it lives, so one without a lock has been
/// abandoned.
pub(crate) struct Scratch {
    path: PathBuf,
    _lock: File,
}

impl Scratch {
    /// Makes a folder in `parent`, and removes the abandoned folders there that have the same `prefix`.
    pub(crate) fn new(parent: &Path, prefix: &str) -> io::Result<Self> {
        sweep(parent, prefix);
        let name = format!("{prefix}{:08x}", random() as u32);
        // The folder gets its name only once it is locked, or another process's sweep could remove it.
        let unlocked = parent.join(format!(".{name}"));
        let path = parent.join(name);
        DirBuilder::new().mode(0o700).create(&unlocked)?;
        let lock = File::open(&unlocked)?;
        lock.lock()?;
        fs::rename(unlocked, &path)?;
        Ok(Self { path, _lock: lock })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

/// Whether some process holds a folder in `parent` that has this `prefix`.
#[cfg(feature = "terminal")]
pub(crate) fn is_in_use(parent: &Path, prefix: &str) -> bool {
    fs::read_dir(parent).into_iter().flatten().flatten().any(|entry| {
        entry.file_name().to_string_lossy().trim_start_matches('.').starts_with(prefix)
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_err())
    })
}

fn sweep(parent: &Path, prefix: &str) {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_abandoned = entry.file_name().to_string_lossy().starts_with(prefix)
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok());
        if is_abandoned {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
}

impl SessionResource for Scratch {
    fn end(&self) {
        for _ in 0..REMOVAL_ATTEMPTS {
            if fs::remove_dir_all(&self.path).is_ok() || !self.path.exists() {
                return;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.end();
    }
}
