//! Reads the powers of a protected file, and remembers them until the file changes.

use std::ffi::OsString;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::engine::config::powers::Powers;
use crate::engine::config::{ConfigFile, text};
use crate::sys::ids::digest;
use crate::sys::repository::{self, settings};
use crate::sys::stamp::{Stamp, has_other_names, is_executable};

/// A larger file is known by its stamp alone, so that a command cannot make every check take hours.
const MAX_HASHED_BYTES: u64 = 512 << 20;

/// How many entries of a folder are looked at. Any change to a folder with more counts.
const MAX_ENTRIES: usize = 2000;

/// How many files are remembered.
const MAX_REMEMBERED: usize = 50_000;

/// What a protected file is for, which decides which of its changes matter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::engine) enum FileKind {
    Tools,
    Toolsets,
    Dotenv,
    /// The lock, the accepted changes or the tests. No change by a command is harmless, and a person's needs no trust.
    Lock,
    /// What a hook, a declared tool or a server runs.
    Program,
    GitConfig,
    /// Git's hooks, or another of the files that decide what git runs.
    Git,
}

impl FileKind {
    /// The files of a configuration folder, by name.
    pub(in crate::engine) const CONFIGURATION: [(&str, Self); 6] = [
        ("tools.yaml", Self::Tools),
        ("toolsets.yaml", Self::Toolsets),
        (".env", Self::Dotenv),
        ("tools.lock.json", Self::Lock),
        ("tools.accepted", Self::Lock),
        ("tools.test.yaml", Self::Lock),
    ];

    /// The kind of the file that a trusted folder has at the relative path `name`.
    pub(in crate::engine) fn in_folder(name: &Path) -> Self {
        let known = Self::CONFIGURATION.into_iter().find(|(known, _)| name.as_os_str() == *known);
        known.map_or(Self::Program, |(_, kind)| kind)
    }

    pub(in crate::engine) fn is_git(self) -> bool {
        matches!(self, Self::GitConfig | Self::Git)
    }
}

/// What a file or a folder held when it was last read.
struct Snapshot {
    kind: FileKind,
    /// The stamp of each path that was read, from before it was read.
    stamps: Vec<(PathBuf, Option<Stamp>)>,
    is_settled: bool,
    link: Option<PathBuf>,
    powers: Arc<Powers>,
}

#[derive(Default)]
pub(super) struct Contents(HashMap<OsString, Snapshot>);

impl Contents {
    /// The powers of what is at `path` now. If that has not changed, this costs one `stat` for each file.
    pub(super) fn read(&mut self, kind: FileKind, path: &Path) -> Arc<Powers> {
        let known = self.0.get(path.as_os_str()).filter(|known| known.kind == kind);
        if let Some(known) = known.filter(|known| known.is_current(path)) {
            return Arc::clone(&known.powers);
        }
        let mut snapshot = Snapshot::of(kind, path);
        // Equal powers that share one allocation compare at once.
        if let Some(known) = known.filter(|known| known.powers == snapshot.powers) {
            snapshot.powers = Arc::clone(&known.powers);
        }
        let powers = Arc::clone(&snapshot.powers);
        if self.0.len() >= MAX_REMEMBERED {
            self.0.clear();
        }
        self.0.insert(path.into(), snapshot);
        powers
    }

    /// Drops the snapshots that no baseline holds, so that a server does not remember every root that it has had.
    /// The snapshots of programs stay, since a program can take long to read again.
    pub(super) fn forget_unused(&mut self) {
        /// So many are not worth the look, which would otherwise follow every command.
        const FEW: usize = 128;
        if self.0.len() > FEW {
            self.0.retain(|_, known| {
                Arc::strong_count(&known.powers) > 1
                    || known.kind == FileKind::Program && known.stamps[0].1.is_some()
            });
            self.0.shrink_to_fit();
        }
    }

    /// Takes it that the program at `path` has these powers for as long as it has this stamp.
    pub(super) fn assume(&mut self, path: &Path, stamp: Stamp, powers: &Powers) {
        self.0.entry(path.into()).or_insert_with(|| Snapshot {
            kind: FileKind::Program,
            stamps: vec![(path.to_owned(), Some(stamp))],
            is_settled: true,
            link: None,
            powers: Arc::new(powers.clone()),
        });
    }

    /// The stamp under which the single file at `path` was last read, if that can be relied on.
    pub(super) fn stamp(&self, path: &Path) -> Option<Stamp> {
        let known = self.0.get(path.as_os_str()).filter(|known| known.is_settled)?;
        let [(_, stamp)] = known.stamps[..] else { return None };
        stamp
    }
}

