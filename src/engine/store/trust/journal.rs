//! Tells other processes, and the next start, what the protected files held when a command began.
//!
//! A journal is a file in `watches/` that its process keeps locked and uses for one command after another.
//! Its first line is the time at which the current command began, or zero between commands, and the rest is
//! the baseline. So a command costs two small writes. They are not synced, since they only have to outlive
//! the process.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::baseline::Baseline;
use super::records::is_absent;
use crate::engine::store::StoreError;
use crate::sys::ids::unguessable;
use crate::sys::save;
use crate::sys::stamp::is_unlinked;

const FOLDER: &str = "watches/v1";

/// The digits of a `u64`, and a line break.
const HEADER_BYTES: usize = 21;

pub(super) struct Journal {
    file: File,
    pub(super) path: PathBuf,
    is_running: bool,
}

/// A command of another rack or process.
pub(super) struct ForeignCommand {
    pub(super) path: PathBuf,
    pub(super) began: u64,
    pub(super) baseline: Baseline,
    /// Whether its process still runs. If not, that was killed before the command ended.
    pub(super) is_alive: bool,
}

impl Journal {
    /// Makes the journal of a command that `began` then. The file appears whole, and already locked.
    pub(super) fn create(data_dir: &Path, baseline: &Baseline, began: u64) -> io::Result<Self> {
        let folder = data_dir.join(FOLDER);
        save::private_folder(&folder)?;
        let path = folder.join(unguessable());
        let draft = path.with_extension("new");
        let file = save::private_file().create_new(true).open(&draft)?;
        let mut journal = Self { file, path: draft, is_running: false };
        journal.file.lock()?;
        journal.file.write_all(format!("{began:020}\n{}", serde_json::to_string(baseline)?).as_bytes())?;
        fs::rename(&journal.path, &path)?;
        journal.path = path;
        journal.is_running = true;
        Ok(journal)
    }

    /// Says that another command, with the same baseline, `began` then.
    pub(super) fn resume(&mut self, began: u64) -> io::Result<()> {
        if is_unlinked(&self.file.metadata()?) {
            return Err(ErrorKind::NotFound.into());
        }
        self.write_header(began)?;
        self.is_running = true;
        Ok(())
    }

    /// Says that the command has ended, and that its changes are on record.
    pub(super) fn mark_idle(&mut self) -> io::Result<()> {
        self.is_running = false;
        self.write_header(0)
    }

    fn write_header(&mut self, began: u64) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(0))?;
        self.file.write_all(format!("{began:020}").as_bytes())
    }
}

impl Drop for Journal {
    /// A journal whose command's changes are not on record is left for the next start.
    fn drop(&mut self) {
        if !self.is_running {
            fs::remove_file(&self.path).ok();
        }
        // Closing would not do while a child that another thread has just forked shares the handle.
        self.file.unlock().ok();
    }
}

/// The commands that other journals say are running. The idle journals of dead processes are removed.
pub(super) fn foreign(
    data_dir: &Path,
    is_own: impl Fn(&Path) -> bool,
) -> Result<Vec<ForeignCommand>, StoreError> {
    let folder = data_dir.join(FOLDER);
    let entries = match folder.read_dir() {
        Err(error) if is_absent(&error) => return Ok(Vec::new()),
        entries => entries.map_err(|source| StoreError::Io { path: folder, source })?,
    };
    let mut found = Vec::new();
    for entry in entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file())) {
        let path = entry.path();
        if path.extension().is_some() || is_own(&path) {
            continue;
        }
        match read(&path) {
            Ok(command) => found.extend(command),
            Err(error) if is_absent(&error) => {}
            Err(error) if matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) => {
                return Err(StoreError::Damaged { path, source: error.into() });
            }
            Err(source) => return Err(StoreError::Io { path, source }),
        }
    }
    Ok(found)
}

fn read(path: &Path) -> io::Result<Option<ForeignCommand>> {
    let mut file = File::open(path)?;
    let is_alive = match file.try_lock_shared() {
        Ok(()) => false,
        Err(TryLockError::WouldBlock) => true,
        Err(TryLockError::Error(error)) => return Err(error),
    };
    let mut header = String::new();
    (&file).take(HEADER_BYTES as u64).read_to_string(&mut header)?;
    // A power cut can leave the file empty, since it is never synced.
    let began: u64 = header.trim().parse().unwrap_or(0);
    if began == 0 {
        if !is_alive {
            fs::remove_file(path).ok();
        }
        return Ok(None);
    }
    let mut rest = Vec::new();
    file.read_to_end(&mut rest)?;
    Ok(Some(ForeignCommand {
        path: path.to_owned(),
        began,
        baseline: serde_json::from_slice(&rest)?,
        is_alive,
    }))
}
