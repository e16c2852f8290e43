//! Lays out Markdown in one pass. Gaps, list markers and opening marks wait for the next word, so an
//! empty element leaves nothing behind.

use std::mem::{replace, take};

use crate::tools::web::convert::markdown::{self, Place};

/// Deeper lists and quotes are indented no further, since every line repeats its indentation.
const MAX_INDENTS: usize = 12;

const RULE: &str = "\n\n---";

/// What separates the next word from the last. The wider gap wins.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    #[default]
    None,
    Space,
    Line,
    Paragraph,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Layout {
    #[default]
    Blocks,
    /// One line, with `<br>` for its breaks.
    Cell,
    /// One line.
    Heading,
}

#[derive(PartialEq, Eq)]
pub(super) enum Mark {
    /// The same signs on both sides.
    Around(&'static str),
    Link(String),
    /// A link ends with its first block, or a card would repeat its URL on every line.
    Spent,
}

struct Indent {
    /// For the first line, and empty once that is written.
    marker: String,
    rest: &'static str,
}

#[derive(Default)]
pub(super) struct Writer {
    out: String,
    layout: Layout,
    gap: Gap,
    indents: Vec<Indent>,
    marks: Vec<Mark>,
    /// How many of `marks` are open in `out`.
    opened: usize,
    /// Where the last code span with single backticks ended.
    code_end: Option<usize>,
}

impl Writer {
    pub(super) fn new(layout: Layout) -> Self {
        Self { layout, ..Self::default() }
    }

    pub(super) fn layout(&self) -> Layout {
        self.layout
    }

    pub(super) fn finish(mut self) -> String {
        if self.out.ends_with(RULE) {
            self.out.truncate(self.out.len() - RULE.len());
        }
        self.out
    }

    pub(super) fn gap(&mut self, gap: Gap) {
        // The first block of an item stands where the item does.
        if self.indents.last().is_none_or(|indent| indent.marker.is_empty()) {
            self.gap = self.gap.max(gap);
        }
    }

    /// Two breaks in a row make a paragraph.
    pub(super) fn line_break(&mut self) {
        self.gap(if self.gap >= Gap::Line { Gap::Paragraph } else { Gap::Line });
    }

    /// Only between two parts of the page, since most others set off a frame that is gone.
    pub(super) fn rule(&mut self) {
        let follows_text = !self.out.is_empty() && !self.out.ends_with(RULE);
        if follows_text && self.layout == Layout::Blocks && !self.is_indented() {
            self.close_from(0);
            self.out.push_str(RULE);
        }
        self.gap(Gap::Paragraph);
    }

    /// Whether a digit written now would join a number.
    pub(super) fn is_in_number(&self) -> bool {
        self.gap == Gap::None && self.out.ends_with(|last: char| last.is_ascii_digit())
    }

    pub(super) fn is_indented(&self) -> bool {
        !self.indents.is_empty()
    }

    pub(super) fn indent(&mut self, marker: String) {
        const SPACES: &str = "            ";
        let rest = if marker == "> " { "> " } else { &SPACES[..marker.len().min(SPACES.len())] };
        self.indents.push(Indent { marker, rest });
    }

    pub(super) fn outdent(&mut self) {
        self.indents.pop();
    }

    /// False, and not to be closed, if such a mark is open already.
    pub(super) fn open(&mut self, mark: Mark) -> bool {
        let is_new = if let Mark::Link(_) = mark { !self.is_in_link() } else { !self.marks.contains(&mark) };
        if is_new {
            self.marks.push(mark);
        }
        is_new
    }

    pub(super) fn close(&mut self) {
        self.close_from(self.marks.len().saturating_sub(1));
        self.marks.pop();
    }

    /// Takes over a link that has no text yet, for a writer that will make that text.
    pub(super) fn take_link(&mut self) -> Option<Mark> {
        let link = self.marks[self.opened..].iter_mut().find(|mark| matches!(mark, Mark::Link(_)))?;
        Some(replace(link, Mark::Spent))
    }

