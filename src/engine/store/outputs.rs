//! Whole outputs that were too long to show: private files in the data folder, or else memory.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::scope;
use crate::engine::tool::Archive;
use crate::engine::tool::sink::{Saved, Saving};
use crate::sys::ids::unguessable;
use crate::sys::save;
use crate::sys::sync::lock;

/// How many bytes are kept of one output, and of all together.
const MAX_ONE_ON_DISK: u64 = 256 << 20;
const MAX_ALL_ON_DISK: u64 = 1 << 30;
const MAX_ONE_IN_MEMORY: u64 = 8 << 20;
const MAX_ALL_IN_MEMORY: u64 = 32 << 20;
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

/// Pruning lists every file, so it waits until this much has been saved or this long has passed.
const PRUNE_AFTER_BYTES: u64 = 64 << 20;
const PRUNE_AFTER_TIME: Duration = Duration::from_secs(60);

/// Ends the handle of an output that is marked as untrusted, so that its pages are marked too.
pub(in crate::engine) const UNTRUSTED: &str = "-u";

const FOLDER: &str = "output/v1";

/// This folder has a file for each conversation, with a line for each of its outputs. No scope's folder has this name, and
/// pruning treats it as one: a list is as new as the last of its outputs.
const LISTS: &str = "conversations";

/// The saved outputs of a whole rack.
pub(in crate::engine) struct Outputs {
    folder: Option<PathBuf>,
    /// With no folder, this holds the scope, the handle and the bytes of each output, oldest first.
    memory: Mutex<VecDeque<(String, String, Vec<u8>)>>,
    /// What has been saved since the last pruning, and when that was.
    pruned: Mutex<Option<(u64, Instant)>>,
}

/// The saved outputs of one scope.
#[derive(Clone)]
struct Scoped {
    outputs: Arc<Outputs>,
    /// The scope in a form that can name a folder, on a disk that ignores letter case too.
    scope: String,
    /// The id of the conversation that its session is in.
    conversation: Arc<Mutex<Option<String>>>,
}

impl Outputs {
    pub(in crate::engine) fn new(data_dir: Option<&Path>) -> Arc<Self> {
        let folder = data_dir.map(|data_dir| data_dir.join(FOLDER));
        Arc::new(Self { folder, memory: Mutex::default(), pruned: Mutex::default() })
    }

    pub(in crate::engine) fn of_scope(self: &Arc<Self>, scope: Option<&str>) -> Arc<dyn Archive> {
        let scope = scope::folder_name(scope);
        Arc::new(Scoped { outputs: Arc::clone(self), scope, conversation: Arc::default() })
    }

    fn note_saved(&self, bytes: u64) {
        let Some(folder) = &self.folder else { return };
        let mut pruned = lock(&self.pruned);
        match &mut *pruned {
            Some((since, at)) if *since + bytes < PRUNE_AFTER_BYTES && at.elapsed() < PRUNE_AFTER_TIME => {
                *since += bytes
            }
            due => {
                *due = Some((0, Instant::now()));
                prune(folder, MAX_AGE, MAX_ALL_ON_DISK);
            }
        }
    }
}

/// Removes the outputs of a conversation. On failure, gives the path that is in the way.
pub(crate) fn delete_of(data_dir: &Path, conversation: &str) -> Result<(), (PathBuf, io::Error)> {
    fn unless_absent<T: Default>(path: &Path, result: io::Result<T>) -> Result<T, (PathBuf, io::Error)> {
        match result {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
            result => result.map_err(|error| (path.to_owned(), error)),
        }
    }
    let folder = data_dir.join(FOLDER);
    let list = folder.join(LISTS).join(conversation);
    let listed = unless_absent(&list, fs::read(&list))?;
    let listed = String::from_utf8_lossy(&listed);
    for line in listed.lines().filter(|line| !line.contains('.') && !line.starts_with('/')) {
        for path in ["", UNTRUSTED].map(|mark| folder.join(format!("{line}{mark}.txt"))) {
            unless_absent(&path, fs::remove_file(&path))?;
        }
    }
    unless_absent(&list, fs::remove_file(&list))
}

