//! Decides what each element of the content becomes in the markup that htmd is given.

use std::iter::once;
use std::mem::replace;

use dom_query::Node;

use super::dom::{NodeExt, is};
use super::links::Links;
use super::markup::{Gap, Markup, escape};
use super::measure::Measures;
use super::table::Table;
use super::{code, math, widgets};
use crate::tools::web::convert::{ConvertError, IsCancelled};

/// A deeper element is given as plain text, which keeps the recursion within a small stack.
const MAX_DEPTH: usize = 128;

/// Deeper lists and quotes are indented no further, since every line repeats its indentation.
const MAX_INDENTS: usize = 12;

pub(super) fn render(
    content: &[Node],
    measures: &Measures,
    links: &mut Links,
    is_cancelled: IsCancelled,
) -> Result<String, ConvertError> {
    let out = Markup::new(Gap::Rule);
    let mut renderer = Renderer { measures, links, is_cancelled, out, depth: 0, indents: 0 };
    for &node in content {
        renderer.node(node);
        renderer.out.gap(Gap::Paragraph);
    }
    if is_cancelled() { Err(ConvertError::Cancelled) } else { Ok(renderer.out.into_markdown()) }
}

struct Renderer<'a> {
    measures: &'a Measures,
    links: &'a mut Links,
    is_cancelled: IsCancelled<'a>,
    out: Markup,
    depth: usize,
    indents: usize,
}

