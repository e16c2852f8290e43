//! Finds where a tool's new schema may refuse arguments that its old schema took.
//!
//! The answer errs on one side only: a change that cannot be shown to be harmless is a narrowing. With the two
//! schemas swapped, the same comparison finds where the new one takes more.

mod cases;
mod forms;
mod keywords;
mod narrowing;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use indexmap::IndexSet;
use serde_json::{Value, json};

use self::cases::Case;
pub(crate) use self::forms::{bare_schema, ordered_schema};
use self::keywords::{constraints, is_implied};
pub(crate) use self::narrowing::{How, Narrowing};
use super::digits::BINDS_DIGITS;
use super::graph::{Graph, NodeId, OtherKeys};
use super::walk::{Holds, Location, holds};
use super::{ChoiceId, Coverage, JsonType, Types, Variant, VariantTable, compile};
use crate::sys::text::show::excerpt;

/// How many steps one comparison may take, and how deep it may go.
const MAX_STEPS: usize = 300_000;
const MAX_DEPTH: usize = 100;

/// How many narrowings are kept for one schema.
const MAX_FOUND: usize = 50;

fn narrowed(place: &Location, how: How) -> Narrowing {
    Narrowing { place: place.clone(), how }
}

/// The result is empty only if `new` takes all the arguments that `old` does.
pub(crate) fn narrowings(old: &Value, new: &Value) -> Vec<Narrowing> {
    let draft = |schema: &Value| {
        schema.get("$schema").filter(|draft| !draft.to_string().contains("2020-12")).cloned()
    };
    let root = Location::default();
    let mut comparison = Comparison {
        old: &Side::new(old),
        new: &Side::new(new),
        assumed: IndexSet::new(),
        steps_left: MAX_STEPS,
        has_same_definitions: has_same_definitions(old, new),
    };
    let found = comparison.choices(VariantTable::START, VariantTable::START, &root);
    match comparison.steps_left {
        0 => vec![narrowed(&root, How::TooLarge)],
        _ if draft(old) != draft(new) => vec![narrowed(&root, How::Unsure)],
        _ => found,
    }
}

fn is_definition(reference: &str) -> bool {
    reference.starts_with("#/$defs/") || reference.starts_with("#/definitions/")
}

/// Whether each reference to a definition means the same in both schemas, so that none has to be followed.
fn has_same_definitions(old: &Value, new: &Value) -> bool {
    fn refers_outside(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(refers_outside),
            Value::Object(keys) => keys.iter().any(|(key, inner)| match (key.as_str(), inner) {
                ("$ref", Value::String(reference)) => !is_definition(reference),
                ("$id" | "$dynamicRef" | "$recursiveRef", Value::String(_)) => true,
                _ => refers_outside(inner),
            }),
            _ => false,
        }
    }
    ["$defs", "definitions"].iter().all(|key| old[key] == new[key] && !refers_outside(&old[key]))
}

/// One of the two schemas.
struct Side<'a> {
    graph: Graph<'a>,
    table: VariantTable,
}

impl<'a> Side<'a> {
    fn new(schema: &'a Value) -> Self {
        let graph = Graph::new(schema);
        Self { table: VariantTable::of(&graph), graph }
    }

    /// The variants of a choice; `None` if they could not be worked out.
    fn variants(&self, id: ChoiceId) -> Option<&[Variant]> {
        Some(self.table.variants(id).as_slice())
            .filter(|all| all.iter().all(|one| one.coverage < Coverage::Unknown))
    }

    /// The nodes of a choice. A bare reference counts as its target, so that a recursive type is reported
    /// once.
    fn identity(&self, id: ChoiceId) -> Vec<NodeId> {
        let target = |id: NodeId| {
            self.graph[id].reference.filter(|_| constraints(self.graph[id].source).count() == 1)?.target
        };
        self.table.nodes(id).iter().map(|&id| target(id).unwrap_or(id)).collect()
    }
}

/// A statement that is assumed while it is being shown, which ends recursion.
#[derive(PartialEq, Eq, Hash)]
enum Claim {
    /// The new nodes take every value that the old nodes do.
    Covers(Vec<NodeId>, Vec<NodeId>),
    /// The schemas at these addresses differ only in annotations.
    Alike(*const Value, *const Value),
}

struct Comparison<'a> {
    old: &'a Side<'a>,
    new: &'a Side<'a>,
    assumed: IndexSet<Claim>,
    steps_left: usize,
    has_same_definitions: bool,
}

/// Whether the keywords of `variant` cannot be compared one by one.
fn is_entangled(variant: &Variant) -> bool {
    variant.coverage >= Coverage::Contextual || !variant.first_items.is_empty()
}

