//! Remembers which files a session made, since those are its own to remove.
//!
//! The file tools say what they make. What a command makes is found by listing the workspace before and
//! after it ([`survey`]). A birth time alone would not do: `sed -i`, a formatter and an editor all save by
//! renaming a new file over the old one, which gives the user's work a birth during the command.
//!
//! In any doubt a file is not the session's, since that mistake costs one question and the opposite costs a
//! file.
#![cfg_attr(
    not(all(feature = "files", feature = "terminal")),
    allow(dead_code, reason = "the file tools use one part of this, and commands the rest")
)]

mod generated;
mod survey;
mod version;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{DirEntry, Metadata};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

#[cfg(feature = "terminal")]
pub(crate) use self::generated::{BuildFolder, is_generated, is_log};
use self::survey::{Changes, Survey};
use self::version::FileState;
use crate::sys::stamp::{Identity, has_other_names, inode_of};
use crate::sys::sync::lock;

/// The most files that commands can add to the session's own. Each is looked at around every command that writes.
const MAX_OWN: usize = 10_000;

/// How long after its start a background command may open the file that its output goes to.
const OPENING_TIME: Duration = Duration::from_secs(5);

/// What is known beforehand of the files that a command will make.
#[derive(Default)]
pub(crate) struct ExpectedFiles {
    /// The folder to list before and after. A command that writes nothing has none, and so costs nothing.
    pub(crate) surveyed: Option<PathBuf>,
    /// The real paths that the command names for its output.
    pub(crate) outputs: Vec<PathBuf>,
    /// The `outputs` that the command may still write after it has returned.
    pub(crate) late_outputs: Vec<PathBuf>,
    /// The real paths whose whole contents the command replaces, each with the text of the part that does so.
    pub(crate) rewritten: Vec<(PathBuf, String)>,
    /// The real paths that the command moves the user's files or folders to.
    pub(crate) moved: Vec<PathBuf>,
}

impl ExpectedFiles {
    fn moves_to(&self, path: &Path) -> bool {
        self.moved.iter().any(|place| path.starts_with(place))
    }
}

/// The files that one session made, as its [`shared`](crate::Context::shared) value.
///
/// Every method takes real paths.
#[derive(Default)]
pub(crate) struct Created(Mutex<Record>);

#[derive(Default)]
struct Record {
    /// Each file as the session left it. One that differs has been edited by someone else.
    own: HashMap<PathBuf, FileState>,
    /// The files that background commands write, with the time when each command started.
    late: HashMap<PathBuf, SystemTime>,
    /// The files that were there before and that a command has overwritten, with that command.
    rewritten: HashMap<PathBuf, (String, FileState)>,
    /// The files that are not the session's, by inode number, to know them again under another name.
    others: HashMap<u64, Identity>,
    /// The former names of files that are not the session's. `git stash pop` brings such a file back as a new
    /// one.
    vanished: HashSet<PathBuf>,
    /// Where the user's files and folders have been moved to.
    moved: BTreeSet<PathBuf>,
    survey: Survey,
    next: ExpectedFiles,
}

impl Created {
    /// Notes that a tool has just made the file at `path`, or has changed one that [is its own](Self::is_own).
    pub(crate) fn note(&self, path: &Path) {
        if let Some(version) = FileState::at(path) {
            lock(&self.0).own.insert(path.to_owned(), version);
        }
    }

    /// Notes that a tool has just moved the user's file to `path`.
    pub(crate) fn note_moved(&self, path: &Path) {
        let mut record = lock(&self.0);
        record.own.remove(path);
        record.moved.insert(path.to_owned());
    }

    /// Whether the session made the file at `path`, and nobody else has changed it since.
    pub(crate) fn is_own(&self, path: &Path) -> bool {
        let record = lock(&self.0);
        let is_unchanged = |noted: &FileState| FileState::at(path) == Some(*noted);
        let was_opened_then = |start: &SystemTime| {
            FileState::at(path)
                .is_some_and(|file| file.identity.was_born_within(*start, *start + OPENING_TIME))
        };
        record.own.get(path).is_some_and(is_unchanged) || record.late.get(path).is_some_and(was_opened_then)
    }

    /// Whether `command` wrote the whole of the file at `path`, and nothing has changed it since.
    pub(crate) fn was_written_by(&self, path: &Path, command: &str) -> bool {
        let is_same =
            |(writer, noted): &(String, FileState)| writer == command && FileState::at(path) == Some(*noted);
        lock(&self.0).rewritten.get(path).is_some_and(is_same)
    }

    /// Whether the session has moved the user's work to `path`, or to a folder above it.
    pub(crate) fn was_moved(&self, path: &Path) -> bool {
        let record = lock(&self.0);
        path.ancestors().any(|place| record.moved.contains(place))
    }

    /// The places in `folder` that the session has moved the user's work to.
    pub(crate) fn moved_into(&self, folder: &Path) -> Vec<PathBuf> {
        let record = lock(&self.0);
        let later = record.moved.range::<Path, _>((Bound::Included(folder), Bound::Unbounded));
        later.take_while(|path| path.starts_with(folder)).cloned().collect()
    }

    /// Whether `path`, in a build folder, is the only name of a file that was seen elsewhere as the user's.
    pub(crate) fn is_stray(&self, path: &Path) -> bool {
        let is_known = |file: &Metadata| lock(&self.0).is_other(Identity::of_metadata(file));
        path.symlink_metadata().is_ok_and(|file| !has_other_names(&file) && is_known(&file))
    }

