//! Keeps a copy of each file that is overwritten or deleted before its session has seen all of it.
//!
//! A copy has the file's own bytes and name, so it can be read, searched and copied back like any file. It
//! lies in the scope's part of the data folder. Where there is none, or that cannot be written, it lies in
//! the temporary folder: a library's host that has given no data folder should not lose files for that.

use std::fs;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use super::slot::Origin;
use crate::Context;
use crate::engine::ext::scope;
use crate::sys::folder::Folder;
use crate::sys::ids::unguessable;
use crate::sys::path::real_path;
use crate::sys::save::{new_private_folder, private_file, private_folder, sync_folder};
use crate::tools::workspace::{COPIED_CREDENTIALS, Workspace};

const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

/// Gets a copy of `original` onto the disk, and gives its path.
pub(super) fn keep(original: &Origin, ctx: &Context) -> io::Result<PathBuf> {
    let in_temp = || {
        let folder = Workspace::of(ctx).temp.join(format!("toolrack-replaced-{}", unguessable()));
        new_private_folder(&folder)?;
        original.copy_into(folder)
    };
    let Some(data_dir) = ctx.data_dir() else { return in_temp() };
    let days = real_path(&scope::home(data_dir, ctx.scope()).join("replaced/v1"));
    let today = days.join(day(SystemTime::now()));
    if !today.exists() {
        prune(&days);
    }
    original.copy_into(today.join(original.key())).or_else(|cause| in_temp().map_err(|_| cause))
}

impl Origin {
    /// The same contents get the same folder, so that a file which is overwritten again and again costs little.
    fn key(&self) -> String {
        self.bytes.as_deref().map_or_else(unguessable, |bytes| format!("{:.16x}", Sha256::digest(bytes)))
    }

    fn copy_into(&self, mut folder: PathBuf) -> io::Result<PathBuf> {
        if self.is_confidential {
            folder.push(COPIED_CREDENTIALS);
        }
        private_folder(&folder)?;
        let copy = folder.join(self.locked.path.file_name().unwrap_or_default());
        let draft = folder.join(format!(".{}", unguessable()));
        let saved = self.write_to(&draft).and_then(|()| fs::rename(&draft, &copy));
        if saved.is_err() {
            fs::remove_file(&draft).ok();
        }
        saved.and_then(|()| sync_folder(&folder)).map(|()| copy)
    }

    fn write_to(&self, path: &Path) -> io::Result<()> {
        // A file that is too large to load is only ever deleted, so a second name keeps it at no cost.
        if self.bytes.is_none() && self.link_to(path).is_ok() {
            return Ok(());
        }
        let mut copy = private_file().create_new(true).open(path)?;
        match &self.bytes {
            Some(bytes) => copy.write_all(bytes)?,
            None => {
                let mut file = self.locked.file()?;
                file.rewind()?;
                io::copy(&mut file, &mut copy)?;
            }
        }
        copy.sync_all()
    }

    fn link_to(&self, path: &Path) -> io::Result<()> {
        let (source, name) = Folder::holding(&self.locked.path)?;
        let (target, new_name) = Folder::holding(path)?;
        source.link(name, &target, new_name)
    }
}

/// Formats the date in UTC, so that the names sort by time.
fn day(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string().chars().take("2000-01-01".len()).collect()
}

/// Removes the folders of days older than [`MAX_AGE`]. What cannot be removed is tried again on the next day.
fn prune(days: &Path) {
    let oldest = day((SystemTime::now() - MAX_AGE).max(SystemTime::UNIX_EPOCH));
    for entry in fs::read_dir(days).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(|name| name.len() == oldest.len() && *name < *oldest) {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
}
