//! Reads the quotes, escapes and expansions in one word.
//!
//! This goes by the text and not by the tree, in which backticks inside `${…}` or a here-document
//! are plain text.

use std::collections::HashMap;

/// Where each `$(…)` ends, by where its inside starts, as the parser found them.
pub(super) type Extents = HashMap<usize, usize>;

#[derive(Debug, Default)]
pub(super) struct Word {
    pub(super) parts: Vec<Part>,
    pub(super) is_ambiguous: bool,
}

#[derive(Debug)]
pub(super) enum Part {
    /// Unquoted text, in which wildcards, braces and `~` count.
    Bare(String),
    Quoted(String),
    /// What follows a `$`, without any braces.
    Parameter {
        inside: String,
        is_quoted: bool,
    },
    Arithmetic(String),
    /// `$(…)` or backticks.
    Output(String),
    /// `<(…)` or `>(…)`.
    Process(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quoting {
    Bare,
    Double,
    /// Like `Double`, but a quote mark is plain text.
    Document,
    Verbatim,
}

impl Word {
    /// Reads `text`, which starts at `offset` in the script that `extents` is about.
    pub(super) fn read(text: &str, quoting: Quoting, offset: usize, extents: &Extents) -> Self {
        if quoting == Quoting::Verbatim {
            return Self { parts: vec![Part::Quoted(text.to_owned())], is_ambiguous: false };
        }
        let mut lexer =
            Lexer { rest: text, end: offset + text.len(), extents, quoting, word: Self::default() };
        while let Some(c) = lexer.next() {
            lexer.step(c);
        }
        lexer.word.is_ambiguous |= lexer.quoting == Quoting::Double;
        lexer.word
    }

    /// The word's text, if it has no expansion.
    pub(super) fn literal(&self) -> Option<String> {
        let texts = self.parts.iter().map(|part| match part {
            Part::Bare(text) | Part::Quoted(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// Whether bash would end this word early. tree-sitter joins a lone `$` to the next word, even on the
    /// next line.
    pub(super) fn runs_on(&self) -> bool {
        let is_array = matches!(self.parts.first(), Some(Part::Bare(text))
            if assignment(text).is_some_and(|(name, value)| value.starts_with('(') || text[name.len()..].starts_with('[')));
        let has_blank = |part: &Part| matches!(part, Part::Bare(text) if text.contains([' ', '\t', '\n']));
        !is_array && self.parts.iter().any(has_blank)
    }

    pub(super) fn is_assignment(&self) -> bool {
        matches!(self.parts.first(), Some(Part::Bare(text)) if assignment(text).is_some())
    }
}

/// The name and value in `NAME=value`, `NAME+=value` or `NAME[index]=value`.
pub(super) fn assignment(text: &str) -> Option<(&str, &str)> {
    let (target, value) = text.split_once('=')?;
    let (name, rest) = target.split_at(name_length(target));
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit());
    (is_name && (rest.is_empty() || rest == "+" || rest.starts_with('['))).then_some((name, value))
}

pub(super) fn name_length(text: &str) -> usize {
    text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len())
}

struct Lexer<'a> {
    rest: &'a str,
    end: usize,
    extents: &'a Extents,
    quoting: Quoting,
    word: Word,
}

impl<'a> Lexer<'a> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn push(&mut self, c: char, is_bare: bool) {
        match (self.word.parts.last_mut(), is_bare) {
            (Some(Part::Bare(text)), true) | (Some(Part::Quoted(text)), false) => text.push(c),
            (_, true) => self.word.parts.push(Part::Bare(c.into())),
            (_, false) => self.word.parts.push(Part::Quoted(c.into())),
        }
    }

    fn step(&mut self, c: char) {
        let is_bare = self.quoting == Quoting::Bare;
        let part = match c {
            '\\' => return self.escape(),
            '"' if self.quoting != Quoting::Document => {
                self.quoting = if is_bare { Quoting::Double } else { Quoting::Bare };
                Part::Quoted(String::new())
            }
            '\'' if is_bare => Part::Quoted(self.take(self.rest.find('\'')).to_owned()),
            '`' => Part::Output(
                self.escaped_until('`').replace("\\`", "`").replace("\\$", "$").replace("\\\\", "\\"),
            ),
            '<' | '>' if is_bare && self.eat("(") => Part::Process(self.parenthesised().to_owned()),
            '$' => return self.dollar(is_bare),
            _ => return self.push(c, is_bare),
        };
        self.word.parts.push(part);
    }

    fn escape(&mut self) {
        match self.next() {
            Some('\n') => {}
            Some(c) if self.quoting == Quoting::Bare || matches!(c, '$' | '`' | '\\') => self.push(c, false),
            Some('"') if self.quoting == Quoting::Double => self.push('"', false),
            Some(c) => {
                self.push('\\', false);
                self.push(c, false);
            }
            None => self.push('\\', false),
        }
    }

    fn dollar(&mut self, is_bare: bool) {
        while self.eat("\\\n") {}
        let parameter = |inside: &str| Part::Parameter { inside: inside.to_owned(), is_quoted: !is_bare };
        let part = if self.eat("(") {
            let inside = self.parenthesised();
            match inside.strip_prefix('(').filter(|sum| closing(sum, '(', ')') == sum.len().checked_sub(1)) {
                Some(sum) => Part::Arithmetic(sum.to_owned()),
                None => Part::Output(inside.to_owned()),
            }
        } else if self.eat("{") {
            parameter(self.take(closing(self.rest, '{', '}')))
        } else if is_bare && self.eat("'") {
            Part::Quoted(unescape(self.escaped_until('\'')))
        } else if is_bare && self.rest.starts_with('"') {
            return;
        } else {
            let is_special = self.rest.starts_with(|c: char| c.is_ascii_digit() || "@*#?$!-".contains(c));
            let (name, rest) = self.rest.split_at(if is_special { 1 } else { name_length(self.rest) });
            self.rest = rest;
            if name.is_empty() { Part::Quoted("$".into()) } else { parameter(name) }
        };
        self.word.parts.push(part);
    }

    /// The text before the one-byte closing mark at `close`, which is skipped.
    fn take(&mut self, close: Option<usize>) -> &'a str {
        let split = close.and_then(|at| self.rest.get(..at).zip(self.rest.get(at + 1..)));
        self.word.is_ambiguous |= split.is_none();
        let (inside, rest) = split.unwrap_or((self.rest, ""));
        self.rest = rest;
        inside
    }

    fn escaped_until(&mut self, mark: char) -> &'a str {
        let mut is_escaped = false;
        self.take(self.rest.find(|c| {
            let is_end = c == mark && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            is_end
        }))
    }