    pub(super) fn text(&mut self, text: &str) {
        for (position, word) in text.split(char::is_whitespace).enumerate() {
            if position > 0 {
                self.gap(Gap::Space);
            }
            if !word.is_empty() {
                let place = self.begin();
                markdown::push_escaped(&mut self.out, word, place);
            }
        }
    }

    /// Markdown that is ready, and has no line break.
    pub(super) fn inline(&mut self, markdown: &str) {
        self.begin();
        self.out.push_str(markdown);
    }

    pub(super) fn code(&mut self, code: &str) {
        if code.is_empty() {
            return;
        }
        self.begin();
        let (span, is_plain) = (markdown::code_span(code), !code.contains('`'));
        // The backticks of two spans that touch would read as one longer fence.
        if is_plain && self.code_end == Some(self.out.len()) {
            self.out.pop();
            self.out.push_str(&span[1..]);
        } else {
            if self.out.ends_with('`') {
                self.out.push(' ');
            }
            self.out.push_str(&span);
        }
        self.code_end = is_plain.then_some(self.out.len());
    }

    /// Markdown that is ready, as a block of its own.
    pub(super) fn block(&mut self, markdown: &str) {
        self.gap(Gap::Paragraph);
        for line in markdown.split('\n') {
            self.separate();
            self.out.push_str(line);
            self.gap = Gap::Line;
        }
        self.gap = Gap::Paragraph;
    }

    fn is_in_link(&self) -> bool {
        self.marks.iter().any(|mark| matches!(mark, Mark::Link(_)))
    }

    /// Writes all that was waiting for a word.
    fn begin(&mut self) -> Place {
        let starts_line = self.separate() && self.opened == self.marks.len();
        for mark in &self.marks[self.opened..] {
            match mark {
                Mark::Around(signs) => self.out.push_str(signs),
                Mark::Link(_) if self.out.ends_with('!') => {
                    self.out.pop();
                    self.out.push_str("\\![");
                }
                Mark::Link(_) => self.out.push('['),
                Mark::Spent => {}
            }
        }
        self.opened = self.marks.len();
        if self.is_in_link() {
            Place::Link
        } else if starts_line {
            Place::LineStart
        } else {
            Place::Line
        }
    }

    /// Writes the gap, and tells whether that started a line.
    fn separate(&mut self) -> bool {
        let (gap, is_first) = (take(&mut self.gap), self.out.is_empty());
        if gap < Gap::Line && !is_first || self.layout == Layout::Heading {
            if gap > Gap::None && !is_first {
                self.out.push(' ');
            }
            return false;
        }
        self.close_from(0);
        let shown = self.indents.len().min(MAX_INDENTS);
        match self.layout {
            _ if is_first => {}
            Layout::Cell => self.out.push_str("<br>"),
            _ if gap == Gap::Paragraph => {
                self.out.push('\n');
                let begun = self.indents[..shown].iter().filter(|indent| indent.marker.is_empty());
                self.out.extend(begun.map(|indent| indent.rest));
                self.out.truncate(self.out.trim_end_matches(' ').len());
                self.out.push('\n');
            }
            _ => self.out.push('\n'),
        }
        for (level, indent) in self.indents.iter_mut().enumerate() {
            match take(&mut indent.marker) {
                marker if !marker.is_empty() => self.out.push_str(&marker),
                _ if level < shown && self.layout == Layout::Blocks => self.out.push_str(indent.rest),
                _ => {}
            }
        }
        self.layout == Layout::Blocks
    }

    fn close_from(&mut self, first: usize) {
        while self.opened > first {
            self.opened -= 1;
            let mark = &mut self.marks[self.opened];
            match mark {
                Mark::Around(signs) => self.out.push_str(signs),
                Mark::Link(url) => {
                    self.out.extend(["](", url, ")"]);
                    *mark = Mark::Spent;
                }
                Mark::Spent => {}
            }
        }
    }
}
