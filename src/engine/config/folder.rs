//! A folder of configuration.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Code, ConfigFile, Diagnostic};
use crate::engine::tool::Origin;
use crate::sys::stamp::Stamp;

pub(super) const DOTENV: &str = ".env";

/// One layer of configuration on disk.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Folder {
    pub(crate) path: PathBuf,
    /// Whether a person has named or trusted the folder. Otherwise its `tools.yaml` may only repeat an embedded one, and its `.env`
    /// supplies only credentials that something requires.
    pub(crate) trusted: bool,
    /// Whether nobody named the folder, so that its trust can be taken back.
    pub(crate) was_found: bool,
}

impl Folder {
    /// The path of one of its files, as a message shows it.
    pub(in crate::engine) fn file(&self, name: &str) -> PathBuf {
        if self.path == Path::new(".") { name.into() } else { self.path.join(name) }
    }

    /// Whether `origin` is in the folder's `tools.yaml`, and that has been read.
    pub(super) fn holds(&self, origin: &Origin) -> bool {
        self.trusted && start_of(&self.file(ConfigFile::Tools.name())).file == origin.file
    }

    fn files(&self) -> [PathBuf; 3] {
        [ConfigFile::Tools.name(), ConfigFile::Toolsets.name(), DOTENV].map(|name| self.file(name))
    }

    /// Returns stamps that differ whenever one of the folder's files has been changed, replaced or removed.
    pub(in crate::engine) fn stamps(&self) -> [Option<Stamp>; 3] {
        self.files().map(|file| Stamp::of(&file))
    }

    pub(super) fn has_yaml(&self) -> bool {
        self.files()[..2].iter().any(|file| file.exists())
    }

    /// Whether the folder would be refused for want of trust, on top of the folders `below`.
    pub(in crate::engine) fn needs_trust(&self, packs: &[crate::engine::tool::Pack], below: &[Self]) -> bool {
        let is_foreign = |file: ConfigFile| {
            let text = super::text::read(&self.file(file.name())).ok().flatten();
            text.is_some_and(|text| super::is_foreign(&text, file, packs))
        };
        !self.trusted
            && (is_foreign(ConfigFile::Tools)
                || below.iter().any(Self::has_yaml) && is_foreign(ConfigFile::Toolsets))
    }

    /// Says why the path is no folder, if it is not one.
    pub(super) fn flaw(&self) -> Option<Diagnostic> {
        let (message, help) = match self.path.metadata() {
            Ok(folder) if folder.is_dir() => return None,
            Ok(_) => (
                "this is a file, not a configuration folder".to_owned(),
                "name the folder that holds tools.yaml",
            ),
            Err(error) => (format!("cannot open this configuration folder: {error}"), "check its path"),
        };
        Some(Diagnostic::error(Code::Unreadable, start_of(&self.path), message, help))
    }

    /// Files that were surely meant to be `file`. They are an error if that is absent.
    pub(super) fn lookalikes(&self, file: ConfigFile, is_there: bool) -> impl Iterator<Item = Diagnostic> {
        let name = file.name();
        let stem = file.name().trim_end_matches(".yaml");
        let singular = stem.trim_end_matches('s');
        let mut names = vec![format!("{stem}.yml")];
        if !is_there && self.trusted {
            let capital = format!("T{}", &name[1..]);
            names.extend(["yaml", "yml"].map(|ending| format!("{singular}.{ending}")));
            names.extend([format!("{name}.txt"), capital]);
        }
        names.into_iter().map(|other| self.file(&other)).filter(|other| other.is_file()).map(move |other| {
            let origin = start_of(&other);
            if is_there {
                let help = format!("join it with {name}");
                return Diagnostic::warning(Code::MisnamedFile, origin, "this file is not read", help);
            }
            let message = format!("{} is not read, and there is no {name}", other.display());
            Diagnostic::error(Code::MisnamedFile, origin, message, format!("rename it to {name}"))
        })
    }
}

/// Returns the place of the first character of the file at `path`.
pub(crate) fn start_of(path: &Path) -> Origin {
    Origin { file: Arc::from(path.to_string_lossy()), line: 1, column: 1 }
}
