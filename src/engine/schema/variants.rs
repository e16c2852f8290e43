//! Expands a [`Graph`] into variants, so that a value can be compared with one plain description at a time.
//!
//! References and `allOf` are merged away, and each way through the unions becomes one [`Variant`]. The
//! variants of one place in a value are a choice, and a variant names the choices of its parts by index.

use std::sync::OnceLock;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use jsonschema::Validator;
use serde_json::{Map, Value, json};

use super::digits::BINDS_DIGITS;
use super::graph::{Graph, Node, NodeId, OtherKeys, restrict, same_value};
use super::listed::{SHORT_LIST, TextIndex, same_letters};
use super::names::{legal_name, suits_gemini};
use super::types::Types;

/// Crossed unions multiply. Past this many variants, or unions in one variant, the validator alone judges.
const MAX_VARIANTS: usize = 20_000;
const MAX_UNIONS: usize = 200;

/// A value is compared with each variant of its choice. So that this costs no more than the schema's size,
/// one choice has at most this many variants to begin with, and this many more for each node.
const FIRST_VARIANTS: usize = 256;
const VARIANTS_PER_NODE: usize = 4;

/// The keyword of a property that lists the other names which it may be sent under.
pub(crate) const ALIASES: &str = "x-toolrack-aliases";

pub(in crate::engine) type ChoiceId = usize;

/// The choices of one schema.
pub(in crate::engine) struct VariantTable(Vec<Choice>);

struct Choice {
    /// The nodes that the value must all fit.
    nodes: Vec<NodeId>,
    variants: Vec<Variant>,
}

/// How much of its schema a variant holds, from all of it to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::engine) enum Coverage {
    /// The fields say everything.
    Fields,
    /// The fields and [`Variant::rules`] say everything.
    Rules,
    /// The schema also has a keyword such as `not`, which only the validator applies.
    Contextual,
    /// Some of the schema was not followed, or may have been followed to the wrong place.
    Unknown,
}

impl Coverage {
    /// The most that a variant can hold of a schema that has `keyword`.
    fn of(keyword: &str) -> Self {
        match keyword {
            // These keywords judge a value by itself.
            "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" | "pattern" | "format" | "uniqueItems"
            | "minProperties" | "maxProperties" | "dependentRequired" | "contentEncoding"
            | "contentMediaType" | BINDS_DIGITS => Self::Rules,
            // These keywords depend on their neighbours, or turn a looser part into a stricter whole.
            "not" | "if" | "contains" | "propertyNames" | "patternProperties" | "dependentSchemas"
            | "dependencies" | "additionalItems" => Self::Contextual,
            "unevaluatedProperties" | "unevaluatedItems" => Self::Contextual,
            _ => Self::Fields,
        }
    }
}

/// The least and the greatest value that a measure may have.
type Range = (f64, f64);

/// One plain description of a value.
pub(in crate::engine) struct Variant {
    pub(in crate::engine) types: Types,
    /// The only values allowed, if they are listed.
    pub(in crate::engine) values: Option<Vec<Value>>,
    pub(in crate::engine) properties: Vec<Property>,
    /// The choice for the values of unlisted keys; `None` if the object is closed.
    pub(in crate::engine) others: Option<ChoiceId>,
    pub(in crate::engine) number: Range,
    /// The characters of a string.
    pub(in crate::engine) length: Range,
    /// The items of an array.
    pub(in crate::engine) count: Range,
    pub(in crate::engine) coverage: Coverage,
    /// Whether the variant is a branch of a `oneOf`.
    pub(in crate::engine) is_exclusive: bool,
    /// The aliases, and the names that a provider may be shown, each with the name of the property that it stands for.
    pub(in crate::engine) shown_names: Vec<(String, String)>,
    pub(super) other_keys: OtherKeys,
    pub(super) first_items: Vec<ChoiceId>,
    pub(super) items: ChoiceId,
    /// The nodes that were merged into this variant.
    pub(super) parts: Vec<NodeId>,
    /// The keywords of each part that judge a value by itself, as schemas of their own.
    pub(super) limits: Vec<Map<String, Value>>,
    validator: OnceLock<Option<Validator>>,
    texts: OnceLock<Box<TextIndex>>,
}

pub(in crate::engine) struct Property {
    pub(in crate::engine) name: String,
    pub(in crate::engine) choice: ChoiceId,
    pub(in crate::engine) required: bool,
    pub(in crate::engine) default: Option<Box<Value>>,
}

