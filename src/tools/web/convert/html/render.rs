//! What each element becomes in Markdown.

use std::mem::replace;

use super::dom::{Dom, Id};
use super::links::Links;
use super::math::{self, Formula};
use super::measure::Measures;
use super::table::Table;
use super::writer::{Gap, Layout, Mark, Writer};
use super::{code, widgets};
use crate::tools::web::convert::{ConvertError, IsCancelled, markdown};

/// Below this depth an element is given as plain text, which keeps the recursion within a small stack.
const MAX_DEPTH: usize = 128;

pub(super) fn render(
    dom: &Dom,
    roots: &[Id],
    measures: &Measures,
    links: &mut Links,
    is_cancelled: IsCancelled,
) -> Result<String, ConvertError> {
    let mut renderer = Renderer { dom, measures, links, is_cancelled, out: Writer::default(), depth: 0 };
    for &root in roots {
        renderer.node(root);
        renderer.out.gap(Gap::Paragraph);
    }
    if is_cancelled() { Err(ConvertError::Cancelled) } else { Ok(renderer.out.finish()) }
}

struct Renderer<'a> {
    dom: &'a Dom,
    measures: &'a Measures,
    links: &'a mut Links,
    is_cancelled: IsCancelled<'a>,
    out: Writer,
    depth: usize,
}

