//! Counts what each subtree holds in one pass, so that no later question needs another pass.

use std::ops::Index;

use dom_query::{Node, NodeData, NodeId};
use foldhash::HashMap;

use super::code;
use super::dom::{Edge, NodeExt, is};

/// The counts for one subtree, its root included.
#[derive(Clone, Copy, Default)]
pub(super) struct Measure {
    /// The bytes of text, without white space.
    pub(super) text: usize,
    /// The part of `text` that is in links.
    pub(super) linked: usize,
    pub(super) headings: u32,
    pub(super) tables: u32,
    pub(super) listings: u32,
    pub(super) has_title: bool,
    pub(super) has_main: bool,
    pub(super) has_block: bool,
    pub(super) has_image: bool,
}

impl Measure {
    /// Returns the bytes of text outside links.
    pub(super) fn prose(&self) -> usize {
        self.text - self.linked
    }

    pub(super) fn is_mostly_links(&self) -> bool {
        self.linked > self.prose()
    }

    fn add_child(&mut self, child: Self) {
        self.text += child.text;
        self.linked += child.linked;
        self.headings += child.headings;
        self.tables += child.tables;
        self.listings += child.listings;
        self.has_title |= child.has_title;
        self.has_main |= child.has_main;
        self.has_block |= child.has_block;
        self.has_image |= child.has_image;
    }

    /// Counts the node itself, after its children.
    fn add_own(&mut self, node: Node) {
        match &*node.tag() {
            "" => {
                self.text += node.query_or(0, |node| match &node.data {
                    NodeData::Text { contents } => contents.split_ascii_whitespace().map(str::len).sum(),
                    _ => 0,
                });
            }
            "a" if node.has_attr("href") => self.linked = self.text,
            // A long list of options says nothing about where the prose is.
            "select" => {
                self.text = self.text.min(1);
                self.linked = 0;
            }
            "img" => self.has_image = true,
            tag if node.is_block() => {
                self.has_block = true;
                self.headings += u32::from(node.heading_level().is_some());
                self.tables += u32::from(tag == "table");
                self.listings += u32::from(code::is_listing(node));
                self.has_title |= tag == "h1";
                self.has_main |= is!(node, "main, [role=main]");
            }
            _ => {}
        }
    }
}

/// The measure of every node of a tree, as the tree was when it was counted.
pub(super) struct Measures(HashMap<NodeId, Measure>);

impl Measures {
    pub(super) fn of(root: Node) -> Self {
        let mut all = HashMap::default();
        let mut open = Vec::new();
        for edge in root.edges() {
            let Edge::Close(node) = edge else {
                open.push(Measure::default());
                continue;
            };
            let mut measure = open.pop().unwrap_or_default();
            measure.add_own(node);
            if let Some(parent) = open.last_mut() {
                parent.add_child(measure);
            }
            all.insert(node.id, measure);
        }
        Self(all)
    }
}

impl Index<Node<'_>> for Measures {
    type Output = Measure;

    fn index(&self, node: Node) -> &Measure {
        &self.0[&node.id]
    }
}
