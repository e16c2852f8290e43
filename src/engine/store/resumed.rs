//! Which pending batches have been resumed, so that none is resumed twice.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::Mutex;

use super::StoreError;
use crate::sys::ids::percent_encoded;
use crate::sys::save;
use crate::sys::sync::lock;

/// A resumed batch is marked by an empty file in the data folder. With no such folder, its id is held here.
#[derive(Default)]
pub(in crate::engine) struct Resumed(Mutex<HashSet<String>>);

impl Resumed {
    /// Whether this is the first time for `id`. The mark is on the disk by then, so a power cut cannot repeat it.
    pub(in crate::engine) fn claim(&self, data_dir: Option<&Path>, id: &str) -> Result<bool, StoreError> {
        let Some(data_dir) = data_dir else { return Ok(lock(&self.0).insert(id.to_owned())) };
        let folder = data_dir.join("resumed/v1");
        let path = folder.join(percent_encoded(id, percent_encoding::NON_ALPHANUMERIC));
        let failed = |source| StoreError::Io { path: path.clone(), source };
        save::private_folder(&folder).map_err(failed)?;
        let mark = match save::private_file().create_new(true).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
            made => made.map_err(failed)?,
        };
        let synced = mark.sync_all().and_then(|()| save::sync_folder(&folder));
        // If that failed, nothing has run, so the batch may be tried again.
        synced.inspect_err(|_| drop(std::fs::remove_file(&path))).map_err(failed)?;
        Ok(true)
    }
}
