//! A document tree in one vector, so that neither walking nor dropping it recurses.

use std::iter::successors;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use html5ever::tendril::StrTendril;
use html5ever::{Attribute, QualName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Id(NonZeroU32);

impl Id {
    pub(super) fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Default)]
pub(super) enum Data {
    Element(QualName, Vec<Attribute>),
    Text(StrTendril),
    /// The document, or a comment.
    #[default]
    Other,
}

#[derive(Default)]
pub(super) struct Node {
    pub(super) data: Data,
    pub(super) parent: Option<Id>,
    pub(super) previous: Option<Id>,
    pub(super) next: Option<Id>,
    pub(super) first: Option<Id>,
    pub(super) last: Option<Id>,
}

impl Node {
    /// Empty if it is not an element.
    pub(super) fn tag(&self) -> &str {
        if let Data::Element(name, _) = &self.data { &name.local } else { "" }
    }

    /// Empty if it is not text.
    pub(super) fn text(&self) -> &str {
        if let Data::Text(text) = &self.data { text } else { "" }
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&str> {
        let Data::Element(_, attributes) = &self.data else { return None };
        attributes.iter().find(|attribute| &*attribute.name.local == name).map(|attribute| &*attribute.value)
    }

    /// Only those at the start, since every child of an element may ask for them.
    pub(super) fn classes(&self) -> impl Iterator<Item = &str> {
        let classes = self.attribute("class").unwrap_or_default();
        classes[..classes.floor_char_boundary(512)].split_ascii_whitespace()
    }

    pub(super) fn has_class(&self, name: &str) -> bool {
        self.classes().any(|class| class == name)
    }

    pub(super) fn heading_level(&self) -> Option<usize> {
        match self.tag().as_bytes() {
            [b'h', level @ b'1'..=b'6'] => Some(usize::from(level - b'0')),
            _ => None,
        }
    }

    /// Whether the last `display` in its `style` attribute is one of `values`.
    fn displays_as(&self, values: &[&str]) -> bool {
        let Some(style) = self.attribute("style") else { return false };
        let mut rules = style.rsplit(';').filter_map(|rule| rule.split_once(':'));
        let display = rules.find(|(name, _)| name.trim().eq_ignore_ascii_case("display"));
        let display = display.and_then(|(_, value)| value.split('!').next()).unwrap_or_default().trim();
        values.iter().any(|value| display.eq_ignore_ascii_case(value))
    }

    /// Whether its style gives it a line of its own, whatever its tag.
    pub(super) fn is_styled_block(&self) -> bool {
        self.displays_as(&["block", "flex", "flow-root", "grid", "list-item", "table", "table-row"])
    }

    /// Whether its style puts each of its children in a box of its own.
    pub(super) fn has_boxed_children(&self) -> bool {
        self.displays_as(&["flex", "grid", "inline-flex", "inline-grid", "table", "table-row"])
    }

    /// Whether a browser starts a new line for it.
    #[rustfmt::skip]
    pub(super) fn is_block(&self) -> bool {
        matches!(
            self.tag(),
            "address" | "article" | "aside" | "blockquote" | "caption" | "center" | "dd" | "details" | "dialog"
                | "div" | "dl" | "dt" | "fieldset" | "figcaption" | "figure" | "footer" | "form" | "h1" | "h2"
                | "h3" | "h4" | "h5" | "h6" | "header" | "hgroup" | "hr" | "legend" | "li" | "main" | "menu"
                | "nav" | "ol" | "p" | "pre" | "section" | "summary" | "table" | "td" | "th" | "tr" | "ul"
        )
    }
}

pub(super) struct Dom(Vec<Node>);

impl Dom {
    pub(super) const ROOT: Id = Id(NonZeroU32::MIN);

    pub(super) fn new() -> Self {
        Self(vec![Node::default()])
    }

    pub(super) fn size(&self) -> usize {
        self.0.len()
    }

