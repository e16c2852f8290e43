//! Keeps runs that would do the same tasks out of one folder. A lock ends with its process.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::source::Shard;
use crate::cli::console::{self, Stop};

pub(super) struct Claim {
    folder: PathBuf,
    /// `None` on a file system that has no locks.
    held: Option<Held>,
}

struct Held(File);

impl Drop for Held {
    fn drop(&mut self) {
        // Closing would not do while a child that has just been forked shares the handle.
        self.0.unlock().ok();
    }
}

impl Claim {
    /// Claims `shard` of `output`. Beside it may run only the other shards of the same split.
    pub(super) fn new(output: &Path, shard: Shard) -> Result<Self, Stop> {
        let folder = output.join(".locks");
        let claim = || {
            fs::create_dir_all(&folder)?;
            let _alone = wait_for(&folder)?;
            for entry in fs::read_dir(&folder)? {
                let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
                let other = name.to_string_lossy().replace("-of-", "/").parse::<Shard>().ok();
                if let Some(other) = other.filter(|other| other.count != shard.count)
                    && take(&path)?.is_none()
                {
                    return Ok(Err(other));
                }
            }
            io::Result::Ok(take(&folder.join(format!("{}-of-{}", shard.index, shard.count)))?.ok_or(shard))
        };
        let output = output.display();
        match claim() {
            Ok(Ok(held)) => Ok(Self { folder, held: Some(held) }),
            Ok(Err(Shard { index, count })) => {
                let share = if count == 1 { String::new() } else { format!(" as shard {index}/{count}") };
                Err(Stop::Unusable(format!(
                    "another batch is running in {output}{share}, and would do the same tasks: \
                     wait for it, or give another --output"
                )))
            }
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                console::tell(
                    "warning",
                    format!("{output} has no file locks, so take care to run each shard once"),
                );
                Ok(Self { folder, held: None })
            }
            Err(error) => Err(Stop::Unusable(format!("cannot use {output} as the output folder: {error}"))),
        }
    }

    /// Keeps the other shards from what they all share, until the result is dropped.
    pub(super) fn alone(&self) -> Result<impl Sized + use<>, Stop> {
        let turn = self.held.as_ref().map(|_| wait_for(&self.folder)).transpose();
        turn.map_err(|error| Stop::Unusable(format!("cannot lock {}: {error}", self.folder.display())))
    }
}

/// For writing, without which NFS gives no lock.
fn open(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}

fn wait_for(folder: &Path) -> io::Result<Held> {
    let file = open(&folder.join("folder"))?;
    file.lock().map(|()| Held(file))
}

fn take(path: &Path) -> io::Result<Option<Held>> {
    let file = open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(Held(file))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
