//! Finds where a tool's new schema may refuse arguments that its old one took.
//!
//! The answer errs on one side only: what cannot be shown to be harmless is a narrowing.

mod keywords;
#[cfg(test)]
mod tests;
mod variant;

use std::collections::BTreeSet;

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use self::keywords::{is_annotation, is_entangled, is_implied};
use self::variant::{Case, Kind, Variant, has_own_scope, target, variants};
use super::walk::{Holds, Location, holds};
use crate::engine::args;
use crate::sys::text::show::excerpt;

/// How many steps one comparison may take, and how deep it may go.
const FUEL: usize = 300_000;
const MAX_DEPTH: usize = 100;

/// How many narrowings are kept for one schema.
const MAX_FOUND: usize = 50;

const UNSURE: &str = "has changed in a way that may refuse what it took";

#[derive(Debug, PartialEq)]
pub(crate) struct Narrowing {
    pub(crate) place: Location,
    /// What has happened, worded to follow the parameter's name.
    pub(crate) how: String,
}

impl Location {
    fn key(&self, key: &str) -> Self {
        self.child("properties", Some(key))
    }

    fn narrowed(&self, how: impl Into<String>) -> Narrowing {
        Narrowing { place: self.clone(), how: how.into() }
    }
}

/// Empty only if `new` takes all the arguments that `old` does.
pub(crate) fn narrowings(old: &Value, new: &Value) -> Vec<Narrowing> {
    let draft = |schema: &Value| {
        schema.get("$schema").filter(|draft| !draft.to_string().contains("2020-12")).cloned()
    };
    if draft(old) != draft(new) {
        return vec![Location::default().narrowed(UNSURE)];
    }
    let mut walk = Walk { old, new, assumed: IndexSet::new(), fuel: FUEL };
    let found = walk.schemas(&[old], &[new], &Location::default());
    if walk.fuel == 0 { vec![Location::default().narrowed(UNSURE)] } else { found }
}

/// What is taken to hold while it is being shown, which is what ends recursion. Schemas are known
/// by their addresses.
#[derive(PartialEq, Eq, Hash)]
enum Claim {
    Covers(BTreeSet<*const Value>, BTreeSet<*const Value>),
    Alike(*const Value, *const Value),
}

/// A schema that is only a reference has its target's address, so that a recursive type is
/// reported once.
fn addresses(root: &Value, schemas: &[&Value]) -> BTreeSet<*const Value> {
    let address = |&schema: &&Value| {
        let is_bare =
            schema.as_object().is_some_and(|all| all.keys().all(|key| key == "$ref" || is_annotation(key)));
        let referred = schema.get("$ref").filter(|_| is_bare).and_then(|reference| target(root, reference));
        std::ptr::from_ref(referred.unwrap_or(schema))
    };
    schemas.iter().map(address).collect()
}

struct Walk<'a> {
    old: &'a Value,
    new: &'a Value,
    assumed: IndexSet<Claim>,
    fuel: usize,
}

impl<'a> Walk<'a> {
    fn is_spent(&mut self, depth: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(1);
        self.fuel == 0 || depth > MAX_DEPTH
    }

    /// Compares the values that fit all of `old` with those that fit all of `new`.
    fn schemas(&mut self, old: &[&'a Value], new: &[&'a Value], place: &Location) -> Vec<Narrowing> {
        if self.is_spent(place.depth) {
            return vec![place.narrowed(UNSURE)];
        }
        let (first, is_fresh) =
            self.assumed.insert_full(Claim::Covers(addresses(self.old, old), addresses(self.new, new)));
        if !is_fresh
            || new.is_empty()
            || old.len() == new.len() && old.iter().zip(new).all(|(old, new)| self.alike(old, new, 0))
        {
            return Vec::new();
        }
        let mut found = Vec::new();
        match (variants(self.old, old), variants(self.new, new)) {
            (Some(old), Some(new)) => {
                self.fuel = self.fuel.saturating_sub(old.iter().chain(&new).map(|one| one.parts.len()).sum());
                for variant in &old {
                    // One case is enough to say what has happened to a variant.
                    let mut each =
                        variant.cases().into_iter().map(|case| self.case(variant, case, &new, place));
                    for narrowing in each.find(|found| !found.is_empty()).into_iter().flatten() {
                        if found.len() < MAX_FOUND && !found.contains(&narrowing) {
                            found.push(narrowing);
                        }
                    }
                }
            }
            _ => found.push(place.narrowed(UNSURE)),
        }
        if !found.is_empty() {
            // What was shown since may have rested on this claim.
            self.assumed.truncate(first);
        }
        found
    }

