//! The files of the output folder, which are also the only record of what has finished.
//!
//! Each shard appends to files of its own, since appends from two machines can overwrite each other. Each
//! shard reads the files of all.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::{BatchError, unreadable, unwritable};
use super::locks::ShardLock;
use super::statistics::{Statistics, ToolCounts};
use super::task::Key;
use super::{OnReport, Report, Shard};
use crate::agent::Usage;
use crate::sys::save;

/// The version of the format of trajectories and of statistics.
pub(super) const VERSION: u64 = 1;

const STATISTICS: &str = "statistics.json";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Log {
    /// Finished tasks.
    Trajectories,
    /// Attempts that a later run makes again.
    Failures,
}

pub(crate) struct OutputFolder {
    folder: PathBuf,
    shard: Shard,
    lock: ShardLock,
    on_report: OnReport,
    writers: BTreeMap<Log, File>,
    /// How many bytes, and how many lines, of each file have been read.
    read: BTreeMap<PathBuf, (u64, u64)>,
    finished: HashSet<Key>,
    failed: HashSet<Key>,
    /// The models that have finished a task in this folder.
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
    tools: ToolCounts,
}

impl Log {
    fn stem(self) -> &'static str {
        match self {
            Self::Trajectories => "trajectories",
            Self::Failures => "failures",
        }
    }

    /// Tells which log the file `name` is, and which shard writes it.
    fn from_file_name(name: &str) -> Option<(Self, Shard)> {
        [Self::Trajectories, Self::Failures].into_iter().find_map(|log| {
            match name.strip_suffix(".jsonl")?.strip_prefix(log.stem())? {
                "" => Some((log, Shard::WHOLE)),
                share => Some((log, share.strip_prefix('-')?.replace("-of-", "/").parse().ok()?)),
            }
        })
    }
}

impl OutputFolder {
    /// Locks `shard` of `folder`, reads what has finished there, and repairs a line that a crash has torn.
    pub(crate) fn open(folder: &Path, shard: Shard, on_report: OnReport) -> Result<Self, BatchError> {
        let mut output = Self {
            folder: folder.into(),
            shard,
            lock: ShardLock::take(folder, shard, &on_report)?,
            on_report,
            writers: BTreeMap::new(),
            read: BTreeMap::new(),
            finished: HashSet::new(),
            failed: HashSet::new(),
            models: BTreeSet::new(),
            statistics: Statistics::default(),
        };
        let statistics = folder.join(STATISTICS);
        refuse_newer(&statistics, &fs::read(&statistics).unwrap_or_default())?;
        output.read_new_lines()?;
        let folder_lock = output.lock.lock_folder()?;
        for (path, _, writer) in output.files()? {
            // Another shard of this split may be in the middle of writing a line.
            let is_idle = writer == shard || writer.count != shard.count;
            if is_idle && let Some((length, _)) = output.read.get(&path) {
                output.repair_last_line(&path, *length).map_err(unwritable(&path))?;
            }
        }
        drop(folder_lock);
        output.read_new_lines()?;
        Ok(output)
    }

    /// Whether the task had finished when this run began.
    pub(super) fn is_finished(&self, key: Key) -> bool {
        self.finished.contains(&key)
    }

    /// Whether an earlier run has tried the task in vain.
    pub(super) fn has_failed(&self, key: Key) -> bool {
        self.failed.contains(&key)
    }

    /// A model other than `model` that has finished a task here.
    pub(crate) fn other_model(&self, model: &str) -> Option<&str> {
        self.models.iter().map(String::as_str).find(|other| *other != model)
    }

    pub(crate) fn path(&self, log: Log) -> PathBuf {
        self.folder.join(match self.shard {
            Shard::WHOLE => format!("{}.jsonl", log.stem()),
            Shard { index, count } => format!("{}-{index}-of-{count}.jsonl", log.stem()),
        })
    }

    /// Writes all of `line` or none. The line is on the disk on return, so no power cut has its task run
    /// again.
    pub(super) fn append(&mut self, log: Log, line: &[u8]) -> Result<(), BatchError> {
        let path = self.path(log);
        let mut write = || {
            if !self.writers.contains_key(&log) {
                let file = open_private(&path)?;
                save::sync_folder(&self.folder)?;
                self.writers.insert(log, file);
            }
            let mut file = &self.writers[&log];
            let length = file.metadata()?.len();
            // If cutting the file back fails too, the next run repairs it.
            file.write_all(line).inspect_err(|_| drop(file.set_len(length)))?;
            file.sync_data()
        };
        write().map_err(unwritable(&path))
    }

