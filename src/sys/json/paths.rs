//! Sets of paths such as `customer.name`, and what they select of a JSON value.
//!
//! A path names keys only, so it goes through every item of an array. A key with dots counts as that many keys:
//! `{"a.b": 1}` is selected as `{"a": {"b": 1}}` is.

use std::collections::BTreeMap;

/// Paths as a tree of their keys.
#[derive(Debug, Default)]
pub(crate) struct Paths {
    is_end: bool,
    inner: BTreeMap<Box<[u8]>, Paths>,
}

/// How much of one member of an object some [`Paths`] name.
enum Reach<'a> {
    Whole,
    Part(&'a Paths),
    Nothing,
}

impl<S: AsRef<str>> FromIterator<S> for Paths {
    fn from_iter<I: IntoIterator<Item = S>>(paths: I) -> Self {
        let mut root = Self::default();
        for path in paths {
            let end =
                keys(path.as_ref()).fold(&mut root, |node, key| node.inner.entry(key.into()).or_default());
            end.is_end = true;
        }
        root
    }
}

impl Paths {
    fn reach(&self, name: &str) -> Reach<'_> {
        let mut node = self;
        for key in keys(name) {
            match node.inner.get(key) {
                None => return Reach::Nothing,
                Some(next) if next.is_end => return Reach::Whole,
                Some(next) => node = next,
            }
        }
        Reach::Part(node)
    }

    /// Whether some path starts with one of the keys in `name`.
    fn starts_with_any(&self, name: &str) -> bool {
        keys(name).any(|key| self.inner.contains_key(key))
    }
}

fn keys(name: &str) -> impl Iterator<Item = &[u8]> {
    name.as_bytes().split(|byte| *byte == b'.')
}

/// Whether `path` is `outer`, or leads into it.
pub(crate) fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// What is shown of one value. The default is all of it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Selection<'a> {
    /// The only paths that are kept, if there is such a list.
    kept: Option<&'a Paths>,
    omitted: Option<&'a Paths>,
    /// Whether `omitted` has single keys, which are left out at any depth.
    is_at_any_depth: bool,
}

impl<'a> Selection<'a> {
    pub(crate) fn new(kept: Option<&'a Paths>, omitted: Option<&'a Paths>) -> Self {
        Self { kept, omitted, is_at_any_depth: false }
    }

    /// Selects everything but the members that have one of `keys`, at any depth.
    pub(crate) fn without_keys(keys: &'a Paths) -> Self {
        Self { kept: None, omitted: Some(keys), is_at_any_depth: true }
    }

    /// What is shown of an object's member `name`, if anything is.
    pub(crate) fn member(self, name: &str) -> Option<Self> {
        let kept = match self.kept.map(|paths| paths.reach(name)) {
            None | Some(Reach::Whole) => None,
            Some(Reach::Part(rest)) => Some(rest),
            Some(Reach::Nothing) => return None,
        };
        if self.is_at_any_depth {
            return (!self.hides_key(name)).then_some(Self { kept, ..self });
        }
        let omitted = match self.omitted.map(|paths| paths.reach(name)) {
            None | Some(Reach::Nothing) => None,
            Some(Reach::Part(rest)) => Some(rest),
            Some(Reach::Whole) => return None,
        };
        Some(Self::new(kept, omitted))
    }

    pub(crate) fn is_everything(self) -> bool {
        self.kept.is_none() && self.omitted.is_none()
    }

    /// Whether a string, a number or a boolean is shown here. It is not where only some fields are asked for.
    pub(crate) fn takes_scalars(self) -> bool {
        self.kept.is_none()
    }

    /// Whether `text` has JSON inside it with a key that an omitted path goes on with.
    pub(crate) fn is_evaded_by(self, text: &str) -> bool {
        let pieces = text.split('"');
        let mut keys =
            pieces.clone().zip(pieces.skip(1)).filter(|(_, next)| next.trim_start().starts_with(':'));
        keys.any(|(key, _)| self.hides_key(key.trim_end_matches('\\')))
    }

    fn hides_key(self, name: &str) -> bool {
        self.omitted.is_some_and(|paths| paths.starts_with_any(name))
    }
}
