//! Reads a client's file, which is JSON with comments or else TOML, into one kind of tree.

use serde_json::Value;
use toml::de::{DeTable, DeValue};

use super::convert::ImportError;
use super::jsonc;

pub(super) fn parse(text: &str) -> Result<Value, ImportError> {
    let json = jsonc::to_json(text);
    // No TOML document starts with a brace.
    if json.trim_start().starts_with('{') {
        return Ok(serde_json::from_str(&json)?);
    }
    // The error's own text would quote the line, which may hold a credential.
    let table = DeTable::parse(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        ImportError::Toml { line: before.split('\n').count(), cause: error.message().to_owned() }
    })?;
    Ok(from_table(table.get_ref()))
}

/// Keeps the order of the file.
fn from_table(table: &DeTable) -> Value {
    let mut entries = Vec::from_iter(table.iter());
    entries.sort_by_key(|(key, _)| key.span().start);
    entries.into_iter().map(|(key, value)| (key.get_ref().to_string(), from_toml(value.get_ref()))).collect()
}

fn from_toml(value: &DeValue) -> Value {
    match value {
        DeValue::String(text) => text.to_string().into(),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
            .map_or_else(|_| number.to_string().into(), Value::from),
        DeValue::Float(number) => number.as_str().parse().unwrap_or_else(|_| number.as_str().into()),
        DeValue::Boolean(switch) => (*switch).into(),
        DeValue::Datetime(time) => time.to_string().into(),
        DeValue::Array(items) => items.iter().map(|item| from_toml(item.get_ref())).collect(),
        DeValue::Table(table) => from_table(table),
    }
}
