//! Builds the small, regular HTML that htmd is given, and has htmd write it as Markdown.
//!
//! Gaps and start tags wait for the next word, so an empty element leaves nothing behind. Two tags are our
//! own. `x-text` holds finished Markdown, because htmd would escape every `_` and `[` of an identifier.
//! `x-item` holds an indented block with its marker, because htmd renumbers lists and has no definitions.

use std::borrow::Cow;
use std::mem::take;
use std::sync::LazyLock;

use htmd::element_handler::{HandlerResult, Handlers};
use htmd::options::Options;
use htmd::{Element, HtmlToMarkdown};

use crate::tools::web::convert::markdown::{self, Position};

static HTMD: LazyLock<HtmlToMarkdown> = LazyLock::new(|| {
    HtmlToMarkdown::builder()
        .options(Options { preformatted_code: true, ..Options::default() })
        .add_handler(vec!["br"], |_: &dyn Handlers, _: &Element| Some("\n".into()))
        .add_handler(vec!["hr"], |_: &dyn Handlers, _: &Element| Some("\n\n---\n\n".into()))
        .add_handler(vec!["del"], |handlers: &dyn Handlers, del: &Element| {
            Some(format!("~~{}~~", handlers.walk_children_content(del.node, del.context)).into())
        })
        .add_handler(vec!["x-text"], |_: &dyn Handlers, text: &Element| {
            Some((*text.node.first_child()?.text()?).into())
        })
        .add_handler(vec!["x-item"], write_item)
        .build()
});

/// What separates the next word from the last. The wider of two gaps wins.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    #[default]
    None,
    Space,
    Line,
    Paragraph,
    Rule,
}

/// An inline element. It is closed at the end of each line and opened again on the next. The default
/// writes nothing, and holds the place of a link that has ended.
#[derive(Default)]
struct Span {
    name: &'static str,
    start_tag: String,
}

#[derive(Default)]
pub(super) struct Markup {
    html: String,
    gap: Gap,
    /// Wider gaps become this one, which keeps a heading or a table's cell together.
    pub(super) widest_gap: Gap,
    /// The start tags of the blocks that have no word yet.
    waiting_blocks: Vec<String>,
    spans: Vec<Span>,
    /// How many of `spans` are open in `html`.
    open_spans: usize,
}

impl Markup {
    pub(super) fn new(widest_gap: Gap) -> Self {
        Self { widest_gap, ..Self::default() }
    }

    /// Starts the markup of a table's cell. A link around the table moves to the first cell.
    pub(super) fn cell(&mut self) -> Self {
        let link = self.spans[self.open_spans..].iter_mut().find(|span| span.name == "a").map(take);
        Self { spans: Vec::from_iter(link), ..Self::new(Gap::Line) }
    }

    pub(super) fn into_markdown(mut self) -> String {
        self.close_spans(0);
        HTMD.convert(&self.html).expect("htmd fails only at a limit of depth, and none is set")
    }

    pub(super) fn gap(&mut self, gap: Gap) {
        // The first paragraph of an item starts on the line of the item's marker.
        if self.waiting_blocks.is_empty() {
            self.gap = self.gap.max(gap);
        }
    }

    /// Two breaks in a row end a paragraph.
    pub(super) fn line_break(&mut self) {
        self.gap(if self.gap >= Gap::Line { Gap::Paragraph } else { Gap::Line });
    }

    /// Tells whether a digit that is written now would join a number.
    pub(super) fn is_in_number(&self) -> bool {
        let text = self.html.strip_suffix("</x-text>").unwrap_or_default();
        self.gap == Gap::None && text.ends_with(|last: char| last.is_ascii_digit())
    }

    pub(super) fn start_block(&mut self, start_tag: String) {
        self.waiting_blocks.push(start_tag);
    }

    pub(super) fn end_block(&mut self, name: &str) {
        if self.waiting_blocks.pop().is_none() {
            self.close_spans(0);
            self.html.extend(["</", name, ">"]);
        }
    }

    /// Returns false if a span of this name is open already. The span must then not be ended.
    pub(super) fn start_span(&mut self, name: &'static str, url: Option<&str>) -> bool {
        let is_new = self.spans.iter().all(|span| span.name != name);
        if is_new {
            let href = url.map(|url| format!(" href=\"{}\"", escape(url))).unwrap_or_default();
            self.spans.push(Span { name, start_tag: format!("<{name}{href}>") });
        }
        is_new
    }

