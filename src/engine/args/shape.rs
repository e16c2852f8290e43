//! A schema, simplified so that a value can be walked against it.
//!
//! References and `allOf` are merged away, and `anyOf` and `oneOf` are moved outward, so a shape is
//! either a choice between shapes or one plain description.

use std::collections::HashMap;
use std::sync::OnceLock;

use jsonschema::Validator;
use serde_json::{Map, Value};

use crate::engine::schema::Resolver;

/// Crossed unions multiply. Past this many shapes or levels, the rest is left to the validator.
const MAX_SHAPES: usize = 20_000;
const MAX_NESTING: usize = 200;

/// Keywords that judge a value by itself, and that the screen also applies.
const BOUNDS: &[&str] = &["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];

/// Keywords that judge a value by itself, and that only jsonschema applies.
const RULES: &[&str] = &[
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "pattern",
    "format",
    "uniqueItems",
    "minProperties",
    "maxProperties",
    "dependentRequired",
];

/// Keywords that only make sense within the whole schema.
const OPAQUE: &[&str] = &[
    "not",
    "if",
    "contains",
    "propertyNames",
    "patternProperties",
    "dependentSchemas",
    "dependencies",
    "unevaluatedProperties",
    "unevaluatedItems",
    "additionalItems",
    "$dynamicRef",
    "$recursiveRef",
    "contentEncoding",
    "contentMediaType",
];

pub(super) type Id = usize;

/// The shape that takes any value.
pub(super) const ANY: Id = 0;

/// All the shapes of one schema.
pub(super) struct Shapes {
    all: Vec<Shape>,
    pub(super) root: Id,
}

pub(super) enum Shape {
    Plain(Box<Plain>),
    /// The value fits one of these, none of which is a choice itself.
    Choice(Vec<Id>),
}

/// A set of JSON types.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Types(u8);

pub(super) struct Plain {
    pub(super) types: Types,
    /// From `enum` and `const`.
    pub(super) values: Option<Vec<Value>>,
    pub(super) properties: Vec<Property>,
    /// The shape of other keys' values; `None` if there may be no others.
    pub(super) others: Option<Id>,
    pub(super) first_items: Vec<Id>,
    pub(super) items: Id,
    pub(super) number: (f64, f64),
    pub(super) length: (f64, f64),
    pub(super) count: (f64, f64),
    /// Whether the fields above say all that the schema does.
    pub(super) complete: bool,
    /// The `BOUNDS` and `RULES`, as schemas of their own.
    rules: Vec<Value>,
    validator: OnceLock<Option<Validator>>,
}

pub(super) struct Property {
    pub(super) name: String,
    pub(super) shape: Id,
    pub(super) required: bool,
    /// Whether it has a default other than null, so that a null must not stand in its place.
    pub(super) has_default: bool,
}

impl Types {
    pub(super) const NULL: Self = Self(1);
    pub(super) const BOOLEAN: Self = Self(2);
    pub(super) const INTEGER: Self = Self(4);
    pub(super) const FRACTION: Self = Self(8);
    pub(super) const STRING: Self = Self(16);
    pub(super) const ARRAY: Self = Self(32);
    pub(super) const OBJECT: Self = Self(64);
    pub(super) const NUMBER: Self = Self(4 | 8);
    pub(super) const NONE: Self = Self(0);
    const ALL: Self = Self(127);

    /// Each type's name in a schema, and in a sentence.
    const NAMES: [(Self, &str, &str); 7] = [
        (Self::STRING, "string", "a string"),
        (Self::NUMBER, "number", "a number"),
        (Self::INTEGER, "integer", "an integer"),
        (Self::BOOLEAN, "boolean", "true or false"),
        (Self::ARRAY, "array", "an array"),
        (Self::OBJECT, "object", "an object"),
        (Self::NULL, "null", "null"),
    ];

    pub(super) fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(number) if number.as_f64().is_some_and(|n| n.fract() != 0.0) => Self::FRACTION,
            Value::Number(_) => Self::INTEGER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    fn named(keyword: &Value) -> Self {
        match keyword {
            Value::Array(names) => names.iter().map(Self::named).fold(Self::NONE, Self::or),
            name => {
                Self::NAMES.iter().find(|(_, known, _)| name == known).map_or(Self::ALL, |(types, ..)| *types)
            }
        }
    }

    /// Whether the two sets share a type.
    #[inline]
    pub(super) fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn words(mut self) -> Vec<&'static str> {
        let mut words = Vec::new();
        for (types, _, word) in Self::NAMES {
            if self.0 & types.0 == types.0 {
                words.push(word);
                self.0 &= !types.0;
            }
        }
        words
    }
}

