//! Which paths a model may write or read without asking.
//!
//! A write is free inside the writable folders, except to a file that decides what may run later: the
//! configuration, the programs that it names, git's own files, and what shells, editors and other agents
//! run by themselves. A read is free except of credentials. A server's client is kept to the root, and
//! never sees the records that the server keeps of all its clients.

mod credentials;
mod names;
mod reading;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

#[cfg(feature = "skills")]
pub(crate) use credentials::holds_credentials;
pub(crate) use names::{CONFIG_FILES, STARTUP};
use names::{is_autorun, starts_with};
use reading::Records;
#[cfg(feature = "files")]
pub(crate) use {credentials::COPIED_CREDENTIALS, reading::judge_read};
#[cfg(feature = "terminal")]
pub(crate) use {credentials::HOME_CREDENTIALS, names::AUTORUN};

use crate::Context;
use crate::engine::ext::AccessPolicy;
use crate::sys::path::{follow, real_path};
use crate::sys::repository::Repository;

/// Why a path needs approval, or is refused. It displays as words that follow the path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Concern {
    #[error("is outside the workspace")]
    Outside,
    /// It is below a root that is the home folder, or one above that.
    #[error(
        "is not writable, since the root is the home folder or a folder above it; start in a project's \
                 folder, or name folders in `workspace.writable`"
    )]
    RootTooWide,
    #[error("is part of the configuration of these tools")]
    Configuration,
    #[error(
        "is a program that a hook, a declared tool or a server runs outside the sandbox, or a file that a tool goes by"
    )]
    Program,
    #[error("tells a shell, an editor, git or another agent what to run unasked")]
    Autorun,
    #[error("is in the data folder of these tools, where their grants are kept")]
    Data,
    #[error("is the audit log of these tools")]
    Audit,
    #[error("is one of git's own files, which can make git run programs")]
    Git,
    #[error("decides what runs when the user logs in")]
    Startup,
    #[error("is the kind of file that holds credentials")]
    Credentials,
    /// A server's client would read outside the root.
    #[error("is outside the folder that is served")]
    NotServed,
    /// A server's client would use the data folder or the audit log.
    #[error("is among this server's own records, which no client may use")]
    Withheld,
}

impl Concern {
    /// Whether no approval lifts it. A client answers a server's questions itself, so asking would guard nothing.
    pub(crate) fn is_refusal(self) -> bool {
        self == Self::Withheld
    }
}

/// A path with every link and `..` in it resolved, and any objection to using it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Judged {
    pub(crate) real: PathBuf,
    pub(crate) concern: Option<Concern>,
}

/// A session's folders, as they are on disk when each is first needed. The paths in its public fields are
/// real ones.
///
/// A workspace is made for every command, so what only the judging of a path needs is looked up on first use.
#[derive(Debug)]
pub(crate) struct Workspace {
    pub(crate) root: PathBuf,
    /// This is empty if the root is too wide and the configuration names no folder.
    pub(crate) writable: Vec<PathBuf>,
    pub(crate) home: Option<PathBuf>,
    /// The system's temporary folder, which commands may write as well.
    pub(crate) temp: PathBuf,
    /// The root is the home folder or a folder above it, and so is not writable by default.
    pub(crate) is_root_too_wide: bool,
    is_served: bool,
    policy: Arc<AccessPolicy>,
    /// The paths as the host gave them.
    given_records: Records,
    records: OnceLock<Records>,
    guarded: OnceLock<Vec<Guarded>>,
}

/// A file or folder that is not changed unasked, or a link on the way to one.
#[derive(Debug)]
struct Guarded {
    path: PathBuf,
    concern: Concern,
    /// A link is guarded only against being replaced, since other files are reached through it too.
    is_link: bool,
}