    /// A test that every [stray](Self::is_stray) passes, and that needs no system call.
    pub(crate) fn may_be_stray(&self, entry: &DirEntry) -> bool {
        lock(&self.0).others.contains_key(&inode_of(entry))
    }

    /// Says what the next command will do. Without a plan, nothing that it makes counts as the session's.
    pub(crate) fn prepare(&self, plan: ExpectedFiles) {
        lock(&self.0).next = plan;
    }

    /// Counts the files that appear until the returned value is dropped as made by the session.
    pub(crate) fn while_running(&self) -> impl Send + use<'_> {
        let mut record = lock(&self.0);
        let mut plan = std::mem::take(&mut record.next);
        let start = SystemTime::now();
        record.begin(&mut plan, start);
        let replaced = plan.rewritten.iter().map(|(path, _)| FileState::at(path)).collect();
        Running { created: self, plan, start, replaced }
    }
}

struct Running<'a> {
    created: &'a Created,
    plan: ExpectedFiles,
    start: SystemTime,
    /// The plan's `rewritten` files at the start.
    replaced: Vec<Option<FileState>>,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let mut record = lock(&self.created.0);
        record.end(&self.plan, self.start);
        for ((path, command), before) in self.plan.rewritten.iter().zip(&self.replaced) {
            let is_overwritten = |now: &FileState| {
                before.is_some_and(|before| before.identity == now.identity && before != *now)
            };
            if let Some(version) = FileState::at(path).filter(is_overwritten) {
                record.rewritten.insert(path.clone(), (command.clone(), version));
            }
        }
    }
}

impl Record {
    fn begin(&mut self, plan: &mut ExpectedFiles, start: SystemTime) {
        let is_absent = |path: &PathBuf| path.symlink_metadata().is_err();
        plan.outputs.retain(is_absent);
        let late = plan.late_outputs.drain(..).filter(is_absent);
        self.late.extend(late.map(|path| (path, start)));
        let Some(folder) = &plan.surveyed else { return };

        self.moved.retain(|path| !is_absent(path));
        for (path, noted) in std::mem::take(&mut self.own) {
            match FileState::at(&path) {
                Some(version) if version == noted => drop(self.own.insert(path, version)),
                Some(version) => self.add_other(version.identity),
                None => {}
            }
        }
        for file in self.survey.refresh(folder).found {
            if !self.own.contains_key(&file.path) {
                self.add_other(file.version.identity);
            }
        }
    }

    fn end(&mut self, plan: &ExpectedFiles, start: SystemTime) {
        for path in &plan.moved {
            self.own.remove(path);
            self.late.remove(path);
        }
        self.moved.extend(plan.moved.iter().cloned());
        for path in plan.outputs.iter().filter(|path| !plan.moves_to(path)) {
            if let Some(version) = FileState::at(path).filter(|file| self.is_fresh(file.identity, start)) {
                self.add_own(path.clone(), version);
            }
        }
        if let Some(folder) = &plan.surveyed {
            let changes = self.survey.refresh(folder);
            self.attribute(changes, plan, start);
        }
    }

    /// Decides whose each file is that has appeared or changed since `start`.
    fn attribute(&mut self, changes: Changes, plan: &ExpectedFiles, start: SystemTime) {
        let before = std::mem::take(&mut self.own);
        let own_identities: HashSet<_> = before.values().map(|version| version.identity).collect();
        let present: HashSet<_> = changes.found.iter().map(|file| file.version.identity).collect();
        // A file that was packed, or edited and then renamed, lives on in one of the new files.
        let mut may_hold_work = false;
        for (path, identity) in changes.vanished {
            if self.is_other(identity) && !before.contains_key(&path) {
                may_hold_work |= !present.contains(&identity) && !generated::is_generated_name(&path);
                self.vanished.insert(path);
            }
        }
        for (path, noted) in before {
            let is_still_own =
                |now: &FileState| now.identity == noted.identity || !self.is_other(now.identity);
            if let Some(version) = FileState::at(&path).filter(is_still_own) {
                self.own.insert(path, version);
            }
        }
        for file in changes.found {
            let identity = file.version.identity;
            if self.own.contains_key(&file.path) {
                continue;
            }
            let is_made = file.is_new
                && !may_hold_work
                && self.is_fresh(identity, start)
                && !self.vanished.contains(&file.path)
                && !plan.moves_to(&file.path);
            if is_made || file.is_new && own_identities.contains(&identity) {
                self.add_own(file.path, file.version);
                continue;
            }
            if file.is_new && self.is_other(identity) {
                self.moved.insert(file.path);
            }
            self.add_other(identity);
        }
    }

    fn is_fresh(&self, identity: Identity, start: SystemTime) -> bool {
        !self.is_other(identity) && !identity.was_born_before(start)
    }

    fn is_other(&self, identity: Identity) -> bool {
        self.others.get(&identity.inode()) == Some(&identity)
    }

    fn add_other(&mut self, identity: Identity) {
        self.others.insert(identity.inode(), identity);
    }

    fn add_own(&mut self, path: PathBuf, version: FileState) {
        if self.own.len() < MAX_OWN {
            self.own.insert(path, version);
        }
    }
}
