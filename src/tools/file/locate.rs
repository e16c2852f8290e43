//! Finds out what a path names, and explains it when that is not something to read.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::error::FileError;
use super::lookalike::{look_the_same, spelt_out};
use super::words::quote;
use crate::Context;
use crate::sys::file::special_type_name;
use crate::sys::folder::Folder;

const NEAR_NAMES: usize = 5;
const LISTED_NAMES: usize = 20;
/// The least edit similarity, from 0 to 1, at which a name is worth suggesting.
const NEAR_ENOUGH: f64 = 0.65;

/// A path as the model wrote it, for results and messages, and as the system needs it.
pub(super) struct Location<'a> {
    pub(super) given: &'a Path,
    pub(super) resolved: PathBuf,
    /// Where the path led when it was judged. Nothing else is opened.
    pub(super) real: PathBuf,
    /// The current folder for display, if the path starts there and that is not the root.
    pub(super) moved_to: Option<String>,
    /// What the path would name if the current folder had not moved.
    unmoved: PathBuf,
}

/// The absolute `path` as results give it: from the root if it lies there.
pub(super) fn from_root<'a>(path: &'a Path, ctx: &Context) -> &'a Path {
    path.strip_prefix(ctx.root()).unwrap_or(path)
}

/// The current folder for display, unless it is the root.
pub(super) fn moved_to(ctx: &Context) -> Option<String> {
    let folder = ctx.current_dir();
    (folder != ctx.root()).then(|| quote(from_root(&folder, ctx)))
}

impl<'a> Location<'a> {
    pub(super) fn new(given: &'a str, resolved: PathBuf, real: PathBuf, ctx: &Context) -> Self {
        let given = Path::new(given);
        let moved_to = moved_to(ctx).filter(|_| given.is_relative() && !given.starts_with("~"));
        Self { given, resolved, real, moved_to, unmoved: ctx.root().join(given) }
    }

    #[cfg(test)]
    pub(super) fn unjudged(given: &'a str, resolved: PathBuf) -> Self {
        let real = crate::sys::path::real_path(&resolved);
        Self::new(given, resolved, real, &Context::test())
    }

    /// Opens a regular file. Its type is checked first, because merely opening a device can act on it.
    pub(super) fn open(&self) -> Result<File, FileError> {
        if self.given.as_os_str().is_empty() {
            return Err(FileError::EmptyPath);
        }
        if self.inspect()?.is_dir() {
            return Err(FileError::Folder { path: quote(self.given), contents: contents(&self.resolved) });
        }
        Folder::open_path(&self.real).map_err(|error| self.failed(error))
    }

    /// Reads a regular file, unless it has over `limit` bytes.
    #[cfg(feature = "http")]
    pub(super) fn read_up_to(&self, limit: u64) -> Result<Option<Vec<u8>>, FileError> {
        use std::io::Read;

        let file = self.open()?;
        if !file.metadata().is_ok_and(|metadata| metadata.len() <= limit) {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        file.take(limit + 1).read_to_end(&mut bytes).map_err(|cause| self.failed(cause))?;
        // The file may grow while it is read.
        Ok(Some(bytes).filter(|bytes| bytes.len() as u64 <= limit))
    }

    /// Returns the metadata of a regular file or a folder, following links. Anything else is an error.
    pub(super) fn inspect(&self) -> Result<Metadata, FileError> {
        let path = || quote(self.given);
        match fs::metadata(&self.resolved) {
            Ok(found) if found.is_file() || found.is_dir() => Ok(found),
            Ok(found) => Err(FileError::Special { path: path(), what: special_type_name(found.file_type()) }),
            Err(error) if error.kind() == ErrorKind::NotFound => Err(match fs::read_link(&self.resolved) {
                Ok(target) => FileError::DanglingLink { path: path(), target: quote(&target) },
                Err(_) => FileError::Missing { path: path(), advice: self.advice() },
            }),
            Err(error) => Err(self.failed(error)),
        }
    }

    pub(super) fn failed(&self, error: std::io::Error) -> FileError {
        match error.kind() {
            ErrorKind::PermissionDenied => FileError::Denied { path: quote(self.given) },
            _ => FileError::Io { path: quote(self.given), cause: error },
        }
    }

    /// Suggests names for the first component that is missing, since the typo may be in a folder's name.
    fn advice(&self) -> String {
        if let Some(folder) = self.moved_to.as_ref().filter(|_| self.unmoved.exists()) {
            let meant = quote(&self.unmoved);
            return format!("paths start in the current folder, {folder}; did you mean {meant}?");
        }
        let mut levels = self.given.ancestors().zip(self.resolved.ancestors());
        let first_missing = levels.find_map(|(given, resolved)| {
            let folder = resolved.parent().filter(|folder| folder.is_dir())?;
            Some((given, folder, resolved.file_name()?))
        });
        let Some((missing, folder, name)) = first_missing else {
            return "check the path".to_owned();
        };
        let below = self.given.strip_prefix(missing).ok().filter(|below| !below.as_os_str().is_empty());
        let suggest = |near: PathBuf| {
            let show = if look_the_same(near.as_os_str(), name) { spelt_out } else { quote };
            match below.filter(|below| folder.join(&near).join(below).exists()) {
                Some(below) => show(&missing.with_file_name(near).join(below)),
                None => show(&missing.with_file_name(near)),
            }
        };
        let suggestions = Vec::from_iter(near_names(folder, name).into_iter().map(suggest));
        if suggestions.is_empty() {
            format!("nothing in {} has a name like {}", quote(folder), quote(Path::new(name)))
        } else {
            format!("did you mean {}?", suggestions.join(" or "))
        }
    }
}

/// The entries of `folder` most like `wanted`, best first.
fn near_names(folder: &Path, wanted: &OsStr) -> Vec<PathBuf> {
    let wanted = wanted.to_string_lossy().to_lowercase();
    let mut best: Vec<(f64, PathBuf)> = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let score = likeness(&wanted, &name.to_string_lossy().to_lowercase());
        if score >= NEAR_ENOUGH {
            best.push((score, name.into()));
            best.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
            best.truncate(NEAR_NAMES);
        }
    }
    best.into_iter().map(|(_, name)| name).collect()
}

