//! JSON text with an index of where its values are, which grows as they are asked for.

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use indexmap::IndexMap;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::sys::json::object;
use crate::sys::text::show::excerpt;

/// The methods that a path may have, as a document spells them.
pub(super) const METHODS: [&str; 8] = ["get", "head", "post", "put", "patch", "delete", "options", "trace"];

/// One value of the text.
pub(super) struct Node {
    /// Where it is. A mapping that was indexed in the first pass has an empty span, at its key.
    pub(super) span: Range<usize>,
    children: OnceLock<Box<Children>>,
}

pub(super) enum Children {
    Fields(IndexMap<Box<str>, Node, foldhash::fast::RandomState>),
    Items(Vec<Node>),
    None,
}

impl Node {
    /// Checks all of a document's `text`, and indexes its operations and its named parts in that one pass.
    pub(super) fn of_document(text: &str) -> serde_json::Result<Self> {
        let mut reader = serde_json::Deserializer::from_str(text);
        let children = Indexer { text, level: Level::Root }.deserialize(&mut reader)?;
        reader.end()?;
        Ok(Self { span: 0..0, children: Box::new(children).into() })
    }

    /// Checks the `text` of a file that a document refers to.
    pub(super) fn of_part(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text).map(|whole| Self::at(whole, text))
    }

    fn at(value: &RawValue, text: &str) -> Self {
        let start = value.get().as_ptr().addr() - text.as_ptr().addr();
        Self { span: start..start + value.get().len(), children: OnceLock::new() }
    }

    /// Returns what the value holds. `text` is the one that it was found in.
    pub(super) fn children(&self, text: &str) -> &Children {
        self.children.get_or_init(|| {
            let mut reader = serde_json::Deserializer::from_str(&text[self.span.clone()]);
            Box::new(Indexer { text, level: Level::Inner }.deserialize(&mut reader).unwrap_or(Children::None))
        })
    }
}

/// What a mapping of the document is, which decides whether the first pass goes on into its values.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    Root,
    Components,
    Paths,
    Path,
    /// An operation, or named parts such as the schemas.
    Last,
    /// Anything that is indexed later.
    Inner,
}

impl Level {
    fn below(self, key: &str) -> Option<Self> {
        match (self, key) {
            (Self::Root, "paths") => Some(Self::Paths),
            (Self::Root, "components") => Some(Self::Components),
            (Self::Root, "definitions") | (Self::Components, "schemas") => Some(Self::Last),
            (Self::Paths, _) if key.starts_with('/') => Some(Self::Path),
            (Self::Path, _) if METHODS.contains(&key) => Some(Self::Last),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
struct Indexer<'t> {
    text: &'t str,
    level: Level,
}

impl<'t> DeserializeSeed<'t> for Indexer<'t> {
    type Value = Children;

    fn deserialize<D: de::Deserializer<'t>>(self, reader: D) -> Result<Children, D::Error> {
        reader.deserialize_any(self)
    }
}

/// Implements the methods of a visitor that take a value with nothing inside it.
macro_rules! scalars {
    ($($method:ident($($kind:ty)?)),*) => {$(
        fn $method<E>(self $(, _: $kind)?) -> Result<Children, E> {
            Ok(Children::None)
        }
    )*};
}

impl<'t> Visitor<'t> for Indexer<'t> {
    type Value = Children;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'t>>(self, mut items: A) -> Result<Children, A::Error> {
        if self.level != Level::Inner {
            return IgnoredAny.visit_seq(items).map(|_| Children::None);
        }
        let mut nodes = Vec::new();
        while let Some(item) = items.next_element()? {
            nodes.push(Node::at(item, self.text));
        }
        Ok(Children::Items(nodes))
    }

    fn visit_map<A: MapAccess<'t>>(self, mut entries: A) -> Result<Children, A::Error> {
        let mut fields = IndexMap::default();
        while let Some(written) = entries.next_key::<&RawValue>()? {
            let key = object::text(written).unwrap_or_default();
            // A second path or type of one name would take the place of the first unnoticed.
            if self.level != Level::Inner && fields.contains_key(&*key) {
                return Err(de::Error::custom(format!("the key `{}` is given twice", excerpt(&key))));
            }
            let node = match self.level.below(&key) {
                Some(level) => {
                    let start = Node::at(written, self.text).span.start;
                    let children = entries.next_value_seed(Self { level, ..self })?;
                    Node { span: start..start, children: Box::new(children).into() }
                }
                None => Node::at(entries.next_value()?, self.text),
            };
            fields.insert(key.into(), node);
        }
        Ok(Children::Fields(fields))
    }
}