    pub(super) fn end_span(&mut self) {
        self.close_spans(self.spans.len().saturating_sub(1));
        self.spans.pop();
    }

    pub(super) fn text(&mut self, text: &str) {
        let mut escaped = String::new();
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            if index > 0 {
                self.gap(Gap::Space);
            }
            if !word.is_empty() {
                escaped.clear();
                markdown::push_escaped(&mut escaped, word, self.position());
                self.markdown(&escaped);
            }
        }
    }

    /// Adds Markdown that is finished.
    pub(super) fn markdown(&mut self, markdown: &str) {
        self.flush();
        // Words that follow each other share one element, which htmd then parses only once.
        if let Some(open) = self.html.strip_suffix("</x-text>") {
            self.html.truncate(open.len());
        } else if let Some(open) = self.html.strip_suffix("</x-text> ") {
            self.html.truncate(open.len());
            self.html.push(' ');
        } else {
            self.html.push_str("<x-text>");
        }
        self.html.extend([&*escape(markdown), "</x-text>"]);
    }

    /// Adds an element whose text and attributes have passed through `escape`.
    pub(super) fn element(&mut self, html: &str) {
        self.flush();
        self.html.push_str(html);
    }

    /// Adds a listing or a table, which no span may enclose.
    pub(super) fn block(&mut self, html: &str) {
        self.close_spans(0);
        let spans = take(&mut self.spans);
        self.gap(Gap::Paragraph);
        self.element(html);
        self.gap(Gap::Paragraph);
        self.spans = spans;
    }

    fn position(&self) -> Position {
        if self.spans.iter().any(|span| span.name == "a") {
            Position::InLink
        } else if self.widest_gap == Gap::Rule && (self.gap >= Gap::Line || self.html.is_empty()) {
            Position::LineStart
        } else {
            Position::InLine
        }
    }

    /// Writes the gap and the start tags that were waiting for a word.
    fn flush(&mut self) {
        let mut gap = take(&mut self.gap);
        // The gap before a heading lies outside the heading, so the heading's limit does not apply.
        if self.widest_gap != Gap::Space || self.waiting_blocks.is_empty() {
            gap = gap.min(self.widest_gap);
        }
        if gap >= Gap::Line {
            self.close_spans(0);
        }
        self.html.push_str(match gap {
            _ if self.html.is_empty() => "",
            Gap::None => "",
            Gap::Space => " ",
            Gap::Line => "<br>",
            Gap::Paragraph => "<p></p>",
            Gap::Rule => "<hr>",
        });
        self.html.extend(self.waiting_blocks.drain(..));
        for span in &self.spans[self.open_spans..] {
            self.html.push_str(&span.start_tag);
        }
        self.open_spans = self.spans.len();
    }

    fn close_spans(&mut self, first: usize) {
        while self.open_spans > first {
            self.open_spans -= 1;
            let span = &mut self.spans[self.open_spans];
            if !span.name.is_empty() {
                self.html.extend(["</", span.name, ">"]);
            }
            // A link ends with its first line, or a card would repeat its URL on every line.
            if span.name == "a" {
                *span = Span::default();
            }
        }
    }
}

/// Escapes text for an element, or for an attribute in double quotes.
pub(super) fn escape(text: &str) -> Cow<'_, str> {
    html_escape::encode_double_quoted_attribute(text)
}

/// Puts an item's marker before its first line, and indents the other lines to match.
fn write_item(handlers: &dyn Handlers, item: &Element) -> Option<HandlerResult> {
    let marker = item.node.attr("marker")?;
    let indent = if &*marker == "> " { marker.to_string() } else { " ".repeat(marker.len()) };
    let content = handlers.walk_children_content(item.node, item.context);
    let mut lines = content.trim_matches('\n').split('\n');
    let mut markdown = format!("{}{}", &*marker, lines.next()?);
    for line in lines {
        markdown.extend(["\n", if line.is_empty() { indent.trim_end() } else { &indent }, line]);
    }
    Some(markdown.into())
}
