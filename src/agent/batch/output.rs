//! The output folder's files, which are also the only record of what has finished.
//!
//! Each shard appends to files of its own, since appends from two machines can overwrite each other,
//! and reads those of all.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::locks::Claim;
use super::source::Shard;
use super::statistics::{Statistics, Tools};
use super::task::Key;
use crate::agent::Usage;
use crate::cli::console::{self, Stop};
use crate::sys::save;

/// That of trajectories and of statistics.
pub(super) const VERSION: u64 = 1;

const STATISTICS: &str = "statistics.json";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Log {
    /// Finished tasks.
    Trajectories,
    /// Attempts that a later run makes again.
    Failures,
}

pub(super) struct Ledger {
    folder: PathBuf,
    shard: Shard,
    claim: Claim,
    writers: BTreeMap<Log, File>,
    /// How many bytes and lines of each file have been read.
    read: BTreeMap<PathBuf, (u64, u64)>,
    finished: HashSet<Key>,
    failed: HashSet<Key>,
    /// Those that have finished a task.
    models: BTreeSet<String>,
    statistics: Statistics,
}

/// What a later run needs of a trajectory.
#[derive(Deserialize)]
struct Entry {
    version: u64,
    key: Key,
    status: String,
    #[serde(default)]
    model: String,
    turns: u32,
    usage: Usage,
    tools: Tools,
}

impl Log {
    fn stem(self) -> &'static str {
        match self {
            Self::Trajectories => "trajectories",
            Self::Failures => "failures",
        }
    }

    /// Which log the file `name` is, and whose.
    pub(super) fn named(name: &str) -> Option<(Self, Shard)> {
        [Self::Trajectories, Self::Failures].into_iter().find_map(|log| {
            match name.strip_suffix(".jsonl")?.strip_prefix(log.stem())? {
                "" => Some((log, Shard::WHOLE)),
                share => Some((log, share.strip_prefix('-')?.replace("-of-", "/").parse().ok()?)),
            }
        })
    }
}

impl Ledger {
    pub(super) fn open(folder: &Path, shard: Shard) -> Result<Self, Stop> {
        let mut ledger = Self {
            folder: folder.into(),
            shard,
            claim: Claim::new(folder, shard)?,
            writers: BTreeMap::new(),
            read: BTreeMap::new(),
            finished: HashSet::new(),
            failed: HashSet::new(),
            models: BTreeSet::new(),
            statistics: Statistics::default(),
        };
        let statistics = folder.join(STATISTICS);
        refuse_newer(&statistics, &fs::read(&statistics).unwrap_or_default())?;
        ledger.catch_up()?;
        let alone = ledger.claim.alone()?;
        for (path, _, writer) in ledger.files()? {
            // Another shard of this split may be in the middle of a line.
            if let Some((length, _)) =
                ledger.read.get(&path).filter(|_| writer == shard || writer.count != shard.count)
            {
                mend(&path, *length).map_err(|error| unwritable(&path, &error))?;
            }
        }
        drop(alone);
        ledger.catch_up()?;
        Ok(ledger)
    }

    /// Whether it had finished when this run began.
    pub(super) fn is_finished(&self, key: Key) -> bool {
        self.finished.contains(&key)
    }

    /// Whether an earlier run has tried it in vain.
    pub(super) fn has_failed(&self, key: Key) -> bool {
        self.failed.contains(&key)
    }

    /// A model other than `model` that has finished a task here.
    pub(super) fn other_model(&self, model: &str) -> Option<&str> {
        self.models.iter().map(String::as_str).find(|other| *other != model)
    }

    pub(super) fn path(&self, log: Log) -> PathBuf {
        self.folder.join(match self.shard {
            Shard::WHOLE => format!("{}.jsonl", log.stem()),
            Shard { index, count } => format!("{}-{index}-of-{count}.jsonl", log.stem()),
        })
    }

    /// Writes all of `line` or none. It is on the disk by the end, so that no power cut has its task run again.
    pub(super) fn append(&mut self, log: Log, line: &[u8]) -> Result<(), Stop> {
        use std::collections::btree_map::Entry::{Occupied, Vacant};

        let path = self.path(log);
        let mut write = || {
            let file = match self.writers.entry(log) {
                Occupied(file) => file.into_mut(),
                Vacant(place) => {
                    let file = open_private(&path)?;
                    save::sync_folder(&self.folder)?;
                    place.insert(file)
                }
            };
            let length = file.metadata()?.len();
            // If cutting it back fails too, the next run does that.
            file.write_all(line).inspect_err(|_| drop(file.set_len(length)))?;
            file.sync_data()
        };
        write().map_err(|error| unwritable(&path, &error))
    }

