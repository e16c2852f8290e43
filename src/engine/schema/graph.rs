//! A schema as a graph: one node for each subschema, with references resolved to indices.
//!
//! The differences between drafts and dialects of JSON Schema end here. Any JSON can be read, and a keyword
//! whose value has the wrong form is ignored.

use std::ops::Index;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::refs::{Resolver, is_old_draft};
use super::types::Types;

pub(super) type NodeId = usize;

pub(super) struct Graph<'a> {
    nodes: Vec<Node<'a>>,
    ids: Found<'a>,
    pub(super) resolver: Resolver<'a>,
}

/// Subschemas by address. A subschema's position is its id.
type Found<'a> = IndexMap<*const Value, &'a Value, RandomState>;

/// The keywords that count beside a `$ref` in every draft, since they refuse nothing.
const BESIDE_REFERENCE: [&str; 5] = ["$ref", "description", "title", "default", "nullable"];

/// What one subschema says by itself.
#[derive(Default)]
pub(super) struct Node<'a> {
    /// The subschema as it was written.
    pub(super) source: &'a Value,
    pub(super) is_root: bool,
    /// Whether the node is a `$ref` of an old draft, which ignores the keywords beside it.
    is_only_reference: bool,
    /// The types that `type` names; `None` if that keyword is absent or wrong.
    pub(super) types: Option<Types>,
    /// A name under `type` that JSON Schema does not have.
    pub(super) unknown_type: Option<&'a Value>,
    /// OpenAPI's `nullable`, which admits null whatever this node and the nodes that it combines say.
    pub(super) is_nullable: bool,
    /// The values that `enum` and `const` allow.
    pub(super) values: Option<Vec<Value>>,
    /// A null default is left out, since that is how many schemas say that there is none.
    pub(super) default: Option<&'a Value>,
    pub(super) properties: IndexMap<&'a str, NodeId, RandomState>,
    pub(super) required: Vec<&'a str>,
    pub(super) pattern_properties: Vec<NodeId>,
    pub(super) additional_properties: Option<NodeId>,
    /// The members of a tuple.
    pub(super) first_items: Vec<NodeId>,
    /// The items that follow the tuple's members.
    pub(super) items: Option<NodeId>,
    pub(super) reference: Option<Reference<'a>>,
    pub(super) dynamic_reference: Option<Reference<'a>>,
    pub(super) all_of: Vec<NodeId>,
    /// The branches of `anyOf`, and the branches of `oneOf`.
    pub(super) unions: [Vec<NodeId>; 2],
    /// The `then` and the `else` of an `if`.
    pub(super) outcomes: Vec<NodeId>,
    /// The `if` itself, and the schemas that apply when a key is present.
    pub(super) conditions: Vec<NodeId>,
}

#[derive(Clone, Copy)]
pub(super) struct Reference<'a> {
    pub(super) text: &'a str,
    /// `None` if the reference leads nowhere in this schema.
    pub(super) target: Option<NodeId>,
}

/// What an object does with a key that its schema does not list. Of several nodes that all describe one
/// object, the greatest answer holds.
///
/// This is stricter than JSON Schema, so that a misspelt parameter is refused and not ignored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum OtherKeys {
    /// The schema lists no keys, so the object is free-form.
    Free,
    /// The schema lists keys and is silent about others, which are therefore refused.
    Unlisted,
    Allowed,
    Forbidden,
}

impl OtherKeys {
    pub(super) fn is_closed(self) -> bool {
        matches!(self, Self::Unlisted | Self::Forbidden)
    }
}

impl<'a> Graph<'a> {
    /// The node of the schema that the graph was made for.
    pub(super) const START: NodeId = 0;

    pub(super) fn new(root: &'a Value) -> Self {
        Self::of_part(root, root)
    }

    /// Reads all that can be reached from `part`, which is inside `root` and may refer to the rest of it.
    pub(super) fn of_part(root: &'a Value, part: &'a Value) -> Self {
        let mut builder = Builder {
            resolver: Resolver::new(root),
            found: IndexMap::default(),
            is_old_draft: is_old_draft(root),
        };
        builder.id(part);
        let mut nodes = Vec::new();
        while let Some((_, &source)) = builder.found.get_index(nodes.len()) {
            nodes.push(Node { is_root: std::ptr::eq(source, root), ..builder.node(source) });
        }
        Self { nodes, ids: builder.found, resolver: builder.resolver }
    }