impl VariantTable {
    /// The choice that takes any value.
    pub(in crate::engine) const ANY: ChoiceId = 0;
    /// The choice of the schema that the table was made for.
    pub(in crate::engine) const START: ChoiceId = 1;

    /// Expands `part`, which is `root` or is inside it.
    pub(in crate::engine) fn new(root: &Value, part: &Value) -> Self {
        Self::of(&Graph::of_part(root, part))
    }

    pub(super) fn of(graph: &Graph<'_>) -> Self {
        let found = IndexSet::from_iter([Vec::new(), vec![Graph::START]]);
        let mut builder = Builder { graph, found, variants_left: MAX_VARIANTS };
        let most_in_a_choice = FIRST_VARIANTS + VARIANTS_PER_NODE * graph.node_count();
        let mut choices = Vec::new();
        while let Some(nodes) = builder.found.get_index(choices.len()).cloned() {
            let mut variants = Vec::with_capacity(1);
            let kept_back = builder.variants_left.saturating_sub(most_in_a_choice);
            builder.variants_left -= kept_back;
            builder.expand(&nodes, &[], &mut variants);
            builder.variants_left += kept_back;
            choices.push(Choice { nodes, variants });
        }
        Self(choices)
    }

    /// The variants of a choice. A value must fit one of them.
    #[inline]
    pub(in crate::engine) fn variants(&self, id: ChoiceId) -> std::slice::Iter<'_, Variant> {
        self.0[id].variants.iter()
    }

    pub(in crate::engine) fn choice_count(&self) -> usize {
        self.0.len()
    }

    /// Whether some variant of a choice [admits](Variant::admits) `value`.
    pub(in crate::engine) fn admits(&self, id: ChoiceId, value: &Value) -> bool {
        self.variants(id).any(|variant| variant.admits(value))
    }

    pub(super) fn nodes(&self, id: ChoiceId) -> &[NodeId] {
        &self.0[id].nodes
    }
}

impl Variant {
    fn any(coverage: Coverage) -> Self {
        Self {
            types: Types::ALL,
            values: None,
            properties: Vec::new(),
            others: Some(VariantTable::ANY),
            number: (f64::NEG_INFINITY, f64::INFINITY),
            length: (0.0, f64::INFINITY),
            count: (0.0, f64::INFINITY),
            coverage,
            is_exclusive: false,
            shown_names: Vec::new(),
            other_keys: OtherKeys::Free,
            first_items: Vec::new(),
            items: VariantTable::ANY,
            parts: Vec::new(),
            limits: Vec::new(),
            validator: OnceLock::new(),
            texts: OnceLock::new(),
        }
    }

    pub(in crate::engine) fn property(&self, name: &str) -> Option<&Property> {
        self.properties.iter().find(|property| property.name == name)
    }

    /// The choice for the value of `key`; `None` if the object may not have that key.
    pub(in crate::engine) fn value_of(&self, key: &str) -> Option<ChoiceId> {
        self.property(key).map(|property| property.choice).or(self.others)
    }

    pub(in crate::engine) fn required(&self) -> impl Iterator<Item = &Property> {
        self.properties.iter().filter(|property| property.required)
    }

    pub(in crate::engine) fn item(&self, index: usize) -> ChoiceId {
        self.first_items.get(index).copied().unwrap_or(self.items)
    }

    /// The choices of all the values that may stand directly inside this one.
    pub(in crate::engine) fn inner_choices(&self) -> impl Iterator<Item = ChoiceId> {
        let values = self.properties.iter().map(|property| property.choice).chain(self.others);
        values.chain(self.first_items.iter().copied()).chain([self.items])
    }

    /// Whether `value` has a fitting type and, if values are listed, is one of them.
    pub(in crate::engine) fn admits(&self, value: &Value) -> bool {
        self.types.has(Types::of(value))
            && match value {
                Value::String(text) => self.admits_text(text),
                _ => self.values.as_ref().is_none_or(|all| all.iter().any(|one| same_value(one, value))),
            }
    }

    /// Whether `text` is among the listed values, if any are listed.
    #[inline]
    pub(in crate::engine) fn admits_text(&self, text: &str) -> bool {
        match &self.values {
            None => true,
            Some(all) if all.len() <= SHORT_LIST => all.iter().any(|one| one == text),
            Some(all) => self.texts(all).has(text),
        }
    }

