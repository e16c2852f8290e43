//! Text with `{{ name }}` for a parameter and `${VAR}` for a variable.
//!
//! It is split once, when the tool is declared. What a call puts in is never read again, so a
//! model's value can name neither a variable nor another parameter.

use std::borrow::Cow;

use serde_json::Value;

use super::slot::Slot;
use crate::engine::ext::JsonType;
use crate::engine::ext::Vars;
use crate::engine::ext::variables::{self, Piece};
use crate::sys::text::show::excerpt;
use crate::{Error, Result};

/// A part of a template. `P` is a parameter: first its name, then its [`Slot`].
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Part<P> {
    Text(String),
    Variable { name: String, default: Option<String> },
    Parameter(P),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Malformed {
    #[error("a `{{{{` is never closed")]
    Unclosed,
    #[error("`{{{{{0}}}}}` does not name a parameter")]
    NotAName(String),
    #[error("{0}")]
    Variable(String),
}

impl Malformed {
    pub(super) fn help(&self) -> &'static str {
        match self {
            Self::Variable(_) => variables::HELP,
            _ => {
                "write `{{ name }}` or `{{ name.field }}`, in quotes; for a plain `{{`, write `\\{{` in single quotes"
            }
        }
    }
}

/// Splits `text`. `\{{` is a plain `{{`, and `\\{{` a backslash and then a parameter.
pub(super) fn parse(mut text: &str) -> Result<Vec<Part<&str>>, Malformed> {
    let mut parts = Vec::new();
    while let Some(first) = text.find("{{") {
        let before = &text[..first];
        if let Some(before) = before.strip_suffix('\\').filter(|before| !before.ends_with('\\')) {
            add_authors_text(&mut parts, before)?;
            add_text(&mut parts, "{{");
            text = &text[first + 2..];
            continue;
        }
        // In `{{{ a }}}`, the outer braces are text.
        let inner = text[first..].trim_start_matches('{');
        let before = &text[..text.len() - inner.len() - 2];
        add_authors_text(&mut parts, before.strip_suffix('\\').unwrap_or(before))?;
        let (inside, after) = inner.split_once("}}").ok_or(Malformed::Unclosed)?;
        let is_key =
            |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-$@".contains(c));
        if !inside.trim().split('.').all(is_key) {
            return Err(Malformed::NotAName(excerpt(inside)));
        }
        parts.push(Part::Parameter(inside.trim()));
        text = after;
    }
    add_authors_text(&mut parts, text)?;
    Ok(parts)
}

fn add_authors_text(parts: &mut Vec<Part<&str>>, text: &str) -> Result<(), Malformed> {
    for piece in variables::pieces(text).map_err(Malformed::Variable)? {
        match piece {
            Piece::Text(text) => add_text(parts, text),
            Piece::Variable { name, default } => {
                parts.push(Part::Variable { name: name.into(), default: default.map(Into::into) });
            }
        }
    }
    Ok(())
}

fn add_text(parts: &mut Vec<Part<&str>>, text: &str) {
    match parts.last_mut() {
        Some(Part::Text(last)) => last.push_str(text),
        _ => parts.push(Part::Text(text.into())),
    }
}

/// Whether two values of a record differ at most in how their templates are spelt, as in `{{a}}` and `{{ a }}`.
pub(super) fn mean_the_same(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::String(old), Value::String(new)) => {
            old == new || parse(old).is_ok_and(|parts| parse(new) == Ok(parts))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| mean_the_same(old, new))
        }
        (Value::Object(old), Value::Object(new)) => {
            old.keys().eq(new.keys())
                && old.values().zip(new.values()).all(|(old, new)| mean_the_same(old, new))
        }
        _ => old == new,
    }
}

/// A template whose parameters have been looked up.
#[derive(Debug, Default)]
pub(super) struct Template {
    pub(super) parts: Vec<Part<Slot>>,
}

/// A part of a template in one call, by who wrote it.
#[derive(Clone, Copy)]
pub(super) enum Filled<'a> {
    Author(&'a str),
    Model(&'a Slot, &'a Value),
}

