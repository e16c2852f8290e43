//! Decides whether a provider's strict mode would take a schema written for that mode.

use serde_json::Value;

use crate::engine::schema::walk::{Location, properties, subschemas};

/// Why a tool cannot be strict.
#[derive(Debug, thiserror::Error)]
pub(super) enum NotStrict {
    #[error("{} takes keys that it does not list; list them, or use an array of pairs", place(.0))]
    OpenObject(String),
    #[error("{} has no type; give it one", place(.0))]
    Untyped(String),
    #[error(
        "`{0}` is optional and takes null, which OpenAI would send for leaving it out; make it required, or refuse null"
    )]
    MeaningfulNull(String),
    #[error(
        "OpenAI would send null for an optional parameter, which `repair: false` refuses; make each required"
    )]
    NoRepair,
    #[error("the schema has {found} {what}, and OpenAI takes {limit}")]
    OpenAiLimit { what: &'static str, found: usize, limit: usize },
    #[error("the request would have {found} {what}, and Anthropic takes {limit}")]
    AnthropicLimit { what: &'static str, found: usize, limit: usize },
}

fn place(path: &str) -> String {
    if path.is_empty() { "the arguments object".to_owned() } else { format!("`{path}`") }
}

pub(super) fn check_openai(schema: &Value) -> Result<(), NotStrict> {
    let nodes = subschemas(schema);
    nodes.iter().try_for_each(check_closed)?;

    let names = || nodes.iter().flat_map(|(_, node)| properties(node)).map(|(name, _)| name);
    let definitions = schema["$defs"].as_object().into_iter().flat_map(|definitions| definitions.keys());
    let enums = || nodes.iter().filter_map(|(_, node)| node["enum"].as_array());
    let length =
        |value: &Value| value.as_str().map_or_else(|| value.to_string().len(), |s| s.chars().count());
    let text = |values: &Vec<Value>| values.iter().map(length).sum::<usize>();
    let name_text: usize = names().chain(definitions).map(|name| name.chars().count()).sum();
    let long_enum = enums().filter(|values| values.len() > 250).map(text).max();
    let counts = [
        ("properties", names().count(), 5000),
        ("levels of nesting", nodes.iter().map(|(at, _)| at.depth).max().unwrap_or(0), 10),
        ("enum values", enums().map(Vec::len).sum(), 1000),
        ("characters of names and values", name_text + enums().map(text).sum::<usize>(), 120_000),
        ("characters in one long enum", long_enum.unwrap_or(0), 15_000),
    ];
    let exceeded = counts.into_iter().find(|(_, found, limit)| found > limit);
    exceeded.map_or(Ok(()), |(what, found, limit)| Err(NotStrict::OpenAiLimit { what, found, limit }))
}

pub(super) fn has_optional(schema: &Value) -> bool {
    subschemas(schema).iter().any(|(_, schema)| optional_count(schema) > 0)
}

fn optional_count(schema: &Value) -> usize {
    properties(schema).count().saturating_sub(schema["required"].as_array().map_or(0, Vec::len))
}

pub(super) fn check_anthropic(schema: &Value) -> Result<(), NotStrict> {
    subschemas(schema).iter().try_for_each(check_closed)?;
    AnthropicUsage::default().add(schema)
}

fn check_closed((at, schema): &(Location, &Value)) -> Result<(), NotStrict> {
    if ["type", "anyOf", "$ref"].iter().all(|keyword| schema.get(keyword).is_none()) {
        return Err(NotStrict::Untyped(at.name.clone()));
    }
    let is_object = schema["type"] == "object" || schema["type"][0] == "object";
    if is_object && schema["additionalProperties"] != false {
        return Err(NotStrict::OpenObject(at.name.clone()));
    }
    Ok(())
}

/// What the strict tools of one Anthropic request have used so far.
#[derive(Debug, Default)]
pub(super) struct AnthropicUsage {
    tools: usize,
    optional: usize,
    unions: usize,
}

impl AnthropicUsage {
    /// Counts one more tool. A tool that does not fit leaves the counts as they were.
    pub(super) fn add(&mut self, schema: &Value) -> Result<(), NotStrict> {
        let mut next = Self { tools: self.tools + 1, ..*self };
        for (_, schema) in subschemas(schema) {
            next.optional += optional_count(schema);
            next.unions += usize::from(schema.get("anyOf").is_some());
        }
        let counts = [
            ("strict tools", next.tools, 20),
            ("optional parameters in strict tools", next.optional, 24),
            ("unions in strict tools", next.unions, 16),
        ];
        if let Some((what, found, limit)) = counts.into_iter().find(|(_, found, limit)| found > limit) {
            return Err(NotStrict::AnthropicLimit { what, found, limit });
        }
        *self = next;
        Ok(())
    }
}
