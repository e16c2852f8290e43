//! Tells whether one value could fit two branches of a `oneOf`, which the `anyOf` that is shown would allow.

use std::collections::HashSet;

use super::shape::{Others, Shape};
use crate::engine::schema::Types;

/// Comparing each pair of more branches than this is not worth a sentence.
const MAX_BRANCHES: usize = 200;

pub(super) fn may_overlap(branches: &[Shape]) -> bool {
    let overlaps_later = |(index, one)| branches[index + 1..].iter().any(|other| !are_apart(one, other));
    branches.len() <= MAX_BRANCHES && branches.iter().enumerate().any(overlaps_later)
}

/// Whether it is certain that no value fits both shapes.
fn are_apart(one: &Shape, other: &Shape) -> bool {
    if one.null && other.null {
        return false;
    }
    for (union, single) in [(one, other), (other, one)] {
        if !union.any_of.is_empty() {
            return union.any_of.iter().all(|branch| are_apart(branch, single));
        }
    }
    if let (Some(ours), Some(theirs)) = (&one.values, &other.values) {
        let ours: HashSet<_> = ours.iter().collect();
        return !theirs.iter().any(|value| ours.contains(value));
    }
    let shared = one.types.unwrap_or(Types::NOT_NULL) & other.types.unwrap_or(Types::NOT_NULL);
    shared == Types::NONE || shared == Types::OBJECT && (rules_out(one, other) || rules_out(other, one))
}

/// Whether `one` requires a key that `other` cannot have, or not with the same value. Only values that are
/// listed are compared, as a tag's are.
fn rules_out(one: &Shape, other: &Shape) -> bool {
    one.required.iter().any(|name| match (one.property(name), other.property(name)) {
        (Some(ours), Some(theirs)) => {
            ours.values.is_some() && theirs.values.is_some() && are_apart(ours, theirs)
        }
        (_, None) => other.others == Others::Refused,
        (None, Some(_)) => false,
    })
}