impl Comparison<'_> {
    /// Counts one step, and tells whether the comparison must give up.
    fn is_exhausted(&mut self, depth: usize) -> bool {
        self.steps_left = self.steps_left.saturating_sub(1);
        self.steps_left == 0 || depth > MAX_DEPTH
    }

    fn choices(&mut self, old: ChoiceId, new: ChoiceId, place: &Location) -> Vec<Narrowing> {
        if self.is_exhausted(place.depth) {
            return vec![narrowed(place, How::TooLarge)];
        }
        let (claim, is_fresh) =
            self.assumed.insert_full(Claim::Covers(self.old.identity(old), self.new.identity(new)));
        if !is_fresh
            || new == VariantTable::ANY
            || self.alike_nodes(self.old.table.nodes(old), self.new.table.nodes(new))
        {
            return Vec::new();
        }
        let mut found = Vec::new();
        if let Some((old, new)) = self.old.variants(old).zip(self.new.variants(new)) {
            self.steps_left = self.steps_left.saturating_sub(old.len() + new.len());
            for variant in old {
                // One case is enough to say what has happened to a variant.
                let mut each = variant.cases().into_iter().map(|case| self.case(variant, case, new, place));
                for narrowing in each.find(|found| !found.is_empty()).into_iter().flatten() {
                    if found.len() < MAX_FOUND && !found.contains(&narrowing) {
                        found.push(narrowing);
                    }
                }
            }
        } else {
            found.push(narrowed(place, How::Unsure));
        }
        if !found.is_empty() {
            // Later claims may have rested on this one.
            self.assumed.truncate(claim);
        }
        found
    }

    /// Looks for a variant in `new` that takes all of one case of `old`.
    fn case(&mut self, old: &Variant, case: Case<'_>, new: &[Variant], place: &Location) -> Vec<Narrowing> {
        if self.steps_left == 0 {
            return vec![narrowed(place, How::TooLarge)];
        }
        let candidates: Vec<_> =
            new.iter().filter(|one| new.len() == 1 || !self.excludes(old, case, one)).collect();
        let mut nearest: Option<Vec<Narrowing>> = None;
        for candidate in candidates.iter().filter(|candidate| candidate.admits_all(case)) {
            let mut found = self.variant(old, case, candidate, place);
            let is_exclusive =
                candidate.parts.iter().any(|&part| self.new.graph[part].source.get("oneOf").is_some());
            if found.is_empty() && is_exclusive && candidates.len() > 1 {
                found.push(narrowed(place, How::Overlap));
            }
            if found.is_empty() {
                return found;
            }
            nearest = nearest.filter(|nearest| nearest.len() <= found.len()).or(Some(found));
        }
        nearest.unwrap_or_else(|| {
            let is_type_kept = new.iter().any(|one| one.types.has(case.types));
            let what = match (case.value, case.types) {
                (Some(_), _) => {
                    let lost =
                        old.cases().into_iter().filter(|&case| !new.iter().any(|one| one.admits_all(case)));
                    let lost: Vec<_> = lost.filter_map(|case| Some(case.value?.to_string())).collect();
                    &excerpt(&if lost.is_empty() { json!(case.value).to_string() } else { lost.join(", ") })
                }
                (None, Types::OBJECT) if is_type_kept => "one of its variants",
                (None, _) if is_type_kept => "values that it does not list",
                (None, Types::FRACTION) => "a fraction",
                (None, types) => types.sole_name().map_or("null", JsonType::words),
            };
            vec![narrowed(place, How::Refuses(what.to_owned()))]
        })
    }

    /// Whether no value in one case of `old` can fit `new`, as when their tags differ.
    fn excludes(&mut self, old: &Variant, case: Case<'_>, new: &Variant) -> bool {
        if self.is_exhausted(0) {
            return false;
        }
        if !new.admits_some(case) {
            return true;
        }
        if case.types != Types::OBJECT || is_entangled(old) || is_entangled(new) {
            return false;
        }
        let are_disjoint = |old: ChoiceId, new: ChoiceId| {
            self.old.variants(old).zip(self.new.variants(new)).is_some_and(|(old, new)| {
                old.iter().flat_map(Variant::cases).all(|case| !new.iter().any(|new| new.admits_some(case)))
            })
        };
        // A `oneOf` counts its matches by JSON Schema's rule, under which a list of keys closes no object.
        let is_forbidden = new.other_keys == OtherKeys::Forbidden;
        new.required().any(|key| old.value_of(&key.name).is_none())
            || old
                .required()
                .any(|key| new.value_of(&key.name).map_or(is_forbidden, |new| are_disjoint(key.choice, new)))
    }

    /// Compares one case of `old` with a variant whose types and listed values admit all of that case.
    fn variant(&mut self, old: &Variant, case: Case<'_>, new: &Variant, place: &Location) -> Vec<Narrowing> {
        if is_entangled(old) || is_entangled(new) {
            let is_unchanged = self.alike_nodes(&old.parts, &new.parts);
            return if is_unchanged { Vec::new() } else { vec![narrowed(place, How::Unsure)] };
        }
        let mut found = Vec::new();
        for (keyword, limit) in new.limits.iter().flatten() {
            let passes = |value| {
                compile(&json!({ keyword: limit, BINDS_DIGITS: true })).is_ok_and(|rule| rule.is_valid(value))
            };
            if !is_implied(keyword, limit, case.types, old) && !case.value.is_some_and(passes) {
                let looser = old.limits.iter().find_map(|limits| limits.get(keyword)).cloned();
                found.push(narrowed(
                    place,
                    How::Limit { keyword: keyword.clone(), looser, tighter: limit.clone() },
                ));
            }
        }
        match case.types {
            Types::ARRAY => found.extend(self.choices(old.items, new.items, &place.child("items", None))),
            Types::OBJECT => found.extend(self.objects(old, new, place)),
            _ => {}
        }
        found
    }

    fn objects(&mut self, old: &Variant, new: &Variant, place: &Location) -> Vec<Narrowing> {
        let place_of = |key: &str| place.child("properties", Some(key));
        let [was_required, is_required] =
            [old, new].map(|variant| variant.required().map(|key| &key.name).collect::<BTreeSet<_>>());
        let added = is_required.difference(&was_required);
        let mut found: Vec<_> = added.map(|key| narrowed(&place_of(key), How::Required)).collect();
        let keys: BTreeSet<_> = old.properties.iter().chain(&new.properties).map(|key| &key.name).collect();
        for key in keys {
            match (old.value_of(key), new.property(key)) {
                (_, None) => found.push(narrowed(&place_of(key), How::Removed)),
                (Some(old), Some(new)) => found.extend(self.choices(old, new.choice, &place_of(key))),
                (None, Some(_)) => {}
            }
        }
        match (old.others, new.others) {
            (Some(_), None) => found.push(narrowed(place, How::Closed)),
            (Some(old), Some(new)) => {
                found.extend(self.choices(old, new, &place.child("additionalProperties", None)))
            }
            (None, _) => {}
        }
        found
    }

    fn alike_nodes(&mut self, old: &[NodeId], new: &[NodeId]) -> bool {
        let is_alike = |(&old, &new)| self.alike(self.old.graph[old].source, self.new.graph[new].source, 0);
        old.len() == new.len() && old.iter().zip(new).all(is_alike)
    }

    /// Whether two schemas, or two lists of schemas, differ only in annotations. This reads the schemas as
    /// written, since it must also see the keywords that the graph leaves to the validator.
    fn alike(&mut self, old: &Value, new: &Value, depth: usize) -> bool {
        if self.is_exhausted(depth)
            || self.old.graph.resolver.needs_scope(old)
            || self.new.graph.resolver.needs_scope(new)
        {
            return false;
        }
        match (old, new) {
            (Value::Object(_), Value::Object(_)) => {
                constraints(old).count() == constraints(new).count()
                    && constraints(old).all(|(keyword, old)| {
                        new.get(keyword).is_some_and(|new| self.alike_values(keyword, old, new, depth + 1))
                    })
            }
            (Value::Array(old), Value::Array(new)) => {
                old.len() == new.len()
                    && old.iter().zip(new).all(|(old, new)| self.alike(old, new, depth + 1))
            }
            _ => old == new,
        }
    }

    fn alike_values(&mut self, keyword: &str, old: &Value, new: &Value, depth: usize) -> bool {
        match (holds(keyword), old, new) {
            (_, Value::String(old), Value::String(new)) if keyword == "$ref" => {
                if self.has_same_definitions && old == new && is_definition(old) {
                    return true;
                }
                let targets = self.old.graph.resolver.in_root(old).zip(self.new.graph.resolver.in_root(new));
                let Some((old, new)) = targets else { return false };
                let (claim, is_fresh) = self.assumed.insert_full(Claim::Alike(old, new));
                let is_alike = !is_fresh || self.alike(old, new, depth);
                if !is_alike {
                    self.assumed.truncate(claim);
                }
                is_alike
            }
            (Holds::Named, Value::Object(old), Value::Object(new)) => {
                old.len() == new.len()
                    && old
                        .iter()
                        .all(|(name, old)| new.get(name).is_some_and(|new| self.alike(old, new, depth)))
            }
            (Holds::Schemas, ..) => self.alike(old, new, depth),
            _ => old == new,
        }
    }
}
