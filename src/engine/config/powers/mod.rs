//! What a file lets a model do, in a form that can be stored and compared.
//!
//! Trust is given to these powers, and not to a file's bytes. So a comment, a description or a tighter limit
//! needs no new trust. Values are kept as digests, since a file may hold a secret anywhere.

mod dotenv;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Number;

use super::layers::adds_up;
use super::sources::{SIGNATURE_KEYS, holds_sources};
use crate::engine::ext::source::Section;
use crate::sys::json::pointer::steps;

/// The key of a file as a whole.
const WHOLE: &str = "";

/// The key of the other names that a file has. It is no JSON pointer, so no file can hold it.
const OTHER_NAME: &str = "other name";

type Digests = BTreeSet<String>;

/// What one key of a file says. Its variant decides which changes to it are harmless.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Power {
    /// A source of tools is defined here. To remove it, with its limits, is harmless.
    Definition,
    /// A toolset is defined here, which hides any of its name in the layers below.
    Toolset,
    /// No change is harmless.
    Fixed(String),
    /// A higher level is looser, and an absent one is zero.
    Level(i8),
    /// A higher bound is looser, and an absent one is no bound.
    Ceiling(Number),
    /// A lower bound is looser, and an absent one is no bound.
    Floor(Number),
    /// More items are looser, and an absent list is empty.
    Allows(Digests),
    /// Fewer items are looser, and an absent list is empty.
    Forbids(Digests),
    /// More items are looser, and an absent list has every item.
    Only(Digests),
    /// Fewer items are looser, and an absent list has every item.
    Covers(Digests),
    /// More items are looser, and an absent list cannot be compared.
    Within(Digests),
}

/// The powers of one file, by a JSON pointer to where each is written.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(in crate::engine) struct Powers {
    items: BTreeMap<String, Power>,
    /// The values as a person is shown them. They are never stored.
    #[serde(skip)]
    shown: BTreeMap<String, String>,
}

impl PartialEq for Powers {
    fn eq(&self, other: &Self) -> bool {
        self.items == other.items
    }
}

impl Eq for Powers {}

/// One way in which a file has come to allow more.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::engine) struct Widening {
    pub(in crate::engine) key: String,
    /// What has happened to the key, in words.
    pub(in crate::engine) text: String,
}

impl Powers {
    /// Powers that no file has, so that whatever a file holds is a change from them.
    pub(in crate::engine) fn unknown() -> Self {
        Self::opaque("unknown".to_owned())
    }

    /// The powers of a file to which every change matters.
    pub(in crate::engine) fn opaque(digest: String) -> Self {
        let mut powers = Self::default();
        powers.items.insert(WHOLE.to_owned(), Power::Fixed(digest));
        powers
    }

    /// The powers of a program. To remove it is harmless, since nothing then runs.
    pub(in crate::engine) fn program(digest: String) -> Self {
        let mut powers = Self::default();
        powers.items.insert(WHOLE.to_owned(), Power::Allows([digest].into()));
        powers
    }

    /// Adds a part to which every change matters.
    pub(in crate::engine) fn add_fixed(&mut self, name: &str, digest: String, shown: Option<String>) {
        self.add(format!("/{}", super::step(name)), Power::Fixed(digest), shown);
    }

    /// Adds that the file can be written by another name, which this is the digest of.
    pub(in crate::engine) fn add_other_name(&mut self, digest: String) {
        self.items.insert(OTHER_NAME.to_owned(), Power::Allows([digest].into()));
    }

    fn add(&mut self, key: String, power: Power, shown: Option<String>) {
        self.shown.extend(shown.map(|shown| (key.clone(), shown)));
        self.items.insert(key, power);
    }

    /// Lays `layer` over these, as configuration is merged.
    pub(in crate::engine) fn overlay(&mut self, layer: &Self) {
        self.items.retain(|key, _| layer.items.get(entry_of(key)) != Some(&Power::Toolset));
        self.items.extend(layer.items.clone());
    }

