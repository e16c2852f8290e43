//! Finds the defaults that would reach a program or a server though their schema refuses them.
//! A call's arguments are checked before any default is put in, so nothing later would stop one.

use serde_json::Value;

use super::parameters::Signature;
use super::{pointer, properties};
use crate::Code;
use crate::engine::ext::source::Flaw;
use crate::engine::ext::{self, StrictSchema};

/// Every refused default of `parameters`, or the refused defaults of an `input_schema` that are `used` by templates.
pub(super) fn refused(root: &Value, signature: &Signature, used: &[String]) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    if signature.parameters.is_some() {
        for (name, schema) in properties(root) {
            short_form(root, name, schema, &pointer("/parameters", name), &mut flaws);
        }
        return flaws;
    }
    for field in used.iter().flat_map(|path| ext::parameter_path(root, path)).flatten() {
        let Some(default) = field.default else { continue };
        let at = || {
            let mut schemas = ext::subschemas(root).into_iter();
            let owner = schemas.find(|(_, schema)| std::ptr::eq(&schema["default"], default));
            format!("/input_schema{}", owner.map(|(at, _)| at.pointer + "/default").unwrap_or_default())
        };
        // A key that several variants list needs only one variant to take the value.
        let refusals: Option<Vec<_>> =
            field.schemas.iter().map(|one| judge(root, field.key, one, default, at)).collect();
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
    let (_, problem) = StrictSchema::of_part(root, schema).first_problem(default)?;
    // A schema that does not compile refuses every call, and is no fault of the default's.
    if ext::schema_error(root).is_some() {
        return None;
    }
    let message = format!("the default of `{name}` is refused by its own schema: {problem}");
    let is_unquoted = schema["type"] == "string" && !default.is_string();
    let help = if is_unquoted { "put it in quotes" } else { "change it, or the schema" };
    Some(Flaw::error(Code::InvalidDefault, at(), message, help))
}