    /// The listed values that are `text` in any letter case.
    pub(in crate::engine) fn alike(&self, text: &str) -> Vec<&Value> {
        let all = self.values.as_deref().unwrap_or_default();
        if all.len() <= SHORT_LIST {
            return all
                .iter()
                .filter(|one| one.as_str().is_some_and(|one| same_letters(one, text)))
                .collect();
        }
        self.texts(all).alike(text).iter().map(|&position| &all[position]).collect()
    }

    fn texts(&self, values: &[Value]) -> &TextIndex {
        self.texts.get_or_init(|| Box::new(TextIndex::of(values)))
    }

    /// The name of the property that a provider was shown as `key`, if that is another name.
    pub(in crate::engine) fn shown_as(&self, key: &str) -> Option<&str> {
        self.shown_names.iter().find(|(shown, _)| shown == key).map(|(_, name)| name.as_str())
    }

    /// Whether the schema itself says that the object has no other keys.
    pub(in crate::engine) fn forbids_other_keys(&self) -> bool {
        self.other_keys == OtherKeys::Forbidden
    }

    /// A validator for the keywords that judge a value by itself, if the variant has any.
    pub(in crate::engine) fn rules(&self) -> Option<&Validator> {
        let compile = || super::compile(&json!({ "allOf": self.limits })).ok();
        if self.limits.is_empty() { None } else { self.validator.get_or_init(compile).as_ref() }
    }

    /// Takes in the keywords of `node` that hold no subschema. The variant's types must be final.
    fn add_limits(&mut self, node: &Node<'_>) {
        let mut limits = Map::new();
        for (keyword, limit) in node.keywords() {
            match (keyword.as_str(), limit.as_f64()) {
                ("minimum", Some(least)) => self.number.0 = self.number.0.max(least),
                ("maximum", Some(most)) => self.number.1 = self.number.1.min(most),
                ("minLength", Some(least)) => self.length.0 = self.length.0.max(least),
                ("maxLength", Some(most)) => self.length.1 = self.length.1.min(most),
                ("minItems", Some(least)) => self.count.0 = self.count.0.max(least),
                ("maxItems", Some(most)) => self.count.1 = self.count.1.min(most),
                // The format of a number is the name of a Rust type, which only serde enforces.
                ("format", _) if !self.types.has(Types::STRING) => {}
                // Of two tuples, the graph holds only one.
                ("prefixItems", _) if node.source["items"].is_array() => {
                    self.coverage = self.coverage.max(Coverage::Contextual);
                    continue;
                }
                (BINDS_DIGITS, _) if !self.types.has(Types::STRING) => continue,
                _ => {
                    let coverage = Coverage::of(keyword);
                    self.coverage = self.coverage.max(coverage);
                    if coverage != Coverage::Rules {
                        continue;
                    }
                }
            }
            limits.insert(keyword.clone(), limit.clone());
        }
        if !limits.is_empty() {
            self.limits.push(limits);
        }
    }
}

struct Builder<'g, 'a> {
    graph: &'g Graph<'a>,
    /// The sets of nodes found so far. A set's position here is the id of its choice, which ends recursion.
    found: IndexSet<Vec<NodeId>, RandomState>,
    variants_left: usize,
}

impl Builder<'_, '_> {
    /// The choice for the values that fit all of `nodes`.
    fn choice(&mut self, nodes: impl Iterator<Item = NodeId>) -> ChoiceId {
        let mut nodes: Vec<_> = nodes.collect();
        nodes.sort_unstable();
        nodes.dedup();
        self.found.insert_full(nodes).0
    }

    /// Adds one variant for each way through the unions of `nodes` that are not yet `decided`.
    fn expand(&mut self, nodes: &[NodeId], decided: &[&[NodeId]], variants: &mut Vec<Variant>) {
        let graph = self.graph;
        if self.variants_left == 0 || decided.len() > MAX_UNIONS {
            self.variants_left = self.variants_left.saturating_sub(1);
            return variants.push(Variant::any(Coverage::Unknown));
        }
        let parts = graph.conjuncts(nodes);
        let mut unions = parts.iter().flat_map(|&part| &graph[part].unions).map(Vec::as_slice);
        let is_decided = |union: &[NodeId]| decided.iter().any(|&known| std::ptr::eq(known, union));
        let Some(union) = unions.find(|union| !union.is_empty() && !is_decided(union)) else {
            self.variants_left -= 1;
            return variants.push(self.merge(parts));
        };
        for &branch in union {
            let is_last = self.variants_left == 0;
            self.expand(&[&parts[..], &[branch]].concat(), &[decided, &[union]].concat(), variants);
            if is_last {
                break;
            }
        }
    }

