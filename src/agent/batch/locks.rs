//! Keeps two runs that would do the same tasks out of one output folder. A lock ends with its process.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::{BatchError, OnReport, Report, Shard};
use crate::agent::file_lock::try_lock;

/// One run's hold on its shard of an output folder.
pub(super) struct ShardLock {
    /// The folder of the lock files.
    folder: PathBuf,
    /// This is `None` on a file system that has no locks.
    file: Option<LockedFile>,
}

pub(super) struct LockedFile(File);

impl Drop for LockedFile {
    fn drop(&mut self) {
        // Closing the file would not unlock it while a child that has just been forked shares the handle.
        self.0.unlock().ok();
    }
}

impl ShardLock {
    /// Locks `shard` of `output`. Only the other shards of the same split may run beside it.
    pub(super) fn take(output: &Path, shard: Shard, on_report: &OnReport) -> Result<Self, BatchError> {
        let folder = output.join(".locks");
        match lock_shard(&folder, shard) {
            Ok(Ok(file)) => Ok(Self { folder, file: Some(file) }),
            Ok(Err(running)) => Err(BatchError::OutputInUse(output.into(), running)),
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                let message =
                    format!("{} has no file locks, so take care to run each shard once", output.display());
                on_report(Report::Warning(&message));
                Ok(Self { folder, file: None })
            }
            Err(error) => Err(BatchError::UnusableOutput(output.into(), error)),
        }
    }

    /// Keeps the other shards from the files that all shards share, until the result is dropped.
    pub(super) fn lock_folder(&self) -> Result<Option<LockedFile>, BatchError> {
        let locked = self.file.as_ref().map(|_| wait_for_folder(&self.folder)).transpose();
        locked.map_err(|error| BatchError::Lock(self.folder.clone(), error))
    }
}

/// Gives the lock on `shard`, or else the running shard that is in its way.
fn lock_shard(folder: &Path, shard: Shard) -> io::Result<Result<LockedFile, Shard>> {
    let take = |path: &Path| io::Result::Ok(try_lock(open(path)?)?.map(LockedFile));
    fs::create_dir_all(folder)?;
    let _folder_lock = wait_for_folder(folder)?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Ok(other) = entry.file_name().to_string_lossy().replace("-of-", "/").parse::<Shard>()
            && other.count != shard.count
            && take(&entry.path())?.is_none()
        {
            return Ok(Err(other));
        }
    }
    Ok(take(&folder.join(format!("{}-of-{}", shard.index, shard.count)))?.ok_or(shard))
}

/// Opens a lock file for writing, without which NFS gives no lock.
fn open(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}

fn wait_for_folder(folder: &Path) -> io::Result<LockedFile> {
    let file = open(&folder.join("folder"))?;
    file.lock().map(|()| LockedFile(file))
}
