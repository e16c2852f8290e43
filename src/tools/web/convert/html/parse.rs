//! Drives html5ever a chunk at a time, and stops before input that would make it quadratic.

use std::borrow::Cow;
use std::cell::{Cell, Ref};

use dom_query::{Document, NodeId};
use html5ever::interface::{ElementFlags, NodeOrText, QuirksMode, Tracer, TreeSink};
use html5ever::tendril::{StrTendril, TendrilSink};
use html5ever::{Attribute, ParseOpts, QualName};

use crate::tools::web::convert::{ConvertError, IsCancelled};

/// The limits are checked between chunks of this many bytes, so a page can overrun them by one chunk.
const CHUNK: usize = 1024;

/// The parser searches its open elements for most tags. An element that formats text counts twice.
const MAX_OPEN: usize = 512;

/// The parser compares each attribute with all the earlier attributes of its tag.
const MAX_ATTRIBUTES: usize = 1000;

/// The parser copies unclosed formatting into every later paragraph, so the tree is bounded by this multiple
/// of the source.
const MAX_GROWTH: usize = 4;

/// An element counts as this many bytes of source, besides its attributes.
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

pub(super) fn parse(
    html: &str,
    is_cancelled: IsCancelled,
) -> Result<(Document, Option<Limit>), ConvertError> {
    let mut options = ParseOpts::default();
    options.tree_builder.scripting_enabled = false;
    let budget = Cell::new(html.len().saturating_mul(MAX_GROWTH).saturating_add(256 << 10));
    let sink = BoundedSink { document: Document::default(), budget, has_grown: Cell::new(false) };
    let mut parser = html5ever::parse_document(sink, options);
    let mut previous = 0;
    let mut start = 0;
    let mut limit = None;
    while start < html.len() && limit.is_none() {
        if is_cancelled() {
            return Err(ConvertError::Cancelled);
        }
        let end = html.floor_char_boundary(start + CHUNK);
        parser.process(html[start..end].into());
        let tree = &parser.tokenizer.sink;
        let open = OpenElements::default();
        tree.trace_handles(&open);
        // A chunk that adds nothing is the middle of a long tag or comment.
        let is_stalled = !tree.sink.has_grown.take();
        if open.0.get() > MAX_OPEN {
            limit = Some(Limit::Depth);
        } else if tree.sink.budget.get() == 0 {
            limit = Some(Limit::Growth);
        } else if is_stalled && opens_crowded_tag(&html.as_bytes()[previous..], start - previous) {
            limit = Some(Limit::Attributes);
        }
        previous = start;
        start = end;
    }
    Ok((parser.finish(), limit))
}

/// Tells whether a tag with too many attributes starts in the first `within` bytes.
fn opens_crowded_tag(html: &[u8], within: usize) -> bool {
    memchr::memchr_iter(b'<', &html[..within]).any(|at| {
        let tag = html[at + 1..].strip_prefix(b"/").unwrap_or(&html[at + 1..]);
        tag.first().is_some_and(u8::is_ascii_alphabetic) && is_crowded(tag)
    })
}

/// Follows the tokenizer through a tag. A `<` counts as an attribute, so that no text is scanned often.
fn is_crowded(tag: &[u8]) -> bool {
    #[derive(Clone, Copy)]
    enum State {
        Gap,
        Name,
        AfterName,
        Equals,
        Bare,
        Quoted(u8),
    }
    let mut state = State::Bare;
    let mut count = 0;
    let name = tag.iter().take_while(|byte| !byte.is_ascii_whitespace() && !b"/><".contains(byte)).count();
    if tag.get(name) == Some(&b'/') {
        state = State::Gap;
    }
    for &byte in &tag[name..] {
        count += usize::from(byte == b'<' && !matches!(state, State::Quoted(_)));
        state = match (state, byte) {
            _ if count > MAX_ATTRIBUTES => return true,
            (State::Quoted(quote), _) if byte == quote => State::Gap,
            (State::Quoted(_), _) => state,
            (_, b'>') => return false,
            (State::Name | State::AfterName, _) if byte.is_ascii_whitespace() => State::AfterName,
            (State::Equals, _) if byte.is_ascii_whitespace() => State::Equals,
            _ if byte.is_ascii_whitespace() => State::Gap,
            (State::Equals, b'"' | b'\'') => State::Quoted(byte),
            (State::Equals | State::Bare, _) => State::Bare,
            (_, b'/') => State::Gap,
            (State::Name | State::AfterName, b'=') => State::Equals,
            (State::Name, _) => State::Name,
            (State::Gap | State::AfterName, _) => {
                count += 1;
                State::Name
            }
        };
    }
    false
}

#[derive(Default)]
struct OpenElements(Cell<usize>);

impl Tracer for OpenElements {
    type Handle = NodeId;

    fn trace_handle(&self, _: &NodeId) {
        self.0.update(|count| count + 1);
    }
}

/// Builds a dom_query document, and counts what the parser adds to it.
struct BoundedSink {
    document: Document,
    /// The weight of the elements that may still be made.
    budget: Cell<usize>,
    has_grown: Cell<bool>,
}

impl TreeSink for BoundedSink {
    type Handle = NodeId;
    type Output = Document;
    type ElemName<'a> = Ref<'a, QualName>;

    fn finish(self) -> Document {
        self.document
    }

    fn get_document(&self) -> NodeId {
        self.document.get_document()
    }

    fn elem_name<'a>(&'a self, target: &'a NodeId) -> Ref<'a, QualName> {
        self.document.elem_name(target)
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, _: ElementFlags) -> NodeId {
        let weight: usize = attributes.iter().map(|attribute| attribute.value.len() + 2).sum();
        self.budget.update(|budget| budget.saturating_sub(ELEMENT_WEIGHT + weight));
        let attributes = if self.budget.get() == 0 { Vec::new() } else { attributes };
        self.document.create_element(name, attributes, ElementFlags::default())
    }

    fn create_comment(&self, _: StrTendril) -> NodeId {
        self.document.create_comment(StrTendril::new())
    }

    fn create_pi(&self, _: StrTendril, data: StrTendril) -> NodeId {
        self.create_comment(data)
    }

    fn append(&self, parent: &NodeId, child: NodeOrText<NodeId>) {
        self.has_grown.set(true);
        self.document.append(parent, child);
    }

    fn append_before_sibling(&self, sibling: &NodeId, child: NodeOrText<NodeId>) {
        self.append_based_on_parent_node(sibling, &self.get_document(), child);
    }

    fn append_based_on_parent_node(&self, element: &NodeId, fallback: &NodeId, child: NodeOrText<NodeId>) {
        self.has_grown.set(true);
        self.document.append_based_on_parent_node(element, fallback, child);
    }

    /// A template holds its contents as children, because a browser shows a declarative shadow root.
    fn get_template_contents(&self, target: &NodeId) -> NodeId {
        *target
    }

    fn same_node(&self, one: &NodeId, other: &NodeId) -> bool {
        one == other
    }

    fn remove_from_parent(&self, target: &NodeId) {
        self.document.remove_from_parent(target);
    }

    fn reparent_children(&self, node: &NodeId, new_parent: &NodeId) {
        self.document.reparent_children(node, new_parent);
    }

    fn allow_declarative_shadow_roots(&self, _: &NodeId) -> bool {
        false
    }

    fn parse_error(&self, _: Cow<'static, str>) {}

    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}

    fn set_quirks_mode(&self, _: QuirksMode) {}

    fn add_attrs_if_missing(&self, _: &NodeId, _: Vec<Attribute>) {}
}
