//! Reads a client's file, which is JSON with comments or else TOML, into one kind of tree.

use serde_json::Value;
use toml::de::{DeTable, DeValue};

use super::convert::ImportError;
use super::jsonc;
use crate::sys::text::show::excerpt;

pub(super) fn parse(text: &str, notes: &mut Vec<String>) -> Result<Value, ImportError> {
    let json = jsonc::to_json(text);
    // No TOML document starts with a brace.
    if json.trim_start().starts_with('{') {
        let root = serde_json::from_str(&json)
            .map_err(|error| ImportError::Json { advice: advice(text, error.line()), error })?;
        let note = |key: String| format!("`{}` is written twice, and only the last is taken", excerpt(&key));
        notes.extend(jsonc::repeated_keys(&json).into_iter().map(note));
        return Ok(root);
    }
    // The error's own text would quote the line, which may hold a credential.
    let table = DeTable::parse(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.split('\n').count();
        ImportError::Toml { line, cause: error.message().to_owned(), advice: advice(text, line) }
    })?;
    Ok(from_table(table.get_ref()))
}

/// Names what copying from a page has left on the line of a syntax error, in words that end its message.
fn advice(text: &str, line: usize) -> &'static str {
    let line = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let is_member = || line.trim_start().starts_with('"') && line.contains("\":");
    match () {
        () if line.starts_with("```") => "; this is a Markdown code fence: remove the fence's two lines",
        () if line.contains('\u{a0}') => "; the line has a no-break space: replace it with a plain space",
        () if line.contains(['“', '”']) => "; the line has curly quotes: replace them with straight ones",
        () if is_member() && text.trim_start().starts_with('"') => {
            "; this is a part of a JSON object: put `{` and `}` around it"
        }
        () => "",
    }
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
        // It stays text, since the version `3.10` is not `3.1`.
        DeValue::Float(number) => number.as_str().into(),
        DeValue::Boolean(switch) => (*switch).into(),
        DeValue::Datetime(time) => time.to_string().into(),
        DeValue::Array(items) => items.iter().map(|item| from_toml(item.get_ref())).collect(),
        DeValue::Table(table) => from_table(table),
    }
}