impl Renderer<'_> {
    fn node(&mut self, node: Node) {
        if node.is_text() {
            self.out.text(&node.text());
        } else if self.depth >= MAX_DEPTH {
            self.out.text(&format!(" {} ", node.line()));
        } else if !(node.is_block() && (self.is_cancelled)()) {
            self.depth += 1;
            let gap = if node.is_styled_block() { Gap::Line } else { Gap::None };
            self.out.gap(gap);
            self.element(node);
            self.out.gap(gap);
            self.depth -= 1;
        }
    }

    fn element(&mut self, node: Node) {
        let measure = &self.measures[node];
        match &*node.tag() {
            _ if code::is_listing(node) => self.listing(node),
            "a" => self.link(node),
            "img" => self.image(node),
            "iframe" | "frame" | "video" | "audio" => self.embedded(node),
            "br" => self.out.line_break(),
            "hr" => self.out.gap(if self.indents == 0 { Gap::Rule } else { Gap::Paragraph }),
            "b" | "strong" => self.span(node, "b", None),
            "i" | "em" | "var" | "cite" | "dfn" => self.span(node, "i", None),
            "s" | "del" | "strike" => self.span(node, "del", None),
            "code" | "tt" | "kbd" | "samp" if !measure.has_block => self.code(node),
            "sup" if measure.linked == 0 && measure.text > 0 => self.superscript(node),
            "sub" if self.out.is_in_number() && measure.text > 0 => {
                self.out.markdown("_");
                self.children(node);
            }
            "select" => self.out.text(&format!(" {} ", widgets::options(node).unwrap_or_default())),
            "q" => self.enclosed(node, "“", "”"),
            "math" => math::write(node, &mut self.out),
            // A checkbox outside a list belongs to a form, or switches a menu.
            "input" if self.indents > 0 && is!(node, "[type=checkbox]") => {
                self.out.markdown(if node.has_attr("checked") { "[x]" } else { "[ ]" });
                self.out.gap(Gap::Space);
            }
            "ul" | "ol" | "menu" => self.list(node),
            "li" => self.item(node, "- ", Gap::Line),
            "dt" => self.separated(node, Gap::Line),
            "dd" => {
                self.item(node, ": ", Gap::Line);
                self.out.gap(Gap::Paragraph);
            }
            "blockquote" => self.item(node, "> ", Gap::Paragraph),
            "table" => self.table(node),
            "td" | "th" | "button" | "label" | "textarea" | "text" => self.separated(node, Gap::Space),
            _ if node.heading_level().is_some() && self.allows_blocks() => self.heading(node),
            _ if node.is_block() => self.separated(node, Gap::Paragraph),
            _ => self.children(node),
        }
    }

    /// Tells whether the text is outside headings and cells, which must each stay on one line.
    fn allows_blocks(&self) -> bool {
        self.out.widest_gap == Gap::Rule
    }

    fn children(&mut self, node: Node) {
        // These layouts put each child in a box of its own.
        const BOXED: [&str; 6] = ["flex", "grid", "inline-flex", "inline-grid", "table", "table-row"];
        let is_boxed = node.style("display").is_some_and(|display| BOXED.contains(&&*display));
        for child in node.children_it(false) {
            self.out.gap(if is_boxed { Gap::Space } else { Gap::None });
            self.node(child);
        }
    }

    fn separated(&mut self, node: Node, gap: Gap) {
        self.out.gap(gap);
        self.children(node);
        self.out.gap(gap);
    }

    fn enclosed(&mut self, node: Node, before: &str, after: &str) {
        self.out.text(before);
        self.children(node);
        self.out.text(after);
    }

    fn span(&mut self, node: Node, name: &'static str, url: Option<&str>) {
        let is_started = self.out.start_span(name, url);
        self.children(node);
        if is_started {
            self.out.end_span();
        }
    }

    fn item(&mut self, node: Node, marker: &str, gap: Gap) {
        let is_indented = self.indents < MAX_INDENTS && self.out.widest_gap >= Gap::Line;
        self.out.gap(gap);
        if is_indented {
            self.out.start_block(format!("<x-item marker=\"{marker}\">"));
        } else if self.measures[node].text > 0 {
            self.out.markdown(marker.trim_end());
            self.out.gap(Gap::Space);
        }
        self.indents += 1;
        self.children(node);
        self.indents -= 1;
        if is_indented {
            self.out.end_block("x-item");
        }
        self.out.gap(gap);
    }

    fn heading(&mut self, node: Node) {
        self.out.gap(Gap::Paragraph);
        self.out.start_block(format!("<{}>", node.tag()));
        self.out.widest_gap = Gap::Space;
        self.children(node);
        self.out.widest_gap = Gap::Rule;
        self.out.end_block(&node.tag());
        self.out.gap(Gap::Paragraph);
    }

    fn link(&mut self, node: Node) {
        let measure = &self.measures[node];
        // A heading that links within the page links to itself, or back to the table of contents.
        let is_heading = self.out.widest_gap == Gap::Space || measure.headings > 0;
        let href = node.attr("href").filter(|href| !(is_heading && href.starts_with('#')));
        let href = href.filter(|_| measure.text > 0 || measure.has_image);
        match href.and_then(|href| self.links.resolve(&href)) {
            Some(url) => self.span(node, "a", Some(&url)),
            None => self.children(node),
        }
    }

    fn image(&mut self, node: Node) {
        let alt = node.attr_or("alt", "").split_whitespace().collect::<Vec<_>>().join(" ");
        // An empty `alt` declares a decoration, and an image of one pixel is a spacer or a tracker.
        if alt.is_empty() && node.has_attr("alt") || is!(node, "[width='0'], [width='1']") {
            return;
        }
        // An image that loads lazily has a placeholder in its `src`.
        let source = node.attr("data-src").or_else(|| node.attr("src")).filter(|source| !source.is_empty());
        match source.and_then(|source| self.links.resolve(&source)) {
            Some(url) => {
                self.out.element(&format!("<img src=\"{}\" alt=\"{}\">", escape(&url), escape(&alt)))
            }
            None => self.out.text(&alt),
        }
    }

    /// Writes a link to a frame, a video or a sound, since their content cannot be read here.
    fn embedded(&mut self, node: Node) {
        let source = once(node).chain(node.children_it(false)).find_map(|node| node.attr("src"));
        if let Some(url) = source.and_then(|source| self.links.resolve(&source)) {
            self.out.gap(Gap::Line);
            self.out.markdown(&format!("[{}]({url})", node.tag()));
            self.out.gap(Gap::Line);
        }
    }

    /// Writes inline code. A link around all of the code moves outside it, where Markdown allows one.
    fn code(&mut self, node: Node) {
        let measures = self.measures;
        let is_whole_link =
            |&child: &Node| child.has_name("a") && measures[child].text == measures[node].text;
        let href = node.children_it(false).find(is_whole_link).and_then(|link| link.attr("href"));
        let url = href.and_then(|href| self.links.resolve(&href));
        let is_linked = url.is_some_and(|url| self.out.start_span("a", Some(&url)));
        let text = node.text();
        if text.starts_with(char::is_whitespace) {
            self.out.gap(Gap::Space);
        }
        self.code_span(&node.line());
        if text.ends_with(char::is_whitespace) {
            self.out.gap(Gap::Space);
        }
        if is_linked {
            self.out.end_span();
        }
    }

    fn code_span(&mut self, code: &str) {
        if !code.trim().is_empty() {
            self.out.element(&format!("<code>{}</code>", escape(code)));
        }
    }

    fn listing(&mut self, node: Node) {
        let text = code::text(node);
        if !self.allows_blocks() {
            for line in text.lines() {
                self.out.gap(Gap::Line);
                self.code_span(line.trim_end());
            }
            self.out.gap(Gap::Line);
        } else if !text.is_empty() {
            let language = code::language(node);
            self.out
                .block(&format!("<pre><code class=\"language-{language}\">{}</code></pre>", escape(&text)));
        }
    }

    /// Writes a power, in brackets if it has several terms.
    fn superscript(&mut self, node: Node) {
        let mut signs = String::new();
        for child in node.children_it(false) {
            signs.push_str(if child.is_text() { child.text() } else { "x".into() }.trim());
        }
        if signs.chars().skip(1).any(|sign| "+-−/×".contains(sign)) {
            self.enclosed(node, "^(", ")");
        } else {
            self.enclosed(node, "^", "");
        }
    }

    fn list(&mut self, list: Node) {
        let number_in = |node: Node, name| node.attr(name)?.trim().parse::<u32>().ok();
        let gap = if is!(list, "li > *") { Gap::Line } else { Gap::Paragraph };
        let mut number = number_in(list, "start").unwrap_or(1);
        self.out.gap(gap);
        for child in list.children_it(false) {
            if list.has_name("ol") && child.has_name("li") {
                number = number_in(child, "value").unwrap_or(number);
                self.item(child, &format!("{number}. "), Gap::Line);
                number = number.saturating_add(1);
            } else {
                self.node(child);
            }
        }
        self.out.gap(gap);
    }

    fn table(&mut self, node: Node) {
        let Some(table) = Table::of(node, self.measures).filter(|_| self.allows_blocks()) else {
            return self.separated(node, Gap::Paragraph);
        };
        for caption in node.children_it(false).filter(|child| child.has_name("caption")) {
            self.node(caption);
        }
        let markdown = table.markdown(|cell| {
            let inner = self.out.cell();
            let outer = replace(&mut self.out, inner);
            self.children(cell);
            replace(&mut self.out, outer).into_markdown().replace('\n', "<br>")
        });
        if !markdown.is_empty() {
            self.out.block(&format!("<x-text>{}</x-text>", escape(&markdown)));
        }
    }
}
