//! What a rack is loaded from, each time.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use super::checkout::Checkout;
use super::trust::{Author, Review, as_recorded};
use super::with_dotenv;
use crate::engine::catalog::{BuildError, Catalog, Mount, Mounting, server_of};
use crate::engine::config::{Code, Config, Diagnostic, Folder, start_of};
use crate::engine::executor::{Hook, meta_tools};
use crate::engine::ext::inspect::{Inspector, LOCK_FILE, LockCheck, Records};
use crate::engine::ext::source::Pool;
use crate::engine::store::trust::Trust;
use crate::engine::tool::{Pack, Tool, Vars};
use crate::sys::stamp::Stamp;
use crate::sys::sync::lock;
use crate::sys::text::name::matches;

/// How often a configuration is read, while it changes in the middle of each reading.
const MAX_READINGS: usize = 20;

#[derive(Default, Clone)]
pub(in crate::engine) struct RackInputs {
    pub(in crate::engine) packs: Vec<Pack>,
    pub(in crate::engine) tools: Vec<Tool>,
    pub(in crate::engine) folders: Vec<Folder>,
    pub(in crate::engine) hooks: Vec<Hook>,
    /// Whether the rack is only to be looked at, so that its sessions must start no server.
    pub(in crate::engine) is_inert: bool,
    pub(in crate::engine) pool: Arc<Pool>,
    /// The comparison with the lock file that each load has to pass, if the rack is locked.
    pub(in crate::engine) lock_check: Option<LockCheck>,
}

/// One good reading of the configuration.
pub(in crate::engine) struct Loaded {
    /// The catalog with no server started.
    pub(in crate::engine) catalog: Arc<Catalog>,
    /// The catalogs with some sessions' servers, for other sessions that have the same servers.
    mounted: Mutex<Vec<Weak<Catalog>>>,
    pub(in crate::engine) vars: Arc<Vars>,
    pub(in crate::engine) hooks: Arc<[Hook]>,
    pub(super) warnings: Vec<Diagnostic>,
    /// The files' stamps from before they were read, so that a save during the reading is noticed.
    pub(in crate::engine) stamps: Vec<Option<Stamp>>,
    /// The state of git in the found folder, from the same time as the stamps.
    pub(super) checkout: Checkout,
}

impl RackInputs {
    /// The catalog, as far as the configuration allows, with all that is wrong in that.
    pub(in crate::engine) fn read(&self) -> Result<(Catalog, Vec<Diagnostic>), BuildError> {
        self.read_with(|| Records::read(&self.folders))
    }

