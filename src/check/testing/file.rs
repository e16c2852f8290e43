//! Finds and reads the `tools.test.yaml` of each configuration folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::keys::{Test, TestsFile};
use crate::engine::ext::inspect::{Document, Origin};
use crate::engine::ext::start_of;
use crate::engine::ext::{Folder, text_file};
use crate::sys::stamp::Identity;
use crate::{Code, Diagnostic};

pub(crate) const TESTS_FILE: &str = "tools.test.yaml";

/// One folder's tests.
pub(super) struct TestFile {
    pub(super) path: PathBuf,
    /// How messages name the file.
    pub(super) name: Arc<str>,
    pub(super) text: String,
    pub(super) yaml: Document,
    pub(super) tests: Vec<Test>,
    /// Whether a person has named or trusted its folder.
    pub(super) is_trusted: bool,
}

/// One test, with the file that it is in.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub(super) file: &'a TestFile,
    pub(super) index: usize,
    pub(super) test: &'a Test,
}

/// Reads the tests of `folders`, as far as their files allow, and reports all that does not fit the format.
pub(super) fn read_all(folders: &[Folder], diagnostics: &mut Vec<Diagnostic>) -> Vec<TestFile> {
    let mut files = Vec::new();
    for folder in folders {
        let path = folder.path_of(TESTS_FILE);
        diagnostics.extend(lookalikes(folder, &path));
        match text_file::read(&path) {
            Ok(Some(text)) => files.push(TestFile::parse(path, text, folder.trusted, diagnostics)),
            Ok(None) => {}
            // A folder that cannot be opened is reported with the configuration.
            Err(_) if !folder.path.is_dir() => {}
            Err((code, message, help)) => {
                diagnostics.push(Diagnostic::error(code, start_of(&path), message, help))
            }
        }
    }
    files
}

/// Reports the files of `folder` that were surely meant to be the one at `path`. They are an error if that is absent.
fn lookalikes(folder: &Folder, path: &Path) -> Vec<Diagnostic> {
    let real = Identity::of(path);
    let entries = folder.path.read_dir().into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let paths = names.filter(|name| is_lookalike(name)).map(|name| folder.path_of(&name));
    let report = |other: PathBuf| {
        let origin = start_of(&other);
        if real.is_some() {
            let help = format!("join it with {TESTS_FILE}");
            return Diagnostic::warning(Code::MisnamedFile, origin, "this file is not read", help);
        }
        let message = format!("{} is not read, and there is no {TESTS_FILE}", other.display());
        Diagnostic::error(Code::MisnamedFile, origin, message, format!("rename it to {TESTS_FILE}"))
    };
    paths.filter(|other| other.is_file() && Identity::of(other) != real).map(report).collect()
}

/// Whether `name` has the words of the file's name, in any order, number and letter case, and with any separators.
fn is_lookalike(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let name = name.strip_suffix(".txt").unwrap_or(&name);
    let Some(stem) = [".yaml", ".yml"].iter().find_map(|ending| name.strip_suffix(ending)) else {
        return false;
    };
    let letters = stem.replace(['.', '_', '-', ' ', 's'], "");
    ["tooltet", "tettool", "toolettet"].contains(&letters.as_str())
}

impl TestFile {
    pub(super) fn parse(
        path: PathBuf,
        text: String,
        is_trusted: bool,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Self {
        let name = start_of(&path).file;
        let mut found = Vec::new();
        let (yaml, TestsFile { tests, .. }) = Document::read_alone(&name, &text, "tests", &mut found);
        for index in 0..tests.len() {
            let Some(origin) = yaml.find(&format!("/tests/{index}/caller")) else { continue };
            found.retain(|problem| !problem.is_at(&origin));
            let message = "this release has no callers, so a test cannot have `caller`";
            let help = "choose the session's tools with `toolsets`";
            found.push(Diagnostic::error(Code::UnknownKey, origin, message, help));
        }
        diagnostics.append(&mut found);
        Self { path, name, text, yaml, tests, is_trusted }
    }

    pub(super) fn cases(&self) -> impl Iterator<Item = Case<'_>> {
        self.tests.iter().enumerate().map(|(index, test)| Case { file: self, index, test })
    }
}

impl<'a> Case<'a> {
    pub(super) fn name(self) -> &'a str {
        self.test.name.as_deref().unwrap_or_default()
    }

    /// The pointer in the file of the part that has the pointer `inner` in the test.
    pub(super) fn pointer(self, inner: &str) -> String {
        format!("/tests/{}{inner}", self.index)
    }

    /// Where that part is, or else the nearest one above it.
    pub(super) fn at(self, inner: &str) -> Origin {
        self.file.yaml.at(&self.pointer(inner))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_with_the_same_words_is_a_lookalike() {
        let near = "tools.test.yml tools.tests.yaml tool.test.yaml Tools_Test.YAML test.tools.yaml tools.test.yaml.txt \
                    toolsets.test.yaml";
        assert!(near.split(' ').all(super::is_lookalike));
        assert!(
            !"tools.yaml tests.yaml tools.test.yaml.bak tools.test.py".split(' ').any(super::is_lookalike)
        );
    }
}