/// Removes what is too old, and then the oldest until the rest fits. Another process may be doing
/// the same, so a file that cannot be looked at or removed is passed over.
fn prune(folder: &Path, max_age: Duration, max_bytes: u64) {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let describe = |entry: fs::DirEntry| {
        let file = entry.metadata().ok()?;
        Some((file.modified().ok()?.elapsed().unwrap_or_default(), file.len(), entry.path()))
    };
    let mut files: Vec<_> =
        entries(folder).flat_map(|scope| entries(&scope.path())).filter_map(describe).collect();
    files.sort();
    let mut total = 0;
    for (age, size, path) in files {
        total += size;
        if age > max_age || total > max_bytes {
            fs::remove_file(path).ok();
        }
    }
    // A folder that has just been made is about to get its first file. Only an empty one can be removed.
    for (_, _, scope) in entries(folder).filter_map(describe).filter(|(age, ..)| *age > max_age) {
        fs::remove_dir(scope).ok();
    }
}

impl Scoped {
    fn path(&self, handle: &str) -> Option<PathBuf> {
        Some(self.outputs.folder.as_ref()?.join(&self.scope).join(format!("{handle}.txt")))
    }

    /// Adds `handle` to its conversation's list. That comes before the file, so that a crash leaves none unlisted.
    fn list(&self, handle: &str) -> io::Result<()> {
        let conversation = lock(&self.conversation).clone();
        let Some((folder, conversation)) = self.outputs.folder.as_ref().zip(conversation) else {
            return Ok(());
        };
        let lists = folder.join(LISTS);
        save::private_folder(&lists)?;
        let mut list = save::private_file().append(true).create(true).open(lists.join(conversation))?;
        list.write_all(format!("{}/{handle}\n", self.scope).as_bytes())
    }
}

impl Archive for Scoped {
    fn conversation(&self) -> &Mutex<Option<String>> {
        &self.conversation
    }

    fn forget(&self, handle: &str) {
        match self.path(handle) {
            // Pruning may have got there first.
            Some(path) => drop(fs::remove_file(path)),
            None => lock(&self.outputs.memory).retain(|(_, known, _)| known != handle),
        }
    }

    fn create(&self) -> io::Result<Box<dyn Saving>> {
        let handle = unguessable();
        let (storage, room) = match self.path(&handle) {
            Some(path) => {
                self.list(&handle)?;
                path.parent().map_or(Ok(()), save::private_folder)?;
                let file = save::private_file().create_new(true).open(path)?;
                (Storage::File(BufWriter::new(file)), MAX_ONE_ON_DISK)
            }
            None => (Storage::Memory(Vec::new()), MAX_ONE_IN_MEMORY),
        };
        Ok(Box::new(Draft { archive: self.clone(), handle, storage, bytes: 0, room, is_finished: false }))
    }

    fn read(&self, handle: &str, offset: u64, length: usize) -> io::Result<Option<(Vec<u8>, u64)>> {
        let digits = handle.strip_suffix(UNTRUSTED).unwrap_or(handle);
        if digits.len() != 16 || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(None);
        }
        match self.path(handle).map(File::open) {
            Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Some(file) => page(file?, offset, length).map(Some),
            None => {
                let memory = lock(&self.outputs.memory);
                let kept = memory.iter().find(|(scope, known, _)| *scope == self.scope && known == handle);
                kept.map(|(.., bytes)| page(io::Cursor::new(bytes), offset, length)).transpose()
            }
        }
    }
}

/// Up to `length` bytes from `offset`, and the size of the whole.
fn page(mut source: impl Read + Seek, offset: u64, length: usize) -> io::Result<(Vec<u8>, u64)> {
    let size = source.seek(SeekFrom::End(0))?;
    let mut bytes = Vec::new();
    source.seek(SeekFrom::Start(offset.min(size)))?;
    source.take(length as u64).read_to_end(&mut bytes)?;
    Ok((bytes, size))
}