    /// Writes the statistics of the whole folder.
    pub(super) fn close(mut self) -> Result<Statistics, Stop> {
        #[derive(Serialize)]
        struct Summary<'a> {
            version: u64,
            unfinished: usize,
            #[serde(flatten)]
            statistics: &'a Statistics,
        }

        self.catch_up()?;
        // So the shard that ends last has seen every line.
        let _alone = self.claim.alone()?;
        self.catch_up()?;
        let unfinished = self.failed.difference(&self.finished).count();
        let text = serde_json::to_string_pretty(&Summary {
            version: VERSION,
            unfinished,
            statistics: &self.statistics,
        })?;
        let path = self.folder.join(STATISTICS);
        save::replace(&path, (text + "\n").as_bytes()).map_err(|error| unwritable(&path, &error))?;
        Ok(self.statistics)
    }

    fn files(&self) -> Result<Vec<(PathBuf, Log, Shard)>, Stop> {
        let entries = fs::read_dir(&self.folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let describe = |entry: fs::DirEntry| {
            Log::named(entry.file_name().to_str()?).map(|(log, writer)| (entry.path(), log, writer))
        };
        Ok(entries
            .map_err(|error| unreadable(&self.folder, &error))?
            .into_iter()
            .filter_map(describe)
            .collect())
    }

    /// Reads the whole lines that have been added since it last looked.
    fn catch_up(&mut self) -> Result<(), Stop> {
        let mut line = Vec::new();
        for (path, log, _) in self.files()? {
            let failed = |error| unreadable(&path, &error);
            if !path.metadata().map_err(failed)?.is_file() {
                return Err(failed(io::Error::other("it is not a regular file")));
            }
            let (mut offset, mut number) = self.read.get(&path).copied().unwrap_or_default();
            let mut file = BufReader::new(File::open(&path).map_err(failed)?);
            file.seek(SeekFrom::Start(offset)).map_err(failed)?;
            loop {
                line.clear();
                offset += match file.read_until(b'\n', &mut line).map_err(failed)? {
                    length if line.ends_with(b"\n") => length as u64,
                    _ => break refuse_newer(&path, &line)?,
                };
                number += 1;
                match serde_json::from_slice::<Entry>(content(&line)) {
                    Ok(entry) if entry.version <= VERSION => self.note(log, entry),
                    _ if content(&line).is_empty() => {}
                    _ => {
                        refuse_newer(&path, &line)?;
                        let file = path.display();
                        console::tell(
                            "warning",
                            format!("line {number} of {file} is no trajectory, and is passed over"),
                        );
                    }
                }
            }
            self.read.insert(path, (offset, number));
        }
        Ok(())
    }

    fn note(&mut self, log: Log, Entry { key, status, model, turns, usage, tools, version: _ }: Entry) {
        match log {
            Log::Trajectories if self.finished.insert(key) => {
                self.models.insert(model);
                self.statistics.add(status, turns, usage, tools);
            }
            Log::Trajectories => {}
            Log::Failures => _ = self.failed.insert(key),
        }
    }
}

/// Without what an editor may have added.
fn content(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

/// Opens `path` to append to. A new file is for the user alone, since it holds whole conversations.
fn open_private(path: &Path) -> io::Result<File> {
    save::private_file().append(true).create(true).open(path)
}

/// Ends the file with a whole line. What follows its first `length` bytes gets the line break that it
/// lacks, or is moved aside if it is torn.
fn mend(path: &Path, length: u64) -> io::Result<()> {
    let (mut file, mut rest) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(length))?;
    file.read_to_end(&mut rest)?;
    if matches!(rest[..], [] | [.., b'\n']) {
        return Ok(());
    }
    let mut file = File::options().append(true).open(path)?;
    if serde_json::from_slice::<Entry>(content(&rest)).is_ok() {
        return file.write_all(b"\n");
    }
    let aside = path.with_added_extension("torn");
    rest.push(b'\n');
    open_private(&aside)?.write_all(&rest)?;
    console::tell(
        "note",
        format!("an earlier run ended in the middle of a line, which is now in {}", aside.display()),
    );
    file.set_len(length)
}

fn refuse_newer(path: &Path, json: &[u8]) -> Result<(), Stop> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }

    match serde_json::from_slice(content(json)) {
        Ok(Versioned { version }) if version > VERSION => Err(Stop::Unusable(format!(
            "{} is in format {version}, from a newer toolrack, and is left as it is: upgrade, or give another --output",
            path.display()
        ))),
        _ => Ok(()),
    }
}

fn unreadable(path: &Path, error: &io::Error) -> Stop {
    Stop::Unusable(format!("cannot read {}: {error}", path.display()))
}

pub(super) fn unwritable(path: &Path, error: &io::Error) -> Stop {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};

    let fix = match error.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => "make room",
        _ => "put that right",
    };
    Stop::Unusable(format!(
        "cannot write {}: {error}; {fix}, and the same command goes on from here",
        path.display()
    ))
}
