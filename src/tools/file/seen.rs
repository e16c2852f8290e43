//! Remembers which version of each file a session has seen, and how much of it. It then overwrites no other
//! version, and nothing unseen without a copy.

use std::collections::HashMap;
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read};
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

/// What a session knows of the version of a file that is on disk.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Knowledge {
    /// It has seen a part of it, or nothing.
    Partial,
    Whole,
    /// It has seen another version.
    Stale,
}

struct Sighting {
    version: Version,
    /// All before this place has been seen. `None` once that is the whole file.
    unseen_from: Option<Position>,
    time: Instant,
}

/// By real path.
#[derive(Default)]
pub(super) struct Seen(Mutex<HashMap<PathBuf, Sighting>>);

impl Seen {
    /// Notes a version that the session has written, or has read in some other way than by pages.
    pub(super) fn record(&self, real: &Path, version: Version, is_whole: bool) {
        self.update(real, version, |_| (!is_whole).then_some(Position::START));
    }

    /// Notes a page that shows all from `start` up to `next`, or to the end of the file if that is `None`.
    pub(super) fn record_page(&self, real: &Path, version: Version, start: Position, next: Option<Position>) {
        self.update(real, version, |unseen_from| match unseen_from? {
            unseen if start <= unseen => next.map(|next| next.max(unseen)),
            unseen => Some(unseen),
        });
    }

    fn update(
        &self,
        real: &Path,
        version: Version,
        advance: impl FnOnce(Option<Position>) -> Option<Position>,
    ) {
        let mut files = lock(&self.0);
        let earlier = files.get(real).filter(|earlier| earlier.version == version);
        let unseen_from = advance(earlier.map_or(Some(Position::START), |earlier| earlier.unseen_from));
        files.insert(real.to_owned(), Sighting { version, unseen_from, time: Instant::now() });
        if files.len() > MAX_FILES {
            let mut times = Vec::from_iter(files.values().map(|sighting| sighting.time));
            let median = *times.select_nth_unstable(MAX_FILES / 2).1;
            files.retain(|_, sighting| sighting.time >= median);
        }
    }

    pub(super) fn forget(&self, real: &Path) {
        lock(&self.0).remove(real);
    }

    pub(super) fn knowledge(&self, real: &Path, now: Version) -> Knowledge {
        match lock(&self.0).get(real) {
            Some(sighting) if sighting.version != now => Knowledge::Stale,
            Some(Sighting { unseen_from: None, .. }) => Knowledge::Whole,
            _ => Knowledge::Partial,
        }
    }
}
