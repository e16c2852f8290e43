//! Reads YAML that is not configuration, and has no schema to say what its words mean.

use std::sync::Arc;

use granit_parser::{Event, Parser};
use serde_json::Value;

use super::node::{Kind, Node, core_value};
use super::{Diagnostic, yaml};

/// The document with text or null for every scalar, and its comments. Or else its first flaw.
pub(crate) fn read(text: &str) -> Result<(Value, Vec<String>), Box<Diagnostic>> {
    let mut flaws = Vec::new();
    let root = yaml::parse(text, &"".into(), &mut flaws).ok().flatten();
    match flaws.into_iter().next() {
        Some(flaw) => Err(Box::new(flaw)),
        None => Ok((root.as_ref().map_or(Value::Null, value), comments(text))),
    }
}

/// Writes the document of `file` as JSON, with each key on the line that it has in `text`. Or else gives its first flaw.
pub(crate) fn as_json(text: &str, file: &Arc<str>) -> Result<String, Box<Diagnostic>> {
    let mut flaws = Vec::new();
    let root = yaml::parse(text, file, &mut flaws).ok().flatten();
    if let Some(flaw) = flaws.into_iter().next() {
        return Err(Box::new(flaw));
    }
    let mut writer = JsonWriter { json: String::with_capacity(text.len()), line: 1 };
    root.inspect(|root| writer.write(root, false));
    Ok(writer.json)
}

struct JsonWriter {
    json: String,
    /// The line that is being written.
    line: u32,
}

impl JsonWriter {
    /// With `is_text`, a word such as `1.10` is the text that it spells.
    fn write(&mut self, node: &Node, is_text: bool) {
        self.go_to(node.origin.line);
        match &node.kind {
            _ if node.is_null() => self.json += "null",
            Kind::Word(word) if !is_text => self.json += &core_value(word).to_string(),
            Kind::Word(text) | Kind::Text(text) => self.json += &Value::from(text.as_str()).to_string(),
            Kind::List(items) => {
                self.json.push('[');
                for (index, item) in items.iter().enumerate() {
                    self.json += if index == 0 { "" } else { "," };
                    self.write(item, is_text);
                }
                self.json.push(']');
            }
            Kind::Map(entries) => {
                let has_texts = entries.get("type").is_some_and(|(_, kind)| kind.text() == Some("string"));
                self.json.push('{');
                for (index, (key, (place, inner))) in entries.iter().enumerate() {
                    self.json += if index == 0 { "" } else { "," };
                    self.go_to(place.line);
                    self.json += &format!("{}:", Value::from(key.as_str()));
                    // In a schema, these hold values of the type that stands beside them.
                    self.write(inner, has_texts && matches!(key.as_str(), "default" | "enum" | "const"));
                }
                self.json.push('}');
            }
        }
    }

    fn go_to(&mut self, line: u32) {
        self.json.extend((self.line..line).map(|_| '\n'));
        self.line = self.line.max(line);
    }
}

fn value(node: &Node) -> Value {
    match &node.kind {
        _ if node.is_null() => Value::Null,
        Kind::Word(text) | Kind::Text(text) => text.as_str().into(),
        Kind::List(items) => items.iter().map(value).collect(),
        Kind::Map(entries) => entries.iter().map(|(key, (_, node))| (key.as_str(), value(node))).collect(),
    }
}

fn comments(text: &str) -> Vec<String> {
    if !text.contains('#') {
        return Vec::new();
    }
    let mut parser = Parser::new_from_str(text);
    let events = std::iter::from_fn(|| parser.next_event()?.ok());
    let comment = |(event, _)| match event {
        Event::Comment { value, .. } => Some(value.trim().to_owned()),
        _ => None,
    };
    events.filter_map(comment).collect()
}
