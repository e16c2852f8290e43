//! Reads any draft of JSON Schema into a [`Shape`], in bounded time and space.

use std::ptr;

use serde_json::{Map, Value};

use super::keywords;
use super::refs::{self, Resolver};
use super::shape::{Kind, Others, Shape, dedup};

type Schema = Map<String, Value>;

/// Arguments may nest no deeper, and it bounds our own stack.
const MAX_NESTING: usize = 64;

/// How many bytes of schema text inlining may add, beyond twice the length of the schema itself.
const INLINE_BYTES: usize = 64 * 1024;

/// How many references may be open at once, tried in turn until the result fits. Starting over with a lower
/// limit cuts every parameter at the same depth, where stopping midway would starve the last ones.
const CHAIN_LIMITS: [usize; 7] = [24, 12, 6, 4, 3, 2, 1];

/// How many times a recursive type is spelled out along one path.
const UNROLLED: usize = 3;

/// What becomes of a type that contains itself.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Recursion {
    Unroll,
    Refer,
}

pub(super) struct Reading {
    pub(super) root: Shape,
    /// What references name. Empty unless they were asked for.
    pub(super) definitions: Vec<(String, Shape)>,
    pub(super) notices: Vec<String>,
}

pub(super) fn read(schema: &Value, recursion: Recursion) -> Reading {
    let resolver = Resolver::new(schema);
    let budget = INLINE_BYTES + 2 * schema.to_string().len();
    let attempt = |chain_limit| {
        let mut reader = Reader {
            resolver: &resolver,
            recursion,
            chain_limit,
            budget: Some(budget),
            open: Vec::new(),
            nesting: 0,
            level: 0,
            referred: Vec::new(),
            notices: Vec::new(),
        };
        (reader.document(schema), reader.budget.is_some())
    };
    let fitting = CHAIN_LIMITS.into_iter().map(attempt).find(|(_, fits)| *fits);
    fitting.unwrap_or_else(|| attempt(0)).0
}

