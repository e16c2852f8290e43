//! Finds a git repository's own folders, and the files in them that can make git run a program.
//!
//! This module reads git's files and never runs git, since it is used before every command.

#[cfg(any(feature = "files", feature = "terminal"))]
mod protected;
pub(crate) mod settings;

use std::fs;
use std::path::{Path, PathBuf};

use super::path::real_path;

/// A work tree and the folders in which git keeps its history. All its paths are real ones.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Repository {
    pub(crate) work_tree: PathBuf,
    /// The folder with this work tree's `HEAD` and index.
    pub(crate) git_dir: PathBuf,
    /// The folder with the objects, the hooks and `config`. It differs from `git_dir` in a linked worktree.
    pub(crate) common_dir: PathBuf,
}

impl Repository {
    /// The innermost repository whose work tree holds the real path `folder`.
    pub(crate) fn containing(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(Self::at)
    }

    fn at(work_tree: &Path) -> Option<Self> {
        let entry = work_tree.join(".git");
        let named = match entry.metadata().ok()?.is_dir() {
            true => entry,
            false => work_tree.join(read(&entry)?.strip_prefix("gitdir:")?.trim()),
        };
        let git_dir = real_path(&named);
        // The file `commondir` says the same, but a command may be able to write that.
        let worktrees = git_dir.parent().filter(|parent| parent.ends_with("worktrees"));
        let common_dir = worktrees.and_then(Path::parent).unwrap_or(&git_dir).to_owned();
        git_dir.join("HEAD").exists().then(|| Self { work_tree: work_tree.to_owned(), git_dir, common_dir })
    }
}

/// What decides which programs git runs, in the git folder `folder`.
pub(crate) fn protected_in(folder: &Path) -> [PathBuf; 4] {
    ["hooks", "config", "config.worktree", "commondir"].map(|name| folder.join(name))
}

/// A file that could make git run a program in the real folder `folder`, and is not of the repository that holds
/// `root`. Only that one is guarded, so a command may have written any other.
pub(crate) fn unguarded_file(folder: &Path, root: &Path) -> Option<PathBuf> {
    let own = || Repository::containing(root).map(|repository| repository.common_dir);
    for folder in folder.ancestors().take_while(|folder| *folder == root || !root.starts_with(folder)) {
        // Git also takes a folder that has these two for a repository with no work tree.
        let bare = (folder.join("HEAD").exists() && folder.join("refs").exists()).then(|| folder.to_owned());
        let inner = (folder != root).then(|| Repository::at(folder)).flatten();
        // A submodule's git folder, and a worktree's, lie in the guarded one.
        let inner = inner.map(|repository| repository.git_dir).filter(|inner| {
            !own().is_some_and(|own| {
                inner.starts_with(own.join("modules")) || inner.starts_with(own.join("worktrees"))
            })
        });
        let mut files = inner.into_iter().chain(bare).flat_map(|git_dir| protected_in(&git_dir));
        if let Some(file) = files.find(|file| can_run(file)) {
            return Some(file);
        }
    }
    None
}

/// Whether one of the paths of [`protected_in`] holds more than `git init` and everyday work put there.
fn can_run(path: &Path) -> bool {
    if path.ends_with("hooks") {
        let mut hooks = fs::read_dir(path).into_iter().flatten().flatten();
        hooks.any(|hook| hook.path().extension().is_none_or(|ending| ending != "sample"))
    } else {
        path.exists() && read(path).is_none_or(|text| !settings::risky(&text).is_empty())
    }
}

/// The bytes of one of git's small files. A pipe or a huge file in its place is passed over.
pub(crate) fn read_bytes(path: &Path) -> Option<Vec<u8>> {
    const MAX_BYTES: u64 = 4 << 20;
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_BYTES)?;
    fs::read(path).ok()
}

/// Like [`read_bytes`], as text.
pub(crate) fn read(path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&read_bytes(path)?).into_owned())
}
