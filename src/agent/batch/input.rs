//! The file of tasks, and one shard's share of it.

use std::fs::File;
use std::io;
use std::path::Path;
use std::str::FromStr;

use serde::de::IgnoredAny;
use tokio::sync::mpsc;

use super::lines::{Line, Lines};
use super::task::{Parser, Task};
use crate::cli::console::Stop;

/// Every `count`th line that is not blank, from the `index`th on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shard {
    /// From 1.
    pub(super) index: u64,
    pub(super) count: u64,
}

impl Shard {
    pub(super) const WHOLE: Self = Self { index: 1, count: 1 };

    fn holds(self, position: u64) -> bool {
        position % self.count == self.index - 1
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err("write I/N with I from 1 to N, such as 1/4"),
        }
    }
}

pub(super) enum Item {
    Task(Task),
    Bad {
        line: u64,
        why: String,
    },
    /// The rest of the file cannot be read.
    Broken(Stop),
}

pub(super) struct Source {
    name: String,
    lines: Box<dyn Iterator<Item = io::Result<Line>> + Send>,
    shard: Shard,
    /// How many lines the share has, unless the file can be read only once.
    pub(super) length: Option<u64>,
}

impl Source {
    pub(super) fn open(path: &Path, shard: Shard) -> Result<Self, Stop> {
        let is_stdin = path == "-";
        let name = if is_stdin { "stdin".into() } else { path.display().to_string() };
        let open = || if is_stdin { Lines::new(io::stdin()) } else { Lines::new(File::open(path)?) };
        let read = || {
            let mut lines = open()?.peekable();
            let first = lines.next().transpose()?;
            if first.as_ref().is_some_and(|line| opens_array(line, || lines.peek().is_none())) {
                return Err(io::Error::other(
                    "it is a JSON array, and has to be JSON Lines, with one object a line; \
                     `jq -c '.[]'` converts it",
                ));
            }
            let count = |all: u64| all / shard.count + u64::from(all % shard.count >= shard.index);
            let all = || open()?.try_fold(0, |all, line| line.map(|_| all + 1));
            let length = (!is_stdin && path.is_file()).then(all).transpose()?.map(count);
            Ok((first.map(Ok).into_iter().chain(lines), length))
        };
        let (lines, length) = read().map_err(|error| unreadable(&name, &error))?;
        Ok(Self { name, lines: Box::new(lines), shard, length })
    }

    /// Reads just ahead of the receiver, on a thread, since a pipe can keep it waiting.
    pub(super) fn stream(self) -> mpsc::Receiver<Item> {
        let (sender, items) = mpsc::channel(4);
        std::thread::spawn(move || {
            let mut parser = Parser::default();
            for (position, line) in (0..).zip(self.lines) {
                let line = match line {
                    Ok(line) => line,
                    Err(error) => {
                        return drop(sender.blocking_send(Item::Broken(unreadable(&self.name, &error))));
                    }
                };
                // The other shards' lines are parsed too, so that all agree on what is repeated.
                let item =
                    parser.parse(&line).map_or_else(|why| Item::Bad { line: line.number, why }, Item::Task);
                if self.shard.holds(position) && sender.blocking_send(item).is_err() {
                    return;
                }
            }
        });
        items
    }
}

/// Whether the whole file is an array, and this is not just a bad first line.
fn opens_array(first: &Line, is_alone: impl FnOnce() -> bool) -> bool {
    let goes_on = || serde_json::from_slice::<IgnoredAny>(&first.bytes).is_err_and(|error| error.is_eof());
    first.bytes.starts_with(b"[") && (goes_on() || is_alone())
}

fn unreadable(name: &str, error: &io::Error) -> Stop {
    Stop::Unusable(format!("cannot read {name}: {error}"))
}
