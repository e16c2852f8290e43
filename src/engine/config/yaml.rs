//! Parses one YAML document into a tree, with its aliases and merge keys resolved.

use std::collections::HashMap;
use std::sync::Arc;

use granit_parser::{Event, Marker, Parser, ScalarStyle, Span, StrInput, Tag};

use super::node::{Entries, Kind, Node};
use super::{Code, Diagnostic};
use crate::engine::tool::Origin;
use crate::sys::text::show::excerpt;

const MAX_DEPTH: usize = 100;

/// How much aliases may copy, in values: this much, and one more for each byte of the file. So
/// sharing is free to grow with a file, and a few lines cannot become gigabytes.
const FREE_COPIES: usize = 20_000;

/// The document, unless the text holds none or is broken.
pub(super) fn parse(
    text: &str,
    file: &Arc<str>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Option<Node>, ()> {
    let parser = Parser::new_from_str(text);
    let budget = FREE_COPIES + text.len();
    let mut builder = TreeBuilder { parser, text, file, anchors: HashMap::new(), budget, diagnostics };
    builder.document().map_err(|fatal| builder.diagnostics.push(*fatal))
}

/// The line, up to `last`, of a `[` that nothing in `text` closes. The parser stops only further on,
/// where the list can no longer be one. It is a guess, since quotes are not looked at.
fn unclosed_bracket(text: &str, last: usize) -> Option<usize> {
    let mut closers = 0_usize;
    let lines = text.lines().rev().zip((1..=text.lines().count()).rev());
    for (line, number) in lines.filter(|(line, _)| !line.trim_start().starts_with('#')) {
        for byte in line.bytes().rev() {
            match byte {
                b']' => closers += 1,
                b'[' if closers == 0 && number <= last => return Some(number),
                b'[' => closers = closers.saturating_sub(1),
                _ => {}
            }
        }
    }
    None
}

type Parsed<T> = Result<T, Box<Diagnostic>>;

struct TreeBuilder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    file: &'a Arc<str>,
    /// Each anchored node, with its size and its depth.
    anchors: HashMap<usize, (Node, (usize, usize))>,
    budget: usize,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl<'a> TreeBuilder<'a> {
    fn origin(&self, marker: &Marker) -> Origin {
        let narrow = |number: usize| u32::try_from(number).unwrap_or(u32::MAX);
        Origin { file: Arc::clone(self.file), line: narrow(marker.line()), column: narrow(marker.col() + 1) }
    }

    fn next(&mut self) -> Parsed<Option<(Event<'a>, Span)>> {
        loop {
            return match self.parser.next_event() {
                Some(Ok((Event::Comment { .. }, _))) => continue,
                event => {
                    event.transpose().map_err(|error| Box::new(self.syntax(error.marker(), &error.info())))
                }
            };
        }
    }

    fn syntax(&self, marker: &Marker, cause: &str) -> Diagnostic {
        let line = self.text.lines().nth(marker.line().saturating_sub(1)).unwrap_or_default();
        let indentation = &line[..line.len() - line.trim_start().len()];
        let unclosed = unclosed_bracket(self.text, marker.line())
            .map(|number| format!("the `[` on line {number} seems never to be closed: add its `]`"));
        let (cause, help) = match () {
            () if indentation.contains('\t') => {
                ("a tab indents this line", "indent with spaces: YAML allows no tab there")
            }
            () if indentation.contains('\u{a0}') => {
                ("a no-break space indents this line", "indent with plain spaces")
            }
            () if self.text.starts_with("```") => {
                ("the file starts with a Markdown code fence", "remove the fence's two lines")
            }
            () if self.text.contains(":\u{a0}") => {
                ("a no-break space follows a key's colon", "replace it with a plain space")
            }
            () if line.starts_with(['<', '=', '>']) => {
                (cause, "if this is a merge conflict's marker, resolve the conflict")
            }
            () if let Some(help) = &unclosed => (cause, help.as_str()),
            () if line.matches(": ").count() > 1 && !line.contains('{') => {
                (cause, "put quotes around text that holds `: `, or give each key a line of its own")
            }
            () if line.contains(['{', '*', '@', '`', '%']) => {
                (cause, "put quotes around text that holds `{`, `*`, `@` or `: `")
            }
            () => (cause, "check the indentation, quotes and brackets here and on the lines before"),
        };
        Diagnostic::error(Code::Syntax, self.origin(marker), format!("this is not valid YAML: {cause}"), help)
    }

    fn document(&mut self) -> Parsed<Option<Node>> {
        let mut root = None;
        while let Some((event, span)) = self.next()? {
            if !event.is_node() {
                continue;
            }
            let node = self.node(event, span, 0)?;
            match root {
                _ if node.is_null() => {}
                None => root = Some(node),
                Some(_) => {
                    let help = "join the two, or move this one to a later configuration folder";
                    let message = "the file holds a second document";
                    return Err(Box::new(Diagnostic::error(Code::Syntax, node.origin, message, help)));
                }
            }
        }
        Ok(root)
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Parsed<Node> {
        let origin = self.origin(&span.start);
        if depth > MAX_DEPTH {
            return Err(too_deep(origin));
        }
        if let Some(tag) = event.tag().filter(|tag| !tag.is_yaml_core_schema()) {
            let message = format!("the tag `{}` means nothing here", excerpt(&tag.original()));
            let help =
                "remove it, or put quotes around text that starts with `!`; `${NAME}` reads a variable";
            self.diagnostics.push(Diagnostic::error(Code::Syntax, origin.clone(), message, help));
        }
        let anchor = event.anchor_id();
        let is_text = event.tag().and_then(Tag::core_suffix) == Some("str");
        let kind = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, origin, depth),
            Event::Scalar { value, style: ScalarStyle::Plain { implicit: true, .. }, .. } if value == "~" => {
                Kind::Word(String::new())
            }
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } if !is_text => {
                Kind::Word(value.into_owned())
            }
            Event::Scalar { value, .. } => Kind::Text(value.into_owned()),
            Event::SequenceStart { .. } => {
                let mut items = Vec::new();
                while let Some(item) = self.child(depth)? {
                    items.push(item);
                }
                items.shrink_to_fit();
                Kind::List(items)
            }
            _ => Kind::Map(Box::new(self.entries(depth)?)),
        };
        let node = Node { origin, kind };
        if let Some(anchor) = anchor {
            let measure = measure(&node);
            self.spend(measure.0, &node.origin)?;
            self.anchors.insert(anchor, (node.clone(), measure));
        }
        Ok(node)
    }

    /// The next node of a list or a mapping, unless that ends here.
    fn child(&mut self, depth: usize) -> Parsed<Option<Node>> {
        let next = self.next()?.filter(|(event, _)| event.is_node());
        next.map(|(event, span)| self.node(event, span, depth + 1)).transpose()
    }

    fn spend(&mut self, size: usize, origin: &Origin) -> Parsed<()> {
        self.budget = self.budget.checked_sub(size).ok_or_else(|| {
            let help = "share less through aliases, above all through aliases of aliases";
            let message = "the aliases expand to far more than the file itself";
            Diagnostic::error(Code::TooLarge, origin.clone(), message, help)
        })?;
        Ok(())
    }

    fn alias(&mut self, anchor: usize, origin: Origin, depth: usize) -> Parsed<Node> {
        let Some(&(_, (size, levels))) = self.anchors.get(&anchor) else {
            let help = "move the alias out of the value that it names";
            let message = "this alias is inside its own anchor";
            return Err(Box::new(Diagnostic::error(Code::Syntax, origin, message, help)));
        };
        if depth + levels > MAX_DEPTH {
            return Err(too_deep(origin));
        }
        self.spend(size, &origin)?;
        Ok(self.anchors[&anchor].0.clone())
    }

    fn entries(&mut self, depth: usize) -> Parsed<Entries> {
        let mut entries = Entries::new();
        let mut inherited = Vec::new();
        while let Some(key) = self.child(depth)? {
            let Some(value) = self.child(depth)? else { break };
            let place = key.origin.clone();
            let mut report = |code, message: String, help: String| {
                self.diagnostics.push(Diagnostic::error(code, place.clone(), message, help));
            };
            match (key.kind, value.kind) {
                (Kind::Word(key), Kind::Map(shared)) if key == "<<" => inherited.push(*shared),
                (Kind::Word(key), Kind::List(all))
                    if key == "<<" && all.iter().all(|one| one.entries().is_some()) =>
                {
                    inherited.extend(all.iter().filter_map(Node::entries).cloned());
                }
                (Kind::Word(key) | Kind::Text(key), kind) => match entries.get(&key) {
                    Some((first, _)) => report(
                        Code::DuplicateKey,
                        format!("the key `{}` is given twice", excerpt(&key)),
                        format!("join it with the one on line {}, or remove one", first.line),
                    ),
                    None => drop(entries.insert(key, (place, Node { origin: value.origin, kind }))),
                },
                _ => report(
                    Code::Syntax,
                    "a list or a mapping stands where a key should".into(),
                    "if this is a template, put it in quotes: \"{{ name }}\"".into(),
                ),
            }
        }
        for (key, entry) in inherited.into_iter().flatten() {
            entries.entry(key).or_insert(entry);
        }
        entries.shrink_to_fit();
        Ok(entries)
    }
}

fn too_deep(origin: Origin) -> Box<Diagnostic> {
    let message = "the file is nested more than 100 levels deep";
    Box::new(Diagnostic::error(Code::TooLarge, origin, message, "flatten it"))
}

/// A node's size in values, long texts counting as several, and its depth.
fn measure(node: &Node) -> (usize, usize) {
    let add =
        |(size, depth): (usize, usize), (more, below): (usize, usize)| (size + more, depth.max(below + 1));
    match &node.kind {
        Kind::Word(text) | Kind::Text(text) => (1 + text.len() / 64, 0),
        Kind::List(items) => items.iter().map(measure).fold((1, 0), add),
        Kind::Map(entries) => {
            let keys: usize = entries.keys().map(|key| 1 + key.len() / 64).sum();
            entries.values().map(|(_, node)| measure(node)).fold((1 + keys, 0), add)
        }
    }
}
