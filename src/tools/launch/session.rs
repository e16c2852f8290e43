//! What the confined commands of one session share.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::caches::Caches;
use super::git_config::GitConfig;
use crate::Context;
use crate::sys::resource::{Owner, SessionResource};
use crate::sys::sandbox::Confiner;
use crate::sys::sync::lock;
use crate::tools::workspace::Workspace;

/// The sandbox of one session. It is made for the session's first confined command.
pub(super) struct SessionSandbox {
    pub(super) confiner: Confiner,
    /// `None` if neither the user's cache nor the temporary folder can be written.
    pub(super) caches: Option<Caches>,
    git_config: Mutex<Option<Arc<GitConfig>>>,
}

#[derive(Default)]
struct SandboxCell(Mutex<Option<Arc<SessionSandbox>>>);

impl SessionSandbox {
    pub(super) fn of(workspace: &Workspace, ctx: &Context) -> io::Result<Arc<Self>> {
        let cell = ctx.shared::<SandboxCell>();
        let mut cell = lock(&cell.0);
        if let Some(sandbox) = cell.as_ref().filter(|sandbox| sandbox.is_intact()) {
            return Ok(Arc::clone(sandbox));
        }
        *cell = None;
        let mut confiner = Confiner::new()?;
        let caches = Caches::open(workspace, &mut confiner, ctx).inspect_err(|cause| {
            ctx.warn(format!("commands have no folder for caches, so package managers may fail: {cause}"));
        });
        let sandbox = Arc::new(Self { confiner, caches: caches.ok(), git_config: Mutex::default() });
        ctx.end_with_session(&sandbox);
        Ok(Arc::clone(cell.insert(sandbox)))
    }

    /// Someone outside may have killed the namespaces' first process, or cleared the caches away.
    fn is_intact(&self) -> bool {
        !self.confiner.has_ended() && self.caches.as_ref().is_none_or(|caches| caches.scratch.path().exists())
    }

    /// Returns the commands' up-to-date copy of git's settings in the file `real`. This needs namespaces.
    pub(super) fn git_config(&self, real: &Path) -> io::Result<Option<Arc<GitConfig>>> {
        let Some(caches) = self.caches.as_ref().filter(|_| self.confiner.has_namespaces()) else {
            return Ok(None);
        };
        let mut kept = lock(&self.git_config);
        let config = match kept.take().filter(|config| config.real == real) {
            Some(config) => config,
            None => Arc::new(GitConfig::new(real, caches.scratch.path())?),
        };
        config.reconcile();
        Ok(Some(Arc::clone(kept.insert(config))))
    }
}

impl SessionResource for SessionSandbox {
    fn end(&self) {
        self.confiner.end();
    }
}