enum Storage {
    File(BufWriter<File>),
    Memory(Vec<u8>),
}

struct Draft {
    archive: Scoped,
    handle: String,
    storage: Storage,
    bytes: u64,
    room: u64,
    is_finished: bool,
}

/// Half an output is of no use to anyone, and may hold the last room on a full disk.
impl Drop for Draft {
    fn drop(&mut self) {
        if !self.is_finished {
            self.archive.forget(&self.handle);
        }
    }
}

impl Saving for Draft {
    fn add(&mut self, bytes: &[u8]) -> io::Result<()> {
        let bytes = &bytes[..bytes.len().min(usize::try_from(self.room - self.bytes).unwrap_or(usize::MAX))];
        self.bytes += bytes.len() as u64;
        match &mut self.storage {
            Storage::File(file) => file.write_all(bytes),
            Storage::Memory(kept) => kept.write_all(bytes),
        }
    }

    fn finish(mut self: Box<Self>, untrusted: bool) -> io::Result<Saved> {
        let Self { archive, handle: draft, storage, bytes, is_finished, .. } = &mut *self;
        let handle = format!("{draft}{}", if untrusted { UNTRUSTED } else { "" });
        let path = archive.path(&handle);
        match storage {
            Storage::File(file) => {
                file.flush()?;
                archive.path(draft).zip(path.as_ref()).map_or(Ok(()), |(from, to)| fs::rename(from, to))?;
                archive.outputs.note_saved(*bytes);
            }
            Storage::Memory(kept) => {
                let mut memory = lock(&archive.outputs.memory);
                memory.push_back((archive.scope.clone(), handle.clone(), std::mem::take(kept)));
                let mut total: u64 = memory.iter().map(|(.., bytes)| bytes.len() as u64).sum();
                while total > MAX_ALL_IN_MEMORY {
                    total -= memory.pop_front().map_or(total, |(.., bytes)| bytes.len() as u64);
                }
            }
        }
        *is_finished = true;
        Ok(Saved { handle, path, bytes: *bytes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pruning_removes_the_old_and_then_the_oldest_until_the_rest_fits() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("none")).unwrap();
        let path = |hours: u64| folder.path().join(format!("none/{hours}.txt"));
        for hours in [1, 2, 3, 200] {
            let mut file = File::create(path(hours)).unwrap();
            file.write_all(b"0123456789").unwrap();
            file.set_modified(std::time::SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
        }
        prune(folder.path(), MAX_AGE, 1000);
        assert_eq!([1, 2, 3, 200].map(|hours| path(hours).exists()), [true, true, true, false]);
        prune(folder.path(), MAX_AGE, 25);
        assert_eq!([1, 2, 3].map(|hours| path(hours).exists()), [true, true, false]);

        let [left, new] = ["left", "new"].map(|scope| folder.path().join(scope));
        [&left, &new].into_iter().for_each(|scope| fs::create_dir(scope).unwrap());
        File::open(&left).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        prune(folder.path(), MAX_AGE, 25);
        assert_eq!([left, new, path(1)].map(|path| path.exists()), [false, true, true]);
    }

    #[test]
    fn memory_keeps_only_so_much_of_each_output_and_of_all() {
        let archive = Outputs::new(None).of_scope(None);
        let save = || {
            let mut draft = archive.create().unwrap();
            draft.add(&vec![b'x'; 9 << 20]).unwrap();
            draft.finish(false).unwrap()
        };
        let saved: Vec<_> = (0..5).map(|_| save()).collect();
        assert_eq!(saved[0].bytes, 8 << 20);
        let is_kept: Vec<_> =
            saved.iter().map(|saved| archive.read(&saved.handle, 0, 1).unwrap().is_some()).collect();
        assert_eq!(is_kept, [false, true, true, true, true]);
    }
}
