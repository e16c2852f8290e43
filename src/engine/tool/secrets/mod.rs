//! The one account of secrets: what is a credential, which parts of it are secret, and how strong they are.
//!
//! Two mistakes have to be avoided at once. A credential that is missed reaches programs and a model. A value
//! that is masked although it is an ordinary word, such as `test`, rewrites paths and code that the model then
//! works with. So there are two questions. [`judge`] says whether a variable is a credential, by its name
//! (`names`), the form of its value (`forms`) or its use in the configuration, and that decides whether it is
//! withheld. The [`Strength`] of each of its parts (`strength`) decides where that part is masked (`masking`).

mod finder;
mod forms;
mod json;
mod masking;
mod names;
mod strength;

use std::collections::{BTreeMap, BTreeSet};

use self::finder::Finder;
pub(crate) use self::forms::holds_known_key;
pub(crate) use self::masking::TextKind;
pub(in crate::engine) use self::masking::{Secrets, Stream};
use self::names::Hint;
pub(crate) use self::names::names_credential;
pub(in crate::engine) use self::strength::Strength;
pub(crate) use self::strength::is_stand_in;

/// What a configuration says about variables, by their names.
#[derive(Debug, Default, PartialEq, Eq)]
pub(in crate::engine) struct VariableRules {
    /// The variables that a tool or a toolset requires, or that `tools.yaml` reads.
    pub(in crate::engine) named: BTreeSet<String>,
    /// The variables that stand where a credential belongs, as in an `Authorization` header.
    pub(in crate::engine) used: BTreeSet<String>,
    /// The names under `secrets.add`.
    pub(in crate::engine) added: BTreeSet<String>,
    /// The names under `secrets.ignore`.
    pub(in crate::engine) ignored: BTreeSet<String>,
}

/// Why a value is taken for a credential.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) enum Reason {
    /// The host gave it as a secret.
    Given,
    /// `secrets.add` lists it.
    Added,
    Use,
    Name,
    Form,
    /// It equals a strong secret of another variable.
    Copy,
}

/// A value that must not reach a program or a model unasked.
#[derive(Debug)]
pub(crate) struct Credential {
    pub(in crate::engine) reason: Reason,
    /// There is at least one.
    pub(crate) parts: Vec<Part>,
}

/// A secret piece of a credential. The host of a database's URL, say, is in no part.
#[derive(Debug)]
pub(crate) struct Part {
    pub(crate) text: String,
    pub(in crate::engine) strength: Strength,
    pub(crate) place: PartOrigin,
}

/// Where a [`Part`] was found in its value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum PartOrigin {
    /// It is the value, or a piece of it with no name of its own.
    Value,
    /// It follows this name, as in `Password=…`.
    Field(String),
    UrlPassword,
}

impl Part {
    fn new(text: &str, strength: Strength) -> Self {
        Self { text: text.to_owned(), strength, place: PartOrigin::Value }
    }
}

impl Credential {
    /// The strength of its strongest part.
    pub(in crate::engine) fn strength(&self) -> Strength {
        self.parts.iter().map(|part| part.strength).max().unwrap_or(Strength::Weak)
    }
}

/// Whether `value` is a credential when it is called `name`, which may be a variable, a header, an option or a key.
pub(crate) fn judge(name: &str, value: &str) -> Option<Credential> {
    let hint = Hint::of(name);
    let reason = if hint >= Hint::Qualified { Reason::Name } else { Reason::Form };
    let parts = forms::parts(value, hint);
    (!parts.is_empty()).then_some(Credential { reason, parts })
}

impl VariableRules {
    fn judge(&self, name: &str, value: &str, is_given: bool) -> Option<Credential> {
        let (reason, parts) = if is_given {
            (Reason::Given, forms::declared_parts(value))
        } else if self.added.contains(name) {
            (Reason::Added, forms::declared_parts(value))
        } else if self.ignored.contains(name) || names::is_of_the_shell(name) {
            return None;
        } else if self.used.contains(name) {
            (Reason::Use, forms::parts(value, Hint::Sure))
        } else {
            return judge(name, value);
        };
        (!parts.is_empty()).then_some(Credential { reason, parts })
    }
}

/// One variable, as an [`Account`] is told of it.
pub(super) struct Entry<'a> {
    pub(super) name: &'a str,
    pub(super) value: &'a str,
    /// Whether the host gave it as a secret.
    pub(super) is_given: bool,
}

/// The credentials among one layer of variables. Sessions that share the layer share its account.
pub(super) struct Account {
    /// Why each is one, and the strength of its strongest part.
    pub(super) credentials: BTreeMap<String, (Reason, Strength)>,
    finder: Finder,
}

impl Account {
    /// If a name comes twice, both values are masked and the later one is listed.
    pub(super) fn new<'a>(entries: impl Iterator<Item = Entry<'a>>, rules: &VariableRules) -> Self {
        let judged =
            |entry: Entry<'a>| Some((entry.name, rules.judge(entry.name, entry.value, entry.is_given)?));
        let found: Vec<_> = entries.filter_map(judged).collect();
        let summary = |(name, credential): &(&str, Credential)| {
            ((*name).to_owned(), (credential.reason, credential.strength()))
        };
        Self { credentials: found.iter().map(summary).collect(), finder: Finder::new(&found) }
    }
}
