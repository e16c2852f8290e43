//! What a rack is loaded from, each time.

use std::sync::Arc;

use crate::catalog::{BuildError, Catalog, matches};
use crate::config::{Config, Diagnostic, Folder};
use crate::executor::{Hook, services};
use crate::sys::stamp::Stamp;
use crate::tool::secrets::names_credential;
use crate::tool::{Pack, Tool, Vars};

#[derive(Default, Clone)]
pub(crate) struct Recipe {
    pub(crate) packs: Vec<Pack>,
    pub(crate) tools: Vec<Tool>,
    pub(crate) folders: Vec<Folder>,
    pub(crate) hooks: Vec<Hook>,
}

/// One good reading of the configuration.
pub(crate) struct Loaded {
    pub(crate) generation: u64,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) vars: Arc<Vars>,
    pub(crate) hooks: Arc<[Hook]>,
    pub(super) warnings: Vec<Diagnostic>,
    /// From before the files were read, so that a save during the reading is noticed.
    pub(super) stamps: Vec<Option<Stamp>>,
}

impl Recipe {
    /// The catalog, as far as the configuration allows, with all that is wrong in that.
    pub(crate) fn read(&self) -> Result<(Catalog, Vec<Diagnostic>), BuildError> {
        let mut diagnostics = Vec::new();
        let config = Config::load(&self.packs, &self.folders, &mut diagnostics);
        let tools = [&self.tools[..], &services::all()].concat();
        let catalog = Catalog::new(&self.packs, &tools, config, &mut diagnostics)?;
        Diagnostic::sort(&mut diagnostics);
        Ok((catalog, diagnostics))
    }

    pub(super) fn stamps(&self) -> Vec<Option<Stamp>> {
        self.folders.iter().flat_map(Folder::stamps).collect()
    }

    pub(super) fn load(&self, given: &Arc<Vars>, generation: u64) -> Result<Loaded, BuildError> {
        let stamps = self.stamps();
        let (catalog, diagnostics) = self.read()?;
        if diagnostics.iter().any(Diagnostic::is_error) {
            return Err(BuildError::Config { diagnostics });
        }
        let hookable =
            || catalog.entries.iter().filter(|(_, entry)| entry.is_hookable()).map(|(name, _)| name);
        let names = || hookable().chain(catalog.left_out.keys()).map(|name| &**name);
        for hook in &self.hooks {
            if let Some(pattern) =
                hook.tools.iter().find(|pattern| !names().any(|name| matches(pattern, name)))
            {
                let hint = crate::tool::name::hint(pattern, names());
                return Err(BuildError::IdleHook { hook: hook.name.clone(), pattern: pattern.clone(), hint });
            }
        }
        let hooks = self.hooks.iter().cloned().chain(Hook::declared(&catalog.config)).collect();
        let mut filled = Vars::default();
        for (name, value, trusted) in &catalog.config.dotenv {
            // A stranger's file must not choose a host or a program, nor replace what the user has set.
            let is_welcome =
                || filled.get(name).is_none() && names_credential(name) && catalog.requires(name);
            if given.get(name).is_none() && (*trusted || is_welcome()) {
                filled.set(name.clone(), value.clone());
            }
        }
        let vars = Arc::new(filled.over(Arc::clone(given)));
        Ok(Loaded { generation, catalog: Arc::new(catalog), vars, hooks, warnings: diagnostics, stamps })
    }
}