impl Renderer<'_> {
    fn node(&mut self, id: Id) {
        let node = &self.dom[id];
        if !node.text().is_empty() {
            return self.out.text(node.text());
        } else if self.depth >= MAX_DEPTH {
            return self.out.text(&format!(" {} ", self.dom.line(id)));
        } else if id.index().is_multiple_of(64) && (self.is_cancelled)() {
            // No element is entered from here on.
            self.depth += MAX_DEPTH;
            return;
        }
        self.depth += 1;
        let gap = if node.is_styled_block() { Gap::Line } else { Gap::None };
        self.out.gap(gap);
        self.element(id);
        self.out.gap(gap);
        self.depth -= 1;
    }

    fn element(&mut self, id: Id) {
        let node = &self.dom[id];
        match node.tag() {
            _ if code::is_listing(node) => self.listing(id),
            "a" => self.link(id),
            "img" => self.image(id),
            "iframe" | "frame" | "video" | "audio" => self.embedded(id),
            "br" => self.out.line_break(),
            "hr" => self.out.rule(),
            "b" | "strong" => self.marked(id, Mark::Around("**")),
            "i" | "em" | "var" | "cite" | "dfn" => self.marked(id, Mark::Around("*")),
            "s" | "del" | "strike" => self.marked(id, Mark::Around("~~")),
            "code" | "tt" | "kbd" | "samp" if !self.measures[id].has_block => self.code(id),
            "sup" if self.measures[id].linked == 0 && self.measures[id].text > 0 => self.superscript(id),
            "sub" if self.out.is_in_number() && self.measures[id].text > 0 => {
                self.out.inline("_");
                self.children(id);
            }
            "select" => self.select(id),
            "q" => self.between(id, "“", "”"),
            "math" => self.math(id),
            "input" if node.attribute("type") == Some("checkbox") => self.checkbox(id),
            "ul" | "ol" | "menu" => self.list(id),
            "li" => self.indented(id, "- ".to_owned(), Gap::Line),
            "dt" => self.apart(id, Gap::Line),
            "dd" => self.definition(id),
            "blockquote" => self.indented(id, "> ".to_owned(), Gap::Paragraph),
            "table" => self.table(id),
            "td" | "th" | "button" | "label" | "textarea" | "text" => self.apart(id, Gap::Space),
            _ => match node.heading_level() {
                Some(level) => self.heading(id, level),
                None if node.is_block() => self.apart(id, Gap::Paragraph),
                None => self.children(id),
            },
        }
    }

    fn children(&mut self, id: Id) {
        let dom = self.dom;
        let gap = if dom[id].has_boxed_children() { Gap::Space } else { Gap::None };
        for child in dom.children(id) {
            self.out.gap(gap);
            self.node(child);
        }
    }

    fn apart(&mut self, id: Id, gap: Gap) {
        self.out.gap(gap);
        self.children(id);
        self.out.gap(gap);
    }

    fn between(&mut self, id: Id, before: &str, after: &str) {
        self.out.text(before);
        self.children(id);
        self.out.text(after);
    }

    fn indented(&mut self, id: Id, marker: String, gap: Gap) {
        self.out.gap(gap);
        self.out.indent(marker);
        self.children(id);
        self.out.outdent();
        self.out.gap(gap);
    }

    fn marked(&mut self, id: Id, mark: Mark) {
        let is_open = self.out.open(mark);
        self.children(id);
        if is_open {
            self.out.close();
        }
    }

    /// The contents of `id` on one line.
    fn line(&mut self, id: Id, layout: Layout) -> String {
        let link = self.out.take_link();
        let outer = replace(&mut self.out, Writer::new(layout));
        match link {
            Some(link) => self.marked(id, link),
            None => self.children(id),
        }
        replace(&mut self.out, outer).finish()
    }

    fn heading(&mut self, id: Id, level: usize) {
        if self.out.layout() != Layout::Blocks {
            return self.apart(id, Gap::Line);
        }
        let text = self.line(id, Layout::Heading);
        if !text.is_empty() {
            self.out.block(&format!("{} {text}", "#".repeat(level)));
        }
    }

    fn link(&mut self, id: Id) {
        let measure = &self.measures[id];
        // A heading that links within the page links to itself, or back to the contents.
        let is_in_heading = self.out.layout() == Layout::Heading || measure.headings > 0;
        let href = self.dom[id].attribute("href").filter(|href| !(is_in_heading && href.starts_with('#')));
        match href.filter(|_| measure.text > 0 || measure.has_image).and_then(|href| self.links.resolve(href))
        {
            Some(url) => self.marked(id, Mark::Link(url)),
            None => self.children(id),
        }
    }

    fn image(&mut self, id: Id) {
        let node = &self.dom[id];
        let alt = node.attribute("alt");
        // An empty `alt` declares a decoration, and one pixel is a spacer or a tracker.
        if alt.is_some_and(|alt| alt.trim().is_empty()) || matches!(node.attribute("width"), Some("0" | "1"))
        {
            return;
        }
        // An image that loads lazily has a stand-in for its `src`.
        let source = node.attribute("data-src").or(node.attribute("src")).filter(|source| !source.is_empty());
        let Some(url) = source.and_then(|source| self.links.resolve(source)) else {
            return self.out.text(alt.unwrap_or_default());
        };
        let mut label = String::new();
        for word in alt.unwrap_or_default().split_whitespace() {
            markdown::push_escaped(&mut label, word, markdown::Place::Link);
            label.push(' ');
        }
        self.out.inline(&format!("![{}]({url})", label.trim_end()));
    }

    /// What cannot be read here is at least named, with where it is.
    fn embedded(&mut self, id: Id) {
        let dom = self.dom;
        let source = std::iter::once(id).chain(dom.children(id)).find_map(|id| dom[id].attribute("src"));
        if let Some(url) = source.and_then(|source| self.links.resolve(source)) {
            self.out.gap(Gap::Line);
            self.out.inline(&format!("[{}]({url})", dom[id].tag()));
            self.out.gap(Gap::Line);
        }
    }

    fn code(&mut self, id: Id) {
        let (dom, measures) = (self.dom, self.measures);
        let is_whole_link =
            |&child: &Id| dom[child].tag() == "a" && measures[child].text == measures[id].text;
        let href = dom.children(id).find(is_whole_link).and_then(|link| dom[link].attribute("href"));
        let is_open =
            href.and_then(|href| self.links.resolve(href)).is_some_and(|url| self.out.open(Mark::Link(url)));
        let is_spaced =
            |child: Option<Id>, at_edge: fn(&str) -> bool| child.is_some_and(|id| at_edge(dom[id].text()));
        if is_spaced(dom[id].first, |text| text.starts_with(char::is_whitespace)) {
            self.out.gap(Gap::Space);
        }
        self.out.code(&dom.line(id));
        if is_spaced(dom[id].last, |text| text.ends_with(char::is_whitespace)) {
            self.out.gap(Gap::Space);
        }
        if is_open {
            self.out.close();
        }
    }

    fn listing(&mut self, id: Id) {
        let text = code::text(self.dom, id);
        if self.out.layout() != Layout::Blocks {
            for line in text.lines() {
                self.out.gap(Gap::Line);
                self.out.code(line.trim_end());
            }
            self.out.gap(Gap::Line);
        } else if !text.is_empty() {
            self.out.block(&markdown::fenced(&text, code::language(self.dom, id)));
        }
    }

    fn math(&mut self, id: Id) {
        match math::formula(self.dom, id) {
            Formula::Tex(tex) => self.out.inline(&format!("${tex}$")),
            Formula::Plain(text) => self.out.text(&text),
        }
    }

    /// Brackets show where a power of several terms ends.
    fn superscript(&mut self, id: Id) {
        let dom = self.dom;
        let mut signs = dom.children(id).flat_map(|child| {
            let stand_in = if dom[child].tag().is_empty() { "" } else { "x" };
            dom[child].text().trim().chars().chain(stand_in.chars())
        });
        signs.next();
        if signs.any(|sign| "+-−/×".contains(sign)) {
            self.between(id, "^(", ")")
        } else {
            self.between(id, "^", "")
        }
    }

    fn select(&mut self, id: Id) {
        if let Some(options) = widgets::options(self.dom, id) {
            self.out.text(&format!(" {options} "));
        }
    }

    /// Outside a list it is a form's, or a switch for a menu.
    fn checkbox(&mut self, id: Id) {
        if self.out.is_indented() {
            self.out.inline(if self.dom[id].attribute("checked").is_some() { "[x]" } else { "[ ]" });
            self.out.gap(Gap::Space);
        }
    }

    fn list(&mut self, id: Id) {
        let dom = self.dom;
        let number_in = |id: Id, name| dom[id].attribute(name).and_then(|n| n.trim().parse::<u32>().ok());
        let is_nested = dom[id].parent.is_some_and(|parent| dom[parent].tag() == "li");
        let gap = if is_nested { Gap::Line } else { Gap::Paragraph };
        let mut number = number_in(id, "start").unwrap_or(1);
        self.out.gap(gap);
        for child in dom.children(id) {
            if dom[id].tag() == "ol" && dom[child].tag() == "li" {
                number = number_in(child, "value").unwrap_or(number);
                self.indented(child, format!("{number}. "), Gap::Line);
                number = number.saturating_add(1);
            } else {
                self.node(child);
            }
        }
        self.out.gap(gap);
    }

    fn definition(&mut self, id: Id) {
        self.indented(id, ": ".to_owned(), Gap::Line);
        self.out.gap(Gap::Paragraph);
    }

    fn table(&mut self, id: Id) {
        let dom = self.dom;
        let table = Table::of(dom, id, self.measures).filter(|_| self.out.layout() == Layout::Blocks);
        let Some(table) = table else { return self.apart(id, Gap::Paragraph) };
        for caption in dom.children(id).filter(|&child| dom[child].tag() == "caption") {
            self.node(caption);
        }
        let markdown = table.markdown(dom, |cell| self.line(cell, Layout::Cell));
        if !markdown.is_empty() {
            self.out.block(&markdown);
        }
    }
}
