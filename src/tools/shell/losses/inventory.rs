//! Looks through files and folders for the only copy of someone's work.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use super::repository::{Answer, Git, NoAnswer, top_of};
use crate::sys::created::{BuildFolder, Created, is_generated, is_log, looks_moved_in};
use crate::tools::shell::Surroundings;

/// The most entries that one verdict looks at outside build folders. Past that, nothing counts as harmless.
const MAX_ENTRIES: usize = 20_000;

/// The most entries of build folders that it searches for work that has strayed there, nearest the top first.
const MAX_BUILD_ENTRIES: usize = 100_000;

/// The search ends once it has found this many files to name.
pub(super) const MAX_LOST: usize = 100;

/// How much of what is at a path a command destroys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::tools::shell) enum Reach {
    /// What the file that the path leads to holds.
    Contents,
    /// The name, unless it is a folder's.
    Name,
    /// The name and all that is below it.
    Tree,
}

/// What a command would destroy.
#[derive(Default)]
pub(super) struct Tally {
    /// The files that exist nowhere else.
    pub(super) lost: BTreeSet<PathBuf>,
    /// A path of which git could not say whether it is one of them.
    pub(super) unanswered: Option<(PathBuf, NoAnswer)>,
    /// Whether git has no say about some of it, as outside a repository or where a path is absent.
    pub(super) is_partial: bool,
    /// The files and links that can go.
    pub(super) spare: Vec<PathBuf>,
}

pub(super) struct Inventory<'a> {
    pub(super) git: Git<'a>,
    created: &'a Created,
    root: &'a Path,
    /// Whether an earlier part of the command may have changed the files that git calls unchanged.
    pub(super) is_outdated: bool,
    build_folders: HashMap<PathBuf, bool>,
    entries: usize,
    build_entries: usize,
}

impl<'a> Inventory<'a> {
    pub(super) fn new(surroundings: &Surroundings<'a>) -> Self {
        Self {
            git: Git::new(surroundings.inspect),
            created: surroundings.created,
            root: &surroundings.workspace.root,
            is_outdated: false,
            build_folders: HashMap::new(),
            entries: 0,
            build_entries: 0,
        }
    }

    /// Counts one more entry as looked at.
    pub(super) fn step(&mut self) -> Answer<()> {
        self.entries += 1;
        if self.entries > MAX_ENTRIES { Err(NoAnswer::TooMuch) } else { Ok(()) }
    }

    /// Whether the real `path` has anything that neither the session nor, by the names, a build has made.
    pub(super) fn may_hold_work(&self, path: &Path) -> bool {
        let mut folders = path.ancestors().take_while(|folder| !self.root.starts_with(folder));
        let is_built = folders.any(|folder| BuildFolder::at(folder) == Some(BuildFolder::Certain));
        match path.symlink_metadata() {
            Err(_) => false,
            Ok(found) if found.is_symlink() || self.created.is_own(path) => false,
            Ok(_) if self.created.was_moved(path) || !self.created.moved_into(path).is_empty() => true,
            Ok(found) => !is_built && !(found.is_file() && (is_log(path) || is_generated(path))),
        }
    }

    /// Adds what is at the real `paths` to `tally`.
    pub(super) fn add(&mut self, paths: &[PathBuf], reach: Reach, tally: &mut Tally) {
        let mut by_repository: HashMap<&Path, Vec<&Path>> = HashMap::new();
        for path in paths {
            let found = path.symlink_metadata().ok().filter(|_| !self.root.starts_with(path));
            match found.zip(path.parent().and_then(top_of)) {
                None => tally.is_partial = true,
                Some((found, _)) if found.is_dir() && reach != Reach::Tree => {}
                Some((found, top)) if found.is_dir() || found.is_file() && !self.created.is_own(path) => {
                    by_repository.entry(top).or_default().push(path);
                }
                Some(_) => tally.spare.push(path.clone()),
            }
        }
        for (top, paths) in by_repository {
            // A failure shows again below, with the path that it matters for.
            drop(self.git.load(top, &paths));
            for path in paths {
                if let Err(why) = self.add_path(top, path, tally) {
                    tally.unanswered.get_or_insert((path.to_owned(), why));
                    break;
                }
            }
        }
    }

    fn add_path(&mut self, top: &Path, path: &Path, tally: &mut Tally) -> Answer<()> {
        let mut is_built = false;
        let is_below_top = |folder: &&Path| *folder != top && !self.root.starts_with(folder);
        for folder in Vec::from_iter(path.ancestors().skip(1).take_while(is_below_top)) {
            is_built = is_built || self.is_build_folder(top, folder)?;
        }
        match (path.is_dir(), is_built && !self.created.was_moved(path)) {
            (true, true) => self.add_build_folder(top, path, tally),
            (true, false) => self.add_folder(top, path, tally),
            (false, true) if !self.created.is_stray(path) => {
                tally.spare.push(path.to_owned());
                Ok(())
            }
            (false, _) => self.add_file(top, path, tally),
        }
    }

