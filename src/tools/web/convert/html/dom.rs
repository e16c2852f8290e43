//! The questions that the converter asks of dom_query's nodes. No answer recurses, since a page can be
//! deeper than the stack allows.

use std::iter::successors;

use dom_query::{LocalName, Node};

/// Tells whether a node is an element that matches a CSS selector. The selector is compiled once.
macro_rules! is {
    ($node:expr, $selector:expr) => {{
        static MATCHER: std::sync::LazyLock<dom_query::Matcher> =
            std::sync::LazyLock::new(|| dom_query::Matcher::new($selector).expect("the selector is valid"));
        $node.is_element() && $node.is_match(&MATCHER)
    }};
}
pub(super) use is;

#[derive(Clone, Copy)]
pub(super) enum Edge<'a> {
    Open(Node<'a>),
    Close(Node<'a>),
}

pub(super) trait NodeExt<'a>: Copy {
    fn node(self) -> Node<'a>;

    /// Returns the tag's name, which is empty for a node that is not an element.
    fn tag(self) -> LocalName {
        self.node().qual_name_ref().map(|name| name.local.clone()).unwrap_or_default()
    }

    fn heading_level(self) -> Option<u8> {
        match self.tag().as_bytes() {
            [b'h', level @ b'1'..=b'6'] => Some(level - b'0'),
            _ => None,
        }
    }

    /// Returns the last value that the `style` attribute gives to a property, in lower case.
    fn style(self, property: &str) -> Option<String> {
        let style = self.node().attr("style")?;
        let mut rules = style.rsplit(';').filter_map(|rule| rule.split_once(':'));
        let (_, value) = rules.find(|(name, _)| name.trim().eq_ignore_ascii_case(property))?;
        Some(value.split('!').next()?.trim().to_ascii_lowercase())
    }

    /// Tells whether the `style` attribute gives the element a line of its own, whatever its tag.
    fn is_styled_block(self) -> bool {
        const DISPLAYS: [&str; 7] = ["block", "flex", "flow-root", "grid", "list-item", "table", "table-row"];
        self.style("display").is_some_and(|display| DISPLAYS.contains(&&*display))
    }

    /// Tells whether a browser starts a new line for this tag.
    #[rustfmt::skip]
    fn is_block(self) -> bool {
        matches!(
            &*self.tag(),
            "address" | "article" | "aside" | "blockquote" | "caption" | "center" | "dd" | "details" | "dialog"
                | "div" | "dl" | "dt" | "fieldset" | "figcaption" | "figure" | "footer" | "form" | "h1" | "h2"
                | "h3" | "h4" | "h5" | "h6" | "header" | "hgroup" | "hr" | "legend" | "li" | "main" | "menu"
                | "nav" | "ol" | "p" | "pre" | "section" | "summary" | "table" | "td" | "th" | "tr" | "ul"
        )
    }

    /// Yields the start and the end of every node in the subtree, in the order of the source.
    fn edges(self) -> impl Iterator<Item = Edge<'a>> {
        let root = self.node();
        successors(Some(Edge::Open(root)), move |&edge| edge_after(edge, root))
    }

    /// Returns the nodes of the subtree that match, without looking inside a node that matches.
    fn outermost(self, mut matches: impl FnMut(Node<'a>) -> bool) -> Vec<Node<'a>> {
        let root = self.node();
        let mut found = Vec::new();
        let mut next = Some(Edge::Open(root));
        while let Some(edge) = next {
            next = match edge {
                Edge::Open(node) if matches(node) => {
                    found.push(node);
                    Some(Edge::Close(node))
                }
                _ => edge_after(edge, root),
            };
        }
        found
    }

    /// Returns all the text of the subtree on one line, with single spaces.
    fn line(self) -> String {
        let mut text = String::new();
        for edge in self.edges() {
            match edge {
                Edge::Open(node) if node.is_text() => text.push_str(&node.text()),
                Edge::Open(node) | Edge::Close(node) => {
                    if node.is_block() || node.is_styled_block() || matches!(&*node.tag(), "br" | "option") {
                        text.push(' ');
                    }
                }
            }
        }
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

impl<'a> NodeExt<'a> for Node<'a> {
    fn node(self) -> Self {
        self
    }
}

fn edge_after<'a>(edge: Edge<'a>, root: Node<'a>) -> Option<Edge<'a>> {
    match edge {
        Edge::Open(node) => Some(node.first_child().map_or(Edge::Close(node), Edge::Open)),
        Edge::Close(node) if node.id == root.id => None,
        Edge::Close(node) => node.next_sibling().map(Edge::Open).or_else(|| node.parent().map(Edge::Close)),
    }
}

pub(super) fn remove_all(nodes: Vec<Node>) {
    for node in nodes {
        node.remove_from_parent();
    }
}
