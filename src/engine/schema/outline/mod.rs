//! Shows a schema of any size in about as many characters as a model can afford.
//!
//! An outline has no reference and no `allOf`, and accepts all that its schema does. It is tried with less and less
//! detail until it fits, so every parameter is cut at the same depth. Words go before structure does, since a model
//! can guess what a field is for, but not what it is called.

mod draw;

use foldhash::HashMap;
use indexmap::IndexSet;
use serde_json::{Value, json};

use self::draw::{Detail, Drawing};
use super::shared::referred_type;

/// How many characters the schema in a tool's definition should have.
const IN_A_DEFINITION: usize = 3_000;

/// How many it may have with all its descriptions whole.
const WITH_ALL_WORDS: usize = 2_400;

/// How many it may have if a model has asked for it, or if its parameters alone take more than the above.
const AT_MOST: usize = 12_000;

/// The depths that are tried, after no limit.
const DEPTHS: [usize; 4] = [4, 3, 2, 1];

/// What is shown of a schema.
pub(in crate::engine) struct Outline {
    pub(in crate::engine) schema: Value,
    /// Whether the schema has fields, values or words that this leaves out.
    pub(in crate::engine) is_partial: bool,
}

/// The types that a schema may refer to.
pub(in crate::engine) struct Outliner<'a>(HashMap<&'a str, &'a Value>);

/// A step of a path that names no field.
pub(in crate::engine) struct NoSuchField<'a> {
    pub(in crate::engine) rest: &'a str,
    /// The fields that there are in its place.
    pub(in crate::engine) known: Vec<&'a str>,
}

impl<'a> Outliner<'a> {
    pub(in crate::engine) fn new(types: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Self {
        Self(types.into_iter().collect())
    }

    /// Outlines the arguments of a tool, for its definition.
    pub(in crate::engine) fn definition(&self, root: &'a Value) -> Outline {
        let brief = |depth| Detail { depth, whole_words: 0, brief_words: 1 };
        let at_any_depth = [Detail { whole_words: 0, ..Detail::ALL }, brief(usize::MAX)];
        let abridged =
            at_any_depth.into_iter().chain(DEPTHS.map(brief)).map(|detail| (detail, IN_A_DEFINITION));
        let mut outline =
            self.first_that_fits(root, [(Detail::ALL, WITH_ALL_WORDS)].into_iter().chain(abridged));
        // Providers refuse a union at the root, and a server hands the schema on as it is.
        if let Some(keywords) = outline.schema.as_object_mut() {
            outline.is_partial |= keywords.shift_remove("anyOf").is_some();
            keywords.entry("properties").or_insert(json!({}));
        }
        outline
    }

    /// Outlines what stands at a dotted `path` in the arguments, for a model that has asked. A path goes through
    /// arrays and maps, and the empty one stands for the arguments as a whole.
    pub(in crate::engine) fn part(&self, root: &'a Value, path: &'a str) -> Result<Outline, NoSuchField<'a>> {
        let mut found = vec![root];
        let mut rest = path;
        while !rest.is_empty() {
            let fields: Vec<_> = self.holders(found).flat_map(super::walk::properties).collect();
            let after = |name: &str| after_step(rest, name);
            // A name may hold a dot, so the longest one that fits is taken.
            let Some(next) = fields.iter().filter_map(|(name, _)| after(name)).min_by_key(|next| next.len())
            else {
                let known: IndexSet<_> = fields.iter().map(|(name, _)| name.as_str()).collect();
                return Err(NoSuchField { rest, known: known.into_iter().collect() });
            };
            found =
                fields.iter().filter(|(name, _)| after(name) == Some(next)).map(|(_, one)| *one).collect();
            rest = next;
        }
        let union;
        let part = match found[..] {
            [only] => only,
            _ => {
                union = json!({ "anyOf": found });
                &union
            }
        };
        let worded = |depth, brief_words| Detail { depth, whole_words: 1, brief_words };
        let details = [Detail::ALL, worded(usize::MAX, usize::MAX), worded(3, 2), worded(2, 2), worded(2, 1)];
        let details = details.into_iter().chain([worded(1, 1)]);
        Ok(self.first_that_fits(part, details.map(|detail| (detail, AT_MOST))))
    }

