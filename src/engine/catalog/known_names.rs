//! The names that a server's sessions have used with success.
//!
//! Such a name is no spelling mistake. When a reload takes away what it meant, the clients who have
//! it in their selection cannot correct it, and so are served without it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::sys::sync::lock;
use crate::sys::text::show::excerpt;

/// The names of toolsets and tools that have been valid. Clones share them.
#[derive(Clone)]
pub(crate) struct KnownNames {
    /// Each name, and whether it meant something when it was last looked up.
    names: Arc<Mutex<BTreeMap<String, bool>>>,
    warn: Arc<dyn Fn(&str) + Send + Sync>,
}

impl KnownNames {
    pub(crate) fn new() -> Self {
        Self { names: Arc::default(), warn: Arc::new(|_| {}) }
    }

    /// Returns a clone that calls `warn` for each name that vanishes.
    pub(crate) fn telling(&self, warn: Arc<dyn Fn(&str) + Send + Sync>) -> Self {
        Self { names: Arc::clone(&self.names), warn }
    }

    pub(super) fn has_passed(&self, name: &str) -> bool {
        lock(&self.names).contains_key(name)
    }

    /// Warns once of a name that has vanished, however many sessions have it.
    pub(super) fn note(&self, name: &str, exists: bool, consequence: &str) {
        let existed = lock(&self.names).insert(name.to_owned(), exists);
        if existed == Some(true) && !exists {
            (self.warn)(&format!("`{}` no longer exists, so {consequence}", excerpt(name)));
        }
    }
}

impl std::fmt::Debug for KnownNames {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("KnownNames").finish_non_exhaustive()
    }
}