    /// Writes the statistics of the whole folder.
    pub(crate) fn close(mut self) -> Result<Statistics, BatchError> {
        #[derive(Serialize)]
        struct Summary<'a> {
            version: u64,
            unfinished: usize,
            #[serde(flatten)]
            statistics: &'a Statistics,
        }

        self.read_new_lines()?;
        // Reading again under the lock ensures that the shard which ends last has seen every line.
        let _folder_lock = self.lock.lock_folder()?;
        self.read_new_lines()?;
        let unfinished = self.failed.difference(&self.finished).count();
        let summary = Summary { version: VERSION, unfinished, statistics: &self.statistics };
        let text = serde_json::to_string_pretty(&summary)?;
        let path = self.folder.join(STATISTICS);
        save::replace(&path, (text + "\n").as_bytes()).map_err(unwritable(&path))?;
        Ok(self.statistics)
    }

    /// Lists the logs in the folder, each with the shard that writes it.
    fn files(&self) -> Result<Vec<(PathBuf, Log, Shard)>, BatchError> {
        let entries = fs::read_dir(&self.folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let describe = |entry: fs::DirEntry| {
            Log::from_file_name(entry.file_name().to_str()?).map(|(log, writer)| (entry.path(), log, writer))
        };
        Ok(entries.map_err(unreadable(&self.folder))?.into_iter().filter_map(describe).collect())
    }

    /// Reads the whole lines that have been added to the logs since the last call.
    fn read_new_lines(&mut self) -> Result<(), BatchError> {
        let mut line = Vec::new();
        for (path, log, _) in self.files()? {
            let failed = unreadable(&path);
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
                    Ok(entry) if entry.version <= VERSION => self.add_entry(log, entry),
                    _ if content(&line).is_empty() => {}
                    _ => {
                        refuse_newer(&path, &line)?;
                        let file = path.display();
                        let message = format!("line {number} of {file} is no trajectory, and is passed over");
                        (self.on_report)(Report::Warning(&message));
                    }
                }
            }
            self.read.insert(path, (offset, number));
        }
        Ok(())
    }

    fn add_entry(&mut self, log: Log, Entry { key, status, model, turns, usage, tools, .. }: Entry) {
        match log {
            Log::Trajectories if self.finished.insert(key) => {
                self.models.insert(model);
                self.statistics.add(status, turns, usage, tools);
            }
            Log::Trajectories => {}
            Log::Failures => _ = self.failed.insert(key),
        }
    }

    /// Makes the file end with a whole line. What follows its first `length` bytes gets the line break that
    /// it lacks, or is moved to another file if it is torn.
    fn repair_last_line(&self, path: &Path, length: u64) -> io::Result<()> {
        let mut file = File::open(path)?;
        let mut rest = Vec::new();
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
        let message =
            format!("an earlier run ended in the middle of a line, which is now in {}", aside.display());
        (self.on_report)(Report::Note(&message));
        file.set_len(length)
    }
}

/// Fails if `input` is one of the logs that a batch writes in the folder `output`.
pub(crate) fn refuse_own_log(input: &Path, output: &Path) -> Result<(), BatchError> {
    let (Ok(file), Ok(output)) = (input.canonicalize(), output.canonicalize()) else { return Ok(()) };
    let is_log = file.file_name().and_then(|name| Log::from_file_name(name.to_str()?)).is_some();
    let is_own = is_log && file.parent() == Some(&output);
    if is_own { Err(BatchError::InputIsOutput(input.into())) } else { Ok(()) }
}

/// Gives `line` without the byte-order mark and the blanks that an editor may have added.
fn content(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

/// Opens `path` to append to. A new file is for the user alone, since it holds whole conversations.
fn open_private(path: &Path) -> io::Result<File> {
    save::private_file().append(true).create(true).open(path)
}

fn refuse_newer(path: &Path, json: &[u8]) -> Result<(), BatchError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }

    match serde_json::from_slice(content(json)) {
        Ok(Versioned { version }) if version > VERSION => Err(BatchError::NewerFormat(path.into(), version)),
        _ => Ok(()),
    }
}
