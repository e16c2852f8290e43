//! YAML as a tree that remembers where each part was written.

use indexmap::IndexMap;
use serde_json::Value;

use crate::engine::args::Guide;
use crate::engine::tool::Origin;
use crate::sys::json::pointer::steps;

#[derive(Debug, Clone)]
pub(super) struct Node {
    pub(super) origin: Origin,
    pub(super) kind: Kind,
}

#[derive(Debug, Clone)]
pub(super) enum Kind {
    /// Unquoted, so what it means depends on where it stands.
    Word(String),
    Text(String),
    List(Vec<Node>),
    Map(Box<Entries>),
}

/// Each key's own place, and its value.
pub(super) type Entries = IndexMap<String, (Origin, Node)>;

impl Node {
    pub(super) fn empty(origin: Origin) -> Self {
        Self { origin, kind: Kind::Map(Box::default()) }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(&self.kind, Kind::Word(word) if matches!(word.as_str(), "" | "~" | "null" | "Null" | "NULL"))
    }

    pub(super) fn text(&self) -> Option<&str> {
        if let Kind::Word(text) | Kind::Text(text) = &self.kind { Some(text) } else { None }
    }

    pub(super) fn entries(&self) -> Option<&Entries> {
        if let Kind::Map(entries) = &self.kind { Some(entries) } else { None }
    }

    pub(super) fn entries_mut(&mut self) -> Option<&mut Entries> {
        if let Kind::Map(entries) = &mut self.kind { Some(entries) } else { None }
    }

    pub(super) fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        Some(&mut self.entries_mut()?.get_mut(key)?.1)
    }

    /// Follows a JSON pointer as far as it leads: the node there, the place of its key, and whether
    /// that is the pointer's end.
    pub(super) fn follow(&self, pointer: &str) -> (&Self, &Origin, bool) {
        let mut node = self;
        let mut key = &self.origin;
        for step in steps(pointer) {
            let next = match &node.kind {
                Kind::Map(entries) => entries.get(&step).map(|(key, node)| (node, key)),
                Kind::List(items) => {
                    let item = step.parse().ok().and_then(|index: usize| items.get(index));
                    item.map(|item| (item, &item.origin))
                }
                _ => None,
            };
            let Some(next) = next else { return (node, key, false) };
            (node, key) = next;
        }
        (node, key, true)
    }

    /// The node as JSON. A word is read as YAML 1.2 reads it, unless the schema wants another type
    /// there: `123` can be a name, and `no` can be false.
    pub(super) fn value(&self, guide: Guide<'_>) -> Value {
        self.read(guide, true)
    }

    /// Does what [`value`](Self::value) does, for a node in which no `type` is that of a JSON Schema.
    pub(super) fn data(&self, guide: Guide<'_>) -> Value {
        self.read(guide, false)
    }

    fn read(&self, guide: Guide<'_>, has_schemas: bool) -> Value {
        match &self.kind {
            Kind::Text(text) => text.as_str().into(),
            Kind::Word(word) => {
                let usual = if self.is_null() { Value::Null } else { core_value(word) };
                if guide.takes_type_of(&usual) {
                    return usual;
                }
                let text = (!word.is_empty()).then(|| word.as_str().into());
                flag(word).into_iter().chain(text).find(|other| guide.takes_type_of(other)).unwrap_or(usual)
            }
            Kind::List(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| item.read(guide.item(index), has_schemas))
                .collect(),
            Kind::Map(entries) => {
                let kind = entries.get("type").and_then(|(_, kind)| kind.text()).filter(|_| has_schemas);
                let entry = |(key, (_, node)): (&String, &(Origin, Self))| {
                    let inner = guide.key(key).unwrap_or(guide.anything());
                    // In a schema, these hold values of the type that stands beside them.
                    let kind = kind.filter(|_| matches!(key.as_str(), "default" | "enum" | "const"));
                    (
                        key.clone(),
                        kind.map_or_else(|| node.read(inner, has_schemas), |kind| node.typed(kind, inner)),
                    )
                };
                Value::Object(entries.iter().map(entry).collect())
            }
        }
    }

    /// The node as a value, or a list of values, of the JSON Schema type `kind`.
    fn typed(&self, kind: &str, guide: Guide<'_>) -> Value {
        match (&self.kind, kind) {
            (Kind::Word(word), "string") if !self.is_null() => word.as_str().into(),
            (Kind::Word(word), "boolean") => flag(word).unwrap_or_else(|| self.value(guide)),
            (Kind::List(items), "string" | "boolean") => {
                items.iter().map(|item| item.typed(kind, guide.anything())).collect()
            }
            _ => self.value(guide),
        }
    }
}

/// A word that older YAML reads as true or false.
fn flag(word: &str) -> Option<Value> {
    match word.to_ascii_lowercase().as_str() {
        "yes" | "on" => Some(true.into()),
        "no" | "off" => Some(false.into()),
        _ => None,
    }
}

/// A word as the core schema of YAML 1.2 has it. A number that JSON cannot hold exactly, or that
/// starts with a zero as a postcode does, stays text.
pub(super) fn core_value(word: &str) -> Value {
    let digits = word.strip_prefix(['-', '+']).unwrap_or(word);
    let is_whole = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    let radix = |prefix, radix| u64::from_str_radix(word.strip_prefix(prefix)?, radix).ok().map(Value::from);
    let number = match word {
        "true" | "True" | "TRUE" => return true.into(),
        "false" | "False" | "FALSE" => return false.into(),
        _ if is_whole && digits.len() > 1 && digits.starts_with('0') => None,
        _ if is_whole => {
            word.parse::<i64>().map(Value::from).or_else(|_| word.parse::<u64>().map(Value::from)).ok()
        }
        _ if digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') => {
            let float = word.parse().ok().and_then(serde_json::Number::from_f64).map(Value::Number);
            float.or_else(|| radix("0x", 16)).or_else(|| radix("0o", 8))
        }
        _ => None,
    };
    number.unwrap_or_else(|| word.into())
}
