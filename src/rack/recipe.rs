//! What a rack is loaded from, each time.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use super::with_dotenv;
use crate::catalog::{BuildError, Catalog, Mount, Mounting, matches, server_of};
use crate::config::{Config, Diagnostic, Folder};
use crate::executor::{Hook, services};
use crate::sources::mcp::{LOCK_FILE, Records};
use crate::sys::stamp::Stamp;
use crate::tool::{Pack, Tool, Vars, lock};

#[derive(Default, Clone)]
pub(crate) struct Recipe {
    pub(crate) packs: Vec<Pack>,
    pub(crate) tools: Vec<Tool>,
    pub(crate) folders: Vec<Folder>,
    pub(crate) hooks: Vec<Hook>,
    /// Whether the rack is only to be looked at, so that its sessions must start no server.
    pub(crate) is_inert: bool,
}

/// One good reading of the configuration.
pub(crate) struct Loaded {
    /// With no server started.
    pub(crate) catalog: Arc<Catalog>,
    /// The same with some sessions' servers, for other sessions that have those too.
    mounted: Mutex<Vec<Weak<Catalog>>>,
    pub(crate) vars: Arc<Vars>,
    pub(crate) hooks: Arc<[Hook]>,
    pub(super) warnings: Vec<Diagnostic>,
    /// From before the files were read, so that a save during the reading is noticed.
    pub(super) stamps: Vec<Option<Stamp>>,
}

impl Recipe {
    /// The catalog, as far as the configuration allows, with all that is wrong in that.
    pub(crate) fn read(&self) -> Result<(Catalog, Vec<Diagnostic>), BuildError> {
        self.read_with(|| Records::read(&self.folders))
    }

    /// The same, with these records in place of the lock file's. They are only asked for if a
    /// server is mounted.
    pub(crate) fn read_with(
        &self,
        records: impl FnOnce() -> Result<Option<Records>, Diagnostic>,
    ) -> Result<(Catalog, Vec<Diagnostic>), BuildError> {
        self.read_from(&self.folders, &Arc::default(), records)
    }

    fn read_from(
        &self,
        folders: &[Folder],
        given: &Arc<Vars>,
        records: impl FnOnce() -> Result<Option<Records>, Diagnostic>,
    ) -> Result<(Catalog, Vec<Diagnostic>), BuildError> {
        let mut diagnostics = Vec::new();
        let config = Config::load(&self.packs, folders, given, &mut diagnostics);
        let records = if config.tools.mcp_servers.is_empty() { Ok(None) } else { records() };
        let mounting = Mounting {
            records: records.map_err(|problem| diagnostics.push(problem)).ok().flatten().map(Arc::new),
            mounts: BTreeMap::new(),
            hooked: self.hooks.iter().flat_map(|hook| hook.tools.iter().cloned()).collect(),
        };
        let catalog = self.catalog(Arc::new(config), mounting, &mut diagnostics)?;
        Diagnostic::sort(&mut diagnostics);
        Ok((catalog, diagnostics))
    }

    fn catalog(
        &self,
        config: Arc<Config>,
        mounting: Mounting,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Catalog, BuildError> {
        let tools = [&self.tools[..], &services::all()].concat();
        Catalog::new(&self.packs, &tools, config, mounting, diagnostics)
    }

    /// The catalog of `loaded`, with the tools of these servers.
    pub(crate) fn mounted(&self, loaded: &Loaded, mounts: BTreeMap<String, Mount>) -> Arc<Catalog> {
        let base = &loaded.catalog;
        if mounts.is_empty() {
            return Arc::clone(base);
        }
        let mut made = lock(&loaded.mounted);
        made.retain(|catalog| catalog.strong_count() > 0);
        let same = made.iter().filter_map(Weak::upgrade).find(|catalog| catalog.mounting.mounts == mounts);
        same.unwrap_or_else(|| {
            // Loading has reported all that is wrong, and a server can only have its tools withheld.
            let mounting = Mounting { mounts, ..base.mounting.clone() };
            let catalog = self.catalog(Arc::clone(&base.config), mounting, &mut Vec::new());
            let catalog = catalog.map_or_else(|_| Arc::clone(base), Arc::new);
            made.push(Arc::downgrade(&catalog));
            catalog
        })
    }

    pub(super) fn stamps(&self) -> Vec<Option<Stamp>> {
        let locks = self.folders.iter().map(|folder| Stamp::of(&folder.file(LOCK_FILE)));
        self.folders.iter().flat_map(Folder::stamps).chain(locks).collect()
    }

    pub(super) fn load(&self, given: &Arc<Vars>) -> Result<Loaded, BuildError> {
        let stamps = self.stamps();
        let (catalog, diagnostics) = self.read_from(&self.folders, given, || Records::read(&self.folders))?;
        if diagnostics.iter().any(Diagnostic::is_error) {
            return Err(BuildError::Config { diagnostics });
        }
        let hookable =
            || catalog.entries.iter().filter(|(_, entry)| entry.is_hookable()).map(|(name, _)| name);
        let names = || hookable().chain(catalog.left_out.keys()).map(|name| &**name);
        let is_idle = |pattern: &str| {
            server_of(&catalog.config, pattern).is_none() && !names().any(|name| matches(pattern, name))
        };
        for hook in &self.hooks {
            if let Some(pattern) = hook.tools.iter().find(|pattern| is_idle(pattern)) {
                let hint = crate::tool::name::hint(pattern, names());
                return Err(BuildError::IdleHook { hook: hook.name.clone(), pattern: pattern.clone(), hint });
            }
        }
        let hooks = self.hooks.iter().cloned().chain(Hook::declared(&catalog.config)).collect();
        let vars = Arc::new(with_dotenv(given, &catalog));
        Ok(Loaded {
            catalog: Arc::new(catalog),
            mounted: Mutex::default(),
            vars,
            hooks,
            warnings: diagnostics,
            stamps,
        })
    }
}
