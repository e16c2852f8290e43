//! Drives html5ever a chunk at a time, and stops before input that would make it quadratic.

use std::borrow::Cow;
use std::cell::{Cell, Ref, RefCell};

use html5ever::interface::{ElementFlags, NodeOrText, QuirksMode, Tracer, TreeSink};
use html5ever::tendril::{StrTendril, TendrilSink};
use html5ever::{Attribute, ParseOpts, QualName};

use super::dom::{Data, Dom, Id};
use crate::tools::web::convert::{ConvertError, IsCancelled};

/// The limits are looked at between chunks, so this is how far they can be overrun.
const CHUNK: usize = 1024;

/// The parser searches its open elements for most tags. One that formats text counts twice.
const MAX_OPEN: usize = 512;

/// The parser compares each attribute with all those before it.
const MAX_ATTRIBUTES: usize = 1000;

/// Formatting that is left open is copied into every later paragraph. This bounds the tree by the source.
const MAX_GROWTH: usize = 4;

/// What an element weighs besides its attributes, in bytes of source.
const ELEMENT_WEIGHT: usize = 8;

/// Why the rest of a page was not read.
#[derive(Debug, thiserror::Error)]
pub(super) enum Limit {
    #[error("its elements are nested too deeply")]
    Depth,
    #[error("a tag has more than {MAX_ATTRIBUTES} attributes")]
    Attributes,
    #[error("it leaves too many tags unclosed")]
    Growth,
}

pub(super) fn parse(html: &str, is_cancelled: IsCancelled) -> Result<(Dom, Option<Limit>), ConvertError> {
    let mut options = ParseOpts::default();
    options.tree_builder.scripting_enabled = false;
    let room = Cell::new(html.len().saturating_mul(MAX_GROWTH).saturating_add(1 << 20));
    let builder = Builder { dom: RefCell::new(Dom::new()), room, has_grown: Cell::new(false) };
    let mut parser = html5ever::parse_document(builder, options);
    let (mut previous, mut start, mut limit) = (0, 0, None);
    while start < html.len() && limit.is_none() {
        if is_cancelled() {
            return Err(ConvertError::Cancelled);
        }
        let end = html.floor_char_boundary(start + CHUNK);
        parser.process(html[start..end].into());
        let (tree, open) = (&parser.tokenizer.sink, Count::default());
        tree.trace_handles(&open);
        // A chunk that adds nothing is the middle of a long tag or comment.
        let is_stalled = !tree.sink.has_grown.take();
        if open.0.get() > MAX_OPEN {
            limit = Some(Limit::Depth);
        } else if tree.sink.room.get() == 0 {
            limit = Some(Limit::Growth);
        } else if is_stalled && opens_crowded_tag(&html.as_bytes()[previous..], start - previous) {
            limit = Some(Limit::Attributes);
        }
        (previous, start) = (start, end);
    }
    Ok((parser.finish(), limit))
}

/// Whether a tag with too many attributes starts in the first `within` bytes.
fn opens_crowded_tag(html: &[u8], within: usize) -> bool {
    memchr::memchr_iter(b'<', &html[..within]).any(|at| {
        let tag = html[at + 1..].strip_prefix(b"/").unwrap_or(&html[at + 1..]);
        tag.first().is_some_and(u8::is_ascii_alphabetic) && is_crowded(tag)
    })
}

/// Follows the tokenizer through a tag. A `<` counts as an attribute, so that no stretch is scanned often.
fn is_crowded(tag: &[u8]) -> bool {
    #[derive(Clone, Copy)]
    enum At {
        Gap,
        Name,
        AfterName,
        Equals,
        Bare,
        Quoted(u8),
    }
    let (mut at, mut count) = (At::Bare, 0);
    let name = tag.iter().take_while(|byte| !byte.is_ascii_whitespace() && !b"/><".contains(byte)).count();
    if tag.get(name) == Some(&b'/') {
        at = At::Gap;
    }
    for &byte in &tag[name..] {
        count += usize::from(byte == b'<' && !matches!(at, At::Quoted(_)));
        at = match (at, byte) {
            _ if count > MAX_ATTRIBUTES => return true,
            (At::Quoted(quote), _) if byte == quote => At::Gap,
            (At::Quoted(_), _) => at,
            (_, b'>') => return false,
            (At::Name | At::AfterName, _) if byte.is_ascii_whitespace() => At::AfterName,
            (At::Equals, _) if byte.is_ascii_whitespace() => At::Equals,
            _ if byte.is_ascii_whitespace() => At::Gap,
            (At::Equals, b'"' | b'\'') => At::Quoted(byte),
            (At::Equals | At::Bare, _) => At::Bare,
            (_, b'/') => At::Gap,
            (At::Name | At::AfterName, b'=') => At::Equals,
            (At::Name, _) => At::Name,
            (At::Gap | At::AfterName, _) => {
                count += 1;
                At::Name
            }
        };
    }
    false
}

