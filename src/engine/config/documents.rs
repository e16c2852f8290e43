//! The files that describe an entry of a section, such as an API's document.
//!
//! Whoever can change one chooses what a tool does, and where its credentials go. So each is guarded, trusted and
//! watched as a script is.

use std::path::{Path, PathBuf};

use super::keys::ToolsFile;
use super::secret_files::resolve;
use super::variables::{self, Piece};
use super::{Code, Config, Diagnostic, Document, Flaw, Folder, text};
use crate::engine::tool::Vars;
use crate::sys::stamp::Stamp;

/// Each file, with its stamp from before it was read.
pub(in crate::engine) type Stamped = Vec<(PathBuf, Option<Stamp>)>;

/// Reads the files of one entry.
pub(crate) struct Documents<'a> {
    yaml: &'a Document,
    /// The pointer to the entry.
    entry: String,
    folders: &'a [&'a Folder],
    given: &'a Vars,
    read: &'a mut Stamped,
}

impl Documents<'_> {
    /// Finds the file that `written` names, from the folder of the YAML file that has it at the entry's `pointer`.
    pub(crate) fn locate(&self, written: &str, pointer: &str) -> Result<PathBuf, Flaw> {
        let wrong = |message: &str, help: &str| Flaw::error(Code::InvalidValue, pointer, message, help);
        let fixed = |piece| if let Piece::Text(text) = piece { Some(text) } else { None };
        let path: Option<String> =
            variables::pieces(written).ok().and_then(|all| all.into_iter().map(fixed).collect());
        let help = "write the path out: it starts from the folder of this file";
        let path =
            path.ok_or_else(|| wrong("a variable is not expanded here, so that `check` needs none", help))?;
        let origin = self.yaml.at(&format!("{}{pointer}", self.entry));
        let folder = self.folders.iter().find(|folder| folder.holds(&origin)).map(|folder| &*folder.path);
        let help = "write an absolute path, or move the entry to a configuration folder";
        resolve(&path, folder, self.given).ok_or_else(|| wrong("this path has no folder to start from", help))
    }

    /// Returns the text of the file at `path`, if there is one.
    pub(crate) fn read(&mut self, path: &Path, max_mib: u64) -> Result<Option<String>, text::Unreadable> {
        self.read.push((path.to_owned(), Stamp::of(path)));
        text::read_up_to(path, max_mib)
    }
}

impl Config {
    /// Whether each document is still as it was when it was read.
    pub(in crate::engine) fn has_current_documents(&self) -> bool {
        self.documents.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }
}

/// Has each entry of a section read its files. It also tells whether they all could.
pub(super) fn read_all(
    tools: &mut ToolsFile,
    yaml: &Document,
    folders: &[&Folder],
    given: &Vars,
    diagnostics: &mut Vec<Diagnostic>,
) -> (Stamped, bool) {
    let mut read = Stamped::new();
    let known_problems = diagnostics.len();
    for entry in tools.sections.iter_mut() {
        let pointer = entry.pointer();
        let mut documents = Documents { yaml, entry: pointer.clone(), folders, given, read: &mut read };
        if let Err(flaw) = entry.source.read(&mut documents) {
            diagnostics.push(yaml.place(&pointer, flaw));
        }
    }
    (read, diagnostics.len() == known_problems)
}
