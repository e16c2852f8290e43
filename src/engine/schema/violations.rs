//! Finds where a value breaks its schema, once the validator has said that it does.
//!
//! The validator's own report holds the failures of every branch of every union, so its size is exponential
//! in the depth of a recursive value. This walk judges each part of the value once by each subschema, and
//! keeps of a union only the branch that the value comes nearest to. Keywords that hold no subschema are
//! still judged by the validator.

use std::cmp::Reverse;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use jsonschema::{ValidationError, Validator};
use serde_json::{Map, Value, json};

use super::graph::{Graph, NodeId};
use super::types::Types;
use super::validator::compile;
use super::walk::{Holds, holds};
use crate::sys::json::pointer::step;

/// How many subschemas may be open at once. The limit bounds the stack.
const MAX_NESTING: usize = 600;

/// One way in which a value breaks its schema.
pub(in crate::engine) enum Violation<'a> {
    Keyword(&'a ValidationError<'a>),
    /// The value fits no branch of a union, and is no nearer to one than to another.
    NoBranch(&'a Value),
    Other(&'static str),
}

/// Reports each violation with the JSON pointer of its place in `value`.
pub(in crate::engine) fn violations(
    schema: &Value,
    value: &Value,
    report: &mut dyn FnMut(&str, Violation<'_>),
) {
    let graph = Graph::new(schema);
    let mut walk = Walk {
        graph: &graph,
        rules: HashMap::default(),
        patterns: HashMap::default(),
        known: HashMap::default(),
        nesting: 0,
    };
    if let Some(failure) = walk.check(Graph::START, value) {
        walk.report(&failure, value, "", &mut HashSet::default(), report);
    }
}

/// Why one value does not fit one subschema.
#[derive(Default)]
struct Failure {
    causes: Vec<Cause>,
    /// How far below the value the first violation lies.
    depth: usize,
    count: usize,
}

enum Cause {
    /// The node's keywords that hold no subschema.
    Keywords(NodeId),
    NoBranch,
    Other(&'static str),
    /// Another subschema of the same value.
    Part(Rc<Failure>),
    Key(String, Rc<Failure>),
    Item(usize, Rc<Failure>),
}

/// `None` stands for a value that fits.
type Verdict = Option<Rc<Failure>>;

impl Failure {
    fn add(&mut self, cause: Cause) {
        let (depth, count) = match &cause {
            Cause::Part(inner) => (inner.depth, inner.count),
            Cause::Key(_, inner) | Cause::Item(_, inner) => (inner.depth + 1, inner.count),
            _ => (0, 1),
        };
        self.depth = if self.causes.is_empty() { depth } else { self.depth.min(depth) };
        self.count = self.count.saturating_add(count);
        self.causes.push(cause);
    }
}

impl Extend<Cause> for Failure {
    fn extend<I: IntoIterator<Item = Cause>>(&mut self, causes: I) {
        for cause in causes {
            self.add(cause);
        }
    }
}

struct Walk<'a> {
    graph: &'a Graph<'a>,
    rules: HashMap<NodeId, Option<Validator>>,
    patterns: HashMap<&'a str, Option<Validator>>,
    /// The verdicts so far, by subschema and by the address of the value.
    known: HashMap<(NodeId, *const Value), Verdict>,
    nesting: usize,
}

impl<'a> Walk<'a> {
    fn check(&mut self, id: NodeId, value: &Value) -> Verdict {
        if self.nesting == MAX_NESTING || value.is_null() && self.graph[id].is_nullable {
            return None;
        }
        let key = (id, std::ptr::from_ref(value));
        if let Some(verdict) = self.known.get(&key) {
            return verdict.clone();
        }
        // A reference that leads back to itself finds this entry, and ends.
        self.known.insert(key, None);
        self.nesting += 1;
        let mut failure = Failure::default();
        if self.graph[id].source == false {
            failure.add(Cause::Other("no value is allowed here"));
        } else if self.rules(id).is_some_and(|rules| !rules.is_valid(value)) {
            failure.add(Cause::Keywords(id));
        }
        self.combinators(id, value, &mut failure);
        match value {
            Value::Object(object) => self.object(id, value, object, &mut failure),
            Value::Array(items) => self.array(id, value, items, &mut failure),
            _ => {}
        }
        self.nesting -= 1;
        let verdict = (!failure.causes.is_empty()).then(|| Rc::new(failure));
        if verdict.is_some() {
            self.known.insert(key, verdict.clone());
        } else if !value.is_object() && !value.is_array() && self.graph[id].is_leaf() {
            // This verdict is as cheap to find again as to look up, and a long array has millions of them.
            self.known.remove(&key);
        }
        verdict
    }

    fn fits(&mut self, id: NodeId, value: &Value) -> bool {
        self.check(id, value).is_none()
    }

    /// The validator of the node's keywords that hold no subschema.
    fn rules(&mut self, id: NodeId) -> Option<&Validator> {
        let graph = self.graph;
        let build = || {
            let own =
                graph[id].keywords().filter(|(key, _)| holds(key) == Holds::Data && !key.starts_with('$'));
            let mut own: Map<_, _> = own.map(|(key, value)| (key.clone(), value.clone())).collect();
            if own.is_empty() {
                return None;
            }
            own.extend(
                graph[Graph::START].source.get("$schema").map(|draft| ("$schema".into(), draft.clone())),
            );
            compile(&own.into()).ok()
        };
        self.rules.entry(id).or_insert_with(build).as_ref()
    }

    fn under(&self, id: NodeId, keyword: &str) -> Option<NodeId> {
        self.graph.id_of(self.graph[id].get(keyword)?)
    }

    fn entries(&self, id: NodeId, keyword: &str) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        self.graph[id].get(keyword).and_then(Value::as_object).into_iter().flatten()
    }

    /// The subschemas that the node has for the value of `key`.
    fn schemas_of(&mut self, id: NodeId, key: &str) -> Vec<NodeId> {
        let node = &self.graph[id];
        let mut schemas = Vec::from_iter(node.properties.get(key).copied());
        for (pattern, schema) in self.entries(id, "patternProperties") {
            let matcher =
                self.patterns.entry(pattern).or_insert_with(|| compile(&json!({ "pattern": pattern })).ok());
            if matcher.as_ref().is_some_and(|matcher| matcher.is_valid(&key.into())) {
                schemas.extend(self.graph.id_of(schema));
            }
        }
        if schemas.is_empty() {
            schemas.extend(node.additional_properties);
        }
        schemas
    }

    fn object(&mut self, id: NodeId, value: &Value, object: &Map<String, Value>, failure: &mut Failure) {
        // A part that fails evaluates no key, and to report each key for that would bury the cause.
        let rest = self.under(id, "unevaluatedProperties").filter(|_| failure.causes.is_empty());
        let applied = if rest.is_some() { self.applied(id, value) } else { Vec::new() };
        for (key, inner) in object {
            let mut schemas = self.schemas_of(id, key);
            let mut evaluates = |other: NodeId| {
                !self.schemas_of(other, key).is_empty()
                    || other != id && self.under(other, "unevaluatedProperties").is_some()
            };
            schemas.extend(rest.filter(|_| !applied.iter().any(|&other| evaluates(other))));
            for schema in schemas {
                failure.extend(self.check(schema, inner).map(|inner| Cause::Key(key.clone(), inner)));
            }
            if self.under(id, "propertyNames").is_some_and(|names| !self.name_fits(names, key)) {
                let mut name = Failure::default();
                name.add(Cause::Other("the schema does not allow a key of this name"));
                failure.add(Cause::Key(key.clone(), Rc::new(name)));
            }
        }
        for (_, needed) in self.dependencies(id, value) {
            if let Some(names) = needed.as_array() {
                let is_missing =
                    names.iter().filter_map(Value::as_str).any(|name| !object.contains_key(name));
                failure.extend(
                    is_missing.then_some(Cause::Other("a key that goes with a given one is missing")),
                );
            } else if let Some(schema) = self.graph.id_of(needed) {
                failure.extend(self.check(schema, value).map(Cause::Part));
            }
        }
    }

    /// What the keys that `value` has ask of it.
    fn dependencies(&self, id: NodeId, value: &Value) -> Vec<(&'a String, &'a Value)> {
        let all = self.entries(id, "dependentSchemas").chain(self.entries(id, "dependencies"));
        all.filter(|(key, _)| value.get(key).is_some()).collect()
    }

    /// A name is a value only for the moment, so verdicts on its address must not be kept.
    fn name_fits(&mut self, id: NodeId, name: &str) -> bool {
        let known = std::mem::take(&mut self.known);
        let fits = self.fits(id, &name.into());
        self.known = known;
        fits
    }

    fn array(&mut self, id: NodeId, value: &Value, items: &[Value], failure: &mut Failure) {
        let graph = self.graph;
        let own = |id: NodeId, index: usize| graph[id].first_items.get(index).copied().or(graph[id].items);
        let rest = self.under(id, "unevaluatedItems").filter(|_| failure.causes.is_empty());
        let applied = if rest.is_some() { self.applied(id, value) } else { Vec::new() };
        for (index, item) in items.iter().enumerate() {
            let mut evaluates = |other: NodeId| {
                own(other, index).is_some()
                    || other != id && self.under(other, "unevaluatedItems").is_some()
                    || self.under(other, "contains").is_some_and(|wanted| self.fits(wanted, item))
            };
            let rest = rest.filter(|_| !applied.iter().any(|&other| evaluates(other)));
            if let Some(schema) = own(id, index).or(rest) {
                failure.extend(self.check(schema, item).map(|inner| Cause::Item(index, inner)));
            }
        }
        if let Some(wanted) = self.under(id, "contains") {
            let found = items.iter().filter(|item| self.fits(wanted, item)).count() as u64;
            let bound = |keyword| graph[id].get(keyword).and_then(Value::as_u64);
            if found < bound("minContains").unwrap_or(1) {
                failure.add(Cause::Other("too few items are of the kind that the array must contain"));
            } else if bound("maxContains").is_some_and(|most| found > most) {
                failure.add(Cause::Other("too many items are of the kind that the array must contain"));
            }
        }
    }

    /// The subschemas that `value` must also fit, unions apart.
    fn parts(&mut self, id: NodeId, value: &Value) -> Vec<NodeId> {
        let node = &self.graph[id];
        let mut parts = node.all_of.clone();
        parts.extend(node.reference.iter().chain(&node.dynamic_reference).filter_map(|one| one.target));
        if let Some(test) = self.under(id, "if") {
            let outcome = if self.fits(test, value) { "then" } else { "else" };
            parts.extend(self.under(id, outcome));
        }
        parts
    }

    /// Lists `id` and the subschemas that describe `value` on its behalf.
    fn applied(&mut self, id: NodeId, value: &Value) -> Vec<NodeId> {
        let graph = self.graph;
        let mut found = HashSet::default();
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            if found.insert(id) {
                pending.extend(self.parts(id, value));
                pending.extend(self.dependencies(id, value).iter().filter_map(|(_, one)| graph.id_of(one)));
                let optional = graph[id].unions.iter().flatten().copied().chain(self.under(id, "if"));
                pending.extend(optional.filter(|&one| self.fits(one, value)));
            }
        }
        found.into_iter().collect()
    }

    fn combinators(&mut self, id: NodeId, value: &Value, failure: &mut Failure) {
        for part in self.parts(id, value) {
            failure.extend(self.check(part, value).map(Cause::Part));
        }
        if self.under(id, "not").is_some_and(|refused| self.fits(refused, value)) {
            failure.add(Cause::Other("the value is of a form that the schema rules out"));
        }
        let graph = self.graph;
        for (branches, is_exclusive) in graph[id].unions.iter().zip([false, true]) {
            let failed: Vec<_> =
                branches.iter().filter_map(|&one| Some((one, self.check(one, value)?))).collect();
            match branches.len() - failed.len() {
                0 if !branches.is_empty() => failure.add(self.nearest(failed, value)),
                2.. if is_exclusive => {
                    failure.add(Cause::Other(
                        "fits more than one of the allowed forms; give the keys of only one",
                    ));
                }
                _ => {}
            }
        }
    }

    /// The failure of the branch that `value` was most likely meant for. That branch takes the value's type,
    /// knows most of its keys, and is satisfied the furthest down.
    fn nearest(&self, failed: Vec<(NodeId, Rc<Failure>)>, value: &Value) -> Cause {
        let graph = self.graph;
        let rank = |(id, failure): (NodeId, Rc<Failure>)| {
            let parts = graph.conjuncts(&[id]);
            let is_other_type = parts.iter().any(|&part| !graph[part].admitted_types().has(Types::of(value)));
            let is_known =
                |key: &&String| parts.iter().any(|&part| graph[part].properties.contains_key(key.as_str()));
            let known = value.as_object().map_or(0, |object| object.keys().filter(is_known).count());
            ((is_other_type, Reverse(known), Reverse(failure.depth), failure.count), failure)
        };
        let mut ranked: Vec<_> = failed.into_iter().map(rank).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        match &ranked[..] {
            [(first, failure), (second, _), ..] if first == second && failure.depth == 0 => Cause::NoBranch,
            [(_, failure), ..] => Cause::Part(Rc::clone(failure)),
            [] => Cause::NoBranch,
        }
    }

    /// A failure that several ways lead to is `told` only once.
    fn report(
        &mut self,
        failure: &Rc<Failure>,
        value: &Value,
        at: &str,
        told: &mut HashSet<*const Failure>,
        report: &mut dyn FnMut(&str, Violation<'_>),
    ) {
        if !told.insert(Rc::as_ptr(failure)) {
            return;
        }
        for cause in &failure.causes {
            match cause {
                Cause::Keywords(id) => {
                    for error in self.rules(*id).into_iter().flat_map(|rules| rules.iter_errors(value)) {
                        report(at, Violation::Keyword(&error));
                    }
                }
                Cause::NoBranch => report(at, Violation::NoBranch(value)),
                Cause::Other(words) => report(at, Violation::Other(words)),
                Cause::Part(inner) => self.report(inner, value, at, told, report),
                Cause::Key(key, inner) => {
                    self.report(inner, &value[key], &format!("{at}/{}", step(key)), told, report)
                }
                Cause::Item(index, inner) => {
                    self.report(inner, &value[index], &format!("{at}/{index}"), told, report)
                }
            }
        }
    }
}
