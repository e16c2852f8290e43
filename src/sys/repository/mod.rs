//! Finds a git repository's own folders, and the files in them that can make git run a program.
//!
//! It reads git's files and never runs git, since it is asked before every command.

pub(crate) mod settings;

use std::fs;
use std::path::{Path, PathBuf};

use super::path::follow;

/// How deep the git folders of submodules are looked for. A submodule's name may have slashes.
const MAX_MODULE_DEPTH: usize = 6;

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
        let git_dir = follow(&named).0;
        // The file `commondir` says the same, but a command may be able to write that.
        let worktrees = git_dir.parent().filter(|parent| parent.ends_with("worktrees"));
        let common_dir = worktrees.and_then(Path::parent).unwrap_or(&git_dir).to_owned();
        git_dir.join("HEAD").exists().then(|| Self { work_tree: work_tree.to_owned(), git_dir, common_dir })
    }

    /// Whether the git folder agrees that it belongs to this work tree. A command can make a `.git` that
    /// leads to any repository, so that alone must not open one to it.
    pub(crate) fn is_confirmed(&self) -> bool {
        let entry = self.work_tree.join(".git");
        let leads_to = |named: &str, wanted: &Path| follow(&self.git_dir.join(named.trim())).0 == wanted;
        if self.git_dir == entry {
            true
        } else if self.git_dir != self.common_dir {
            read(&self.git_dir.join("gitdir")).is_some_and(|named| leads_to(&named, &entry))
        } else {
            let text = read(&self.config()).unwrap_or_default();
            settings::values(&text, "core", "worktree").any(|named| leads_to(named, &self.work_tree))
        }
    }

    /// The file of the repository's settings.
    pub(crate) fn config(&self) -> PathBuf {
        self.common_dir.join("config")
    }

    /// The files and folders that decide which programs git runs here. Some of them may be absent.
    pub(crate) fn protected(&self) -> Vec<PathBuf> {
        let mut paths = protected_in(&self.common_dir).to_vec();
        let entry = self.work_tree.join(".git");
        if entry != self.git_dir {
            paths.push(entry);
        }
        for worktree in subfolders(&self.common_dir.join("worktrees")) {
            paths.extend(["commondir", "config.worktree"].map(|name| worktree.join(name)));
        }
        add_modules(&self.common_dir.join("modules"), MAX_MODULE_DEPTH, &mut paths);

        let text = read(&self.config()).unwrap_or_default();
        for named in settings::values(&text, "core", "hookspath") {
            let at_home = named.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
            let mut hooks = at_home.unwrap_or_else(|| self.work_tree.join(named));
            // Husky's hooks in `.husky/_` only run the scripts of the folder above.
            if hooks.ends_with("_") {
                hooks.pop();
            }
            paths.extend((!self.work_tree.starts_with(&hooks)).then_some(hooks));
        }
        let included = ["include", "includeif"].map(|section| settings::values(&text, section, "path"));
        paths.extend(included.into_iter().flatten().map(|named| self.common_dir.join(named)));
        paths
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
        if let Some(file) = inner
            .into_iter()
            .chain(bare)
            .flat_map(|git_dir| protected_in(&git_dir))
            .find(|file| can_run(file))
        {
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

fn add_modules(folder: &Path, depth: usize, paths: &mut Vec<PathBuf>) {
    for module in subfolders(folder).filter(|_| depth > 0) {
        if module.join("HEAD").exists() {
            paths.extend(protected_in(&module));
            add_modules(&module.join("modules"), depth - 1, paths);
        } else {
            add_modules(&module, depth - 1, paths);
        }
    }
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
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