    /// The catalog and all that is wrong in it, with these records in place of the lock file's. They are only
    /// asked for if a server is mounted.
    pub(in crate::engine) fn read_with(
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
        let records = if config.tools.sections.has_servers() { records() } else { Ok(None) };
        let mounting = Mounting {
            records: records.map_err(|problem| diagnostics.push(problem)).ok().flatten().map(Arc::new),
            mounts: BTreeMap::new(),
            pool: Arc::clone(&self.pool),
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
        let tools = [&self.tools[..], &meta_tools::all()].concat();
        Catalog::new(&self.packs, &tools, config, mounting, diagnostics)
    }

    /// The catalog of `loaded`, with the tools of these servers.
    pub(in crate::engine) fn mounted(
        &self,
        loaded: &Loaded,
        mounts: BTreeMap<String, Mount>,
    ) -> Arc<Catalog> {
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

    /// The folder that nobody named, if there is one.
    pub(super) fn found(&self) -> Option<&Folder> {
        self.folders.iter().find(|folder| folder.was_found)
    }

    pub(super) fn checkout(&self) -> Checkout {
        self.found().map(|folder| Checkout::of(&folder.path)).unwrap_or_default()
    }

    pub(in crate::engine) fn stamps(&self) -> Vec<Option<Stamp>> {
        let locks = self.folders.iter().map(|folder| Stamp::of(&folder.file(LOCK_FILE)));
        self.folders.iter().flat_map(Folder::stamps).chain(locks).collect()
    }

    /// An error for each file that may not be used until a person accepts it.
    pub(in crate::engine) fn objections(
        &self,
        given: &Arc<Vars>,
        trust: &Trust,
    ) -> Result<Vec<Diagnostic>, BuildError> {
        if trust.records()?.changes.is_empty()
            && !self.folders.iter().any(|folder| folder.was_found && folder.trusted)
        {
            return Ok(Vec::new());
        }
        let (catalog, _) = self.read_from(&self.folders, given, || Ok(None))?;
        let review = Review { trust, packs: &self.packs, folders: &self.folders, catalog: &catalog, given };
        let mut diagnostics = review.objections(Author::Unknown)?;
        diagnostics.retain(Diagnostic::is_error);
        Ok(diagnostics)
    }

    /// Fails if there are [`objections`](Self::objections), or if a server's program may have changed. It is for whoever starts
    /// the servers in the current folder without building a rack.
    pub(in crate::engine) fn ensure_accepted(
        &self,
        given: &Arc<Vars>,
        trust: &Trust,
    ) -> Result<(), BuildError> {
        let mut diagnostics = self.objections(given, trust)?;
        if !trust.records()?.changes.is_empty() {
            let (catalog, _) = self.read_from(&self.folders, given, || Ok(None))?;
            let vars = with_dotenv(given, &catalog);
            let root = std::env::current_dir().unwrap_or_default();
            for (entry, _) in catalog.config.tools.sections.servers() {
                let Some(programs) = entry.source.programs(&vars) else { continue };
                let Err(why) = trust.check_programs(&programs, &root, &root) else { continue };
                let origin = catalog.config.tools_yaml.key(&entry.pointer());
                let message = format!("the server `{}` is not started", entry.name);
                diagnostics.push(Diagnostic::error(Code::Untrusted, origin, message, why.to_string()));
            }
        }
        if diagnostics.is_empty() { Ok(()) } else { Err(BuildError::Config { diagnostics }) }
    }

    /// Trusts `folder` for what it holds, and accepts what commands have changed there, from `root`
    /// or in this configuration. It gives a line for each thing that is new.
    pub(in crate::engine) fn trust(
        &self,
        folder: &Path,
        root: &Path,
        given: &Arc<Vars>,
        trust: &Trust,
    ) -> Result<Vec<String>, BuildError> {
        let real = folder.canonicalize().map_err(|error| {
            let message = format!("cannot open this folder: {error}");
            let diagnostics =
                vec![Diagnostic::error(Code::Unreadable, start_of(folder), message, "check its path")];
            BuildError::Config { diagnostics }
        })?;
        trust.ensure_can_accept()?;
        let mut folders = self.folders.clone();
        folders.retain(|layer| layer.path.canonicalize().is_ok_and(|layer| layer != real));
        folders.push(Folder { path: real.clone(), trusted: true, was_found: true });
        let (catalog, _) = self.read_from(&folders, given, || Ok(None))?;
        let review = Review { trust, packs: &self.packs, folders: &folders, catalog: &catalog, given };
        let meant = folders.iter().map(|layer| &*layer.path).chain([root]);
        let meant: Vec<PathBuf> = meant.filter_map(|folder| folder.canonicalize().ok()).collect();
        let mut lines = indexmap::IndexSet::new();
        lines.extend(review.trust_folder(folders.len() - 1, &real)?);
        lines.extend(review.accept_changes(&meant)?);
        Ok(lines.into_iter().collect())
    }

    /// Reads the configuration, and refuses what nobody has accepted.
    ///
    /// The files are compared with the records after they are read. So a reading counts only if they have
    /// not changed meanwhile, or a command could show one text to each step.
    pub(super) fn load(
        &self,
        given: &Arc<Vars>,
        trust: &Trust,
        author: Author,
    ) -> Result<Loaded, BuildError> {
        let checkout = self.checkout();
        for _ in 0..MAX_READINGS {
            let stamps = self.stamps();
            let folders =
                if self.is_inert { self.folders.clone() } else { as_recorded(&self.folders, trust)? };
            let (catalog, mut diagnostics) = self.read_from(&folders, given, || Records::read(&folders))?;
            // A file with a mistake is neither accepted nor compared, unless a command may have made it.
            let is_sound = !diagnostics.iter().any(Diagnostic::is_error);
            if !self.is_inert && (is_sound || !trust.records()?.changes.is_empty()) {
                let review =
                    Review { trust, packs: &self.packs, folders: &folders, catalog: &catalog, given };
                diagnostics.extend(review.objections(if is_sound { author } else { Author::Unknown })?);
            }
            if diagnostics.iter().any(Diagnostic::is_error) {
                return Err(BuildError::Config { diagnostics });
            }
            let locked_scripts = self.lock_check.map(|check| check(&Inspector::of(self))).transpose()?;
            if self.stamps() == stamps && catalog.config.has_current_documents() {
                self.verify_hooks(&catalog)?;
                trust.set_locked_scripts(locked_scripts.unwrap_or_default());
                return Ok(Loaded {
                    hooks: self.hooks.iter().cloned().chain(Hook::declared(&catalog.config)).collect(),
                    vars: Arc::new(with_dotenv(given, &catalog)),
                    catalog: Arc::new(catalog),
                    mounted: Mutex::default(),
                    warnings: diagnostics,
                    stamps,
                    checkout,
                });
            }
        }
        let origin = start_of(self.folders.last().map_or(Path::new("."), |folder| &folder.path));
        let message = "the configuration changed each time that it was read";
        let error = Diagnostic::error(Code::Unreadable, origin, message, "stop whatever keeps writing it");
        Err(BuildError::Config { diagnostics: vec![error] })
    }

    /// Fails if a hook that was given in code names no tool.
    fn verify_hooks(&self, catalog: &Catalog) -> Result<(), BuildError> {
        let hookable =
            || catalog.entries.iter().filter(|(_, entry)| entry.is_hookable()).map(|(name, _)| name);
        let names = || hookable().chain(catalog.left_out.keys()).map(|name| &**name);
        let is_idle = |pattern: &str| {
            server_of(&catalog.config, pattern).is_none() && !names().any(|name| matches(pattern, name))
        };
        for hook in &self.hooks {
            if let Some(pattern) = hook.tools.iter().find(|pattern| is_idle(pattern)) {
                let hint = crate::sys::text::name::hint(pattern, names());
                return Err(BuildError::IdleHook { hook: hook.name.clone(), pattern: pattern.clone(), hint });
            }
        }
        Ok(())
    }
}
