//! Turns tree-sitter's tree into a [`Script`].
//!
//! tree-sitter-bash finds the tokens well, but groups them otherwise than bash: it hangs a redirect
//! on a whole list, takes the words after one for its targets, splits a word at a continued line and
//! sometimes runs two lines together. So lists, pipelines and commands are flattened to their tokens
//! and regrouped by the operators and the gaps between them. That also keeps long lists off the stack.

use std::cell::RefCell;
use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use tree_sitter::{Node, ParseOptions, Parser, Tree};

use super::arg::listed;
use super::syntax::{Compound, End, Pipeline, Redirect, Script, Stage};
use super::word::{Extents, Quoting, Word};

const MAX_NESTING: usize = 32;
/// An error after a long pipeline costs tree-sitter quadratic time, in a step that cannot be interrupted.
const MAX_PIPES: usize = 3000;

/// The kinds of node that are flattened to their tokens.
const REGROUPED: &str = "program list pipeline redirected_statement negated_command command command_name \
    declaration_command unset_command variable_assignments file_redirect heredoc_redirect herestring_redirect \
    do_group binary_expression unary_expression";

/// The kinds of node that are a word, or a part of one.
const WORD_PARTS: &str = "word concatenation string raw_string ansi_c_string translated_string number \
    simple_expansion expansion command_substitution process_substitution arithmetic_expansion brace_expression \
    variable_assignment variable_name test_operator regex extglob_pattern";

pub(super) struct Parsed {
    /// As much of the script as could be read.
    pub(super) script: Script,
    /// Whether bash may read the text in another way.
    pub(super) is_ambiguous: bool,
}

pub(super) fn parse(text: &str) -> Parsed {
    let Some(tree) = tree(text) else { return Parsed { script: Script::new(), is_ambiguous: true } };
    let root = tree.root_node();
    let is_ambiguous = has_error(root, text) || text.contains('\0');
    let mut reader = TreeReader { text, extents: extents(root, text), is_ambiguous, depth: 0 };
    Parsed { script: reader.script(&[root]), is_ambiguous: reader.is_ambiguous }
}

/// Recovery from errors can take quadratic time, so the parser's reads and steps are rationed.
/// They are counted, not timed, so that a text always has the same verdict.
fn tree(text: &str) -> Option<Tree> {
    const CHUNK: usize = 256;
    thread_local! {
        static PARSER: RefCell<Option<Parser>> = RefCell::new({
            let mut parser = Parser::new();
            parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().map(|()| parser)
        });
    }
    if text.matches('|').count() > MAX_PIPES {
        return None;
    }
    let mut reads = 1000 + text.len() / 4;
    let mut steps = 100 + text.len() / 10;
    let mut read = |at: usize, _| {
        reads = reads.saturating_sub(1);
        let rest = text.as_bytes().get(at..).filter(|_| reads > 0).unwrap_or_default();
        &rest[..rest.len().min(CHUNK)]
    };
    let mut step = |_: &_| {
        steps = steps.saturating_sub(1);
        if steps == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let tree = PARSER.with_borrow_mut(|parser| {
        let parser = parser.as_mut()?;
        parser.reset();
        parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut step)))
    });
    tree.filter(|_| reads > 0)
}

/// The grammar has no place for the `|` in `a <<END 2>&1 | b`, but it keeps the tokens, which is enough.
fn has_error(root: Node, text: &str) -> bool {
    let mut pending = vec![(root, false)];
    while let Some((node, is_after_document)) = pending.pop() {
        if node.is_missing()
            || node.is_error() && !(is_after_document && text.get(node.byte_range()) == Some("|"))
        {
            return true;
        } else if node.has_error() && !node.is_error() {
            let is_after_document = is_after_document || node.kind() == "heredoc_redirect";
            let faulty: Vec<_> = children(node).into_iter().filter(Node::has_error).collect();
            if faulty.is_empty() {
                return true;
            }
            pending.extend(faulty.into_iter().map(|child| (child, is_after_document)));
        }
    }
    false
}

fn extents(root: Node, text: &str) -> Extents {
    let mut extents = Extents::new();
    let mut pending = if text.contains('(') { vec![root] } else { Vec::new() };
    while let Some(node) = pending.pop() {
        if matches!(node.kind(), "command_substitution" | "process_substitution") {
            let opening = node.child(0).map_or(0, |opening| opening.end_byte());
            extents.insert(opening, node.end_byte());
        } else {
            pending.extend(children(node));
        }
    }
    extents
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

/// A script that is being put together.
#[derive(Default)]
struct Draft {
    script: Script,
    stages: Vec<Stage>,
    stage: Stage,
    span: Option<Range<usize>>,
    /// The last word, which the next token may continue.
    word: Option<Range<usize>>,
    /// The redirect that waits for its word.
    redirect: Option<Redirect>,
}

struct TreeReader<'a> {
    text: &'a str,
    extents: Extents,
    is_ambiguous: bool,
    depth: usize,
}