    fn parenthesised(&mut self) -> &'a str {
        let start = self.end - self.rest.len();
        let known = self.extents.get(&start).and_then(|end| end.checked_sub(start + 1));
        self.take(known.or_else(|| closing(self.rest, '(', ')')))
    }
}

/// Where the bracket that was opened before `text` closes.
fn closing(text: &str, open: char, close: char) -> Option<usize> {
    let mut depth = 1;
    let mut quote = None;
    let mut is_escaped = false;
    text.find(|c| {
        match c {
            _ if is_escaped => is_escaped = false,
            '\\' if quote != Some('\'') => is_escaped = true,
            _ if quote == Some(c) => quote = None,
            _ if quote.is_some() => {}
            '\'' | '"' => quote = Some(c),
            _ => depth += i32::from(c == open) - i32::from(c == close),
        }
        depth == 0
    })
}

/// Resolves the escapes of `$'…'`, where a NUL ends the text.
pub(super) fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if c != '\\' {
            plain.push(c);
            continue;
        }
        let (radix, most) = match chars.next_if(|c| !c.is_digit(8)) {
            None => (8, 3),
            Some('x') => (16, 2),
            Some('u') => (16, 4),
            Some('U') => (16, 8),
            Some(c) => {
                match c {
                    'n' => plain.push('\n'),
                    't' => plain.push('\t'),
                    'c' => plain.push(super::arg::UNKNOWN),
                    '\\' | '\'' | '"' => plain.push(c),
                    _ => plain.extend(['\\', c]),
                }
                continue;
            }
        };
        let digits: String = std::iter::from_fn(|| chars.next_if(|c| c.is_digit(radix))).take(most).collect();
        let code =
            u32::from_str_radix(&digits, radix).ok().map(|code| if radix == 8 { code % 256 } else { code });
        match code.and_then(char::from_u32) {
            Some('\0') => break,
            c => plain.extend(c),
        }
    }
    plain
}
