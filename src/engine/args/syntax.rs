//! Reads JSON as models write it. The parser repairs the punctuation around strings, never their content,
//! and never supplies an ending. No library makes exactly those repairs, so the parser is written by hand.

use serde_json::{Map, Value};

use super::MAX_DEPTH;
use super::numerals::Numerals;
use crate::engine::tool::{Error, ErrorKind, Repair, RepairKind, Result};
use crate::sys::text::show::excerpt;

pub(super) struct Parsed {
    pub(super) value: Value,
    pub(super) repairs: Vec<Repair>,
    /// Whether the text is anything but the JSON of `value`.
    pub(super) rewritten: bool,
    pub(super) numerals: Numerals,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum SyntaxError {
    CutOff,
    TooDeep,
    Invalid(String),
}

/// Parses a call's arguments, which are one object.
pub(super) fn arguments(text: &str) -> Result<Parsed> {
    let mut parsed = document(text, 0).map_err(SyntaxError::into_error)?;
    // Each layer doubles the backslashes, so there are few layers.
    while let Value::String(inner) = &parsed.value
        && inner.trim_start().starts_with(['{', '"', '`'])
    {
        let mut inner = document(inner, 0).map_err(SyntaxError::into_error)?;
        parsed.repairs.append(&mut inner.repairs);
        note(&mut parsed.repairs, "decoded arguments that were encoded twice");
        parsed = Parsed { repairs: parsed.repairs, rewritten: true, ..inner };
    }
    match &parsed.value {
        Value::Object(_) => Ok(parsed),
        blank if blank.is_null() || blank.as_str().is_some_and(|text| text.trim().is_empty()) => {
            Ok(Parsed { value: Map::new().into(), rewritten: true, ..parsed })
        }
        other => Err(Error::invalid_arguments(format!(
            "the arguments must be one JSON object, such as {{\"name\": \"value\"}}, not {}",
            super::problems::shown(other)
        ))),
    }
}

/// Parses one value, which will sit `depth` levels down. Blank text is null.
pub(super) fn document(text: &str, depth: usize) -> Result<Parsed, SyntaxError> {
    let mut parser = Parser { text, at: 0, top: depth, repairs: Vec::new(), numerals: Numerals::default() };
    if text.starts_with('\u{feff}') {
        parser.at = '\u{feff}'.len_utf8();
        parser.note("removed a byte-order mark");
    }
    let fenced = parser.fence();
    if fenced {
        parser.at += parser.rest().bytes().take_while(u8::is_ascii_alphanumeric).count();
    }
    let value = if parser.peek().is_none() && !fenced { Value::Null } else { parser.value(depth)? };
    while value.is_object() && parser.peek() == Some(b'{') {
        if parser.value(depth)? != value {
            let reason = "they hold several different objects, and each needs its own call";
            return Err(SyntaxError::Invalid(reason.into()));
        }
        parser.note("removed a repeat of the arguments");
    }
    if fenced {
        parser.fence();
    }
    if parser.peek().is_some() {
        return Err(parser.expected("nothing more"));
    }
    let Parser { repairs, numerals, .. } = parser;
    Ok(Parsed { value, rewritten: !repairs.is_empty(), repairs, numerals })
}

impl SyntaxError {
    pub(super) fn into_error(self) -> Error {
        match self {
            Self::CutOff => Error::of(
                ErrorKind::CutOff,
                "the call was cut off before the end of its arguments, and was not run: send it again whole, \
                 or in smaller parts",
            ),
            Self::TooDeep => Error::of(
                ErrorKind::TooLarge,
                "the arguments are nested more than 64 levels deep: flatten them",
            ),
            Self::Invalid(reason) => {
                Error::invalid_arguments(format!("the arguments are not valid JSON: {reason}"))
            }
        }
    }
}

fn note(repairs: &mut Vec<Repair>, message: &str) {
    if !repairs.iter().any(|repair| repair.message == message) {
        repairs.push(Repair { kind: RepairKind::Syntax, path: String::new(), message: message.to_owned() });
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    /// The depth of the outermost value.
    top: usize,
    repairs: Vec<Repair>,
    numerals: Numerals,
}

impl<'a> Parser<'a> {
    fn note(&mut self, message: &str) {
        note(&mut self.repairs, message);
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// The next byte that is not blank.
    fn peek(&mut self) -> Option<u8> {
        self.at = self.text.len() - self.rest().trim_start_matches([' ', '\n', '\t', '\r']).len();
        self.rest().bytes().next()
    }

    fn eat(&mut self, mark: u8) -> bool {
        let found = self.peek() == Some(mark);
        self.at += usize::from(found);
        found
    }

    fn fence(&mut self) -> bool {
        let found = self.peek().is_some() && self.rest().starts_with("```");
        if found {
            self.at += self.rest().bytes().take_while(|&byte| byte == b'`').count();
            self.note("removed a code fence");
        }
        found
    }

    fn expected(&self, what: &str) -> SyntaxError {
        if self.rest().is_empty() {
            return SyntaxError::CutOff;
        }
        SyntaxError::Invalid(format!("expected {what} at byte {}, found `{}`", self.at, excerpt(self.rest())))
    }

    fn value(&mut self, depth: usize) -> Result<Value, SyntaxError> {
        match self.peek() {
            Some(b'{' | b'[') if depth >= MAX_DEPTH => Err(SyntaxError::TooDeep),
            Some(b'{') => self.object(depth + 1),
            Some(b'[') => {
                let mut items = Vec::new();
                self.each(b']', |parser| parser.value(depth + 1).map(|item| items.push(item)))?;
                Ok(items.into())
            }
            Some(b'"' | b'\'') => self.string().map(Value::String),
            _ => self.word(depth > self.top),
        }
    }

    /// Reads the entries between an opening bracket and `close`.
    fn each(
        &mut self,
        close: u8,
        mut entry: impl FnMut(&mut Self) -> Result<(), SyntaxError>,
    ) -> Result<(), SyntaxError> {
        self.at += 1;
        while !self.eat(close) {
            entry(self)?;
            match (self.eat(b','), self.peek() == Some(close)) {
                (true, true) => self.note("removed a trailing comma"),
                (false, false) => return Err(self.expected(&format!("`,` or `{}`", char::from(close)))),
                _ => {}
            }
        }
        Ok(())
    }

    fn object(&mut self, depth: usize) -> Result<Value, SyntaxError> {
        let mut object = Map::new();
        self.each(b'}', |parser| {
            if !matches!(parser.peek(), Some(b'"' | b'\'')) {
                return Err(parser.expected("a key in double quotes"));
            }
            let key = parser.string()?;
            if !parser.eat(b':') {
                return Err(parser.expected("`:`"));
            }
            let value = parser.value(depth)?;
            match object.get(&key) {
                None => drop(object.insert(key, value)),
                Some(first) if *first == value => parser.note("removed a repeat of a key"),
                Some(_) => {
                    let reason = format!("`{}` is given twice, with different values", excerpt(&key));
                    return Err(SyntaxError::Invalid(reason));
                }
            }
            Ok(())
        })?;
        Ok(object.into())
    }

    /// Reads a number or a literal. A word that is `enclosed` in brackets cannot be the end of the text.
    fn word(&mut self, enclosed: bool) -> Result<Value, SyntaxError> {
        let length =
            self.rest().bytes().take_while(|b| b.is_ascii_alphanumeric() || b"+-.".contains(b)).count();
        let word = &self.rest()[..length];
        if enclosed && length == self.rest().len() {
            return Err(SyntaxError::CutOff);
        }
        let value = match word {
            "true" | "True" => Value::Bool(true),
            "false" | "False" => Value::Bool(false),
            "null" | "None" => Value::Null,
            _ => Value::Number(self.numerals.read(word).ok_or_else(|| self.expected("a value"))?),
        };
        if word.starts_with(char::is_uppercase) {
            self.note("read Python's True, False or None as JSON");
        }
        self.at += length;
        Ok(value)
    }

    fn string(&mut self) -> Result<String, SyntaxError> {
        let quote = self.rest().as_bytes()[0];
        if quote == b'\'' {
            self.note("read single quotes as double quotes");
        }
        self.at += 1;
        let mut text = String::new();
        loop {
            let rest = self.rest();
            let length =
                rest.bytes().position(|b| b == quote || b == b'\\' || b < b' ').ok_or(SyntaxError::CutOff)?;
            text.push_str(&rest[..length]);
            self.at += length + 1;
            match rest.as_bytes()[length] {
                b'\\' => text.push(self.escape(quote)?),
                end if end == quote => return Ok(text),
                control => {
                    self.note("escaped a raw line break or control character in a string");
                    text.push(char::from(control));
                }
            }
        }
    }

    fn escape(&mut self, quote: u8) -> Result<char, SyntaxError> {
        let kind = self.rest().chars().next().ok_or(SyntaxError::CutOff)?;
        let start = self.at - 1;
        self.at += kind.len_utf8();
        let is_python = quote == b'\'';
        let code = match kind {
            '"' | '\\' | '/' => Some(kind as u32),
            '\'' if is_python => Some(kind as u32),
            'b' => Some(8),
            'f' => Some(12),
            'n' => Some(10),
            'r' => Some(13),
            't' => Some(9),
            'x' if is_python => self.hex(2)?,
            'U' if is_python => self.hex(8)?,
            'u' => self.utf16()?,
            _ => None,
        };
        code.and_then(char::from_u32).ok_or_else(|| {
            let escape = excerpt(&self.text[start..self.at]);
            SyntaxError::Invalid(format!(
                "`{escape}` at byte {start} is no escape for a character; write a backslash as `\\\\`"
            ))
        })
    }

    fn utf16(&mut self) -> Result<Option<u32>, SyntaxError> {
        let first = self.hex(4)?;
        let Some(high @ 0xD800..0xDC00) = first else { return Ok(first) };
        if !self.rest().starts_with("\\u") {
            return if "\\u".starts_with(self.rest()) { Err(SyntaxError::CutOff) } else { Ok(None) };
        }
        self.at += 2;
        let low = self.hex(4)?.filter(|low| (0xDC00..0xE000).contains(low));
        Ok(low.map(|low| 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00)))
    }

    fn hex(&mut self, wanted: usize) -> Result<Option<u32>, SyntaxError> {
        let found = self.rest().bytes().take(wanted).take_while(u8::is_ascii_hexdigit).count();
        let digits = &self.rest()[..found];
        self.at += found;
        match (found == wanted, self.rest().is_empty()) {
            (true, _) => Ok(u32::from_str_radix(digits, 16).ok()),
            (false, true) => Err(SyntaxError::CutOff),
            (false, false) => Ok(None),
        }
    }
}
