//! Looks through files and folders for the only copy of someone's work.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use super::repository::{Git, InspectError, Inspected, top_of};
use crate::sys::stamp::looks_moved_in;
use crate::tools::created::{BuildFolder, Created, is_generated, is_log};
use crate::tools::shell::JudgeEnv;

/// The most entries that one verdict looks at outside build folders. Past that, nothing counts as harmless.
const MAX_ENTRIES: usize = 20_000;

/// The most entries of build folders that are searched for misplaced work, nearest the top first.
const MAX_BUILD_ENTRIES: usize = 100_000;

/// The search ends once it has found this many files to name.
pub(super) const MAX_LOST: usize = 100;

/// How much of what is at a path a command destroys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::tools::shell) enum Reach {
    /// The contents of the file that the path leads to.
    Contents,
    /// The name, unless it is a folder's.
    Name,
    /// The name and all that is below it.
    Tree,
}

/// What a command would destroy.
#[derive(Default)]
pub(super) struct LossReport {
    /// The files that exist nowhere else.
    pub(super) lost: BTreeSet<PathBuf>,
    /// A path for which git could not say whether it is lost, and why.
    pub(super) unanswered: Option<(PathBuf, InspectError)>,
    /// Whether git cannot speak for some of the paths, as outside a repository or where a path is absent.
    pub(super) is_partial: bool,
    /// The files and links that can be removed without loss.
    pub(super) spare: Vec<PathBuf>,
}

