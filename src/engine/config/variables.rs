//! `${VAR}` and `${VAR:-default}` in a parsed value. `$${` writes a plain `${`.

use serde_json::Value;

use crate::engine::tool::Vars;
use crate::sys::text::show::excerpt;

/// A part of a text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Piece<'a> {
    Text(&'a str),
    /// One without a default is a requirement of whatever holds it.
    Variable {
        name: &'a str,
        default: Option<&'a str>,
    },
}

/// How to write a variable, for a message's help.
pub(crate) const HELP: &str = "write `${NAME}` or `${NAME:-default}`, or `$${` for a plain `${`";

/// Whether `name` can name a variable.
pub(crate) fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}

/// The parts of `text`, or what is wrong with it.
pub(crate) fn pieces(mut text: &str) -> Result<Vec<Piece<'_>>, String> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = text.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            pieces.extend([Piece::Text(before), Piece::Text("${")]);
            text = after;
            continue;
        }
        let (inside, after) = after.split_once('}').ok_or("a `${` is never closed")?;
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        if !is_name(name) || inside.contains('{') {
            return Err(format!("`${{{}}}` is not a variable", excerpt(inside)));
        }
        pieces.extend([Piece::Text(before), Piece::Variable { name, default }]);
        text = after;
    }
    pieces.push(Piece::Text(text));
    pieces.retain(|piece| *piece != Piece::Text(""));
    Ok(pieces)
}

/// The variables in `text` that have no default.
pub(crate) fn required(text: &str) -> impl Iterator<Item = &str> {
    pieces(text).unwrap_or_default().into_iter().filter_map(|piece| match piece {
        Piece::Variable { name, default: None } => Some(name),
        _ => None,
    })
}

/// `text` with its variables put in. A variable's value is never expanded itself.
pub(crate) fn expand(text: &str, vars: &Vars) -> Result<String, String> {
    let value = |piece| match piece {
        Piece::Text(text) => Ok(text),
        Piece::Variable { name, default } => {
            vars.get(name).or(default).ok_or_else(|| format!("the variable {name} is unset or blank"))
        }
    };
    pieces(text)?.into_iter().map(value).collect()
}

/// Visits every string in `value` with its JSON pointer, which starts as `pointer`.
pub(in crate::engine) fn each_text(
    value: &mut Value,
    pointer: &mut String,
    visit: &mut dyn FnMut(&str, &mut String),
) {
    let inner: Vec<(String, &mut Value)> = match value {
        Value::String(text) => return visit(pointer, text),
        Value::Array(items) => {
            items.iter_mut().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        Value::Object(entries) => entries.iter_mut().map(|(key, value)| (super::step(key), value)).collect(),
        _ => return,
    };
    let length = pointer.len();
    for (step, value) in inner {
        pointer.extend(["/", &step]);
        each_text(value, pointer, visit);
        pointer.truncate(length);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_and_defaults_go_in_once_and_a_blank_value_counts_as_unset() {
        let mut vars = Vars::default();
        vars.set("A".into(), "${B}".into());
        vars.set("BLANK".into(), " ".into());
        assert_eq!(expand("$5 ${A}/${BLANK:-x:y}/${B:-}/$${A}", &vars).unwrap(), "$5 ${B}/x:y//${A}");
        assert_eq!(expand("${BLANK}", &vars).unwrap_err(), "the variable BLANK is unset or blank");
        assert_eq!(required("${A} ${B:-x} $${C}").collect::<Vec<_>>(), ["A"]);
    }

    #[test]
    fn a_malformed_variable_is_an_error() {
        for text in ["${A", "${}", "${1A}", "${A B}", "${A:=x}", "${A:-${B}}"] {
            assert!(pieces(text).is_err(), "{text}");
        }
    }
}