    /// How these powers go beyond `old`. Where either leaves a key out, the layers `below` decide it.
    pub(in crate::engine) fn widenings(&self, old: &Self, below: &Self) -> Vec<Widening> {
        let keys: BTreeSet<_> =
            [self, old, below].into_iter().flat_map(|powers| powers.items.keys()).collect();
        let is_wider = |key: &&String| {
            let is_in = |powers: &Self| powers.items.get(entry_of(key)) == Some(&Power::Definition);
            let is_removed = is_in(old) && !is_in(self) && !is_in(below);
            // What a new tool takes is part of that tool, whose command or request is listed.
            let is_detail = is_in(self) && !is_in(old) && !is_in(below) && is_parameter(key);
            !is_removed && !is_detail && is_looser(self.effective(key, below), old.effective(key, below))
        };
        let describe = |key: &String| Widening { key: key.clone(), text: self.describe(key, old) };
        keys.into_iter().filter(is_wider).map(describe).collect()
    }

    /// What holds at `key`, if these powers are laid over `below`.
    fn effective<'a>(&'a self, key: &str, below: &'a Self) -> Option<&'a Power> {
        // Where lists add up, one layer's list says nothing of another's.
        let path: Vec<_> = key.split('/').skip(1).collect();
        let hides_below = adds_up(&path) || self.items.get(entry_of(key)) == Some(&Power::Toolset);
        let at = |key: &str| self.items.get(key).or_else(|| below.items.get(key).filter(|_| !hides_below));
        at(key).or_else(|| {
            // A tool's limit overrides the limit of its section's entry, and both override `defaults`.
            let steps: Vec<_> = key.splitn(4, '/').collect();
            let ["", first, name, limit] = steps[..] else { return None };
            if !holds_sources(first) || adds_up(&path) {
                return None;
            }
            let of_entry = name.split_once("__").and_then(|(entry, _)| {
                Section::all().find_map(|section| at(&format!("/{}/{entry}/{limit}", section.key)))
            });
            of_entry.or_else(|| at(&format!("/defaults/{limit}")))
        })
    }

    fn describe(&self, key: &str, old: &Self) -> String {
        let name = steps(key).collect::<Vec<_>>().join(".");
        let subject = if name.is_empty() { "the file".to_owned() } else { format!("`{name}`") };
        match (old.items.contains_key(key), self.items.contains_key(key), self.shown.get(key)) {
            _ if key == OTHER_NAME => "the file is linked to another name".to_owned(),
            (_, false, _) if key == WHOLE => "the file has changed".to_owned(),
            (_, false, _) => format!("{subject} is removed"),
            (false, true, None) => format!("{subject} is new"),
            (true, true, None) => format!("{subject} has changed"),
            (false, true, Some(value)) => format!("{subject} is new: {value}"),
            (true, true, Some(value)) => format!("{subject} is now {value}"),
        }
    }
}

/// The first two steps of `key`, which name a tool, a server, a hook or a toolset.
fn entry_of(key: &str) -> &str {
    key.match_indices('/').nth(2).map_or(key, |(end, _)| &key[..end])
}

fn is_parameter(key: &str) -> bool {
    key.split('/').nth(3).is_some_and(|key| SIGNATURE_KEYS.contains(&key))
}

fn is_looser(new: Option<&Power>, old: Option<&Power>) -> bool {
    use Power::{Allows, Ceiling, Covers, Definition, Floor, Forbids, Level, Only, Toolset, Within};
    match (new, old) {
        _ if new == old => false,
        (None | Some(Definition | Toolset), None | Some(Definition | Toolset)) => false,
        (Some(Level(new)), Some(Level(old))) => new > old,
        (Some(Only(_)), Some(Level(0))) => false,
        (Some(Level(new)), None) => *new > 0,
        (None, Some(Level(old))) => *old < 0,
        (Some(Ceiling(new)), Some(Ceiling(old))) => new.as_f64() >= old.as_f64(),
        (Some(Floor(new)), Some(Floor(old))) => new.as_f64() <= old.as_f64(),
        (Some(Allows(new)), Some(Allows(old)))
        | (Some(Only(new)), Some(Only(old)))
        | (Some(Within(new)), Some(Within(old))) => !new.is_subset(old),
        (Some(Forbids(new)), Some(Forbids(old))) | (Some(Covers(new)), Some(Covers(old))) => {
            !new.is_superset(old)
        }
        (Some(Allows(items)), None) | (None, Some(Forbids(items))) => !items.is_empty(),
        (Some(Ceiling(_) | Floor(_) | Forbids(_) | Only(_)), None) | (None, Some(Allows(_) | Covers(_))) => {
            false
        }
        _ => true,
    }
}

#[cfg(test)]
mod tests;
