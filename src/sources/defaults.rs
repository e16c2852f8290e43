//! Finds the defaults that would reach a program or a server though their schema refuses them.
//! A call's arguments are checked before any default is put in, so nothing later would stop one.

use serde_json::Value;

use super::{pointer, properties, slot};
use crate::Code;
use crate::engine::args::{self, Exact};
use crate::engine::config::Flaw;
use crate::engine::config::declared::Declaration;

/// Every refused default of `parameters`, or those of an `input_schema` that are `used` by templates.
pub(super) fn refused(root: &Value, declaration: &Declaration, used: &[String]) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    if declaration.parameters.is_some() {
        for (name, schema) in properties(root) {
            short_form(root, name, schema, &pointer("/parameters", name), &mut flaws);
        }
        return flaws;
    }
    for (name, default, schemas) in used.iter().flat_map(|path| slot::defaults(path, root)) {
        let at = || format!("/input_schema{}", locate(root, default).unwrap_or_default());
        // A key that several variants list needs only one of them to take the value.
        let refusals: Option<Vec<_>> =
            schemas.iter().map(|one| judge(root, name, one, default, at)).collect();
        flaws.extend(refusals.into_iter().flatten().next().filter(|flaw| !flaws.contains(flaw)));
    }
    flaws
}

fn short_form(root: &Value, name: &str, schema: &Value, at: &str, flaws: &mut Vec<Flaw>) {
    if let Some(default) = schema.get("default") {
        flaws.extend(judge(root, name, schema, default, || pointer(at, "default")));
    }
    if let Some(items) = schema.get("items") {
        short_form(root, name, items, &pointer(at, "items"), flaws);
    }
    for (name, field) in properties(schema) {
        short_form(root, name, field, &pointer(&pointer(at, "properties"), name), flaws);
    }
}

fn judge(root: &Value, name: &str, schema: &Value, default: &Value, at: impl Fn() -> String) -> Option<Flaw> {
    let (_, problem) = Exact::of_part(root, schema).problems(&mut default.clone()).into_iter().next()?;
    // A schema that does not compile refuses every call, and is no fault of the default's.
    args::compile(root).ok()?;
    let message = format!("the default of `{name}` is refused by its own schema: {problem}");
    let is_unquoted = schema["type"] == "string" && !default.is_string();
    let help = if is_unquoted { "put it in quotes" } else { "change it, or the schema" };
    Some(Flaw::error(Code::InvalidDefault, at(), message, help))
}

/// The JSON pointer to `part`, which is borrowed from `whole`.
fn locate(whole: &Value, part: &Value) -> Option<String> {
    match whole {
        _ if std::ptr::eq(whole, part) => Some(String::new()),
        Value::Object(fields) => {
            fields.iter().find_map(|(key, inner)| locate(inner, part).map(|rest| pointer("", key) + &rest))
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, inner)| Some(format!("/{index}{}", locate(inner, part)?))),
        _ => None,
    }
}
