//! Finds programs.

pub(crate) mod databases;
pub(crate) mod environment;
pub(crate) mod script;
pub(crate) mod wrappers;

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The shells that take code after `-c`, and otherwise run the script that their first operand names.
pub(crate) const SHELLS: &[&str] =
    &["ash", "bash", "csh", "dash", "fish", "ksh", "mksh", "sh", "tcsh", "zsh"];

/// A program's name in lower case, without its folder and its version.
pub(crate) fn base_name(program: &str) -> String {
    let name = program.rsplit('/').next().unwrap_or(program);
    let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if bare.is_empty() { name } else { bare }.to_ascii_lowercase()
}

/// The executable file that `name` means: a path from `folder` if it has a slash, and otherwise the
/// first match in the folders of `search_path`.
pub(crate) fn find(name: &str, search_path: Option<&OsStr>, folder: &Path) -> Option<PathBuf> {
    let is_executable = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    if name.contains('/') {
        return Some(folder.join(name)).filter(is_executable);
    }
    // A relative entry would let whoever can write to the working folder choose the program.
    std::env::split_paths(search_path?)
        .filter(|entry| entry.is_absolute())
        .map(|entry| entry.join(name))
        .find(is_executable)
}