pub(in crate::tools::shell) struct Inventory<'a> {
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
    pub(in crate::tools::shell) fn new(env: &JudgeEnv<'a>) -> Self {
        Self {
            git: Git::new(env.inspect),
            created: env.created,
            root: &env.workspace.root,
            is_outdated: false,
            build_folders: HashMap::new(),
            entries: 0,
            build_entries: 0,
        }
    }

    /// Counts one more entry as looked at.
    pub(super) fn step(&mut self) -> Inspected<()> {
        self.entries += 1;
        if self.entries > MAX_ENTRIES { Err(InspectError::TooMuch) } else { Ok(()) }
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

    /// Adds what is at the real `paths` to `report`.
    pub(super) fn add(&mut self, paths: &[PathBuf], reach: Reach, report: &mut LossReport) {
        let mut by_repository: HashMap<&Path, Vec<&Path>> = HashMap::new();
        for path in paths {
            let found = path.symlink_metadata().ok().filter(|_| !self.root.starts_with(path));
            match found.zip(path.parent().and_then(top_of)) {
                None => report.is_partial = true,
                Some((found, _)) if found.is_dir() && reach != Reach::Tree => {}
                Some((found, top)) if found.is_dir() || found.is_file() && !self.created.is_own(path) => {
                    by_repository.entry(top).or_default().push(path);
                }
                Some(_) => report.spare.push(path.clone()),
            }
        }
        for (top, paths) in by_repository {
            // A failure recurs below, where it is reported with the path that it matters for.
            drop(self.git.load(top, &paths));
            for path in paths {
                if let Err(why) = self.add_path(top, path, report) {
                    report.unanswered.get_or_insert((path.to_owned(), why));
                    break;
                }
            }
        }
    }

    fn add_path(&mut self, top: &Path, path: &Path, report: &mut LossReport) -> Inspected<()> {
        let mut is_built = false;
        let is_below_top = |folder: &&Path| *folder != top && !self.root.starts_with(folder);
        for folder in Vec::from_iter(path.ancestors().skip(1).take_while(is_below_top)) {
            is_built = is_built || self.is_build_folder(top, folder)?;
        }
        match (path.is_dir(), is_built && !self.created.was_moved(path)) {
            (true, true) => self.add_build_folder(top, path, report)?,
            (true, false) => self.add_folder(top, path, report)?,
            (false, true) if !self.created.is_stray(path) => report.spare.push(path.to_owned()),
            (false, _) => self.add_file(top, path, report)?,
        }
        Ok(())
    }

    fn add_file(&mut self, top: &Path, file: &Path, report: &mut LossReport) -> Inspected<()> {
        if report.lost.len() >= MAX_LOST {
            return Ok(());
        }
        let is_spare = self.created.is_own(file)
            || match self.git.status(top, file) {
                Ok(Some(status)) => !status.is_modified && !status.is_staged && !self.is_outdated,
                Ok(None) if self.created.was_moved(file) => false,
                // A log does not justify asking, but it does not show that the command is harmless either.
                Ok(None) | Err(_) if is_log(file) && !self.created.was_moved(file) => {
                    report.is_partial = true;
                    true
                }
                Ok(None) => is_generated(file),
                Err(why) => return Err(why),
            };
        if is_spare {
            report.spare.push(file.to_owned());
        } else {
            report.lost.insert(file.to_owned());
        }
        Ok(())
    }

    fn add_folder(&mut self, top: &Path, folder: &Path, report: &mut LossReport) -> Inspected<()> {
        let mut pending = vec![(top.to_owned(), folder.to_owned())];
        while let Some((mut top, folder)) = pending.pop().filter(|_| report.lost.len() < MAX_LOST) {
            if folder.join(".git").exists() {
                self.add_history(&folder, report)?;
                top.clone_from(&folder);
            } else if self.is_build_folder(&top, &folder)? {
                self.add_build_folder(&top, &folder, report)?;
                continue;
            }
            for entry in entries(&folder)?.filter(|entry| entry.file_name() != ".git") {
                self.step()?;
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => pending.push((top.clone(), entry.path())),
                    Ok(kind) if !kind.is_file() => report.spare.push(entry.path()),
                    _ => self.add_file(&top, &entry.path(), report)?,
                }
            }
        }
        Ok(())
    }

    /// A nested repository takes its commits and stashes with it, so each has to be on a remote.
    fn add_history(&mut self, top: &Path, report: &mut LossReport) -> Inspected<()> {
        if self.git.has_commits(top, "--all --not --remotes")? {
            report.lost.insert(top.join(".git"));
        }
        self.git.load(top, &[top]).map(drop)
    }

    fn is_build_folder(&mut self, top: &Path, folder: &Path) -> Inspected<bool> {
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

    /// Adds a build folder. Everything in it is spare, except what was moved there and repositories with
    /// their own work.
    fn add_build_folder(&mut self, top: &Path, folder: &Path, report: &mut LossReport) -> Inspected<()> {
        report.spare.push(folder.to_owned());
        let mut strays = self.created.moved_into(folder);
        strays.extend(moved_in_earlier(folder)?);
        let mut pending = VecDeque::from([folder.to_owned()]);
        while let Some(inner) = pending.pop_front() {
            if inner.join(".git").exists() {
                self.add_folder(top, &inner, report)?;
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
        report.lost.extend(strays.into_iter().filter(is_work).take(MAX_LOST));
        Ok(())
    }
}

/// The files at the top of a build folder that someone seems to have moved there, perhaps before this session.
fn moved_in_earlier(folder: &Path) -> Inspected<Vec<PathBuf>> {
    let Ok(outer) = folder.metadata() else { return Ok(Vec::new()) };
    let is_moved = |entry: &DirEntry| {
        entry.file_type().is_ok_and(|kind| kind.is_file())
            && entry.metadata().is_ok_and(|file| looks_moved_in(&file, &outer))
    };
    let moved = entries(folder)?.take(MAX_ENTRIES).filter(is_moved).map(|entry| entry.path());
    Ok(moved.filter(|path| !is_generated(path) && !is_log(path)).collect())
}

fn entries(folder: &Path) -> Inspected<impl Iterator<Item = DirEntry> + use<>> {
    Ok(folder.read_dir().map_err(|cause| InspectError::Unreadable(cause.into()))?.flatten())
}