struct Reader<'r, 'a> {
    resolver: &'r Resolver<'a>,
    recursion: Recursion,
    chain_limit: usize,
    /// `None` once overspent, after which no reference is followed.
    budget: Option<usize>,
    /// The schemas being inlined, each with the `level` at which it began.
    open: Vec<(&'a Value, usize)>,
    /// Depth in the schema.
    nesting: usize,
    /// Depth in the value that the schema describes.
    level: usize,
    referred: Vec<(String, &'a Value)>,
    notices: Vec<String>,
}

impl<'a> Reader<'_, 'a> {
    fn document(&mut self, schema: &'a Value) -> Reading {
        let root = self.inline(schema);
        let mut definitions = Vec::new();
        while let Some((name, target)) = self.referred.get(definitions.len()).cloned() {
            definitions.push((name, self.inline(target)));
        }
        Reading { root, definitions, notices: std::mem::take(&mut self.notices) }
    }

    fn inline(&mut self, target: &'a Value) -> Shape {
        self.open.push((target, self.level));
        let shape = self.shape(target);
        self.open.pop();
        shape
    }

    /// The shape of a property or an item.
    fn inner(&mut self, schema: &'a Value) -> Shape {
        self.level += 1;
        let shape = self.shape(schema);
        self.level -= 1;
        shape
    }

    fn shape(&mut self, schema: &'a Value) -> Shape {
        let schema = match schema {
            Value::Object(schema) => schema,
            Value::Bool(true) => return Shape::any(),
            Value::Bool(false) => return Shape::never(),
            _ => {
                return self
                    .give_up("a schema is neither an object nor a boolean, and is shown as any value");
            }
        };
        if self.nesting == MAX_NESTING {
            return self.give_up(format!("the schema is shown only to a depth of {MAX_NESTING}"));
        }
        self.nesting += 1;
        let mut shape = self.scalars(schema);
        self.array(schema, &mut shape);
        self.object(schema, &mut shape);
        let mut shape = self.combinators(schema, shape);
        shape.null |= schema.get("nullable") == Some(&Value::Bool(true));
        self.nesting -= 1;
        shape
    }

    fn give_up(&mut self, notice: impl Into<String>) -> Shape {
        self.notices.push(notice.into());
        Shape::any()
    }

    fn scalars(&mut self, schema: &Schema) -> Shape {
        let mut shape = self.typed(schema);
        let constant = schema.get("const").map(std::slice::from_ref);
        if let Some(values) = constant.or_else(|| Some(schema.get("enum")?.as_array()?)) {
            shape.null &= values.contains(&Value::Null);
            shape.choices = Some(values.to_vec());
        }
        // Elsewhere a title only repeats the name of a type or a field.
        let title = constant.and_then(|_| schema.get("title"));
        shape.description = schema.get("description").or(title).and_then(Value::as_str).map(str::to_owned);
        shape.default = schema.get("default").filter(|default| !default.is_null()).cloned();
        for (keyword, value) in schema {
            if keywords::is_limit(keyword, value) {
                shape.limits.insert(keyword.clone(), value.clone());
            } else {
                shape.notes.extend(keywords::remark(keyword, value));
            }
        }
        shape.settled()
    }

    fn typed(&mut self, schema: &Schema) -> Shape {
        let names = match schema.get("type") {
            None => return Shape::any(),
            Some(Value::Array(names)) => names.as_slice(),
            Some(name) => std::slice::from_ref(name),
        };
        let mut kinds = Vec::new();
        for name in names.iter().filter(|name| *name != "null") {
            match name.as_str().and_then(Kind::named) {
                Some(kind) => kinds.push(kind),
                None => return self.give_up(format!("{name} is not a JSON Schema type, and is left out")),
            }
        }
        Shape {
            kinds: Some(Kind::set(kinds)),
            null: names.iter().any(|name| name == "null"),
            ..Shape::default()
        }
    }

    /// A tuple becomes an array of any of its members, with their order in words.
    fn array(&mut self, schema: &'a Schema, shape: &mut Shape) {
        let (members, rest) = match (schema.get("prefixItems"), schema.get("items")) {
            (_, Some(Value::Array(members))) => (members, schema.get("additionalItems")),
            (Some(Value::Array(members)), rest) => (members, rest),
            (_, items) => {
                shape.items = items.map(|items| Box::new(self.inner(items)));
                return;
            }
        };
        let mut items: Vec<_> = members.iter().map(|member| self.inner(member)).collect();
        let kinds: Vec<_> = items.iter().map(kind_in_words).collect();
        if !kinds.is_empty() {
            shape.notes.push(format!("In order: {}.", kinds.join(", ")));
        }
        if schema.get("maxItems").and_then(Value::as_u64).is_none_or(|max| max > members.len() as u64) {
            items.push(rest.map_or_else(Shape::any, |rest| self.inner(rest)));
        }
        shape.items = Some(Box::new(Shape::union(items)));
    }

    fn object(&mut self, schema: &'a Schema, shape: &mut Shape) {
        let entries = |keyword| schema.get(keyword).and_then(Value::as_object).into_iter().flatten();
        shape.properties =
            entries("properties").map(|(name, inner)| (name.clone(), self.inner(inner))).collect();
        shape.required =
            list(schema, "required").iter().filter_map(Value::as_str).map(str::to_owned).collect();
        dedup(&mut shape.required);

        let mut others: Vec<_> = entries("patternProperties").map(|(_, inner)| self.inner(inner)).collect();
        let unevaluated = schema.get("unevaluatedProperties").is_some_and(|rest| rest != false);
        match schema.get("additionalProperties") {
            Some(rest) => others.push(self.inner(rest)),
            None if unevaluated || !others.is_empty() => others.push(Shape::any()),
            None => return,
        }
        let others = Shape::union(others);
        shape.others = if others.is_never() { Others::Refused } else { Others::Allowed(Box::new(others)) };
    }

    fn combinators(&mut self, schema: &'a Schema, mut shape: Shape) -> Shape {
        for keyword in ["$ref", "$dynamicRef"] {
            if let Some(Value::String(reference)) = schema.get(keyword) {
                shape = shape.and(self.follow(reference));
            }
        }
        for part in list(schema, "allOf") {
            shape = shape.and(self.shape(part));
        }
        for alternatives in [list(schema, "anyOf"), list(schema, "oneOf")] {
            if !alternatives.is_empty() {
                shape = shape.and(Shape::union(alternatives.iter().map(|one| self.shape(one)).collect()));
            }
        }
        // A condition cannot be shown, but the properties it brings in must be, or no model could send them.
        let outcomes = ["then", "else"].into_iter().filter_map(|keyword| schema.get(keyword));
        for outcome in outcomes.filter(|_| schema.contains_key("if")) {
            let mut properties = self.shape(outcome).collapsed().properties;
            properties.iter_mut().for_each(|(_, property)| property.partial = true);
            shape = shape.and(Shape { properties, ..Shape::any() });
        }
        shape
    }

    fn follow(&mut self, reference: &str) -> Shape {
        let Some(target) = self.resolver.resolve(reference) else {
            return self
                .give_up(format!("`$ref` to `{reference}` leads nowhere in this schema; define it there"));
        };
        let visits = || self.open.iter().filter(|(open, _)| ptr::eq(*open, target));
        if visits().any(|(_, level)| *level == self.level) {
            return self.give_up(format!("`$ref` to `{reference}` leads only back to itself"));
        }
        let (label, visits) = (refs::label(reference), visits().count());
        if visits > 0 && self.recursion == Recursion::Refer {
            return self.refer(label, target);
        }
        if visits == UNROLLED {
            self.notices
                .push(format!("`{reference}` is recursive, and is shown only {UNROLLED} levels deep"));
        } else if self.open.len() <= self.chain_limit && self.afford(target) {
            return self.inline(target);
        } else {
            self.notices
                .push("the references are too large to inline in full, so inner types are left open".into());
        }
        let mut outline = target.as_object().map_or_else(Shape::any, |target| self.typed(target));
        outline.notes.push(if visits > 0 {
            "Nests further in the same way.".to_owned()
        } else {
            format!("Of type {label}.")
        });
        outline
    }

    fn afford(&mut self, target: &Value) -> bool {
        self.budget = self.budget.and_then(|left| left.checked_sub(target.to_string().len()));
        self.budget.is_some()
    }

    fn refer(&mut self, mut name: String, target: &'a Value) -> Shape {
        if let Some((known, _)) = self.referred.iter().find(|(_, known)| ptr::eq(*known, target)) {
            name.clone_from(known);
        } else {
            if self.referred.iter().any(|(known, _)| *known == name) {
                // A label has no hyphen, so this is taken by nothing else.
                name = format!("{name}-{}", self.referred.len());
            }
            self.referred.push((name.clone(), target));
        }
        Shape { reference: Some(name), ..Shape::default() }
    }
}

fn list<'a>(schema: &'a Schema, keyword: &str) -> &'a [Value] {
    schema.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn kind_in_words(shape: &Shape) -> &'static str {
    match shape.kinds.as_deref() {
        Some([kind]) => kind.name(),
        _ => "value",
    }
}
