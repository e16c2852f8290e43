//! Reads YAML that is not configuration, and has no schema to say what its words mean.

use granit_parser::{Event, Parser};
use serde_json::Value;

use super::node::{Kind, Node};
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
