//! The variables that a rack or a session sees.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::sync::Arc;

/// Variables in layers: a session's own over its rack's. The process's are never changed.
#[derive(Clone, Default)]
pub(crate) struct Vars {
    own: BTreeMap<OsString, Var>,
    below: Option<Arc<Vars>>,
}

#[derive(Clone)]
struct Var {
    value: OsString,
    secret: bool,
}

impl Vars {
    /// A copy of the process's environment.
    pub(crate) fn of_process() -> Self {
        let own = std::env::vars_os().map(|(name, value)| (name, Var { value, secret: false })).collect();
        Self { own, below: None }
    }

    /// These variables, with `below` supplying the rest.
    pub(crate) fn over(self, below: Arc<Self>) -> Self {
        Self { below: Some(below), ..self }
    }

    pub(crate) fn set(&mut self, name: String, value: String) {
        self.own.insert(name.into(), Var { value: value.into(), secret: false });
    }

    pub(crate) fn set_secret(&mut self, name: String, value: String) {
        self.own.insert(name.into(), Var { value: value.into(), secret: true });
    }

    fn layers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |layer| layer.below.as_deref())
    }

    /// The value as the system holds it, blank or not.
    pub(crate) fn raw(&self, name: &str) -> Option<&OsStr> {
        self.layers().find_map(|layer| layer.own.get(OsStr::new(name))).map(|var| &*var.value)
    }

    /// The value, unless it is unset, blank or not text.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.raw(name)?.to_str().filter(|value| !value.trim().is_empty())
    }

    /// Every variable, with whether it was given as a secret.
    pub(crate) fn all(&self) -> BTreeMap<&OsStr, (&OsStr, bool)> {
        let mut all = BTreeMap::new();
        for (name, var) in self.layers().flat_map(|layer| &layer.own) {
            all.entry(&**name).or_insert((&*var.value, var.secret));
        }
        all
    }
}