impl Plain {
    fn any(complete: bool) -> Self {
        let (unbounded, any_size) = ((f64::NEG_INFINITY, f64::INFINITY), (0.0, f64::INFINITY));
        Self {
            types: Types::ALL,
            values: None,
            properties: Vec::new(),
            others: Some(ANY),
            first_items: Vec::new(),
            items: ANY,
            number: unbounded,
            length: any_size,
            count: any_size,
            complete,
            rules: Vec::new(),
            validator: OnceLock::new(),
        }
    }

    pub(super) fn property(&self, name: &str) -> Option<&Property> {
        self.properties.iter().find(|property| property.name == name)
    }

    pub(super) fn item(&self, index: usize) -> Id {
        self.first_items.get(index).copied().unwrap_or(self.items)
    }

    /// Whether `value` has a fitting type and, if values are listed, is one of them.
    pub(super) fn admits(&self, value: &Value) -> bool {
        self.types.has(Types::of(value))
            && self.values.as_ref().is_none_or(|all| all.iter().any(|one| same(one, value)))
    }

    /// Judges a value by the keywords that need nothing else of the schema.
    pub(super) fn rules(&self) -> Option<&Validator> {
        let compile = || super::compile(&serde_json::json!({ "allOf": self.rules })).ok();
        if self.rules.is_empty() { None } else { self.validator.get_or_init(compile).as_ref() }
    }
}

/// Equality as JSON Schema has it, where `1` is `1.0`.
fn same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => one == other,
    }
}

impl Shapes {
    pub(super) fn of(schema: &Value) -> Self {
        Self::of_part(schema, schema)
    }

    /// For `part`, which is inside `schema` and may refer to the rest of it.
    pub(super) fn of_part(schema: &Value, part: &Value) -> Self {
        let all = vec![Shape::Plain(Box::new(Plain::any(true))), Shape::Plain(Box::new(Plain::any(false)))];
        let mut builder =
            Builder { schema, references: Resolver::new(schema), all, known: HashMap::new(), nesting: 0 };
        let root = builder.shape(vec![part]);
        Self { all: builder.all, root }
    }

    /// The plain shapes that `id` stands for: itself, or those that it chooses between.
    #[inline]
    pub(super) fn plain(&self, id: Id) -> impl Iterator<Item = &Plain> + Clone {
        let (own, ids) = match &self.all[id] {
            Shape::Plain(plain) => (Some(&**plain), &[][..]),
            Shape::Choice(ids) => (None, &ids[..]),
        };
        own.into_iter().chain(ids.iter().filter_map(|&id| match &self.all[id] {
            Shape::Plain(plain) => Some(&**plain),
            Shape::Choice(_) => None,
        }))
    }
}

/// Stands for a part of the schema that was not followed.
const UNKNOWN: Id = 1;

struct Builder<'a> {
    schema: &'a Value,
    references: Resolver<'a>,
    all: Vec<Shape>,
    /// The shape of each set of subschemas, by their addresses. This is what ends recursion.
    known: HashMap<Vec<*const Value>, Id>,
    nesting: usize,
}

