//! Writes a pack's own file in one fixed form, which means the same when it is read again.

use super::node::{Entries, Kind, Node};
use super::{ConfigFile, layers, text, yaml};
use crate::engine::tool::Pack;

/// The lines of the pack's `file`: with its prefix applied, sorted, and with no comment or anchor.
/// There are none if it cannot be read, which loading it reports.
pub(in crate::engine) fn lines(pack: &Pack, file: ConfigFile) -> Vec<String> {
    let root = file.embedded(pack).and_then(|embedded| {
        yaml::parse(&text::decode(&embedded.bytes).ok()?, &embedded.name, &mut Vec::new()).ok()?
    });
    let Some(mut root) = root else { return Vec::new() };
    layers::rename(&mut root, pack, &mut Vec::new());
    let mut lines = Vec::new();
    for (key, node) in root.entries().into_iter().flat_map(sorted) {
        match node.entries().filter(|entries| !entries.is_empty()) {
            Some(entries) => {
                lines.push(format!("{}:", word(key)));
                lines.extend(sorted(entries).map(|entry| format!("  {}", pair(entry))));
            }
            None => lines.push(pair((key, node))),
        }
    }
    lines
}

fn sorted(entries: &Entries) -> impl Iterator<Item = (&str, &Node)> {
    let mut all: Vec<_> = entries.iter().map(|(key, (_, node))| (key.as_str(), node)).collect();
    all.sort_by_key(|(key, _)| *key);
    all.into_iter()
}

fn pair((key, node): (&str, &Node)) -> String {
    // A key with nothing after it says nothing, where `null` removes.
    let is_blank = node.is_null() && node.text() == Some("");
    format!("{}: {}", word(key), if is_blank { String::new() } else { flow(node) })
}

/// `node` on one line, in the fixed form.
pub(super) fn flow(node: &Node) -> String {
    match &node.kind {
        Kind::Word(_) if node.is_null() => "null".to_owned(),
        Kind::Word(text) => word(text),
        Kind::Text(text)
            if text.starts_with(|c: char| c.is_ascii_alphabetic()) && !has_other_reading(text) =>
        {
            word(text)
        }
        Kind::Text(text) => quoted(text),
        Kind::List(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Kind::Map(entries) => format!("{{{}}}", sorted(entries).map(pair).collect::<Vec<_>>().join(", ")),
    }
}

fn has_other_reading(text: &str) -> bool {
    ["null", "true", "false", "yes", "no", "on", "off"].iter().any(|other| text.eq_ignore_ascii_case(other))
}

/// Bare where it can be. Any word that needs quotes here could only have been read as text.
fn word(text: &str) -> String {
    let is_bare = text.contains(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.+-".contains(c));
    if is_bare { text.to_owned() } else { quoted(text) }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
