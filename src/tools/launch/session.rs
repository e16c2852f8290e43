//! What the confined commands of one session share.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::caches::Caches;
use super::git_config::GitConfig;
use crate::Context;
use crate::sys::resource::Owner;
use crate::sys::resource::SessionResource;
use crate::sys::sandbox::Confiner;
use crate::sys::sync::lock;
use crate::tools::workspace::Workspace;

/// It is made for the session's first confined command.
pub(super) struct SessionSandbox {
    pub(super) confiner: Confiner,
    /// `None` where nothing can be written, in the user's cache or in the temporary folder.
    pub(super) caches: Option<Caches>,
    git_config: Mutex<Option<Arc<GitConfig>>>,
}

#[derive(Default)]
struct Slot(Mutex<Option<Arc<SessionSandbox>>>);

impl SessionSandbox {
    pub(super) fn of(workspace: &Workspace, ctx: &Context) -> io::Result<Arc<Self>> {
        let slot = ctx.shared::<Slot>();
        let mut slot = lock(&slot.0);
        if let Some(sandbox) = slot.as_ref().filter(|sandbox| sandbox.is_intact()) {
            return Ok(Arc::clone(sandbox));
        }
        *slot = None;
        let mut confiner = Confiner::new()?;
        let caches = Caches::open(workspace, &mut confiner, ctx).inspect_err(|cause| {
            ctx.warn(format!("commands have no folder for caches, so package managers may fail: {cause}"));
        });
        let sandbox = Arc::new(Self { confiner, caches: caches.ok(), git_config: Mutex::default() });
        ctx.end_with_session(&sandbox);
        Ok(Arc::clone(slot.insert(sandbox)))
    }

    /// Someone outside may have killed the namespaces' first process, or cleared the caches away.
    fn is_intact(&self) -> bool {
        !self.confiner.has_ended() && self.caches.as_ref().is_none_or(|caches| caches.scratch().exists())
    }

    /// The commands' own copy of git's settings in the file `real`, up to date. It takes namespaces.
    pub(super) fn git_config(&self, real: &Path) -> io::Result<Option<Arc<GitConfig>>> {
        let Some(caches) = self.caches.as_ref().filter(|_| self.confiner.has_namespaces()) else {
            return Ok(None);
        };
        let mut kept = lock(&self.git_config);
        let config = match kept.take().filter(|config| config.real == real) {
            Some(config) => config,
            None => Arc::new(GitConfig::new(real, caches.scratch())?),
        };
        config.reconcile();
        Ok(Some(Arc::clone(kept.insert(config))))
    }
}

impl SessionResource for SessionSandbox {
    fn end(&self) {
        self.confiner.end();
    }

    /// Each command is asked by its own group.
    fn terminate(&self) {}

    /// There is nothing to wait for but the commands, which their groups answer for.
    fn is_alive(&self) -> bool {
        false
    }
}
