//! Simplifies a schema's graph to a [`Shape`], in bounded time and space.

use serde_json::Value;

use super::keywords::{self, Target};
use super::overlap::may_overlap;
use super::shape::{Others, Shape, dedup};
use super::{Author, Written};
use crate::engine::schema::graph::{Graph, Node, NodeId, OtherKeys, Reference};
use crate::engine::schema::{JsonType, Types, refs};

/// Arguments may nest no deeper, and the limit also bounds our own stack.
const MAX_NESTING: usize = 64;

/// How many bytes of schema text inlining may add, beyond twice the length of the schema itself.
const INLINE_BYTES: usize = 64 * 1024;

/// How many references may be open at once, tried in turn until the result fits. Starting over with a lower
/// limit cuts every parameter at the same depth, where stopping midway would starve the last ones.
const CHAIN_LIMITS: [usize; 7] = [24, 12, 6, 4, 3, 2, 1];

const EXACTLY_ONE: &str = "Must fit exactly one of its forms.";
const INNER_CHOICE: &str = "Some of its forms exclude each other.";

/// How much of a recursive type is spelled out.
#[derive(Clone, Copy)]
pub(super) struct Unrolling {
    /// How many times one type may appear along one path.
    times: usize,
    /// How many references may be open at once.
    chain: usize,
}

impl Unrolling {
    pub(super) const FULL: Self = Self { times: 3, chain: usize::MAX };

    /// Less and less, for a schema that would be shown too large.
    pub(super) const SHORTER: [Self; 6] = [
        Self { times: 2, ..Self::FULL },
        Self { times: 1, ..Self::FULL },
        Self { times: 1, chain: 3 },
        Self { times: 1, chain: 2 },
        Self { times: 1, chain: 1 },
        Self { times: 1, chain: 0 },
    ];
}

pub(super) struct Simplified {
    pub(super) root: Shape,
    /// The shapes that references name. There are none unless recursion is kept as references.
    pub(super) definitions: Vec<(String, Shape)>,
    pub(super) notices: Vec<String>,
    pub(super) is_recursive: bool,
}

pub(super) fn read(
    Written { schema, author, .. }: Written<'_>,
    target: Target,
    unrolling: Unrolling,
) -> Simplified {
    let graph = Graph::new(schema);
    let budget = INLINE_BYTES + 2 * schema.to_string().len();
    let attempt = |chain_limit: usize| {
        let mut simplifier = Simplifier {
            graph: &graph,
            target,
            author,
            unrolled: unrolling.times,
            is_recursive: false,
            chain_limit: chain_limit.min(unrolling.chain),
            budget: Some(budget),
            open: Vec::new(),
            nesting: 0,
            level: 0,
            referred: Vec::new(),
            notices: Vec::new(),
        };
        (simplifier.document(), simplifier.budget.is_some())
    };
    let fitting = CHAIN_LIMITS.into_iter().map(attempt).find(|(_, fits)| *fits);
    fitting.unwrap_or_else(|| attempt(0)).0
}

struct Simplifier<'a> {
    graph: &'a Graph<'a>,
    target: Target,
    author: Author,
    unrolled: usize,
    is_recursive: bool,
    chain_limit: usize,
    /// The bytes that inlining may still add; `None` once they are spent, after which no reference is
    /// followed.
    budget: Option<usize>,
    /// The schemas being inlined, each with the `level` at which it began.
    open: Vec<(NodeId, usize)>,
    /// The depth in the schema.
    nesting: usize,
    /// The depth in the value that the schema describes.
    level: usize,
    referred: Vec<(String, NodeId)>,
    notices: Vec<String>,
}