    fn first_that_fits(&self, start: &Value, attempts: impl Iterator<Item = (Detail, usize)>) -> Outline {
        let only_names = Detail { depth: 1, whole_words: 0, brief_words: 0 };
        let last = [(Detail { brief_words: 1, ..only_names }, AT_MOST), (only_names, usize::MAX)];
        let drawn = attempts.chain(last).find_map(|(detail, room)| Drawing::of(self, start, detail, room));
        drawn.unwrap_or_else(|| Outline { schema: json!({}), is_partial: true })
    }

    fn target(&self, schema: &Value) -> Option<&'a Value> {
        self.0.get(referred_type(schema)?).copied()
    }

    /// Lists `start` and every schema that one of `keywords`, or a reference, leads to from there.
    fn reach<'s>(&self, start: &[&'s Value], keywords: &[&str]) -> Vec<&'s Value>
    where
        'a: 's,
    {
        let mut found = start.to_vec();
        let mut next = 0;
        while let Some(&schema) = found.get(next) {
            let inner = keywords.iter().filter_map(|keyword| schema.get(keyword));
            let inner =
                inner.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
            for one in self.target(schema).into_iter().chain(inner) {
                if !found.iter().any(|known| std::ptr::eq(*known, one)) {
                    found.push(one);
                }
            }
            next += 1;
        }
        found
    }

    /// Lists the schemas whose properties a path may name next.
    fn holders(&self, start: Vec<&'a Value>) -> impl Iterator<Item = &'a Value> {
        self.reach(&start, &["allOf", "anyOf", "items", "additionalProperties"]).into_iter()
    }
}

/// Returns what follows the field `name` at the start of `path`. An index such as `[0]` or `.0` is passed over.
fn after_step<'p>(path: &'p str, name: &str) -> Option<&'p str> {
    let mut rest = path.strip_prefix(name)?;
    while let Some((_, after)) = rest.strip_prefix('[').and_then(|inside| inside.split_once(']')) {
        rest = after;
    }
    let rest = if rest.is_empty() { rest } else { rest.strip_prefix('.')? };
    let (first, after) = rest.split_once('.').unwrap_or((rest, ""));
    Some(if first == "0" { after } else { rest })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::engine::schema::{compile, type_reference, with_types};

    fn schemas() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(json!({ "type": "integer", "minimum": 1, "description": "A count. It has more words." })),
            Just(json!({ "type": ["string", "null"], "enum": ["a", null] })),
            prop::sample::select(["A", "B"].as_slice())
                .prop_map(|name| json!({ "$ref": type_reference(name) })),
        ];
        leaf.prop_recursive(4, 300, 6, |inner| {
            prop_oneof![
                prop::collection::btree_map("[a-c]", inner.clone(), 0..4)
                    .prop_map(|fields| json!({ "type": "object", "properties": fields })),
                inner.clone().prop_map(|item| json!({ "type": "array", "items": item })),
                prop::collection::vec(inner.clone(), 1..4).prop_map(|all| json!({ "anyOf": all })),
                prop::collection::vec(inner, 1..3).prop_map(|all| json!({ "allOf": all })),
            ]
        })
    }

    fn values() -> impl Strategy<Value = Value> {
        prop_oneof![Just(json!(1)), Just(json!("a")), Just(Value::Null)].prop_recursive(3, 12, 3, |inner| {
            prop_oneof![
                prop::collection::btree_map("[a-c]", inner.clone(), 0..3).prop_map(|fields| json!(fields)),
                prop::collection::vec(inner, 0..2).prop_map(Value::from),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_outline_is_short_has_no_reference_and_takes_all_that_its_schema_does(
            parts in [schemas(), schemas(), schemas()],
            values in prop::collection::vec(values(), 20),
        ) {
            let [root, a, b] = parts.map(|part| json!({ "type": "object", "properties": { "a": part } }));
            let types = [("A", &a), ("B", &b)];
            let outline = Outliner::new(types).definition(&root).schema;
            let text = outline.to_string();
            prop_assert!(text.len() < AT_MOST && !text.contains("$ref") && !text.contains("allOf"), "{text}");
            let (whole, shown) = (compile(&with_types(&root, types)).unwrap(), compile(&outline).unwrap());
            for value in values.into_iter().map(|value| json!({ "a": value })) {
                prop_assert!(shown.is_valid(&value) || !whole.is_valid(&value), "{value} in {text}");
            }
        }
    }
}
