//! Configuration: YAML files, read with their positions and laid over each other.
//!
//! Each file is parsed to a tree that remembers where every part was written. The trees are merged, checked against
//! the schema of the typed keys, and only then read as those types. A wrong value is reported and left out, so one
//! run finds every mistake, each at its line.

pub(in crate::engine) mod canonical;
mod diagnostic;
mod document;
pub(in crate::engine) mod documents;
pub(in crate::engine) mod dotenv;
mod editors;
mod folder;
pub(in crate::engine) mod keys;
mod layers;
pub(in crate::engine) mod model;
mod node;
pub(in crate::engine) mod picks;
pub(in crate::engine) mod policy;
pub(in crate::engine) mod powers;
pub(in crate::engine) mod programs;
pub(in crate::engine) mod result;
mod secret_files;
pub(in crate::engine) mod sources;
pub(crate) mod text;
pub(crate) mod untyped;
pub(crate) mod variables;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

pub use self::diagnostic::{Code, Diagnostic};
pub(crate) use self::document::Document;
pub(crate) use self::editors::editor_schema;
pub(crate) use self::folder::Folder;
pub(crate) use self::folder::start_of;
use self::keys::{ToolsFile, ToolsetsFile};
use self::programs::Programs;
use self::secret_files::SecretFiles;
pub(in crate::engine) use crate::engine::ext::source::Flaw;
use crate::engine::tool::{AccessPolicy, Locals, Origin, Pack, PackFile, Vars};
pub(in crate::engine) use crate::sys::json::pointer::step;

/// One of the two configuration files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ConfigFile {
    /// `tools.yaml`
    Tools,
    /// `toolsets.yaml`
    Toolsets,
}

impl ConfigFile {
    /// The file's name.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Tools => "tools.yaml",
            Self::Toolsets => "toolsets.yaml",
        }
    }

    /// Returns the text of this file as `pack` embeds it, if that can be read.
    pub(in crate::engine) fn embedded_text(self, pack: &Pack) -> Option<String> {
        text::decode(&self.embedded(pack)?.bytes).ok()
    }

    fn embedded(self, pack: &Pack) -> Option<&PackFile> {
        match self {
            Self::Tools => pack.tools_yaml.as_ref(),
            Self::Toolsets => pack.toolsets_yaml.as_ref(),
        }
    }
}

/// All layers, merged and typed.
pub(in crate::engine) struct Config {
    pub(in crate::engine) tools: ToolsFile,
    pub(in crate::engine) toolsets: ToolsetsFile,
    /// The part of `tools` that running tools go by.
    pub(in crate::engine) access: Arc<AccessPolicy>,
    /// The files that the configuration's commands name by a path, from the session's root.
    pub(in crate::engine) scripts: BTreeSet<PathBuf>,
    pub(in crate::engine) tools_yaml: Document,
    pub(in crate::engine) toolsets_yaml: Document,
    pub(in crate::engine) dotenv: dotenv::Dotenv,
    pub(in crate::engine) secret_files: SecretFiles,
    pub(in crate::engine) documents: documents::Stamped,
    /// The text of each file that was read, by its name in a message. The text of a `.env` is not kept.
    pub(in crate::engine) texts: BTreeMap<Arc<str>, Option<String>>,
    /// Whether a whole file could not be read, so that names in the others cannot be judged.
    pub(in crate::engine) is_partial: bool,
    /// What all sessions under this configuration share, such as their connections to model providers.
    pub(in crate::engine) shared: Locals,
}

