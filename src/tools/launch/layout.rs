//! Works out what one command may write, must not change and must not see.
//!
//! The layout is worked out anew for each command, since files come and go. The kernel's mounts and rules are
//! made again only when the result differs.

use std::ffi::OsString;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::git_config::GitConfig;
use super::session::SessionSandbox;
use crate::Context;
use crate::engine::ext::{Protected, scope};
use crate::sys::path::{follow, real_path};
use crate::sys::repository::{self, Repository};
use crate::sys::sandbox::{Access, Layout};
use crate::tools::shell::has_git_replace_files;
use crate::tools::workspace::{AUTORUN, CONFIG_FILES, HOME_CREDENTIALS, STARTUP, Workspace};

/// Where semaphores and shared memory are made, as Python's `multiprocessing` does.
const SHARED_MEMORY: &str = "/dev/shm";

/// Files that mostly hold settings which builds need. They are hidden only if they hold a credential too.
const MOSTLY_SETTINGS: &[&str] = &[".yarnrc", ".yarnrc.yml", ".m2/settings.xml"];

#[derive(Default)]
pub(super) struct LayoutPlan {
    pub(super) layout: Layout,
    /// Whether files are restricted at all. The default plan restricts nothing.
    pub(super) is_confined: bool,
    /// The writable folders that are of use to the model.
    pub(super) writable: Vec<PathBuf>,
    pub(super) hidden: Vec<PathBuf>,
    /// The files that lie in a writable folder and decide what a model may do.
    pub(super) protected: Vec<Protected>,
    /// Variables that replace the session's.
    pub(super) variables: Vec<(OsString, OsString)>,
    pub(super) git_config: Option<Arc<GitConfig>>,
}

impl LayoutPlan {
    /// Plans for a command that may write nothing.
    pub(super) fn for_reading(workspace: &Workspace, ctx: &Context) -> io::Result<Self> {
        let mut plan = Self { is_confined: true, ..Self::default() };
        plan.hide(workspace, ctx)?;
        Ok(plan)
    }

    /// Plans for the command `text`, which may write in the workspace.
    ///
    /// Git stops halfway at a file that it cannot replace, and may still report success. So if the command
    /// makes git replace files, the protected files that git may have to replace are only watched, and a
    /// change to one is held back.
    pub(super) fn for_writing(
        workspace: &Workspace,
        session: &SessionSandbox,
        text: &str,
        ctx: &Context,
    ) -> io::Result<Self> {
        let has_namespaces = session.confiner.has_namespaces();
        let mut plan = Self { is_confined: true, ..Self::default() };
        plan.open_temporary(workspace, session, ctx)?;
        for folder in &workspace.writable {
            // A rule can only name what exists, and a confined command could not make the folder itself.
            if !folder.exists() {
                fs::create_dir_all(folder)
                    .map_err(|cause| about("cannot make the writable folder", folder, &cause))?;
            }
            // A folder with a mount of its own could not be removed and made again.
            if !workspace.writable.iter().any(|other| other != folder && folder.starts_with(other)) {
                plan.set(folder, Access::Writable)?;
            }
        }
        plan.writable.splice(0..0, workspace.writable.iter().cloned());
        if let Some(caches) = &session.caches {
            for folder in caches.overlaid.iter().chain([&caches.folder]) {
                plan.set(folder, Access::Writable)?;
            }
            plan.variables.extend(caches.variables(workspace, ctx));
        }
        let is_shared = ctx.is_served() && !has_namespaces;
        if let Some(open) = records(ctx).find(|path| is_shared && plan.layout.access(path).is_writable()) {
            return Err(io::Error::other(format!(
                "{} holds the records of all this server's clients, and without namespaces it cannot be hidden \
                 in a writable folder; whoever runs the server has to move it out",
                open.display()
            )));
        }
        let repository = Repository::containing(&workspace.root);
        if let Some(repository) = &repository {
            plan.open_repository(repository, workspace)?;
        }

        let replacing = repository.as_ref().filter(|_| has_git_replace_files(text));
        let is_left_to_git =
            |path: &Path| replacing.is_some_and(|git| git.may_replace(path)) && ctx.data_dir() != Some(path);
        for path in protected_paths(workspace, repository.as_ref(), ctx) {
            // A folder of one of these names is a Python environment or a new repository, and has to stay writable.
            // It is watched all the same, since a file could take its place.
            let is_in_use = (path.ends_with(".env") || path.ends_with(".git")) && path.is_dir();
            let can_mount = has_namespaces && !is_in_use && !is_left_to_git(&path);
            if let Some(is_read_only) = plan.protect(&path, can_mount)? {
                plan.protected.push(Protected { path, is_read_only });
            }
        }
        let audit_file = ctx.audit_file().map(Path::to_owned);
        for path in run_by_others(workspace).filter(|path| !is_left_to_git(path)).chain(audit_file) {
            plan.protect(&path, has_namespaces)?;
        }
        plan.hide(workspace, ctx)?;
        if let Some(repository) = &repository {
            plan.replace_git_config(&repository.config(), session)?;
        }
        Ok(plan)
    }