impl Simplifier<'_> {
    fn document(&mut self) -> Simplified {
        let root = self.inline(Graph::START);
        let mut definitions = Vec::new();
        while let Some((name, target)) = self.referred.get(definitions.len()).cloned() {
            definitions.push((name, self.inline(target)));
        }
        Simplified {
            root,
            definitions,
            notices: std::mem::take(&mut self.notices),
            is_recursive: self.is_recursive,
        }
    }

    fn inline(&mut self, target: NodeId) -> Shape {
        self.open.push((target, self.level));
        let shape = self.shape(target);
        self.open.pop();
        shape
    }

    /// The shape of a property or an item.
    fn inner(&mut self, id: NodeId) -> Shape {
        self.level += 1;
        let shape = self.shape(id);
        self.level -= 1;
        shape
    }

    /// The shape of a listed property.
    fn property(&mut self, id: NodeId) -> Shape {
        let shape = self.inner(id);
        let default = shape.default.as_ref().or(self.graph[id].get("default"));
        let null_differs = match self.author {
            // An `Option` reads both as `None`. Telling them apart takes a default, be it serde's null one.
            Author::Rust => default.is_some(),
            // A function's parameter that defaults to null gets null either way. The field of an object
            // can still be asked whether it was set, as partial updates do.
            Author::Other => self.level > 0 || default.is_none_or(|default| !default.is_null()),
        };
        Shape { null_differs, ..shape }
    }

    fn shape(&mut self, id: NodeId) -> Shape {
        let node = &self.graph[id];
        if !node.source.is_object() && !node.source.is_boolean() {
            return self.give_up("a schema is neither an object nor a boolean, and is shown as any value");
        }
        if self.nesting == MAX_NESTING {
            return self.give_up(format!("the schema is shown only to a depth of {MAX_NESTING}"));
        }
        self.nesting += 1;
        let mut shape = self.scalars(node);
        self.array(node, &mut shape);
        self.object(node, &mut shape);
        let mut shape = self.combinators(node, shape);
        shape.null |= node.is_nullable;
        self.nesting -= 1;
        shape
    }

    fn give_up(&mut self, notice: impl Into<String>) -> Shape {
        self.notices.push(notice.into());
        Shape::any()
    }

    fn scalars(&mut self, node: &Node<'_>) -> Shape {
        let mut shape = self.typed(node);
        shape.null = node.admitted_types().has(Types::NULL);
        shape.values.clone_from(&node.values);
        // The title of anything but a constant only repeats the name of a type or a field.
        let title = node.source.get("const").and(node.source.get("title"));
        shape.description =
            node.source.get("description").or(title).and_then(Value::as_str).map(str::to_owned);
        shape.default = node.default.cloned();
        for (keyword, value) in node.keywords() {
            if keywords::is_limit(keyword, value) {
                shape.limits.insert(keyword.clone(), value.clone());
            } else {
                shape.notes.extend(keywords::remark(keyword, value));
            }
        }
        shape.settled()
    }

    fn typed(&mut self, node: &Node<'_>) -> Shape {
        if let Some(name) = node.unknown_type {
            return self.give_up(format!("{name} is not a JSON Schema type, and is left out"));
        }
        let null = node.is_nullable || node.types.is_none_or(|types| types.has(Types::NULL));
        Shape { types: node.types.map(|types| types & Types::NOT_NULL), null, ..Shape::default() }
    }

    /// A tuple becomes an array of any of its members, with their order in words.
    fn array(&mut self, node: &Node<'_>, shape: &mut Shape) {
        if node.first_items.is_empty() {
            shape.items = node.items.map(|items| Box::new(self.inner(items)));
            return;
        }
        let mut items: Vec<_> = node.first_items.iter().map(|&member| self.inner(member)).collect();
        let name = |item: &Shape| item.types.and_then(Types::sole_name).map_or("value", JsonType::name);
        shape.notes.push(format!("In order: {}.", items.iter().map(name).collect::<Vec<_>>().join(", ")));
        if node.source["maxItems"].as_u64().is_none_or(|max| max > items.len() as u64) {
            items.push(node.items.map_or_else(Shape::any, |rest| self.inner(rest)));
        }
        shape.items = Some(Box::new(Shape::union(items)));
    }

    fn object(&mut self, node: &Node<'_>, shape: &mut Shape) {
        shape.properties =
            node.properties.iter().map(|(&name, &id)| (name.to_owned(), self.property(id))).collect();
        shape.required = node.required.iter().map(|&name| name.to_owned()).collect();
        dedup(&mut shape.required);
        if node.other_keys(node.is_root) >= OtherKeys::Allowed {
            let mut others: Vec<_> = node.pattern_properties.iter().map(|&id| self.inner(id)).collect();
            others.push(node.additional_properties.map_or_else(Shape::any, |id| self.inner(id)));
            let others = Shape::union(others);
            shape.others =
                if others.is_never() { Others::Refused } else { Others::Allowed(Box::new(others)) };
        }
    }

    fn combinators(&mut self, node: &Node<'_>, mut shape: Shape) -> Shape {
        for reference in node.reference.into_iter().chain(node.dynamic_reference) {
            shape = shape.and(self.follow(reference));
        }
        for &part in &node.all_of {
            shape = shape.and(self.shape(part));
        }
        for (branches, is_exclusive) in
            node.unions.iter().zip([false, true]).filter(|(all, _)| !all.is_empty())
        {
            let branches: Vec<_> = branches.iter().map(|&branch| self.shape(branch)).collect();
            // The branches of a Rust enum are apart, and a result is not a model's to write.
            if is_exclusive
                && self.author == Author::Other
                && self.target != Target::Output
                && may_overlap(&branches)
            {
                shape.notes.push(EXACTLY_ONE.to_owned());
            } else if branches
                .iter()
                .flat_map(|one| &one.notes)
                .any(|note| note == EXACTLY_ONE || note == INNER_CHOICE)
            {
                // Nested unions are shown as one, which would lose the inner one's words.
                shape.notes.push(INNER_CHOICE.to_owned());
            }
            shape = shape.and(Shape::union(branches));
        }
        // A condition cannot be shown, but the properties it brings in must be, or no model could send them.
        for &outcome in &node.outcomes {
            let mut properties = self.shape(outcome).collapsed().properties;
            for (_, property) in &mut properties {
                property.partial = true;
            }
            shape = shape.and(Shape { properties, ..Shape::any() });
        }
        shape
    }

    fn follow(&mut self, Reference { text, target }: Reference<'_>) -> Shape {
        let Some(target) = target else {
            return self.give_up(format!("`$ref` to `{text}` leads nowhere in this schema; define it there"));
        };
        let visits = || self.open.iter().filter(|(open, _)| *open == target);
        if visits().any(|(_, level)| *level == self.level) {
            return self.give_up(format!("`$ref` to `{text}` leads only back to itself"));
        }
        let label = refs::label(text);
        let visits = visits().count();
        self.is_recursive |= visits > 0;
        // Only OpenAI's strict mode takes references. For the other targets a recursive type is unrolled.
        if visits > 0 && self.target == Target::OpenAiStrict {
            return self.refer(label, target);
        }
        if visits == self.unrolled {
            let levels = if visits == 1 { "level" } else { "levels" };
            self.notices.push(format!("`{text}` is recursive, and is shown only {visits} {levels} deep"));
        } else if self.open.len() <= self.chain_limit && self.afford(target) {
            return self.inline(target);
        } else {
            self.notices
                .push("the references are too large to inline in full, so inner types are left open".into());
        }
        let mut outline = self.typed(&self.graph[target]);
        let note = if visits > 0 { "Nests further in the same way." } else { &format!("Of type {label}.") };
        outline.notes.push(note.to_owned());
        outline
    }

    fn afford(&mut self, target: NodeId) -> bool {
        self.budget =
            self.budget.and_then(|left| left.checked_sub(self.graph[target].source.to_string().len()));
        self.budget.is_some()
    }

    fn refer(&mut self, mut name: String, target: NodeId) -> Shape {
        if let Some((known, _)) = self.referred.iter().find(|(_, known)| *known == target) {
            name.clone_from(known);
        } else {
            if self.referred.iter().any(|(known, _)| *known == name) {
                // A label has no hyphen, so no other definition has this name.
                name = format!("{name}-{}", self.referred.len());
            }
            self.referred.push((name.clone(), target));
        }
        let names_null =
            |node: &Node<'_>| node.is_nullable || node.types.is_some_and(|types| types.has(Types::NULL));
        let null = self.graph.alternatives(&[target]).into_iter().any(|id| names_null(&self.graph[id]));
        Shape { reference: Some(name), null, ..Shape::default() }
    }
}
