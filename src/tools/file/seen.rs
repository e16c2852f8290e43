//! Remembers which version of each file a session has seen, and how much of it. An edit then overwrites no
//! other version, and saves a copy of whatever the session has not seen.

use std::collections::HashMap;
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Instant, SystemTime};

use super::read::Position;
use crate::sys::sync::lock;

/// Past this many files, the half that was seen longest ago is forgotten.
const MAX_FILES: usize = 10_000;
/// A larger file is known by its size and time, since hashing it would slow every page that is read.
const MAX_HASHED: u64 = 256 * 1024;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum FileVersion {
    Hashed(u64),
    Dated(u64, Option<SystemTime>),
    /// A version that the file is known to have replaced.
    Outdated,
}

impl FileVersion {
    pub(super) fn of(metadata: &Metadata, contents: &[u8]) -> Self {
        let mut reader = HashingReader::new((), metadata);
        reader.observe(contents);
        reader.version()
    }
}

/// A reader that knows the version of its file, once it has been read to the end.
pub(super) struct HashingReader<R> {
    source: R,
    hasher: Option<DefaultHasher>,
    dated: FileVersion,
}

impl<R> HashingReader<R> {
    pub(super) fn new(source: R, metadata: &Metadata) -> Self {
        let hasher = (metadata.len() <= MAX_HASHED).then(DefaultHasher::new);
        Self { source, hasher, dated: FileVersion::Dated(metadata.len(), metadata.modified().ok()) }
    }

    pub(super) fn version(&self) -> FileVersion {
        self.hasher.as_ref().map_or(self.dated, |hasher| FileVersion::Hashed(hasher.finish()))
    }

    fn observe(&mut self, bytes: &[u8]) {
        if let Some(hasher) = &mut self.hasher {
            hasher.write(bytes);
        }
    }
}

impl<R: Read> Read for HashingReader<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.source.read(into).inspect(|&length| self.observe(&into[..length]))
    }
}

/// What a session knows of the version of a file that is on disk.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Knowledge {
    /// The session has seen part of the file, or nothing.
    Partial,
    Whole,
    /// The session has seen another version.
    Stale,
}

struct SeenFile {
    version: FileVersion,
    /// Everything before this place has been seen.
    unseen_from: Position,
    time: Instant,
}

/// What the session has seen of each file, by real path.
#[derive(Default)]
pub(super) struct Seen(Mutex<HashMap<PathBuf, SeenFile>>);

impl Seen {
    /// Notes a version that the session has written, or has read in some other way than by pages.
    pub(super) fn record(&self, real: &Path, version: FileVersion, is_whole: bool) {
        self.update(real, version, |_| if is_whole { Position::END } else { Position::START });
    }

    /// Notes a page that shows all of `shown`.
    pub(super) fn record_page(&self, real: &Path, version: FileVersion, shown: Range<Position>) {
        self.update(real, version, |unseen| if shown.contains(&unseen) { shown.end } else { unseen });
    }

    fn update(&self, real: &Path, version: FileVersion, advance: impl FnOnce(Position) -> Position) {
        let mut files = lock(&self.0);
        let earlier = files.get(real).filter(|earlier| earlier.version == version);
        let unseen_from = advance(earlier.map_or(Position::START, |earlier| earlier.unseen_from));
        files.insert(real.to_owned(), SeenFile { version, unseen_from, time: Instant::now() });
        if files.len() > MAX_FILES {
            let mut times = Vec::from_iter(files.values().map(|seen| seen.time));
            let median = *times.select_nth_unstable(MAX_FILES / 2).1;
            files.retain(|_, seen| seen.time >= median);
        }
    }

    pub(super) fn forget(&self, real: &Path) {
        lock(&self.0).remove(real);
    }

    pub(super) fn knowledge(&self, real: &Path, now: FileVersion) -> Knowledge {
        match lock(&self.0).get(real) {
            Some(seen) if seen.version != now => Knowledge::Stale,
            Some(SeenFile { unseen_from: Position::END, .. }) => Knowledge::Whole,
            _ => Knowledge::Partial,
        }
    }
}