impl Config {
    /// Reads the packs' own files, and then each folder's. What is wrong is reported and left out.
    ///
    /// The `given` variables decide only which files its commands name.
    pub(in crate::engine) fn load(
        packs: &[Pack],
        folders: &[Folder],
        given: &Arc<Vars>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Self {
        let mut loader = Loader { packs, texts: BTreeMap::new(), is_partial: false, diagnostics };
        let folders: Vec<_> =
            folders.iter().filter(|folder| folder.flaw().map(|flaw| loader.fail(flaw)).is_none()).collect();
        let mut tools_yaml = Document::new::<ToolsFile>(ConfigFile::Tools);
        let mut toolsets_yaml = Document::new::<ToolsetsFile>(ConfigFile::Toolsets);
        loader.fill(&mut tools_yaml, ConfigFile::Tools, &folders);
        loader.fill(&mut toolsets_yaml, ConfigFile::Toolsets, &folders);

        let Loader { mut texts, is_partial, diagnostics, .. } = loader;
        let dotenv = dotenv::read(&folders, &mut texts, diagnostics);
        let mut tools = tools_yaml.decode(diagnostics);
        let (documents, are_all_read) =
            documents::read_all(&mut tools, &tools_yaml, &folders, given, diagnostics);
        let toolsets = toolsets_yaml.decode(diagnostics);
        let programs = Programs::of_all(&tools, &with_trusted(&dotenv, given));
        let secret_files = SecretFiles::of(&tools_yaml, &folders, given, diagnostics);
        let mut access = access(&tools, &folders, &programs);
        // Whoever can replace a secret's file chooses what a tool sends, so it is guarded as a program is.
        access.programs.extend(secret_files.paths().cloned());
        let mut scripts = programs.named;
        scripts.extend(secret_files.pinned_paths().cloned());
        for (path, _) in &documents {
            access.programs.push(path.clone());
            scripts.insert(path.clone());
        }
        Self {
            tools,
            toolsets,
            access: Arc::new(access),
            scripts,
            secret_files,
            documents,
            tools_yaml,
            toolsets_yaml,
            dotenv,
            texts,
            is_partial: is_partial || !are_all_read,
            shared: Locals::default(),
        }
    }
}

/// The `given` variables, with those that are unset filled in from the `.env` of each trusted folder.
fn with_trusted(dotenv: &dotenv::Dotenv, given: &Arc<Vars>) -> Vars {
    let mut filled = Vars::default();
    for (name, value, _) in dotenv.iter().filter(|(name, _, trusted)| *trusted && given.get(name).is_none()) {
        filled.set(name.clone(), value.clone());
    }
    filled.over(Arc::clone(given))
}

fn access(tools: &ToolsFile, folders: &[&Folder], programs: &Programs) -> AccessPolicy {
    let workspace = tools.workspace.as_ref();
    let absolute = |folder: &&Folder| std::path::absolute(&folder.path).ok();
    AccessPolicy {
        writable: workspace.and_then(|workspace| workspace.writable.clone()),
        readable: workspace.and_then(|workspace| workspace.readable.clone()).unwrap_or_default(),
        sandbox: workspace.and_then(|workspace| workspace.sandbox),
        is_offline: workspace.is_some_and(|workspace| workspace.network == Some(false)),
        commands: tools.commands.clone().unwrap_or_default(),
        allow_hosts: tools.network.iter().flat_map(|network| network.allow_hosts.clone()).collect(),
        programs: programs.iter().cloned().collect(),
        config_folders: folders.iter().filter_map(absolute).collect(),
        named_folders: folders.iter().filter(|folder| !folder.was_found).filter_map(absolute).collect(),
    }
}

/// Whether a file with this text says anything that the program itself does not.
fn is_foreign(text: &str, file: ConfigFile, packs: &[Pack]) -> bool {
    let mut embedded = packs.iter().filter_map(|pack| file.embedded_text(pack));
    let is_blank = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
    !text.lines().all(is_blank) && !embedded.any(|own| own == text)
}

/// Where a file comes from.
#[derive(Clone, Copy)]
enum Holder<'a> {
    Pack(&'a Pack),
    Folder(&'a Folder),
}

struct Loader<'a> {
    packs: &'a [Pack],
    texts: BTreeMap<Arc<str>, Option<String>>,
    is_partial: bool,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl Loader<'_> {
    fn fail(&mut self, diagnostic: Diagnostic) {
        self.is_partial |= diagnostic.is_error();
        self.diagnostics.push(diagnostic);
    }

    fn readable<T>(&mut self, origin: &Origin, read: Result<T, text::Unreadable>) -> Option<T> {
        read.map_err(|(code, message, help)| {
            self.fail(Diagnostic::error(code, origin.clone(), message, help))
        })
        .ok()
    }

    fn fill(&mut self, document: &mut Document, file: ConfigFile, folders: &[&Folder]) {
        for pack in self.packs {
            let Some(PackFile { name, bytes }) = file.embedded(pack) else { continue };
            let origin = Origin { file: Arc::clone(name), line: 1, column: 1 };
            if let Some(text) = self.readable(&origin, text::decode(bytes)) {
                self.add(document, origin.file, text, Holder::Pack(pack));
            }
        }
        // With nothing of the user's below it, a `toolsets.yaml` can only narrow the offer of all tools.
        let has_rules = folders.iter().any(|folder| folder.trusted && folder.has_yaml());
        for folder in folders {
            let origin = start_of(&folder.file(file.name()));
            let Some(text) = self.readable(&origin, text::read(&folder.file(file.name()))) else { continue };
            for lookalike in folder.lookalikes(file, text.is_some()) {
                self.fail(lookalike);
            }
            let Some(text) = text else { continue };
            if !folder.trusted
                && is_foreign(&text, file, self.packs)
                && (file == ConfigFile::Tools || has_rules)
            {
                let message = match file {
                    ConfigFile::Tools => "this file can run programs, and its folder is not trusted",
                    ConfigFile::Toolsets => {
                        "this file could undo the limits in your own configuration, and its folder is not trusted"
                    }
                };
                let help = "read it, and then run the `trust` command there";
                self.fail(Diagnostic::error(Code::Untrusted, origin, message, help));
            } else {
                self.add(document, origin.file, text, Holder::Folder(folder));
            }
        }
    }

    fn add(&mut self, document: &mut Document, name: Arc<str>, text: String, holder: Holder<'_>) {
        let added = yaml::parse(&text, &name, self.diagnostics).and_then(|root| {
            let Some(mut root) = root else { return Ok(()) };
            match holder {
                Holder::Pack(pack) => layers::rename(&mut root, pack, self.diagnostics),
                // An escape in a quoted string can spell the name too.
                Holder::Folder(folder) if text.contains("config.dir") || text.contains('\\') => {
                    // Trust finds a folder's scripts by its real path.
                    let path = folder.path.canonicalize().ok();
                    layers::locate(&mut root, path.as_ref().and_then(|path| path.to_str()), self.diagnostics);
                }
                Holder::Folder(_) => {}
            }
            document.add(root, matches!(holder, Holder::Pack(pack) if pack.is_builtin), self.diagnostics)
        });
        self.is_partial |= added.is_err();
        if !text.trim().is_empty() {
            self.texts.insert(name, Some(text));
        }
    }
}

/// The time that a text such as `90s` gives, unless that is none.
pub(crate) fn duration(text: &str) -> Option<std::time::Duration> {
    humantime::parse_duration(text).ok().filter(|time| !time.is_zero())
}