impl<'a> Filled<'a> {
    pub(super) fn text(self) -> Cow<'a, str> {
        match self {
            Self::Author(text) => text.into(),
            Self::Model(slot, value) => slot.text(value),
        }
    }
}

/// The text of a filled template.
pub(super) fn join(filled: &[Filled<'_>]) -> String {
    filled.iter().map(|part| part.text()).collect()
}

/// Refuses a model's value that holds a character which `place` cannot.
pub(super) fn forbid(filled: &[Filled<'_>], is_forbidden: fn(char) -> bool, place: &str) -> Result<()> {
    for part in filled {
        if let Filled::Model(slot, _) = part
            && let Some(found) = part.text().chars().find(|&c| is_forbidden(c))
        {
            let message =
                format!("`{}` holds the character {found:?}, which {place} cannot: remove it", slot.name);
            return Err(Error::invalid_arguments(message));
        }
    }
    Ok(())
}

impl Template {
    pub(super) fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.parts.iter().filter_map(|part| if let Part::Parameter(slot) = part { Some(slot) } else { None })
    }

    /// The names of the parameters that are null in one call.
    pub(super) fn nulls<'a>(&'a self, arguments: &'a Value) -> impl Iterator<Item = &'a str> {
        self.slots().filter(|slot| slot.value(arguments).is_some_and(Value::is_null)).map(|slot| &*slot.name)
    }

    /// Returns the template's text, if it has no parameter and no variable.
    pub(super) fn literal(&self) -> Option<&str> {
        match &self.parts[..] {
            [] => Some(""),
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// Makes the template of one parameter, with nothing beside it.
    pub(super) fn of(slot: Slot) -> Self {
        Self { parts: vec![Part::Parameter(slot)] }
    }

    /// Makes a template of `text` as it is.
    pub(super) fn fixed(text: String) -> Self {
        Self { parts: vec![Part::Text(text)] }
    }

    /// Makes a template of `text`, whose variables are known to be well-formed, and in which no parameter stands.
    pub(super) fn of_variables(text: &str) -> Self {
        let part = |piece| match piece {
            Piece::Text(text) => Part::Text(text.to_owned()),
            Piece::Variable { name, default } => {
                Part::Variable { name: name.into(), default: default.map(Into::into) }
            }
        };
        Self { parts: variables::pieces(text).into_iter().flatten().map(part).collect() }
    }

    /// Returns the parameter, if the template is that and nothing else.
    pub(super) fn sole_slot(&self) -> Option<&Slot> {
        if let [Part::Parameter(slot)] = &self.parts[..] { Some(slot) } else { None }
    }

    /// The text before its first parameter or variable.
    pub(super) fn start(&self) -> &str {
        if let Some(Part::Text(text)) = self.parts.first() { text } else { "" }
    }

    /// The author's text, with `mark` for each parameter and nothing for a variable.
    pub(super) fn outline(&self, mark: &str) -> String {
        let mut outline = String::new();
        for part in &self.parts {
            outline.push_str(match part {
                Part::Text(text) => text,
                Part::Variable { .. } => "",
                Part::Parameter(_) => mark,
            });
        }
        outline
    }

    /// Returns an optional parameter whose absence would take other words with it. Text that touches the parameter,
    /// as in `team:{{ team }}`, means nothing without it and does not count.
    pub(super) fn optional_among_words(&self) -> Option<&Slot> {
        let optional = self.slots().find(|slot| slot.is_optional)?;
        let is_separator = |c: char| c.is_whitespace() || ",;+&|".contains(c);
        let mut words = 0;
        let mut is_in_word = false;
        for part in &self.parts {
            let text = if let Part::Text(text) = part { text } else { "x" };
            for character in text.chars() {
                words += usize::from(!is_in_word && !is_separator(character));
                is_in_word = !is_separator(character);
            }
        }
        (words > 1).then_some(optional)
    }

    /// Whether [`Self::repeat`] would not know which array to go through.
    pub(super) fn has_two_arrays(&self) -> bool {
        self.slots().filter(|slot| slot.kind == Some(JsonType::Array)).count() > 1
    }

    /// Returns the template's parts in one call, or nothing if a parameter is absent or null.
    pub(super) fn fill<'a>(
        &'a self,
        arguments: &'a Value,
        vars: &'a Vars,
    ) -> Result<Option<Vec<Filled<'a>>>> {
        let mut filled = Vec::with_capacity(self.parts.len());
        for part in &self.parts {
            filled.push(match part {
                Part::Text(text) => Filled::Author(text),
                Part::Variable { name, default } => Filled::Author(
                    vars.get(name)
                        .or(default.as_deref())
                        .ok_or_else(|| Error::new(format!("the variable {name} is unset or blank")))?,
                ),
                Part::Parameter(slot) => match slot.value(arguments) {
                    None | Some(Value::Null) => return Ok(None),
                    Some(value) => Filled::Model(slot, value),
                },
            });
        }
        Ok(Some(filled))
    }

    /// Fills the template once, or once for each item if a parameter is an array.
    pub(super) fn repeat<'a>(&'a self, arguments: &'a Value, vars: &'a Vars) -> Result<Vec<Vec<Filled<'a>>>> {
        let Some(filled) = self.fill(arguments, vars)? else { return Ok(Vec::new()) };
        for (index, part) in filled.iter().enumerate() {
            if let Filled::Model(slot, Value::Array(items)) = *part {
                let with = |item| {
                    let mut copy = filled.clone();
                    copy[index] = Filled::Model(slot, item);
                    copy
                };
                return Ok(items.iter().map(with).collect());
            }
        }
        Ok(vec![filled])
    }
}

