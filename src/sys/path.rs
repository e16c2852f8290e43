//! Follows links, and tells whether two paths are one however they are spelt.

use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

/// More links than this in one path are a loop.
const MAX_LINKS: usize = 40;

/// Where the absolute `path` really leads, whether or not that exists yet, and each link on the way.
pub(crate) fn follow(path: &Path) -> (PathBuf, Vec<PathBuf>) {
    let mut real = PathBuf::new();
    let mut links = Vec::new();
    let mut pending: Vec<PathBuf> = path.components().rev().map(|part| part.as_os_str().into()).collect();
    while let Some(part) = pending.pop() {
        match part.components().next() {
            Some(Component::ParentDir) => drop(real.pop()),
            Some(Component::CurDir) => {}
            _ => real.push(part),
        }
        if let Some(target) = real.read_link().ok().filter(|_| links.len() < MAX_LINKS) {
            pending.extend(target.components().rev().map(|part| PathBuf::from(part.as_os_str())));
            links.push(real.clone());
            real.pop();
        }
    }
    (real, links)
}

/// Where the absolute `path` really leads, whether or not that exists yet.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    follow(path).0
}

/// Every name under which a call on the absolute `path` can meet another: where it really leads,
/// each link on the way, and a file's identity, if it has other names.
pub(crate) fn identities(path: &Path) -> Vec<PathBuf> {
    let (real, mut names) = follow(path);
    if let Some(file) = real.metadata().ok().filter(|file| file.is_file() && file.nlink() > 1) {
        names.push(format!("inode/{}/{}", file.dev(), file.ino()).into());
    }
    names.push(real);
    if cfg!(target_os = "macos") {
        // The disks of macOS ignore letter case by default.
        for name in &mut names {
            name.as_mut_os_string().make_ascii_lowercase();
        }
    }
    names
}

/// A path or a variable from the bytes that a program printed, or that were stored.
#[cfg(any(feature = "agent", feature = "terminal"))]
pub(crate) fn os_string(bytes: Vec<u8>) -> std::ffi::OsString {
    std::os::unix::ffi::OsStringExt::from_vec(bytes)
}

/// Makes a symbolic link at `path` that leads to `target`.
#[cfg(feature = "terminal")]
pub(crate) fn link(target: &Path, path: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// Whether a file of this name, in lower case, holds a project's variables and is no sample of one.
pub(crate) fn is_dotenv(name: &str) -> bool {
    let variant = name.strip_prefix(".envrc").or_else(|| name.strip_prefix(".env"));
    let is_variant = variant.is_some_and(|rest| !rest.starts_with(char::is_alphabetic));
    let is_sample =
        || ["example", "sample", "template", "dist", "defaults"].iter().any(|word| name.contains(word));
    (name.ends_with(".env") || is_variant) && !is_sample()
}