    fn merge(&mut self, parts: Vec<NodeId>) -> Variant {
        let graph = self.graph;
        let nodes: Vec<_> = parts.iter().map(|&part| &graph[part]).collect();
        let mut variant = Variant::any(Coverage::Fields);
        for node in &nodes {
            variant.types = variant.types & node.admitted_types();
            variant.is_exclusive |= !node.unions[1].is_empty();
            if let Some(allowed) = &node.values {
                restrict(&mut variant.values, allowed);
            }
            let is_dangling = node.reference.is_some_and(|reference| reference.target.is_none());
            if is_dangling || graph.resolver.needs_scope(node.source) {
                variant.coverage = Coverage::Unknown;
            }
        }
        if !variant.admits(&Value::Null) && self.is_nullable(&parts) {
            variant.types = variant.types | Types::NULL;
            if let Some(values) = &mut variant.values {
                values.push(Value::Null);
            }
        }
        for node in &nodes {
            variant.add_limits(node);
        }
        if variant.types.has(Types::OBJECT) {
            self.add_properties(&mut variant, &nodes);
        }
        if variant.types.has(Types::ARRAY) {
            self.add_items(&mut variant, &nodes);
        }
        Variant { parts, ..variant }
    }

    /// Whether a `nullable` overrules each of `parts` that would refuse null.
    fn is_nullable(&self, parts: &[NodeId]) -> bool {
        let nullable: Vec<_> = parts.iter().copied().filter(|&part| self.graph[part].is_nullable).collect();
        let overruled = self.graph.alternatives(&nullable);
        let others: Vec<_> = parts.iter().copied().filter(|part| !overruled.contains(part)).collect();
        // A part that is also reached by a way with no `nullable` on it still has its say.
        let binding = self.graph.conjuncts_for_null(&others);
        binding.into_iter().all(|part| self.graph[part].admitted_types().has(Types::NULL))
    }

    fn add_properties(&mut self, variant: &mut Variant, nodes: &[&Node<'_>]) {
        let graph = self.graph;
        // Which keys match a pattern is left to the validator, and so are those that match none.
        let unlisted =
            |node: &Node<'_>| node.additional_properties.filter(|_| node.pattern_properties.is_empty());
        let required: IndexSet<_, RandomState> = nodes.iter().flat_map(|node| &node.required).collect();
        // A key that only a condition lists is known too, though nothing is known here of its value.
        let conditional: Vec<_> =
            nodes.iter().flat_map(|node| node.conditions.iter().chain(&node.outcomes)).copied().collect();
        let listing =
            nodes.iter().copied().chain(graph.conjuncts(&conditional).into_iter().map(|id| &graph[id]));
        let mut names: IndexSet<_, RandomState> = listing.flat_map(|node| node.properties.keys()).collect();
        names.extend(&required);
        for name in names {
            let own =
                || nodes.iter().filter_map(|node| node.properties.get(name).copied().or(unlisted(node)));
            variant.properties.push(Property {
                name: (*name).to_owned(),
                choice: self.choice(own()),
                required: required.contains(name),
                default: own().find_map(|id| graph[id].default).cloned().map(Box::new),
            });
            let aliases = own().filter_map(|id| graph[id].get(ALIASES)?.as_array()).flatten();
            let aliases = aliases.filter_map(Value::as_str);
            variant.shown_names.extend(aliases.map(|alias| (alias.to_owned(), (*name).to_owned())));
            if !suits_gemini(name) {
                variant.shown_names.push((legal_name(name), (*name).to_owned()));
            }
        }

        let is_arguments = nodes.iter().any(|node| node.is_root);
        variant.other_keys =
            nodes.iter().map(|node| node.other_keys(is_arguments)).fold(OtherKeys::Free, Ord::max);
        let others = nodes.iter().filter_map(|node| unlisted(node));
        variant.others = (!variant.other_keys.is_closed()).then(|| self.choice(others));
    }

    fn add_items(&mut self, variant: &mut Variant, nodes: &[&Node<'_>]) {
        for index in 0..nodes.iter().map(|node| node.first_items.len()).max().unwrap_or(0) {
            let member = nodes.iter().filter_map(|node| node.first_items.get(index).copied().or(node.items));
            variant.first_items.push(self.choice(member));
        }
        variant.items = self.choice(nodes.iter().filter_map(|node| node.items));
    }
}