impl<'a> Builder<'a> {
    /// The shape of values that fit all of `parts`.
    fn shape(&mut self, parts: Vec<&'a Value>) -> Id {
        let mut key: Vec<_> = parts.iter().map(|part| std::ptr::from_ref(*part)).collect();
        key.sort_unstable();
        key.dedup();
        match self.known.get(&key) {
            Some(&id) => return id,
            None if parts.is_empty() => return ANY,
            None if self.all.len() > MAX_SHAPES || self.nesting > MAX_NESTING => return UNKNOWN,
            None => {}
        }
        let id = self.all.len();
        self.all.push(Shape::Choice(Vec::new()));
        self.known.insert(key, id);

        self.nesting += 1;
        let mut variants = Vec::new();
        self.variants(parts, Vec::new(), &mut variants);
        self.nesting -= 1;
        self.all[id] = match <[Plain; 1]>::try_from(variants) {
            Ok([only]) => Shape::Plain(Box::new(only)),
            Err(variants) => {
                let first = self.all.len();
                self.all.extend(variants.into_iter().map(|plain| Shape::Plain(Box::new(plain))));
                Shape::Choice((first..self.all.len()).collect())
            }
        };
        id
    }

    /// One plain shape for each way through the unions of `parts` that are not yet `decided`.
    fn variants(&mut self, parts: Vec<&'a Value>, mut decided: Vec<*const Value>, out: &mut Vec<Plain>) {
        let (parts, complete) = self.merged(parts);
        let mut unions = parts.iter().flat_map(|part| [part.get("oneOf"), part.get("anyOf")]).flatten();
        let Some(union) = unions.find(|union| !decided.contains(&std::ptr::from_ref(*union))) else {
            let mut plain = self.plain(&parts);
            plain.complete &= complete;
            return out.push(plain);
        };
        decided.push(std::ptr::from_ref(union));
        for branch in union.as_array().into_iter().flatten() {
            if out.len() + self.all.len() > MAX_SHAPES || decided.len() > MAX_NESTING {
                return out.push(Plain::any(false));
            }
            self.variants([&parts[..], &[branch]].concat(), decided.clone(), out);
        }
    }

    /// `parts` with all that their references and `allOf`s bring in, and whether that was all found.
    fn merged(&self, mut pending: Vec<&'a Value>) -> (Vec<&'a Value>, bool) {
        let (mut parts, mut complete) = (Vec::<&Value>::new(), true);
        pending.reverse();
        while let Some(part) = pending.pop() {
            if parts.iter().any(|known| std::ptr::eq(*known, part)) {
                continue;
            }
            parts.push(part);
            pending.extend(part.get("allOf").and_then(Value::as_array).into_iter().flatten().rev());
            if let Some(reference) = part.get("$ref").and_then(Value::as_str) {
                let target = self.references.resolve(reference);
                // A name may stand in several places, of which only the validator knows the right one.
                complete &= target.is_some() && (reference == "#" || reference.starts_with("#/"));
                pending.extend(target);
            }
            // A nested `$id` changes what the references below it mean.
            complete &= part.get("$id").is_none() || std::ptr::eq(part, self.schema);
        }
        (parts, complete)
    }