    pub(super) fn create(&mut self, data: Data) -> Id {
        let id = Id(NonZeroU32::MIN.saturating_add(u32::try_from(self.0.len()).unwrap_or(u32::MAX)));
        self.0.push(Node { data, ..Node::default() });
        id
    }

    /// Moves `id` into `parent`: before the child `next`, or else to the end.
    pub(super) fn insert(&mut self, id: Id, parent: Id, next: Option<Id>) {
        self.detach(id);
        let previous = next.map_or(self[parent].last, |next| self[next].previous);
        self[id].parent = Some(parent);
        self.join(parent, previous, Some(id));
        self.join(parent, Some(id), next);
    }

    pub(super) fn detach(&mut self, id: Id) {
        let node = &mut self[id];
        if let (Some(parent), previous, next) = (node.parent.take(), node.previous.take(), node.next.take()) {
            self.join(parent, previous, next);
        }
    }

    /// Makes neighbours of two children. `None` is an end of the row.
    fn join(&mut self, parent: Id, left: Option<Id>, right: Option<Id>) {
        match left {
            Some(left) => self[left].next = right,
            None => self[parent].first = right,
        }
        match right {
            Some(right) => self[right].previous = left,
            None => self[parent].last = left,
        }
    }

    pub(super) fn children(&self, id: Id) -> impl Iterator<Item = Id> {
        successors(self[id].first, |&child| self[child].next)
    }

    pub(super) fn walk(&self, root: Id) -> Walk<'_> {
        Walk { dom: self, root, last: None, skips: false }
    }

    /// The nodes from `root` down that match, without looking inside those that do.
    pub(super) fn outermost(&self, root: Id, mut matches: impl FnMut(Id) -> bool) -> Vec<Id> {
        let (mut walk, mut found) = (self.walk(root), Vec::new());
        while let Some(id) = walk.next_open() {
            if matches(id) {
                found.push(id);
                walk.skip_children();
            }
        }
        found
    }

    /// All the text in a node, with single spaces.
    pub(super) fn line(&self, id: Id) -> String {
        let mut text = String::new();
        for edge in self.walk(id) {
            match edge {
                Edge::Open(id) | Edge::Close(id)
                    if self[id].is_block()
                        || self[id].is_styled_block()
                        || matches!(self[id].tag(), "br" | "option") =>
                {
                    text.push(' ');
                }
                Edge::Open(id) => text.push_str(self[id].text()),
                Edge::Close(_) => {}
            }
        }
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

impl Index<Id> for Dom {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.0[id.index()]
    }
}

impl IndexMut<Id> for Dom {
    fn index_mut(&mut self, id: Id) -> &mut Node {
        &mut self.0[id.index()]
    }
}

#[derive(Clone, Copy)]
pub(super) enum Edge {
    Open(Id),
    Close(Id),
}

/// The start and end of every node of a subtree, in the order of the source.
pub(super) struct Walk<'a> {
    dom: &'a Dom,
    root: Id,
    last: Option<Edge>,
    skips: bool,
}

impl Walk<'_> {
    /// Goes straight to the end of the node that was just opened.
    pub(super) fn skip_children(&mut self) {
        self.skips = true;
    }

    pub(super) fn next_open(&mut self) -> Option<Id> {
        self.find_map(|edge| if let Edge::Open(id) = edge { Some(id) } else { None })
    }
}

impl Iterator for Walk<'_> {
    type Item = Edge;

    fn next(&mut self) -> Option<Edge> {
        let skips = std::mem::take(&mut self.skips);
        self.last = Some(match self.last {
            None => Edge::Open(self.root),
            Some(Edge::Open(id)) => self.dom[id].first.filter(|_| !skips).map_or(Edge::Close(id), Edge::Open),
            Some(Edge::Close(id)) if id == self.root => return None,
            Some(Edge::Close(id)) => match self.dom[id].next {
                Some(next) => Edge::Open(next),
                None => Edge::Close(self.dom[id].parent?),
            },
        });
        self.last
    }
}