impl Workspace {
    pub(crate) fn of(ctx: &Context) -> Self {
        let policy = Arc::clone(ctx.access());
        let root = ctx.root().to_owned();
        let folder =
            |name: &str| ctx.var(name).map(Path::new).filter(|path| path.is_absolute()).map(real_path);
        let home = folder("HOME");
        let is_root_too_wide = policy.writable.is_none() && is_too_wide(&root, home.as_deref());
        let writable = match &policy.writable {
            Some(given) => named_folders(given, &root, home.as_deref()),
            None if is_root_too_wide => Vec::new(),
            None => vec![root.clone()],
        };
        Self {
            temp: folder("TMPDIR").unwrap_or_else(|| real_path(Path::new("/tmp"))),
            is_served: ctx.is_served(),
            given_records: Records {
                data_dir: ctx.data_dir().map(Path::to_owned),
                audit_file: ctx.audit_file().map(Path::to_owned),
            },
            records: OnceLock::new(),
            guarded: OnceLock::new(),
            root,
            writable,
            home,
            is_root_too_wide,
            policy,
        }
    }

    /// Judges a change to whatever the absolute `path` leads to.
    pub(crate) fn judge_write(&self, path: &Path) -> Judged {
        let (real, links) = follow(path);
        // A link called `.git/hooks/pre-commit` makes a hook of whatever it leads to.
        let by_link = || links.iter().find_map(|link| self.protects(link));
        // In the same way, a link called `.vscode` makes an editor run the `tasks.json` in the folder that it
        // leads to.
        let by_name = || (!links.is_empty() && is_autorun(path)).then_some(Concern::Autorun);
        let concern = self.protects(&real).or_else(by_link).or_else(by_name).or_else(|| self.excludes(&real));
        Judged { real, concern }
    }

    /// Judges the removal or renaming of the absolute `path` itself: a link at its end is not followed.
    pub(crate) fn judge_entry(&self, path: &Path) -> Judged {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return self.judge_write(path);
        };
        let real = real_path(folder).join(name);
        // A folder or link that is put here would bring a guarded file with it.
        let is_open_place = || !real.symlink_metadata().is_ok_and(|found| found.is_dir());
        let on_the_way = || self.guards_below(&real).filter(|_| is_open_place());
        let by_name = || is_autorun(path).then_some(Concern::Autorun);
        let concern =
            self.protects(&real).or_else(by_name).or_else(|| self.excludes(&real)).or_else(on_the_way);
        Judged { real, concern }
    }

    /// Returns any objection to moving or removing the real folder `real` with everything in it.
    pub(crate) fn guards_below(&self, real: &Path) -> Option<Concern> {
        self.guarded().iter().find(|guarded| starts_with(&guarded.path, real)).map(|guarded| guarded.concern)
    }

    /// The real paths that `workspace.readable` names, less those that a command could lead elsewhere.
    #[cfg(feature = "terminal")]
    pub(crate) fn readable(&self) -> impl Iterator<Item = PathBuf> {
        let configured = self.policy.readable.iter();
        configured.filter_map(|given| {
            let (real, links) = follow(&configured_path(given, &self.root, self.home.as_deref()));
            (!links.iter().any(|link| self.is_open_to_commands(link))).then_some(real)
        })
    }

    /// Whether a confined command could change what is at the real path `path`.
    #[cfg(feature = "terminal")]
    pub(crate) fn is_open_to_commands(&self, path: &Path) -> bool {
        self.holds(path) || self.is_temporary(path)
    }

    /// Whether `real` is in the temporary folder. A home folder that lies in there is no part of it.
    fn is_temporary(&self, real: &Path) -> bool {
        let is_at_home =
            |home: &PathBuf| real.starts_with(home) && home.starts_with(&self.temp) && *home != self.temp;
        real.starts_with(&self.temp) && !self.home.as_ref().is_some_and(is_at_home)
    }

    fn holds(&self, real: &Path) -> bool {
        self.writable.iter().any(|folder| real.starts_with(folder))
    }

    fn excludes(&self, real: &Path) -> Option<Concern> {
        if self.holds(real) {
            return None;
        }
        // Commands may write a temporary folder that lies under a wide root, as under any other.
        let is_apart = !self.root.starts_with(&self.temp);
        let is_under_wide_root =
            self.is_root_too_wide && real.starts_with(&self.root) && !(is_apart && self.is_temporary(real));
        Some(if is_under_wide_root { Concern::RootTooWide } else { Concern::Outside })
    }

    fn protects(&self, path: &Path) -> Option<Concern> {
        let records = self.records();
        if self.is_served && records.hold(path) {
            return Some(Concern::Withheld);
        }
        let mut guarded = self.guarded().iter().filter(|guarded| !guarded.is_link);
        if let Some(guarded) = guarded.find(|guarded| starts_with(path, &guarded.path)) {
            Some(guarded.concern)
        } else if records.is_data(path) {
            Some(Concern::Data)
        } else if records.is_audit_log(path) {
            Some(Concern::Audit)
        } else if path.iter().any(|part| part.eq_ignore_ascii_case(".git")) || self.is_nested_gits(path) {
            Some(Concern::Git)
        } else {
            is_autorun(path).then_some(Concern::Autorun)
        }
    }

    /// Whether `path` is a hook, or another of git's files, of a repository other than the root's.
    fn is_nested_gits(&self, path: &Path) -> bool {
        let mut folders = path.ancestors().skip(1).take_while(|folder| !self.root.starts_with(folder));
        let repository = folders.find(|folder| folder.join(".git").exists()).and_then(Repository::containing);
        let Some(repository) = repository else { return false };
        gits_own(&repository).iter().any(|own| starts_with(path, real_path(own)))
    }

    fn records(&self) -> &Records {
        let resolve = |given: &Option<PathBuf>| Some(real_path(&std::path::absolute(given.as_ref()?).ok()?));
        self.records.get_or_init(|| Records {
            data_dir: resolve(&self.given_records.data_dir),
            audit_file: resolve(&self.given_records.audit_file),
        })
    }

    fn guarded(&self) -> &[Guarded] {
        self.guarded.get_or_init(|| {
            let mut all = Vec::new();
            let mut guard = |path: PathBuf, concern| {
                let (path, links) = follow(&path);
                all.push(Guarded { path, concern, is_link: false });
                all.extend(links.into_iter().map(|path| Guarded { path, concern, is_link: true }));
            };
            // The command line reads the root's files too, whenever it is given no other folder.
            for folder in self.policy.config_folders.iter().chain([&self.root]) {
                for file in CONFIG_FILES {
                    guard(folder.join(file), Concern::Configuration);
                }
            }
            for program in &self.policy.programs {
                guard(self.root.join(program), Concern::Program);
            }
            for path in Repository::containing(&self.root).iter().flat_map(gits_own) {
                guard(path, Concern::Git);
            }
            // These are often links into a folder of dotfiles, which may be the workspace.
            for path in self.home.iter().flat_map(|home| STARTUP.iter().map(|name| home.join(name))) {
                guard(path, Concern::Startup);
            }
            all
        })
    }
}