    /// Sets the access of the real path `path`, and says whether anything is there.
    fn set(&mut self, path: &Path, access: Access) -> io::Result<bool> {
        match path.symlink_metadata() {
            Ok(found) => self.layout.set(path.to_owned(), &found, access),
            Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => return Ok(false),
            // A command may have locked the folder, so that the next one finds a protected file uncovered.
            Err(cause) => return Err(about("cannot look at", path, &cause)),
        }
        Ok(true)
    }

    /// Opens the temporary folder, but not a home folder that lies in it.
    fn open_temporary(
        &mut self,
        workspace: &Workspace,
        session: &SessionSandbox,
        ctx: &Context,
    ) -> io::Result<()> {
        self.set(&real_path(Path::new(SHARED_MEMORY)), Access::Temporary)?;
        let temp = &workspace.temp;
        let is_inside = |folder: &Path| folder.starts_with(temp);
        let home = workspace.home.as_deref().filter(|home| is_inside(home) && home != temp);
        let holds_records = records(ctx).any(|path| is_inside(&path));
        if !session.confiner.has_namespaces() && (home.is_some() || holds_records) {
            // Landlock alone would open the home folder or the records too, so commands get their own
            // temporary folder.
            if let Some(caches) = &session.caches {
                let own = caches.folder.join("tmp");
                if !own.exists() {
                    fs::create_dir(&own)?;
                }
                self.variables.push(("TMPDIR".into(), own.clone().into()));
                self.writable.push(own);
            }
        } else if self.set(temp, Access::Temporary)? {
            self.writable.push(temp.clone());
            if let Some(home) = home {
                self.set(home, Access::ReadOnly)?;
            }
        }
        Ok(())
    }

    /// A commit from a subfolder or a linked worktree writes in a git folder that lies outside the workspace.
    fn open_repository(&mut self, repository: &Repository, workspace: &Workspace) -> io::Result<()> {
        let is_of_the_home =
            workspace.home.as_ref().is_some_and(|home| home.starts_with(&repository.work_tree));
        let is_needed = *self.layout.access(&workspace.root) == Access::Writable
            && !self.layout.access(&repository.common_dir).is_writable();
        if is_needed && !is_of_the_home && repository.is_confirmed() {
            self.set(&repository.common_dir, Access::Writable)?;
        }
        Ok(())
    }

    /// Makes what `path` leads to read-only, with each link on the way. Returns `None` if none of that was
    /// writable, and otherwise whether the kernel now refuses every change.
    fn protect(&mut self, path: &Path, can_mount: bool) -> io::Result<Option<bool>> {
        let (real, links) = follow(path);
        let mut is_read_only = None;
        for part in links.iter().chain([&real]) {
            if self.layout.access(part).is_writable() {
                let is_covered = can_mount && self.set(part, Access::ReadOnly)?;
                is_read_only = Some(is_covered && is_read_only != Some(false));
            }
        }
        Ok(is_read_only)
    }

    fn replace_git_config(&mut self, real: &Path, session: &SessionSandbox) -> io::Result<()> {
        let is_covered =
            self.protected.iter().any(|protected| protected.path == real && protected.is_read_only);
        if is_covered && !real.is_symlink() {
            self.git_config = session.git_config(real)?;
        }
        if let Some(config) = self.git_config.clone() {
            self.set(&config.folder.path, Access::Writable)?;
            self.set(real, Access::ReplacedBy(config.link.clone()))?;
        }
        Ok(())
    }