/// Scores two file names from 0 to 1. Unlike [`nearest`](crate::sys::text::name::nearest), which picks one
/// identifier, this ranks several files and knows of extensions.
fn likeness(a: &str, b: &str) -> f64 {
    let by_edits = 1.0 - strsim::osa_distance(a, b) as f64 / a.chars().count().max(b.chars().count()) as f64;
    // A wrong or forgotten extension is many edits away, yet a likely slip.
    if Path::new(a).file_stem() == Path::new(b).file_stem() { by_edits.max(0.9) } else { by_edits }
}

/// The first names in a folder, so that the model can pick one without another call.
fn contents(folder: &Path) -> String {
    let Ok(entries) = fs::read_dir(folder) else {
        return "give the path of a file in it".to_owned();
    };
    let mut names = std::collections::BTreeSet::new();
    let mut total = 0;
    for entry in entries.flatten() {
        total += 1;
        let slash = if entry.file_type().is_ok_and(|kind| kind.is_dir()) { "/" } else { "" };
        names.insert(quote(Path::new(&entry.file_name())) + slash);
        if names.len() > LISTED_NAMES {
            names.pop_last();
        }
    }
    let listed = Vec::from_iter(names).join(", ");
    match total {
        0 => "it is empty".to_owned(),
        1..=LISTED_NAMES => format!("it holds {listed}"),
        _ => format!("it holds {listed} and {} more", total - LISTED_NAMES),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(files: &[&str], given: &str) -> String {
        let root = tempfile::tempdir().unwrap();
        for file in files {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        let location = Location::unjudged(given, root.path().join(given));
        location.open().unwrap_err().to_string()
    }

    #[test]
    fn near_names_cover_typos_case_and_extensions() {
        let files = ["src/main.rs", "src/lib.rs", "README.md"];
        assert_eq!(refusal(&files, "src/mian.rs"), "src/mian.rs does not exist; did you mean src/main.rs?");
        assert_eq!(refusal(&files, "readme"), "readme does not exist; did you mean README.md?");
        assert!(refusal(&files, "zebra").ends_with("has a name like zebra"));
    }

    #[test]
    fn a_typo_in_a_folder_name_gets_the_whole_path() {
        assert!(refusal(&["src/a/b.rs"], "scr/a/b.rs").ends_with("did you mean src/a/b.rs?"));
        assert!(refusal(&["src/a/b.rs"], "scr/c.rs").ends_with("did you mean src?"));
    }

    #[test]
    fn a_large_folder_lists_its_first_names_and_counts_the_rest() {
        let files: Vec<String> = (10..35).map(|number| format!("d/{number}")).collect();
        let message = refusal(&Vec::from_iter(files.iter().map(String::as_str)), "d");
        assert!(message.starts_with("d is a folder, not a file; it holds 10, 11, "), "{message}");
        assert!(message.ends_with(", 29 and 5 more"), "{message}");
    }
}
