//! Reads and writes a lock file, and says where things are in it.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::layout;
use crate::engine::ext::inspect::{Inspector, LOCK_FILE, Lock, Malformed, Origin, Records};
use crate::engine::ext::start_of;
use crate::sys::save;
use crate::sys::text::show::excerpt;
use crate::{Code, Diagnostic};

/// How many levels of keys have their places noted.
const INDEXED_LEVELS: usize = 3;

/// A lock as it was found on disk.
pub(in crate::check) struct Saved {
    pub(super) lock: Lock,
    /// How messages name the file.
    pub(in crate::check) name: Arc<str>,
    pub(in crate::check) text: String,
    /// The line and column of each key, by the keys that lead to it.
    places: OnceLock<HashMap<Vec<String>, (u32, u32)>>,
}

/// Whether a lock file with this problem may be written over.
pub(in crate::check) fn is_replaceable(problem: &Diagnostic) -> bool {
    problem.code() == Code::LockDamaged
}

pub(super) fn write(lock: Lock, path: &Path) -> io::Result<()> {
    save::replace(path, layout::text(&serde_json::to_value(lock.abridged())?).as_bytes())
}

impl Saved {
    /// Reads the lock at `path`. With no path or no file there is none, unless it `is_required`.
    pub(in crate::check) fn read(path: Option<&Path>, is_required: bool) -> Result<Option<Self>, Diagnostic> {
        let start = start_of(path.unwrap_or(Path::new(LOCK_FILE)));
        let text = path.map_or(Ok(None), Records::read_text).map_err(|problem| {
            // What opens but is not text has been damaged, like any other broken lock.
            let opens = path.is_some_and(|path| path.is_file() && std::fs::File::open(path).is_ok());
            if problem.code() == Code::Unreadable && opens {
                damaged(start.clone(), problem.message())
            } else {
                problem
            }
        })?;
        match text {
            Some(text) => {
                let lock = parse(&text, &start)?;
                let mut saved = Self { lock, name: start.file, text, places: OnceLock::new() };
                saved.lock.reread().map_err(|part| saved.malformed(&part))?;
                Ok(Some(saved))
            }
            None if is_required => Err(missing(start)),
            None => Ok(None),
        }
    }

    /// Reads the lock at `path`, which has to be there.
    pub(in crate::check) fn required(path: &Path) -> Result<Self, Diagnostic> {
        Self::read(Some(path), false)?.ok_or_else(|| missing(start_of(path)))
    }

    /// Has the tools that this lock records take the place of those that `inspector` was given in code.
    pub(in crate::check) fn stand_in(&self, inspector: &mut Inspector) -> Result<(), Diagnostic> {
        inspector.stand_in(&self.lock, &self.name, |keys| self.at(keys)).map_err(|part| self.malformed(&part))
    }

    fn malformed(&self, Malformed { keys, cause }: &Malformed) -> Diagnostic {
        let keys: Vec<_> = keys.iter().map(String::as_str).collect();
        damaged(self.at(&keys), cause)
    }

    /// Finds where the last of `keys` is in the file, or else the nearest key above it.
    pub(super) fn at(&self, keys: &[&str]) -> Origin {
        let places = self.places.get_or_init(|| index(&self.text));
        let keys: Vec<_> = keys.iter().map(|&key| key.to_owned()).collect();
        let found = (1..=keys.len()).rev().find_map(|length| places.get(&keys[..length]));
        let (line, column) = found.copied().unwrap_or((1, 1));
        Origin { file: Arc::clone(&self.name), line, column }
    }
}

fn missing(start: Origin) -> Diagnostic {
    let help = "write one with the `lock` command and commit it, or correct the path";
    Diagnostic::error(Code::LockMissing, start, "there is no such lock file", help)
}

fn damaged(origin: Origin, cause: &str) -> Diagnostic {
    let help = "restore it from version control, or write it again with the `lock` command";
    Diagnostic::error(Code::LockDamaged, origin, format!("the lock file is damaged: {cause}"), help)
}

fn parse(text: &str, start: &Origin) -> Result<Lock, Diagnostic> {
    let misread = |error: serde_json::Error| {
        let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
        let cause = match error.to_string() {
            _ if text.trim().is_empty() => "it is empty".to_owned(),
            _ if line.starts_with("<<<<<<<") => "it holds a merge conflict".to_owned(),
            _ if error.is_eof() => "it is cut off".to_owned(),
            cause => {
                let end = [", expected one of", " at line "].iter().filter_map(|rest| cause.find(rest)).min();
                excerpt(&cause[..end.unwrap_or(cause.len())])
            }
        };
        let column = line.char_indices().take_while(|(at, _)| *at < error.column()).count();
        let counted = |count: usize| u32::try_from(count.max(1)).unwrap_or(u32::MAX);
        damaged(Origin { line: counted(error.line()), column: counted(column), ..start.clone() }, &cause)
    };
    match serde_json::from_str::<Lock>(text).map_err(misread)? {
        Lock { version: 0, .. } => Err(damaged(start.clone(), "there is no version 0")),
        lock => Ok(lock),
    }
}

/// Finds the keys of `text`, which is valid JSON in any layout, in one pass.
fn index(text: &str) -> HashMap<Vec<String>, (u32, u32)> {
    let mut places = HashMap::new();
    let mut keys = Vec::<String>::new();
    let mut line = 1;
    let mut column = 0;
    let mut is_in_string = false;
    let mut is_escaped = false;
    let mut last_string = (0, (1, 1));
    for (at, c) in text.char_indices() {
        column += 1;
        match c {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            '"' if is_in_string => is_in_string = false,
            _ if is_in_string => {}
            '"' => {
                is_in_string = true;
                last_string = (at, (line, column));
            }
            '\n' => (line, column) = (line + 1, 0),
            '{' | '[' => keys.push(String::new()),
            '}' | ']' => drop(keys.pop()),
            ':' if keys.len() <= INDEXED_LEVELS => {
                keys.pop();
                keys.push(serde_json::from_str(&text[last_string.0..at]).unwrap_or_default());
                places.insert(keys.clone(), last_string.1);
            }
            _ => {}
        }
    }
    places
}