    pub(super) fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// The node of a subschema that the graph has reached.
    pub(super) fn id_of(&self, schema: &Value) -> Option<NodeId> {
        self.ids.get_index_of(&std::ptr::from_ref(schema))
    }

    /// Lists `start` and the nodes that a value must also fit, by `$ref` and `allOf`.
    pub(super) fn conjuncts(&self, start: &[NodeId]) -> Vec<NodeId> {
        self.reach(start, |_| true, |_| [&[], &[], &[]])
    }

    /// Lists the [`conjuncts`](Self::conjuncts) that null must fit, which end at each `nullable`.
    pub(super) fn conjuncts_for_null(&self, start: &[NodeId]) -> Vec<NodeId> {
        self.reach(start, |node| !node.is_nullable, |_| [&[], &[], &[]])
    }

    /// Lists `start` and the nodes that may also describe the same value, in any branch.
    pub(super) fn alternatives(&self, start: &[NodeId]) -> Vec<NodeId> {
        self.reach(start, |_| true, |node| [&node.unions[0], &node.unions[1], &node.outcomes])
    }

    fn reach(
        &self,
        start: &[NodeId],
        counts: fn(&Node<'a>) -> bool,
        more: for<'n> fn(&'n Node<'a>) -> [&'n [NodeId]; 3],
    ) -> Vec<NodeId> {
        let mut found = IndexSet::<_, RandomState>::default();
        let mut pending: Vec<_> = start.iter().rev().copied().collect();
        while let Some(id) = pending.pop() {
            if counts(&self[id]) && found.insert(id) {
                let node = &self[id];
                pending.extend(node.all_of.iter().chain(more(node).into_iter().flatten()).rev());
                pending.extend(node.reference.and_then(|reference| reference.target));
            }
        }
        found.into_iter().collect()
    }
}

impl<'a> Index<NodeId> for Graph<'a> {
    type Output = Node<'a>;

    fn index(&self, id: NodeId) -> &Node<'a> {
        &self.nodes[id]
    }
}

impl<'a> Node<'a> {
    pub(super) fn keywords(&self) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        let is_only_reference = self.is_only_reference;
        let all = self.source.as_object().into_iter().flatten();
        all.filter(move |(keyword, _)| !is_only_reference || BESIDE_REFERENCE.contains(&keyword.as_str()))
    }

    /// The value of one of the node's [`keywords`](Self::keywords).
    pub(super) fn get(&self, keyword: &str) -> Option<&'a Value> {
        self.source.get(keyword).filter(|_| !self.is_only_reference || BESIDE_REFERENCE.contains(&keyword))
    }

    /// Whether no other subschema has a say in the value that this node describes.
    pub(super) fn is_leaf(&self) -> bool {
        self.reference.or(self.dynamic_reference).is_none()
            && [&self.all_of, &self.unions[0], &self.unions[1], &self.conditions]
                .iter()
                .all(|ids| ids.is_empty())
            && self.get("not").is_none()
    }

    /// The types that pass both `type` and the listed values.
    pub(super) fn admitted_types(&self) -> Types {
        let listed = self.values.as_ref().map_or(Types::ALL, |all| all.iter().map(Types::of).collect());
        self.types.unwrap_or(Types::ALL) & listed
    }

    /// `is_arguments` tells that the object is a call's arguments as a whole. An empty `properties` there
    /// is a tool without parameters, while further down it is how many schemas write a free-form object.
    pub(super) fn other_keys(&self, is_arguments: bool) -> OtherKeys {
        let get = |keyword| self.get(keyword);
        match get("additionalProperties") {
            Some(Value::Bool(false)) if self.pattern_properties.is_empty() => OtherKeys::Forbidden,
            Some(_) => OtherKeys::Allowed,
            None if get("patternProperties").is_some() => OtherKeys::Allowed,
            None if get("unevaluatedProperties").is_some_and(|rest| rest != false) => OtherKeys::Allowed,
            None if !self.properties.is_empty() => OtherKeys::Unlisted,
            None if is_arguments && get("properties").is_some() => OtherKeys::Unlisted,
            None => OtherKeys::Free,
        }
    }
}

