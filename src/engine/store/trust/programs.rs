//! Keeps a changed program from running with the user's rights before a person has accepted it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::{Change, FileKind, Records, Trust};
use crate::engine::config::powers::Powers;
use crate::engine::config::programs::Programs;
use crate::engine::ext::inspect::LockedScripts;
use crate::engine::store::StoreError;
use crate::engine::tool::{Context, Error, ErrorKind, Result};
use crate::sys::program::script;
use crate::sys::sync::lock;

/// How often a call looks whether a watcher has taken up a person's edit.
const LOOKS: usize = 20;

const PAUSE: Duration = Duration::from_millis(50);

/// Why programs must not run. It displays as a sentence with the fix.
#[derive(Debug, thiserror::Error)]
pub(in crate::engine) enum Unrunnable {
    #[error(
        "a command may have changed {}, which would run outside the sandbox; undo that, or have the user read \
         it and run the `trust` command in {}",
        path.display(),
        root.display()
    )]
    ByCommand { path: PathBuf, root: PathBuf },
    #[error(
        "{} has changed since its folder was trusted; have the user read it and run the `trust` command in {}",
        path.display(),
        folder.display()
    )]
    SinceTrusted { path: PathBuf, folder: PathBuf },
    #[error("{} differs from the lock file; undo that, or have the user read it and run the `lock` command", .0.display())]
    SinceLocked(PathBuf),
    #[error("it cannot be told whether a command has changed its program: {0}")]
    Unknown(#[from] StoreError),
}

/// Refuses a call whose `programs`, started in `folder`, may not be what a person has accepted.
pub(in crate::engine) async fn ensure_unchanged(
    programs: &Programs,
    folder: &Path,
    ctx: &Context,
) -> Result<()> {
    let trust = Trust::clone(&*ctx.state::<Trust>()?);
    let mut waits = LOOKS;
    loop {
        match trust.check_programs(programs, folder, ctx.root()) {
            Ok(()) => return Ok(()),
            Err(Unrunnable::SinceTrusted { .. }) if waits > 0 && lock(&trust.0).watchers > 0 => waits -= 1,
            Err(why) => return Err(Error::of(ErrorKind::Denied, why.to_string())),
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// Counts a watcher for as long as it is kept.
pub(in crate::engine) struct Watching(Trust);

impl Drop for Watching {
    fn drop(&mut self) {
        lock(&self.0.0).watchers -= 1;
    }
}

impl Trust {
    /// Says which of the rack's folders were found and are trusted, by their real paths.
    pub(in crate::engine) fn set_found(&self, folders: Vec<PathBuf>) {
        lock(&self.0).found = folders;
    }

    /// Says which scripts may run only as the lock file records them.
    pub(in crate::engine) fn set_locked_scripts(&self, scripts: LockedScripts) {
        lock(&self.0).locked_scripts = Arc::new(scripts);
    }

    /// Says that a person's edit of a script is about to be accepted, so that a call can wait for that.
    pub(in crate::engine) fn watching(&self) -> Watching {
        lock(&self.0).watchers += 1;
        Watching(self.clone())
    }

    /// Whether `programs` may be started in `folder`, for a session in `root`.
    ///
    /// Any program may run git, so a change to git's hooks or settings stops them all.
    pub(in crate::engine) fn check_programs(
        &self,
        programs: &Programs,
        folder: &Path,
        root: &Path,
    ) -> Result<(), Unrunnable> {
        let records = self.records()?;
        let paths: Vec<_> = programs.iter().map(|program| folder.join(program)).collect();
        let locked = Arc::clone(&lock(&self.0).locked_scripts);
        let differs =
            |path: &&PathBuf| locked.get(*path).is_some_and(|digest| *digest != script::digest(path));
        if let Some(path) = paths.iter().find(differs) {
            return Err(Unrunnable::SinceLocked(path.clone()));
        }
        let own = paths.iter().flat_map(|path| records.changes_to(path));
        let of_git = records
            .changes
            .iter()
            .filter(|(path, change)| change.kind.is_git() && concerns(path, change, root));
        let mut restored = Vec::new();
        for (path, change) in own.chain(of_git) {
            if !change.widenings(&self.powers(change.kind, path), &Powers::default()).is_empty() {
                return Err(Unrunnable::ByCommand { path: path.clone(), root: change.root.clone() });
            }
            restored.push(path);
        }
        self.forget(&restored);
        paths.iter().try_for_each(|path| self.check_trusted(path, &records))
    }

    fn check_trusted(&self, path: &Path, records: &Records) -> Result<(), Unrunnable> {
        let found = lock(&self.0).found.clone();
        for folder in found {
            let contents = records.folders.get(&folder).and_then(Option::as_ref);
            let Some(trusted) =
                contents.zip(path.strip_prefix(&folder).ok()).and_then(|(all, name)| all.get(name))
            else {
                continue;
            };
            if !self.powers(FileKind::Program, path).widenings(&trusted.powers, &Powers::default()).is_empty()
            {
                return Err(Unrunnable::SinceTrusted { path: path.to_owned(), folder });
            }
        }
        Ok(())
    }
}

/// Whether the changed file at `path` belongs to a repository that a session in `root` works in.
fn concerns(path: &Path, change: &Change, root: &Path) -> bool {
    let work_tree = path.ancestors().find(|folder| folder.ends_with(".git")).and_then(Path::parent);
    root.starts_with(&change.root)
        || change.root.starts_with(root)
        || work_tree.is_some_and(|top| root.starts_with(top))
}
