//! The files that `${file:PATH}` names.
//!
//! Each is a secret variable called `file:PATH`, so requirements, masking and the lock treat it as any other. Its
//! value is not a part of the configuration: a session looks at the file before each call, and follows a rotation.

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::variables::{self, Piece};
use super::{Code, Diagnostic, Document, Folder, sources};
use crate::engine::tool::Vars;
use crate::engine::tool::secrets::names_credential;
use crate::sys::stamp::Stamp;
use crate::sys::sync::lock;
use crate::sys::text::show::excerpt;

/// The most bytes that a secret's file may have.
const MAX_SIZE: u64 = 1 << 20;

/// How many values of one file stay masked, the current one included. A replaced key often still works for a while.
const VALUES_KEPT: usize = 8;

/// The files by the names of their variables.
#[derive(Default)]
pub(in crate::engine) struct SecretFiles(BTreeMap<String, SecretFile>);

struct SecretFile {
    path: PathBuf,
    /// The text as it was at the load, if the file could choose a host or a program in a folder that was merely
    /// found. Trust covers such a file, so only a reload may take up a change.
    pinned: Option<String>,
    seen: Mutex<VecDeque<String>>,
}

impl SecretFiles {
    /// Finds the files that `yaml` names. A path starts from the folder of the file that holds it.
    pub(super) fn of(
        yaml: &Document,
        folders: &[&Folder],
        given: &Vars,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Self {
        let mut files = BTreeMap::new();
        yaml.each_labelled_text(&mut |pointer, label, text| {
            for (name, written) in named_in(pointer, text) {
                let origin = yaml.at(pointer);
                let folder = folders.iter().find(|folder| folder.holds(&origin));
                let Some(path) = resolve(written, folder.map(|folder| &*folder.path), given) else {
                    continue;
                };
                let new = || SecretFile { path: path.clone(), pinned: None, seen: Mutex::default() };
                let file = files.entry(name.to_owned()).or_insert_with(new);
                if file.path != path {
                    let written = excerpt(written);
                    let message = format!("another layer reads another file as `{written}`");
                    let help = format!("write `./{written}` in one of them");
                    diagnostics.push(Diagnostic::error(Code::InvalidTemplate, origin, message, help));
                } else if folder.is_some_and(|folder| folder.was_found) && may_steer(pointer, label) {
                    file.pinned.get_or_insert_with(|| read(&path).unwrap_or_default());
                }
            }
        });
        Self(files)
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.values().map(|file| &file.path)
    }

    /// Lists the files that trust has to cover.
    pub(super) fn pinned_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.values().filter(|file| file.pinned.is_some()).map(|file| &file.path)
    }

    /// Returns stamps that differ once a file has been changed, replaced or removed.
    pub(in crate::engine) fn stamps(&self) -> Vec<Option<Stamp>> {
        self.paths().map(|path| Stamp::of(path)).collect()
    }

    /// Whether a file has been given a text since the stamps in `seen` were taken. It brings those up to date.
    pub(in crate::engine) fn has_new_text(&self, seen: &mut Vec<Option<Stamp>>) -> bool {
        let before = std::mem::replace(seen, self.stamps());
        let mut changed =
            self.paths().enumerate().filter(|(index, _)| before.get(*index) != seen.get(*index));
        changed.any(|(_, path)| read(path).is_some_and(|text| !text.trim().is_empty()))
    }

    /// Returns `vars` with the files' texts as they are now. A file that cannot be read gives a blank.
    pub(in crate::engine) fn added_to(&self, mut vars: Vars) -> Vars {
        for (name, file) in &self.0 {
            let now = read(&file.path).unwrap_or_default();
            let mut seen = lock(&file.seen);
            if !seen.contains(&now) {
                seen.truncate(VALUES_KEPT - 1);
                seen.push_front(now.clone());
            }
            let value = file.pinned.clone().unwrap_or(now);
            for (index, other) in seen.iter().filter(|other| **other != value).enumerate() {
                vars.set_secret(format!("{name} (replaced {})", index + 1), other.clone());
            }
            vars.set_secret(name.clone(), value);
        }
        vars
    }
}

/// Lists the variable and the path of each file that `text` reads.
fn named_in<'a>(pointer: &str, text: &'a str) -> Vec<(&'a str, &'a str)> {
    if !text.contains("${file:") {
        return Vec::new();
    }
    // Nothing is expanded under these keys, and an edit of some of them needs no trust.
    let is_inert = |key| key == "description" || sources::SIGNATURE_KEYS.contains(&key);
    if pointer.split('/').nth(3).is_some_and(is_inert) || pointer == "/defaults/description" {
        return Vec::new();
    }
    let file = |piece| match piece {
        Piece::Variable { name, .. } => Some((name, variables::file_of(name)?)),
        Piece::Text(_) => None,
    };
    variables::pieces(text).unwrap_or_default().into_iter().filter_map(file).collect()
}

/// Whether the value at `pointer`, which is called `label`, is more than a credential or data to send.
fn may_steer(pointer: &str, label: &str) -> bool {
    !names_credential(label) && !pointer.split('/').skip(3).any(sources::is_data_key)
}

/// A relative path in an embedded file leads nowhere, since that has no `folder`.
pub(super) fn resolve(written: &str, folder: Option<&Path>, given: &Vars) -> Option<PathBuf> {
    let path = Path::new(written);
    let whole = match path.strip_prefix("~") {
        Ok(rest) => Path::new(given.get("HOME")?).join(rest),
        Err(_) if path.is_absolute() => path.to_owned(),
        Err(_) => folder?.canonicalize().ok()?.join(path),
    };
    Some(whole.components().collect())
}

/// Returns the text at `path`, less its last line break.
fn read(path: &Path) -> Option<String> {
    // To open a pipe could wait for ever.
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_SIZE)?;
    let mut bytes = Vec::new();
    std::fs::File::open(path).ok()?.take(MAX_SIZE).read_to_end(&mut bytes).ok()?;
    let text = super::text::decode(&bytes).ok()?;
    Some(text.strip_suffix("\r\n").or_else(|| text.strip_suffix('\n')).unwrap_or(&text).to_owned())
}