impl<'a> TreeReader<'a> {
    fn slice(&self, range: Range<usize>) -> &'a str {
        self.text.get(range).unwrap_or_default()
    }

    fn word(&mut self, range: Range<usize>, quoting: Quoting) -> Word {
        let word = Word::read(self.slice(range.clone()), quoting, range.start, &self.extents);
        self.is_ambiguous |= word.is_ambiguous;
        word
    }

    fn script(&mut self, nodes: &[Node]) -> Script {
        if self.depth == MAX_NESTING {
            self.is_ambiguous = true;
            return Script::new();
        }
        self.depth += 1;
        let mut draft = Draft::default();
        let mut last_end = None;
        let mut pending: Vec<Node> = nodes.iter().rev().copied().collect();
        while let Some(node) = pending.pop() {
            if self.is_regrouped(node) {
                pending.extend(children(node).into_iter().rev());
                continue;
            }
            let mut range = node.byte_range();
            if node.kind() == "word" || node.kind() == "concatenation" {
                range.start =
                    range.end - self.slice(range.clone()).trim_start_matches([' ', '\t', '\n']).len();
            }
            let is_body = matches!(node.kind(), "heredoc_body" | "heredoc_end");
            if let Some(end) = last_end.replace(range.end).filter(|_| !is_body) {
                self.gap(end..range.start, &mut draft);
            }
            if node.kind() == "heredoc_start" {
                let document = self.document(node, &pending);
                draft.stage.redirects.push((Redirect::Text, document));
            } else if !is_body && !range.is_empty() {
                self.token(node, range, &mut draft);
            }
        }
        self.end_pipeline(End::Line, &mut draft);
        self.depth -= 1;
        draft.script
    }

    fn is_regrouped(&self, node: Node) -> bool {
        match node.kind() {
            kind if listed(REGROUPED, kind) => true,
            "ERROR" => node.child_count() > 0,
            // `[` is a plain command, in which `>` redirects.
            "test_command" => !self.slice(node.byte_range()).starts_with("[["),
            _ => false,
        }
    }

    fn gap(&mut self, range: Range<usize>, draft: &mut Draft) {
        // The grammar drops a lone `-` in front of a redirect.
        if self.slice(range.clone()) == " - " {
            self.end_word(draft);
            draft.extend_word(&(range.start + 1..range.end - 1));
            return self.end_word(draft);
        }
        let gap = self.slice(range).replace("\\\n", "");
        self.is_ambiguous |= gap.contains(|c| !matches!(c, ' ' | '\t' | '\n'));
        if gap.contains('\n') && draft.span.is_some() {
            self.end_pipeline(End::Line, draft);
        } else if !gap.is_empty() {
            self.end_word(draft);
        }
    }

    fn token(&mut self, node: Node, range: Range<usize>, draft: &mut Draft) {
        let mut redirect = |redirect| {
            self.end_word(draft);
            draft.redirect = redirect;
        };
        match node.kind() {
            "<" => redirect(Some(Redirect::Read)),
            ">" | ">|" | "&>" => redirect(Some(Redirect::Write)),
            ">>" | "&>>" => redirect(Some(Redirect::Append)),
            ">&" | "<&" => redirect(Some(Redirect::Duplicate)),
            "<<<" => redirect(Some(Redirect::Text)),
            "<<" | "<<-" | ">&-" | "<&-" => redirect(None),
            "file_descriptor" => self.end_word(draft),
            "&&" => return self.end_pipeline(End::And, draft),
            "||" => return self.end_pipeline(End::Or, draft),
            "&" => return self.end_pipeline(End::Background, draft),
            ";" | ";;" | ";&" | ";;&" | "\n" | "if" | "then" | "elif" | "else" | "fi" | "while" | "until"
            | "do" | "done" | "{" | "}" | "(" | ")" => return self.end_pipeline(End::Line, draft),
            "|" | "|&" => return self.end_stage(draft),
            // To bash, a `#` in a word starts no comment.
            "comment" => return self.is_ambiguous |= draft.word.is_some(),
            "!" if draft.span.is_none() => return draft.stage.is_negated = true,
            kind if !node.is_named() || listed(WORD_PARTS, kind) => draft.extend_word(&range),
            _ => {
                if draft.span.is_some() {
                    self.end_pipeline(End::Line, draft);
                }
                draft.stage.compound = self.compound(node);
                self.is_ambiguous |= draft.stage.compound.is_none();
            }
        }
        draft.span.get_or_insert(range.clone()).end = range.end;
    }

    /// The here-document that `start` opens, whose body is among the `pending` nodes.
    fn document(&mut self, start: Node, pending: &[Node]) -> Word {
        let find =
            |kind| pending.iter().rev().take(64).find(|node| node.kind() == kind).map(Node::byte_range);
        let (Some(body), Some(end)) = (find("heredoc_body"), find("heredoc_end")) else {
            self.is_ambiguous = true;
            return Word::default();
        };
        let opening = self.slice(start.byte_range());
        let delimiter = opening.replace(['\'', '"', '\\'], "");
        // tree-sitter takes any line that starts with the delimiter for the end, but bash wants the delimiter
        // alone.
        let is_alone = self.slice(0..end.start).trim_end_matches('\t').ends_with('\n')
            && self.slice(end.end..self.text.len()).chars().next().is_none_or(|c| matches!(c, '\n' | ')'));
        let ends_early =
            self.slice(body.clone()).lines().any(|line| line.trim_start_matches('\t') == delimiter);
        self.is_ambiguous |= !is_alone || ends_early;
        self.word(body, if delimiter == opening { Quoting::Document } else { Quoting::Verbatim })
    }

    fn end_word(&mut self, draft: &mut Draft) {
        let Some(range) = draft.word.take() else { return };
        let word = self.word(range, Quoting::Bare);
        self.is_ambiguous |= word.runs_on();
        match draft.redirect.take() {
            Some(redirect) => draft.stage.redirects.push((redirect, word)),
            None => draft.stage.words.push(word),
        }
    }

    fn end_stage(&mut self, draft: &mut Draft) {
        self.end_word(draft);
        self.is_ambiguous |= draft.redirect.take().is_some();
        if let Some(span) = draft.span.take() {
            draft.stage.source = crate::sys::text::show::excerpt(self.slice(span));
            draft.stages.push(std::mem::take(&mut draft.stage));
        }
    }

    fn end_pipeline(&mut self, end: End, draft: &mut Draft) {
        self.end_stage(draft);
        if !draft.stages.is_empty() {
            draft.script.push(Pipeline { stages: std::mem::take(&mut draft.stages), end });
        }
    }

    fn compound(&mut self, node: Node) -> Option<Compound> {
        let parts = children(node);
        let source = self.slice(node.byte_range());
        let field = |name| node.children_by_field_name(name, &mut node.walk()).collect::<Vec<_>>();
        Some(match node.kind() {
            "compound_statement" if !source.starts_with("((") => Compound::Group(self.script(&parts)),
            "compound_statement" | "test_command" => {
                Compound::Expression(self.word(node.byte_range(), Quoting::Bare))
            }
            "subshell" => Compound::Subshell(self.script(&parts)),
            "while_statement" => Compound::Loop(self.script(&parts)),
            "if_statement" | "elif_clause" | "else_clause" => {
                let is_clause = |node: &Node| node.kind().ends_with("_clause") || node.kind() == "then";
                let branches = parts.chunk_by(|_, next| !is_clause(next));
                Compound::Branches(branches.map(|branch| self.script(branch)).collect())
            }
            "case_statement" => {
                let mut branches: Vec<_> =
                    field("value").iter().map(|v| self.expression(v.byte_range())).collect();
                for item in parts.iter().filter(|part| part.kind() == "case_item") {
                    let parts = children(*item);
                    let close = parts.iter().position(|part| part.kind() == ")")?;
                    branches.push(self.expression(item.start_byte()..parts[close].start_byte()));
                    branches.push(self.script(&parts[close..]));
                }
                Compound::Branches(branches)
            }
            "for_statement" => {
                let variable = self.slice(field("variable").first()?.byte_range()).to_owned();
                let ranges = field("value").into_iter().map(|value| value.byte_range());
                let values = ranges.map(|range| self.word(range, Quoting::Bare)).collect();
                Compound::For { variable, values, body: self.script(&field("body")) }
            }
            "c_style_for_statement" => {
                let body = field("body");
                let mut script = self.expression(node.start_byte()..body.first()?.start_byte());
                script.extend(self.script(&body));
                Compound::Loop(script)
            }
            "function_definition" => {
                let body = field("body").first()?.id();
                let body = parts.iter().position(|part| part.id() == body)?;
                let name = self.slice(field("name").first()?.byte_range()).to_owned();
                Compound::Function { name, body: Rc::new(self.script(&parts[body..])) }
            }
            _ => return None,
        })
    }

    fn expression(&mut self, range: Range<usize>) -> Script {
        let compound = Some(Compound::Expression(self.word(range, Quoting::Bare)));
        vec![Pipeline { stages: vec![Stage { compound, ..Stage::default() }], end: End::Line }]
    }
}

impl Draft {
    fn extend_word(&mut self, range: &Range<usize>) {
        self.word.get_or_insert(range.clone()).end = range.end;
    }
}
