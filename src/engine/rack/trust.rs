//! Decides whether a configuration may be used as it is on disk, and lets a person accept it.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::engine::catalog::{Catalog, models};
use crate::engine::config::powers::{Powers, Widening};
use crate::engine::config::{Code, ConfigFile, Diagnostic, Folder, start_of};
use crate::engine::store::StoreError;
use crate::engine::store::trust::{Change, FileKind, Records, Trust, Trusted};
use crate::engine::tool::{Pack, Vars};

/// How many differences of one file an error lists. The `trust` command lists them all.
const MAX_LISTED: usize = 20;

/// Who may have made the changes that a load finds in a found folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) enum Author {
    Unknown,
    /// The changes were seen being saved, and git did not bring them. A command's changes are still told apart.
    User,
}

/// A configuration that has been read, to be compared with the records.
pub(super) struct Review<'a> {
    pub(super) trust: &'a Trust,
    pub(super) packs: &'a [Pack],
    pub(super) folders: &'a [Folder],
    pub(super) catalog: &'a Catalog,
    /// The variables that no `.env` can set.
    pub(super) given: &'a Vars,
}

/// How one file goes beyond what was accepted.
struct Difference {
    /// The file's path, as a message shows it.
    file: PathBuf,
    widenings: Vec<Widening>,
}

