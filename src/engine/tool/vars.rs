//! The variables that a rack or a session sees, and which of them a program gets.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::sync::{Arc, Mutex};

use super::secrets::{Account, Entry, Reason, Secrets, Strength, TextKind, VariableRules};
use crate::engine::config::variables::file_of;
use crate::sys::sync::lock;

/// Variables in layers: a session's own over its rack's. The process's are never changed.
#[derive(Clone, Default)]
pub(crate) struct Vars {
    own: BTreeMap<OsString, Var>,
    /// Values from `.env` files that nothing reads. They are kept only to be masked.
    unread: Vec<(String, String)>,
    below: Option<Arc<Vars>>,
    /// Whether `below` is all that there is beside this layer, so that no rack and no file adds to it.
    is_closed: bool,
    /// A layer whose values are masked, and never read.
    beside: Option<Arc<Vars>>,
    /// This layer's credentials as they were last judged, which copies of the layer share.
    judged: Arc<Mutex<Option<Judged>>>,
    /// What the configuration says about variables. It is set once the layers are all there.
    rules: Option<Arc<VariableRules>>,
    /// What to mask. It is set together with `rules`.
    pub(super) secrets: Option<Arc<Secrets>>,
}

#[derive(Clone)]
struct Var {
    value: OsString,
    source: Source,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// The process or the host has set it.
    Plain,
    /// The host has set it, and said that it is a credential.
    Secret,
    /// A `.env` file has set it, so only the programs that require it get it.
    File,
}

struct Judged {
    rules: Arc<VariableRules>,
    account: Arc<Account>,
}

/// A variable that is taken for a credential, as `explain` lists it.
#[derive(Clone, Copy)]
pub(in crate::engine) struct CredentialStatus {
    pub(in crate::engine) reason: Reason,
    pub(in crate::engine) strength: Strength,
}

impl Vars {
    /// A copy of the process's environment.
    pub(in crate::engine) fn of_process() -> Self {
        let own = std::env::vars_os().map(|(name, value)| (name, Var { value, source: Source::Plain }));
        Self { own: own.collect(), ..Self::default() }
    }

    /// These variables, with `below` supplying the rest.
    pub(in crate::engine) fn over(self, below: Arc<Self>) -> Self {
        if self.is_closed { self } else { Self { below: Some(below), ..self } }
    }

    /// These variables, with `below` supplying the rest whatever they are laid over later.
    pub(in crate::engine) fn closed_over(self, below: Arc<Self>) -> Self {
        Self { below: Some(below), is_closed: true, ..self }
    }

    /// These variables, which also mask the credentials of `other`.
    pub(in crate::engine) fn masking(self, other: Option<Arc<Self>>) -> Self {
        Self { beside: other, ..self }
    }

    pub(in crate::engine) fn set(&mut self, name: String, value: String) {
        self.insert(name, value, Source::Plain);
    }

    /// Variables that are [closed](Self::closed_over), or lie over such, do not take the text of a `${file:…}`.
    pub(in crate::engine) fn set_secret(&mut self, name: String, value: String) {
        if file_of(&name).is_none() || self.layers().all(|layer| !layer.is_closed) {
            self.insert(name, value, Source::Secret);
        }
    }

    /// Sets a variable that a `.env` file supplies. A value that it replaces stays masked.
    pub(in crate::engine) fn set_from_file(&mut self, name: String, value: String) {
        if let Some(earlier) = self.own.get(OsStr::new(&name)) {
            self.unread.push((name.clone(), earlier.value.to_string_lossy().into_owned()));
        }
        self.insert(name, value, Source::File);
    }

    /// Makes variables that hold this one secret, and mask it.
    pub(crate) fn of_secret(name: &str, value: &str) -> Self {
        let mut vars = Self::default();
        vars.set_secret(name.into(), value.into());
        vars.sealed(&Arc::default())
    }

    /// Has `value` masked if it is a credential, without setting a variable.
    pub(in crate::engine) fn note_unread(&mut self, name: String, value: String) {
        self.unread.push((name, value));
        self.judged = Arc::default();
    }