#[derive(Default)]
struct Count(Cell<usize>);

impl Tracer for Count {
    type Handle = Id;

    fn trace_handle(&self, _: &Id) {
        self.0.update(|count| count + 1);
    }
}

struct Builder {
    dom: RefCell<Dom>,
    /// The weight of elements that may still be made.
    room: Cell<usize>,
    has_grown: Cell<bool>,
}

impl Builder {
    fn insert(&self, child: NodeOrText<Id>, parent: Id, next: Option<Id>) {
        self.has_grown.set(true);
        let dom = &mut *self.dom.borrow_mut();
        let id = match child {
            NodeOrText::AppendNode(id) => id,
            NodeOrText::AppendText(text) => {
                if let Some(previous) = next.map_or(dom[parent].last, |next| dom[next].previous)
                    && let Data::Text(before) = &mut dom[previous].data
                {
                    return before.push_slice(&text);
                }
                dom.create(Data::Text(text))
            }
        };
        dom.insert(id, parent, next);
    }
}

impl TreeSink for Builder {
    type Handle = Id;
    type Output = Dom;
    type ElemName<'a> = Ref<'a, QualName>;

    fn finish(self) -> Dom {
        self.dom.into_inner()
    }

    fn get_document(&self) -> Id {
        Dom::ROOT
    }

    fn elem_name<'a>(&'a self, target: &'a Id) -> Ref<'a, QualName> {
        Ref::map(self.dom.borrow(), |dom| match &dom[*target].data {
            Data::Element(name, _) => name,
            _ => unreachable!("the parser asks only for the names of elements"),
        })
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, _: ElementFlags) -> Id {
        let weight: usize = attributes.iter().map(|attribute| attribute.value.len() + 2).sum();
        self.room.update(|room| room.saturating_sub(ELEMENT_WEIGHT + weight));
        let attributes = if self.room.get() == 0 { Vec::new() } else { attributes };
        self.dom.borrow_mut().create(Data::Element(name, attributes))
    }

    fn create_comment(&self, _: StrTendril) -> Id {
        self.dom.borrow_mut().create(Data::Other)
    }

    fn create_pi(&self, _: StrTendril, data: StrTendril) -> Id {
        self.create_comment(data)
    }

    fn append(&self, parent: &Id, child: NodeOrText<Id>) {
        self.insert(child, *parent, None);
    }

    fn append_before_sibling(&self, sibling: &Id, child: NodeOrText<Id>) {
        self.append_based_on_parent_node(sibling, &Dom::ROOT, child);
    }

    fn append_based_on_parent_node(&self, element: &Id, fallback: &Id, child: NodeOrText<Id>) {
        let parent = self.dom.borrow()[*element].parent;
        self.insert(child, parent.unwrap_or(*fallback), parent.map(|_| *element));
    }

    fn get_template_contents(&self, target: &Id) -> Id {
        *target
    }

    fn same_node(&self, one: &Id, other: &Id) -> bool {
        one == other
    }

    fn remove_from_parent(&self, target: &Id) {
        self.dom.borrow_mut().detach(*target);
    }

    fn reparent_children(&self, node: &Id, new_parent: &Id) {
        let dom = &mut *self.dom.borrow_mut();
        while let Some(child) = dom[*node].first {
            dom.insert(child, *new_parent, None);
        }
    }

    fn allow_declarative_shadow_roots(&self, _: &Id) -> bool {
        false
    }

    fn parse_error(&self, _: Cow<'static, str>) {}

    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}

    fn set_quirks_mode(&self, _: QuirksMode) {}

    fn add_attrs_if_missing(&self, _: &Id, _: Vec<Attribute>) {}
}