    /// Looks for a variant in `new` that takes all of one case of `old`.
    fn case(
        &mut self,
        old: &Variant<'a>,
        case: Case<'a>,
        new: &[Variant<'a>],
        place: &Location,
    ) -> Vec<Narrowing> {
        let candidates: Vec<_> =
            new.iter().filter(|one| new.len() == 1 || !self.excludes(old, case, one)).collect();
        if self.fuel == 0 {
            return vec![place.narrowed(UNSURE)];
        }
        let mut nearest: Option<Vec<Narrowing>> = None;
        for candidate in candidates.iter().filter(|candidate| candidate.admits(case)) {
            let mut found = self.variant(old, case, candidate, place);
            if found.is_empty() && candidate.is_exclusive && candidates.len() > 1 {
                found.push(
                    place.narrowed("has variants in a `oneOf` that may overlap, and so refuse what it took"),
                );
            }
            if found.is_empty() {
                return found;
            }
            nearest = nearest.filter(|nearest| nearest.len() <= found.len()).or(Some(found));
        }
        nearest.unwrap_or_else(|| {
            let what = match case.value {
                Some(value) => excerpt(&value.to_string()),
                None if !new.iter().any(|one| one.takes(case.kind)) => case.kind.names().1.to_owned(),
                None if case.kind == Kind::Object => "one of its variants".to_owned(),
                None => "values that it does not list".to_owned(),
            };
            vec![place.narrowed(format!("no longer takes {what}"))]
        })
    }

    /// Whether no value in one case of `old` can fit `new`, as when their tags differ.
    fn excludes(&mut self, old: &Variant<'a>, case: Case<'a>, new: &Variant<'a>) -> bool {
        if self.is_spent(0) {
            return false;
        }
        if new.refuses(case) {
            return true;
        }
        if case.kind != Kind::Object || old.parts.iter().chain(&new.parts).any(|part| is_entangled(part)) {
            return false;
        }
        let is_tag = |key: &&str| {
            let both = variants(self.old, &old.property(key)).zip(variants(self.new, &new.property(key)));
            both.is_some_and(|(old, new)| {
                old.iter().flat_map(Variant::cases).all(|case| new.iter().all(|new| new.refuses(case)))
            })
        };
        old.is_closed() && !new.required().is_subset(&old.keys()) || old.required().iter().any(is_tag)
    }

    /// Compares one case of `old` with a variant whose type and lists admit it.
    fn variant(
        &mut self,
        old: &Variant<'a>,
        case: Case<'a>,
        new: &Variant<'a>,
        place: &Location,
    ) -> Vec<Narrowing> {
        if old.parts.iter().chain(&new.parts).any(|part| is_entangled(part)) {
            let is_same = old.parts.len() == new.parts.len()
                && old.parts.iter().zip(&new.parts).all(|(old, new)| self.alike_parts(old, new, 0));
            return Vec::from_iter((!is_same).then(|| place.narrowed(UNSURE)));
        }
        let mut found = Vec::new();
        for (keyword, limit) in new.parts.iter().copied().flatten() {
            let passes =
                |value| args::compile(&json!({ keyword: limit })).is_ok_and(|rule| rule.is_valid(value));
            if !is_implied(keyword, limit, case.kind, old) && !case.value.is_some_and(passes) {
                found.push(place.narrowed(format!("now has `{keyword}: {}`", excerpt(&limit.to_string()))));
            }
        }
        let all = |variant: &Variant<'a>, keyword| variant.all(keyword).collect::<Vec<_>>();
        if case.kind == Kind::Array {
            found.extend(self.schemas(&all(old, "items"), &all(new, "items"), &place.child("items", None)));
        }
        if case.kind != Kind::Object {
            return found;
        }

        let (old_keys, new_keys, is_closed) = (old.keys(), new.keys(), old.is_closed());
        found.extend(
            new.required().difference(&old.required()).map(|key| place.key(key).narrowed("is now required")),
        );
        for &key in old_keys.union(&new_keys) {
            if !new_keys.contains(key) {
                found.push(place.key(key).narrowed("has been removed"));
            } else if old_keys.contains(key) || !is_closed {
                found.extend(self.schemas(&old.property(key), &new.property(key), &place.key(key)));
            }
        }
        if !is_closed && new.is_closed() {
            found.push(place.narrowed("no longer takes keys that it does not list"));
        } else if !is_closed {
            let others = "additionalProperties";
            found.extend(self.schemas(&all(old, others), &all(new, others), &place.child(others, None)));
        }
        found
    }

    /// Whether two schemas, or lists of them, differ in nothing but their annotations.
    fn alike(&mut self, old: &'a Value, new: &'a Value, depth: usize) -> bool {
        if self.is_spent(depth) || has_own_scope(self.old, old) || has_own_scope(self.new, new) {
            return false;
        }
        match (old, new) {
            (Value::Object(old), Value::Object(new)) => self.alike_parts(old, new, depth),
            (Value::Array(old), Value::Array(new)) => {
                old.len() == new.len()
                    && old.iter().zip(new).all(|(old, new)| self.alike(old, new, depth + 1))
            }
            _ => old == new,
        }
    }

    fn alike_parts(
        &mut self,
        old: &'a Map<String, Value>,
        new: &'a Map<String, Value>,
        depth: usize,
    ) -> bool {
        let keywords =
            |part: &'a Map<String, Value>| part.iter().filter(|(keyword, _)| !is_annotation(keyword));
        keywords(old).count() == keywords(new).count()
            && keywords(old).all(|(keyword, old)| match (holds(keyword), old, new.get(keyword)) {
                (_, _, None) => false,
                (_, _, Some(new)) if keyword == "$ref" => self.alike_targets(old, new, depth + 1),
                (Holds::Named, Value::Object(old), Some(Value::Object(new))) => {
                    old.len() == new.len()
                        && old.iter().all(|(name, old)| {
                            new.get(name).is_some_and(|new| self.alike(old, new, depth + 1))
                        })
                }
                (Holds::Schemas, _, Some(new)) => self.alike(old, new, depth + 1),
                (_, _, Some(new)) => old == new,
            })
    }

    fn alike_targets(&mut self, old: &Value, new: &Value, depth: usize) -> bool {
        let Some((old, new)) = target(self.old, old).zip(target(self.new, new)) else { return false };
        let (first, is_fresh) = self.assumed.insert_full(Claim::Alike(old, new));
        let is_alike = !is_fresh || self.alike(old, new, depth);
        if !is_alike {
            self.assumed.truncate(first);
        }
        is_alike
    }
}