/// Keeps of `values` only those that are `allowed` too. `None` stands for every value.
pub(super) fn restrict(values: &mut Option<Vec<Value>>, allowed: &[Value]) {
    match values {
        Some(values) => values.retain(|value| allowed.iter().any(|one| same_value(one, value))),
        None => *values = Some(allowed.to_vec()),
    }
}

/// Equality as JSON Schema has it, where `1` is `1.0`.
pub(super) fn same_value(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_value(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same_value(a, b)))
        }
        _ => one == other,
    }
}

struct Builder<'a> {
    resolver: Resolver<'a>,
    found: Found<'a>,
    is_old_draft: bool,
}

impl<'a> Builder<'a> {
    fn id(&mut self, schema: &'a Value) -> NodeId {
        self.found.insert_full(schema, schema).0
    }

    fn ids(&mut self, schemas: impl IntoIterator<Item = &'a Value>) -> Vec<NodeId> {
        schemas.into_iter().map(|schema| self.id(schema)).collect()
    }

    fn reference(&mut self, from: &Value, text: &'a str) -> Reference<'a> {
        Reference { text, target: self.resolver.resolve(from, text).map(|target| self.id(target)) }
    }

    fn node(&mut self, source: &'a Value) -> Node<'a> {
        let mut node = Node { source, types: (source == false).then_some(Types::NONE), ..Node::default() };
        node.is_only_reference = self.is_old_draft && source.get("$ref").is_some_and(Value::is_string);
        for (keyword, value) in node.keywords() {
            match (keyword.as_str(), value) {
                ("type", _) => match Types::parse(value) {
                    Ok(types) => node.types = Some(types),
                    Err(name) => node.unknown_type = Some(name),
                },
                ("nullable", Value::Bool(true)) => node.is_nullable = true,
                ("const", _) => restrict(&mut node.values, std::slice::from_ref(value)),
                ("enum", Value::Array(allowed)) => restrict(&mut node.values, allowed),
                ("default", _) if !value.is_null() => node.default = Some(value),
                ("properties", Value::Object(all)) => {
                    node.properties = all.iter().map(|(name, inner)| (&**name, self.id(inner))).collect();
                }
                ("required", Value::Array(names)) => {
                    node.required.extend(names.iter().filter_map(Value::as_str))
                }
                ("patternProperties", Value::Object(all)) => node.pattern_properties = self.ids(all.values()),
                ("additionalProperties", _) => node.additional_properties = Some(self.id(value)),
                // Draft 7 writes a tuple as `items`, and the items after it as `additionalItems`.
                ("prefixItems" | "items", Value::Array(members)) => node.first_items = self.ids(members),
                ("additionalItems", _) if source["items"].is_array() => node.items = Some(self.id(value)),
                ("items", _) => node.items = Some(self.id(value)),
                ("$ref", Value::String(text)) => node.reference = Some(self.reference(source, text)),
                ("$dynamicRef", Value::String(text)) => {
                    node.dynamic_reference = Some(self.reference(source, text))
                }
                ("allOf", Value::Array(parts)) => node.all_of = self.ids(parts),
                ("anyOf", Value::Array(branches)) => node.unions[0] = self.ids(branches),
                ("oneOf", Value::Array(branches)) => node.unions[1] = self.ids(branches),
                ("if", _) => {
                    node.conditions.push(self.id(value));
                    node.outcomes = self.ids(["then", "else"].into_iter().filter_map(|key| source.get(key)));
                }
                // These subschemas describe no shape, so they are found by `id_of` alone.
                ("not" | "contains" | "propertyNames" | "unevaluatedProperties" | "unevaluatedItems", _) => {
                    self.id(value);
                }
                ("dependentSchemas" | "dependencies", Value::Object(all)) => {
                    node.conditions.extend(self.ids(all.values()));
                }
                _ => {}
            }
        }
        node
    }
}
