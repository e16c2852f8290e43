//! Finds the files that an argument stands for.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::repository::{path_in, records, top_of};
use super::{Reach, wildcard};
use crate::sys::path::real_path;
use crate::tools::shell::arg::{Arg, Kind, PLACEHOLDER, listed};
use crate::tools::shell::expand::has_wildcard;
use crate::tools::shell::walk::Walker;

/// The most paths that one pattern is followed to.
const MAX_MATCHES: usize = 10_000;

/// What `find` can be told to do, besides testing and printing to its output.
const ACTIONS: &str =
    "-delete -exec -execdir -ok -okdir -fprint -fprint0 -fprintf -fls -printf -ls -files0-from";

/// A `find` command with its action replaced by one that only prints the names.
pub(in crate::tools::shell) struct Search {
    args: Vec<OsString>,
    /// The text of the arguments that stand for what it finds.
    placeholders: Vec<String>,
}

impl Search {
    /// Takes the arguments `before` and `after` the action, and the arguments that stand for what is `found`.
    /// Returns `None` if the other arguments could do more than look, or are not known exactly.
    pub(in crate::tools::shell) fn new(before: &[Arg], after: &[Arg], found: &[Arg]) -> Option<Rc<Self>> {
        let is_unsafe = |arg: &Arg| !arg.is_exact() || listed(ACTIONS, &arg.text);
        if before.iter().chain(after).any(is_unsafe) {
            return None;
        }
        let silenced =
            |arg: &Arg| OsString::from(if listed("-print -print0", &arg.text) { "-true" } else { &arg.text });
        let mut args: Vec<_> = before.iter().map(silenced).collect();
        args.push("-print0".into());
        args.extend(after.iter().map(silenced));
        Some(Rc::new(Self { args, placeholders: found.iter().map(|arg| arg.text.clone()).collect() }))
    }
}

impl Walker<'_> {
    /// Returns the absolute paths that `target` stands for, with links not yet followed, or `None` if they
    /// are not known.
    pub(in crate::tools::shell) fn paths_of(&mut self, target: &Arg) -> Option<Vec<PathBuf>> {
        if target.has_unknown() || target.text.is_empty() || target.text.len() > 4096 {
            return None;
        }
        let paths = match target.kind {
            Kind::Found => self.found(target)?,
            Kind::Glob => self.matches_of(&target.text.replace(PLACEHOLDER, "*"))?,
            Kind::Literal | Kind::Substituted => self.resolve(&target.text),
        };
        (!paths.is_empty() && self.spend(paths.len())).then_some(paths)
    }

    fn found(&mut self, target: &Arg) -> Option<Vec<PathBuf>> {
        let search =
            self.losses.search.clone().filter(|search| search.placeholders.contains(&target.text))?;
        let [folder] = &self.state.folders.0[..] else { return None };
        let is_in_repository = |text: &String| top_of(&real_path(&folder.join(text))).is_some();
        if !search.placeholders.iter().all(is_in_repository) {
            return None;
        }
        let output = self.inventory.git.output_of("find", &search.args, folder).ok()?;
        let paths: Vec<_> = records(&output).map(|name| path_in(folder, name)).collect();
        (paths.len() <= MAX_MATCHES).then_some(paths)
    }

    fn matches_of(&mut self, pattern: &str) -> Option<Vec<PathBuf>> {
        let mut paths = self.resolve(if pattern.starts_with('/') { "/" } else { "" });
        for part in pattern.split('/').filter(|part| !part.is_empty()) {
            if has_wildcard(part) {
                let mut matched = Vec::new();
                for folder in &paths {
                    matched.extend(self.names_in(folder, part)?.iter().map(|name| folder.join(name)));
                }
                paths = Some(matched).filter(|matched| matched.len() <= MAX_MATCHES)?;
            } else {
                for path in &mut paths {
                    path.push(part);
                }
            }
        }
        let wants_folders = pattern.ends_with('/');
        paths.retain(|path| {
            let is_there = if wants_folders { path.is_dir() } else { path.symlink_metadata().is_ok() };
            is_there || self.losses.was_moved_to(&entry(path))
        });
        Some(paths)
    }

    /// The names in `folder` that match `pattern`, with those that the command moves there first.
    fn names_in(&mut self, folder: &Path, pattern: &str) -> Option<Vec<OsString>> {
        let real = real_path(folder);
        let moved_here = self.losses.relocations.iter().filter(|moved| moved.to.parent() == Some(&real));
        let mut names: Vec<_> =
            moved_here.filter_map(|moved| moved.to.file_name()).map(OsString::from).collect();
        let entries = folder.read_dir().into_iter().flatten().flatten();
        names.extend(entries.take(10 * MAX_MATCHES).map(|entry| entry.file_name()));
        if names.len() >= 10 * MAX_MATCHES || !self.spend(names.len()) {
            return None;
        }
        names.retain(|name| wildcard::matches(pattern, &name.to_string_lossy()));
        Some(names)
    }
}

/// The real path of what a command reaches through `path`, which `target` stands for.
pub(super) fn reached(target: &Arg, path: &Path, reach: Reach) -> PathBuf {
    let follows_link = reach == Reach::Contents || target.text.ends_with('/') || target.text.ends_with("/.");
    if follows_link { real_path(path) } else { entry(path) }
}

/// Returns the real path of `path` itself, without following a link at its end.
pub(super) fn entry(path: &Path) -> PathBuf {
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) => real_path(folder).join(name),
        None => real_path(path),
    }
}
