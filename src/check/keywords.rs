//! Mistakes that leave a schema valid: JSON Schema ignores what it does not know, and lets bounds cross.

use serde_json::Value;

use crate::Code;
use crate::engine::ext;
use crate::engine::ext::source::Flaw;
use crate::engine::ext::variables::{self, Piece};
use crate::sys::json::pointer::step;
use crate::sys::text::name::misspelt;
use crate::sys::text::show::excerpt;

/// Common annotations that are spelt much like a keyword.
const HARMLESS: &[&str] = &["example", "id", "comment", "schema", "content", "note"];

/// Other names for a keyword, too far from it to be found by spelling.
const SYNONYMS: &[(&str, &str)] =
    &[("min", "minimum"), ("max", "maximum"), ("regex", "pattern"), ("choices", "enum")];

/// The bounds of one schema that no value can meet. Pointers start from that schema.
pub(super) fn impossible_ranges(schema: &Value) -> impl Iterator<Item = Flaw> {
    const PAIRS: [(&str, &str); 8] = [
        ("minimum", "maximum"),
        ("minimum", "exclusiveMaximum"),
        ("exclusiveMinimum", "maximum"),
        ("exclusiveMinimum", "exclusiveMaximum"),
        ("minLength", "maxLength"),
        ("minItems", "maxItems"),
        ("minContains", "maxContains"),
        ("minProperties", "maxProperties"),
    ];
    PAIRS.into_iter().filter_map(|(lower, upper)| {
        let least = schema.get(lower)?;
        let most = schema.get(upper)?;
        let is_open = lower.starts_with("exclusive") || upper.starts_with("exclusive");
        let order = least.as_f64()?.partial_cmp(&most.as_f64()?)?;
        (order.is_gt() || is_open && order.is_eq()).then(|| {
            let message = format!("no value fits both `{lower}: {least}` and `{upper}: {most}`");
            Flaw::error(Code::InvalidSchema, format!("/{lower}"), message, "swap them, or change one")
        })
    })
}

/// What one hand-written schema says to no effect. Pointers start from that schema.
pub(super) fn slips(schema: &Value) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    let mut slip = |code, at: String, message: String, meant: &str| {
        flaws.push(Flaw::warning(code, at, message, format!("did you mean `{meant}`?")));
    };
    for key in schema.as_object().into_iter().flat_map(|keywords| keywords.keys()) {
        let synonym = SYNONYMS.iter().find(|(name, _)| name == key).map(|(_, keyword)| *keyword);
        if !key.starts_with("x-")
            && !HARMLESS.contains(&key.as_str())
            && let Some(meant) = synonym.or_else(|| misspelt(key, ext::schema_keywords()))
        {
            let message = format!("`{}` is no keyword of JSON Schema, so it is ignored", excerpt(key));
            slip(Code::UnknownKey, format!("/{}", step(key)), message, meant);
        }
    }
    if let Some(format) = schema["format"].as_str()
        && let Some(meant) = misspelt(format, ext::checked_formats())
    {
        let message = format!("`{}` is no known format, so any text passes", excerpt(format));
        slip(Code::NoEffect, "/format".into(), message, meant);
    }
    for (index, name) in schema["required"].as_array().into_iter().flatten().enumerate() {
        if let (Some(name), Some(listed)) = (name.as_str(), schema["properties"].as_object())
            && let Some(meant) = misspelt(name, listed.keys().map(String::as_str))
        {
            let message = format!("`{}` is required, but is not among the properties", excerpt(name));
            slip(Code::InvalidSchema, format!("/required/{index}"), message, meant);
        }
    }
    if let Some(format) = schema["format"].as_str()
        && schema["type"] == "string"
        && !ext::checked_formats().any(|known| known == format)
        && !flaws.iter().any(|flaw| flaw.pointer == "/format")
    {
        let message = format!("the format `{}` is not checked, so any text passes", excerpt(format));
        flaws.push(Flaw::warning(Code::NoEffect, "/format", message, "use a `pattern`, or remove it"));
    }
    flaws
        .extend(["default", "description"].into_iter().filter_map(|key| literal_variable(key, &schema[key])));
    flaws
}

/// A `${VAR}` in the `value` of `key`, where none is expanded.
pub(super) fn literal_variable(key: &str, value: &Value) -> Option<Flaw> {
    let name = match value {
        Value::Array(items) => return items.iter().find_map(|item| literal_variable(key, item)),
        Value::Object(fields) => return fields.values().find_map(|field| literal_variable(key, field)),
        _ => variables::pieces(value.as_str()?).ok()?.into_iter().find_map(|piece| match piece {
            Piece::Variable { name, .. } => Some(name),
            Piece::Text(_) => None,
        })?,
    };
    let message = format!("`${{{name}}}` is not expanded in a {key}, so it stays as it is written");
    let help = "write the value out, or use the variable in `command`, `env` or `http`";
    Some(Flaw::warning(Code::NoEffect, format!("/{key}"), message, help))
}