impl Snapshot {
    fn of(kind: FileKind, path: &Path) -> Self {
        let mut stamps = vec![(path.to_owned(), Stamp::of(path))];
        let of_yaml = |file| match text::read(path) {
            Ok(text) => Powers::of_yaml(&text.unwrap_or_default(), file),
            Err(_) => Powers::opaque(file_digest(path)),
        };
        let link = link_at(kind, path);
        let worktree =
            path.parent().filter(|folder| is_worktree_record(folder) && path.ends_with("commondir"));
        stamps.extend(worktree.map(|folder| (folder.to_owned(), Stamp::of(folder))));
        let mut powers = match kind {
            // A worktree's record may come and go whole. While it is there, it has to lead to its repository.
            FileKind::Git if worktree.is_some_and(Path::exists) => match repository::read(path).as_deref() {
                Some("../..\n") => Powers::default(),
                _ => Powers::opaque(file_digest(path)),
            },
            _ if stamps[0].1.is_none() => Powers::default(),
            FileKind::Tools => of_yaml(ConfigFile::Tools),
            FileKind::Toolsets => of_yaml(ConfigFile::Toolsets),
            // Only as a file does it say anything itself, by leading git elsewhere.
            FileKind::Git if path.ends_with(".git") && path.is_dir() => Powers::default(),
            FileKind::Dotenv => Powers::of_dotenv(path),
            FileKind::Program | FileKind::Git if path.is_dir() => of_folder(path, &mut stamps),
            FileKind::Program => Powers::program(file_digest(path)),
            FileKind::GitConfig => {
                repository::read(path).map_or_else(|| Powers::opaque(file_digest(path)), of_git_config)
            }
            FileKind::Lock | FileKind::Git => Powers::opaque(file_digest(path)),
        };
        if let Some(names) = other_names(link.as_deref(), path) {
            powers.add_other_name(names);
        }
        let is_settled = stamps.iter().flat_map(|(_, stamp)| stamp).all(Stamp::is_settled);
        Self { kind, stamps, is_settled, link, powers: Arc::new(powers) }
    }

    fn is_current(&self, path: &Path) -> bool {
        self.is_settled
            && self.stamps.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
            && link_at(self.kind, path) == self.link
    }
}

fn is_worktree_record(folder: &Path) -> bool {
    folder.parent().is_some_and(|all| all.ends_with("worktrees"))
}

/// Where the link at `path` leads, if it is one of git's files. The file tools know those only by their names,
/// while they follow the links of the configuration and of its programs.
fn link_at(kind: FileKind, path: &Path) -> Option<PathBuf> {
    kind.is_git().then(|| path.read_link().ok()).flatten()
}

/// A digest of the other names by which the file at `path` could be written with nobody asked, if it has any.
fn other_names(link: Option<&Path>, path: &Path) -> Option<String> {
    let has_hard_link = path.metadata().is_ok_and(|file| has_other_names(&file));
    (link.is_some() || has_hard_link).then(|| digest(format!("{link:?} {has_hard_link}")))
}

fn of_git_config(text: String) -> Powers {
    let mut powers = Powers::default();
    let mut digests = std::collections::BTreeMap::<String, String>::new();
    for setting in settings::risky(&text) {
        // A subsection may be a URL with a password, and the name is stored.
        let (header, line) = setting.split_once("] ").unwrap_or(("", &setting));
        let section = header.trim_start_matches('[').split(' ').next().unwrap_or_default();
        let (key, value) = line.split_once('=').unwrap_or((line, ""));
        let key: String = key.chars().take_while(|c| c.is_ascii_alphanumeric() || *c == '-').collect();
        let name = format!("{section}.{key}");
        let chained = digests.entry(name.clone()).or_default();
        *chained = digest(format!("{chained}{setting}"));
        let may_be_secret = ["http", "credential"].contains(&section) || value.contains('@');
        powers.add_fixed(&name, chained.clone(), (!may_be_secret).then(|| value.trim().to_owned()));
    }
    powers
}

/// Git never runs the samples that it puts in a new hooks folder.
fn of_folder(top: &Path, stamps: &mut Vec<(PathBuf, Option<Stamp>)>) -> Powers {
    let mut powers = Powers::default();
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        let Ok(entries) = folder.read_dir() else {
            // Git can run a hook in a folder that cannot be listed.
            return Powers::opaque(digest(format!("{:?}", Stamp::of(&folder))));
        };
        for path in entries.flatten().map(|entry| entry.path()) {
            if path.extension().is_some_and(|ending| ending == "sample") {
                continue;
            }
            stamps.push((path.clone(), Stamp::of(&path)));
            if stamps.len() > MAX_ENTRIES {
                return Powers::opaque(digest(format!("{stamps:?}")));
            } else if path.is_dir() {
                pending.push(path);
            } else {
                let name = path.strip_prefix(top).unwrap_or(&path).to_string_lossy();
                let names = other_names(path.read_link().ok().as_deref(), &path).unwrap_or_default();
                powers.add_fixed(&name, file_digest(&path) + &names, None);
            }
        }
    }
    powers
}

/// The digest of a file's bytes, and of whether it may be run. One that cannot be read has that of its stamp.
fn file_digest(path: &Path) -> String {
    let hash = || -> io::Result<String> {
        let found = path.metadata()?;
        // Opening a FIFO would wait for ever.
        if !found.is_file() || found.len() > MAX_HASHED_BYTES {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let file = std::fs::File::open(path)?.take(MAX_HASHED_BYTES);
        let mut hasher = Sha256::new_with_prefix([u8::from(is_executable(&found))]);
        io::copy(&mut BufReader::with_capacity(64 << 10, file), &mut hasher)?;
        Ok(format!("{:x}", hasher.finalize()))
    };
    hash().unwrap_or_else(|_| digest(format!("{:?}", Stamp::of(path))))
}
