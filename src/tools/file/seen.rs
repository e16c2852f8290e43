//! Remembers which version of each file a session has seen, so that it overwrites no other.

use std::collections::HashMap;
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Instant, SystemTime};

use crate::tool::lock;

/// Past this many files, the half that was seen longest ago is forgotten.
const MAX_FILES: usize = 10_000;
/// A larger file is known by its size and time, since hashing it would slow every page that is read.
const MAX_HASHED: u64 = 256 * 1024;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Version {
    Hashed(u64),
    Dated(u64, Option<SystemTime>),
    /// One that the file is known to have moved on from.
    Outdated,
}

impl Version {
    pub(super) fn of(metadata: &Metadata, contents: &[u8]) -> Self {
        let mut observer = Observer::new((), metadata);
        observer.observe(contents);
        observer.version()
    }
}

/// A reader that knows the version of its file, once it has been read to the end.
pub(super) struct Observer<R> {
    source: R,
    hasher: Option<DefaultHasher>,
    dated: Version,
}

impl<R> Observer<R> {
    pub(super) fn new(source: R, metadata: &Metadata) -> Self {
        let hasher = (metadata.len() <= MAX_HASHED).then(DefaultHasher::new);
        Self { source, hasher, dated: Version::Dated(metadata.len(), metadata.modified().ok()) }
    }

    pub(super) fn version(&self) -> Version {
        self.hasher.as_ref().map_or(self.dated, |hasher| Version::Hashed(hasher.finish()))
    }

    fn observe(&mut self, bytes: &[u8]) {
        if let Some(hasher) = &mut self.hasher {
            hasher.write(bytes);
        }
    }
}

impl<R: Read> Read for Observer<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.source.read(into).inspect(|&length| self.observe(&into[..length]))
    }
}

/// By real path, each with when it was seen.
#[derive(Default)]
pub(super) struct Seen(Mutex<HashMap<PathBuf, (Version, Instant)>>);

impl Seen {
    pub(super) fn record(&self, real: &Path, version: Version) {
        let mut files = lock(&self.0);
        files.insert(real.to_owned(), (version, Instant::now()));
        if files.len() > MAX_FILES {
            let mut times = Vec::from_iter(files.values().map(|(_, time)| *time));
            let median = *times.select_nth_unstable(MAX_FILES / 2).1;
            files.retain(|_, (_, time)| *time >= median);
        }
    }

    pub(super) fn forget(&self, real: &Path) {
        lock(&self.0).remove(real);
    }

    /// Whether the session has seen the file, and it was different then.
    pub(super) fn is_stale(&self, real: &Path, now: Version) -> bool {
        lock(&self.0).get(real).is_some_and(|(seen, _)| *seen != now)
    }
}
