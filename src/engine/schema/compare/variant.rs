//! Takes a schema apart into its variants: one for each way through its unions.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::keywords::order;

/// Crossed unions multiply. A schema with more variants or parts than this is not compared.
const MAX_VARIANTS: usize = 1000;
const MAX_PARTS: usize = 100;

/// A sort of JSON value. No value is of two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Null,
    Boolean,
    Integer,
    Fraction,
    String,
    Array,
    Object,
}

impl Kind {
    const ALL: [Self; 7] =
        [Self::String, Self::Integer, Self::Fraction, Self::Boolean, Self::Array, Self::Object, Self::Null];

    fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.as_f64().is_some_and(|n| n.fract() != 0.0) => Self::Fraction,
            Value::Number(_) => Self::Integer,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }

    /// Its `type` in a schema, and its words in a message.
    pub(super) fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Null => ("null", "null"),
            Self::Boolean => ("boolean", "true or false"),
            Self::Integer => ("integer", "an integer"),
            Self::Fraction => ("number", "a fraction"),
            Self::String => ("string", "a string"),
            Self::Array => ("array", "an array"),
            Self::Object => ("object", "an object"),
        }
    }

    fn is_named(self, types: &Value) -> bool {
        match types {
            Value::Array(names) => names.iter().any(|name| self.is_named(name)),
            name => name == self.names().0 || self == Self::Integer && name == "number",
        }
    }
}

/// Some of the values of a variant: all of one kind, or the one that it lists.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub(super) kind: Kind,
    pub(super) value: Option<&'a Value>,
}

/// The values that fit all of `parts`, whose references and unions need not be looked at again.
#[derive(Clone, Default)]
pub(super) struct Variant<'a> {
    pub(super) parts: Vec<&'a Map<String, Value>>,
    /// Whether it comes from a `oneOf`, which refuses a value that fits another variant too.
    pub(super) is_exclusive: bool,
    is_root: bool,
}

/// What `$ref` leads to, if it is a pointer into `root`.
pub(super) fn target<'a>(root: &'a Value, reference: &Value) -> Option<&'a Value> {
    root.pointer(reference.as_str()?.strip_prefix('#')?)
}

/// Whether `part` uses references that only a validator can follow.
pub(super) fn has_own_scope(root: &Value, part: &Value) -> bool {
    let has = |keyword| part.get(keyword).is_some();
    has("$dynamicRef") || has("$recursiveRef") || has("$id") && !std::ptr::eq(root, part)
}

/// The variants of the values that fit all of `schemas`; `None` if they cannot be worked out.
pub(super) fn variants<'a>(root: &'a Value, schemas: &[&'a Value]) -> Option<Vec<Variant<'a>>> {
    let mut done = Vec::new();
    let mut open = vec![(Variant::default(), schemas.to_vec(), Vec::<&Vec<Value>>::new())];
    let mut made = 0;
    while let Some((mut variant, mut pending, mut unions)) = open.pop() {
        let mut is_possible = true;
        while let Some(schema) = pending.pop() {
            is_possible &= schema != false;
            let Some(part) = schema.as_object() else { continue };
            if variant.parts.iter().any(|known| std::ptr::eq(*known, part)) {
                continue;
            }
            if has_own_scope(root, schema) || variant.parts.len() > MAX_PARTS {
                return None;
            }
            variant.parts.push(part);
            variant.is_root |= std::ptr::eq(root, schema);
            variant.is_exclusive |= part.contains_key("oneOf");
            if let Some(reference) = part.get("$ref") {
                pending.push(target(root, reference)?);
            }
            let listed = |keyword| part.get(keyword).and_then(Value::as_array);
            pending.extend(listed("allOf").into_iter().flatten());
            unions.extend(["anyOf", "oneOf"].into_iter().filter_map(listed));
        }
        match unions.pop() {
            _ if !is_possible => {}
            None => done.push(variant),
            Some(branches) => {
                made += branches.len();
                if made > MAX_VARIANTS {
                    return None;
                }
                open.extend(
                    branches.iter().rev().map(|branch| (variant.clone(), vec![branch], unions.clone())),
                );
            }
        }
    }
    Some(done)
}

impl<'a> Variant<'a> {
    /// The value of `keyword` in each part that has it.
    pub(super) fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    /// Each list that a value must be in.
    fn lists(&self) -> impl Iterator<Item = &'a [Value]> {
        let constants = self.all("const").map(std::slice::from_ref);
        constants.chain(self.all("enum").filter_map(Value::as_array).map(Vec::as_slice))
    }

    pub(super) fn takes(&self, kind: Kind) -> bool {
        self.all("type").all(|types| kind.is_named(types))
    }

    /// Whether its type and its lists surely take all of `case`.
    pub(super) fn admits(&self, case: Case<'_>) -> bool {
        self.takes(case.kind) && self.lists().all(|list| case.value.is_some_and(|value| list.contains(value)))
    }

    /// Whether they surely take none of it.
    pub(super) fn refuses(&self, case: Case<'_>) -> bool {
        let may_be = |listed: &Value| {
            Kind::of(listed) == case.kind
                && case.value.is_none_or(|value| match case.kind {
                    Kind::Integer | Kind::Fraction => order(listed, value).is_none_or(|order| order.is_eq()),
                    Kind::Array | Kind::Object => true,
                    _ => listed == value,
                })
        };
        !self.takes(case.kind) || self.lists().any(|list| !list.iter().any(may_be))
    }

    /// Cases that hold all its values between them.
    pub(super) fn cases(&self) -> Vec<Case<'a>> {
        static FEW: [Value; 3] = [Value::Bool(true), Value::Bool(false), Value::Null];
        let one = |value| Case { kind: Kind::of(value), value: Some(value) };
        if let Some(list) = self.lists().next() {
            let is_only_list = self.lists().nth(1).is_none();
            let is_possible =
                |case: &Case<'_>| if is_only_list { self.takes(case.kind) } else { !self.refuses(*case) };
            return list.iter().map(one).filter(is_possible).collect();
        }
        let many = Kind::ALL.into_iter().filter(|kind| !matches!(kind, Kind::Null | Kind::Boolean));
        let all = many.map(|kind| Case { kind, value: None }).chain(FEW.iter().map(one));
        all.filter(|case| self.takes(case.kind)).collect()
    }

    pub(super) fn required(&self) -> BTreeSet<&'a str> {
        self.all("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str).collect()
    }

    /// The keys that it names.
    pub(super) fn keys(&self) -> BTreeSet<&'a str> {
        let listed = self.all("properties").filter_map(Value::as_object).flat_map(Map::keys);
        listed.map(String::as_str).chain(self.required()).collect()
    }

    /// The schemas that the value of `key` must fit.
    pub(super) fn property(&self, key: &str) -> Vec<&'a Value> {
        let of = |part: &&'a Map<String, Value>| {
            part.get("properties").and_then(|all| all.get(key)).or(part.get("additionalProperties"))
        };
        self.parts.iter().filter_map(of).collect()
    }

    /// Whether it takes no key but those that it names. This is the rule that arguments are held
    /// to, which is stricter than JSON Schema's.
    pub(super) fn is_closed(&self) -> bool {
        let lists =
            self.all("properties").filter_map(Value::as_object).any(|all| self.is_root || !all.is_empty());
        let others: Vec<_> = self.all("additionalProperties").collect();
        others.iter().any(|schema| *schema == false) || lists && others.is_empty()
    }
}