/// Parses `text` as it is, and then with its braces escaped, when it has to read as itself.
#[cfg(any(fuzzing, test))]
pub(crate) fn fuzz(text: &str) {
    parse(text).ok();
    if !text.is_empty() && !text.contains(['\\', '$']) {
        assert_eq!(parse(&text.replace("{{", "\\{{")), Ok(vec![Part::Text(text.into())]));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The parts, with `<>` around a parameter and `[]` around a variable.
    fn shown(text: &str) -> Result<String, Malformed> {
        let show = |part| match part {
            Part::Text(text) => text,
            Part::Variable { name, .. } => format!("[{name}]"),
            Part::Parameter(name) => format!("<{name}>"),
        };
        Ok(parse(text)?.into_iter().map(show).collect())
    }

    #[test]
    fn parameters_variables_and_escapes_are_told_apart() {
        for (text, expected) in [
            ("{{a}} {{ a.b }} ${HOME}", "<a> <a.b> [HOME]"),
            ("${{ price }} $${A}", "$<price> ${A}"),
            (r#"{"a":{"b":{{ b }}}}"#, r#"{"a":{"b":<b>}}"#),
            ("{{{ key }}}", "{<key>}"),
            (r"\{{.Names}} \\{{ a }} \n", r"{{.Names}} \<a> \n"),
        ] {
            assert_eq!(shown(text).unwrap(), expected);
        }
    }

    #[test]
    fn what_is_not_a_parameter_is_an_error() {
        for text in ["{{ a", "{{}}", "{{.Names}}", "{{ a | upper }}", "{{ a..b }}", "${A", "${A:-{{ a }}}"] {
            assert!(parse(text).is_err(), "{text}");
        }
        assert_eq!(shown("{{.Id}}").unwrap_err().to_string(), "`{{.Id}}` does not name a parameter");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_is_split_or_refused(text in r"[{}$\\a.é :-]{0,16}") {
            let names = parse(&text).into_iter().flatten().filter_map(|part| match part {
                Part::Parameter(name) => Some(name),
                _ => None,
            });
            for name in names {
                prop_assert!(!name.is_empty() && !name.contains(['{', '}', ' ']), "{}", name);
            }
        }

        #[test]
        fn escaped_text_around_a_parameter_comes_back(before in "[{}aé ]{0,9}", after in "[{}aé ]{0,9}") {
            let escape = |text: &str| text.replace("{{", r"\{{");
            let text = format!("{}{{{{ p }}}}{}", escape(&before), escape(&after));
            prop_assert_eq!(shown(&text), Ok(format!("{before}<p>{after}")));
        }
    }
}