    fn insert(&mut self, name: String, value: String, source: Source) {
        self.own.insert(name.into(), Var { value: value.into(), source });
        self.judged = Arc::default();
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

    /// The credentials of this layer alone; `None` if it is empty. They are judged once for each configuration.
    fn account(&self, rules: &Arc<VariableRules>) -> Option<Arc<Account>> {
        if self.own.is_empty() && self.unread.is_empty() {
            return None;
        }
        let mut judged = lock(&self.judged);
        judged.take_if(|judged| judged.rules != *rules);
        let judged = judged.get_or_insert_with(|| {
            let own: Vec<_> = self
                .own
                .iter()
                .map(|(name, var)| (name.to_string_lossy(), var.value.to_string_lossy(), var))
                .collect();
            let own = own.iter().map(|(name, value, var)| Entry {
                name,
                value,
                is_given: var.source == Source::Secret,
            });
            let unread = self.unread.iter().map(|(name, value)| Entry { name, value, is_given: false });
            Judged { rules: Arc::clone(rules), account: Arc::new(Account::new(unread.chain(own), rules)) }
        });
        Some(Arc::clone(&judged.account))
    }

    /// The accounts of all layers, the topmost first. A value that another hides is in them too.
    fn accounts(&self, rules: &Arc<VariableRules>) -> Vec<Arc<Account>> {
        let mut accounts = Vec::new();
        let beside = self.layers().filter_map(|layer| layer.beside.as_deref());
        for account in self.layers().chain(beside).filter_map(|layer| layer.account(rules)) {
            if !accounts.iter().any(|known| Arc::ptr_eq(known, &account)) {
                accounts.push(account);
            }
        }
        accounts
    }

    /// Works out what to mask, now that the layers are all there.
    pub(in crate::engine) fn sealed(self, rules: &Arc<VariableRules>) -> Self {
        let secrets = Secrets::new(self.accounts(rules)).map(Arc::new);
        Self { rules: Some(Arc::clone(rules)), secrets, ..self }
    }

    fn rules(&self) -> Arc<VariableRules> {
        self.layers().find_map(|layer| layer.rules.clone()).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn holds_secret(&self, text: &str) -> bool {
        self.secrets.as_ref().is_some_and(|secrets| secrets.is_in(text))
    }

    /// How many bytes at the end of `bytes` may be the start of a secret, and have to wait for the rest.
    pub(crate) fn begun_secret(&self, bytes: &[u8]) -> usize {
        self.secrets.as_ref().map_or(0, |secrets| secrets.begun_in(bytes))
    }

    /// Masks the secrets in `text`. Any JSON in it stays valid.
    pub(crate) fn mask(&self, text: &mut String) {
        self.mask_as(TextKind::Text, text);
    }

    #[inline]
    pub(crate) fn mask_as(&self, kind: TextKind, text: &mut String) {
        if let Some(masked) = self.secrets.as_ref().and_then(|secrets| secrets.masked(text, kind)) {
            *text = masked;
        }
    }

    /// Every text that can stand in for a secret.
    pub(crate) fn masks(&self) -> &[String] {
        self.secrets.as_ref().map_or(&[], |secrets| secrets.masks())
    }

    /// Where each secret lies in `text`, with its mask, for a tool that shows only parts of it.
    pub(crate) fn secrets_in(&self, text: &str) -> Vec<(std::ops::Range<usize>, &str)> {
        self.secrets.as_ref().map_or_else(Vec::new, |secrets| secrets.places(text))
    }

    /// How many bytes on each side of a piece of text [`secrets_in`](Self::secrets_in) has to be shown, to find
    /// every secret that touches the piece.
    pub(crate) fn secret_reach(&self) -> usize {
        self.secrets.as_ref().map_or(0, |secrets| secrets.reach())
    }

    /// Every variable that can be read, with why and how strongly it is a credential, if it is one.
    fn visible(&self) -> BTreeMap<&OsStr, (&Var, Option<CredentialStatus>)> {
        let rules = self.rules();
        let mut all = BTreeMap::new();
        for (layer, account) in self.layers().filter_map(|layer| Some((layer, layer.account(&rules)?))) {
            for (name, var) in &layer.own {
                all.entry(&**name).or_insert_with(|| {
                    let name = name.to_string_lossy();
                    let is_strong =
                        |value| self.secrets.as_ref().is_some_and(|secrets| secrets.is_strong(value));
                    let is_copy =
                        || var.value.to_str().is_some_and(is_strong) && !rules.ignored.contains(&*name);
                    let judged = account.credentials.get(&*name).copied();
                    let judged = judged.or_else(|| is_copy().then_some((Reason::Copy, Strength::Strong)));
                    (var, judged.map(|(reason, strength)| CredentialStatus { reason, strength }))
                });
            }
        }
        all
    }

    /// Every credential by its name, those that are only masked too.
    pub(in crate::engine) fn credentials(&self) -> BTreeMap<String, CredentialStatus> {
        let mut all = BTreeMap::new();
        for account in self.accounts(&self.rules()).iter().rev() {
            let named = account.credentials.iter();
            all.extend(
                named
                    .map(|(name, &(reason, strength))| (name.clone(), CredentialStatus { reason, strength })),
            );
        }
        let visible = self.visible().into_iter();
        all.extend(visible.filter_map(|(name, (_, status))| Some((name.to_string_lossy().into(), status?))));
        all
    }

    /// The environment of a program. Of the credentials and of what a `.env` file supplies, it has only what
    /// is `required`.
    pub(crate) fn for_program(&self, required: &[String]) -> Vec<(&OsStr, &OsStr)> {
        let mut given = BTreeMap::new();
        let mut withheld = Vec::new();
        // The text of a `${file:…}` goes only where it is written.
        let visible =
            self.visible().into_iter().filter(|(name, _)| name.to_str().and_then(file_of).is_none());
        for (name, (var, status)) in visible {
            let is_kept_back = var.source == Source::File || status.is_some_and(|it| it.is_withheld(name));
            if is_kept_back && !required.iter().any(|wanted| name == wanted.as_str()) {
                withheld.push(name);
            } else {
                given.insert(name, &*var.value);
            }
        }
        self.fill_git_settings(&withheld, &mut given);
        given.into_iter().collect()
    }

    /// Git refuses to run if one of the settings that `GIT_CONFIG_COUNT` promises is missing. So a setting
    /// that holds a credential is replaced by one that does nothing.
    fn fill_git_settings<'a>(&'a self, withheld: &[&OsStr], given: &mut BTreeMap<&'a OsStr, &'a OsStr>) {
        for name in withheld.iter().filter_map(|name| name.to_str()) {
            let number =
                name.strip_prefix("GIT_CONFIG_KEY_").or_else(|| name.strip_prefix("GIT_CONFIG_VALUE_"));
            let Some(number) = number.filter(|_| given.contains_key(OsStr::new("GIT_CONFIG_COUNT"))) else {
                continue;
            };
            for (half, filler) in [("KEY", "toolrack.withheld"), ("VALUE", "true")] {
                let name = OsString::from(format!("GIT_CONFIG_{half}_{number}"));
                let known = self.layers().find_map(|layer| layer.own.get_key_value(&name));
                given.extend(known.map(|(name, _)| (&**name, OsStr::new(filler))));
            }
        }
    }

    /// The credentials that `text`, a command or a script, names, and that its program does not get since they
    /// are not `required`. A name that it only assigns to does not count.
    pub(crate) fn withheld_in(&self, text: &str, required: &[String]) -> Vec<&str> {
        if self.secrets.is_none() {
            return Vec::new();
        }
        let words = text.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let read = words.filter(|word| !word.ends_with('='));
        let read: foldhash::HashSet<_> = read
            .map(|word| word.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && c != '_'))
            .collect();
        let unread = self.layers().flat_map(|layer| &layer.unread).map(|(name, _)| name.as_str());
        let set = self.layers().flat_map(|layer| layer.own.keys()).filter_map(|name| name.to_str());
        let mut named: Vec<_> = set.chain(unread).filter(|name| read.contains(name)).collect();
        if !named.is_empty() {
            let credentials = self.credentials();
            let given = self.for_program(required);
            named.retain(|name| {
                credentials.contains_key(*name) && given.iter().all(|(given, _)| given != name)
            });
            named.sort_unstable();
            named.dedup();
        }
        named
    }
}

impl CredentialStatus {
    /// Whether programs go without the variable `name`. The address of a proxy is passed on with its password,
    /// unless someone has said that it is secret: without it, a program would reach nothing, or go around the proxy.
    pub(in crate::engine) fn is_withheld(&self, name: &OsStr) -> bool {
        let is_proxy =
            ["http_proxy", "https_proxy", "all_proxy"].iter().any(|proxy| name.eq_ignore_ascii_case(proxy));
        !(is_proxy && self.reason == Reason::Form)
    }
}
