//! JSON text with an index of where its values are, which grows as they are asked for.

use std::ops::Range;
use std::sync::OnceLock;

use indexmap::IndexMap;
use serde::de::{Error as _, IgnoredAny};

use crate::sys::json::reader::{self, Fault, Reader};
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
        let mut reader = Reader::new(text, 0);
        let children = index(&mut reader, Level::Root).map_err(|mistake| mistake.worded(text))?;
        reader.end().map_err(|_| Mistake::Syntax.worded(text))?;
        Ok(Self { span: 0..0, children: Box::new(children).into() })
    }

    /// Checks the `text` of a file that a document refers to.
    pub(super) fn of_part(text: &str) -> serde_json::Result<Self> {
        reader::whole(text).map(Self::at).map_err(|_| Mistake::Syntax.worded(text))
    }

    fn at(span: Range<usize>) -> Self {
        Self { span, children: OnceLock::new() }
    }

    /// Returns what the value holds. `text` is the one that it was found in.
    pub(super) fn children(&self, text: &str) -> &Children {
        self.children.get_or_init(|| {
            Box::new(index(&mut Reader::new(text, self.span.start), Level::Inner).unwrap_or(Children::None))
        })
    }
}

enum Mistake {
    Syntax,
    /// A key is given twice, the second time at this byte.
    Twice(Box<str>, usize),
}

impl From<Fault> for Mistake {
    fn from(_: Fault) -> Self {
        Self::Syntax
    }
}

impl Mistake {
    /// Gives the mistake its words, its line and its column.
    fn worded(self, text: &str) -> serde_json::Error {
        let Self::Twice(key, at) = self else {
            let found = serde_json::from_str::<IgnoredAny>(text).err();
            return found.unwrap_or_else(|| serde_json::Error::custom("this is not valid JSON"));
        };
        let line = text[..at].matches('\n').count() + 1;
        let column = at - text[..at].rfind('\n').map_or(0, |end| end + 1) + 1;
        // serde_json takes the place of an error from the end of its message.
        let message = format!("the key `{}` is given twice at line {line} column {column}", excerpt(&key));
        serde_json::Error::custom(message)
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

/// Reads one value, and notes where each of its own values is.
fn index(reader: &mut Reader<'_>, level: Level) -> Result<Children, Mistake> {
    match reader.peek() {
        Some(b'{') => index_fields(reader, level),
        Some(b'[') if level == Level::Inner => {
            let mut items = Vec::new();
            while reader.has_next(b']', items.len())? {
                items.push(Node::at(reader.value()?));
            }
            Ok(Children::Items(items))
        }
        _ => Ok(reader.value().map(|_| Children::None)?),
    }
}

fn index_fields(reader: &mut Reader<'_>, level: Level) -> Result<Children, Mistake> {
    let mut fields = IndexMap::default();
    while reader.has_next(b'}', fields.len())? {
        let start = reader.place();
        let key: Box<str> = reader.key()?.text().into();
        // A second path or type of one name would take the place of the first unnoticed.
        if level != Level::Inner && fields.contains_key(&key) {
            return Err(Mistake::Twice(key, start));
        }
        let node = match level.below(&key) {
            Some(below) => Node { span: start..start, children: Box::new(index(reader, below)?).into() },
            None => Node::at(reader.value()?),
        };
        fields.insert(key, node);
    }
    Ok(Children::Fields(fields))
}
