//! The variables that a rack or a session sees.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::sync::Arc;

use super::secrets::{Secrets, names_credential, password_in};

/// Variables in layers: a session's own over its rack's. The process's are never changed.
#[derive(Clone, Default)]
pub(crate) struct Vars {
    own: BTreeMap<OsString, Var>,
    below: Option<Arc<Vars>>,
    /// What to mask, once the layers are all there.
    pub(super) secrets: Option<Arc<Secrets>>,
    /// The names of the variables that hold those.
    credentials: Vec<String>,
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
        Self { own, ..Self::default() }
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

    /// Works out what to mask: what was given as a secret, and the credentials among the `named`
    /// variables, each of which comes with whether it is used as one. A hidden layer's count too.
    pub(crate) fn sealed(mut self, named: &BTreeMap<String, bool>) -> Self {
        let all = self.layers().flat_map(|layer| &layer.own);
        let found: Vec<_> = all
            .filter_map(|(name, var)| {
                let (name, value) = (name.to_str()?, var.value.to_str()?);
                let is_credential =
                    var.secret || (*named.get(name)? || names_credential(name)) && !is_switch(value);
                Some((name, if is_credential { value } else { password_in(value)? }))
            })
            .collect();
        let credentials = found.iter().map(|(name, _)| (*name).to_owned()).collect();
        (self.secrets, self.credentials) = (Secrets::new(found.into_iter()).map(Arc::new), credentials);
        self
    }

    #[inline]
    pub(crate) fn holds_secret(&self, text: &str) -> bool {
        self.secrets.as_ref().is_some_and(|secrets| secrets.is_in(text))
    }

    /// How many bytes at the end of `bytes` may be the start of a secret, and have to wait for the rest.
    #[cfg(feature = "terminal")]
    pub(crate) fn begun_secret(&self, bytes: &[u8]) -> usize {
        self.secrets.as_ref().map_or(0, |secrets| secrets.begun_in(bytes))
    }

    pub(crate) fn mask(&self, text: &mut String) {
        if let Some(secrets) = self.secrets.as_ref().filter(|secrets| secrets.is_in(text)) {
            *text = secrets.masked(text);
        }
    }

    /// Every text that can stand in for a secret.
    #[cfg(feature = "files")]
    pub(crate) fn masks(&self) -> &[String] {
        self.secrets.as_ref().map_or(&[], |secrets| &secrets.masks)
    }

    /// Where each secret lies in `text`, with its mask, for a tool that shows only parts of it.
    #[cfg(feature = "files")]
    pub(crate) fn secrets_in(&self, text: &str) -> Vec<(std::ops::Range<usize>, &str)> {
        self.secrets.as_ref().map_or_else(Vec::new, |secrets| secrets.places(text))
    }

    /// The environment of a program: every variable but the credentials that are not `required`.
    pub(crate) fn for_program(&self, required: &[String]) -> Vec<(&OsStr, &OsStr)> {
        let mut all = BTreeMap::new();
        for (name, var) in self.layers().flat_map(|layer| &layer.own) {
            all.entry(&**name).or_insert(var);
        }
        all.retain(|name, var| {
            let (name, value) = (name.to_string_lossy(), var.value.to_string_lossy());
            let is_credential = var.secret
                || names_credential(&name) && !is_switch(&value)
                || self.credentials.iter().any(|known| *known == name);
            !is_credential || required.iter().any(|wanted| *wanted == name)
        });
        all.into_iter().map(|(name, var)| (name, &*var.value)).collect()
    }
}

/// Whether a value only turns something on or off, as that of `USE_AUTH` does.
fn is_switch(value: &str) -> bool {
    ["true", "false", "yes", "no", "on", "off", "none", "0", "1"]
        .iter()
        .any(|word| value.trim().eq_ignore_ascii_case(word))
}
