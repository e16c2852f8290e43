//! The resolved `result` of a tool as plain data, and whether one such value shows more than another.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::sys::json::pointer::{index, steps};

/// The most numbers in a `pick` whose readings, as an index or as a key, are all compared.
const MAX_NUMBERS: usize = 6;

/// A tool's `result` as a lock file records it. The default shapes nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LockedResult {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) pick: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) fields: Option<BTreeSet<String>>,
    /// Every path starts after `pick`, whichever layer it came from.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) omit: BTreeSet<String>,
    /// What a view then makes of the outcome.
    #[serde(skip_serializing_if = "Option::is_none")]
    then: Option<Box<Self>>,
}

impl LockedResult {
    /// Makes one stage. A field that lies within another is left out, since it adds nothing.
    pub(in crate::engine) fn stage(pick: &str, fields: Option<&[String]>, omit: BTreeSet<String>) -> Self {
        let outermost = |fields: &[String]| {
            let all: BTreeSet<_> = fields.iter().map(String::as_str).collect();
            let is_inner = |path: &str| path.match_indices('.').any(|(end, _)| all.contains(&path[..end]));
            fields.iter().filter(|path| !is_inner(path)).cloned().collect()
        };
        Self { pick: pick.to_owned(), fields: fields.map(outermost), omit, then: None }
    }

    /// Joins single `stages` in their order, less those that change nothing.
    pub(in crate::engine) fn chain(stages: impl DoubleEndedIterator<Item = Self>) -> Self {
        let effective = stages.filter(|stage| *stage != Self::default());
        let first = effective
            .rfold(None, |then: Option<Self>, stage| Some(Self { then: then.map(Box::new), ..stage }));
        first.unwrap_or_default()
    }

    pub(super) fn stages(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |stage| stage.then.as_deref())
    }

    /// The last key of each omitted path, which an error shows at no depth.
    pub(super) fn hidden_keys(&self) -> BTreeSet<&str> {
        self.stages().flat_map(|stage| &stage.omit).filter_map(|path| path.rsplit('.').next()).collect()
    }

    /// This is false only if `old` showed everything that this shows, of a success and of a failure alike.
    pub(crate) fn may_show_more(&self, old: &Self) -> bool {
        if self == old || *old == Self::default() {
            return false;
        }
        let [pick, old_pick] = [self, old].map(Self::whole_pick);
        if *self == Self::default()
            || !pick.starts_with(&old_pick)
            || !self.hidden_keys().is_superset(&old.hidden_keys())
        {
            return true;
        }
        // Only the data says whether a number in a pointer is an index, which paths pass over, or a key.
        let numbers: Vec<_> = (0..pick.len()).filter(|&at| index(&pick[at]).is_some()).collect();
        let is_within_old = |reading: usize| {
            let is_index = |at: usize| numbers.binary_search(&at).is_ok_and(|bit| reading >> bit & 1 == 1);
            let keys: Vec<_> = (0..pick.len()).map(|at| (!is_index(at)).then_some(&*pick[at])).collect();
            Shown::of(self, &keys).is_within(&Shown::of(old, &keys))
        };
        numbers.len() > MAX_NUMBERS || !(0..1 << numbers.len()).all(is_within_old)
    }

    /// The steps from the root of the tool's own JSON to what is shown.
    fn whole_pick(&self) -> Vec<String> {
        self.stages().flat_map(|stage| steps(&stage.pick)).collect()
    }
}

/// What is shown of a success, in paths from the root of the tool's own JSON. Each ends in a dot, so that the root
/// is the empty text, and a path lies within another if it starts with it.
struct Shown {
    picked: String,
    /// A part is shown only if each of these lists has it.
    kept: Vec<Vec<String>>,
    omitted: Vec<String>,
}

impl Shown {
    /// `keys` has each step of the picks, or `None` for one that is an index.
    fn of(result: &LockedResult, keys: &[Option<&str>]) -> Self {
        let mut keys = keys.iter();
        let mut shown = Self { picked: String::new(), kept: Vec::new(), omitted: Vec::new() };
        for stage in result.stages() {
            shown
                .picked
                .extend(keys.by_ref().take(steps(&stage.pick).count()).flatten().flat_map(|key| [*key, "."]));
            let from_root = |path: &String| format!("{}{path}.", shown.picked);
            shown.kept.extend(stage.fields.iter().map(|fields| fields.iter().map(from_root).collect()));
            shown.omitted.extend(stage.omit.iter().map(from_root));
        }
        shown
    }

    /// Whether `old`, whose pick this one's starts with, shows all that this does.
    fn is_within(&self, old: &Self) -> bool {
        let bounds = self.bounds();
        let is_among = |path: &str, outer: &[String]| outer.iter().any(|outer| path.starts_with(outer));
        let is_kept_by =
            |kept: &Vec<String>| bounds.iter().any(|bound| bound.iter().all(|path| is_among(path, kept)));
        let is_hidden = |omitted: &String| {
            let is_apart = |bound: &Vec<&str>| bound.iter().all(|path| meet(path, omitted).is_none());
            is_among(omitted, &self.omitted) || bounds.iter().any(is_apart)
        };
        old.kept.iter().all(is_kept_by) && old.omitted.iter().all(is_hidden)
    }

    /// Lists of paths, each of which covers all that is shown.
    fn bounds(&self) -> Vec<Vec<&str>> {
        let kept =
            self.kept.iter().map(|kept| kept.iter().filter_map(|path| meet(path, &self.picked)).collect());
        kept.chain([vec![&*self.picked]]).collect()
    }
}

/// The part that two paths of a [`Shown`] have in common, if one lies within the other.
fn meet<'a>(one: &'a str, other: &'a str) -> Option<&'a str> {
    let (inner, outer) = if one.len() > other.len() { (one, other) } else { (other, one) };
    inner.starts_with(outer).then_some(inner)
}
