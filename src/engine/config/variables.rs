//! `${VAR}` and `${VAR:-default}` in a parsed value. `$${` writes a plain `${`.
//!
//! `${config.dir}` depends on the file that holds it, which the merging of layers forgets. So [`with_folder`] puts the
//! folder inside the braces as each file is read, and [`as_written`] takes it out again for the lock and for messages.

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

/// The name of the folder of the YAML file. An embedded file has none, so there it is a variable that is unset.
const CONFIG_DIR: &str = "config.dir";

/// How the inside of `${config.dir}` starts once it holds its folder.
const LOCATED: &str = "config.dir=";

/// Rewrites each `${…}` that is not escaped. `change` gets its inside, and gives a new one or nothing.
fn rewritten(mut text: &str, mut change: impl FnMut(&str) -> Option<String>) -> String {
    let mut result = String::new();
    while let Some((before, after)) = text.split_once("${") {
        result.extend([before, "${"]);
        text = after;
        if !before.ends_with('$')
            && let Some((inside, _)) = after.split_once('}')
            && let Some(new) = change(inside)
        {
            result.push_str(&new);
            text = &after[inside.len()..];
        }
    }
    result + text
}

/// Returns `text` with the absolute `folder` of its file inside each `${config.dir}`, or why that cannot be done.
pub(super) fn with_folder(text: &str, folder: Option<&str>) -> Result<String, &'static str> {
    if as_written(text) != text {
        return Err("`${config.dir}` takes no value");
    }
    let usable = folder.filter(|folder| !folder.contains(['{', '}']));
    let mut is_named = false;
    let located = rewritten(text, |inside| {
        is_named |= inside == CONFIG_DIR;
        usable.filter(|_| inside == CONFIG_DIR).map(|folder| format!("{LOCATED}{folder}"))
    });
    if is_named && usable.is_none() {
        return Err("`${config.dir}` cannot stand for a path that holds a brace or is not UTF-8");
    }
    Ok(located)
}

/// Returns `text` as its file has it, with nothing of this machine's paths.
pub(crate) fn as_written(text: &str) -> String {
    rewritten(text, |inside| inside.starts_with(LOCATED).then(|| CONFIG_DIR.to_owned()))
}

/// Returns the variable that an expression of GitHub Actions, such as `secrets.TOKEN`, was meant to read.
pub(crate) fn meant_by_expression(expression: &str) -> Option<&str> {
    let (context, name) = expression.trim().split_once('.')?;
    (["env", "secrets", "vars"].contains(&context) && is_name(name)).then_some(name)
}

/// Returns the path in a name such as `file:keys/api`, whose value is that file's text.
pub(crate) fn file_of(name: &str) -> Option<&str> {
    name.strip_prefix("file:").filter(|path| !path.trim().is_empty())
}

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
        if let Some(folder) = inside.strip_prefix(LOCATED) {
            pieces.extend([Piece::Text(before), Piece::Text(folder)]);
            text = after;
            continue;
        }
        if let Some(name) = inside.strip_prefix('{').and_then(meant_by_expression) {
            return Err(format!("a variable has one pair of braces: write `${{{name}}}`"));
        }
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        if !is_name(name) && inside != CONFIG_DIR && file_of(name).is_none() || inside.contains('{') {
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

/// Whether some string in `value` has to be expanded.
pub(in crate::engine) fn any_in(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains("${"),
        Value::Array(items) => items.iter().any(any_in),
        Value::Object(entries) => entries.values().any(any_in),
        _ => false,
    }
}

/// `value` with the variables of all its strings put in; `None` if it has none.
pub(in crate::engine) fn expand_all(value: &Value, vars: &Vars) -> Result<Option<Value>, String> {
    if !any_in(value) {
        return Ok(None);
    }
    let mut expanded = value.clone();
    let mut failure = None;
    each_text(&mut expanded, &mut String::new(), &mut |_, text| match expand(text, vars) {
        Ok(filled) => *text = filled,
        Err(why) => failure = Some(why),
    });
    failure.map_or(Ok(Some(expanded)), Err)
}

/// Returns `value` with every string [`as_written`].
pub(in crate::engine) fn all_as_written(mut value: Value) -> Value {
    each_text(&mut value, &mut String::new(), &mut |_, text| *text = as_written(text));
    value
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

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_text_is_as_it_was_written_once_its_folder_is_taken_out(text in r"(\$|\$\{|\}|config\.dir|\$\{config\.dir\}|/a){0,6}") {
            assert_eq!(as_written(&with_folder(&text, Some("/a b$")).unwrap()), text);
        }
    }

    #[test]
    fn a_malformed_variable_is_an_error() {
        for text in ["${A", "${}", "${1A}", "${A B}", "${A:=x}", "${A:-${B}}"] {
            assert!(pieces(text).is_err(), "{text}");
        }
    }
}
