//! The types that generated tools share. A lock has each once, so a change of one is a change of all that use it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::engine::ext::inspect::Lock;
use crate::engine::ext::{each_referred_type, with_types};
use crate::sys::ids::digest;

type Types = BTreeMap<String, Value>;

/// The types of one entry, in the old lock and in the new.
pub(super) struct SharedTypes<'a> {
    sides: [Option<&'a Types>; 2],
    /// The types that differ, and those that refer to one, at first hand or through others.
    affected: BTreeSet<&'a str>,
    /// Stands for all the new types, in the id of a new tool.
    pub(super) digest: String,
}

impl<'a> SharedTypes<'a> {
    /// Compares the types of each entry that has some in either lock.
    pub(super) fn of_all(locks: [&'a Lock; 2]) -> BTreeMap<&'a str, Self> {
        let entries: BTreeSet<_> = locks.iter().flat_map(|lock| lock.types.keys()).collect();
        entries
            .into_iter()
            .map(|name| (name.as_str(), Self::of(locks.map(|lock| lock.types.get(name)))))
            .collect()
    }

    fn of(sides: [Option<&'a Types>; 2]) -> Self {
        let mut users = BTreeMap::<_, Vec<_>>::new();
        let mut pending = Vec::new();
        for (name, schema) in sides.into_iter().flatten().flatten() {
            each_referred_type(schema, &mut |used| users.entry(used).or_default().push(name.as_str()));
            let [old, new] = sides.map(|types| types?.get(name));
            pending.extend((old != new).then_some(name.as_str()));
        }
        let mut affected = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if affected.insert(name) {
                pending.extend(users.remove(name).unwrap_or_default());
            }
        }
        Self { sides, affected, digest: digest(json!(sides[1]).to_string()) }
    }

    /// Whether some type that `schema` needs has changed.
    pub(super) fn affect(&self, schema: &Value) -> bool {
        let mut is_affected = false;
        each_referred_type(schema, &mut |name| is_affected |= self.affected.contains(name));
        is_affected
    }

    /// Gives the old and the new schema of a tool the types that each needs.
    pub(super) fn added_to(&self, schemas: [&'a Value; 2]) -> [Value; 2] {
        [0, 1].map(|side| {
            let mut needed = BTreeMap::new();
            let mut pending = vec![schemas[side]];
            while let Some(schema) = pending.pop() {
                each_referred_type(schema, &mut |name| {
                    let found = self.sides[side].and_then(|types| types.get(name));
                    pending.extend(found.filter(|found| needed.insert(name, *found).is_none()));
                });
            }
            with_types(schemas[side], needed)
        })
    }
}
