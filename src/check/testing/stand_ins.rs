//! Makes up a value for each variable that the configuration requires, so that a test needs no secret.
//!
//! A value has to work where it stands. So one that starts a URL is a URL, and one that pins a number is a number.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::engine::ext::Catalog;
use crate::engine::ext::variables::{self, Piece};
use crate::sys::json::pointer::steps;

/// How a stand-in for text starts. With any name it is long enough to be masked, if it stands for a credential.
pub(super) const MARK: &str = "stand-in-value-for-";

/// Returns the stand-ins, by the names of their variables.
pub(super) fn of(catalog: &Catalog) -> BTreeMap<String, String> {
    let mut required: BTreeSet<_> = catalog.required_variables().map(str::to_owned).collect();
    let mut fitted = BTreeMap::<String, String>::new();
    catalog.tools_yaml().each_labelled_text(&mut |pointer, label, text| {
        if !text.contains("${") || pointer.ends_with("/description") {
            return;
        }
        let pieces = variables::pieces(text).unwrap_or_default();
        let mut before = String::new();
        for (index, piece) in pieces.iter().enumerate() {
            let name = match *piece {
                Piece::Variable { name, default: None } => name,
                Piece::Text(text) | Piece::Variable { default: Some(text), .. } => {
                    before += text;
                    continue;
                }
            };
            let after = if let Some(Piece::Text(text)) = pieces.get(index + 1) { text } else { "" };
            let pinned =
                || pinned_parameter(catalog, pointer).filter(|_| pieces.len() == 1).and_then(of_type);
            let value = pinned().or_else(|| in_url(name, label, &before, after));
            before += value.as_deref().unwrap_or(MARK);
            if let Some(value) = value {
                fitted.entry(name.to_owned()).or_insert(value);
            }
            required.insert(name.to_owned());
        }
    });
    let with_value = |name: String| {
        let value =
            fitted.remove(&name).unwrap_or_else(|| if names_url(&name) { url(&name) } else { word(&name) });
        (name, value)
    };
    let is_variable = |name: &String| variables::is_name(name) || variables::file_of(name).is_some();
    required.into_iter().filter(is_variable).map(with_value).collect()
}

/// Text that may stand in a host's name, a path, a header or a command as it is.
fn word(name: &str) -> String {
    MARK.to_owned() + &name.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

/// No host has a name that ends in `.invalid`. The scheme lets a recorded redirect lead to either.
fn url(name: &str) -> String {
    format!("http://{}.invalid", word(name))
}

fn names_url(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["url", "uri", "endpoint"].iter().any(|ending| name.ends_with(ending))
}

/// Returns a value for a variable that is a part of a URL up to its path. `label` is the key that holds the text.
fn in_url(name: &str, label: &str, before: &str, after: &str) -> Option<String> {
    if after.starts_with("://") {
        return Some("http".to_owned());
    }
    if before.is_empty() {
        let slash = if after.starts_with(|c: char| c.is_alphanumeric() || c == '{') { "/" } else { "" };
        return names_url(label).then(|| url(name) + slash);
    }
    let (_, host) = before.split_once("://").filter(|(_, host)| !host.contains(['/', '?', ' ']))?;
    let ends_host = after.is_empty() || after.starts_with(['/', '?', '{']);
    Some(match host.chars().next_back() {
        Some(':') if ends_host => "8080".to_owned(),
        Some(last) if ends_host && last.is_alphanumeric() => format!("/{}", word(name)),
        _ => word(name),
    })
}

/// Returns the schema of the parameter that the text at `pointer` is the pinned value of, if it is one.
fn pinned_parameter<'a>(catalog: &'a Catalog, pointer: &str) -> Option<&'a Value> {
    let steps: Vec<_> = steps(pointer).collect();
    let steps: Vec<_> = steps.iter().map(String::as_str).collect();
    let ["tools", tool, "arguments", parameter, "value"] = steps[..] else { return None };
    catalog.tool(tool)?.parameter(parameter)
}

fn of_type(schema: &Value) -> Option<String> {
    let is = |kind: &str| schema["type"] == kind || schema["type"][0] == kind;
    match &schema["enum"][0] {
        Value::String(choice) => Some(choice.clone()),
        Value::Null if is("integer") || is("number") => {
            Some(schema["minimum"].as_i64().map_or(1, |least| least.max(1)).to_string())
        }
        Value::Null => is("boolean").then(|| "true".to_owned()),
        choice => Some(choice.to_string()),
    }
}
