//! The parts of a repository that a model must not change unasked.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Repository, protected_in, read, settings};

/// How deep the git folders of submodules are looked for. A submodule's name may have slashes.
const MAX_MODULE_DEPTH: usize = 6;

impl Repository {
    /// Whether the git folder agrees that it belongs to this work tree. A command can make a `.git` that
    /// leads to any repository, so that alone must not open one to it.
    #[cfg(feature = "terminal")]
    pub(crate) fn is_confirmed(&self) -> bool {
        let entry = self.work_tree.join(".git");
        let leads_to = |named: &str, wanted: &Path| {
            crate::sys::path::real_path(&self.git_dir.join(named.trim())) == wanted
        };
        if self.git_dir == entry {
            true
        } else if self.git_dir != self.common_dir {
            read(&self.git_dir.join("gitdir")).is_some_and(|named| leads_to(&named, &entry))
        } else {
            let text = read(&self.config()).unwrap_or_default();
            settings::values(&text, "core", "worktree").any(|named| leads_to(named, &self.work_tree))
        }
    }

    /// Whether everyday work with git replaces or removes `path`: a file of the work tree, or a record of
    /// another worktree.
    #[cfg(feature = "terminal")]
    pub(crate) fn may_replace(&self, path: &Path) -> bool {
        let is_of_another_worktree =
            path.starts_with(self.common_dir.join("worktrees")) && path.parent() != Some(&self.git_dir);
        let is_gits_own = path.starts_with(&self.common_dir) || path.starts_with(self.work_tree.join(".git"));
        is_of_another_worktree || path.starts_with(&self.work_tree) && !is_gits_own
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