    /// Hides the home folder's credentials and toolrack's records, but for the parts that commands are meant to use.
    fn hide(&mut self, workspace: &Workspace, ctx: &Context) -> io::Result<()> {
        let readable: Vec<_> = workspace.readable().collect();
        let is_named = |store: &PathBuf| {
            workspace.writable.contains(store) || readable.iter().any(|shown| store.starts_with(shown))
        };
        let stores =
            workspace.home.iter().flat_map(|home| credential_stores(home)).map(|path| real_path(&path));
        let mut hidden: Vec<_> = stores.filter(|store| !is_named(store)).collect();
        hidden.extend(records(ctx).filter(|path| path.exists()));
        let mut shown = vec![workspace.root.clone()];
        if let Some(data_dir) = ctx.data_dir() {
            shown.extend(scope::own_folders(data_dir, ctx.scope()));
            shown.extend(ctx.scope().is_none().then(|| data_dir.join("scripts")));
        }

        // A folder comes before what is in it, which is then hidden already.
        hidden.sort();
        for path in hidden {
            if path != workspace.root && *self.layout.access(&path) != Access::Hidden {
                self.layout.remove_read_only_within(&path);
                self.set(&path, Access::Hidden)?;
                self.hidden.push(path);
            }
        }
        for path in shown.iter().filter(|path| path.is_dir()).map(|path| real_path(path)) {
            if *self.layout.access(&path) == Access::Hidden {
                self.set(&path, Access::ReadOnly)?;
            }
        }
        for path in &readable {
            // A writable folder stays writable. The temporary folder is shared only where a path inside it is
            // named.
            let is_open = *self.layout.access(path) == Access::Writable || *path == workspace.temp;
            if !is_open && Some(&**path) != ctx.data_dir() {
                self.set(path, Access::Shared)?;
            }
        }
        Ok(())
    }
}

/// The real paths of what toolrack keeps about other sessions: the data folder, and a server's audit log.
fn records(ctx: &Context) -> impl Iterator<Item = PathBuf> {
    // The log may be a device, such as `/dev/stderr`, which commands need.
    let audit_file =
        ctx.audit_file().filter(|file| ctx.is_served() && file.is_file() && !file.starts_with("/dev"));
    ctx.data_dir().into_iter().chain(audit_file).map(real_path)
}

/// Everything that decides what a model may do, or what runs outside the sandbox by toolrack's or git's doing.
fn protected_paths(workspace: &Workspace, repository: Option<&Repository>, ctx: &Context) -> Vec<PathBuf> {
    let policy = ctx.access();
    let root = &workspace.root;
    // The command line reads the root's files too, whenever it is given no other folder.
    let folders = policy.config_folders.iter().filter(|folder| *folder != root).chain([root]);
    let mut paths: Vec<_> = folders.flat_map(|folder| CONFIG_FILES.map(|name| folder.join(name))).collect();
    paths.extend(policy.programs.iter().map(|program| root.join(program)));
    paths.extend(repository.into_iter().flat_map(Repository::protected));
    // A command may make a repository here, or put another in the place of the one that is there.
    paths.push(root.join(".git"));
    if !root.join(".git").is_file() {
        paths.extend(repository::protected_in(&root.join(".git")));
    }
    if let Some(data_dir) = ctx.data_dir() {
        // The folder has to exist to be made read-only. If we cannot make it, a command cannot either.
        if workspace.is_open_to_commands(data_dir) {
            crate::sys::save::private_folder(data_dir).ok();
        }
        paths.push(data_dir.to_owned());
    }
    let mut seen = std::collections::HashSet::new();
    paths.retain(|path| seen.insert(path.clone()));
    paths
}

/// What shells and editors run unasked. A change to these gives a model nothing in toolrack, so they are made
/// read-only where that can be done, and are not watched.
fn run_by_others(workspace: &Workspace) -> impl Iterator<Item = PathBuf> {
    let is_writable = |home: &&PathBuf| workspace.writable.iter().any(|folder| home.starts_with(folder));
    let at_login = workspace.home.iter().filter(is_writable).flat_map(|home| existing(home, STARTUP));
    // A folder among these may hold a virtual environment.
    let in_root = existing(&workspace.root, AUTORUN).filter(|path| path.is_file());
    at_login.chain(in_root)
}

/// The paths of those `names` that exist in `folder`.
fn existing<'a>(folder: &'a Path, names: &'a [&str]) -> impl Iterator<Item = PathBuf> {
    names.iter().map(|name| folder.join(name)).filter(|path| path.exists())
}

fn credential_stores(home: &Path) -> impl Iterator<Item = PathBuf> {
    existing(home, HOME_CREDENTIALS).filter(|path| {
        !MOSTLY_SETTINGS.iter().any(|name| path.ends_with(name))
            || repository::read(path).is_some_and(|text| text.contains('@') || hints_at_credentials(&text))
    })
}

pub(super) fn hints_at_credentials(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    ["auth", "pass", "token", "secret", "key", "otp"].iter().any(|word| text.contains(word))
}

fn about(what: &str, path: &Path, cause: &io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("{what} {}: {cause}", path.display()))
}
