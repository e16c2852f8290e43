//! The sandbox on Linux: Landlock for files, seccomp for the network, and namespaces where they are allowed.
//!
//! Making namespaces costs more than a short command does. So a session makes them once, keeps them while its
//! layout stays the same, and each command only enters them.

mod attributes;
mod child;
mod filters;
mod mounts;
mod namespaces;
mod rules;
mod spawn;
mod vfork;

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use seccompiler::BpfProgram;

pub(crate) use self::child::Child;
pub(crate) use self::filters::network_obstacle;
use self::namespaces::Namespaces;
use self::rules::Rules;
pub(crate) use self::rules::write_support;
use super::Layout;
use crate::sys::sync::lock;

/// How many layouts are kept. A session switches between its usual one, one for git, and a read-only one.
const KEPT_LAYOUTS: usize = 3;

/// Makes the sandboxes of one session. With namespaces, its commands see each other and no other process.
pub(crate) struct Confiner {
    namespaces: Option<Arc<Namespaces>>,
    overlay: Option<Overlay>,
    /// The layout that was used last is at the end.
    prepared: Mutex<Vec<Arc<Prepared>>>,
}

/// A folder that commands may change, while the real one stays as it is.
struct Overlay {
    folder: PathBuf,
    /// The folder as commands see it, which is another file to Landlock than the real one.
    opened: OwnedFd,
    /// Keeps other sessions from the place where the changes are stored.
    _lock: File,
}

/// A layout as the kernel holds it.
struct Prepared {
    layout: Layout,
    rules: Rules,
    /// The session's namespaces, and the mount namespace of this layout.
    namespaces: Option<(Arc<Namespaces>, OwnedFd)>,
}

impl Confiner {
    /// This fails only for a temporary reason, such as a lack of descriptors.
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { namespaces: Namespaces::new()?.map(Arc::new), overlay: None, prepared: Mutex::default() })
    }

    /// Whether a path inside a writable folder can be read-only, hidden or replaced.
    pub(crate) fn has_namespaces(&self) -> bool {
        self.namespaces.is_some()
    }

    /// Whether its namespaces were ended, so that no more commands can start in them.
    pub(crate) fn has_ended(&self) -> bool {
        self.namespaces.as_ref().is_some_and(|namespaces| namespaces.has_ended())
    }

    /// Kills every process in its namespaces.
    pub(crate) fn end(&self) {
        if let Some(namespaces) = &self.namespaces {
            namespaces.end();
        }
    }

    /// Sends what commands write in the real folder `folder` to a place under `store`. A layout still has
    /// to make `folder` writable. It fails without namespaces, and on some file systems.
    pub(crate) fn overlay(&mut self, folder: &Path, store: &Path) -> io::Result<()> {
        let namespaces = self.namespaces.as_ref().ok_or(io::ErrorKind::Unsupported)?;
        let (opened, lock) = mounts::overlay(namespaces, folder, store)?;
        self.overlay = Some(Overlay { folder: folder.to_owned(), opened, _lock: lock });
        Ok(())
    }

    pub(crate) fn sandbox(&self, layout: Layout, is_offline: bool) -> io::Result<Sandbox> {
        let mut kept = lock(&self.prepared);
        let same = kept.iter().position(|prepared| prepared.layout == layout);
        let prepared = match same.map(|index| kept.remove(index)) {
            Some(prepared) if prepared.rules.is_current(is_offline) => prepared,
            _ => Arc::new(self.prepare(layout, is_offline)?),
        };
        if kept.len() == KEPT_LAYOUTS {
            kept.remove(0);
        }
        kept.push(Arc::clone(&prepared));

        let mut filters = filters::for_network(is_offline)?;
        if self.namespaces.is_none() {
            filters.extend(filters::for_marks());
        }
        Ok(Sandbox { prepared: Some(prepared), filters })
    }

    fn prepare(&self, layout: Layout, is_offline: bool) -> io::Result<Prepared> {
        let Some(namespaces) = &self.namespaces else {
            return Ok(Prepared { rules: Rules::alone(&layout, is_offline)?, layout, namespaces: None });
        };
        let rules = Rules::beside_namespaces(&layout, is_offline, self.overlay.as_ref())?;
        let mounts = mounts::make(namespaces, &layout)?;
        Ok(Prepared { layout, rules, namespaces: Some((Arc::clone(namespaces), mounts)) })
    }
}

/// The limits that a program is started under.
pub(crate) struct Sandbox {
    /// `None` means that no file is restricted.
    prepared: Option<Arc<Prepared>>,
    filters: Vec<BpfProgram>,
}

impl Sandbox {
    /// Makes a sandbox that restricts no file.
    pub(crate) fn with_all_files(is_offline: bool) -> io::Result<Self> {
        Ok(Self { prepared: None, filters: filters::for_network(is_offline)? })
    }
}
