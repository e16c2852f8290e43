//! Finds the folders of a root that are skills. The search ends whatever the links and however big the tree.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::error::Problem;
use super::roots::{Roots, SkillRoot};
use crate::tools::file::{quote, reason};

/// How many levels of categories there may be.
pub(super) const MAX_CATEGORIES: usize = 8;
/// How many files and folders of one root are looked at, not counting the files inside skills.
const MAX_ENTRIES: usize = 100_000;
/// These folders are not searched, and neither are hidden ones.
const PASSED_OVER: [&str; 2] = ["node_modules", "__pycache__"];
const MAIN_FILES: [&str; 2] = ["SKILL.md", "skill.md"];

/// The name of the file that makes `folder` a skill, if it has one.
pub(super) fn main_file(folder: &Path) -> Option<&'static str> {
    MAIN_FILES.into_iter().find(|name| folder.join(name).symlink_metadata().is_ok())
}

/// Whether a file of this name was probably meant to make its folder a skill.
fn is_misnamed(name: &str) -> bool {
    let slips = ["skill.md", "skills.md", "skill.md.txt", "skill.md.md", "skill.txt"];
    !MAIN_FILES.contains(&name) && slips.iter().any(|slip| name.eq_ignore_ascii_case(slip))
}

pub(super) fn is_passed_over(name: &str) -> bool {
    name.starts_with('.') || PASSED_OVER.contains(&name)
}

pub(super) struct Folder {
    /// The path from the folder's root.
    pub(super) relative: PathBuf,
    /// The folder's path, free of links.
    pub(super) real: PathBuf,
}

/// One search of all of a session's roots. A folder counts once, by whichever path it is reached.
pub(super) struct Walk<'a> {
    roots: &'a Roots,
    visited: HashSet<PathBuf>,
    pub(super) problems: Vec<Problem>,
}

/// The folders of one root that are still to be looked at.
#[derive(Default)]
struct Pending {
    plain: VecDeque<Folder>,
    /// Linked folders come last, so that a link to a huge tree cannot crowd out the root's own skills.
    linked: VecDeque<Folder>,
    entries: usize,
}

impl<'a> Walk<'a> {
    pub(super) fn new(roots: &'a Roots) -> Self {
        Self { roots, visited: HashSet::new(), problems: Vec::new() }
    }

    /// Each skill's folder, with the name of its main file.
    pub(super) fn skills(&mut self, root: &SkillRoot) -> Vec<(Folder, &'static str)> {
        let mut found = Vec::new();
        let mut pending = Pending::default();
        pending.plain.push_back(Folder { relative: PathBuf::new(), real: root.real.clone() });
        while let Some(folder) = pending.plain.pop_front().or_else(|| pending.linked.pop_front()) {
            if self.roots.is_foreign(&folder.real) || !self.visited.insert(folder.real.clone()) {
                continue;
            }
            let depth = folder.relative.iter().count();
            let shown = || quote(&root.real.iter().chain(&folder.relative).collect::<PathBuf>());
            match main_file(&folder.real) {
                Some(main) if depth > 0 => {
                    found.push((folder, main));
                    continue;
                }
                Some(main) => self.report(
                    format!("the {main} right in {} is not used, as that is a folder of skills", shown()),
                    "give the skill a folder of its own in there",
                ),
                None if depth > MAX_CATEGORIES => {
                    let what =
                        format!("{} is not searched, as it is over {MAX_CATEGORIES} levels down", shown());
                    self.report(what, "move its skills up");
                    continue;
                }
                None => {}
            }
            match self.list(root, &folder, &mut pending) {
                Err(error) if error.kind() == ErrorKind::NotFound && (depth > 0 || !root.is_named) => {}
                Err(error) => self.report(
                    format!("the folder {} cannot be read: {}", shown(), reason(&error)),
                    "check its path and its permissions",
                ),
                Ok(()) => {}
            }
        }
        if pending.entries > MAX_ENTRIES {
            let shown = quote(&root.real);
            let what = format!("the search of {shown} stopped after {MAX_ENTRIES} files and folders");
            self.report(what, "keep only skills in it, and no link to a large tree");
        }
        found
    }

    fn list(&mut self, root: &SkillRoot, folder: &Folder, pending: &mut Pending) -> io::Result<()> {
        let Some(left @ 1..) = (MAX_ENTRIES + 1).checked_sub(pending.entries) else { return Ok(()) };
        let mut entries = fs::read_dir(&folder.real)?.take(left).collect::<io::Result<Vec<_>>>()?;
        pending.entries += entries.len();
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries {
            let name = entry.file_name();
            if is_passed_over(&name.to_string_lossy()) {
                continue;
            }
            let relative = folder.relative.join(&name);
            let kind = entry.file_type()?;
            if kind.is_file() && is_misnamed(&name.to_string_lossy()) {
                let what = format!("{} is not used, because of its name", quote(&root.real.join(relative)));
                self.report(what, "call it SKILL.md");
            } else if kind.is_dir() {
                pending.plain.push_back(Folder { relative, real: entry.path() });
            } else if kind.is_symlink() {
                match entry.path().canonicalize() {
                    Ok(real) if real.is_dir() => pending.linked.push_back(Folder { relative, real }),
                    Ok(_) => {}
                    Err(error) => {
                        let shown = quote(&root.real.join(relative));
                        let what = format!("the link {shown} leads nowhere: {}", reason(&error));
                        self.report(what, "repair or remove it");
                    }
                }
            }
        }
        Ok(())
    }

    fn report(&mut self, what: String, fix: &str) {
        self.problems.push(Problem::new(what, fix));
    }
}
