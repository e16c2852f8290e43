//! What each subtree holds, counted in one pass so that no later question needs another.

use std::ops::Index;

use super::code;
use super::dom::{Dom, Edge, Id};

/// The counts include the node itself.
#[derive(Clone, Copy, Default)]
pub(super) struct Measure {
    /// Bytes of text, without white space.
    pub(super) text: usize,
    /// The part of `text` that is in links.
    pub(super) linked: usize,
    pub(super) headings: u32,
    pub(super) tables: u32,
    pub(super) has_title: bool,
    pub(super) has_main: bool,
    pub(super) has_code: bool,
    pub(super) has_block: bool,
    pub(super) has_image: bool,
}

impl Measure {
    pub(super) fn prose(&self) -> usize {
        self.text - self.linked
    }

    pub(super) fn is_mostly_links(&self) -> bool {
        self.linked > self.prose()
    }

    fn add(&mut self, child: Self) {
        self.text += child.text;
        self.linked += child.linked;
        self.headings += child.headings;
        self.tables += child.tables;
        self.has_title |= child.has_title;
        self.has_main |= child.has_main;
        self.has_code |= child.has_code;
        self.has_block |= child.has_block;
        self.has_image |= child.has_image;
    }
}

pub(super) struct Measures(Vec<Measure>);

impl Measures {
    pub(super) fn of(dom: &Dom) -> Self {
        let mut all = vec![Measure::default(); dom.size()];
        for edge in dom.walk(Dom::ROOT) {
            let Edge::Close(id) = edge else { continue };
            let (node, own) = (&dom[id], &mut all[id.index()]);
            match node.tag() {
                "" => own.text += node.text().bytes().filter(|byte| !byte.is_ascii_whitespace()).count(),
                "a" if node.attribute("href").is_some() => own.linked = own.text,
                // A long list of choices is no sign of where the prose is.
                "select" => (own.text, own.linked) = (own.text.min(1), 0),
                "img" => own.has_image = true,
                tag if node.is_block() => {
                    own.has_block = true;
                    own.headings += u32::from(node.heading_level().is_some());
                    own.tables += u32::from(tag == "table");
                    own.has_title |= tag == "h1";
                    own.has_main |= tag == "main" || node.attribute("role") == Some("main");
                    own.has_code |= code::is_listing(node);
                }
                _ => {}
            }
            let own = *own;
            if let Some(parent) = node.parent {
                all[parent.index()].add(own);
            }
        }
        Self(all)
    }
}

impl Index<Id> for Measures {
    type Output = Measure;

    fn index(&self, id: Id) -> &Measure {
        &self.0[id.index()]
    }
}
