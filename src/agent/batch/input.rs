//! The file of tasks, and one shard's share of it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::de::IgnoredAny;
use tokio::sync::mpsc;

use super::error::{BatchError, unreadable};
use super::lines::{Line, LineReader};
use super::task::{Task, TaskParser};

/// A share of the tasks: every `count`th line that is not blank, from the `index`th on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Shard {
    /// The first shard has the index 1.
    pub(super) index: u64,
    pub(super) count: u64,
}

impl Shard {
    pub(crate) const WHOLE: Self = Self { index: 1, count: 1 };

    fn holds(self, position: u64) -> bool {
        position % self.count == self.index - 1
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count))) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err("write I/N with I from 1 to N, such as 1/4"),
        }
    }
}

pub(super) enum Item {
    /// The number of a line, and its task or what is wrong with it.
    Line(u64, Result<Task, String>),
    /// The rest of the file cannot be read.
    Unreadable(BatchError),
}

pub(crate) struct TaskFile {
    /// What an error calls the file.
    name: PathBuf,
    lines: Box<dyn Iterator<Item = io::Result<Line>> + Send>,
    shard: Shard,
    /// How many lines the shard has. This is `None` for a pipe, which can be read only once.
    pub(crate) length: Option<u64>,
}

impl TaskFile {
    pub(crate) fn open(path: &Path, shard: Shard) -> Result<Self, BatchError> {
        let is_stdin = path == "-";
        let name = if is_stdin { Path::new("stdin") } else { path };
        let open =
            || if is_stdin { LineReader::new(io::stdin()) } else { LineReader::new(File::open(path)?) };
        let read = || {
            let mut lines = open()?.peekable();
            let first = lines.next().transpose()?;
            if first.as_ref().is_some_and(|line| opens_array(line, || lines.peek().is_none())) {
                return Err(io::Error::other(
                    "it is a JSON array, and has to be JSON Lines, with one object a line; \
                     `jq -c '.[]'` converts it",
                ));
            }
            let in_shard = |all: u64| all / shard.count + u64::from(all % shard.count >= shard.index);
            let count_all = || open()?.try_fold(0, |all, line| line.map(|_| all + 1));
            let length = (!is_stdin && path.is_file()).then(count_all).transpose()?.map(in_shard);
            let lines = Box::new(first.map(Ok).into_iter().chain(lines));
            Ok(Self { name: name.into(), lines, shard, length })
        };
        read().map_err(unreadable(name))
    }

    /// Reads the tasks just ahead of the receiver. It takes a thread, since a read from a pipe can block.
    pub(super) fn stream(self) -> mpsc::Receiver<Item> {
        let (sender, items) = mpsc::channel(4);
        std::thread::spawn(move || {
            let mut parser = TaskParser::default();
            for (position, line) in (0..).zip(self.lines) {
                let line = match line.map_err(unreadable(&self.name)) {
                    Ok(line) => line,
                    Err(error) => return drop(sender.blocking_send(Item::Unreadable(error))),
                };
                // The lines of the other shards are parsed too, so that all shards agree on what is repeated.
                let item = Item::Line(line.number, parser.parse(&line));
                if self.shard.holds(position) && sender.blocking_send(item).is_err() {
                    return;
                }
            }
        });
        items
    }
}

/// Whether the whole file is a JSON array, rather than JSON Lines with a bad first line.
fn opens_array(first: &Line, is_alone: impl FnOnce() -> bool) -> bool {
    let goes_on = || serde_json::from_slice::<IgnoredAny>(&first.bytes).is_err_and(|error| error.is_eof());
    first.bytes.starts_with(b"[") && (goes_on() || is_alone())
}