    fn add_file(&mut self, top: &Path, file: &Path, tally: &mut Tally) -> Answer<()> {
        if tally.lost.len() >= MAX_LOST {
            return Ok(());
        }
        let is_spare = self.created.is_own(file)
            || match self.git.standing(top, file) {
                Ok(Some(standing)) => standing.is_committed() && !self.is_outdated,
                Ok(None) if self.created.was_moved(file) => false,
                // A log is not worth a question of its own, nor is it a reason to drop one.
                Ok(None) | Err(_) if is_log(file) && !self.created.was_moved(file) => {
                    tally.is_partial = true;
                    true
                }
                Ok(None) => is_generated(file),
                Err(why) => return Err(why),
            };
        if is_spare {
            tally.spare.push(file.to_owned());
        } else {
            tally.lost.insert(file.to_owned());
        }
        Ok(())
    }

    fn add_folder(&mut self, top: &Path, folder: &Path, tally: &mut Tally) -> Answer<()> {
        let mut pending = vec![(top.to_owned(), folder.to_owned())];
        while let Some((mut top, folder)) = pending.pop().filter(|_| tally.lost.len() < MAX_LOST) {
            if folder.join(".git").exists() {
                self.add_history(&folder, tally)?;
                top.clone_from(&folder);
            } else if self.is_build_folder(&top, &folder)? {
                self.add_build_folder(&top, &folder, tally)?;
                continue;
            }
            for entry in entries(&folder)?.filter(|entry| entry.file_name() != ".git") {
                self.step()?;
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => pending.push((top.clone(), entry.path())),
                    Ok(kind) if !kind.is_file() => tally.spare.push(entry.path()),
                    _ => self.add_file(&top, &entry.path(), tally)?,
                }
            }
        }
        Ok(())
    }

    /// A nested repository takes its commits and stashes with it, so each has to be on a remote.
    fn add_history(&mut self, top: &Path, tally: &mut Tally) -> Answer<()> {
        if self.git.has_commits(top, "--all --not --remotes", &[])? {
            tally.lost.insert(top.join(".git"));
        }
        self.git.load(top, &[top]).map(drop)
    }

    fn is_build_folder(&mut self, top: &Path, folder: &Path) -> Answer<bool> {
        if let Some(known) = self.build_folders.get(folder) {
            return Ok(*known);
        }
        let Some(certainty) = BuildFolder::at(folder) else { return Ok(false) };
        let is_built = !self.created.was_moved(folder)
            && !self.git.tracks_any_in(top, folder)?
            && (certainty == BuildFolder::Certain || self.git.ignores(top, folder)?);
        self.build_folders.insert(folder.to_owned(), is_built);
        Ok(is_built)
    }

    /// All in a build folder can go, except for what was moved there and for repositories with work of their own.
    fn add_build_folder(&mut self, top: &Path, folder: &Path, tally: &mut Tally) -> Answer<()> {
        tally.spare.push(folder.to_owned());
        let mut strays = self.created.moved_into(folder);
        strays.extend(moved_in_earlier(folder)?);
        let mut pending = VecDeque::from([folder.to_owned()]);
        while let Some(inner) = pending.pop_front() {
            if inner.join(".git").exists() {
                self.add_folder(top, &inner, tally)?;
                continue;
            }
            for entry in entries(&inner)?.take(MAX_BUILD_ENTRIES - self.build_entries) {
                self.build_entries += 1;
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    pending.push_back(entry.path());
                } else if self.created.may_be_stray(&entry) && self.created.is_stray(&entry.path()) {
                    strays.push(entry.path());
                }
            }
            if self.build_entries == MAX_BUILD_ENTRIES {
                break;
            }
        }
        let is_work = |path: &PathBuf| path.symlink_metadata().is_ok() && !self.created.is_own(path);
        tally.lost.extend(strays.into_iter().filter(is_work).take(MAX_LOST));
        Ok(())
    }
}

/// The files at the top of a build folder that someone seems to have moved there, perhaps before this session.
fn moved_in_earlier(folder: &Path) -> Answer<Vec<PathBuf>> {
    let Ok(outer) = folder.metadata() else { return Ok(Vec::new()) };
    let is_moved = |entry: &DirEntry| {
        entry.file_type().is_ok_and(|kind| kind.is_file())
            && entry.metadata().is_ok_and(|file| looks_moved_in(&file, &outer))
    };
    let moved = entries(folder)?.take(MAX_ENTRIES).filter(is_moved).map(|entry| entry.path());
    Ok(moved.filter(|path| !is_generated(path) && !is_log(path)).collect())
}

fn entries(folder: &Path) -> Answer<impl Iterator<Item = DirEntry> + use<>> {
    Ok(folder.read_dir().map_err(|cause| NoAnswer::Unreadable(cause.into()))?.flatten())
}