/// What git runs or reads in `repository`, with its git folder under whatever name.
fn gits_own(repository: &Repository) -> Vec<PathBuf> {
    let mut paths = repository.protected();
    // Some people keep their worktrees inside a bare repository.
    if !repository.work_tree.starts_with(&repository.common_dir) {
        paths.push(repository.common_dir.clone());
    }
    paths
}

/// Whether a writable `root` would give away the whole of the user's files.
fn is_too_wide(root: &Path, home: Option<&Path>) -> bool {
    match home {
        Some(home) => home.starts_with(root),
        // A host that passes on no variables still runs as a user who has a home folder.
        None => root.parent().is_none() || std::env::home_dir().is_some_and(|home| home.starts_with(root)),
    }
}

/// The real folders that `workspace.writable` names.
fn named_folders(given: &[String], root: &Path, home: Option<&Path>) -> Vec<PathBuf> {
    let followed = Vec::from_iter(given.iter().map(|given| follow(&configured_path(given, root, home))));
    // A link in a writable folder is the model's to point anywhere, so it cannot widen the workspace.
    let is_movable = |link: &PathBuf| followed.iter().any(|(folder, _)| link.starts_with(folder));
    let firm = followed.iter().filter(|(_, links)| !links.iter().any(is_movable));
    firm.map(|(folder, _)| folder.clone()).collect()
}

/// Resolves a path from the configuration, which is absolute, from `~` or from the `root`.
pub(super) fn configured_path(given: &str, root: &Path, home: Option<&Path>) -> PathBuf {
    match (Path::new(given).strip_prefix("~"), home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => root.join(given),
    }
}