    fn plain(&mut self, parts: &[&'a Value]) -> Plain {
        let mut plain = Plain::any(true);
        if parts.contains(&&Value::Bool(false)) {
            plain.types = Types::NONE;
        }
        let objects: Vec<_> = parts.iter().filter_map(|part| part.as_object()).collect();
        objects.iter().for_each(|part| narrow(&mut plain, part));
        let is_text = plain.types.has(Types::STRING);
        let is_beyond =
            |key: &str| OPAQUE.contains(&key) || RULES.contains(&key) && (key != "format" || is_text);
        plain.complete = !objects.iter().flat_map(|part| part.keys()).any(|key| is_beyond(key));

        if plain.types.has(Types::OBJECT) {
            let is_root = parts.iter().any(|part| std::ptr::eq(*part, self.schema));
            self.add_properties(&mut plain, &objects, is_root);
        }
        if plain.types.has(Types::ARRAY) {
            self.add_items(&mut plain, &objects);
        }
        plain
    }

    fn add_properties(&mut self, plain: &mut Plain, parts: &[&'a Map<String, Value>], is_root: bool) {
        let listed = |part: &'a Map<String, Value>| part.get("properties").and_then(Value::as_object);
        let other_keys = |part: &'a Map<String, Value>| {
            part.get("additionalProperties").filter(|_| !part.contains_key("patternProperties"))
        };
        let required: Vec<_> =
            parts.iter().filter_map(|part| part.get("required")?.as_array()).flatten().collect();
        let conditional = parts.iter().flat_map(|part| {
            let dependent =
                ["dependentSchemas", "dependencies"].into_iter().filter_map(|key| part.get(key)?.as_object());
            ["if", "then", "else"]
                .into_iter()
                .filter_map(|key| part.get(key))
                .chain(dependent.flat_map(Map::values))
        });
        let conditional: Vec<_> =
            self.merged(conditional.collect()).0.into_iter().filter_map(Value::as_object).collect();
        let names = parts
            .iter()
            .chain(&conditional)
            .filter_map(|part| listed(part))
            .flat_map(Map::keys)
            .map(String::as_str);

        let mut seen = std::collections::HashSet::new();
        for name in
            names.chain(required.iter().filter_map(|name| name.as_str())).filter(|name| seen.insert(*name))
        {
            let own = |part: &&'a Map<String, Value>| {
                listed(part).and_then(|all| all.get(name)).or(other_keys(part))
            };
            let schemas: Vec<_> = parts.iter().filter_map(own).collect();
            plain.properties.push(Property {
                name: name.to_owned(),
                required: required.iter().any(|known| *known == name),
                has_default: schemas
                    .iter()
                    .any(|schema| schema.get("default").is_some_and(|value| !value.is_null())),
                shape: self.shape(schemas),
            });
        }

        let others: Vec<_> = parts.iter().filter_map(|part| other_keys(part)).collect();
        let says_open = parts.iter().any(|part| {
            let unevaluated = part.get("unevaluatedProperties").is_some_and(|schema| schema != false);
            unevaluated || part.contains_key("additionalProperties") || part.contains_key("patternProperties")
        });
        // Below the root, an empty list is how many schemas write a free-form object.
        let lists = parts.iter().filter_map(|part| listed(part)).any(|all| is_root || !all.is_empty());
        let closed = others.contains(&&Value::Bool(false)) || lists && !says_open;
        plain.others = (!closed).then(|| self.shape(others));
    }

    fn add_items(&mut self, plain: &mut Plain, parts: &[&'a Map<String, Value>]) {
        let first = |part: &'a Map<String, Value>| {
            part.get("prefixItems").or(part.get("items")).and_then(Value::as_array)
        };
        let rest = |part: &'a Map<String, Value>| part.get("items").filter(|items| !items.is_array());
        let longest = parts.iter().filter_map(|part| first(part)).map(Vec::len).max().unwrap_or(0);
        for index in 0..longest {
            let at =
                |part: &&'a Map<String, Value>| first(part).and_then(|all| all.get(index)).or(rest(part));
            plain.first_items.push(self.shape(parts.iter().filter_map(at).collect()));
        }
        plain.items = self.shape(parts.iter().filter_map(|part| rest(part)).collect());
    }
}

/// Applies the keywords of `part` that hold no subschema.
fn narrow(plain: &mut Plain, part: &Map<String, Value>) {
    plain.types.0 &= part.get("type").map_or(Types::ALL, Types::named).0;
    let constant = part.get("const").map(std::slice::from_ref);
    for allowed in constant.into_iter().chain(part.get("enum").and_then(Value::as_array).map(Vec::as_slice)) {
        match &mut plain.values {
            Some(values) => values.retain(|value| allowed.iter().any(|one| same(one, value))),
            none => *none = Some(allowed.to_vec()),
        }
        plain.types.0 &= allowed.iter().map(Types::of).fold(Types::NONE, Types::or).0;
    }
    for (range, keys) in
        [&mut plain.number, &mut plain.length, &mut plain.count].into_iter().zip(BOUNDS.chunks(2))
    {
        let bound = |key: &str| part.get(key).and_then(Value::as_f64);
        *range =
            (range.0.max(bound(keys[0]).unwrap_or(range.0)), range.1.min(bound(keys[1]).unwrap_or(range.1)));
    }
    let is_rule = |key: &str| BOUNDS.contains(&key) || RULES.contains(&key);
    let rules: Map<_, _> =
        part.iter().filter(|(key, _)| is_rule(key)).map(|(key, rule)| (key.clone(), rule.clone())).collect();
    if !rules.is_empty() {
        plain.rules.push(rules.into());
    }
}