impl Review<'_> {
    /// An error for each file that allows more than a person has accepted.
    pub(super) fn objections(&self, author: Author) -> Result<Vec<Diagnostic>, StoreError> {
        let records = self.trust.records()?;
        let mut errors = Vec::new();
        for index in 0..self.folders.len() {
            errors.extend(self.changes_by_commands(index, &records));
        }
        let mut found = Vec::new();
        for (index, folder) in self.folders.iter().enumerate() {
            let Some((real, trusted)) = record_of(folder, &records) else { continue };
            found.push(real.clone());
            let now = self.contents(real, trusted);
            let Some(trusted) = trusted else {
                if errors.is_empty() {
                    errors.extend(self.adopt(folder, real, &now));
                }
                continue;
            };
            let mut differences = self.differences(index, &now, trusted);
            let is_users =
                author == Author::User && errors.is_empty() && !self.has_changed_script(real, &now, &records);
            if is_users && !differences.is_empty() {
                self.trust.set(real, Some(&now))?;
                continue;
            }
            differences
                .retain(|difference| errors.iter().all(|error| error.origin != start_of(&difference.file)));
            let cause = "this file has changed since its folder was trusted";
            errors.extend(differences.iter().map(|difference| self.error(difference, cause, real)));
        }
        self.trust.set_found(found);
        Ok(errors)
    }

    /// A folder that the first format trusted stays so, for what it holds when it is next seen. That gives a
    /// warning if it cannot be stored.
    fn adopt(&self, folder: &Folder, real: &Path, contents: &Trusted) -> Option<Diagnostic> {
        let error = self.trust.set(real, Some(contents)).err()?;
        let message =
            "this folder is trusted whatever it comes to hold, since its contents cannot be put on record";
        let origin = start_of(&folder.file(ConfigFile::Tools.name()));
        Some(Diagnostic::warning(Code::Untrusted, origin, message, error.to_string()))
    }

    /// Trusts the folder at `index` for what it holds, and says what is new in that.
    pub(super) fn trust_folder(&self, index: usize, real: &Path) -> Result<Vec<String>, StoreError> {
        let records = self.trust.records()?;
        let trusted = records.folders.get(real).and_then(Option::as_ref);
        let now = self.contents(real, trusted);
        let differences = self.differences(index, &now, trusted.unwrap_or(&Trusted::new()));
        self.trust.set(real, Some(&now))?;
        Ok(differences.iter().flat_map(|difference| self.lines(difference)).collect())
    }

    /// Accepts what commands have changed in one of `folders` or from there, and says what that is.
    pub(super) fn accept_changes(&self, folders: &[PathBuf]) -> Result<Vec<String>, StoreError> {
        let records = self.trust.records()?;
        let is_meant = |(path, change): &(&PathBuf, &Change)| {
            let parent = path.parent().and_then(|parent| parent.canonicalize().ok());
            folders.iter().any(|folder| *folder == change.root || Some(folder) == parent.as_ref())
        };
        let mut lines = Vec::new();
        let mut files = Vec::new();
        for (path, change) in records.changes.iter().filter(is_meant) {
            let now = self.trust.powers(change.kind, path);
            let file = path.strip_prefix(&change.root).unwrap_or(path).to_owned();
            let widenings = change.widenings(&now, &Powers::default());
            lines.extend(self.lines(&Difference { file, widenings }));
            files.push((path.clone(), now));
        }
        self.trust.accept(&files)?;
        Ok(lines)
    }

    fn changes_by_commands(&self, index: usize, records: &Records) -> Vec<Diagnostic> {
        let folder = &self.folders[index];
        let mut errors = Vec::new();
        for (name, kind) in FileKind::CONFIGURATION.into_iter().filter(|_| !records.changes.is_empty()) {
            let file = folder.file(name);
            // Such a file supplies only credentials.
            if kind == FileKind::Dotenv && !folder.trusted {
                continue;
            }
            let path = absolute(&file);
            for (known, change) in records.changes_to(&path) {
                let widenings = change.widenings(&self.trust.powers(kind, &path), &self.below(index, kind));
                if widenings.is_empty() {
                    self.trust.forget(&[known]);
                }
                let difference =
                    Difference { file: file.clone(), widenings: self.that_matter(kind, widenings) };
                if !difference.widenings.is_empty() {
                    let cause = "a command may have changed this file";
                    errors.push(self.error(&difference, cause, &change.root));
                }
            }
        }
        errors
    }

    /// The files that trust in the real path `folder` covers, as they are now.
    fn contents(&self, folder: &Path, known: Option<&Trusted>) -> Trusted {
        let own = FileKind::CONFIGURATION.into_iter().filter(|(_, kind)| *kind != FileKind::Lock);
        let own = own.map(|(name, kind)| (PathBuf::from(name), kind));
        // A program elsewhere, such as `/usr/bin/python3`, does not come with the folder.
        let scripts = self.catalog.config.scripts.iter().filter_map(|script| {
            Some((folder.join(script).strip_prefix(folder).ok()?.to_owned(), FileKind::Program))
        });
        let read = |(name, kind): (PathBuf, FileKind)| {
            let file =
                self.trust.current(kind, &folder.join(&name), known.and_then(|known| known.get(&name)));
            (name, file)
        };
        scripts.chain(own).map(read).collect()
    }

    fn has_changed_script(&self, folder: &Path, contents: &Trusted, records: &Records) -> bool {
        let mut scripts = contents.iter().filter(|(name, _)| FileKind::in_folder(name) == FileKind::Program);
        scripts.any(|(name, now)| {
            let widens = |change: &Change| !change.widenings(&now.powers, &Powers::default()).is_empty();
            records.changes_to(&folder.join(name)).any(|(_, change)| widens(change))
        })
    }

    fn differences(&self, index: usize, now: &Trusted, trusted: &Trusted) -> Vec<Difference> {
        let nothing = Powers::default();
        let differences = now.iter().filter_map(|(name, file)| {
            let before = trusted.get(name).map_or(&nothing, |file| &file.powers);
            let kind = Some(FileKind::in_folder(name)).filter(|_| file.powers != *before)?;
            let widenings = self.that_matter(kind, file.powers.widenings(before, &self.below(index, kind)));
            Some(Difference { file: name.clone(), widenings })
        });
        differences.filter(|difference| !difference.widenings.is_empty()).collect()
    }

    /// The powers of the layers under the folder at `index`, for a file of this `kind`.
    fn below(&self, index: usize, kind: FileKind) -> Powers {
        let mut below = Powers::default();
        let file = match kind {
            FileKind::Tools => ConfigFile::Tools,
            FileKind::Toolsets => ConfigFile::Toolsets,
            _ => return below,
        };
        for text in self.packs.iter().filter_map(|pack| file.embedded_text(pack)) {
            below.overlay(&Powers::of_yaml(&text, file));
        }
        for folder in &self.folders[..index] {
            below.overlay(&self.trust.powers(kind, &absolute(&folder.file(file.name()))));
        }
        below
    }

    /// Leaves out the variables of a `.env` that nothing would take from it.
    fn that_matter(&self, kind: FileKind, mut widenings: Vec<Widening>) -> Vec<Widening> {
        let is_taken = |key: &str| {
            self.given.get(key.trim_start_matches('/')).is_none() && self.catalog.is_steered_by(key)
        };
        widenings.retain(|widening| kind != FileKind::Dotenv || is_taken(&widening.key));
        widenings
    }

    fn error(&self, difference: &Difference, cause: &str, folder: &Path) -> Diagnostic {
        let mut listed = self.texts(difference);
        if listed.len() > MAX_LISTED {
            let more = listed.split_off(MAX_LISTED).len();
            listed.push(format!("and {more} more"));
        }
        let help = format!("read it, and then undo that or run the `trust` command in {}", folder.display());
        let message = format!("{cause}: {}", listed.join("; "));
        Diagnostic::error(Code::Untrusted, start_of(&difference.file), message, help)
    }

    fn lines(&self, difference: &Difference) -> Vec<String> {
        self.texts(difference).iter().map(|text| format!("{}: {text}", difference.file.display())).collect()
    }

    /// The differences in words, with the secrets that are known masked.
    fn texts(&self, difference: &Difference) -> Vec<String> {
        let vars = LazyCell::new(|| {
            super::with_dotenv(&Arc::new(self.given.clone()), self.catalog).sealed(&self.catalog.variables)
        });
        let mut texts: Vec<_> = difference.widenings.iter().map(|widening| widening.text.clone()).collect();
        for text in &mut texts {
            vars.mask(text);
        }
        texts
    }
}

impl Catalog {
    /// Whether the variable at this `key` of a `.env`'s powers could choose a host or a program.
    pub(in crate::engine) fn is_steered_by(&self, key: &str) -> bool {
        key.strip_prefix('/').is_none_or(|name| {
            models::usual_addresses().any(|address| address == name)
                || self.variables.named.contains(name) && !self.config.only_sends(name)
        })
    }
}

/// The real path of a found `folder` that is trusted, and what it is trusted for.
fn record_of<'a>(folder: &Folder, records: &'a Records) -> Option<(&'a PathBuf, Option<&'a Trusted>)> {
    let real = Some(folder).filter(|folder| folder.was_found && folder.trusted)?.path.canonicalize().ok()?;
    records.folders.get_key_value(&real).map(|(real, trusted)| (real, trusted.as_ref()))
}

/// `folders`, with each found one trusted or not as the records now say.
pub(super) fn as_recorded(folders: &[Folder], trust: &Trust) -> Result<Vec<Folder>, StoreError> {
    let mut folders = folders.to_vec();
    for folder in folders.iter_mut().filter(|folder| folder.was_found) {
        folder.trusted = folder.path.canonicalize().map_or(Ok(false), |real| trust.is_trusted(&real))?;
    }
    Ok(folders)
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}
